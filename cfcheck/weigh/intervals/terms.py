"""Terms as steps. A term that may be missing is a value, and a formula for where it has none."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, partial
from typing import NamedTuple, assert_never

import numpy as np

from cfcheck.formula import operators
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import Categories, decimal, encode
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.rewrite import total
from cfcheck.formula.terms import (
    And,
    Compare,
    Const,
    If,
    Math,
    Not,
    Or,
    Predict,
    Rule,
    Score,
    Term,
    Trait,
    Var,
    output_of,
)
from cfcheck.formula.valuation import Valuation
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import Declined
from cfcheck.weigh.circuit import Input
from cfcheck.weigh.intervals import layout
from cfcheck.weigh.intervals.models import Application
from cfcheck.weigh.intervals.tape import Runs, Tape, runs_of


class Number(NamedTuple):
    """A whole multiple of `1 / unit`, unless that is 0. A comparison is moved by half of that, so it meets no ties."""

    step: int
    unit: int = 0
    value: Fraction | None = None


class Translation:
    """An `Arithmetic` on steps. `range_of` gives a step's range over all the inputs."""

    def __init__(self, inputs: Sequence[Input], range_of: Callable[[Tape, int], tuple[float, float]]) -> None:
        self.tape = Tape(inputs)
        self.range_of = partial(range_of, self.tape)
        self.has_code, self.number, self.missing = cache(self._has_code), cache(self._number), cache(self._missing)
        self.codes, self.between = cache(self._codes), cache(self._between)
        self._applied = cache(lambda prediction: Application(prediction, self))

    def truth(self, formula: Term) -> int:
        return self.has_code(formula, 1)

    def axis(self, term: Term) -> int | None:
        """The one input that the term reads, if its tests can be turned into runs of that input's positions."""
        if len(term.reads) != 1 or term.has(Trait.TRAINED):
            return None
        (axis,) = term.reads
        return axis if isinstance(term, Var) or len(self.tape.inputs[axis]) <= tuning.INTERVAL_TABULATED else None

    def _codes(self, term: Term) -> Floats:
        """At each position of its one input."""
        (axis,) = term.reads
        codes = self.tape.inputs[axis].codes
        points = Points(np.broadcast_to(codes[:, None], (len(codes), axis + 1)))
        return ops.codes(Valuation().values(total(term), Frame(points)))

    def _between(self, term: Term, low: float, high: float) -> Runs:
        """The positions of its one input at which the term's code is in `low..high`."""
        if not isinstance(term, Var) or not isinstance(positions := self.tape.inputs[term.index].positions, range):
            return runs_of((low <= self.codes(term)) & (self.codes(term) <= high))
        inside = term.domain.between(low, high)
        start, stop = max(inside.start - positions.start, 0), min(inside.stop - positions.start, len(positions))
        return ((start, stop),) if start < stop else ()

    def lies(self, term: Term, low: float, high: float) -> int:
        """That the term's code is in `low..high`."""
        tape = self.tape
        if isinstance(term, Const):
            return tape.true if low <= encode(term.value, term.of) <= high else tape.false
        if (axis := self.axis(term)) is not None:
            return tape.test(axis, self.between(term, low, high))
        if isinstance(term.sort, Categories):
            return tape.some(self.has_code(term, code) for code in term.sort.between(low, high))
        value = self.number(term).step
        ends = [(sign, end) for sign, end in ((1.0, low), (-1.0, high)) if math.isfinite(end)]
        leads = [tape.sum([(value, sign)], -sign * end, 2 * math.ulp(end)) for sign, end in ends]
        return tape.every(tape.positive(lead) for lead in leads)

    def _has_code(self, term: Term, code: int) -> int:
        """That a formula or a category has the value at this position."""
        clock.check()
        tape = self.tape
        assert isinstance(term.sort, Categories)
        if isinstance(term, Const) or (self.axis(term) is not None):
            return self.lies(term, code, code)
        match term:
            case Rule(_, body):
                return self.has_code(body, code)
            case If(condition, then, otherwise):
                return tape.branch(self.truth(condition), self.has_code(then, code), self.has_code(otherwise, code))
            case _ if term.sort.size == 2 and code == 0:
                return tape.negation(self.has_code(term, 1))
            case Predict():
                return self._applied(term).label(code)
            case Not(body):
                return tape.negation(self.truth(body))
            case And(terms):
                return tape.every(map(self.truth, terms))
            case Or(terms):
                return tape.some(map(self.truth, terms))
            case Compare(relation, left, right):
                absent = self.missing(left), self.missing(right)
                if tape.true in absent:
                    return tape.every(absent) if relation == "=" else tape.false
                holds = tape.every([*map(tape.negation, absent), self._compared(relation, left, right)])
                return tape.some([holds, tape.every(absent)]) if relation == "=" else holds
        raise _unknown(term)

    def _compared(self, relation: str, left: Term, right: Term) -> int:
        """Where neither side is missing."""
        tape, sort = self.tape, left.sort
        if relation == "=" and isinstance(sort, Categories):
            if isinstance(right, Const):
                return self.has_code(left, int(encode(right.value, sort)))
            if sort.size == 2:
                return tape.negation(tape.differ(self.has_code(left, 1), self.has_code(right, 1)))
            return tape.some(tape.every([self.has_code(left, c), self.has_code(right, c)]) for c in range(sort.size))
        if relation == "=":
            return tape.every(self._compared(side, left, right) for side in ("<=", ">="))
        if relation in ("<", "<="):
            return tape.negation(self._compared(">" if relation == "<=" else ">=", left, right))
        if isinstance(right, Const) and isinstance(right.value, Fraction):
            bound = nearest_float(right.value)
            if isinstance(left, Var) and math.isfinite(bound):
                is_passed = ops.RELATIONS[relation](decimal(bound), right.value)
                return self.lies(left, bound if is_passed else math.nextafter(bound, math.inf), math.inf)
            if isinstance(left, Score | Predict):
                prediction, label = output_of(left)
                region = (model := self._applied(prediction)).head.score_region(label, relation, bound)
                if region is not None and math.isfinite(bound) and decimal(bound) == right.value:
                    return model.within(region)
        ahead, behind = (left, right) if relation == ">" else (right, left)
        one, other = self.number(ahead), self.number(behind)
        unit = math.lcm(one.unit, other.unit)
        lead = tape.sum([(one.step, 1.0), (other.step, -1.0)], -1 / (2 * unit) if unit else 0.0)
        exceeds = tape.positive(lead)
        return exceeds if relation == ">" else tape.negation(exceeds)

    def _missing(self, term: Term) -> int:
        """A division by zero is not missing but an error, which the caller has ruled out."""
        match term:
            case Const(value):
                return self.tape.true if value is None else self.tape.false
            case Rule(_, body):
                return self.missing(body)
            case Math(_, terms):
                return self.tape.some(map(self.missing, terms))
            case If(condition, then, otherwise) if {self.missing(then), self.missing(otherwise)} != {self.tape.false}:
                return self.tape.branch(self.truth(condition), self.missing(then), self.missing(otherwise))
        return self.tape.false

    def _number(self, term: Term) -> Number:
        """A number, or a category's position. Where it is missing, any value will do."""
        clock.check()
        tape = self.tape
        match term:
            case Const(value, sort):
                return self.constant(
                    value if isinstance(value, Fraction) else Fraction(int(encode(value or False, sort)))
                )
            case Var(index, _, domain):
                return Number(tape.input(index), domain.scaled[2])
            case Rule(_, body):
                return self.number(body)
            case If(condition, then, otherwise):
                one, other = self.number(then), self.number(otherwise)
                return Number(tape.choice(self.truth(condition), one.step, other.step), math.lcm(one.unit, other.unit))
            case _ if isinstance(term.sort, Categories):
                step = tape.false
                for code in range(1, term.sort.size):
                    step = tape.choice(self.has_code(term, code), tape.constant(Fraction(code)), step)
                return Number(step, 1)
            case Math(operation, terms):
                return operators.apply(operation, [self.number(operand) for operand in terms], self)
            case Score() | Predict():
                prediction, label = output_of(term)
                return Number(self._applied(prediction).score(label))
        raise _unknown(term)

    def constant(self, value: Fraction, like: Number | None = None) -> Number:
        return Number(self.tape.constant(value), value.denominator, value)

    def transform(self, operation: operators.Unary, value: Number) -> Number:
        if value.value is not None:
            return self.constant(Fraction(operators.EXACTLY.transform(operation, value.value) or 0))
        match operation:
            case "negate":
                return self._scaled(value, Fraction(-1))
            case "abs":
                either = self.combine("max", value, self.transform("negate", value))
                return self.combine("max", either, self.constant(Fraction(0)))
            case "floor":
                lifted = self.tape.sum([(value.step, 1.0)], 1 / (2 * value.unit) if value.unit else 0.0)
                return Number(self.tape.step(layout.FLOOR, lifted), 1)
        assert_never(operation)

    def combine(self, operation: operators.Binary, left: Number, right: Number) -> Number:
        tape, unit = self.tape, math.lcm(left.unit, right.unit)
        if left.value is not None and right.value is not None:
            return self.constant(Fraction(operators.EXACTLY.combine(operation, left.value, right.value) or 0))
        match operation:
            case "+" | "-":
                return Number(tape.sum([(left.step, 1.0), (right.step, 1.0 if operation == "+" else -1.0)]), unit)
            case "*":
                if left.value is not None:
                    return self._scaled(right, left.value)
                if right.value is not None:
                    return self._scaled(left, right.value)
                return Number(tape.step(layout.PRODUCT, left.step, right.step), left.unit * right.unit)
            case "/":
                if right.value is not None:
                    return self._scaled(left, 1 / right.value if right.value else right.value)
                return self.combine("*", left, Number(tape.step(layout.INVERSE, right.step)))
            case "max":
                return Number(tape.step(layout.MAX, left.step, right.step), unit)
            case "min":
                return self.transform(
                    "negate", self.combine("max", *(self.transform("negate", x) for x in (left, right)))
                )
        assert_never(operation)

    def _scaled(self, number: Number, factor: Fraction) -> Number:
        if factor and not 1e-100 < abs(factor) < 1e100:
            raise Declined("a factor is out of the range of floats")
        return Number(self.tape.sum([(number.step, nearest_float(factor))]), number.unit * factor.denominator)


def _unknown(term: Term) -> Declined:
    return Declined(f"intervals cannot be taken through {type(term).__name__}")
