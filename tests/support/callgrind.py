"""How often each instruction ran, by Valgrind's callgrind: an arbiter between stmtprof and gcov."""

import os
from collections import Counter, defaultdict

from support.running import run

_PLAIN = ["--dump-instr=yes", "--compress-pos=no", "--compress-strings=no", "--skip-plt=no"]


def instruction_counts(command, directory):
    """{(file, line): {address: executions}}, which is empty for a line that never ran."""
    output = directory / "callgrind.out"
    run(["valgrind", "--tool=callgrind", f"--callgrind-out-file={output}", *_PLAIN, *command], cwd=directory)
    counts, file = defaultdict(Counter), None
    lines = iter(output.read_text().splitlines())
    for text in lines:
        if text.startswith(("fl=", "fi=", "fe=")):
            file = os.path.normpath(text[3:])
        elif text.startswith("calls="):
            next(lines)  # the cost of the callee
        elif text.startswith("0x"):
            address, line, executions = text.split()
            counts[file, int(line)][address] += int(executions)
    return counts
