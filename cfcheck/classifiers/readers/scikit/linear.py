"""scikit-learn's linear models and multi-layer perceptrons."""

from __future__ import annotations

from typing import Any

import numpy as np

from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.heads import (
    Argmax,
    Binary,
    Link,
    Regression,
    Scores,
    expit,
    logistic,
    no_scores,
    normalised,
    paired,
    softmax,
)
from cfcheck.classifiers.network import Layer, network
from cfcheck.classifiers.readers.scikit.common import classes_of, inputs_of, kind_of, single_target, unsupported
from cfcheck.classifiers.wires import Supply


def linear(model: Any, supply: Supply) -> Headed:
    wires = [wire.complete(f"`{kind_of(model)}`") for wire in inputs_of(model, supply)]
    classes = classes_of(model)
    weights = np.atleast_2d(model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_)
    head: Link
    if classes is None:
        single_target(len(weights) == 1)
        head = Regression(model._base_loss.link.inverse) if hasattr(model, "_base_loss") else Regression()
    else:
        single_target(not getattr(getattr(model, "_label_binarizer", None), "y_type_", "").startswith("multilabel"))
        chances = _chances(model, len(weights) == 1)
        head = Binary(chances, lambda raw: raw > 0) if len(weights) == 1 else Argmax(chances)
    return network([Layer.of(weights.T, model.intercept_)], wires, classes, head)


def perceptron(model: Any, supply: Supply) -> Headed:
    wires = [wire.complete(f"`{kind_of(model)}`") for wire in inputs_of(model, supply)]
    if model.activation not in ("relu", "identity"):
        raise unsupported(f"the activation `{model.activation}`")
    last = len(model.coefs_) - 1
    steps = [
        Layer.of(weights, bias, model.activation == "relu" and depth < last)
        for depth, (weights, bias) in enumerate(zip(model.coefs_, model.intercepts_, strict=True))
    ]
    single_target(model.n_outputs_ == 1 or model.out_activation_ == "softmax")
    heads = {
        "identity": Regression(),
        "exp": Regression(np.exp),
        "logistic": logistic(expit),
        "softmax": Argmax(softmax, blur=2.0**-50),
    }
    return network(steps, wires, classes_of(model), heads[model.out_activation_])


def _chances(model: Any, binary: bool) -> Scores:
    if not hasattr(model, "predict_proba"):
        return no_scores
    curve = (lambda raw: (raw.clip(-1, 1) + 1) / 2) if getattr(model, "loss", "") == "modified_huber" else expit
    if binary:
        return lambda raw: paired(curve(raw))
    one_against_rest = getattr(model, "multi_class", "") == "ovr" or getattr(model, "solver", "") == "liblinear"
    return (lambda raw: normalised(curve(raw))) if one_against_rest or hasattr(model, "loss") else softmax
