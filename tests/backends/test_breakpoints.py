"""Each execution of a breakpoint is reported once, and the program is none the worse."""

from collections import Counter

import pytest

from stmtprof.backends.debugger import Hit, Reason
from stmtprof.errors import Error

from .harness import hits_until


@pytest.mark.parametrize("threads", [1, 4])
def test_each_execution_is_one_hit(debugger, program, crowd, threads, capfd):
    loop = program("loop.c")
    child = loop.start(debugger, threads, 15)
    sites = [loop.symbols[name] for name in ("tick", "in_tick", "next_in_tick")]
    debugger.plant([*sites, *loop.padding(crowd)])
    counts = Counter(hits_until(debugger, Reason.ENDED))
    assert list(counts.values()) == [15] * threads * len(sites)
    assert {hit.address for hit in counts} == set(sites)
    assert Hit(child.pid, sites[0]) in counts
    assert child.wait().status == 3
    assert capfd.readouterr().out == f"{15 * threads}\n"


def test_a_repeated_string_instruction_is_one_hit(debugger, program, crowd):
    loop = program("loop.c")
    child = loop.start(debugger, 1, 0)
    debugger.plant([loop.symbols["fill"], *loop.padding(crowd)])
    assert len(hits_until(debugger, Reason.ENDED)) == 1
    assert child.wait().status == 3


def test_a_breakpoint_at_the_first_instruction_is_hit(debugger, program, crowd):
    loop = program("loop.c", "-static")
    child = loop.start(debugger, 1, 0)
    assert debugger.registers(child.pid, ["pc"]) == [loop.symbols["_start"]]
    debugger.plant([loop.symbols["_start"], *loop.padding(crowd)])
    assert hits_until(debugger, Reason.ENDED) == [Hit(child.pid, loop.symbols["_start"])]
    assert child.wait().status == 3


def test_a_hit_comes_before_its_instruction(debugger, program, crowd):
    loop = program("loop.c")
    child = loop.start(debugger, 1, 3)
    tick = loop.symbols["tick"]
    debugger.plant([tick, *loop.padding(crowd)])
    for step in range(3):
        assert debugger.resume().hits == [Hit(child.pid, tick)]
        pc, sp, argument = debugger.registers(child.pid, ["pc", "sp", "rdi"])
        assert (pc, argument) == (tick, step)
        assert loop.symbols["work"] < int.from_bytes(debugger.read(sp, 8), "little") < loop.symbols["main"]
    debugger.step(child.pid)  # push %rbp
    assert debugger.registers(child.pid, ["pc", "sp"]) == [pc + 1, sp - 8]
    assert hits_until(debugger, Reason.ENDED) == []
    assert child.wait().status == 3


def test_a_removed_breakpoint_stops_no_thread(debugger, program, crowd, capfd):
    loop = program("loop.c")
    child = loop.start(debugger, 4, 1000)
    debugger.plant([loop.symbols["tick"], *loop.padding(crowd)])
    for _ in range(20):
        assert debugger.resume().hits
    debugger.remove([loop.symbols["tick"]])
    assert hits_until(debugger, Reason.ENDED) == []
    assert child.wait().status == 3
    assert capfd.readouterr().out == "4000\n"


def test_memory_shows_no_breakpoints_and_takes_writes(debugger, program, crowd):
    loop = program("loop.c")
    child = loop.start(debugger, 1, 0)
    start = loop.symbols["padding"]
    debugger.plant(loop.padding(crowd + 5))
    debugger.write(start + 500, b"\xcc\x01")
    assert debugger.read(start, 502) == b"\x90" * 500 + b"\xcc\x01"
    for attempt in (
        lambda: debugger.read(8, 1),
        lambda: debugger.write(8, b"x"),
        lambda: debugger.plant([8]),
    ):
        with pytest.raises(Error, match="0x8"):
            attempt()
    assert hits_until(debugger, Reason.ENDED) == []
    assert child.wait().status == 3


def test_threads_that_fork_and_end(debugger, program, crowd, capfd):
    comings = program("comings_and_goings.c")
    child = comings.start(debugger)
    debugger.plant([comings.symbols["tick"], *comings.padding(crowd)])
    assert len(hits_until(debugger, Reason.ENDED)) == 3 * 8 + 2
    assert child.wait().status == 0
    assert capfd.readouterr().out == "24 children were well\n"


def test_children_run_free_and_exec_is_reported(debugger, program, crowd, capfd):
    children = program("children.c")
    child = children.start(debugger)
    tick = children.symbols["tick"]
    debugger.plant([tick, children.symbols["main"], *children.padding(crowd)])
    assert (
        hits_until(debugger, Reason.EXEC) == [(child.pid, children.symbols["main"])] + [(child.pid, tick)] * 4
    )
    assert capfd.readouterr().out == "1 2 3 4 "
    debugger.plant([tick])
    assert hits_until(debugger, Reason.ENDED) == [(child.pid, tick)]
    assert child.wait().status == 5
