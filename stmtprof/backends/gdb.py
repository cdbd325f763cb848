"""The driver for GDB."""

import contextlib
import os
import re
import signal
import struct
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from stmtprof.backends import conditions, mi, signals
from stmtprof.backends.channel import Channel
from stmtprof.backends.driver import Cause, Doorbell, Event
from stmtprof.errors import Error

_SETTINGS = (
    "auto-load off",
    "confirm off",
    "width 0",
    "height 0",
    # GDB reads commands while the program runs, so it notices the end of its input and detaches.
    "mi-async on",
    # In Pascal `=` compares, and in Fortran a 64-bit address overflows.
    "language c",
    "breakpoint always-inserted on",
    # Both would put code or breakpoints of GDB's into the program.
    "displaced-stepping off",
    "may-call-functions off",
    "print frame-info location-and-address",
    "print frame-arguments none",
    "print repeats unlimited",
    "print thread-events off",
    "print inferior-events off",
)
_SETTINGS_WITHOUT_SYMBOLS = ("auto-solib-add off", "debug-file-directory")
_CAUSES = {"breakpoint-hit": Cause.BREAKPOINT, "fork": Cause.FORK, "vfork": Cause.VFORK, "exec": Cause.EXEC}
_FALSE = re.compile(r"(\(.*\) )?(\.?false|-?0(x0)?(?![.\w]))", re.IGNORECASE)
_WORD = 1 << 64
_SIGINFO = (
    "$_siginfo.si_signo",
    "$_siginfo.si_errno",
    "$_siginfo.si_code",
    "0",
    *(f"$_siginfo._sifields._pad[{index}]" for index in range(8)),
)


class Gdb:
    languages = frozenset({"c", "c++", "fortran", "pascal"})
    sees_hits_during_vfork = follows_exec_of_any_thread = True
    # GDB walks its list of breakpoints several times at each stop, and sorts it for each new one.
    capacity: int | None = 128

    def __init__(self, program: str, *, symbols: bool) -> None:
        settings = _SETTINGS if symbols else _SETTINGS + _SETTINGS_WITHOUT_SYMBOLS
        command = [program, "-nx", "-q", "--interpreter=mi3", *([] if symbols else ["-readnever"])]
        command += [word for setting in settings for word in ("-iex", f"set {setting}")]
        # With no server named debuginfod is off, also in a GDB too old to have a setting for it.
        private = ("DEBUGINFOD", "PYTHON", "LD_PRELOAD")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(private)}
        self._start_channel = partial(Channel, command, environment | {"LC_ALL": "C"})
        self._start()

    def _start(self) -> None:
        self._channel = self._start_channel()
        self._session: mi.Session | None = None
        self._stepping = False
        self._pid = 0
        self._names: dict[int, str] = {}  # GDB's number for each thread
        self._tids: dict[str, int] = {}
        self._current = 0  # the thread of the last event
        self._stop_signals: dict[int, int] = {}  # by thread: what GDB would deliver
        self._breakpoints: dict[int, list[str]] = {}
        self._conditions: dict[int, str] = {}
        self._languages: dict[int, str] = {}  # by address
        self._internal: set[int] | None = None
        self._fork_catchpoints: list[str] = []
        self._catches_exec = False
        self._passes_sigtrap = False
        self._signals_unseen: bool | None = None

    @property
    def _mi(self) -> mi.Session:
        self._session = self._session or mi.Session(self._channel)
        return self._session

    def describe(self) -> str:
        return "GDB " + self._mi.printed_by("show version").splitlines()[0].split()[-1]

    def attach(self, pid: int) -> list[Event]:
        if self._stepping:
            # A GDB whose last process died in mid-step fails an assertion at the next one's first stop.
            self.close()
            self._start()
        self._pid = pid
        self.pass_signals(unseen=False)
        self._forget_program()
        self._mi.forget_notifications()
        self._mi.execute(f"-target-attach {pid}")
        event = self._await_stop(None)
        self._mi.execute("-gdb-set scheduler-locking step")  # refused until there is a process
        if not self._catches_exec:
            self._mi.execute(mi.console("catch exec"))
            self._catches_exec = True
        return [event]

    def run(self, signals: Mapping[int, int]) -> None:
        commands = [c for thread in list(self._stop_signals) for c in self._drop_signal(thread, signals)]
        self._mi.execute(*commands, f"-exec-continue --thread {self._name(self._current)}")

    def step(self, thread: int, signals: Mapping[int, int]) -> None:
        name = self._name(thread)
        commands = self._drop_signal(thread, signals)
        if signals.get(thread) == signal.SIGTRAP:
            # Told to pass SIGTRAP in general, GDB would pass those of its own breakpoints too.
            commands += [mi.console("handle SIGTRAP pass"), mi.console("queue-signal SIGTRAP", name)]
            self._passes_sigtrap = True
        self._stepping = True
        self._mi.execute(*commands, f"-exec-step-instruction --thread {name}")

    def wait(self, doorbell: Doorbell) -> list[Event]:
        event = self._await_stop(doorbell)
        self._stepping &= event.cause is Cause.ENDED
        if self._passes_sigtrap:
            self._passes_sigtrap = False
            self._mi.execute(mi.console("handle SIGTRAP nopass"))
        return [event]

    def _drop_signal(self, thread: int, wanted: Mapping[int, int]) -> list[str]:
        if self._stop_signals.pop(thread, 0) and not wanted.get(thread):
            return [mi.console("queue-signal 0", self._name(thread))]
        return []

    def pass_signals(self, unseen: bool) -> None:
        if unseen != self._signals_unseen:
            action = "nostop noprint" if unseen else "stop print"
            self._mi.execute(
                mi.console(f"handle all {action} pass"),  # "all" leaves out SIGINT and SIGTRAP
                mi.console(f"handle SIGINT {action} pass"),
                mi.console(f"handle {' '.join(signals.ALWAYS_SEEN)} stop print"),
            )
            self._signals_unseen = unseen

    def watch_forks(self) -> None:
        if not self._fork_catchpoints:
            printed = self._mi.printed_by("catch fork", "catch vfork")
            self._fork_catchpoints = re.findall(r"Catchpoint (\d+)", printed)

    def siginfo(self, thread: int) -> bytes:
        try:
            values = self._evaluate(thread, _SIGINFO)
        except mi.CommandError:
            return b""
        return struct.pack(f"{len(values)}I", *(value % (1 << 32) for value in values))

    def signal_code(self, thread: int) -> int:
        command = f"-data-evaluate-expression --thread {self._name(thread)} $_siginfo.si_code"
        return int(self._mi.execute(command)["value"])

    def threads(self) -> list[int]:
        self._names.clear()
        for thread in self._mi.execute("-thread-info")["threads"]:
            if found := re.search(r"(?:LWP|process) (\d+)", thread["target-id"]):
                self._names[int(found[1])] = thread["id"]
        self._tids = {name: tid for tid, name in self._names.items()}
        return list(self._names)

    def registers(self, thread: int, names: Sequence[str]) -> list[int]:
        return self._evaluate(thread, [_register(name) for name in names]) if names else []

    def set_registers(self, thread: int, values: Mapping[str, int]) -> None:
        if values:
            assignments = ",".join(f"{_register(name)}={value % _WORD:#x}" for name, value in values.items())
            self._mi.execute(f"-data-evaluate-expression --thread {self._name(thread)} {assignments},0")

    def _evaluate(self, thread: int, expressions: Sequence[str]) -> list[int]:
        array = mi.quote("{" + ",".join(f"(unsigned long long)({e}+0)" for e in expressions) + "}")
        value = self._mi.execute(f"-data-evaluate-expression --thread {self._name(thread)} {array}")["value"]
        return [int(number) for number in value.strip("{}").split(",")]

    def read(self, address: int, size: int) -> bytes:
        blocks = self._mi.execute(f"-data-read-memory-bytes {address:#x} {size}")["memory"]
        data = bytes.fromhex(blocks[0]["contents"])
        if len(data) != size:
            raise Error(f"Cannot read {size} bytes of the program's memory at {address:#x}.")
        return data

    def write(self, address: int, data: bytes) -> None:
        self._mi.execute(f"-data-write-memory-bytes {address:#x} {data.hex()}")

    def plant(self, addresses: Collection[int]) -> None:
        for address in addresses:
            self._insert(address, f"*{address:#x}")

    def plant_conditional(self, address: int, condition: str) -> None:
        # A breakpoint keeps the language in which it was made, and parses its address in it too.
        place = f"$stmtprof_{address:x}"
        language = self._language_at(address)
        conditions.check(condition, language)
        self._mi.execute(f"-data-evaluate-expression {place}={address:#x}", f"-gdb-set language {language}")
        try:
            self._insert(address, f"-c {mi.quote(f'({condition})')} *{place}")
            self._conditions[address] = condition
        finally:
            self._mi.execute("-gdb-set language c")

    def holds(self, thread: int, condition: str) -> bool:
        [pc] = self.registers(thread, ("pc",))
        if pc not in self._languages:
            self._languages[pc] = self._language_at(pc)
        where = f"--thread {self._name(thread)} --frame 0 --language {self._languages[pc]}"
        try:
            value = self._mi.execute(f"-data-evaluate-expression {where} {mi.quote(f'({condition})')}")[
                "value"
            ]
        except mi.CommandError as error:
            if str(error).startswith("Cannot access memory"):
                return False
            raise conditions.unusable(condition, str(error)) from None
        return _FALSE.match(value) is None

    def _language_at(self, address: int) -> str:
        with contextlib.suppress(mi.CommandError):
            printed = self._mi.printed_by(f"info line *{address:#x}", f"list *{address:#x}", "info source")
            if found := re.findall(r"^Source language is (\S+)\.$", printed, re.MULTILINE):
                return str(found[-1])
        return "c"

    def _insert(self, address: int, arguments: str) -> None:
        number = self._mi.execute(f"-break-insert {arguments}")["bkpt"]["number"]
        self._breakpoints.setdefault(address, []).append(number)

    def remove(self, addresses: Collection[int]) -> None:
        for address in addresses:
            self._conditions.pop(address, None)
        self._delete([number for address in addresses for number in self._breakpoints.pop(address, [])])

    def _delete(self, numbers: Sequence[str]) -> None:
        if numbers:
            self._mi.execute(f"-break-delete {' '.join(numbers)}")

    @contextlib.contextmanager
    def disabled(self, address: int) -> Iterator[None]:
        self._mi.execute(f"-break-disable {' '.join(self._breakpoints[address])}")
        try:
            yield
        finally:
            if address in self._breakpoints:
                self._mi.execute(f"-break-enable {' '.join(self._breakpoints[address])}")

    def internal_breakpoints(self) -> Collection[int]:
        if self._internal is None:
            table = self._mi.printed_by("maint info breakpoints")
            found = re.findall(r"^-\d.* y +(0x[0-9a-f]+)", table, re.MULTILINE)
            self._internal = {int(address, 16) for address in found}
        return self._internal

    def detach(self) -> None:
        drops = [c for thread in list(self._stop_signals) for c in self._drop_signal(thread, {})]
        self._mi.execute(*drops, "-target-detach")

    def release_killed(self) -> None:
        with contextlib.suppress(mi.CommandError):
            self._mi.execute(mi.console("kill"))
        self._forget_program()

    def close(self) -> None:
        self._channel.close()

    def _name(self, thread: int) -> str:
        if thread not in self._names and thread not in self.threads():
            raise Error(f"Process {self._pid} has no thread {thread}.")
        return self._names[thread]

    def _await_stop(self, doorbell: Doorbell | None) -> Event:
        while True:
            kind, fields = self._mi.notification(doorbell)
            if kind == "thread-exited":
                self._names.pop(self._tids.pop(fields["id"], 0), None)
            else:
                return self._event(fields)

    def _event(self, fields: mi.Fields) -> Event:
        reason = fields.get("reason", "")
        reason = reason if isinstance(reason, str) else reason[-1]
        if reason == "exec":
            self._forget_program()
        elif reason.startswith("exited"):
            self._forget_program()
            return Event(Cause.ENDED)
        if "frame" not in fields:  # the only thread that ran has ended, or GDB gave up on an exec
            self._current = self.threads()[0]
            return Event(Cause.EXEC, self._current) if reason == "exec" else Event(Cause.PAUSE)
        pc = int(fields["frame"]["addr"], 16)
        if reason == "breakpoint-hit" and pc in self._conditions and self._is_undecided(pc):
            reason = ""
        if fields["thread-id"] not in self._tids:
            self.threads()
        thread = self._current = self._tids[fields["thread-id"]]
        if reason == "signal-received" and (number := _signal_number(fields["signal-name"])):
            if number != signal.SIGTRAP:
                self._stop_signals[thread] = number
            return Event(Cause.SIGNAL, thread, pc, number)
        return Event(_CAUSES.get(reason, Cause.PAUSE), thread, pc, int(fields.get("newpid", 0)))

    def _is_undecided(self, address: int) -> bool:
        """GDB stops where it cannot evaluate a condition."""
        failure = re.search(r"Error in testing .*\n(.*)", self._mi.warnings())
        if failure and not failure[1].startswith("Cannot access memory"):
            raise conditions.unusable(self._conditions[address], failure[1])
        return failure is not None

    def _forget_program(self) -> None:
        self.remove(list(self._breakpoints))
        self._delete(self._fork_catchpoints)
        self._fork_catchpoints = []
        self._internal = None
        for state in (self._names, self._tids, self._stop_signals, self._languages):
            state.clear()


def _register(name: str) -> str:
    if not name.isidentifier():
        raise Error(f"{name!r} is not a register.")
    return f"${name}"


def _signal_number(name: str) -> int:
    """GDB calls the real-time signals SIG34 and so on, and a stop without a signal 0."""
    digits = name.removeprefix("SIG")
    return int(digits) if digits.isdigit() else int(getattr(signal, name, signal.SIGSTKFLT))
