"""What the module of each command provides."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass

from stmtprof.errors import Error


class UsageError(Error):
    """The arguments were wrong in a way that the parser could not see."""


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    usage: str
    examples: str
    add_arguments: Callable[[ArgumentParser], None]
    execute: Callable[[Namespace], int]  # imports what is slow to load itself, so that no other command waits
    passes_status_on: bool = False  # a program's exit status, so that its own failures are 125 to 127
