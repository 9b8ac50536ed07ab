"""CSV and TSV. The standard library's parser defines the result, and polars takes large regular files."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from cfcheck.model.readers.cells import TableSource
from cfcheck.model.readers.layout import HEAD_ROWS, Row, find_header, sheet_table
from cfcheck.model.readers.numerals import POINT
from cfcheck.model.readers.text import as_utf8
from cfcheck.model.table import Table
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import InputError

# In order of preference, since a comma is the likeliest to be part of a cell.
_SEPARATORS = "\t;|,"
_DECLARED = re.compile(rb'(?:\xef\xbb\xbf)?"?sep=([\t;|,])"?[\r\n]')


def read_delimited(data: bytes, reading: TableSource) -> Table:
    data, reading = as_utf8(data, reading)
    separator = _separator(data, reading)
    # Semicolons are what spreadsheets write where the comma is the decimal mark.
    usual_mark = None if separator == ";" else POINT
    if len(data) >= tuning.BULK_BYTES:
        from cfcheck.model.readers.bulk import read_body

        head = list(islice(_rows(data, separator, reading), HEAD_ROWS))
        header = find_header(head, reading)
        for first in head[header.position + 1 :][:1]:
            if body := read_body(data, separator, first.line, header.names, reading):
                return header.table(*body, reading, usual_mark)
    return sheet_table(list(_rows(data, separator, reading)), reading, usual_mark)


def _rows(data: bytes, separator: str, reading: TableSource) -> Iterator[Row]:
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline=None)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        if _DECLARED.match(data):
            next(reader)
            line = 2
        for cells in reader:
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        hint = 'a quoted cell ends at its closing quote, and a quote inside it is written ""'
        raise reading.error(f"this row has an unmatched quote or an overlong cell ({error})", line, hint) from None


def _separator(data: bytes, reading: TableSource) -> str:
    """The separator that cuts the most rows into the same number of cells."""
    if declared := _DECLARED.match(data):
        return declared[1].decode()

    def regularity(separator: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(InputError):
            for row in islice(_rows(data, separator, reading), HEAD_ROWS):
                widths[len(row.cells)] += len(row.cells) > 1
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=regularity)
    return best if regularity(best) else ","
