"""`--fail-under`."""

from argparse import ArgumentParser
from fractions import Fraction
from typing import TYPE_CHECKING

from stmtprof.cli.arguments import percentage
from stmtprof.reports.numbers import coverage_percent
from stmtprof.reports.terminal import tell

if TYPE_CHECKING:
    from stmtprof.analysis.tables import Tables

_MISSED = 3


def add_fail_under(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--fail-under",
        metavar="PERCENT",
        type=percentage,
        help=f"exit with status {_MISSED} if a smaller share of the statements ran",
    )


def coverage_status(tables: "Tables", threshold: float | None) -> int:
    """The exit status, with a message if the threshold was missed."""
    from stmtprof.analysis.coverage import totals

    if threshold is None:
        return 0
    share = totals(tables.unordered("coverage")).statements
    if Fraction(100 * share.reached, share.of) >= Fraction(str(threshold)):  # as floats, 29/100 < 29%
        return 0
    tell(
        f"stmtprof: {coverage_percent(*share)} of the statements ran ({share.reached:,} of {share.of:,}), "
        f"which is under {threshold:g}%."
    )
    return _MISSED
