"""Tells who each call and tail jump of one thread went to, and how often."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from stmtprof.breakpoints.debuginfo.demangle import qualified_parts
from stmtprof.breakpoints.flow import Block, Graph
from stmtprof.breakpoints.listing import CALLS, Way
from stmtprof.breakpoints.traffic import Traffic
from stmtprof.recorder.subjects import Subject

UNPROFILED = "(unprofiled code)"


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
        self, subject: Subject, graph: Graph, traffic: Traffic, targets: Mapping[int, Mapping[Callee, int]]
    ) -> Iterator[tuple[int, Callee, int]]:
        """Block, callee and calls. `targets` has the measured callees of the indirect transfers, by block."""
        for index in traffic.visited:
            block = graph.blocks[index]
            jumps_out = block.taken is None and block.way in (Way.JUMP, Way.BRANCH, Way.INDIRECT_JUMP)
            if not (block.way in CALLS or jumps_out) or not (times := traffic.left(index)):
                continue
            if block.target is not None:
                if block.way is Way.BRANCH:
                    times = traffic.ways_out(index)[1]
                yield index, self._named_by(subject, block), times
                continue
            known = targets.get(index, {})
            yield from ((index, callee, calls) for callee, calls in known.items())
            if block.way is Way.INDIRECT_CALL or not block.others:
                yield index, Callee(UNPROFILED), times - sum(known.values())

    def _named_by(self, subject: Subject, block: Block) -> Callee:
        key = (subject, block.target or 0)
        if key not in self._named:
            self._named[key] = self._look_up(subject, block)
        return self._named[key]

    def _look_up(self, subject: Subject, block: Block) -> Callee:
        plan, target = subject.plan, block.target or 0
        if target in plan.graphs:
            return measured_callee(subject, plan.graphs[target])
        if body := plan.body_at(target):
            return Callee(plan.outline.functions[body.function].name)
        name = plan.imported_name(block)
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
