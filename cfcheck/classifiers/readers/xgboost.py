"""XGBoost, from the document that `save_model` writes. The library itself is not needed."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from cfcheck.classifiers import libm, limits
from cfcheck.classifiers.categories import native, note_known
from cfcheck.classifiers.confirm import Question, Release
from cfcheck.classifiers.ensemble import ensemble
from cfcheck.classifiers.floats import above, last_single, single
from cfcheck.classifiers.forms import Label, Trees
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.heads import Argmax, Link, Regression, logistic, no_scores, sequential_softmax, softmax
from cfcheck.classifiers.provenance import Unsupported
from cfcheck.classifiers.readers.known import require_keys, require_known
from cfcheck.classifiers.readers.scikit.common import label
from cfcheck.classifiers.readers.xgboost_categories import by_code, category_names
from cfcheck.classifiers.structure import assemble, require
from cfcheck.classifiers.wires import Supply
from cfcheck.formula.arrays import Array, Floats, Mask
from cfcheck.runtime.errors import InputError

# A later release may mean something else by the same keys, so its files count only once that release has agreed.
NEWEST = (3, 4)

_ONE = np.float32(1)
_LEAST_CHANCE = np.float32(1e-6)
_LOGISTIC = ("binary:logistic", "reg:logistic")
_EXPONENTIAL = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
_MULTI = ("multi:softprob", "multi:softmax")
_LINEAR = (
    *("reg:squarederror", "reg:linear", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror"),
    *("reg:quantileerror", "reg:expectileerror", "rank:pairwise", "rank:ndcg", "rank:map"),
    *("binary:logitraw", "binary:hinge"),
)
# Each key is read below, or bears only on training.
_KEYS = {
    "file": "learner version",
    "learner": "attributes feature_names feature_types gradient_booster learner_model_param objective",
    "learner_model_param": "base_score boost_from_average num_class num_feature num_target",
    "objective": """name aft_loss_param expectile_loss_param lambda_rank_param lambdarank_param poisson_regression_param
        pseudo_huber_param pseduo_huber_param quantile_loss_param reg_loss_param softmax_multiclass_param
        tweedie_regression_param ti+ tj-""",
    "gradient_booster": "name gbtree model weight_drop",
    "gbtree": "name model",
    "model": "cats gbtree_model_param iteration_indptr tree_info trees weight_drop",
    "gbtree_model_param": "num_parallel_tree num_trees size_leaf_vector",
    "cats": "enc feature_segments sorted_idx",
    "enc": "offsets type values",
    "trees": """base_weights categories categories_nodes categories_segments categories_sizes default_left id
        leaf_child_counts left_children loss_changes parents right_children split_conditions split_indices split_type
        sum_hessian tree_param""",
    "tree_param": "num_deleted num_feature num_nodes size_leaf_vector",
}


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
    saved = _Saved(document)
    learner, model, objective, outputs = saved.learner, saved.model, saved.objective, saved.outputs
    width = int(learner["learner_model_param"]["num_feature"])
    wires = supply.wires(learner.get("feature_names") or None, width)

    used, missing = saved.trees_used(rounds), saved.marker(missing)
    # From 1.4 to 3.2, the wrappers weigh a dropped tree in a way of their own.
    wrapped = (1, 4) <= saved.release < (3, 3) and (rounds == "best" or (rounds is None and bool(saved.wrapper)))
    base = _base(learner["learner_model_param"]["base_score"], objective, outputs, saved.release)
    trees = _trees(model["trees"][:used], model["tree_info"][:used], saved.weights, width, base, wrapped)

    sets = trees.subset >= 0
    tested = set(trees.column[sets].tolist())
    listed = tested | {i for i, kind in enumerate(learner.get("feature_types", [])) if kind == "c"}
    stored, unlisted = model.get("cats", {}).get("enc"), trees.subsets.shape[1] - 1
    for i, wire in enumerate(wires):
        if stored and (names := category_names(stored[i], wire, saved.release)):
            wire = native(wire, names, "XGBoost")
            wire = wire.stepped(np.minimum(wire.table, unlisted))
        elif i in listed:
            note_known(wire, np.flatnonzero(~trees.subsets[trees.subset[sets & (trees.column == i)]].all(axis=0)))
            wire = by_code(wire, unlisted, supply, i in tested and saved.may_have_renumbered)
        if supply.sparse:
            wire = wire.blanking(0.0, 0.0)
        if missing == missing:
            # The marker is compared after the cast to float32.
            marker = single(np.array(missing))
            wire = wire.blanking(float(above(last_single(marker, strict=True))), float(last_single(marker)))
        wires[i] = wire

    classes = saved.classes(classifier)
    return ensemble(trees, wires, classes, _head(objective, outputs, classes is not None), single=True)


def question(document: dict[str, Any], missing: float | None, rounds: str | None) -> Question:
    saved = _Saved(document)
    share = saved.trees_used(rounds) / len(saved.model["trees"])
    return Question("xgboost", saved.release, NEWEST, {"missing": saved.marker(missing), "share": share})


class _Saved:
    """The parts of a document, wherever its release keeps them. It holds nothing that we do not know."""

    def __init__(self, document: dict[str, Any]) -> None:
        self.learner = learner = document["learner"]
        booster, parameters = learner["gradient_booster"], learner["learner_model_param"]
        self.release, self.objective = tuple(map(int, document["version"][:2])), learner["objective"]["name"]
        require_known([booster["name"]], "gbtree dart", "XGBoost's booster")
        require_known([self.objective], " ".join(_LOGISTIC + _EXPONENTIAL + _MULTI + _LINEAR), "XGBoost's objective")
        if int(parameters.get("num_target", 1)) > 1:
            raise Unsupported("the model has several targets, and only one is supported")
        self.model = model = booster.get("gbtree", booster)["model"]
        if any(int(tree["tree_param"].get("size_leaf_vector", 1)) > 1 for tree in model["trees"]):
            raise Unsupported('XGBoost\'s `multi_strategy="multi_output_tree"` is not supported')
        require_keys(document, _KEYS, "XGBoost")
        require_known(learner.get("feature_types", []), "c q i int float", "XGBoost's feature type")
        require(0 < len(model["trees"]) == int(model["gbtree_model_param"]["num_trees"]), "it lacks some of its trees")

        self.outputs = max(1, int(parameters["num_class"]))
        limits.require("classes", self.outputs, limits.CLASSES)
        if (self.outputs > 1) != (self.objective in _MULTI):
            raise Unsupported(f"XGBoost's `{self.objective}` is not supported with a `num_class` of {self.outputs}")
        if self.objective == "binary:logitraw" and document["version"] < [1, 3, 1]:
            raise Unsupported("`binary:logitraw` from before XGBoost 1.3.1 gives other values in later releases")
        self.weights = booster.get("weight_drop", model.get("weight_drop"))
        if self.weights is not None or booster["name"] == "dart":
            require(len(self.weights or ()) == len(model["trees"]), "its weights do not match its trees")
        self.attributes = learner.get("attributes", {})
        # Before XGBoost 2 a wrapper noted all its settings here, and since then only its kind.
        self.wrapper = json.loads(self.attributes.get("scikit_learn", "{}"))

    @property
    def may_have_renumbered(self) -> bool:
        """Whether training may have seen pandas' codes, which only a frame has, and not recorded their names.

        A later release may have saved such a model again. But the type `q` shows that the user typed the numbers.
        """
        typed = self.release >= (3, 1) and "q" in self.learner.get("feature_types", [])
        return bool(self.learner.get("feature_names")) and not self.model.get("cats", {}).get("enc") and not typed

    def marker(self, given: float | None) -> float:
        """The number that stands for `missing`."""
        marker = self.wrapper.get("missing") if given is None else given
        return np.nan if marker is None else float(marker)

    def classes(self, classifier: bool | None) -> tuple[Label, ...] | None:
        if classifier is None:
            kind = self.wrapper.get("_estimator_type") or self.wrapper.get("type")
            classifier = kind.lower().endswith("classifier") if kind else self.objective.startswith("binary:")
        if not classifier and self.outputs == 1:
            return None
        # Before 1.6 a wrapper took any labels, and numbered them itself.
        labels = self.wrapper.get("_le", self.wrapper).get("classes_") or range(max(2, self.outputs))
        require(len(labels) == max(2, self.outputs), "its labels do not match its classes")
        return tuple(map(label, labels))

    def trees_used(self, rounds: str | None) -> int:
        """After early stopping, a wrapper's `predict` stops at the best round and a `Booster`'s uses them all."""
        count = len(self.model["trees"])
        if rounds == "all" or "best_iteration" not in self.attributes:
            return count
        best, ends = int(self.attributes["best_iteration"]) + 1, self.model.get("iteration_indptr")
        require(0 < best <= count, "its best round does not exist")
        used = int(ends[best]) if ends else best * self.outputs * self._forest_size(best)
        require(0 < used <= count, "its best round does not exist")
        if used < count and rounds is None and not self.wrapper:
            raise InputError(
                "the model was stopped early, and XGBoost has two ways to predict with it",
                hint='load it with `rounds: "all"` as `Booster.predict` does, '
                'or `rounds: "best"` as `XGBClassifier` does',
            )
        return used

    def _forest_size(self, best: int) -> int:
        """The trees of each class in a round. Before 1.6 a file shows that only indirectly."""
        if stored := self.model["gbtree_model_param"].get("num_parallel_tree"):
            return int(stored)
        if best * self.outputs == len(self.model["trees"]):
            return 1
        limit = int(self.attributes.get("best_ntree_limit") or self.wrapper.get("best_ntree_limit") or 0)
        size = int(self.model["tree_info"].index(1)) if self.outputs > 1 else limit // best
        if size and limit in (0, size * best):
            return size
        raise InputError(
            "the model was stopped early, and its file does not say how many trees a round has",
            hint='load it with `rounds: "all"`, or save it with XGBoost 1.6 or later',
        )


def _trees(
    trees: Sequence[Any], output: Sequence[int], drop: Sequence[float] | None, width: int, base: Floats, wrapped: bool
) -> Trees:
    sizes = [len(tree["left_children"]) for tree in trees]

    def joined(key: str, dtype: type) -> Array:
        require([len(tree[key]) for tree in trees] == sizes, f"the lengths of `{key}` are wrong")
        return np.fromiter(chain.from_iterable(tree[key] for tree in trees), dtype, sum(sizes))

    value = conditions = single(joined("split_conditions", np.float64))
    if drop:
        # The wrappers predict with each tree alone, take the base off again, and then weigh it.
        start = np.repeat(base[np.array(output)], sizes) * wrapped
        value = single(single(single(value + start) - start) * single(np.repeat(drop[: len(trees)], sizes)))
    subset, subsets = _subsets(trees, sizes)
    left = joined("left_children", np.int64)
    if any("split_type" in tree for tree in trees):
        kind = joined("split_type", np.int64)[left != -1]
        require_known(np.unique(kind), "0 1", "XGBoost's kind of split")
        require(np.array_equal(kind == 1, subset[left != -1] >= 0), "its categories do not fit its nodes")
    return assemble(
        sizes,
        width=width,
        column=joined("split_indices", np.int64),
        left=left,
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


def _base(text: str, objective: str, outputs: int, release: Release) -> Floats:
    """The stored score is on the scale of the prediction, so it goes back through the link."""
    score = np.array(text.strip("[]").split(","), np.float64).astype(np.float32)
    require(len(score) in (1, outputs), "its base score does not match its classes")
    with np.errstate(all="ignore"):
        if objective in _LOGISTIC:
            score = score.clip(_LEAST_CHANCE, _ONE - _LEAST_CHANCE) if release >= (3, 2) else score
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
        return Regression(curve)
    head = logistic(curve)
    return head if objective in _LOGISTIC else replace(head, chances=no_scores)


def _sigmoid(raw: Floats) -> Array:
    return _ONE / (libm.exp(np.minimum(-raw, 88.7).astype(np.float32)) + _ONE)


def _softmax(raw: Floats) -> Floats:
    return sequential_softmax(raw.astype(np.float32))


def _wrapper_softmax(raw: Floats) -> Floats:
    """Under `multi:softmax` the booster gives only classes, and the wrapper computes the chances in NumPy."""
    return softmax(raw.astype(np.float32)).astype(np.float64)
