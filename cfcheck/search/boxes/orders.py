"""Which inputs of two applications of a model are ordered, given the features that are."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from cfcheck.formula import build
from cfcheck.formula.domains import NUMBER, Grid, decimal
from cfcheck.formula.lines import line
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import Compare, Const, If, Math, Term, Var
from cfcheck.formula.values import RELATIONS
from cfcheck.search.boxes.graph import GateGraph, Sum

Pair = tuple[int, int]
_RISING = ("+", "min", "max", "floor", "ceil", "round")


class Facts(NamedTuple):
    """Pairs of features that are ordered, and the ranges of some that are not missing."""

    orders: Collection[Pair]
    ranges: Mapping[int, tuple[float, float]]


def implied(graph: GateGraph, total: Sum, given: Facts) -> Iterator[Pair]:
    """Pairs of variables of which the second is never below the first, and both are missing together.

    So a model that is monotone in its engineered inputs is seen to be monotone in the features behind them.
    """
    yield from given.orders
    terms = {variable: term for term, variable in graph.derived.items()}
    for pair in zip(total.of.inputs, total.less.inputs if total.less else (), strict=False):
        for low, high in (pair, pair[::-1]):
            if not (isinstance(low, Var) and isinstance(high, Var) and low.sort is high.sort is NUMBER):
                continue
            if low is not high and _at_most(terms.get(low, low), terms.get(high, high), given, ()):
                yield low.index, high.index


def _range(term: Term, given: Facts) -> tuple[Fraction | float, Fraction | float]:
    """Bounds on a number, which are NaN if none are known or it may be missing."""
    match term:
        case Const(Fraction() as value):
            return value, value
        case Var(index) if index in given.ranges:
            low, high = (decimal(end) if math.isfinite(end) else end for end in given.ranges[index])
            return low, high
        case If(
            Compare(relation, tested, Const(Fraction() as bound)), Const(Fraction() as yes), Const(Fraction() as no)
        ):
            ends = _range(tested, given)
            is_settled = relation != "=" and not math.isnan(ends[0])
            outcomes = {yes if RELATIONS[relation](end, bound) else no for end in ends} if is_settled else {yes, no}
            return min(outcomes), max(outcomes)
    return math.nan, math.nan


def _at_most(low: Term, high: Term, given: Facts, known: tuple[Term, ...]) -> bool:
    """Whether the terms are so ordered wherever the conditions `known` hold."""
    match low, high:
        case _ if low is high or _range(low, given)[1] <= _range(high, given)[0]:
            return True
        case Var(), Var():
            return (low.index, high.index) in given.orders
        case Var(), Math() if _moves(high, low) >= 0:
            return True
        case Math(), Var() if _moves(low, high) <= 0:
            return True
        case If(condition, then, otherwise), If(other, other_then, other_otherwise) if condition is other:
            within = (*known, *build.conjuncts(condition))
            return _at_most(then, other_then, given, within) and _at_most(otherwise, other_otherwise, given, known)
        case If(condition, Const(Fraction() as yes), Const(Fraction() as no)), If(other) if (
            low.parts[1:] == high.parts[1:]
        ):
            return _implies(*((condition, other) if yes > no else (other, condition)), given)
        case Math(operation, lows), Math(other_operation, highs) if operation == other_operation and len(lows) == len(
            highs
        ):
            signs = _signs(operation, lows, highs, known)
            pairs = zip(lows, highs, signs, strict=True)
            return all(
                a is b or (s != 0 and _at_most(*((a, b) if s > 0 else (b, a)), given, known)) for a, b, s in pairs
            )
    return False


def _moves(term: Math, feature: Var) -> float:
    """A number whose sign says that the term is never below the feature, or never above it. NaN if neither."""
    if term.reads != feature.reads:
        return math.nan
    if (shift := line(term)) and shift.slope == 1:
        return float(shift.offset)
    is_bound = term.operation in ("min", "max") and term.terms[0] is feature
    return (
        (1 if term.operation == "max" else -1) if is_bound and Const(None, NUMBER) not in subterms(term) else math.nan
    )


def _signs(operation: str, lows: tuple[Term, ...], highs: tuple[Term, ...], known: tuple[Term, ...]) -> list[int]:
    """For each operand, 1 if the result rises with it, -1 if it falls, and 0 if that is not known."""
    if operation in _RISING:
        return [1] * len(lows)
    if operation in ("-", "negate"):
        return [1 if operation == "-" else -1] + [-1] * (len(lows) - 1)
    signs = [0] * len(lows)
    differing = [place for place, (low, high) in enumerate(zip(lows, highs, strict=True)) if low is not high]
    if operation in ("*", "/") and len(differing) == 1:
        (place,) = differing
        signs[place] = math.prod(_sign(term, known) for other, term in enumerate(lows) if other != place)
        if operation == "/" and place:
            # A quotient falls as its divisor rises, as long as that stays on one side of 0.
            signs[place] *= -(_sign(lows[place], known) * _sign(highs[place], known) > 0)
    return signs


def _sign(term: Term, known: tuple[Term, ...]) -> int:
    """1 if the number is never negative, -1 if it is never positive, and otherwise 0."""
    for condition in known:
        match condition:
            case Compare(">" | ">=", left, Const(Fraction() as bound)) if left is term and bound >= 0:
                return 1
    match term:
        case Const(Fraction() as value):
            return 1 if value >= 0 else -1
        case Var(domain=Grid(extent=(least, most))):
            return 1 if least >= 0 else -1 if most <= 0 else 0
        case If(_, Const(None), otherwise):
            return _sign(otherwise, known)
        case Math("+" | "*" | "/" | "min" | "max", terms):
            return int(all(_sign(part, known) > 0 for part in terms))
    return 0


def _implies(condition: Term, other: Term, given: Facts) -> bool:
    match condition, other:
        case Compare(relation, left, bound), Compare(other_relation, other_left, other_bound):
            sides = (left, other_left) if relation[0] == ">" else (other_left, left)
            return relation == other_relation != "=" and bound is other_bound and _at_most(*sides, given, ())
    return False
