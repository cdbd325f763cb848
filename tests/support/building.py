"""Compiles test programs, once each."""

import contextlib
import fcntl
import hashlib
from pathlib import Path

from support.samples import Sample, stated_flags
from support.targets import NATIVE, TARGETS, build_pascal_runtime, compile_in, pascal_command

COMPILERS = {".c": "gcc", ".cpp": "g++", ".f": "gfortran", ".f90": "gfortran"}


class Builder:
    """A cache of built programs that several processes may share. Tests must not change what it returns."""

    def __init__(self, directory):
        self._directory = directory

    def build(self, sample, *flags, target=None):
        """Returns the program made with -g and `flags` from a `Sample` or from the path of a source file.

        The sample's libraries are beside it, as libNAME.so or NAME.dll, where the linker and the loader find
        them. `target` is a key of TARGETS. A Pascal program's units are compiled into it.
        """
        if not isinstance(sample, Sample):
            sample = Sample(Path(sample))
        target = TARGETS[target] if target else NATIVE
        with self._locked(sample.path, sample.main.read_bytes(), flags, target) as directory:
            program = directory / target.program_name(sample.path.stem)
            if program.exists():
                return program
            # Beside a Pascal program are its units, which the compiler finds by itself.
            for source in sample.libraries if sample.main.suffix != ".pas" else ():
                self._compile(
                    target, source, directory / target.library_name(source.stem), flags, "-shared", "-fPIC"
                )
            search = ["-L.", "-Wl,-rpath,$ORIGIN"] if sample.libraries else []
            self._compile(target, sample.main, program, flags, *search)
        return program

    def _compile(self, target, source, output, flags, *linking):
        if source.suffix == ".pas":
            compiler = self.pascal(target.name) if target.is_windows else ["fpc"]
            own = [each for each in flags if not each.startswith("-Wl,")]
            compile_in(output.parent, *compiler, "-gw3", *own, "-FE.", f"-o{output}", source)
        else:
            # Wine would not find MinGW's own DLLs. But a C program may have to link with the sample's.
            is_static = target.is_windows and not (source.suffix == ".c" and linking)
            own = ["-static"] if is_static else target.flags
            command = [target.compiler(COMPILERS[source.suffix]), "-g", *flags, *linking, *own]
            compile_in(output.parent, *command, source, "-o", output, *stated_flags(source))

    def pascal(self, target, *runtime_flags):
        """The start of a command that compiles Pascal for "win64" or "win32"."""
        with self._locked("Free Pascal", target, runtime_flags) as directory:
            if not (directory / "system.ppu").exists():
                build_pascal_runtime(TARGETS[target], directory, *runtime_flags)
        return pascal_command(TARGETS[target], directory)

    @contextlib.contextmanager
    def _locked(self, *key):
        directory = self._directory / hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        directory.mkdir(parents=True, exist_ok=True)
        with open(directory / ".lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield directory
