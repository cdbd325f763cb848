"""Describes the selected code of each subject in a profile."""

import hashlib

import numpy as np

from stmtprof.breakpoints.outline import NONE, Body
from stmtprof.breakpoints.plan import Plan
from stmtprof.profile import data
from stmtprof.recorder.subjects import Subject


class Numbering:
    """The profile's index for each function and statement of a subject, or NONE if it is not selected."""

    def __init__(self, profile: data.ProfileData, files: dict[str, int], subject: Subject) -> None:
        plan, outline = subject.plan, subject.plan.outline
        profile.binaries.append(
            data.Binary(plan.binary.path, hashlib.sha256(plan.binary.content).hexdigest())
        )

        def file(path: str) -> int:
            if path not in files:
                files[path] = len(profile.files)
                profile.files.append(data.SourceFile(path, outline.sources.get(path)))
            return files[path]

        self.functions = [NONE] * len(outline.functions)
        problems = {body.function: reason for body, reason in plan.problems.items()}
        counted = {graph.body.function for graph in plan.graphs.values() if graph.body.is_call}
        uncounted = {inlining.function for inlining in outline.inlinings}.union(problems)
        for index, function in enumerate(outline.functions):
            if plan.selected[index]:
                self.functions[index] = len(profile.functions)
                calls = "none" if index not in counted else "some" if index in uncounted else "all"
                profile.functions.append(
                    data.Function(
                        len(profile.binaries) - 1,
                        function.name,
                        file(function.file),
                        function.line,
                        function.language,
                        function.optimised,
                        calls,
                        problems.get(index),
                    )
                )

        measured = _statements_in(plan, [graph.body for graph in plan.graphs.values()])
        missed = _statements_in(plan, list(plan.problems))
        self.statements = [NONE] * (len(outline.statements) + 1)  # the last is for NONE
        for index, statement in enumerate(outline.statements):
            if plan.selected[statement.function]:
                self.statements[index] = len(profile.statements)
                state = (
                    "measured"
                    if index in measured
                    else "not_measured"
                    if index in missed
                    else "optimised_away"
                )
                function_index = self.functions[statement.function]
                profile.statements.append(
                    data.Statement(
                        function_index, file(statement.file), statement.line, statement.last_line, state
                    )
                )
        # They also have code that was not measured.
        self.partial = {self.statements[each] for each in measured & missed} - {NONE}


def _statements_in(plan: Plan, bodies: list[Body]) -> set[int]:
    rows = plan.outline.rows
    bounds = np.array(sorted(each for body in bodies for each in body.ranges), np.int64).ravel()
    inside = bounds.searchsorted(rows.address, "right") % 2 == 1
    return set(np.unique(rows.statement[inside]).tolist()) - {NONE}
