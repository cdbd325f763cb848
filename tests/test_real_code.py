"""Code that was not written for these tests: the stb image libraries and Debian's Python interpreter."""

import shutil

import pytest
from support import CHECKOUT
from support.checking import line_counts
from support.gcov import gcov_counts
from support.running import record, run

WORKLOADS = CHECKOUT / "benchmarks" / "workloads"
STB_DRIVER = WORKLOADS / "images.c"


def share_of_functions_measured(recording):
    functions = recording.data.functions
    return sum(function.problem is None for function in functions) / len(functions)


def assert_ran(recording, function):
    statements = recording.profile.statements
    statuses = set(statements.loc[statements["function"] == function, "status"])
    assert "ran" in statuses
    assert "not_measured" not in statuses


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_stb_runs_unchanged_and_is_measured(level, builder, tmp_path):
    command = [builder.build(STB_DRIVER, level), "1"]
    native = run(command)
    assert native.returncode == 0

    recording = record(command, tmp_path)

    recording.assert_behaved_like(native)
    assert share_of_functions_measured(recording) >= 0.99
    for function in "stbi_zlib_compress", "stbi__jpeg_decode_block", "stbir__resize_allocated":
        assert_ran(recording, function)


def test_stb_has_the_counts_of_gcov(builder, tmp_path):
    theirs = gcov_counts(STB_DRIVER, tmp_path, "1")

    ours = line_counts(record([builder.build(STB_DRIVER, "-O0"), "1"], tmp_path).profile)

    disputed = [
        line for line in sorted(theirs.keys() & ours.keys()) if bool(ours[line]) != bool(theirs[line])
    ]
    assert not disputed, "stmtprof and gcov disagree on whether these lines ran"
    # gcov also counts some lines that have no code: labels, and the braces after them.
    no_code = [line for line, count in theirs.items() if count and line not in ours]
    assert len(no_code) <= 0.01 * len(theirs), no_code
    executed = [line for line, count in theirs.items() if count and line in ours]
    differing = {line: (ours.get(line), theirs[line]) for line in executed if ours.get(line) != theirs[line]}
    assert len(executed) > 1000
    assert len(differing) <= 0.02 * len(executed), f"(stmtprof, gcov): {differing}"


def test_python_runs_unchanged_and_is_measured(tmp_path):
    python = shutil.which("python3.11d")
    assert python, "install python3.11-dbg"
    command = [python, "-I", WORKLOADS / "script.py", "2"]
    native = run(command)
    assert native.returncode == 0

    recording = record(command, tmp_path)

    recording.assert_behaved_like(native)
    assert share_of_functions_measured(recording) >= 0.99
    assert_ran(recording, "_PyEval_EvalFrameDefault")
