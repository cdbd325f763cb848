"""`cover`, and the coverage of merged runs."""

import pytest
from support.samples import Sample, line_of

from reporting.examples import csv_rows, many_statements, stmtprof
from stmtprof.analysis.tables import Tables
from stmtprof.profile.store import load, save
from stmtprof.reports.formats import csv
from stmtprof.reports.report import Report
from stmtprof.selection import Selection

SHARED = """\
int sign(int n) {
    if (n < 0)
        return -1;
    if (n > 0)
        return +1;
    return 0;
}
"""
DRIVER = """\
#include "shared.h"
int main(void) {
    return sign(%d) > 1;
}
"""


def rows(directory, view, **selection):
    tables = Tables(load(directory / "stmtprof.db"), Selection(**selection))
    return csv_rows("".join(csv.render(Report(tables, "csv", view))))


def test_a_suite_of_programs_covers_what_none_does_alone(builder, tmp_path):
    (tmp_path / "shared.h").write_text(SHARED)
    for number in (-1, 0, 1):
        (tmp_path / f"test{number}.c").write_text(DRIVER % number)
        program = builder.build(tmp_path / f"test{number}.c", "-O0")
        result = stmtprof("cover", "-o", f"case{number}.db", "--fail-under", "100", program, cwd=tmp_path)
        assert (result.returncode, result.stdout) == (3, "")
        assert "under 100%" in result.stderr

    stmtprof("merge", "case-1.db", "case0.db", "-o", "stmtprof.db", cwd=tmp_path)
    [row] = rows(tmp_path, "coverage", files=("shared.h",))
    assert row["missing"] == str(line_of(tmp_path / "shared.h", "+1"))
    assert (row["functions"], row["branches_taken"], row["branches"]) == ("1", "3", "4")
    assert stmtprof("report", "--fail-under", "100", cwd=tmp_path).returncode == 3
    assert f"(the branch to line {row['missing']})" in stmtprof("annotate", cwd=tmp_path).stdout

    stmtprof("merge", "stmtprof.db", "case1.db", "-o", "stmtprof.db", cwd=tmp_path)
    result = stmtprof("report", "--by", "coverage", "--fail-under", "100", cwd=tmp_path)
    assert result.returncode == 0
    assert "branches 100.0% of 4" in result.stdout


@pytest.mark.parametrize("name", ["c/conditions.c", "fortran/control.f90"])
def test_dropped_breakpoints_never_contradict_true_counts(builder, tmp_path, name):
    sample = Sample.named(name)
    found = {}
    for engine in ("jump", "stop"):
        program = builder.build(sample, "-O0")
        result = stmtprof("cover", "--engine", engine, "--fail-under", "100", program, cwd=tmp_path)
        assert result.returncode == (sample.exit_status or 3)
        found[engine] = rows(tmp_path, "branch"), rows(tmp_path, "coverage")[0]
    (true_ways, true_file), (ways, file) = found["jump"], found["stop"]

    for column in ("statements", "statements_ran", "functions_ran", "missing"):
        assert file[column] == true_file[column]
    assert int(file["branches_unknown"]) == sum(way["count"] == "" for way in ways)
    assert {way["count_is_exact"] for way in true_ways} == {"True"}
    for way, truth in zip(ways, true_ways, strict=True):
        if way["count_is_exact"] == "True":
            assert way["count"] == truth["count"]
        elif way["count"]:
            assert 0 < int(way["count"]) <= int(truth["count"])
    assert {"", "1"} <= {way["count"] for way in ways}


def test_the_compilers_own_branches_do_not_keep_coverage_from_100(builder, tmp_path):
    program = builder.build(Sample.named("fortran/decisions.f90"), "-O0")
    assert "branches 100.0%" in stmtprof("cover", program, cwd=tmp_path).stderr


def test_measuring_nothing_is_an_error(builder, tmp_path):
    program = builder.build(Sample.named("c/branches.c"), "-O0")
    for command in (["true"], ["--follow-exec", "sh", "-c", "true"], ["--start-at", "complain", program]):
        result = stmtprof("cover", *command, cwd=tmp_path)
        assert result.returncode == 125
        assert "%" not in result.stderr


@pytest.mark.parametrize(("threshold", "status"), [("29", 0), ("29.01", 3)])
def test_a_threshold_is_met_exactly(tmp_path, threshold, status):
    data = many_statements(100)
    del data.statement_tallies[29:]
    save(data, tmp_path / "stmtprof.db")
    assert stmtprof("report", "--fail-under", threshold, cwd=tmp_path).returncode == status
