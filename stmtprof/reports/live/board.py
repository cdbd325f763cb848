"""The latest figures of a run, and how fast they are changing."""

from collections import defaultdict
from typing import NamedTuple

from stmtprof.profile.snapshot import Key, Line, Routine, Snapshot


class Pace(NamedTuple):
    """Between the last two snapshots."""

    per_second: float = 0.0
    seconds: float = 0.0  # of self time


class Board:
    def __init__(self) -> None:
        self.elapsed = 0.0
        self.seconds: float | None = None
        self.recent_seconds = 0.0
        self.executed = 0
        self.executed_per_second = 0.0
        self.is_exact = self.is_complete = True
        self.has_rate = False
        self.routines: dict[Key, Routine] = {}
        self.lines: dict[Key, Line] = {}
        self.lines_of: defaultdict[Key, set[Key]] = defaultdict(set)  # by routine
        self.routine_paces: dict[Key, Pace] = {}  # only of those that changed
        self.line_paces: dict[Key, Pace] = {}
        self._texts: dict[str, list[str]] = {}

    def update(self, snapshot: Snapshot) -> None:
        interval = snapshot.elapsed - self.elapsed
        # A first count is no gain if it may only have been late.
        all_is_new = self.is_complete
        self.routine_paces, self.line_paces, executed = {}, {}, 0
        for key, routine in snapshot.routines.items():
            old = self.routines.get(key)
            calls = _gain(routine.calls, old.calls if old else None, all_is_new)
            seconds = routine.self_seconds - (old.self_seconds if old else 0.0)
            self.routine_paces[key] = Pace(calls / interval, seconds)
        for key, line in snapshot.lines.items():
            before = self.lines.get(key)
            hits = _gain(line.hits, before.hits if before else None, all_is_new)
            seconds = line.self_seconds - (before.self_seconds if before else 0.0)
            self.line_paces[key] = Pace(hits / interval, seconds)
            self.lines_of[line.routine].add(key)
            self.is_exact &= line.exact
            executed += (line.hits or 0) - ((before.hits or 0) if before else 0)
        self.routines |= snapshot.routines
        self.lines |= snapshot.lines
        self._texts |= {path: text.split("\n") for path, text in snapshot.sources.items() if text}
        self.executed += executed
        self.executed_per_second = max(executed, 0) / interval
        self.is_complete = snapshot.is_complete
        self.has_rate = self.is_exact and self.is_complete and all_is_new
        self.recent_seconds = (snapshot.seconds or 0.0) - (self.seconds or 0.0)
        self.elapsed, self.seconds = snapshot.elapsed, snapshot.seconds

    def text(self, file: str, line: int) -> str:
        """Empty if the file is missing."""
        return "".join(self._texts.get(file, [])[line - 1 : line]).rstrip()


def _gain(count: int | None, before: int | None, from_nothing: bool) -> int:
    return 0 if count is None or (before is None and not from_nothing) else max(count - (before or 0), 0)
