"""The failures that users see. A message gives the cause, then the remedy on a line of its own."""


class Error(Exception):
    """stmtprof failed, or was misused."""


class ProgramNotFoundError(Error):
    """The program to profile does not exist."""


class ProgramNotExecutableError(Error):
    """The program to profile exists but cannot be executed."""
