"""The workloads: how each is built, and the size at which it runs for 3 s or more."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "workloads"
LEVELS = ("O0", "O2")


@dataclass(frozen=True)
class Workload:
    name: str
    source: str
    rounds: dict[str, int]  # by level
    compiler: str | None = None
    interpreter: str | None = None  # Debian's own optimised build, which is what gets profiled

    def label(self, level: str) -> str:
        return self.interpreter or f"{self.name} -{level}"

    def command(self, level: str, scale: float, directory: Path, *flags: str) -> list[str]:
        """Builds the program in `directory`, if it needs building, and returns the command that runs it."""
        source = str(SOURCES / self.source)
        rounds = str(max(1, round(self.rounds[level] * scale)))
        if self.interpreter:
            return [self.interpreter, source, rounds]
        assert self.compiler
        program = str(directory / self.name)
        build = [self.compiler, "-g", f"-{level}", *flags, source, "-o", program, "-lm"]
        subprocess.run(build, cwd=directory, check=True)
        return [program, rounds]


WORKLOADS = {
    workload.name: workload
    for workload in [
        Workload("stb", "images.c", {"O0": 25, "O2": 70}, compiler="gcc"),
        Workload("fortran", "numerics.f90", {"O0": 75, "O2": 260}, compiler="gfortran"),
        Workload("calls", "calls.c", {"O0": 1500, "O2": 2200}, compiler="gcc"),
        Workload("lua", "script.lua", {"O2": 280}, interpreter="lua5.4"),
        Workload("python", "script.py", {"O2": 75}, interpreter="python3.11d"),
    ]
}
