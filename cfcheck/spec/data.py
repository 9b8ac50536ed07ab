"""The tables that a spec names, and the features that it declares or that their columns imply."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import BOOL, NUMBER, Categories, Domain, Grid, Sort, decimal, decode
from cfcheck.formula.points import Points
from cfcheck.formula.printer import literal_text
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Var
from cfcheck.model.groups import Sample, row_tag
from cfcheck.model.table import Series, Table
from cfcheck.runtime import limits
from cfcheck.runtime.errors import InputError, did_you_mean
from cfcheck.spec import literals
from cfcheck.spec.literals import described
from cfcheck.spec.problems import each
from cfcheck.spec.statements import path_of
from cfcheck.syntax.quoting import quote_name
from cfcheck.syntax.tree import Node


@dataclass(frozen=True, eq=False)
class Data:
    """One `data` statement. The columns that are `apart` are not features."""

    name: str
    node: Node
    table: Table
    apart: frozenset[str]
    weight: str | None

    @classmethod
    def read(cls, node: Node, declared: Mapping[str, Domain], unused: Collection[str], frame: object | None) -> Data:
        from cfcheck.model.readers import frame_table, read_table

        name, path, excepted, weight = node.children
        named = [*excepted.children, *([weight] if weight else [])]
        apart = frozenset(map(literals.category_in, named))
        textual = [
            column for column, domain in declared.items() if isinstance(domain, Categories) and not domain.boolean
        ]
        options = {"textual": textual, "lenient": [*(apart - {weight.text}), *unused]}
        table = read_table(path_of(path), **options) if frame is None else frame_table(frame, path.text, **options)
        for column in named:
            if (text := literals.category_in(column)) not in table.columns:
                raise column.error(f"{table.source} has no column `{text}`", did_you_mean(text, table.columns))
            if text in declared:
                raise column.error(f"`{text}` is declared as a feature, so its column cannot be set apart")
        if not table.rows:
            raise path.error(f"{table.source} has no rows")
        return cls(name.text, node, table, apart, weight.text if weight else None)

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
        series = self.table.columns[name]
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
        if feature.name not in self.table.columns or feature.name in self.apart:
            hint = did_you_mean(feature.name, self.table.columns.keys() - self.apart)
            raise self.node.error(f"{self.table.source} has no column for the feature `{feature.name}`", hint)
        codes, domain = self.recoded(feature.name, feature.sort), feature.domain
        if isinstance(domain, Grid):
            outside = (codes < float(domain.low)) | (codes > float(domain.high))
            if outside.any() and (outside := outside & ~np.isin(codes, domain.special)).any():
                raise self._outside(feature.name, int(outside.argmax()), domain)
        return codes

    def _outside(self, name: str, row: int, domain: Domain | Sort) -> InputError:
        series = self.table.columns[name]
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
    filled = [data for data in sources if not np.isnan(data.table.columns[name].codes).all()]
    sorts = [data.table.columns[name].sort for data in filled]
    if len(set(sorts)) <= 1:
        return sorts[0] if sorts else NUMBER
    if all(isinstance(sort, Categories) and not sort.boolean for sort in sorts):
        return Categories(tuple(sorted({n for sort in sorts if isinstance(sort, Categories) for n in sort.names})))
    kinds = ", and ".join(f"{described(sort)} in {data.table.source}" for sort, data in zip(sorts, filled, strict=True))
    raise sources[-1].node.error(f"the column `{name}` is {kinds}", "declare the feature, to say which is meant")


def inferred_domain(name: str, sources: Sequence[Data], in_worlds: Sequence[Fraction]) -> Domain:
    from cfcheck.model.readers import looks_like_identifier

    node, hint = sources[0].node, f"leave it out with `except {{{quote_name(name)}}}`, or declare it as a feature"
    if any(looks_like_identifier(name, data.table.columns[name]) for data in sources):
        raise node.error(f"the column `{name}` looks like an identifier, not a feature", hint)
    sort = common_sort(name, sources)
    if isinstance(sort, Categories):
        if sort.size > limits.CATEGORIES:
            raise node.error(f"the column `{name}` has more than {limits.CATEGORIES:,} categories", hint)
        return sort
    series = [*(data.table.columns[name] for data in sources), Series(NUMBER, np.array(in_worlds, dtype=np.float64))]
    codes = np.concatenate([part.codes for part in series])
    codes = codes[~np.isnan(codes)]
    if not len(codes) or not np.isfinite(codes).all():
        raise node.error(f"the column `{name}` {'holds an infinite number' if len(codes) else 'is empty'}", hint)
    try:
        return literals.checked(_covering_grid(codes), None)
    except InputError as error:
        raise node.error(f"the column `{name}` is too wide: {error.diagnostics[0].message}", hint) from None


def _covering_grid(codes: Floats) -> Grid:
    low, high = decimal(float(codes.min())), decimal(float(codes.max()))
    largest, digits = max(abs(low), abs(high)), 0
    while not (np.round(codes, digits) == codes).all():
        finer = 10 ** (digits + 1)
        if (high - low) * finer > 10**6 or largest * finer >= 10**limits.GRID_DIGITS or digits == 22:
            break
        digits += 1
    step = Fraction(1, 10**digits)
    first = math.ceil(low / step) * step
    return Grid(low, max(high, first), step, first)


def numbers_in_worlds(statements: Sequence[Node]) -> dict[str, list[Fraction]]:
    """The literal numbers that the spec's worlds give to each name."""
    found = defaultdict(list)
    for statement in statements:
        written = statement.children[1:] if statement.kind in ("world", "group") else statement.children[3:4]
        for part in written if statement.kind in ("world", "group", "query") else ():
            for entry in part.walk():
                if entry.kind == "entry" and (value := literals.number_in(entry.children[1])) is not None:
                    found[entry.children[0].text].append(value)
    return found
