"""Ways: the minimal sets of features whose change reaches a goal (Defs. 4 and 5)."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

import numpy as np

from cfcheck.evaluate.analysis import Goal, Site, analysis, whole
from cfcheck.explain import regions
from cfcheck.explain.enumeration import Enumeration, collect
from cfcheck.explain.fewest import Measured, fewest_first, measured
from cfcheck.explain.nearest import Way
from cfcheck.explain.reach import Reach
from cfcheck.formula import build
from cfcheck.formula.arrays import same, singletons
from cfcheck.formula.terms import Compare, Not, Old, Term
from cfcheck.search.protocol import Bounds


@analysis()
def ways(
    site: Site,
    goal: Goal,
    within: Fraction | None = None,
    smallest: bool = False,
    widen: bool = False,
    limit: Fraction | None = None,
) -> Enumeration[Way]:
    """Each minimal set of features whose change reaches the goal, nearest first.

    A `limit` keeps those of the fewest features, and among equally many the nearest.
    """
    reach = Reach(site, goal, within, measured=True)

    def finish(found: list[Measured], cut_off: str | None) -> Enumeration[Way]:
        reach.confirm()
        return Enumeration(Way, tuple(_described(way, site, goal, widen) for way in sorted(found)), cut_off)

    if smallest or limit is not None:
        found = fewest_first(reach, smallest, None if limit is None else whole(limit, "limit"))
    else:
        found = (measured(reach, way) for way in reach.ways())
    return collect(site, found, limit, finish)


def shortest(site: Site, goal: Term, within: Fraction | None, most: int) -> tuple[tuple[Way, ...], int]:
    """The nearest few of the ways that change the fewest features, widened, and how many more there are."""
    reach = Reach(site, goal, within, measured=True)
    found = list(fewest_first(reach, smallest=True))
    reach.confirm()
    return tuple(_described(way, site, goal, widen=True) for way in found[:most]), len(found[most:])


@analysis(local=True)
def overdetermined(site: Site, goal: Goal, within: Fraction | None = None) -> bool:
    """Whether there are two or more ways to the goal."""
    reach = Reach(site, goal, within)
    first = reach.way_avoiding(0) or 0
    another = any(reach.through(reach.movable ^ feature) is not None for feature in singletons(first))
    reach.confirm()
    return another


def _described(found: Measured, site: Site, goal: Term, widen: bool) -> Way:
    """A widened way has a region, in which every world that keeps the other features reaches the goal."""
    world = found.world
    way = Way.to(site, world, found.cost)
    if not widen:
        return way
    changed = ~same(world, site.row)
    features = [site.space.features[index] for index in np.flatnonzero(changed).tolist()]
    if np.isnan(world[changed]).any():
        return replace(way, intervals={})
    # A search may always keep a feature's own value, which lies outside the region.
    moved = [Not(Compare("=", feature, Old(feature))) for feature in features]
    exceptions = site.finder(build.conjunction([*moved, build.negation(goal)]), measured=False)
    start = Bounds(np.where(changed, world, np.inf), np.where(changed, world, -np.inf))
    region = regions.widen(features, world, start, lambda bounds: exceptions.find(site.origin, bounds), site.row)
    return replace(way, intervals=region)
