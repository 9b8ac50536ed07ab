"""The order in which axes are summed out, and what that will cost."""

from __future__ import annotations

import heapq
import math
import random
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from cfcheck.runtime import clock, tuning
from cfcheck.weigh.tables import ROWS, Scope


@dataclass(frozen=True)
class EliminationOrder:
    """`work` counts multiplications, and `largest` is the number of entries in the largest table."""

    order: tuple[int, ...]
    work: int
    largest: int


def plan(scopes: Collection[Scope], sizes: Mapping[int, int], kept: Iterable[int]) -> EliminationOrder:
    """The best of several greedy orders. More are tried only while that is cheap beside the sum itself."""
    stay = frozenset([*kept, ROWS])
    best = _greedy(scopes, sizes, stay, None)
    for tries in range(1, tuning.PLANNING_TRIES):
        if best.work < tries * len(sizes) * tuning.PLANNING_COST:
            break
        best = min(best, _greedy(scopes, sizes, stay, random.Random(tries)), key=lambda found: found.work)
    return best


def _greedy(
    scopes: Iterable[Scope], sizes: Mapping[int, int], stay: frozenset[int], dice: random.Random | None
) -> EliminationOrder:
    """Takes the axis with the smallest result or, given dice, about the one that joins the fewest strangers."""
    neighbours: dict[int, set[int]] = {}
    for scope in scopes:
        for axis in scope:
            neighbours.setdefault(axis, set()).update(scope)
    for axis, others in neighbours.items():
        others.discard(axis)

    def entries(axis: int) -> int:
        return math.prod([sizes[other] for other in neighbours[axis]])

    def score(axis: int) -> float:
        others = neighbours[axis]
        if dice is None:
            return math.log2(entries(axis)) - math.log2(sizes[axis]) / 2
        strangers = sum(len(others - neighbours[other]) - 1 for other in others)
        return (strangers + math.log2(entries(axis))) * dice.uniform(1, 1.5)

    scores = {axis: score(axis) for axis in neighbours if axis not in stay}
    queue = sorted((value, axis) for axis, value in scores.items())
    order, work = [], 0
    largest = math.prod(sizes[axis] for axis in stay)
    while queue:
        value, axis = heapq.heappop(queue)
        if scores.get(axis) != value:
            continue
        clock.check()
        del scores[axis]
        order.append(axis)
        result = entries(axis)
        work, largest = work + result * sizes[axis], max(largest, result)
        if result > 2**64:
            break
        others = neighbours.pop(axis)
        for other in others:
            neighbours[other] |= others
            neighbours[other] -= {axis, other}
        for other in others - stay:
            scores[other] = score(other)
            heapq.heappush(queue, (scores[other], other))
    return EliminationOrder(tuple(order), work, largest)
