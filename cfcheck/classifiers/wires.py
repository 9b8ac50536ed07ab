"""What a model is fed, as functions of the user's own columns.

Every supported preprocessing step works on one column at a time. So each encoded input is a `Wire`: a function
of one column, which is constant or monotone between its cuts.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from cfcheck.classifiers.floats import LARGEST, above, below, last_alike
from cfcheck.formula.arrays import Array, Floats, Index, Mask
from cfcheck.formula.domains import Categories, Domain, Sort
from cfcheck.runtime.errors import InputError

Curve = Callable[[Floats], Floats]


@dataclass(eq=False)
class Source:
    """A feature or a define, with what the readers learn of how its model's library wants it.

    `spelling` has the library's way of writing a value, and `native` the categories of a pandas `category` column.
    `required` says why it rejects `missing`, in a step that passes nothing of the column on.
    `strangers` are the values that the model does not know, and `specials` the numbers that it treats apart
    from their neighbours, as a scorecard may -9. `coded` says that the user gave the numbers as the model's own codes.
    `known` has the column's values that the model knows as categories, and is None unless it takes it as categories.
    `knows_more` says that it has others too, which cannot be named as values of the column.
    `boxed` says that the library needs a column of Python objects.
    """

    name: str
    domain: Domain | Sort
    spelling: dict[Any, Any] = field(default_factory=dict)
    native: list[Any] | None = None
    required: str = ""
    strangers: set[str] = field(default_factory=set)
    specials: set[float] = field(default_factory=set)
    coded: bool = False
    boxed: bool = False
    known: set[str | float] | None = None
    knows_more: bool = False

    def knows(self, values: Iterable[str | float]) -> None:
        self.known = {*(self.known or ()), *values}

    def show(self, code: float) -> str:
        if code != code:
            return "missing"
        return self.domain.names[int(code)] if isinstance(self.domain, Categories) else repr(code).removesuffix(".0")


@dataclass(frozen=True, eq=False)
class Wire:
    """A code lies in piece p when p of the `cuts` are below it, and `missing` is a last piece of its own.

    Where `slope[p]` is 0 the value is `table[p]`, which is text until a category is encoded. Elsewhere it is
    `curve(code)`, which but for rounding is `slope[p] * code + table[p]`. A slope of NaN marks a monotone bend.
    `refusal[p]` says why the library rejects the piece, and is empty where it does not. A wire with a `fault`
    stands for an input that the spec lacks, which is an error only if the input is used.
    """

    source: Source
    cuts: Floats
    table: Array
    slope: Floats
    refusal: Array
    curve: Curve | None = None
    fault: Callable[[], InputError] | None = None

    @classmethod
    def of(cls, source: Source) -> Wire:
        """The column as it is. A bool counts as 0 or 1."""
        domain = source.domain
        if not isinstance(domain, Categories):
            return cls(source, np.empty(0), np.array([0.0, np.nan]), np.array([1.0, 0.0]), np.full(2, "", object))
        table = np.array([0.0, 1.0, np.nan]) if domain.boolean else np.array([*domain.names, np.nan], object)
        return cls(source, np.arange(domain.size - 1.0), table, np.zeros(len(table)), np.full(len(table), "", object))

    @property
    def is_categorical(self) -> bool:
        return isinstance(self.source.domain, Categories)

    @property
    def is_stepped(self) -> bool:
        return not self.slope.any()

    @property
    def is_plain(self) -> bool:
        """Whether every number, and `missing`, goes through unchanged."""
        return self.curve is None and not len(self.cuts) and self.slope[0] == 1 and np.isnan(self.table[1])

    @cached_property
    def ends(self) -> tuple[Floats, Floats]:
        """The first and the last code of each piece but `missing`."""
        return np.append(-LARGEST, above(self.cuts)), np.append(self.cuts, LARGEST)

    def __call__(self, codes: Floats) -> Array:
        piece = pieces(self.cuts, codes)
        values: Array = self.table[piece]
        if not self.is_stepped:
            sloped = self.slope[piece] != 0
            with np.errstate(all="ignore"):
                values[sloped] = self.curve(codes[sloped]) if self.curve else codes[sloped]
        return values

    def samples(self) -> Array:
        """One value from each piece."""
        return self.table if self.is_stepped else self(np.append(np.clip(0.0, *self.ends), np.nan))

    def numeric(self) -> Wire:
        """The wire as numbers, which is all that most steps take."""
        if self.table.dtype != object:
            return self
        try:
            return replace(self, table=self.table.astype(np.float64))
        except (TypeError, ValueError):
            from cfcheck.classifiers.categories import codes_option

            raise InputError(
                f"the model takes `{self.source.name}` as a number, but it holds categories",
                hint=f"give the numbers that the model was trained on, as in `{codes_option(self)}`",
            ) from None

    def textual(self) -> Wire:
        """The wire with room for text among its values."""
        return replace(self, table=self.table.astype(object))

    def then(self, function: Curve, slope: float) -> Wire:
        """Follow with a monotone function: a line of this slope, or with NaN anything else."""
        wire = self.numeric()
        inner = wire.curve
        with np.errstate(all="ignore"):
            table = function(wire.table)
        curve = function if inner is None else lambda codes: function(inner(codes))
        return replace(wire, table=table, slope=np.where(wire.slope == 0, 0.0, wire.slope * slope), curve=curve)

    def split(self, levels: Floats) -> Wire:
        """The same function, cut so that no piece has values both above a level and at or below it."""
        if self.is_stepped:
            return self
        cuts = np.union1d(self.cuts, self.crossings(levels)[2])
        old = pieces(self.cuts, np.append(cuts, [LARGEST, np.nan]))
        return replace(self, cuts=cuts, table=self.table[old], slope=self.slope[old], refusal=self.refusal[old])

    def isolate(self, values: Iterable[float]) -> Wire:
        """The same function, cut so that each of these values has pieces to itself."""
        levels = np.array([value for value in values if value == value], np.float64)
        return self.split(np.append(below(levels), levels))

    def singling_out(self, values: Sequence[float]) -> Wire:
        """`isolate`, for special codes. The source learns of those that are values of the column itself."""
        if not self.is_categorical:
            codes = np.array(values, np.float64)
            self.source.specials.update(codes[self(codes) == codes].tolist())
        return self.isolate(values)

    def crossings(self, levels: Floats) -> tuple[Index, Index, Floats]:
        """Each (level, piece) in which the value passes the level, with the last code before it does."""
        low, high = self.ends
        level, piece = np.nonzero((self(low) <= levels[:, None]) != (self(high) <= levels[:, None]))
        if self.curve is None or not len(level):
            return level, piece, levels[level]
        return level, piece, last_alike(lambda codes: self(codes) <= levels[level], low[piece], high[piece])

    def stepped(self, table: Array) -> Wire:
        """A constant for each piece."""
        return replace(self, table=table, slope=np.zeros(len(table)), curve=None)

    def replacing(self, where: Mask, value: Any) -> Wire:
        """A constant for these pieces."""
        table = self.table.copy()
        table[where] = value
        return replace(self, table=table, slope=np.where(where, 0.0, self.slope))

    def refusing(self, where: Mask, reason: str) -> Wire:
        return replace(self, refusal=np.where(where & (self.refusal == ""), reason, self.refusal))

    def complete(self, step: str) -> Wire:
        """The wire as numbers, for a step that takes no missing value."""
        wire = self.numeric()
        return wire.refusing(np.isnan(wire.samples()), f"{step} takes no missing values")

    def blanking(self, low: float, high: float) -> Wire:
        """The wire as numbers, with those in `low..high` read as missing."""
        wire = self.numeric().split(np.append(below(np.array(low)), high))
        return wire.replacing((wire.samples() >= low) & (wire.samples() <= high), np.nan)


def pieces(cuts: Floats, codes: Floats) -> Index:
    return np.where(np.isnan(codes), len(cuts) + 1, cuts.searchsorted(codes))


class Supply(Protocol):
    """Where a model's inputs come from: the spec's columns, or the earlier steps of a pipeline."""

    @property
    def sparse(self) -> bool:
        """Whether the inputs arrive as a sparse matrix, whose zeros some libraries read as missing."""

    def wires(self, names: Sequence[str] | None, count: int) -> list[Wire]:
        """A wire for each input of a model, given the names that it was trained with, if any."""


@dataclass(frozen=True)
class Bundle:
    """The output of a pipeline's step."""

    members: Sequence[Wire]
    sparse: bool = False

    def wires(self, names: Sequence[str] | None, count: int) -> list[Wire]:
        if count != len(self.members):
            raise InputError(f"a step of the pipeline takes {count} inputs, but is given {len(self.members)}")
        return list(self.members)
