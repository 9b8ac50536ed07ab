"""Choose a file's reader."""

from __future__ import annotations

from collections.abc import Collection, Container
from pathlib import Path

from cfcheck.model.readers.cells import Reading
from cfcheck.model.readers.delimited import read_delimited
from cfcheck.model.readers.excel import read_workbook
from cfcheck.model.readers.frames import read_parquet
from cfcheck.model.table import Table
from cfcheck.runtime import limits
from cfcheck.runtime.errors import InputError, Place

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}


def read_table(path: Path, *, textual: Collection[str] = (), lenient: Container[str] = ()) -> Table:
    """Read CSV, TSV, Parquet or a workbook, where `book.xlsx#Sheet` names a sheet.

    `textual` columns stay text whatever they look like. `lenient` ones are text where they would be an error.
    """
    reading = Reading(str(path), textual, lenient)
    book, _, sheet = path.name.rpartition("#")
    if Path(book).suffix.lower() in _WORKBOOKS:
        return read_workbook(_contents(path.with_name(book)), sheet, reading)
    if path.suffix.lower() in _WORKBOOKS:
        return read_workbook(_contents(path), None, reading)
    if path.suffix.lower() in _PARQUET:
        return read_parquet(_contents(path), reading)
    return read_delimited(_contents(path), reading)


def _contents(path: Path) -> bytes:
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError(f"the table `{path}` is not a file")
        if size > limits.TABLE_BYTES:
            raise InputError(f"a table may take at most {limits.TABLE_BYTES / 2**30:g} GiB", Place(str(path)))
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the table `{path}`: {getattr(error, 'strerror', error)}") from None
