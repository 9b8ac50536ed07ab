"""Groups that are made from other groups."""

from __future__ import annotations

import numpy as np

from cfcheck.evaluate.evaluator import Evaluator
from cfcheck.formula import build
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.printer import term_text
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Alone, Term, Trait
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import Numbers
from cfcheck.model.groups import Listed, Population, Sample, stretches
from cfcheck.runtime.errors import InputError


def where(base: Population, condition: Term, judge: Evaluator) -> Population:
    """The members at which the condition, taken there alone, is true."""
    if isinstance(base, Listed):
        return Listed(base.noun, lambda judge: _kept(base.sample(None, judge), condition, judge), base)
    return Filtered(base, condition, judge)


def counterparts(base: Population, antecedent: Term, closeness: str, judge: Evaluator) -> Population:
    """Each member's weight moved to its counterparts."""

    def moved(_: Valuation) -> Sample:
        sample = base.sample(None, judge)
        found = judge.closeness(closeness).counterparts(antecedent, Frame(sample.points), judge)
        stuck = np.bincount(found.source, minlength=len(sample)) == 0
        if (stuck & (sample.weights.num != 0)).any():
            text = term_text(antecedent, judge.declarations.names)
            raise InputError(
                f"`{text}` gives no counterpart to {int(stuck.sum()):,} of the group's members",
                hint=f"leave them out with `where {text} ◇→ true`",
            )
        return Sample(found.points, sample.weights.take(found.source) * found.chances)

    return Listed("counterpart", moved, base)


class Filtered(Population):
    def __init__(self, base: Population, condition: Term, judge: Evaluator) -> None:
        self.base, self.condition, self._judge = base, condition, judge
        self._narrow = base.narrowed(condition)
        self.description = f"{base.description} where {term_text(condition, judge.declarations.names)}"

    def require_weights(self) -> None:
        self.base.require_weights()

    def narrowed(self, condition: Term) -> Population:
        return Filtered(self.base, build.conjunction([self.condition, condition]), self._judge)

    def size(self, features: frozenset[int] | None) -> int:
        return self._narrow.size(self._wider(features))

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


def alone(term: Term) -> Term:
    return Alone(term) if term.has(Trait.MODAL) else term


def _kept(sample: Sample, condition: Term, judge: Valuation) -> Sample:
    masks = [judge.truth(condition, Frame(sample.points.take(part))) for part in stretches(len(sample))]
    return sample.take(np.flatnonzero(np.concatenate(masks))) if masks else sample
