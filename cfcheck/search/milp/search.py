"""Branch and bound behind the search protocol."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction

from cfcheck.classifiers.forms import Network
from cfcheck.formula.arrays import Floats
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import OutOfTime
from cfcheck.runtime.trace import REFUTED, Refuted, or_refuted
from cfcheck.search.milp import balls
from cfcheck.search.milp.formulation import Formulation
from cfcheck.search.milp.gradients import climbed
from cfcheck.search.milp.regions import some_world, widened
from cfcheck.search.milp.tree import Tree
from cfcheck.search.moves import Moves, features_read, models_read
from cfcheck.search.protocol import Bounds, Bracket, Optimum, Problem, Search

# The first radius, as a share of the narrowest feature's reach, and its growth from round to round.
_FIRST_RADIUS = Fraction(1, 8)
_GROWTH = Fraction(3, 2)
# The shares of a known world's distance that are searched in turn.
_APPROACH = ("1/3", "1/2", "2/3", "4/5", "1")


class MilpSearch(Search):
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        layers = [layer for model in models_read(problem) if isinstance(model, Network) for layer in model.layers]
        self._deep = bool(layers)
        self._is_small = sum(len(weights) for weights, _ in layers) <= tuning.MILP_SMALL_NETWORK

    def find(self, origin: Floats, bounds: Bounds) -> Floats | Refuted:
        return or_refuted(some_world(Moves(self._problem, origin, bounds)))

    def within(self, origin: Floats, bounds: Bounds, budget: Fraction) -> Floats | Refuted:
        question = Formulation(Moves(self._problem, origin, bounds), True, budget)
        return or_refuted(next(Tree(question, budget).worlds([]), None))

    def cheapest(self, origin: Floats, bounds: Bounds, budget: Fraction | None) -> Optimum | Refuted:
        if budget is not None and budget < 0:
            return REFUTED
        moves = Moves(self._problem, origin, bounds)
        rounds = 0 if self._is_small else tuning.MILP_CLIMBED_ROUNDS
        start = climbed(moves, rounds) if self._deep and self._problem.power is not None else None
        if start is not None and budget is not None and moves.cost(start) > budget:
            start = None
        if self._problem.power == 0 and self._deep:
            return or_refuted(balls.fewest_changes(moves, budget, start))
        if start is None:
            return _least(moves, self._limits(moves, budget), None)
        if self._is_small:
            # The start is mostly the optimum, which one search proves. The time that is held back is for a lower bound.
            try:
                with clock.TimeLimit(clock.remaining() * tuning.MILP_DIRECT_SHARE):
                    return _least(moves, [moves.cost(start)], start)
            except OutOfTime as error:
                start = error.partial.world if isinstance(error.partial, Bracket) else start
                assert start is not None
        return _least(moves, _approach(moves, moves.cost(start)), start)

    def _limits(self, moves: Moves, budget: Fraction | None) -> Iterator[Fraction | None]:
        """Growing budgets. A small one fixes the signs of most ReLUs, which makes its search quick."""
        if self._deep and self._problem.power is not None:
            norm = self._problem.norm
            gaps = [gap for index in features_read(self._problem) if (gap := moves.widest_gap(index))]
            shares = [norm.budget(gap) for gap in gaps]
            most = max(shares, default=0) if norm.power == math.inf else sum(shares)
            radius = max(min(gaps, default=0), max(gaps, default=0) * _FIRST_RADIUS) * _FIRST_RADIUS
            while (limit := norm.budget(radius)) < most and (budget is None or limit < budget):
                yield limit
                radius *= _GROWTH
        elif self._problem.power in (1, 2):
            norm = self._problem.norm
            # Short of the lightest change of category, the program has only the numbers in it.
            flat = [weight for weight, rate in zip(norm.weights, norm.rates, strict=True) if rate is None and weight]
            limit = norm.budget(min(flat, default=Fraction(0)) * Fraction(99, 100))
            if limit and (budget is None or limit < budget):
                yield limit
        yield budget


def _least(moves: Moves, limits: Iterable[Fraction | None], start: Floats | None) -> Optimum | Refuted:
    """The optimum within the first of the limits that holds a world."""
    if moves.problem.power == math.inf:
        return or_refuted(balls.least_largest_gap(moves, limits, start))
    cleared = Fraction(0)
    for limit in limits:
        if optimum := _cheapest_within(moves, limit, cleared, start):
            return optimum
        cleared = limit or cleared
    return REFUTED


def _approach(moves: Moves, cost: Fraction) -> Iterator[Fraction]:
    """Budgets up to a known world's cost. The earlier ones are far quicker, and give a lower bound."""
    return (cost * moves.problem.norm.budget(Fraction(share)) for share in _APPROACH)


def _cheapest_within(moves: Moves, limit: Fraction | None, cleared: Fraction, best: Floats | None) -> Optimum | None:
    """`best` is a known world, which may cost more than the limit."""
    tree = None
    try:
        question = Formulation(moves, True, limit)
        tree = Tree(question, limit)
        for best in tree.improving(best is not None and moves.cost(best) == limit):  # noqa: B020
            if moves.problem.power is not None and 0 < moves.cost(best) * tuning.MILP_ZOOM < (
                limit or question.cost.size
            ):
                return _cheapest_within(moves, moves.cost(best), cleared, best)
    except OutOfTime:
        raise clock.expired(Bracket(max(cleared, tree.lower_bound) if tree else cleared, best)) from None
    if best is None or (limit is not None and moves.cost(best) > limit):
        return None
    cost = moves.cost(best)
    return Optimum(cost, best, lambda: widened(moves, cost, tree.ties))
