"""LightGBM's pandas `category` columns. A model lists their values in order, but not which inputs they are.

Its `categorical_feature` does not tell: a column is renumbered for its type, whether or not it is split as a category.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cfcheck.classifiers.categories import comparable, native, values_of
from cfcheck.classifiers.encoder import require_tied
from cfcheck.classifiers.structure import require
from cfcheck.classifiers.wires import Wire
from cfcheck.formula.arrays import Floats
from cfcheck.runtime.errors import InputError

# How badly a column's values fit a list. A column of text can be nothing but a category, so it outweighs the rest.
_EQUAL, _NESTED, _OVERLAPPING, _DISJOINT, _TEXT = 0, 1, 2, 3, -(2**20)


def from_pandas(wires: list[Wire], infos: Sequence[str], tail: str, used: set[int]) -> list[Wire]:
    """The wires, with those columns numbered. `infos` has what training saw of each input."""
    stored = re.search(r"(?m)^pandas_categorical:(.*)$", tail)
    if not (lists := stored and json.loads(stored[1])):
        return wires
    require_tied(wires)
    known = [comparable(values) for values in lists]
    misfit = np.column_stack([_misfits(wire, info, known) for wire, info in zip(wires, infos, strict=True)])
    # An ordinary number must not be taken for a category just because its values are alike.
    misfit += np.outer(list(map(_is_identity, lists)), [info.startswith("[") for info in infos]) * _OVERLAPPING
    # The least total misfit, among the ways to give the lists to columns in order that give this list to this column.
    total = _least_before(misfit) + misfit + _least_before(misfit[::-1, ::-1])[::-1, ::-1]
    require(np.isfinite(total.min()), "its pandas categories fit none of its inputs")
    for values, row in zip(lists, total == total.min(), strict=True):
        first, *others = candidates = np.flatnonzero(row).tolist()
        if others and used.intersection(candidates) and not _is_identity(values):
            raise InputError(
                f"the model has a pandas `category` input with the values {', '.join(map(str, values[:8]))}, "
                f"which could be {' or '.join(f'`{wires[i].source.name}`' for i in candidates[:8])}",
                hint="declare that feature with exactly those values, and the others with their own",
            )
        wire = native(wires[first], values, "LightGBM")
        wires[first] = wire if first in used else replace(wire, refusal=np.full(len(wire.table), "", object))
    return wires


def _is_identity(values: Sequence[Any]) -> bool:
    """Whether each value is its own code, so that it makes no difference which column gets the list."""
    return list(values) == list(range(len(values)))


def _misfits(wire: Wire, info: str, known: Sequence[set[Any]]) -> Floats:
    """Infinite for a list whose codes are not what training saw in this input."""
    seen = [float(number) for number in info.strip("[]").split(":")] if info != "none" else [0.0]
    if not all(number.is_integer() and number >= (0 if info.startswith("[") else -1) for number in seen):
        return np.full(len(known), np.inf)
    own = None if (values := values_of(wire)) is None else comparable(values)

    def misfit(theirs: set[Any]) -> float:
        if max(seen) >= len(theirs):
            return np.inf
        if wire.table.dtype != object and all(isinstance(value, str) for value in theirs):
            return _EQUAL if wire.source.coded else _DISJOINT
        if own is None:
            return _NESTED
        if not own & theirs:
            return _DISJOINT
        return _EQUAL if own == theirs else _NESTED if own < theirs or own > theirs else _OVERLAPPING

    return np.array([misfit(theirs) + _TEXT * (wire.table.dtype == object) for theirs in known])


def _least_before(misfit: Floats) -> Floats:
    """For each list and column, the least misfit of the earlier lists with earlier columns."""
    least = np.zeros(misfit.shape)
    for i in range(1, len(misfit)):
        least[i] = np.append(np.inf, np.minimum.accumulate(least[i - 1] + misfit[i - 1])[:-1])
    return least
