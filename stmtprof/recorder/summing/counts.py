"""From one thread's counters to the counts of statements, functions, calls, loops and branches."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from stmtprof.breakpoints.flow import Graph
from stmtprof.breakpoints.marks import Mark
from stmtprof.breakpoints.outline import NONE
from stmtprof.breakpoints.reading import Reading
from stmtprof.breakpoints.traffic import LowerBounds, Traffic
from stmtprof.profile.data import BranchTally, ColumnTally
from stmtprof.recorder.ledger import Account, Ledger, Place
from stmtprof.recorder.subjects import Subject
from stmtprof.recorder.summing.branches import Branches
from stmtprof.recorder.summing.callees import Callee, Callees, measured_callee
from stmtprof.recorder.summing.sheet import Sheet


@dataclass(slots=True)
class _Activity:
    """In one body, with its own numbering of counters."""

    counters: list[int]
    cuts: Counter[int] = field(default_factory=Counter)
    targets: defaultdict[int, Counter[Callee]] = field(default_factory=lambda: defaultdict(Counter))


class Counts:
    def __init__(
        self, ledger: Ledger, subjects: Sequence[Subject], branches: dict[Subject, Branches]
    ) -> None:
        self._ledger, self._branches = ledger, branches
        self.reshaped: set[int] = set()  # the profile's statements that ran and head a reshaped loop
        self._marks_by_block: dict[Graph, list[list[Mark]]] = {}
        self._callees = Callees(subjects)
        self._graphs = [(subject, graph) for subject in subjects for graph in subject.plan.graphs.values()]
        self._firsts = [subject.first_counter + graph.first_counter for subject, graph in self._graphs]

    def enter(self, account: Account, sheet: Sheet) -> None:
        ways: dict[int, BranchTally] = {}
        columns: Counter[tuple[int, int]] = Counter()
        for (subject, graph), activity in self._activities(account).items():
            reading, first = subject.readings[graph], subject.first_counter + graph.first_counter
            stopped = (
                {each for each in range(len(graph.blocks)) if first + each in self._ledger.stopped_counters}
                if self._ledger.stopped_counters
                else set()
            )
            kind = LowerBounds if stopped else Traffic
            traffic = kind(graph, reading.shape.predecessors, activity.counters, activity.cuts)
            self._enter_body(sheet, subject, reading, traffic, activity, stopped)
            for branch, count, exact in self._branches[subject].counts(graph, traffic, stopped):
                way = ways.setdefault(branch, BranchTally(sheet.thread, branch, 0))
                way.count += count
                way.exact &= exact and not self._ledger.counts_are_lower_bounds
            numbers = sheet.numberings[subject].statements
            for statement in reading.parts.keys() & {
                mark.statement for mark in self._marks(reading, traffic)
            }:
                for column, places in reading.parts[statement].items():
                    columns[numbers[statement], column] += max(traffic.reached(*place) for place in places)
        profile = sheet.profile
        profile.branch_tallies += [way for way in ways.values() if way.count or not way.exact]
        profile.column_tallies += [ColumnTally(sheet.thread, *key, count) for key, count in columns.items()]

    def _enter_body(
        self,
        sheet: Sheet,
        subject: Subject,
        reading: Reading,
        traffic: Traffic,
        activity: _Activity,
        stopped: set[int],
    ) -> None:
        graph, numbering, sound = (
            reading.graph,
            sheet.numberings[subject],
            not self._ledger.counts_are_lower_bounds,
        )
        for mark in self._marks(reading, traffic):
            if count := traffic.executions(mark):
                row = sheet.statement(numbering.statements[mark.statement])
                row.count += count
                if mark.statement in reading.reshaped:
                    self.reshaped.add(row.statement)
                involved = (mark.block, *(reading.shape.predecessors[mark.block] if mark.except_from else ()))
                row.exact &= sound and row.statement not in numbering.partial and stopped.isdisjoint(involved)

        function = numbering.functions[graph.body.function]
        if function != NONE and graph.body.is_call:
            tally = sheet.function(function)
            tally.calls += traffic.calls()
            tally.exact &= sound and graph.entry not in stopped

        for loop in reading.loops:
            entries, trips = traffic.entries_and_trips(loop)
            if entries or trips:
                cycle = sheet.loop(subject, loop)
                cycle.entries += entries
                cycle.trips += trips
                cycle.exact &= sound and not stopped

        for index, callee, calls in self._callees.of(subject, graph, traffic, activity.targets):
            if calls > 0:
                block = graph.blocks[index]
                place = Place(subject, graph, index, tuple(subject.plan.statements_at(block.last)))
                if call := sheet.add_edge(place, callee):
                    call.calls += calls
                    call.exact &= (
                        sound
                        and index not in stopped
                        and not (block.target is None and self._ledger.targets_lost)
                    )

    def _marks(self, reading: Reading, traffic: Traffic) -> list[Mark]:
        """Those in the blocks that the thread visited."""
        if reading.graph not in self._marks_by_block:
            by_block = self._marks_by_block[reading.graph] = [[] for _ in reading.graph.blocks]
            for mark in reading.marks:
                by_block[mark.block].append(mark)
        by_block = self._marks_by_block[reading.graph]
        return [mark for block in traffic.visited for mark in by_block[block]]

    def _activities(self, account: Account) -> dict[tuple[Subject, Graph], _Activity]:
        activities: dict[tuple[Subject, Graph], _Activity] = {}

        def of(subject: Subject, graph: Graph) -> _Activity:
            if (subject, graph) not in activities:
                activities[subject, graph] = _Activity([0] * graph.counters)
            return activities[subject, graph]

        def owner(counter: int) -> tuple[_Activity, int] | None:
            index = bisect_right(self._firsts, counter) - 1
            if index < 0 or counter - self._firsts[index] >= self._graphs[index][1].counters:
                return None
            return of(*self._graphs[index]), counter - self._firsts[index]

        for counter, count in account.counters.items():
            if found := owner(counter):
                found[0].counters[found[1]] = count
        for (counter, subject, graph), count in account.targets.items():
            if found := owner(counter):
                found[0].targets[found[1]][measured_callee(subject, graph)] += count
        for (subject, address), times in account.net_cuts().items():
            if holder := subject.plan.graph_at(address):
                of(subject, holder).cuts[address] += times
        return activities
