"""Tells who each call and tail jump of one thread went to, and how often."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stmtprof.breakpoints.arrays import Indices, distinct, indices, is_among
from stmtprof.breakpoints.debuginfo.demangle import qualified_parts
from stmtprof.breakpoints.graphs.flow import Graph
from stmtprof.breakpoints.listing import CALLS, WAYS, Way
from stmtprof.breakpoints.outline import NONE
from stmtprof.breakpoints.traffic import Traffic
from stmtprof.recorder.subjects import Subject

UNPROFILED = "(unprofiled code)"
_JUMPS = (Way.JUMP, Way.BRANCH, Way.INDIRECT_JUMP)


class Callee(NamedTuple):
    name: str
    subject: Subject | None = None
    graph: Graph | None = None


@dataclass
class Transfers:
    """A row per block and callee, in the order of the blocks."""

    callees: list[Callee]
    block: Indices
    callee: Indices  # among `callees`
    times: Indices

    def number_of(self, graph: Graph) -> int:
        return self._numbers.get(graph, NONE)

    @cached_property
    def _numbers(self) -> dict[Graph | None, int]:
        return {callee.graph: number for number, callee in enumerate(self.callees)}


def measured_callee(subject: Subject, graph: Graph) -> Callee:
    return Callee(subject.plan.outline.functions[graph.body.function].name, subject, graph)


def _unprofiled(symbol: str) -> Callee:
    return Callee("::".join(qualified_parts(symbol)) or symbol)


def _indirect_calls(
    traffic: Traffic, blocks: Indices, targets: Mapping[int, Mapping[Callee, int]]
) -> Iterator[tuple[int, Callee, int]]:
    table = traffic.blocks
    may_leave = (table.way[blocks] == Way.INDIRECT_CALL) | (table.others.sizes[blocks] == 0)
    for block, times, leaves in zip(blocks.tolist(), traffic.left(blocks).tolist(), may_leave, strict=True):
        known = targets.get(block, {})
        yield from ((block, callee, calls) for callee, calls in known.items())
        if leaves:
            yield block, Callee(UNPROFILED), times - sum(known.values())


class Callees:
    def __init__(self, subjects: Sequence[Subject]) -> None:
        self._subjects = subjects
        self._named: dict[tuple[Subject, int], Callee] = {}

    def of(
        self, subject: Subject, traffic: Traffic, targets: Mapping[int, Mapping[Callee, int]]
    ) -> Transfers:
        """`targets` has the measured callees of the indirect transfers, by block."""
        table, visited = traffic.blocks, traffic.visited
        way = table.way[visited]
        jumps_out = (table.taken[visited] == NONE) & is_among(way, indices(_JUMPS))
        blocks = visited[(is_among(way, indices(CALLS)) | jumps_out) & (traffic.left(visited) != 0)]
        named, indirect = blocks[table.has_target(blocks)], blocks[~table.has_target(blocks)]

        times, is_conditional = traffic.left(named), table.way[named] == Way.BRANCH
        times[is_conditional] = traffic.fell_and_taken(named[is_conditional])[1]
        firsts, rank = distinct(table.target[named].view(np.int64))
        aims = zip(table.way[named[firsts]].tolist(), table.target[named[firsts]].tolist(), strict=True)
        numbers: dict[Callee, int] = {}
        callees = indices(numbers.setdefault(self._named_by(subject, *aim), len(numbers)) for aim in aims)

        others = [
            (block, numbers.setdefault(callee, len(numbers)), calls)
            for block, callee, calls in _indirect_calls(traffic, indirect, targets)
        ]
        rows = np.vstack(
            (np.column_stack((named, callees[rank], times)), np.array(others, int).reshape(-1, 3))
        )
        rows = rows[rows[:, 2] > 0]
        block, callee, times = rows[rows[:, 0].argsort(kind="stable")].T.copy()
        return Transfers(list(numbers), block, callee, times)

    def _named_by(self, subject: Subject, way: int, target: int) -> Callee:
        if (subject, target) not in self._named:
            self._named[subject, target] = self._look_up(subject, WAYS[way], target)
        return self._named[subject, target]

    def _look_up(self, subject: Subject, way: Way, target: int) -> Callee:
        plan = subject.plan
        if target in plan.graphs:
            return measured_callee(subject, plan.graphs[target])
        if body := plan.body_at(target):
            return Callee(plan.outline.functions[body.function].name)
        name = plan.imported_name(way, target)
        if name is None:
            return _unprofiled(plan.symbol_names.get(target, UNPROFILED))
        for each in (subject, *self._subjects):
            if (each, name) in self._definitions:
                return measured_callee(each, self._definitions[each, name])
        return _unprofiled(name)

    @cached_property
    def _definitions(self) -> dict[tuple[Subject, str], Graph]:
        return {
            (subject, symbol.name): subject.plan.graphs[symbol.address]
            for subject in self._subjects
            for symbol in subject.plan.binary.symbols
            if symbol.address in subject.plan.graphs
        }
