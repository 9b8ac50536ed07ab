"""Calibration, tuned thresholds and transformed targets, which change a model's head and leave the rest."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cfcheck.classifiers.forms import Classifier, Region
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.heads import Argmax, Binary, Link, Regression, expit, normalised, paired, softmax
from cfcheck.classifiers.opaque import Mean
from cfcheck.classifiers.panels import Panel
from cfcheck.classifiers.readers.scikit.common import (
    classes_of,
    kind_of,
    label,
    require_chances,
    single_target,
    unsupported,
)
from cfcheck.classifiers.readers.scikit.known import require_known
from cfcheck.classifiers.thresholds import thresholded
from cfcheck.formula.arrays import Array, Floats

Read = Callable[[Any], Classifier]


def calibrated(model: Any, read: Read) -> Classifier:
    members = [_calibrated(fold, read(fold.estimator)) for fold in model.calibrated_classifiers_]
    if any(member.classes != classes_of(model) for member in members):
        raise unsupported("a calibration whose folds saw different classes")
    return members[0] if len(members) == 1 else Mean.of(members, classes_of(model))


def tuned(model: Any, read: Read) -> Classifier:
    estimator = getattr(model, "estimator_", model.estimator)
    inner = read(estimator)
    by_chance = model.response_method != "decision_function" and hasattr(estimator, "predict_proba")
    if kind_of(model) == "TunedThresholdClassifierCV":
        cutoff, positive = model.best_threshold_, model._curve_scorer._get_pos_label()
    else:
        cutoff, positive = 0.5 * by_chance if model.threshold == "auto" else model.threshold, model.pos_label
    assert inner.classes
    position = 1 if positive is None else inner.classes.index(label(np.asarray(positive).item()))
    if (
        isinstance(inner, Headed)
        and inner.single
        and not isinstance(cutoff, np.generic)
        and kind_of(estimator) != "CalibratedClassifierCV"
    ):
        # NumPy compares float32 scores with a plain Python number in float32.
        cutoff = np.float32(cutoff)
    if by_chance:
        require_chances(model, [inner])
        return thresholded(inner, position, float(cutoff))
    if not isinstance(inner, Headed) or not isinstance(inner.head, Binary):
        raise unsupported(f"a threshold on the decision function of `{type(estimator).__name__}`")
    margin = inner.head.margin
    second = (lambda raw: margin(raw) >= cutoff) if position == 1 else (lambda raw: ~(-margin(raw) >= cutoff))
    return replace(inner, head=replace(inner.head, second=second))


def retargeted(model: Any, read: Read) -> Classifier:
    """A regressor that was trained on a function of its target."""
    inner, step = read(model.regressor_), model.transformer_
    single_target(getattr(step, "n_features_in_", 1) == 1)
    require_known(step)
    if not isinstance(inner, Headed) or not isinstance(inner.head, Regression) or not _rises(step):
        raise unsupported(f"this target transformation by `{type(step).__name__}`")
    curve, precision = inner.head.curve, np.float32 if inner.single else np.float64

    def restored(raw: Floats) -> Floats:
        if not len(raw):
            return raw
        # The step refuses infinities, which a search for a head's boundary can reach.
        values = np.clip(curve(raw), -(largest := np.finfo(precision).max), largest).astype(precision)
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(step.inverse_transform(values[:, None]), np.float64).ravel()

    return replace(inner, head=replace(inner.head, curve=restored))


def _rises(step: Any) -> bool:
    """Whether the step's inverse has a value at every number, and never falls."""
    match kind_of(step):
        case "FunctionTransformer":
            return step.inverse_func in (None, np.exp, np.exp2, np.expm1, np.sinh) and not step.inv_kw_args
        case "PowerTransformer":
            return step.method == "yeo-johnson" and bool(0 <= step.lambdas_[0] <= 2)
    return kind_of(step) in ("StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler", "QuantileTransformer")


def _calibrated(fold: Any, inner: Classifier) -> Headed:
    if not isinstance(inner, Headed):
        raise unsupported("a calibration of a calibrated model")
    # From 1.10 on scikit-learn prefers chances to margins, and calibrates their logits.
    old, logits = inner.head, getattr(sys.modules[type(fold).__module__], "_ensure_logits", None)
    by_raw = not hasattr(fold.estimator, "predict_proba") if logits else hasattr(fold.estimator, "decision_function")
    if by_raw and isinstance(old, Panel):
        raise unsupported(f"a calibration of `{type(fold.estimator).__name__}`")
    require_chances(fold, () if by_raw else [inner])
    outputs, precision = len(old.error), np.float32 if inner.single else np.float64

    def response(raw: Floats) -> Array:
        return (old.margin(raw) if by_raw else old.scores(raw)).astype(precision)

    def each(raw: Floats) -> Floats:
        values = response(raw)
        if len(fold.classes) == 2:
            values = values[:, -1:]
        if logits and not by_raw:
            values = logits(values[:, 0] if len(fold.classes) == 2 else values, "predict_proba", fold.method)
        if fold.method == "temperature":
            return np.asarray(_tempered(fold.calibrators[0], values, by_raw or bool(logits)), np.float64)
        chances = np.column_stack([_curve(c, v) for c, v in zip(fold.calibrators, values.T, strict=True)])
        chances = chances.astype(np.float64)
        return (paired(chances[:, 0]) if len(fold.classes) == 2 else normalised(chances)).clip(max=1.0)

    def along(second: Floats) -> Floats:
        return each(second[:, None].repeat(outputs, axis=1))

    head: Link = Argmax(each, blur=np.inf)
    if len(fold.classes) == 2 and (outputs == 1 or (isinstance(old, Argmax) and old.separate)):
        head = Binary(along, lambda raw: along(raw).argmax(axis=1) == 1, outputs - 1)
        head = _allowing_for_wobble(head, fold.calibrators[0])
    return replace(inner, head=head.within(old.error))


@dataclass(frozen=True, eq=False)
class _Wobbling(Binary):
    """Chances that are monotone only to within `fuzz`. If they wobble about one half, the class `flickers`."""

    flickers: bool = False

    def label_region(self, label: int) -> Region | None:  # type: ignore[override]
        return None if self.flickers else self.score_region(1, ">" if label else "<=", 0.5)

    def direction(self, label: int | None) -> None:
        return None


def _allowing_for_wobble(head: Binary, calibrator: Any) -> Binary:
    """From SciPy 1.18 on, the level stretches of an isotonic curve vary in the last digit."""
    if kind_of(calibrator) != "IsotonicRegression":
        return head
    knots = calibrator.X_thresholds_
    values = _curve(calibrator, np.linspace(knots[:-1], knots[1:], 257, axis=1).ravel())
    if (np.diff(values) >= 0).all():
        return head
    flickers = bool(np.count_nonzero(np.diff(values > 0.5)) > 1)
    return _Wobbling(head.chances, head.second, head.output, flickers, fuzz=4 * float(np.finfo(knots.dtype).eps))


def _curve(calibrator: Any, values: Array) -> Array:
    if kind_of(calibrator) != "IsotonicRegression":
        return np.asarray(expit(-(calibrator.a_ * values + calibrator.b_)))
    values = values.astype(calibrator.X_thresholds_.dtype).clip(calibrator.X_min_, calibrator.X_max_)
    return np.asarray(calibrator.f_(values), values.dtype)


def _tempered(calibrator: Any, values: Array, by_raw: bool) -> Array:
    if values.shape[1] == 1:
        values = np.hstack([-values, values] if by_raw else [1 - values, values])
    # The bounds of a search for a head's boundary lie far outside [0, 1].
    return softmax(calibrator.beta_ * (values if by_raw else np.log(values.clip(0, 1) + 1e-12)))
