"""The room by which advice clears a model's boundary, so that it outlasts a retraining."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from cfcheck.evaluate.analysis import Site
from cfcheck.explain.letters.declared import declared
from cfcheck.explain.letters.reference import favoured
from cfcheck.explain.letters.scores import Gauge, with_conditions
from cfcheck.formula.terms import And, Term, Trait
from cfcheck.runtime.errors import InputError

# By default, advice clears the boundary by more than this share of those who meet the goal do.
_CLOSEST = 0.1


def default_margin(site: Site, goal: Term) -> Fraction:
    """It is at most half their median clearance, which matters where a model is sure of nearly everyone."""

    def margins() -> Iterator[Fraction]:
        for condition, gauge in _gauges(goal, rules=False) if declared(site.judge).rows else ():
            worlds, weights = favoured(site, condition)
            if len(worlds):
                clearances = gauge.clearance(site.seen_from_here(worlds), site.judge)
                near, usual = np.quantile(clearances, [_CLOSEST, 0.5], weights=weights, method="inverted_cdf")
                yield Fraction(f"{max(min(near, usual / 2), 0):.2g}")

    return site.judge.remembered(default_margin, goal, lambda: min(margins(), default=Fraction(0)))


def with_margin(goal: Term, margin: Fraction, *, rules: bool) -> Term:
    """The goal, with that much to spare in each condition on a trained model. With `rules`, a goal that reads no
    trained model has it to spare in each comparison."""
    if margin < 0:
        raise InputError("`margin` must not be negative")
    if not margin:
        return goal
    if not (gauges := dict(_gauges(goal, rules=rules))):
        raise InputError("this goal has no score or comparison to clear by a `margin`")
    return with_conditions(goal, lambda met, _: And((gauges[met].cleared_by(margin), met)) if met in gauges else met)


def _gauges(goal: Term, *, rules: bool) -> list[tuple[Term, Gauge]]:
    found = []

    def note(condition: Term, gauge: Gauge | None) -> Term:
        if gauge and gauge.term and (condition.has(Trait.TRAINED) or (rules and not goal.has(Trait.TRAINED))):
            found.append((condition, gauge))
        return condition

    with_conditions(goal, note)
    return found
