"""The boundary, the neighbourhood and the outcome space of a world (Defs. 8 to 10)."""

from __future__ import annotations

from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from cfcheck.evaluate.analysis import Gathering, Site
from cfcheck.evaluate.evaluator import Evaluator
from cfcheck.explain.geometry import ball
from cfcheck.explain.listing import counted
from cfcheck.explain.reach import Reach, freeing
from cfcheck.explain.sets import mask, singletons
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, distinct_rows
from cfcheck.formula.domains import BOOL
from cfcheck.formula.points import Points
from cfcheck.formula.printer import changes_text
from cfcheck.formula.rewrite import constant_at
from cfcheck.formula.terms import Compare, Const, Predict, Rule, Term
from cfcheck.model.groups import Sample
from cfcheck.model.space import World, require_listable
from cfcheck.runtime.errors import InputError
from cfcheck.search.extras import missable

_LISTED = 10


@dataclass(frozen=True, eq=False)
class Worlds(Gathering):
    """A set of equally weighted worlds around `origin`, of which the `first` few are spelled out."""

    origin: World
    first: tuple[World, ...]
    rows: Floats = field(repr=False)
    is_real: bool = False

    @classmethod
    def of(cls, site: Site, rows: Floats) -> Worlds:
        return cls(
            site.space.world(site.row), tuple(map(site.space.world, rows[:_LISTED])), rows, bool(site.space.real)
        )

    def data(self) -> object:
        return {"count": len(self.rows), "worlds": list(self.first)}

    def lines(self) -> list[str]:
        if not self.first:
            return ["no such world on the steps (proved)" if self.is_real else "no such world (proved)"]
        listed = f", of which {len(self.first)} are" if len(self.rows) > len(self.first) else ""
        return [f"{counted(len(self.rows), 'world')}{listed}:", *(changes_text(self.origin, w) for w in self.first)]

    def count(self) -> int:
        return len(self.rows)

    def members(self, judge: Evaluator) -> Sample:
        return Sample.evenly(Points(self.rows))


def boundary(site: Site, goal: Term, within: Fraction | None) -> Worlds:
    """For every set of features, the closest worlds that reach the goal and change only those."""
    reach, width = Reach(site, goal, within, measured=True), len(site.row)
    if reach.already:
        return Worlds.of(site, site.row[None, :])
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
    return Worlds.of(site, rows[distinct_rows(rows)[0]])


def neighbourhood(site: Site, goal: Term, within: Fraction | None) -> Worlds:
    """The worlds with the focal world's label."""
    return Worlds.of(site, ball.ball(site, focal_label(site, goal), within, range(len(site.row)), missable(goal)))


def outcome_space(site: Site, goal: Term, within: Fraction | None) -> Worlds:
    """The worlds that reach the goal."""
    free = set(range(len(site.row))) - site.finder(goal, measured=False).pinned
    return Worlds.of(site, ball.ball(site, goal, within, free, missable(goal)))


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
