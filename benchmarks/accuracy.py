"""Compares stmtprof's shares of time with perf's, and its margins with the spread of repeated runs.

`scripts/setup benchmarks` installs what it needs. Run it on a quiet machine that allows `perf_event_open`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from bisect import bisect_right
from collections import Counter
from pathlib import Path

import pandas as pd
from programs import LEVELS, WORKLOADS, Workload
from reference import Line, perf_samples
from tabulate import tabulate
from tools import PROFILE, heading, stmtprof_tool

import stmtprof

DENY = Path(__file__).resolve().parents[1] / "tests/programs/deny.c"
LEAST_PERCENT = 1.0  # of the statements whose margins are judged
NORMAL_95 = 1.96


def profile(command: list[str], directory: Path, *options: str, under: tuple[str, ...] = ()) -> pd.DataFrame:
    """Self time and its margin, by the file's last name and the first line."""
    stmtprof_tool(options, under).time(command, directory)
    rows = stmtprof.load(directory / PROFILE).statements
    rows = rows.assign(file=rows["file"].map(os.path.basename))
    return rows.groupby(["file", "line"]).agg(
        percent=("self_percent", "sum"),
        margin=("self_percent_margin", "max"),
    )


def by_statement(samples: Counter[Line], statements: pd.DataFrame) -> pd.Series:
    """A line that begins no statement, such as a continuation or a function's `{`, goes to the one above."""
    lines = list(statements.index)
    merged: Counter[Line] = Counter()
    for line, count in samples.items():
        above = lines[bisect_right(lines, line) - 1]
        merged[above if above[0] == line[0] else line] += count
    return pd.Series(merged).rename_axis(["file", "line"])


def overlap(one: pd.Series, other: pd.Series) -> float:
    """The sum over lines of the smaller share."""
    return (one / one.sum()).combine(other / other.sum(), min, fill_value=0).sum()


def overlaps(command: list[str], directory: Path, deny: str) -> dict[str, float]:
    """Against perf runs before and after ours, so that a change in the machine's state favours none."""
    before = perf_samples(command, directory)
    ours = {
        "default": profile(command, directory),
        "replay": profile(command, directory, "--timing", "replay"),
        "cpu_timer": profile(command, directory, under=(deny, "perf_event_open")),
    }
    references = [by_statement(each, ours["default"]) for each in (before, perf_samples(command, directory))]
    return {"perf against itself": overlap(*references)} | {
        name: sum(overlap(rows["percent"], each) for each in references) / 2 for name, rows in ours.items()
    }


def margins(command: list[str], directory: Path, repeats: int) -> dict[str, float]:
    """The long-run share of a statement is its mean in the other runs."""
    runs = [profile(command, directory) for _ in range(repeats)]
    shares, stated = (pd.concat([run[each] for run in runs], axis=1) for each in ("percent", "margin"))
    judged = shares.mean(axis=1) >= LEAST_PERCENT
    shares, stated = shares[judged], stated[judged]
    long_run = shares.rsub(shares.sum(axis=1), axis=0) / (repeats - 1)
    return {
        "margins that cover": ((shares - long_run).abs().to_numpy() <= stated.to_numpy()).mean(),
        "margin over spread": (stated.mean(axis=1) / (NORMAL_95 * shares.std(axis=1))).median(),
    }


def measure(workload: Workload, level: str, arguments: argparse.Namespace) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="stmtprof-benchmark-") as name:
        directory, figures = Path(name), {}
        if arguments.scale:
            subprocess.run(["gcc", DENY, "-o", directory / "deny"], check=True)
            command = workload.command(level, arguments.scale, directory)
            figures |= overlaps(command, directory, str(directory / "deny"))
        if arguments.repeats:
            command = workload.command(level, arguments.repeat_scale, directory)
            figures |= margins(command, directory, arguments.repeats)
    print(
        workload.label(level),
        {name: round(float(each), 3) for name, each in figures.items()},
        file=sys.stderr,
    )
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--levels", nargs="+", choices=LEVELS, default=LEVELS, help="interpreters are O2")
    parser.add_argument(
        "--scale", type=float, default=1.0, help="of each workload; 0 leaves out the overlaps"
    )
    parser.add_argument("--repeats", type=int, default=10, help="for the margins; 0 leaves them out")
    parser.add_argument("--repeat-scale", type=float, default=0.3, help="of each workload, for the margins")
    arguments = parser.parse_args()
    if 0 < arguments.repeats < 3:
        parser.error("--repeats must be 0, or at least 3")

    workloads = [WORKLOADS[name] for name in arguments.workloads]
    rows = {
        workload.label(level): measure(workload, level, arguments)
        for level in arguments.levels
        for workload in workloads
        if level in workload.levels
    }
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(heading())
    print(tabulate(table.rename_axis("workload"), "keys", tablefmt="github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
