"""One thread's rows of a profile, made as they are first needed."""

from typing import NamedTuple

from stmtprof.breakpoints.flow import Graph
from stmtprof.breakpoints.loops import SourceLoop
from stmtprof.breakpoints.outline import NONE
from stmtprof.profile import data
from stmtprof.recorder.ledger import Place
from stmtprof.recorder.subjects import Subject
from stmtprof.recorder.summing.callees import Callee
from stmtprof.recorder.summing.catalogue import Numbering


class Edge(NamedTuple):
    """A call or tail jump that the thread made."""

    place: Place
    callee: Callee
    row: data.CallTally | None  # None if the source has no such call


class Sheet:
    def __init__(
        self,
        profile: data.ProfileData,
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

    def statement(self, number: int) -> data.StatementTally:
        if number not in self._statements:
            self._statements[number] = data.StatementTally(self.thread, number)
            self.profile.statement_tallies.append(self._statements[number])
        return self._statements[number]

    def function(self, number: int) -> data.FunctionTally:
        if number not in self._functions:
            self._functions[number] = data.FunctionTally(self.thread, number)
            self.profile.function_tallies.append(self._functions[number])
        return self._functions[number]

    def loop(self, subject: Subject, loop: SourceLoop) -> data.LoopTally:
        statement = self.numberings[subject].statements[loop.statement]
        number = self._loop_numbers.setdefault(statement, len(self.profile.loops))
        if number == len(self.profile.loops):
            self.profile.loops.append(data.Loop(statement, loop.last_line))
        if number not in self._loops:
            self._loops[number] = data.LoopTally(self.thread, number)
            self.profile.loop_tallies.append(self._loops[number])
        return self._loops[number]

    def add_edge(self, place: Place, callee: Callee) -> data.CallTally | None:
        row = None
        if place.statements and (callee.graph is None or callee.graph.body.is_call):
            function = NONE
            if callee.subject and callee.graph:
                function = self.numberings[callee.subject].functions[callee.graph.body.function]
            key = (self.numberings[place.subject].statements[place.statements[0]], function, callee.name)
            if key not in self._calls:
                self._calls[key] = data.CallTally(
                    self.thread, key[0], None if function == NONE else function, key[2]
                )
                self.profile.call_tallies.append(self._calls[key])
            row = self._calls[key]
        self.edges.setdefault((place.graph, place.block), []).append(Edge(place, callee, row))
        return row
