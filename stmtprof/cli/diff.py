"""`stmtprof diff`."""

from argparse import ArgumentParser, Namespace

from stmtprof.cli.arguments import add_filters, file_name, whole_number
from stmtprof.cli.command import Command
from stmtprof.cli.reading import read_tables
from stmtprof.reports.terminal import print_lines, stdout_screen


def _add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("old", metavar="OLD", type=file_name, help="the profile from before a change")
    add("new", metavar="NEW", type=file_name, help="and from after it")
    add(
        "--limit",
        metavar="N",
        type=whole_number,
        default=30,
        help="the first N changes; 0 for all (default: 30)",
    )
    add_filters(parser)


def _execute(arguments: Namespace) -> int:
    old, new = read_tables(arguments.old, arguments), read_tables(arguments.new, arguments)

    from stmtprof.reports.difference import difference

    screen = stdout_screen()
    print_lines(difference(old, new, arguments.limit or None, screen), screen)
    return 0


COMMAND = Command(
    name="diff",
    summary="compare two profiles statement by statement, also across edits",
    usage="OLD NEW [OPTIONS]",
    examples="""\
  stmtprof diff before.db after.db
  stmtprof diff before.db after.db --function relax""",
    add_arguments=_add_arguments,
    execute=_execute,
)
