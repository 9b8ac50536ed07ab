"""How near a world is to a goal: the score behind a model's class, or behind a rule's conditions."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from cfcheck.classifiers.ensemble import Ensemble
from cfcheck.classifiers.forms import Classifier, Halfspace
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.heads import Cutoff
from cfcheck.classifiers.opaque import Thresholded
from cfcheck.classifiers.thresholds import has_scores
from cfcheck.evaluate.analysis import Site
from cfcheck.formula import build, rewrite
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats, Mask
from cfcheck.formula.domains import BOOL, NUMBER, Categories, encode
from cfcheck.formula.points import Frame
from cfcheck.formula.terms import TRUE, And, Compare, Const, Math, Not, Old, Or, Predict, Score, Term, Trait, number
from cfcheck.formula.valuation import Valuation
from cfcheck.search.inputs import only_halfspace

# A probability is kept this far from 0 and 1, so that its log-odds are finite.
_CERTAIN = 1e-7


def seen_from(site: Site, goal: Term) -> Term:
    """The goal without rules' names and, unless it holds arrows, with the site's values for `old`."""
    if goal.has(Trait.MODAL):
        return goal

    def bound(body: Term) -> Term:
        return rewrite.constant_at(body, site.origin, site.judge) or Old(body)

    if len(goal.levels) > 1:
        return rewrite.simplify(rewrite.substitute(goal, {}, bound))
    return site.judge.remembered(seen_from, goal, lambda: rewrite.simplify(goal))


@dataclass(frozen=True, eq=False)
class Gauge:
    """A condition that is met once `sign * (term - bar)` passes 0. `term` is None for a model with no probabilities.

    If the condition is one halfspace of a model's raw outputs, that is its `side`.
    """

    term: Term | None
    sign: int
    bar: Fraction
    prediction: Predict | None = None
    side: Halfspace | None = None

    @classmethod
    def of(cls, atom: Term, holds: bool) -> Gauge | None:
        match atom:
            case Predict() if atom.sort == BOOL:
                return cls.of(Compare("=", atom, TRUE), holds)
            case Compare("=", Const() as label, Predict() as prediction):
                return cls.of(Compare("=", prediction, label), holds)
            case Compare("=", Predict(labels=Categories() as sort) as prediction, Const(str() | bool() as label)):
                position = int(encode(label, sort))
                if sort.size == 2 and not holds:
                    position, holds = 1 - position, True
                return _of_class(prediction, position, holds)
            case Compare(relation, Const() as bound, term) if not isinstance(term, Const) and relation != "=":
                return cls.of(Compare(ops.MIRRORED[relation], term, bound), holds)
            case Compare(relation, term, other) if relation != "=" and term.sort is NUMBER:
                sign = 1 if (relation[0] == ">") == holds else -1
                if not (isinstance(other, Const) and isinstance(other.value, Fraction)):
                    return cls(Math("-", (term, other)), sign, Fraction(0))
                if isinstance(term, Score) and isinstance(model := term.prediction.model, Headed):
                    region = model.head.score_region(term.label, ">" if sign > 0 else "<", float(other.value))
                    return cls(term, sign, other.value, term.prediction, only_halfspace(region))
                return cls(term, sign, other.value)
        return None

    def clearance(self, frame: Frame, judge: Valuation) -> Floats:
        """How far past the bar each world is, in the units of `score` or of the compared number."""
        assert self.term is not None
        return self.sign * (ops.codes(judge.values(self.term, frame)) - float(self.bar))

    def cleared_by(self, margin: Fraction) -> Term:
        assert self.term is not None
        return Compare(">=" if self.sign > 0 else "<=", self.term, number(self.bar + self.sign * margin))

    def lead(self, frame: Frame, judge: Valuation) -> Floats:
        """The same on the scale on which the model adds up, so that a mean over worlds is not bent by a sigmoid."""
        if self.side is not None:
            assert self.prediction is not None and isinstance(self.prediction.model, Headed)
            return self._along(self.prediction.model.raw(judge.matrix(self.prediction.inputs, frame)))
        if isinstance(self.term, Score):
            return self.sign * (_log_odds(ops.codes(judge.values(self.term, frame))) - _log_odds(float(self.bar)))
        return self.clearance(frame, judge)

    def mean_leads(self, frame: Frame, size: int, judge: Valuation) -> Floats | None:
        """The mean lead of each run of `size` worlds, if that can be had without walking the trees for every world."""
        model = self.prediction and self.prediction.model
        # A small job is done before numba would have loaded.
        if self.side is None or not isinstance(model, Ensemble) or "numba" not in sys.modules:
            return None
        from cfcheck.classifiers.means import means_of

        assert self.prediction is not None
        return self._along(means_of(model)(judge.matrix(self.prediction.inputs, frame), size))

    def _along(self, raw: Floats) -> Floats:
        assert self.side is not None
        return (raw @ self.side.weights - self.side.bound) / self._votes

    @cached_property
    def _votes(self) -> float:
        """A forest's raw outputs are sums of shares, which this turns into a probability."""
        assert self.prediction is not None and self.side is not None
        model = self.prediction.model
        if not isinstance(model, Ensemble) or len(model.trees.base) < 2:
            return 1.0
        leaves = model.trees.value[model.trees.column < 0]
        shares = np.allclose(leaves.sum(axis=1), 1)
        return len(model.trees.roots) * float(np.abs(self.side.weights).sum()) if shares else 1.0


def _of_class(prediction: Predict, label: int, holds: bool) -> Gauge | None:
    model = prediction.model
    assert isinstance(model, Classifier) and isinstance(prediction.labels, Categories)
    side = only_halfspace(model.head.label_region(label)) if isinstance(model, Headed) and holds else None
    cut, bar = model.head if isinstance(model, Headed) else model, 0.5
    if not has_scores(model):
        return None if side is None else Gauge(None, 1, Fraction(0), prediction, side)
    if isinstance(cut, Cutoff | Thresholded) and (cut.label == label or prediction.labels.size == 2):
        bar = cut.cutoff if cut.label == label else 1 - cut.cutoff
    elif side is not None and isinstance(model, Headed) and len(side.weights) == 1:
        bar = float(model.head.scores(side.weights[None, :] * side.bound)[0, label])
    return Gauge(Score(prediction, label), 1 if holds else -1, Fraction(f"{bar:.6f}"), prediction, side)


def _total(goal: Term) -> Term:
    return goal if goal.has(Trait.MODAL) else rewrite.total(goal)


def _log_odds(chances: Floats | float) -> Floats:
    chances = np.clip(chances, _CERTAIN, 1 - _CERTAIN)
    return np.asarray(np.log(chances) - np.log1p(-chances))


def with_conditions(goal: Term, change: Callable[[Term, Gauge | None], Term]) -> Term:
    """The goal with `change` applied to each condition, once every negation has been pushed down to those."""
    term, holds = build.by_cases(goal, True)
    if isinstance(term, And | Or):
        return type(term)(tuple(with_conditions(part, change) for part in term.terms))
    return change(term if holds else Not(term), Gauge.of(term, holds))


class Scorer:
    """A number that rises towards the goal. For a single comparison or class, that is its lead.

    Any other goal scores minus its shortfall. That of `and` is the sum, and that of `or` the least. A condition that
    holds has none, and one that fails has 1, of which a comparison works off half as it nears its bar.
    """

    def __init__(self, site: Site, goal: Term) -> None:
        self._site, self._judge = site, site.judge
        # A mix of two people's values may break a constraint, and a shortfall reads past guards.
        self.goal = _total(goal) if site.space.constraints else goal
        self._own: dict[Gauge, float] = {}
        lone = self._gauge(self.goal)
        self._lone = lone if lone and np.isfinite(self._here(lone)) else None
        if self._lone is None:
            self.goal = _total(goal)

    def __call__(self, worlds: Floats) -> Floats:
        frame = self._site.seen_from_here(worlds)
        if self._lone is None:
            return -self._shortfall(self.goal, frame)
        leads = self._lone.lead(frame, self._judge)
        return np.where(np.isnan(leads), self._here(self._lone), leads)

    def reached(self, worlds: Floats, scores: Floats) -> Mask:
        """Where the goal holds. A model is not asked again about worlds whose score is plainly short."""
        hopeful = ~self._plainly_short(scores)
        if hopeful.any():
            hopeful[hopeful] = self.holds(worlds[hopeful])
        return hopeful

    def holds(self, worlds: Floats) -> Mask:
        return self._judge.truth(self.goal, self._site.seen_from_here(worlds))

    def holds_here(self) -> bool:
        own = np.array([self._here(self._lone) if self._lone else 0.0])
        return bool(self.reached(self._site.row[None, :], own)[0])

    def _plainly_short(self, scores: Floats) -> Mask:
        side = self._lone.side if self._lone else None
        return scores < (-np.inf if side is None else -2 * side.slack)

    def ranks(self, worlds: Floats) -> Floats:
        """What orders a reference. Unlike a shortfall, it is the same for every applicant."""
        frame, judge = self._site.seen_from_here(worlds), self._judge
        gauge = self._gauge(self.goal)
        return gauge.lead(frame, judge) if gauge else judge.truth(self.goal, frame).astype(np.float64)

    def means(self, worlds: Floats, weights: Floats) -> Floats:
        """The weighted mean over each run of as many worlds as there are weights."""
        if self._lone and (weights == weights[0]).all():
            means = self._lone.mean_leads(self._site.seen_from_here(worlds), len(weights), self._judge)
            if means is not None:
                return means
        return np.asarray(self(worlds).reshape(-1, len(weights)) @ weights / weights.sum())

    def _gauge(self, condition: Term) -> Gauge | None:
        return self._judge.remembered(Gauge, condition, lambda: Gauge.of(*build.by_cases(condition, True)))

    def _here(self, gauge: Gauge) -> float:
        if gauge not in self._own:
            self._own[gauge] = float(gauge.lead(self._site.origin.stay(), self._judge)[0])
        return self._own[gauge]

    def _shortfall(self, goal: Term, frame: Frame) -> Floats:
        term, _ = build.by_cases(goal, True)
        if isinstance(term, And | Or):
            parts = np.array([self._shortfall(part, frame) for part in term.terms])
            return np.asarray(parts.sum(axis=0) if isinstance(term, And) else parts.min(axis=0))
        judge, gauge, left = self._judge, self._gauge(goal), np.ones(len(frame))
        if gauge and (own := self._here(gauge)) < 0:
            left = (1 + np.nan_to_num(gauge.lead(frame, judge) / own, nan=1).clip(0, 1)) / 2
        return np.where(judge.truth(goal, frame), 0.0, left)
