import pytest

from stmtprof.selection import Selection


@pytest.mark.parametrize(
    ("glob", "name", "language", "expected"),
    [
        ("RELAX", "grid::relax", "fortran", True),
        ("Grid::rel*", "grid::relax", "fortran", True),
        ("grid", "grid::relax", "fortran", False),
        ("lax", "grid::relax", "fortran", False),
        ("solve", "Unit1.Solve", "pascal", True),
        ("Solve", "solve", "c", False),
        ("sol?e", "solve", "c", True),
        ("v::operator[]", "v::operator[]", "c++", True),
    ],
)
def test_function_globs(glob, name, language, expected):
    assert Selection(functions=(glob,)).includes(name, language, "/a.c") is expected
    assert Selection(exclude_functions=(glob,)).includes(name, language, "/a.c") is not expected


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("grid.c", True),
        ("./lib/grid.c", True),
        ("/src/*", True),
        ("*.c", True),
        ("id.c", False),
        ("/lib/*", False),
    ],
)
def test_file_globs(glob, expected):
    assert Selection(files=(glob,)).includes("f", "c", "/src/lib/grid.c") is expected
    assert Selection(exclude_files=(glob,)).includes("f", "c", "/src/lib/grid.c") is not expected


def test_code_must_pass_each_kind_of_filter():
    selection = Selection(functions=("f", "g"), files=("a.c",))
    assert selection.includes("g", "c", "/a.c")
    assert not selection.includes("g", "c", "/b.c")
    assert not selection.includes("h", "c", "/a.c")


def test_only_an_empty_selection_is_false():
    assert not Selection()
    assert Selection(exclude_files=("a",))


def test_near_names_are_suggested():
    selection = Selection(functions=("relx*",), files=("gird.f90",))
    error = selection.nothing_matched(["grid::relax", "main"], ["/src/grid.f90", "/src/main.c"])
    assert str(error).endswith("\nDid you mean grid::relax, grid.f90?")
