"""What it costs to go from one world to another. The cost orders worlds as the distance does."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from cfcheck.formula.arrays import Floats, same
from cfcheck.formula.domains import NUMBER, Categories, decimal
from cfcheck.formula.rationals import square_root
from cfcheck.formula.terms import Compare, Const, If, Math, Old, Or, Term, Var, number
from cfcheck.runtime import rounding

_FREE = Fraction(0)


class Cost:
    """What both kinds of cost offer. The defaults assume nothing about the term, and so are those of a metric."""

    term: Term
    # A norm's power. With None, nothing is known about the cost but its term.
    power: float | None = None

    @property
    def levels(self) -> tuple[frozenset[int], ...]:
        """The features that a search must read for the cost's sake, at a world and at its origin."""
        return self.term.levels

    @property
    def separates(self) -> bool:
        """Whether only the origin itself is sure to cost nothing."""
        return False

    def moves_freely(self, index: int) -> bool:
        """Whether changing this feature as well may cost no more."""
        return True

    def affordable(self, feature: Var, old: float, gap: Fraction) -> range:
        """The positions that may be within this gap of the value `old`."""
        return range(feature.domain.size)

    @property
    def priced(self) -> list[int]:
        """The features whose change may cost anything."""
        return sorted(frozenset[int]().union(*self.term.levels))

    def noise(self, index: int, old: float) -> float:
        """A bound on the error in a feature's share of `rough`. Codes are only near their decimals."""
        return 0.0

    def rough(self, origin: Floats, rows: Floats, changing: Iterable[int]) -> Floats | None:
        """The costs in floats of worlds that differ only in these features. None if only `term` can give them."""
        return None

    def between(self, origin: Floats, world: Floats) -> Fraction | None:
        """The exact cost of one world. None if only `term` can give it."""
        return None

    def seen_from(self, origin: Floats) -> Cost:
        """An equal cost from this origin, for an engine, which knows nothing of special values."""
        return self

    def over(self, features: tuple[Var, ...]) -> Cost:
        """The same cost, where the features have other steps."""
        return self

    def distance(self, cost: Fraction) -> tuple[Fraction, Fraction]:
        """The distance at this cost, and its blur."""
        return square_root(cost) if self.power == 2 else (cost, _FREE)

    def budget(self, distance: Fraction) -> Fraction:
        """The cost of this distance."""
        return distance * abs(distance) if self.power == 2 else distance


@dataclass(frozen=True, eq=False)
class Metric(Cost):
    """A user's own cost: a term over the features and `old`."""

    term: Term


@dataclass(frozen=True, eq=False)
class Norm(Cost):
    """`power` is 0, 1, 2 or infinity. Under 2 the cost is the square of the distance, so that it is rational.

    Changing feature i has the gap `weights[i] * |difference of codes| / scales[i]`. The gap is just
    `weights[i]` where the scale is None (categories, and everything under l0), or where either value is missing or
    special.
    """

    power: float = field()
    features: tuple[Var, ...]
    weights: tuple[Fraction, ...]
    scales: tuple[Fraction | None, ...]

    @cached_property
    def rates(self) -> tuple[Fraction | None, ...]:
        """The gap per unit of difference."""
        return tuple(None if s is None else w / s for w, s in zip(self.weights, self.scales, strict=True))

    @property
    def levels(self) -> tuple[frozenset[int], ...]:
        """None, since a feature that the goal does not read adds nothing by staying."""
        return (frozenset(),)

    @property
    def separates(self) -> bool:
        return all(self.weights)

    @property
    def priced(self) -> list[int]:
        return [index for index, weight in enumerate(self.weights) if weight]

    def rough(self, origin: Floats, rows: Floats, changing: Iterable[int]) -> Floats:
        gaps = [np.zeros(len(rows)), *(self.gaps(index, float(origin[index]), rows[:, index]) for index in changing)]
        return np.asarray(np.max(gaps, axis=0) if self.power == math.inf else np.sum(gaps, axis=0))

    def moves_freely(self, index: int) -> bool:
        return self.power == math.inf or not self.weights[index]

    def rate(self, index: int, old: float) -> Fraction | None:
        """The gap per unit of difference from this value, or None if every change of it has the same gap."""
        return None if old != old or old in self.features[index].domain.special else self.rates[index] or None

    def gap(self, index: int, old: float, new: float) -> Fraction:
        if old == new or (old != old and new != new):
            return _FREE
        rate = self.rate(index, old) and self.rate(index, new)
        return rate * abs(decimal(new) - decimal(old)) if rate else self.weights[index]

    def affordable(self, feature: Var, old: float, gap: Fraction) -> range:
        if rate := self.rate(feature.index, old):
            return feature.domain.around(decimal(old), gap / rate)
        return range(feature.domain.size if self.weights[feature.index] <= gap else 0)

    def over(self, features: tuple[Var, ...]) -> Norm:
        return replace(self, features=features)

    def seen_from(self, origin: Floats) -> Norm:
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
        gaps = [self._share(i, old, new) for i, (old, new) in pairs if old != new and (old == old or new == new)]
        if not gaps:
            return _FREE
        return max(gaps) if self.power == math.inf else sum(gaps[1:], gaps[0])

    @cached_property
    def _share(self) -> Callable[[int, float, float], Fraction]:
        """One changed feature's share of the cost. Searches meet the same few moves again and again."""
        return lru_cache(maxsize=2**14)(lambda index, old, new: self.budget(self.gap(index, old, new)))

    def gaps(self, index: int, old: float, codes: Floats) -> Floats:
        """One feature's share of the cost, in floats."""
        weight, rate = float(self.weights[index]), self.rate(index, old)
        gaps = np.full(len(codes), np.nan) if rate is None else np.abs(codes - old) * float(rate)
        if special := self.features[index].domain.special:
            gaps[np.isin(codes, special)] = np.nan
        gaps = np.where(same(codes, np.array(old)), 0.0, np.where(np.isnan(gaps), weight, gaps))
        return gaps * gaps if self.power == 2 else gaps

    def noise(self, index: int, old: float) -> float:
        domain, rate = self.features[index].domain, self.rate(index, old)
        if rate is None or isinstance(domain, Categories):
            return 0.0
        error = float(rate) * (abs(old) + float(domain.span)) * rounding.GAP
        return error * (2 * float(rate) * float(domain.span) + error) if self.power == 2 else error

    @cached_property
    def term(self) -> Term:  # type: ignore[override]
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
