"""Weka's ARFF. Cells are read as in a CSV file, except that a nominal attribute's numbers are categories."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator

import numpy as np

from cfcheck.model.readers.cells import TableSource, Texts, typed_table
from cfcheck.model.readers.layout import Row
from cfcheck.model.readers.text import as_utf8
from cfcheck.model.table import Table

_ATTRIBUTE = re.compile(
    r"""@attribute\s+(?:(['"])(?P<quoted>(?:\\.|[^\\])*?)\1|(?P<bare>[^\s{]+))\s*(?P<type>\S)""", re.I
)


class _Lines:
    """The lines for the library, with every attribute a numbered string.

    Left to itself it refuses dates and repeated names, and cuts the decimals off an `integer`.
    """

    def __init__(self, data: bytes, reading: TableSource) -> None:
        self._data, self._reading = data, reading
        self.names: list[str] = []
        self.nominal: list[bool] = []
        self.number = 0

    def __iter__(self) -> Iterator[str]:
        for line in map(str.strip, io.TextIOWrapper(io.BytesIO(self._data), encoding="utf-8-sig")):
            self.number += 1
            if attribute := _ATTRIBUTE.match(line):
                self.names.append(attribute["bare"] or re.sub(r"\\(.)", r"\1", attribute["quoted"]))
                self.nominal.append(attribute["type"] == "{")
                yield f"@attribute {len(self.names)} string"
            elif line.startswith("{"):
                raise self._reading.error("sparse ARFF is not read", self.number, "save it with every cell written out")
            else:
                yield "@relation table" if line[:9].lower() == "@relation" else line


def read_arff(data: bytes, reading: TableSource) -> Table:
    import arff

    data, reading = as_utf8(data, reading)
    lines = _Lines(data, reading)
    try:
        rows = [Row(lines.number, cells) for cells in arff.load(lines, return_type=arff.DENSE_GEN)["data"]]
    except arff.BadDataFormat:
        message = f"this row does not have one cell for each of the {len(lines.names)} attributes"
        raise reading.error(message, lines.number) from None
    except (arff.ArffException, ValueError, csv.Error):
        hint = "it needs @relation, each @attribute with its type, @data, and quotes around a cell with spaces"
        raise reading.error("this is not readable as ARFF", lines.number, hint) from None
    texts = [Texts.of([row.cells[at] or "" for row in rows]) for at in range(len(lines.names))]
    columns = [
        cells.categories() if nominal and cells.numerals else cells
        for cells, nominal in zip(texts, lines.nominal, strict=True)
    ]
    numbers = np.array([row.line for row in rows], dtype=np.intp)
    return typed_table(zip(lines.names, columns, strict=True), len(rows), numbers, reading)
