"""The three operators for tree ensembles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache

import numpy as np

from cfcheck.classifiers import limits
from cfcheck.classifiers.ensemble import ensemble
from cfcheck.classifiers.floats import below, last_single, single
from cfcheck.classifiers.forms import Label, Trees
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.heads import Argmax, Binary, Link, expit, no_scores, paired, softmax
from cfcheck.classifiers.readers.onnx.nodes import Node, labels
from cfcheck.classifiers.structure import assemble, require
from cfcheck.classifiers.wires import Wire
from cfcheck.formula.arrays import Array, Floats, Index

Mode = IntEnum("Mode", "BRANCH_LEQ BRANCH_LT BRANCH_GTE BRANCH_GT BRANCH_EQ BRANCH_NEQ BRANCH_MEMBER LEAF", start=0)
# What ONNX Runtime's `Exp` may be off by, as a change in its argument.
_EXP_ERROR = 2.0**-20


@dataclass
class Forest:
    """The nodes of all the trees. A test for equality is one for membership of `sets[node]`.

    A classifier's operator has `classes` and a `head` of its own. Other outputs go on through the graph.
    """

    roots: Index
    mode: Index
    column: Index
    split: Floats
    children: Index
    missing_true: Array
    sets: dict[int, list[float]]
    value: Floats
    base: Floats
    repeatable: bool = True
    classes: tuple[Label, ...] | None = None
    head: Link | None = None

    def model(self, wires: Sequence[Wire], kind: type, classes: tuple[Label, ...] | None, head: Link) -> Headed:
        """The model over a tensor of this type. ONNX Runtime gives its scores, and its class where that is close."""
        trees, wires = self._trees(list(wires), kind is not np.float64)
        found = ensemble(trees, wires, classes, head, single=True)
        # We add in float32 throughout. Otherwise the casts of the leaves and of the sum are further roundings.
        error = found.head.error * (1 if self.repeatable and kind is np.float32 else 4)
        return replace(found, head=head.within(error + _EXP_ERROR * (classes is None)), inexact=True)

    def _trees(self, wires: list[Wire], is_single: bool) -> tuple[Trees, list[Wire]]:
        width, inner = len(wires), self.mode != Mode.LEAF
        require(((self.column >= 0) & (self.column < width))[inner].all(), "a node tests an input that does not exist")

        @cache
        def member(column: int, values: tuple[float, ...]) -> int:
            """A further input, which is 0 for these values and 1 for others."""
            wire = (wires[column].then(single, 1.0) if is_single else wires[column]).isolate(values)
            samples = wire.samples()
            wires.append(wire.stepped(np.where(np.isnan(samples), np.nan, ~np.isin(samples, values))))
            return len(wires) - 1

        # A test is read as `<=` or `<`, and swapped if it was the opposite.
        strict = np.isin(self.mode, (Mode.BRANCH_LT, Mode.BRANCH_GTE))
        swapped = np.isin(self.mode, (Mode.BRANCH_GTE, Mode.BRANCH_GT, Mode.BRANCH_NEQ))
        lower = last_single(self.split, strict=True) if is_single else below(self.split)
        threshold = np.where(strict, lower, last_single(self.split) if is_single else self.split)
        column, children = self.column.copy(), self.children.copy()
        missing_true = (self.missing_true != 0) | (self.mode == Mode.BRANCH_NEQ)
        for at, values in self._merged_sets(children, missing_true).items():
            column[at], threshold[at] = member(int(column[at]), tuple(sorted(values))), 0.5
        children = np.where(swapped[:, None], children[:, ::-1], children)

        node, sizes, left = _unshared(self.roots, np.where(inner[:, None], children, -1), len(self.base))
        # The base is added last, as a tree of one leaf.
        trees = assemble(
            [*sizes, 1],
            width=len(wires),
            column=np.append(column[node], -1),
            left=np.append(left, -1),
            right=np.append(left + 1, -1),
            threshold=np.append(threshold[node], 0.0),
            missing_left=np.append((missing_true != swapped)[node], False),
            value=np.vstack([self.value[node], self.base]),
            base=np.zeros(len(self.base)),
        )
        return trees, wires

    def _merged_sets(self, children: Index, missing_true: Array) -> dict[int, list[float]]:
        """Older graphs write a set as a chain of tests for equality that share their true branch."""
        sets, linked = {}, set()
        for node in sorted(self.sets):
            values = sets[node] = list(self.sets[node])
            while self.mode[node] == Mode.BRANCH_EQ and node not in linked:
                true, after = children[node].tolist()
                same = self.mode[after] == Mode.BRANCH_EQ and self.column[after] == self.column[node]
                if not same or children[after, 0] != true or len(values) > len(self.sets):
                    break
                values += sets.get(after, self.sets[after])
                children[node, 1], missing_true[node] = children[after, 1], missing_true[node] | missing_true[after]
                linked.add(after)
        return sets


def _unshared(roots: Index, children: Index, outputs: int) -> tuple[Index, Index, Index]:
    """Tree by tree, the node that each copies, the trees' sizes, and each left child's place in its tree.

    A branch that several nodes share is copied. A right child comes just after the left.
    """
    levels: list[tuple[Index, Index, Index]] = []
    node, tree, count = roots, np.arange(len(roots)), 0
    while len(node):
        count += len(node)
        limits.require("tree nodes times outputs", count * max(outputs, 8), limits.LEAF_VALUES)
        limits.require("levels in a tree", len(levels), limits.TREE_DEPTH)
        inner = children[node, 0] >= 0
        levels.append((node, tree, np.where(inner, count + 2 * (inner.cumsum() - 1), -1)))
        node, tree = children[node[inner]].ravel(), tree[inner].repeat(2)
    node, tree, left = (np.concatenate(part) for part in zip(*levels, strict=True))
    order, sizes = tree.argsort(kind="stable"), np.bincount(tree)
    place = order.argsort() - (sizes.cumsum() - sizes)[tree]
    return node[order], sizes, np.where(left < 0, -1, place[left])[order]


def read(node: Node) -> Forest:
    forest = _by_position(node) if node.kind == "TreeEnsemble" else _by_number(node)
    aggregate = node.options.get("aggregate_function", 1)
    node.demand(aggregate in (0, 1, b"AVERAGE", b"SUM"), "is supported only with a sum or a mean of its trees")
    if aggregate in (0, b"AVERAGE"):
        forest.value, forest.repeatable = forest.value / len(forest.roots), False
    if node.kind == "TreeEnsembleClassifier":
        _classify(node, forest)
    else:
        node.demand(node.options.get("post_transform", 0) in (0, b"NONE"), "is not supported with a `post_transform`")
    return forest


def _by_number(node: Node) -> Forest:
    """Each node has the number of its tree and one of its own, and leaves are listed with the nodes."""
    options, prefix = node.options, "class" if node.kind == "TreeEnsembleClassifier" else "target"

    def numbers(name: str) -> Floats:
        return np.asarray(options.get(f"{name}_as_tensor", options.get(name, ())), np.float64)

    tree = np.asarray(options["nodes_treeids"], np.int64)
    keys = tree * 2**32 + options["nodes_nodeids"]
    order = keys.argsort()
    require((np.diff(keys[order]) > 0).all(), "two nodes have the same number")

    def find(trees: Array, ids: Array, wanted: Array | bool = True) -> Index:
        sought = np.asarray(trees, np.int64) * 2**32 + ids
        found: Index = order[keys[order].searchsorted(sought).clip(max=len(keys) - 1)]
        require((keys[found] == sought).all(where=wanted), "a node's child is outside its tree")
        return found

    mode = np.array([Mode[name.decode()] for name in options["nodes_modes"]])
    names = options.get("classlabels_int64s") or options.get("classlabels_strings") or ()
    outputs = len(names) or options["n_targets"]
    limits.require("tree nodes times outputs", len(keys) * outputs, limits.LEAF_VALUES)
    value, split = np.zeros((len(keys), outputs)), numbers("nodes_values")
    cells = find(options[f"{prefix}_treeids"], options[f"{prefix}_nodeids"]), np.array(options[f"{prefix}_ids"])
    require(cells[1].min() >= 0 and (mode[cells[0]] == Mode.LEAF).all(), "its leaves do not fit")
    node.demand(len(np.unique(cells[0] * outputs + cells[1])) == len(cells[0]), "gives a leaf two weights")
    value[cells] = numbers(f"{prefix}_weights")
    roots = np.flatnonzero(np.diff(tree, prepend=tree[0] - 1))
    node.demand(len(roots) == len(np.unique(tree)), "must list its nodes tree by tree")
    base = numbers("base_values")
    node.demand(len(base) in ((0, 1) if len(names) == 2 else (0, outputs)), "is not supported with these `base_values`")
    if len(names) > 2 and not len(base) and (value < 0).any():
        # ONNX Runtime passes over a class that no leaf has scored, even if the others' scores are below 0.
        scored = np.repeat((mode != Mode.LEAF)[:, None], outputs, axis=1)
        scored[cells] = True
        node.demand(np.logical_and.reduceat(scored, roots).any(axis=0).all(), "may leave a class without a score")
    sides = (find(tree, options[f"nodes_{side}nodeids"], mode != Mode.LEAF) for side in ("true", "false"))
    return Forest(
        roots=roots,
        mode=mode,
        column=np.array(options["nodes_featureids"]),
        split=split,
        children=np.column_stack(list(sides)),
        missing_true=np.array(options.get("nodes_missing_value_tracks_true") or np.zeros(len(keys))),
        sets={at: [split[at]] for at in np.flatnonzero(np.isin(mode, (Mode.BRANCH_EQ, Mode.BRANCH_NEQ))).tolist()},
        value=value,
        base=np.pad(base, (0, outputs - len(base))),
        classes=labels(list(names)) or None,
    )


def _by_position(node: Node) -> Forest:
    """Tests and leaves are two lists, which we put end to end."""
    options = node.options
    mode, weights = options["nodes_modes"].astype(np.intp), options["leaf_weights"].astype(np.float64)
    tests, count, split = len(mode), len(mode) + len(weights), options["nodes_splits"].astype(np.float64)
    require(mode.max() < Mode.LEAF, "a node has no known mode")
    limits.require("tree nodes times outputs", count * options["n_targets"], limits.LEAF_VALUES)
    value = np.zeros((count, options["n_targets"]))
    value[np.arange(tests, count), options["leaf_targetids"]] = weights
    sides = [
        np.add(options[f"nodes_{s}nodeids"], tests * np.array(options[f"nodes_{s}leafs"])) for s in ("true", "false")
    ]
    listed = options.get("membership_values", np.zeros(0)).astype(np.float64)
    members = (part[:-1].tolist() for part in np.split(listed, np.flatnonzero(np.isnan(listed)) + 1))
    equal = np.flatnonzero(mode >= Mode.BRANCH_EQ).tolist()
    return Forest(
        roots=np.array(options["tree_roots"]),
        mode=np.append(mode, np.full(len(weights), Mode.LEAF)),
        column=np.resize(options["nodes_featureids"], count),
        split=np.resize(split, count),
        children=np.resize(np.column_stack(sides), (count, 2)),
        missing_true=np.resize(options.get("nodes_missing_value_tracks_true") or [0], count),
        sets={at: next(members) if mode[at] == Mode.BRANCH_MEMBER else [split[at]] for at in equal},
        value=value,
        base=np.zeros(options["n_targets"]),
    )


def _classify(node: Node, forest: Forest) -> None:
    """The standard leaves the rule for two classes open. These are the cases on which runtimes' releases agree."""
    transform, value = node.options.get("post_transform", b"NONE"), forest.value
    shares = not (value < 0).any() and transform == b"NONE"
    node.demand(transform in (b"NONE", b"LOGISTIC", b"SOFTMAX"), f"is not supported with `{transform.decode()}`")
    node.demand(len(forest.base) > 1, "needs two classes")
    if len(forest.base) > 2:
        if transform == b"SOFTMAX":
            forest.head = Argmax(softmax)
        else:
            chances = expit if transform == b"LOGISTIC" else np.asarray if shares else no_scores
            forest.head = Argmax(chances, separate=chances is not no_scores)
        return
    scored = set(node.options["class_ids"])
    mirrored = scored == {0, 1} and np.array_equal(value[:, 0], -value[:, 1]) and not forest.base.any()
    signed = (value < 0).any() and transform != b"SOFTMAX"
    node.demand((scored == {0} and (shares or signed)) or (mirrored and signed), "has an unknown rule for two classes")
    forest.value, forest.base = value[:, 1:] if mirrored else value[:, :1], forest.base[:1]
    if shares:
        forest.head = Binary(paired, lambda raw: raw > 0.5)
    else:
        chance = (lambda raw: paired(expit(raw))) if transform == b"LOGISTIC" else no_scores
        forest.head = Binary(chance, lambda raw: raw > 0)
