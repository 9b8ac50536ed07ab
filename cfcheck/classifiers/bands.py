"""Tests that change side several times along a number, such as a one-hot `rooms = 3`, as plain thresholds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cfcheck.classifiers.forms import Trees
from cfcheck.formula.arrays import Floats, Index
from cfcheck.runtime import tuning


@dataclass(frozen=True)
class Band:
    """Nodes that send the lowest numbers left, and change side after each code in their row of `changes`."""

    nodes: Index
    changes: Floats


def unband(trees: Trees, bands: Sequence[Band]) -> Trees | None:
    """Grow the trees again from their roots, leaving out what a path has already settled. None if too large."""
    changes = np.full((len(trees.column), max(band.changes.shape[1] for band in bands) + 1), np.inf)
    banded = np.zeros(len(trees.column), np.bool_)
    for band in bands:
        changes[band.nodes, : band.changes.shape[1]], banded[band.nodes] = band.changes, True
    columns = np.unique(trees.column[banded])
    axis = np.where(banded, columns.searchsorted(trees.column), len(columns))

    # Each open branch has a node to copy, its tree, the link that waits for it, and what is known on each axis:
    # the number is above `low` and at most `high`, or it is missing if `blank`. The last axis is a dummy.
    node, tree = trees.roots.astype(np.intp), np.arange(len(trees.roots))
    link = tree.copy()
    known = np.tile([-np.inf, np.inf, 1.0], (len(node), len(columns) + 1, 1))
    made, count = [], 0
    while len(node):
        if known.size > tuning.UNBANDED_CELLS or count > max(tuning.UNBANDED_NODES, 4 * len(banded)):
            return None
        low, high, blank = known[np.arange(len(node)), axis[node]].T
        passed = (changes[node] <= low[:, None]).sum(axis=1).clip(max=changes.shape[1] - 1)
        cut, numbers_left, missing_left = changes[node, passed], passed % 2 == 0, trees.missing_left[node]
        settled = banded[node] & ((low >= high) | ((cut >= high) & ((blank == 0) | (numbers_left == missing_left))))
        onward = np.where(np.where(low >= high, missing_left, numbers_left), trees.left[node], trees.right[node])

        copied = np.flatnonzero(~settled)
        cut = np.where(banded[node], np.where(cut < high, cut, np.inf), trees.threshold[node])
        missing_left = np.where(banded[node], numbers_left == missing_left, missing_left)
        made.append((node[copied], tree[copied], link[copied], cut[copied], missing_left[copied]))
        inner = trees.column[node[copied]] >= 0
        forks, links = copied[inner], len(trees.roots) + 2 * (count + np.flatnonzero(inner))
        count += len(copied)

        lower, upper, at = known[forks], known[forks], (np.arange(len(forks)), axis[node[forks]])
        lower[*at, 1], upper[*at, 0] = np.minimum(cut, high)[forks], cut[forks]
        lower[*at, 2] *= missing_left[forks]
        upper[*at, 2] *= ~missing_left[forks]
        again = banded[node[forks]]
        children = [np.where(again, node[forks], side[node[forks]]) for side in (trees.left, trees.right)]
        node = np.concatenate([onward[settled], *children])
        tree = np.concatenate([tree[settled], tree[forks], tree[forks]])
        link = np.concatenate([link[settled], links, links + 1])
        known = np.concatenate([known[settled], lower, upper])

    node, tree, link, cut, missing_left = (np.concatenate(part) for part in zip(*made, strict=True))
    order = tree.argsort(kind="stable")
    target = np.full(len(trees.roots) + 2 * count, -1, np.int32)
    target[link[order]] = np.arange(count)
    roots, sides = np.split(target, [len(trees.roots)])
    return replace(
        trees,
        roots=roots,
        column=trees.column[node[order]],
        left=sides[2 * order],
        right=sides[2 * order + 1],
        threshold=cut[order],
        subset=trees.subset[node[order]],
        missing_left=missing_left[order],
        value=trees.value[node[order]],
    )
