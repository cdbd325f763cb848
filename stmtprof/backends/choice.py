"""Finds a debugger and starts it."""

import shutil

from stmtprof.backends.controller import Controller
from stmtprof.backends.debugger import Debugger
from stmtprof.backends.gdb import Gdb
from stmtprof.errors import Error

BACKENDS = ("gdb", "lldb")


def open_debugger(name: str | None, *, symbols: bool = False) -> Debugger:
    """Start a debugger without waiting for it. Only conditions need `symbols`, which slow its start."""
    if name in ("gdb", None) and (program := shutil.which("gdb")):
        return Controller(Gdb(program, symbols=symbols))
    raise Error("GDB is not installed.\nInstall it: sudo apt install gdb")
