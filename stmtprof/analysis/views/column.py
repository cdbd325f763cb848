"""A row per statement of each line that has several, where they can run a different number of times."""

from collections import Counter, defaultdict
from functools import cache

import pandas as pd

from stmtprof.analysis.facts import Facts
from stmtprof.analysis.frames import add_up_for_each, frame, look_up
from stmtprof.analysis.line_parts import Part, c_parts, fortran_parts
from stmtprof.profile.columnar import column


def build(facts: Facts) -> pd.DataFrame:
    data, statements = facts.data, facts.statements
    counts: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for tally in data.column_tallies:
        counts[tally.statement][tally.column] += tally.count
    guarded = _guarded(facts)
    chosen = statements.loc[sorted({*counts, *guarded})].assign(count=facts.statement_sums["count"])
    # A column says nothing about which line of a continued statement it is in.
    chosen = chosen[chosen["selected"] & chosen["measured"] & (chosen["line"] == chosen["last_line"])]
    files = list(column(data, "statements", "file"))

    @cache
    def lines(file: int) -> list[str]:
        return (data.files[file].text or "").split("\n")

    owners: list[int] = []
    parts: list[Part] = []
    rows = zip(
        chosen.index, *(chosen[name].tolist() for name in ("function_id", "line", "count")), strict=True
    )
    for number, function, line, count in rows:
        text = "".join(lines(files[number])[line - 1 : line])
        if data.functions[function].language == "fortran":
            own = fortran_parts(text, counts[number], count, guarded.get(number))
        else:
            own = c_parts(text, counts[number])
        parts += own
        owners += [number] * len(own)
    site = look_up(statements.assign(exact=facts.statement_sums["exact"]), pd.Series(owners, dtype=int))
    return site[["binary", "file", "line"]].assign(
        column=pd.Series([part.column for part in parts], dtype=int),
        function=site["function"],
        count=pd.Series([part.times for part in parts], dtype="Int64"),
        count_is_exact=site["exact"].astype("boolean"),
        source=pd.Series([part.text for part in parts], dtype=object),
    )


def _guarded(facts: Facts) -> dict[int, int]:
    """By statement: how often its first decision led to more of itself, as that of a logical IF does."""
    branches = frame(facts.data, "branches", statement=int, point=int, way=int, target=float)
    tallies = frame(facts.data, "branch_tallies", branch=int, count=int)
    branches["count"] = add_up_for_each(tallies, "branch", len(branches))["count"]
    own = branches[(branches["target"] == branches["statement"]) & (branches["point"] + branches["way"] == 0)]
    return dict(zip(own["statement"].tolist(), own["count"].tolist(), strict=True))
