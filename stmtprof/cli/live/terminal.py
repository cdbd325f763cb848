"""The user's terminal: as it was found, or taken so that bytes pass untouched, or showing the view."""

import curses
import locale
import os
import termios
import tty
from contextlib import suppress
from typing import Any

from stmtprof.reports.live.view import Style, View
from stmtprof.reports.terminal import Screen, display_width

KEYBOARD, _DISPLAY = 0, 1  # where curses expects them
_ESCAPE_MILLISECONDS = 50
_STYLES = {
    Style.PLAIN: curses.A_NORMAL,
    Style.BOLD: curses.A_BOLD,
    Style.FAINT: curses.A_DIM,
    Style.CHOSEN: curses.A_REVERSE,
}
_KEYS = {
    **dict.fromkeys([curses.KEY_UP, ord("k")], "up"),
    **dict.fromkeys([curses.KEY_DOWN, ord("j")], "down"),
    **dict.fromkeys([curses.KEY_ENTER, curses.KEY_RIGHT, *b"\r\n"], "open"),
    **dict.fromkeys([curses.KEY_BACKSPACE, curses.KEY_LEFT, *b"\x1b\x7f"], "back"),
    curses.KEY_PPAGE: "page up",
    curses.KEY_NPAGE: "page down",
    curses.KEY_HOME: "home",
    curses.KEY_END: "end",
}


class Terminal:
    def __init__(self) -> None:
        self.is_taken = self.is_showing = False
        self._found: list[Any] = termios.tcgetattr(KEYBOARD)
        self._left_by_us: list[Any] = []
        self._window: curses.window | None = None
        self.suspend_key: bytes = self._found[tty.CC][termios.VSUSP]

    def take(self) -> None:
        """Only in the foreground. The pseudo-terminal then does the echoing, editing and translating."""
        if os.tcgetpgrp(KEYBOARD) != os.getpgrp():
            return
        self._found, mode = termios.tcgetattr(KEYBOARD), termios.tcgetattr(KEYBOARD)
        mode[tty.IFLAG] &= ~(termios.ICRNL | termios.INLCR | termios.IGNCR)
        mode[tty.OFLAG] &= ~termios.OPOST
        mode[tty.LFLAG] &= ~(termios.ICANON | termios.ECHO | termios.IEXTEN)
        mode[tty.LFLAG] |= termios.NOFLSH  # or Ctrl-C would discard output that is on its way
        # Ctrl-C stays a signal. Ctrl-Z becomes a key, lest the shell get the terminal in this state.
        for index, value in {termios.VMIN: 1, termios.VTIME: 0, termios.VSUSP: b"\0"}.items():
            mode[tty.CC][index] = value
        termios.tcsetattr(KEYBOARD, termios.TCSADRAIN, mode)
        self.is_taken, self._left_by_us = True, termios.tcgetattr(KEYBOARD)

    def release(self, last_output: bytes) -> None:
        # If the recorder was killed, the shell may have set a mode of its own by now.
        mode = termios.tcgetattr(KEYBOARD)
        mode = self._found if mode == self._left_by_us else mode
        self.hide()
        self.write(last_output)
        if self.is_taken:
            self.is_taken = False
            termios.tcsetattr(KEYBOARD, termios.TCSADRAIN, mode)

    def draw(self, view: View) -> None:
        window = self._show()
        width, height = os.get_terminal_size(_DISPLAY)
        if curses.is_term_resized(height, width):
            curses.resize_term(height, width)
            window.clear()
        height, width = window.getmaxyx()
        window.erase()
        for number, (text, style) in enumerate(view.rows(Screen(width, locale.getencoding()), height)):
            with suppress(curses.error):  # it complains after it has filled the last cell
                window.addstr(number, 0, text + " " * (width - display_width(text)), _STYLES[style])
        window.refresh()
        self._left_by_us = termios.tcgetattr(KEYBOARD)

    def hide(self) -> None:
        if self.is_showing:
            self.is_showing = False
            curses.endwin()
            self._keep_cursor("rc")
            self._left_by_us = termios.tcgetattr(KEYBOARD)

    def key(self) -> str | None:
        """The next one that was pressed in the view."""
        code = self._window.getch() if self._window else -1
        return None if code == -1 else _KEYS.get(code, chr(code))

    def write(self, output: bytes) -> None:
        while output:
            output = output[os.write(_DISPLAY, output) :]

    def _show(self) -> "curses.window":
        if not self.is_showing:
            self._keep_cursor("sc")
            self.is_showing = True
        if self._window is None:
            self._window = curses.initscr()
            curses.set_escdelay(_ESCAPE_MILLISECONDS)
            curses.noecho()
            self._window.keypad(True)
            self._window.nodelay(True)
            with suppress(curses.error):  # not every terminal can
                curses.curs_set(0)
        return self._window

    def _keep_cursor(self, capability: str) -> None:
        """Curses ends with a carriage return, after which a half-written line would be overwritten."""
        if curses.tigetstr("smcup"):
            self.write(curses.tigetstr(capability) or b"")
