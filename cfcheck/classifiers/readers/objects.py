"""Choosing the reader for a live object."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from cfcheck.classifiers.forms import Classifier
from cfcheck.classifiers.readers import catboost, lightgbm, xgboost
from cfcheck.classifiers.readers.scikit import linear, trees, wrappers
from cfcheck.classifiers.readers.scikit.common import classes_of, kind_of, unsupported
from cfcheck.classifiers.readers.scikit.steps import transform
from cfcheck.classifiers.wires import Supply
from cfcheck.runtime.errors import InputError

_LIBRARIES = {"xgboost": xgboost.read_object, "lightgbm": lightgbm.read_object, "catboost": catboost.read_object}
_FAMILIES = {
    **dict.fromkeys(("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"), trees.forest),
    "GradientBoosting": trees.boosted,
    "HistGradientBoosting": trees.histogram,
    "MLP": linear.perceptron,
}
_LINEAR_ELSEWHERE = ("LinearSVC", "LinearSVR", "LinearDiscriminantAnalysis")


def is_known(model: Any) -> bool:
    return bool(kind_of(model)) or _library(model) in _LIBRARIES


def read(model: Any, supply: Supply) -> Classifier:
    kind = kind_of(model)
    if reader := _LIBRARIES.get(_library(model)):
        found = reader(model, supply)
        return replace(found, classes=classes_of(model) or found.classes) if found.classes else found
    if kind == "Pipeline":
        for _, step in model.steps[:-1]:
            supply = transform(step, supply)
        return read(model.steps[-1][1], supply)
    if kind == "FrozenEstimator":
        return read(model.estimator, supply)
    if kind.endswith("SearchCV") and hasattr(model, "best_estimator_"):
        return read(model.best_estimator_, supply)
    if kind == "CalibratedClassifierCV":
        return wrappers.calibrated(model, lambda inner: read(inner, supply))
    if kind in ("TunedThresholdClassifierCV", "FixedThresholdClassifier"):
        return wrappers.tuned(model, lambda inner: read(inner, supply))
    if family := _FAMILIES.get(kind.removesuffix("Classifier").removesuffix("Regressor")):
        return family(model, supply)
    in_linear_model = type(model).__module__.startswith("sklearn.linear_model.")
    if kind in _LINEAR_ELSEWHERE or (in_linear_model and kind not in ("RANSACRegressor", "SGDOneClassSVM")):
        return linear.linear(model, supply)
    raise unknown(model)


def unknown(model: Any) -> InputError:
    if not hasattr(model, "predict"):
        return InputError(f"a `{type(model).__name__}` is not a model: it has no `predict`")
    return unsupported(f"the model `{type(model).__name__}`")


def _library(model: Any) -> str:
    return type(model).__module__.partition(".")[0]
