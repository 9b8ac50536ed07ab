"""Choosing the reader for a live object."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from cfcheck.classifiers.forms import Classifier
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.live import encoders
from cfcheck.classifiers.mixtures import Mixture, unmixed
from cfcheck.classifiers.readers import catboost, interpret, lightgbm, optbinning, xgboost
from cfcheck.classifiers.readers.scikit import adaboost, blends, linear, trees, wrappers
from cfcheck.classifiers.readers.scikit.common import classes_of, kind_of, unsupported
from cfcheck.classifiers.readers.scikit.known import require_known
from cfcheck.classifiers.readers.scikit.own_steps import UnreadStep
from cfcheck.classifiers.readers.scikit.steps import transform
from cfcheck.classifiers.tables import as_tables
from cfcheck.classifiers.wires import Supply
from cfcheck.runtime.errors import InputError

_LIBRARIES = {"xgboost": xgboost.read_object, "lightgbm": lightgbm.read_object, "catboost": catboost.read_object}


def is_known(model: Any) -> bool:
    return bool(kind_of(model)) or _library(model) in _LIBRARIES or isinstance(model, optbinning.Points)


def selected(model: Any, output: str | None) -> Any:
    """The model itself, or its `output`. A scorecard's bound method `score` stands for its points."""
    owner = getattr(model, "__self__", None)
    if kind_of(owner) == "Scorecard" and model.__name__ == "score":
        return optbinning.Points(owner)
    if output and kind_of(model) != "Scorecard":
        raise InputError("the option `output` is only for optbinning's `Scorecard`")
    return optbinning.Points(model) if output else model


def read(model: Any, supply: Supply) -> Classifier:
    try:
        return as_tables(_read(model, supply))
    except UnreadStep as error:
        raise error.within(model) from None


def unknown(model: Any) -> InputError:
    if not hasattr(model, "predict"):
        return InputError(f"a `{type(model).__name__}` is not a model: it has no `predict`")
    return unsupported(f"the model `{type(model).__name__}`")


def _read(model: Any, supply: Supply) -> Classifier:
    kind = kind_of(model)
    if reader := _LIBRARIES.get(_library(model)):
        found = reader(model, supply)
        return replace(found, classes=classes_of(model) or found.classes) if found.classes else found
    if isinstance(model, optbinning.Points):
        return optbinning.points(model, supply)
    if kind in interpret.MACHINES:
        return interpret.read(model, supply)
    if kind not in _READERS:
        raise unknown(model)
    require_known(model)
    return _READERS[kind](model, supply)


def _pipeline(model: Any, supply: Supply) -> Classifier:
    for _, step in model.steps[:-1]:
        supply = transform(step, supply)
    found = _read(model.steps[-1][1], supply)
    if isinstance(found, Headed):
        return unmixed(found)
    if any(isinstance(source, Mixture) for encoder in encoders(found) for source in encoder.sources):
        raise unsupported("a calibration fold by fold after PCA")
    return found


def _scorecard(model: Any, supply: Supply) -> Classifier:
    binned = optbinning.scorecard(model, supply)
    return _read(model.estimator_, binned)


def _search(model: Any, supply: Supply) -> Classifier:
    if not hasattr(model, "best_estimator_"):
        raise InputError(f"the `{type(model).__name__}` has not been fitted, or not with `refit`")
    return _read(model.best_estimator_, supply)


def _wrapper(wrapper: Callable[[Any, wrappers.Read], Classifier], model: Any, supply: Supply) -> Classifier:
    return wrapper(model, lambda inner: _read(inner, supply))


def _library(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def _both(*families: str) -> str:
    return " ".join(f"{family}Classifier {family}Regressor" for family in families)


_KINDS: dict[str, Callable[[Any, Supply], Classifier]] = {
    "Pipeline": _pipeline,
    "Scorecard": _scorecard,
    "FrozenEstimator": lambda model, supply: _read(model.estimator, supply),
    "GridSearchCV RandomizedSearchCV HalvingGridSearchCV HalvingRandomSearchCV": _search,
    "CalibratedClassifierCV": partial(_wrapper, wrappers.calibrated),
    "TunedThresholdClassifierCV FixedThresholdClassifier": partial(_wrapper, wrappers.tuned),
    "TransformedTargetRegressor": partial(_wrapper, wrappers.retargeted),
    _both("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees") + " BalancedRandomForestClassifier": trees.forest,
    _both("GradientBoosting"): trees.boosted,
    _both("HistGradientBoosting"): trees.histogram,
    "IsolationForest": trees.isolation,
    "AdaBoostClassifier RUSBoostClassifier": adaboost.classifier,
    "AdaBoostRegressor": adaboost.regressor,
    _both("Voting"): partial(blends.voting, read=_read),
    _both("Bagging") + " BalancedBaggingClassifier EasyEnsembleClassifier": partial(blends.bagging, read=_read),
    _both("MLP"): linear.perceptron,
    "SVC SVR NuSVC NuSVR": linear.support_vectors,
    linear.KINDS: linear.linear,
}
_READERS = {kind: reader for kinds, reader in _KINDS.items() for kind in kinds.split()}
