"""What of the source was reached. A line that is in several binaries or functions is here once."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from stmtprof.analysis.facts import Facts
from stmtprof.analysis.frames import frame, look_up, numbered
from stmtprof.analysis.views import branch, function
from stmtprof.errors import Error


class Share(NamedTuple):
    reached: int
    of: int


class Totals(NamedTuple):
    statements: Share
    functions: Share
    branches: Share
    unknown_branches: int


class FileCoverage(NamedTuple):
    path: str
    lines: list[tuple[int, int]]  # line, count
    functions: list[tuple[int, str, int]]  # line, name, calls
    branches: list[tuple[int, int, int, int]]  # line, point, way, count


class Coverage:
    """Frames in order of place. A `file` is an index of `paths`, and a `count` may be a lower bound."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._measured = facts.statements[facts.statements["measured"] & facts.statements["selected"]]
        if self._measured.empty:
            raise Error(
                "No statement was measured, so there is no coverage.\n"
                "Check the filters, and that the program or its libraries were built with -g."
            )
        self.paths: list[str] = sorted(set(self._measured["file"].tolist()))

    @cached_property
    def lines(self) -> pd.DataFrame:
        rows = self._placed(self._measured).assign(count=self._facts.statement_sums["count"])
        return rows.groupby(["file", "line"]).agg({"last_line": "max", "count": "sum"}).reset_index()

    @cached_property
    def functions(self) -> pd.DataFrame:
        # An inlined function has no calls of its own to count, but its statements show that it ran.
        ran = (self._facts.statement_sums["count"] > 0).groupby(self._measured["function_id"]).any()
        table = function.build(self._facts)
        rows = self._placed(table[table.index.isin(ran.index)])
        rows["count"] = rows["calls"].fillna(0).astype(int).clip(lower=ran.loc[rows.index].astype(int))
        names = sorted(set(rows["function"].tolist()))
        rows["name"] = numbered(rows["function"], names)
        sums = rows.groupby(["file", "line", "name"])[["count"]].sum().reset_index()
        return sums.assign(function=pd.Series([names[each] for each in sums.pop("name")], dtype=object))

    @cached_property
    def branches(self) -> pd.DataFrame:
        """`known` is False for a way that may or may not have been taken."""
        table = branch.build(self._facts)
        sites = look_up(
            self._facts.statements, frame(self._facts.data, "branches", statement=int)["statement"]
        )
        rows = self._placed(table[sites.loc[table.index, "measured"]])
        rows = rows.assign(known=rows["count"].notna(), count=rows["count"].fillna(0).astype(int))
        sums = rows.groupby(["file", "line", "point", "way"]).agg({"count": "sum", "known": "all"})
        return sums.assign(known=sums["known"] | (sums["count"] > 0)).reset_index()

    def by_file(self) -> Iterator[FileCoverage]:
        """With plain tuples for rows, and without the branches that are not known."""
        lines = _grouped(self.lines, "line", "count")
        functions = _grouped(self.functions, "line", "function", "count")
        branches = _grouped(self.branches[self.branches["known"]], "line", "point", "way", "count")
        for file, path in enumerate(self.paths):
            yield FileCoverage(path, lines[file], functions[file], branches[file])

    def _placed(self, table: pd.DataFrame) -> pd.DataFrame:
        rows = table.assign(file=numbered(table["file"], self.paths))
        return rows[rows["file"] >= 0].copy()


def _grouped(table: pd.DataFrame, *names: str) -> defaultdict[int, list[Any]]:
    rows = zip(*(table[name].tolist() for name in names), strict=True)
    groups = defaultdict(list)
    for file, row in zip(table["file"].tolist(), rows, strict=True):
        groups[file].append(row)
    return groups


def totals(by_file: pd.DataFrame) -> Totals:
    """Of the coverage view."""

    def share(reached: str, of: str) -> Share:
        return Share(int(by_file[reached].sum()), int(by_file[of].sum()))

    return Totals(
        share("statements_ran", "statements"),
        share("functions_ran", "functions"),
        share("branches_taken", "branches"),
        int(by_file["branches_unknown"].sum()),
    )
