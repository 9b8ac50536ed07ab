"""The questions of the search protocol, put to the kernel. What floats leave open is settled exactly here."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache, cached_property, lru_cache, partial

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.formula.rationals import nearest_float
from cfcheck.model.space import Block
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import Declined, OutOfTime
from cfcheck.runtime.trace import REFUTED, Refuted, or_refuted
from cfcheck.search.boxes import ties
from cfcheck.search.boxes.ascent import ascend, is_out_of_reach
from cfcheck.search.boxes.compiled.search import DONE, FIND, FULL, IMPROVE, LIST, PAUSED, TIE
from cfcheck.search.boxes.compiled.state import State
from cfcheck.search.boxes.goal import Goal
from cfcheck.search.boxes.graph import SCREEN, GateGraph
from cfcheck.search.boxes.layout import Layout
from cfcheck.search.boxes.tables import never_gains
from cfcheck.search.boxes.walks import Scout, Walk
from cfcheck.search.cost import Norm
from cfcheck.search.guesses import guess
from cfcheck.search.moves import Moves
from cfcheck.search.protocol import Bounds, Bracket, Optimum, Problem, Search

# The layout of one of a goal's cases, or None if that is refuted tree by tree.
Case = Callable[[], Layout | None]


class _Layouts:
    """The layouts of a goal's graph, each made when it is first needed."""

    def __init__(self, problem: Problem, graph: Callable[[bool], GateGraph]) -> None:
        self._problem, self._make, self._plain = problem, graph, graph(False)

    @cached_property
    def whole(self) -> Layout:
        return Layout(self._problem, self._graph, self._graph.root)

    @cached_property
    def cases(self) -> list[Case]:
        return [cache(partial(self._case, root)) for root in self._graph.cases(self._graph.root)]

    @cached_property
    def gap_cases(self) -> list[Case]:
        """Those of the weaker goal that asks only for gaps between sums, if the goal has any."""
        graph = self._plain
        if not any(gate.kind == SCREEN and gate.low > 0 for gate in graph.gates):
            return []
        gaps = graph.gaps_only(graph.root)
        roots = graph.cases(gaps) if any(graph.gates[part].sums for part in graph.below(gaps)) else []
        return [cache(partial(Layout, self._problem, graph, root)) for root in roots]

    @cached_property
    def _graph(self) -> GateGraph:
        return self._make(True) if self._plain.lacks_stairs else self._plain

    def _case(self, root: int) -> Layout | None:
        graph = self._graph
        if any(never_gains(total, graph.loose_counts) for total in graph.screens(root)):
            return None
        return self.whole if root == graph.root else Layout(self._problem, graph, root)


class BoxSearch(Search):
    def __init__(self, problem: Problem, goal: Goal) -> None:
        self._problem, self._goal = problem, goal
        self._layouts = lru_cache(maxsize=64)(lambda givens: _Layouts(problem, partial(goal.graph, givens)))
        self._last_origin = b""
        # Under other costs ties are the rule, and they are listed only on request.
        self._ties_are_few = problem.power in (1, 2) and problem.norm.separates

    def find(self, origin: Floats, bounds: Bounds) -> Floats | Refuted:
        layouts = self._layouts_at(origin)
        if layouts.gap_cases:
            if (worlds := self._any(layouts.gap_cases, origin, bounds, ascend)) is None:
                return REFUTED
            # For a regressor the gap in sums is nearly the whole goal, which spares the tables of the sums themselves.
            if len(found := worlds[self._problem.holds(origin, worlds)]):
                return np.array(found[-1])
        worlds = self._any(layouts.cases, origin, bounds, lambda walk: walk.state.incumbent[None, :].copy())
        return REFUTED if worlds is None else np.array(worlds[0])

    def _any(
        self, cases: list[Case], origin: Floats, bounds: Bounds, harvest: Callable[[Walk], Floats]
    ) -> Floats | None:
        """Some worlds in one of the cases. They take turns, so that a hard one cannot hide an easy world in another."""
        waiting: deque[Case | Walk] = deque(cases)
        slices = 0
        while waiting:
            walk = waiting.popleft()
            if not isinstance(walk, Walk):
                if (layout := walk()) is None:
                    continue
                walk = Walk(layout, origin, bounds)
                if is_out_of_reach(walk):
                    continue
                walk.begin(FIND, math.inf)
            if walk.advance() == DONE:
                worlds = harvest(walk) if walk.state.hits else None
                walk.release()
                if worlds is not None:
                    return worlds
                continue
            waiting.append(walk)
            slices += walk.has_worked
            if walk.has_worked and slices in tuning.BOX_GUESSING_SLICES:
                world = guess(Moves(self._problem, origin, bounds), slices * tuning.BOX_GUESSES_PER_SLICE)
                if world is not None:
                    return world[None, :]
        return None

    def within(self, origin: Floats, bounds: Bounds, budget: Fraction) -> Floats | Refuted:
        norm = self._problem.norm
        walk = self._walk(origin, bounds)
        walk.begin(FIND, nearest_float(budget))
        walk.finish()
        world: Floats | None = walk.state.incumbent.copy() if walk.state.hits else None
        walk.release()
        if world is not None and norm.between(origin, world) > budget:
            raise Declined("a world is within rounding of the distance")
        return or_refuted(world)

    def cheapest(self, origin: Floats, bounds: Bounds, budget: Fraction | None) -> Optimum | Refuted:
        norm = self._problem.norm
        if budget is not None and budget < 0:
            return REFUTED
        walk = self._walk(origin, bounds)
        state, limit = walk.state, math.inf if budget is None else nearest_float(budget)
        if self._ties_are_few:
            walk.begin(TIE, limit)
        if self._ties_are_few and self._scouted(walk, bounds, budget) == DONE:
            optimum = _settled(state, norm, Moves(self._problem, origin, bounds))
        else:
            moves = Moves(self._problem, origin.copy(), bounds)
            state.grain = float(moves.quantum())
            walk.begin(IMPROVE, state.best if self._ties_are_few else limit)
            optimum = self._improved(walk, norm, moves, budget)
        walk.release()
        return REFUTED if optimum is None or (budget is not None and optimum.cost > budget) else optimum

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
                if slices % tuning.BOX_SCOUTING == 0 and state.best == math.inf:
                    scout = scout or Scout(self._walk(state.origin, bounds), state.budget)
                    scout.advance(state.proved)
        except OutOfTime:
            cost = Moves(self._problem, state.origin, bounds).cost
            seen = [state.incumbent.copy() if state.best < math.inf else None, scout.world if scout else None]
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
        return Walk(self._layouts_at(origin).whole, origin, bounds)

    def _layouts_at(self, origin: Floats) -> _Layouts:
        if (key := origin.tobytes()) != self._last_origin and np.isnan(origin).any():
            # Some libraries refuse a missing value. That is an error, and must not pass for a class.
            self._problem.holds(origin, origin[None, :])
        self._last_origin = key
        return self._layouts(self._goal.read_givens(origin) if self._goal.givens else ())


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
