"""Line counts from gcov, as a reference that owes nothing to stmtprof."""

import json
import os
from collections import Counter

from support.building import Builder
from support.running import run


def gcov_counts(source, directory, *arguments):
    """Builds `source` at -O0 with gcov's counters, runs it and returns {(file, line): count}."""
    # Not the shared cache: every run of the program adds to the counts that lie beside it.
    program = Builder(directory / "gcov").build(source, "-O0", "--coverage")
    run([program, *arguments], cwd=directory)
    (counters,) = program.parent.glob(f"{program.name}*.gcda")
    result = run(["gcov", "--json-format", "--stdout", counters], cwd=program.parent)
    assert result.returncode == 0, result.stderr.decode()
    counts = Counter()
    for file in json.loads(result.stdout)["files"]:
        for line in file["lines"]:
            counts[os.path.normpath(file["file"]), line["line_number"]] += line["count"]
    return dict(counts)
