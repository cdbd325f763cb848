"""Tells the statements of one line apart, and gives each the count that was taken at its columns."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise
from typing import NamedTuple

_STRINGS = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_C_NOT_CODE = re.compile(rf"{_STRINGS}|/\*.*?(?:\*/|$)|//.*")
_FORTRAN_NOT_CODE = re.compile(r""""[^"]*"|'[^']*'|!.*""")
_TOKENS = re.compile(r"\b(?:if|for|while|switch)\s*\(|[();{}]", re.IGNORECASE)
_START = re.compile(r"[^\s;{}]")
_THEN = re.compile(r"then\s*(?:;|$)", re.IGNORECASE)
_CONDITIONAL_OPERATOR = re.compile(r"&&|\|\||\?")
_DO = re.compile(r"\bdo\b", re.IGNORECASE)


class Part(NamedTuple):
    column: int  # from 1
    times: int
    text: str


def c_parts(text: str, counts: Mapping[int, int]) -> list[Part]:
    return _parts(text, _blanked(_C_NOT_CODE, text), _by_character(text, counts)) if counts else []


def fortran_parts(text: str, counts: Mapping[int, int], count: int, guarded: int | None) -> list[Part]:
    """`count` is the line's. `guarded` is how often a branch of it led to more of the same line."""
    code, counts = _blanked(_FORTRAN_NOT_CODE, text), _by_character(text, counts)
    starts = sorted(set(_starts(code)))
    # The counts at columns include the trips of an array statement's hidden loop, so they come second.
    if ";" not in code:
        counts = (
            {}
            if guarded is None
            else dict(zip((start + 1 for start in starts), (count, guarded), strict=False))
        )
    elif not _DO.search(code):
        counts = {column: each for column, each in counts.items() if each <= count}
        counts |= {start + 1: count for start in starts[:1]}
    last = len(code.rstrip())  # gfortran names the end of a statement, which may be that of its comment
    return _parts(
        text, code, {min(column, last): counts[column] for column in sorted(counts, key=counts.__getitem__)}
    )


def _by_character(text: str, counts: Mapping[int, int]) -> Mapping[int, int]:
    """Compilers count columns in bytes. A character that could not be decoded was one, as in Latin-1."""
    if text.isascii():
        return counts
    ends = list(
        accumulate(
            1 if each == "\N{REPLACEMENT CHARACTER}" else len(each.encode(errors="replace")) for each in text
        )
    )
    return {bisect_left(ends, column) + 1: count for column, count in counts.items()}


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """With zeros for strings and blanks for comments, so that the columns stay."""
    return pattern.sub(lambda match: ("0" if match[0][0] in "'\"" else " ") * len(match[0]), text)


def _parts(text: str, code: str, counts: Mapping[int, int]) -> list[Part]:
    """A statement without a count of its own ran with the one before it, and stays with it."""
    found: list[tuple[int, int]] = []
    for start, end in pairwise([*sorted(set(_starts(code))), len(code)]):
        # What follows && or ? runs less often than its statement.
        operator = _CONDITIONAL_OPERATOR.search(code, start, end)
        own = [n for column, n in counts.items() if start < column <= (operator.start() if operator else end)]
        if own:
            found.append((start, max(own)))
    if len(found) < 2:
        return []
    ends = [start for start, _ in found[1:]] + [len(code.rstrip())]
    return [
        Part(start + 1, count, text[start:end].strip())
        for (start, count), end in zip(found, ends, strict=True)
    ]


def _starts(code: str) -> Iterator[int]:
    headers: list[bool] = []  # for each open parenthesis, whether a controlled statement follows it
    ends = [0]
    for token in _TOKENS.finditer(code):
        if token[0].endswith("("):
            headers.append(token[0] != "(")
        elif token[0] == ")":
            if headers and headers.pop() and not headers:
                ends.append(token.end())
        elif not headers and token[0] in ";{}":
            ends.append(token.end())
    for end in ends:
        if (start := _START.search(code, end)) and not _THEN.match(code, start.start()):
            yield start.start()
