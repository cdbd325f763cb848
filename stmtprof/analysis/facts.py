"""The frames that the views are made from, each built when first needed and indexed by id."""

from functools import cached_property

import numpy as np
import pandas as pd

from stmtprof.analysis.frames import add_up_for_each, flags, frame, look_up
from stmtprof.analysis.runs import Timing, is_timed
from stmtprof.profile.columnar import column
from stmtprof.profile.data import ProfileData
from stmtprof.selection import Selection


class Facts:
    def __init__(self, data: ProfileData, selection: Selection, flag_over: float | None = None) -> None:
        self.data = data
        self.selection = selection
        self.flag_over = flag_over  # a percentage of the time
        self.timing = Timing.of(data.runs)

    @cached_property
    def functions(self) -> pd.DataFrame:
        rows = frame(self.data, "functions", binary=int, name=object, file=int, line=int)
        names = [self.selection.includes_function(row.name, row.language) for row in self.data.functions]
        return pd.DataFrame(
            {
                "binary": look_up(frame(self.data, "binaries", path=object), rows["binary"])["path"],
                "function": rows["name"],
                "file": look_up(self._files, rows["file"])["path"],
                "line": rows["line"],
                "name_selected": np.array(names, bool),
                "selected": look_up(self._files, rows["file"])["selected"] & np.array(names, bool),
            }
        )

    @cached_property
    def statements(self) -> pd.DataFrame:
        rows = frame(self.data, "statements", function=int, file=int, line=int, last_line=int, state=object)
        function = look_up(self.functions, rows["function"])
        file = look_up(self._files, rows["file"])
        return pd.DataFrame(
            {
                "binary": function["binary"],
                "file": file["path"],
                "line": rows["line"],
                "last_line": rows["last_line"],
                "function": function["function"],
                "function_id": rows["function"],
                "state": rows["state"],
                "measured": rows["state"] == "measured",
                "selected": function["name_selected"] & file["selected"],
            }
        )

    @cached_property
    def sources(self) -> pd.Series:
        """Each statement's text on one line, without indentation."""
        # Not splitlines: it also breaks at form feeds, which compilers do not count.
        lines = [list(map(str.strip, file.text.split("\n"))) if file.text else [] for file in self.data.files]
        places = (column(self.data, "statements", name) for name in ("file", "line", "last_line"))
        texts = [
            " ".join(lines[file][first - 1 : last]) or None for file, first, last in zip(*places, strict=True)
        ]
        return pd.Series(texts, dtype=object)

    @cached_property
    def threads(self) -> pd.DataFrame:
        rows = frame(self.data, "threads", run=int, pid=int, tid=int)
        runs = pd.DataFrame(
            {
                "rank": pd.array([run.rank for run in self.data.runs], dtype="Int64"),
                "timed": np.array([is_timed(run) for run in self.data.runs], bool),
            }
        )
        return rows.join(look_up(runs, rows["run"]))

    @cached_property
    def statement_tallies(self) -> pd.DataFrame:
        tallies = frame(
            self.data,
            "statement_tallies",
            thread=int,
            statement=int,
            count=int,
            exact=bool,
            self_seconds=float,
            total_seconds=float,
            samples=int,
            shortest_seconds=float,
            longest_seconds=float,
        )
        return self.with_timed_count(tallies, "count")

    @cached_property
    def statement_sums(self) -> pd.DataFrame:
        return add_up_for_each(self.statement_tallies, "statement", len(self.statements))

    def with_flags(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add `flagged`, if a threshold was given."""
        if self.flag_over is None:
            return table
        share = table["self_percent"]
        return table.assign(flagged=flags(share > self.flag_over, share.notna() & self.timing.can_rank))

    def with_timed_count(self, tallies: pd.DataFrame, count: str) -> pd.DataFrame:
        """Add `timed_count`, the divisor for a time per hit: a merge may hold runs that were not timed."""
        timed = look_up(self.threads, tallies["thread"])["timed"]
        for name in {"self_seconds", "total_seconds"} & set(tallies.columns):
            tallies[name] = tallies[name].where(timed, 0.0)
        return tallies.assign(timed_count=tallies[count].where(timed, 0))

    @cached_property
    def _files(self) -> pd.DataFrame:
        selected = [self.selection.includes_file(file.path) for file in self.data.files]
        return frame(self.data, "files", path=object).assign(selected=np.array(selected, bool))
