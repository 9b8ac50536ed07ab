"""scikit-learn's linear models, linear support vector machines and multi-layer perceptrons."""

from __future__ import annotations

from itertools import combinations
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
from cfcheck.classifiers.panels import Vote
from cfcheck.classifiers.readers.scikit.common import classes_of, inputs_of, kind_of, single_target
from cfcheck.classifiers.wires import Supply
from cfcheck.formula.arrays import Floats

KINDS = """
    ARDRegression BayesianRidge ElasticNet ElasticNetCV GammaRegressor HuberRegressor Lars LarsCV Lasso LassoCV
    LassoLars LassoLarsCV LassoLarsIC LinearDiscriminantAnalysis LinearRegression LinearSVC LinearSVR LogisticRegression
    LogisticRegressionCV MultiTaskElasticNet MultiTaskElasticNetCV MultiTaskLasso MultiTaskLassoCV
    OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV PassiveAggressiveClassifier PassiveAggressiveRegressor
    Perceptron PoissonRegressor QuantileRegressor Ridge RidgeCV RidgeClassifier RidgeClassifierCV SGDClassifier
    SGDRegressor TheilSenRegressor TweedieRegressor
"""


def linear(model: Any, supply: Supply) -> Headed:
    wires = [wire.complete(f"`{kind_of(model)}`") for wire in inputs_of(model, supply)]
    classes = classes_of(model)
    weights = _matrix(model.coef_)
    head: Link
    if classes is None:
        single_target(len(weights) == 1)
        head = Regression(model._base_loss.link.inverse) if hasattr(model, "_base_loss") else Regression()
    else:
        single_target(not getattr(getattr(model, "_label_binarizer", None), "y_type_", "").startswith("multilabel"))
        chances = _chances(model, len(weights) == 1)
        head = Binary(chances, lambda raw: raw > 0) if len(weights) == 1 else Argmax(chances)
    return network([Layer.of(weights.T, model.intercept_)], wires, classes, head)


def support_vectors(model: Any, supply: Supply) -> Headed:
    """libsvm adds a product per support vector, which rounds far more than `coef_` would. So those are a layer."""
    wires, classes = [wire.complete(f"`{kind_of(model)}`") for wire in inputs_of(model, supply)], classes_of(model)
    vectors, dual = _matrix(model.support_vectors_), _matrix(model.dual_coef_)
    head: Link = Regression() if classes is None else Binary(no_scores, lambda raw: raw >= 0)
    if classes and len(classes) > 2:
        # Each pair of classes has a vote. A vector's weight against class j is in row j, not counting its own class.
        pairs, owner = list(combinations(range(len(classes)), 2)), np.repeat(range(len(classes)), model.n_support_)
        dual = np.array([dual[j - 1] * (owner == i) + dual[i] * (owner == j) for i, j in pairs])
        heads = (Binary(no_scores, lambda raw: raw > 0),) * len(pairs)
        head = Vote(heads, tuple(np.array([j, i]) for i, j in pairs), len(classes), None, error=np.zeros(len(pairs)))
    return network([Layer.of(vectors.T, 0.0), Layer.of(dual.T, model.intercept_)], wires, classes, head)


def perceptron(model: Any, supply: Supply) -> Headed:
    wires = [wire.complete(f"`{kind_of(model)}`") for wire in inputs_of(model, supply)]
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


def _matrix(values: Any) -> Floats:
    return np.atleast_2d(values.toarray() if hasattr(values, "toarray") else values)


def _chances(model: Any, binary: bool) -> Scores:
    if not hasattr(model, "predict_proba"):
        return no_scores
    curve = (lambda raw: (raw.clip(-1, 1) + 1) / 2) if getattr(model, "loss", "") == "modified_huber" else expit
    if binary:
        return lambda raw: paired(curve(raw))
    one_against_rest = getattr(model, "multi_class", "") == "ovr" or getattr(model, "solver", "") == "liblinear"
    return (lambda raw: normalised(curve(raw))) if one_against_rest or hasattr(model, "loss") else softmax
