"""Text as a cell of CSV: RFC 4180, and safe to open in a spreadsheet."""

import re

_NEEDS_GUARD = ("=", "+", "-", "@", "'", "\t", "\r")
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')


def csv_cell(text: str) -> str:
    if text.startswith(_NEEDS_GUARD):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
