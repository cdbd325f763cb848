"""`stmtprof report`."""

import gc
from argparse import ArgumentParser, Namespace

from stmtprof.analysis import VIEWS
from stmtprof.analysis.source_map import with_moved_sources
from stmtprof.cli.arguments import add_filters, add_source_map, file_name, selection, whole_number
from stmtprof.cli.command import Command, UsageError
from stmtprof.profile.outputs import DEFAULT_PROFILE
from stmtprof.profile.store import load
from stmtprof.reports import FORMATS


def _add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "profile",
        metavar="PROFILE",
        nargs="?",
        type=file_name,
        default=DEFAULT_PROFILE,
        help="default: %(default)s",
    )
    add("--by", metavar="VIEW", choices=VIEWS, default="statement", help="%(choices)s (default: %(default)s)")
    add(
        "--format",
        metavar="FORMAT",
        choices=FORMATS,
        default="table",
        help="%(choices)s (default: %(default)s)",
    )
    add("-o", "--output", metavar="FILE", type=file_name, help="write here instead of to stdout")
    add(
        "--sort",
        metavar="COLUMN",
        help="self, total, count, line or any CSV column (default: costliest first)",
    )
    add(
        "--limit", metavar="N", type=whole_number, help="the first N rows; 0 for all (default: 50 in a table)"
    )
    add_source_map(parser)
    add_filters(parser)


def _execute(arguments: Namespace) -> int:
    gc.disable()  # a profile is a million objects without a cycle; searching them would double the time
    data = with_moved_sources(load(arguments.profile), arguments.source_map)

    from stmtprof.analysis.tables import Tables, UnknownColumnError
    from stmtprof.reports.report import Report, print_report, write_report

    tables = Tables(data, selection(arguments))
    report = Report(tables, arguments.format, arguments.by, arguments.sort, arguments.limit)
    try:
        if arguments.output is None:
            print_report(report)
        else:
            write_report(report, arguments.output)
    except UnknownColumnError as error:
        raise UsageError(str(error)) from error
    gc.freeze()  # spares a last search as Python exits
    return 0


COMMAND = Command(
    name="report",
    summary="show a saved profile as a table, or export it",
    usage="[PROFILE] [--by VIEW] [--format FORMAT] [-o FILE] [OPTIONS]",
    examples="""\
  stmtprof report --by function
  stmtprof report --function relax --sort line
  stmtprof report old.db --format csv -o old.csv""",
    add_arguments=_add_arguments,
    execute=_execute,
)
