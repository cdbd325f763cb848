"""Runs programs alone and under the `stmtprof` command."""

import contextlib
import csv
import io
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import stmtprof
from support.samples import line_of
from stmtprof.profile import store

BACKENDS = ("gdb", "lldb")
ENGINES = ("stop", "jump")
STMTPROF = Path(sys.executable).with_name("stmtprof")


def run(command, *, stdin=b"", **options):
    """Returns a CompletedProcess with bytes, once all that the command started have closed their output."""
    command = [str(word) for word in command]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, process_group=0, **pipes, **options) as process:
        try:
            stdout, stderr = process.communicate(stdin)
        except BaseException:
            # A test that times out must not leave a debugger and a stopped program behind.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def run_stmtprof(*arguments, **options):
    return run([STMTPROF, *arguments], **options)


@dataclass
class Recording:
    """What one `stmtprof run` printed, returned and saved."""

    process: subprocess.CompletedProcess
    path: Path

    @cached_property
    def profile(self):
        return stmtprof.load(self.path)

    @cached_property
    def data(self):
        return store.load(self.path)

    def statement(self, source, text):
        """The row of the statement table for the one line of `source` that holds `text`."""
        statements = self.profile.statements
        found = statements[
            (statements["file"] == str(source)) & (statements["line"] == line_of(source, text))
        ]
        assert len(found) == 1
        return found.iloc[0]

    def report(self, view):
        """The rows of `stmtprof report --by VIEW`, as dictionaries of text."""
        result = run_stmtprof("report", self.path, "--by", view, "--format", "csv")
        assert result.returncode == 0, result.stderr.decode()
        return list(csv.DictReader(io.StringIO(result.stdout.decode(), newline="")))

    def assert_behaved_like(self, native, *, compare_stderr=True):
        stderr = self.process.stderr.decode(errors="replace")
        shell_status = native.returncode if native.returncode >= 0 else 128 - native.returncode
        assert self.process.returncode == shell_status, stderr
        assert self.process.stdout == native.stdout, stderr
        if compare_stderr:
            # stmtprof's own notes and summary are on stderr too.
            assert native.stderr in self.process.stderr
        assert self.profile.exit_status == native.returncode


def record(command, directory, *options, backend=None, engine=None, under=(), **run_options):
    """Profiles `command` with `directory` as its working directory, which also gets the profile.

    `under` is a command that runs stmtprof itself.
    """
    name = "-".join(filter(None, ["profile", backend, engine])) + ".db"
    options = [*options, "-o", name]
    if backend:
        options += ["--backend", backend]
    if engine:
        options += ["--engine", engine]
    process = run([*under, STMTPROF, "run", *options, "--", *command], cwd=directory, **run_options)
    assert (directory / name).exists(), f"no profile was saved:\n{process.stderr.decode(errors='replace')}"
    return Recording(process, directory / name)


@contextlib.contextmanager
def conversing(command, **options):
    """A process in a group of its own, with text pipes, which does not outlive the block."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [str(word) for word in command]
    with subprocess.Popen(command, process_group=0, text=True, bufsize=1, **pipes, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
