"""The cheapest ways to pick a value from each menu so that the gains reach a need: best-first branch and bound."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from heapq import heappop, heappush
from itertools import count
from typing import Any

import numpy as np

from cfcheck.runtime import clock, rounding, tuning
from cfcheck.runtime.errors import Declined
from cfcheck.search.additive.menus import Menu, Run

Pick = tuple[Menu, Run, int]


class Knapsack:
    """Menus are decided from the coarsest to the finest, so that the bound on the rest is nearly exact."""

    def __init__(self, menus: list[Menu], power: float) -> None:
        self._menus = sorted(menus, key=lambda menu: (-menu.ramp.finest, menu.ramp.price))
        self._power = power
        self._rest = cache(self._table)
        # Row d is the fractional knapsack of the menus from d on, just before and just after each price.
        ramps = np.array([menu.ramp[2:5] for menu in reversed(self._menus)]).reshape(-1, 3)
        top, price, curved = np.vstack([[0.0, 1.0, 0.0], ramps]).T[:, :, None]
        prices = np.sort(np.append(price, 0.0)).repeat(2)
        bought = np.where(np.arange(len(prices)) % 2, price <= prices, price < prices)
        share = np.where(curved, np.minimum(prices, price) / price, bought)
        self._prices: list[float] = prices.tolist()
        self._gains = (top * share).cumsum(axis=0)[::-1]
        self._costs = (top * share * price * np.where(curved, share / 2, 1.0)).cumsum(axis=0)[::-1]

    def _table(self, depth: int, changes: int) -> tuple[list[float], list[float], float]:
        """That row, and the most that those menus can add with so many changes beyond the forced ones."""
        gains = self._gains[depth].tolist()
        most, rest = gains[-1], self._menus[depth:]
        if changes < len(rest):
            optional = sorted((menu.ramp.top for menu in rest if menu.stay), reverse=True)
            most = min(most, sum(optional[:changes]) + sum(menu.ramp.top for menu in rest if not menu.stay))
        return gains, self._costs[depth].tolist(), most

    def _bound(self, depth: int, changes: int, need: float) -> tuple[float, float]:
        """The least that the menus from `depth` on charge for `need`, which is convex in it, and its slope."""
        if need <= 0:
            return 0.0, 0.0
        gains, costs, most = self._rest(depth, changes)
        if need > most:
            return math.inf, math.inf
        at = bisect_left(gains, need) - 1
        more, low = need - gains[at], self._prices[at]
        price = low + (self._prices[at + 1] - low) * (more / (gains[at + 1] - gains[at]))
        return costs[at] + more * (low + price) / 2, price

    def _turning_point(self, depth: int, changes: int, need: float, run: Run) -> int:
        """The first step of a run from which the bound only rises."""

        def rises(step: int) -> bool:
            slope = run.stride * (2 * (run.gap + step * run.stride) if self._power == 2 else 1)
            return slope >= run.rise * self._bound(depth, changes, need - step * run.rise)[1]

        return 0 if not run.rise or rises(0) else bisect_left(range(len(run.positions)), True, key=rises)

    def nearly_cheapest(self, need: float, changes: int, limit: float) -> Iterator[list[Pick]]:
        """All the picks that floats cannot tell from the cheapest, if that costs no more than about `limit`."""
        menus, power, order = self._menus, self._power, count()
        noise = 4 * sum(menu.ramp.noise for menu in menus) + 1e-200
        limit = limit * (1 + rounding.COST) + noise
        heap: list[tuple[Any, ...]] = []

        def offer(
            depth: int, spent: float, need: float, changes: int, path: Any, run: Run, step: int, way: int
        ) -> None:
            """Queue one step of a run. Its neighbour in the direction `way` is no better, so it waits."""
            if 0 <= step < len(run.positions):
                paid, lacking = spent + (run.gap + step * run.stride) ** power, need - step * run.rise
                bound = paid + floors[depth] + self._bound(depth, changes, lacking)[0]
                if bound <= limit and bound < math.inf:
                    sibling = (depth, spent, need, changes, path, run, step + way, way)
                    heappush(heap, (bound, -next(order), depth, paid, lacking, changes, (path, run, step), sibling))

        floors = np.cumsum([0.0, *(menu.ramp.cost for menu in reversed(menus))])[::-1].tolist()
        offer(0, 0.0, need - sum(menu.ramp.gain for menu in menus), changes, None, Run(0.0, 0.0, 0.0), 0, 1)
        for nodes in range(tuning.KNAPSACK_NODES):
            if not heap or heap[0][0] > limit:
                return
            if nodes % 256 == 255 and clock.remaining() <= 0:
                break
            _, _, depth, spent, need, changes, path, sibling = heappop(heap)
            offer(*sibling)
            if depth == len(menus):
                limit = min(limit, spent * (1 + rounding.COST) + noise)
                yield self._picks(path)
                continue
            menu = menus[depth]
            for run in menu.runs:
                if (left := changes - (run.changes and menu.stay is not None)) >= 0:
                    lacking = need - (run.gain - menu.ramp.gain)
                    step = self._turning_point(depth + 1, left, lacking, run)
                    offer(depth + 1, spent, lacking, left, path, run, step, 1)
                    if step:
                        offer(depth + 1, spent, lacking, left, path, run, step - 1, -1)
        raise Declined("the knapsack has too many good choices")

    def _picks(self, path: Any) -> list[Pick]:
        picks = []
        for menu in reversed(self._menus):
            path, run, step = path
            picks.append((menu, run, step))
        return picks
