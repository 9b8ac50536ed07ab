"""`linf` and `l0`, whose balls are a box and a union of boxes.

As objectives they say little until the search is deep. Asking instead whether a box holds any world leaves
the objective free to steer toward the model's boundary.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.model.space import Block
from cfcheck.runtime import clock
from cfcheck.runtime.errors import OutOfTime
from cfcheck.search.descent import descend, drawn_in
from cfcheck.search.milp.regions import every_world, some_world
from cfcheck.search.moves import Moves, features_read
from cfcheck.search.protocol import Bounds, Bracket, Optimum


def least_largest_gap(moves: Moves, limits: Iterable[Fraction | None], known: Floats | None) -> Optimum | None:
    """The optimum under `linf`, trying the limits in turn. The last is the cost of the `known` world, if any."""

    def solve(limit: Fraction | None, strictly: bool) -> Floats | None:
        world = some_world(moves if limit is None else _ball(moves, limit, strictly))
        return None if world is None else drawn_in(moves, world)

    lower = Fraction(0)
    for limit in limits:
        try:
            world = known if known is not None and limit == moves.cost(known) else solve(limit, False)
        except OutOfTime:
            raise clock.expired(Bracket(lower, known)) from None
        if world is not None:
            world = descend(moves, solve, world, lower)
            cost = moves.cost(world)
            return Optimum(cost, world, lambda: every_world(_ball(moves, cost), cost))  # noqa: B023
        lower = limit or lower
    return None


def fewest_changes(moves: Moves, budget: Fraction | None, known: Floats | None) -> Optimum | None:
    """The optimum under `l0`: the lightest set of features whose box holds a world."""
    cost = Fraction(0)
    try:
        if budget is None and known is None and (known := some_world(moves)) is None:
            return None
        for cost, box in _boxes(moves):
            if budget is not None and cost > budget:
                break
            world = known if known is not None and cost == moves.cost(known) else some_world(box)
            if world is not None:
                return Optimum(cost, world, lambda: _as_light(moves, cost))  # noqa: B023
    except OutOfTime:
        raise clock.expired(Bracket(cost, known)) from None
    return None


def _as_light(moves: Moves, least: Fraction) -> Iterator[Block]:
    for cost, box in _boxes(moves):
        if cost > least:
            return
        if cost == least:
            yield from every_world(box, cost)


def _boxes(moves: Moves) -> Iterator[tuple[Fraction, Moves]]:
    """Each set of features that may change, lightest first, with its weight. The weightless are in all."""
    weights, movable = moves.problem.norm.weights, np.flatnonzero(moves.bounds.movable).tolist()
    free = [index for index in movable if not weights[index]]
    paid = sorted(set(features_read(moves.problem)) & set(movable) - set(free), key=lambda i: (weights[i], i))
    waiting: list[tuple[Fraction, tuple[int, ...]]] = [(Fraction(0), ())]
    while waiting:
        clock.check()
        cost, places = heapq.heappop(waiting)
        bounds = Bounds.freeing([*free, *(paid[place] for place in places)], len(weights))
        yield cost, replace(moves, bounds=moves.bounds.meet(bounds))
        # Adding the next feature, or putting it for the last, reaches every set once.
        if (after := places[-1] + 1 if places else 0) < len(paid):
            for kept in {places, places[:-1]}:
                heapq.heappush(waiting, (sum(weights[paid[p]] for p in (*kept, after)), (*kept, after)))  # type: ignore[misc]


def _ball(moves: Moves, radius: Fraction, strictly: bool = False) -> Moves:
    """The moves whose gaps are within the radius."""
    weights, problem = moves.problem.norm.weights, moves.problem
    low, high = np.full(len(weights), math.inf), np.full(len(weights), -math.inf)
    radius = radius - moves.quantum() if strictly else radius
    missable = frozenset(index for index in problem.missable if moves.may_vanish(index) and weights[index] <= radius)
    low[list(missable)] = -math.inf
    for index in np.flatnonzero(moves.bounds.movable).tolist():
        if positions := moves.affordable(index, radius):
            low[index], high[index] = problem.features[index].domain.at(np.array([positions[0], positions[-1]]))
    return Moves(replace(problem, missable=missable), moves.origin, Bounds(low, high))
