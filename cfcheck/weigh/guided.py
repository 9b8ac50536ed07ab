"""Exact linear programs, of which HiGHS only proposes the best corner.

The corner and its multipliers are solved again in fractions. If both are feasible and give one value, that proves it.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cfcheck.formula.domains import common_denominator
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import Declined
from cfcheck.weigh.linear import Constraint, Linear, Optimum, Program

if TYPE_CHECKING:
    import highspy

_Number = Fraction | int


class Guided:
    """The solutions of some constraints on the unknowns `0..unknowns - 1`, which are never negative."""

    def __init__(self, constraints: Iterable[Constraint], unknowns: int) -> None:
        self._constraints, self._unknowns = list(constraints), unknowns

    def greatest(self, gains: Linear) -> Optimum | None:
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
    def _exact(self) -> Program:
        return Program(self._constraints)

    @cached_property
    def _highs(self) -> highspy.Highs:
        import highspy

        highs, rows = highspy.Highs(), self._constraints
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("presolve", "off")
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

    def _proposed(self, gains: Linear) -> Optimum | None:
        import highspy

        highs, costs = self._highs, np.zeros(self._unknowns)
        costs[list(gains)] = [-float(gain) for gain in gains.values()]
        highs.changeColsCost(len(costs), np.arange(len(costs), dtype=np.int32), costs / (np.abs(costs).max() or 1))
        highs.setOptionValue("time_limit", highs.getRunTime() + max(clock.remaining(), 0.0))
        highs.run()
        clock.check()
        if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        # A row whose slack is basic is given as -1 - row.
        basic = set(highs.getBasicVariables()[1].tolist())
        tight = [row for place, row in enumerate(self._constraints) if -1 - place not in basic]
        basic = {unknown for unknown in basic if unknown >= 0}
        return self._proved(gains, basic, tight)

    def _proved(self, gains: Linear, basic: set[int], tight: list[Constraint]) -> Optimum | None:
        rows = [{unknown: entry for unknown, entry in row.left.items() if unknown in basic and entry} for row in tight]
        columns: dict[int, dict[int, _Number]] = {unknown: {} for unknown in basic}
        for place, entries in enumerate(rows):
            for unknown, entry in entries.items():
                columns[unknown][place] = entry
        # Fractions are slow, so the unknowns are scaled to leave as few as can be.
        scale = common_denominator(entry for entries in rows for entry in entries.values())
        scaled = _solved(rows, [row.right * scale for row in tight])
        multipliers = _solved(list(columns.values()), [gains.get(unknown, 0) for unknown in columns])

        whole, unit = _whole(scaled)
        unit *= scale
        for left, relation, right in self._constraints:
            gap = sum([entry * whole[unknown] for unknown, entry in left.items() if unknown in whole]) - right * unit
            if gap and relation != (">=" if gap > 0 else "<="):
                return None
        whole, unit = _whole(multipliers)
        covered: list[_Number] = [0] * self._unknowns
        for place, multiplier in whole.items():
            if tight[place].relation == (">=" if multiplier > 0 else "<="):
                return None
            for unknown, entry in tight[place].left.items():
                covered[unknown] += multiplier * entry
        for unknown, gain in gains.items():
            covered[unknown] -= gain * unit
        value = Fraction(sum(gains[unknown] * amount for unknown, amount in scaled.items() if unknown in gains), scale)
        limit = sum(tight[place].right * multiplier for place, multiplier in multipliers.items())
        if min(covered) < 0 or min(scaled.values(), default=0) < 0 or value != limit:
            return None
        return Optimum(value, {unknown: Fraction(amount, scale) for unknown, amount in scaled.items()})

    def _is_contradictory(self) -> bool:
        """Whether the least total by which the constraints must be missed is proved to be positive."""
        first, count = self._unknowns, len(self._constraints)
        elastic = (
            Constraint({**left, first + 2 * row: 1, first + 2 * row + 1: -1}, relation, right)
            for row, (left, relation, right) in enumerate(self._constraints)
        )
        found = Guided(elastic, first + 2 * count)._proposed(dict.fromkeys(range(first, first + 2 * count), -1))
        return found is not None and found.value < 0


def _whole(numbers: Mapping[int, _Number]) -> tuple[dict[int, int], int]:
    unit = common_denominator(numbers.values())
    return {key: number.numerator * (unit // number.denominator) for key, number in numbers.items()}, unit


def _solved(rows: list[dict[int, _Number]], rights: Sequence[_Number]) -> dict[int, _Number]:
    """The non-zero unknowns of a regular sparse system, which is used up. The shortest row is the next pivot."""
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
    return found
