"""CatBoost, from the document that `save_model(format="json")` writes."""

from __future__ import annotations

import importlib.util
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cfcheck.classifiers import libm, limits
from cfcheck.classifiers.confirm import Question
from cfcheck.classifiers.encoder import Encoder
from cfcheck.classifiers.ensemble import Ensemble, ensemble
from cfcheck.classifiers.floats import last_single
from cfcheck.classifiers.forms import Label, Trees
from cfcheck.classifiers.headed import Headed, Unfolded
from cfcheck.classifiers.heads import Argmax, Binary, Link, Regression, expit, paired, sequential_softmax
from cfcheck.classifiers.provenance import Unsupported
from cfcheck.classifiers.readers.catboost_categories import Counter, counters_of, hashed
from cfcheck.classifiers.readers.known import require_keys, require_known
from cfcheck.classifiers.readers.scikit.common import label
from cfcheck.classifiers.structure import assemble, require
from cfcheck.classifiers.wires import Supply, Wire
from cfcheck.formula.arrays import Floats

# A test is (input, border, whether `missing` goes left).
Test = tuple[int, float, bool]

# A later release may mean something else by the same keys, so its files count only once that release has agreed.
NEWEST = (1, 2)

_LEAF: Test = (-1, 0.0, False)
_DEEPEST = 16
# The exponential of minus this is 0 in floats.
_NO_CHANCE = 750.0
_BINARY = ("Logloss", "CrossEntropy", "Focal")
_EXPONENTIAL = ("Poisson", "Tweedie")
_CUSTOM = ("PythonUserDefinedPerObject", "UserPerObjMetric", "UserQuerywiseMetric")
_VALUED = """RMSE MAE Quantile LogLinQuantile Expectile MAPE Lq Huber LogCosh Cox SurvivalAft RMSPE PairLogit
    PairLogitPairwise YetiRank YetiRankPairwise QueryRMSE QuerySoftMax QueryCrossEntropy GroupQuantile LambdaMart
    StochasticFilter StochasticRank"""
# Each key is read, or bears only on training. `model_info` is left out, since users keep their own notes there.
_KEYS = {
    "file": "ctr_data features_info model_info oblivious_trees scale_and_bias trees",
    "features_info": "float_features categorical_features ctrs cat_features_hash text_features embedding_features",
    "float_features": "borders feature_id feature_index feature_name flat_feature_index has_nans nan_value_treatment",
    "categorical_features": "feature_id feature_index feature_name flat_feature_index string_values values",
    "ctrs": "borders ctr_type elements identifier prior_denomerator prior_numerator scale shift target_border_idx",
    "elements": "border cat_feature_index combination_element float_feature_index value",
    "oblivious_trees": "leaf_values leaf_weights splits",
    **dict.fromkeys(("trees", "left", "right"), "left right split value weight"),
    **dict.fromkeys(
        ("split", "splits"),
        "border cat_feature_index ctr_target_border_idx float_feature_index split_index split_type value",
    ),
}
_CONVERT = "import sys, catboost; catboost.CatBoost().load_model(sys.argv[1]).save_model(sys.argv[2], format='json')"


def read_object(model: Any, supply: Supply) -> Headed:
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder, "model.json")), format="json")
        document = json.loads(path.read_bytes())
    return read(document, supply, kind=type(model).__name__, width=getattr(model, "n_features_in_", 0) or 0)


def converted(path: Path) -> Any:
    """The document of a binary `.cbm` file. CatBoost reads it in a process of its own, which a bad file may crash."""
    if not importlib.util.find_spec("catboost"):
        raise ModuleNotFoundError(name="catboost")
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-c", _CONVERT, str(path.resolve()), "model.json"]
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=300)
        require(done.returncode == 0, "CatBoost cannot read it")
        return json.loads(Path(folder, "model.json").read_bytes())


def question(document: dict[str, Any]) -> Question:
    written = re.search(r"tags/v(\d+)\.(\d+)", str(document.get("model_info", {}).get("catboost_version_info")))
    release = tuple(map(int, written.groups())) if written else ()
    return Question("catboost", release, NEWEST)


def read(document: dict[str, Any], supply: Supply, kind: str = "", width: int = 0) -> Headed:
    """A live model has a `kind`, the name of its class, and a `width` that also counts its dropped inputs."""
    info = document["features_info"]
    if info.get("text_features") or info.get("embedding_features"):
        raise Unsupported("CatBoost's text and embedding features are not supported")
    require_keys(document, _KEYS, "CatBoost")
    numbers, categories = info.get("float_features", []), info.get("categorical_features", [])
    given = _inputs(numbers + categories, supply, width)

    # The trees' inputs are the numbers, the categories' hashes, and then whatever is derived from those.
    require_known((f["nan_value_treatment"] for f in numbers), "AsIs AsFalse AsTrue", "CatBoost's rule for `missing`")
    missing_left = [not (f["has_nans"] and f["nan_value_treatment"] == "AsTrue") for f in numbers]
    counters = counters_of(document, missing_left)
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
    classes, trees, head = _decision(document.get("model_info", {}), trees, kind)
    if not combined:
        return ensemble(trees, wires, classes, head)
    # The cuts tell others where the model's answer may change.
    for i, feature in enumerate(numbers):
        wires[i] = wires[i].numeric().split(last_single(np.array(feature["borders"] or (), np.float32)))
    encoder, inner = Encoder(wires), Ensemble.of((), classes, trees, head)

    def run(encoded: Floats) -> Floats:
        return inner.raw(np.column_stack([encoded, *(counter(encoded.T) for counter in combined)]))

    return Unfolded(encoder.inputs, classes, inner.head, run, encoder=encoder)


def _inputs(features: Sequence[dict[str, Any]], supply: Supply, width: int) -> list[Wire]:
    names = {feature["flat_feature_index"]: feature.get("feature_id") for feature in features}
    require(len(names) == len(features) and min(names) >= 0, "its inputs are not numbered in order")
    width = max(width, max(names) + 1)
    limits.require("inputs", width, limits.INPUTS)
    if all(not name or name == str(i) for i, name in names.items()):
        return supply.wires(None, width)
    return supply.wires([names[i] or str(i) if i in names else f"(dropped input {i})" for i in range(width)], width)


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


def _test(split: dict[str, Any]) -> int:
    require_known([split["split_type"]], "FloatFeature OneHotFeature OnlineCtr", "CatBoost's kind of split")
    return int(split["split_index"])


def _symmetric(tree: dict[str, Any]) -> tuple[Any, Any, Floats]:
    """Each node's test and left child, and the leaves' values. The last split is the top bit of a leaf's number."""
    splits = [_test(split) for split in reversed(tree["splits"] or [])]
    limits.require("levels in a symmetric tree", len(splits), _DEEPEST)
    count = 2 ** len(splits)
    values = np.array(tree["leaf_values"], np.float64).reshape(count, -1)
    split = np.repeat(np.array([*splits, -1], np.intp), 2 ** np.arange(len(splits) + 1))
    return split, np.append(np.arange(1, 2 * count - 2, 2), np.full(count, -1)), values


def _nested(tree: dict[str, Any]) -> tuple[Any, Any, Floats]:
    nodes, split, left, values = [tree], [], [], []
    for node in nodes:
        inner = "split" in node
        split.append(_test(node["split"]) if inner else -1)
        left.append(len(nodes) if inner else -1)
        if inner:
            nodes += [node["left"], node["right"]]
        else:
            values.append(node["value"])
    return np.array(split, np.intp), np.array(left, np.intp), np.array(values, np.float64).reshape(len(values), -1)


def _decision(info: dict[str, Any], trees: Trees, kind: str) -> tuple[tuple[Label, ...] | None, Trees, Link]:
    """The classes, the trees with an output for each of them, and the head."""
    outputs, trained = len(trees.base), _entry(info, "params")
    # A sum of models has no parameters of its own, and a loss only if its members share one.
    loss = (_entry(info, "loss_function") or trained.get("loss_function", {})).get("type")
    stored = _entry(info, "class_params") or _entry(info, "multiclass_params")
    require_known(stored, "class_label_type class_names class_to_label classes_count", "in CatBoost's classes, the key")
    names = stored.get("class_names") or trained.get("data_processing_options", {}).get("class_names")
    if names and "class_label_type" not in stored and all(re.fullmatch(r"-?\d+", str(name)) for name in names):
        # The first releases wrote numbers as text.
        names = list(map(int, names))
    count = len(names or ()) or int(stored.get("classes_count", 0))
    limits.require("classes", count, limits.CLASSES)
    labels = stored.get("class_to_label") or range(max(2, outputs))
    classes = tuple(map(label, names or (range(count) if count else labels)))
    classifies = bool(stored) or kind == "CatBoostClassifier"
    if loss in _BINARY or (classifies and outputs == 1 and loss in (None, *_CUSTOM)):
        require(outputs == 1 and len(classes) == 2, "its leaves do not match its classes")
        require(not count or list(labels) == [0, 1], "its leaves do not match its classes")
        chance = float(info.get("binclass_probability_threshold", 0.5))
        with np.errstate(divide="ignore"):
            border = -np.log(1 / np.float64(chance) - 1)
        return classes, trees, Binary(lambda raw: paired(expit(raw)), lambda raw: raw > border)
    if loss in ("MultiClass", "MultiClassOneVsAll") or (classifies and loss in _CUSTOM):
        require(outputs == len(set(labels)), "its leaves do not match its classes")
        trees = _spread(trees, [int(i) for i in labels], count) if count else trees
        return classes, trees, Argmax(expit, separate=True) if "OneVsAll" in loss else Argmax(sequential_softmax)
    if outputs > 1:
        raise Unsupported(f"CatBoost's loss `{loss}` has several targets, and only one is supported")
    require_known([loss] if loss else [], " ".join([_VALUED, *_EXPONENTIAL, *_CUSTOM]), "CatBoost's loss")
    exponential = loss in _EXPONENTIAL and trained and kind != "CatBoost"
    return None, trees, Regression(libm.exp) if exponential else Regression()


def _entry(info: dict[str, Any], key: str) -> Any:
    """Some releases leave an entry as the text of its JSON."""
    entry = info.get(key) or {}
    return json.loads(entry) if isinstance(entry, str) else entry


def _spread(trees: Trees, places: Sequence[int], count: int) -> Trees:
    """Put each output at its class's place. A class that training lacked gets an output too low to have any chance."""
    require(0 <= min(places) <= max(places) < count, "its leaves do not match its classes")
    if places == list(range(count)):
        return trees
    limits.require("tree nodes times outputs", len(trees.value) * count, limits.LEAF_VALUES)
    lowest = np.minimum.reduceat(trees.value.min(axis=1), trees.roots).sum()
    value, base = np.zeros((len(trees.value), count)), np.full(count, lowest - _NO_CHANCE)
    value[:, places], base[places] = trees.value, trees.base
    return replace(trees, value=value, base=base)
