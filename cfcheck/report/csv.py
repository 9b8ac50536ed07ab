"""Verdicts as one CSV table: a line per query, or under `show at each` a line per member."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import islice

from cfcheck.formula.printer import literal_text
from cfcheck.formula.rationals import nearest_float
from cfcheck.report.text import cell, details
from cfcheck.spec.verdict import Rows, Verdict

_HEADER = ("file", "line", "verb", "label", "status", "vacuous", "seconds", "row", "member", "value", "details")


def render(verdicts: Iterable[Verdict], terms: int) -> Iterator[str]:
    """A query's second and later terms go in `value_2`, `value_3` and so on, at the end of the line."""
    yield from table([(*_HEADER, *(f"value_{n}" for n in range(2, terms + 1)))])
    for verdict in verdicts:
        yield from table(_lines(verdict, terms - 1))


def members(pieces: Iterable[Verdict]) -> Iterator[str]:
    """The table of one `show at each`, with a column per term. A last line says so if it is incomplete."""
    for position, piece in enumerate(pieces):
        yield from table([] if position else [("row", "member", *piece.columns)])
        if isinstance(rows := piece.value, Rows):
            yield from table(rows.lines())
        if not piece and not piece.continues:
            cause = piece.errors[0].message if piece.errors else piece.reason
            yield from table([(None, f"{piece.status.upper()}: {cause}", *[None] * len(piece.columns))])


def table(lines: Iterable[Sequence[object]]) -> Iterator[str]:
    """CSV text in which no cell is a formula to a spreadsheet."""
    lines = iter(lines)
    while batch := list(islice(lines, 10_000)):
        buffer = io.StringIO()
        csv.writer(buffer, lineterminator="\n").writerows([_cell(value) for value in line] for line in batch)
        yield buffer.getvalue()


def _lines(verdict: Verdict, extra: int) -> Iterator[Sequence[object]]:
    head = (verdict.file, verdict.line, verdict.verb, verdict.title, verdict.status, verdict.vacuous)
    value, witness = verdict.value, verdict.witness
    if isinstance(value, Rows) and value.members:
        entries: Iterable[tuple[object, ...]] = value.lines()
    else:
        values = value if isinstance(value, tuple) else (None if isinstance(value, Rows) else value,)
        entries = [(witness and witness.row, witness and witness.member, *values)]
    told = verdict.reason if verdict.verb == "show" and not verdict.errors else "; ".join(details(verdict))
    for row, member, first, *rest in entries:
        yield (*head, round(verdict.seconds, 6), row, member, first, told, *rest, *[None] * (extra - len(rest)))


def _cell(value: object) -> str:
    if value is None or isinstance(value, bool):
        return "" if value is None else literal_text(value)
    if isinstance(value, Fraction):
        value = value.numerator if value.denominator == 1 else nearest_float(value)
    if isinstance(value, int | float):
        return repr(value) if not isinstance(value, float) or math.isfinite(value) else "inf" if value > 0 else "'-inf"
    text = cell(value).replace("\r", " ")
    return f"'{text}" if text.lstrip()[:1] in ("=", "+", "-", "@") or text.startswith(("\t", "\n")) else text
