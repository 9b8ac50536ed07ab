"""A table once it has been read, whatever its source."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from cfcheck.formula.arrays import Floats, Index
from cfcheck.formula.domains import Categories, Sort
from cfcheck.runtime.errors import InputError, Place


@dataclass(frozen=True, eq=False)
class Series:
    """One column as codes of its sort: `BOOL`, `NUMBER`, or `Categories` of its own sorted values."""

    sort: Sort
    codes: Floats


class Unreadable(Series):
    """A column that is an error only if something asks for its codes."""

    error: InputError

    def __init__(self, error: InputError, sort: Sort) -> None:
        vars(self).update(error=error, sort=sort)

    @property
    def codes(self) -> Floats:
        raise InputError.of(self.error.diagnostics)


class Guessed(Categories):
    """Categories from a file that does not state its encoding. Those that are not ASCII may be misread."""

    def require_confirmed(self, column: str, unconfirmed: Iterable[str]) -> None:
        """`unconfirmed` are the categories that a model is not seen to know, so that it might know them otherwise."""
        if doubtful := sorted(name for name in unconfirmed if not name.isascii()):
            raise InputError(
                f"`{doubtful[0]}` in column `{column}` may be misread: the table is not UTF-8, "
                "and nothing confirms that it is Windows-1252",
                hint=f'save it as "CSV UTF-8", or if this reads right, declare the categories of `{column}`',
            )


@dataclass(frozen=True, eq=False)
class Table:
    """`lines[i]` is the line of `source` that holds row i, or None where the source has no lines."""

    source: str
    columns: Mapping[str, Series]
    rows: int
    lines: Index | None = None

    def place(self, row: int) -> Place:
        if self.lines is None:
            return Place(f"{self.source}, row {row}")
        return Place(self.source, int(self.lines[row]))
