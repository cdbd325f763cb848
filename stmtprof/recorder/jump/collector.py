"""Empties an installation's slabs into the ledger: samples as they come, counts when a thread ends."""

import struct

import numpy as np

from stmtprof.breakpoints.patch import layout
from stmtprof.recorder.instruments import Instruments
from stmtprof.recorder.jump.arena import Claim, Slab, is_alive
from stmtprof.recorder.jump.installation import Installation
from stmtprof.recorder.jump.stamp_ring import StampRing
from stmtprof.recorder.ledger import Account
from stmtprof.recorder.sampling.unwinder import Registers

TIMER_NANOSECONDS = 1_000_000  # the kernel looks only at each tick, and tells how many periods have passed
# A sample that waited longer than any tick does was blocked, and says nothing of where that time went.
_MOST_PERIODS = 12
_CONTEXT_ORDER = (8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16)  # DWARF's numbers
_SAMPLE = struct.Struct(f"<qq{len(_CONTEXT_ORDER)}Q")
_NOTED_BITS = (1 << 64 - layout.SUBJECT_BITS) - 1


class Collector:
    def __init__(self, installation: Installation, instruments: Instruments) -> None:
        self.installation = installation
        self._arena = installation.arena
        self._with = instruments
        self._rings: dict[int, StampRing] = {}

    def poll(self, *, last: bool = False) -> bool:
        """Returns whether the threads are producing more than an idle recorder would keep up with."""
        claims = self._arena.claims()
        ended = [
            claim for claim in claims if last or (claim.state == layout.LIVE and not is_alive(claim.tid))
        ]
        busy = bool(ended)
        for claim in claims:
            spaces = self._with.spaces
            if claim.pid not in spaces and claim.parent in spaces and claim.pid not in self._with.strangers:
                spaces[claim.pid] = spaces[claim.parent].forked(claim.pid)
        done = set(ended)
        for claim in claims:
            slab = self._arena.slab(claim.slab)
            self._take_samples(claim, slab)
            busy |= self._take_stamps(claim, slab, claim in done)
            if claim in done:
                self._take_counts(claim, slab)
                if not last:
                    self._arena.release(claim.slab)
                    if self._with.stamper is None:
                        self._with.ledger.retire((claim.pid, claim.tid))
        if self._arena.word(layout.SLAB_WANTED):
            self._arena.set_word(layout.SLAB_WANTED, 0)
            if len(claims) == layout.MOST_THREADS and not ended:
                self._arena.set_word(layout.GIVEN_UP, 1)
        if self._arena.word(layout.GIVEN_UP):
            self._with.ledger.lose_counts(
                f"Counting stopped when a thread found no room for its counters. "
                f"At most {layout.MOST_THREADS:,} can be alive at once, "
                f"and each needs {layout.SLAB_SIZE >> 20} MB of address space (`ulimit -v`)."
            )
        return busy

    def _take_samples(self, claim: Claim, slab: Slab) -> None:
        sampler = self._with.sampler
        if sampler is None or sampler.name != "cpu_timer":
            return
        written = slab.number(layout.SAMPLES_WRITTEN)
        for number in range(slab.number(layout.SAMPLES_READ), written):
            periods, registers, stack = _sample(
                slab, layout.SAMPLES + number % layout.SAMPLE_SLOTS * layout.SAMPLE_SIZE
            )
            if periods <= _MOST_PERIODS:
                sampler.add(claim.pid, claim.tid, periods * TIMER_NANOSECONDS / 1e9, registers, stack)
        slab.set_number(layout.SAMPLES_READ, written)

    def _take_stamps(self, claim: Claim, slab: Slab, ended: bool) -> bool:
        stamper = self._with.stamper
        if stamper is None:
            return False
        ring = self._rings.setdefault(claim.slab, StampRing(slab, self._with.options.clock))
        while stamps := ring.take(ended=ended):
            stamper.feed((claim.pid, claim.tid), stamps)
            if not ended:
                return True
        if ended:
            stamper.end((claim.pid, claim.tid))
            del self._rings[claim.slab]
        return False

    def _take_counts(self, claim: Claim, slab: Slab) -> None:
        ledger = self._with.ledger
        account = ledger.accounts[claim.pid, claim.tid]
        for first, words in slab.used(layout.COUNTERS, 8 * layout.MOST_COUNTERS):
            found = np.flatnonzero(words)
            account.counters.update(dict(zip((found + first).tolist(), words[found].tolist(), strict=True)))
        notes = 0
        for _, words in slab.used(layout.NOTES, layout.NOTES_SIZE):
            pairs = words.reshape(-1, 2)
            for key, count in pairs[pairs[:, 1] != 0].tolist():
                self._take_note(
                    account, key >> layout.SUBJECT_BITS, key & (1 << layout.SUBJECT_BITS) - 1, count
                )
                notes += 1
        # Up to this load, a run of 64 occupied places is less likely than one in a million.
        ledger.targets_lost |= notes > (1 << layout.NOTE_BITS) * 0.4
        if slab.number(layout.FAULT) and claim.pid in self._with.spaces:
            signal, registers, stack = _sample(slab, layout.FAULT)
            ledger.faults[claim.pid, signal] = self._with.unwinder.unwind_fault(
                self._with.spaces[claim.pid], registers, stack
            )

    def _take_note(self, account: Account, address: int, subject: int, count: int) -> None:
        for image in reversed(self.installation.placed):
            assert image.subject and image.patch and image.placement
            if subject in (layout.LEFT_AT, layout.JOINED_AT):
                offset = address - image.placement.region & _NOTED_BITS
                if offset < image.patch.region_size:
                    original, _ = image.patch.to_original(offset)
                    if subject == layout.LEFT_AT:
                        account.faults[image.subject, original] += count
                    else:
                        account.cuts[image.subject, original] -= count
                    return
            elif graph := image.subject.plan.graphs.get(address - image.bias & _NOTED_BITS):
                account.targets[subject, image.subject, graph] += count
                return


def _sample(slab: Slab, offset: int) -> tuple[int, Registers, bytes]:
    weight, size, *values = _SAMPLE.unpack(slab.read(offset, _SAMPLE.size))
    stack = slab.read(offset + layout.SAMPLE_STACK, max(size, 0))
    return weight, dict(zip(_CONTEXT_ORDER, values, strict=True)), stack
