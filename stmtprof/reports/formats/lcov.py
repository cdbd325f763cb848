"""A tracefile for lcov and genhtml."""

from collections import Counter
from collections.abc import Iterator

from stmtprof.analysis.coverage import Coverage, FileCoverage
from stmtprof.reports.report import Report
from stmtprof.reports.terminal import Screen


def render(report: Report) -> Iterator[str]:
    for file in Coverage(report.tables.facts).by_file():
        yield "\n".join(_records(file, report.screen)) + "\n"


def _records(file: FileCoverage, screen: Screen) -> Iterator[str]:
    yield f"TN:\nSF:{screen.printable(file.path)}"
    # A name ends at a comma, and lcov takes functions of one name, such as overloads, for one.
    uses = Counter(name for _, name, _ in file.functions)
    functions = [
        (line, screen.printable(name if uses[name] == 1 else f"{name}:{line}").replace(",", ";"), calls)
        for line, name, calls in file.functions
    ]
    yield from (f"FN:{line},{name}" for line, name, _ in functions)
    yield from (f"FNDA:{calls},{name}" for _, name, calls in functions)
    yield f"FNF:{len(functions)}\nFNH:{sum(calls > 0 for _, _, calls in functions)}"
    ran = {line for line, count in file.lines if count}
    for line, point, way, count in file.branches:
        yield f"BRDA:{line},{point},{way},{count if count or line in ran else '-'}"
    yield f"BRF:{len(file.branches)}\nBRH:{sum(count > 0 for *_, count in file.branches)}"
    yield from (f"DA:{line},{count}" for line, count in file.lines)
    yield f"LF:{len(file.lines)}\nLH:{len(ran)}\nend_of_record"
