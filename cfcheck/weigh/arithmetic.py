"""The three kinds of number in which a sum of products is carried out. All entries are at least 0."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Array, Index
from cfcheck.formula.estimates import Estimates
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.values import Numbers, Values
from cfcheck.runtime import rounding
from cfcheck.weigh.tables import require_room

# The product of two floats above this cannot underflow, nor that of two below its inverse overflow.
_SAFE = 2.0**-450


class OutOfRange(Exception):
    """The weights lie too far apart for floats."""


class Arithmetic(ABC):
    """One sum's numbers. Each array comes with a `bound`, which lets `product` notice that it nears a limit."""

    @abstractmethod
    def lift(self, weights: Rationals) -> tuple[Array, float]:
        """The array of one factor's distinct values, and its bound."""

    @abstractmethod
    def prepare(self, arrays: list[Array], bounds: list[float], terms: int) -> tuple[list[Array], float]:
        """Makes it safe to multiply two arrays and add up `terms` of the products. Gives the result's bound."""

    @abstractmethod
    def finish(self, entries: Array) -> Values:
        """The weights that a flat result stands for."""

    def product(self, left: Array, right: Array, summed: bool) -> Array:
        """The product of broadcast arrays, with the first axis summed out if `summed`."""
        if not summed:
            return np.asarray(left * right, dtype=left.dtype)
        if len(left) > 4:
            return np.asarray(np.einsum("i...,i...->...", left, right), dtype=left.dtype)
        total = left[:1] * right[:1]
        for position in range(1, len(left)):
            total += left[position : position + 1] * right[position : position + 1]
        return np.asarray(total[0], dtype=left.dtype)

    def scatter(self, positions: Index, entries: Array, size: int) -> Array:
        if entries.dtype == np.float64:
            return np.bincount(positions, entries, size)
        totals = np.zeros(size, dtype=entries.dtype)
        np.add.at(totals, positions, entries)
        return totals


class Possibility(Arithmetic):
    """Only whether a weight is above 0."""

    def lift(self, weights: Rationals) -> tuple[Array, float]:
        return np.asarray(weights.num > 0, dtype=np.bool_), 1

    def prepare(self, arrays: list[Array], bounds: list[float], terms: int) -> tuple[list[Array], float]:
        return arrays, 1

    def finish(self, entries: Array) -> Values:
        return entries


class Exact(Arithmetic):
    """Whole numbers over one common denominator. A bound is the logarithm of the largest entry."""

    def __init__(self) -> None:
        self._unit = Fraction(1)

    def lift(self, weights: Rationals) -> tuple[Array, float]:
        common = 1
        for den in set(weights.den.tolist()):
            common = math.lcm(common, den)
            require_room(len(weights), common.bit_length() // 8)
        whole, _ = weights.in_units()
        shared = max(int(np.gcd.reduce(whole)), 1)
        self._unit *= Fraction(shared, common)
        bits = math.log2(max(int(whole.max()) // shared, 1))
        return (whole // shared).astype(np.int64 if bits < 62 else object), bits

    def prepare(self, arrays: list[Array], bounds: list[float], terms: int) -> tuple[list[Array], float]:
        if sum(bounds) + math.log2(terms) >= 62 and all(array.dtype != object for array in arrays):
            bounds = [math.log2(max(int(array.max()), 1)) for array in arrays]
        bits = sum(bounds) + math.log2(terms)
        if bits < 62:
            return [array.astype(np.int64, copy=False) for array in arrays], bits
        require_room(math.prod(np.broadcast_shapes(*(a.shape for a in arrays))) // terms, 120 + int(bits) // 2)
        return [array.astype(object, copy=False) for array in arrays], bits

    def finish(self, entries: Array) -> Numbers:
        whole = Rationals(entries if entries.dtype == object else entries.astype(np.int64), np.ones(1, dtype=np.int64))
        return whole * Rationals.full(1, self._unit)


class Floating(Arithmetic):
    """Floats that never underflow, so that 0 is exact and the error is relative. A bound is at most the least
    entry above 0, and at most the inverse of the largest. Where only ratios matter, arrays may be rescaled."""

    def __init__(self, relative: bool) -> None:
        self._relative = relative
        self._roundings = 0

    def lift(self, weights: Rationals) -> tuple[Array, float]:
        floats = weights.floats()
        if np.count_nonzero(floats) != np.count_nonzero(weights.num):
            raise OutOfRange
        self._roundings += 1
        return floats, _margin(floats)

    def prepare(self, arrays: list[Array], bounds: list[float], terms: int) -> tuple[list[Array], float]:
        if math.prod(bounds) / terms < _SAFE**2:
            if self._relative:
                arrays = [np.ldexp(array, -math.frexp(array.max())[1]) for array in arrays]
            bounds = [_margin(array) for array in arrays]
            if math.prod(bounds) / terms < _SAFE**2:
                raise OutOfRange
        self._roundings += terms + 1
        return [array.astype(np.float64, copy=False) for array in arrays], math.prod(bounds) / terms

    def finish(self, entries: Array) -> Numbers:
        value = entries.astype(np.float64)
        return Estimates(value, value * (self._roundings + 1) * 2 * rounding.UNIT)


def _margin(floats: Array) -> float:
    floats = floats.astype(np.float64, copy=False)
    return min(float(floats.min(where=floats > 0, initial=1)), 1 / float(floats.max(initial=1)))
