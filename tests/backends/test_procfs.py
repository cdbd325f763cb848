import ctypes
import mmap
import os
import threading
import time

import pytest

from stmtprof.backends import procfs
from stmtprof.errors import Error


@pytest.mark.parametrize("name", ["two  words ", "new\nline", "kept (deleted)"])
def test_mappings_keep_odd_names(tmp_path, name):
    path = tmp_path / name
    path.write_bytes(bytes(2 * mmap.PAGESIZE))
    inode = path.stat().st_ino

    def described():
        found = (
            m for m in procfs.mappings(os.getpid()) if m.inode == inode and m.path.startswith(str(tmp_path))
        )
        return [(m.end - m.start, m.permissions, m.offset, m.path, m.deleted) for m in found]

    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ, offset=mmap.PAGESIZE):
        assert described() == [(mmap.PAGESIZE, "r--s", mmap.PAGESIZE, str(path), False)]
        path.unlink()
        assert described() == [(mmap.PAGESIZE, "r--s", mmap.PAGESIZE, str(path), True)]


def test_thread_cpu_seconds_follows_the_threads_clock():
    before = time.thread_time()
    time.sleep(0.001)  # the kernel brings the figure up to date when the thread leaves the processor
    assert before <= procfs.thread_cpu_seconds(os.getpid(), threading.get_native_id()) <= time.thread_time()


def test_memory():
    buffer = ctypes.create_string_buffer(b"before")
    with procfs.Memory(os.getpid()) as memory:
        assert memory.read(ctypes.addressof(buffer), 6) == b"before"
        memory.write(ctypes.addressof(buffer), b"after!")
        assert buffer.value == b"after!"
        with pytest.raises(Error, match="0x10"):
            memory.read(16, 1)
