"""Rewriting trees over encoded inputs as trees over the user's own columns."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cfcheck.classifiers import limits
from cfcheck.classifiers.bands import Band, unband
from cfcheck.classifiers.encoder import Encoder
from cfcheck.classifiers.forms import Trees
from cfcheck.classifiers.wires import Wire
from cfcheck.formula.arrays import Floats, Index, Mask


def fold(trees: Trees, encoder: Encoder) -> Trees | None:
    """Trees that reach the same leaves from the codes. None if they would be too large."""
    threshold, missing_left = trees.threshold.copy(), trees.missing_left.copy()
    subset = np.full_like(trees.subset, -1)
    swapped = np.zeros(len(subset), np.bool_)
    width = max((len(wire.cuts) + 1 for wire in encoder.wires if wire.is_categorical), default=1)
    subsets: dict[bytes, int] = {}
    bands = []
    for position, nodes in by_column(trees.column):
        wire = encoder.wires[position]
        if wire.is_plain:
            continue
        tests, kind = _distinct_tests(trees, nodes)
        limits.require("tests times categories", len(tests) * len(wire.table), limits.TABLE_CELLS)
        if wire.is_categorical:
            sides = _go_left(trees, tests, wire.table)
            rows = np.zeros((len(tests), width), np.bool_)
            rows[:, : len(wire.table) - 1] = sides[:, :-1]
            subset[nodes] = np.array([subsets.setdefault(row.tobytes(), len(subsets)) for row in rows])[kind]
            missing_left[nodes], threshold[nodes] = sides[kind, -1], 0.0
            limits.require("tests times categories", len(subsets) * width, limits.TABLE_CELLS)
        else:
            starts_left, changes = _changes(trees, tests, wire)
            swapped[nodes], threshold[nodes] = ~starts_left[kind], changes[kind, 0]
            missing_left[nodes] = (_go_left(trees, tests, wire.table[-1:])[:, 0] == starts_left)[kind]
            if changes.shape[1] > 1:
                if changes.shape[1] * len(subset) > limits.TABLE_CELLS:
                    return None
                bands.append(Band(nodes, changes[kind]))
    folded = replace(
        trees,
        column=np.array([*encoder.column, -1], np.int32)[trees.column],
        left=np.where(swapped, trees.right, trees.left),
        right=np.where(swapped, trees.left, trees.right),
        threshold=threshold,
        subset=subset,
        subsets=np.frombuffer(bytearray().join(subsets), np.bool_).reshape(-1, width),
        missing_left=missing_left,
    )
    return unband(folded, bands) if bands else folded


def by_column(column: np.ndarray) -> list[tuple[int, Index]]:
    """Each input that is tested, with the nodes that test it."""
    nodes = np.flatnonzero(column >= 0)
    # NumPy sorts 16-bit keys by radix.
    keys = column[nodes].astype(np.int16) if column.max() < 2**15 else column[nodes]
    counts = np.bincount(keys)
    used = np.flatnonzero(counts)
    groups = np.split(nodes[keys.argsort(kind="stable")], np.cumsum(counts[used]))
    return list(zip(used.tolist(), groups, strict=False))


def _distinct_tests(trees: Trees, nodes: Index) -> tuple[Index, Index]:
    key = trees.threshold[nodes].astype(np.complex128)
    key.imag = 2 * trees.subset[nodes] + trees.missing_left[nodes]
    _, first, kind = np.unique(key, return_index=True, return_inverse=True)
    return nodes[first], kind


def _go_left(trees: Trees, tests: Index, values: Floats) -> Mask:
    """A row per test and a column per value."""
    missing = np.isnan(values)
    left = values <= trees.threshold[tests, None]
    if len(listed := np.flatnonzero(trees.subset[tests] >= 0)):
        left[listed] = trees.subsets[trees.subset[tests[listed]]][:, np.where(missing, 0, values).astype(np.intp)]
    return np.where(missing, trees.missing_left[tests, None], left)


def _changes(trees: Trees, tests: Index, wire: Wire) -> tuple[Mask, Floats]:
    """Whether each test sends the lowest numbers left, and the codes after which it changes side, padded with inf."""
    first, last = (_go_left(trees, tests, wire(end)) for end in wire.ends)
    changes = np.full((len(tests), 2 * first.shape[1] - 1), np.inf)
    changes[:, 1::2] = np.where(last[:, :-1] != first[:, 1:], wire.cuts, np.inf)
    test, piece, code = wire.crossings(trees.threshold[tests])
    changes[test, 2 * piece] = code
    changes.sort(axis=1)
    return first[:, 0], changes[:, : max(1, int(np.isfinite(changes).sum(axis=1).max()))]
