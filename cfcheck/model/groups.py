"""Weighted sets of worlds: those that are lists, and the protocol of those that may be too large to list."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from cfcheck.formula.arrays import Index
from cfcheck.formula.points import Points
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Term
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import Numbers

# The tag under which a named world carries its position among the spec's worlds.
NAME_TAG = "world"


def row_tag(table: str) -> str:
    """The tag under which a row of this data group carries its row number."""
    return f"row:{table}"


@dataclass(frozen=True, eq=False)
class Sample:
    """Listed members with their weights, which need not sum to 1."""

    points: Points
    weights: Rationals

    @classmethod
    def evenly(cls, points: Points) -> Sample:
        return cls(points, Rationals.full(len(points), 1))

    def __len__(self) -> int:
        return len(self.points)

    def take(self, index: Index) -> Sample:
        return Sample(self.points.take(index), self.weights.take(index))


class Population(ABC):
    """A set of worlds that is given by a description, such as `all` or the worlds of an SCM.

    The evaluator lists it when `size` is small, and otherwise asks `find` and `weight`. Any of the methods
    may raise `TooLarge`.
    """

    # How a verdict names all the members, as in "every possible input".
    description: str

    @abstractmethod
    def size(self, features: frozenset[int] | None) -> int:
        """An upper bound on the length of `sample(features)`, found without listing."""

    @abstractmethod
    def sample(self, features: frozenset[int] | None, judge: Valuation) -> Sample:
        """The members. Given `features`, one member may stand for all that agree with it on them."""

    @abstractmethod
    def find(self, formula: Term, judge: Valuation) -> Points | None:
        """A member at which the formula, taken there alone, is true, or None when it is proved that none is."""

    @abstractmethod
    def weight(self, formula: Term, judge: Valuation) -> Numbers:
        """`P(formula)` times the total weight, as an array of length 1. The formula is read as inside `P`."""
