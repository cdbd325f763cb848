"""x86 trap bytes, written and undone a page at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from stmtprof.backends.procfs import Memory
from stmtprof.errors import Error

INT3 = 0xCC
_PAGE_BITS = 12


def peek(memory: Memory, addresses: Iterable[int]) -> dict[int, int]:
    """The byte at each address."""
    found = {}
    for start, size, members in spans(addresses):
        data = memory.read(start, size)
        found.update({address: data[address - start] for address in members})
    return found


def arm(memory: Memory, addresses: Iterable[int]) -> None:
    for start, size, members in spans(addresses):
        data = bytearray(memory.read(start, size))
        for address in members:
            data[address - start] = INT3
        memory.write(start, bytes(data))


def disarm(memory: Memory, originals: Mapping[int, int]) -> list[int]:
    """Undo the traps that are still there, and list them. A library may have been unloaded meanwhile."""
    undone = []
    for start, size, members in spans(originals):
        try:
            data = bytearray(memory.read(start, size))
        except Error:
            continue
        present = [address for address in members if data[address - start] == INT3]
        for address in present:
            data[address - start] = originals[address]
        if present:
            memory.write(start, bytes(data))
        undone += present
    return undone


def spans(addresses: Iterable[int]) -> Iterator[tuple[int, int, list[int]]]:
    """For each page: the first address, the bytes from there through the last, and the addresses."""
    pages = defaultdict(list)
    for address in addresses:
        pages[address >> _PAGE_BITS].append(address)
    for members in pages.values():
        start = min(members)
        yield start, max(members) + 1 - start, members
