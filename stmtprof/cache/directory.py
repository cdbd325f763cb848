"""The files of the cache: where they are, who may have written them, and how many are kept."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

MOST_BYTES, MOST_FILES = 512 << 20, 1000

_OUR_FILES = re.compile(r"[0-9a-f]{32}(\.[0-9a-f]{16})?")  # an entry, or one that is being written


def is_writable() -> bool:
    """Makes the directory if need be."""
    with suppress(OSError), _opened(create=True) as directory:
        return os.access(os.curdir, os.W_OK, dir_fd=directory)
    return False


def read(name: str) -> bytes:
    with _opened() as directory:

        def opener(path: str, flags: int) -> int:
            return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory)

        with open(name, "rb", buffering=0, opener=opener) as file:
            _require_private(file.fileno())
            with suppress(OSError):  # a read-only cache still serves
                os.utime(file.fileno())
            return file.readall() or b""


def write(name: str, content: bytes) -> None:
    """Readers see the old file or the new one, however many write at once."""
    temporary = f"{name}.{os.urandom(8).hex()}"
    with _opened() as directory:
        try:
            opener = partial(os.open, mode=stat.S_IRUSR | stat.S_IWUSR, dir_fd=directory)
            with open(temporary, "xb", opener=opener) as file:
                file.write(content)
            os.replace(temporary, name, src_dir_fd=directory, dst_dir_fd=directory)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary, dir_fd=directory)
        _trim(directory)


@contextmanager
def _opened(*, create: bool = False) -> Iterator[int]:
    """A descriptor. Raises OSError if there is to be no cache."""
    home = os.environ.get("XDG_CACHE_HOME", "")
    path = os.path.join(home if os.path.isabs(home) else os.path.expanduser("~/.cache"), "stmtprof")
    if os.environ.get("STMTPROF_NO_CACHE") or os.name != "posix" or not os.path.isabs(path):
        raise FileNotFoundError(path)
    if create:
        _make_directory(path)
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        _require_private(descriptor)
        yield descriptor
    finally:
        os.close(descriptor)


def _make_directory(path: str) -> None:
    if os.path.lexists(path):
        return
    _make_directory(above := os.path.dirname(path))
    # Under sudo the home may be another user's, who could never write to what root makes there.
    if os.stat(above).st_uid not in (os.geteuid(), 0):
        raise PermissionError(above)
    with suppress(FileExistsError):
        os.mkdir(path, stat.S_IRWXU)


def _require_private(descriptor: int) -> None:
    """An entry holds code, which runs here and in the program. Nobody else may be able to write it."""
    status = os.fstat(descriptor)
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError


def _trim(directory: int) -> None:
    """Keeps the entries that were used last."""
    files = []
    for name in filter(_OUR_FILES.fullmatch, os.listdir(directory)):
        with suppress(OSError):
            status = os.stat(name, dir_fd=directory, follow_symlinks=False)
            files.append((status.st_mtime_ns, status.st_size, name))
    room, places = MOST_BYTES, MOST_FILES
    for _, size, name in sorted(files, reverse=True):
        if size <= room and places:
            room, places = room - size, places - 1
        else:
            with suppress(OSError):
                os.unlink(name, dir_fd=directory)
