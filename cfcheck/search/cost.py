"""What it costs to go from one world to another. The cost orders worlds as the distance does."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from cfcheck.formula.arrays import Floats, same
from cfcheck.formula.domains import NUMBER, Categories, decimal
from cfcheck.formula.rationals import square_root
from cfcheck.formula.terms import Compare, Const, If, Math, Old, Or, Term, Var, number

_FREE = Fraction(0)


@dataclass(frozen=True, eq=False)
class Norm:
    """`power` is 0, 1, 2 or infinity. Under 2 the cost is the square of the distance, so that it is rational.

    Changing feature i has the gap `weights[i] * |difference of codes| / scales[i]`. The gap is just
    `weights[i]` where the scale is None (categories, and everything under l0), or where either value is missing or
    special.
    """

    power: float
    features: tuple[Var, ...]
    weights: tuple[Fraction, ...]
    scales: tuple[Fraction | None, ...]

    @cached_property
    def rates(self) -> tuple[Fraction | None, ...]:
        """The gap per unit of difference."""
        return tuple(None if s is None else w / s for w, s in zip(self.weights, self.scales, strict=True))

    def seen_from(self, origin: Floats) -> Norm:
        """The norm without scales where the origin has a special value, so that an engine need not know of those."""
        flat = tuple(index for index, special in self._special if origin[index] in special)
        return self._flattened(flat) if flat else self

    @cached_property
    def _special(self) -> list[tuple[int, tuple[float, ...]]]:
        return [(feature.index, feature.domain.special) for feature in self.features if feature.domain.special]

    @cached_property
    def _flattened(self) -> Callable[[tuple[int, ...]], Norm]:
        def flattened(flat: tuple[int, ...]) -> Norm:
            return replace(self, scales=tuple(None if i in flat else scale for i, scale in enumerate(self.scales)))

        return lru_cache(maxsize=256)(flattened)

    def between(self, origin: Floats, world: Floats) -> Fraction:
        pairs = enumerate(zip(origin.tolist(), world.tolist(), strict=True))
        gaps = [self._gap(i, old, new) for i, (old, new) in pairs if old != new and (old == old or new == new)]
        if not gaps:
            return _FREE
        return max(gaps) if self.power == math.inf else sum(gaps[1:], gaps[0])

    @cached_property
    def _gap(self) -> Callable[[int, float, float], Fraction]:
        """One changed feature's share of the cost. Searches meet the same few moves again and again."""

        @lru_cache(maxsize=2**14)
        def gap(index: int, old: float, new: float) -> Fraction:
            rate = self.rates[index]
            special = self.features[index].domain.special
            flat = old != old or new != new or old in special or new in special
            size = self.weights[index] if flat or rate is None else rate * abs(decimal(new) - decimal(old))
            return size * size if self.power == 2 else size

        return gap

    def gaps(self, index: int, old: float, codes: Floats) -> Floats:
        """One feature's share of the cost, in floats."""
        weight, rate = float(self.weights[index]), self.rates[index]
        gaps = np.full(len(codes), np.nan) if rate is None else np.abs(codes - old) * float(rate)
        if special := self.features[index].domain.special:
            gaps[np.isin(codes, special) | (old in special)] = np.nan
        gaps = np.where(same(codes, np.array(old)), 0.0, np.where(np.isnan(gaps), weight, gaps))
        return gaps * gaps if self.power == 2 else gaps

    def noise(self, index: int, old: float) -> float:
        """A bound on the error in `gaps` from subtracting codes, which are only near their decimals."""
        domain, rate = self.features[index].domain, self.rates[index]
        if rate is None or isinstance(domain, Categories) or old != old:
            return 0.0
        error = float(rate) * (abs(old) + float(domain.span)) * 2.0**-50
        return error * (2 * float(rate) * float(domain.span) + error) if self.power == 2 else error

    @cached_property
    def term(self) -> Term:
        """The cost as a term over the features and `old`."""
        gaps = [self.gap_term(feature) for feature in self.features if self.weights[feature.index]]
        if self.power == 2:
            gaps = [Math("*", (gap, gap)) for gap in gaps]
        return Math("max" if self.power == math.inf else "+", (number(0), number(0), *gaps))

    def gap_term(self, feature: Var) -> Term:
        weight, rate = number(self.weights[feature.index]), self.rates[feature.index]
        gap: Term = weight
        if rate is not None:
            new = Math("rank", (feature,)) if isinstance(feature.domain, Categories) else feature
            odd = [Const(None, NUMBER), *(number(decimal(code)) for code in feature.domain.special)]
            absent = Or(tuple(Compare("=", side, value) for side in (new, Old(new)) for value in odd))
            gap = If(absent, weight, Math("*", (number(rate), Math("abs", (Math("-", (new, Old(new))),)))))
        return If(Compare("=", feature, Old(feature)), number(0), gap)

    def distance(self, cost: Fraction) -> tuple[Fraction, Fraction]:
        """The distance at this cost, and its blur."""
        return square_root(cost) if self.power == 2 else (cost, _FREE)

    def budget(self, distance: Fraction) -> Fraction:
        """The cost of this distance."""
        return distance * abs(distance) if self.power == 2 else distance


@dataclass(frozen=True, eq=False)
class Metric:
    """A user's own cost: a term over the features and `old`."""

    term: Term

    def distance(self, cost: Fraction) -> tuple[Fraction, Fraction]:
        return cost, _FREE

    def budget(self, distance: Fraction) -> Fraction:
        return distance


Cost = Norm | Metric
