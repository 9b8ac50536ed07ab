"""Equations in which each world keeps its own residual: written out, or fitted by least squares."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Array
from cfcheck.formula.domains import BOOL, NUMBER, Categories
from cfcheck.formula.points import Frame
from cfcheck.formula.printer import term_text
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Compare, Const, If, Math, Term, Var, number
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import Numbers
from cfcheck.model.groups import Sample
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError

MOST_COEFFICIENTS = 200


def without_residual(term: Term, residual: Var) -> Term:
    """What the residual is added to."""
    match term:
        case _ if term is residual:
            return number(0)
        case Math("+" | "-" as operation, terms):
            holding = [place for place, part in enumerate(terms) if residual.index in part.reads]
            if len(holding) == 1 and (operation == "+" or holding == [0]):
                rest = (without_residual(t, residual) if place in holding else t for place, t in enumerate(terms))
                return Math(operation, tuple(rest))
        case If(condition, then, otherwise) if residual.index not in condition.reads:
            return If(condition, without_residual(then, residual), without_residual(otherwise, residual))
    raise InputError(
        "`residual` must be added, once, to the rest of the equation", hint="as in `y := 2 * x + residual`"
    )


def summands(term: Term) -> list[Term]:
    """Terms that add up to this one."""
    match term:
        case Math("+", terms):
            return [summand for part in terms for summand in summands(part)]
        case Math("-", (first, *others)):
            return [*summands(first), *(Math("-", (number(0), other)) for other in others)]
    return [term]


def fitted(target: Var, causes: Sequence[Term], data: Sample) -> Term:
    """The least-squares prediction, exactly, from the rows in which nothing that it reads is missing.

    A number has one coefficient, and a bool or a category one for each value but the first.
    """
    frame, judge = Frame(data.points), Valuation()
    absent = np.logical_or.reduce([ops.is_missing(judge.values(term, frame)) for term in (target, *causes)])
    complete = np.flatnonzero(~absent & (data.weights.num != 0))
    frame, weights = frame.take(complete), _whole(data.weights.take(complete))[0]
    if not len(frame):
        raise InputError("`fit` has no row in which all of its features have a value")
    terms = [number(1), *(column for cause in causes for column in _columns(cause))]
    if len(terms) > MOST_COEFFICIENTS:
        raise InputError(f"`fit` takes at most {MOST_COEFFICIENTS} coefficients, and this needs {len(terms):,}")

    columns, units = zip(*(_whole(ops.numbers(judge.values(term, frame))) for term in (*terms, target)), strict=True)
    largest = max(int(np.abs(column).max()) for column in columns)
    small = largest**2 * int(weights.max()) * len(frame) < 2**63
    design = np.array(columns, dtype=np.int64 if small else object)
    normal = ((design[:-1] * weights.astype(design.dtype)) @ design.T).astype(object)
    solution = _solved(normal, terms)
    coefficients = iter([beta * unit / units[-1] for beta, unit in zip(solution, units, strict=False)])
    return Math("+", (number(next(coefficients)), *(_effect(cause, coefficients) for cause in causes)))


def _columns(cause: Term) -> list[Term]:
    sort = cause.sort
    return [Compare("=", cause, value) for value in _values(sort)[1:]] if isinstance(sort, Categories) else [cause]


def _values(sort: Categories) -> list[Const]:
    return [Const(value, sort) for value in ((False, True) if sort == BOOL else sort.names)]


def _effect(cause: Term, coefficients: Iterator[Fraction]) -> Term:
    if not isinstance(cause.sort, Categories):
        return Math("*", (number(next(coefficients)), cause))
    others = _values(cause.sort)[1:]
    effects = [If(Compare("=", cause, value), number(next(coefficients)), number(0)) for value in others]
    # One term per cause, so that a cause which does not change drops out of a counterfactual whole.
    return If(
        Compare("=", cause, Const(None, cause.sort)), Const(None, NUMBER), Math("+", (number(0), number(0), *effects))
    )


def _whole(numbers: Numbers) -> tuple[Array, int]:
    """Whole numbers, and the unit that they are to be divided by."""
    assert isinstance(numbers, Rationals)
    unit = math.lcm(*set(numbers.den.tolist()))
    return (numbers.num if len(numbers.den) == 1 else numbers.num * (unit // numbers.den.astype(object))), unit


def _solved(normal: Array, terms: list[Term]) -> list[Fraction]:
    """Bareiss's elimination, which stays in whole numbers. Here a zero pivot means a dependent column."""
    previous = 1
    for step, term in enumerate(terms):
        clock.check()
        if not (pivot := normal[step, step]):
            raise InputError(
                f"the data do not determine the effect of `{term_text(term)}`",
                hint="in the complete rows it is constant, or a combination of the other arguments of `fit`",
            )
        below, right = slice(step + 1, None), slice(step, None)
        normal[below, right] = (
            normal[below, right] * pivot - np.outer(normal[below, step], normal[step, right])
        ) // previous
        previous = pivot
    # By Cramer's rule, the determinant times each coefficient is whole.
    scaled = np.zeros(len(terms), dtype=object)
    for step in reversed(range(len(terms))):
        scaled[step] = (normal[step, -1] * previous - normal[step, :-1] @ scaled) // normal[step, step]
    return [Fraction(value, previous) for value in scaled]
