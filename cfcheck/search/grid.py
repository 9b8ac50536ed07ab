"""The search that reads the goal at every candidate. It takes any goal, and is quickest when there are few."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.formula.terms import Trait
from cfcheck.model.space import Block, require_listable
from cfcheck.runtime import rounding
from cfcheck.runtime.trace import REFUTED, Refuted, or_refuted
from cfcheck.search.moves import Moves
from cfcheck.search.protocol import Bounds, Optimum, Problem, Search


def prepare(problem: Problem) -> Search:
    return GridSearch(problem)


def candidates(moves: Moves) -> Block:
    movable = np.flatnonzero(moves.bounds.movable).tolist()
    return Block(moves.origin, {index: moves.choices(index, moves.positions(index)) for index in movable})


class GridSearch(Search):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        judge, goal = problem.judge, problem.goal
        # Many origins share one list of satisfying rows: those that agree on what the goal reads of them.
        self._olds = goal.levels[1] if len(goal.levels) > 1 else frozenset()
        self._reads = judge.depends_on(goal)
        if self._olds and goal.has(Trait.MODAL):
            self._olds |= self._reads
        self._remembered: dict[bytes, Floats] = {}

    def find(self, origin: Floats, bounds: Bounds) -> Floats | Refuted:
        block = candidates(Moves(self.problem, origin, bounds))
        require_listable(block.size, 1)
        found = None
        for rows in block.batches():
            if found is None or self.problem.goal.has(Trait.MODAL):
                holds = self.problem.holds(origin, rows)
                found = rows[holds.argmax()] if found is None and holds.any() else found
        return or_refuted(found)

    def cheapest(self, origin: Floats, bounds: Bounds, budget: Fraction | None) -> Optimum | Refuted:
        rows = self.satisfying(origin, bounds)
        if not len(rows):
            return REFUTED
        if self.problem.power is not None:
            norm, moving = self.problem.norm, np.flatnonzero(bounds.movable).tolist()
            rough, noise = norm.rough(origin, rows, moving), sum(norm.noise(i, float(origin[i])) for i in moving)
            rows = rows[(rough - noise) * (1 - rounding.COST) <= rough.min() + noise]
        costs = Moves(self.problem, origin, bounds).costs(rows)
        least = min(costs)
        if budget is not None and least > budget:
            return REFUTED
        tied = rows[[cost == least for cost in costs]]
        return Optimum(least, tied[0], lambda: (Block(row, {}) for row in tied))

    def satisfying(self, origin: Floats, bounds: Bounds) -> Floats:
        movable = bounds.movable
        moving = np.flatnonzero(movable).tolist()
        support = [i for i in sorted(self._reads | self._olds) if i in self._olds or not movable[i]]
        inside = (bounds.low <= origin) & (origin <= bounds.high)
        odd = [i for i in moving if not (inside[i] and self.problem.features[i].domain.contains(float(origin[i])))]
        key = b"".join(
            [bounds.low.tobytes(), bounds.high.tobytes(), repr(odd).encode(), origin[support + odd].tobytes()]
        )
        if key not in self._remembered:
            block = candidates(Moves(self.problem, origin, bounds))
            require_listable(block.size, len(origin))
            found = [rows[self.problem.holds(origin, rows)] for rows in block.batches()]
            if len(self._remembered) * block.size * len(origin) > 2**22:
                self._remembered.clear()
            self._remembered[key] = np.concatenate(found)
        return np.where(movable, self._remembered[key], origin)
