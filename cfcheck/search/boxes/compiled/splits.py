"""Where to cut a box in two.

A split is a feature and a code. A number parts into what is at most the code and what is above. A category or
`missing` parts from the other values. The feature -1 means that there is no split.
"""

from __future__ import annotations

import math
from typing import Any

from cfcheck.search.boxes.circuit import AT_LEAST, JUDGED, ORDER, SCREEN, SUM
from cfcheck.search.boxes.compiled.box import (
    after,
    before,
    choices,
    close,
    isolate,
    loose_value,
    narrow,
    price,
    unite,
)
from cfcheck.search.boxes.compiled.gates import best_leaves, worst_leaf
from cfcheck.search.boxes.compiled.growth import admits_loose, cell_row
from cfcheck.search.boxes.compiled.state import FALSE, POINT, TRUE, UNKNOWN, State
from cfcheck.search.boxes.compiled.structs import routine, trailing_zeros

Split = tuple[int, float]


@routine
def take(s: State, level: int, feature: int, code: float, near: bool) -> None:
    """Keep the part of a split that has the box's cheapest point, or the other."""
    own, value = s.sides[level, feature].near, loose_value(s, feature, code)
    if value < 0:
        low, high = (-math.inf, code) if (own <= code) == near else (after(code), math.inf)
        narrow(s, level, feature, low, high)
    elif (loose_value(s, feature, own) == value) == near:
        isolate(s, level, feature, value)
    else:
        close(s, level, feature, value)


@routine
def _at(s: State, level: int, feature: int, code: float) -> Split:
    """A split of a feature that has several values. A number first parts from `missing`, and then at the code."""
    side, grid = s.sides[level, feature], s.variables[feature]
    if not grid.size:
        return feature, side.near
    if s.open[level, grid.loose]:
        return feature, math.nan
    return feature, min(max(code, side.low), before(side.high))


@routine
def _halve(s: State, level: int, first: int, end: int) -> Split:
    """Halve the widest of the features `links[first:end]`."""
    chosen, widest = -1, 0.0
    for link in range(first, end):
        feature = int(s.links[link])
        side, grid = s.sides[level, feature], s.variables[feature]
        if choices(s, level, feature) > 1:
            width = (side.high - side.low) * grid.unit / grid.step / grid.size if side.low < side.high else 1.0
            if width >= widest:
                chosen, widest = feature, width
    if chosen < 0:
        return -1, 0.0
    return _at(s, level, chosen, (s.sides[level, chosen].low + s.sides[level, chosen].high) / 2)


@routine
def _across(s: State, level: int, variable: int, code: float) -> Split:
    """A split that helps to settle a test of the variable."""
    grid = s.variables[variable]
    return _at(s, level, variable, code) if variable < s.features else _halve(s, level, grid.reads, grid.reads_end)


@routine
def _excludes(s: State, level: int, edge: Any) -> bool:
    """Whether some world of the box does not take the edge."""
    side, grid = s.sides[level, edge.variable], s.variables[edge.variable]
    if side.low <= side.high and (side.high > edge.threshold if edge.left else side.low <= edge.threshold):
        return True
    for value in range(grid.loose, grid.loose_end):
        if s.open[level, value] and not admits_loose(edge, s.subsets, value - grid.loose, grid.loose_end - grid.loose):
            return True
    return False


@routine
def _towards_one_leaf(s: State, level: int, total: Any) -> Split:
    """A split on the point's path in the tree whose leaves differ most, if any has two."""
    best_leaves(s, POINT, total)
    best_leaves(s, level, total)
    found, widest = (-1, 0.0), -1.0
    for tree in range(total.first, total.end):
        best, worst = s.leaves[1, tree], worst_leaf(s, level, tree)
        if best != worst and s.values[best] - s.values[worst] > widest:
            step = s.leaf_edges[s.leaves[0, tree]]
            while step >= 0:
                edge = s.edges[step]
                if _excludes(s, level, edge):
                    split = _across(s, level, int(edge.variable), edge.threshold)
                    if split[0] >= 0:
                        found, widest = split, s.values[best] - s.values[worst]
                step = edge.parent
    return found


@routine
def _vote(s: State, level: int, total: Any) -> None:
    """Each tree's best leaf votes, with its lead over the point's leaf, for the moves that it needs.

    Row `2 * variable` of `votes` is for a move down or to another loose value, and the next for a move up.
    It holds the votes, and their sum over the cuts that they ask to cross.
    """
    votes, sides, edges = s.votes, s.sides[POINT], s.edges
    for move in range(len(votes)):
        votes[move, 0] = votes[move, 1] = 0.0
    for tree in range(total.first, total.end):
        lead = s.values[s.leaves[1, tree]] - s.values[s.leaves[0, tree]]
        step = s.leaf_edges[s.leaves[1, tree]] if lead > 0 else -1
        while step >= 0:
            edge = edges[step]
            side = sides[edge.variable]
            if side.low <= side.high:
                needed, up = (side.low > edge.threshold if edge.left else side.high <= edge.threshold), not edge.left
            else:
                needed, up = _excludes(s, POINT, edge), False
            if needed:
                votes[2 * edge.variable + up, 0] += lead
                votes[2 * edge.variable + up, 1] += lead * edge.cut
            step = edge.parent


@routine
def _top_within(s: State, level: int, total: Any, mask: Any) -> float:
    alive, leaves, values = s.alive[level], s.leaves[1], s.values
    top = 0.0
    for tree in range(total.first, total.end):
        word = leaves[tree] >> 6
        while alive[word] & mask[word] == 0:
            word += 1
        top += values[64 * word + int(trailing_zeros(alive[word] & mask[word]))]
    return top


@routine
def _towards_bound(s: State, level: int, position: int, cost: float) -> tuple[int, float, bool]:
    """The split that most lowers both parts' bounds on a sum, and whether its near part looks the better."""
    gate = s.gates[position]
    total, top = s.totals[gate.sum], s.tops[1, position]
    margin = max(top - gate.low, 1e-300)
    # What the whole allowance buys, as a rate at which to weigh a rise in cost.
    worth = s.tune[0] * (top - s.tops[0, position]) / max(s.limit - cost, 1e-300)
    _vote(s, level, total)
    chosen, highest = (-1, 0.0, True), -1.0
    for _ in range(int(s.tune[1])):
        move = 0
        for other in range(len(s.votes)):
            move = other if s.votes[other, 0] > s.votes[move, 0] else move
        votes, variable, up = s.votes[move, 0], move >> 1, move & 1 == 1
        if votes <= 0:
            break
        s.votes[move, 0] = 0.0
        side, layout, grid = s.sides[level, variable], s.layout[variable], s.variables[variable]
        if variable >= s.features or (grid.size and s.open[level, grid.loose]):
            feature, code = _across(s, level, variable, 0.0)
            if highest < 0 <= feature:
                return feature, code, True
            continue
        if grid.size:
            cut = min(max(int(s.votes[move, 1] / votes + (1e-6 if up else 1 - 1e-6)), side.first), side.last - 1)
            code = s.cuts[layout.cut + cut]
            lower = _top_within(s, level, total, s.masks[cell_row(layout, cut, False)])
            upper = _top_within(s, level, total, s.masks[cell_row(layout, cut + 1, True)])
            near, far = (lower, upper) if side.near <= code else (upper, lower)
            rise = price(s, variable, after(code) if up else code) - side.price
        else:
            code, value = side.near, loose_value(s, variable, side.near)
            for word in range(len(s.union)):
                s.union[word] = 0
            unite(s, level, variable, value)
            near = _top_within(s, level, total, s.masks[layout.row + value - grid.loose])
            far = _top_within(s, level, total, s.union)
            rise = math.inf
            for other in range(grid.loose, grid.loose_end):
                if s.open[level, other] and other != value:
                    rise = min(rise, s.prices[other] - side.price)
        if s.power == math.inf:
            rise = 0.0
        near_loss, far_loss = (top - near) / margin, (top - far + worth * rise) / margin
        score = (min(near_loss, s.tune[3]) + s.tune[2]) * (min(far_loss, s.tune[3]) + s.tune[2])
        if score > highest:
            chosen, highest = (variable, code, near_loss <= far_loss), score
    return chosen


@routine
def _culprit(s: State, settling: bool) -> tuple[int, int]:
    """A gate to work on, and the `JUDGED` gate above it or -1.

    It is one that fails at the point but may hold in the box or, when `settling`, any that is unknown there.
    A conjunction gives the child with the least room, and a disjunction the one with the most.
    """
    at_point, in_box, room = s.truth[0], s.truth[1], s.room
    for position in range(len(s.gates)):
        gate = s.gates[position]
        chosen = -1
        conjunction = gate.need == gate.children_end - gate.children
        for link in range(gate.children, gate.children_end):
            child = s.links[link]
            if room[child] == room[child] and (chosen < 0 or (room[child] < room[chosen]) == conjunction):
                chosen = child
        s.culprits[position] = chosen
        if not (in_box[position] == UNKNOWN if settling else in_box[position] != FALSE and at_point[position] != TRUE):
            room[position] = math.nan
        elif gate.kind == AT_LEAST or gate.kind == JUDGED:
            room[position] = room[chosen]
        elif (gate.kind == SUM or gate.kind == SCREEN) and not gate.other:
            lead = s.tops[1, position] - s.tops[0, position]
            room[position] = min((s.tops[1, position] - gate.low) / lead, 1.0) if lead > 0 else 1.0
        else:
            # Plain sets of values are quickly settled, but a slanted boundary takes many boxes.
            room[position] = 2.0 if gate.kind == ORDER or gate.other or gate.variable >= s.features else -1.0
    position, judged = len(s.gates) - 1, -1
    while s.culprits[position] >= 0:
        judged = position if s.gates[position].kind == JUDGED else judged
        position = s.culprits[position]
    return position, judged


@routine
def _for_order(s: State, level: int, gate: Any) -> Split:
    smaller, larger = s.sides[level, gate.variable], s.sides[level, gate.other]
    middle = (max(smaller.low, larger.low) + min(smaller.high, larger.high)) / 2
    for strict in range(2):
        for turn in range(2):
            feature = int(gate.other if turn else gate.variable)
            side = s.sides[level, feature]
            inside = side.low <= middle < side.high or (strict and side.low < side.high)
            if inside or s.open[level, s.variables[feature].loose]:
                return _at(s, level, feature, middle)
    return -1, 0.0


@routine
def choose(s: State, level: int, cost: float, settling: bool) -> tuple[int, float, bool]:
    """A split, and whether to try its near part first. With none, the evaluator must judge the gate `asked`."""
    position, judged = _culprit(s, settling)
    gate = s.gates[position]
    feature, code = -1, 0.0
    if gate.kind == SUM or gate.kind == SCREEN:
        if not settling and s.truth[0, position] == FALSE and not gate.other:
            split = _towards_bound(s, level, position, cost)
            if split[0] >= 0:
                return split
        if gate.kind == SUM or judged < 0:
            feature, code = _towards_one_leaf(s, level, s.totals[gate.sum])
    elif gate.kind == ORDER:
        feature, code = _for_order(s, level, gate)
    else:
        side = s.sides[level, gate.variable]
        feature, code = _across(s, level, int(gate.variable), before(gate.low) if side.low < gate.low else gate.high)
    if feature < 0:
        s.asked = judged
        gate = s.gates[judged]
        for link in range(gate.children_end, gate.sums_end):
            if feature < 0:
                feature, code = _towards_one_leaf(s, level, s.totals[s.links[link]])
    return feature, code, True
