"""RFC 4180, unrounded, and safe to open in a spreadsheet.

Not the csv module: most cells repeat, and spelling each distinct value once is several times as fast.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from stmtprof.csv_text import csv_cell
from stmtprof.reports.report import Report

_BATCH_ROWS = 10_000


def render(report: Report) -> Iterator[str]:
    table = report.tables.ordered(report.view, report.sort, report.limit or None)
    yield ",".join(table.columns) + "\r\n"
    for start in range(0, len(table), _BATCH_ROWS):
        columns = [
            _texts(column, report) if column.dtype == object else _numbers(column)
            for _, column in table.iloc[start : start + _BATCH_ROWS].items()
        ]
        yield "\r\n".join(map(",".join, zip(*columns, strict=True))) + "\r\n"


def _numbers(column: pd.Series) -> list[str]:
    codes, distinct = column.factorize()
    # A missing value has the code -1, which picks the empty cell at the end.
    cells: list[str] = np.array([*map(repr, distinct.tolist()), ""], object)[codes].tolist()
    return cells


def _texts(column: pd.Series, report: Report) -> list[str]:
    texts = column.tolist()
    cells = {text: _cell(text or "", report) for text in set(texts)}
    return list(map(cells.__getitem__, texts))


def _cell(text: str, report: Report) -> str:
    return csv_cell(report.screen.printable(text) if report.on_terminal else text)
