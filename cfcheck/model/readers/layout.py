"""Find the table in a sheet of text: skip a title and empty rows, and name the columns."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cfcheck.formula.arrays import Index
from cfcheck.model.readers.cells import Column, TableSource, Texts, typed_table
from cfcheck.model.readers.numerals import ABSENT, numeral
from cfcheck.model.table import Table

# How many rows are looked at to find the separator and the header.
HEAD_ROWS = 50
UNNAMED = "Unnamed: "

_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)
_YEAR = re.compile(r"(19|20)[0-9]{2}")


class Row(NamedTuple):
    line: int
    cells: Sequence[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


@dataclass(frozen=True)
class Header:
    """`position` counts the rows above it. A column without a name has the one that pandas would give it."""

    position: int
    line: int
    names: list[str]

    def table(self, columns: Sequence[Column], lines: Index, reading: TableSource, usual_mark: str | None) -> Table:
        named = [
            (name, column)
            for name, column in zip(self.names, columns, strict=True)
            if not (name.startswith(UNNAMED) and isinstance(column, Texts) and not any(column.texts))
        ]
        return typed_table(named, len(lines), lines, reading, usual_mark, self.line)


def find_header(head: Sequence[Row], reading: TableSource) -> Header:
    filled = [row.filled for row in head]
    if not any(filled):
        raise reading.error("the table is empty")
    usual = sorted(count for count in filled if count)[sum(map(bool, filled)) * 3 // 4]
    position = next(at for at in range(len(head)) if filled[at] and not _is_title(head, at, usual))
    line, cells = head[position]
    names = [cell.strip() for cell in cells]
    if _is_data(names, head[position + 1 :], reading):
        hint = "add a first row that names the columns"
        raise reading.error("the table has no header: its first row holds values, not names", line, hint)
    return Header(position, line, [name or f"{UNNAMED}{at}" for at, name in enumerate(names)])


def _is_data(first: Sequence[str], below: Sequence[Row], reading: TableSource) -> bool:
    """Whether the first row is like the others: no word stands over numbers, and half its cells look like values."""
    given = {at: cell for at, cell in enumerate(first) if cell}
    numbers = [cell for cell in given.values() if numeral(cell)]
    if len(numbers) == len(given):
        return numbers != [str(number) for number in range(len(numbers))]  # As pandas names the columns of an array.
    # Columns may well be named after years, or be numbered.
    numbered = len(numbers) > 1 and any(numbers == [str(n + start) for n in range(len(numbers))] for start in (0, 1))
    values = 0
    for at, cell in given.items():
        column = {row.cells[at].strip() for row in below if at < len(row.cells)}
        present = [text for text in column if text.lower() not in ABSENT]
        if numeral(cell):
            values += not numbered and (cell in column or not _YEAR.fullmatch(cell))
        elif cell in reading.textual or (cell.lower() not in ABSENT and present and all(map(numeral, present))):
            return False
        else:
            values += cell in column
    # One word that is also in its column proves little, as in a column `smoker` of smoker and non-smoker.
    return 2 * values >= len(given) and (values > 1 or bool(numbers))


def _is_title(head: Sequence[Row], at: int, usual: int) -> bool:
    """A title fills fewer cells than the table. So does a header that leaves its row labels unnamed, by one."""
    row = head[at]
    if row.filled >= usual:
        return False
    if row.filled == usual - 1 and not row.cells[0].strip():
        return False
    set_apart = at + 1 < len(head) and not head[at + 1].filled
    return set_apart or row.filled == 1 or 2 * row.filled <= usual


def may_be_footer(row: Row) -> bool:
    return _is_note(row) or any(map(_TOTAL.fullmatch, row.cells))


def _is_note(row: Row) -> bool:
    return row.filled == 1 and " " in row.cells[0].strip() and not numeral(row.cells[0].strip())


def _end(body: Sequence[Row], width: int) -> int:
    """Where the data ends: before notes that an empty row sets apart, and before a total that adds up."""
    end = at = len(body)
    while width > 1 and at > 1 and _is_note(body[at - 1]):
        at -= 1
        if body[at].line > body[at - 1].line + 1 + "".join(body[at - 1].cells).count("\n"):
            end = at
    if end > 2 and any(map(_TOTAL.fullmatch, last := body[end - 1].cells)):
        columns = ([row.cells[at] for row in body[:end] if at < len(row.cells)] for at in range(len(last)))
        return end - any(map(_ends_in_its_sum, columns))
    return end


def _ends_in_its_sum(cells: Sequence[str]) -> bool:
    if not (total := numeral(cells[-1].strip())):
        return False
    parts = [number for cell in cells[:-1] if (number := numeral(cell.strip()))]
    by_point, by_comma = sum(part.point or 0 for part in parts), sum(part.comma or 0 for part in parts)
    return any(
        stated and math.isclose(stated, found, rel_tol=1e-3)
        for stated, found in [(total.point, by_point), (total.comma, by_comma)]
    )


def sheet_table(rows: Sequence[Row], reading: TableSource, usual_mark: str | None) -> Table:
    header = find_header(rows[:HEAD_ROWS], reading)
    width = len(header.names)
    named = max(at for at, name in enumerate(header.names, 1) if not name.startswith(UNNAMED) or at == 1)
    body = [row for row in rows[header.position + 1 :] if "".join(row.cells).strip()]
    del body[_end(body, named) :]
    for at, (line, cells) in enumerate(body):
        if len(cells) != width:
            if len(cells) < named or "".join(cells[width:]).strip():
                raise reading.error(
                    f"this row has {len(cells)} cell{'s' * (len(cells) != 1)}, "
                    f"but the header on line {header.line} has {width}",
                    line,
                    "put quotes around a cell that holds the separator" if len(cells) > width else None,
                )
            body[at] = Row(line, [*cells, *[""] * width][:width])
    columns = [Texts.of([row.cells[at] for row in body]).stripped() for at in range(width)]
    return header.table(columns, np.array([row.line for row in body], dtype=np.intp), reading, usual_mark)
