"""The knapsack behind the search protocol.

It is solved with the boundary's slack in its favour, so no world is cheaper than what it proposes. If the model
then rejects all of those, the question is passed on.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.formula.rationals import nearest_float
from cfcheck.model.space import Block
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import Declined
from cfcheck.runtime.trace import REFUTED, Refuted
from cfcheck.search.additive.goal import AdditiveGoal
from cfcheck.search.additive.knapsack import Knapsack, Pick
from cfcheck.search.additive.menus import Menu
from cfcheck.search.moves import Moves
from cfcheck.search.protocol import Bounds, Optimum, Problem, Search

_TOO_CLOSE = "the best worlds are too close to the model's boundary"


class Proposal(NamedTuple):
    """A world, how far its sum exceeds the need, and the menus in which any other change costs the same."""

    world: Floats
    surplus: float
    pooled: list[Menu]


class AdditiveSearch(Search):
    def __init__(self, problem: Problem, goal: AdditiveGoal) -> None:
        self._problem, self._goal = problem, goal
        self._menu = lru_cache(maxsize=1024)(self._new_menu)

    def _new_menu(self, index: int, old: float | None, low: float, high: float) -> Menu:
        column = np.array([[math.nan if old is None else old], [low], [high]])
        origin, lows, highs = column.repeat(len(self._problem.features), axis=1)
        return Menu(Moves(self._problem, origin, Bounds(lows, highs)), self._goal, index)

    def _menus(self, origin: Floats, bounds: Bounds) -> tuple[list[Menu], int] | None:
        """The menus, and how many changes are left after the forced ones. None if the conditions cannot be met."""
        columns = enumerate(zip(origin.tolist(), bounds.low.tolist(), bounds.high.tolist(), strict=True))
        menus = [self._menu(index, old if old == old else None, low, high) for index, (old, low, high) in columns]
        forced = [menu for menu in menus if not menu.stay]
        spare = self._goal.most_changes - len(forced)
        return (menus, spare) if spare >= 0 and all(menu.best for menu in forced) else None

    def _holds(self, origin: Floats, world: Floats, surplus: float) -> bool:
        return surplus > self._goal.doubt or bool(self._problem.holds(origin, world[None, :])[0])

    def find(self, origin: Floats, bounds: Bounds) -> Floats | Refuted:
        if (found := self._menus(origin, bounds)) is None:
            return REFUTED
        menus, spare = found
        world, surplus, offers = origin.copy(), -self._goal.need, []
        for menu in menus:
            if menu.stay:
                surplus += menu.stay.gain
                if menu.best and menu.best[0] > menu.stay.gain:
                    offers.append((menu.best[0] - menu.stay.gain, menu.index, menu.best[1]))
            elif menu.best:
                surplus, world[menu.index] = surplus + menu.best[0], menu.best[1]
        for more, index, code in sorted(offers, reverse=True)[:spare]:
            if surplus <= self._goal.doubt:
                surplus, world[index] = surplus + more, code
        if surplus < 0:
            return REFUTED
        if self._holds(origin, world, surplus):
            return world
        # Too close to call by the sum. But a monotone model has one best world, and the evaluator can judge that.
        signs = self._goal.signs
        best = [m.furthest(signs[m.index]) if m.index in signs else world[m.index] for m in menus]
        if not signs or None in best or self._goal.most_changes < len(menus):
            raise Declined(_TOO_CLOSE)
        return np.array(best) if self._problem.holds(origin, np.array([best]))[0] else REFUTED

    def within(self, origin: Floats, bounds: Bounds, budget: Fraction) -> Floats | Refuted:
        if self._problem.real:
            raise Declined("the knapsack has no costs between the steps")
        return super().within(origin, bounds, budget)

    def cheapest(self, origin: Floats, bounds: Bounds, budget: Fraction | None) -> Optimum | Refuted:
        norm = self._problem.norm
        if (found := self._menus(origin, bounds)) is None:
            return REFUTED
        menus, spare = found
        still = [menu.stay.gain for menu in menus if menu.stay and len(menu.runs) == 1]
        knapsack = Knapsack([menu for menu in menus if not menu.stay or len(menu.runs) > 1], norm.power)
        need, proposals = self._goal.need - sum(still), []
        for picks in knapsack.nearly_cheapest(need, spare, math.inf if budget is None else nearest_float(budget)):
            proposals.append(_proposal(origin, picks, need))
            if len(proposals) > tuning.KNAPSACK_PROPOSALS:
                raise Declined("too many worlds are nearly tied")
        costs = [norm.between(origin, proposal.world) for proposal in proposals]
        least = min(costs, default=None)
        if least is None or (budget is not None and least > budget):
            return REFUTED
        tied = [proposal for proposal, cost in zip(proposals, costs, strict=True) if cost == least]
        for world, surplus, _ in tied:
            if self._holds(origin, world, surplus):
                return Optimum(least, world, lambda: (block for each in tied for block in self._ties(origin, *each)))
        raise Declined(_TOO_CLOSE)

    def _ties(self, origin: Floats, world: Floats, surplus: float, pooled: list[Menu]) -> Iterator[Block]:
        """The worlds that differ from this one only in what the pooled features change to, and satisfy the goal."""
        clock.check()
        choices, losses = {}, {}
        for menu in pooled:
            assert menu.best
            loss = menu.best[0] - menu.gain(menu.pool)
            if (affordable := loss <= surplus).sum() > 1:
                choices[menu.index], losses[menu.index] = menu.pool[affordable], loss[affordable]
        if surplus - sum(loss.max() for loss in losses.values()) > self._goal.doubt:
            yield Block(world, choices)
        elif len(choices) > 1:
            index = min(choices, key=lambda index: len(choices[index]))
            others = [menu for menu in pooled if menu.index in choices and menu.index != index]
            for code, lost in zip(choices[index].tolist(), losses[index].tolist(), strict=True):
                moved = world.copy()
                moved[index] = code
                yield from self._ties(origin, moved, surplus - lost, others)
        else:
            batches = Block(world, choices).batches()
            holds = np.concatenate([self._problem.holds(origin, rows) for rows in batches])
            if holds.any():
                yield Block(world, {index: codes[holds] for index, codes in choices.items()})


def _proposal(origin: Floats, picks: list[Pick], need: float) -> Proposal:
    world, surplus = origin.copy(), -need
    for menu, run, step in picks:
        surplus += run.gain + step * run.rise
        world[menu.index] = menu.domain.at(np.array(run.positions[step])) if step else run.code
    return Proposal(world, surplus, [menu for menu, run, _ in picks if run.pooled])
