"""--start-at and --end-at."""

import pytest
from support.running import record, run
from support.samples import PROGRAMS, line_of

LINES = ("before", "outer header", "once a step", "once a call", "inner header", "once a cell", "after")
ways = pytest.mark.parametrize(
    ("name", "backend"), [("steps.c", "gdb"), ("steps.c", "lldb"), ("steps.f90", "gdb")]
)


def window(builder, directory, name, *options, **way):
    """The recording, and the counts of LINES."""
    source = PROGRAMS / name
    program = builder.build(source, "-O0")
    recording = record([program], directory, *options, **way)
    recording.assert_behaved_like(run([program]))
    return recording, [recording.statement(source, text)["count"] for text in LINES]


def calls_of_relax(recording):
    functions = recording.profile.functions
    return functions.loc[functions["function"].str.endswith("relax"), "calls"].item()


@ways
@pytest.mark.parametrize("line", ["once a step", "outer header"])
def test_one_step(line, name, backend, engine, builder, tmp_path):
    place = f"{name}:{line_of(PROGRAMS / name, line)}"
    options = ["--start-at", f"{place} if step == 100", "--end-at", f"{place} if step == 101"]

    recording, counts = window(builder, tmp_path, name, *options, backend=backend, engine=engine)

    assert counts == [0, 1, 1, 1, 101, 100, 0]
    assert calls_of_relax(recording) == 1
    assert recording.profile.warnings == []


@ways
def test_from_one_call_to_another(name, backend, engine, builder, tmp_path):
    options = ["--start-at", "relax if cells == 10", "--end-at", "relax if cells == 12"]

    recording, counts = window(builder, tmp_path, name, *options, backend=backend, engine=engine)

    assert counts == [0, 2, 2, 2, 11 + 12, 10 + 11, 0]
    assert calls_of_relax(recording) == 2


def test_only_a_start_or_only_an_end(engine, builder, tmp_path):
    _, last = window(builder, tmp_path, "steps.c", "--start-at", "relax if cells == 120", engine=engine)
    _, first = window(builder, tmp_path, "steps.c", "--end-at", "relax if cells == 2", engine=engine)

    assert last == [0, 1, 0, 1, 121, 120, 1]
    assert first == [1, 2, 2, 1, 2, 1, 0]


def test_a_location_may_lie_outside_the_filter(engine, builder, tmp_path):
    source = PROGRAMS / "steps.c"
    place = f"steps.c:{line_of(source, 'once a step')}"
    options = ["--function", "relax", "--start-at", f"{place} if step == 7", "--end-at", place]

    recording = record([builder.build(source, "-O0")], tmp_path, *options, engine=engine)

    assert recording.statement(source, "once a cell")["count"] == 7


@pytest.mark.parametrize(("option", "steps"), [("--start-at", 0), ("--end-at", 120)])
def test_a_condition_that_never_came_true(option, steps, builder, tmp_path):
    recording, counts = window(builder, tmp_path, "steps.c", option, "relax if cells < 0")

    assert counts[LINES.index("once a step")] == steps
    assert b"never came true" in b" ".join(recording.process.stderr.split())
