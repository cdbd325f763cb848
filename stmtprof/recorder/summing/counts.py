"""From one thread's counters to the counts of statements, functions, calls, loops and branches."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from stmtprof.breakpoints.arrays import Flags, Indices, any_by, distinct, indices, is_among, sum_by
from stmtprof.breakpoints.graphs.flow import Graph
from stmtprof.breakpoints.outline import NONE
from stmtprof.breakpoints.traffic import Traffic
from stmtprof.recorder.ledger import Account, Ledger
from stmtprof.recorder.subjects import Subject
from stmtprof.recorder.summing.branches import Branches
from stmtprof.recorder.summing.callees import Callee, Callees, measured_callee
from stmtprof.recorder.summing.sheet import Sheet


@dataclass(slots=True)
class _Activity:
    """A thread's in one subject, with that subject's numbering of counters."""

    graphs: list[Graph]  # those that it was in
    traffic: Traffic
    targets: Mapping[int, Mapping[Callee, int]]


class Counts:
    """Of one subject. Making one reads the bodies that have run."""

    def __init__(self, ledger: Ledger, subject: Subject, branches: Branches, callees: Callees) -> None:
        self._ledger, self._subject, self._branches, self._callees = ledger, subject, branches, callees
        self._sound = not ledger.counts_are_lower_bounds
        self._graphs = {graph.first_counter: graph for graph in subject.plan.graphs.values()}
        self._is_measured = subject.plan.counted()
        stopped, is_own = self._own(ledger.stopped_counters)
        self._stopped = stopped[is_own].tolist()
        self.reshaped: set[int] = set()  # the profile's statements that ran and head a reshaped loop

        graphs = {link.place.graph for link in ledger.links if link.place.subject is subject}
        for account in ledger.accounts.values():
            graphs.update(self._graphs_in(account))
        subject.read(sorted(graphs, key=lambda graph: graph.first_counter))
        subject.save_readings()

    def enter(self, account: Account, sheet: Sheet) -> None:
        if activity := self._activity(account):
            marks = self._subject.reading_table.marks
            visited_marks = np.flatnonzero(activity.traffic.is_visited[marks.block])
            self._enter_statements(sheet, activity.traffic, visited_marks)
            self._enter_columns(sheet, activity.traffic, visited_marks)
            self._enter_functions(sheet, activity)
            self._enter_loops(sheet, activity)
            self._enter_calls(sheet, activity)
            self._branches.enter(sheet.thread, activity.traffic, self._sound)

    def _own(self, counters: Collection[int]) -> tuple[Indices, Flags]:
        """The subject's numbers for the ledger's, and which of those belong to a body that it measures."""
        numbers = indices(counters) - self._subject.first_counter
        is_own = (numbers >= 0) & (numbers < len(self._is_measured))
        is_own[is_own] = self._is_measured[numbers[is_own]]
        return numbers, is_own

    def _cuts(self, account: Account) -> dict[int, int]:
        return {
            address: times for (each, address), times in account.net_cuts().items() if each is self._subject
        }

    def _graphs_in(self, account: Account) -> list[Graph]:
        plan = self._subject.plan
        numbers, is_own = self._own([*account.counters, *(counter for counter, _, _ in account.targets)])
        firsts = set(plan.block_table.first[numbers[is_own]].tolist())
        firsts.update(graph.first_counter for graph in map(plan.graph_at, self._cuts(account)) if graph)
        return [self._graphs[first] for first in sorted(firsts)]

    def _activity(self, account: Account) -> _Activity | None:
        if not (graphs := self._graphs_in(account)):
            return None
        counters = np.zeros(self._subject.plan.counters, np.int64)
        numbers, is_own = self._own(account.counters)
        counters[numbers[is_own]] = indices(account.counters.values())[is_own]
        targets: defaultdict[int, Counter[Callee]] = defaultdict(Counter)
        for (counter, subject, graph), count in account.targets.items():
            targets[counter - self._subject.first_counter][measured_callee(subject, graph)] += count
        return _Activity(
            graphs, Traffic(self._subject.plan, counters, self._cuts(account), self._stopped), targets
        )

    def _enter_statements(self, sheet: Sheet, traffic: Traffic, chosen: Indices) -> None:
        marks, numbering = self._subject.reading_table.marks, sheet.numberings[self._subject]
        counts = traffic.executions(marks, chosen)
        is_unsure = traffic.is_unsure(marks.block[chosen], marks.except_from.take(chosen))
        reshaped = marks.statement[chosen[marks.is_reshaped[chosen] & (counts != 0)]]
        self.reshaped.update(numbering.statements[reshaped].tolist())

        telling = (counts != 0) | is_unsure
        chosen, counts = chosen[telling], counts[telling]
        statements = marks.statement[chosen]
        is_bound = numbering.is_partial[statements] | is_unsure[telling] | (not self._sound)
        # Where the ways in are in doubt, that control came to its code still proves one execution.
        was_reached = traffic.reached(marks.block[chosen], marks.address[chosen]) > 0
        firsts, rank = distinct(statements)
        columns = (
            numbering.statements[statements[firsts]],
            np.maximum(sum_by(rank, counts, len(firsts)), any_by(rank, was_reached, len(firsts))),
            ~any_by(rank, is_bound, len(firsts)),
        )
        sheet.add_statements(*(column.tolist() for column in columns))

    def _enter_columns(self, sheet: Sheet, traffic: Traffic, visited_marks: Indices) -> None:
        marks, parts = self._subject.reading_table.marks, self._subject.reading_table.parts
        begun = traffic.blocks.first[marks.block[visited_marks]] << 32 | marks.statement[visited_marks]
        chosen = np.flatnonzero(is_among(parts.first << 32 | parts.statement, begun))
        owners, blocks = parts.blocks.take(chosen)
        highest = np.full(len(chosen), np.iinfo(np.int64).min)
        np.maximum.at(highest, owners, traffic.reached(blocks, parts.addresses.take(chosen)[1]))
        firsts, rank = distinct(parts.statement[chosen] << 32 | parts.column[chosen])
        numbers = sheet.numberings[self._subject].statements
        # A part has no flag of its own to say that it is a lower bound.
        for statement in numbers[parts.statement[chosen[owners[traffic.is_stopped[blocks]]]]].tolist():
            sheet.statement(statement).exact = False
        sheet.profile.extend(
            "column_tallies",
            thread=np.full(len(firsts), sheet.thread),
            statement=numbers[parts.statement[chosen[firsts]]],
            column=parts.column[chosen[firsts]],
            count=sum_by(rank, highest, len(firsts)),
        )

    def _enter_functions(self, sheet: Sheet, activity: _Activity) -> None:
        numbers, traffic = sheet.numberings[self._subject].functions, activity.traffic
        called = [
            each for each in activity.graphs if each.body.is_call and numbers[each.body.function] != NONE
        ]
        entries = indices(graph.first_counter + graph.entry for graph in called)
        unsure = traffic.is_unsure(entries, traffic.blocks.predecessors.take(entries))
        rows = zip(called, traffic.calls(entries).tolist(), unsure.tolist(), strict=True)
        for graph, calls, is_unsure in rows:
            tally = sheet.function(numbers[graph.body.function])
            tally.calls += calls
            tally.exact &= self._sound and not is_unsure

    def _enter_loops(self, sheet: Sheet, activity: _Activity) -> None:
        loops, traffic = self._subject.reading_table.loops, activity.traffic
        bodies = traffic.blocks.first[loops.header]
        chosen = np.flatnonzero(is_among(bodies, indices(graph.first_counter for graph in activity.graphs)))
        chosen = chosen[bodies[chosen].argsort(kind="stable")]  # whatever the order in which they were read
        columns = (
            chosen,
            *traffic.entries_and_trips(loops, chosen),
            traffic.is_bounded(loops.header[chosen]),
        )
        for index, entries, trips, is_bounded in zip(*(column.tolist() for column in columns), strict=True):
            if entries or trips or (is_bounded and traffic.is_visited[loops.header[index]]):
                tally = sheet.loop(self._subject, index)
                tally.entries += entries
                tally.trips += trips
                tally.exact &= self._sound and not is_bounded

    def _enter_calls(self, sheet: Sheet, activity: _Activity) -> None:
        traffic = activity.traffic
        transfers = self._callees.of(self._subject, traffic, activity.targets)
        is_lost = ~traffic.blocks.has_target(transfers.block) & self._ledger.targets_lost
        sheet.calls.add(
            self._subject, transfers, traffic.is_stopped[transfers.block] | is_lost | (not self._sound)
        )
