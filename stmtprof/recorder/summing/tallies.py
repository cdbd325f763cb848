"""Rows of a profile that arrive as columns of counts. Only the few that also get a time become objects."""

from dataclasses import fields
from typing import Any, Generic, TypeVar

from stmtprof.profile.columnar import ColumnarProfile
from stmtprof.profile.data import CallTally, StatementTally

_Row = TypeVar("_Row", StatementTally, CallTally)


class Tallies(Generic[_Row]):
    def __init__(self, kind: type[_Row], thread: int) -> None:
        self._kind: type[_Row] = kind
        self._defaults = {field.name: field.default for field in fields(kind)} | {"thread": thread}
        self._columns: dict[str, list[Any]] = {name: [] for name in self._defaults}
        self._rows: dict[int, _Row] = {}

    def add(self, **columns: list[Any]) -> range:
        """Returns the indices of the new rows. A column that is left out has its default."""
        first, count = len(self._columns["thread"]), len(next(iter(columns.values())))
        for name, values in self._columns.items():
            values += columns.get(name) or [self._defaults[name]] * count
        return range(first, first + count)

    def __getitem__(self, index: int) -> _Row:
        if index not in self._rows:
            self._rows[index] = self._kind(*(values[index] for values in self._columns.values()))
        return self._rows[index]

    def enter(self, profile: ColumnarProfile, table: str) -> None:
        for name, values in self._columns.items():
            for index, row in self._rows.items():
                values[index] = getattr(row, name)
        profile.extend(table, **self._columns)
