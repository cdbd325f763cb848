"""The viewer's process: shows the view, or else passes bytes between the terminal and the program."""

import os
import select
import signal
import termios
import time
import traceback
import tty
from contextlib import suppress
from multiprocessing.connection import Connection

from stmtprof.cli.live.terminal import KEYBOARD, Terminal
from stmtprof.reports.live.view import View

# What it may tell the recorder.
ENOUGH = "enough"
LINGERING = "lingering"

_SHOW_KEY = b"\x1d"  # Ctrl-]
_TICK_SECONDS = 0.25  # between looks at the window's size, and at least between drawings for new output
_MOST_HELD_BYTES = 16 << 20
_READ_BYTES = 1 << 16
_FEW_BYTES, _GATHERING_SECONDS = 2048, 0.002
_PSEUDO_TERMINAL_BYTES = 1 << 18  # more than the kernel holds in one
# It ends when the recorder does, and the signals that the whole job gets are for that and for the program.
_IGNORED = ("INT", "QUIT", "TERM", "HUP", "USR1", "USR2", "TSTP", "TTOU", "TTIN", "WINCH")


def run_viewer(terminal: int, master: int, recorder: Connection, title: str, may_end_recording: bool) -> None:
    for name in _IGNORED:
        signal.signal(signal.Signals[f"SIG{name}"], signal.SIG_IGN)
    for stream in range(3):
        os.dup2(terminal, stream)
    viewer = _Viewer(master, recorder, title, may_end_recording)
    try:
        try:
            viewer.follow_recording()
        finally:
            viewer.hand_back()
    except (OSError, termios.error):
        return  # the terminal has gone
    except Exception:
        traceback.print_exc()  # a bug in the view is no reason to cut the program off
    viewer.linger()


class _Viewer:
    def __init__(self, master: int, recorder: Connection, title: str, may_end_recording: bool) -> None:
        self._master, self._recorder, self._may_end_recording = master, recorder, may_end_recording
        self._terminal = Terminal()
        self._view = View(title, "detach" if may_end_recording else "hide (Ctrl-] shows)")
        self._wants_view: bool | None = None  # None until there is something to show
        self._next_drawing: float | None = None
        self._held = bytearray()  # output that waits for the view to be hidden
        self._typed = b""  # input that the program has had no room for
        self._has_writers = True
        self._size = termios.tcgetwinsize(master)
        os.set_blocking(master, False)

    def follow_recording(self) -> None:
        while True:
            if not self._terminal.is_taken:
                self._terminal.take()
                self._draw_within(0)
            self._follow_size()
            self._refresh()
            sources = [self._recorder.fileno()]
            sources += [self._master] if self._has_writers else []
            sources += [KEYBOARD] if self._terminal.is_taken else []
            ready, room, _ = select.select(sources, [self._master] if self._typed else [], [], _TICK_SECONDS)
            if self._master in ready:
                self._take_output()
            if room:
                with suppress(BlockingIOError):
                    self._typed = self._typed[os.write(self._master, self._typed) :]
            if KEYBOARD in ready:
                self._take_keys() if self._terminal.is_showing else self._take_typing()
            if self._recorder.fileno() in ready and not self._take_snapshot():
                return

    def hand_back(self) -> None:
        """Leaves the terminal as it was found, with all output so far on it."""
        drained = 0
        while drained < _PSEUDO_TERMINAL_BYTES and (output := self._read()):
            self._held += output
            drained += len(output)
        self._terminal.release(last_output=bytes(self._held))

    def linger(self) -> None:
        """Processes that outlive the recording may still print, and would fail if nobody read that."""
        if self._has_writers:
            with suppress(OSError), self._recorder:
                self._recorder.send(LINGERING)
            mode = termios.tcgetattr(self._master)
            mode[tty.OFLAG] &= ~termios.OPOST  # the terminal is translating again
            termios.tcsetattr(self._master, termios.TCSANOW, mode)
            os.set_blocking(self._master, True)
            while output := self._read():
                self._terminal.write(output)

    def _refresh(self) -> None:
        if not (self._wants_view and self._terminal.is_taken):
            self._show_output(len(self._held))
            return
        if len(self._held) > _MOST_HELD_BYTES:
            # Whole lines, lest a character or a control sequence be cut in two.
            self._show_output(self._held.rfind(b"\n") + 1 or len(self._held))
            self._draw_within(0)
        if self._next_drawing is not None and time.monotonic() >= self._next_drawing:
            self._next_drawing = None
            self._terminal.draw(self._view)

    def _draw_within(self, seconds: float) -> None:
        due = time.monotonic() + seconds
        self._next_drawing = min(due, self._next_drawing or due)

    def _show_output(self, size: int) -> None:
        self._terminal.hide()
        self._terminal.write(bytes(self._held[:size]))
        del self._held[:size]

    def _follow_size(self) -> None:
        if (size := termios.tcgetwinsize(KEYBOARD)) != self._size:
            self._size = size
            termios.tcsetwinsize(self._master, size)
            os.killpg(0, signal.SIGWINCH)  # the terminal's own came before the program could see the new size
            self._draw_within(0)

    def _read(self) -> bytes:
        try:
            return os.read(self._master, _READ_BYTES)
        except BlockingIOError:
            return b""
        except OSError:  # how Linux says that the other side is closed
            self._has_writers, self._typed = False, b""
            return b""

    def _take_output(self) -> None:
        output = self._read()
        self._held += output
        self._view.add_output(output)
        self._draw_within(_TICK_SECONDS)
        if len(output) < _FEW_BYTES:
            time.sleep(_GATHERING_SECONDS)  # waking for each line of a chatty program would take a core

    def _take_snapshot(self) -> bool:
        """False once the recording is over."""
        try:
            snapshot = self._recorder.recv()
        except (EOFError, OSError):
            return False
        if snapshot is None:
            return False
        self._view.update(snapshot)
        self._wants_view = self._wants_view is not False
        self._draw_within(0)
        return True

    def _take_keys(self) -> None:
        while self._wants_view and (key := self._terminal.key()) is not None:
            if key.encode() == self._terminal.suspend_key:
                self._suspend()
                break
            if key == "q":
                self._wants_view = False
                if self._may_end_recording:
                    self._recorder.send(ENOUGH)
            self._view.press(key)
        self._draw_within(0)

    def _take_typing(self) -> None:
        """A byte at a time: what follows one of our own keys is not for the program."""
        typed = os.read(KEYBOARD, 1)
        if not typed:
            raise OSError("the terminal has hung up")
        if typed == _SHOW_KEY:
            self._wants_view = True
            self._draw_within(0)
        elif typed == self._terminal.suspend_key:
            self._suspend()
        elif self._has_writers:
            self._typed += typed

    def _suspend(self) -> None:
        self._terminal.release(last_output=bytes(self._held))
        self._held.clear()
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.killpg(0, signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, signal.SIG_IGN)
