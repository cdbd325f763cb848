"""A table for people: the top rows, rounded, within the width of the screen."""

from collections.abc import Iterator

from stmtprof.reports.excerpt import excerpt
from stmtprof.reports.layout import lay_out, wrap
from stmtprof.reports.notes import headline
from stmtprof.reports.report import Report


def render(report: Report) -> Iterator[str]:
    screen = report.screen
    columns, remarks = excerpt(report)
    rows = lay_out(columns, screen) or [f"No {report.view} was recorded."]
    lines = [*wrap([headline(report.tables)], screen), "", *rows, "", *wrap(remarks, screen)]
    yield "\n".join(lines).rstrip("\n") + "\n"
