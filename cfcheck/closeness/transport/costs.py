"""What it costs to carry one world to another, exactly, as whole numbers over one unit."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Array, Floats, Index
from cfcheck.formula.domains import Categories
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Var
from cfcheck.model.groups import Sample
from cfcheck.model.space import is_quantity
from cfcheck.search.cost import Norm


@dataclass(frozen=True)
class GroundCost:
    """The cost of a change to `features[k]` is `rates[k]` times the difference, squared if `power` is 2.

    It is `flats[k]` where the rate is None or one value is missing or special. An infinite `power` takes the
    largest of these costs, and any other their sum. Features that cost nothing are left out.
    """

    power: float
    features: tuple[Var, ...]
    rates: tuple[Fraction | None, ...]
    flats: tuple[Fraction, ...]

    @property
    def exponent(self) -> int:
        return 2 if self.power == 2 else 1

    @classmethod
    def of(cls, norm: Norm) -> GroundCost:
        exponent = 2 if norm.power == 2 else 1
        costly = tuple(feature for feature in norm.features if norm.weights[feature.index])
        rates = tuple(None if (rate := norm.rates[f.index]) is None else rate**exponent for f in costly)
        return cls(norm.power, costly, rates, tuple(norm.weights[f.index] ** exponent for f in costly))

    @classmethod
    def standardised(cls, features: Sequence[Var], population: Sample) -> GroundCost:
        """The default: squared differences over the population's variance, and 1 for a changed category."""
        ordered = (f for f in features if not isinstance(f.domain, Categories) or f.domain.ordered)
        rates = {feature: 1 / (_variance(population, feature) or Fraction(1)) for feature in ordered}
        return cls(2, tuple(features), tuple(map(rates.get, features)), (Fraction(1),) * len(features))


def _variance(population: Sample, feature: Var) -> Fraction:
    codes = population.points.codes[:, feature.index]
    counted = np.flatnonzero(is_quantity(feature, codes))
    values, weights = Rationals.decimals(codes[counted]), population.weights.take(counted)
    total = weights.total()
    if not total:
        return total
    weighted = weights * values
    return (weighted * values).total() / total - (weighted.total() / total) ** 2


def whole(values: Rationals) -> tuple[Array, int]:
    """`Rationals.in_units`, in machine integers where they will do."""
    integers, unit = values.in_units()
    return narrowed(integers, int(np.abs(integers).max(initial=0))), unit


def narrowed(integers: Array, bound: int) -> Array:
    """Machine integers if every result stays under `bound`, and otherwise Python's."""
    return integers.astype(np.int64 if bound < 2**62 else object, copy=False)


class Costs(ABC):
    """The costs between `shape[0]` sources and `shape[1]` targets, in units of `1 / unit`. None passes `ceiling`."""

    shape: tuple[int, int]
    unit: int
    ceiling: int

    @abstractmethod
    def exact(self, source: Index, target: Index) -> Array: ...

    def pairs(self) -> tuple[Index, Index]:
        return np.divmod(np.arange(math.prod(self.shape)), self.shape[1])


class CostMatrix(Costs):
    """Costs that follow no pattern, as under a user's own metric."""

    def __init__(self, costs: Rationals, shape: tuple[int, int]) -> None:
        integers, self.unit = whole(costs)
        self.shape, self.ceiling, self._matrix = shape, int(integers.max()), integers.reshape(shape)

    def exact(self, source: Index, target: Index) -> Array:
        return self._matrix[source, target]


@dataclass(frozen=True, eq=False)
class Coordinate:
    """One feature at the sources and then the targets, in whole numbers up to `span`. Missing and special are < 0."""

    values: Array
    span: int
    rate: int | None
    flat: int


class SeparableCosts(Costs):
    """Costs that are computed when asked for."""

    def __init__(self, ground: GroundCost, sources: Floats, targets: Floats) -> None:
        self.ground, self.shape = ground, (len(sources), len(targets))
        varying = []
        for feature, rate, flat in zip(ground.features, ground.rates, ground.flats, strict=True):
            distinct, kind = np.unique(np.r_[sources[:, feature.index], targets[:, feature.index]], return_inverse=True)
            numeric = is_quantity(feature, distinct)
            if len(distinct) == 1:
                continue
            if rate is None or not numeric.any():
                varying.append((kind, None, flat))
            else:
                values, unit = whole(Rationals.decimals(distinct[numeric]))
                places = np.cumsum(np.where(numeric, 0, -1)).astype(values.dtype)
                places[numeric] = values - values[0]
                varying.append((places[kind], rate / unit**ground.exponent, flat))
        self.unit = math.lcm(*(price.denominator for _, rate, flat in varying for price in (rate or flat, flat)))
        self.axes = [
            Coordinate(
                values, int(values.max()), None if rate is None else int(rate * self.unit), int(flat * self.unit)
            )
            for values, rate, flat in varying
        ]
        dearest = [
            axis.flat
            if axis.rate is None
            else max(axis.rate * axis.span**ground.exponent, axis.flat * bool(axis.values.min() < 0))
            for axis in self.axes
        ]
        self.ceiling = max(dearest, default=0) if ground.power == math.inf else sum(dearest)

    def exact(self, source: Index, target: Index) -> Array:
        total = narrowed(np.zeros(len(source), dtype=np.int64), self.ceiling)
        for axis in self.axes:
            old, new = axis.values[source], axis.values[self.shape[0] + target]
            changed = np.flatnonzero(old != new)
            old, new = old[changed], new[changed]
            flat = (old < 0) | (new < 0) | (axis.rate is None)
            costs = np.full(len(changed), min(axis.flat, self.ceiling), dtype=total.dtype)
            if axis.rate is not None and axis.span:
                costs[~flat] = np.abs(old - new)[~flat].astype(total.dtype) ** self.ground.exponent * axis.rate
            join = np.maximum if self.ground.power == math.inf else np.add
            total[changed] = join(total[changed], costs)
        return total
