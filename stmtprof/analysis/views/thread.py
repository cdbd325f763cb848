"""A row per thread."""

import pandas as pd

from stmtprof.analysis.arithmetic import margin, percent, seconds
from stmtprof.analysis.facts import Facts
from stmtprof.analysis.frames import add_up_for_each, counts


def build(facts: Facts) -> pd.DataFrame:
    threads, tallies, timing = facts.threads, facts.statement_tallies, facts.timing
    selected = facts.statements["selected"].to_numpy()[tallies["statement"].to_numpy()]
    columns = ["thread", "count", "exact", "self_seconds", "samples"]
    sums = add_up_for_each(tallies.loc[selected, columns], "thread", len(threads))
    self_seconds = seconds(sums["self_seconds"], timing, threads["timed"])
    is_real = threads["pid"] != 0  # 0 stands for threads that were folded into one
    return pd.DataFrame(
        {
            "rank": threads["rank"],
            "pid": counts(threads["pid"], is_real),
            "thread": counts(threads["tid"], is_real),
            "count": sums["count"].astype("Int64"),
            "count_is_exact": sums["exact"].astype("boolean"),
            "self_seconds": self_seconds,
            "self_percent": percent(self_seconds, timing),
            "self_percent_margin": margin(sums["samples"], self_seconds, timing),
        }
    )
