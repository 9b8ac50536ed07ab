"""Terms over several features, as steps of interval arithmetic."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from cfcheck.formula import rewrite
from cfcheck.formula.domains import NUMBER, Categories, Grid, encode
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.terms import And, Compare, Const, If, Math, Not, Or, Term, Trait, Var
from cfcheck.search.boxes.circuit import Circuit, Inexpressible

READ, LITERAL, ADD, NEGATE, MULTIPLY, DIVIDE, MIN, MAX, FLOOR, LESS, AT_MOST, ABSENT, CHOOSE = range(13)

_FOLDED = {"+": ADD, "*": MULTIPLY, "/": DIVIDE, "min": MIN, "max": MAX}
_ANY_NUMBER = Grid.counting(1)


class Step(NamedTuple):
    """An operation on earlier steps. `READ` takes the feature `first`, and `LITERAL` the `code`."""

    operation: int
    first: int = 0
    second: int = 0
    third: int = 0
    code: float = 0.0
    exact: bool = False


class Line(NamedTuple):
    slope: Fraction
    offset: Fraction


def variable(circuit: Circuit, term: Term) -> Var:
    """The variable that follows the term's value."""
    if term not in circuit.derived:
        known = Var | Const | Math | If | Compare | Not | And | Or
        if term.has(Trait.TRAINED) or not all(isinstance(part, known) for part in rewrite.subterms(term)):
            raise Inexpressible
        domain = term.sort if isinstance(term.sort, Categories) else _ANY_NUMBER
        circuit.derived[term] = Var(len(circuit.variables), "", domain)
        circuit.variables.append(circuit.derived[term])
    return circuit.derived[term]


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
            return reduce(lambda left, right: _combined(operation, left, right), map(line, terms))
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


def orders(circuit: Circuit) -> Iterator[tuple[int, int]]:
    """The pairs of variables in which the second is never below the first, and both are missing together."""
    for term, derived in circuit.derived.items():
        if len(term.reads) != 1:
            continue
        (feature,) = term.reads
        if (shift := line(term)) and shift.slope == 1:
            yield (feature, derived.index) if shift.offset >= 0 else (derived.index, feature)
        match term:
            case Math("min" | "max", (Var(), *_)) if Const(None, NUMBER) not in rewrite.subterms(term):
                yield (feature, derived.index) if term.operation == "max" else (derived.index, feature)


class Program:
    """Steps, known by their positions. A truth value is the number 0 or 1."""

    def __init__(self) -> None:
        self.steps: dict[Step, int] = {}
        self._done: dict[Term, int] = {}

    def value(self, term: Term) -> int:
        if term not in self._done:
            self._done[term] = self._value(term)
        return self._done[term]

    def _add(self, operation: int, first: int = 0, second: int = 0, third: int = 0) -> int:
        return self.steps.setdefault(Step(operation, first, second, third), len(self.steps))

    def _literal(self, value: Fraction | float) -> int:
        code = value if isinstance(value, float) else nearest_float(value)
        return self.steps.setdefault(Step(LITERAL, code=code, exact=code == value), len(self.steps))

    def _truth(self, term: Term) -> int:
        return self._add(LESS, self._literal(0.0), self.value(term))

    def _minus(self, left: int, right: int) -> int:
        return self._add(ADD, left, self._add(NEGATE, right))

    def _value(self, term: Term) -> int:
        add = self._add
        match term:
            case Var(index):
                return add(READ, index)
            case Const(value, sort):
                return self._literal(value if isinstance(value, Fraction) else encode(value, sort))
            case Not(body):
                return self._minus(self._literal(1.0), self._truth(body))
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
        first, *rest = map(self.value, term.terms)
        match term.operation:
            case "negate":
                return add(NEGATE, first)
            case "abs":
                return add(MAX, add(MAX, first, add(NEGATE, first)), self._literal(0.0))
            case "round":
                return add(FLOOR, add(ADD, first, self._literal(0.5)))
            case "-":
                return reduce(self._minus, rest, first)
            case "mod":
                return reduce(lambda a, b: self._minus(a, add(MULTIPLY, b, add(FLOOR, add(DIVIDE, a, b)))), rest, first)
        return reduce(lambda a, b: add(_FOLDED[term.operation], a, b), rest, first)
