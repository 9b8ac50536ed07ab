"""Ties between optimal plans: the arcs that any of them uses, and the plan of maximum entropy on those.

That plan's flow on an arc is a factor of its source times a factor of its target. Splitting a world into two
equal rows splits its factor, so merging equal rows does not change the answer.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from cfcheck.formula.arrays import Array, Floats, Index, Mask
from cfcheck.runtime import clock
from cfcheck.runtime.errors import Undecided

# The largest error in a margin, relative to that margin.
_PRECISION = 1e-13
_STEPS = 500
# Beyond this many arcs per node a factorisation would fill up.
_SPARSE = 4
# Raising the sources' factors and lowering the targets' changes nothing. This nudge makes the system regular.
_DIAGONAL = 1 + 1e-14


def usable(tail: Index, head: Index, used: Mask, nodes: int) -> Mask:
    """Which tight arcs carry flow in some optimal plan: those on a cycle that goes back only along `used` ones."""
    starts, ends = np.r_[tail, head[used]], np.r_[head, tail[used]]
    graph = sparse.csr_array((np.ones(len(starts), dtype=np.bool_), (starts, ends)), shape=(nodes, nodes))
    _, component = csgraph.connected_components(graph, connection="strong")
    on_cycle: Mask = component[tail] == component[head]
    return on_cycle


def maximum_entropy(tail: Index, head: Index, mass: Floats) -> Floats:
    """The flow of maximum entropy with the margins `mass`, by Newton's method on the logarithms of the factors."""
    nodes = len(mass)

    def margins(flow: Floats) -> Floats:
        return np.bincount(tail, flow, nodes) + np.bincount(head, flow, nodes)  # type: ignore[return-value]

    flow = mass[tail] * mass[head]
    for end in (tail, head) * 8:
        flow *= mass[end] / margins(flow)[end]
    for _ in range(_STEPS):
        clock.check()
        held = margins(flow)
        excess = held - mass
        if (np.abs(excess) <= _PRECISION * mass * np.sqrt(margins(np.ones(len(flow))))).all():
            return flow
        direction = _newton_step(tail, head, flow, held, excess)
        change, slope = direction[tail] + direction[head], float(excess @ direction)
        length = min(1.0, 4 / max(change.max(), 1.0))
        while length > 1e-9 and flow @ (np.expm1(length * change) - length * change) > -0.9 * length * slope > 0:
            length /= 2
        flow *= np.exp(length * change)
    raise Undecided("the plan of maximum entropy could not be found to nine decimals")


def _newton_step(tail: Index, head: Index, flow: Floats, held: Floats, excess: Floats) -> Floats:
    scale, shape = held**-0.5, (len(held), len(held))
    half = sparse.csr_array((flow * scale[tail] * scale[head], (tail, head)), shape=shape)
    wanted = -excess * scale
    if len(flow) <= _SPARSE * len(held):
        step = _factorised(half + half.T + sparse.eye_array(len(held)) * _DIAGONAL)(wanted)
    else:
        # Solving for the targets alone halves the iterations, and the sources then follow.
        is_source, back = np.diff(half.indptr) > 0, half.T
        cluster, solve = _clusters(tail, head, flow, held)
        lift = np.where(is_source, 0, 1 / scale)
        reduced = linalg.LinearOperator(shape, lambda x: _DIAGONAL * x - back @ (half @ x), dtype=np.float64)
        coarse = linalg.LinearOperator(
            shape, lambda x: x + lift * solve(np.bincount(cluster, lift * x))[cluster], dtype=np.float64
        )
        remainder = np.where(is_source, 0, wanted - back @ wanted)
        step, _ = linalg.cg(reduced, remainder, rtol=0.03, M=coarse, callback=lambda _: clock.check())
        step = np.where(is_source, wanted - half @ step, step)
    scaled: Floats = step * scale
    return scaled


def _clusters(tail: Index, head: Index, flow: Floats, held: Floats) -> tuple[Index, Callable[[Array], Floats]]:
    """The nodes that heavy arcs join, and a solver for the system between these clusters.

    Iterations are slow to move mass along light arcs, so this part is solved directly, as their preconditioner.
    """
    heaviest = np.zeros(len(held))
    np.maximum.at(heaviest, np.r_[tail, head], np.r_[flow, flow])
    shares, least = flow / np.minimum(heaviest[tail], heaviest[head]), 1.0
    while True:
        clock.check()
        least /= 2
        heavy = shares >= least
        joined = sparse.csr_array((flow[heavy], (tail[heavy], head[heavy])), shape=(len(held), len(held)))
        count, cluster = csgraph.connected_components(joined, directed=False)
        light = cluster[tail] != cluster[head]
        links = sparse.csr_array((flow[light], (cluster[tail[light]], cluster[head[light]])), shape=(count, count))
        if links.nnz <= _SPARSE * count:
            links += links.T
            degrees = links.sum(axis=1) + np.bincount(cluster, held) * (_DIAGONAL - 1)
            return cluster, _factorised(sparse.diags_array(degrees) - links)


def _factorised(matrix: sparse.sparray) -> Callable[[Array], Floats]:
    factors = linalg.splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    return factors.solve  # type: ignore[no-any-return]
