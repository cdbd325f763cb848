"""Keeps what is slow to work out in the user's cache directory. docs/cache.md describes it.

Nothing here fails: an entry that cannot be read or trusted is missing, and one that cannot be saved is lost.
"""

import hashlib
import os
import pickle
import re
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from typing import Any, Generic, TypeVar

import zstandard

MOST_BYTES, MOST_ENTRIES = 512 << 20, 1000

_OUR_FILES = re.compile(r"[0-9a-f]{32}(\.[0-9a-f]{32})?")  # an entry, or one that is being written
_LIBRARIES = ("numpy", "iced_x86")
_CHECKSUM_SIZE, _STAMP_SIZE = 4, 16

_Value = TypeVar("_Value")


def _own_version() -> bytes:
    """Changes with any of our source files, with Python, and with the libraries that shape a result."""
    digest = hashlib.sha256(sys.version.encode())
    for directory, directories, names in os.walk(os.path.dirname(__file__)):
        directories[:] = sorted(set(directories) - {"__pycache__"})
        for name in sorted(names):
            with suppress(OSError), open(os.path.join(directory, name), "rb", buffering=0) as file:
                digest.update(ascii(name).encode() + file.readall())
    for spec in map(find_spec, _LIBRARIES):
        if spec and spec.origin:
            status = os.stat(spec.origin)
            digest.update(ascii((spec.origin, status.st_mtime_ns, status.st_size)).encode())
    return digest.digest()


_VERSION = _own_version()  # now: later the files may no longer be the code that is running


class Entry(Generic[_Value]):
    """A place for one value. It is served only to those who give the `basis` that it was saved with.

    Both `name` and `basis` are plain values. A new basis takes the place of the old, so a program that is
    built again and again has one set of entries.
    """

    def __init__(self, name: object, basis: object = None) -> None:
        self._file = _digest(name).hex()
        self._basis = _digest((_VERSION, name, basis))
        self._stamp = os.urandom(_STAMP_SIZE)

    def derived(self, *name: object) -> "Entry[Any]":
        """For what is worked out from the very value that was last loaded or saved here."""
        return Entry((self._file, name), self._stamp)

    def remembered(self, make: Callable[[], _Value]) -> _Value:
        if (value := self.load()) is None:
            self.save(value := make())
        return value

    def load(self) -> _Value | None:
        try:
            content = memoryview(_read(self._file))
        except OSError:
            return None
        checked = content[_CHECKSUM_SIZE:]
        basis, stamp = checked[:_STAMP_SIZE], checked[_STAMP_SIZE : 2 * _STAMP_SIZE]
        if basis != self._basis or content[:_CHECKSUM_SIZE] != _checksum(checked):
            return None
        self._stamp = bytes(stamp)
        value: _Value = pickle.loads(zstandard.decompress(checked[2 * _STAMP_SIZE :]))
        return value

    def save(self, value: _Value) -> None:
        self._stamp = os.urandom(_STAMP_SIZE)
        with suppress(OSError), _directory(create=True) as directory:
            packed = zstandard.compress(pickle.dumps(value, pickle.HIGHEST_PROTOCOL), level=1)
            checked = self._basis + self._stamp + packed
            _write(directory, self._file, _checksum(checked) + checked)
            _trim(directory)


def _digest(value: object) -> bytes:
    return hashlib.sha256(ascii(value).encode()).digest()[:_STAMP_SIZE]


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_SIZE)


@contextmanager
def _directory(*, create: bool = False) -> Iterator[int]:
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


def _read(name: str) -> bytes:
    with _directory() as directory:

        def opener(path: str, flags: int) -> int:
            return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory)

        with open(name, "rb", buffering=0, opener=opener) as file:
            _require_private(file.fileno())
            with suppress(OSError):  # a read-only cache still serves
                os.utime(file.fileno())
            return file.readall() or b""


def _write(directory: int, name: str, content: bytes) -> None:
    """Readers see the old entry or the new one, however many write at once."""
    temporary = f"{name}.{os.urandom(_STAMP_SIZE).hex()}"
    try:
        opener = partial(os.open, mode=stat.S_IRUSR | stat.S_IWUSR, dir_fd=directory)
        with open(temporary, "xb", opener=opener) as file:
            file.write(content)
        os.replace(temporary, name, src_dir_fd=directory, dst_dir_fd=directory)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary, dir_fd=directory)


def _trim(directory: int) -> None:
    """Keeps the entries that were used last."""
    files = []
    for name in filter(_OUR_FILES.fullmatch, os.listdir(directory)):
        with suppress(OSError):
            status = os.stat(name, dir_fd=directory, follow_symlinks=False)
            files.append((status.st_mtime_ns, status.st_size, name))
    room, places = MOST_BYTES, MOST_ENTRIES
    for _, size, name in sorted(files, reverse=True):
        if size <= room and places:
            room, places = room - size, places - 1
        else:
            with suppress(OSError):
                os.unlink(name, dir_fd=directory)
