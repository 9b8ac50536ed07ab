"""The tables of a goal's sums. Each tree's leaves are bits of whole words, in order of falling value."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from cfcheck.formula.arrays import Array, runs
from cfcheck.runtime import clock, limits, tuning
from cfcheck.runtime.errors import TooLarge
from cfcheck.search.boxes.compiled import growth
from cfcheck.search.boxes.compiled.state import TOTAL
from cfcheck.search.boxes.forests import grow
from cfcheck.search.boxes.graph import ROUND, Sum


class Tables:
    """`fields` are those of `State` that depend only on the sums. `ceiling` is the last that an ascent has proved."""

    def __init__(self, sums: Sequence[Sum], loose: Array) -> None:
        self._loose = loose
        self.ceiling: tuple[Hashable, float] = None, math.inf
        subsets = [np.zeros(0, np.bool_)]
        totals = np.zeros(len(sums), TOTAL)
        edges, endings = [np.zeros(0, growth.EDGE)], [np.zeros(0, growth.ENDING)]
        trees = known_edges = 0
        for position, total in enumerate(sums):
            clock.check()
            grown = grow(total, loose)
            count = 0 if grown.overflowed or (total.slack is not None and not grown.gains) else len(grown.roots)
            spans = trees, trees + count, known_edges, known_edges + (count and grown.edge_count)
            totals[["first", "end", "edge", "edge_end"]][position] = spans
            if count:
                edges.append(grown.edges[: grown.edge_count])
                endings.append(grown.endings[: grown.ending_count])
                for links in (edges[-1]["parent"], endings[-1]["edge"]):
                    links[links >= 0] += known_edges
                endings[-1]["tree"] += trees
                edges[-1]["subset"][edges[-1]["subset"] >= 0] += sum(map(len, subsets))
                subsets.append(grown.subsets)
                if total.less is None and endings[-1]["round"].all() and abs(endings[-1]["value"]).sum() < 2**40:
                    totals["unit"][position] = np.gcd.reduce((endings[-1]["value"] * ROUND).astype(np.int64)) / ROUND
                trees, known_edges = trees + count, known_edges + grown.edge_count
            elif grown.gains:
                totals["offset"][position] = math.inf
        self._subsets = np.concatenate(subsets)
        self.fields: dict[str, Any] = {"totals": totals, "edges": np.concatenate(edges), "subsets": self._subsets}
        self._place(np.concatenate(endings), trees)
        self._mask()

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
        layout["cut"], layout["stride"] = np.cumsum(layout["cuts"]) - layout["cuts"], 1
        filling = growth.Growth(edges=edges, subsets=self._subsets, layout=layout, leaf_edges=self.fields["leaf_edges"])
        filling.allocate("ends", (2, layout["cuts"].sum() + 1))
        words = len(self.fields["every_leaf"])
        if 16 * words * layout["cuts"].sum() > tuning.BOX_DENSE_BYTES:
            _thin(filling, words)
        rows = layout["tested"] * (layout["loose"] + 2 * (1 - -layout["cuts"] // layout["stride"]))
        layout["row"] = np.cumsum(rows) - rows
        if 8 * words * int(rows.sum()) > limits.WORKING_BYTES:
            raise TooLarge("the model has too many leaves and categories for the box search")
        filling.masks = np.full((rows.sum(), words), np.iinfo(np.uint64).max)
        filling.allocate("beyond", (filling.ends[-1, -1],))
        if words:
            growth.build(filling.address, growth.FILL)
        self.fields.update({name: getattr(filling, name) for name in ("layout", "masks", "beyond", "ends")})
        self.fields["cuts"] = np.concatenate([np.zeros(0), *cuts])


def _thin(filling: growth.Growth, words: int) -> None:
    """Space the masks so that the leaves between two are fewer than a mask's words. Memory is then linear."""
    growth.build(filling.address, growth.COUNT)
    for layout in filling.layout:
        counts = filling.ends[:, layout["cut"] : layout["cut"] + layout["cuts"]]
        layout["stride"] = max(1, words * layout["cuts"] // max(1, counts.sum()))
        counts *= layout["stride"] > 1
    filling.ends = filling.ends.cumsum().reshape(2, -1)


@lru_cache(maxsize=8)
def tables(sums: tuple[Sum, ...], loose: tuple[int, ...]) -> Tables:
    """Goals that differ only in their side conditions share their tables."""
    return Tables(sums, np.array(loose, np.int64))


@lru_cache(maxsize=8)
def never_gains(total: Sum, loose: tuple[int, ...]) -> bool:
    return not grow(total, np.array(loose)).gains
