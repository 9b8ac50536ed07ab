"""Checking the node arrays that a file holds, before any other code trusts them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cfcheck.classifiers import limits
from cfcheck.classifiers.forms import Trees
from cfcheck.formula.arrays import Array, Floats, Index, Mask
from cfcheck.runtime.errors import InputError


def assemble(
    sizes: Sequence[int] | Index,
    *,
    width: int,
    column: Array,
    left: Array,
    right: Array,
    threshold: Floats,
    missing_left: Array,
    value: Floats,
    base: Floats,
    output: Array | None = None,
    subset: Array | None = None,
    subsets: Mask | None = None,
) -> Trees:
    """Trees over `width` inputs, from the nodes of all of them, end to end.

    Children count from the start of their tree, and `left` is -1 at a leaf. `value` has a row per node, or else
    a number per node, which tree t adds to output `output[t]`. Nodes that no path reaches are dropped.
    """
    sizes = np.asarray(sizes, np.intp)
    count = int(sizes.sum())
    limits.require("tree nodes times outputs", count * len(base), limits.LEAF_VALUES)
    subset = np.full(count, -1) if subset is None else subset
    subsets = np.zeros((0, 1), np.bool_) if subsets is None else subsets
    require(len(sizes) > 0 and sizes.min() > 0, "it has no trees, or an empty one")
    arrays = (column, left, right, threshold, missing_left, subset)
    require(all(a.shape == (count,) for a in arrays) and len(value) == count, "a tree's arrays differ in length")
    roots, owner = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    children = np.column_stack([left, right]).astype(np.intp)
    kept = _reachable(roots, children, roots[owner], sizes[owner])
    inner = left[kept] != -1
    tests = kept[inner]
    require(((column[tests] >= 0) & (column[tests] < width)).all(), "a node tests an input that does not exist")
    require(((subset[tests] >= -1) & (subset[tests] < len(subsets))).all(), "a node's categories do not exist")
    require(not np.isnan(threshold[tests][subset[tests] < 0]).any(), "a threshold is not a number")

    leaves = np.zeros((len(kept), len(base)))
    if value.ndim == 2:
        require(value.shape[1] == len(base), "its leaves do not match its classes")
        leaves[~inner] = value[kept[~inner]]
    else:
        output = np.zeros(len(sizes), np.intp) if output is None else output
        fits = output.shape == sizes.shape and ((output >= 0) & (output < len(base))).all()
        require(fits, "its trees do not match its classes")
        leaves[~inner, output[owner[kept[~inner]]]] = value[kept[~inner]]
    require((np.abs(leaves) < 1e30).all() and (np.abs(base) < 1e30).all(), "a leaf's value is out of range")

    place = np.zeros(count, np.int32)
    place[kept] = np.arange(len(kept))
    linked = np.full((2, len(kept)), -1, np.int32)
    linked[:, inner] = place[children[tests] + roots[owner[tests], None]].T
    return Trees(
        roots=place[roots],
        column=np.where(inner, column[kept], -1).astype(np.int32),
        left=linked[0],
        right=linked[1],
        threshold=np.where(inner & (subset[kept] < 0), threshold[kept], 0.0),
        subset=np.where(inner, subset[kept], -1).astype(np.int32),
        subsets=subsets,
        missing_left=missing_left[kept] != 0,
        value=leaves,
        base=base,
    )


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise InputError(f"the model is damaged: {otherwise}")


def _reachable(roots: Index, children: Index, start: Index, size: Index) -> Index:
    seen = np.zeros(len(children), np.bool_)
    level, visits = roots, 0
    for _ in range(limits.TREE_DEPTH + 1):
        seen[level] = True
        visits += len(level)
        if visits > len(seen):
            break
        level = level[children[level, 0] != -1]
        if not len(level):
            break
        local = children[level]
        require(((local > 0) & (local < size[level, None])).all(), "a node's child is outside its tree")
        level = (local + start[level, None]).ravel()
    require(visits == np.count_nonzero(seen), "a node is reached twice, so its nodes do not form trees")
    if len(level):
        raise InputError(f"the model has a tree deeper than the limit of {limits.TREE_DEPTH:,}")
    return np.flatnonzero(seen)
