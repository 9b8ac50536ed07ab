"""Sums of look-up tables, as trees."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cfcheck.classifiers import limits
from cfcheck.classifiers.ensemble import Ensemble, ensemble
from cfcheck.classifiers.forms import Classifier, Trees
from cfcheck.classifiers.network import Layered
from cfcheck.classifiers.structure import assemble
from cfcheck.classifiers.wires import Wire
from cfcheck.formula.arrays import Floats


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


def _grown(inputs: np.ndarray, table: Floats) -> tuple[np.ndarray, Floats]:
    """Each node's (input, last position on the left, left child), and its value.

    A block is halved on the axis along which it changes most often, until it is constant.
    """
    axes = range(len(inputs))
    tests, values, blocks = [], [], [(np.zeros(len(inputs), np.intp), table)]
    for corner, block in blocks:
        values.append(block[(0,) * len(inputs)])
        steps = [_steps(block, axis) for axis in axes]
        axis = max(axes, key=lambda axis: len(steps[axis]))
        if not len(steps[axis]):
            tests.append((-1, 0, -1))
            continue
        last = steps[axis][(len(steps[axis]) - 1) // 2]
        tests.append((inputs[axis], corner[axis] + last, len(blocks)))
        before, further = (slice(None),) * axis, corner.copy()
        further[axis] += last + 1
        blocks += [(corner, block[*before, : last + 1]), (further, block[*before, last + 1 :])]
    return np.array(tests), np.array(values)


def _steps(block: Floats, axis: int) -> Sequence[int]:
    """The positions after which the block changes along this axis."""
    if block.shape[axis] == 1:
        return ()
    slices = block.swapaxes(0, axis).reshape(block.shape[axis], -1)
    return (slices[1:] != slices[:-1]).any(axis=1).nonzero()[0].tolist()  # type: ignore[no-any-return]
