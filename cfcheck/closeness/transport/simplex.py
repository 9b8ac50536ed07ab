"""The network simplex in Python's integers, which have no limit. It is exact and slow.

It solves the smallest problems, and on the others resumes from POT's basis, which seldom needs a pivot. Nodes are the
sources, then the targets, then a root to which artificial arcs lead.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cfcheck.closeness.transport.costs import narrowed
from cfcheck.formula.arrays import Array, Index
from cfcheck.runtime import clock


@dataclass(frozen=True, eq=False)
class OptimalFlow:
    """The arcs of zero reduced cost under optimal duals, with an optimal flow on them, and its cost."""

    source: Index
    target: Index
    flow: Array
    cost: int


def real_arcs(parent: Index, sources: int) -> tuple[Index, Index, Index]:
    """A tree's arcs that do not meet the root, as sources, targets and the nodes below them."""
    node = np.flatnonzero(parent != len(parent) - 1)
    return np.minimum(node, parent[node]), np.maximum(node, parent[node]) - sources, node


class Basis:
    """A spanning tree and the flow on it. `flow[x]` runs between x and its parent, `upward[x]` or down.

    An arc's reduced cost is `cost - potential[tail] + potential[head]`. The tree is *strongly feasible*: arcs without
    flow point up, which rules out cycling.
    """

    def __init__(
        self, supply: Array, demand: Array, tree: Index, cost_of: Callable[[Index, Index], Array], penalty: int
    ) -> None:
        """As much of `tree`, a list of parents, as can carry these masses. The rest is artificial, at `penalty`."""
        self.supply, self.demand = supply, demand
        self.sources, self.root = len(supply), len(supply) + len(demand)
        self.parent: list[int] = tree[:-1].tolist()
        self.children: list[set[int]] = [set() for _ in tree]
        for node, above in enumerate(self.parent):
            self.children[above].add(node)
        excess = [*supply.tolist(), *(-demand).tolist(), 0]
        for node in self._subtree(self.root)[:0:-1]:
            if (excess[node] >= 0) != (node < self.sources):
                self._hang(node, self.root)
            excess[self.parent[node]] += excess[node]
        self.upward, self.flow = [amount >= 0 for amount in excess], [abs(amount) for amount in excess]
        source, target, below = real_arcs(np.array([*self.parent, self.root]), self.sources)
        paid = dict(zip(below.tolist(), cost_of(source, target).tolist(), strict=True))
        self.potential, self.depth = [0] * len(excess), [0] * len(excess)
        for node in self._subtree(self.root)[1:]:
            cost, above = paid.get(node, penalty), self.parent[node]
            self.potential[node] = self.potential[above] + (cost if self.upward[node] else -cost)
            self.depth[node] = self.depth[above] + 1

    def reduced(self, source: Index, target: Index, costs: Array) -> Array:
        potential = narrowed(np.array(self.potential, dtype=object), 2 * max(map(abs, self.potential)))
        reduced: Array = costs - potential[source] + potential[self.sources + target]
        return reduced

    def improve(self, source: Index, target: Index, costs: Array) -> None:
        """Pivot until none of these arcs has a negative reduced cost, each time on the best of the next block."""
        if (self.reduced(source, target, costs) >= 0).all():
            return
        # Mixed arcs make each block a fair sample.
        mixed = np.random.default_rng(0).permutation(len(source))
        arcs = list(zip(*(column[mixed].tolist() for column in (source, self.sources + target, costs)), strict=True))
        blocks, potential, turn, idle = math.isqrt(len(arcs)), self.potential, 0, 0
        while idle < blocks:
            clock.check()
            block = arcs[turn % blocks :: blocks]
            reduced = [cost - potential[tail] + potential[head] for tail, head, cost in block]
            turn, idle = turn + 1, idle + 1
            if (least := min(reduced)) < 0:
                tail, head, _ = block[reduced.index(least)]
                self._pivot(tail, head, least)
                idle = 0

    def optimum(self, source: Index, target: Index, costs: Array) -> OptimalFlow:
        """The result, given every arc whose reduced cost may be 0 or less. Its certificate is checked afresh:
        the duals are feasible, and a flow with the right margins uses only arcs on which they are tight."""
        reduced = self.reduced(source, target, costs)
        source, target, costs = (column[reduced == 0] for column in (source, target, costs))
        parent, carried = np.array(self.parent), np.array(self.flow, dtype=self.supply.dtype)
        head = self.sources + target
        flow = np.where(parent[source] == head, carried[source], np.where(parent[head] == source, carried[head], 0))
        left = np.concatenate([self.supply, self.demand])
        np.subtract.at(left, source, flow)
        np.subtract.at(left, head, flow)
        if (reduced < 0).any() or (flow < 0).any() or left.any():
            raise AssertionError("a transport plan failed its certificate")
        used = flow > 0
        return OptimalFlow(source, target, flow, int((costs[used].astype(object) * flow[used].astype(object)).sum()))

    def _subtree(self, top: int) -> list[int]:
        nodes = [top]
        for node in nodes:
            nodes += self.children[node]
        return nodes

    def _hang(self, node: int, above: int) -> None:
        self.children[self.parent[node]].remove(node)
        self.children[above].add(node)
        self.parent[node] = above

    def _pivot(self, tail: int, head: int, reduced: int) -> None:
        """Send flow round the cycle that this arc closes, and exchange it for the last arc to run dry."""
        parent, upward, flow, depth = self.parent, self.upward, self.flow, self.depth
        from_tail, from_head = [tail], [head]
        while from_tail[-1] != from_head[-1]:
            deeper = from_tail if depth[from_tail[-1]] > depth[from_head[-1]] else from_head
            deeper.append(parent[deeper[-1]])
        # The cycle backwards from its top, and whether each arc loses flow.
        cycle = [(x, not upward[x]) for x in reversed(from_head[:-1])] + [(x, upward[x]) for x in from_tail[:-1]]
        leaving = min((node for node, loses in cycle if loses), key=flow.__getitem__)
        amount = flow[leaving]
        for node, loses in cycle:
            flow[node] += -amount if loses else amount

        # The subtree of `leaving` is turned over, to hang from the new arc.
        points_up = leaving in from_tail
        path, above, shift = (from_tail, head, reduced) if points_up else (from_head, tail, -reduced)
        for node in path[: path.index(leaving) + 1]:
            self._hang(node, above)
            above = node
            flow[node], amount = amount, flow[node]
            upward[node], points_up = points_up, not upward[node]
        for node in self._subtree(path[0]):
            self.potential[node] += shift
            depth[node] = depth[parent[node]] + 1
