"""Operations on a term's values, whichever of the three forms holds them.

A plain array holds truth values, codes, or the objects that analyses return. Arithmetic leaves codes for
`Rationals`, and anything that meets `Estimates` becomes an estimate.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, assert_never

import numpy as np

from cfcheck.formula.arrays import Array, Floats, Index, Mask, same
from cfcheck.formula.domains import FINDING, NUMBER, Sort, decode
from cfcheck.formula.estimates import Estimates
from cfcheck.formula.operators import Binary, Unary
from cfcheck.formula.rationals import Rationals, nearest_float
from cfcheck.runtime.errors import InputError, Place

Numbers = Rationals | Estimates
Values = Array | Numbers

RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


def numbers(values: Values) -> Numbers:
    """Values as numbers. A truth value counts as 0 or 1, and a category as its position."""
    if isinstance(values, np.ndarray):
        return Rationals.decimals(values) if values.dtype == np.float64 else Rationals.whole(values)
    return values


def codes(values: Values) -> Floats:
    """The nearest codes, which is what a trained model is given."""
    return values.astype(np.float64, copy=False) if isinstance(values, np.ndarray) else values.floats()


def take(values: Values, index: Index) -> Values:
    return values[index] if isinstance(values, np.ndarray) else values.take(index)


def concatenate(parts: Sequence[Values]) -> Values:
    if len(parts) == 1:
        return parts[0]
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    if len(arrays) == len(parts):
        return np.concatenate(arrays)
    alike = _alike(*parts)
    joined: Numbers = type(alike[0]).concatenate(alike)
    return joined


def interleave(mask: Mask, inside: Values, outside: Values) -> Values:
    """Fill the true places of `mask` from `inside`, and the others from `outside`."""
    position = np.where(mask, np.cumsum(mask), len(inside) + np.cumsum(~mask)) - 1
    return take(concatenate([inside, outside]), position)


def choose(mask: Mask, then: Values, otherwise: Values) -> Values:
    if isinstance(then, np.ndarray) and isinstance(otherwise, np.ndarray):
        return np.where(mask, then, otherwise)
    return take(concatenate([otherwise, then]), np.arange(len(mask)) + mask * len(mask))


def compare(relation: str, left: Values, right: Values) -> Mask:
    if not (isinstance(left, np.ndarray) and isinstance(right, np.ndarray)):
        a, b = _alike(left, right)
        holds: Mask = RELATIONS[relation](a.order(b), 0)
        return holds | (is_missing(a) & is_missing(b)) if relation == "=" else holds
    return same(left, right) if relation == "=" else RELATIONS[relation](left, right)


def is_missing(values: Values) -> Mask:
    return values.missing if isinstance(values, Rationals) else np.isnan(codes(values))


def constant(value: Fraction, like: Values) -> Numbers:
    return Rationals.full(len(like), value)


def division_by_zero(place: Place | None = None) -> InputError:
    return InputError("division by zero", place, "guard it, as in `x != 0 and y / x > 1`")


def combine(operation: Binary, left: Values, right: Values) -> Numbers:
    a, b = _alike(left, right)
    match operation:
        case "min" | "max":
            return numbers(choose(is_missing(a) | compare("<=" if operation == "min" else ">=", a, b), a, b))
        case "/" if (compare("=", b, np.zeros(len(b))) & ~is_missing(a)).any():
            raise division_by_zero()
        case "+" | "-" | "*" | "/":
            result: Numbers = OPERATIONS[operation](a, b)
            return result
    assert_never(operation)


def transform(operation: Unary, values: Values) -> Numbers:
    match operation:
        case "negate":
            return -numbers(values)
        case "abs":
            return numbers(values).__abs__()
        case "floor":
            return numbers(values).floor()
    assert_never(operation)


def totals(values: Values, owner: Index, owners: int) -> Numbers:
    return numbers(values).totals(owner, owners)


def total(values: Values) -> Numbers:
    """The sum, as an array of length 1."""
    number = numbers(values)
    if isinstance(number, Rationals):
        return Rationals.of([number.total()], number.blur)
    return number.totals(np.zeros(len(number), dtype=np.intp), 1)


def items(values: Values, sort: Sort) -> list[Any]:
    """Values for Python: a `Fraction` where exact, a float where approximate or infinite, None if missing."""
    if isinstance(values, Estimates):
        return list(values.value.tolist())
    if isinstance(values, Rationals):
        exact = values.tolist()
        return [None if v is None else nearest_float(v) for v in exact] if values.blur else exact
    if sort is FINDING or values.dtype == np.bool_:
        return list(values.tolist())
    distinct, kind = np.unique(values, return_inverse=True)
    known = [c if sort is NUMBER and math.isinf(c) else decode(c, sort) for c in distinct.tolist()]
    return [known[i] for i in kind.tolist()]


def _alike(*parts: Values) -> list[Any]:
    exact = [numbers(part) for part in parts]
    if any(isinstance(part, Estimates) for part in exact):
        return [Estimates.of(part) for part in exact]
    return exact
