"""Bounds the number of sampled stacks. In an interpreter nearly every sample has a stack of its own.

Light stacks that end in the same statement are merged, and the callers of one of them, drawn by its time,
stand for all. Self times stay as they were. Total times stay unbiased, and gain about as much error as a
profile of `KEPT_STACKS` samples has.
"""

from collections import defaultdict
from random import Random

from stmtprof.recorder.ledger import UNKNOWN_CALLERS, Account, Ledger, Stack, Time

KEPT_STACKS = 20_000  # besides one for each statement in each thread


def thin(ledger: Ledger, chance: Random, kept: int = KEPT_STACKS) -> None:
    times = [time for account in ledger.accounts.values() for time in account.times.values()]
    if len(times) > kept:
        enough = sum(time.seconds for time in times) / kept
        for account in ledger.accounts.values():
            _thin(ledger, account, enough, chance)


def _thin(ledger: Ledger, account: Account, enough: float, chance: Random) -> None:
    times: defaultdict[Stack, Time] = defaultdict(Time)
    filling: dict[Stack, Stack] = {}  # by its end, the stack that does not yet stand for enough seconds
    for stack, time in account.times.items():
        if time.seconds < enough:
            end = _end(ledger, stack)
            if (other := filling.pop(end, None)) is not None:
                own = time.seconds
                time.absorb(times.pop(other))
                stack = stack if chance.random() * time.seconds < own else other
            if time.seconds < enough:
                filling[end] = stack
        times[stack] = time
    account.times = times


def _end(ledger: Ledger, stack: Stack) -> Stack:
    """The inner links, which decide whose self time it is."""
    for depth, link in enumerate(stack, 1):
        if link == UNKNOWN_CALLERS or ledger.links[link].place.statements:
            return stack[:depth]
    return stack
