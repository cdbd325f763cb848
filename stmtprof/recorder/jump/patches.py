"""Builds the patch of each subject once."""

from stmtprof.breakpoints.outline import Body
from stmtprof.breakpoints.patch import layout
from stmtprof.breakpoints.patch.build import PatchBuilder
from stmtprof.breakpoints.patch.patch import Patch
from stmtprof.breakpoints.sites import find_sites
from stmtprof.cache import Entry
from stmtprof.recorder.stamping.site_table import SiteTable
from stmtprof.recorder.subjects import Subject


def give_up(subject: Subject, reason: str) -> None:
    for graph in list(subject.plan.graphs.values()):
        subject.plan.give_up(graph.body, reason)


class Patches:
    def __init__(self, sites: SiteTable | None, for_good: bool, trap_vacated: bool) -> None:
        """With `sites` the patches stamp each hit. They are `for_good` if they will never be taken out."""
        self.detours: dict[Subject, set[int]] = {}
        self._sites, self._for_good, self._trap_vacated = sites, for_good, trap_vacated
        self._built: dict[tuple[Subject, int], tuple[Patch, int] | None] = {}

    def of(self, subject: Subject, key: int) -> tuple[Patch, int] | None:
        """The patch and the number of its first site, or None if nothing can be moved."""
        if (subject, key) not in self._built:
            self._built[subject, key] = self._build(subject, key)
        return self._built[subject, key]

    def _build(self, subject: Subject, key: int) -> tuple[Patch, int] | None:
        plan = subject.plan
        if subject.first_counter + plan.counters > layout.MOST_COUNTERS:
            give_up(subject, f"there are more than {layout.MOST_COUNTERS:,} blocks; choose some with --file")
        detours = sorted(self.detours.get(subject, ()))
        if self._sites:  # stamps need the reading of every body, so a cached patch would save little
            return self._make(subject, key, detours)
        settings = (key, detours, self._for_good, self._trap_vacated, list(plan.problems))
        entry: Entry[tuple[tuple[Patch, int] | None, dict[Body, str]]] = subject.entry.derived(
            "patch", settings
        )
        built, problems = entry.remembered(lambda: (self._make(subject, key, detours), plan.problems))
        for body, reason in problems.items():
            plan.give_up(body, reason)
        return built

    def _make(self, subject: Subject, key: int, detours: list[int]) -> tuple[Patch, int] | None:
        plan = subject.plan
        builder = PatchBuilder(plan, key, set(detours), for_good=self._for_good)
        if not plan.graphs:
            return None
        sites, first_site = [], 0
        if self._sites:
            sites = [site for graph in plan.graphs.values() for site in find_sites(subject.readings[graph])]
            first_site = self._sites.add(subject, sites)
        return builder.build(sites, trap_vacated=self._trap_vacated), first_site
