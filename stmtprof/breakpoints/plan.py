"""What to measure in one binary: its statements, and the blocks whose counts give theirs."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stmtprof.breakpoints.arrays import Flags, Indices
from stmtprof.breakpoints.binary import WINDOWS, Binary
from stmtprof.breakpoints.frames.entries import FrameTable
from stmtprof.breakpoints.graphs.block_table import BlockTable, tabulate_blocks
from stmtprof.breakpoints.graphs.flow import Graph, build_graph
from stmtprof.breakpoints.graphs.handlers import edges_to, except_blocks, listed_handlers
from stmtprof.breakpoints.graphs.jump_tables import indirect_targets
from stmtprof.breakpoints.graphs.stale_rows import mend_rows
from stmtprof.breakpoints.listing import Listing, UnmeasurableError, Way
from stmtprof.breakpoints.outline import NONE, Body, Outline
from stmtprof.breakpoints.processors import Processor, processor_of
from stmtprof.selection import Selection


class Row(NamedTuple):
    address: int
    statement: int
    column: int
    inlining: int
    begins: bool


class Listings(dict[int, Listing]):
    """By entry. Only a patch needs them. A plan from the cache has none, and scans on demand."""

    def __init__(self, binary: Binary, graphs: dict[int, Graph]) -> None:
        self._binary, self._graphs = binary, graphs

    def __missing__(self, entry: int) -> Listing:
        self[entry] = processor_of(self._binary).scan(self._binary, self._graphs[entry].body)
        return self[entry]


@dataclass(eq=False)
class Plan:
    binary: Binary
    outline: Outline
    selected: list[bool]  # by function
    graphs: dict[int, Graph] = field(default_factory=dict)  # by entry
    problems: dict[Body, str] = field(default_factory=dict)  # why a selected body has no graph
    counters: int = 0
    has_mended_rows: bool = False  # planning has changed the outline

    def give_up(self, body: Body, reason: str) -> None:
        self.graphs.pop(body.entry, None)
        self.problems[body] = reason

    def body_at(self, address: int) -> Body | None:
        starts, ranges = self._ranges
        index = bisect_right(starts, address) - 1
        return ranges[index][1] if index >= 0 and address < ranges[index][0] else None

    def graph_at(self, address: int) -> Graph | None:
        body = self.body_at(address)
        return self.graphs.get(body.entry) if body else None

    def row_span(self, start: int, end: int) -> slice:
        return slice(*self.outline.rows.address.searchsorted((start, end)).tolist())

    def rows(self, graph: Graph) -> list[list[Row]]:
        """The rows of each block. One that a block inherits from the code before it moves to its start.

        A block that is only a place to land inherits nothing: the compiler gave it no line at all.
        """
        table = self.outline.rows
        columns = (table.address, table.statement, table.column, table.inlining, table.begins)
        rows: list[Row] = []
        for start, end in graph.body.ranges:
            span = self.row_span(start, end)
            rows += map(Row, *(column[span].tolist() for column in columns))
        by_block, position = [], 0
        for block in graph.blocks:
            while position < len(rows) and rows[position].address < block.start:
                position += 1
            first = position
            while position < len(rows) and rows[position].address < block.end:
                position += 1
            own = rows[first:position]
            if (
                first
                and not (own and own[0].address == block.start)
                and not graph.is_landing(block, own[0].address if own else block.end)
            ):
                own.insert(0, Row(block.start, *rows[first - 1][1:]))
            by_block.append(own)
        return by_block

    def statements_at(self, address: int) -> list[int]:
        """The selected statement of an instruction, then those that it was inlined into."""
        table = self.outline.rows
        row = int(table.address.searchsorted(address, "right")) - 1
        chain, inlining = [int(table.statement[row])], int(table.inlining[row])
        while inlining != NONE:
            chain.append(self.outline.inlinings[inlining].call_statement)
            inlining = self.outline.inlinings[inlining].parent
        return [statement for statement in chain if self.is_selected(statement)]

    def innermost_statements(self, addresses: Indices) -> Indices:
        """For each address the first of `statements_at`, or NONE."""
        table, inlinings = self.outline.rows, self.outline.inlinings.columns
        rows = table.address.searchsorted(addresses, "right") - 1
        statements, inlining = table.statement[rows].astype(np.int64), table.inlining[rows]
        while (outward := ~self.selected_statements[statements] & (inlining != NONE)).any():
            statements[outward] = inlinings["call_statement"][inlining[outward]]
            inlining[outward] = inlinings["parent"][inlining[outward]]
        return np.where(self.selected_statements[statements], statements, NONE)

    def counted(self) -> Flags:
        """By counter, whether its body has not been given up."""
        is_kept = np.zeros(self.counters + 1, bool)
        is_kept[[graph.first_counter for graph in self.graphs.values()]] = True
        return is_kept[self.block_table.first]

    def is_selected(self, statement: int) -> bool:
        return self.selected_statements.item(statement)

    def imported_name(self, way: Way, target: int) -> str | None:
        """The name under which the loader looks up the function that a transfer goes to."""
        slot = self.processor.stub_slot(self.binary, target) if way <= Way.CALL else target
        return self.binary.imports.get(slot or 0)

    @cached_property
    def selected_statements(self) -> Flags:
        """With one more at the end, for NONE. Not for use while planning, which can add statements."""
        return _by_statement(self.outline, self.selected)

    @cached_property
    def listings(self) -> Listings:
        return Listings(self.binary, self.graphs)

    @cached_property
    def block_table(self) -> BlockTable:
        return tabulate_blocks(self.graphs.values(), self.counters)

    @property
    def processor(self) -> Processor:
        return processor_of(self.binary)

    @cached_property
    def symbol_names(self) -> dict[int, str]:
        return {symbol.address: symbol.name for symbol in self.binary.symbols}

    @cached_property
    def _ranges(self) -> tuple[list[int], list[tuple[int, Body]]]:
        ranges = [(start, end, body) for body in self.outline.bodies for start, end in body.ranges]
        ranges.sort(key=lambda each: each[0])
        return [start for start, _, _ in ranges], [(end, body) for _, end, body in ranges]


def make_plan(binary: Binary, outline: Outline, selection: Selection, cuts: Collection[int] = ()) -> Plan:
    """A block starts at each address of `cuts`."""
    selected = [selection.includes(each.name, each.language, each.file) for each in outline.functions]
    plan = Plan(binary, outline, selected)
    listings = {}
    for body in _bodies_with_selected_code(plan):
        try:
            listings[body] = plan.processor.scan(binary, body)
        except UnmeasurableError as reason:
            plan.give_up(body, str(reason))

    boundaries = sorted({target for listing in listings.values() for _, target in listing.references})
    frames = FrameTable(binary)
    for body, listing in listings.items():
        function = outline.functions[body.function]
        try:
            graph = _graph(binary, frames, body, listing, boundaries, cuts, function.language == "pascal")
        except UnmeasurableError as reason:
            plan.give_up(body, str(reason))
            continue
        if function.language == "fortran" and not function.optimised:
            mend_rows(outline, graph, listing, plan.processor)
            plan.has_mended_rows = True
        graph.first_counter = plan.counters
        plan.counters += graph.counters
        plan.graphs[body.entry] = graph
        plan.listings[body.entry] = listing
    _give_up_shared_code(plan)
    return plan


def _by_statement(outline: Outline, by_function: list[bool]) -> Flags:
    return np.append(np.array(by_function, bool)[outline.statements.columns["function"]], False)


def _bodies_with_selected_code(plan: Plan) -> Iterator[Body]:
    """Those of the selected functions, and those that they were inlined into."""
    if all(plan.selected):
        yield from plan.outline.bodies
        return
    by_row = _by_statement(plan.outline, plan.selected)[plan.outline.rows.statement]
    for body in plan.outline.bodies:
        if plan.selected[body.function] or any(by_row[plan.row_span(*each)].any() for each in body.ranges):
            yield body


def _graph(
    binary: Binary,
    frames: FrameTable,
    body: Body,
    listing: Listing,
    boundaries: list[int],
    cuts: Collection[int],
    is_pascal: bool,
) -> Graph:
    labels = {target for _, target in listing.references if target in listing.instructions} - {body.entry}
    edges: dict[int, Collection[int]] = dict(indirect_targets(binary, listing, labels, boundaries))
    handlers = listed_handlers(frames, body)
    if is_pascal and binary.system == WINDOWS:
        handlers += except_blocks(listing, edges)
    edges |= edges_to(handlers, listing)
    side_entries = labels.union(pad for _, _, pad in handlers)
    return build_graph(body, listing, edges, side_entries, listing.instructions.intersection(cuts))


def _give_up_shared_code(plan: Plan) -> None:
    """Counting assumes that a body is entered only where its graph says."""
    for graph in list(plan.graphs.values()):
        for block in graph.blocks:
            if block.target is None or block.taken is not None or block.way > Way.CALL:
                continue
            if block.target in plan.graphs:
                continue
            other = plan.body_at(block.target)
            if other and other.entry != block.target:
                plan.give_up(other, "another function jumps into its middle")
                plan.give_up(graph.body, "it jumps into the middle of another function")
            elif not other and ".cold" in plan.symbol_names.get(block.target, "") and block.way != Way.CALL:
                plan.give_up(graph.body, "its debug info leaves out a part of it")
