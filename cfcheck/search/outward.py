"""The search for goals that only the evaluator can read: list worlds outward from the origin, shell by shell.

It is exact once it has passed the nearest world or the last one. Floats only sort worlds into shells, and
the costs of those that satisfy the goal are compared exactly.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import steps_to
from cfcheck.model.space import Block, spoken
from cfcheck.runtime import clock, rounding, tuning
from cfcheck.runtime.errors import Declined, OutOfTime, TooLarge
from cfcheck.runtime.trace import REFUTED, Refuted
from cfcheck.search.cost import Norm
from cfcheck.search.moves import Moves, overlap
from cfcheck.search.protocol import Bounds, Bracket, Optimum, Problem, Search
from cfcheck.search.widening import lines

Batch = tuple[Floats, Floats]


def prepare(problem: Problem) -> Search:
    return OutwardSearch(problem)


class OutwardSearch(Search):
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        # Any order will do for `find`. This one tries small changes first, and never has a vast first shell.
        features = problem.features
        spans = tuple(feature.domain.span or None for feature in features)
        self._evenly = replace(problem, cost=Norm(1, features, (Fraction(1),) * len(features), spans))

    def find(self, origin: Floats, bounds: Bounds) -> Floats | Refuted:
        moves = Moves(self._evenly, origin, bounds)
        for rows, _ in _Shells(moves).outward():
            if (holds := moves.holds(rows)).any():
                return np.asarray(rows[holds.argmax()])
        return REFUTED

    def cheapest(self, origin: Floats, bounds: Bounds, budget: Fraction | None) -> Optimum | Refuted:
        moves = Moves(self._problem, origin, bounds)
        shells = _Shells(moves, math.inf if budget is None else float(budget) * (1 + rounding.COST))
        least, best, quantum = budget, None, moves.quantum()
        try:
            for rows, costs in shells.outward():
                if (holds := moves.holds(rows)).any():
                    close = rows[holds & (costs <= costs[holds].min() * (1 + rounding.COST))]
                    exact = moves.costs(close)
                    if least is None or min(exact) <= least:
                        least, best = min(exact), close[exact.index(min(exact))]
                        shells.limit = float(least) * (1 + rounding.COST)
                        if least - quantum < shells.cleared:
                            break
        except (OutOfTime, Declined) as error:
            raise type(error)(error.reason, Bracket(shells.cleared, best)) from None
        if best is None or least is None:
            return REFUTED
        return Optimum(least, best, lambda: _ties(moves, least))


def _ties(moves: Moves, cost: Fraction) -> Iterator[Block]:
    for rows, _ in _Shells(moves).between(float(cost) * (1 - rounding.COST) or -1.0, float(cost) * (1 + rounding.COST)):
        if len(rows := rows[moves.holds(rows)]):
            yield from lines(rows[[exact == cost for exact in moves.costs(rows)]])


class _Shells:
    """The worlds within `limit`, in batches of bounded size."""

    def __init__(self, moves: Moves, limit: float = math.inf) -> None:
        self.limit = limit
        # Every world that costs less than this has been listed.
        self.cleared = Fraction(0)
        self._moves, self._norm = moves, moves.problem.norm
        self._movable = np.flatnonzero(moves.bounds.movable).tolist()
        self._join = np.maximum if self._norm.power == math.inf else np.add
        # Each feature on the way down holds one batch of rows.
        self._batch = max(64, min(tuning.OUTWARD_BATCH, 2**23 // max(1, len(self._movable) * len(moves.origin))))
        self._beyond, self._listed = math.inf, 0

    def outward(self) -> Iterator[Batch]:
        inner, outer, growth = -1.0, 0.0, 0.25
        while True:
            before = self._listed
            yield from self.between(inner, outer)
            if self._beyond > self.limit or self._beyond == math.inf:
                return
            self.cleared = Fraction(self._beyond * (1 - rounding.COST))
            clock.progress(f"listed the {spoken(self._listed)} nearest worlds")
            # Aim at shells that double the ball: thinner ones repeat work, and thicker ones overshoot.
            ratio = self._listed / max(before, 64)
            growth = min(growth * 2, 1.0) if ratio < 1.5 else growth / 2 if ratio > 4 else growth
            inner, outer = outer, max(self._beyond * (1 + rounding.COST), outer * (1 + growth))

    def between(self, inner: float, outer: float) -> Iterator[Batch]:
        """The worlds with a float cost above `inner` and up to `outer`. Notes the least cost beyond them."""
        self._beyond = math.inf
        outer = min(outer, self.limit)
        options = sorted(((i, *self._options(i, outer)) for i in self._movable), key=lambda option: len(option[1]))
        stack: list[Iterator[Batch]] = [iter([(self._moves.origin[None, :], np.zeros(1))])]
        while stack:
            clock.check()
            if (batch := next(stack[-1], None)) is None:
                stack.pop()
            elif len(stack) <= len(options):
                stack.append(self._extended(batch, *options[len(stack) - 1], outer))
            else:
                rows, costs = batch
                self._beyond = min(self._beyond, costs[costs > outer].min(initial=math.inf))
                if (new := (inner < costs) & (costs <= min(outer, self.limit))).any():
                    self._listed += int(new.sum())
                    if self._listed > tuning.OUTWARD_WORLDS:
                        raise TooLarge(f"no exact answer lies among the {spoken(tuning.OUTWARD_WORLDS)} nearest worlds")
                    yield rows[new], costs[new]

    def _extended(self, batch: Batch, index: int, codes: Floats, shares: Floats, outer: float) -> Iterator[Batch]:
        """Each row with each value of one more feature that it can afford."""
        rows, costs = batch
        reach = min(outer, self.limit) * (1 + rounding.COST)
        counts = np.searchsorted(shares, np.where(self._join is np.add, reach - costs, reach), side="right")
        self._beyond = min(self._beyond, self._join(costs, np.append(shares, math.inf)[counts]).min())
        ends = np.cumsum(counts)
        for start in range(0, int(ends[-1]), self._batch):
            place = np.arange(start, min(start + self._batch, ends[-1]))
            parent = np.searchsorted(ends, place, side="right")
            value = place - (ends - counts)[parent]
            extended = rows[parent]
            extended[:, index] = codes[value]
            yield extended, self._join(costs[parent], shares[value])

    def _options(self, index: int, outer: float) -> tuple[Floats, Floats]:
        """A feature's values and their shares of the cost, cheapest first, up to the first that is too dear."""
        moves, norm = self._moves, self._norm
        old, domain = float(moves.origin[index]), moves.problem.features[index].domain
        reach = Fraction((math.sqrt(outer) if norm.power == 2 else outer) * (1 + 2 * rounding.COST))
        allowed, near = moves.positions(index), moves.affordable(index, reach)
        if rate := norm.rate(index, old):
            below, part = divmod(steps_to(domain, old), 1)
            centre = min(max(below, allowed.start), allowed.stop - 1)
            near = near or range(centre, centre + 1)
            near = overlap(allowed, range(near.start - 1, near.stop + 1))
            codes = moves.codes(index, near)
            # Counting steps from the origin avoids the cancellation in a difference of codes.
            steps = np.arange(near.start, near.stop) - below
            gaps = float(rate * domain.step) * np.where(steps > 0, steps - 1 + float(1 - part), float(part) - steps)
        else:
            codes = moves.codes(index, near or allowed[:2])
            gaps = np.full(len(codes), float(norm.weights[index]))
        vanished = int(moves.may_vanish(index) and old == old)
        gaps = np.concatenate([[0.0], gaps[codes != old], [float(norm.weights[index])] * vanished])
        codes = np.concatenate([[old], codes[codes != old], [math.nan] * vanished])
        order = np.argsort(gaps, kind="stable")
        return codes[order], gaps[order] ** (2 if norm.power == 2 else 1)
