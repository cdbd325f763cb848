"""A row per way out of each point where control divides."""

import pandas as pd

from stmtprof.analysis.facts import Facts
from stmtprof.analysis.frames import add_up_for_each, counts, flags, frame, look_up, ratio


def build(facts: Facts) -> pd.DataFrame:
    data = facts.data
    branches = frame(data.branches, statement=int, point=int, way=int)
    tallies = frame(data.branch_tallies, branch=int, count=int)
    taken = add_up_for_each(tallies, "branch", len(branches))["count"]
    reached = taken.groupby([branches["statement"], branches["point"]]).transform("sum")
    # A branch is counted for as long as its statement is.
    statements = facts.statements.assign(source=facts.sources, exact=facts.statement_sums["exact"])
    site = look_up(statements, branches["statement"])
    measured = site["measured"]
    targets = [
        None if branch.target is None else data.statements[branch.target].line for branch in data.branches
    ]
    table = site[["binary", "file", "line", "function"]].assign(
        point=branches["point"],
        way=branches["way"],
        target_line=pd.Series(targets, dtype="Int64"),
        count=counts(taken, measured),
        count_is_exact=flags(site["exact"], measured),
        taken_percent=ratio(taken, reached, site["exact"] & measured) * 100,
        source=site["source"],
    )
    return table[site["selected"]]
