import os

import pytest

from reporting.examples import solver
from stmtprof import Error
from stmtprof.profile.outputs import default_profile, plan_outputs
from stmtprof.profile.store import save


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    here = tmp_path / "100%p"
    here.mkdir()
    monkeypatch.chdir(here)
    (here / "solver").write_text("")
    (here / "alias").hardlink_to(here / "solver")
    save(solver(), here / "old.csv")
    return here


def test_placeholders_and_a_later_change_of_directory(directory, monkeypatch):
    monkeypatch.setenv("PMI_RANK", "3")
    output = plan_outputs("p.%r.%p.%%p.db", None, None, None).profile
    monkeypatch.chdir("/")
    assert output.path(42) == str(directory / "p.3.42.%p.db")
    assert not output.is_shared_by_ranks


def test_the_default_name_holds_the_rank_under_mpi(monkeypatch):
    assert default_profile() == "stmtprof.db"
    monkeypatch.setenv("OMPI_COMM_WORLD_RANK", "0")
    assert default_profile() == "stmtprof.%r.db"
    assert plan_outputs("all.db", None, None, None).profile.is_shared_by_ranks


@pytest.mark.parametrize(
    ("profile", "csv", "trace", "complaint"),
    [
        (".", None, None, "Is a directory"),
        ("new/", None, None, "Is a directory"),
        ("absent/p.db", None, None, "No such file"),
        ("solver/p.db", None, None, "Not a directory"),
        ("p" * 300, None, None, "too long"),
        ("", None, None, "empty"),
        ("./solver", None, None, "is the program"),
        ("p.db", "alias", None, "is the program"),
        ("p.db", "./p.db", None, "is the profile"),
        ("p.db", "t.csv", "t.csv", "is the CSV table"),
        ("p.db", "old.csv", None, "never overwrites"),
        ("p.db", None, "old.csv", "never overwrites"),
    ],
)
def test_bad_outputs_are_refused_and_nothing_is_left(profile, csv, trace, complaint):
    before = set(os.listdir())
    with pytest.raises(Error, match=complaint):
        plan_outputs(profile, csv, trace, "solver")
    assert set(os.listdir()) == before
