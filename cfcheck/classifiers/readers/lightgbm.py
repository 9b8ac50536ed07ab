"""LightGBM, from the text that `save_model` writes. The library itself is not needed."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from cfcheck.classifiers import libm, limits
from cfcheck.classifiers.categories import note_known, truncated
from cfcheck.classifiers.ensemble import ensemble
from cfcheck.classifiers.floats import below
from cfcheck.classifiers.forms import Trees
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.heads import Argmax, Link, Regression, expit, logistic, sequential_softmax
from cfcheck.classifiers.provenance import Unsupported
from cfcheck.classifiers.readers.known import require_known
from cfcheck.classifiers.readers.lightgbm_categories import from_pandas
from cfcheck.classifiers.structure import assemble, require
from cfcheck.classifiers.wires import Supply
from cfcheck.formula.arrays import Array, Floats, Mask

Fields = dict[str, str]

# LightGBM reads anything this small as 0.
_ZERO = float(np.float32(1e-35))
_BY_CATEGORY, _DEFAULT_LEFT = 1, 2
_NOTHING_MISSING, _ZERO_MISSING = 0, 1
_IDENTITY = ("regression", "regression_l1", "huber", "fair", "quantile", "mape", "lambdarank", "rank_xendcg", "custom")
_SETTINGS = {"binary": "sigmoid", "multiclass": "num_class", "multiclassova": "num_class sigmoid"}
# Each key is read below, or bears only on training.
_HEADER_KEYS = """tree version num_class num_tree_per_iteration label_index max_feature_idx objective average_output
    feature_names feature_infos monotone_constraints tree_sizes"""
_TREE_KEYS = """num_leaves num_cat split_feature split_gain threshold decision_type left_child right_child leaf_value
    leaf_weight leaf_count internal_value internal_weight internal_count cat_boundaries cat_threshold is_linear
    shrinkage"""


def read_object(model: Any, supply: Supply) -> Headed:
    booster = model if type(model).__name__ == "Booster" else model.booster_
    classifier = None if booster is model else hasattr(model, "predict_proba")
    return read(booster.model_to_string(), supply, classifier)


def read(text: str, supply: Supply, classifier: bool | None = None) -> Headed:
    body, ended, tail = text.partition("end of trees")
    require(ended, "it is cut short")
    require(("parameters:" in tail) == ("end of parameters" in tail), "it is cut short")
    header, *blocks = map(_fields, re.split(r"(?m)^Tree=\d+\s*$", body))
    if any(block.get("is_linear", "0") != "0" for block in blocks):
        raise Unsupported("LightGBM's `linear_tree` is not supported")
    require_known([header["version"]], "v2 v3 v4", "LightGBM's file version")
    require_known(header, _HEADER_KEYS, "in LightGBM's header, the key")
    require_known(chain.from_iterable(blocks), _TREE_KEYS, "in a LightGBM tree, the key")
    if header["version"] == "v2" and "average_output" in header:
        raise Unsupported("a forest from before LightGBM 2.3 is not supported")
    outputs, width = int(header["num_tree_per_iteration"]), int(header["max_feature_idx"]) + 1
    limits.require("classes", outputs, limits.CLASSES)
    require(int(header["num_class"]) == outputs, "its trees do not match its classes")
    require(blocks and outputs and len(blocks) % outputs == 0, "its trees do not match its classes")
    require(len(header.get("tree_sizes", "").split()) in (0, len(blocks)), "some of its trees are lacking")
    names = header["feature_names"].split(" ")
    wires = supply.wires(None if names == [f"Column_{i}" for i in range(len(names))] else names, width)

    trees, zero_is_missing = _trees(blocks, width, outputs)
    infos = header["feature_infos"].split(" ")
    wires = from_pandas(wires, infos, tail, set(trees.column.tolist()))
    for i in np.unique(trees.column[trees.subset >= 0]).tolist():
        note_known(wires[i], set(infos[i].split(":")) - {"-1"})
        wires[i] = truncated(wires[i], trees.subsets.shape[1] - 1, -1.0)
    for i in zero_is_missing:
        wires[i] = wires[i].blanking(-_ZERO, _ZERO)

    objective = header.get("objective", "custom")
    classifier = objective.startswith(("binary", "multiclass")) if classifier is None else classifier
    head = _head(objective, outputs, len(blocks) // outputs if "average_output" in header else 1, classifier)
    return ensemble(trees, wires, tuple(range(max(2, outputs))) if classifier else None, head)


def _fields(block: str) -> Fields:
    return {key: value for key, _, value in (line.strip().partition("=") for line in block.split("\n")) if key}


def _trees(blocks: Sequence[Fields], width: int, outputs: int) -> tuple[Trees, list[int]]:
    """The trees, and the inputs at which 0 counts as missing. Each tree's leaves are put after its tests."""
    leaves = np.array([int(block["num_leaves"]) for block in blocks])

    def joined(key: str, dtype: type, counts: Array = leaves - 1) -> Array:
        words = [block.get(key, "").split() for block in blocks]
        require(np.array_equal([len(part) for part in words], counts), f"the lengths of `{key}` are wrong")
        return np.array([word for part in words for word in part], dtype)

    value, kind, threshold = (
        joined("leaf_value", float, leaves),
        joined("decision_type", int),
        joined("threshold", float),
    )
    require_known(np.unique(kind), " ".join(map(str, range(12))), "LightGBM's kind of split")
    is_leaf = np.repeat(np.tile([False, True], len(leaves)), np.column_stack([leaves - 1, leaves]).ravel())

    def spread(tests: Array, at_leaves: Any) -> Array:
        nodes = np.empty(len(is_leaf), tests.dtype)
        nodes[~is_leaf], nodes[is_leaf] = tests, at_leaves
        return nodes

    def children(key: str) -> Array:
        child = joined(key, int)
        return spread(np.where(child < 0, np.repeat(leaves - 1, leaves - 1) + ~child, child), -1)

    column, listed, missing = joined("split_feature", int), kind & _BY_CATEGORY != 0, (kind >> 2) & 3
    subsets, counts = _subsets(blocks)
    require(((threshold >= 0) & (threshold < np.repeat(counts, leaves - 1)))[listed].all(), "its categories do not fit")
    subset = np.where(listed, np.repeat(counts.cumsum() - counts, leaves - 1) + np.where(listed, threshold, 0), -1)
    missing_left = np.where(missing == _NOTHING_MISSING, threshold >= 0, kind & _DEFAULT_LEFT != 0) & ~listed
    tiny = (threshold >= -_ZERO) & (threshold < _ZERO)
    trees = assemble(
        2 * leaves - 1,
        width=width,
        column=spread(column, -1),
        left=children("left_child"),
        right=children("right_child"),
        threshold=spread(np.where(tiny, np.where(threshold < 0, below(np.array(-_ZERO)), _ZERO), threshold), 0),
        missing_left=spread(missing_left, False),
        value=spread(np.zeros(len(kind)), value),
        base=np.zeros(outputs),
        output=np.arange(len(blocks)) % outputs,
        subset=spread(subset.astype(np.intp), -1),
        subsets=subsets,
    )
    blanked = np.unique(column[~listed & (missing == _ZERO_MISSING)])
    # Where 0 is not missing, a test that has never seen a missing value sends it the way of 0 all the same.
    require(not np.isin(column[~listed & (missing > _ZERO_MISSING)], blanked).any(), "it has two kinds of missing")
    return trees, blanked.tolist()


def _subsets(blocks: Sequence[Fields]) -> tuple[Mask, Array]:
    """The categories that go left, and how many such sets each tree has. The last column is for all the unlisted."""
    sets, counts = [], []
    for block in blocks:
        ends, words = (np.array(block.get(key, "").split(), np.int64) for key in ("cat_boundaries", "cat_threshold"))
        sets += np.split(words, ends[1:-1]) if len(ends) else []
        counts.append(max(0, len(ends) - 1))
    width = max(map(len, sets), default=0) + 1
    limits.require("categories in one input", 32 * width, limits.CATEGORY_NUMBERS)
    limits.require("tests times categories", 32 * width * len(sets), limits.TABLE_CELLS)
    bits = np.zeros((len(sets), width), "<u4")
    for row, words in zip(bits, sets, strict=True):
        row[: len(words)] = words
    return np.unpackbits(bits.view(np.uint8), axis=1, bitorder="little")[:, :-31].astype(np.bool_), np.array(counts)


def _head(objective: str, outputs: int, averaged: int, classifier: bool) -> Link:
    name, *words = objective.split()
    settings = dict(word.partition(":")[::2] for word in words)
    known = "sqrt" if name in _IDENTITY else _SETTINGS.get(name, "")
    require_known(settings, known, f"in LightGBM's objective `{name}`, the setting")
    steepness = float(settings["sigmoid"] if "sigmoid" in known else 1)
    require(0 < steepness < np.inf, "its sigmoid is out of range")

    def sigmoid(raw: Floats) -> Floats:
        return expit(steepness * (raw / averaged))

    if outputs > 1 and classifier and name == "multiclass":
        return Argmax(lambda raw: sequential_softmax(raw / averaged), blur=averaged * 2.0**-48)
    if outputs > 1 and classifier and name == "multiclassova":
        # Sigmoids saturate, and the first of several chances of 1 then wins whatever the outputs are.
        return Argmax(sigmoid, blur=np.inf, separate=True)
    curves: dict[str, Callable[[Floats], Floats]] = {
        **dict.fromkeys(_IDENTITY, np.asarray if averaged == 1 else lambda raw: raw / averaged),
        **dict.fromkeys(("poisson", "gamma", "tweedie"), lambda raw: libm.exp(raw / averaged)),
        **dict.fromkeys(("binary", "cross_entropy"), sigmoid),
    }
    if outputs > 1 or name not in curves or (classifier and curves[name] is not sigmoid):
        raise Unsupported(f"LightGBM's objective `{name}` is not supported here")
    curve = curves[name]
    if "sqrt" in words:
        return Regression(lambda raw: curve(raw) * np.abs(curve(raw)))
    return logistic(sigmoid) if classifier else Regression(curve)
