"""From one thread's counters in one body to how often each place in it was reached."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import compress

from stmtprof.breakpoints.flow import Graph
from stmtprof.breakpoints.listing import Way
from stmtprof.breakpoints.loops import SourceLoop
from stmtprof.breakpoints.marks import Mark


class Traffic:
    """`cuts` corrects for control that left or joined a block between two counters.

    It maps an address to the number of times that the block was counted but control never got there (a fault,
    the end of a window), or, if negative, got there uncounted.
    """

    def __init__(
        self, graph: Graph, predecessors: list[list[int]], counters: Sequence[int], cuts: Mapping[int, int]
    ) -> None:
        self._graph = graph
        self._predecessors = predecessors
        self._counters = counters
        self._cuts: dict[int, list[tuple[int, int]]] = {}
        for address, times in cuts.items():
            if (block := graph.block_at(address)) is not None:
                self._cuts.setdefault(block, []).append((address, times))

    @cached_property
    def visited(self) -> list[int]:
        """The blocks that control came to. Most threads of a large program see few."""
        counted = compress(range(len(self._graph.blocks)), self._counters)
        return sorted({*counted, *self._cuts})

    def reached(self, block: int, address: int) -> int:
        return self._counters[block] - self._missed(block, address)

    def left(self, block: int) -> int:
        """How often the block got as far as its transfer."""
        return self.reached(block, self._graph.blocks[block].last)

    def edge(self, source: int, target: int) -> int | None:
        """None if the counters do not tell."""
        blocks = self._graph.blocks
        block = blocks[source]
        if blocks[target].ways_in == 1:
            return self._counters[target]
        if target in block.others:
            return None
        if block.way is not Way.BRANCH or block.follower == block.taken:
            return self.left(source)
        if source in self._graph.edge_counters:
            fell = self._counters[self._graph.edge_counters[source]]
            return fell if target == block.follower else max(0, self.left(source) - fell)
        other = block.follower if target == block.taken else block.taken
        return None if other is None else max(0, self.left(source) - self._counters[other])

    def ways_out(self, source: int) -> tuple[int, ...]:
        """How often a branch fell through and was taken, or an indirect jump went to each target."""
        block, left = self._graph.blocks[source], self.left(source)
        if block.way is Way.INDIRECT_JUMP:
            return tuple(
                min(left, self._arrivals(each, self._direct_ways_into(each))) for each in block.others
            )
        if block.follower is not None and block.follower != block.taken:
            fell = self.edge(source, block.follower) or 0
        elif source in self._graph.edge_counters:
            fell = self._counters[self._graph.edge_counters[source]]
        else:
            fell = 0
        return fell, max(0, left - fell)

    def executions(self, mark: Mark) -> int:
        arrivals = self._arrivals(mark.block, mark.except_from)
        return max(0, arrivals - self._missed(mark.block, mark.address))

    def calls(self) -> int:
        entry = self._graph.entry
        arrivals = self._arrivals(entry, self._predecessors[entry])
        return max(0, arrivals - self._missed(entry, self._graph.body.entry))

    def entries_and_trips(self, loop: SourceLoop) -> tuple[int, int]:
        header = loop.cycle.header
        failed = sum(self.edge(*edge) or 0 for edge in loop.failed_tests)
        begun = self.reached(header, self._graph.starts[header])
        return self._arrivals(header, loop.cycle.latches), max(0, begun - failed)

    def _direct_ways_into(self, block: int) -> list[int]:
        return [each for each in self._predecessors[block] if block not in self._graph.blocks[each].others]

    def _missed(self, block: int, address: int) -> int:
        if block not in self._cuts:
            return 0
        return sum(times for cut, times in self._cuts[block] if cut <= address)

    def _arrivals(self, block: int, except_from: Iterable[int]) -> int:
        """The block's count less some edges or, where that is surer, the sum of the other edges."""
        excluded = set(except_from)
        if not excluded:
            return self._counters[block]
        others = [each for each in self._predecessors[block] if each not in excluded]
        from_outside = block == self._graph.entry or block in self._graph.side_entries
        if not from_outside and self._are_counted(others) and not self._are_counted(excluded):
            return sum(self.edge(each, block) or 0 for each in others)
        return max(0, self._counters[block] - sum(self.edge(each, block) or 0 for each in excluded))

    def _are_counted(self, sources: Iterable[int]) -> bool:
        """The count of a call is only nearly that of its returns."""
        return all(self._graph.blocks[each].way <= Way.BRANCH for each in sources)


class LowerBounds(Traffic):
    """For a body in which some counters were stopped. A difference of two counts then means nothing."""

    def edge(self, source: int, target: int) -> int | None:
        block = self._graph.blocks[source]
        if self._graph.blocks[target].ways_in == 1:
            return self._counters[target]
        if source in self._graph.edge_counters:
            fell = self._counters[self._graph.edge_counters[source]]
            return fell if target == block.follower else self.left(source) - fell
        return self.left(source) if block.way <= Way.JUMP else None

    def ways_out(self, source: int) -> tuple[int, ...]:
        block = self._graph.blocks[source]
        targets = block.others if block.way is Way.INDIRECT_JUMP else (block.follower, block.taken)
        return tuple(0 if each is None else self.edge(source, each) or 0 for each in targets)

    def entries_and_trips(self, loop: SourceLoop) -> tuple[int, int]:
        header = loop.cycle.header
        trips = sum(self.edge(latch, header) or 0 for latch in loop.cycle.latches)
        return self._arrivals(header, loop.cycle.latches), trips

    def _arrivals(self, block: int, except_from: Iterable[int]) -> int:
        excluded = set(except_from)
        if not excluded:
            return self._counters[block]
        counted = sum(
            self.edge(each, block) or 0 for each in self._predecessors[block] if each not in excluded
        )
        return max(counted, block == self._graph.entry and self._counters[block] > 0)
