"""Stacks for flame graphs: a line for each, with its self time in microseconds."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from stmtprof.errors import Error
from stmtprof.reports.report import Report


def render(report: Report) -> Iterator[str]:
    facts = report.tables.facts
    if facts.timing.seconds is None:
        raise Error(
            "This profile has no times, so it has no stacks.\n"
            "Record a longer run with stmtprof run, or use --timing stamp."
        )
    functions, files, lines, selected = (
        facts.statements[name].tolist() for name in ("function", "file", "line", "selected")
    )

    @cache
    def frame(statement: int) -> str:
        place = (
            "" if report.view == "function" else f" ({os.path.basename(files[statement])}:{lines[statement]})"
        )
        return report.screen.printable(functions[statement] + place).replace(";", ",")

    stacks: defaultdict[str, float] = defaultdict(float)
    for stack in facts.data.stack_tallies:
        if any(selected[each] for each in stack.statements):
            stacks[";".join(map(frame, stack.statements))] += stack.seconds
    for names, seconds in sorted(stacks.items()):
        if microseconds := round(seconds * 1e6):
            yield f"{names} {microseconds}\n"
