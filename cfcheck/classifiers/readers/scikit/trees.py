"""scikit-learn's trees, forests, isolation forests and gradient boosters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from cfcheck.classifiers.categories import UNKNOWN, is_blank, locate
from cfcheck.classifiers.ensemble import ensemble
from cfcheck.classifiers.floats import last_single
from cfcheck.classifiers.forms import Trees
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.heads import Argmax, Binary, Link, Regression, no_scores
from cfcheck.classifiers.readers.scikit.common import classes_of, inputs_of, kind_of, single_target, unsupported
from cfcheck.classifiers.structure import assemble, require
from cfcheck.classifiers.wires import Supply, Wire
from cfcheck.formula.arrays import Array, Floats, Index, Mask
from cfcheck.formula.domains import BOOL
from cfcheck.runtime.errors import InputError

_BINS = 256
SINGLE_TREES = ("DecisionTreeClassifier", "DecisionTreeRegressor", "ExtraTreeClassifier", "ExtraTreeRegressor")


def forest(model: Any, supply: Supply) -> Headed:
    """One tree, or the mean of many."""
    single_target(getattr(model, "n_outputs_", 1) == 1)
    return averaged(model, supply, [model] if kind_of(model) in SINGLE_TREES else getattr(model, "estimators_", []))


def averaged(model: Any, supply: Supply, members: Sequence[Any], chosen: Sequence[Index] | None = None) -> Headed:
    """The mean of the members. In a bag each has its `chosen` inputs, and the positions of the classes that it met."""
    wires, classes, count = _inputs(model, supply, members), classes_of(model), len(members)
    values, outputs = [arrays_of(member).value[:, 0] for member in members], len(classes or [0])
    if classes and not all(np.allclose(value.sum(axis=1), 1) for value in values):
        raise InputError(
            "its trees hold counts and not shares, as they did before scikit-learn 1.4", hint="train it again"
        )
    if classes and chosen is not None:
        values = [value @ np.eye(outputs)[m.classes_] for value, m in zip(values, members, strict=True)]
    trees = joined(members, len(wires), values, np.zeros(outputs), chosen=chosen)
    if classes is None:
        return ensemble(trees, wires, None, Regression(lambda raw: raw / count, 1 / count))
    return ensemble(trees, wires, classes, Argmax(lambda raw: raw / count, blur=count * 2.0**-51, separate=True))


def isolation(model: Any, supply: Supply) -> Headed:
    """The class is 1 where the trees are deep enough for a world to be an ordinary one, and -1 at an outlier."""
    from sklearn.ensemble._iforest import _average_path_length

    wires, members = _inputs(model, supply, getattr(model, "estimators_", [])), model.estimators_
    lengths = zip(model._decision_path_lengths, model._average_path_length_per_tree, strict=True)
    depths = [(reached + remaining - 1.0)[:, None] for reached, remaining in lengths]
    chosen = None if model._max_features == len(wires) else model.estimators_features_
    usual = len(members) * _average_path_length([model._max_samples])

    def ordinary(raw: Floats) -> Mask:
        score = 2 ** -np.divide(raw, usual, out=np.ones_like(raw), where=usual != 0)
        return np.asarray(-score - model.offset_ >= 0)

    trees = joined(members, len(wires), depths, np.zeros(1), chosen=chosen)
    return ensemble(trees, wires, (-1, 1), Binary(no_scores, ordinary))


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
    members = model.estimators_.ravel()
    trees = joined(members, len(wires), [model.learning_rate * arrays_of(m).value[:, 0] for m in members], base, output)
    head = _head(model, outputs, np.greater_equal) if classes_of(model) else Regression()
    return ensemble(trees, wires, classes_of(model), head)


def histogram(model: Any, supply: Supply) -> Headed:
    wires = inputs_of(model, supply)
    listed = np.zeros(len(wires), np.bool_) if model.is_categorical_ is None else np.asarray(model.is_categorical_)
    if listed.any():
        # The model moves its categorical inputs to the front.
        known = model._preprocessor.named_transformers_["encoder"].categories_
        if known[0].dtype == object:
            # NumPy joins bools and numbers as objects, and the model's encoder then takes nothing else.
            for wire in wires:
                wire.source.boxed |= wire.source.domain == BOOL and not wire.source.spelling
        encoded = []
        for i, values, bins in zip(np.flatnonzero(listed), known, model._bin_mapper.bin_thresholds_, strict=False):
            values = [value for value in values if value == value]
            require(len(values) < _BINS and np.array_equal(bins, range(len(values))), "its categories do not fit")
            encoded.append(_categories(wires[i], values))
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
    link = model._loss.link
    curve = np.asarray if type(link).__name__ == "IdentityLink" else link.inverse
    head = _head(model, len(base), np.greater) if classes_of(model) else Regression(curve)
    return ensemble(trees, wires, classes_of(model), head)


def _categories(wire: Wire, known: list[Any]) -> Wire:
    """The library reads any other value as missing. That is meant only where an encoder has marked it as unknown."""
    is_encoded = wire.is_stepped and wire.table.dtype != object and wire.source.domain != BOOL
    wire, position = locate(wire, known)
    if not is_encoded:
        blank = np.array([is_blank(value) for value in wire.samples().tolist()])
        wire = wire.refusing((position == UNKNOWN) & ~blank, "the model was not trained on that category")
    return wire.stepped(np.where(position == UNKNOWN, np.nan, position))


def _head(model: Any, outputs: int, beats: np.ufunc) -> Link:
    chances = model._loss.predict_proba
    return Binary(chances, lambda raw: beats(raw, 0)) if outputs == 1 else Argmax(chances)


def _inputs(model: Any, supply: Supply, members: Sequence[Any]) -> list[Wire]:
    wires = inputs_of(model, supply)
    if supply.sparse or not members[0]._support_missing_values(np.zeros((1, 1))):
        return [wire.complete(f"`{type(model).__name__}`") for wire in wires]
    return wires


def arrays_of(member: Any) -> Any:
    """A tree's arrays, once they are safe to read."""
    require(kind_of(member) in SINGLE_TREES, "one of its trees is not a tree")
    tree = member.tree_
    # A tree's arrays are views of its memory, as long as it claims that they are.
    require(kind_of(tree) == "Tree" and 0 < tree.node_count <= tree.capacity, "a tree's size is wrong")
    require(tree.value.shape[1] == 1, "its leaves do not fit")
    return tree


def joined(
    members: Sequence[Any],
    width: int,
    values: Sequence[Floats],
    base: Floats,
    output: Array | None = None,
    chosen: Sequence[Index] | None = None,
) -> Trees:
    """The members' trees with these values at their nodes. Member m is fed the inputs `chosen[m]`."""
    trees = list(map(arrays_of, members))
    require([len(v) for v in values] == [tree.node_count for tree in trees], "its leaves do not fit")
    require({v.shape[1] for v in values} == {len(base) if output is None else 1}, "its leaves do not fit")
    value = np.concatenate(values)
    columns = [tree.feature for tree in trees]
    if chosen is not None:
        columns = [np.asarray(own)[tested.clip(0)] for own, tested in zip(chosen, columns, strict=True)]

    def whole(field: str) -> Array:
        return np.concatenate([getattr(tree, field) for tree in trees])

    return assemble(
        [tree.node_count for tree in trees],
        width=width,
        column=np.concatenate(columns),
        left=whole("children_left"),
        right=whole("children_right"),
        threshold=last_single(whole("threshold")),
        missing_left=whole("missing_go_to_left"),
        value=value if output is None else value[:, 0],
        base=base,
        output=output,
    )
