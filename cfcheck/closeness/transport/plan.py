"""The optimal plans between two weighted sets of distinct worlds, taken together."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.closeness.transport.costs import Costs, SeparableCosts, narrowed, whole
from cfcheck.closeness.transport.simplex import Basis, OptimalFlow
from cfcheck.formula.arrays import Array, Index
from cfcheck.formula.rationals import Rationals
from cfcheck.runtime import tuning

BLUR = Fraction(1, 10**9)
_arcs_so_far = 0


@dataclass(frozen=True, eq=False)
class TransportPlan:
    """The arcs that some optimal plan uses, sorted by source and target. `cost` is the mean cost of each such plan.

    `supply` and `demand` have the same sum. `flow` is whole numbers on their scale where there is just one
    optimal plan, and otherwise floats in proportion to the one of maximum entropy.
    """

    source: Index
    target: Index
    flow: Array
    supply: Array
    demand: Array
    cost: Fraction

    @property
    def unique(self) -> bool:
        return bool(self.flow.dtype != np.float64)

    def chances(self) -> Rationals:
        """Each arc's share of its source."""
        if self.unique:
            common = np.gcd(self.flow, self.supply[self.source])
            return Rationals(self.flow // common, self.supply[self.source] // common)
        return Rationals.near(self.flow / np.bincount(self.source, self.flow)[self.source], BLUR)

    def reversed(self) -> TransportPlan:
        order = np.lexsort((self.source, self.target))
        return TransportPlan(
            self.target[order], self.source[order], self.flow[order], self.demand, self.supply, self.cost
        )


def masses(sources: Rationals, targets: Rationals) -> tuple[Array, Array]:
    """The smallest whole numbers with one sum that are in proportion to these positive weights."""
    supply, demand = (side.astype(object) // math.gcd(*side.tolist()) for side, _ in map(whole, (sources, targets)))
    total = math.lcm(supply.sum(), demand.sum())
    return narrowed(supply * (total // supply.sum()), total), narrowed(demand * (total // demand.sum()), total)


def optimal_plan(costs: Costs, supply: Array, demand: Array) -> TransportPlan:
    found = _optimum(costs, supply, demand)
    order = np.lexsort((found.target, found.source))
    source, target, flow = found.source[order], found.target[order], found.flow[order]
    if not flow.all():
        from cfcheck.closeness.transport import entropy

        face = entropy.usable(source, len(supply) + target, flow > 0, sum(costs.shape))
        source, target, flow = source[face], target[face], flow[face]
        # The flow of a basis is a forest, so one more usable arc closes a cycle.
        if not flow.all():
            mass = np.concatenate([supply, demand])
            flow = entropy.maximum_entropy(source, len(supply) + target, (mass / mass.max()).astype(np.float64))
    return TransportPlan(source, target, flow, supply, demand, Fraction(found.cost, costs.unit * int(supply.sum())))


def _needs_pot(nodes: int) -> bool:
    """Whether to give POT a problem of this size. Many middling ones repay its import as a large one does."""
    global _arcs_so_far
    # A thin or sparse problem takes about as long as a square one with as many nodes.
    arcs = (nodes // 2) ** 2
    _arcs_so_far += arcs
    return arcs > tuning.TRANSPORT_FEW_ARCS and _arcs_so_far > tuning.TRANSPORT_IMPORT_ARCS


def _optimum(costs: Costs, supply: Array, demand: Array) -> OptimalFlow:
    if isinstance(costs, SeparableCosts) and _needs_pot(sum(costs.shape)):
        from cfcheck.closeness.transport.generation import generate

        return generate(costs, supply, demand)
    source, target = costs.pairs()
    return _solve(supply, demand, source, target, costs.exact(source, target))


def _solve(supply: Array, demand: Array, source: Index, target: Index, costs: Array) -> OptimalFlow:
    """The cheapest flow on these sorted arcs, which must be able to carry the masses. No cost is negative."""
    height, width, dearest = len(supply), len(demand), int(costs.max())
    tree = np.full(height + width + 1, height + width)
    if _needs_pot(height + width):
        from cfcheck.closeness.transport.proposal import CEILING, perturbed, propose

        rounded = source, target, (costs // (dearest // CEILING + 1)).astype(np.float64)
        _, _, tree = propose(*perturbed(supply, demand), rounded, np.zeros(height), np.zeros(width))
    arcs, penalty = source * width + target, dearest * min(height, width) + 1
    basis = Basis(supply, demand, tree, lambda i, j: costs[arcs.searchsorted(i * width + j)], penalty)
    basis.improve(source, target, costs)
    return basis.optimum(source, target, costs)


def cheapest(costs: Costs) -> tuple[Index, Index]:
    """For each source, in order, all the targets that cost least."""
    if isinstance(costs, SeparableCosts) and math.prod(costs.shape) > 100 * tuning.TRANSPORT_FEW_ARCS:
        from cfcheck.closeness.transport.floats import nearly_cheapest

        source, target = nearly_cheapest(costs)
    else:
        source, target = costs.pairs()
    exact = costs.exact(source, target)
    least = np.minimum.reduceat(exact, np.flatnonzero(np.diff(source, prepend=-1)))
    return source[exact == least[source]], target[exact == least[source]]


def extremes(supply: Array, demand: Array, source: Index, target: Index, gains: Rationals) -> tuple[Fraction, Fraction]:
    """The least and the greatest mean gain of the plans on these sorted arcs. No gain is negative."""
    values, unit = whole(gains)
    top, total = int(values.max()), int(supply.sum())
    low, shortfall = (_solve(supply, demand, source, target, costs).cost for costs in (values, top - values))
    return Fraction(low, unit * total), Fraction(top * total - shortfall, unit * total)
