"""The search for a goal that demands membership of a listed group: only its members are candidates."""

from __future__ import annotations

import numpy as np

from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, distinct_rows, same
from cfcheck.formula.domains import ordinary
from cfcheck.runtime.errors import Declined
from cfcheck.runtime.trace import Refuted, or_refuted
from cfcheck.search.grid import GridSearch
from cfcheck.search.protocol import Bounds, Problem, Search


def prepare(problem: Problem) -> Search:
    for part in build.conjuncts(problem.goal):
        rows = problem.judge.members_of(part)
        if rows is not None and rows.shape[1] == len(problem.features):
            return MemberSearch(problem, rows[distinct_rows(rows)[0]])
    raise Declined("the goal asks for no member of a listed group")


class MemberSearch(GridSearch):
    def __init__(self, problem: Problem, rows: Floats) -> None:
        super().__init__(problem)
        self.rows = rows
        self.ordinary = np.column_stack([ordinary(f.domain, rows[:, f.index]) for f in problem.features])

    def find(self, origin: Floats, bounds: Bounds) -> Floats | Refuted:
        return or_refuted(next(iter(self.satisfying(origin, bounds)), None))

    def satisfying(self, origin: Floats, bounds: Bounds) -> Floats:
        rows = self.rows
        if not self.ordinary.all():
            self.problem.judge.note(
                "a search does not move to a row's values that are missing or that its features do not have"
            )
        lacking = np.isnan(rows) & np.isin(np.arange(len(origin)), list(self.problem.missable)) & bounds.movable
        reached = (self.ordinary & (bounds.low <= rows) & (rows <= bounds.high)) | lacking | same(rows, origin)
        rows = rows[reached.all(axis=1)]
        return rows[self.problem.holds(origin, rows)] if len(rows) else rows
