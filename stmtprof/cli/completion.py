"""Scripts that complete the commands and their options. They are static, so a Tab starts no Python."""

from argparse import REMAINDER, ArgumentParser
from collections.abc import Iterable

import shtab

from stmtprof.cli.arguments import file_name
from stmtprof.cli.command import Command


def script(commands: Iterable[Command], shell: str) -> str:
    parser = ArgumentParser(prog="stmtprof")
    parsers = parser.add_subparsers(dest="command")
    for command in commands:
        own = parsers.add_parser(command.name, help=command.summary, description=command.summary)
        command.add_arguments(own)
        for action in own._actions:  # argparse has no public list of them
            if action.type is file_name or action.nargs == REMAINDER:
                vars(action)["complete"] = shtab.FILE
    return shtab.complete(parser, shell)
