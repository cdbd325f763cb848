"""A table for people: the top rows, rounded, within the width of the screen."""

from collections.abc import Iterator

from stmtprof.reports.columns import columns_for
from stmtprof.reports.layout import lay_out, wrap
from stmtprof.reports.notes import headline, notes
from stmtprof.reports.report import Report

_DEFAULT_ROWS = 50


def render(report: Report) -> Iterator[str]:
    tables, screen = report.tables, report.screen
    limit = _DEFAULT_ROWS if report.limit is None else report.limit
    shown = tables.ordered(report.view, report.sort, limit or None)
    remarks = notes(tables)
    if left_out := len(tables.unordered(report.view)) - len(shown):
        remarks.insert(0, f"{left_out:,} more not shown: --limit 0 shows all.")
    rows = lay_out(columns_for(report.view, shown, tables.facts.timing), screen)
    lines = [*wrap([headline(tables)], screen), "", *(rows or [f"No {report.view} was recorded."])]
    yield "\n".join([*lines, "", *wrap(remarks, screen)]).rstrip("\n") + "\n"
