"""Probabilities as polynomials in the unknown chances of response types.

A feature's *response type* gives it a value for each setting of its parents. A *district* is a set of features that
hidden causes join. Districts are independent, so the chance of some responses is a product with a factor for each.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Literal, NamedTuple

from cfcheck.runtime.errors import Declined


class Cell(NamedTuple):
    """A feature when its parents have these codes."""

    district: int
    feature: int
    parents: tuple[float, ...]


# That each of these cells has this code.
Event = frozenset[tuple[Cell, float]]
CERTAIN: Event = frozenset()


def by_district(event: Event) -> dict[int, Event]:
    parts = defaultdict(list)
    for response in event:
        parts[response[0].district].append(response)
    return {district: frozenset(part) for district, part in parts.items()}


class NotLinear(Declined):
    def __init__(self) -> None:
        super().__init__("this multiplies two probabilities that depend on the same unknown mechanism")


@dataclass(frozen=True)
class Polynomial:
    """The sum of the events' chances, each times its coefficient, which is not 0."""

    terms: dict[Event, Fraction]

    @classmethod
    def of(cls, terms: Iterable[tuple[Event, Fraction]]) -> Polynomial:
        total: dict[Event, Fraction] = {}
        for event, coefficient in terms:
            total[event] = total[event] + coefficient if event in total else coefficient
        return cls({event: coefficient for event, coefficient in total.items() if coefficient})

    @classmethod
    def number(cls, value: Fraction | int) -> Polynomial:
        return cls({CERTAIN: Fraction(value)} if value else {})

    @cached_property
    def districts(self) -> frozenset[int]:
        return frozenset(cell.district for event in self.terms for cell, _ in event)

    @property
    def constant(self) -> Fraction | None:
        return None if self.districts else self.terms.get(CERTAIN, Fraction(0))

    def __add__(self, other: Polynomial) -> Polynomial:
        return Polynomial.of([*self.terms.items(), *other.terms.items()])

    def __neg__(self) -> Polynomial:
        return Polynomial({event: -coefficient for event, coefficient in self.terms.items()})

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial) -> Polynomial:
        if self.districts & other.districts:
            raise NotLinear
        return Polynomial.of((a | b, x * y) for a, x in self.terms.items() for b, y in other.terms.items())

    def given(self, chance: Callable[[int, Event], Fraction | None]) -> Polynomial:
        """With the chances that are known, of events in one district each, put in."""
        terms = []
        for event, coefficient in self.terms.items():
            for district, part in by_district(event).items():
                if coefficient and (known := chance(district, part)) is not None:
                    event, coefficient = event - part, coefficient * known
            terms.append((event, coefficient))
        return Polynomial.of(terms)


ZERO, ONE = Polynomial.number(0), Polynomial.number(1)


class Condition(NamedTuple):
    """How a polynomial compares with 0."""

    left: Polynomial
    relation: Literal["=", ">=", ">"]

    def allows(self, value: Fraction) -> bool:
        return self.relation != "=" if value > 0 else not value and self.relation != ">"


class Ratio(NamedTuple):
    """`below` is never negative."""

    above: Polynomial
    below: Polynomial = ONE

    def __neg__(self) -> Ratio:
        return Ratio(-self.above, self.below)

    def plus(self, other: Ratio) -> Ratio:
        if self.below == other.below:
            return Ratio(self.above + other.above, self.below)
        return Ratio(self.above * other.below + other.above * self.below, self.below * other.below)

    def minus(self, other: Ratio) -> Ratio:
        return self.plus(-other)

    def times(self, other: Ratio) -> Ratio:
        return Ratio(self.above * other.above, self.below * other.below)
