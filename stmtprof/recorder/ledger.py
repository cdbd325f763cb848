"""What was measured, in the terms of the plans: counters, addresses and blocks."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from stmtprof.breakpoints.graphs.flow import Graph
from stmtprof.profile.data import COUNTS_WERE_LOST
from stmtprof.recorder.subjects import Subject


class Place(NamedTuple):
    """Instructions of one block that belong to the same statements."""

    subject: Subject
    graph: Graph
    block: int
    statements: tuple[int, ...]  # as `Plan.statements_at` gives them


def place_at(subject: Subject, address: int) -> Place | None:
    graph = subject.plan.graph_at(address)
    block = graph.block_at(address) if graph else None
    if graph is None or block is None:
        return None
    return Place(subject, graph, block, tuple(subject.plan.statements_at(address)))


class Link(NamedTuple):
    """A frame of a stack: where it is, and the next measured body that was running below it."""

    place: Place
    calling: bool  # whether it is inside the call that ends its block
    below: Graph | None


# The numbers of links, innermost first and each only once, so that recursion adds nothing. UNKNOWN_CALLERS
# comes last if the outer frames could not be seen.
Stack = tuple[int, ...]
UNKNOWN_CALLERS = -1
NOBODY = (0, -1)  # the account for the time of threads while they have no measured code on their stacks
THE_REST = (0, 0)  # the account for the threads that ended after the ledger had enough of them
_MOST_ENDED_THREADS, _MOST_ENDED_COUNTERS = 1000, 500_000


@dataclass(slots=True)
class Time:
    seconds: float = 0.0
    samples: int = 0
    shown: float = 0.0  # the seconds that a watcher has had

    def add(self, seconds: float, samples: int) -> None:
        self.seconds += seconds
        self.samples += samples

    def absorb(self, other: "Time") -> None:
        self.add(other.seconds, other.samples)
        self.shown += other.shown


@dataclass(slots=True)
class Extremes:
    shortest: float = float("inf")
    longest: float = 0.0

    def include(self, shortest: float, longest: float) -> None:
        self.shortest, self.longest = min(self.shortest, shortest), max(self.longest, longest)


@dataclass(slots=True)
class Account:
    """One thread's."""

    counters: Counter[int] = field(default_factory=Counter)
    cuts: Counter[tuple[Subject, int]] = field(default_factory=Counter)  # by file address; see `Traffic`
    faults: Counter[tuple[Subject, int]] = field(default_factory=Counter)  # likewise, of the instruction
    # Indirect calls and jumps into measured bodies, by the counter of the block that made them.
    targets: Counter[tuple[int, Subject, Graph]] = field(default_factory=Counter)
    times: defaultdict[Stack, Time] = field(default_factory=lambda: defaultdict(Time))
    hits: defaultdict[tuple[Subject, int], Extremes] = field(default_factory=lambda: defaultdict(Extremes))
    calls: defaultdict[int, Extremes] = field(default_factory=lambda: defaultdict(Extremes))  # by link

    def net_cuts(self) -> Counter[tuple[Subject, int]]:
        """An instruction that faults has begun, so the cut is after it, unless a handler returned to it."""
        cuts = self.cuts.copy()
        for (subject, address), faults in self.faults.items():
            retried = min(faults, max(-cuts[subject, address], 0))
            cuts[subject, address] += retried
            cuts[subject, address + 1] += faults - retried
        return cuts


class Ledger:
    def __init__(self) -> None:
        self.accounts: defaultdict[tuple[int, int], Account] = defaultdict(Account)  # by pid and tid
        self.warnings: list[str] = []
        self.stopped_counters: set[int] = set()  # their breakpoints were dropped
        self.counts_are_lower_bounds = False
        self.targets_lost = False
        self.own_seconds = 0.0  # sampled in planted code
        self.faults: dict[tuple[int, int], Stack] = {}  # the latest, by pid and signal
        self.last_stack: Stack = ()  # stands in for those where faults are not seen
        self._ended_threads = self._ended_counters = 0
        self.links: list[Link] = []
        self._link_numbers: dict[Link, int] = {}

    def retire(self, thread: tuple[int, int]) -> None:
        """Keeps memory in step with the threads that are alive, not with all that ever were."""
        self._ended_threads += 1
        self._ended_counters += len(self.accounts[thread].counters)
        if self._ended_threads > _MOST_ENDED_THREADS or self._ended_counters > _MOST_ENDED_COUNTERS:
            account, rest = self.accounts.pop(thread), self.accounts[THE_REST]
            rest.counters.update(account.counters)
            rest.cuts.update(account.net_cuts())
            rest.targets.update(account.targets)
            for stack, time in account.times.items():
                rest.times[stack].absorb(time)

    def lose_counts(self, why: str) -> None:
        if not self.counts_are_lower_bounds:
            self.warnings.append(f"{COUNTS_WERE_LOST} {why}")
        self.counts_are_lower_bounds = True

    def link(self, place: Place, calling: bool, below: Graph | None) -> int:
        link = Link(place, calling, below)
        number = self._link_numbers.setdefault(link, len(self.links))
        if number == len(self.links):
            self.links.append(link)
        return number
