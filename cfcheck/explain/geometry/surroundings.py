"""The boundary, the neighbourhood and the outcome space of a world (Defs. 8 to 10)."""

from __future__ import annotations

from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from cfcheck.evaluate.analysis import Gathering, Goal, Site, analysis
from cfcheck.evaluate.judge import Judge
from cfcheck.explain.geometry import ball
from cfcheck.explain.reach import Reach, freeing
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, distinct_rows, mask, singletons
from cfcheck.formula.domains import BOOL
from cfcheck.formula.points import Points
from cfcheck.formula.rewrite import constant_at
from cfcheck.formula.terms import Compare, Const, Predict, Rule, Term
from cfcheck.model.groups import Sample
from cfcheck.model.space import World, require_listable
from cfcheck.runtime.errors import InputError
from cfcheck.search.extras import missable

_LISTED = 10


@dataclass(frozen=True, eq=False)
class WorldSet(Gathering):
    """A set of equally weighted worlds around `origin`, of which the `first` few are spelled out."""

    origin: World
    first: tuple[World, ...]
    rows: Floats = field(repr=False)
    is_real: bool = False

    @classmethod
    def of(cls, site: Site, rows: Floats) -> WorldSet:
        return cls(site.world, tuple(map(site.space.world, rows[:_LISTED])), rows, bool(site.space.real))

    def count(self) -> int:
        return len(self.rows)

    def members(self, judge: Judge) -> Sample:
        return Sample.evenly(Points(self.rows))


@analysis()
def boundary(site: Site, goal: Goal, within: Fraction | None = None) -> WorldSet:
    """For every set of features, the closest worlds that reach the goal by changing only those. Also a group."""
    reach, width = Reach(site, goal, within, measured=True), len(site.row)
    if reach.already:
        return WorldSet.of(site, site.row[None, :])
    found, count = [np.empty((0, width))], 0
    # Each entry stands for the sets between `fixed` and `free`. Those that hold a closest world's changes add nothing.
    pending = [(0, mask(range(width)))]
    while pending:
        fixed, free = pending.pop()
        if closest := reach.finder.cheapest(site.origin, freeing(free, width), reach.budget):
            rows = closest.rows()
            assert rows is not None
            found.append(rows)
            require_listable(count := count + len(rows), width)
            for feature in singletons(reach.changed_by(closest.optimum.world) & ~fixed):
                pending.append((fixed, free ^ feature))
                fixed |= feature
    rows = np.concatenate(found)
    return WorldSet.of(site, rows[distinct_rows(rows)[0]])


@analysis()
def neighbourhood(site: Site, goal: Goal, within: Fraction | None = None) -> WorldSet:
    """The worlds nearby with this world's label. Also a group."""
    return WorldSet.of(site, ball.ball(site, focal_label(site, goal), within, range(len(site.row)), missable(goal)))


@analysis()
def outcome_space(site: Site, goal: Goal, within: Fraction | None = None) -> WorldSet:
    """The worlds nearby that reach the goal. Also a group."""
    free = set(range(len(site.row))) - site.finder(goal, measured=False).pinned
    return WorldSet.of(site, ball.ball(site, goal, within, free, missable(goal)))


def focal_label(site: Site, goal: Term) -> Term:
    """If the goal is a classifier's label, the one it gives here. Otherwise the goal or its negation, as is true."""
    match goal:
        case Compare("=", Rule() | Predict() as classifier, Const()):
            return outcome_at(site, classifier)
    return goal if site.holds(goal) else build.negation(goal)


def outcome_at(site: Site, decision: Term) -> Term:
    """The formula that says what a term's value is here."""
    if decision.sort == BOOL:
        return decision if site.holds(decision) else build.negation(decision)
    value = constant_at(decision, site.origin, site.judge)
    if value is None:
        raise InputError("the decision has no exact value here")
    return Compare("=", decision, value)
