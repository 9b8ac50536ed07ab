"""CatBoost, from the document that `save_model(format="json")` writes."""

from __future__ import annotations

import importlib.util
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cfcheck.classifiers import libm, limits
from cfcheck.classifiers.encoder import Encoder
from cfcheck.classifiers.ensemble import Ensemble, ensemble
from cfcheck.classifiers.floats import last_single
from cfcheck.classifiers.forms import Label, Trees
from cfcheck.classifiers.headed import Headed, Unfolded
from cfcheck.classifiers.heads import Argmax, Binary, Link, Regression, expit, paired, sequential_softmax
from cfcheck.classifiers.readers.catboost_categories import Counter, hashed
from cfcheck.classifiers.readers.scikit.common import label
from cfcheck.classifiers.structure import assemble, require
from cfcheck.classifiers.wires import Supply, Wire
from cfcheck.formula.arrays import Floats
from cfcheck.runtime.errors import InputError

# A test is (input, border, whether `missing` goes left).
Test = tuple[int, float, bool]

_LEAF: Test = (-1, 0.0, False)
_DEEPEST = 16
_CONVERT = "import sys, catboost; catboost.CatBoost().load_model(sys.argv[1]).save_model(sys.argv[2], format='json')"


def read_object(model: Any, supply: Supply) -> Headed:
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder, "model.json")), format="json")
        return read(json.loads(path.read_bytes()), supply, bare=type(model).__name__ == "CatBoost")


def converted(path: Path) -> Any:
    """The document of a binary `.cbm` file. CatBoost reads it in a process of its own, which a bad file may crash."""
    if not importlib.util.find_spec("catboost"):
        raise ModuleNotFoundError(name="catboost")
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-c", _CONVERT, str(path.resolve()), "model.json"]
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=300)
        require(done.returncode == 0, "CatBoost cannot read it")
        return json.loads(Path(folder, "model.json").read_bytes())


def read(document: dict[str, Any], supply: Supply, bare: bool = False) -> Headed:
    info = document["features_info"]
    if info.get("text_features") or info.get("embedding_features"):
        raise InputError("CatBoost's text and embedding features are not supported")
    numbers, categories = info.get("float_features", []), info.get("categorical_features", [])
    flat = sorted(numbers + categories, key=lambda feature: feature["flat_feature_index"])
    require([f["flat_feature_index"] for f in flat] == list(range(len(flat))), "its inputs are not numbered in order")
    names = [feature.get("feature_id") or str(i) for i, feature in enumerate(flat)]
    given = supply.wires(None if names == [str(i) for i in range(len(flat))] else names, len(flat))

    # The trees' inputs are the numbers, the categories' hashes, and then whatever is derived from those.
    missing_left = [feature.get("nan_value_treatment") != "AsTrue" for feature in numbers]
    counters = [Counter(ctr, document["ctr_data"][ctr["identifier"]], missing_left) for ctr in info.get("ctrs", [])]
    wires = [given[feature["flat_feature_index"]] for feature in numbers]
    wires += hashed([given[feature["flat_feature_index"]] for feature in categories], info, counters)
    tests: list[Test] = [(i, b, missing_left[i]) for i, feature in enumerate(numbers) for b in feature["borders"] or ()]
    for i, feature in enumerate(categories):
        for value in feature.get("values", []):
            wire = wires[len(numbers) + i]
            tests.append((len(wires), 0.5, True))
            wires.append(wire.stepped((wire.table == value % 2**32).astype(np.float64)))
    place = {counter: i for i, counter in enumerate(sorted(counters, key=lambda c: c.only_input is None), len(wires))}
    for counter, ctr in zip(counters, info.get("ctrs", []), strict=True):
        tests += [(place[counter], border, True) for border in ctr["borders"]]
    wires += [_counted(wires[counter.only_input], counter) for counter in place if counter.only_input is not None]
    combined = [counter for counter in place if counter.only_input is None]

    trees = _trees(document, tests, len(wires) + len(combined))
    classes, head = _head(document.get("model_info", {}), len(trees.base), bare)
    if not combined:
        return ensemble(trees, wires, classes, head)
    encoder, inner = Encoder(wires), Ensemble.of((), classes, trees, head)

    def run(encoded: Floats) -> Floats:
        return inner.raw(np.column_stack([encoded, *(counter(encoded.T) for counter in combined)]))

    return Unfolded(encoder.inputs, classes, inner.head, run, encoder=encoder)


def _counted(wire: Wire, counter: Counter) -> Wire:
    return wire.stepped(counter({counter.only_input: wire.table}))


def _trees(document: dict[str, Any], tests: Sequence[Test], width: int) -> Trees:
    scale, bias = document.get("scale_and_bias", [1, [0]])
    bias = np.array(bias, np.float64, ndmin=1)
    limits.require("classes", len(bias), limits.CLASSES)
    shapes = [_symmetric(tree) for tree in document.get("oblivious_trees", [])]
    shapes += [_nested(tree) for tree in document.get("trees", [])]
    require(shapes, "it has no trees")
    # The bias is added last, so it is a last tree of one leaf.
    split, left = (np.concatenate([*(shape[i] for shape in shapes), [-1]], dtype=np.intp) for i in (0, 1))
    leaves = np.concatenate([shape[2] for shape in shapes])
    require(leaves.shape[1] == len(bias) or not bias.any(), "its bias does not match its classes")
    require(((split[left >= 0] >= 0) & (split[left >= 0] < len(tests))).all(), "a node's test does not exist")
    limits.require("tree nodes times outputs", len(left) * leaves.shape[1], limits.LEAF_VALUES)
    value = np.zeros((len(left), leaves.shape[1]))
    value[left < 0] = np.vstack([scale * leaves, np.resize(bias, leaves.shape[1])])
    column, border, missing_left = np.array([*tests, _LEAF], np.float64).T
    return assemble(
        [*(len(shape[0]) for shape in shapes), 1],
        width=width,
        column=column.astype(np.intp)[split],
        left=left,
        right=left + 1,
        threshold=last_single(border.astype(np.float32))[split],
        missing_left=missing_left[split],
        value=value,
        base=np.zeros(leaves.shape[1]),
    )


def _symmetric(tree: dict[str, Any]) -> tuple[Any, Any, Floats]:
    """Each node's test and left child, and the leaves' values. The last split is the top bit of a leaf's number."""
    splits = [split["split_index"] for split in reversed(tree["splits"] or [])]
    limits.require("levels in a symmetric tree", len(splits), _DEEPEST)
    count = 2 ** len(splits)
    values = np.array(tree["leaf_values"], np.float64).reshape(count, -1)
    split = np.repeat(np.array([*splits, -1], np.intp), 2 ** np.arange(len(splits) + 1))
    return split, np.append(np.arange(1, 2 * count - 2, 2), np.full(count, -1)), values


def _nested(tree: dict[str, Any]) -> tuple[Any, Any, Floats]:
    nodes, split, left, values = [tree], [], [], []
    for node in nodes:
        inner = "split" in node
        split.append(node["split"]["split_index"] if inner else -1)
        left.append(len(nodes) if inner else -1)
        if inner:
            nodes += [node["left"], node["right"]]
        else:
            values.append(node["value"])
    return np.array(split, np.intp), np.array(left, np.intp), np.array(values, np.float64).reshape(len(values), -1)


def _head(info: dict[str, Any], outputs: int, bare: bool) -> tuple[tuple[Label, ...] | None, Link]:
    loss = info["params"]["loss_function"]["type"]
    stored = info.get("class_params", {})
    names = stored.get("class_names") or range(max(2, outputs))
    classes = tuple(label(names[int(i)]) for i in stored.get("class_to_label") or range(len(names)))
    if loss in ("Logloss", "CrossEntropy", "Focal"):
        require(outputs == 1 and len(classes) == 2, "its leaves do not match its classes")
        chance = float(info.get("binclass_probability_threshold", 0.5))
        with np.errstate(divide="ignore"):
            border = -np.log(1 / np.float64(chance) - 1)
        return classes, Binary(lambda raw: paired(expit(raw)), lambda raw: raw > border)
    if loss in ("MultiClass", "MultiClassOneVsAll"):
        require(outputs == len(classes), "its leaves do not match its classes")
        return classes, Argmax(sequential_softmax) if loss == "MultiClass" else Argmax(expit, separate=True)
    if outputs > 1:
        raise InputError(f"CatBoost's loss `{loss}` has several targets, and only one is supported")
    return None, Regression(libm.exp) if loss in ("Poisson", "Tweedie") and not bare else Regression()
