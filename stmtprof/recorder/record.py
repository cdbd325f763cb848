"""Records a program that it starts, or one that is running."""

import contextlib
import os
import platform
import stat
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from stmtprof.backends import procfs
from stmtprof.backends.launch import Child, find_program, launch
from stmtprof.breakpoints.binary import Binary
from stmtprof.breakpoints.elf import read_binary
from stmtprof.errors import Error
from stmtprof.profile.data import ProfileData
from stmtprof.recorder.options import Options
from stmtprof.recorder.relay import Witness, catching
from stmtprof.recorder.session import Session, open_session

_PATIENCE_SECONDS = 1.0


def _ignore(*_: object) -> None:
    pass


def record(
    command: Sequence[str],
    options: Options,
    environment: Mapping[bytes, bytes] | None = None,
    on_start: Callable[[], None] | None = None,
    notify: Callable[[str], None] | None = None,
) -> ProfileData:
    """`on_start` is called as the program begins to run. `notify` gets a line whenever a wait needs explaining."""
    path = find_program(command[0])
    with open_session(options, notify or _ignore) as session:
        session.plan(command[0], _read_program(command[0], path), os.stat(path).st_ino)
        child = launch(session.debugger, path, command, os.environb if environment is None else environment)
        try:
            _watch(session, child, on_start or _ignore, notify or _ignore)
        except BaseException:
            child.kill()
            raise
        ended = child.wait()
        return session.profile(
            "cover" if options.coverage else "run", command, ended.status, ended.cpu_seconds
        )


def _watch(
    session: Session, child: Child, on_start: Callable[[], None], notify: Callable[[str], None]
) -> None:
    """Goes on after the first process has ended while others that are measured still run, such as a daemon."""
    ended_at: float | None = None
    signalled = False

    def relay(number: int) -> None:
        nonlocal signalled
        signalled = True
        if ended_at is None and not witness.also_got(number):
            with contextlib.suppress(ProcessLookupError):
                os.kill(child.pid, number)

    def enough() -> bool:
        nonlocal ended_at, signalled
        if ended_at is None and _has_ended(child.pid, os.WNOHANG):
            ended_at, signalled = time.monotonic(), False
            session.note_end()
        if ended_at is not None and time.monotonic() - ended_at > _PATIENCE_SECONDS:
            notify("The program has left processes running. Waiting for them; Ctrl-C saves the profile now.")
        return ended_at is not None and signalled

    with contextlib.closing(Witness()) as witness, catching(relay):
        session.measure(attached=False, on_start=on_start, enough=enough)
        _has_ended(child.pid, 0)
        session.note_end()


def _has_ended(pid: int, flags: int) -> bool:
    """Leaves it unreaped, so that its id stays its own and its CPU clock can still be read."""
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT | flags) is not None


def attach(
    pid: int, seconds: float | None, options: Options, notify: Callable[[str], None] | None = None
) -> ProfileData:
    """Leaves after `seconds`, at a signal, or when the process ends."""
    link = f"/proc/{pid}/exe"
    try:
        path, inode = os.readlink(link).removesuffix(" (deleted)"), os.stat(link).st_ino
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            command = [os.fsdecode(word) for word in file.read().rstrip(b"\0").split(b"\0")]
        if os.stat(f"/proc/{pid}/ns/pid").st_ino != os.stat("/proc/self/ns/pid").st_ino:
            raise Error(f"Process {pid} is in a container.\nRun stmtprof inside that container.")
    except FileNotFoundError:
        raise Error(f"There is no process {pid}.\nFind its id with `pgrep NAME`.") from None
    except PermissionError:
        raise Error(f"Process {pid} is not yours.\nRun stmtprof as its owner, or with sudo.") from None
    if int(procfs.status(pid).get("Tgid", pid)) != pid:
        raise Error(f"{pid} is a thread.\nGive the id of its process, {procfs.status(pid)['Tgid']}.")

    deadline = float("inf")

    def begin() -> None:
        nonlocal deadline
        deadline = min(deadline, time.monotonic() + seconds) if seconds else deadline
        if seconds:
            alarm.start()

    def stop(_: int) -> None:
        nonlocal deadline
        deadline = 0.0
        session.debugger.interrupt()

    with open_session(options, notify or _ignore) as session:
        binary = _checked(
            read_binary(path if os.path.exists(path) and os.stat(path).st_ino == inode else link)
        )
        binary.path = path
        session.plan(path, binary, inode)
        alarm = threading.Timer(seconds or 0, stop, [0])
        with catching(stop):
            session.debugger.attach(pid)
            try:
                session.measure(attached=True, on_start=begin, enough=lambda: time.monotonic() >= deadline)
            finally:
                alarm.cancel()
        return session.profile("attach", command, None, None)


def _read_program(name: str, path: str) -> Binary | None:
    """None for what is not a binary. It may be a script; if not, executing it will say what is wrong."""
    if os.stat(path).st_mode & (stat.S_ISUID | stat.S_ISGID):
        raise Error(
            f"{name} is setuid or setgid, and would lose those rights under a debugger.\n"
            "Profile a plain copy of it, as the user that it needs to be."
        )
    try:
        with open(path, "rb") as file:
            if file.read(4) != b"\x7fELF":
                return None
    except PermissionError:
        raise Error(f"{name} may be executed but not read.\nMake it readable: chmod +r {path}") from None
    return _checked(read_binary(os.path.realpath(path)))


def _checked(binary: Binary) -> Binary:
    if binary.machine != "x86-64" or platform.machine() != "x86_64":
        raise Error(
            f"{binary.path} is for {binary.machine}.\nstmtprof profiles x86-64 programs on x86-64 Linux."
        )
    return binary
