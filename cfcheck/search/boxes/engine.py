"""The questions of the search protocol, put to the kernel. What floats leave open is settled exactly here."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache, partial

from cfcheck.formula.arrays import Floats
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.terms import Const, Trait
from cfcheck.model.space import Block
from cfcheck.runtime import clock
from cfcheck.runtime.errors import OutOfTime, TooLarge
from cfcheck.search.boxes import ties
from cfcheck.search.boxes.circuit import Inexpressible
from cfcheck.search.boxes.compiled.state import FALSE, TRUE, State
from cfcheck.search.boxes.compiled.walk import ASKING, DEEP, DONE, FIND, FULL, IMPROVE, LIST, TIE, walk
from cfcheck.search.boxes.goal import Goal
from cfcheck.search.boxes.layout import Layout, deepen
from cfcheck.search.cost import Norm
from cfcheck.search.moves import Moves
from cfcheck.search.protocol import Bounds, Bracket, Optimum, Problem, Search

# Boxes learn nothing from a conflict, so a hard goal without a model is better off with a solver that does.
_NODES_WITHOUT_A_MODEL = 200_000


class BoxSearch(Search):
    def __init__(self, problem: Problem, goal: Goal) -> None:
        self._problem, self._goal = problem, goal
        self._pool = lru_cache(maxsize=256)(self._new_pool)
        self._patience = math.inf if problem.goal.has(Trait.TRAINED) else _NODES_WITHOUT_A_MODEL
        cost = problem.cost
        # Under other costs ties are the rule, and they are listed only on request.
        self._ties_are_few = isinstance(cost, Norm) and cost.power in (1, 2) and all(cost.weights)

    def find(self, origin: Floats, bounds: Bounds) -> Floats | None:
        layout, idle, state = self._take(origin, bounds, None)
        self._run(layout, state, FIND)
        world = state.champion.copy() if state.hits else None
        idle.append(state)
        return world

    def cheapest(self, origin: Floats, bounds: Bounds, budget: Fraction | None) -> Optimum | None:
        norm = self._problem.cost
        if not isinstance(norm, Norm):
            raise TooLarge("the box search takes only norms")
        if budget is not None and budget < 0:
            return None
        layout, idle, state = self._take(origin, bounds, budget)
        try:
            settled = self._ties_are_few and self._run(layout, state, TIE) == DONE
            optimum = self._settled(state, norm, bounds) if settled else self._improved(layout, state, norm, bounds)
        except OutOfTime:
            world = state.champion.copy() if state.best < math.inf else None
            if world is not None and budget is not None and norm.between(origin, world) > budget:
                world = None
            raise clock.expired(Bracket(Fraction(state.proved), world)) from None
        idle.append(state)
        return None if optimum is None or (budget is not None and optimum.cost > budget) else optimum

    def _settled(self, state: State, norm: Norm, bounds: Bounds) -> Optimum | None:
        """The optimum among hits that hold every tie."""
        if not state.hits:
            return None
        if state.hits == 1 and state.hit_single[0]:
            world = state.champion.copy()
            return Optimum(norm.between(state.origin, world), world, lambda: iter([Block(world, {})]))
        cost, world = _least(state, norm)
        moves = Moves(self._problem, state.origin, bounds)
        blocks = [block for hit in range(state.hits) for block in ties.of_hit(state, hit, moves, cost)]
        return Optimum(cost, world, lambda: iter(blocks))

    def _improved(self, layout: Layout, state: State, norm: Norm, bounds: Bounds) -> Optimum | None:
        state.grain = ties.grain(norm, state.origin)
        if self._ties_are_few:
            state.budget = state.best
        found = []
        outcome, task = FULL, IMPROVE
        while outcome == FULL:
            outcome = self._run(layout, state, task)
            if state.hits:
                found = [min([*found, _least(state, norm)], key=lambda pair: pair[0])]
            state.hits, task = 0, -1
        if not found:
            return None
        ((cost, world),) = found
        return Optimum(cost, world, partial(self._ties, Moves(self._problem, state.origin.copy(), bounds), cost))

    def _ties(self, moves: Moves, cost: Fraction) -> Iterator[Block]:
        layout, idle, state = self._take(moves.origin, moves.bounds, cost)
        outcome, task = FULL, LIST
        while outcome == FULL:
            outcome = self._run(layout, state, task, patient=True)
            for hit in range(state.hits):
                yield from ties.of_hit(state, hit, moves, cost)
            state.hits, task = 0, -1
        idle.append(state)

    def _new_pool(self, givens: tuple[Const, ...]) -> tuple[Layout, list[State]]:
        return Layout(self._problem, self._goal.circuit(givens)), []

    def _take(self, origin: Floats, bounds: Bounds, budget: Fraction | None) -> tuple[Layout, list[State], State]:
        """A state that holds the question, and the list to which it goes back afterwards."""
        try:
            layout, idle = self._pool(self._goal.read_givens(origin) if self._goal.givens else ())
        except Inexpressible:
            raise TooLarge("the box search cannot express the goal from this world") from None
        try:
            state = idle.pop()
        except IndexError:
            state = layout.state()
        state.origin[:], state.least[:], state.most[:] = origin, bounds.low, bounds.high
        state.budget = math.inf if budget is None else nearest_float(budget)
        return layout, idle, state

    def _run(self, layout: Layout, state: State, task: int, patient: bool = False) -> int:
        """Walk until the task is done or the hits are full."""
        while (outcome := walk(state.address, task)) not in (DONE, FULL):
            task = -1
            clock.check()
            if outcome == DEEP:
                deepen(state)
            elif outcome == ASKING:
                self._judge(layout, state)
            if state.nodes > self._patience and not patient:
                raise TooLarge("the box search gave up on a goal without a model")
        return outcome

    def _judge(self, layout: Layout, state: State) -> None:
        """Settle a close call, for all the box on top of the stack."""
        problem, term = self._problem, layout.gates[state.asked].term
        assert state.asked >= 0 and term is not None
        world = state.sides["near"][state.level, : state.features]
        holds = problem.judge.truth(term, problem.frame(state.origin, world[None, :].copy()))[0]
        state.verdicts[state.level, state.asked] = TRUE if holds else FALSE
        state.nodes += 100


def _least(state: State, norm: Norm) -> tuple[Fraction, Floats]:
    costs = [norm.between(state.origin, world) for world in state.hit_worlds[: state.hits]]
    cost = min(costs)
    return cost, state.hit_worlds[costs.index(cost)].copy()
