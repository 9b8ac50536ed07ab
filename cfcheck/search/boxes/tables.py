"""The tables of a goal's sums. Each tree's leaves are bits of whole words, in order of falling value."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from cfcheck.formula.arrays import Array, runs
from cfcheck.formula.domains import encode
from cfcheck.formula.terms import Const, Predict, Var
from cfcheck.runtime import clock, limits
from cfcheck.runtime.errors import TooLarge
from cfcheck.search.boxes.circuit import ROUND, Sum, loose_count
from cfcheck.search.boxes.compiled import growth
from cfcheck.search.boxes.compiled.state import TOTAL
from cfcheck.search.boxes.models import ensemble, signatures

# A difference of two trees can have as many leaves as both multiplied. One that passes this is left out.
_PAIRED_EDGES = 2**19


class Tables:
    """`fields` are those of `State` that depend only on the sums."""

    def __init__(self, sums: Sequence[Sum], loose: Array) -> None:
        self._loose = loose
        models = dict.fromkeys(ensemble(p) for total in sums for p in (total.of, total.less) if p)
        subsets = [model.trees.subsets.ravel() for model in models]
        self._subsets = np.concatenate([np.zeros(0, np.bool_), *subsets])
        self._subset_starts = dict(zip(models, np.cumsum([0, *map(len, subsets)]).tolist(), strict=False))

        totals = np.zeros(len(sums), TOTAL)
        edges, endings = [np.zeros(0, growth.EDGE)], [np.zeros(0, growth.ENDING)]
        trees = known_edges = 0
        for position, total in enumerate(sums):
            clock.check()
            grown = self._grown(total)
            count = 0 if grown.overflowed or (total.slack is not None and not grown.gains) else len(grown.roots)
            totals[position] = trees, trees + count, known_edges, known_edges + (count and grown.edge_count), 0.0, 0.0
            if count:
                edges.append(grown.edges[: grown.edge_count])
                endings.append(grown.endings[: grown.ending_count])
                for links in (edges[-1]["parent"], endings[-1]["edge"]):
                    links[links >= 0] += known_edges
                endings[-1]["tree"] += trees
                if total.less is None and endings[-1]["round"].all() and abs(endings[-1]["value"]).sum() < 2**40:
                    totals["unit"][position] = np.gcd.reduce((endings[-1]["value"] * ROUND).astype(np.int64)) / ROUND
                trees, known_edges = trees + count, known_edges + grown.edge_count
            elif grown.gains:
                totals["offset"][position] = math.inf
        self.fields: dict[str, Any] = {"totals": totals, "edges": np.concatenate(edges), "subsets": self._subsets}
        self._place(np.concatenate(endings), trees)
        self._mask()

    def _grown(self, total: Sum) -> growth.Growth:
        weights = np.array(total.weights)
        read = np.flatnonzero(weights)
        applications = [total.of] if total.less is None else [total.of, total.less]
        nodes = np.concatenate([self._nodes(application) for application in applications])
        values = np.concatenate([ensemble(p).trees.value[:, read] * weights[read] for p in applications])
        own = len(ensemble(total.of).trees.column)
        for side in ("left", "right"):
            nodes[side][own:] += own
        roots = _roots(total, (values != 0).any(axis=1) & (nodes["variable"] == growth.LEAF))
        room = len(nodes) + 2 + (0 if total.less is None else _PAIRED_EDGES)
        grown = growth.Growth(
            nodes=nodes,
            values=values,
            subsets=self._subsets,
            loose=self._loose,
            roots=roots,
            orders=np.array(sorted(total.orders)).reshape(-1, 2),
            slack=-1.0 if total.slack is None else total.slack,
            pending=np.empty((len(nodes) + 1, 3), np.int64),
            edges=np.empty(room, growth.EDGE),
            endings=np.empty(room + len(roots), growth.ENDING),
        )
        growth.build(grown.address, False)
        return grown

    def _nodes(self, prediction: Predict) -> Array:
        """The model's nodes, testing variables. A test of a literal input is decided, and leads `left`."""
        model = ensemble(prediction)
        trees = model.trees
        variables = [t.index if isinstance(t, Var) else growth.DECIDED for t in prediction.inputs]
        nodes = np.empty(len(trees.column), growth.NODE)
        nodes["variable"] = np.array([*variables, growth.LEAF])[trees.column]
        for name in ("left", "right", "threshold", "missing_left"):
            nodes[name] = getattr(trees, name)
        start = self._subset_starts[model] + trees.subset * trees.subsets.shape[-1]
        nodes["subset"] = np.where(trees.subset < 0, -1, start)
        for column, term in enumerate(prediction.inputs):
            if isinstance(term, Const):
                code, tests = encode(term.value, term.of), np.flatnonzero(trees.column == column)
                left = trees.missing_left[tests] if math.isnan(code) else code <= trees.threshold[tests]
                if not math.isnan(code) and (listed := trees.subset[tests] >= 0).any():
                    left[listed] = trees.subsets[trees.subset[tests[listed]], int(code)]
                nodes["left"][tests] = np.where(left, trees.left[tests], trees.right[tests])
        return nodes

    def _place(self, endings: Array, trees: int) -> None:
        counts = np.bincount(endings["tree"], minlength=trees)
        starts = np.concatenate([[0], np.cumsum((counts + 63) // 64)])
        _, slots = runs(64 * starts[:-1], counts)
        endings = endings[np.lexsort((-endings["value"], endings["tree"]))]
        # A leaf that is nearly level with a round one may be the better of the two once the library has rounded.
        level = np.cumsum(
            (np.diff(np.rint(endings["value"] * ROUND), prepend=0) != 0) | (np.diff(endings["tree"], prepend=0) != 0)
        )
        endings["round"] = np.bincount(level, ~endings["round"])[level] == 0
        leaves, used = np.zeros(64 * starts[-1], growth.ENDING), np.zeros(64 * starts[-1], np.bool_)
        leaves["edge"] = -1
        leaves[slots], used[slots] = endings, True
        self.fields.update(
            starts=starts,
            values=leaves["value"].copy(),
            round=leaves["round"].copy(),
            leaf_edges=leaves["edge"].copy(),
            every_leaf=np.packbits(used, bitorder="little").view("<u8"),
        )

    def _mask(self) -> None:
        edges = self.fields["edges"]
        layout = np.zeros(len(self._loose), growth.LAYOUT)
        cuts = [np.zeros(0)] * len(layout)
        tested = np.bincount(edges["variable"], minlength=len(layout))
        by_variable = np.split(np.argsort(edges["variable"], kind="stable"), np.cumsum(tested)[:-1])
        for variable in np.flatnonzero(self._loose == 1).tolist():
            own = by_variable[variable]
            cuts[variable], edges["cut"][own] = np.unique(edges["threshold"][own], return_inverse=True)
        layout["tested"], layout["loose"], layout["cuts"] = tested > 0, self._loose, [len(own) for own in cuts]
        rows = layout["tested"] * (layout["loose"] + 2 * (layout["cuts"] + 1))
        layout["row"], layout["cut"] = np.cumsum(rows) - rows, np.cumsum(layout["cuts"]) - layout["cuts"]
        words = len(self.fields["every_leaf"])
        if 8 * words * int(rows.sum()) > limits.WORKING_BYTES:
            raise TooLarge("the model has too many leaves and thresholds for the box search")
        masks = np.full((rows.sum(), words), np.iinfo(np.uint64).max)
        filling = growth.Growth(
            edges=edges, subsets=self._subsets, layout=layout, leaf_edges=self.fields["leaf_edges"], masks=masks
        )
        if words:
            growth.build(filling.address, True)
        self.fields.update(layout=layout, cuts=np.concatenate([np.zeros(0), *cuts]), masks=masks)


def _roots(total: Sum, counts: Array) -> Array:
    """The pairs of trees that can add to the sum. `counts` marks the leaves with a value, in both models."""
    first = ensemble(total.of)
    roots = first.trees.roots.astype(np.int64)
    if total.less is None:
        return np.column_stack([roots, np.full(len(roots), -1)])[_any_in_tree(counts, roots)]
    second, shift = ensemble(total.less), len(first.trees.column)
    if first is second or total.slack is not None:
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


@lru_cache(maxsize=8)
def _tables(sums: tuple[Sum, ...], loose: tuple[int, ...]) -> Tables:
    return Tables(sums, np.array(loose, np.int64))


def tables(sums: tuple[Sum, ...], variables: Sequence[Var]) -> Tables:
    """Goals that differ only in their side conditions share their tables."""
    return _tables(sums, tuple(map(loose_count, variables)))
