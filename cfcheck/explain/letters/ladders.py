"""The round values that advice may propose for a feature."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import Grid, ordinary
from cfcheck.formula.terms import Var

# A feature with up to this many steps may go to any of them.
_FEW_STEPS = 32
_MOST_RUNGS = 400


def ladder(feature: Var, seen: Floats | None) -> Floats:
    """Numbers of about two significant digits, within what is usual among the sorted values `seen`."""
    domain = feature.domain
    if not isinstance(domain, Grid) or (domain.size <= _FEW_STEPS and not domain.real):
        steps = domain.at(np.arange(domain.size))
        return steps[ordinary(domain, steps)]
    low, high = domain.ends
    if seen is not None and seen[0] < seen[-1]:
        tail = len(seen) // 100
        low, high = (seen[tail], seen[-1 - tail]) if seen[tail] < seen[-1 - tail] else (seen[0], seen[-1])
    if low == high:
        return np.array([low])
    coarsest = math.floor(math.log10((high - low) / 8))
    rungs = []
    for power in range(coarsest - 1, coarsest + 1):
        unit = Fraction(10) ** power
        first, last = math.ceil(low / unit), math.floor(high / unit)
        if power < coarsest:
            first, last = max(first, -99), min(last, 99)
        rungs += [float(count * unit) for count in range(first, last + 1)[:_MOST_RUNGS]]
    values = np.unique(rungs)
    if (kept := ordinary(domain, values)).sum() < 4:
        # The steps miss the round numbers, as odd numbers do.
        values = np.unique(domain.at(domain.nearest(values)))
        kept = ordinary(domain, values)
    return values[kept]


def spaced(rungs: Floats, own: float, count: int) -> Floats:
    """Some rungs on each side of a value, which lie further apart as they lie further from it."""
    if own != own:
        return rungs[np.unique(np.linspace(0, len(rungs) - 1, 2 * count).astype(np.intp))] if len(rungs) else rungs
    sides = [side for side in (rungs[rungs < own][::-1], rungs[rungs > own]) if len(side)]
    shares = np.linspace(0, 1, count + 1)[1:] ** 2
    chosen = [side if len(side) <= count else side[np.ceil(shares * len(side)).astype(np.intp) - 1] for side in sides]
    return np.unique(np.concatenate([rungs[:0], *chosen]))


def roundings(feature: Var, own: float, value: float) -> Floats:
    """The numbers around a value, the roundest first, that lie on its side of the feature's own."""
    if not isinstance(feature.domain, Grid) or not value:
        return np.array([value])
    top, found = math.floor(math.log10(abs(value))), []
    for power in range(top + 1, top - 15, -1):
        unit = Fraction(10) ** power
        pair = [float(math.ceil(Fraction(value) / unit) * unit), float(math.floor(Fraction(value) / unit) * unit)]
        found += pair[::-1] if value < own else pair
    values: Floats = np.array([*dict.fromkeys([*found, value])])
    return values[ordinary(feature.domain, values) & ~((values - own) * (value - own) <= 0)]
