"""What a condition's text must satisfy before any debugger sees it."""

import re

from stmtprof.errors import Error

_LITERAL = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_CHANGES = {
    "pascal": re.compile(r":="),
    "fortran": re.compile(r"(?<![=<>/!])=(?!=)"),
}
_CHANGES_IN_C = re.compile(r"(?<![=<>!])=(?!=)|<<=|>>=|\+\+|--")


def check(condition: str, language: str) -> None:
    if not condition.strip() or not condition.replace("\t", " ").isprintable():
        raise Error("It is not one line of text.")
    # A debugger would carry out `step = 100`, the commonest slip, at every hit.
    if _CHANGES.get(language, _CHANGES_IN_C).search(_LITERAL.sub("", condition)):
        raise Error(f"It would change a variable; {'=' if language == 'pascal' else '=='} compares.")


def unusable(condition: str, reason: str) -> Error:
    return Error(
        f"Cannot use the condition {condition!r}. {' '.join(reason.split())}\n"
        "Write one expression in the program's language, of variables that are in scope there."
    )
