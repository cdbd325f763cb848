"""One page that needs nothing else: the tables and sources as data, and the scripts that draw them."""

import base64
import hashlib
from collections.abc import Iterator
from importlib.resources import files
from string import Template

from stmtprof.reports.page.content import content
from stmtprof.reports.report import Report

# They become one script, in which each may use what those before it define.
_SCRIPTS = (
    "elements",
    "numbers",
    "profile",
    "table",
    "columns",
    "syntax",
    "source",
    "flame",
    "pages",
    "main",
)


def render(report: Report) -> Iterator[str]:
    style = _read("page.css")
    script = "\n".join(_read(f"scripts/{name}.js") for name in _SCRIPTS)
    yield Template(_read("page.html")).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        # Without a "<", nothing in it can end its element or open a comment.
        content=content(report.tables, report.view).replace("<", "\\u003c"),
    )


def _read(name: str) -> str:
    return files("stmtprof.reports.page").joinpath(name).read_text(encoding="ascii")


def _hash(text: str) -> str:
    """How the page's security policy names the only style and script that it allows."""
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
