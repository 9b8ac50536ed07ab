"""Groups that are made from other groups."""

from __future__ import annotations

import numpy as np

from cfcheck.evaluate.judge import Judge
from cfcheck.formula import build
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.printer import term_text
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import TRUE, Alone, Chance, Not, Term, Trait, Would
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import Numbers
from cfcheck.model.groups import Listed, Population, Sample, truths
from cfcheck.runtime import tuning


def where(base: Population, condition: Term, judge: Judge) -> Population:
    """The members at which the condition, taken there alone, is true."""
    if isinstance(base, Listed):
        return Listed(base.noun, lambda judge: _kept(base.sample(None, judge), condition, judge), base)
    return Filtered(base, condition, judge)


def counterparts(base: Population, antecedent: Term, closeness: str, judge: Judge) -> Population:
    """Each member's weight moved to its counterparts."""
    moved = Moved(base, antecedent, closeness, judge)
    if isinstance(base, Listed) or (base.lists_all(None) and base.size(None) <= tuning.LISTED_WITH_ARROWS):
        return Listed("counterpart", lambda judge: moved.sample(None, judge), moved)
    return moved


class Moved(Population):
    description = "every counterpart"

    def __init__(self, base: Population, antecedent: Term, closeness: str, judge: Judge) -> None:
        self.base, self.antecedent, self.closeness, self._judge = base, antecedent, closeness, judge

    def require_weights(self) -> None:
        """A member with no counterpart has nowhere to put its weight, which the evaluator reports."""
        self._judge.statistic(Chance(self._then(TRUE), TRUE), self.base)

    def size(self, features: frozenset[int] | None) -> int:
        return self.base.size(None)

    def lists_all(self, features: frozenset[int] | None) -> bool:
        return self.base.lists_all(None)

    def sample(self, features: frozenset[int] | None, judge: Valuation) -> Sample:
        sample = self.base.sample(None, judge)
        found = self._judge.closeness(self.closeness).counterparts(self.antecedent, Frame(sample.points), judge)
        return Sample(found.points, sample.weights.take(found.source) * found.chances)

    def find(self, formula: Term, judge: Valuation) -> Points | None:
        nowhere = self._then(Not(alone(formula)))
        member = self.base.find(Not(nowhere), judge)
        if member is None:
            return None
        points = self._judge.closeness(self.closeness).decisive(nowhere, Frame(member), judge).points
        return points.take(np.flatnonzero(judge.truth(formula, Frame(points)))[:1])

    def weight(self, formula: Term, judge: Valuation) -> Numbers:
        return self.base.weight(self._then(formula), judge)

    def _then(self, consequent: Term) -> Would:
        return Would(self.antecedent, consequent, self.closeness)


class Filtered(Population):
    def __init__(self, base: Population, condition: Term, judge: Judge) -> None:
        self.base, self.condition, self._judge = base, condition, judge
        self._narrow = base.narrowed(condition)
        joint = "and" if isinstance(base, Filtered) else "where"
        self.description = f"{base.description} {joint} {term_text(condition, judge.declarations.names)}"

    def require_weights(self) -> None:
        self.base.require_weights()

    def narrowed(self, condition: Term) -> Population:
        return Filtered(self.base, build.conjunction([self.condition, condition]), self._judge)

    def size(self, features: frozenset[int] | None) -> int:
        return self._narrow.size(self._wider(features))

    def lists_all(self, features: frozenset[int] | None) -> bool:
        return self._narrow.lists_all(self._wider(features))

    def sample(self, features: frozenset[int] | None, judge: Valuation) -> Sample:
        return _kept(self._narrow.sample(self._wider(features), judge), self.condition, judge)

    def find(self, formula: Term, judge: Valuation) -> Points | None:
        return self.base.find(build.conjunction([self.condition, formula]), judge)

    def weight(self, formula: Term, judge: Valuation) -> Numbers:
        return self.base.weight(build.conjunction([alone(self.condition), formula]), judge)

    def observed(self, path: Term, condition: Term, judge: Valuation) -> tuple[Rationals, Numbers]:
        return self.base.observed(path, build.conjunction([alone(self.condition), condition]), judge)

    def count(self, formula: Term, judge: Valuation) -> int:
        return self.base.count(build.conjunction([self.condition, formula]), judge)

    def _wider(self, features: frozenset[int] | None) -> frozenset[int] | None:
        return None if features is None else features | self._judge.depends_on(self.condition)


def unfiltered(group: Population) -> tuple[Population, list[Term]]:
    """The group before any `where`, and the conditions in order."""
    conditions: list[Term] = []
    while isinstance(group, Filtered):
        conditions.insert(0, group.condition)
        group = group.base
    return group, conditions


def alone(term: Term) -> Term:
    return Alone(term) if term.has(Trait.MODAL) else term


def _kept(sample: Sample, condition: Term, judge: Valuation) -> Sample:
    return sample.take(np.flatnonzero(truths(condition, sample.points, judge)))
