"""The trees of one sum: tests of literals are decided, impossible paths go, and two applications become one tree."""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from cfcheck.formula.arrays import Array
from cfcheck.formula.domains import encode
from cfcheck.formula.terms import Const, Predict, Var
from cfcheck.runtime import tuning
from cfcheck.search.boxes.compiled import growth
from cfcheck.search.boxes.graph import Sum
from cfcheck.search.boxes.models import ensemble, signatures, twins


def grow(total: Sum, loose: Array) -> growth.Growth:
    """`loose` counts each variable's loose values."""
    weights = np.array(total.weights)
    read = np.flatnonzero(weights)
    applications = [total.of] if total.less is None else [total.of, total.less]
    nodes = np.concatenate([_nodes(application) for application in applications])
    values = np.concatenate([ensemble(p).trees.value[:, read] * weights[read] for p in applications])
    own = len(ensemble(total.of).trees.column)
    subsets = [ensemble(application).trees.subsets.ravel() for application in applications]
    for side in ("left", "right"):
        nodes[side][own:] += own
    nodes["subset"][own:][nodes["subset"][own:] >= 0] += len(subsets[0])
    spans, starts = np.tile([-math.inf, math.inf], (len(loose), 1)), np.cumsum([0, *loose])
    allowed = np.ones(starts[-1], np.bool_)
    for gate in total.within:
        low, high = spans[gate.variable]
        spans[gate.variable] = max(low, math.nextafter(gate.low, -math.inf)), min(high, gate.high)
        allowed[starts[gate.variable] : starts[gate.variable + 1]] &= np.isin(
            range(loose[gate.variable]), [*gate.loose]
        )
    roots = _roots(total, (values != 0).any(axis=1) & (nodes["variable"] == growth.LEAF))
    grown = growth.Growth(
        nodes=nodes,
        values=values,
        subsets=np.concatenate(subsets),
        starts=starts,
        spans=spans,
        allowed=allowed,
        roots=roots,
        orders=np.array(sorted(total.orders)).reshape(-1, 2),
        slack=-1.0 if total.slack is None else total.slack,
        pending=np.empty((len(nodes) + 1, 3), np.int64),
    )
    # Twin trees mostly cancel, and the room for the worst case is slow to get.
    for room in (len(nodes) + 2, len(nodes) + 2 + tuning.BOX_PAIRED_EDGES):
        grown.edge_count = grown.ending_count = grown.overflowed = grown.gains = 0
        grown.edges, grown.endings = np.empty(room, growth.EDGE), np.empty(room + len(roots), growth.ENDING)
        growth.build(grown.address, growth.GROW)
        if not grown.overflowed:
            break
    return grown


def _nodes(prediction: Predict) -> Array:
    """The model's nodes, testing variables. A test of a literal input is decided, and leads `left`."""
    trees = ensemble(prediction).trees
    variables = [t.index if isinstance(t, Var) else growth.DECIDED for t in prediction.inputs]
    nodes = np.empty(len(trees.column), growth.NODE)
    nodes["variable"] = np.array([*variables, growth.LEAF])[trees.column]
    for name in ("left", "right", "threshold", "missing_left"):
        nodes[name] = getattr(trees, name)
    nodes["subset"] = np.where(trees.subset < 0, -1, trees.subset * trees.subsets.shape[-1])
    for column, term in enumerate(prediction.inputs):
        if isinstance(term, Const):
            tests = np.flatnonzero(trees.column == column)
            nodes["left"][tests] = trees.child(tests, np.full(len(tests), encode(term.value, term.of)))
    return nodes


def _roots(total: Sum, counts: Array) -> Array:
    """The pairs of trees that can add to the sum. `counts` marks the leaves with a value, in both models."""
    first = ensemble(total.of)
    roots = first.trees.roots.astype(np.int64)
    if total.less is None:
        return np.column_stack([roots, np.full(len(roots), -1)])[_any_in_tree(counts, roots)]
    second, shift = ensemble(total.less), len(first.trees.column)
    if twins(first, second):
        differs = [a is not b for a, b in zip(total.of.inputs, total.less.inputs, strict=True)]
        tests = np.array([*differs, False])[first.trees.column]
        return np.column_stack([roots, roots + shift])[_any_in_tree(tests, roots) & _any_in_tree(counts[:shift], roots)]
    unpaired = defaultdict(list)
    for signature, root in zip(signatures(second), second.trees.roots.tolist(), strict=True):
        unpaired[signature].append(root + shift)
    partners = [unpaired[signature].pop() if unpaired[signature] else -1 for signature in signatures(first)]
    return np.array([*zip(roots, partners, strict=True), *((-1, root) for left in unpaired.values() for root in left)])


def _any_in_tree(marks: Array, roots: Array) -> Array:
    return np.logical_or.reduceat(marks, roots) if len(roots) else marks[:0]
