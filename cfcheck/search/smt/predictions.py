"""Labels and scores of trained models.

The library's rounding decides what happens close to a boundary, so each label and score is a free variable
that is tied to the raw outputs only beyond the slack. Every real world therefore satisfies the encoding.
When the solver uses that freedom wrongly, `correct` tells it what the model says there.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np

from cfcheck.classifiers.forms import Halfspace, Head, Network, Region, TreeEnsemble
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import decimal
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.terms import Predict
from cfcheck.search.inputs import head_for, only_halfspace, size_of
from cfcheck.search.smt.algebra import Algebra, Real, Symbolic, sole
from cfcheck.search.smt.forms import EnsembleForm, Form, NetworkForm
from cfcheck.search.smt.script import FALSE, TRUE, negated, numeral

# A probability that was guessed wrongly once is marked at all these levels.
_LEVELS = [Fraction(level, 16) for level in range(17)]


@dataclass(frozen=True, eq=False)
class _Use:
    """One model at one list of inputs. A regressor has no labels."""

    term: Predict
    head: Head
    form: Form
    labels: list[str]


@dataclass(frozen=True, eq=False)
class _Score:
    """A class's probability, or with None a regressor's value."""

    use: _Use
    label: int | None
    name: str


class Predictions:
    def __init__(self, algebra: Algebra) -> None:
        self._algebra, self._script = algebra, algebra.script
        # Whether some label or score could not be tied to the raw outputs at all.
        self.blind = False

    def outcome(self, term: Predict, inputs: Sequence[Symbolic]) -> Symbolic:
        script, model = self._script, term.model
        assert isinstance(model, TreeEnsemble | Network)
        form: Form
        if isinstance(model, Network):
            reach = [size_of(part) for part in term.inputs]
            form, head = NetworkForm(self._algebra, model, inputs, reach), head_for(model, reach)
        else:
            form, head = EnsembleForm(self._algebra, model, inputs), model.head
        use = _Use(term, head, form, script.one_of(len(model.classes)) if model.classes else [])
        copies = [other for other in self._uses() if other.term.model is model]
        for label, flag in enumerate(use.labels):
            region = head.label_region(label)
            self._tie(form, flag, region)
            # With two classes, the second label's rules are the first one's.
            for other in copies if label or len(use.labels) > 2 else ():
                for upper, lower in ((use, other), (other, use)):
                    ordered = self._ordered(upper, lower, only_halfspace(region))
                    script.require(negated(ordered), negated(lower.labels[label]), upper.labels[label])
        script.memo["use", term] = use
        return dict(enumerate(use.labels)) if use.labels else self.score(term, None)

    def score(self, term: Predict, label: int | None) -> Real:
        script, use = self._script, self._script.memo["use", term]
        score = _Score(use, label, script.fresh("Real"))
        direction = use.head.direction(label)
        if direction is not None:
            use.form.raw(direction.weights)
        for other in self._scores():
            if other.use.term.model is term.model and other.label == label:
                for upper, lower in ((score, other), (other, score)):
                    premises = [self._ordered(upper.use, lower.use, direction), self._clear(upper, lower)]
                    script.require(negated(script.any_of(premises)), f"(>= {upper.name} {lower.name})")
        script.memo["score", score.name] = score
        return Real(score.name)

    def compared(self, left: Symbolic, right: Symbolic) -> None:
        """Where a score meets a constant, tie that comparison to the raw outputs."""
        for side, other in ((left, right), (right, left)):
            score = self._script.memo.get(("score", side.text)) if isinstance(side, Real) else None
            if score is not None and (bound := sole(other)) is not None:
                self._mark(score, Fraction(bound))

    def correct(self, inputs_of: Callable[[Predict], Floats | None]) -> bool:
        """Rule out whatever the last model got wrong, and tell whether there was anything."""
        script, wrong = self._script, False
        for use in self._uses():
            if (inputs := inputs_of(use.term)) is None:
                continue
            model, facts = use.term.model, []
            if use.labels and not script.truth(flag := use.labels[int(model.predict(inputs)[0])]):
                facts.append(flag)
            for score in [score for score in self._scores() if score.use is use]:
                answer = model.predict(inputs)[0] if score.label is None else model.scores(inputs)[0, score.label]
                actual, claimed = decimal(float(answer)), script.number(score.name)
                if actual != claimed:
                    facts.append(f"(= {score.name} {numeral(actual)})")
                    # Scores are monotone in the raw outputs, so these marks correct far more than one cell.
                    for bound in (claimed, (actual + claimed) / 2, actual, *(_LEVELS if use.labels else ())):
                        self._mark(score, bound)
            for fact in facts:
                script.require(negated(use.form.cell(inputs[0])), fact)
            wrong |= bool(facts)
        return wrong

    def _uses(self) -> list[_Use]:
        return [entry for entry in self._script.memo.values() if type(entry) is _Use]

    def _scores(self) -> list[_Score]:
        return [entry for entry in self._script.memo.values() if type(entry) is _Score]

    def _mark(self, score: _Score, bound: Fraction) -> None:
        """Tie the comparisons with the bound, or with the floats on both sides of it, to the raw outputs."""

        def tie(relation: str, code: float) -> None:
            region = score.use.head.score_region(score.label, relation, code)
            self._tie(score.use.form, f"({relation} {score.name} {numeral(decimal(code))})", region)

        if abs(near := nearest_float(bound)) < 1e300:
            toward = math.inf if decimal(near) < bound else -math.inf
            other = near if decimal(near) == bound else math.nextafter(near, toward)
            for key in ((">=", min(near, other)), (">", max(near, other))):
                self._script.once((score, *key), partial(tie, *key))

    def _tie(self, form: Form, formula: str, region: Region | None) -> None:
        self.blind |= region is None
        if region is not None:
            self._script.require(form.beyond_reach, negated(self._inside(form, region, 1)), formula)
            self._script.require(form.beyond_reach, self._inside(form, region, -1), negated(formula))

    def _inside(self, form: Form, region: Region, side: int) -> str:
        """The region less its slack (side 1), or with it (side -1)."""
        script = self._script

        def tests(halfspaces: list[Halfspace]) -> Iterator[str]:
            for halfspace in halfspaces:
                edge = halfspace.bound + side * halfspace.slack
                if not np.isfinite(edge):
                    yield FALSE if edge > 0 or (edge != edge and side > 0) else TRUE
                    continue
                raw, error = form.raw(halfspace.weights)
                exact = Fraction(halfspace.bound) + side * (Fraction(halfspace.slack) + error)
                yield script.define("Bool", f"({'>' if side > 0 else '>='} {raw} {numeral(exact)})")

        return script.any_of(script.all_of(tests(halfspaces)) for halfspaces in region)

    def _ordered(self, upper: _Use, lower: _Use, along: Halfspace | None) -> str:
        return upper.form.alike(lower.form) if along is None else upper.form.dominates(lower.form, along.weights)

    def _clear(self, upper: _Score, lower: _Score) -> str:
        """Holds where one raw output exceeds the other by more than rounding can undo."""
        along, other = (score.use.head.direction(score.label) for score in (upper, lower))
        if along is None or other is None or not np.isfinite(slack := along.slack + other.slack):
            return FALSE
        (high, error), (low, _) = (score.use.form.raw(along.weights) for score in (upper, lower))
        ahead = self._script.define("Bool", f"(> (- {high} {low}) {numeral(Fraction(slack) + 2 * error)})")
        return self._script.all_of([ahead, *(negated(score.use.form.beyond_reach) for score in (upper, lower))])
