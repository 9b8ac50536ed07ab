"""Terms over several features, as instructions of interval arithmetic."""

from __future__ import annotations

from fractions import Fraction
from functools import cache, reduce
from typing import NamedTuple, assert_never

from cfcheck.formula import rewrite
from cfcheck.formula.domains import Categories, Grid, encode
from cfcheck.formula.operators import Binary, Unary, apply
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.terms import And, Compare, Const, If, Math, Not, Or, Term, Trait, Var
from cfcheck.runtime.errors import Declined
from cfcheck.search.boxes.graph import GateGraph

READ, LITERAL, ADD, NEGATE, MULTIPLY, DIVIDE, MIN, MAX, FLOOR, LESS, AT_MOST, ABSENT, CHOOSE = range(13)

_FOLDED = {"+": ADD, "*": MULTIPLY, "/": DIVIDE, "min": MIN, "max": MAX}
_ANY_NUMBER = Grid.counting(1)


class Instruction(NamedTuple):
    """An operation on earlier instructions. `READ` takes the feature `first`, and `LITERAL` the `code`."""

    operation: int
    first: int = 0
    second: int = 0
    third: int = 0
    code: float = 0.0
    exact: bool = False


def variable(graph: GateGraph, term: Term) -> Var:
    """The variable that follows the term's value."""
    if term not in graph.derived:
        known = Var | Const | Math | If | Compare | Not | And | Or
        if term.has(Trait.TRAINED) or not all(isinstance(part, known) for part in rewrite.subterms(term)):
            raise Declined("it cannot do this arithmetic on a model or on old values")
        domain = term.sort if isinstance(term.sort, Categories) else _ANY_NUMBER
        graph.derived[term] = Var(len(graph.variables), "", domain)
        graph.variables.append(graph.derived[term])
    return graph.derived[term]


class Instructions:
    """Instructions, known by their positions. A truth value is the number 0 or 1."""

    def __init__(self) -> None:
        self.instructions: dict[Instruction, int] = {}
        self.value = cache(self._value)

    def constant(self, value: Fraction, like: int) -> int:
        return self._literal(value)

    def transform(self, operation: Unary, value: int) -> int:
        match operation:
            case "negate" | "floor":
                return self._add(NEGATE if operation == "negate" else FLOOR, value)
            case "abs":
                return self._add(MAX, self._add(MAX, value, self._add(NEGATE, value)), self._literal(0.0))
        assert_never(operation)

    def combine(self, operation: Binary, left: int, right: int) -> int:
        match operation:
            case "-":
                return self._add(ADD, left, self._add(NEGATE, right))
            case "+" | "*" | "/" | "min" | "max":
                return self._add(_FOLDED[operation], left, right)
        assert_never(operation)

    def _add(self, operation: int, first: int = 0, second: int = 0, third: int = 0) -> int:
        return self.instructions.setdefault(Instruction(operation, first, second, third), len(self.instructions))

    def _literal(self, value: Fraction | float) -> int:
        code = value if isinstance(value, float) else nearest_float(value)
        return self.instructions.setdefault(
            Instruction(LITERAL, code=code, exact=code == value), len(self.instructions)
        )

    def _truth(self, term: Term) -> int:
        return self._add(LESS, self._literal(0.0), self.value(term))

    def _value(self, term: Term) -> int:
        add = self._add
        match term:
            case Var(index):
                return add(READ, index)
            case Const(value, sort):
                return self._literal(value if isinstance(value, Fraction) else encode(value, sort))
            case Not(body):
                return self.combine("-", self._literal(1.0), self._truth(body))
            case And(terms) | Or(terms):
                return reduce(lambda a, b: add(MIN if isinstance(term, And) else MAX, a, b), map(self._truth, terms))
            case If(condition, then, otherwise):
                return add(CHOOSE, self._truth(condition), self.value(then), self.value(otherwise))
            case Compare("=", left, right):
                a, b = self.value(left), self.value(right)
                equal = add(MIN, add(AT_MOST, a, b), add(AT_MOST, b, a))
                return add(MAX, equal, add(MIN, add(ABSENT, a), add(ABSENT, b)))
            case Compare(relation, left, right):
                sides = (left, right) if relation[0] == "<" else (right, left)
                return add(LESS if len(relation) == 1 else AT_MOST, *map(self.value, sides))
        assert isinstance(term, Math)
        return apply(term.operation, [self.value(part) for part in term.terms], self)
