"""The tables that a spec names."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import BOOL, NUMBER, Categories, Domain, Grid, Sort, decode
from cfcheck.formula.points import Points
from cfcheck.formula.printer import literal_text
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Var
from cfcheck.model.groups import Sample, row_tag
from cfcheck.model.table import Guessed, Series, Table
from cfcheck.runtime.errors import InputError, did_you_mean
from cfcheck.spec import literals
from cfcheck.spec.literals import described
from cfcheck.spec.problems import each
from cfcheck.spec.statements import path_of
from cfcheck.syntax.tree import Node


@dataclass(frozen=True, eq=False)
class Data:
    """One `data` statement. `columns` are those of the features. The table's that are `apart` are not among them."""

    name: str
    node: Node
    table: Table
    apart: frozenset[str]
    weight: str | None
    columns: Mapping[str, Series]

    @classmethod
    def read(
        cls,
        node: Node,
        declared: Mapping[str, Domain],
        unused: Collection[str],
        recorded: Collection[str],
        given: object,
    ) -> Data:
        """`given` is a frame or a table that stands in for the file. `recorded` columns hold a model's answers."""
        from cfcheck.model.readers import frame_table, read_table

        name, path, excepted, weight = node.children
        named = [*excepted.children, *([weight] if weight else [])]
        apart = frozenset(map(literals.category_in, named))
        textual = [
            column for column, domain in declared.items() if isinstance(domain, Categories) and not domain.boolean
        ]
        options = {"textual": textual, "lenient": [*(apart - {weight.text}), *unused, *recorded]}
        if given is None:
            table = read_table(path_of(path), **options)
        else:
            table = given if isinstance(given, Table) else frame_table(given, path.text, **options)
        for column in named:
            if (text := literals.category_in(column)) not in table.columns:
                raise column.error(f"{table.source} has no column `{text}`", did_you_mean(text, table.columns))
            if text in declared:
                raise column.error(f"`{text}` is declared as a feature, so its column cannot be set apart")
        if not table.rows:
            raise path.error(f"{table.source} has no rows")
        apart |= table.columns.keys() & recorded
        columns = {text: series for text, series in table.columns.items() if text not in apart and text not in unused}
        return cls(name.text, node, table, apart, weight.text if weight else None, columns)

    def series(self, name: str) -> Series:
        return self.columns[name] if name in self.columns else self.table.columns[name]

    def sample(self, features: Sequence[Var]) -> Sample:
        codes = np.empty((self.table.rows, len(features)))
        columns = each(features, self._codes)
        # Filled in stretches that fit the cache, since the columns are strided.
        for start in range(0, len(codes), 4096):
            for index, column in enumerate(columns):
                codes[start : start + 4096, index] = column[start : start + 4096]
        return Sample(Points(codes, {row_tag(self.name): np.arange(len(codes))}), self._weights())

    def recoded(self, name: str, sort: Sort) -> Floats:
        """A column's cells as codes of this sort."""
        series = self.series(name)
        codes = series.codes
        if series.sort == sort:
            return codes
        if isinstance(sort, Categories) and isinstance(series.sort, Categories):
            lookup = np.array([*(sort.positions.get(own, -1) for own in series.sort.names), math.nan])
            recoded: Floats = lookup[np.nan_to_num(codes, nan=-1).astype(np.intp)]
            wrong = recoded == -1
        elif sort == BOOL:
            recoded, wrong = codes, (codes != 0) & (codes != 1) & ~np.isnan(codes)
        else:
            recoded, wrong = codes, ~np.isnan(codes)
        if wrong.any():
            raise self._outside(name, int(wrong.argmax()), sort)
        return recoded

    def _codes(self, feature: Var) -> Floats:
        if feature.name not in self.columns:
            hint = did_you_mean(feature.name, self.columns)
            raise self.node.error(f"{self.table.source} has no column for the feature `{feature.name}`", hint)
        codes, domain = self.recoded(feature.name, feature.sort), feature.domain
        if isinstance(domain, Grid):
            outside = (codes < float(domain.low)) | (codes > float(domain.high))
            if outside.any() and (outside := outside & ~np.isin(codes, domain.special)).any():
                raise self._outside(feature.name, int(outside.argmax()), domain)
        return codes

    def _outside(self, name: str, row: int, domain: Domain | Sort) -> InputError:
        series = self.series(name)
        value = decode(float(series.codes[row]), series.sort)
        hint = did_you_mean(str(value), domain.names) if isinstance(domain, Categories) else None
        return InputError(
            f"`{name}` is {literal_text(value)} here, outside {described(domain)}", self.table.place(row), hint
        )

    def _weights(self) -> Rationals:
        if self.weight is None:
            return Rationals.full(self.table.rows, 1)
        codes = self.recoded(self.weight, NUMBER)
        if (wrong := ~(codes >= 0)).any():
            place = self.table.place(int(wrong.argmax()))
            raise InputError(f"the weight `{self.weight}` must be a number that is not negative", place)
        return Rationals.decimals(codes)


def common_sort(name: str, sources: Sequence[Data]) -> Sort:
    """The one sort of the columns of this name. A column of only empty cells fits any."""
    filled = [data for data in sources if not np.isnan(data.series(name).codes).all()]
    sorts = [data.series(name).sort for data in filled]
    if len(set(sorts)) <= 1:
        return sorts[0] if sorts else NUMBER
    if all(isinstance(sort, Categories) and not sort.boolean for sort in sorts):
        return _united(name, [sort for sort in sorts if isinstance(sort, Categories)], filled)
    kinds = ", and ".join(f"{described(sort)} in {data.table.source}" for sort, data in zip(sorts, filled, strict=True))
    raise sources[-1].node.error(f"the column `{name}` is {kinds}", "declare the feature, to say which is meant")


def _united(column: str, sorts: Sequence[Categories], sources: Sequence[Data]) -> Categories:
    from cfcheck.model.readers.cells import likeness

    first: dict[str, tuple[str, Categories, Data]] = {}
    for sort, data in zip(sorts, sources, strict=True):
        for name in sort.names:
            other, theirs, where = first.setdefault(likeness(name), (name, sort, data))
            if name not in theirs.positions and column not in data.apart:
                raise data.node.error(
                    f"the column `{column}` has `{other}` in {where.table.source}, but `{name}` in {data.table.source}",
                    "use one spelling, or declare both as categories",
                )
    kind = Guessed if any(isinstance(sort, Guessed) for sort in sorts) else Categories
    return kind(tuple(sorted({name for sort in sorts for name in sort.names})))
