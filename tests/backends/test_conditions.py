"""Conditional breakpoints, in the program's own language."""

import re
import subprocess

import pytest

from stmtprof.backends import procfs
from stmtprof.backends.choice import open_debugger
from stmtprof.backends.debugger import Reason
from stmtprof.errors import Error

from .harness import SOURCES, hits_until


@pytest.fixture(scope="module")
def shared_debugger(backend):
    debugger = open_debugger(backend, symbols=True)
    yield debugger
    debugger.close()


@pytest.mark.parametrize(
    ("condition", "steps"),
    [("step == 4 || step > 7", [4, 8, 9]), ("step + '\"' == 36 && '=' > 0", [2]), ("*nowhere == 1", [])],
)
def test_c(debugger, program, condition, steps):
    loop = program("loop.c")
    child = loop.start(debugger, 1, 10)
    debugger.plant_conditional(loop.symbols["in_tick"], condition)
    seen = []
    while debugger.resume().hits:
        seen += debugger.registers(child.pid, ["rdi"])
    assert seen == steps
    assert child.wait().status == 3


def test_among_threads_and_plain_breakpoints(debugger, program, crowd):
    loop = program("loop.c")
    child = loop.start(debugger, 3, 6)
    plain, conditional = loop.symbols["in_tick"], loop.symbols["next_in_tick"]
    debugger.plant([plain, *loop.padding(crowd)])
    debugger.plant_conditional(conditional, "step % 3 == 0")
    addresses = [hit.address for hit in hits_until(debugger, Reason.ENDED)]
    assert (addresses.count(plain), addresses.count(conditional)) == (18, 6)
    assert child.wait().status == 3


def test_bad_conditions_are_refused_at_once(debugger, program, tmp_path):
    loop = program("loop.c")
    child = loop.start(debugger, 1, 3)
    witness = tmp_path / "witness"
    for condition, reason in [
        ("step ==", "syntax error|expected expression"),
        ("argc == 1", "argc"),
        ("step = 2", "== compares"),
        ("", "one line"),
        (f"1\nshell touch {witness}", "one line"),
        ('1" -t "', "syntax error|expected"),
    ]:
        with pytest.raises(Error, match=f"{re.escape(repr(condition))}.*({reason})"):
            debugger.plant_conditional(loop.symbols["in_tick"], condition)
    assert hits_until(debugger, Reason.ENDED) == []
    assert child.wait().status == 3
    assert not witness.exists()


def test_fortran_in_a_relocated_program(program, capfd):
    steps = program("steps.f90", "-pie")
    lines = (SOURCES / "steps.f90").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "the place" in text)
    table = subprocess.check_output(["readelf", "--debug-dump=decodedline", steps.path], text=True)
    offset = int(re.search(rf"steps\.f90 +{line} +(0x\w+)", table)[1], 16)
    debugger = open_debugger("gdb", symbols=True)
    assert "fortran" in debugger.languages
    child = steps.start(debugger)
    base = next(m.start for m in procfs.mappings(child.pid) if m.path == steps.path)
    with pytest.raises(Error, match="nonesuch"):
        debugger.plant_conditional(base + offset, "nonesuch .eq. 1")
    debugger.plant_conditional(base + offset, "STEP .ge. 6 .and. pair(2) /= 14")
    assert len(hits_until(debugger, Reason.ENDED)) == 3
    debugger.close()
    assert child.wait().status == 0
