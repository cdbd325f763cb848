"""A row per statement."""

import numpy as np
import pandas as pd

from stmtprof.analysis.facts import Facts
from stmtprof.analysis.frames import counts, flags, look_up, margin, percent, ratio, seconds, within_noise


def build(facts: Facts) -> pd.DataFrame:
    statements, sums, timing = facts.statements, facts.statement_sums, facts.timing
    measured = statements["measured"]
    self_seconds = seconds(sums["self_seconds"], timing, measured)
    per_hit = ratio(self_seconds, sums["timed_count"], sums["exact"] & measured)
    status = statements["state"].mask(measured, "never_ran").mask(measured & (sums["count"] > 0), "ran")
    table = statements[["binary", "file", "line", "last_line", "function"]].assign(
        status=status,
        count=counts(sums["count"], measured),
        count_is_exact=flags(sums["exact"], measured),
        self_seconds=self_seconds,
        total_seconds=seconds(sums["total_seconds"], timing, measured),
        seconds_per_hit=per_hit,
        self_percent=percent(self_seconds, timing),
        self_percent_margin=margin(sums["samples"], self_seconds, timing),
        source=facts.sources,
        shortest_seconds=sums["shortest_seconds"],
        longest_seconds=sums["longest_seconds"],
        time_is_noise=within_noise(per_hit, timing),
    )
    ranks = len({run.rank for run in facts.data.runs} - {None})
    if ranks > 1:
        table = table.join(_spread_over_ranks(facts, ranks, table))
    return facts.with_flags(table)[statements["selected"]]


def _spread_over_ranks(facts: Facts, ranks: int, table: pd.DataFrame) -> pd.DataFrame:
    tallies = facts.statement_tallies
    rank = look_up(facts.threads, tallies["thread"])["rank"]
    per_rank = tallies.groupby([tallies["statement"], rank])[["count", "self_seconds"]].sum()
    spread = pd.DataFrame(index=table.index)
    for name in ("count", "self_seconds"):
        found = per_rank[name].groupby(level="statement").agg(["min", "sum", "max", "size"])
        found = found.reindex(table.index, fill_value=0)
        measured = table[name].notna()
        # A rank that never reached the statement has no tally, and is the least.
        least = found["min"].where(found["size"] == ranks, 0)
        spread[f"least_{name}"] = least.astype(table[name].dtype).where(measured)
        spread[f"mean_{name}"] = (found["sum"] / ranks).where(measured, np.nan)
        spread[f"most_{name}"] = found["max"].astype(table[name].dtype).where(measured)
    return spread
