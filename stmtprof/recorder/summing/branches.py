"""Lists the ways out of each point where control divides, and counts them."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from stmtprof.breakpoints.flow import Graph
from stmtprof.breakpoints.listing import Way
from stmtprof.breakpoints.outline import NONE
from stmtprof.breakpoints.traffic import Traffic
from stmtprof.profile.data import Branch, ProfileData
from stmtprof.recorder.subjects import Subject
from stmtprof.recorder.summing.catalogue import Numbering


class Branches:
    """The copies of a statement (inlined, or instantiated) share their branches, in the order of the code."""

    def __init__(self, profile: ProfileData, subject: Subject, numbering: Numbering) -> None:
        self._ways: dict[Graph, list[tuple[int, list[int]]]] = {}  # each point's block, and its branches
        rows = subject.plan.outline.rows
        points = [
            (graph, index, block)
            for graph in subject.plan.graphs.values()
            for index, block in enumerate(graph.blocks)
            if block.way is Way.BRANCH or (block.way is Way.INDIRECT_JUMP and block.others)
        ]
        targets = [
            [block.end, block.target or 0]
            if block.way is Way.BRANCH
            else [graph.starts[each] for each in block.others]
            for graph, _, block in points
        ]
        statement_of_row = np.array(numbering.statements)[rows.statement]
        own = rows.address.searchsorted([block.last for _, _, block in points], "right") - 1
        reached = iter(
            statement_of_row[
                rows.address.searchsorted([a for each in targets for a in each], "right") - 1
            ].tolist()
        )

        numbers: dict[tuple[int, int, int], int] = {}
        seen: Counter[tuple[Graph, int, int]] = Counter()
        details = zip(
            points, targets, statement_of_row[own].tolist(), rows.inlining[own].tolist(), strict=True
        )
        for (graph, index, _), addresses, statement, inlining in details:
            leads_to = [next(reached) for _ in addresses]
            if statement == NONE:
                continue
            point = seen[graph, inlining, statement]
            seen[graph, inlining, statement] += 1
            branches = []
            for way, target in enumerate(leads_to):
                branches.append(numbers.setdefault((statement, point, way), len(profile.branches)))
                if branches[-1] == len(profile.branches):
                    profile.branches.append(Branch(statement, point, way, None if target == NONE else target))
            self._ways.setdefault(graph, []).append((index, branches))

    def counts(self, graph: Graph, traffic: Traffic) -> Iterator[tuple[int, int]]:
        for index, branches in self._ways.get(graph, ()):
            if traffic.left(index):
                yield from zip(branches, traffic.ways_out(index), strict=True)
