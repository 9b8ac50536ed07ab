"""AdaBoost over trees: a weighted vote, or for a regressor a weighted median."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from cfcheck.classifiers.ensemble import ensemble
from cfcheck.classifiers.forms import Halfspace, Region
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.heads import Argmax, Binary, Link, no_scores
from cfcheck.classifiers.readers.scikit.common import classes_of, inputs_of, kind_of, unsupported
from cfcheck.classifiers.readers.scikit.trees import SINGLE_TREES, arrays_of, joined
from cfcheck.classifiers.wires import Supply, Wire
from cfcheck.formula.arrays import Floats

# The most leaves times distinct values, for a median to have regions.
_MOST_CELLS = 2**24


def classifier(model: Any, supply: Supply) -> Headed:
    wires, classes = _inputs(model, supply), classes_of(model) or ()
    count, total = len(classes), model.estimator_weights_.sum()
    if count < 2:
        raise unsupported("AdaBoost with one class")
    values = []
    for member, weight in zip(model.estimators_, model.estimator_weights_, strict=False):
        votes = member.classes_[arrays_of(member).value[:, 0].argmax(axis=1), None] == model.classes_
        values.append(np.where(votes, weight, -1 / (count - 1) * weight))

    def margin(raw: Floats) -> Floats:
        return np.asarray(raw / total * (2 if count == 2 else 1))

    def chances(raw: Floats) -> Floats:
        return np.asarray(model._compute_proba_from_decision(margin(raw), count))

    if count == 2:
        # The first class's sum is the mirror of the second's.
        trees = joined(model.estimators_, len(wires), [value[:, 1:] for value in values], np.zeros(1))
        return ensemble(trees, wires, classes, Binary(chances, lambda raw: margin(raw) > 0, margin=margin))
    trees = joined(model.estimators_, len(wires), values, np.zeros(count))
    return ensemble(trees, wires, classes, Argmax(chances, blur=total * 2.0**-51, order=margin, margin=margin))


def regressor(model: Any, supply: Supply) -> Headed:
    wires, members = _inputs(model, supply), model.estimators_
    weights = np.asarray(model.estimator_weights_[: len(members)], np.float64)
    own = [arrays_of(member).value[:, 0] for member in members]
    levels = np.unique(np.concatenate([v[m.tree_.children_left == -1] for v, m in zip(own, members, strict=True)]))
    levels = levels if len(levels) * sum(map(len, own)) <= _MOST_CELLS else levels[:0]
    values = [
        np.hstack([value * unit, weight * (value > levels)])
        for value, unit, weight in zip(own, np.eye(len(members)), weights, strict=True)
    ]
    base = np.append(np.zeros(len(members)), np.full(len(levels), -weights.sum() / 2))
    return ensemble(joined(members, len(wires), values, base), wires, None, Median(weights, levels))


@dataclass(frozen=True, eq=False)
class Median(Link):
    """The outputs are each tree's value and then, for each level, by how much the trees above it outweigh one half."""

    weights: Floats
    levels: Floats

    def decide(self, raw: Floats) -> Floats:
        order, rows = raw[:, : len(self.weights)].argsort(axis=1), np.arange(len(raw))
        so_far = self.weights[order].cumsum(axis=1)
        return np.asarray(raw[rows, order[rows, (so_far >= 0.5 * so_far[:, -1:]).argmax(axis=1)]])

    def scores(self, raw: Floats) -> Floats:
        return no_scores(raw)

    def label_region(self, label: int) -> None:
        return None

    def score_region(self, label: int | None, relation: str, bound: float) -> Region | None:
        if not len(self.levels):
            return None
        rising = relation in (">", ">=")
        lower = int(self.levels.searchsorted(bound, side="right" if relation in (">", "<=") else "left"))
        if lower in (0, len(self.levels)):
            return [[]] if rising == (lower == 0) else []
        side = self._axis(len(self.weights) + lower - 1, 1.0 if rising else -1.0)
        # The library adds the weights in the order of the values.
        return [[Halfspace(side.weights, 0.0, side.slack + len(self.weights) * self.weights.sum() * 2.0**-51)]]

    def direction(self, label: int | None) -> None:
        return None


def _inputs(model: Any, supply: Supply) -> list[Wire]:
    wires = [wire.complete(f"`{kind_of(model)}`") for wire in inputs_of(model, supply)]
    if kind_of(model.estimators_[0]) not in SINGLE_TREES:
        raise unsupported(f"AdaBoost over `{type(model.estimators_[0]).__name__}`")
    return wires
