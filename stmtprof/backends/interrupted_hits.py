"""Tells a thread that a signal handler has sent back to a breakpoint from one that comes there anew."""

from collections import defaultdict
from collections.abc import Callable, Collection

from stmtprof.backends.debugger import Hit

_NEAR_BYTES = 1024  # a handler runs below the frame that it interrupts, or far off on a stack of its own


class InterruptedHits:
    """The hits that were reported, and then left for a handler before their instruction had executed."""

    def __init__(self, stack_pointer: Callable[[int], int]) -> None:
        self._stack_pointer = stack_pointer
        self._frames: defaultdict[int, set[tuple[int, int]]] = defaultdict(set)  # by thread: address and sp

    def add(self, hit: Hit) -> None:
        self._frames[hit.thread].add((hit.address, self._stack_pointer(hit.thread)))

    def is_resumed_by(self, hit: Hit) -> bool:
        """To be asked of each arrival, once."""
        if not (frames := self._frames.get(hit.thread)):
            return False
        now = self._stack_pointer(hit.thread)
        # A thread that is in or just above an interrupted frame has left the handler, perhaps by a long jump.
        self._frames[hit.thread] = {
            (address, sp) for address, sp in frames if not 0 <= now - sp < _NEAR_BYTES
        }
        return (hit.address, now) in frames

    def forget(self, addresses: Collection[int]) -> None:
        for frames in self._frames.values():
            frames -= {frame for frame in frames if frame[0] in addresses}

    def clear(self) -> None:
        self._frames.clear()
