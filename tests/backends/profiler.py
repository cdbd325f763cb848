"""Stands where stmtprof does, for the tests that need it to be a process of its own.

Usage: profiler.py BACKEND BREAKPOINT PROGRAM [ARGS...], where BREAKPOINT is an address, or 0 for none.
"""

import os
import signal
import sys

from stmtprof.backends.choice import open_debugger
from stmtprof.backends.debugger import Reason
from stmtprof.backends.native.launch import launch
from stmtprof.errors import Error


def main(backend: str, address: str, *argv: str) -> int | str:
    signal.signal(signal.SIGINT, lambda *_: None)
    debugger = open_debugger(backend)
    try:
        child = launch(debugger, argv[0], argv, os.environb)
        if int(address):
            debugger.plant([int(address)])
        while debugger.resume().reason is not Reason.ENDED:
            pass
        return abs(child.wait().status)
    except Error as error:
        return str(error)
    finally:
        debugger.close()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
