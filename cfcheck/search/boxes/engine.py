"""The questions of the search protocol, put to the kernel. What floats leave open is settled exactly here."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from functools import cache, cached_property, lru_cache, partial

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.formula.rationals import nearest_float
from cfcheck.model.space import Block
from cfcheck.runtime import clock
from cfcheck.runtime.errors import OutOfTime, TooLarge
from cfcheck.search.boxes import ties
from cfcheck.search.boxes.circuit import Circuit, Inexpressible
from cfcheck.search.boxes.compiled.search import DONE, FIND, FULL, IMPROVE, LIST, PAUSED, TIE
from cfcheck.search.boxes.compiled.state import State
from cfcheck.search.boxes.goal import Goal
from cfcheck.search.boxes.layout import Layout
from cfcheck.search.boxes.tables import never_gains
from cfcheck.search.boxes.walks import Scout, Walk
from cfcheck.search.cost import Norm
from cfcheck.search.moves import Moves
from cfcheck.search.protocol import Bounds, Bracket, Optimum, Problem, Search

# One slice in so many of a long search goes to finding a good world, in case time runs out.
_SCOUTING = 8


class _Plan:
    """The layouts of a circuit, each made when it is first needed."""

    def __init__(self, problem: Problem, circuit: Circuit) -> None:
        self._problem, self._circuit = problem, circuit
        self.cases = circuit.cases()
        self.case = cache(self._case)

    @cached_property
    def whole(self) -> Layout:
        return Layout(self._problem, self._circuit, self._circuit.root)

    def _case(self, root: int) -> Layout | None:
        """None if the case is refuted tree by tree."""
        circuit = self._circuit
        if any(never_gains(total, circuit.variables) for total in circuit.screens(root)):
            return None
        return self.whole if root == circuit.root else Layout(self._problem, circuit, root)


class BoxSearch(Search):
    def __init__(self, problem: Problem, goal: Goal) -> None:
        self._problem, self._goal = problem, goal
        self._plan = lru_cache(maxsize=64)(lambda givens: _Plan(problem, goal.circuit(givens)))
        self._last_origin = b""
        cost = problem.cost
        # Under other costs ties are the rule, and they are listed only on request.
        self._ties_are_few = isinstance(cost, Norm) and cost.power in (1, 2) and all(cost.weights)

    def find(self, origin: Floats, bounds: Bounds) -> Floats | None:
        plan = self._plan_at(origin)
        # The cases take turns, so that a hard one cannot hide an easy world in another.
        waiting: deque[int | Walk] = deque(plan.cases)
        while waiting:
            walk = waiting.popleft()
            if isinstance(walk, int):
                if (layout := plan.case(walk)) is None:
                    continue
                walk = Walk(self._problem, layout, origin, bounds)
                walk.begin(FIND, math.inf)
            if walk.advance() != DONE:
                waiting.append(walk)
                continue
            world: Floats | None = walk.state.champion.copy() if walk.state.hits else None
            walk.release()
            if world is not None:
                return world
        return None

    def within(self, origin: Floats, bounds: Bounds, budget: Fraction) -> Floats | None:
        norm = self._problem.cost
        if not isinstance(norm, Norm):
            raise TooLarge("the box search takes only norms")
        walk = self._walk(origin, bounds)
        walk.begin(FIND, nearest_float(budget))
        walk.finish()
        world: Floats | None = walk.state.champion.copy() if walk.state.hits else None
        walk.release()
        if world is not None and norm.between(origin, world) > budget:
            raise TooLarge("a world is within rounding of the distance")
        return world

    def cheapest(self, origin: Floats, bounds: Bounds, budget: Fraction | None) -> Optimum | None:
        norm = self._problem.cost
        if not isinstance(norm, Norm):
            raise TooLarge("the box search takes only norms")
        if budget is not None and budget < 0:
            return None
        walk = self._walk(origin, bounds)
        state, limit = walk.state, math.inf if budget is None else nearest_float(budget)
        if self._ties_are_few:
            walk.begin(TIE, limit)
        if self._ties_are_few and self._scouted(walk, bounds, budget) == DONE:
            optimum = _settled(state, norm, Moves(self._problem, origin, bounds))
        else:
            state.grain = ties.grain(norm, origin)
            walk.begin(IMPROVE, state.best if self._ties_are_few else limit)
            optimum = self._improved(walk, norm, Moves(self._problem, origin.copy(), bounds), budget)
        walk.release()
        return None if optimum is None or (budget is not None and optimum.cost > budget) else optimum

    def _improved(self, walk: Walk, norm: Norm, moves: Moves, budget: Fraction | None) -> Optimum | None:
        optimum, outcome = None, FULL
        while outcome == FULL:
            outcome = self._scouted(walk, moves.bounds, budget)
            if walk.state.hits:
                cost, world = _least(walk.state, norm)
                if optimum is None or cost < optimum.cost:
                    optimum = Optimum(cost, world, partial(self._ties, moves, cost))
            walk.state.hits = 0
        return optimum

    def _scouted(self, walk: Walk, bounds: Bounds, budget: Fraction | None) -> int:
        """Like `walk.finish`, but a time-out tells what is known."""
        state, scout, slices = walk.state, None, 0
        try:
            while (outcome := walk.advance()) == PAUSED:
                slices += 1
                if slices % _SCOUTING == 0 and state.best == math.inf:
                    scout = scout or Scout(self._walk(state.origin, bounds), state.budget)
                    scout.advance(state.proved)
        except OutOfTime:
            cost = Moves(self._problem, state.origin, bounds).cost
            seen = [state.champion.copy() if state.best < math.inf else None, scout.world if scout else None]
            worlds = [world for world in seen if world is not None and (budget is None or cost(world) <= budget)]
            raise clock.expired(Bracket(Fraction(state.proved), min(worlds, key=cost, default=None))) from None
        return outcome

    def _ties(self, moves: Moves, cost: Fraction) -> Iterator[Block]:
        walk = self._walk(moves.origin, moves.bounds)
        walk.begin(LIST, nearest_float(cost))
        outcome = FULL
        while outcome == FULL:
            outcome = walk.finish()
            yield from ties.of_hits(walk.state, moves, cost)
            walk.state.hits = 0
        walk.release()

    def _walk(self, origin: Floats, bounds: Bounds) -> Walk:
        return Walk(self._problem, self._plan_at(origin).whole, origin, bounds)

    def _plan_at(self, origin: Floats) -> _Plan:
        if (key := origin.tobytes()) != self._last_origin and np.isnan(origin).any():
            # Some libraries refuse a missing value. That is an error, and must not pass for a class.
            self._problem.holds(origin, origin[None, :])
        self._last_origin = key
        try:
            return self._plan(self._goal.read_givens(origin) if self._goal.givens else ())
        except Inexpressible:
            raise TooLarge("the box search cannot express the goal from this world") from None


def _settled(state: State, norm: Norm, moves: Moves) -> Optimum | None:
    """The optimum among hits that hold every tie."""
    if not state.hits:
        return None
    if state.hits == 1 and state.hit_single[0]:
        world = state.hit_worlds[0].copy()
        return Optimum(norm.between(moves.origin, world), world, lambda: iter([Block(world, {})]))
    cost, world = _least(state, norm)
    blocks = list(ties.of_hits(state, moves, cost))
    return Optimum(cost, world, lambda: iter(blocks))


def _least(state: State, norm: Norm) -> tuple[Fraction, Floats]:
    costs = [norm.between(state.origin, world) for world in state.hit_worlds[: state.hits]]
    cost = min(costs)
    return cost, state.hit_worlds[costs.index(cost)].copy()
