"""The optimal plans between two weighted sets of distinct worlds, taken together."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.closeness.transport.costs import Costs, Separable, narrowed, whole
from cfcheck.closeness.transport.simplex import FEW_ARCS, Optimum, solve
from cfcheck.formula.arrays import Array, Floats, Index
from cfcheck.formula.rationals import Rationals

BLUR = Fraction(1, 10**9)


@dataclass(frozen=True, eq=False)
class Plan:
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

    def reversed(self) -> Plan:
        order = np.lexsort((self.source, self.target))
        return Plan(self.target[order], self.source[order], self.flow[order], self.demand, self.supply, self.cost)


def masses(sources: Rationals, targets: Rationals) -> tuple[Array, Array]:
    """The smallest whole numbers with one sum that are in proportion to these positive weights."""
    supply, demand = (side.astype(object) // math.gcd(*side.tolist()) for side, _ in map(whole, (sources, targets)))
    total = math.lcm(supply.sum(), demand.sum())
    return narrowed(supply * (total // supply.sum()), total), narrowed(demand * (total // demand.sum()), total)


def optimal_plan(costs: Costs, supply: Array, demand: Array) -> Plan:
    found = _optimum(costs, supply, demand)
    order = np.lexsort((found.target, found.source))
    source, target, flow = found.source[order], found.target[order], found.flow[order]
    if not flow.all():
        from cfcheck.closeness.transport import entropy

        face = entropy.usable(source, len(supply) + target, flow > 0, sum(costs.shape))
        source, target, flow = source[face], target[face], flow[face]
        # The flow of a basis is a forest, so one more usable arc closes a cycle.
        if not flow.all():
            flow = entropy.most_even(source, len(supply) + target, _shares(np.concatenate([supply, demand])))
    return Plan(source, target, flow, supply, demand, Fraction(found.cost, costs.unit * int(supply.sum())))


def _optimum(costs: Costs, supply: Array, demand: Array) -> Optimum:
    if isinstance(costs, Separable) and math.prod(costs.shape) > FEW_ARCS:
        from cfcheck.closeness.transport.generation import generate

        return generate(costs, supply, demand)
    source, target = costs.pairs()
    return solve(supply, demand, source, target, costs.exact(source, target))


def _shares(amounts: Array) -> Floats:
    shares: Floats = (amounts / amounts.max()).astype(np.float64)
    return shares


def cheapest(costs: Costs) -> tuple[Index, Index]:
    """For each source, in order, all the targets that cost least."""
    if isinstance(costs, Separable) and math.prod(costs.shape) > 20 * FEW_ARCS:
        from cfcheck.closeness.transport.sketch import nearly_cheapest

        source, target = nearly_cheapest(costs)
    else:
        source, target = costs.pairs()
    exact = costs.exact(source, target)
    least = np.minimum.reduceat(exact, np.flatnonzero(np.diff(source, prepend=-1)))
    return source[exact == least[source]], target[exact == least[source]]


def extremes(supply: Array, demand: Array, source: Index, target: Index, gains: Rationals) -> tuple[Fraction, Fraction]:
    """The least and the greatest mean gain of the plans that use only these arcs. No gain is negative."""
    values, unit = whole(gains)
    top, total = int(values.max()), int(supply.sum())
    low, shortfall = (solve(supply, demand, source, target, costs).cost for costs in (values, top - values))
    return Fraction(low, unit * total), Fraction(top * total - shortfall, unit * total)
