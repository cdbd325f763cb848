"""The tables of a profile: chosen by view, filtered and ordered."""

from importlib import import_module

import numpy as np
import pandas as pd

from stmtprof.analysis.facts import Facts
from stmtprof.errors import Error
from stmtprof.profile.data import ProfileData
from stmtprof.selection import Selection

_PLACE = ("file", "line", "column", "function", "callee", "point", "way", "binary", "rank", "pid", "thread")
_COUNTS = ("count", "calls", "trips")
_TIMES = ("self_seconds", "total_seconds")
_VIEWS_IN_PLACE_ORDER = ("branch", "thread", "column", "coverage")
_EVERYTHING = Selection()


class UnknownColumnError(Error):
    """A table was to be sorted by a column that it does not have."""


class Tables:
    def __init__(
        self, data: ProfileData, selection: Selection = _EVERYTHING, flag_over: float | None = None
    ) -> None:
        self.facts = Facts(data, selection, flag_over)
        self._built: dict[str, pd.DataFrame] = {}
        if selection and not self.facts.statements["selected"].any():
            raise selection.nothing_matched((f.name for f in data.functions), (f.path for f in data.files))

    def unordered(self, view: str) -> pd.DataFrame:
        """The table of a view, shared between callers: do not change it."""
        if view not in self._built:
            self._built[view] = import_module(f"stmtprof.analysis.views.{view}").build(self.facts)
        return self._built[view]

    def ordered(self, view: str, sort: str | None = None, limit: int | None = None) -> pd.DataFrame:
        """The first `limit` rows by the column `sort`; by default the costliest first."""
        table = self.unordered(view)
        if sort is not None:
            leading = [_column_called(sort, view, table)]
        elif view in _VIEWS_IN_PLACE_ORDER:
            leading = []
        else:
            times = [name for name in _TIMES if name in table and self.facts.timing.can_rank]
            leading = times[:1] + [name for name in _COUNTS if name in table]
        names = leading + [name for name in _PLACE if name in table]
        order = np.lexsort([_sort_key(name, table[name]) for name in reversed(names)])
        return table.take(order[:limit]).reset_index(drop=True)


def _column_called(word: str, view: str, table: pd.DataFrame) -> str:
    for name in (word, f"{word}_seconds", *(_COUNTS if word in _COUNTS else ())):
        if name in table:
            return "file" if name == "line" else name  # a line number means little without its file
    raise UnknownColumnError(
        f"The {view} table has no column {word}.\nSort by one of: {', '.join(table.columns)}."
    )


def _sort_key(name: str, column: pd.Series) -> np.ndarray:
    """Text and places rise, measurements fall, and what is missing comes last."""
    if column.dtype == object:
        texts = column.tolist()
        ranks = {text: rank for rank, text in enumerate(sorted(set(texts) - {None}))}
        return np.fromiter(map(ranks.get, texts), float, len(texts))
    numbers: np.ndarray = column.to_numpy(float, na_value=np.nan)
    return numbers if name in _PLACE else -numbers
