"""Compiles test programs, once each."""

import fcntl
import hashlib
import subprocess
from pathlib import Path

from support.samples import Sample, stated_flags

COMPILERS = {".c": "gcc", ".cpp": "g++", ".f": "gfortran", ".f90": "gfortran"}


class Builder:
    """A cache of built programs that several processes may share. Tests must not change what it returns."""

    def __init__(self, directory):
        self._directory = directory

    def build(self, sample, *flags):
        """Returns the program made with -g and `flags` from a `Sample` or from the path of a source file.

        The sample's libraries are beside it, as libNAME.so, where the linker and `dlopen` find them.
        """
        if not isinstance(sample, Sample):
            sample = Sample(Path(sample))
        key = repr((sample.path, sample.main.read_bytes(), flags))
        directory = self._directory / hashlib.sha256(key.encode()).hexdigest()[:16]
        directory.mkdir(parents=True, exist_ok=True)
        program = directory / sample.path.stem
        with open(directory / ".lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not program.exists():
                for source in sample.libraries:
                    _compile(source, directory / f"lib{source.stem}.so", [*flags, "-shared", "-fPIC"])
                search = ["-L.", "-Wl,-rpath,$ORIGIN"] if sample.libraries else []
                _compile(sample.main, program, [*flags, *search])
        return program


def _compile(source, output, flags):
    command = [COMPILERS[source.suffix], "-g", *flags, source, "-o", output, *stated_flags(source)]
    result = subprocess.run(command, cwd=output.parent, capture_output=True, text=True)
    assert result.returncode == 0, f"{source} does not compile:\n{result.stderr}"
