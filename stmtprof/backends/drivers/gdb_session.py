"""What GDB does alike for every kind of process: threads, registers, memory, breakpoints and conditions."""

import contextlib
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from stmtprof.backends.drivers import conditions, mi
from stmtprof.backends.drivers.channel import Channel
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
_FALSE = re.compile(r"(\(.*\) )?(\.?false|-?0(x0)?(?![.\w]))", re.IGNORECASE)
_WORD = 1 << 64
# As in "Thread 0x7f3a (LWP 12)", "process 12", and from a stub "Thread 12", "Thread 9.12" or "Thread 9.0xc".
_THREAD_IDS = (re.compile(r"(?:LWP|process) (\d+)"), re.compile(r"Thread (?:\d+\.)?(0x[0-9a-f]+|\d+)"))


class GdbSession:
    languages = frozenset({"c", "c++", "fortran", "pascal"})

    def __init__(
        self, *program: str, symbols: bool, frames: bool = False, settings: Sequence[str] = ()
    ) -> None:
        """Conditions need `symbols`, and backtraces need `frames`. Both slow its start."""
        settings = (*_SETTINGS, *(() if symbols else _SETTINGS_WITHOUT_SYMBOLS), *settings)
        command = [*program, "-nx", "-q", "--interpreter=mi3", *([] if symbols or frames else ["-readnever"])]
        command += [word for setting in settings for word in ("-iex", f"set {setting}")]
        # With no server named debuginfod is off, also in a GDB too old to have a setting for it.
        private = ("DEBUGINFOD", "PYTHON", "LD_PRELOAD")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(private)}
        self._start_channel = partial(Channel, command, environment | {"LC_ALL": "C"})
        self._start()

    def _start(self) -> None:
        self._channel = self._start_channel()
        self._session: mi.Session | None = None
        self._names: dict[int, str] = {}  # GDB's number for each thread
        self._tids: dict[str, int] = {}
        self._breakpoints: dict[int, list[str]] = {}
        self._conditions: dict[int, str] = {}
        self._languages: dict[int, str] = {}  # by address
        self._libraries_read: set[str] = set()

    @property
    def _mi(self) -> mi.Session:
        self._session = self._session or mi.Session(self._channel)
        return self._session

    def describe(self) -> str:
        return "GDB " + self._mi.printed_by("show version").splitlines()[0].split()[-1]

    def threads(self) -> list[int]:
        self._names.clear()
        # Unlike -thread-info this reads no registers, which a thread that is just ending no longer has.
        listing = self._mi.printed_by("thread find .")
        for name, label in re.findall(r"^Thread (\d+) has target id '(.*)'$", listing, re.MULTILINE):
            found = next(filter(None, (each.search(label) for each in _THREAD_IDS)), None)
            self._names[int(found[1], 0) if found else int(name)] = name
        self._names = dict(sorted(self._names.items(), key=lambda each: int(each[1])))
        self._tids = {name: tid for tid, name in self._names.items()}
        return list(self._names)

    def backtrace(self, thread: int, depth: int) -> list[int]:
        frames: list[int] = []
        # GDB unwinds through a library only once it has read it, and most libraries are never met.
        for _ in range(depth):
            record = self._frames(thread, depth)
            frames = [int(address, 16) for address in re.findall(r',addr="(0x[0-9a-f]+)"', record)]
            unread = set(re.findall(r'func="\?\?",from=("(?:[^"\\]|\\.)*")', record)) - self._libraries_read
            if not unread:
                break
            self._libraries_read |= unread
            for library in unread:
                name = re.split(r"[/\\]", library.strip('"'))[-1]
                with contextlib.suppress(mi.CommandError):
                    self._mi.execute(mi.console(f"sharedlibrary {re.sub('[^A-Za-z0-9]+', '.*', name)}$"))
        return frames

    def _frames(self, thread: int, depth: int) -> str:
        """On s390x GDB lists none if it fails to unwind one, so those before that are asked for."""
        command, record = f"-stack-list-frames --thread {self._name(thread)} 0", ""
        with contextlib.suppress(mi.CommandError):
            return self._mi.result(f"{command} {depth - 1}")
        with contextlib.suppress(mi.CommandError):
            record = self._mi.result(f"-stack-info-frame --thread {self._name(thread)}")
            for deepest in range(1, depth):
                record = self._mi.result(f"{command} {deepest}")
        return record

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

    def close(self) -> None:
        self._channel.close()

    def _name(self, thread: int) -> str:
        if thread not in self._names and thread not in self.threads():
            raise Error(f"The process has no thread {thread}.")
        return self._names[thread]


def _register(name: str) -> str:
    if not name.isidentifier():
        raise Error(f"{name!r} is not a register.")
    return f"${name}"
