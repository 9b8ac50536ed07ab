"""The closest worlds where a goal holds: how far they are, all of them, or just one."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

from cfcheck.evaluate.analysis import Finding, Goal, Site, analysis, whole
from cfcheck.formula.arrays import Floats
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Term
from cfcheck.model.space import World
from cfcheck.runtime import clock
from cfcheck.runtime.errors import Undecided
from cfcheck.search.protocol import Bounds, Bracket

if TYPE_CHECKING:
    from cfcheck.explain.regions import Region

# Ties come in blocks. Past this many, the listed worlds are chosen from those seen and the rest go uncounted.
_BLOCKS = 1000


@dataclass(frozen=True)
class Nearest(Finding):
    """`total` counts all the closest worlds, or is None if there are too many to count in passing.

    If time ran out, `lower_bound` is set, and `worlds` has the best world found, at `distance`.
    """

    origin: World
    distance: Fraction | float
    worlds: tuple[World, ...]
    total: int | None
    lower_bound: Fraction | float | None = None

    @property
    def changes(self) -> tuple[World, ...]:
        return tuple({f: value for f, value in world.items() if value != self.origin[f]} for world in self.worlds)

    def count(self) -> int:
        if self.total is None:
            raise Undecided("the closest worlds were not all counted")
        return self.total


@dataclass(frozen=True)
class Way(Finding):
    """The values `before` and after a change. Any values within the `intervals` would do as well."""

    before: World
    changes: World
    distance: Fraction | float
    intervals: Region | None = None

    @classmethod
    def to(cls, site: Site, world: Floats, cost: Fraction) -> Way:
        return cls(site.space.changes(world, site.row), site.space.changes(site.row, world), site.distance(cost))


@dataclass(frozen=True)
class NoWay(Finding):
    """It is proved that no change reaches the goal."""


@analysis(local=True)
def distance(site: Site, goal: Goal, within: Fraction | None = None) -> Rationals:
    """The least distance to a world where the goal holds."""
    closest = site.finder(goal).closest(site.origin, within=within)
    if closest is None:
        return Rationals.of([math.inf])
    closest.replayed()
    return site.exact_distance(closest.cost)


@analysis()
def nearest(site: Site, goal: Goal, within: Fraction | None = None, limit: Fraction = Fraction(10)) -> Nearest:
    """The closest worlds where the goal holds."""
    most, origin, search = whole(limit, "limit"), site.world, site.finder(goal)
    try:
        closest = search.closest(site.origin, within=within)
    except Undecided as error:
        if isinstance(error.partial, Bracket):
            raise type(error)(error.reason, _best_so_far(site, goal, error.partial)) from None
        raise
    if closest is None:
        return Nearest(origin, math.inf, (), 0)
    rows, total = closest.first(most) if site.counted else closest.some(most, _BLOCKS)
    worlds = tuple([origin | site.space.changes(site.row, row) for row in rows])
    return Nearest(origin, site.distance(closest.cost), worlds, total)


@analysis()
def cheapest(site: Site, goal: Goal) -> Way | NoWay:
    """One closest change that reaches the goal, or a proof that there is none."""
    return closest_way(site, goal) or NoWay()


def closest_way(site: Site, goal: Term, within: Fraction | None = None, bounds: Bounds | None = None) -> Way | None:
    """The search of `nearest`, without listing the ties."""
    closest = site.finder(goal).closest(site.origin, bounds, within)
    return None if closest is None else Way.to(site, closest.replayed(), closest.cost)


def _best_so_far(site: Site, goal: Term, bracket: Bracket) -> Nearest:
    origin, lower = site.world, site.distance(bracket.lower)
    if bracket.world is None:
        return Nearest(origin, math.inf, (), None, lower)
    with clock.overtime(1):
        cost = site.finder(goal).replayed_cost(site.origin, bracket.world)
    return Nearest(origin, site.distance(cost), (site.space.world(bracket.world),), None, lower)
