"""Workbooks. A sheet is read as text, so that it gives the same table as the CSV file saved from it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cfcheck.model.readers.cells import TableSource, shown
from cfcheck.model.readers.layout import Row, sheet_table
from cfcheck.model.readers.numerals import POINT, written
from cfcheck.model.table import Table
from cfcheck.runtime.errors import did_you_mean

if TYPE_CHECKING:
    from fastexcel import ExcelReader


def read_workbook(data: bytes, sheet: str | None, reading: TableSource) -> Table:
    try:
        import fastexcel
    except ImportError:
        raise reading.error("reading a workbook needs fastexcel", hint='pip install "cfcheck[excel]"') from None
    try:
        book = fastexcel.read_excel(data)
        if sheet is not None and sheet not in book.sheet_names:
            raise reading.error(f"there is no sheet `{sheet}`", hint=did_you_mean(sheet, book.sheet_names))
        rows = _rows(book, _only_sheet(book, reading) if sheet is None else sheet)
    except fastexcel.FastExcelError as error:
        raise reading.error(f"this is not a readable workbook: {shown(str(error).splitlines()[0])}") from None
    return sheet_table(rows, reading, POINT)


def _only_sheet(book: ExcelReader, reading: TableSource) -> str:
    """The one visible sheet that holds a table. Notes in a single column do not count beside a wider one."""
    sheets = [book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names]
    used = [sheet for sheet in sheets if sheet.visible == "visible" and sheet.height > 1]
    names = [sheet.name for sheet in used if sheet.width > 1] or [sheet.name for sheet in used]
    if not names:
        raise reading.error("the table has no rows")
    if len(names) > 1:
        hint = f'name one, as in "{reading.source}#{names[0]}"'
        raise reading.error(f"several sheets hold tables: {', '.join(f'`{name}`' for name in names)}", hint=hint)
    return names[0]


def _rows(book: ExcelReader, name: str) -> list[Row]:
    texts = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    return [
        Row(line, list(map(_cell, *pair)))
        for line, pair in enumerate(zip(texts.iter_rows(), numbers.iter_rows(), strict=True), 1)
    ]


def _cell(text: str | None, number: float | None) -> str:
    """fastexcel rounds a number when it makes text of it, and gives every date a time."""
    if text is None:
        return ""
    try:
        return text if number is None or float(text) == number else written(number)
    except ValueError:
        return text.removesuffix(" 00:00:00")
