"""Tells an OpenMP loop around one statement from the loops that a compiler writes for an array statement.

gfortran gives such a DO no line, so both kinds consist of one statement's code alone.
"""

import re
from collections.abc import Iterable

from stmtprof.breakpoints.graphs.cycles import Shape
from stmtprof.breakpoints.outline import NONE, Outline
from stmtprof.breakpoints.plan import Row

_NOT_CODE = re.compile(r"\s*(!|$)|[c*](\s|\$)", re.IGNORECASE)
_DO = re.compile(r"[\s\d]*(\w+\s*:\s*)?do[\s\d,]+\w+\s*=", re.IGNORECASE)
_END_DO = re.compile(r"\s*(\d*\s*end\s*do|\d+\s*continue)", re.IGNORECASE)


def parallel_loops(outline: Outline, rows: list[list[Row]], shape: Shape, alone: dict[int, int]) -> set[int]:
    """Chooses from `alone`, which gives the only statement of some cycles, by their headers."""
    present = {
        outline.statements[row.statement][1:3] for each in rows for row in each if row.statement != NONE
    }
    chosen = set()
    for header, statement in alone.items():
        _, file, line, last_line, _ = outline.statements[statement]
        lines = outline.lines(file)
        above = _first_code(lines, range(min(line - 1, len(lines)), 0, -1))
        below = _first_code(lines, range(last_line + 1, len(lines) + 1))
        if (
            above
            and below
            and _DO.match(lines[above - 1])
            and _END_DO.match(lines[below - 1])
            and (file, above) not in present
            and not any(header in shape.cycles[other].blocks for other in alone if other != header)
        ):
            chosen.add(header)
    return chosen


def _first_code(lines: list[str], numbers: Iterable[int]) -> int | None:
    return next((number for number in numbers if not _NOT_CODE.match(lines[number - 1])), None)
