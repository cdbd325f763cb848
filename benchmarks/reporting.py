"""How long saving, reporting and merging take for large profiles, and how much memory.

Usage: python benchmarks/reporting.py [--statements N] [--profiles N]
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tabulate import tabulate

from stmtprof.profile import data, store

STMTPROF = Path(sys.executable).with_name("stmtprof")
STATEMENTS_PER_FUNCTION = 20
FUNCTIONS_PER_FILE = 25
COMMANDS = [
    "report",
    "report --by function",
    "report --by coverage",
    *(f"report --format {name}" for name in ("csv", "json", "lcov", "cobertura", "callgrind", "folded")),
    "annotate",
    "diff stmtprof.db stmtprof.db",
]


def invented_profile(statements: int) -> data.ProfileData:
    """Nine statements in ten ran, one in five decides, one in five calls, and one in fifty has samples."""
    chance = random.Random(0)
    profile = data.ProfileData(binaries=[data.Binary("/build/big", "digest")], threads=[data.Thread(0, 1, 1)])
    lines_per_file = STATEMENTS_PER_FUNCTION * FUNCTIONS_PER_FILE
    functions = -(-statements // STATEMENTS_PER_FUNCTION)
    for index in range(statements):
        (file, offset), function = divmod(index, lines_per_file), index // STATEMENTS_PER_FUNCTION
        if not offset:
            text = "".join(f"    x{index + n} = f(y[{n}], z) + 1;\n" for n in range(lines_per_file))
            profile.files.append(data.SourceFile(f"/src/part{file}.c", text))
        if function == len(profile.functions):
            profile.functions.append(data.Function(0, f"f{function}", file, offset + 1, "c", False, "all"))
            profile.function_tallies.append(data.FunctionTally(0, function, chance.randrange(1, 1000)))
        profile.statements.append(data.Statement(function, file, offset + 1, offset + 1, "measured"))
        if index % 10 == 9:
            continue
        count = chance.randrange(1, 10**6)
        samples = chance.randrange(1, 50) if index % 50 == 0 else 0
        seconds = samples / 1000
        profile.statement_tallies.append(
            data.StatementTally(0, index, count, True, seconds, seconds, samples)
        )
        if samples:
            profile.stack_tallies.append(data.StackTally(0, [1, index], seconds))
        if index % 5 == 1:
            callee = chance.randrange(functions)
            profile.call_tallies.append(data.CallTally(0, index, callee, f"f{callee}", count))
        if index % 5 == 2:
            for way, taken in enumerate((count // 3, count - count // 3)):
                profile.branch_tallies.append(data.BranchTally(0, len(profile.branches), taken))
                profile.branches.append(data.Branch(index, 0, way, index - way))
    samples = sum(tally.samples for tally in profile.statement_tallies)
    seconds = samples / 1000
    how = ("x86-64 Linux", "gdb", "jump", "sample", "cpu")
    times = (seconds, seconds, 0.0, seconds, 0.0)
    run = data.Run("run", ["big"], "/build", "2020-01-01T00:00:00Z", *how, 0, *times, "perf_event", samples)
    profile.runs.append(run)
    return profile


def cost(arguments: list[str], directory: Path) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes of one command."""
    started = time.perf_counter()
    process = subprocess.Popen([STMTPROF, *arguments], cwd=directory, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"stmtprof {arguments[0]} failed")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def save_invented(statements: int, path: Path) -> tuple[float, float]:
    profile = invented_profile(statements)
    wall, cpu = time.perf_counter(), time.process_time()
    store.save(profile, path)
    return time.perf_counter() - wall, time.process_time() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--statements", type=int, default=200_000, help="in the large profile")
    parser.add_argument("--profiles", type=int, default=1000, help="to merge, of 1,000 statements each")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        # In a process of its own: a child's peak memory starts from the size of its parent.
        with ProcessPoolExecutor(1) as pool:
            saving = pool.submit(save_invented, options.statements, directory / "stmtprof.db").result()
        rows = [("save", *saving, None)]
        rows += [(command, *cost(command.split(), directory)) for command in COMMANDS]
        print(f"{options.statements:,} statements")
        print(tabulate(rows, ["", "wall s", "CPU s", "peak MB"], floatfmt=("", ".2f", ".2f", ".0f")))

        save_invented(1000, directory / "one.db")
        merges = []
        for size in (max(options.profiles // part, 1) for part in (10, 3, 1)):
            wall, cpu, peak = cost(["merge", *["one.db"] * size, "-o", "sum.db"], directory)
            merges.append((size, wall, cpu, 1000 * cpu / size, peak))
        headers = ["profiles merged", "wall s", "CPU s", "CPU ms each", "peak MB"]
        print(f"\n{tabulate(merges, headers, floatfmt=('', '.2f', '.2f', '.1f', '.0f'))}")


if __name__ == "__main__":
    main()
