"""Exact linear programs, of which HiGHS only proposes the best corner.

The corner and its multipliers are rounded to fractions, or else solved again in fractions. If both are then feasible
and give one value, that proves it.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cfcheck.formula.domains import common_denominator
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import Declined
from cfcheck.weigh.linear import Constraint, Linear, LinearProgram, Solution

if TYPE_CHECKING:
    import highspy

_Number = Fraction | int
# The numbers that are not 0, as whole multiples of one over the second.
_Scaled = tuple[dict[int, int], int]


class Guided:
    """The solutions of some constraints on the unknowns `0..unknowns - 1`, which are never negative."""

    def __init__(self, constraints: Iterable[Constraint], unknowns: int) -> None:
        self._constraints, self._unknowns = list(constraints), unknowns

    def greatest(self, gains: Linear) -> Solution | None:
        """None if there is no solution."""
        if len(self._constraints) * self._unknowns > tuning.SIMPLEX_ENTRIES:
            if found := self._proposed(gains):
                return found
            if self._is_contradictory():
                return None
            if len(self._constraints) > tuning.SIMPLEX_ROWS:
                raise Declined("a linear program is too ill-conditioned for floats, and too large for fractions")
        return self._exact.greatest(gains)

    @cached_property
    def _exact(self) -> LinearProgram:
        return LinearProgram(self._constraints)

    @cached_property
    def _highs(self) -> highspy.Highs:
        import highspy

        highs, rows = highspy.Highs(), self._constraints
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("presolve", "off")
        # HiGHS may then choose the primal method, which resumes better after a change of objective.
        highs.setOptionValue("simplex_strategy", 0)
        for side in ("primal", "dual"):
            highs.setOptionValue(f"{side}_feasibility_tolerance", 1e-10)
        highs.addVars(self._unknowns, np.zeros(self._unknowns), np.full(self._unknowns, np.inf))
        low = np.array([-np.inf if relation == "<=" else float(right) for _, relation, right in rows])
        high = np.array([np.inf if relation == ">=" else float(right) for _, relation, right in rows])
        starts = np.cumsum([0, *(len(row.left) for row in rows)], dtype=np.int32)
        columns = np.array([unknown for row in rows for unknown in row.left], dtype=np.int32)
        entries = np.array([entry for row in rows for entry in row.left.values()], dtype=np.float64)
        highs.addRows(len(rows), low, high, len(entries), starts[:-1], columns, entries)
        return highs

    def _proposed(self, gains: Linear) -> Solution | None:
        import highspy

        highs, costs = self._highs, np.zeros(self._unknowns)
        costs[list(gains)] = [-float(gain) for gain in gains.values()]
        largest = np.abs(costs).max() or 1
        highs.changeColsCost(len(costs), np.arange(len(costs), dtype=np.int32), costs / largest)
        highs.setOptionValue("time_limit", highs.getRunTime() + max(clock.remaining(), 0.0))
        highs.run()
        clock.check()
        if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        # Corners of sums of chances seldom have other denominators than the data.
        unit = 12 * self._denominator * common_denominator(gains.values())
        if unit < tuning.SIMPLEX_ROUNDED:
            solution = highs.getSolution()
            rounded = _rounded(solution.col_value, unit, 1), _rounded(solution.row_dual, unit, -largest)
            if found := self._proved(gains, *rounded):
                return found
        return self._proved(gains, *self._corner(gains, set(highs.getBasicVariables()[1].tolist())))

    @cached_property
    def _denominator(self) -> int:
        return common_denominator(entry for left, _, right in self._constraints for entry in (right, *left.values()))

    def _corner(self, gains: Linear, basic: set[int]) -> tuple[_Scaled, _Scaled]:
        """The unknowns and the multipliers. A row whose slack is basic is given as -1 - row."""
        tight = {place: row for place, row in enumerate(self._constraints) if -1 - place not in basic}
        rows = [{u: entry for u, entry in row.left.items() if u in basic and entry} for row in tight.values()]
        columns: dict[int, dict[int, _Number]] = {unknown: {} for unknown in basic if unknown >= 0}
        for place, entries in zip(tight, rows, strict=True):
            for unknown, entry in entries.items():
                columns[unknown][place] = entry
        # Fractions are slow, so the unknowns are scaled to leave as few as can be.
        amounts, unit = _solved(rows, [row.right * self._denominator for row in tight.values()])
        multipliers = _solved(list(columns.values()), [gains.get(unknown, 0) for unknown in columns])
        return (amounts, unit * self._denominator), multipliers

    def _proved(self, gains: Linear, point: _Scaled, duals: _Scaled) -> Solution | None:
        (amounts, unit), (multipliers, dual_unit) = point, duals
        for left, relation, right in self._constraints:
            gap = sum([left[unknown] * amounts[unknown] for unknown in left if unknown in amounts], -right * unit)
            if gap and relation != (">=" if gap > 0 else "<="):
                return None
        covered: list[_Number] = [0] * self._unknowns
        limit: _Number = 0
        for place, multiplier in multipliers.items():
            left, relation, right = self._constraints[place]
            if relation == (">=" if multiplier > 0 else "<="):
                return None
            limit += right * multiplier
            for unknown, entry in left.items():
                covered[unknown] += multiplier * entry
        for unknown, gain in gains.items():
            covered[unknown] -= gain * dual_unit
        value = Fraction(sum(gains[unknown] * amount for unknown, amount in amounts.items() if unknown in gains), unit)
        if min(covered) < 0 or min(amounts.values(), default=0) < 0 or value * dual_unit != limit:
            return None
        return Solution(value, {unknown: Fraction(amount, unit) for unknown, amount in amounts.items()})

    def _is_contradictory(self) -> bool:
        """Whether the least total by which the constraints must be missed is proved to be positive."""
        first, count = self._unknowns, len(self._constraints)
        elastic = (
            Constraint({**left, first + 2 * row: 1, first + 2 * row + 1: -1}, relation, right)
            for row, (left, relation, right) in enumerate(self._constraints)
        )
        found = Guided(elastic, first + 2 * count)._proposed(dict.fromkeys(range(first, first + 2 * count), -1))
        return found is not None and found.value < 0


def _rounded(numbers: list[float], unit: int, factor: float) -> _Scaled:
    scaled = np.rint(np.array(numbers) * (unit * factor))
    places = np.flatnonzero(scaled)
    return dict(zip(places.tolist(), map(int, scaled[places].tolist()), strict=True)), unit


def _solved(rows: list[dict[int, _Number]], rights: Sequence[_Number]) -> _Scaled:
    """The unknowns of a regular sparse system, which is used up. The shortest row is the next pivot."""
    right = list(rights)
    holding: dict[int, set[int]] = defaultdict(set)
    for place, row in enumerate(rows):
        for unknown in row:
            holding[unknown].add(place)
    waiting = sorted((len(row), place) for place, row in enumerate(rows))
    pivots: dict[int, int] = {}
    while waiting:
        length, place = heapq.heappop(waiting)
        if place in pivots or length != len(row := rows[place]) or not length:
            continue
        clock.check()
        pivots[place] = unknown = min(row, key=lambda unknown: len(holding[unknown]))
        for other in row:
            holding[other].discard(place)
        pivot = row.pop(unknown)
        if pivot != 1:
            inverse = -1 if pivot == -1 else 1 / Fraction(pivot)
            row = rows[place] = {other: entry * inverse for other, entry in row.items()}
            right[place] *= inverse
        for below in holding.pop(unknown):
            target = rows[below]
            factor = target.pop(unknown)
            if right[place]:
                left = right[below] - factor * right[place]
                right[below] = left.numerator if left.denominator == 1 else left
            for other, entry in row.items():
                if rest := target.get(other, 0) - factor * entry:
                    target[other] = rest
                    holding[other].add(below)
                else:
                    del target[other]
                    holding[other].discard(below)
            heapq.heappush(waiting, (len(target), below))
    found: dict[int, _Number] = {}
    for place, unknown in reversed(pivots.items()):
        later = [entry * found[other] for other, entry in rows[place].items() if other in found]
        if value := right[place] - sum(later):
            found[unknown] = value
    unit = common_denominator(found.values())
    return {unknown: value.numerator * (unit // value.denominator) for unknown, value in found.items()}, unit
