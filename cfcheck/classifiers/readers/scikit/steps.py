"""Following a model's inputs through the steps of a pipeline."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from cfcheck.classifiers import limits
from cfcheck.classifiers.mixtures import mixed
from cfcheck.classifiers.network import Layer
from cfcheck.classifiers.readers import optbinning
from cfcheck.classifiers.readers.scikit import encoders, scalers
from cfcheck.classifiers.readers.scikit.common import inputs_of, kind_of
from cfcheck.classifiers.readers.scikit.known import require_known
from cfcheck.classifiers.readers.scikit.own_steps import Declared, UnreadStep
from cfcheck.classifiers.wires import Bundle, Supply

_SELECTORS = (
    *("GenericUnivariateSelect", "RFE", "RFECV", "SelectFdr", "SelectFpr", "SelectFromModel", "SelectFwe"),
    *("SelectKBest", "SelectPercentile", "SequentialFeatureSelector", "VarianceThreshold"),
)


def transform(step: Any, supply: Supply) -> Supply:
    """What comes out of a fitted step."""
    if is_idle(step):
        return supply
    if isinstance(declared := getattr(step, "transform", None), Declared):
        return Bundle(declared.wires)
    if kind_of(step) not in (*_STEPS, "BinningProcess", "Pipeline", "FrozenEstimator"):
        raise UnreadStep(step, f"the pipeline step `{type(step).__name__}`")
    require_known(step)
    if kind_of(step) == "BinningProcess":
        return optbinning.binned(step, supply)
    if kind_of(step) == "Pipeline":
        for _, inner in step.steps:
            supply = transform(inner, supply)
        return supply
    if kind_of(step) == "FrozenEstimator":
        return transform(step.estimator, supply)
    result = _STEPS[kind_of(step)](step, Bundle(inputs_of(step, supply), supply.sparse))
    limits.require("encoded inputs", len(result.members), limits.INPUTS)
    return result


def is_idle(step: Any) -> bool:
    """A sampler acts only in training."""
    return step is None or step == "passthrough" or bool(kind_of(step) and hasattr(step, "fit_resample"))


def _by_column(step: Any, given: Bundle) -> Bundle:
    parts = [
        _weighted(step, name, inner, Bundle([given.members[i] for i in chosen], given.sparse))
        for name, inner, _ in step.transformers_
        if inner != "drop" and len(chosen := step._transformer_to_input_indices[name])
    ]
    return Bundle([wire for part in parts for wire in part.members], bool(step.sparse_output_))


def _union(step: Any, given: Bundle) -> Bundle:
    parts = [_weighted(step, name, inner, given) for name, inner in step.transformer_list if inner != "drop"]
    return Bundle([wire for part in parts for wire in part.members], any(part.sparse for part in parts))


def _weighted(step: Any, name: str, inner: Any, given: Bundle) -> Bundle:
    part = transform(inner, given)
    assert isinstance(part, Bundle)
    weight = (step.transformer_weights or {}).get(name)
    return part if weight is None else scalers.multiplied(part, [weight] * len(part.members))


def _selected(step: Any, given: Bundle) -> Bundle:
    wires = given.members
    if not step.__sklearn_tags__().input_tags.allow_nan:
        wires = [wire.complete(f"`{kind_of(step)}`") for wire in wires]
    return Bundle([wires[i] for i in step.get_support(indices=True)], given.sparse)


def _components(step: Any, given: Bundle) -> Bundle:
    wires, weights = [wire.complete(f"`{kind_of(step)}`") for wire in given.members], step.components_.T
    centre = step.mean_[None, :] @ weights if hasattr(step, "mean_") else 0.0
    outputs = Bundle(mixed(wires, Layer.of(weights, -centre)))
    if not getattr(step, "whiten", False):
        return outputs
    spread = np.sqrt(step.explained_variance_)
    return scalers.divided(outputs, spread.clip(np.finfo(spread.dtype).eps))


_STEPS: dict[str, Callable[[Any, Bundle], Bundle]] = {
    "ColumnTransformer": _by_column,
    "FeatureUnion": _union,
    "OneHotEncoder": encoders.one_hot,
    "OrdinalEncoder": encoders.ordinal,
    "TargetEncoder": encoders.target,
    "KBinsDiscretizer": encoders.bins,
    "Binarizer": encoders.binarizer,
    "SimpleImputer": encoders.imputer,
    "MissingIndicator": encoders.indicator,
    "StandardScaler": scalers.standard,
    "RobustScaler": scalers.robust,
    "MaxAbsScaler": scalers.max_abs,
    "MinMaxScaler": scalers.min_max,
    "PowerTransformer": scalers.power,
    "QuantileTransformer": scalers.quantile,
    "FunctionTransformer": scalers.function,
    **dict.fromkeys(("PCA", "IncrementalPCA", "TruncatedSVD"), _components),
    **dict.fromkeys(_SELECTORS, _selected),
}
