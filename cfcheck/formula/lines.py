"""The linear structure of a term: its summands, and how it shifts and scales one feature."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from functools import partial, reduce
from typing import NamedTuple

from cfcheck.formula.terms import Const, Math, Term, Var


class Line(NamedTuple):
    slope: Fraction
    offset: Fraction


def summands(term: Term, sign: int = 1) -> Iterator[tuple[Term, int]]:
    """Terms that add up to this one, each with its sign."""
    if isinstance(term, Math) and term.operation in ("+", "-"):
        for place, part in enumerate(term.terms):
            yield from summands(part, -sign if place and term.operation == "-" else sign)
    else:
        yield term, sign


def line(term: Term) -> Line | None:
    """A term of one feature as `slope * feature + offset`, if it is one."""
    match term:
        case Var():
            return Line(Fraction(1), Fraction(0))
        case Const(Fraction() as value):
            return Line(Fraction(0), value)
        case Math("negate", (body,)):
            return _combined("-", Line(Fraction(0), Fraction(0)), line(body))
        case Math("+" | "-" | "*" | "/" as operation, terms):
            return reduce(partial(_combined, operation), map(line, terms))
    return None


def _combined(operation: str, left: Line | None, right: Line | None) -> Line | None:
    if left is None or right is None:
        return None
    if operation in "+-":
        sign = 1 if operation == "+" else -1
        return Line(left.slope + sign * right.slope, left.offset + sign * right.offset)
    if operation == "*" and not (left.slope and right.slope):
        return Line(left.slope * right.offset + right.slope * left.offset, left.offset * right.offset)
    if operation == "/" and right.offset and not right.slope:
        return Line(left.slope / right.offset, left.offset / right.offset)
    return None
