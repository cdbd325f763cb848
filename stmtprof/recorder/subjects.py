"""Decides which of the binaries in a process are measured, and plans each once."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field

from stmtprof.breakpoints.binary import Binary
from stmtprof.breakpoints.debuginfo import NoDebugInfoError, has_lines, read_outline
from stmtprof.breakpoints.outline import Outline
from stmtprof.breakpoints.plan import Plan, make_plan
from stmtprof.breakpoints.reading import Readings
from stmtprof.errors import Error
from stmtprof.recorder.options import Options
from stmtprof.selection import Selection

_SYSTEM_DIRECTORIES = ("/usr/lib/", "/usr/lib64/", "/usr/lib32/", "/usr/libexec/", "/lib/", "/lib64/")
_C_LIBRARIES = ("libc.so", "libc-2.", "ld-linux", "ld-2.", "ld-musl")


def is_c_library(path: str) -> bool:
    """libc and the loader, which run before a thread can count and which the runtime itself hooks."""
    return os.path.basename(path).startswith(_C_LIBRARIES)


@dataclass(eq=False)
class Subject:
    """A binary that is measured. The counters of all subjects are numbered in one series."""

    plan: Plan
    first_counter: int
    readings: Readings = field(init=False)

    def __post_init__(self) -> None:
        self.readings = Readings(self.plan)


class Subjects:
    def __init__(self, options: Options, warnings: list[str]) -> None:
        self.all: list[Subject] = []
        self.program = ""  # as the user named it
        self.is_script = False
        self._options = options
        self._warnings = warnings
        self._outlines: list[Outline] = []
        self._decided: dict[Binary, Subject | None] = {}

    def outline(self, binary: Binary) -> Outline:
        self._outlines.append(read_outline(binary, self._options.source_map))
        return self._outlines[-1]

    def add(self, binary: Binary, outline: Outline, cuts: Collection[int] = ()) -> Subject | None:
        plan = make_plan(binary, outline, self._options.selection, cuts)
        subject = None
        if plan.graphs or plan.problems:
            subject = Subject(plan, sum(each.plan.counters for each in self.all))
            self.all.append(subject)
            self._warnings += outline.warnings
        self._decided[binary] = subject
        return subject

    def wants_library(self, path: str) -> bool:
        named = bool(self._options.libraries) and Selection(files=self._options.libraries).includes_file(path)
        if named and is_c_library(path):
            self._warnings.append(f"{path} cannot be measured. Its time goes to the statements that call it.")
        return (named or not path.startswith(_SYSTEM_DIRECTORIES)) and not is_c_library(path)

    def of(self, binary: Binary) -> Subject | None:
        """For a binary that turns up during the run, when it is too late to fail."""
        if binary not in self._decided:
            self._decided[binary] = None
            try:
                if has_lines(binary):
                    self.add(binary, self.outline(binary))
            except NoDebugInfoError:
                pass
            except Error as error:
                self._warnings.append(f"Not measured: {' '.join(str(error).splitlines())}")
        return self._decided[binary]

    def why_no_outline(self) -> Error:
        if self._options.follow_exec:
            return Error(
                f"Nothing that {self.program} ran has line information.\nBuild the programs with -g."
            )
        if self.is_script:
            return Error(
                f"{self.program} is a script.\nTo profile the programs that it starts, add --follow-exec."
            )
        return NoDebugInfoError(self.program)

    def why_none(self) -> Error:
        if not self._outlines:
            return self.why_no_outline()
        functions = [each for outline in self._outlines for each in outline.functions]
        return self._options.selection.nothing_matched(
            (each.name for each in functions), {each.file for each in functions}
        )
