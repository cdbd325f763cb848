"""Puts a profile together, with the warnings that its numbers call for."""

import os
from collections import Counter

from stmtprof.breakpoints.patch.runtime import FAULT_SIGNALS
from stmtprof.profile.data import ProfileData, Run, Thread
from stmtprof.recorder.instruments import Instruments
from stmtprof.recorder.ledger import NOBODY
from stmtprof.recorder.summing.branches import Branches
from stmtprof.recorder.summing.catalogue import Numbering
from stmtprof.recorder.summing.counts import Counts
from stmtprof.recorder.summing.sheet import Sheet
from stmtprof.recorder.summing.times import Times

_LOOPS_NAMED = 3
_FEWEST_SAMPLES = 20
_WORTH_A_WARNING = 0.05  # of the time
_SLACK_SECONDS = 0.05  # loading and leaving, which are not sampled


def make_profile(instruments: Instruments, run: Run, pid: int, cpu_seconds: float | None) -> ProfileData:
    """`pid` is the first process. `cpu_seconds` is what the kernel says that the measured part took."""
    ledger, subjects = instruments.ledger, instruments.subjects.all
    profile = ProfileData(runs=[run])
    files: dict[str, int] = {}
    numberings = {subject: Numbering(profile, files, subject) for subject in subjects}
    counts = Counts(ledger, subjects, {each: Branches(profile, each, numberings[each]) for each in subjects})

    signal = -(run.exit_status or 0)
    fault = ledger.faults.get((pid, signal), ledger.last_stack if signal in FAULT_SIGNALS else ())
    samples = sum(
        time.samples for key, each in ledger.accounts.items() if key != NOBODY for time in each.times.values()
    )
    is_timed = instruments.stamper is not None or samples >= _FEWEST_SAMPLES
    loops: dict[int, int] = {}
    attributed = shallow = 0.0
    for thread in sorted({(pid, pid), *ledger.accounts} - {NOBODY}, key=lambda each: (each[0] != pid, each)):
        sheet = Sheet(profile, numberings, loops, len(profile.threads))
        profile.threads.append(Thread(0, *thread))
        counts.enter(ledger.accounts[thread], sheet)
        times = Times(ledger, sheet, sampled=instruments.sampler is not None)
        if is_timed:
            times.enter(ledger.accounts[thread])
        if thread == (pid, pid):
            run.fault_statement = times.statement_of(fault)
        attributed, shallow = attributed + times.attributed, shallow + times.shallow

    ran = {tally.statement for tally in profile.statement_tallies if tally.count}
    doubtful = (
        range(len(profile.statements))
        if ledger.counts_are_lower_bounds
        else {n for each in numberings.values() for n in each.partial}
    )
    for number in doubtful:
        if number not in ran and profile.statements[number].state == "measured":
            profile.statements[number].state = "not_measured"

    run.warnings += dict.fromkeys(ledger.warnings)
    if counts.reshaped:
        run.warnings.append(_about_reshaped_loops(profile, counts.reshaped))
    _describe_timing(instruments, run, cpu_seconds, attributed if is_timed else None)
    if run.seconds and shallow > run.seconds * _WORTH_A_WARNING:
        run.warnings.append(
            f"For {shallow / run.seconds:.0%} of the time the stack was too deep to see all callers, "
            "so the total times of outer functions are too low."
        )
    return profile


def _about_reshaped_loops(profile: ProfileData, statements: set[int]) -> str:
    counts: Counter[str] = Counter()
    for tally in profile.statement_tallies:
        if tally.statement in statements:
            statement = profile.statements[tally.statement]
            counts[f"{os.path.basename(profile.files[statement.file].path)}:{statement.line}"] += tally.count
    places = ", ".join(place for place, _ in counts.most_common(_LOOPS_NAMED))
    more = f" and {len(counts) - _LOOPS_NAMED} more" if len(counts) > _LOOPS_NAMED else ""
    return (
        f"Loops look vectorised or unrolled at {places}{more}, so counts in them can be below the source's. "
        "Their times hold; -O0 or -Og gives the source's counts."
    )


def _describe_timing(
    instruments: Instruments, run: Run, cpu_seconds: float | None, attributed: float | None
) -> None:
    ledger, sampler, stamper = instruments.ledger, instruments.sampler, instruments.stamper
    seconds = sum(time.seconds for account in ledger.accounts.values() for time in account.times.values())
    if stamper:
        run.stamp_seconds, run.stamp_noise_seconds = stamper.cost, stamper.noise
    if sampler and sampler.name:
        run.sampler, run.samples = sampler.name, sampler.samples
        run.sample_rate = sampler.samples / seconds if seconds else None
        missing = (
            (cpu_seconds or 0.0) - seconds - ledger.own_seconds
            if run.engine == "jump" and run.clock == "cpu"
            else 0.0
        )
        if cpu_seconds and missing > max(_SLACK_SECONDS, 2 * _WORTH_A_WARNING * cpu_seconds):
            run.warnings.append(
                f"The samples miss {missing / cpu_seconds:.0%} of the CPU time. It went to other programs, "
                "or to threads that are very short, block signals or never run measured code."
            )
        seconds += max(missing, 0.0)
    if attributed is not None:
        run.seconds, run.unattributed_seconds = max(seconds, attributed), max(seconds - attributed, 0.0)
