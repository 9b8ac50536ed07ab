"""`P`, `share`, `mean` and `median`, of a group or of each point alone."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import TypeVar

import numpy as np

from cfcheck.evaluate import drawing
from cfcheck.evaluate.judge import Judge
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Index
from cfcheck.formula.estimates import Estimates, TooClose
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import TRUE, Alone, Average, Call, Chance, Observe, Term, Trait, Would
from cfcheck.formula.values import Numbers, Values
from cfcheck.model.groups import Listed, Population, stretches
from cfcheck.runtime import trace, tuning
from cfcheck.runtime.errors import Declined, InputError
from cfcheck.weigh import effort

Answer = TypeVar("Answer")


def without_listing(formula: Term, group: Population, judge: Judge, ask: Callable[[], Answer]) -> Answer | None:
    """What `ask` finds about the formula's truth, or None if listing the members is the better way."""
    if isinstance(group, Listed):
        return None
    features = judge.depends_on(formula)
    # Listing the members is what the engine `grid` does.
    allowed = trace.allowed()
    if not group.lists_all(features) or (allowed and "grid" not in allowed):
        return ask()
    if allowed:
        return _described(group, features, 0, ask)
    return _described(
        group, features, tuning.LISTED_WITH_ARROWS if formula.has(Trait.MODAL) else tuning.LISTED_FOR_TRUTH, ask
    )


def _described(group: Population, features: frozenset[int], few: float, ask: Callable[[], Answer]) -> Answer | None:
    """The answer from the group's description, or None if listing its members is the better way."""
    size = group.size(features)
    try:
        return ask() if size > few else None
    except Declined:
        if size > tuning.LISTED_AS_LAST_RESORT:
            raise
        effort.require(worlds=size)
        return None


def some_member(group: Population, judge: Judge) -> Points:
    with trace.aside():
        member = group.find(TRUE, judge)
    if member is None:
        raise InputError("the group is empty")
    return member


def moves_by(statistic: Term, arrow: Would) -> bool:
    """Whether this is a statistic of the arrow's counterparts."""
    first = statistic.children[0] if isinstance(statistic, Chance | Average) else None
    return isinstance(first, Would) and first.antecedent is arrow.antecedent


def at_each(term: Chance | Average, frame: Frame, judge: Judge) -> Values:
    if isinstance(term, Average):
        return _average(term.kind, *_observed(term.path, frame, Rationals.full(len(frame), 1), judge), len(frame))
    joint = drawing.chances(_both(term.given, term.body), frame, judge)
    return joint if term.given is TRUE else _ratio(joint, drawing.chances(term.given, frame, judge))


def at_group(term: Chance | Average, group: Population, judge: Judge) -> Values:
    group.require_weights()
    if isinstance(term, Chance):
        given, joint = _weights(group, [term.given, _both(term.given, term.body)], judge)
        if term.given is TRUE and not ops.codes(given)[0]:
            some_member(group, judge)
            raise InputError("the group has no weight, so it has no probabilities")
        return _ratio(joint, given)
    weights, values = _distribution(term.path, group, judge)
    return _average(term.kind, np.zeros(len(weights), dtype=np.intp), weights, values, 1)


def _distribution(path: Term, group: Population, judge: Judge) -> tuple[Rationals, Numbers]:
    features = judge.depends_on(path)
    if described := _described(group, features, tuning.LISTED_FOR_WEIGHT, lambda: group.observed(path, TRUE, judge)):
        return described
    sample = group.sample(features, judge)
    sample = sample.take(np.flatnonzero(sample.weights.num))
    parts = [
        _observed(path, Frame(sample.points.take(part)), sample.weights.take(np.r_[part]), judge)
        for part in stretches(len(sample))
    ]
    if not parts:
        some_member(group, judge)
        raise InputError("the group has no weight, so it has no average")
    return Rationals.concatenate([part[1] for part in parts]), ops.numbers(ops.concatenate([part[2] for part in parts]))


def _weights(group: Population, formulas: list[Term], judge: Judge) -> list[Numbers]:
    """All by one method, since two methods need not use one scale."""
    features = frozenset[int]().union(*map(judge.depends_on, formulas))
    if described := _described(
        group, features, tuning.LISTED_FOR_WEIGHT, lambda: [group.weight(f, judge) for f in formulas]
    ):
        return described
    sample = group.sample(features, judge)
    return [sample.weight(formula, judge) for formula in formulas]


def _both(given: Term, body: Term) -> Term:
    """The conjunction, with an arrow that both share drawn once."""
    match given, body:
        case Would(first, condition, closeness), Would(second, outcome) if first is second:
            if closeness == body.closeness:
                return Would(first, _both(condition, outcome), closeness)
    return build.conjunction([given, body])


def _ratio(part: Numbers, whole: Numbers) -> Numbers:
    # An exact zero stays exact even among blurred chances, so the blur must not widen this test.
    empty = whole.num == 0 if isinstance(whole, Rationals) else ops.compare("=", whole, np.zeros(len(whole)))
    if empty.any():
        raise InputError("this is conditioned on something of weight 0")
    return (
        part / whole if isinstance(part, Rationals) and isinstance(whole, Rationals) else ops.combine("/", part, whole)
    )


def _observed(path: Term, frame: Frame, weights: Rationals, judge: Judge) -> tuple[Index, Rationals, Numbers]:
    """The weighted values at the end of the path, each with the point of the frame that it comes from."""
    owner = np.arange(len(frame))
    frame = frame.alone()
    while isinstance(path, Would):
        found = drawing.drawn(path, frame, judge)
        owner, weights = owner[found.source], weights.take(found.source) * found.chances
        frame, path = frame.step(found.points, found.source), path.consequent
    assert isinstance(path, Observe)
    weighed = np.flatnonzero(weights.num != 0)
    index, chances, values = drawing.observations(path, frame.take(weighed), judge)
    return owner[weighed[index]], weights.take(weighed[index]) * chances, ops.numbers(values)


def _average(kind: str, owner: Index, weights: Rationals, values: Numbers, owners: int) -> Values:
    whole = weights.totals(owner, owners)
    if (whole.num == 0).any():
        raise InputError("this is conditioned on something of weight 0")
    if isinstance(values, Estimates):
        if kind == "median":
            raise TooClose
        return _ratio(ops.totals(ops.combine("*", weights, values), owner, owners), whole)
    if kind == "mean" and values.den.all():
        products = weights * values
        return _ratio(ops.total(products) if owners == 1 else products.totals(owner, owners), whole)
    order = np.argsort(owner, kind="stable")
    groups = np.split(order, np.cumsum(np.bincount(owner, minlength=owners))[:-1])
    one = median if kind == "median" else _mean
    return ops.concatenate([one(weights.take(index), values.take(index)) for index in groups])


def _mean(weights: Rationals, values: Rationals) -> Rationals:
    """The mean of values of which some may be missing or infinite, and then decide it."""
    odd = np.unique(np.sign(values.num[values.dens == 0]).astype(np.int64))
    if len(odd):
        return Rationals(odd if len(odd) == 1 else np.zeros(1, dtype=np.int64), np.zeros(1, dtype=np.int64))
    return Rationals.of([(weights * values).total() / weights.total()], max(weights.blur, values.blur))


def median(weights: Rationals, values: Rationals) -> Rationals:
    """The value that halves the weight, or the midpoint of the two that do."""
    if values.missing.any():
        return Rationals.of([None])
    order = np.argsort(values.num) if len(values.den) == 1 else np.array(values.tolist(), dtype=object).argsort()
    half = Rationals.of([weights.total() / 2], weights.blur)
    below = weights.totals(np.argsort(order), len(order))
    side = Rationals(np.cumsum(below.num.astype(object)), below.den).order(half) if len(below.den) == 1 else None
    if side is None:
        side = Rationals.of(np.cumsum(np.array(below.tolist(), dtype=object)).tolist()).order(half)
    low, high = (
        values.take(order[[min(int(count), len(order) - 1)]]) for count in ((side < 0).sum(), (side <= 0).sum())
    )
    return (low + high) * Rationals.of([Fraction(1, 2)])


def is_statistic(term: Term) -> bool:
    return isinstance(term, Chance | Average) or (isinstance(term, Call) and term.of_group)


def is_of_group(term: Term) -> bool:
    """Whether the term has one value for a whole group, whichever member it is read at."""
    if is_statistic(term):
        return True
    if not term.has(Trait.PROBABILITY):
        return not term.reads and not term.has(Trait.MODAL | Trait.ROW)
    return not term.leaves_point and not isinstance(term, Alone) and all(map(is_of_group, term.children))
