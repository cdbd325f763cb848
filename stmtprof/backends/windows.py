"""Starts a program on Windows itself, where there is no `fork`: suspended, until GDB has attached.

So its handles, environment and exit status are what they would be without a debugger.
"""

import ctypes
import os
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any

from stmtprof.backends import mi
from stmtprof.backends.server import Outcome, Server
from stmtprof.backends.target import Target
from stmtprof.backends.windows_names import is_system_library
from stmtprof.errors import Error, ProgramNotExecutableError

_CREATE_SUSPENDED = 4


class Windows(Server):
    hears_terminal = True
    why_lost = "GDB lost the program."

    def __init__(self, path: str, target: Target) -> None:
        super().__init__(path, target)
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, argv: Sequence[str], environment: Mapping[bytes, bytes] | None) -> None:
        try:
            self._process = subprocess.Popen(
                argv, executable=self.path, close_fds=False, creationflags=_CREATE_SUSPENDED
            )
        except OSError as error:
            raise ProgramNotExecutableError(
                f"{self.path} cannot be executed: {error.strerror}.\nCheck that it runs without stmtprof."
            ) from None

    def connect(self, session: mi.Session) -> None:
        assert self._process
        try:
            session.execute(f"-target-attach {self._process.pid}")
        except mi.CommandError as error:
            raise Error(f"GDB cannot attach to {self.path}: {error}\nUse a GDB for {self.target}.") from None

    def release(self) -> None:
        """GDB holds the first thread by now, so this only undoes the suspension that it began with."""
        self._call("ntdll", "NtResumeProcess")

    def interrupt(self, session: mi.Session) -> bool:
        return bool(self._call("kernel32", "DebugBreakProcess"))

    def locate(self, name: str, found: str) -> tuple[str, bool]:
        return os.path.realpath(found), is_system_library(name)

    def outcome(self, reported: int | None) -> Outcome:
        assert self._process
        return Outcome(self._process.wait())

    def close(self) -> None:
        if self._process:
            self._process.kill()

    def _call(self, library: str, function: str) -> Any:
        handle = ctypes.c_void_p(vars(self._process)["_handle"])
        return getattr(getattr(vars(ctypes)["windll"], library), function)(handle)
