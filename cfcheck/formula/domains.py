"""Sorts of terms, and the domains of features.

A domain's *steps* are finite: they are where a closest change lands, and what a uniform measure weighs. Its *possible*
values are the steps, every number between them if it is real, and its *extras*: `missing` and any special codes.

In arrays every value is a float, its *code*: 0 or 1 for a bool, the position for a category, and NaN for
`missing`. A number's code is the float whose shortest decimal is that number, so comparing codes is exact.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np

from cfcheck.formula.arrays import Array, Floats, Index, Mask, same

Value = bool | str | Fraction | None


def common_denominator(numbers: Iterable[Fraction | int]) -> int:
    return math.lcm(*(number.denominator for number in numbers))


def grid_through(values: Sequence[Fraction]) -> Grid:
    """The coarsest grid that has these numbers, which are sorted."""
    unit = common_denominator(values)
    step = Fraction(math.gcd(*(int((value - values[0]) * unit) for value in values)) or unit, unit)
    return Grid(values[0], values[-1], step, values[0])


@lru_cache(maxsize=2**14)
def decimal(code: float) -> Fraction:
    """The number that a finite code stands for."""
    if code.is_integer() and abs(code) < 2**53:
        return Fraction(int(code))
    return Fraction(Decimal(repr(float(code))))


class Unlisted(Enum):
    """The sorts whose values are not a finite list."""

    NUMBER = "a number"
    FINDING = "the result of an analysis"


@dataclass(frozen=True)
class Categories:
    """Named values. `BOOL` is the one instance whose values are truth values."""

    names: tuple[str, ...]
    ordered: bool = False
    boolean: bool = False
    missing: bool = False

    real: ClassVar[bool] = False
    special: ClassVar[tuple[float, ...]] = ()
    # As numbers, the codes are the steps of a grid.
    first, step, scaled = Fraction(0), Fraction(1), (0, 1, 1)

    @cached_property
    def sort(self) -> Categories:
        return replace(self, missing=False) if self.missing else self

    @property
    def size(self) -> int:
        return len(self.names)

    @property
    def span(self) -> Fraction:
        return Fraction(self.size - 1)

    @property
    def scale(self) -> Fraction:
        return self.span

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def at(self, positions: Array) -> Floats:
        """The codes at these positions of the domain."""
        return positions.astype(np.float64)

    def between(self, low: float, high: float) -> range:
        """The positions whose codes lie in `low..high`."""
        if not (low <= high and low < self.size and high >= 0):
            return range(0)
        return range(math.ceil(max(low, 0)), math.floor(min(high, self.size - 1)) + 1)

    def around(self, centre: Fraction, radius: Fraction) -> range:
        """The positions whose codes are within `radius` of `centre`."""
        return range(max(math.ceil(centre - radius), 0), min(math.floor(centre + radius) + 1, self.size))

    def holds(self, codes: Floats) -> Mask:
        return ~np.isnan(codes)

    def contains(self, code: float) -> bool:
        return code == code


@dataclass(frozen=True)
class Grid:
    """The steps `first`, `first + step`, … up to `high`. A world's own value may be any in `low..high`.

    `special` codes such as "no record" are sorted, and neither end of the range is one. `observed` is the width of the
    table's range, where `low..high` reaches past it.
    """

    low: Fraction
    high: Fraction
    step: Fraction
    first: Fraction
    real: bool = False
    missing: bool = False
    special: tuple[float, ...] = ()
    observed: Fraction | None = None

    @classmethod
    def counting(cls, size: int) -> Grid:
        """The whole numbers from 0, below `size`."""
        return cls(Fraction(0), Fraction(size - 1), Fraction(1), Fraction(0))

    @property
    def sort(self) -> Unlisted:
        return NUMBER

    @cached_property
    def size(self) -> int:
        return (self.high - self.first) // self.step + 1

    @property
    def span(self) -> Fraction:
        return self.high - self.low

    @property
    def scale(self) -> Fraction:
        """The difference that a norm counts as a gap of 1."""
        return self.span if self.observed is None else self.observed

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The codes of `low` and `high`."""
        return float(self.low), float(self.high)

    @property
    def extent(self) -> tuple[float, float]:
        """The least and the greatest possible code."""
        return min((*self.ends, *self.special)), max((*self.ends, *self.special))

    @property
    def last(self) -> Fraction:
        return self.first + (self.size - 1) * self.step

    @cached_property
    def scaled(self) -> tuple[int, int, int]:
        """Whole numbers (first, step, unit): position k holds `(first + k * step) / unit`."""
        unit = math.lcm(self.first.denominator, self.step.denominator)
        return int(self.first * unit), int(self.step * unit), unit

    def at(self, positions: Array) -> Floats:
        """The codes at these positions of the domain. One correctly rounded division makes each exact."""
        first, step, unit = self.scaled
        return (first + positions.astype(np.float64) * step) / unit

    def between(self, low: float, high: float) -> range:
        """The positions whose codes lie in `low..high`."""
        if not low <= high or low == math.inf or high == -math.inf:
            return range(0)
        start = 0 if low == -math.inf else math.ceil((decimal(low) - self.first) / self.step)
        stop = self.size if high == math.inf else (decimal(high) - self.first) // self.step + 1
        return range(max(start, 0), min(stop, self.size))

    def around(self, centre: Fraction, radius: Fraction) -> range:
        """The positions whose codes are within `radius` of `centre`."""
        start, last = math.ceil((centre - radius - self.first) / self.step), (centre + radius - self.first) // self.step
        return range(max(start, 0), min(last + 1, self.size))

    def nearest(self, codes: Floats) -> Floats:
        """The position nearest to each code, and NaN for `missing`."""
        first, step, unit = self.scaled
        return np.clip(np.rint((codes * unit - first) / step), 0, self.size - 1)

    def holds(self, codes: Floats) -> Mask:
        """Which codes are on the grid."""
        on_grid: Mask = self.at(self.nearest(codes)) == codes
        return on_grid

    def contains(self, code: float) -> bool:
        first, step, unit = self.scaled
        position = round((code * unit - first) / step) if math.isfinite(code * unit) else -1
        return 0 <= position < self.size and (first + position * step) / unit == code


Domain = Categories | Grid
Sort = Categories | Unlisted

BOOL = Categories(("false", "true"), boolean=True)
NUMBER = Unlisted.NUMBER
FINDING = Unlisted.FINDING


def steps_to(domain: Domain, code: float) -> Fraction:
    """How many steps a number lies above the first. That is its position, if it has one."""
    return (decimal(code) - domain.first) / domain.step


def positions_of(domain: Domain, codes: Floats) -> Index:
    """For codes that are on the steps."""
    first, step, unit = domain.scaled
    return np.rint((codes * unit - first) / step).astype(np.intp)


def extras(domain: Domain) -> tuple[float, ...]:
    """The codes that are possible but not ordinary, with `missing` last."""
    return (*domain.special, math.nan) if domain.missing else domain.special


def only_steps(domain: Domain) -> Domain:
    return replace(domain, real=False, missing=False, special=()) if isinstance(domain, Grid) else domain.sort


def ordinary(domain: Domain, codes: Floats) -> Mask:
    """Which codes are possible, and neither missing nor special."""
    if isinstance(domain, Grid) and domain.real:
        inside = (domain.ends[0] <= codes) & (codes <= domain.ends[1])
    else:
        inside = domain.holds(codes)
    return inside & ~np.isin(codes, domain.special) if domain.special else inside


def possible(domain: Domain, codes: Floats) -> Mask:
    inside = ordinary(domain, codes)
    for code in extras(domain):
        inside = inside | same(codes, np.array(code))
    return inside


def is_possible(domain: Domain, code: float) -> bool:
    if code != code:
        return domain.missing
    if isinstance(domain, Grid) and domain.real and domain.ends[0] <= code <= domain.ends[1]:
        return True
    return domain.contains(code) or code in domain.special


def encode(value: Value, sort: Sort) -> float:
    if value is None:
        return math.nan
    if isinstance(value, str):
        assert isinstance(sort, Categories)
        return float(sort.positions[value])
    return float(value)


def decode(code: float, sort: Sort) -> Value:
    if code != code:
        return None
    if isinstance(sort, Categories):
        return bool(code) if sort.boolean else sort.names[int(code)]
    return decimal(code)
