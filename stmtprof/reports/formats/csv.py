"""RFC 4180, unrounded, and safe to open in a spreadsheet."""

from collections.abc import Iterator

from stmtprof.csv_text import csv_cell
from stmtprof.reports.cells import spelled_rows
from stmtprof.reports.report import Report


def render(report: Report) -> Iterator[str]:
    def spell(_: str, value: object) -> str:
        if isinstance(value, str):
            return csv_cell(report.screen.printable(value) if report.on_terminal else value)
        return "" if value is None else repr(value)

    table = report.tables.ordered(report.view, report.sort, report.limit or None)
    yield ",".join(table.columns) + "\r\n"
    for rows in spelled_rows(table, spell):
        yield "\r\n".join(map(",".join, rows)) + "\r\n"
