"""The exact sum of a product of terms over a whole space."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

from cfcheck.formula.domains import BOOL, NUMBER
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.rewrite import fault, simplify
from cfcheck.formula.terms import FALSE, TRUE, Compare, Math, Not, Term, Trait, Var, number
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import division_by_zero
from cfcheck.runtime.errors import InputError
from cfcheck.weigh.circuit import Circuit, Input
from cfcheck.weigh.eliminate import weight
from cfcheck.weigh.setting import occurs


def total(factors: Sequence[Term], features: Sequence[Var], judge: Valuation) -> Fraction:
    """The sum, over every assignment to `features`, of the product of `factors`, where a formula is 0 or 1.

    Each formula guards the later ones and all the numbers: what it rules out is never an error.
    """
    if any(factor.has(Trait.ROW) for factor in factors):
        raise InputError("a column that is not a feature has values only at the rows of its table")
    formulas = [simplify(factor) for factor in factors if factor.sort == BOOL]
    numbers = [simplify(factor) for factor in factors if factor.sort == NUMBER]
    require_no_fault(formulas, numbers, features)
    circuit = _circuit([*formulas, *(part for factor in numbers for part in _multiplied(factor))], features)
    found = weight(circuit, exact=True)
    assert isinstance(found, Rationals)
    return found.total() * math.prod(f.domain.size for f in features if f.index not in circuit.inputs)


def require_no_fault(
    formulas: Sequence[Term], weights: Sequence[Term], features: Sequence[Var], read: Term = TRUE
) -> None:
    """Each formula guards the later ones and the weights, and all of them guard the term `read`."""

    def can_hold(*conditions: Term) -> bool:
        return FALSE not in conditions and bool(occurs(_circuit(conditions, features))[0])

    for place, factor in enumerate([*formulas, *weights]):
        if can_hold(*formulas[:place], fault(factor)):
            raise division_by_zero()
    for factor in weights:
        if any(can_hold(_unfit(part)) for part in _multiplied(factor)) and can_hold(*formulas, _unfit(factor)):
            raise InputError("a weight is negative or missing at some world", hint="a measure is at least 0 everywhere")
    if can_hold(*formulas, fault(read)):
        raise division_by_zero()


def _circuit(factors: Sequence[Term], features: Sequence[Var]) -> Circuit:
    read = frozenset[int]().union(*(factor.reads for factor in factors))
    return Circuit({f.index: Input.evenly(f) for f in features if f.index in read}, factors=tuple(factors))


def _unfit(factor: Term) -> Term:
    return simplify(Not(Compare(">=", factor, number(0))))


def _multiplied(term: Term) -> Iterator[Term]:
    """The factors of a product, each of which may read few features."""
    match term:
        case Math("*", terms):
            for part in terms:
                yield from _multiplied(part)
        case Math("/", (dividend, *divisors)):
            yield from _multiplied(dividend)
            yield from (Math("/", (number(1), divisor)) for divisor in divisors)
        case _:
            yield term
