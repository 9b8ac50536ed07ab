"""What a table's columns suggest that a spec does not say: values that are codes, and order between columns."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from cfcheck.evaluate.judge import Judge
from cfcheck.explain.letters.declared import declared
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import Grid
from cfcheck.formula.terms import Var
from cfcheck.model.space import quantities

_MOST_CODES = 4
_NINES = re.compile(r"-?9+[6-9]")
# An order is no accident if this many rows would break it, were the two columns shuffled apart.
_SURPRISE = 5
_SCREENED = 64


@dataclass(frozen=True, eq=False)
class ColumnPatterns:
    """For each number of the tables: its sorted ordinary `values`, and its likely `codes` that are not declared.

    In each pair of `orders`, the first is at most the second in every row.
    """

    values: dict[Var, Floats]
    codes: dict[Var, tuple[float, ...]]
    orders: tuple[tuple[Var, Var], ...]


def columns(judge: Judge) -> ColumnPatterns:
    return judge.remembered(ColumnPatterns, (), lambda: _read(judge))


def _read(judge: Judge) -> ColumnPatterns:
    tables = [sample.points.codes for sample in declared(judge).rows.values()]
    numbers = [feature for feature in judge.space.features if isinstance(feature.domain, Grid)] if tables else []
    cells, values, codes = {}, {}, {}
    for feature in sorted(numbers, key=lambda feature: feature.name):
        column = quantities(feature, np.concatenate([table[:, feature.index] for table in tables]))
        if found := likely_codes(column[~np.isnan(column)]):
            codes[feature] = found
            column[np.isin(column, found)] = np.nan
        if len(present := np.sort(column[~np.isnan(column)])):
            cells[feature], values[feature] = column, present
    return ColumnPatterns(values, codes, tuple(_orders(cells, values)))


def likely_codes(column: Floats) -> tuple[float, ...]:
    """A few negative whole numbers below a quantity that otherwise starts at 0, and runs of nines far from the rest."""
    distinct, counts = np.unique(column, return_counts=True)
    nines = np.zeros(len(distinct), dtype=np.bool_)
    for end in {*range(len(distinct))[:_MOST_CODES], *range(len(distinct))[-_MOST_CODES:]}:
        nines[end] = distinct[end] % 1 == 0 and bool(_NINES.fullmatch(f"{distinct[end]:.0f}"))
    rest, counts = distinct[~nines], counts[~nines]
    if len(rest) < 2:
        return ()
    # A gap is telling if it is far wider than any among the other values.
    gap = max(4 * float(np.diff(rest).max()), (rest[-1] - rest[0]) / 10)
    codes = [code for code in distinct[nines].tolist() if not rest[0] - gap <= code <= rest[-1] + gap]
    below, above = rest[rest < 0], rest[rest >= 0]
    if 0 < len(below) <= _MOST_CODES < len(rest) and len(above) > len(below) + 1 and not (below % 1).any():
        # The tail of a quantity that can be negative thins out, and seldom repeats itself.
        repeated = counts[: len(below)].sum() >= 2 * len(below) or (below[0] >= -9 and len(above) > 20)
        codes += below.tolist() if repeated else []
    return tuple(sorted(codes))


def _orders(cells: dict[Var, Floats], values: dict[Var, Floats]) -> Iterator[tuple[Var, Var]]:
    for low, high in permutations(cells, 2):
        small, large = cells[low], cells[high]
        if values[low][-1] <= values[high][0] or (small[:_SCREENED] > large[:_SCREENED]).any() or (small > large).any():
            continue
        chance = values[high].searchsorted(values[low]).mean() / len(values[high])
        if chance * (small <= large).sum() >= _SURPRISE:
            yield low, high
