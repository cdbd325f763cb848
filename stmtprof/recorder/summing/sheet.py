"""One thread's rows of a profile, made as they are first needed."""

from typing import NamedTuple

from stmtprof.breakpoints.flow import Graph
from stmtprof.breakpoints.outline import NONE
from stmtprof.profile import data
from stmtprof.profile.columnar import ColumnarProfile
from stmtprof.recorder.ledger import Place
from stmtprof.recorder.subjects import Subject
from stmtprof.recorder.summing.callees import Callee
from stmtprof.recorder.summing.catalogue import Numbering


class Edge(NamedTuple):
    """A call or tail jump that the thread made."""

    subject: Subject
    graph: Graph
    block: int
    is_tail: bool
    callee: Callee
    row: data.CallTally | None  # None if the source has no such call

    @property
    def place(self) -> Place:
        statements = self.subject.plan.statements_at(self.graph.blocks[self.block].last)
        return Place(self.subject, self.graph, self.block, tuple(statements))


class Sheet:
    def __init__(
        self,
        profile: ColumnarProfile,
        numberings: dict[Subject, Numbering],
        loops: dict[int, int],
        thread: int,
    ) -> None:
        """`loops` numbers the loops of all threads, by their statement."""
        self.profile, self.numberings, self.thread = profile, numberings, thread
        self.edges: dict[tuple[Graph, int], list[Edge]] = {}  # by the block that made them
        self._loop_numbers = loops
        self._statements: dict[int, data.StatementTally] = {}
        self._functions: dict[int, data.FunctionTally] = {}
        self._calls: dict[tuple[int, int, str], data.CallTally] = {}
        self._loops: dict[int, data.LoopTally] = {}

    def number(self, subject: Subject, statement: int) -> int:
        """The profile's for a statement of an outline."""
        return self.numberings[subject].statements.item(statement)

    def add_statements(self, rows: list[data.StatementTally]) -> None:
        """Statements that have no row yet."""
        self._statements.update({row.statement: row for row in rows})
        self.profile.statement_tallies += rows

    def statement(self, number: int) -> data.StatementTally:
        if number not in self._statements:
            self.add_statements([data.StatementTally(self.thread, number)])
        return self._statements[number]

    def function(self, number: int) -> data.FunctionTally:
        if number not in self._functions:
            self._functions[number] = data.FunctionTally(self.thread, number)
            self.profile.function_tallies.append(self._functions[number])
        return self._functions[number]

    def function_of(self, statement: int) -> data.FunctionTally:
        return self.function(self.profile.columns["statements"]["function"][statement])

    def loop(self, subject: Subject, index: int) -> data.LoopTally:
        """For a row of the subject's table of loops."""
        loops = subject.reading_table.loops
        statement = self.number(subject, loops.statement.item(index))
        number = self._loop_numbers.setdefault(statement, len(self.profile.loops))
        if number == len(self.profile.loops):
            self.profile.loops.append(data.Loop(statement, loops.last_line.item(index)))
        if number not in self._loops:
            self._loops[number] = data.LoopTally(self.thread, number)
            self.profile.loop_tallies.append(self._loops[number])
        return self._loops[number]

    def loops_around(self, place: Place) -> list[data.LoopTally]:
        subject = place.subject
        around = subject.reading_table.loops.around(place.graph.first_counter + place.block)
        return list({row.loop: row for row in (self.loop(subject, each) for each in around)}.values())

    def call(self, statement: int, callee: Callee) -> data.CallTally | None:
        """None if the source has no such call."""
        if statement == NONE or (callee.graph and not callee.graph.body.is_call):
            return None
        function = NONE
        if callee.subject and callee.graph:
            function = self.numberings[callee.subject].functions[callee.graph.body.function]
        key = (statement, function, callee.name)
        if key not in self._calls:
            row = data.CallTally(self.thread, statement, None if function == NONE else function, callee.name)
            self._calls[key] = row
            self.profile.call_tallies.append(row)
        return self._calls[key]
