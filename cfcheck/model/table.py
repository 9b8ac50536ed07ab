"""A table once it has been read, whatever its source."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from cfcheck.formula.arrays import Floats, Index
from cfcheck.formula.domains import Sort
from cfcheck.runtime.errors import Place


@dataclass(frozen=True, eq=False)
class Series:
    """One column as codes of its sort: `BOOL`, `NUMBER`, or `Categories` of its own sorted values."""

    sort: Sort
    codes: Floats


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
