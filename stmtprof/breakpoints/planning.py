"""Everything that is worked out about a binary, each part taken from the cache if it is there.

outline ── plan ─┬─ outcomes of its decisions
                 ├─ readings of the bodies that have run so far
                 └─ patches, which the jump engine keeps
"""

import hashlib
import os
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

from stmtprof.breakpoints.arrays import Indices, joined
from stmtprof.breakpoints.binary import Binary
from stmtprof.breakpoints.branches.outcome_table import OutcomeTable, tabulate_outcomes
from stmtprof.breakpoints.columns import Columns
from stmtprof.breakpoints.debuginfo import read_outline
from stmtprof.breakpoints.drafting import make_plan
from stmtprof.breakpoints.graphs.block_table import Batch
from stmtprof.breakpoints.graphs.flow import Graph
from stmtprof.breakpoints.outline import Body, Outline, Rows, Statement
from stmtprof.breakpoints.plan import Plan
from stmtprof.breakpoints.readings.reading import Reading, Readings
from stmtprof.breakpoints.readings.reading_table import ReadingTable, tabulate_readings
from stmtprof.cache import Entry
from stmtprof.cache.observations import Observations, observing, still_hold
from stmtprof.forking import Errand, in_shares
from stmtprof.selection import Selection

_BLOCKS_WORTH_A_CORE = 4000


class Outlined:
    """A binary with its outline."""

    def __init__(self, binary: Binary, source_map: Sequence[tuple[str, str]]) -> None:
        self.binary = binary
        places = (os.path.abspath(binary.path), os.path.realpath(binary.path))
        moves = [(old, os.path.abspath(new)) for old, new in source_map]
        # Symbols may have come from a separate file.
        basis = list(zip(*binary.symbols, strict=True))
        self.entry: Entry[tuple[str, Observations, Outline]] = Entry((binary.path, places, moves), basis)
        with ThreadPoolExecutor(1) as executor:
            hashing = executor.submit(hashlib.sha256, binary.content)
            stored = self.entry.load()
            self.digest = hashing.result().hexdigest()
        if stored is None or stored[0] != self.digest or not still_hold(stored[1]):
            with observing() as observations:
                stored = self.digest, observations, read_outline(binary, source_map)
            self.entry.save(stored)
        self.outline = stored[2]


@dataclass
class _PackedPlan:
    selected: list[bool]
    problems: dict[Body, str]
    batch: Batch
    displacements: Indices
    mended: tuple[Rows, Columns[Statement]] | None

    @classmethod
    def of(cls, plan: Plan) -> "_PackedPlan":
        batch = Batch(list(plan.graphs.values()), plan.block_table)
        mended = (plan.outline.rows, plan.outline.statements) if plan.has_mended_rows else None
        return cls(plan.selected, plan.problems, batch, plan.displacements, mended)

    def unpack(self, binary: Binary, outline: Outline) -> Plan:
        if self.mended:
            outline.rows, outline.statements = self.mended
        graphs = {each.body.entry: each for each in self.batch.graphs}
        return Plan(
            binary, outline, self.selected, graphs, self.problems, self.batch.table, self.displacements
        )


class Planned:
    """A binary with its plan, and the tables that turn its counters into counts."""

    def __init__(self, outlined: Outlined, selection: Selection, cuts: Collection[int]) -> None:
        self.digest = outlined.digest
        self.entry: Entry[_PackedPlan] = outlined.entry.derived(selection, sorted(cuts))
        if packed := self.entry.load():
            self.plan = packed.unpack(outlined.binary, outlined.outline)
        else:
            self.plan = make_plan(outlined.binary, outlined.outline, selection, cuts)
            self.entry.save(_PackedPlan.of(self.plan))
        self.readings = Readings(self.plan)

        # Of the whole plan: a patch may give up bodies that another engine can measure.
        whole = replace(self.plan, graphs=dict(self.plan.graphs))
        outcomes: Entry[OutcomeTable] = self.entry.derived("outcomes")
        self._outcomes = Errand(
            lambda: outcomes.remembered(lambda: tabulate_outcomes(whole)),
            is_long=packed is None and self.plan.counters > _BLOCKS_WORTH_A_CORE,
        )
        self._readings_entry: Entry[ReadingTable] = self.entry.derived("readings")
        self._has_new_readings = False

    @cached_property
    def outcomes(self) -> OutcomeTable:
        return self._outcomes.result()

    @cached_property
    def reading_table(self) -> ReadingTable:
        """It has the graphs that were given to `read`, here or in an earlier run."""
        return self._readings_entry.load() or tabulate_readings(())

    def unread(self, graphs: Collection[Graph]) -> list[Graph]:
        known = set(self.reading_table.bodies.tolist())
        return [graph for graph in graphs if graph.first_counter not in known]

    def read(self, graphs: Collection[Graph]) -> None:
        if graphs := self.unread(graphs):
            sizes = [0 if graph in self.readings else graph.counters for graph in graphs]
            tables = in_shares(self._tabulate, graphs, sizes, _BLOCKS_WORTH_A_CORE)
            self.reading_table = joined([self.reading_table, *tables])
            self._has_new_readings = True

    def save_readings(self) -> None:
        if self._has_new_readings:
            self._readings_entry.save(self.reading_table)
            self._has_new_readings = False

    def _tabulate(self, graphs: Sequence[Graph]) -> ReadingTable:
        """Keeps no reading that was not there before: they take much memory."""
        return tabulate_readings(self.readings.get(graph) or Reading(self.plan, graph) for graph in graphs)
