"""Plants the copies, lets go of the program, and serves it until it ends."""

import contextlib
import os
import stat
import time
from collections.abc import Callable, Collection

from stmtprof.backends import procfs
from stmtprof.backends.debugger import Hit, Reason
from stmtprof.breakpoints.locations import Location
from stmtprof.breakpoints.patch import hooks, layout, linux, runtime
from stmtprof.errors import Error
from stmtprof.recorder.instruments import Instruments, RunningCounts
from stmtprof.recorder.jump.arena import is_alive
from stmtprof.recorder.jump.collector import TIMER_NANOSECONDS, Collector
from stmtprof.recorder.jump.hands import DebuggerHands, Hands, MailboxHands
from stmtprof.recorder.jump.installation import Installation
from stmtprof.recorder.jump.migration import Migration
from stmtprof.recorder.jump.patches import Patches
from stmtprof.recorder.jump.ticks import ticks_per_second
from stmtprof.recorder.spaces import Image, Space
from stmtprof.recorder.subjects import is_c_library

_IDLE_SECONDS, _BUSY_SECONDS = 0.005, 0.0002
_STAYS_BUSY_SECONDS = 0.05  # one request tends to be followed by another
_LONG_GAP_SECONDS = 50e-6  # between stamps; a thread may have slept


class JumpEngine:
    def __init__(self, instruments: Instruments, *, counts: bool = True) -> None:
        """Without `counts` it leaves the program's code untouched, and only follows its libraries."""
        self._counts = counts
        self._with = instruments
        self._debugger = instruments.debugger
        stamper = instruments.stamper
        self._patches = Patches(stamper.sites if stamper else None, instruments.options.trap_vacated)
        self._collectors: list[Collector] = []
        self._midway = self._attached = False
        self._unchecked: int | None = None  # the first process, until its libraries have been looked at
        self._busy_until = 0.0
        self._pid = 0

    def prepare(self, end: Location | None) -> None:
        for subject in self._with.subjects.all:
            self._patches.detours[subject] = set(end.addresses) if end else set()
            self._patches.of(subject, runtime.thread_key(subject.plan.binary))

    def enter(self, *, midway: bool, start: Hit | None) -> None:
        self._pid, self._midway, self._attached = self._debugger.pid, midway, True
        threads = self._debugger.threads()
        if midway and any(self._is_foreign_gs(thread) for thread in threads):
            raise Error("The program uses the %gs register, which the jump engine needs.\nUse --engine stop.")
        if (sampler := self._with.sampler) and not sampler.start_perf(threads):
            sampler.name = "cpu_timer"
        installation, space = self._install()
        if midway:
            migration = Migration(self._with, installation, space)
            for thread in threads:
                migration.move_in(thread)
        elif any(image.file.binary and image.file.binary.interpreter for image in space.images):
            self._unchecked = self._pid
        else:
            self._with.insist_on_a_subject(space)
        if sampler:
            sampler.discard()

    def follow(self, ends: Collection[int], condition: str | None, enough: Callable[[], bool]) -> Hit | None:
        def poll() -> float:
            if enough():
                self._debugger.interrupt()
            return self._poll()

        if ends:
            for address in ends:
                self._debugger.plant_conditional(address, condition) if condition else self._debugger.plant(
                    [address]
                )
            stop = self._with.resume_while(poll)
            self._attached = stop.reason is not Reason.ENDED
            if stop.reason is Reason.HIT:
                self._debugger.remove(ends)
                return stop.hits[0]
        self._detach()
        while not enough() and self._collectors:
            time.sleep(self._poll())
        return None

    def is_following(self) -> bool:
        return bool(self._collectors)

    def running_counts(self) -> RunningCounts:
        for arena in (collector.installation.arena for collector in self._collectors):
            for claim in arena.claims():
                for first, words in arena.slab(claim.slab).used(layout.COUNTERS, 8 * layout.MOST_COUNTERS):
                    yield (claim.pid, claim.tid), first, words.view("int64")

    def leave(self) -> None:
        for collector in self._collectors[:1]:
            others = {claim.pid for claim in collector.installation.arena.claims()} - {self._pid}
            self._leave(collector.installation, self._pid)
            for pid in others.intersection(self._with.spaces):
                with contextlib.suppress(Error):  # it carries on with its copy, which is harmless
                    self._leave(collector.installation, pid)

    def finish(self) -> None:
        if self._with.sampler:
            self._with.sampler.close()
        while self._collectors:
            self._close(self._collectors[-1])

    def _is_foreign_gs(self, thread: int) -> bool:
        """An earlier recording may have left it pointing at a slab."""
        [base] = self._debugger.registers(thread, ("gs_base",))
        ours = [each for each in procfs.mappings(self._pid) if each.path == "/memfd:stmtprof"] if base else []
        return bool(base) and not any(each.start - layout.SLAB_SIZE <= base < each.end for each in ours)

    def _install(self) -> tuple[Installation, Space]:
        """Into the program that the debugger holds."""
        hands, sampler = DebuggerHands(self._debugger), self._with.sampler
        space = self._with.spaces[hands.pid] = Space(hands.pid)
        self._with.strangers.discard(hands.pid)
        images, _ = self._with.refresh(space)
        binaries = [image.file.binary for image in images if image.is_program and image.file.binary]
        key = runtime.thread_key(binaries[0]) if binaries else 0
        pause = int(_LONG_GAP_SECONDS * ticks_per_second()) if self._with.stamper else 0
        installation = Installation(hands, key, self._patches, pause)
        self._collectors.append(Collector(installation, self._with))
        space.own_code = installation.code

        timer = [linux.SIGURG] if sampler and sampler.name == "cpu_timer" else []
        if not self._midway:
            installation.set_segments(hands)
        wanted = timer if self._midway else [*timer, *runtime.FAULT_SIGNALS]
        if linux.SIGURG in installation.watch_signals(hands, wanted):
            installation.arena.set_word(layout.TIMER_PERIOD, TIMER_NANOSECONDS)
        self._equip(installation, hands, space, images)
        return installation, space

    def _equip(self, installation: Installation, hands: Hands, space: Space, new: list[Image]) -> None:
        for image in space.images if self._counts else ():
            installation.plant(hands, space, image)
        for image in new:
            binary = image.file.binary if image.is_program or is_c_library(image.mapping.path) else None
            if binary is None or (image.is_program and binary.interpreter):
                continue
            found = [] if image.is_program else hooks.loader_hooks(binary)
            if not self._midway:
                found += hooks.signal_hooks(binary)
            if self._with.options.follow_exec:
                found += hooks.exec_hooks(binary)
            # A static program may hold its own C library, with debug info.
            moved = image.subject.plan.graph_at if image.subject else lambda _: None
            if not any(moved(hook.address) for hook in found):
                installation.hook(hands, image, found)

    def _poll(self) -> float:
        gone = [pid for pid in self._with.spaces if pid != self._pid and not is_alive(pid)]
        if self._with.sampler:
            self._with.sampler.poll()
        busy = False
        for collector in list(self._collectors):
            if collector.installation.arena.is_abandoned():
                self._close(collector)
                continue
            busy |= collector.poll()
            if self._serve(collector):
                self._busy_until = time.monotonic() + _STAYS_BUSY_SECONDS
        for pid in gone:
            self._with.spaces.pop(pid, None)
        return 0.0 if busy else _BUSY_SECONDS if time.monotonic() < self._busy_until else _IDLE_SECONDS

    def _serve(self, collector: Collector) -> bool:
        installation, arena = collector.installation, collector.installation.arena
        asker, pid = arena.word(layout.ASKER_TID), arena.word(layout.ASKER_PID)
        if asker and not is_alive(asker):
            arena.set_word(layout.TURN, layout.TURN_OVER)
            arena.set_word(layout.ASKER_TID, 0)
        if arena.word(layout.TURN) != layout.TURN_RECORDER:
            return False
        pid, request = arena.word(layout.ASKER_PID), arena.word(layout.REQUEST)
        if request == layout.WILL_EXEC:
            self._follow_exec(installation, pid)
            return True
        if request == layout.LOADER_CHANGED:
            try:
                self._take_libraries(installation, pid)
            except Error as error:
                if is_alive(asker) and not procfs.is_dying(pid):
                    self._with.ledger.warnings.append(
                        f"A library may be missing. {' '.join(str(error).splitlines())}"
                    )
            if pid == self._unchecked and any(
                "libc" in each.mapping.path for each in self._with.spaces[pid].images
            ):
                self._unchecked = None
                self._with.insist_on_a_subject(self._with.spaces[pid])
        if self._with.sampler:
            self._with.sampler.skip_pause()
        arena.set_word(layout.TURN, layout.TURN_OVER)
        return True

    def _take_libraries(self, installation: Installation, pid: int) -> None:
        spaces = self._with.spaces
        if pid not in spaces:
            spaces[pid] = Space(pid, own_code=installation.code)
        with contextlib.closing(MailboxHands(installation.arena)) as hands:
            new, gone = self._with.refresh(spaces[pid])
            for image in gone:
                installation.discard(hands, image)
            self._equip(installation, hands, spaces[pid], new)

    def _follow_exec(self, installation: Installation, pid: int) -> None:
        arena = installation.arena

        def poll() -> float:
            if (arena.word(layout.TURN), arena.word(layout.REQUEST)) == (
                layout.TURN_RECORDER,
                layout.EXEC_FAILED,
            ):
                self._debugger.interrupt()
            return _BUSY_SECONDS

        try:
            try:
                if _gains_privileges(pid, arena.reply()):
                    raise Error("A setuid program loses its rights under a debugger.")
                self._debugger.attach(pid)
                self._attached = True
            finally:
                arena.set_word(layout.TURN, layout.TURN_OVER)
            reason = Reason.INTERRUPTED
            while reason is Reason.INTERRUPTED and arena.word(layout.TURN) != layout.TURN_RECORDER:
                reason = self._with.resume_while(poll).reason
            if reason is Reason.EXEC and self._is_x86_64(pid):
                if self._with.sampler:
                    self._with.sampler.expect_exec(pid)
                    self._with.sampler.poll()
                self._install()
        except Error as error:
            if not procfs.is_dying(pid):
                self._with.ledger.warnings.append(
                    f"A program was not followed. {' '.join(str(error).splitlines())}"
                )
        finally:
            self._detach()

    def _is_x86_64(self, pid: int) -> bool:
        return any(each.end >> 32 for each in procfs.mappings(pid))

    def _leave(self, installation: Installation, pid: int) -> None:
        if not self._attached:
            self._debugger.attach(pid)
            self._attached = True
        try:
            if self._with.sampler:
                self._with.sampler.close()
            space, hands = self._with.spaces[pid], DebuggerHands(self._debugger)
            if not any(each.start == installation.base for each in procfs.mappings(pid)):
                return  # it has executed another program
            self._with.refresh(space)
            migration = Migration(self._with, installation, space)
            threads = self._debugger.threads()
            for thread in threads:
                migration.move_out(thread)
            installation.restore(hands, space)
            if migration.nobody_comes_back:
                for thread in threads:
                    migration.clear_segments(thread)
                installation.unmap(hands, space)
        finally:
            self._detach()

    def _detach(self) -> None:
        if self._attached:
            self._attached = False
            self._debugger.detach()

    def _close(self, collector: Collector) -> None:
        self._collectors.remove(collector)
        with contextlib.closing(collector.installation.arena):
            collector.poll(last=True)


def _gains_privileges(pid: int, path_address: int) -> bool:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        path = os.pread(memory.fileno(), 4096, path_address).partition(b"\0")[0]
    try:
        return bool(
            os.stat(os.path.join(b"/proc/%d/cwd" % pid, path)).st_mode & (stat.S_ISUID | stat.S_ISGID)
        )
    except OSError:
        return False
