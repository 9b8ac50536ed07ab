"""Piecewise linear values, with the operations of `formula/values.py` that stay piecewise linear."""

from __future__ import annotations

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import assert_never

from cfcheck.formula.operators import Binary, Exact, Unary
from cfcheck.runtime import rounding, tuning
from cfcheck.runtime.errors import Declined
from cfcheck.search.milp.program import ONE, ZERO, Linear, MixedProgram, is_false, total

# Literals of which exactly one is 1, each with the value there. None is `missing`.
Pieces = list[tuple[Linear, Linear | None]]


def constant(value: Exact | None) -> Pieces:
    return [(ONE, None if value is None else Linear.of(value))]


def of_literal(literal: Linear) -> Pieces:
    return _possible([(ONE - literal, ZERO), (literal, ONE)])


def missing(value: Pieces) -> Linear:
    return total(literal for literal, part in value if part is None)


def beyond_a_program(what: str) -> Declined:
    return Declined(f"a linear program cannot express {what}")


class Algebra:
    def __init__(self, program: MixedProgram) -> None:
        self.program = program

    def flat(self, value: Pieces) -> Linear:
        """One expression, which is 0 where the value is missing."""
        return total(self.program.gate(literal, part) for literal, part in value if part is not None)

    def truth(self, value: Pieces) -> Linear:
        return self.compare("=", value, constant(1))

    def compare(self, relation: str, left: Pieces, right: Pieces) -> Linear:
        if relation in (">", ">="):
            return self.compare(relation.replace(">", "<"), right, left)
        if not (relation == "=" and _is_table(left) and _is_table(right)):
            left, right = self._few(left, right)
        outcomes = []
        for here, a in left:
            for there, b in right:
                if a is None or b is None:
                    holds = ONE if relation == "=" and a is b else ZERO
                elif relation == "=":
                    holds = self.program.all_of(self.program.negative(gap, True) for gap in (a - b, b - a))
                else:
                    holds = self.program.negative(a - b, relation == "<=")
                outcomes.append(self.program.all_of([here, there, holds]))
        return total(outcomes)

    def choose(self, condition: Linear, then: Pieces, otherwise: Pieces) -> Pieces:
        sides = ((condition, then), (ONE - condition, otherwise))
        return _possible(
            (self.program.all_of([side, literal]), part) for side, value in sides for literal, part in value
        )

    def constant(self, value: Fraction, like: Pieces) -> Pieces:
        return constant(value)

    def transform(self, operation: Unary, value: Pieces) -> Pieces:
        match operation:
            case "negate":
                return self.combine("*", value, constant(-1))
            case "abs":
                return self.combine("max", value, self.transform("negate", value))
            case "floor":
                return self._floor(value)
        assert_never(operation)

    def combine(self, operation: Binary, left: Pieces, right: Pieces) -> Pieces:
        match operation:
            case "min" | "max":
                left, right = self._merged(left), self._merged(right)
                keeps_left = missing(left) + self.compare("<=" if operation == "min" else ">=", left, right)
                return self.choose(keeps_left, left, right)
            case "+" | "-":
                left, right = self._few(left, right)
            case "/" if self._options(right) > tuning.MILP_OPTIONS:
                left = self._merged(left)
                return _possible(piece for a in left for b in right for piece in self._quotient(a, b))
            case "*" | "/":
                if operation == "*" and self._options(left) < self._options(right):
                    left, right = right, left
                left, right = self._merged(left) if len(right) > 1 or not _is_table(right) else left, self._table(right)
            case _:
                assert_never(operation)
        return _possible(
            (self.program.all_of([here, there]), _combined(operation, a, b)) for here, a in left for there, b in right
        )

    def _quotient(self, dividend: tuple[Linear, Linear | None], divisor: tuple[Linear, Linear | None]) -> Pieces:
        """A column whose product with the divisor is the dividend. That is linear in the divisor's binary digits."""
        (here, a), (there, b), program = dividend, divisor, self.program
        both = program.all_of([here, there])
        if a is None or b is None or not b.terms or b.grain == 0:
            return [(both, _combined("/", a, b))]
        if b.grain is None or isinstance(b.constant, float):
            raise beyond_a_program("a quotient by a real number")
        low, high = (Fraction(end) for end in program.extent(b))
        first = b.constant + b.grain * math.ceil((low - b.constant) / b.grain)
        if first < 0 or high < (least := first or b.grain):
            raise beyond_a_program("a quotient by a term that may be negative")
        defined = both if first else program.all_of([both, ONE - program.negative(b, True)])
        ends = [end / float(by) * (1 + rounding.SUM) for end in program.extent(a) for by in (least, high)]
        quotient = program.column(min(0, *ends), max(0, *ends))
        places = [b.grain * 2**power for power in range(math.floor((high - first) / b.grain).bit_length())][::-1]
        digits = [(program.flag(), place) for place in places]
        program.bound(total(flag * place for flag, place in digits) + Linear.of(first) - b, 0, 0)
        product = total([quotient * first, *(program.gate(flag, quotient) * place for flag, place in digits)])
        program.bound(product - program.gate(defined, a), 0, 0)
        return [(defined, quotient), (both - defined, None)]

    def _few(self, left: Pieces, right: Pieces) -> tuple[Pieces, Pieces]:
        apart = min(len(left), len(right)) == 1 or (
            len(left) * len(right) <= tuning.MILP_PAIRS and not _is_table(left + right)
        )
        return (left, right) if apart else (self._merged(left), self._merged(right))

    def _merged(self, value: Pieces) -> Pieces:
        absent = missing(value)
        return _possible([(ONE - absent, self.flat(value)), (absent, None)])

    def _options(self, value: Pieces) -> float:
        return sum(len(self._steps(part)) if part is not None else 1 for _, part in value)

    def _steps(self, part: Linear) -> range:
        """The multiples of the grain that the columns can add up to."""
        if part.terms and part.grain is None:
            return range(tuning.MILP_OPTIONS + 1)
        if not part.terms or not part.grain:
            return range(1)
        low, high = self.program.extent(Linear(part.terms, 0, part.grain, part.size))
        first = math.ceil(Fraction(low) / part.grain)
        return range(first, min(math.floor(Fraction(high) / part.grain), first + tuning.MILP_OPTIONS) + 1)

    def _table(self, value: Pieces) -> Pieces:
        """The same value in constant pieces, by which another can be multiplied."""
        if self._options(value) > tuning.MILP_OPTIONS:
            raise beyond_a_program("a product of two terms with many values")
        table: Pieces = []
        for literal, part in value:
            if part is None or not part.terms or not part.grain:
                table.append((literal, part))
                continue
            numbers = [part.constant + part.grain * step for step in self._steps(part)]
            flags = self.program.one_of(len(numbers))
            self.program.bound(total(flag * n for flag, n in zip(flags, numbers, strict=True)) - part, 0, 0)
            table += [(self.program.all_of([literal, f]), Linear.of(n)) for f, n in zip(flags, numbers, strict=True)]
        return table

    def _floor(self, value: Pieces) -> Pieces:
        def floor(part: Linear) -> Linear:
            if not part.terms or part.grain == 0:
                return Linear.of(math.floor(part.constant))
            low, high = self.program.extent(part)
            whole = self.program.column(math.floor(low), math.floor(high), whole=True)
            gap = 1 / math.lcm(part.grain.denominator, Fraction(part.constant).denominator) if part.grain else 0
            self.program.bound(part - whole + ONE, 1, 2 - gap)
            return whole

        return [(literal, None if part is None else floor(part)) for literal, part in value]


def _combined(operation: str, left: Linear | None, right: Linear | None) -> Linear | None:
    if left is None or right is None:
        return None
    if operation in ("+", "-"):
        return left + right if operation == "+" else left - right
    if operation == "*":
        return left * right.constant
    # A guard keeps a zero divisor from being read.
    return left * (1 / Fraction(right.constant)) if right.constant else None


def _is_table(value: Pieces) -> bool:
    return all(part is None or not part.terms for _, part in value)


def _possible(pieces: Iterable[tuple[Linear, Linear | None]]) -> Pieces:
    return [piece for piece in pieces if not is_false(piece[0])]
