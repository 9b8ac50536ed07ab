"""Column generation: POT sees a few arcs at a time, and scans of all pairs supply the next few.

An arc is often one number, `source * width + target`. `u` and `v` are the duals of the sources and of the targets.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from cfcheck.closeness.transport.costs import SeparableCosts
from cfcheck.closeness.transport.floats import MARGIN, FloatCosts
from cfcheck.closeness.transport.proposal import CEILING, Arcs, perturbed, propose
from cfcheck.closeness.transport.simplex import Basis, OptimalFlow, real_arcs
from cfcheck.formula.arrays import Array, Floats, Index
from cfcheck.runtime import clock, tuning

_HALVES = ((0, 0), (0, 1), (1, 0), (1, 1))
# Sinkhorn's regularisation, falling, as shares of the median reduced cost, and its iterations at each.
_EPSILONS, _ITERATIONS = (0.5, 0.2, 0.08, 0.03), 50


def generate(costs: SeparableCosts, supply: Array, demand: Array) -> OptimalFlow:
    """Floats find a basis. Its exact duals then pick out the arcs too close to call, which are settled exactly."""
    floats, rows, columns = FloatCosts.of(costs)
    supply, demand = supply[rows], demand[columns]
    _, _, tree = _proposed(floats, *perturbed(supply, demand))
    basis = Basis(supply, demand, tree, lambda i, j: costs.exact(rows[i], columns[j]), costs.ceiling + 1)
    while True:
        scaled = np.array([potential * CEILING // costs.ceiling for potential in basis.potential], dtype=np.float64)
        u, v = scaled[: len(rows)], -scaled[len(rows) : -1]
        # Arcs that are far below zero are met a few at a time, since there could be very many.
        source, target, _ = floats.under(u - MARGIN, v, tuning.TRANSPORT_ADDED)
        complete = not len(source)
        if complete:
            source, target, _ = floats.under(u + MARGIN, v)
        exact = costs.exact(rows[source], columns[target])
        if complete and (basis.reduced(source, target, exact) >= 0).all():
            found = basis.optimum(source, target, exact)
            return replace(found, source=rows[found.source], target=columns[found.target])
        basis.improve(source, target, exact)


def _proposed(floats: FloatCosts, supply: Floats, demand: Floats) -> tuple[Floats, Floats, Index]:
    """Duals and a tree that are optimal for the rounded costs."""
    height, width, tree = len(supply), len(demand), None
    if height * width <= tuning.TRANSPORT_COARSEST:
        arcs, u, v = np.arange(height * width), np.zeros(height), np.zeros(width)
    else:
        arcs, u, v = _from_clusters(floats, supply, demand)
    of_targets = False
    while True:
        u, v, tree = propose(supply, demand, floats.rounded(arcs), u, v, tree)
        fresh, reduced = _best_arcs(floats, u, v, of_targets=of_targets)
        if not (wanted := int((reduced < -MARGIN).sum())):
            return u, v, tree
        clock.progress(f"transport {height:,} × {width:,}: {wanted:,} arcs could still lower the cost")
        source, target, _ = real_arcs(tree, height)
        arcs = _union(_tightest(floats, arcs, u, v), fresh, source * width + target)
        of_targets = not of_targets


def _tightest(floats: FloatCosts, arcs: Index, u: Floats, v: Floats) -> Index:
    source, target, costs = floats.rounded(arcs)
    return arcs[np.argsort(costs - u[source] - v[target])[: tuning.TRANSPORT_KEPT * (len(u) + len(v))]]


def _best_arcs(floats: FloatCosts, u: Floats, v: Floats, *, of_targets: bool) -> tuple[Index, Floats]:
    """The arcs of least reduced cost at each source or each target, and those costs."""
    if of_targets:
        target, source, value = floats.reversed().under(np.full(len(v), np.inf), u, tuning.TRANSPORT_ADDED)
    else:
        source, target, value = floats.under(np.full(len(u), np.inf), v, tuning.TRANSPORT_ADDED)
    return source * len(v) + target, value - (v[target] if of_targets else u[source])


def _from_clusters(floats: FloatCosts, supply: Floats, demand: Floats) -> tuple[Index, Floats, Floats]:
    """Arcs that can carry all the mass and are likely to, and duals, from a plan between pairs of neighbours."""
    height, width = len(supply), len(demand)
    coarse = replace(floats, sources=floats.sources[::2].copy(), targets=floats.targets[::2].copy())
    _, v, tree = _proposed(coarse, *(np.add.reduceat(side, np.arange(0, len(side), 2)) for side in (supply, demand)))
    tail, head, _ = real_arcs(tree, len(coarse.sources))
    split = [np.minimum(2 * tail + i, height - 1) * width + np.minimum(2 * head + j, width - 1) for i, j in _HALVES]
    u = replace(floats, targets=coarse.targets).lowest(v)
    arcs, values = _best_arcs(floats, u, np.zeros(width), of_targets=True)
    v = values.reshape(width, -1)[:, 0]
    for of_targets in (False, True):
        arcs = _union(*split, _tightest(floats, arcs, u, v), _best_arcs(floats, u, v, of_targets=of_targets)[0])
        u, v = _sinkhorn(supply, demand, floats.rounded(arcs), u, v)
    return arcs, u, v


def _sinkhorn(supply: Floats, demand: Floats, arcs: Arcs, u: Floats, v: Floats) -> tuple[Floats, Floats]:
    """Better whole duals, by entropic transport on these arcs. They spare POT most of its pivots."""
    (source, target, costs), supply, demand = arcs, supply / supply.mean(), demand / supply.mean()
    for epsilon in (np.median(np.abs(costs - u[source] - v[target])) + 1) * np.array(_EPSILONS):
        clock.check()
        weights = np.exp(np.clip((u[source] + v[target] - costs) / epsilon, -50, 50))
        forth, y = sparse.csr_array((weights, (source, target))), np.ones(len(v))
        back = forth.T
        for _ in range(_ITERATIONS):
            x = np.clip(supply / (forth @ y), 1e-30, 1e30)
            y = demand / (back @ x)
        u, v = u + epsilon * np.log(x), v + epsilon * np.log(y)
    return np.rint(u), np.rint(v)


def _union(*arcs: Index) -> Index:
    ordered = np.sort(np.concatenate(arcs))
    return ordered[np.diff(ordered, prepend=-1) > 0]
