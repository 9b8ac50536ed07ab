"""scikit-learn's trees, forests and gradient boosters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from cfcheck.classifiers.categories import numbered
from cfcheck.classifiers.ensemble import ensemble
from cfcheck.classifiers.floats import last_single
from cfcheck.classifiers.forms import Trees
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.heads import Argmax, Binary, Link, Regression
from cfcheck.classifiers.readers.scikit.common import classes_of, inputs_of, kind_of, single_target, unsupported
from cfcheck.classifiers.structure import assemble, require
from cfcheck.classifiers.wires import Supply
from cfcheck.formula.arrays import Array, Floats

_BINS = 256
_SINGLE_TREES = ("DecisionTreeClassifier", "DecisionTreeRegressor", "ExtraTreeClassifier", "ExtraTreeRegressor")


def forest(model: Any, supply: Supply) -> Headed:
    """One tree, or the mean of many."""
    wires = inputs_of(model, supply)
    members, classes = [model] if kind_of(model) in _SINGLE_TREES else model.estimators_, classes_of(model)
    single_target(model.n_outputs_ == 1)
    if supply.sparse or not members[0].__sklearn_tags__().input_tags.allow_nan:
        wires = [wire.complete(f"`{type(model).__name__}`") for wire in wires]
    trees, count = _trees(members, len(wires), np.zeros(len(classes) if classes else 1)), len(members)
    if classes is None:
        return ensemble(trees, wires, None, Regression(lambda raw: raw / count))
    return ensemble(trees, wires, classes, Argmax(lambda raw: raw / count, blur=count * 2.0**-51, separate=True))


def boosted(model: Any, supply: Supply) -> Headed:
    wires = [wire.complete(f"`{type(model).__name__}`") for wire in inputs_of(model, supply)]
    start = model.init_
    constant = kind_of(start) in ("DummyClassifier", "DummyRegressor") and start.strategy not in (
        "stratified",
        "uniform",
    )
    if not constant and start != "zero":
        raise unsupported(f"boosting that starts from a `{type(start).__name__}`")
    base = np.asarray(model._raw_predict_init(np.zeros((1, len(wires)), np.float32))[0], np.float64)
    rounds, outputs = model.estimators_.shape
    output = np.tile(np.arange(outputs), rounds)
    trees = _trees(model.estimators_.ravel(), len(wires), base, output, model.learning_rate)
    head = _head(model, outputs, np.greater_equal) if classes_of(model) else Regression()
    return ensemble(trees, wires, classes_of(model), head)


def histogram(model: Any, supply: Supply) -> Headed:
    wires = inputs_of(model, supply)
    listed = np.zeros(len(wires), np.bool_) if model.is_categorical_ is None else np.asarray(model.is_categorical_)
    if listed.any():
        # The model moves its categorical inputs to the front, and reads an unknown category as missing.
        known = model._preprocessor.named_transformers_["encoder"].categories_
        encoded = []
        for i, values, bins in zip(np.flatnonzero(listed), known, model._bin_mapper.bin_thresholds_, strict=False):
            values = [value for value in values if value == value]
            require(len(values) < _BINS and np.array_equal(bins, range(len(values))), "its categories do not fit")
            encoded.append(numbered(wires[i], values))
        wires = encoded + [wires[i] for i in np.flatnonzero(~listed)]

    predictors = [predictor for iteration in model._predictors for predictor in iteration]
    nodes = np.concatenate([predictor.nodes for predictor in predictors])
    sizes = [len(predictor.nodes) for predictor in predictors]
    bitsets = [predictor.raw_left_cat_bitsets for predictor in predictors]
    counts = np.array([len(bitset) for bitset in bitsets])
    by_set = (nodes["is_categorical"] != 0) & (nodes["is_leaf"] == 0)
    require((nodes["bitset_idx"] < np.repeat(counts, sizes))[by_set].all(), "a node's categories do not exist")
    marked = np.asarray(model._bin_mapper.is_categorical_) != 0
    require(np.array_equal(marked, np.arange(len(wires)) < listed.sum()), "its categories do not fit")
    require((nodes["feature_idx"][by_set] < listed.sum()).all(), "a node reads a number as a category")
    bits = np.concatenate(bitsets).astype("<u4").reshape(-1, _BINS // 32).view(np.uint8)
    base = np.asarray(model._baseline_prediction, np.float64).ravel()
    trees = assemble(
        sizes,
        width=len(wires),
        column=nodes["feature_idx"],
        left=np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64)),
        right=nodes["right"],
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"],
        value=nodes["value"],
        base=base,
        output=np.array([k for iteration in model._predictors for k in range(len(iteration))]),
        subset=np.where(by_set, nodes["bitset_idx"] + np.repeat(counts.cumsum() - counts, sizes), -1),
        subsets=np.unpackbits(bits, axis=1, bitorder="little").astype(np.bool_),
    )
    head = _head(model, len(base), np.greater) if classes_of(model) else Regression(model._loss.link.inverse)
    return ensemble(trees, wires, classes_of(model), head)


def _head(model: Any, outputs: int, beats: np.ufunc) -> Link:
    chances = model._loss.predict_proba
    return Binary(chances, lambda raw: beats(raw, 0)) if outputs == 1 else Argmax(chances)


def _trees(members: Sequence[Any], width: int, base: Floats, output: Array | None = None, rate: float = 1.0) -> Trees:
    require(all(kind_of(member) in _SINGLE_TREES for member in members), "one of its trees is not a tree")
    trees = [member.tree_ for member in members]
    # A tree's arrays are views of its memory, as long as it claims that they are.
    require(all(kind_of(t) == "Tree" and 0 < t.node_count <= t.capacity for t in trees), "a tree's size is wrong")
    require(all(t.value.shape[1:] == (1, len(base) if output is None else 1) for t in trees), "its leaves do not fit")
    value = np.concatenate([tree.value[:, 0] for tree in trees])

    def joined(field: str) -> Array:
        return np.concatenate([getattr(tree, field) for tree in trees])

    return assemble(
        [tree.node_count for tree in trees],
        width=width,
        column=joined("feature"),
        left=joined("children_left"),
        right=joined("children_right"),
        threshold=last_single(joined("threshold")),
        missing_left=joined("missing_go_to_left"),
        value=value if output is None else rate * value[:, 0],
        base=base,
        output=output,
    )
