"""Sums of look-up tables, as trees."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from cfcheck.classifiers import limits
from cfcheck.classifiers.ensemble import Ensemble, ensemble
from cfcheck.classifiers.forms import Classifier, Trees
from cfcheck.classifiers.network import Layered
from cfcheck.classifiers.structure import assemble
from cfcheck.classifiers.wires import Wire
from cfcheck.formula.arrays import Floats, Index


def tabulated(tables: Sequence[tuple[Sequence[int], Floats]], width: int, base: Floats) -> Trees:
    """A tree per table. Each has an axis for each of its inputs, which hold positions, and a last for the outputs."""
    limits.require("table cells", 2 * sum(table.size for _, table in tables), limits.LEAF_VALUES)
    grown = [_grown(np.asarray(inputs), table) for inputs, table in tables]
    tests = np.concatenate([tests for tests, _ in grown])
    return assemble(
        [len(values) for _, values in grown],
        width=width,
        column=tests[:, 0],
        left=tests[:, 2],
        right=tests[:, 2] + 1,
        threshold=tests[:, 1].astype(np.float64),
        missing_left=np.zeros(len(tests)),
        value=np.concatenate([values for _, values in grown]),
        base=base,
    )


def as_tables(model: Classifier) -> Classifier:
    """A linear model of binned numbers as trees, and any other model as it is.

    The knapsack bounds each feature by a line, which fits a staircase far worse than the box search's leaves do.
    """
    if not isinstance(model, Layered) or model.layers or not model.encoder:
        return model
    wires = model.encoder.wires
    if not all(wire.is_stepped for wire in wires) or all(wire.is_categorical for wire in wires):
        return model
    tables, pieces = [], []
    for column, (source, part) in enumerate(zip(model.encoder.sources, model.contributions, strict=True)):
        table = np.vstack([part.offset, part.offset[-1] if part.missing is None else part.missing])
        count = len(table)
        pieces.append(Wire(source, part.cuts, np.arange(float(count)), np.zeros(count), np.full(count, "", object)))
        tables.append(([column], table))
    found = ensemble(tabulated(tables, len(pieces), model.bias), pieces, model.classes, model.head)
    head = model.head.within(found.head.error + 2 * model.head.error)
    return replace(found, head=head, encoder=model.encoder, inexact=True) if isinstance(found, Ensemble) else model


def _grown(inputs: Index, table: Floats) -> tuple[Index, Floats]:
    """Each node's (input, last position on the left, left child), and its value.

    A block is halved on the axis along which it changes most often, until it is constant. A level's blocks, from `low`
    up to but not including `high`, are halved all at once.
    """
    changes = _Changes(table)
    low, high = np.zeros((1, len(inputs)), np.intp), np.array([table.shape[:-1]])
    tests, values, count = [], [], 0
    while len(low):
        count += len(low)
        counts = np.column_stack([changes.within(np.full(len(low), axis), low, high) for axis in range(len(inputs))])
        inner = counts.any(axis=1)
        values.append(table[*low.T])
        low, high, axis, half = low[inner], high[inner], counts[inner].argmax(axis=1), counts[inner].max(axis=1) / 2
        # Bisect for the first cut that has half of the changes at or before it.
        at = np.arange(len(low)), axis
        first, last, reach = low[at], high[at] - 2, high.copy()
        while (first < last).any():
            reach[at] = (middle := (first + last) // 2) + 2
            enough = changes.within(axis, low, reach) >= half
            first, last = np.where(enough, first, middle + 1), np.where(enough, middle, last)
        tests.append(np.full((len(counts), 3), -1))
        tests[-1][inner] = np.column_stack([inputs[axis], last, count + 2 * at[0]])
        low, high = low.repeat(2, axis=0), high.repeat(2, axis=0)
        low[1::2][at] = high[::2][at] = last + 1
    return np.concatenate(tests), np.concatenate(values)


class _Changes:
    """Per axis, a summed-area table of the cells that differ from the next one."""

    def __init__(self, table: Floats) -> None:
        axes = range(table.ndim - 1)
        differing = np.array([(table != np.roll(table, -1, axis)).any(axis=-1) for axis in axes])
        self._sums = np.pad(differing.astype(np.intp), [(0, 0), *[(1, 0)] * len(axes)])
        for axis in axes:
            self._sums = self._sums.cumsum(axis=axis + 1)

    def within(self, axis: Index, low: Index, high: Index) -> Index:
        """How many neighbours along its own axis differ, in each block."""
        high = high - np.eye(low.shape[1], dtype=np.intp)[axis]
        corners = product((False, True), repeat=low.shape[1])
        return np.sum([(-1) ** sum(c) * self._sums[axis, *np.where(c, low, high).T] for c in corners], axis=0)  # type: ignore[no-any-return]
