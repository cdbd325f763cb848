"""The one screen that follows a run."""

import shlex

from stmtprof.analysis.tables import Tables
from stmtprof.profile.outputs import DEFAULT_PROFILE
from stmtprof.reports.columns import columns_for
from stmtprof.reports.layout import lay_out, wrap
from stmtprof.reports.notes import headline, notes
from stmtprof.reports.terminal import Screen, display_width

_LINES = 23  # and the prompt makes 24
_MOST_ROWS = 10
_FEWEST_ROWS = 3
_MOST_NOTES_OF_A_KIND = 3


def summary(tables: Tables, saved_as: str, screen: Screen) -> str:
    timing = tables.facts.timing
    top = tables.ordered("statement", limit=_MOST_ROWS)
    top = top[(top["status"] == "ran") | (top["self_seconds"] > 0)]
    head = [*wrap([headline(tables)], screen), ""]
    closing = _closing(saved_as, top["function"].iloc[0] if len(top) else None, screen)
    foot = ["", *wrap(notes(tables, _MOST_NOTES_OF_A_KIND), screen), *closing]
    room = max(_LINES - len(head) - len(foot) - 1, _FEWEST_ROWS)
    rows = lay_out(columns_for("statement", top.head(room), timing), screen)
    return "\n".join([*head, *(rows or ["No profiled statement ran."]), *foot])


def _closing(saved_as: str, hottest: str | None, screen: Screen) -> list[str]:
    words = ["stmtprof", "report"]
    if saved_as != DEFAULT_PROFILE:
        words.append(f"./{saved_as}" if saved_as.startswith("-") else saved_as)
    saved = screen.printable(f"Saved {saved_as}.")
    hint = screen.printable(f"Next: {shlex.join(words)}")
    if hottest is not None:
        closer = screen.printable(f"{hint} --function {shlex.quote(hottest)}")
        hint = closer if display_width(closer) <= screen.width else hint
    # Never wrapped or cut, since they are there to be copied.
    return [f"{saved} {hint}"] if display_width(f"{saved} {hint}") <= screen.width else [saved, hint]
