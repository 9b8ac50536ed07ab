"""Symbolic values, with the operations of `formula/values.py`.

A value with few possibilities is a table of `Cases`, so that reasoning about it is propositional and
constants fold. Any other is a `Real`.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import assert_never

from cfcheck.formula.domains import Domain, decimal
from cfcheck.formula.operators import EXACTLY, Binary, Exact, Unary
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.values import RELATIONS
from cfcheck.runtime import tuning
from cfcheck.search.inputs import rounding_edge
from cfcheck.search.smt.script import FALSE, TRUE, Script, negated, numeral

# Each possible value with the formula under which it is taken. Exactly one holds, and None is `missing`.
Cases = dict[Exact | None, str]


def _pattern(operation: Unary | Binary) -> str:
    match operation:
        case "+" | "-" | "*" | "/":
            return f"({operation} {{0}} {{1}})"
        case "min" | "max":
            return f"(ite ({'<=' if operation == 'min' else '>='} {{0}} {{1}}) {{0}} {{1}})"
        case "negate":
            return "(- {0})"
        case "abs":
            return "(ite (>= {0} 0.0) {0} (- {0}))"
        case "floor":
            return "(to_real (to_int {0}))"
    assert_never(operation)


@dataclass(frozen=True)
class Real:
    """`text` means nothing where `missing` holds. Where they are known, the value is one of `options`, and
    lies on the steps of `domain`. A real feature's own value `is_feature`."""

    text: str
    missing: str = FALSE
    options: frozenset[Exact] | None = None
    domain: Domain | None = None
    is_feature: bool = False


Symbolic = Cases | Real


def constant(value: Exact | None) -> Cases:
    return {value if value is None or value.denominator > 1 else value.numerator: TRUE}


def of_formula(formula: str) -> Cases:
    return {value: case for value, case in ((0, negated(formula)), (1, formula)) if case != FALSE}


def missing(value: Symbolic) -> str:
    return value.missing if isinstance(value, Real) else value.get(None, FALSE)


def sole(value: Symbolic) -> Exact | None:
    """The number, if the value is a constant."""
    return next(iter(value)) if isinstance(value, dict) and len(value) == 1 else None


class Algebra:
    def __init__(self, script: Script) -> None:
        self.script = script

    def real(self, value: Symbolic) -> Real:
        if isinstance(value, Real):
            return value
        present = {number: case for number, case in value.items() if number is not None}
        text = self.table([(case, numeral(number)) for number, case in present.items()])
        return Real(text, missing(value), frozenset(present))

    def table(self, rows: Sequence[tuple[str, str]]) -> str:
        """The number of the row whose formula holds."""
        text = rows[-1][1] if rows else "0.0"
        for case, number in reversed(rows[:-1]):
            text = self.script.choose("Real", case, number, text)
        return text

    def truth(self, value: Symbolic) -> str:
        return value.get(1, FALSE) if isinstance(value, dict) else self.compare("=", value, constant(1))

    def compare(self, relation: str, left: Symbolic, right: Symbolic) -> str:
        script = self.script
        if isinstance(left, dict) and isinstance(right, dict):
            if relation == "=":
                return script.any_of([script.all_of([case, right[a]]) for a, case in left.items() if a in right])
            if len(left) * len(right) <= tuning.SMT_OPTIONS:
                holds = RELATIONS[relation]
                return script.any_of(
                    script.all_of([case, script.any_of(c for b, c in right.items() if b is not None and holds(a, b))])
                    for a, case in left.items()
                    if a is not None
                )
        a, b = self.real(left), self.real(right)
        atom = script.define("Bool", f"({relation} {a.text} {b.text})")
        present = script.all_of([negated(a.missing), negated(b.missing), atom])
        return script.any_of([present, script.all_of([a.missing, b.missing])]) if relation == "=" else present

    def choose(self, condition: str, then: Symbolic, otherwise: Symbolic) -> Symbolic:
        script = self.script
        if condition in (TRUE, FALSE):
            return then if condition == TRUE else otherwise
        if isinstance(then, dict) and isinstance(otherwise, dict) and len(both := then | otherwise) <= tuning.SMT_PAIRS:
            return {v: script.choose("Bool", condition, then.get(v, FALSE), otherwise.get(v, FALSE)) for v in both}
        a, b = self.real(then), self.real(otherwise)
        options = None if a.options is None or b.options is None else _few(a.options | b.options)
        text = script.choose("Real", condition, a.text, b.text)
        return Real(text, script.choose("Bool", condition, a.missing, b.missing), options)

    def constant(self, value: Fraction, like: Symbolic) -> Symbolic:
        return constant(value)

    def transform(self, operation: Unary, value: Symbolic) -> Symbolic:
        exactly = partial(EXACTLY.transform, operation)
        if isinstance(value, dict):
            return self._gathered((exactly(number), case) for number, case in value.items())
        options = None if value.options is None else _few(map(exactly, value.options))
        return Real(self.script.define("Real", _pattern(operation).format(value.text)), value.missing, options)

    def combine(self, operation: Binary, left: Symbolic, right: Symbolic) -> Symbolic:
        script, exactly, pattern = self.script, partial(EXACTLY.combine, operation), _pattern(operation)
        if isinstance(left, dict) and isinstance(right, dict) and len(left) * len(right) <= tuning.SMT_PAIRS:
            return self._gathered(
                (exactly(x, y), script.all_of([p, q]))
                for x, p in left.items()
                for y, q in right.items()
                if left is not right or x == y
            )
        a, b = self.real(left), self.real(right)
        options = None
        if a.options is not None and b.options is not None and len(a.options) * len(b.options) <= tuning.SMT_OPTIONS:
            options = _few(exactly(x, y) for x in a.options for y in b.options)
        many = range(tuning.SMT_OPTIONS + 1)
        if operation == "*" and len(a.options or many) < len(b.options or many):
            a, b, right = b, a, left
        if operation in ("*", "/") and b.options is not None:
            # Splitting on the operand with few values keeps the arithmetic linear, and so decidable.
            rows = [
                (self.compare("=", right, constant(y)), pattern.format(numeral(y) if a == b else a.text, numeral(y)))
                for y in sorted(b.options)
                if y or operation == "*"
            ]
            text = self.table([(case, script.define("Real", number)) for case, number in rows])
        else:
            text = script.define("Real", pattern.format(a.text, b.text))
        return Real(text, script.any_of([a.missing, b.missing]), options)

    def at_most(self, value: Symbolic, threshold: float) -> str:
        """Whether the value's code, which is the nearest float, is no more than the threshold."""
        if isinstance(value, dict):
            return self.script.any_of(c for v, c in value.items() if v is not None and nearest_float(v) <= threshold)
        if value.domain is not None:
            below = len(value.domain.between(-math.inf, threshold))
            if below in (0, value.domain.size):
                return negated(value.missing) if below else FALSE
            return self.compare("<=", value, constant(number_at(value.domain, below - 1)))
        if (edge := rounding_edge(threshold)) is None:
            return negated(value.missing) if threshold > 0 else FALSE
        # A real feature is given to a model as it is, so no number rounds down to the threshold.
        relation, bound = ("<=", decimal(threshold)) if value.is_feature else edge
        return self.compare(relation, value, constant(bound))

    def _gathered(self, cases: Iterable[tuple[Exact | None, str]]) -> Cases:
        by_value = defaultdict(list)
        for value, case in cases:
            by_value[value].append(case)
        if len(by_value) == 1:
            return constant(next(iter(by_value)))
        return {value: self.script.any_of(ways) for value, ways in by_value.items()}


def number_at(domain: Domain, position: int) -> Exact:
    return next(iter(constant(domain.first + domain.step * position)))  # type: ignore[return-value]


def _few(values: Iterable[Exact | None]) -> frozenset[Exact] | None:
    options = frozenset(value for value in values if value is not None)
    return options if len(options) <= tuning.SMT_OPTIONS else None
