"""What a search engine is asked, and what it answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Floats, Mask
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.terms import Term, Var
from cfcheck.formula.valuation import Valuation
from cfcheck.model.space import Block
from cfcheck.runtime.trace import REFUTED, Refuted
from cfcheck.search.cost import Cost, Norm


@dataclass(frozen=True, eq=False)
class Problem:
    """A goal that is asked from many origins. It includes the constraints, and is simplified.

    `Keep`, `Changes` and `Old(Var)` refer to the origin, as does `old` in the cost. Reading the goal never
    divides by zero. `features` may be more than a spec's: a proof over all worlds adds copies of some.
    The features in `missable` may move to `missing`. Those in `real` may take any number in their range, and
    then an engine is asked only to `find` a world, or one `within` a budget.
    """

    features: tuple[Var, ...]
    goal: Term
    cost: Cost | None
    judge: Valuation
    missable: frozenset[int] = frozenset()
    real: frozenset[int] = frozenset()

    @property
    def norm(self) -> Norm:
        """The cost, for an engine or a method that is only given norms."""
        assert isinstance(self.cost, Norm)
        return self.cost

    @property
    def power(self) -> float | None:
        """The norm's power, or None if the cost is no norm."""
        return None if self.cost is None else self.cost.power

    def frame(self, origin: Floats, rows: Floats) -> Frame:
        return Frame(Points(origin[None, :])).step(Points(rows))

    def holds(self, origin: Floats, rows: Floats, formula: Term | None = None) -> Mask:
        """The truth of the goal or another formula by the evaluator, which settles whatever an engine cannot."""
        return self.judge.truth(formula or self.goal, self.frame(origin, rows))


@dataclass(frozen=True, eq=False)
class Bounds:
    """Feature i may keep the origin's value, even one that is off the grid or missing, or take any value
    of its domain whose code is in `low[i]..high[i]`. With `low[i] > high[i]` it is pinned."""

    low: Floats
    high: Floats

    @classmethod
    def freeing(cls, features: Iterable[int], width: int) -> Bounds:
        low = np.full(width, np.inf)
        low[list(features)] = -np.inf
        return cls(low, -low)

    @property
    def movable(self) -> Mask:
        return self.low <= self.high

    def meet(self, other: Bounds) -> Bounds:
        return Bounds(np.maximum(self.low, other.low), np.minimum(self.high, other.high))


@dataclass(frozen=True, eq=False)
class Optimum:
    """The least cost and one world at it. `ties()` gives all such worlds, as disjoint blocks."""

    cost: Fraction
    world: Floats
    ties: Callable[[], Iterator[Block]]


@dataclass(frozen=True, eq=False)
class Bracket:
    """The `partial` of a search that ran out of time: a proved lower bound on the cost, and the best world."""

    lower: Fraction
    world: Floats | None


class Search(ABC):
    """An engine prepared for one problem. It finds a world, refutes the goal, or raises `Declined` with the reason.

    Answers are exact. `engines.py` says which problems and costs each engine is given.
    """

    @abstractmethod
    def find(self, origin: Floats, bounds: Bounds) -> Floats | Refuted:
        """Any world within the bounds that satisfies the goal."""

    @abstractmethod
    def cheapest(self, origin: Floats, bounds: Bounds, budget: Fraction | None) -> Optimum | Refuted:
        """The cheapest of those worlds, if they cost no more than `budget`."""

    def within(self, origin: Floats, bounds: Bounds, budget: Fraction) -> Floats | Refuted:
        """Any of those worlds that costs no more than `budget`."""
        optimum = self.cheapest(origin, bounds, budget)
        return REFUTED if optimum is REFUTED else optimum.world
