"""A goal from one origin, within a budget, as a program with an objective."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import cache
from itertools import pairwise

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import decimal
from cfcheck.runtime import rounding, tuning
from cfcheck.search.milp.algebra import beyond_a_program, constant, missing
from cfcheck.search.milp.encoder import Encoder
from cfcheck.search.milp.program import ONE, ZERO, Linear, MixedProgram, total
from cfcheck.search.milp.slots import RealSlot, Slot
from cfcheck.search.milp.sums import Ball, Corner
from cfcheck.search.moves import Moves, features_read

Row = tuple[Linear, float, float]

# Where the tangents to x² at some points of 0..1 meet, and the end of the last.
_TANGENTS = [((a + b) / 2, a * b) for a, b in pairwise([0, 1 / 8, 1 / 4, 3 / 8, 5 / 8, 1, 1])]


class Formulation:
    """`cost` is never above a world's cost. `steering` is at most 0 in the regions that the goal requires, and falls as
    a world goes deeper into them. A search minimises the second if `steered`, and otherwise the first."""

    def __init__(self, moves: Moves, costed: bool, budget: Fraction | None = None) -> None:
        self.moves, self.program = moves, MixedProgram()
        cost, power = (moves.problem.cost, moves.problem.power) if costed else (None, None)
        reach = None
        if power is not None and budget is not None:
            reach = Fraction(math.sqrt(budget) * (1 + rounding.COST)) if power == 2 else budget
            # Under `linf` the reach of each feature is all that a budget says.
            cost, budget = (None, None) if power == math.inf else (cost, budget)
        self.slots = {i: slot for i in features_read(moves.problem) if (slot := self._slot(i, reach))}
        values = {index: slot.value for index, slot in self.slots.items()}
        ball = cache(lambda: self._ball(None if power is None else budget))
        self._encoder = Encoder(self.program, moves, values, ball)
        self._squares: list[tuple[Linear, Linear, float]] = []

        # Any two different costs are at least the quantum apart.
        self.cost, self.quantum = ZERO, Fraction(0)
        if cost is not None and power is None:
            self.cost = self._encoder.algebra.flat(self._encoder.value(cost.term))
            self.quantum = Fraction(self.cost.grain or 0)
        elif cost is not None:
            self.cost = total(self._share(index) for index in self.slots if moves.problem.norm.weights[index])
            self.quantum = moves.quantum()
        if budget is not None:
            self.program.rows.append(self.within(budget))
        self._encoder.require(moves.problem.goal)
        deep = any(use.model.layers for use in self._encoder.uses.values())
        if len(self.program.rows) > tuning.MILP_ROWS and not deep:
            raise beyond_a_program("so much logic and arithmetic as well as Z3 can")
        depths = [depth for use in self._encoder.uses.values() for depth in use.depths]
        self.steering = total(raw * -1 for literal, raw in depths if self.program.extent(literal)[0] > 0.5)
        # A relaxed network reaches its boundary at almost no cost, so the cost tells little about where to branch.
        weighted = cost is not None and not any(map(cost.moves_freely, self.slots))
        self.steered = cost is None or (deep and weighted and bool(self.steering.terms))
        # A column that is at least the cost, by which a box of a steered search can have a budget of its own.
        self.spending: int | None = None
        if self.steered and budget:
            self.spending = len(self.program.lower)
            self.program.bound(self.cost - self.program.column(0, math.nextafter(float(budget), math.inf)), high=0)

    def within(self, limit: Fraction) -> Row:
        return self.cost - Linear.of(limit), -math.inf, 0

    def world(self, point: Floats, lower: Floats, upper: Floats) -> Floats:
        world = self.moves.origin.copy()
        for index, slot in self.slots.items():
            world[index] = slot.read(point, lower, upper)
        return world

    def least_cost(self, lower: Floats, upper: Floats) -> Fraction:
        """An exact bound on the cost within a box, whatever the goal."""
        if self.moves.problem.power is None:
            return Fraction(0)
        norm = self.moves.problem.norm
        return sum((norm.budget(slot.least_gap(lower, upper)) for slot in self.slots.values()), Fraction(0))

    def cuts(self, point: Floats) -> list[Row]:
        """Rows that lift the squares which this point puts too low."""
        rows = []
        for gap, square, unit in self._squares:
            row = _under_square(gap, square, unit, _at(gap, point))
            if _at(row[0], point) < -1e-6 * square.size:
                rows.append(row)
        return rows

    def _slot(self, index: int, reach: Fraction | None) -> Slot | RealSlot | None:
        """None for a feature that cannot move. `reach` is the largest gap that it can afford."""
        moves = self.moves
        old, vanishes = float(moves.origin[index]), moves.may_vanish(index)
        if index in moves.problem.real:
            low, high = moves.interval(index, reach)
            if low <= high:
                return RealSlot(self.program, old, low, high, vanishes)
        positions = moves.positions(index) if reach is None else moves.affordable(index, reach)
        if vanishes or (positions and (len(positions) > 1 or moves.codes(index, positions) != old)):
            return Slot(self.program, moves, index, positions, vanishes)
        return None

    def _ball(self, budget: Fraction | None) -> Ball:
        """What the rules about single features, and a norm's budget, leave of the slots."""
        self.program.narrow()
        features, size = [], 0.0
        for index, slot in self.slots.items():
            if (axis := slot.axis()) is None and isinstance(slot, RealSlot):
                continue
            old, norm = float(self.moves.origin[index]), None if budget is None else self.moves.problem.norm
            costs = np.zeros(len(slot.codes))
            if norm is not None:
                costs = np.array([float(norm.budget(norm.gap(index, old, code))) for code in slot.codes.tolist()])
            corners = [Corner(flag, 1.0, cost) for flag, cost in zip(slot.flags.tolist(), costs.tolist(), strict=True)]
            if axis is not None:
                column, centre, unit = axis
                ends = self.program.lower[column], self.program.upper[column]
                if norm is not None and (rate := norm.rate(index, old)):
                    corners += _rays(column, centre, ends, float(rate) * unit, norm.power == 2)
                    size += (float(rate) * unit * max(map(abs, (*ends, centre)))) ** (2 if norm.power == 2 else 1)
                else:
                    flat = 0.0 if norm is None else float(norm.budget(norm.weights[index]))
                    corners += [Corner(column, end, flat) for end in ends]
                    corners += [Corner(column, centre, 0.0)] * (ends[0] <= centre <= ends[1])
            features.append(corners)
        return Ball(features, None if budget is None else float(budget), size)

    def _share(self, index: int) -> Linear:
        program, algebra, moves, slot = self.program, self._encoder.algebra, self.moves, self.slots[index]
        norm, old = moves.problem.norm, float(moves.origin[index])
        weight, rate = norm.weights[index], norm.rate(index, old)
        power = 2 if norm.power == 2 else 1
        if len(slot.codes) == len(slot.value):
            gaps = [float(moves.gap(index, code)) ** power for code in slot.codes.tolist()]
            return total(flag * gap for (flag, _), gap in zip(slot.value, gaps, strict=True))
        if rate is None:
            kept = algebra.compare("=", slot.value, constant(None if old != old else decimal(old)))
            return (ONE - kept) * weight**power
        change = algebra.flat(algebra.combine("-", slot.value, constant(decimal(old)))) * rate
        gap = program.column(0, max(map(abs, program.extent(change))))
        program.bound(gap - change, low=0)
        program.bound(gap + change, low=0)
        if power == 1:
            return gap + missing(slot.value) * weight
        square = program.column(0, gap.size**2 * (1 + rounding.LINEAR_ROW))
        is_even = not (index in moves.problem.real or moves.is_off_grid(index))
        unit = is_even * float(rate * norm.features[index].domain.step)
        self._squares.append((gap, square, unit))
        program.rows += [_under_square(gap, square, unit, gap.size * at) for at in np.arange(0.05, 1, 0.15).tolist()]
        return square + missing(slot.value) * weight**2


def _rays(column: int, centre: float, ends: tuple[float, float], rate: float, squared: bool) -> list[Corner]:
    """The corners of a gap on both sides of the origin, or of tangents under its square."""
    shape = _TANGENTS if squared else [(1.0, 1.0)]
    corners = [Corner(column, centre, 0.0)]
    for way in (min(ends[0] - centre, 0), max(ends[1] - centre, 0)):
        cost = abs(way * rate) ** (2 if squared else 1)
        ray = [Corner(column, centre + way * at, cost * height, i > 0) for i, (at, height) in enumerate(shape)]
        corners += ray if way else []
    return corners


def _under_square(gap: Linear, square: Linear, unit: float, at: float) -> Row:
    """The line through the two multiples of `unit` around this gap, or with no unit the tangent."""
    low = at // unit * unit if unit else at
    high = low + unit
    return square - gap * (low + high) + Linear.of(low * high), 0, math.inf


def _at(expression: Linear, point: Floats) -> float:
    return float(expression.constant) + sum(weight * float(point[j]) for j, weight in expression.terms.items())
