"""Ways in order: the fewest changes first, and among equally many the nearest."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import groupby, islice
from typing import NamedTuple

from cfcheck.classifiers.forms import TreeEnsemble
from cfcheck.explain.reach import Reach
from cfcheck.explain.sets import Order
from cfcheck.formula.arrays import Floats, members
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import Predict


class Measured(NamedTuple):
    cost: Fraction
    features: list[int]
    world: Floats


def measured(reach: Reach, way: int) -> Measured:
    optimum = reach.closest(way, is_way=True)
    assert optimum is not None
    return Measured(optimum.cost, members(way), optimum.world)


def fewest_first(reach: Reach, smallest: bool, wanted: int | None = None) -> Iterator[Measured]:
    """Past those that are `wanted`, the order is lost: a further way only shows that there are more."""
    models = [part.model for part in subterms(reach.goal) if isinstance(part, Predict)]
    levels: Iterable[Iterable[Measured]]
    if models and all(isinstance(model, TreeEnsemble) for model in models) and not reach.already:
        levels = _limited_levels(reach, smallest, wanted)
    else:
        ways = reach.ways(Order.SMALLEST_ONLY if smallest else Order.BY_SIZE)
        levels = ((measured(reach, way) for way in level) for _, level in groupby(ways, int.bit_count))
    for level in levels:
        yield from sorted(level)


def _limited_levels(reach: Reach, smallest: bool, wanted: int | None) -> Iterator[list[Measured]]:
    """A proof about trees is far easier under a limit on the changes than for a reason, which frees most features."""
    known: list[int] = []
    if reach.through(reach.movable) is None:
        return
    for changes in range(1, reach.movable.bit_count() + 1):
        limited, level = reach.limited(changes), list[Measured]()
        missing = None if wanted is None else wanted - len(known)
        for way in limited.other_ways(known):
            known.append(way)
            level.append(measured(limited, way))
            if missing is not None and len(level) >= missing:
                limited.budget = heapq.nsmallest(missing, level)[-1].cost
        yield level
        if missing is not None and len(level) >= missing:
            # `limited` has lost sight of the ways beyond its lowered budget.
            rest = reach.limited(changes) if smallest else reach
            yield [measured(reach, way) for way in islice(rest.other_ways(known), 1)]
            return
        if level and (smallest or next(reach.other_ways(known), None) is None):
            return
