"""Finds the code for a `LOCATION [if EXPR]` that the user wrote."""

import difflib
import glob
import re
from dataclasses import dataclass

from stmtprof.breakpoints.binary import Binary
from stmtprof.breakpoints.drafting import make_plan
from stmtprof.breakpoints.outline import Outline
from stmtprof.breakpoints.plan import Plan
from stmtprof.breakpoints.readings.reading import Reading
from stmtprof.errors import Error
from stmtprof.selection import Selection

_FORM = re.compile(r"\s*(?P<place>\S.*?)(?:\s+if\b\s*(?P<condition>.*?))?\s*", re.DOTALL)
_FILE_AND_LINE = re.compile(r"(.+):(\d+)")


@dataclass(frozen=True, slots=True)
class Location:
    text: str
    condition: str | None
    language: str
    # For each breakpoint, where the hit begins. A function's arguments can be read only after its prologue,
    # but the call begins at its entry.
    addresses: dict[int, int]


def split_location(text: str) -> tuple[str, str | None]:
    """The place and the condition."""
    form = _FORM.fullmatch(text)
    if form is None or form["condition"] == "":
        raise Error(f"'{text}' is not a location.\nWrite FILE:LINE or a function, then perhaps: if CONDITION")
    return form["place"], form["condition"]


def find_location(binary: Binary, outline: Outline, text: str) -> Location:
    place, condition = split_location(text)
    if file_and_line := _FILE_AND_LINE.fullmatch(place):
        statements = _statements_on(outline, file_and_line[1], int(file_and_line[2]))
        functions = {outline.statements[each].function for each in statements}
        addresses = _line_addresses(_plan(binary, outline, functions), statements)
    else:
        functions = _functions_named(outline, place)
        plan = _plan(binary, outline, functions)
        entries = [body.entry for body in outline.bodies if body.function in functions and body.is_call]
        addresses = {_after_prologue(plan, entry): entry for entry in entries}
    if not addresses:
        raise Error(
            f"{place} has no code of its own in {binary.path}.\nChoose another place, or build with -O0."
        )
    return Location(text, condition, outline.functions[min(functions)].language, addresses)


def _plan(binary: Binary, outline: Outline, functions: set[int]) -> Plan:
    names = tuple(glob.escape(outline.functions[each].name) for each in functions)
    return make_plan(binary, outline, Selection(functions=names))


def _functions_named(outline: Outline, name: str) -> set[int]:
    wanted = Selection(functions=(glob.escape(name),))
    functions = outline.functions
    found = {
        index for index, each in enumerate(functions) if wanted.includes_function(each.name, each.language)
    }
    if not found:
        near = difflib.get_close_matches(name, {each.name for each in functions})
        remedy = (
            f"Did you mean {', '.join(near)}?" if near else "Name a function of the program, or FILE:LINE."
        )
        raise Error(f"The program has no function {name}.\n{remedy}")
    return found


def _statements_on(outline: Outline, name: str, line: int) -> set[int]:
    files = set(filter(Selection(files=(glob.escape(name),)).includes_file, outline.sources))
    if len(files) > 1:
        raise Error(f"{name} could be {' or '.join(sorted(files))}.\nGive more of its path.")
    if not files:
        raise Error(
            f"The program has no code from a file {name}.\nCheck the name; its directory may be left out."
        )
    in_file = {index: each for index, each in enumerate(outline.statements) if each.file in files}
    found = {index for index, each in in_file.items() if each.line <= line <= each.last_line}
    if not found:
        nearest = min(
            (each.line for each in in_file.values()), key=lambda other: abs(other - line), default=1
        )
        raise Error(f"{name}:{line} has no code.\nThe nearest line that has is {nearest}.")
    return found


def _line_addresses(plan: Plan, statements: set[int]) -> dict[int, int]:
    addresses = {}
    for entry, graph in plan.graphs.items():
        reading = Reading(plan, graph)
        marks = [mark for mark in reading.marks if mark.statement in statements]
        # A loop's variable has no value yet where the loop is set up, so a header stands for its test.
        tests = [mark for mark in marks if mark.except_from and mark.block in reading.shape.cycles]
        for mark in tests or marks:
            addresses[_after_prologue(plan, entry) if mark.address == entry else mark.address] = mark.address
    return addresses


def _after_prologue(plan: Plan, entry: int) -> int:
    body, rows = plan.body_at(entry), plan.outline.rows.address
    following = int(rows.searchsorted(entry, "right"))
    if body is None or plan.outline.functions[body.function].optimised or following == len(rows):
        return entry
    return int(rows[following]) if plan.body_at(int(rows[following])) is body else entry
