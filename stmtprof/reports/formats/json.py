"""An object for each row: the columns of the CSV, verbatim, and null for what was not measured."""

import json
from collections.abc import Iterator

from stmtprof.paths import with_bytes_spelled
from stmtprof.reports.cells import spelled_rows
from stmtprof.reports.report import Report


def render(report: Report) -> Iterator[str]:
    table = report.tables.ordered(report.view, report.sort, report.limit or None)
    separator = "\n"
    yield "["
    for rows in spelled_rows(table, _member):
        yield separator + ",\n".join(f"{{{', '.join(row)}}}" for row in rows)
        separator = ",\n"
    yield "\n]\n"


def _member(name: str, value: object) -> str:
    if type(value) is int:  # most distinct values are counts, and json.dumps takes ten times as long
        return f'"{name}": {value}'
    return f'"{name}": {json.dumps(with_bytes_spelled(value) if isinstance(value, str) else value)}'
