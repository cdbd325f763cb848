"""The recorder's side: starts the viewer, lends the program a pseudo-terminal, and passes snapshots on."""

import curses
import os
import signal
import stat
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from threading import Thread

from stmtprof.cli.live.viewer import LINGERING, run_viewer
from stmtprof.errors import Error
from stmtprof.profile.snapshot import Snapshot, Watcher

_STREAMS = {0: "stdin", 1: "stdout", 2: "stderr"}


@contextmanager
def live_view(title: str, attached_to: int | None) -> Iterator[Watcher]:
    """Meanwhile the standard streams that were the terminal are a pseudo-terminal, for the program."""
    streams = list(filter(_is_our_terminal, _STREAMS))
    _check(streams, attached_to)
    terminal = os.open("/dev/tty", os.O_RDWR)
    master, slave = os.openpty()
    termios.tcsetattr(slave, termios.TCSANOW, termios.tcgetattr(terminal))
    termios.tcsetwinsize(slave, termios.tcgetwinsize(terminal))
    ours, theirs = Pipe()
    if (viewer := os.fork()) == 0:
        try:
            ours.close()
            os.close(slave)
            run_viewer(terminal, master, theirs, title, may_end_recording=attached_to is not None)
        finally:
            os._exit(0)
    theirs.close()
    originals = {stream: os.dup(stream) for stream in streams}
    for stream in streams:
        os.dup2(slave, stream)
    for descriptor in (terminal, master, slave):
        os.close(descriptor)
    feed = _Feed(ours, listens=attached_to is not None)
    try:
        yield feed
    finally:
        for stream, original in originals.items():
            os.dup2(original, stream)
            os.close(original)
        if feed.finish():
            with suppress(ChildProcessError):  # with SIGCHLD ignored, there is nothing to reap
                os.waitpid(viewer, 0)


class _Feed:
    """Sends from a thread, because the viewer stops reading whenever the terminal does."""

    def __init__(self, connection: Connection, listens: bool) -> None:
        self._connection, self._listens = connection, listens
        self._queue: SimpleQueue[Snapshot | None] = SimpleQueue()
        self._sender = Thread(target=self._send, daemon=True)

    def show(self, snapshot: Snapshot | None) -> None:
        self._queue.put(snapshot)
        if self._sender.ident is None:  # no sooner, so that the program is forked without it
            self._sender.start()

    def has_seen_enough(self) -> bool:
        return self._listens and self._connection.poll()

    def finish(self) -> bool:
        """Waits until the terminal is as it was. Returns whether the viewer has ended."""
        self.show(None)
        self._sender.join()
        with self._connection, suppress(EOFError, OSError):
            while self._connection.recv() != LINGERING:
                pass
            return False
        return True

    def _send(self) -> None:
        # A signal taken by this thread would not wake the recorder.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        while True:
            snapshot = self._queue.get()
            with suppress(OSError):  # the recording goes on without a viewer
                self._connection.send(snapshot)
            if snapshot is None:
                return


def _is_our_terminal(descriptor: int) -> bool:
    try:
        return os.tcgetpgrp(descriptor) == os.getpgrp()
    except OSError:
        return False


def _check(streams: list[int], attached_to: int | None) -> None:
    if not streams:
        raise Error(
            "--live needs a terminal, and this is not running in the foreground of one.\n"
            "Run it in a terminal (ssh -t for another machine), or leave --live out."
        )
    try:
        curses.setupterm(fd=streams[0])
        can_draw = curses.tigetstr("cup") is not None
    except curses.error:
        can_draw = False
    if not can_draw:
        raise Error(
            f"--live cannot draw on a terminal of type '{os.environ.get('TERM', '')}'.\n"
            "Set TERM to a type such as xterm, or leave --live out."
        )
    for stream in (1, 2):
        if attached_to is None and stat.S_ISFIFO(_status(stream).st_mode):
            raise Error(
                f"{_STREAMS[stream]} is a pipe, and the live view would wipe out what its reader prints.\n"
                "Redirect it to a file, or leave --live out."
            )
        if (
            attached_to
            and _status(f"/proc/{attached_to}/fd/{stream}").st_rdev == os.fstat(streams[0]).st_rdev
        ):
            raise Error(
                f"Process {attached_to} prints on this terminal, and the live view would wipe that out.\n"
                "Attach from another terminal, or leave --live out."
            )


def _status(file: int | str) -> os.stat_result:
    """What cannot be looked at is neither a pipe nor a terminal. If it matters, the recorder will say why."""
    try:
        return os.stat(file)
    except OSError:
        return os.stat("/")
