"""Voting and bagging, which combine whole models."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cfcheck.classifiers.committee import committee
from cfcheck.classifiers.forms import Classifier
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.panels import Average, Vote
from cfcheck.classifiers.readers.scikit import trees
from cfcheck.classifiers.readers.scikit.common import classes_of, inputs_of, kind_of, require_chances, unsupported
from cfcheck.classifiers.readers.scikit.steps import is_idle
from cfcheck.classifiers.wires import Bundle, Supply
from cfcheck.formula.arrays import Index

Read = Callable[[Any, Supply], Classifier]


def voting(model: Any, supply: Supply, read: Read) -> Headed:
    # LightGBM replaces the spaces in names, and the others want them as they were.
    named = [m for m in model.estimators_ if hasattr(m, "feature_names_in_") and "LGBM" not in type(m).__name__]
    given, classes = Bundle(inputs_of(named[0] if named else model, supply), supply.sparse), classes_of(model)
    members, panel = _panel(model, [read(member, given) for member in model.estimators_])
    weights = None if model.weights is None else np.asarray(model._weights_not_none, np.float64)
    if classes and model.voting == "hard":
        return committee(members, classes, Vote(*panel, weights))
    require_chances(model, members if classes else ())
    return committee(members, classes, Average(*panel, weights, _precision(members)))


def bagging(model: Any, supply: Supply, read: Read) -> Headed:
    estimators, classes = [_without_samplers(member) for member in model.estimators_], classes_of(model)
    if all(kind_of(member) in trees.SINGLE_TREES for member in estimators):
        return trees.averaged(model, supply, estimators, model.estimators_features_)
    wires = inputs_of(model, supply)
    given = (Bundle([wires[i] for i in chosen], supply.sparse) for chosen in model.estimators_features_)
    members, panel = _panel(model, list(map(read, estimators, given)))
    if classes and not hasattr(estimators[0], "predict_proba"):
        return committee(members, classes, Vote(*panel, None, lambda tallies: tallies / len(members)))
    require_chances(model, members if classes else ())
    return committee(members, classes, Average(*panel, None, np.float64 if classes else _precision(members)))


def _panel(model: Any, found: Sequence[Classifier]) -> tuple[list[Headed], tuple[Any, tuple[Index, ...], int]]:
    """Members are trained on the positions of the classes, and a member of a bag may not have met them all."""
    members = [member for member in found if isinstance(member, Headed)]
    if len(members) < len(found):
        raise unsupported(f"a `{kind_of(model)}` with a member that is calibrated fold by fold")
    ballots = tuple(np.array(member.classes or [0], np.intp) for member in members)
    return members, (tuple(member.head for member in members), ballots, len(classes_of(model) or [0]))


def _precision(members: Sequence[Headed]) -> type:
    return np.float32 if all(member.single for member in members) else np.float64


def _without_samplers(member: Any) -> Any:
    is_bare = kind_of(member) == "Pipeline" and all(is_idle(step) for _, step in member.steps[:-1])
    return member.steps[-1][1] if is_bare else member
