"""The clauses of `formula/valuation.py` that every solver's encoder reads in the same way."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol, TypeVar

from cfcheck.formula.operators import Arithmetic, apply
from cfcheck.formula.rewrite import spelled_out
from cfcheck.formula.terms import Changes, If, Keep, Math, Rule, Term

Value = TypeVar("Value")
Formula = TypeVar("Formula")


class Operations(Arithmetic[Value], Protocol[Value, Formula]):
    def truth(self, value: Value) -> Formula: ...
    def choose(self, condition: Formula, then: Value, otherwise: Value) -> Value: ...


def composed(term: Term, algebra: Operations[Value, Formula], value: Callable[[Term], Value]) -> Value:
    """The value of a choice, of arithmetic or of a short form, from the values of its parts."""
    match term:
        case If(condition, then, otherwise):
            return algebra.choose(algebra.truth(value(condition)), value(then), value(otherwise))
        case Math(operation, terms):
            return apply(operation, [value(part) for part in terms], algebra)
        case Keep() | Changes():
            return value(spelled_out(term))
        case Rule(_, body):
            return value(body)
    raise TypeError(f"{type(term).__name__} has no encoding")
