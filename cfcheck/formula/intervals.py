"""Exact arithmetic and logic on bounds. A formula's bounds are 0 and 1 while it is open."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import assert_never

from cfcheck.formula import operators
from cfcheck.formula.bounds import Bounds
from cfcheck.formula.terms import And, Compare, If, Math, Not, Or, Term


class Unbounded(Exception):
    """The term has no bounds yet, or may still turn out to be an error."""


def between(*ends: Fraction | float) -> Bounds:
    return Bounds(min(ends), max(ends), sharp=False)


def enclosure(term: Term, known: Callable[[Term], Bounds | None]) -> Bounds:
    """`known` bounds some subterms, and gives None for those to look into. What a guard rules out is not read."""
    if (found := known(term)) is not None:
        return found
    match term:
        case Math(operation, terms):
            return operators.apply(operation, [enclosure(operand, known) for operand in terms], _Intervals())
        case Compare(relation, left, right):
            low, high = _Intervals().combine("-", enclosure(left, known), enclosure(right, known))
            low, high = (-high, -low) if "<" in relation else (low, high)
            if relation == "=":
                return _truth(low == high == 0, low <= 0 <= high)
            return _truth(low >= 0, high >= 0) if "=" in relation else _truth(low > 0, high > 0)
        case Not(body):
            return between(*(1 - end for end in enclosure(body, known)))
        case And(terms) | Or(terms):
            decisive, result = Fraction(isinstance(term, Or)), _truth(*[isinstance(term, And)] * 2)
            for part in terms:
                result = _Intervals().combine("max" if decisive else "min", result, enclosure(part, known))
                if result.low == result.high == decisive:
                    break
            return result
        case If(condition, then, otherwise):
            branches = [then if holds else otherwise for holds in enclosure(condition, known)]
            return between(*(end for branch in branches for end in enclosure(branch, known)))
    raise Unbounded


def _truth(surely: bool, possibly: bool) -> Bounds:
    return between(Fraction(surely), Fraction(possibly))


class _Intervals:
    def constant(self, value: Fraction, like: Bounds) -> Bounds:
        return between(value)

    def transform(self, operation: operators.Unary, value: Bounds) -> Bounds:
        match operation:
            case "negate":
                return between(-value.low, -value.high)
            case "abs":
                return between(max(value.low, -value.high, Fraction(0)), max(-value.low, value.high))
            case "floor":
                return between(*(Fraction(math.floor(end)) for end in value))
        assert_never(operation)

    def combine(self, operation: operators.Binary, left: Bounds, right: Bounds) -> Bounds:
        """Each operation is monotone in each operand, so it has its extremes at the ends."""
        if operation == "/" and right.low <= 0 <= right.high:
            raise ZeroDivisionError if right.low == right.high else Unbounded
        ends = (operators.EXACTLY.combine(operation, Fraction(a), Fraction(b)) for a in left for b in right)
        return between(*(Fraction(end or 0) for end in ends))
