"""Random C programs: `jump` against `stop`, and both against the program's own counters.

Set STMTPROF_TEST_SEEDS to a larger number for a longer search.
"""

import os

import pytest
from support.checking import assert_stated, line_counts
from support.generator import counted_lines, generate
from support.running import BACKENDS, record, run
from support.samples import PROGRAMS, answers_in

SEEDS = range(int(os.environ.get("STMTPROF_TEST_SEEDS", "4")))


def own_counts(source, builder):
    printed = run([builder.build(source, "-O0", "-DCOUNTING")]).stderr
    hits = dict(map(int, line.split()) for line in printed.splitlines())
    assert hits
    return {(str(source), line): hits.get(line, 0) for line in counted_lines(source.read_text())}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("seed", SEEDS)
def test_generated_program(seed, level, builder, tmp_path):
    source = tmp_path / "generated.c"
    source.write_text(generate(seed))
    program = builder.build(source, level)
    native = run([program])
    backend = BACKENDS[seed % len(BACKENDS)]

    stop = record([program], tmp_path, backend=backend, engine="stop")
    jump = record([program], tmp_path, backend=backend, engine="jump")

    stop.assert_behaved_like(native)
    jump.assert_behaved_like(native)
    counts = line_counts(jump.profile)
    assert any(counts.values())
    assert counts == line_counts(stop.profile)
    if level == "-O0":
        assert_stated("counts", own_counts(source, builder), counts)


def test_dropped_breakpoints_leave_each_count_exact_or_a_lower_bound_above_zero(builder, tmp_path):
    source = PROGRAMS / "dropped.c"
    stated = answers_in([source]).counts

    recording = record([builder.build(source, "-O0")], tmp_path, "--max-hits", 5, engine="stop")

    rows = recording.profile.statements.set_index(["file", "line"])
    for place, count in stated.items():
        measured, is_exact = rows.loc[place, ["count", "count_is_exact"]]
        assert measured == count if is_exact else 0 < measured <= count, place
