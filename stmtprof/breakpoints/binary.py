"""A program or library file, whatever its format."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Segment(NamedTuple):
    address: int
    size: int  # in memory
    offset: int
    file_size: int
    executable: bool


class Section(NamedTuple):
    address: int
    data: bytes


class Symbol(NamedTuple):
    name: str
    address: int
    size: int


@dataclass(slots=True, eq=False)
class Binary:
    path: str
    content: bytes = field(repr=False)
    machine: str  # "x86-64", "i686", "aarch64", "s390x", ...
    entry: int
    segments: list[Segment]
    interpreter: str | None
    needed: list[str]  # the libraries that it names
    unwind: dict[str, Section]  # any of .eh_frame, .eh_frame_hdr, .gcc_except_table and .debug_frame
    symbols: list[Symbol]  # of the functions that it defines, sorted by address
    imports: dict[int, str]  # the function behind each slot that the loader fills, by the slot's address
    pointers: dict[int, int]  # the file address that the loader relocates each other slot to
    has_text_relocations: bool
    # Half-open, one per executable section. Tighter than the segments, which can start at address 0.
    code_ranges: list[tuple[int, int]] = field(default_factory=list)

    def read(self, address: int, size: int) -> bytes:
        """The file's bytes at an address. Short, or empty, where the segment ends."""
        for segment in self.segments:
            skip = address - segment.address
            if 0 <= skip < segment.file_size:
                start = segment.offset + skip
                return self.content[start : start + min(size, segment.file_size - skip)]
        return b""
