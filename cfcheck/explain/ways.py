"""Ways: the minimal sets of features whose change reaches a goal (Defs. 4 and 5)."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from itertools import chain, groupby

import numpy as np

from cfcheck.evaluate.analysis import Goal, Site, analysis
from cfcheck.explain import regions
from cfcheck.explain.enumeration import Enumeration, collect
from cfcheck.explain.nearest import Way
from cfcheck.explain.reach import Reach
from cfcheck.explain.sets import Order, members, singletons
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, same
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

    def measured(changed: int) -> tuple[Fraction, list[int], Way]:
        optimum = reach.closest(changed, is_way=True)
        assert optimum is not None
        way = Way.to(site, optimum.world, optimum.cost)
        return optimum.cost, members(changed), widened(way, site, goal, optimum.world) if widen else way

    def finish(found: list[tuple[Fraction, list[int], Way]], cut_off: str | None) -> Enumeration[Way]:
        reach.confirm()
        return Enumeration(Way, tuple(way for *_, way in sorted(found)), cut_off)

    order = Order.SMALLEST_ONLY if smallest else Order.BY_SIZE if limit else Order.ANY
    found: Iterable[tuple[Fraction, list[int], Way]] = map(measured, reach.ways(order))
    if limit:
        found = chain.from_iterable(sorted(level) for _, level in groupby(found, key=lambda entry: len(entry[1])))
    return collect(site, found, limit, finish)


def shortest(site: Site, goal: Term, within: Fraction | None, most: int) -> tuple[tuple[Way, ...], int]:
    """The nearest few of the ways that change the fewest features, widened, and how many more there are."""
    reach = Reach(site, goal, within, measured=True)
    optima = sorted(filter(None, map(reach.closest, sorted(reach.ways(Order.SMALLEST_ONLY)))), key=lambda o: o.cost)
    reach.confirm()
    listed = tuple(widened(Way.to(site, o.world, o.cost), site, goal, o.world) for o in optima[:most])
    return listed, len(optima) - len(listed)


@analysis(local=True)
def overdetermined(site: Site, goal: Goal, within: Fraction | None = None) -> bool:
    """Whether there are two or more ways to the goal."""
    reach = Reach(site, goal, within)
    first = reach.way_avoiding(0) or 0
    another = any(reach.through(reach.movable ^ feature) is not None for feature in singletons(first))
    reach.confirm()
    return another


def widened(way: Way, site: Site, goal: Term, world: Floats) -> Way:
    """The way with a region around its world, in which every world that keeps the other features reaches the goal."""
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
