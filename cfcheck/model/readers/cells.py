"""Decide what a column of text holds: bools, numbers or categories. Each distinct text is read once."""

from __future__ import annotations

import json
import math
import operator
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cfcheck.formula.arrays import Floats, Index
from cfcheck.formula.domains import BOOL, NUMBER, Categories
from cfcheck.model.readers.numerals import ABSENT, COMMA, OPENINGS, POINT, Numeral, numeral, written
from cfcheck.model.table import Guessed, Series, Table, Unreadable
from cfcheck.runtime.errors import InputError, Place

_FEW_CATEGORIES = 100
_TRUTH = {"false": 0.0, "true": 1.0}
_INFINITE = {"inf", "+inf", "-inf", "infinity", "-infinity"}


class _Every(Container[str]):
    def __contains__(self, _: object) -> bool:
        return True


EVERY_COLUMN = _Every()


@dataclass(frozen=True)
class TableSource:
    """What is being read, and what the spec says of its columns. `guessed` is whether its encoding is a guess."""

    source: str
    textual: Container[str] = ()
    lenient: Container[str] = ()
    guessed: bool = False

    def error(self, message: str, line: int = 0, hint: str | None = None) -> InputError:
        return InputError(message, Place(self.source, line), hint)


@dataclass(frozen=True)
class Plain:
    """A column that is already numbers, and the decimal mark that its text proved."""

    values: Floats
    mark: str | None


class Unclear(Exception):
    """A column cannot be read because of the cell in `row`."""

    def __init__(self, row: int, problem: str, hint: str) -> None:
        self.row, self.problem, self.hint = row, problem, hint


@dataclass(frozen=True)
class Texts:
    """Row i holds `texts[index[i]]`. Some row holds each text."""

    texts: list[str]
    index: Index

    @classmethod
    def of(cls, cells: Sequence[str]) -> Texts:
        positions = {text: position for position, text in enumerate(dict.fromkeys(cells))}
        return cls(list(positions), np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells)))

    def stripped(self) -> Texts:
        return Texts(list(map(str.strip, self.texts)), self.index)

    @cached_property
    def numerals(self) -> dict[int, Numeral]:
        return {at: number for at, text in enumerate(self.texts) if text[:1] in OPENINGS and (number := numeral(text))}

    @cached_property
    def words(self) -> list[int]:
        numerals = self.numerals
        return [at for at, text in enumerate(self.texts) if at not in numerals and text.lower() not in ABSENT]

    @cached_property
    def marks(self) -> set[str]:
        return {mark for number in self.numerals.values() if (mark := number.mark)}

    def categories(self) -> Series:
        if all(map(operator.lt, self.texts, self.texts[1:])):
            # As polars gives them, which spares a column of a million names a sort and a dictionary.
            empty = self.texts[:1] == [""]
            codes = np.where(self.index < empty, np.nan, self.index - empty)
            return Series(Categories(tuple(self.texts[empty:])), codes)
        sort = Categories(tuple(sorted(set(self.texts) - {""})))
        return Series(sort, self._spread(sort.positions.get(text, math.nan) for text in self.texts))

    def series(self, mark: str | None) -> Series:
        """`mark` is the decimal mark to use where the column itself proves none."""
        if not self.words:
            return Series(NUMBER, self._numbers(mark))
        if not self.numerals and all(self.texts[at].lower() in _TRUTH for at in self.words):
            return Series(BOOL, self._spread(_TRUTH.get(text.lower(), math.nan) for text in self.texts))
        if self._mostly_numbers():
            raise self._unclear(self.words, "is among numbers", self._stray_hint())
        self._require_one_spelling()
        return self.categories()

    def _require_one_spelling(self) -> None:
        """`Female` beside `female` would leave rows out of every question about women."""
        if len(self.texts) > _FEW_CATEGORIES:
            return
        spellings: dict[str, str] = {}
        for at in np.argsort(-np.bincount(self.index), kind="stable").tolist():
            text = self.texts[at]
            if (usual := spellings.setdefault(likeness(text), text)) != text:
                unseen = unicodedata.normalize("NFC", usual) == unicodedata.normalize("NFC", text)
                problem = f"is also written `{shown(usual)}`" + ", with its accents encoded differently" * unseen
                raise self._unclear([at], problem, self._stray_hint())

    def _mostly_numbers(self) -> bool:
        """One word among numbers, however often it is used, is more likely a note than a category."""
        if len(self.numerals) > 2 * len(self.words):
            return True
        counts = np.bincount(self.index, minlength=len(self.texts))
        return bool(counts[list(self.numerals)].sum() >= counts[self.words].sum())

    def _stray_hint(self) -> str:
        if all(self.texts[at].lower() in _INFINITE for at in self.words):
            return "numbers must be finite: correct the cell, or empty it"
        names = sorted(set(self.texts) - {""})
        listed = ", ".join(json.dumps(name, ensure_ascii=False) for name in names[:12]) + ", …" * (len(names) > 12)
        return f"correct or empty the cell, or declare the column as a feature with the categories {{{listed}}}"

    def _numbers(self, mark: str | None) -> Floats:
        numerals = self.numerals
        if len(self.marks) > 1:
            odd = self._rarest({at: number.mark for at, number in numerals.items() if number.mark})
            raise self._unclear(odd, "has another decimal mark than the rest", "use one decimal mark in a column")
        units = {at: number.unit for at, number in numerals.items() if number.point != 0 and number.comma != 0}
        if len(kinds := set(units.values())) > 1 and ("%" in kinds or len(kinds - {""}) > 1):
            raise self._unclear(self._rarest(units), "has another unit than the rest", "use one unit in a column")
        mark = next(iter(self.marks), mark)
        if mark is None and (unsure := [at for at, number in numerals.items() if number.point != number.comma]):
            hint = "save the numbers without thousands separators, and with other than three decimals"
            raise self._unclear(unsure, "may have either decimals or a thousands separator", hint)
        values = np.full(len(self.texts), np.nan)
        values[list(numerals)] = [number.comma if mark == COMMA else number.point for number in numerals.values()]
        if np.isinf(values).any():
            raise self._unclear(np.flatnonzero(np.isinf(values)).tolist(), "is too large", "correct or empty the cell")
        codes: Floats = values[self.index] + 0.0
        return codes

    def _rarest(self, kinds: Mapping[int, str]) -> list[int]:
        rarest = Counter(kinds.values()).most_common()[-1][0]
        return [at for at, kind in kinds.items() if kind == rarest]

    def _spread(self, codes: Iterable[float]) -> Floats:
        return np.fromiter(codes, np.float64, len(self.texts))[self.index]

    def _unclear(self, culprits: list[int], problem: str, hint: str) -> Unclear:
        row = int(np.isin(self.index, culprits).argmax())
        return Unclear(row, f"`{shown(self.texts[self.index[row]])}` {problem}", hint)


Column = Texts | Plain | Series


def typed_table(
    named: Iterable[tuple[str, Column]],
    rows: int,
    lines: Index | None,
    reading: TableSource,
    usual_mark: str | None = POINT,
    header_line: int = 0,
) -> Table:
    """Give each column its sort. `1.234` has `usual_mark` as its decimal mark when no other cell settles it."""
    columns = list(named)
    if not columns or not rows:
        raise reading.error("the table has no rows" if columns else "the table is empty")
    typed: dict[str, Series] = {}
    table = Table(reading.source, typed, rows, lines)
    marks = {mark for name, column in columns if name not in reading.textual for mark in _marks(column)}

    def series_of(name: str, column: Column) -> Series:
        if isinstance(column, Series):
            return column
        if isinstance(column, Plain):
            return Series(NUMBER, column.values + 0.0)
        if name in reading.textual:
            return column.categories()
        try:
            return column.series(_likely_mark(column, marks, usual_mark))
        except Unclear as unclear:
            if name in reading.lenient:
                return column.categories()
            message = f"in column `{shown(name)}`, {unclear.problem}"
            raise InputError(message, table.place(unclear.row), unclear.hint) from None

    counts = Counter(name for name, _ in columns)
    for name, column in columns:
        series = series_of(name, column)
        if counts[name] > 1:
            problem = f"{counts[name]} columns are called `{shown(name)}`"
            hint = "give each column its own name, or if nothing reads them, leave the name out of the features"
            series = Unreadable(reading.error(problem, header_line, hint), series.sort)
        if isinstance(series, Unreadable) and name not in reading.lenient:
            raise series.error
        typed[name] = _doubted(series) if reading.guessed and not isinstance(series, Unreadable) else series
    return table


def _doubted(series: Series) -> Series:
    if isinstance(series.sort, Categories) and not all(map(str.isascii, series.sort.names)):
        return Series(Guessed(series.sort.names), series.codes)
    return series


def _marks(column: Column) -> set[str]:
    if isinstance(column, Plain):
        return {column.mark} if column.mark else set()
    return column.marks if isinstance(column, Texts) and not column.words else set()


def _likely_mark(column: Texts, proved: set[str], usual: str | None) -> str | None:
    if proved:
        return next(iter(proved)) if len(proved) == 1 else None
    return None if any(COMMA in text for text in column.texts) else usual


def likeness(text: str) -> str:
    """What spellings of one category share. Cells are never rewritten to it, since a model knows them as they are."""
    text = text.rstrip(".,;: ") or text
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()) if len(text) > 1 else text


def number_texts(values: Floats) -> Texts:
    distinct, index = np.unique(values + 0.0, return_inverse=True)
    return Texts(["" if math.isnan(value) else written(value) for value in distinct.tolist()], index)


def shown(text: str) -> str:
    """A cell or a name, fit for one line of a message."""
    printable = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text[:60])
    return printable + "…" * (len(text) > 60)
