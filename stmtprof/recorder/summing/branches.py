"""Lists the ways out of each decision of the source, and counts them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from stmtprof.breakpoints.flow import Graph
from stmtprof.breakpoints.listing import Way
from stmtprof.breakpoints.outline import NONE
from stmtprof.breakpoints.traffic import Traffic
from stmtprof.profile.data import Branch, ProfileData
from stmtprof.recorder.subjects import Subject
from stmtprof.recorder.summing.catalogue import Numbering
from stmtprof.recorder.summing.decisions import Decisions, successors


class Branches:
    """The copies of a statement (inlined, or instantiated) share their branches, in the order of the code."""

    def __init__(self, profile: ProfileData, subject: Subject, numbering: Numbering) -> None:
        # By block: the position of each way out that is part of a branch, and that branch.
        self._ways: defaultdict[tuple[Graph, int], list[tuple[int, int]]] = defaultdict(list)
        decisions = Decisions(subject.plan)
        numbers: dict[tuple[int, int, int], int] = {}
        for graph in subject.plan.graphs.values():
            seen: Counter[tuple[int, int]] = Counter()
            for statement, inlining, outcomes in decisions.of(graph):
                point = seen[statement, inlining]
                seen[statement, inlining] += 1
                for way, outcome in enumerate(outcomes):
                    branch = numbers.setdefault((statement, point, way), len(profile.branches))
                    if branch == len(profile.branches):
                        own, target = numbering.statements[statement], numbering.statements[outcome.target]
                        profile.branches.append(Branch(own, point, way, None if target == NONE else target))
                    for block, position in outcome.edges:
                        self._ways[graph, block].append((position, branch))

    def counts(
        self, graph: Graph, traffic: Traffic, stopped: Collection[int]
    ) -> Iterator[tuple[int, int, bool]]:
        """Branch, count and whether that is exact. The counters of the `stopped` blocks ended early."""
        for block in traffic.visited:
            if (graph, block) in self._ways and traffic.left(block):
                counts = _ways_out(graph, traffic, block, stopped)
                for position, branch in self._ways[graph, block]:
                    yield branch, *counts[position]


def _ways_out(graph: Graph, traffic: Traffic, index: int, stopped: Collection[int]) -> list[tuple[int, bool]]:
    block, left = graph.blocks[index], traffic.left(index)
    targets = successors(block)
    if len(targets) == 1:
        return [(left, index not in stopped)]
    counts = list(traffic.ways_out(index))
    exact = [not stopped or _is_still_counted(graph, traffic, each, stopped) for each in targets]
    if block.way is Way.INDIRECT_JUMP:
        # Of the arrivals at a label that several indirect jumps share, any may have come from another.
        rivals = [
            (set(other.others), times)
            for at in traffic.visited
            if (other := graph.blocks[at]).way is Way.INDIRECT_JUMP
            and at != index
            and (times := traffic.left(at))
        ]
        for position, target in enumerate(targets):
            if counts[position] and (doubt := sum(times for labels, times in rivals if target in labels)):
                counts[position], exact[position] = max(counts[position] - doubt, 0), False
    if exact.count(False) == 1:  # then the rest went that way
        position = exact.index(False)
        counts[position] = max(counts[position], left - (sum(counts) - counts[position]))
        exact[position] = index not in stopped
    return list(zip(counts, exact, strict=True))


def _is_still_counted(graph: Graph, traffic: Traffic, target: int | None, stopped: Collection[int]) -> bool:
    if target is None or target in stopped:
        return False
    return graph.blocks[target].ways_in == 1 or not traffic.reached(target, graph.starts[target])
