"""The body of a large delimited file, read by polars. Anything irregular is left to the plain parser."""

from __future__ import annotations

import codecs
import io
import re

import numpy as np
import polars as pl

from cfcheck.formula.arrays import Index
from cfcheck.model.readers.cells import Column, Plain, TableSource
from cfcheck.model.readers.frames import polars_texts
from cfcheck.model.readers.layout import Row, may_be_footer
from cfcheck.model.readers.numerals import ABSENT, COMMA, POINT, numeral

_PROBE_CELLS = 1000


def read_body(
    data: bytes, separator: str, first_line: int, names: list[str], reading: TableSource
) -> tuple[list[Column], Index] | None:
    """The columns from `first_line` on, and each row's line."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    stream = io.BytesIO(data)
    for _ in range(first_line - 1):
        stream.readline()
    body = stream.read()
    quoted = b'"' in body
    if body.startswith(codecs.BOM_UTF8) or (quoted and not _plainly_quoted(body, separator)):
        return None
    schema = {str(at): pl.String for at in range(len(names))}
    try:
        frame = pl.read_csv(body, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None

    def inside_cells(char: str) -> Index:
        if not quoted:
            return np.zeros(frame.height, dtype=np.intp)
        counts = frame.select(pl.sum_horizontal(pl.all().str.count_matches(char, literal=True)))
        return counts.to_series().to_numpy().astype(np.intp)

    breaks, separators = inside_cells("\n"), inside_cells(separator)
    kept = np.zeros(frame.height, dtype=np.bool_)
    for column in frame:
        kept |= column.str.strip_chars().fill_null("").ne("").to_numpy()
        if kept.all():
            break
    # polars pads a short row, so only counting shows that every row was whole.
    blank = 0 if kept.all() else len(re.findall(rb"\n(?=\n)", b"\n" + body))
    if blank and breaks.any():
        return None
    if body.count(separator.encode()) != (frame.height - blank) * (len(names) - 1) + separators.sum():
        return None
    if body.count(b"\n") + (not body.endswith(b"\n")) != frame.height + breaks.sum():
        return None
    lines = first_line + np.arange(frame.height) + np.cumsum(breaks) - breaks
    frame = frame if kept.all() else frame.filter(kept)
    if frame.is_empty() or may_be_footer(Row(0, [cell or "" for cell in frame.row(-1)])):
        return None
    columns: list[Column] = [
        (None if name in reading.textual else _plain(column)) or polars_texts(column).stripped()
        for name, column in zip(names, frame, strict=True)
    ]
    return columns, lines[kept]


def _plainly_quoted(body: bytes, separator: str) -> bool:
    """Whether quotes only enclose whole cells, where all parsers agree."""
    chars = np.frombuffer(b"\n" + body + b"\n", dtype=np.uint8)
    quotes = np.flatnonzero(chars == ord('"'))
    outside = np.concatenate([chars[quotes[::2] - 1], chars[quotes[1::2] + 1]])
    return len(quotes) % 2 == 0 and bool(np.isin(outside, list(f'{separator}\n"'.encode())).all())


def _plain(column: pl.Series) -> Plain | None:
    """The column's numbers, if they have no units or separators and their decimal mark is beyond doubt."""
    probe = column.drop_nulls().head(_PROBE_CELLS).unique().str.strip_chars().to_list()
    numerals = [numeral(text) for text in probe if text.lower() not in ABSENT]
    if not numerals or not all(numerals):
        return None
    marks = {number.mark for number in numerals if number and number.mark}
    mark = next(iter(marks), None)
    if len(marks) > 1 or (mark != POINT and column.str.contains(POINT, literal=True).any()):
        return None
    if mark == COMMA:
        column = column.str.replace(COMMA, POINT, literal=True)
    values = column.cast(pl.Float64, strict=False)
    if values.null_count() > column.null_count():
        column = column.str.strip_chars()
        values = column.cast(pl.Float64, strict=False)
    codes = values.to_numpy()
    others = column.filter(~np.isfinite(codes)).drop_nulls().unique()
    return Plain(codes, mark) if all(text.lower() in ABSENT for text in others) else None
