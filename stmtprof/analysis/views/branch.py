"""A row per way out of each point where the source makes a decision."""

import pandas as pd

from stmtprof.analysis.arithmetic import ratio
from stmtprof.analysis.facts import Facts
from stmtprof.analysis.frames import add_up_for_each, counts, flags, frame, look_up
from stmtprof.profile.columnar import column


def build(facts: Facts) -> pd.DataFrame:
    data = facts.data
    branches = frame(data, "branches", statement=int, point=int, way=int)
    tallies = frame(data, "branch_tallies", branch=int, count=int, exact=bool)
    sums = add_up_for_each(tallies, "branch", len(branches))
    taken, exact = sums["count"], sums["exact"]
    points = sums.groupby([branches["statement"], branches["point"]])
    reached, all_exact = points["count"].transform("sum"), points["exact"].transform("all")
    site = look_up(facts.statements.assign(source=facts.sources), branches["statement"])
    measured = site["measured"]
    known = measured & (exact | (taken > 0))
    lines = facts.statements["line"].tolist()
    targets = [None if target is None else lines[target] for target in column(data, "branches", "target")]
    table = site[["binary", "file", "line", "function"]].assign(
        point=branches["point"],
        way=branches["way"],
        target_line=pd.Series(targets, dtype="Int64"),
        count=counts(taken, known),
        count_is_exact=flags(exact, known),
        taken_percent=ratio(taken, reached, all_exact & measured) * 100,
        source=site["source"],
    )
    return table[site["selected"]]
