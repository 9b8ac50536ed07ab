"""POT's sparse network simplex, which works in floats and so only proposes a basis.

POT returns the arcs that carry flow, and resumes from the arcs that given duals make tight. Both are a whole basis only
if no basic arc is empty. So the masses are *perturbed*: each source gets a little more than its share, and one more
target, the root, takes the surplus at no cost.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import count

import numpy as np
from ot.lp.emd_wrap import emd_c_sparse
from scipy import sparse
from scipy.sparse import csgraph

from cfcheck.formula.arrays import Array, Floats, Index
from cfcheck.runtime import clock

# Whole costs up to this leave room in a float for the duals, which are sums of costs.
CEILING = 2**38
# Whole masses with this sum are added and subtracted without rounding.
_MASS = 2**52
# POT's duals are as large as its dearest arc times the number of nodes. Up to this, it misses no difference of 1.
_DUALS = 2**46
# The pivots of a first slice, times the number of nodes.
_SLICE = 2**32
_OPTIMAL, _OUT_OF_PIVOTS = 1, 3


@dataclass(frozen=True, eq=False)
class FloatBasis:
    """The basic arcs, and the duals: an arc's reduced cost is `cost - u[source] - v[target]`.

    `rooted` are the sources whose arc to the root is basic.
    """

    source: Index
    target: Index
    rooted: Index
    u: Floats
    v: Floats

    def tree(self) -> tuple[Index, Index]:
        """The nodes that the root reaches, from the top down, and each one's parent."""
        root = len(self.u) + len(self.v)
        ends = np.r_[self.source, self.rooted], np.r_[len(self.u) + self.target, np.full(len(self.rooted), root)]
        graph = sparse.csr_array((np.ones(len(ends[0])), ends), shape=(root + 1, root + 1))
        nodes, parent = csgraph.breadth_first_order(graph, root, directed=False)
        return nodes[1:], parent[nodes[1:]]


def perturbed(supply: Array, demand: Array) -> tuple[Floats, Floats]:
    """Positive whole floats in nearly these proportions. Any arcs that can carry the masses can meet this demand."""
    given, taken = (side.astype(object) * _MASS // int(supply.sum()) for side in (supply, demand))
    return (given + 1 + int((taken == 0).sum())).astype(np.float64), np.maximum(taken, 1).astype(np.float64)


def propose(
    supply: Floats, demand: Floats, source: Index, target: Index, costs: Floats, u: Floats, v: Floats
) -> FloatBasis:
    """A nearly optimal basis on these arcs, for perturbed masses and whole costs. Good duals save pivots."""
    return _solved(supply, demand, *_with_root(source, target, costs, u, v), u, v, warm=False)


def resume(
    supply: Floats, demand: Floats, source: Index, target: Index, costs: Floats, start: FloatBasis
) -> FloatBasis:
    """A better basis than `start`, whose arcs are among these."""
    u, v, width = start.u, start.v, len(demand) + 1
    tail, head, reduced = _with_root(source, target, costs, u, v)
    basic = np.isin(tail * width + head, np.r_[start.source * width + start.target, (start.rooted + 1) * width - 1])
    # POT resumes from the tightest arcs, so those that tie with the basis are made a little dearer.
    drift = np.abs(reduced[basic]).max()
    reduced[~basic & (np.abs(reduced) <= drift)] = drift + 1
    # Leaving out the dearest arcs makes POT more precise as the optimum nears.
    near = reduced <= max(_DUALS / (len(u) + width), -16 * reduced.min())
    return _solved(supply, demand, tail[near], head[near], reduced[near], u, v, warm=True)


def _with_root(source: Index, target: Index, costs: Floats, u: Floats, v: Floats) -> tuple[Index, Index, Floats]:
    """These arcs and those to the root, with their reduced costs."""
    reduced = np.r_[costs - u[source] - v[target], u.max() - u]
    return np.r_[source, np.arange(len(u))], np.r_[target, np.full(len(u), len(v))], reduced


def _solved(
    supply: Floats, demand: Floats, source: Index, target: Index, reduced: Floats, u: Floats, v: Floats, *, warm: bool
) -> FloatBasis:
    problem = supply, np.append(demand, supply.sum() - demand.sum()), source.astype(np.uint64), target.astype(np.uint64)
    # POT takes no negative cost, so all are raised alike.
    least = reduced.min()
    shifts = [np.full(len(u), -least), np.zeros(len(v) + 1)] if warm else []
    # It cannot be interrupted, so it runs in slices. They grow, since resuming may lose work or fail.
    for turn in count():
        clock.check()
        warm, pivots = bool(shifts), (_SLICE // (len(u) + len(v)) + 1) << turn
        # `ot.emd` calls this too, but drops `potentials_init` when the costs are sparse.
        tail, head, _, _, *shifts, status = emd_c_sparse(*problem, reduced - least, pivots, *shifts)
        if status == _OPTIMAL:
            break
        if status != _OUT_OF_PIVOTS:
            assert warm, "the arcs cannot carry the masses"
            shifts = []
    tail, head, real, offset = tail.astype(np.intp), head.astype(np.intp), head < len(v), shifts[1][-1]
    return FloatBasis(
        tail[real], head[real], tail[~real], u + (shifts[0] + offset + least), v + (shifts[1][:-1] - offset)
    )
