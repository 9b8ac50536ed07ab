"""Summing trees in NumPy while the work is small, so that a short run never waits for numba to load."""

from __future__ import annotations

import sys
from collections.abc import Callable

import numpy as np

from cfcheck.classifiers.forms import Trees
from cfcheck.formula.arrays import Floats
from cfcheck.runtime import tuning

# A call costs as much as this many walks from a root to a leaf.
_WALKS_PER_CALL = 2_000
_WALKS_AT_ONCE = 2**15


class Walker:
    """Sums in the order of the trees, starting from the base, and if `single` in float32."""

    def __init__(self, trees: Trees, single: bool) -> None:
        self._trees, self._single = trees, single
        self._spent = 0
        self._compiled: Callable[[Floats], Floats] | None = None

    def __call__(self, codes: Floats) -> Floats:
        if self._compiled is None:
            self._spent += _WALKS_PER_CALL + len(codes) * len(self._trees.roots)
            if self._spent <= tuning.WALKS_WITHOUT_NUMBA and "numba" not in sys.modules:
                return walk(self._trees, codes, self._single)
            from cfcheck.classifiers.traversal import Traversal

            self._compiled = Traversal(self._trees, self._single)
        return self._compiled(codes)


def walk(trees: Trees, codes: Floats, single: bool) -> Floats:
    count, precision = len(trees.roots), np.float32 if single else np.float64
    raw = np.empty((len(codes), len(trees.base)))
    size = 1 + _WALKS_AT_ONCE // count
    for start in range(0, len(codes), size):
        rows = codes[start : start + size]
        terms = trees.value[leaves_reached(trees, rows).reshape(count, len(rows))].astype(precision)
        terms[0] += trees.base.astype(precision)
        raw[start : start + size] = terms.cumsum(axis=0)[-1]
    return raw


def leaves_reached(trees: Trees, rows: Floats) -> np.ndarray:
    """The leaf that each row reaches, tree by tree."""
    leaves = trees.roots.astype(np.intp).repeat(len(rows))
    walking, node = np.arange(len(leaves)), leaves
    first = np.tile(np.arange(len(rows)) * rows.shape[1], len(trees.roots))
    cells = rows.ravel()
    while len(node):
        column = trees.column[node]
        if len(inner := np.flatnonzero(column >= 0)) < len(node):
            leaves[walking] = node
            walking, node, first, column = walking[inner], node[inner], first[inner], column[inner]
        node = trees.child(node, cells[first + column])
    return leaves
