"""A layer's sums as one matrix, and bounds on them that need no linear program.

Each undecided ReLU is replaced by a line above or below it, from the last layer back to the first (CROWN: Zhang et al.,
NeurIPS 2018). What is left is linear in the features, and is minimised over the budget as a fractional knapsack.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cfcheck.formula.arrays import Floats, Index
from cfcheck.runtime import rounding
from cfcheck.search.milp.program import Linear, MixedProgram


@dataclass(frozen=True, eq=False)
class Sums:
    """Expressions side by side: `columns @ weights + constant`, over the program's first columns. See `Linear.size`."""

    weights: Floats
    constant: Floats
    size: Floats

    @classmethod
    def of(cls, parts: Sequence[Linear]) -> Sums:
        weights = np.zeros((1 + max((max(part.terms) for part in parts if part.terms), default=-1), len(parts)))
        for i, part in enumerate(parts):
            weights[list(part.terms), i] = list(part.terms.values())
        return cls(weights, np.array([float(part.constant) for part in parts]), np.array([part.size for part in parts]))

    def through(self, weights: Floats, bias: Floats | float = 0.0) -> Sums:
        return Sums(self.weights @ weights, self.constant @ weights + bias, self.size @ np.abs(weights) + np.abs(bias))

    def padded(self, columns: int) -> Floats:
        """A copy of the weights, over this many columns."""
        return np.vstack([self.weights, np.zeros((columns - len(self.weights), len(self.size)))])

    def __sub__(self, other: Sums) -> Sums:
        columns = max(len(self.weights), len(other.weights))
        return Sums(
            self.padded(columns) - other.padded(columns), self.constant - other.constant, self.size + other.size
        )

    def __getitem__(self, unit: int) -> Linear:
        columns = np.flatnonzero(self.weights[:, unit])
        terms = dict(zip(columns.tolist(), self.weights[columns, unit].tolist(), strict=True))
        return Linear(terms, float(self.constant[unit]), None, float(self.size[unit]))


class Corner(NamedTuple):
    """A feature's columns are all 0 but for this one, at this cost. It may follow another on a ray."""

    column: int
    value: float
    cost: float
    follows: bool = False


class Ball:
    """Each feature's columns and its cost are at or above a mixture of its corners, and the costs keep to the budget.

    `size` bounds the magnitudes from which the costs were worked out.
    """

    def __init__(self, features: Sequence[Sequence[Corner]], budget: float | None, size: float) -> None:
        table = np.array([corner for corners in features for corner in corners], float).reshape(-1, 4)
        self.columns, self._values, self._costs = table[:, 0].astype(np.intp), table[:, 1:2], table[:, 2:3]
        self._starts = np.cumsum([0, *map(len, features)])[:-1]
        self._budget, self._size = budget, size
        # A step leads to each corner, from the one before it on its ray or else from its feature's cheapest.
        cheapest = [min(range(len(corners)), key=lambda i: corners[i].cost) for corners in features]
        first = np.repeat(self._starts + cheapest, list(map(len, features))).astype(np.intp)
        self._before = np.where(table[:, 3] > 0, np.arange(len(table)) - 1, first)

    def least(self, weights: Floats) -> Floats:
        """A bound on what the features' columns add to each sum. It holds at any price of the budget."""
        if not len(self.columns):
            return np.zeros(weights.shape[1])
        values = weights[self.columns] * self._values
        values -= rounding.LINEAR_ROW * np.abs(values)
        free: Floats = np.minimum.reduceat(values, self._starts).sum(axis=0)
        if self._budget is None:
            return free
        steps = (self._costs - self._costs[self._before]).ravel()
        price = knapsack((values[self._before] - values).T, steps, self._budget)[1]
        priced = np.minimum.reduceat(values + price * self._costs, self._starts).sum(axis=0)
        spent = price * (self._budget + rounding.COST * (self._budget + self._size))
        return np.asarray(np.maximum(free, priced - spent))


def knapsack(gains: Floats, costs: Floats, budget: Floats | float) -> tuple[Floats, Floats]:
    """For each row of gains, the best share to take of each item, and the gain per cost at which the budget ends."""
    rates = np.maximum(gains, 0) / np.maximum(costs, 1e-12 * budget + 1e-100)
    order = np.argsort(-rates, axis=1)
    rows = np.arange(len(gains))[:, None]
    rates, costs = rates[rows, order], costs[order]
    taken = np.clip((budget - costs.cumsum(axis=1) + costs) / np.maximum(costs, 1e-100), 0, 1)
    shares = np.empty_like(taken)
    shares[rows, order] = taken * (rates > 0)
    return shares, (rates * (taken < 1)).max(axis=1, initial=0.0)


class Rectifiers(NamedTuple):
    """Columns that are the ReLUs of sums between `low` < 0 and `high` > 0."""

    columns: Index
    before: Sums
    low: Floats
    high: Floats


def extents(sums: Sums, program: MixedProgram, ball: Ball, layers: Sequence[Rectifiers]) -> tuple[Floats, Floats]:
    """The least and the greatest value of each sum, at every world of the ball that the program allows."""
    lower, upper = np.array(program.lower, float), np.array(program.upper, float)
    weights = sums.padded(len(lower))
    weights = np.hstack([weights, -weights])
    constant, size = np.append(sums.constant, -sums.constant), np.tile(sums.size, 2)
    least = np.full(len(size), -np.inf)

    def in_box(weights: Floats) -> Floats:
        return np.asarray(lower @ np.maximum(weights, 0) + upper @ np.minimum(weights, 0))

    for columns, before, low, high in reversed(layers):
        least = np.maximum(least, constant + in_box(weights) - rounding.LINEAR_ROW * size)
        own, chord = weights[columns], high / (high - low)
        weights[columns] = 0
        slopes = own * np.where(own < 0, chord[:, None], (high > -low)[:, None])
        weights[: len(before.weights)] += before.weights @ slopes
        constant = constant + before.constant @ slopes - (chord * low) @ np.minimum(own, 0)
        size = size + (before.size + high - low) @ np.abs(own)
    boxed, moved = in_box(weights), ball.least(weights)
    weights[ball.columns] = 0
    least = np.maximum(least, constant + np.maximum(boxed, moved + in_box(weights)) - rounding.LINEAR_ROW * size)
    low, high = least[: len(sums.size)], -least[len(sums.size) :]
    # Bounds can cross only where there is no world at all.
    return np.minimum(low, high), high
