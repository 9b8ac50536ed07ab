"""The range of a number over the models of some premises, in the logic of probability.

Connectives, `abs`, `min` and `max` cut the models into polytopes, on each of which the number is a ratio of two linear
sums. Z3 names a model beyond the best value so far, and an exact linear program finds the best value on that model's
polytope. There are finitely many, and the search ends when Z3 proves that no model is left beyond. So each end is both
proved and approached. A product is linear too if the premises fix one of its factors. Any other is left to bisection.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache
from typing import NamedTuple, assert_never

from cfcheck.formula.bounds import Bounds
from cfcheck.formula.domains import BOOL
from cfcheck.formula.operators import Binary, Unary, apply
from cfcheck.formula.terms import FALSE, TRUE, And, Chance, Compare, Const, If, Math, Not, Or, Term, number
from cfcheck.formula.values import RELATIONS
from cfcheck.prove.premises import Proof, proof
from cfcheck.prove.probability import NO_SUCH_NUMBER, ProbabilityEncoding
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, Undecided
from cfcheck.weigh.linear import Constraint, LinearProgram

# Bisection stops at this width, and takes a number that passes `_FAR` to have no bound.
_WIDTH = Fraction(1, 2**20)
_FAR = 2**20
# Z3's own count of work for one question that bisection can do without, which is about a second.
_EFFORT = 3_000_000


def bounds(premises: Sequence[Term], subject: Term) -> Bounds | Proof:
    """If there is no model in which the subject has a value, the premises that rule them all out."""
    problem = ProbabilityEncoding(premises, subject)
    if problem.solution() is None:
        return proof(len(premises), lambda kept, _: problem.clash(kept, False))
    search = _Maximiser(problem)
    with clock.TimeLimit(clock.remaining() * 0.9):
        with clock.TimeLimit(clock.remaining() / 2):
            low, is_low_sharp = search.supremum(Math("negate", (problem.subject,)))
        high, is_high_sharp = search.supremum(problem.subject)
    return Bounds(-low, high, (is_low_sharp and is_high_sharp) or -low == high)


class _NotLinear(Exception):
    pass


# A coefficient for each of the problem's unknowns, and under the key `_ONE` a constant.
_Sum = dict[int, Fraction]
_ONE = -1
_UNIT: _Sum = {_ONE: Fraction(1)}


class _Quotient(NamedTuple):
    """`below` is positive in every model of the polytope."""

    above: _Sum
    below: _Sum


class _Maximiser:
    def __init__(self, problem: ProbabilityEncoding) -> None:
        self._problem = problem
        self._fixed: dict[frozenset[tuple[int, Fraction]], bool] = {}
        self._axioms = [Constraint(dict.fromkeys(range(problem.worlds), 1), "=", 1)]
        for flows, weights in problem.balances:
            self._axioms.append(Constraint(dict.fromkeys(flows, 1) | dict.fromkeys(weights, -1), "="))
        # The constant is one more unknown, which is pinned to 1.
        self._one = len(problem.unknowns)
        self._axioms.append(Constraint({self._one: 1}, "=", 1))

    def supremum(self, subject: Term) -> tuple[Fraction | float, bool]:
        """An upper bound, and whether it is the least."""
        try:
            return self._by_polytopes(subject), True
        except _NotLinear:
            return self._by_bisection(subject)

    def _by_polytopes(self, subject: Term) -> Fraction | float:
        best: Fraction | float = -math.inf
        beyond: Term = TRUE
        while best < math.inf and (point := self._problem.solution(beyond)) is not None:
            polytope = _Polytope(self._problem, point, self._is_zero)
            for premise in self._problem.premises:
                polytope.keep(premise)
            above, below = map(self._numbered, polytope.number(subject))
            faces = [Constraint(self._numbered(face), ">=") for face in polytope.faces if face]
            # The polytope holds the point, so closing its strict faces adds only limits of its models.
            found = LinearProgram([*self._axioms, *faces]).greatest(above, None if below == {self._one: 1} else below)
            if found is None or found.value <= best:
                raise Undecided("the solver's model did not survive an exact replay")
            best = found.value
            beyond = Compare(">", subject, number(best)) if isinstance(best, Fraction) else FALSE
        return best

    def _numbered(self, total: _Sum) -> _Sum:
        return {self._one if unknown == _ONE else unknown: factor for unknown, factor in total.items()}

    def _is_zero(self, total: _Sum) -> bool:
        """Whether the sum is proved to be 0 in every model."""
        key = frozenset(total.items())
        if key not in self._fixed:
            varying = {unknown: factor for unknown, factor in total.items() if unknown != _ONE}
            self._fixed[key] = self._problem.fixes(varying, -total.get(_ONE, Fraction(0)), _EFFORT)
        return self._fixed[key]

    def _by_bisection(self, subject: Term) -> tuple[Fraction | float, bool]:
        @cache
        def some_model(relation: str, bound: Fraction) -> bool:
            return self._problem.solution(Compare(relation, subject, number(bound)), _EFFORT) is not None

        # No model is above `high`, and once `low` is settled some model is above it.
        high = Fraction(1)
        while some_model(">", high):
            if (high := 2 * high) > _FAR:
                return math.inf, False
        low = Fraction(-1)
        with suppress(Undecided):
            while not some_model(">", low) and low > -_FAR:
                high, low = low, 2 * low
            while high - low > _WIDTH:
                middle = (low + high) / 2
                low, high = (middle, high) if some_model(">", middle) else (low, middle)
            # A supremum that is rational is nearly always the simplest number that is left.
            simplest = _simplest(low, high)
            if not some_model(">", simplest):
                high = simplest
                if some_model("=", simplest):
                    return simplest, True
        return Fraction(math.ceil(high * 10**6), 10**6), False


class _Polytope:
    """The models around a point in which every choice goes as it does there. Each of the `faces` is at least 0."""

    def __init__(self, problem: ProbabilityEncoding, point: list[Fraction], is_zero: Callable[[_Sum], bool]) -> None:
        if not all(isinstance(value, Fraction) for value in point):
            raise _NotLinear
        # The last value is the one that `_ONE` finds.
        self._problem, self._point, self._is_zero = problem, [*point, Fraction(1)], is_zero
        self.faces: list[_Sum] = []
        self.keep, self.number = cache(self._truth), cache(self._number)

    def _truth(self, formula: Term) -> bool:
        """The formula's truth at the point, which it is made to keep on the whole polytope."""
        match formula:
            case Not(body):
                return not self.keep(body)
            case And(terms) | Or(terms):
                return (all if isinstance(formula, And) else any)([self.keep(part) for part in terms])
            case If(condition, then, otherwise):
                return (self.keep(otherwise), self.keep(then))[self.keep(condition)]
            case Compare(_, left, right) if left.sort == BOOL:
                return self.keep(left) == self.keep(right)
            case Compare(relation, left, right):
                gap = self.combine("-", self.number(left), self.number(right)).above
                truth = bool(RELATIONS[relation](self._at(gap), 0))
                if relation != "=":
                    self.faces.append(_scaled(gap, 1 if truth == (relation in (">", ">=")) else -1))
                elif self._side(gap) > 0 and truth:
                    self.faces.append(_scaled(gap, -1))
                return truth
        return formula is TRUE

    def _number(self, term: Term) -> _Quotient:
        match term:
            case Const(Fraction() as value):
                return _Quotient({_ONE: value}, _UNIT)
            case Chance(body, given):
                return _Quotient(self._weight(And((given, body))), _UNIT if given is TRUE else self._weight(given))
            case If(condition, then, otherwise):
                return (self.number(otherwise), self.number(then))[self.keep(condition)]
        assert isinstance(term, Math)
        return apply(term.operation, list(map(self.number, term.terms)), self)

    def constant(self, value: Fraction, like: _Quotient) -> _Quotient:
        return _Quotient({_ONE: value}, _UNIT)

    def transform(self, operation: Unary, value: _Quotient) -> _Quotient:
        match operation:
            case "negate" | "abs":
                return _Quotient(
                    _scaled(value.above, -1 if operation == "negate" else self._side(value.above)), value.below
                )
            case "floor":
                raise InputError(NO_SUCH_NUMBER)
        assert_never(operation)

    def combine(self, operation: Binary, left: _Quotient, right: _Quotient) -> _Quotient:
        try:
            return self._linear(operation, left, right)
        except _NotLinear:
            return self._linear(operation, self._settled(left), self._settled(right))

    def _settled(self, ratio: _Quotient) -> _Quotient:
        """A constant if the premises fix the ratio, as they may without fixing either of its parts."""
        value = self._at(ratio.above) / self._at(ratio.below)
        return _Quotient({_ONE: value}, _UNIT) if self._pins(ratio.above, _scaled(ratio.below, value)) else ratio

    def _pins(self, one: _Sum, other: _Sum) -> bool:
        """Whether two sums that are equal at the point are equal in every model. The polytope then keeps them so."""
        gap = _added(one, _scaled(other, -1))
        if gap and not self._is_zero(gap):
            return False
        self.faces += [gap, _scaled(gap, -1)]
        return True

    def _linear(self, operation: Binary, left: _Quotient, right: _Quotient) -> _Quotient:
        match operation:
            case "*" if left.below == right.above:  # As in `P(b | a) * P(a)`.
                return _Quotient(left.above, right.below)
            case "*" if left.above == right.below:
                return _Quotient(right.above, left.below)
            case "*":
                return _Quotient(self._product(left.above, right.above), self._product(left.below, right.below))
            case "+" | "-":
                first, second = self._numerators(left, right)
                below = left.below if left.below == right.below else self._product(left.below, right.below)
                return _Quotient(_added(first, _scaled(second, 1 if operation == "+" else -1)), below)
            case "/":
                first, second = self._numerators(left, right)
                side = self._side(second)
                return _Quotient(_scaled(first, side), _scaled(second, side))
            case "min" | "max":
                is_left_greater = self._side(self._linear("-", left, right).above) > 0
                return left if is_left_greater == (operation == "max") else right
        assert_never(operation)

    def _numerators(self, left: _Quotient, right: _Quotient) -> tuple[_Sum, _Sum]:
        """Over one denominator."""
        if left.below == right.below:
            return left.above, right.above
        return self._product(left.above, right.below), self._product(right.above, left.below)

    def _product(self, one: _Sum, other: _Sum) -> _Sum:
        for factor, rest in sorted([(one, other), (other, one)], key=lambda pair: pair[0].keys() - {_ONE} != set()):
            if self._pins(factor, {_ONE: (value := self._at(factor))}):
                return _scaled(rest, value)
        raise _NotLinear

    def _side(self, total: _Sum) -> int:
        """The sum's sign at the point, counting 0 as positive. The polytope keeps to that side."""
        side = 1 if self._at(total) >= 0 else -1
        self.faces.append(_scaled(total, side))
        return side

    def _weight(self, event: Term) -> _Sum:
        return dict.fromkeys(self._problem.summands(event), Fraction(1))

    def _at(self, total: _Sum) -> Fraction:
        return Fraction(sum(factor * self._point[unknown] for unknown, factor in total.items()))


def _scaled(total: _Sum, factor: Fraction | int) -> _Sum:
    return {unknown: factor * own for unknown, own in total.items()}


def _added(one: _Sum, other: _Sum) -> _Sum:
    return {
        unknown: total for unknown in one | other if (total := one.get(unknown, 0) + other.get(unknown, Fraction(0)))
    }


def _simplest(low: Fraction, high: Fraction) -> Fraction:
    """The fraction with the least denominator from `low` to `high`, by continued fractions."""
    if (whole := math.ceil(low)) <= high:
        return Fraction(whole)
    return whole - 1 + 1 / _simplest(1 / (high - whole + 1), 1 / (low - whole + 1))
