"""Finds the samples and reads what their comments state. samples/README.md gives the notation."""

import re
import shlex
import signal
from dataclasses import dataclass, field
from pathlib import Path

from support import CHECKOUT

SAMPLES = CHECKOUT / "samples"
PROGRAMS = CHECKOUT / "tests" / "programs"  # those that state no answers, since they vary or need a driver
SUFFIXES = (".c", ".cpp", ".f", ".f90")

_SETTING = re.compile(r"^(?://|!|C) +(flags|exit|optimised|stderr): (.+)$", re.MULTILINE)
_ANSWERS = re.compile(r"(?://|!) ((?:count|calls|loop|branches|fault)\b.*)$")


@dataclass
class Answers:
    """Keyed by (file, line), where the file is an absolute path as in stmtprof's tables."""

    counts: dict = field(default_factory=dict)
    calls: dict = field(default_factory=dict)
    call_sites: dict = field(default_factory=dict)  # (file, line, callee) -> calls
    loops: dict = field(default_factory=dict)  # -> (entries, trips)
    branches: dict = field(default_factory=dict)  # -> for each decision, the counts of its ways
    counts_in_children: dict = field(default_factory=dict)  # the part of `counts` from forked children
    fault: tuple | None = None


@dataclass(frozen=True)
class Sample:
    """One source file, or a directory in which `main` is the program and each other source a library."""

    path: Path

    @classmethod
    def named(cls, name):
        """`name` is relative to samples/, such as "c/loops.c"."""
        return cls(SAMPLES / name)

    def __str__(self):
        return f"{self.path.parent.name}/{self.path.name}"

    @property
    def main(self):
        return next(self.path.glob("main.*")) if self.path.is_dir() else self.path

    @property
    def libraries(self):
        return sorted(set(self.path.iterdir()) - {self.main}) if self.path.is_dir() else []

    @property
    def exit_status(self):
        """-N for signal N."""
        stated = _setting(self.main, "exit") or "0"
        return -signal.Signals[stated] if stated.startswith("SIG") else int(stated)

    @property
    def calls_hold_when_optimised(self):
        return _setting(self.main, "optimised") == "calls"

    @property
    def stderr_varies(self):
        return _setting(self.main, "stderr") == "varies"

    @property
    def answers(self):
        return answers_in([self.main, *self.libraries])


def answers_in(sources):
    answers = Answers()
    for source in sources:
        for number, text in enumerate(source.read_text().splitlines(), start=1):
            if comment := _ANSWERS.search(text):
                for clause in comment[1].split(";"):
                    _add_answer(answers, (str(source), number), clause.strip())
    return answers


def samples_in(*directories):
    found = [
        Sample(path)
        for directory in directories
        for path in sorted((SAMPLES / directory).iterdir())
        if path.suffix in SUFFIXES or any(path.glob("main.*"))
    ]
    assert found, f"no samples in {directories}"
    return found


def stated_flags(source):
    return shlex.split(_setting(source, "flags"))


def line_of(source, text):
    """The number of the only line that holds `text`, so that no test has to spell out a line number."""
    lines = Path(source).read_text().splitlines()
    numbers = [number for number, line in enumerate(lines, start=1) if text in line]
    assert len(numbers) == 1, f"{text!r} is on {len(numbers)} lines of {source}"
    return numbers[0]


def _setting(source, name):
    return dict(_SETTING.findall(source.read_text(errors="replace"))).get(name, "")


def _add_answer(answers, place, clause):
    if match := re.fullmatch(r"count: (\d+)(?:, (\d+) in children)?", clause):
        answers.counts[place] = int(match[1])
        if match[2]:
            answers.counts_in_children[place] = int(match[2])
    elif match := re.fullmatch(r"calls: (\d+)", clause):
        answers.calls[place] = int(match[1])
    elif match := re.fullmatch(r"calls (\S+): (\d+)", clause):
        answers.call_sites[*place, match[1]] = int(match[2])
    elif match := re.fullmatch(r"loop: (\d+) entries, (\d+) trips", clause):
        answers.loops[place] = (int(match[1]), int(match[2]))
    elif match := re.fullmatch(r"branches: (?:none|([\d ,]+))", clause):
        points = match[1].split(",") if match[1] else []
        answers.branches[place] = [list(map(int, point.split())) for point in points]
    elif clause == "fault":
        answers.fault = place
    else:
        # A misspelt answer would otherwise be one that is never checked.
        raise ValueError(f"{place[0]}:{place[1]}: cannot read the answer {clause!r}")
