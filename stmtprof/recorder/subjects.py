"""Decides which of the binaries in a process are measured, and plans each once."""

import os
from collections.abc import Collection

from stmtprof.breakpoints.binary import Binary
from stmtprof.breakpoints.debuginfo import NoDebugInfoError, has_lines
from stmtprof.breakpoints.graphs.flow import Graph
from stmtprof.breakpoints.outline import Outline
from stmtprof.breakpoints.planning import Outlined, Planned
from stmtprof.errors import Error
from stmtprof.recorder.options import Options
from stmtprof.selection import Selection

_SYSTEM_DIRECTORIES = ("/usr/lib/", "/usr/lib64/", "/usr/lib32/", "/usr/libexec/", "/lib/", "/lib64/")
_C_LIBRARIES = ("libc.so", "libc-2.", "ld-linux", "ld-2.", "ld-musl")


def is_c_library(path: str) -> bool:
    """libc and the loader, which run before a thread can count and which the runtime itself hooks."""
    return os.path.basename(path).startswith(_C_LIBRARIES)


class Subject(Planned):
    """A binary that is measured. The counters of all subjects are numbered in one series."""

    first_counter = 0

    def counter(self, graph: Graph, block: int = 0) -> int:
        return self.first_counter + graph.first_counter + block


class Subjects:
    def __init__(self, options: Options, warnings: list[str]) -> None:
        self.all: list[Subject] = []
        self.program = ""  # as the user named it
        self.is_script = False
        self.pdb: str | None = None  # the file that the program names for its debug info
        self._options = options
        self._warnings = warnings
        self._outlined: dict[Binary, Outlined] = {}
        self._decided: dict[Binary, Subject | None] = {}

    def outline(self, binary: Binary) -> Outline:
        if binary not in self._outlined:
            self._outlined[binary] = Outlined(binary, self._options.source_map)
        return self._outlined[binary].outline

    def add(self, binary: Binary, outline: Outline, cuts: Collection[int] = ()) -> Subject | None:
        """`outline` is what the method of that name returned."""
        subject = Subject(self._outlined[binary], self._options.selection, cuts)
        self._decided[binary] = None
        if subject.plan.graphs or subject.plan.problems:
            subject.first_counter = sum(each.plan.counters for each in self.all)
            self.all.append(subject)
            self._warnings += outline.warnings
            self._decided[binary] = subject
        return self._decided[binary]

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
        return NoDebugInfoError(self.program, self.pdb)

    def why_none(self) -> Error:
        if not self._outlined:
            return self.why_no_outline()
        functions = [each for outlined in self._outlined.values() for each in outlined.outline.functions]
        return self._options.selection.nothing_matched(
            (each.name for each in functions), {each.file for each in functions}
        )
