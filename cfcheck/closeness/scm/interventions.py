"""The interventions that an antecedent stands for, after Briggs (2012).

They are grouped by the features that they set, so that `income > old(income)` is one family with a condition
and not a list as long as the domain.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce

from cfcheck.closeness.scm.model import CausalModel
from cfcheck.formula import build
from cfcheck.formula.domains import BOOL, Grid
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.rewrite import mentioned, simplify, spelled_out, substitute, subterms
from cfcheck.formula.terms import (
    FALSE,
    TRUE,
    And,
    Compare,
    Const,
    If,
    Keep,
    Modal,
    Not,
    Old,
    Or,
    Predict,
    Rule,
    Term,
    Var,
)
from cfcheck.formula.values import MIRRORED
from cfcheck.runtime import clock
from cfcheck.runtime.errors import Declined, InputError
from cfcheck.search.extras import missable
from cfcheck.weigh.circuit import Input, literal_settings

MOST_FAMILIES = 4096

# For each set of features, the condition on their new values.
_Shapes = dict[frozenset[int], Term]


@dataclass(frozen=True, eq=False)
class Family:
    """Sets each feature of `fixed` to its term, and each of `free` to any value that meets the condition.

    In the terms, a feature stands for its new value, and `old` for the world that is left.
    """

    fixed: dict[int, Term]
    free: tuple[Input, ...]
    condition: Term

    @property
    def size(self) -> int:
        return math.prod(map(len, self.free))

    def members(self) -> Iterator[Family]:
        """The same interventions, with nothing left free."""
        for values in literal_settings(self.free):
            if (condition := _assuming(self.condition, values)) is not FALSE:
                yield Family(self.fixed | values, (), condition)


def families(antecedent: Term, model: CausalModel, strays: frozenset[int]) -> list[Family]:
    """No two share an intervention. A feature in `strays` may also keep a value that its domain lacks."""
    for part in subterms(antecedent, lambda part: isinstance(part, Old)):
        if isinstance(part, Predict | Rule):
            raise InputError(
                f"under an SCM an antecedent sets features, and `{part.name}` is a classifier",
                hint="name the features to set, or ask `using` a norm",
            )
        if isinstance(part, Modal):
            raise InputError("under an SCM an antecedent sets features, so it holds no arrow, group or analysis")
    shapes = _shapes(antecedent, True).items()
    found = (f for shape, condition in shapes for f in _families(shape, simplify(condition), model, strays))
    return [family for family in found if family.condition is not FALSE and family.size]


def _shapes(term: Term, value: bool) -> _Shapes:
    term, value = build.by_cases(term, value)
    match term:
        case And(terms) | Or(terms):
            return reduce(_both if isinstance(term, And) else _either, (_shapes(part, True) for part in terms))
        case Keep():
            return _shapes(spelled_out(term), value)
        case Compare("=", left, right) if left.sort == BOOL and If in (type(left), type(right)):
            return _shapes(If(left, right, Not(right)), value)
    condition = term if value else build.negation(term)
    return {} if condition is FALSE else {mentioned(term): condition}


def _both(left: _Shapes, right: _Shapes) -> _Shapes:
    """The consistent unions."""
    return _united((a | b, build.conjunction([left[a], right[b]])) for a in left for b in right)


def _either(left: _Shapes, right: _Shapes) -> _Shapes:
    # A union that sets no more than one of its sides is already among that side's interventions.
    unions = ((a | b, build.conjunction([left[a], right[b]])) for a in left for b in right if a - b and b - a)
    return _united(itertools.chain(left.items(), right.items(), unions))


def _united(shapes: Iterator[tuple[frozenset[int], Term]]) -> _Shapes:
    united: _Shapes = {}
    for features, condition in shapes:
        clock.check()
        united[features] = build.disjunction([united.get(features, FALSE), condition])
        if len(united) > MOST_FAMILIES:
            raise Declined(f"this antecedent sets more than {MOST_FAMILIES:,} different sets of features")
    return united


def _families(shape: frozenset[int], condition: Term, model: CausalModel, strays: frozenset[int]) -> Iterator[Family]:
    space = model.space
    features = [space.features[index] for index in sorted(shape)]
    condition = build.conjunction([condition, *(model.listed[index] for index in shape & model.listed.keys())])
    fixed = {f.index: value for f in features if (value := _only_value(condition, f)) is not None}
    exists = [_is_value(value, space.features[index], strays) for index, value in fixed.items()]
    free = [feature for feature in features if feature.index not in fixed]
    odd = [feature for feature in free if feature.index in strays or feature.index in missable(condition)]
    for count in range(len(odd) + 1):
        for outside in itertools.combinations(odd, count):
            for picked in itertools.product(*(_outside_values(condition, feature) for feature in outside)):
                values = fixed | {feature.index: value for feature, (value, _) in zip(outside, picked, strict=True)}
                whole = build.conjunction([*(guard for _, guard in picked), _assuming(condition, values), *exists])
                yield Family(values, tuple(_candidates(condition, f) for f in free if f not in outside), whole)


def _assuming(condition: Term, values: dict[int, Term]) -> Term:
    return simplify(And((substitute(condition, values),)))


def _tests(condition: Term, feature: Var) -> Iterator[tuple[str, Term]]:
    """The conjuncts that compare the feature with something that no intervention changes."""
    for part in build.conjuncts(condition):
        match part:
            case Compare(relation, left, right) if left is feature and not right.reads:
                yield relation, right
            case Compare(relation, left, right) if right is feature and not left.reads:
                yield MIRRORED[relation], left
            case _ if feature in (part, getattr(part, "body", None)) and isinstance(part, Var | Not):
                yield "=", TRUE if part is feature else FALSE


def _only_value(condition: Term, feature: Var) -> Term | None:
    return next((value for relation, value in _tests(condition, feature) if relation == "="), None)


def _is_value(value: Term, feature: Var, strays: frozenset[int]) -> Term:
    """That the feature can take this value: one of its domain, its own, or a literal `missing`."""
    own = Compare("=", value, Old(feature)) if feature.index in strays else FALSE
    if value is Old(feature) or (isinstance(value, Const) and value.value is None):
        return TRUE
    match value, feature.domain:
        case Const(Fraction() as amount), Grid(first=first, high=high, step=step):
            if first <= amount <= high and not (amount - first) % step:
                return TRUE
    if value.sort == BOOL and build.is_two_valued(value):
        return TRUE
    present = build.negation(Compare("=", value, Const(None, value.sort)))
    return simplify(
        build.disjunction([build.on_steps(value, feature.domain) if isinstance(feature.domain, Grid) else present, own])
    )


def _outside_values(condition: Term, feature: Var) -> list[tuple[Term, Term]]:
    """The values that a feature can take besides those of its domain, each with when it can."""
    absent = Const(None, feature.sort)
    was_absent = Compare("=", Old(feature), absent)
    off_grid = build.conjunction([Not(was_absent), build.negation(build.on_steps(Old(feature), feature.domain))])
    return [(Old(feature), off_grid), (absent, TRUE if feature.index in missable(condition) else was_absent)]


def _candidates(condition: Term, feature: Var) -> Input:
    """The feature's domain, cut down by comparisons with literals."""
    low, high = -math.inf, math.inf
    for relation, value in _tests(condition, feature):
        if isinstance(value, Const) and isinstance(value.value, Fraction):
            bound = nearest_float(value.value)
            low, high = (max(low, bound), high) if relation in (">", ">=") else (low, min(high, bound))
    return Input(feature, feature.domain.between(low, high))
