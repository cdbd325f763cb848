import os
import pty
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.running import record
from support.samples import Sample, line_of

from reporting.examples import SEEDED, STMTPROF, many_statements, solver, stmtprof, untimed
from stmtprof.analysis.line_parts import c_parts, fortran_parts
from stmtprof.analysis.tables import Tables
from stmtprof.profile.store import save
from stmtprof.reports.annotation import annotation
from stmtprof.reports.terminal import Screen, display_width
from stmtprof.selection import Selection


def annotated(data, screen=None, **selection):
    tables = Tables(data, Selection(**selection))
    return list(annotation(tables, screen or Screen(), fold=not selection, colour=False))


def test_the_margin():
    assert annotated(solver(), functions=("relax",))[2:11] == [
        "/src/grid.f90",
        "  count   self per hit      line",
        "                               1  subroutine relax(u)",
        "  3,003 2.00 s  666 µs █▍      2    do i = 2, n",
        "  3,000 6.00 s 2.00 ms ████    3      u(i) = u(i-1) &",
        "                               4           + u(i+1)",
        "                               5    end do",
        "  never                        6    stop",
        "no code                        7    unused = 1",
    ]


def test_what_was_not_measured_has_no_figure():
    text = "\n".join(annotated(untimed(), files=("main.c",)))
    assert re.search(r"unknown +\d+  void odd", text)
    assert "self" not in text


def test_cold_stretches_are_folded_unless_asked_for():
    data = many_statements(100)
    data.statement_tallies[49].self_seconds = data.statement_tallies[49].total_seconds = 5.0
    del data.statement_tallies[-3:]
    folded = "\n".join(annotated(data))
    assert folded.count("x += 1") == 1 + 5  # the function's first line, and the hot one with its context
    assert "48 lines, 3 never ran" in folded
    assert "\n".join(annotated(data, files=("*",))).count("x += 1") == 100


def test_a_flat_profile_is_folded_too():
    data = many_statements(1000)
    data.runs = untimed().runs
    assert len(annotated(data)) < 30


def test_a_missing_source_still_has_its_counts():
    data = solver()
    data.files[0].text = None
    text = "\n".join(annotated(data))
    assert "--source-map" in text
    assert "3,003" in text


@SEEDED
@given(
    text=st.text(st.sampled_from("\x1b\r\t\f\u202e\udc9b漢é x"), max_size=90),
    encoding=st.sampled_from(["utf-8", "ascii"]),
)
def test_any_text_is_safe_and_fits(text, encoding):
    data = solver()
    data.files[0].path, data.files[0].text = f"/{text}", f"{text}\n" * 7
    for line in annotated(data, Screen(80, encoding)):
        assert line.isprintable()
        assert display_width(line) <= 80
        line.encode(encoding)


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal_only(tmp_path, no_color, coloured):
    save(solver(), tmp_path / "stmtprof.db")
    assert "\x1b" not in stmtprof("annotate", cwd=tmp_path, NO_COLOR=no_color, TERM="xterm").stdout
    reader, terminal = pty.openpty()
    environment = os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}
    with open(reader, "rb", buffering=0) as screen, open(terminal, "wb") as stdout:
        subprocess.run([*STMTPROF, "annotate"], cwd=tmp_path, env=environment, stdout=stdout, check=True)
        assert (b"\x1b[" in screen.read(4096)) == coloured


def test_it_survives_head(tmp_path):
    save(many_statements(20_000), tmp_path / "stmtprof.db")
    command = ["bash", "-o", "pipefail", "-c", '"$@" | head -1', "-", *STMTPROF, "annotate", "--file=*"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stderr, result.stdout.count(b"\n")) == (0, b"", 1)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("c/conditions.c", {"if (x == 1.5)": 6, "n += 2;": 1, "else n += 3;": 5}),
        ("fortran/decisions.f90", {"if (i > 3)": 5, "a = a + b": 2}),
    ],
)
def test_statements_on_one_line(builder, tmp_path, name, parts):
    sample = Sample.named(name)
    recording = record([builder.build(sample, "-O0")], tmp_path)
    first, second, *_ = parts
    line = line_of(sample.main, first)
    assert {
        r["source"]: int(r["count"]) for r in recording.report("column") if int(r["line"]) == line
    } == parts

    shown = annotated(recording.data, files=("*",))
    [at] = [index for index, text in enumerate(shown) if first in text]
    assert shown[at + 1].split() == [str(parts[second]), "^"]
    assert shown[at + 1].index("^") == shown[at].index(second)


@pytest.mark.parametrize(("word", "encoding"), [("ééé壶壶壶", "utf-8"), ("été à Noël", "latin-1")])
def test_comments_and_strings_change_no_count(builder, tmp_path, word, encoding):
    source = f"""int main(void)
    {{
        int a = 0, b = 0;
        for (int i = 0; i < 3; i++) {{
            /* {word} */ if (i) a++; else b++;
            if (i) a += sizeof "{word}"; else b++;
            b += sizeof "file:///switch" > i + 14 ? a : 2 * a;
            /* for each
               case */ switch (i) {{
            case 0: a++; break;
            case 1: b++;
            }}
        }}
    }}"""
    (tmp_path / "words.c").write_text(source, encoding)
    recording = record([builder.build(tmp_path / "words.c")], tmp_path)

    def counts(view, line):
        return [int(row["count"]) for row in recording.report(view) if int(row["line"]) == line]

    assert counts("column", 5) == counts("column", 6) == [3, 2, 1]
    assert [sorted(counts("branch", line)) for line in (5, 7, 9)] == [[1, 2], [1, 2], [1, 1, 1]]


def test_strings_and_comments_do_not_divide_a_line():
    line = 'if (f(";)")) g(); // h(); i();'
    assert c_parts(line, {4: 9, line.index("g") + 1: 2}) == [(1, 9, 'if (f(";)"))'), (14, 2, "g();")]
    assert fortran_parts("if (c == ';') then ! a; b", {3: 4, 20: 1}, 4, None) == []
