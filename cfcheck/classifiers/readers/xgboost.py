"""XGBoost, from the document that `save_model` writes. The library itself is not needed."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np

from cfcheck.classifiers import libm, limits
from cfcheck.classifiers.categories import locate, truncated
from cfcheck.classifiers.ensemble import ensemble
from cfcheck.classifiers.floats import above, last_single, single
from cfcheck.classifiers.forms import Label, Trees
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.heads import Argmax, Link, Regression, logistic, no_scores, sequential_softmax, softmax
from cfcheck.classifiers.structure import assemble, require
from cfcheck.classifiers.wires import Supply, Wire
from cfcheck.formula.arrays import Array, Floats, Mask
from cfcheck.runtime.errors import InputError

_ONE = np.float32(1)
_LOGISTIC = ("binary:logistic", "reg:logistic")
_EXPONENTIAL = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
_LINEAR = (
    *("reg:squarederror", "reg:linear", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror"),
    *("reg:quantileerror", "rank:pairwise", "rank:ndcg", "rank:map", "binary:logitraw", "binary:hinge"),
    *("multi:softprob", "multi:softmax"),
)


def read_object(model: Any, supply: Supply) -> Headed:
    """A live `Booster`, or one of the scikit-learn wrappers."""
    wrapped = hasattr(model, "get_booster")
    document = json.loads((model.get_booster() if wrapped else model).save_raw("json"))
    if not wrapped:
        return read(document, supply, rounds="all")
    return read(document, supply, missing=model.missing, classifier=hasattr(model, "predict_proba"), rounds="best")


def read(
    document: dict[str, Any],
    supply: Supply,
    *,
    missing: float | None = None,
    classifier: bool | None = None,
    rounds: str | None = None,
) -> Headed:
    learner = document["learner"]
    booster, parameters = learner["gradient_booster"], learner["learner_model_param"]
    attributes, objective = learner.get("attributes", {}), learner["objective"]["name"]
    if booster["name"] not in ("gbtree", "dart"):
        raise InputError(f"XGBoost's `{booster['name']}` booster is not supported")
    if objective not in _LOGISTIC + _EXPONENTIAL + _LINEAR:
        raise InputError(f"XGBoost's objective `{objective}` is not supported")
    if int(parameters.get("num_target", 1)) > 1:
        raise InputError("the model has several targets, and only one is supported")
    model = booster.get("gbtree", booster)["model"]
    outputs, width = max(1, int(parameters["num_class"])), int(parameters["num_feature"])
    limits.require("classes", outputs, limits.CLASSES)
    wires = supply.wires(learner.get("feature_names") or None, width)

    # The wrapper's own notes. Before XGBoost 2 they held its marker for `missing`.
    wrapper = json.loads(attributes.get("scikit_learn", "{}"))
    missing = wrapper.get("missing") if missing is None else missing
    used = _trees_used(model, attributes, outputs, rounds)
    wrapped = rounds == "best" or (rounds is None and "scikit_learn" in attributes)
    base = _base(parameters["base_score"], objective, outputs)
    trees = _trees(model["trees"][:used], model["tree_info"][:used], booster.get("weight_drop"), width, base, wrapped)

    listed = set(trees.column[trees.subset >= 0].tolist())
    listed |= {i for i, kind in enumerate(learner.get("feature_types", [])) if kind == "c"}
    names = _category_names(model.get("cats"))
    for i, wire in enumerate(wires):
        if i in listed:
            wire = _categorical(wire, names[i] if names else None, trees.subsets.shape[1] - 1)
        if supply.sparse:
            wire = wire.blanking(0.0, 0.0)
        if missing is not None and missing == missing:
            # The marker is compared after the cast to float32.
            marker = single(np.array(missing))
            wire = wire.blanking(float(above(last_single(marker, strict=True))), float(last_single(marker)))
        wires[i] = wire

    if classifier is None:
        kind = wrapper.get("_estimator_type")
        classifier = kind == "classifier" if kind else objective.startswith(("binary:", "multi:"))
    classes: tuple[Label, ...] | None = tuple(range(max(2, outputs))) if classifier or outputs > 1 else None
    return ensemble(trees, wires, classes, _head(objective, outputs, classifier), single=True)


def _trees_used(model: dict[str, Any], attributes: dict[str, str], outputs: int, rounds: str | None) -> int:
    """After early stopping, a wrapper's `predict` stops at the best round and a `Booster`'s uses them all."""
    count = len(model["trees"])
    if rounds == "all" or "best_iteration" not in attributes:
        return count
    best, ends = int(attributes["best_iteration"]) + 1, model.get("iteration_indptr")
    used = int(ends[best]) if ends else best * outputs * int(model["gbtree_model_param"].get("num_parallel_tree", 1))
    require(best > 0 and 0 < used <= count, "its best round does not exist")
    if used < count and rounds is None and "scikit_learn" not in attributes:
        raise InputError(
            "the model was stopped early, and XGBoost has two ways to predict with it",
            hint='load it with `rounds: "all"` as `Booster.predict` does, or `rounds: "best"` as `XGBClassifier` does',
        )
    return used


def _trees(
    trees: Sequence[Any], output: Sequence[int], drop: Sequence[float] | None, width: int, base: Floats, wrapped: bool
) -> Trees:
    sizes = [len(tree["left_children"]) for tree in trees]

    def joined(key: str, dtype: type) -> Array:
        require([len(tree[key]) for tree in trees] == sizes, f"the lengths of `{key}` are wrong")
        return np.fromiter(chain.from_iterable(tree[key] for tree in trees), dtype, sum(sizes))

    require(trees, "it has no trees")
    value = conditions = single(joined("split_conditions", np.float64))
    if int(trees[0]["tree_param"].get("size_leaf_vector", 1)) > 1:
        raise InputError('XGBoost\'s `multi_strategy="multi_output_tree"` is not supported')
    if drop:
        # The wrappers predict with each tree alone, take the base off again, and then weigh it.
        start = np.repeat(base[np.array(output)], sizes) * wrapped
        value = single(single(single(value + start) - start) * single(np.repeat(drop[: len(trees)], sizes)))
    subset, subsets = _subsets(trees, sizes)
    return assemble(
        sizes,
        width=width,
        column=joined("split_indices", np.int64),
        left=joined("left_children", np.int64),
        right=joined("right_children", np.int64),
        threshold=last_single(conditions, strict=True),
        missing_left=joined("default_left", np.int64),
        value=value,
        base=base,
        output=np.array(output, np.intp),
        subset=subset,
        subsets=subsets,
    )


def _subsets(trees: Sequence[Any], sizes: Sequence[int]) -> tuple[Array, Mask]:
    """The listed categories go right. The last column stands for every category that no node lists."""
    subset = np.full(sum(sizes), -1)
    rows, members, count, start = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)], 0, 0
    for tree, size in zip(trees, sizes, strict=True):
        if nodes := tree.get("categories_nodes"):
            lengths, listed = np.array(tree["categories_sizes"], np.intp), np.array(tree["categories"], np.intp)
            in_order = np.array_equal(np.cumsum(lengths) - lengths, tree["categories_segments"])
            fits = lengths.min() >= 0 and lengths.max() <= len(listed) == lengths.sum() and listed.min(initial=0) >= 0
            require(in_order and fits and 0 <= min(nodes) <= max(nodes) < size, "its categories do not fit its nodes")
            subset[start + np.array(nodes)] = count + np.arange(len(nodes))
            rows.append(count + np.repeat(np.arange(len(nodes)), lengths))
            members.append(listed)
            count += len(nodes)
        start += size
    listed = np.concatenate(members)
    width = int(listed.max(initial=0)) + 2
    limits.require("tests times categories", count * width, limits.TABLE_CELLS)
    limits.require("categories in one input", width, limits.CATEGORY_NUMBERS)
    subsets = np.ones((count, width), np.bool_)
    subsets[np.concatenate(rows), listed] = False
    return subset, subsets


def _category_names(stored: Any) -> list[list[Any]]:
    names = []
    for column in (stored or {}).get("enc", []):
        if "offsets" in column:
            text, ends = bytes(byte & 255 for byte in column["values"]), column["offsets"]
            names.append([text[a:b].decode() for a, b in pairwise(ends)])
        else:
            names.append(list(column["values"]))
    return names


def _categorical(wire: Wire, names: list[Any] | None, unlisted: int) -> Wire:
    if names:
        wire, positions = locate(wire, names)
        wire.source.native = names
        missing = wire.table != wire.table
        wire = wire.refusing((positions < 0) & ~missing, "XGBoost was not trained on that category")
        return wire.stepped(np.where(positions < 0, np.nan, np.minimum(positions, unlisted)))
    if wire.table.dtype == object:
        raise InputError(
            f"the model does not record the names of the categories of `{wire.source.name}`",
            hint="train it with XGBoost 3.1 or later, or `define` their numbers and name that with `inputs: {…}`",
        )
    wire = wire.then(single, 1.0).split(np.array([-5e-324]))
    return truncated(wire.replacing(wire.samples() < 0, unlisted), unlisted, -1.0)


def _base(text: str, objective: str, outputs: int) -> Floats:
    """The stored score is on the scale of the prediction, so it goes back through the link."""
    score = np.array(text.strip("[]").split(","), np.float64).astype(np.float32)
    require(len(score) in (1, outputs), "its base score does not match its classes")
    with np.errstate(all="ignore"):
        if objective in _LOGISTIC:
            score = -libm.log(_ONE / score - _ONE)
        elif objective in _EXPONENTIAL:
            score = libm.log(score)
    return np.broadcast_to(score, outputs).astype(np.float64)


def _head(objective: str, outputs: int, classifier: bool) -> Link:
    if outputs > 1:
        return Argmax(_softmax, blur=2.0**-21) if objective == "multi:softprob" else Argmax(_wrapper_softmax)
    curve: Callable[[Floats], Array] = np.asarray
    if objective in _LOGISTIC:
        curve = _sigmoid
    elif objective in _EXPONENTIAL:
        curve = lambda raw: libm.exp(raw.astype(np.float32))  # noqa: E731
    elif objective == "binary:hinge":
        curve = lambda raw: (raw > 0).astype(np.float32)  # noqa: E731
    if not classifier:
        return Regression(lambda raw: curve(raw).astype(np.float64))
    head = logistic(curve)
    return head if objective in _LOGISTIC else replace(head, chances=no_scores)


def _sigmoid(raw: Floats) -> Array:
    return _ONE / (libm.exp(np.minimum(-raw, 88.7).astype(np.float32)) + _ONE)


def _softmax(raw: Floats) -> Floats:
    return sequential_softmax(raw.astype(np.float32))


def _wrapper_softmax(raw: Floats) -> Floats:
    """Under `multi:softmax` the booster gives only classes, and the wrapper computes the chances in NumPy."""
    return softmax(raw.astype(np.float32)).astype(np.float64)
