"""The domain of each feature: as it is declared, or as the tables and the models imply it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cfcheck.formula.arrays import Floats, Mask
from cfcheck.formula.domains import NUMBER, Categories, Domain, Grid, Sort, common_denominator, decimal, grid_through
from cfcheck.runtime import limits
from cfcheck.runtime.errors import InputError
from cfcheck.spec import literals
from cfcheck.spec.data import Data, common_sort
from cfcheck.syntax.quoting import quote_name
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.classifiers.knowledge import Known

# A value is an outlier if it lies this many interquartile ranges outside the quartiles.
_FENCE = 10
_SAMPLED = 2**14
_FINEST_DIGITS = 22

# A feature's domain, and its values if it has only some of the domain's steps.
Settled = tuple[Domain, tuple[Fraction, ...]]


@dataclass(frozen=True)
class _Spread:
    """The range of some numbers, and how many decimals their steps have. None means that they are whole."""

    low: Fraction
    high: Fraction
    digits: int | None


@dataclass(frozen=True, eq=False)
class FeatureFacts:
    """What a spec itself says of one feature: its columns, its numbers in worlds, and any declaration.

    A `stepless` declaration is `real` and gives no step.
    """

    name: str
    tables: Sequence[Data]
    in_worlds: Sequence[Fraction]
    declared: Domain | None = None
    stepless: bool = False
    _spreads: dict[frozenset[float], _Spread | None] = field(default_factory=dict)

    def settled(self, known: Sequence[Known], beyond: Sequence[Fraction] = ()) -> Settled:
        """The domain, given what the models know. An inferred one also has the numbers `beyond`, at the same scale."""
        listed: tuple[Fraction, ...] = ()
        if self.declared is not None:
            domain = self._stepped(self.declared)
        elif isinstance(self._sort, Categories):
            domain = self._categories(self._sort, known)
        else:
            domain, listed = self._grid(known, beyond)
        if self.has_empty_cell and not any(model.refuses_missing for model in known):
            domain = replace(domain, missing=True)
        return domain, listed

    @cached_property
    def numbers(self) -> Floats:
        """The numbers in the columns and the worlds."""
        parts = [series.codes for data in self.tables if (series := data.columns[self.name]).sort is NUMBER]
        if len(parts) != 1 or self.in_worlds:
            parts = [np.concatenate([*parts, np.array(self.in_worlds, dtype=np.float64)])]
        return parts[0][~np.isnan(parts[0])] if self.has_empty_cell else parts[0]

    @cached_property
    def has_empty_cell(self) -> bool:
        return any(np.isnan(data.columns[self.name].codes).any() for data in self.tables)

    @cached_property
    def _sort(self) -> Sort:
        from cfcheck.model.readers import looks_like_identifier

        if any(looks_like_identifier(self.name, data.columns[self.name]) for data in self.tables):
            raise self._error("looks like an identifier, not a feature")
        sort = common_sort(self.name, self.tables)
        if sort is NUMBER and not (len(self.numbers) and np.isfinite(self.numbers).all()):
            raise self._error("holds an infinite number" if len(self.numbers) else "is empty")
        return sort

    def _error(self, fault: str) -> InputError:
        hint = f"leave it out with `except {{{quote_name(self.name)}}}`, or declare it as a feature"
        return self.tables[0].node.error(f"the column `{self.name}` {fault}", hint)

    def _stepped(self, declared: Domain) -> Domain:
        spread = self._spread(declared.special) if self.stepless else None
        if not isinstance(declared, Grid) or spread is None or spread.digits is None:
            return declared
        step = _step(spread.digits, declared.low, declared.high)
        first = math.ceil(declared.low / step) * step
        return replace(declared, step=step, first=first) if first <= declared.high else declared

    def _categories(self, sort: Categories, known: Sequence[Known]) -> Categories:
        more = {name for model in known for name in model.categories or () if isinstance(name, str)}
        if not sort.boolean and (more := more - sort.positions.keys()):
            sort = replace(sort, names=tuple(sorted({*sort.names, *more})))
        if sort.size > limits.CATEGORIES:
            raise self._error(f"has more than {limits.CATEGORIES:,} categories")
        return sort

    def _grid(self, known: Sequence[Known], beyond: Sequence[Fraction]) -> Settled:
        special = {code for model in known for code in model.specials if _fits([decimal(code)])}
        if (spread := self._spread(special)) is None:
            special, spread = set(), self._spread(())
        assert spread is not None
        beyond = [value for value in beyond if float(value) not in special]
        if listed := self._codes(known, special, beyond):
            grid = grid_through(listed)
        else:
            grid = _reaching(spread, known, special, beyond)
            if not _fits([grid.first, grid.last, grid.step]):
                raise self._error(f"is too wide: a domain's values may have at most {limits.GRID_DIGITS} digits")
        grid = replace(grid, special=tuple(sorted(special)))
        scale = spread.high - spread.low
        return grid if grid.span == scale else replace(grid, observed=scale), listed

    def _codes(
        self, known: Sequence[Known], special: Collection[float], beyond: Sequence[Fraction]
    ) -> tuple[Fraction, ...]:
        """The feature's values, if a model takes them as categories."""
        lists = [model.categories for model in known if model.categories is not None]
        if not lists:
            return ()
        codes = {*np.unique(self.numbers).tolist(), *(c for found in lists for c in found if isinstance(c, float))}
        if len(codes) > limits.CATEGORIES:
            return ()
        values = sorted({*(decimal(code) for code in codes if code not in special), *beyond})
        return tuple(values) if _fits(values) else ()

    def _spread(self, special: Collection[float]) -> _Spread | None:
        if (key := frozenset(special)) not in self._spreads:
            codes = self.numbers[~np.isin(self.numbers, list(key))] if key else self.numbers
            self._spreads[key] = _spread(codes) if len(codes) and np.isfinite(codes).all() else None
        return self._spreads[key]


def _spread(codes: Floats) -> _Spread:
    low, high = decimal(float(codes.min())), decimal(float(codes.max()))
    if (np.rint(codes) == codes).all():
        return _Spread(low, high, None)
    # Taken over distinct values, so that a column of mostly zeros has a range too.
    values = np.unique(codes[:: 1 + len(codes) // _SAMPLED])
    quarter = (len(values) + 1) // 4
    first, third = values[quarter], values[-1 - quarter]
    usual = codes[np.abs(codes - (first + third) / 2) <= (_FENCE + 0.5) * (third - first)]
    width, digits = decimal(float(usual.max())) - decimal(float(usual.min())), 0
    while digits < _FINEST_DIGITS and width * 10 ** (digits + 1) <= 10**6:
        digits += 1
        if (np.round(codes, digits) == codes).all():
            break
    return _Spread(low, high, digits)


def _step(digits: int, low: Fraction, high: Fraction) -> Fraction:
    """The step with this many decimals, or with as many as floats hold up to a step past this range."""
    while digits and max(-low, high) * 10**digits + 2 >= 10**limits.GRID_DIGITS:
        digits -= 1
    return Fraction(1, 10**digits)


def _fits(values: Sequence[Fraction]) -> bool:
    """Whether floats hold these numbers exactly, and all between them that have as many decimals."""
    unit = common_denominator(values)
    digits = next((digits for digits in range(_FINEST_DIGITS + 1) if 10**digits % unit == 0), None)
    return digits is not None and max(map(abs, values)) * 10**digits < 10**limits.GRID_DIGITS


def _reaching(spread: _Spread, known: Sequence[Known], special: Collection[float], beyond: Sequence[Fraction]) -> Grid:
    """The steps that cover the spread and the numbers `beyond`, and pass every threshold."""
    least, most = min([spread.low, *beyond]), max([spread.high, *beyond])
    levels = [model.thresholds for model in known]
    if least == 0 and most == 1 and spread.digits is None:
        levels = [own[~_parts_missing_from_flag(own)] for own in levels]
    cuts = [decimal(float(own[end])) for own in levels if len(own) for end in (0, -1)]
    step = _step(spread.digits or 0, min([least, *cuts]), max([most, *cuts]))

    def end(own: Fraction, sign: int) -> Fraction:
        steps = max([math.ceil(sign * own / step), *(sign * cut // step + 1 for cut in cuts)])
        while float(sign * steps * step) in special:
            steps += 1
        found = sign * steps * step
        # Rounding alone never makes a divisor 0, and no end is one that a model refuses.
        rounded_to_zero = not found and all(sign * cut < sign * own for cut in cuts)
        if rounded_to_zero or not all(model.admits(np.array([float(found)]))[0] for model in known):
            return sign * max(sign * own, sign * found - step)
        return found

    low, high = end(least, -1), end(most, 1)
    first = math.ceil(low / step) * step
    return Grid(low, max(high, first), step, first, real=spread.digits is not None)


def _parts_missing_from_flag(thresholds: Floats) -> Mask:
    """XGBoost sets `missing` apart from 0 and 1 just below 0 or just above 2. Such a flag has no other values."""
    beyond = np.abs(thresholds - 1) - 1
    return (beyond > 5e-7) & (beyond < 2e-5)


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
