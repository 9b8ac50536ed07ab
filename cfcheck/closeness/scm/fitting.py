"""Equations with a residual for each world, and those fitted to data: by least squares, or as a table of shares."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from cfcheck.closeness.scm.tables import ConditionalTable
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Array
from cfcheck.formula.domains import BOOL, NUMBER, Categories, Value
from cfcheck.formula.points import Frame
from cfcheck.formula.printer import literal_text, term_text
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Compare, Const, If, Math, Term, Var, number
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import Numbers
from cfcheck.model.groups import Sample
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError

MOST_COEFFICIENTS = 200
_FEWER = "fit on fewer arguments, or on coarser ones"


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


def fitted(target: Var, causes: Sequence[Term], data: Sample) -> Term:
    """The least-squares prediction, exactly, from the rows in which nothing that it reads is missing.

    A number has one coefficient, and a bool or a category one for each value but the first.
    """
    frame, weights = _complete(data, [target, *causes])
    judge = Valuation()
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


def tabulated(target: Var, causes: Sequence[Term], data: Sample) -> ConditionalTable:
    """The shares of the target's values, in the complete rows, for each combination of the causes' values."""
    frame, weights = _complete(data, [target, *causes])
    terms = [*causes, target]
    values = list(map(_few_values, terms))
    if math.prod(map(len, values[:-1])) > len(frame):
        raise InputError("the arguments of `fit` have more combinations of values than the data have rows", hint=_FEWER)
    columns = (ops.items(Valuation().values(term, frame), term.sort) for term in terms)
    counts = Counter[tuple[Value, ...]]()
    for key, weight in zip(zip(*columns, strict=True), weights.tolist(), strict=True):
        counts[key] += weight
    rows = {}
    for places in itertools.product(*(range(len(own)) for own in values[:-1])):
        key = tuple(own[place].value for own, place in zip(values, places, strict=False))
        if not any(row := tuple(counts[*key, value.value] for value in values[-1])):
            where = ", ".join(
                f"`{term_text(cause)}` is {literal_text(v)}" for cause, v in zip(causes, key, strict=True)
            )
            raise InputError(f"the data do not determine `{target.name}` where {where}: no row has that", hint=_FEWER)
        rows[places] = row
    return ConditionalTable(target, values[-1], list(zip(causes, values, strict=False)), rows)


def _few_values(term: Term) -> list[Const]:
    if isinstance(term.sort, Categories) and term.sort.size <= MOST_COEFFICIENTS:
        return _values(term.sort)
    raise InputError(
        f"a fitted table takes bools, and categories of up to {MOST_COEFFICIENTS} values: "
        f"`{term_text(term)}` is neither",
        hint="compare a number with a threshold, as in `fit(income > 50, noise: monotone)`",
    )


def _complete(data: Sample, terms: Sequence[Term]) -> tuple[Frame, Array]:
    """The rows of positive weight in which all the terms have a value, and their weights as whole numbers."""
    frame, judge = Frame(data.points), Valuation()
    absent = np.logical_or.reduce([ops.is_missing(judge.values(term, frame)) for term in terms])
    complete = np.flatnonzero(~absent & (data.weights.num != 0))
    if not len(complete):
        raise InputError("`fit` has no row in which all of its features have a value")
    return frame.take(complete), _whole(data.weights.take(complete))[0]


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
    assert isinstance(numbers, Rationals)
    return numbers.in_units()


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
