"""The time of the untouched program by source line, as `perf` has it. No code of ours takes part."""

import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

from tools import Tool

Line = tuple[str, int]  # the file's last name, and the line

# With stacks, since a statement's time includes the libraries that it calls.
_RECORD = Tool(
    "perf",
    ("perf", "record", "--quiet", "--event=cpu-clock", "--call-graph=dwarf,2048", "--output=perf.data", "--"),
)
_FRAME = re.compile(r"^\s*([0-9a-f]+) \((.*)\)$", re.MULTILINE)


def perf_samples(command: list[str], directory: Path) -> Counter[Line]:
    program = os.path.realpath(shutil.which(command[0]) or command[0])
    _RECORD.time(command, directory)
    script = _output("perf", "script", f"--input={directory / 'perf.data'}", "--fields=ip,dso", "--no-inline")
    offsets: Counter[int] = Counter()
    for stack in script.split("\n\n"):
        frames = (int(offset, 16) for offset, binary in _FRAME.findall(stack) if binary == program)
        if (innermost := next(frames, None)) is not None:
            offsets[innermost] += 1

    code = re.search(r"LOAD +(\S+) (\S+) .* R E ", _output("readelf", "--wide", "--segments", program))
    assert code
    shift = int(code[2], 16) - int(code[1], 16)
    places = _output(
        "llvm-addr2line", "--basenames", "--exe", program, *(hex(each + shift) for each in offsets)
    )
    samples: Counter[Line] = Counter()
    for place, count in zip(places.splitlines(), offsets.values(), strict=True):
        if found := re.match(r"(.+):([1-9]\d*)", place):
            samples[found[1], int(found[2])] += count
    return samples


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
