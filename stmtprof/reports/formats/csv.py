"""RFC 4180, unrounded, and safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from stmtprof.reports.report import Report

_NEEDS_GUARD = ("=", "+", "-", "@", "'", "\t", "\r")
_BATCH_ROWS = 10_000


def render(report: Report) -> Iterator[str]:
    table = report.tables.ordered(report.view, report.sort, report.limit or None)
    yield _lines([table.columns])
    for start in range(0, len(table), _BATCH_ROWS):
        batch = table.iloc[start : start + _BATCH_ROWS]
        yield _lines(zip(*(_cells(column, report) for _, column in batch.items()), strict=True))


def _cells(column: pd.Series, report: Report) -> list[Any]:
    cells: list[Any] = column.to_numpy(object, na_value="").tolist()
    if column.dtype != object:
        return cells
    if report.on_terminal:
        cells = list(map(report.screen.printable, cells))
    return [f"'{text}" if text.startswith(_NEEDS_GUARD) else text for text in cells]


def _lines(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
