"""The network simplex, able to resume on a new list of arcs, which POT's sparse solver cannot.

`pivot` is written once and run in two ways: compiled on machine integers, and as it stands on Python's,
which have no limit. Nodes are the sources, then the targets, then a root to which artificial arcs lead.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cfcheck.formula.arrays import Array, Index
from cfcheck.runtime import clock

ROOM = 2**62
# Up to this many arcs and nodes, loading the compiler takes longer than the plain loop.
FEW_ARCS = 5_000
_FEW_NODES = 500


@dataclass(frozen=True, eq=False)
class Optimum:
    """The arcs of zero reduced cost under optimal duals, with an optimal flow on them, and its cost."""

    source: Index
    target: Index
    flow: Array
    cost: int


def solve(supply: Array, demand: Array, source: Index, target: Index, costs: Array) -> Optimum:
    """The cheapest flow on these arcs, which must be able to carry the masses. No cost is negative."""
    basis = Basis(supply, demand)
    basis.price(np.zeros(0), int(costs.max()) * min(len(supply), len(demand)) + 1)
    basis.improve(source, target, costs)
    return basis.optimum(source, target, costs)


class Basis:
    """A spanning tree and the flow on it. `flow[x]` runs between x and its parent, `upward[x]` or down.

    `order` lists the nodes depth first, so the subtree of x is the `size[x]` nodes from `place[x]` on. An arc's
    reduced cost is `cost - potential[tail] + potential[head]`. Arcs without flow point up, which rules out cycling.
    """

    parent: Array
    order: Array

    def __init__(self, supply: Array, demand: Array, start: Basis | None = None) -> None:
        """As much of the tree of `start` as can carry these masses, and artificial arcs for the rest."""
        self.supply, self.demand = supply, demand
        self.sources, self.root = len(supply), len(supply) + len(demand)
        parent = [self.root] * (self.root + 1) if start is None else start.parent.tolist()
        excess = [*supply.tolist(), *(-demand).tolist(), 0]
        size = [1] * (self.root + 1)
        downward = range(self.root) if start is None else start.order[1:].tolist()
        for node in reversed(downward):
            if (excess[node] >= 0) != (node < self.sources):
                parent[node] = self.root
            excess[parent[node]] += excess[node]
            size[parent[node]] += size[node]
        place, vacant = [0] * len(size), [1] * len(size)
        for node in downward:
            place[node] = vacant[parent[node]]
            vacant[parent[node]] += size[node]
            vacant[node] = place[node] + 1
        self.parent, self.size, self.place = (np.array(column, dtype=np.uint32) for column in (parent, size, place))
        self.order = np.argsort(self.place).astype(np.uint32)
        self.upward = np.array([amount >= 0 for amount in excess])
        self.flow = np.abs(np.array(excess, dtype=supply.dtype))
        self.potential: Array = np.zeros(len(size), dtype=np.int64)

    def arcs(self) -> tuple[Index, Index, Array]:
        """The tree's real arcs, as sources, targets and flows."""
        node = np.flatnonzero(self.parent != self.root)
        above = self.parent[node].astype(np.intp)
        return np.minimum(node, above), np.maximum(node, above) - self.sources, self.flow[node]

    def price(self, costs: Array, penalty: int) -> None:
        """Set the potentials from the costs of `arcs()`, and the cost of an artificial arc."""
        steps = np.full(self.root + 1, penalty, dtype=object)
        steps[self.parent != self.root] = costs
        step, parent = np.where(self.upward, steps, -steps).tolist(), self.parent.tolist()
        potential = [0] * len(step)
        for node in self.order[1:].tolist():
            potential[node] = potential[parent[node]] + step[node]
        self.potential = np.array(potential, dtype=np.int64 if 2 * penalty * len(step) < ROOM else object)

    def reduced(self, source: Index, target: Index, costs: Array) -> Array:
        reduced: Array = costs - self.potential[source] + self.potential[self.sources + target]
        return reduced

    def improve(self, source: Index, target: Index, costs: Array) -> None:
        """Pivot until none of these arcs has a negative reduced cost."""
        # Mixed arcs make each block of the search a fair sample.
        mixed = np.random.default_rng(0).permutation(len(source))
        tree = [self.parent, self.size, self.place, self.order, self.upward, self.flow, self.potential]
        ends = [source[mixed].astype(np.uint32), (self.sources + target[mixed]).astype(np.uint32)]
        state: list[Any] = [*tree, *ends, costs[mixed].astype(self.potential.dtype), self.order.copy()]
        run: Callable[..., tuple[int, int]] = pivot
        if (len(source) > FEW_ARCS or self.root > _FEW_NODES) and not any(column.dtype == object for column in tree):
            from cfcheck.closeness.transport.kernels import compiled_pivot

            run, batch = compiled_pivot, 2**27 // (len(source) + self.root) + 256
        else:
            state, batch = [column.tolist() for column in state], 16
        cursor, done = 0, batch
        while done == batch:
            clock.check()
            cursor, done = run(*state, cursor, 4 * math.isqrt(len(source)) + 1, batch)
        for column, changed in zip(tree, state, strict=False):
            column[:] = changed

    def optimum(self, source: Index, target: Index, costs: Array) -> Optimum:
        """The result, given every arc whose reduced cost may be 0 or less. Its certificate is checked afresh:
        the duals are feasible, and a flow with the right margins uses only arcs on which they are tight."""
        reduced = self.reduced(source, target, costs)
        source, target, costs = (column[reduced == 0] for column in (source, target, costs))
        carried = {(tail, head): amount for tail, head, amount in zip(*(c.tolist() for c in self.arcs()), strict=True)}
        flow = np.array(
            [carried.get(arc, 0) for arc in zip(source.tolist(), target.tolist(), strict=True)], dtype=self.flow.dtype
        )
        left = np.concatenate([self.supply, self.demand])
        np.subtract.at(left, source, flow)
        np.subtract.at(left, self.sources + target, flow)
        if (reduced < 0).any() or (flow < 0).any() or left.any():
            raise AssertionError("a transport plan failed its certificate")
        used = flow > 0
        return Optimum(source, target, flow, int((costs[used].astype(object) * flow[used].astype(object)).sum()))


def pivot(
    parent: Any, size: Any, place: Any, order: Any, upward: Any, flow: Any, potential: Any,
    tails: Any, heads: Any, costs: Any, scratch: Any, cursor: int, block: int, batch: int,
) -> tuple[int, int]:  # fmt: skip
    """Make at most `batch` pivots. Returns where the search for an arc stopped, and how many were made."""
    for done in range(batch):
        arc, gain, cursor = entering(potential, tails, heads, costs, cursor, block)
        if arc < 0:
            return cursor, done
        tail, head = tails[arc], heads[arc]
        apex, leaving, from_tail = blocking(parent, size, upward, flow, tail, head)
        inner, outer = (tail, head) if from_tail else (head, tail)
        amount, moved = flow[leaving], size[leaving]
        push(parent, upward, flow, tail, apex, -amount)
        push(parent, upward, flow, head, apex, amount)
        resize(parent, size, parent[leaving], apex, 0 - int(moved))
        resize(parent, size, outer, apex, int(moved))

        # The subtree of `leaving` is turned over to hang from `outer` by `inner`.
        start = place[leaving]
        list_from(parent, size, place, order, scratch, inner, leaving)
        node, above, carried, pointing, below = inner, outer, amount, from_tail, 0
        while above != leaving:
            following = parent[node]
            parent[node] = above
            flow[node], carried = carried, flow[node]
            upward[node], pointing = pointing, not upward[node]
            size[node], below = moved - below, size[node]
            node, above = following, node
        shift = gain if from_tail else -gain
        for member in scratch[:moved]:
            potential[member] += shift
        reinsert(place, order, scratch, start, moved, place[outer] + 1)
    return cursor, batch


def entering(potential: Any, tails: Any, heads: Any, costs: Any, cursor: int, block: int) -> tuple[int, int, int]:
    """The best arc of the next block that has a negative reduced cost (or -1), that cost, and the block's end."""
    best, gain, seen = -1, 0, 0
    while best < 0 and seen < len(costs):
        stop = min(cursor + block, len(costs))
        some_tails, some_heads, some_costs = tails[cursor:stop], heads[cursor:stop], costs[cursor:stop]
        for k in range(len(some_costs)):
            reduced = some_costs[k] - potential[some_tails[k]] + potential[some_heads[k]]
            if reduced < gain:
                best, gain = cursor + k, reduced
        seen += stop - cursor
        cursor = stop % len(costs)
    return best, gain, cursor


def blocking(parent: Any, size: Any, upward: Any, flow: Any, tail: int, head: int) -> tuple[int, int, bool]:
    """The top of the new arc's cycle, the node whose arc runs dry last on the way round, and that node's side."""
    on_tail = on_head = -1
    while tail != head:
        if size[tail] < size[head]:
            if upward[tail] and (on_tail < 0 or flow[tail] < flow[on_tail]):
                on_tail = tail
            tail = parent[tail]
        else:
            if not upward[head] and (on_head < 0 or flow[head] <= flow[on_head]):
                on_head = head
            head = parent[head]
    from_tail = on_head < 0 or (on_tail >= 0 and flow[on_tail] < flow[on_head])
    return tail, on_tail if from_tail else on_head, from_tail


def push(parent: Any, upward: Any, flow: Any, node: int, apex: int, amount: int) -> None:
    while node != apex:
        flow[node] += amount if upward[node] else -amount
        node = parent[node]


def resize(parent: Any, size: Any, node: int, apex: int, change: int) -> None:
    while node != apex:
        size[node] += change
        node = parent[node]


def list_from(parent: Any, size: Any, place: Any, order: Any, scratch: Any, node: int, top: int) -> None:
    """Write the subtree of `top` into `scratch`, depth first from `node`."""
    low = high = place[node]
    while True:
        start, stop = place[node], place[node] + size[node]
        copy(order, start, low, scratch, high - low)
        copy(order, high, stop, scratch, high - start)
        if node == top:
            return
        node, low, high = parent[node], start, stop


def copy(order: Any, start: int, stop: int, scratch: Any, at: int) -> None:
    nodes = order[start:stop]
    for k in range(len(nodes)):
        scratch[(at + k) & 0xFFFFFFFF] = nodes[k]


def reinsert(place: Any, order: Any, scratch: Any, start: int, count: int, before: int) -> None:
    """Take `count` nodes out of `order` at `start`, and put those in `scratch` in front of position `before`."""
    if before <= start:
        copy(order, before, start, scratch, count)
        settle(place, order, scratch[: count + start - before], before)
    else:
        settle(place, order, order[start + count : before], start)
        settle(place, order, scratch[:count], before - count)


def settle(place: Any, order: Any, nodes: Any, at: int) -> None:
    for k in range(len(nodes)):
        # The mask tells the compiler that the position is not negative, which spares a test per node.
        position = (at + k) & 0xFFFFFFFF
        order[position] = node = nodes[k]
        place[node] = position


HELPERS = (entering, blocking, push, resize, list_from, copy, reinsert, settle)
