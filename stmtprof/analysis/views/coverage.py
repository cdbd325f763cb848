"""A row per source file: how much of it was reached, and which lines were not."""

import pandas as pd

from stmtprof.analysis.coverage import Coverage
from stmtprof.analysis.facts import Facts


def build(facts: Facts) -> pd.DataFrame:
    coverage = Coverage(facts)
    table = pd.DataFrame({"file": pd.Series(coverage.paths, dtype=object)})

    def per_file(rows: pd.DataFrame) -> pd.Series:
        return rows.groupby("file").size().reindex(table.index, fill_value=0)

    known = coverage.branches["known"]
    for rows, whole, part, share in (
        (coverage.lines, "statements", "statements_ran", "statement_percent"),
        (coverage.functions, "functions", "functions_ran", "function_percent"),
        (coverage.branches[known], "branches", "branches_taken", "branch_percent"),
    ):
        table[whole], table[part] = per_file(rows), per_file(rows[rows["count"] > 0])
        table[share] = 100 * table[part] / table[whole].where(table[whole] > 0)
    table["branches_unknown"] = per_file(coverage.branches[~known])
    missing = _missing(coverage.lines)
    table["missing"] = pd.Series(
        [", ".join(missing.get(file, ())) or None for file in table.index], dtype=object
    )
    return table


def _missing(lines: pd.DataFrame) -> dict[int, list[str]]:
    """By file. A range goes on over lines without code, until a statement that ran."""
    ran = lines["count"] > 0
    gaps = lines[~ran].groupby(["file", ran.cumsum()[~ran]]).agg({"line": "min", "last_line": "max"})
    ranges: dict[int, list[str]] = {}
    for (file, _), first, last in zip(
        gaps.index, gaps["line"].tolist(), gaps["last_line"].tolist(), strict=True
    ):
        ranges.setdefault(file, []).append(f"{first}-{last}" if last > first else str(first))
    return ranges
