"""The clauses of `formula/valuation.py` that every solver's encoder reads in the same way."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Protocol, TypeVar

from cfcheck.formula.rewrite import spelled_out
from cfcheck.formula.terms import Changes, If, Keep, Math, Rule, Term

Value = TypeVar("Value")
Formula = TypeVar("Formula")


class Operations(Protocol[Value, Formula]):
    def truth(self, value: Value) -> Formula: ...

    def choose(self, condition: Formula, then: Value, otherwise: Value) -> Value: ...

    def transform(self, operation: str, value: Value) -> Value: ...

    def combine(self, operation: str, left: Value, right: Value) -> Value: ...


def composed(term: Term, algebra: Operations[Value, Formula], value: Callable[[Term], Value]) -> Value:
    """The value of a choice, of arithmetic or of a short form, from the values of its parts."""
    match term:
        case If(condition, then, otherwise):
            return algebra.choose(algebra.truth(value(condition)), value(then), value(otherwise))
        case Math(operation, (only,)):
            return algebra.transform(operation, value(only))
        case Math(operation, terms):
            return reduce(partial(algebra.combine, operation), map(value, terms))
        case Keep() | Changes():
            return value(spelled_out(term))
        case Rule(_, body):
            return value(body)
    raise TypeError(f"{type(term).__name__} has no encoding")
