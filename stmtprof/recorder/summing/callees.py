"""Tells who each call and tail jump of one thread went to, and how often."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from stmtprof.breakpoints.arrays import indices, is_among
from stmtprof.breakpoints.debuginfo.demangle import qualified_parts
from stmtprof.breakpoints.flow import Graph
from stmtprof.breakpoints.listing import CALLS, Way
from stmtprof.breakpoints.outline import NONE
from stmtprof.breakpoints.traffic import Traffic
from stmtprof.recorder.subjects import Subject

UNPROFILED = "(unprofiled code)"
_JUMPS = (Way.JUMP, Way.BRANCH, Way.INDIRECT_JUMP)


class Callee(NamedTuple):
    name: str
    subject: Subject | None = None
    graph: Graph | None = None


def measured_callee(subject: Subject, graph: Graph) -> Callee:
    return Callee(subject.plan.outline.functions[graph.body.function].name, subject, graph)


def _unprofiled(symbol: str) -> Callee:
    return Callee("::".join(qualified_parts(symbol)) or symbol)


class Callees:
    def __init__(self, subjects: Sequence[Subject]) -> None:
        self._subjects = subjects
        self._named: dict[tuple[Subject, int], Callee] = {}

    def of(
        self, subject: Subject, traffic: Traffic, targets: Mapping[int, Mapping[Callee, int]]
    ) -> Iterator[tuple[int, Callee, int]]:
        """Block, callee and calls. `targets` has the measured callees of the indirect transfers, by block."""
        table, visited = traffic.blocks, traffic.visited
        way = table.way[visited]
        jumps_out = (table.taken[visited] == NONE) & is_among(way, indices(_JUMPS))
        blocks = visited[(is_among(way, indices(CALLS)) | jumps_out) & (traffic.left(visited) != 0)]
        way, times, is_named = table.way[blocks], traffic.left(blocks), table.has_target(blocks)
        is_conditional = is_named & (way == Way.BRANCH)
        times[is_conditional] = traffic.fell_and_taken(blocks[is_conditional])[1]
        may_leave = (way == Way.INDIRECT_CALL) | (table.others.sizes[blocks] == 0)
        columns = (blocks, way, times, is_named, table.target[blocks], may_leave)
        for block, kind, calls, named, target, leaves in zip(
            *(each.tolist() for each in columns), strict=True
        ):
            if named:
                if (subject, target) not in self._named:
                    self._named[subject, target] = self._look_up(subject, Way(kind), target)
                yield block, self._named[subject, target], calls
                continue
            known = targets.get(block, {})
            yield from ((block, callee, each) for callee, each in known.items())
            if leaves:
                yield block, Callee(UNPROFILED), calls - sum(known.values())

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
