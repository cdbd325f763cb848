"""A statement profiler for compiled Fortran and C."""

from stmtprof.api import Profile, load, run
from stmtprof.errors import Error

__all__ = ["Error", "Profile", "load", "run"]
