"""The closed table of operators on numbers, with their exact meaning.

Nine are primitive. Each interpreter implements those as an `Arithmetic`, and ends its cases in `assert_never`, so the
type checker proves that none is left out. The others are defined here, and no interpreter needs to know of them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial, reduce
from typing import Any, Literal, NamedTuple, Protocol, TypeVar, assert_never

Unary = Literal["negate", "abs", "floor"]
Binary = Literal["+", "-", "*", "/", "min", "max"]
Number = TypeVar("Number")


class Arithmetic(Protocol[Number]):
    """`missing` spreads through every operation. `like` is another operand, for those that need its shape."""

    def constant(self, value: Fraction, like: Number) -> Number: ...
    def transform(self, operation: Unary, value: Number) -> Number: ...
    def combine(self, operation: Binary, left: Number, right: Number) -> Number: ...


class Operator(NamedTuple):
    """`meaning` takes an `Arithmetic` and the operands. More operands than two fold from the left.

    One with a `summary` is a function of the language. One that `divides` is an error where a later operand is 0.
    """

    meaning: Callable[..., Any]
    arguments: str
    summary: str = ""
    divides: bool = False


def _unary(name: Unary, summary: str = "") -> Operator:
    return Operator(lambda by, x: by.transform(name, x), "number", summary)


def _binary(name: Binary, summary: str = "") -> Operator:
    return Operator(lambda by, x, y: by.combine(name, x, y), "number, number, …", summary, name == "/")


def _ceil(by: Arithmetic[Number], x: Number) -> Number:
    return by.transform("negate", by.transform("floor", by.transform("negate", x)))


def _round(by: Arithmetic[Number], x: Number) -> Number:
    return by.transform("floor", by.combine("+", x, by.constant(Fraction(1, 2), x)))


def _mod(by: Arithmetic[Number], x: Number, y: Number) -> Number:
    return by.combine("-", x, by.combine("*", by.transform("floor", by.combine("/", x, y)), y))


OPERATORS = {
    **{name: _binary(name) for name in ("+", "-", "*", "/")},
    "negate": _unary("negate"),
    "abs": _unary("abs", "The absolute value."),
    "floor": _unary("floor", "The greatest whole number that is not above."),
    "ceil": Operator(_ceil, "number", "The least whole number that is not below."),
    "round": Operator(_round, "number", "The nearest whole number. Halves go up."),
    # Every interpreter holds an ordered value as its position.
    "rank": Operator(lambda _, x: x, "value", "The position of an ordered value, from 0."),
    "mod": Operator(_mod, "number, divisor", "The remainder, with the sign of the divisor.", divides=True),
    "min": _binary("min", "The least of some numbers."),
    "max": _binary("max", "The greatest of some numbers."),
}


def apply(operation: str, operands: Sequence[Number], by: Arithmetic[Number]) -> Number:
    operator = OPERATORS[operation]
    meaning: Callable[..., Number] = partial(operator.meaning, by)
    return reduce(meaning, operands) if "," in operator.arguments else meaning(*operands)


Exact = Fraction | int


class Exactly:
    """The reference `Arithmetic`, on single numbers. None is `missing`, and so is a quotient that a guard skips."""

    def constant(self, value: Fraction, like: Exact | None) -> Exact | None:
        return value

    def transform(self, operation: Unary, value: Exact | None) -> Exact | None:
        if value is None:
            return None
        match operation:
            case "negate":
                return -value
            case "abs":
                return max(value, -value)
            case "floor":
                return math.floor(value)
        assert_never(operation)

    def combine(self, operation: Binary, left: Exact | None, right: Exact | None) -> Exact | None:
        if left is None or right is None:
            return None
        match operation:
            case "+" | "-":
                return left + right if operation == "+" else left - right
            case "*":
                return left * right
            case "/":
                return Fraction(left) / right if right else None
            case "min" | "max":
                return min(left, right) if operation == "min" else max(left, right)
        assert_never(operation)


EXACTLY = Exactly()
