"""Writing a file so that readers see the old content or the new, never a part."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from stmtprof.errors import Error


@contextmanager
def replacing(path: str) -> Iterator[str]:
    """Give a path to write to, whose content goes to `path` if the block succeeds."""
    with _explaining_failure(path), _scratch_directory(path) as directory:
        temporary = os.path.join(directory, "new")
        yield temporary
        with open(temporary, "r+b") as written:  # Windows syncs only what is open for writing
            if is_stream(path):
                with open(path, "ab") as stream:
                    shutil.copyfileobj(written, stream)
                return
            os.fsync(written.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, temporary)
        os.replace(temporary, os.path.realpath(path))


def check_writable(path: str) -> None:
    """Raise the Error that `replacing` would, without touching `path`."""
    with _explaining_failure(path), _scratch_directory(path):
        pass


def is_stream(path: str) -> bool:
    """Whether `path` is a device, a pipe or our own output (/dev/stdout): these must not be replaced."""
    if not os.path.isfile(path):
        return os.path.exists(path)
    for descriptor in (1, 2):
        with suppress(OSError):  # it may be closed
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return True
    return False


def _scratch_directory(path: str) -> tempfile.TemporaryDirectory[str]:
    # A directory rather than mkstemp's file, so that the new file gets the mode that the umask asks for.
    if os.path.isdir(path) or path.endswith(("/", os.sep)):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    with suppress(FileNotFoundError):
        os.stat(path)  # finds a name that is too long, and a loop of links
        if not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    beside = None if is_stream(path) else os.path.dirname(os.path.realpath(path))
    return tempfile.TemporaryDirectory(prefix=".stmtprof-", dir=beside)


@contextmanager
def _explaining_failure(path: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(
            f"Cannot write {path}: {error.strerror}.\n"
            "Name a file in a directory that exists, that you may write to and that has space."
        ) from error
