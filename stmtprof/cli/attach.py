"""`stmtprof attach`."""

from argparse import ArgumentParser, Namespace

from stmtprof.cli.arguments import positive_number, seconds
from stmtprof.cli.command import Command
from stmtprof.cli.recording import add_recording_arguments, options, present, watching
from stmtprof.pipeline import attach_and_save


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("pid", metavar="PID", type=positive_number, help="the process")
    parser.add_argument(
        "--for",
        dest="seconds",
        metavar="SECONDS",
        type=seconds,
        help="leave after this long (default: at Ctrl-C, or when the process ends)",
    )
    add_recording_arguments(parser)


def _execute(arguments: Namespace) -> int:
    with watching(arguments, options(arguments), f"process {arguments.pid}", arguments.pid) as chosen:
        data, outputs = attach_and_save(
            arguments.pid, arguments.seconds, chosen, arguments.output, arguments.csv
        )
    present(data, outputs, arguments)
    return 0


COMMAND = Command(
    name="attach",
    summary="profile a running process, and leave it as it was found",
    usage="[OPTIONS] PID [--for SECONDS]",
    examples="""\
  stmtprof attach 4711 --for 10
  stmtprof attach --file 'parser*.c' -o parser.db 4711""",
    add_arguments=_add_arguments,
    execute=_execute,
)
