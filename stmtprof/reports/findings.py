"""What `doctor` found, as a table."""

import textwrap
from collections.abc import Sequence

from tabulate import tabulate

from stmtprof.reports.terminal import Screen

_NARROWEST_DETAIL = 30


def findings_table(findings: Sequence[tuple[str, bool, str]], screen: Screen) -> str:
    """Each finding is a subject, whether it works, and its version or the remedy."""
    used = max(len(subject) for subject, _, _ in findings) + len("  yes  ")
    width = max(screen.width - used, _NARROWEST_DETAIL)
    rows = [
        (screen.printable(subject), "yes" if works else "no", _wrapped(detail, width, screen))
        for subject, works, detail in findings
    ]
    return tabulate(rows, tablefmt="plain", disable_numparse=True)


def _wrapped(detail: str, width: int, screen: Screen) -> str:
    lines = map(screen.printable, detail.split("\n"))
    return "\n".join(
        textwrap.fill(line, width, break_on_hyphens=False, break_long_words=False) for line in lines
    )
