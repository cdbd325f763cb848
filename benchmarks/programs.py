"""The workloads: how each is built, and how it is sized to the machine."""

import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from tools import Tool

SOURCES = Path(__file__).resolve().parent / "workloads"
LEVELS = ("O0", "O2")
SECONDS = 3.5  # of CPU time, for a workload alone at scale 1
_TRIAL_SECONDS = 0.7


@dataclass(frozen=True)
class Workload:
    name: str
    source: str
    compiler: str | None = None
    interpreter: str | None = None  # Debian's own optimised build, which is what gets profiled

    @property
    def levels(self) -> tuple[str, ...]:
        return LEVELS if self.compiler else ("O2",)

    def label(self, level: str) -> str:
        return self.interpreter or f"{self.name} -{level}"

    def command(self, level: str, scale: float, directory: Path, *flags: str) -> list[str]:
        """Builds the program in `directory`, if it needs building, and returns the command that runs it."""
        rounds = max(1, round(scale * SECONDS * _rounds_a_second(self, level))) if scale else 1
        return [*self.build(level, directory, *flags), str(rounds)]

    def build(self, level: str, directory: Path, *flags: str) -> list[str]:
        source = str(SOURCES / self.source)
        if self.interpreter:
            return [self.interpreter, source]
        assert self.compiler
        program = str(directory / self.name)
        build = [self.compiler, "-g", f"-{level}", *flags, source, "-o", program, "-lm"]
        subprocess.run(build, cwd=directory, check=True)
        return [program]


@cache
def _rounds_a_second(workload: Workload, level: str) -> float:
    with TemporaryDirectory(prefix="stmtprof-benchmark-") as name:
        command, rounds = workload.build(level, Path(name)), 4
        while (
            seconds := Tool("native").time([*command, str(rounds)], Path(name)).cpu_seconds
        ) < _TRIAL_SECONDS:
            rounds *= 2
    return rounds / seconds


WORKLOADS = {
    workload.name: workload
    for workload in [
        Workload("stb", "images.c", compiler="gcc"),
        Workload("fortran", "numerics.f90", compiler="gfortran"),
        Workload("calls", "calls.c", compiler="gcc"),
        Workload("lua", "script.lua", interpreter="lua5.4"),
        Workload("python", "script.py", interpreter="python3.11d"),
    ]
}
