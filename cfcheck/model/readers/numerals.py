"""Numbers as spreadsheets display them: `1,234.5`, `1.234,5`, `12%`, `$5`, `(5)`."""

from __future__ import annotations

import re
from typing import NamedTuple

POINT, COMMA = ".", ","

# What stands for `missing` among numbers and bools, in lower case.
ABSENT = frozenset({"", "na", "nan", "?", "n/a", "#n/a", "<na>", "null"})

_CURRENCY = "[$€£¥₹]"
OPENINGS = frozenset("0123456789.,+-−(" + _CURRENCY[1:-1])
_DRESSED = re.compile(
    rf"(?P<sign>[-+−]?)(?:(?P<before>{_CURRENCY})\s?(?P<late_sign>[-−]?))?"
    r"(?P<digits>[0-9.,](?:[0-9.,'’\s]*[0-9.,])?)(?:[eE](?P<exponent>[-+]?[0-9]{1,4}))?"
    rf"\s?(?P<after>%|{_CURRENCY})?"
)


def _digits(mark: str, other: str) -> re.Pattern[str]:
    gap = rf"[{other}'’ \xa0\u202f\u2009]"
    grouped = rf"[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+[{other}][0-9]{{3}}"
    return re.compile(rf"(?=.?[0-9])({grouped}|[0-9]*)(?:[{mark}]([0-9]*))?")


_WITH_POINT, _WITH_COMMA = _digits(POINT, COMMA), _digits(COMMA, POINT)


class Numeral(NamedTuple):
    """A cell's value under each decimal mark, or None under one that cannot read it."""

    point: float | None
    comma: float | None
    unit: str

    @property
    def mark(self) -> str | None:
        """The decimal mark that this cell proves, if it proves one."""
        return COMMA if self.point is None else POINT if self.comma is None else None


def numeral(text: str) -> Numeral | None:
    bracketed = text.startswith("(") and text.endswith(")")
    match = _DRESSED.fullmatch(text[1:-1] if bracketed else text)
    if not match:
        return None
    sign = match["sign"] + (match["late_sign"] or "") + "-" * bracketed
    unit = (match["before"] or "") + (match["after"] or "")
    if len(sign) > 1 or len(unit) > 1:
        return None
    exponent = int(match["exponent"] or 0) - 2 * (unit == "%")

    def value(pattern: re.Pattern[str]) -> float | None:
        parts = pattern.fullmatch(match["digits"])
        if not parts:
            return None
        whole = parts[1] if parts[1].isdigit() else re.sub("[^0-9]", "", parts[1])
        return float(f"{sign.replace('−', '-')}0{whole}.{parts[2] or ''}e{exponent}")

    point, comma = value(_WITH_POINT), value(_WITH_COMMA)
    return None if point is None and comma is None else Numeral(point, comma, unit)


def written(number: float) -> str:
    """A number as a cell's text."""
    return repr(number).removesuffix(".0")
