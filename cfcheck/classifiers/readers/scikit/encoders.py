"""The steps that turn categories into numbers, numbers into bins, and `missing` into a value."""

from __future__ import annotations

from typing import Any

import numpy as np

from cfcheck.classifiers import limits
from cfcheck.classifiers.categories import UNKNOWN, is_blank, locate
from cfcheck.classifiers.floats import below, single
from cfcheck.classifiers.wires import Bundle, Wire
from cfcheck.formula.arrays import Index, Mask


def one_hot(step: Any, given: Bundle) -> Bundle:
    wires = []
    for i, wire in enumerate(given.members):
        wire, position = _located(step, i, wire)
        groups, has_rare = _groups(step, i)
        count = int(groups.max()) + 1
        unknown = count - 1 if has_rare and step.handle_unknown in ("infrequent_if_exist", "warn") else UNKNOWN
        dropped = None if step.drop_idx_ is None or step.drop_idx_[i] is None else groups[step.drop_idx_[i]]
        wires += _indicators(wire, np.append(groups, unknown)[position], [g for g in range(count) if g != dropped])
    return Bundle(wires, sparse=bool(step.sparse_output))


def ordinal(step: Any, given: Bundle) -> Bundle:
    wires = []
    for i, wire in enumerate(given.members):
        wire, position = _located(step, i, wire)
        blank = np.array([value is not None and is_blank(value) for value in step.categories_[i]])
        codes = np.where(blank, step.encoded_missing_value, _groups(step, i, blank)[0])
        unknown = np.nan if step.unknown_value is None else step.unknown_value
        wires.append(wire.stepped(np.append(codes, unknown).astype(np.float64)[position]))
    return Bundle(wires)


def target(step: Any, given: Bundle) -> Bundle:
    means, wires = np.atleast_1d(step.target_mean_), []
    for i, wire in enumerate(given.members):
        wire, position = locate(wire, step.categories_[i])
        wires += [
            wire.stepped(np.append(step.encodings_[i * len(means) + k], m)[position]) for k, m in enumerate(means)
        ]
    return Bundle(wires)


def bins(step: Any, given: Bundle) -> Bundle:
    wires = []
    for wire, edges in zip(given.members, step.bin_edges_, strict=True):
        inner = np.asarray(edges[1:-1], np.float64)
        wire = wire.complete("`KBinsDiscretizer`")
        wire = (wire.then(single, 1.0) if step.dtype == np.float32 else wire).split(below(inner))
        index = inner.searchsorted(wire.samples(), side="right")
        if step.encode == "ordinal":
            wires.append(wire.stepped(index.astype(np.float64)))
        else:
            wires += _indicators(wire, index, list(range(len(inner) + 1)))
    return Bundle(wires, sparse=step.encode == "onehot")


def binarizer(step: Any, given: Bundle) -> Bundle:
    wires = [wire.complete("`Binarizer`").split(np.array([step.threshold], np.float64)) for wire in given.members]
    return Bundle([wire.stepped((wire.samples() > step.threshold).astype(np.float64)) for wire in wires], given.sparse)


def imputer(step: Any, given: Bundle) -> Bundle:
    wires = []
    for wire, value in zip(given.members, np.asarray(step.statistics_).tolist(), strict=True):
        # A column that was empty in training is dropped.
        if value == value or step.keep_empty_features:
            wire, blank = _blanks(step, wire)
            if isinstance(value, str) and wire.table.dtype != object:
                wire = wire.textual()
            elif not isinstance(value, str) and (dtype := getattr(step, "_fill_dtype", None)) is not None:
                value = np.array(value).astype(dtype).item()
            wires.append(wire.replacing(blank, value))
    flags = indicator(step.indicator_, given).members if step.add_indicator else []
    return Bundle([*wires, *flags], given.sparse)


def indicator(step: Any, given: Bundle) -> Bundle:
    wires = []
    for i in step.features_:
        wire, blank = _blanks(step, given.members[i])
        wires.append(wire.stepped(blank.astype(np.float64)))
    for i in set(range(len(given.members))) - set(step.features_) if step.error_on_new else ():
        wire, blank = _blanks(step, given.members[i])
        if blank[-1]:
            wire.source.required = "its `MissingIndicator` saw no missing value there in training"
    return Bundle(wires, given.sparse if step.sparse == "auto" else bool(step.sparse))


def _blanks(step: Any, wire: Wire) -> tuple[Wire, Mask]:
    """The wire, and the pieces that the step counts as missing."""
    marker = step.missing_values
    if is_blank(marker):
        if marker is None:
            wire.source.spelling[None] = None
        return wire, np.array([is_blank(value) for value in wire.samples().tolist()])
    if isinstance(marker, str):
        blank = np.array([isinstance(value, str) and value.strip() == marker.strip() for value in wire.table.tolist()])
        wire.source.spelling.update(dict.fromkeys(wire.table[blank].tolist(), marker))
        return wire, blank
    wire = wire.complete(f"an imputer of {marker}").singling_out([marker])
    return wire, wire.samples() == marker


def _located(step: Any, i: int, wire: Wire) -> tuple[Wire, Index]:
    wire, position = locate(wire, step.categories_[i])
    if step.handle_unknown == "error":
        wire = wire.refusing(position == UNKNOWN, f"its `{type(step).__name__}` was not fitted on that value")
    return wire, position


def _groups(step: Any, i: int, apart: Mask | None = None) -> tuple[Index, bool]:
    """Each category's number once the infrequent ones share the last, and whether there are any."""
    rare = np.zeros(len(step.categories_[i]), np.bool_)
    if step._infrequent_enabled and step._infrequent_indices[i] is not None:
        rare[step._infrequent_indices[i]] = True
    common = ~rare if apart is None else ~rare & ~apart
    return np.where(rare, common.sum(), common.cumsum() - 1), bool(rare.any())


def _indicators(wire: Wire, index: Index, kept: list[int]) -> list[Wire]:
    limits.require("one-hot inputs times categories", len(kept) * len(index), limits.TABLE_CELLS)
    return [wire.stepped((index == value).astype(np.float64)) for value in kept]
