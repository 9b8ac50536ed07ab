"""A mixed-integer linear program under construction, with logic and comparisons as big-M rows.

A *literal* is a linear expression whose value is 0 or 1.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

from cfcheck.formula.operators import Exact
from cfcheck.runtime import rounding
from cfcheck.search.moves import common_measure


@dataclass(frozen=True, eq=False)
class Linear:
    """`constant` plus the columns' `terms`, whose sum is a whole multiple of `grain` unless that is None.

    `size` bounds the magnitudes of all that was added up to make it.
    """

    terms: dict[int, float]
    constant: Exact | float
    grain: Exact | None
    size: float

    @classmethod
    def of(cls, constant: Exact | float) -> Linear:
        return cls({}, constant, 0, abs(float(constant)))

    def __add__(self, other: Linear) -> Linear:
        return total([self, other])

    def __sub__(self, other: Linear) -> Linear:
        return total([self, other * -1])

    def __mul__(self, factor: Exact | float) -> Linear:
        scale = float(factor)
        terms = {column: weight * scale for column, weight in self.terms.items()} if factor else {}
        grain = None if self.grain is None or isinstance(factor, float) else self.grain * max(factor, -factor)
        return Linear(terms, self.constant * factor, grain, self.size * abs(scale))


ZERO, ONE = Linear.of(0), Linear.of(1)


def total(parts: Iterable[Linear]) -> Linear:
    terms: dict[int, float] = {}
    constant: Exact | float = 0
    grains, size = set(), 0.0
    for part in parts:
        for column, weight in part.terms.items():
            terms[column] = terms.get(column, 0.0) + weight
        grains.add(part.grain)
        size += part.size
        if part.constant:
            constant += part.constant
    grain = None if None in grains else common_measure(filter(None, grains))
    return Linear(terms, constant, grain, size)


def is_true(literal: Linear) -> bool:
    return literal.constant == 1 and not any(literal.terms.values())


def is_false(literal: Linear) -> bool:
    return literal.constant == 0 and not any(literal.terms.values())


class MixedProgram:
    """Each row says `low <= expression <= high`. Every column is bounded."""

    def __init__(self) -> None:
        self.lower: list[float] = []
        self.upper: list[float] = []
        self.whole: list[bool] = []
        self.rows: list[tuple[Linear, float, float]] = []

    def column(self, low: float, high: float, whole: bool = False, grain: Exact | None = None) -> Linear:
        self.lower.append(low)
        self.upper.append(high)
        self.whole.append(whole)
        return Linear({len(self.lower) - 1: 1.0}, 0, 1 if whole else grain, max(abs(low), abs(high)))

    def flag(self) -> Linear:
        return self.column(0, 1, whole=True)

    def one_of(self, count: int) -> list[Linear]:
        """New literals of which exactly one is 1."""
        if count <= 2:
            return [ONE] if count == 1 else [ONE - (flag := self.flag()), flag]
        flags = [self.flag() for _ in range(count)]
        self.bound(total(flags), 1, 1)
        return flags

    def bound(self, expression: Linear, low: float = -math.inf, high: float = math.inf) -> None:
        self.rows.append((expression, low, high))

    def require(self, literal: Linear) -> None:
        self.bound(literal, low=1)
        if len(literal.terms) == 1:
            # Fixing the column lets `extent` and the guidance of a search see it.
            ((column, weight),) = literal.terms.items()
            if self.whole[column] and abs(weight) == 1 and self.extent(literal)[1] > 0.5:
                self.lower[column] = self.upper[column] = (1 - float(literal.constant)) / weight

    def narrow(self) -> None:
        """Make each row that has only one column left to choose a bound of that column."""
        for expression, low, high in self.rows:
            free = [j for j, weight in expression.terms.items() if weight and self.lower[j] < self.upper[j]]
            if len(free) == 1:
                column, weight = free[0], expression.terms[free[0]]
                least, most = self.extent(replace(expression, terms=expression.terms | {column: 0.0}))
                first, last = sorted([(low - most) / weight, (high - least) / weight])
                first, last = max(first, self.lower[column]), min(last, self.upper[column])
                if first <= last and self.whole[column]:
                    first, last = math.ceil(first), math.floor(last)
                if first <= last:
                    self.lower[column], self.upper[column] = first, last

    def extent(self, expression: Linear) -> tuple[float, float]:
        """Bounds on the value, from those of the columns."""
        low = high = float(expression.constant)
        for column, weight in expression.terms.items():
            ends = weight * self.lower[column], weight * self.upper[column]
            low, high = low + min(ends), high + max(ends)
        return low - rounding.LINEAR_ROW * expression.size, high + rounding.LINEAR_ROW * expression.size

    def implies_at_most(self, literal: Linear, expression: Linear, bound: Exact | float) -> None:
        excess = self.extent(expression)[1] - float(bound)
        if excess > 0 and not is_false(literal):
            self.bound(total([expression, Linear.of(-bound), (literal - ONE) * excess]), high=0)

    def all_of(self, literals: Iterable[Linear]) -> Linear:
        parts = [literal for literal in literals if not is_true(literal)]
        if any(map(is_false, parts)):
            return ZERO
        if len(parts) <= 1:
            return parts[0] if parts else ONE
        every = self.flag()
        for part in parts:
            self.bound(every - part, high=0)
        self.bound(total(parts) - every, high=len(parts) - 1)
        return every

    def any_of(self, literals: Iterable[Linear]) -> Linear:
        return ONE - self.all_of(ONE - literal for literal in literals)

    def negative(self, expression: Linear, or_zero: bool) -> Linear:
        """The literal for being below 0. A grain leaves a gap between the two outcomes. Without one, 0 allows both."""
        constant, grain = expression.constant, expression.grain or 0
        if not expression.terms:
            return ONE if constant < 0 or (or_zero and constant == 0) else ZERO
        below: Exact = 0
        if grain:
            assert not isinstance(constant, float)
            below = constant + grain * (-constant // grain if or_zero else math.ceil(Fraction(-constant) / grain) - 1)
        low, high = self.extent(expression)
        if low > below or high < below + grain:
            return ZERO if low > below else ONE
        literal = self.flag()
        self.implies_at_most(literal, expression, below)
        self.implies_at_most(ONE - literal, expression * -1, -below - grain)
        return literal

    def gate(self, literal: Linear, expression: Linear) -> Linear:
        """The product of a literal and an expression."""
        if is_true(literal) or is_false(literal):
            return expression if is_true(literal) else ZERO
        if not expression.terms:
            return literal * expression.constant
        varying = Linear(expression.terms, 0, expression.grain, expression.size)
        low, high = self.extent(varying)
        product = self.column(min(low, 0), max(high, 0), grain=expression.grain)
        for part, switch in ((product, literal), (varying - product, ONE - literal)):
            self.bound(part - switch * low, low=0)
            self.bound(part - switch * high, high=0)
        return product + literal * expression.constant
