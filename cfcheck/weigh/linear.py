"""Exact linear programs over unknown weights, which are never negative.

This is the revised simplex method in whole numbers. A step costs the square of the number of constraints plus one pass
over the non-zero coefficients, so it suits the programs of bounds: few constraints on many kinds of world.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

from cfcheck.formula.domains import common_denominator
from cfcheck.runtime import clock

# A coefficient for each unknown, by its number from 0. Those that are left out are 0.
Linear = Mapping[int, Fraction | int]
# The non-zero entries of a column, by row.
_Column = list[tuple[int, int]]

# After this many steps in a row that gain nothing, Bland's rule takes over. It is slower, but cannot cycle.
_STALLED = 30


class Constraint(NamedTuple):
    left: Linear
    relation: Literal["=", "<=", ">="]
    right: Fraction | int = 0


@dataclass(frozen=True)
class Solution:
    """`point` has the non-zero unknowns of a solution that reaches the value. It is None if they only come near it."""

    value: Fraction | float
    point: dict[int, Fraction] | None


class LinearProgram:
    """The solutions of some constraints. Each objective starts from the corner at which the last one ended."""

    def __init__(self, constraints: Iterable[Constraint]) -> None:
        self.constraints = list(constraints)
        rows = range(len(self.constraints))
        # Slack unknowns have negative numbers. The artificial ones that make the first basis are None.
        self._columns: dict[int, _Column] = defaultdict(list)
        right = []
        for row, (left, relation, bound) in enumerate(self.constraints):
            scale = common_denominator([bound, *left.values()]) * (-1 if bound < 0 else 1)
            right.append(int(bound * scale))
            for unknown, coefficient in left.items():
                if coefficient:
                    self._columns[unknown].append((row, int(coefficient * scale)))
            if relation != "=":
                self._columns[-1 - row].append((row, 1 if (relation == "<=") == (scale > 0) else -1))
        self._basis: list[int | None] = [None for _ in rows]
        # The inverse of the basis, with the basic unknowns' values as a last column, is `_inverse / _determinant`.
        self._inverse = [[*(int(row == other) for other in rows), right[row]] for row in rows]
        self._determinant = 1
        self._improve({}, artificial_gain=-1)
        self.is_feasible = not any(
            row[-1] for row, basic in zip(self._inverse, self._basis, strict=True) if basic is None
        )

    def greatest(self, above: Linear, below: Linear | None = None) -> Solution | None:
        """The supremum of `above`, or of `above / below` where `below` is positive. None if there is no solution.

        For a ratio, the constraints must keep every unknown bounded.
        """
        if not self.is_feasible:
            return None
        if below is not None:
            return self._greatest_ratio(above, below)
        scale = common_denominator(above.values())
        if not self._improve({unknown: int(gain * scale) for unknown, gain in above.items()}, artificial_gain=0):
            return Solution(math.inf, None)
        point = {
            basic: Fraction(row[-1], self._determinant)
            for row, basic in zip(self._inverse, self._basis, strict=True)
            if basic is not None and basic >= 0 and row[-1]
        }
        return Solution(Fraction(sum(above.get(unknown, 0) * value for unknown, value in point.items())), point)

    def _greatest_ratio(self, above: Linear, below: Linear) -> Solution | None:
        """Charnes and Cooper's substitution: scale all the unknowns, by one more, so that the divisor is 1."""
        scale = 1 + max([0, *self._columns, *above, *below])
        scaled = [Constraint({**left, scale: -right}, relation) for left, relation, right in self.constraints]
        found = LinearProgram([*scaled, Constraint(below, "=", 1)]).greatest(above)
        if found is None or found.point is None:
            return found
        factor = found.point.pop(scale)
        return Solution(found.value, {unknown: value / factor for unknown, value in found.point.items()})

    def _improve(self, gains: Mapping[int, int], artificial_gain: int) -> bool:
        """Step to a best corner. False if the objective grows without bound."""
        if any(gain > 0 and unknown not in self._columns for unknown, gain in gains.items()):
            return False
        stalled = 0
        while True:
            clock.check()
            multipliers = [0] * len(self._basis)
            for row, basic in zip(self._inverse, self._basis, strict=True):
                if gain := artificial_gain if basic is None else gains.get(basic, 0):
                    multipliers = [total + gain * entry for total, entry in zip(multipliers, row, strict=False)]
            reduced = {
                unknown: profit
                for unknown, column in self._columns.items()
                if (profit := gains.get(unknown, 0) * self._determinant - _dot(multipliers, column)) > 0
            }
            if not reduced:
                return True
            entering = min(reduced) if stalled > _STALLED else max(reduced, key=reduced.__getitem__)
            direction = [_dot(row, self._columns[entering]) for row in self._inverse]
            if (leaving := self._leaving(direction, pins_artificial=not artificial_gain)) is None:
                return False
            stalled = 0 if self._inverse[leaving][-1] else stalled + 1
            self._pivot(entering, leaving, direction)

    def _leaving(self, direction: list[int], pins_artificial: bool) -> int | None:
        """The row whose unknown first reaches 0. Once there is a solution, an artificial one must stay at 0."""
        limits = [
            (Fraction(self._inverse[row][-1], rate), basic is not None, basic or 0, row)
            for row, (rate, basic) in enumerate(zip(direction, self._basis, strict=True))
            if rate > 0 or (rate and pins_artificial and basic is None)
        ]
        return min(limits)[-1] if limits else None

    def _pivot(self, entering: int, leaving: int, direction: list[int]) -> None:
        """Edmonds's update. Its divisions are exact, so no entry grows beyond a determinant of the constraints."""
        sign = 1 if direction[leaving] > 0 else -1
        pivot, kept = sign * direction[leaving], [sign * entry for entry in self._inverse[leaving]]
        for row, rate in enumerate(direction):
            if row != leaving and (rate or pivot != self._determinant):
                pairs = zip(self._inverse[row], kept, strict=True)
                self._inverse[row] = [(entry * pivot - rate * other) // self._determinant for entry, other in pairs]
        self._inverse[leaving], self._basis[leaving], self._determinant = kept, entering, pivot


def _dot(dense: list[int], column: _Column) -> int:
    return sum([dense[row] * entry for row, entry in column])
