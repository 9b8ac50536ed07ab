"""Trees as the search wants them: leaves that hang from chains of edges, and bit masks of those leaves."""

from __future__ import annotations

from typing import Any

import numpy as np

from cfcheck.search.boxes.compiled.structs import Struct, array, entry, index, opener, real, record, routine, whole
from cfcheck.search.boxes.graph import ROUND

LEAF, DECIDED = -1, -2

# A code goes left by `subsets[subset + code]`, or where `subset` is -1 by `threshold`.
NODE = record(threshold="f8", variable="i4", left="i4", right="i4", subset="i4", missing_left="?")
# One side of a test. `cut` is the threshold's position among those of its variable or, for a category, a value
# that stands for the test.
EDGE = record(threshold="f8", variable="i4", parent="i4", cut="i4", subset="i4", missing_left="?", left="?")
ENDING = record(value="f8", edge="i4", tree="i4", round="?")
# A variable's rows of masks: one per loose value from `row` on, then two for every `stride`-th of its cells.
# Its cuts start at `cut`.
LAYOUT = record(row="i8", loose="i8", cut="i8", cuts="i8", stride="i8", tested="?")

GROW, COUNT, FILL = range(3)


class Growth(Struct):
    """Each row of `roots` grows a tree: the first one less the second, where -1 is no tree."""

    nodes = array(NODE)
    values = array("f8", 2)
    subsets = array("?")
    # Only the numbers within `spans` count, and the loose values that are `allowed`, from `starts[variable]` on.
    spans = array("f8", 2)
    starts = array("i8")
    allowed = array("?")
    roots = array("i8", 2)
    orders = array("i8", 2)
    slack = real()
    pending = array("i8", 2)
    edges = array(EDGE)
    endings = array(ENDING)
    edge_count = whole()
    ending_count = whole()
    overflowed = whole()
    gains = whole()
    # What `_fill` reads and writes, once all the trees have grown.
    layout = array(LAYOUT)
    leaf_edges = array("i4")
    masks = array("u8", 2)
    # Between the cells that have masks, the leaves right of cut c are `beyond[ends[0, c]:ends[0, c + 1]]`,
    # and those left of it likewise with `ends[1]`.
    beyond = array("i4")
    ends = array("i8", 2)


_open = opener(Growth)


@routine
def admits_loose(edge: Any, subsets: Any, value: int, loose: int) -> bool:
    if value == loose - 1:
        return bool(edge.missing_left == edge.left)
    return bool((value <= edge.threshold if edge.subset < 0 else subsets[edge.subset + value]) == edge.left)


@routine
def stored_row(layout: Any, stop: int, upwards: bool) -> int:
    """The mask of the leaves that cell `stop * stride` or a higher one reaches, or without `upwards` a lower one."""
    return int(layout.row + layout.loose + 2 * stop + upwards)


@routine
def _span(g: Growth, edge: int, variable: int) -> tuple[float, float, bool]:
    """What a path leaves of a number: the range above `low` up to `high`, and whether it may be missing."""
    low, high, missing = g.spans[variable, 0], g.spans[variable, 1], g.allowed[g.starts[variable]]
    while edge >= 0:
        step = g.edges[edge]
        if step.variable == variable:
            missing = missing and step.missing_left == step.left
            if step.left:
                high = min(high, step.threshold)
            else:
                low = max(low, step.threshold)
        edge = step.parent
    return low, high, missing


@routine
def _possible(g: Growth, edge: int) -> bool:
    """Whether a path can be taken, given that it can be without its last edge."""
    variable = index(g.edges[edge].variable)
    loose = g.starts[variable + 1] - g.starts[variable]
    if loose > 1:
        for value in range(loose):
            step = edge
            while step >= 0 and (
                g.edges[step].variable != variable or admits_loose(g.edges[step], g.subsets, value, loose)
            ):
                step = g.edges[step].parent
            if step < 0 and g.allowed[g.starts[variable] + value]:
                return True
        return False
    for pair in range(len(g.orders)):
        if variable == g.orders[pair, 0] or variable == g.orders[pair, 1]:
            low, high, missing = _span(g, edge, g.orders[pair, 0])
            other_low, other_high, other_missing = _span(g, edge, g.orders[pair, 1])
            if not (low < high and max(low, other_low) < other_high) and not (missing and other_missing):
                return False
    low, high, missing = _span(g, edge, variable)
    return low < high or missing


@routine
def _fork(g: Growth, node: Any, parent: int) -> tuple[bool, bool]:
    """Write the node's two edges after the last one, and say which can be taken."""
    for side in range(2):
        edge = g.edges[g.edge_count + side]
        edge.threshold, edge.variable, edge.subset = node.threshold, node.variable, node.subset
        edge.parent, edge.missing_left, edge.left = parent, node.missing_left, side == 0
    return _possible(g, g.edge_count), _possible(g, g.edge_count + 1)


@routine
def _end(g: Growth, tree: int, first: int, second: int, edge: int) -> None:
    total, gains, is_round = 0.0, False, True
    for output in range(g.values.shape[1]):
        share = (g.values[first, output] if first >= 0 else 0.0) - (g.values[second, output] if second >= 0 else 0.0)
        total, gains = total + share, gains or share > 0
        is_round &= share * ROUND == np.floor(share * ROUND)
    if gains and -g.slack <= total <= 0:
        total = 1e-300
    g.gains |= total > 0
    ending = g.endings[g.ending_count]
    ending.value, ending.edge, ending.tree, ending.round = total, edge, tree, is_round
    g.ending_count += 1


@routine
def _grow(g: Growth, tree: int) -> bool:
    """Walk the first tree, and under each of its leaves the second. False if the edges do not fit."""
    pending = g.pending
    pending[0, 0], pending[0, 1], pending[0, 2] = g.roots[tree, 0], g.roots[tree, 1], -1
    depth = 0
    while depth >= 0:
        first, second, parent = pending[depth, 0], pending[depth, 1], pending[depth, 2]
        turn = 0 if first >= 0 and g.nodes[first].variable != LEAF else 1
        if turn == 1 and (second < 0 or g.nodes[second].variable == LEAF):
            _end(g, tree, first, second, parent)
            depth -= 1
            continue
        if g.edge_count + 2 > len(g.edges):
            return False
        node = g.nodes[pending[depth, turn]]
        left, right = (True, False) if node.variable == DECIDED else _fork(g, node, parent)
        pending[depth, turn] = node.left if left else node.right
        if left and right:
            pending[depth, 2] = g.edge_count
            depth += 1
            pending[depth, 0], pending[depth, 1], pending[depth, 2] = first, second, g.edge_count + 1
            pending[depth, turn] = node.right
            g.edge_count += 2
    return True


@routine
def _rarer(g: Growth, edge: Any, loose: int) -> int:
    """The first category on the side of a test that has fewer."""
    admitted = 0
    for value in range(loose - 1):
        admitted += admits_loose(edge, g.subsets, value, loose)
    for value in range(loose - 1):
        if admits_loose(edge, g.subsets, value, loose) == (2 * admitted < loose - 1 + edge.left):
            return value
    return loose - 1


@routine
def _fill(g: Growth) -> None:
    for position in range(len(g.edges)):
        edge = g.edges[position]
        if g.layout[edge.variable].loose > 1:
            edge.cut = _rarer(g, edge, g.layout[edge.variable].loose)
    masks = g.masks
    for leaf in range(len(g.leaf_edges)):
        word, others = leaf >> 6, ~(np.uint64(1) << np.uint64(leaf & 63))
        step = g.leaf_edges[leaf]
        while step >= 0:
            edge = g.edges[step]
            layout = g.layout[edge.variable]
            for value in range(layout.loose):
                if not admits_loose(edge, g.subsets, value, layout.loose):
                    masks[layout.row + value, word] &= others
            if layout.loose == 1:
                masks[stored_row(layout, edge.cut // layout.stride + edge.left, edge.left), word] &= others
                if layout.stride > 1:
                    g.ends[int(edge.left), layout.cut + edge.cut] -= 1
                    g.beyond[g.ends[int(edge.left), layout.cut + edge.cut]] = leaf
            step = edge.parent
    for variable in range(len(g.layout)):
        layout = g.layout[variable]
        stops = -(-layout.cuts // layout.stride)
        for stop in range(stops):
            meet(masks[stored_row(layout, stop + 1, True)], masks[stored_row(layout, stop, True)])
            meet(masks[stored_row(layout, stops - stop - 1, False)], masks[stored_row(layout, stops - stop, False)])


@routine
def _count(g: Growth) -> None:
    """Count in `ends` the leaves on each side of each cut."""
    for step in g.leaf_edges:
        while step >= 0:
            edge = g.edges[step]
            if g.layout[edge.variable].loose == 1:
                g.ends[int(edge.left), g.layout[edge.variable].cut + edge.cut] += 1
            step = edge.parent


@routine
def meet(target: Any, mask: Any) -> None:
    for word in range(len(target)):
        target[word] &= mask[word]


@routine
def join(target: Any, mask: Any) -> None:
    for word in range(len(target)):
        target[word] |= mask[word]


@entry
def build(address: int, phase: int) -> None:
    g = _open(address)
    if phase == GROW:
        _grow_all(g)
    elif phase == COUNT:
        _count(g)
    else:
        _fill(g)


@routine
def _grow_all(g: Growth) -> None:
    """When the edges overflow, go on only to learn whether any tree gains."""
    for tree in range(len(g.roots)):
        edges, endings = g.edge_count, g.ending_count
        if not _grow(g, tree):
            g.overflowed, edges, endings = 1, 0, 0
            g.edge_count, g.ending_count = 0, 0
            if g.gains or not _grow(g, tree):
                g.gains = 1
                return
        if g.overflowed:
            g.edge_count, g.ending_count = edges, endings
