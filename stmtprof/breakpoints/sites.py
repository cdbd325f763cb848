"""The line, entry and exit sites of a body: where an engine that stamps hits puts its breakpoints."""

from dataclasses import dataclass

from stmtprof.breakpoints.graphs.flow import Graph
from stmtprof.breakpoints.listing import CALLS, Way
from stmtprof.breakpoints.readings.marks import Mark
from stmtprof.breakpoints.readings.reading import Reading


@dataclass(frozen=True, slots=True)
class Site:
    """The start of a stretch of instructions that lie in one block and belong to one statement."""

    graph: Graph
    block: int
    address: int
    transfer: Way  # that ends the stretch; FALL if none does
    marks: tuple[Mark, ...]  # the executions that begin here
    resumes: bool  # whether control can come here from a callee, by a return, an exception or a long jump

    @property
    def is_entry(self) -> bool:
        return self.address == self.graph.body.entry

    @property
    def is_exit(self) -> bool:
        return self.transfer is Way.RETURN

    @property
    def starts_block(self) -> bool:
        return self.address == self.graph.starts[self.block]


def needs_probe(graph: Graph, index: int) -> bool:
    """Whether counts of blocks leave open where a block's transfer went."""
    block = graph.blocks[index]
    indirect = block.way in (Way.INDIRECT_CALL, Way.INDIRECT_JUMP) and block.target is None
    return indirect or index in graph.edge_counters


def find_sites(reading: Reading, *, probes: bool = False) -> list[Site]:
    """By address. A return has a site to itself and, with `probes`, so has a transfer that needs one."""
    graph = reading.graph
    marks: dict[int, list[Mark]] = {}
    for mark in reading.marks:
        marks.setdefault(mark.address, []).append(mark)
    resumed = graph.side_entries.union(block.follower for block in graph.blocks if block.way in CALLS)

    sites = []
    for index, (block, rows) in enumerate(zip(graph.blocks, reading.rows, strict=True)):
        addresses = {block.start}
        if block.way is Way.RETURN or (probes and needs_probe(graph, index)):
            addresses.add(block.last)
        owners = {row.address: (row.statement, row.inlining) for row in rows}
        previous = None
        for address, owner in owners.items():
            if owner != previous or address in marks:
                addresses.add(address)
            previous = owner
        last = max(addresses)
        for address in sorted(addresses):
            transfer = block.way if address == last else Way.FALL
            resumes = address == block.start and index in resumed
            sites.append(Site(graph, index, address, transfer, tuple(marks.get(address, ())), resumes))
    return sites
