"""Column generation: the simplex sees a few arcs at a time, and scans of all pairs supply the next few."""

from __future__ import annotations

from dataclasses import replace
from itertools import count

import numpy as np

from cfcheck.closeness.transport.costs import Separable
from cfcheck.closeness.transport.simplex import ROOM, Basis, Optimum
from cfcheck.closeness.transport.sketch import CEILING, MARGIN, Sketch
from cfcheck.formula.arrays import Array, Floats, Index
from cfcheck.runtime import clock

_HALVES = ((0, 0), (0, 1), (1, 0), (1, 1))
_KEEP = 16
_POOL = 6
_COARSEST = 20_000


def generate(costs: Separable, supply: Array, demand: Array) -> Optimum:
    """Floats find a basis. Its exact duals then pick out the arcs too close to call, which are settled exactly."""
    sketch, rows, columns = Sketch.of(costs)
    supply, demand = supply[rows], demand[columns]
    basis = Basis(supply, demand, _proposed(sketch, *_machine_masses(supply, demand)))
    while True:
        source, target, _ = basis.arcs()
        basis.price(costs.exact(rows[source], columns[target]), costs.ceiling + 1)
        scaled = (basis.potential.astype(object) * CEILING // costs.ceiling).astype(np.float64)
        u, v = _duals(basis, scaled)
        # Arcs that are far below zero are met a few at a time, since there could be very many.
        source, target, _ = sketch.under(u - MARGIN, v, _KEEP)
        complete = not len(source)
        if complete:
            source, target, _ = sketch.under(u + MARGIN, v)
        exact = costs.exact(rows[source], columns[target])
        if complete and (basis.reduced(source, target, exact) >= 0).all():
            found = basis.optimum(source, target, exact)
            return replace(found, source=rows[found.source], target=columns[found.target])
        basis.improve(source, target, exact)


def _machine_masses(supply: Array, demand: Array) -> tuple[Index, Index]:
    """The masses, or if they need more than 62 bits, positive ones in nearly the same proportions."""
    if supply.dtype != object:
        return supply, demand
    divisor = 4 * supply.sum() // ROOM + 1
    supply, demand = ((side // divisor + 1).astype(np.int64) for side in (supply, demand))
    surplus = supply.sum() - demand.sum()
    short = demand if surplus > 0 else supply
    short[short.argmax()] += abs(surplus)
    return supply, demand


def _duals(basis: Basis, potential: Array) -> tuple[Floats, Floats]:
    return potential[: basis.sources].astype(np.float64), -potential[basis.sources : -1].astype(np.float64)


def _proposed(sketch: Sketch, supply: Index, demand: Index) -> Basis:
    """A basis that is optimal for the rounded costs."""
    height, width = len(supply), len(demand)
    basis = Basis(supply, demand)
    basis.price(np.zeros(0), CEILING + 1)
    arcs = np.arange(height * width) if height * width <= _COARSEST else _from_clusters(sketch, supply, demand)
    for turn in count():
        source, target = np.divmod(arcs, width)
        costs = sketch.rounded(source, target)
        basis.improve(source, target, costs)
        u, v = _duals(basis, basis.potential)
        fresh, reduced = _best_arcs(sketch, u, v, of_targets=turn % 2 == 1)
        if not (wanted := int((reduced < -MARGIN).sum())):
            break
        clock.progress(f"transport {height:,} × {width:,}: {wanted:,} arcs could still lower the cost")
        arcs = _union(arcs[np.argsort(basis.reduced(source, target, costs))[: _POOL * basis.root]], fresh)
    return basis


def _best_arcs(sketch: Sketch, u: Floats, v: Floats, *, of_targets: bool) -> tuple[Index, Floats]:
    """The arcs of least reduced cost at each source or each target, as `source * width + target`, and those costs."""
    if of_targets:
        target, source, value = sketch.reversed().under(np.full(len(v), np.inf), u, _KEEP)
    else:
        source, target, value = sketch.under(np.full(len(u), np.inf), v, _KEEP)
    return source * len(v) + target, value - (v[target] if of_targets else u[source])


def _from_clusters(sketch: Sketch, supply: Index, demand: Index) -> Index:
    """Arcs that can carry all the mass and are likely to, from a plan between pairs of neighbours."""
    height, width = len(supply), len(demand)
    coarse = replace(sketch, sources=sketch.sources[::2].copy(), targets=sketch.targets[::2].copy())
    basis = _proposed(coarse, *(np.add.reduceat(side, np.arange(0, len(side), 2)) for side in (supply, demand)))
    tail, head, _ = basis.arcs()
    split = [np.minimum(2 * tail + i, height - 1) * width + np.minimum(2 * head + j, width - 1) for i, j in _HALVES]
    u = replace(sketch, targets=coarse.targets).lowest(_duals(basis, basis.potential)[1])
    inward, values = _best_arcs(sketch, u, np.zeros(width), of_targets=True)
    v = values.reshape(width, -1)[:, 0]
    return _union(*split, inward, _best_arcs(sketch, u, v, of_targets=False)[0])


def _union(*arcs: Index) -> Index:
    ordered = np.sort(np.concatenate(arcs))
    return ordered[np.diff(ordered, prepend=-1) > 0]
