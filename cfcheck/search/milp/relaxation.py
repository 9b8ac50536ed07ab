"""Proved bounds from a program's linear relaxation.

Any multipliers of the rows give a valid bound over a box of columns, by weak duality. HiGHS proposes them,
and the bound is then worked out here with an allowance for rounding. A wrong answer from HiGHS can only make
a bound weaker.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import highspy
import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.runtime import clock, rounding
from cfcheck.search.milp.program import ZERO, Linear, MixedProgram

_OPTIONS = {"output_flag": False, "presolve": "off", "solver": "simplex"}


@dataclass(frozen=True, eq=False)
class Bound:
    """The objective is at least `value`, plus `|reduced[j]|` for each unit that column j leaves its best end.

    `point` is where HiGHS thinks the least value lies, if it has a view.
    """

    value: float
    reduced: Floats
    point: Floats | None


class Relaxation:
    """HiGHS sees every column as 0..1 and every row with a largest weight of 1."""

    def __init__(self, program: MixedProgram) -> None:
        self.lower, self.upper = np.array(program.lower, dtype=float), np.array(program.upper, dtype=float)
        self._width = np.where(self.upper > self.lower, self.upper - self.lower, 1.0)
        self._box = self.lower, self.upper
        self._highs = highspy.Highs()
        for name, value in _OPTIONS.items():
            self._highs.setOptionValue(name, value)
        self._highs.addVars(len(self.lower), np.zeros(len(self.lower)), (self.upper - self.lower) / self._width)
        self._row = self._column = np.zeros(0, dtype=np.intp)
        self._weight = self._low = self._high = self._size = self._scale = np.zeros(0)
        self.add_rows(program.rows)
        self.aim(ZERO)

    def add_rows(self, rows: Sequence[tuple[Linear, float, float]]) -> None:
        lengths = np.array([len(expression.terms) for expression, _, _ in rows], dtype=np.intp)
        row = np.repeat(np.arange(len(rows)), lengths)
        column = np.fromiter(chain.from_iterable(e.terms for e, _, _ in rows), np.intp)
        weight = np.fromiter(chain.from_iterable(e.terms.values() for e, _, _ in rows), float)
        constant, size, low, high = np.reshape([(float(e.constant), e.size, a, b) for e, a, b in rows], (-1, 4)).T
        low, high = low - constant, high - constant

        largest = np.zeros(len(rows))
        np.maximum.at(largest, row, np.abs(scaled := weight * self._width[column]))
        scale = 1 / np.where(largest > 0, largest, 1.0)
        shift = np.bincount(row, weight * self.lower[column], len(rows))
        entries = (np.cumsum(lengths) - lengths).astype(np.int32), column.astype(np.int32), scaled * scale[row]
        self._highs.addRows(len(rows), (low - shift) * scale, (high - shift) * scale, len(column), *entries)

        self._row = np.concatenate([self._row, row + len(self._low)])
        self._column, self._weight = np.concatenate([self._column, column]), np.concatenate([self._weight, weight])
        # No row can leave twice its size, so that stands in for an infinite end.
        self._low = np.concatenate([self._low, np.maximum(low, -2 * size)])
        self._high = np.concatenate([self._high, np.minimum(high, 2 * size)])
        self._size, self._scale = np.concatenate([self._size, size]), np.concatenate([self._scale, scale])

    def aim(self, objective: Linear) -> None:
        """Choose what to minimise."""
        self._objective, self._costs = objective, np.zeros(len(self.lower))
        self._costs[list(objective.terms)] = list(objective.terms.values())
        scaled = self._costs * self._width
        self._unit = float(np.abs(scaled).max(initial=0)) or 1.0
        self._highs.changeColsCost(len(scaled), np.arange(len(scaled), dtype=np.int32), scaled / self._unit)

    def floor(self, objective: Linear) -> float:
        """A bound on this objective over the whole program."""
        self.aim(objective)
        return self.least(self.lower, self.upper).value

    def least(self, lower: Floats, upper: Floats) -> Bound:
        """A bound on the objective within this box, which is infinite if the box is proved empty."""
        clock.check()
        highs = self._highs
        moved = np.flatnonzero((lower != self._box[0]) | (upper != self._box[1]))
        if len(moved):
            ends = ((end[moved] - self.lower[moved]) / self._width[moved] for end in (lower, upper))
            highs.changeColsBounds(len(moved), moved.astype(np.int32), *ends)
        self._box = lower, upper
        highs.setOptionValue("time_limit", highs.getRunTime() + max(clock.remaining(), 0.0))
        highs.run()
        status = highs.getModelStatus()
        if status == highspy.HighsModelStatus.kOptimal:
            solution = highs.getSolution()
            value, reduced = self._proved(np.array(solution.row_dual) * self._unit, self._costs)
            point = np.clip(self.lower + np.array(solution.col_value) * self._width, lower, upper)
            return Bound(value + self._offset(), reduced, point)
        if status == highspy.HighsModelStatus.kInfeasible:
            _, found, ray = highs.getDualRay()
            if found and any(self._proved(sign * ray, 0.0)[0] > 0 for sign in (1, -1)):
                return Bound(math.inf, self._costs, None)
        if self._has_impossible_row():
            return Bound(math.inf, self._costs, None)
        return Bound(self._proved(np.zeros(len(self._low)), self._costs)[0] + self._offset(), self._costs, None)

    def _offset(self) -> float:
        return float(self._objective.constant) - rounding.LINEAR_ROW * self._objective.size

    def _proved(self, duals: Floats, costs: Floats | float) -> tuple[float, Floats]:
        multipliers = duals * self._scale
        used = np.bincount(self._column, self._weight * multipliers[self._row], len(self.lower))
        reduced = np.subtract(costs, used, dtype=np.float64)
        from_rows = multipliers @ np.where(multipliers > 0, self._low, self._high)
        from_columns = reduced @ np.where(reduced > 0, *self._box)
        value = float(from_rows + from_columns - rounding.LINEAR_ROW * (np.abs(multipliers) @ self._size))
        return value if math.isfinite(value) else -math.inf, reduced

    def _has_impossible_row(self) -> bool:
        """HiGHS gives no ray when a single row is at fault."""
        ends = self._weight * self._box[0][self._column], self._weight * self._box[1][self._column]
        least, most = (np.bincount(self._row, end(*ends), len(self._low)) for end in (np.minimum, np.maximum))
        return bool((np.maximum(least - self._high, self._low - most) > rounding.LINEAR_ROW * self._size).any())
