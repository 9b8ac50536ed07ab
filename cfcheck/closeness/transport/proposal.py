"""POT's sparse network simplex, which works in floats and so only proposes a basis.

POT returns the arcs that carry flow, and resumes from the arcs that given duals make tight. Both are a whole basis only
if no basic arc is empty. So the masses are *perturbed*: each source gets a little more than its share, and one more
target, the root, takes the surplus at no cost.
"""

from __future__ import annotations

from itertools import count

import numpy as np
from ot.lp.emd_wrap import emd_c_sparse
from scipy import sparse
from scipy.sparse import csgraph

from cfcheck.formula.arrays import Array, Floats, Index
from cfcheck.runtime import clock, tuning

# Whole costs up to this leave room in a float for the duals, which are sums of costs.
CEILING = 2**38
# Whole masses with this sum are added and subtracted without rounding.
_MASS = 2**52
# POT's duals are as large as its dearest arc times the number of nodes. Up to this, it misses no difference of 1.
_DUALS = 2**46
_OPTIMAL, _OUT_OF_PIVOTS = 1, 3
# Sources, targets and whole costs.
Arcs = tuple[Index, Index, Floats]


def perturbed(supply: Array, demand: Array) -> tuple[Floats, Floats]:
    """Positive whole floats in nearly these proportions. Any arcs that can carry the masses can meet this demand."""
    given, taken = (side.astype(object) * _MASS // int(supply.sum()) for side in (supply, demand))
    return (given + 1 + int((taken == 0).sum())).astype(np.float64), np.maximum(taken, 1).astype(np.float64)


def propose(
    supply: Floats, demand: Floats, arcs: Arcs, u: Floats, v: Floats, tree: Index | None = None
) -> tuple[Floats, Floats, Index]:
    """Nearly optimal duals for perturbed masses, and each node's parent in their basis. It resumes from a `tree`."""
    (source, target, costs), height, root = arcs, len(supply), len(supply) + len(demand)
    tail, head = np.r_[source, np.arange(height)], np.r_[height + target, np.full(height, root)]
    reduced = np.r_[costs - u[source] - v[target], u.max() - u]
    if tree is not None:
        basic = (tree[tail] == head) | (tree[head] == tail)
        # POT resumes from the tightest arcs, so those that tie with the basis are made a little dearer.
        drift = np.abs(reduced[basic]).max()
        reduced[~basic & (np.abs(reduced) <= drift)] = drift + 1
        # Leaving out the dearest arcs makes POT more precise as the optimum nears.
        near = reduced <= max(_DUALS / root, -16 * reduced.min())
        tail, head, reduced = tail[near], head[near], reduced[near]
    # POT takes no negative cost, so all are raised alike.
    least, ends = reduced.min(), (tail.astype(np.uint64), (head - height).astype(np.uint64))
    problem = supply, np.append(demand, supply.sum() - demand.sum()), *ends, reduced - least
    duals = [np.full(height, -least), np.zeros(len(v) + 1)] if tree is not None else []
    # It cannot be interrupted, so it runs in slices. They grow, since resuming may lose work or fail.
    for turn in count():
        clock.check()
        # `ot.emd` calls this too, but drops `potentials_init` when the costs are sparse.
        tail, head, _, _, du, dv, status = emd_c_sparse(*problem, (tuning.TRANSPORT_SLICE // root + 1) << turn, *duals)
        if status == _OPTIMAL:
            break
        assert duals or status == _OUT_OF_PIVOTS, "the arcs cannot carry the masses"
        duals = [du, dv] if status == _OUT_OF_PIVOTS else []
    graph = sparse.csr_array((np.ones(len(tail)), (tail, height + head)), shape=(root + 1, root + 1))
    _, parent = csgraph.breadth_first_order(graph, root, directed=False)
    return u + (du + dv[-1] + least), v + (dv[:-1] - dv[-1]), np.where(parent < 0, root, parent).astype(np.intp)
