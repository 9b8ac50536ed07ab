"""A population with its equal rows merged, in an order that does not depend on theirs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Array, Floats, Index, distinct_rows
from cfcheck.formula.points import Frame
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import Column, Term
from cfcheck.formula.valuation import Valuation
from cfcheck.model.groups import Sample


def keys(rows: Floats) -> Array:
    """One sortable value per row, equal where the rows are."""
    plain = np.zeros((len(rows), rows.shape[1] + 1))
    plain[:, 1:] = np.where(np.isnan(rows), np.nan, rows + 0.0)
    return plain.view(f"V{plain.shape[1] * plain.itemsize}").ravel()


def positions(known: Array, wanted: Array) -> Index:
    """Where each wanted value is in the sorted array `known`, or -1."""
    found = np.minimum(np.searchsorted(known, wanted), len(known) - 1)
    return np.where(known[found] == wanted, found, -1)


def table(terms: Sequence[Term], frame: Frame, judge: Valuation) -> Floats:
    return judge.matrix(terms, frame) if terms else np.empty((len(frame), 0))


def classes(rows: Floats) -> Iterable[tuple[bytes, Index]]:
    """The positions of each kind of row, with its key."""
    first, kind = distinct_rows(rows) if len(rows) > 1 else (np.arange(len(rows)),) * 2
    split = np.split(np.argsort(kind, kind="stable"), np.cumsum(np.bincount(kind))[:-1])
    return zip(keys(rows[first]).tolist(), split, strict=False)


def columns_in(*terms: Term) -> frozenset[Column]:
    return frozenset(part for term in terms for part in subterms(term) if isinstance(part, Column))


def merged(sample: Sample, columns: Iterable[Column]) -> Sample:
    """One member of positive weight for those that agree on every feature and on these columns."""
    sample = sample.take(np.flatnonzero(sample.weights.num))
    points = sample.points
    cells = [
        np.where(points.tags[tag] >= 0, by_row[points.tags[tag]], np.nan)
        for column in sorted(columns, key=lambda column: column.name)
        for tag, by_row in column.cells.by_tag.items()
        if tag in points.tags
    ]
    first, kind = distinct_rows(np.column_stack([points.codes, *cells]))
    return Sample(points.take(first), sample.weights.totals(kind, len(first)))


class Members:
    """Members are of one `kind` when the cost cannot tell them apart. `examples` has a world of each kind."""

    def __init__(self, sample: Sample, costly: Sequence[int]) -> None:
        self.points, self.weights = sample.points, sample.weights
        self.frame = Frame(sample.points)
        self._costly = list(costly)
        self._worlds = np.sort(keys(self.points.codes))
        self._kinds, first, self.kind = np.unique(
            keys(self.points.codes[:, self._costly]), return_index=True, return_inverse=True
        )
        self.examples = self.points.codes[first]
        self._classes: dict[tuple[Term, ...], dict[bytes, Index]] = {}

    def __len__(self) -> int:
        return len(self.points)

    def kinds_of(self, worlds: Floats) -> tuple[Index, Index, Index]:
        """The first world of each kind among these, each world's kind, and each kind's number here or -1."""
        distinct, first, kind = np.unique(keys(worlds[:, self._costly]), return_index=True, return_inverse=True)
        return first, kind, positions(self._kinds, distinct)

    def strangers(self, worlds: Floats) -> int:
        return int((positions(self._worlds, keys(worlds)) < 0).sum())

    def sharing(self, terms: tuple[Term, ...], point: Frame, judge: Valuation) -> Index:
        """The members at which these terms have the values that they have at the one point."""
        if terms not in self._classes:
            self._classes[terms] = dict(classes(table(terms, self.frame, judge)))
        return self._classes[terms].get(keys(table(terms, point, judge)).item(), np.zeros(0, dtype=np.intp))

    def seen(self, term: Term, judge: Valuation) -> Floats:
        values = np.unique(ops.codes(judge.values(term, self.frame)))
        return values[~np.isnan(values)]
