"""The tree of a flame graph: functions by who called them, and under each its costly statements."""

from dataclasses import dataclass, field
from typing import NamedTuple

from stmtprof.analysis.facts import Facts

# A smaller share is left as a gap in its parent, which keeps the page small whatever the number of stacks.
_SMALLEST_SHARE = 1e-4


class Flame(NamedTuple):
    parent: int | None  # an earlier flame
    seconds: float
    function: int | None  # None for the root
    file: str | None  # these two for a statement
    line: int | None


@dataclass(slots=True)
class _Frame:
    seconds: float = 0.0
    callees: dict[int, "_Frame"] = field(default_factory=dict)
    statements: dict[int, float] = field(default_factory=dict)


def flames(facts: Facts) -> list[Flame]:
    data, root = facts.data, _tree(facts)
    least = root.seconds * _SMALLEST_SHARE
    found: list[Flame] = []
    waiting: list[tuple[int | None, int | None, _Frame]] = [(None, None, root)] if root.seconds > 0 else []
    while waiting:
        parent, function, frame = waiting.pop()
        number = len(found)
        found.append(Flame(parent, frame.seconds, function, None, None))
        for index, seconds in frame.statements.items():
            if seconds >= least:
                statement = data.statements[index]
                found.append(
                    Flame(number, seconds, function, data.files[statement.file].path, statement.line)
                )
        waiting += [
            (number, callee, inner) for callee, inner in frame.callees.items() if inner.seconds >= least
        ]
    return found


def _tree(facts: Facts) -> _Frame:
    """Of the stacks that pass through selected code."""
    functions, selected = facts.statements["function_id"].tolist(), facts.statements["selected"].tolist()
    root = _Frame()
    for stack in facts.data.stack_tallies:
        if not any(map(selected.__getitem__, stack.statements)):
            continue
        frame = root
        frame.seconds += stack.seconds
        for function in map(functions.__getitem__, stack.statements):
            if function not in frame.callees:
                frame.callees[function] = _Frame()
            frame = frame.callees[function]
            frame.seconds += stack.seconds
        last = stack.statements[-1]
        frame.statements[last] = frame.statements.get(last, 0.0) + stack.seconds
    return root
