"""The breakpoints in a process, and its memory as it would be without them."""

import contextlib
import platform
from collections.abc import Collection, Iterable, Iterator

from stmtprof.backends import traps
from stmtprof.backends.drivers.driver import Driver
from stmtprof.backends.procfs import Memory
from stmtprof.backends.traps import INT3
from stmtprof.errors import Error


class Sites:
    """A site is a breakpoint of the debugger's or, past the debugger's capacity, a trap byte written here.

    The debugger's are better while they are few: it removes them if stmtprof is killed.
    """

    def __init__(self, driver: Driver, pid: int) -> None:
        self._driver = driver
        # Elsewhere a trap is not one byte, and only the debugger knows how to hide it.
        self._memory = Memory(pid) if platform.machine() == "x86_64" else None
        self._programs_traps: set[int] = set()
        self._native: set[int] = set()
        self._conditional: set[int] = set()
        self._traps: dict[int, int] = {}  # the byte that each replaced
        # The same for every site so far: a fork may be reported only after a site that it copied is gone.
        self._originals: dict[int, int] = {}

    def is_unconditional(self, address: int) -> bool:
        return address in self._traps or address in self._native

    def is_trap(self, address: int) -> bool:
        return address in self._traps

    def hides_programs_trap(self, address: int) -> bool:
        """Whether the instruction at a present or former site is itself an int3."""
        return address in self._programs_traps

    def __contains__(self, address: int) -> bool:
        return self.is_unconditional(address) or address in self._conditional

    def plant(self, addresses: Iterable[int]) -> None:
        new = {address for address in addresses if not self.is_unconditional(address)}
        capacity = self._driver.capacity
        free = {}
        if self._memory:
            # A trap that is there already is the debugger's or the program's, and only the former can share.
            free = {address: byte for address, byte in traps.peek(self._memory, new).items() if byte != INT3}
            self._programs_traps |= {a for a in new - free.keys() if self.read(a, 1)[0] == INT3}
            if capacity is not None:
                self._driver.watch_forks()
                self._originals |= free
                if len(self._native) + len(new) > capacity:
                    traps.arm(self._memory, free)
                    self._traps |= free
                    new -= free.keys()
        if new:
            self._driver.plant(new)
            self._native |= new
            self._replant_forgotten({address: free[address] for address in new & free.keys()})

    def _replant_forgotten(self, originals: dict[int, int]) -> None:
        """LLDB cannot take a breakpoint out of an unloaded library, and then believes that it is still there.

        Shown the trap that it expects, it lets go, though it puts back the old library's byte.
        """
        if not (self._memory and originals):
            return
        present = traps.peek(self._memory, originals)
        missing = {address: byte for address, byte in originals.items() if present[address] != INT3}
        if missing:
            traps.arm(self._memory, missing)
            self._driver.remove(list(missing))
            for address, byte in missing.items():
                self._memory.write(address, bytes([byte]))
            self._driver.plant(missing)

    def plant_conditional(self, address: int, condition: str) -> None:
        self.read(address, 1)
        if address in self._traps:
            self.remove([address])
            self._driver.plant([address])
            self._native.add(address)
        self._driver.plant_conditional(address, condition)
        self._conditional.add(address)

    def remove(self, addresses: Iterable[int]) -> None:
        doomed = set(addresses)
        if self._memory:
            traps.disarm(self._memory, {a: self._traps.pop(a) for a in doomed if a in self._traps})
        self._driver.remove([a for a in doomed if a in self])
        self._native -= doomed
        self._conditional -= doomed

    def remove_all(self) -> None:
        self.remove([*self._traps, *self._native, *self._conditional])

    @contextlib.contextmanager
    def lifted(self, address: int, *, native_too: bool) -> Iterator[None]:
        """Take a trap out for a step. The debugger steps over its own, except to deliver a signal."""
        if address in self._traps:
            with self._traps_lifted({address: self._traps[address]}):
                yield
        elif native_too and address in self:
            with self._driver.disabled(address):
                yield
        else:
            yield

    def all_traps_lifted(self) -> contextlib.AbstractContextManager[None]:
        return self._traps_lifted(self._traps)

    @contextlib.contextmanager
    def _traps_lifted(self, originals: dict[int, int]) -> Iterator[None]:
        assert self._memory
        lifted = traps.disarm(self._memory, originals)
        try:
            yield
        finally:
            with contextlib.suppress(Error):  # the program has ended, or executed another
                traps.arm(self._memory, lifted)

    def clear_from_child(self, pid: int) -> None:
        """The debugger takes only its own present breakpoints out of a forked child."""
        if self._originals:
            with contextlib.suppress(Error), Memory(pid) as memory:  # it may have been killed
                traps.disarm(memory, self._originals)

    def read(self, address: int, size: int) -> bytes:
        if self._memory is None:
            return self._driver.read(address, size)
        data = bytearray(self._memory.read(address, size))
        for site in self._among(address, data):
            data[site - address] = self._traps[site] if site in self._traps else self._driver.read(site, 1)[0]
        return bytes(data)

    def write(self, address: int, data: bytes) -> None:
        if self._memory is None:
            self._driver.write(address, data)
            return
        if self._originals:
            for former in range(address, address + len(data)):
                self._originals.pop(former, None)
        start = 0
        for site in sorted(self._among(address, self._memory.read(address, len(data)))):
            # The debugger puts back what it believes to be under its breakpoint, so it has to be told.
            offset = site - address
            self._memory.write(address + start, data[start:offset])
            if site in self._traps:
                self._traps[site] = self._originals[site] = data[offset]
            else:
                self._driver.write(site, data[offset : offset + 1])
            start = offset + 1
        self._memory.write(address + start, data[start:])

    def close(self) -> None:
        if self._memory:
            self._memory.close()

    def _among(self, address: int, raw: bytes | bytearray) -> Collection[int]:
        """The breakpoints, the debugger's internal ones too, that show in a piece of raw memory."""
        found = []
        offset = raw.find(INT3)
        internal = self._driver.internal_breakpoints() if offset >= 0 else ()
        while offset >= 0:
            if address + offset in self or address + offset in internal:
                found.append(address + offset)
            offset = raw.find(INT3, offset + 1)
        return found
