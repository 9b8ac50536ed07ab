"""Choose a file's reader."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Container
from pathlib import Path, PurePath

from cfcheck.model.readers.cells import TableSource
from cfcheck.model.readers.delimited import read_delimited
from cfcheck.model.readers.excel import read_workbook
from cfcheck.model.readers.frames import read_parquet
from cfcheck.model.table import Table
from cfcheck.runtime import limits
from cfcheck.runtime.errors import InputError, Place

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}
_ARCHIVES = {".gz", ".bz2", ".xz", ".zip"}
_PART = re.compile(rf"(.*?(?:{'|'.join(map(re.escape, [*_WORKBOOKS, '.zip']))}))#(.*)", re.IGNORECASE)


def read_table(path: Path, *, textual: Collection[str] = (), lenient: Container[str] = ()) -> Table:
    """Read a table by its extension. `book.xlsx#Sheet` names a sheet, and `archive.zip#table.csv` a member.

    `textual` columns stay text whatever they look like. `lenient` ones never stop the reading: they are text where
    they would be an error, or else `Unreadable`.
    """
    reading = TableSource(str(path), textual, lenient)
    file, part = file_and_part(path)
    data, name = _contents(file), PurePath(file)
    if name.suffix.lower() in _ARCHIVES:
        from cfcheck.model.readers.archives import unpacked

        (data, name), part = unpacked(data, name, part, reading), None
    suffix = name.suffix.lower()
    if suffix in _WORKBOOKS:
        return read_workbook(data, part, reading)
    if suffix in _PARQUET:
        return read_parquet(data, reading)
    if suffix == ".arff":
        from cfcheck.model.readers.arff import read_arff

        return read_arff(data, reading)
    return read_delimited(data, reading)


def file_and_part(path: Path) -> tuple[Path, str | None]:
    """The file on disk, and the sheet or member that follows its `#`."""
    named = None if os.path.isfile(path) else _PART.fullmatch(path.as_posix())  # noqa: PTH113 (it never raises)
    return (Path(named[1]), named[2]) if named else (path, None)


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
