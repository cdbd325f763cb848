"""Spares a command the parts of Python's start and end that it has no use for."""

import atexit
import gc
import os
import sys
from contextlib import suppress


class Haste:
    """Changes the whole process, so it is not for the Python API."""

    def __init__(self) -> None:
        self.status: int | None = None  # the exit status, once the command has returned one
        # Plans and profiles are millions of objects, nearly all in use until the end.
        gc.disable()
        # Importing numpy would start a thread per core for linear algebra, of which there is none here.
        # On Linux the program does not see this: it gets the environment that stmtprof was started with.
        if sys.platform == "linux":
            os.environ["OPENBLAS_NUM_THREADS"] = "1"
        atexit.register(self._leave)  # first, and so called last

    def _leave(self) -> None:
        """Taking every object and module apart would only delay the prompt."""
        if self.status is not None:
            for stream in filter(None, (sys.stdout, sys.stderr)):
                with suppress(OSError, ValueError):
                    stream.flush()
            os._exit(self.status)
