"""How a draw is shared among equally close worlds."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cfcheck.closeness.protocol import Counterparts
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Index
from cfcheck.formula.points import Points
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.valuation import Valuation

# The weights that `all` gives to some worlds, or None when it weighs them equally.
Weigher = Callable[[Points, Valuation], Rationals | None]


def unweighted(source: Index, points: Points) -> Counterparts:
    return Counterparts(source, points, Rationals.full(len(source), 1))


def weighted(source: Index, points: Points, weigh: Weigher, judge: Valuation) -> Counterparts:
    """Each source's counterparts weighted as in `all`, or equally if that gives them no weight."""
    counts = np.bincount(source)
    tied = counts[source] > 1
    if not tied.any():
        return unweighted(source, points)
    even = Rationals(np.ones(len(source), dtype=np.int64), counts[source])
    weights = weigh(points.take(np.flatnonzero(tied)), judge)
    if weights is None:
        return Counterparts(source, points, even)
    spread = ops.interleave(tied, weights, Rationals.full(int((~tied).sum()), 1))
    assert isinstance(spread, Rationals)
    totals = spread.totals(source, len(counts)).take(source)
    chances = ops.choose(totals.num != 0, spread / totals, even)
    assert isinstance(chances, Rationals)
    return Counterparts(source, points, chances)
