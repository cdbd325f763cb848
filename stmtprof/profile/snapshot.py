"""What a recording tells of itself while the program still runs. None always means "not measured"."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

Key = tuple[int, int]  # a binary, and a function or statement in it


class Routine(NamedTuple):
    name: str
    file: str
    line: int
    calls: int | None
    exact: bool  # False for a lower bound
    self_seconds: float  # times are meaningful only where `Snapshot.seconds` is not None
    total_seconds: float


class Line(NamedTuple):
    routine: Key
    file: str
    line: int
    last_line: int
    hits: int | None
    exact: bool
    self_seconds: float


@dataclass(slots=True)
class Snapshot:
    """Figures are since the start, of all threads. Only what changed since the last snapshot is included."""

    elapsed: float  # wall seconds
    seconds: float | None = None  # all measured time: the 100% of every share
    is_complete: bool = True  # False while some code that ran has no counts yet
    routines: dict[Key, Routine] = field(default_factory=dict)
    lines: dict[Key, Line] = field(default_factory=dict)
    sources: dict[str, str | None] = field(default_factory=dict)


class Watcher(Protocol):
    """Called between the recorder's polls, so it must not wait."""

    def show(self, snapshot: Snapshot) -> None: ...

    def has_seen_enough(self) -> bool:
        """Whether the recording should end."""
