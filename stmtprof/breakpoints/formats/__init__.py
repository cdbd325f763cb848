"""Reads a program or library into a Binary, whatever its format."""

from stmtprof.breakpoints.binary import Binary
from stmtprof.breakpoints.debuginfo.elf_file import ElfFile
from stmtprof.breakpoints.debuginfo.errors import MALFORMED, DamagedFileError
from stmtprof.breakpoints.debuginfo.opening import HEAD_SIZE, is_binary, open_container
from stmtprof.breakpoints.formats.elf import describe_elf
from stmtprof.breakpoints.formats.pe import describe_pe

__all__ = ["HEAD_SIZE", "is_binary", "read_binary"]


def read_binary(path: str) -> Binary:
    file = open_container(path)
    try:
        return describe_elf(file) if isinstance(file, ElfFile) else describe_pe(file)
    except MALFORMED as error:
        raise DamagedFileError(path, "its tables contradict each other") from error
