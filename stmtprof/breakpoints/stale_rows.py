"""Mends the line table of unoptimised Fortran.

gfortran gives the code that it adds around a construct the place of the last statement inside it. That
statement would then seem to run whenever a loop ends, or a SELECT CASE begins.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby

from stmtprof.breakpoints.flow import Graph
from stmtprof.breakpoints.listing import Listing, Way
from stmtprof.breakpoints.outline import NONE, Outline

_SELECT = re.compile(r"[\s\d]*(\w+\s*:\s*)?select\s*(case|type|rank)\s*\(", re.IGNORECASE)
_COMPARISON = 2  # instructions: compare a register, and branch


@dataclass(slots=True)
class _Stretch:
    """One row, with its code."""

    row: int
    statement: int
    start: int
    end: int


class RowMender:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._lines: dict[str, list[str]] = {}

    def mend(self, graph: Graph, listing: Listing) -> None:
        rows = self._outline.rows
        stretches = []
        for start, end in graph.body.ranges:
            first, last = rows.address.searchsorted((start, end)).tolist()
            addresses = [*rows.address[first:last].tolist(), end]
            statements = rows.statement[first:last].tolist()
            stretches += map(_Stretch, range(first, last), statements, addresses, addresses[1:])
        self._return_dispatches(graph, listing, stretches)
        self._disown_landings(graph, listing, stretches)
        for stretch in stretches:
            rows.statement[stretch.row] = stretch.statement

    def _return_dispatches(self, graph: Graph, listing: Listing, stretches: list[_Stretch]) -> None:
        """The comparisons and the jump table that choose a case belong to the SELECT."""
        statements = self._outline.statements
        runs = [list(run) for _, run in groupby(stretches, lambda each: each.statement)]
        last_run = {run[0].statement: index for index, run in enumerate(runs)}
        seen: set[int] = set()
        for index, run in enumerate(runs[1:-1], 1):
            before, own, after = (runs[index + step][0].statement for step in (-1, 0, 1))
            seen.add(before)
            if (
                NONE in (before, own, after)
                or own in seen
                or len({statements[each].file for each in (own, after)}) > 1
            ):
                continue
            selects = self._is_select(before)
            block = graph.block_at(run[-1].end - 1)
            branches = block is not None and graph.blocks[block].way in (
                Way.JUMP,
                Way.BRANCH,
                Way.INDIRECT_JUMP,
            )
            if (
                branches
                and after not in seen
                and statements[after].line < statements[own].line
                and last_run[own] > index
            ):
                dispatch = run
            elif selects:  # the only case has one statement, which follows without a break
                dispatch = self._comparisons(graph, listing, run)
            else:
                continue
            for stretch in dispatch:
                stretch.statement = before if selects else NONE

    def _comparisons(self, graph: Graph, listing: Listing, run: list[_Stretch]) -> list[_Stretch]:
        def only_compares(stretch: _Stretch) -> bool:
            transfers = sum(
                stretch.start <= block.last < stretch.end
                for block in graph.blocks
                if block.way is not Way.FALL
            )
            return (
                len(listing.instructions.intersection(range(stretch.start, stretch.end)))
                <= _COMPARISON * transfers
            )

        return run[
            : next((index for index, each in enumerate(run[:-1]) if not only_compares(each)), len(run) - 1)
        ]

    def _disown_landings(self, graph: Graph, listing: Listing, stretches: list[_Stretch]) -> None:
        """A jump lands on a no-op to give it a line. That is right only for EXIT, CYCLE, RETURN and the like."""
        jumps = {block.last for block in graph.blocks if block.way is Way.JUMP}
        by_statement = defaultdict(list)
        for stretch in stretches:
            if stretch.statement != NONE and stretch.start < stretch.end:
                by_statement[stretch.statement].append(stretch)
        after_loops = self._loop_exits(graph, stretches)

        def is_idle(stretch: _Stretch) -> bool:
            instructions = listing.instructions.intersection(range(stretch.start, stretch.end))
            return all(each in listing.padding or each in jumps for each in instructions)

        for own in by_statement.values():
            landings = [each for each in own if each.start in listing.padding and is_idle(each)]
            if landings and all(map(is_idle, own)):
                landings = [each for each in landings if each.start in after_loops][: len(own) - 1]
            for stretch in landings:
                stretch.statement = NONE

    def _loop_exits(self, graph: Graph, stretches: list[_Stretch]) -> set[int]:
        """Where the branches of DO statements lead."""
        statements = self._outline.statements
        targets = {block.last: block.target or 0 for block in graph.blocks if block.way is Way.BRANCH}
        loops = [
            each
            for each in stretches
            if each.statement != NONE and not statements[each.statement].hides_loops
        ]
        return {
            targets[address]
            for each in loops
            for address in range(each.start, each.end)
            if address in targets
        }

    def _is_select(self, number: int) -> bool:
        statement = self._outline.statements[number]
        if statement.file not in self._lines:
            self._lines[statement.file] = (self._outline.sources.get(statement.file) or "").split("\n")
        return any(map(_SELECT.match, self._lines[statement.file][statement.line - 1 : statement.line]))
