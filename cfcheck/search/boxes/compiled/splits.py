"""Where to cut a box in two.

A split is a feature and a code. A number parts into what is at most the code and what is above. With the code NaN,
the `marked` loose values part from all the other values. The feature -1 means that there is no split.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cfcheck.search.boxes.circuit import AT_LEAST, JUDGED, ORDER, SCREEN, SUM
from cfcheck.search.boxes.compiled.box import (
    after,
    before,
    choices,
    close,
    loose_value,
    narrow,
    price,
)
from cfcheck.search.boxes.compiled.gates import best_leaves, worst_leaf
from cfcheck.search.boxes.compiled.growth import admits_loose, cell_row, join
from cfcheck.search.boxes.compiled.state import FALSE, POINT, TRUE, UNKNOWN, State
from cfcheck.search.boxes.compiled.structs import routine, trailing_zeros

Split = tuple[int, float]

# Trying more moves than these saves fewer boxes than it costs.
_TRIED = 2


@routine
def take(s: State, level: int, feature: int, code: float, near: bool) -> None:
    """Keep the part of a split that has the box's cheapest point, or the other."""
    own, grid = s.sides[level, feature].near, s.variables[feature]
    if code == code:
        low, high = (-math.inf, code) if (own <= code) == near else (after(code), math.inf)
        narrow(s, level, feature, low, high)
        return
    kept = loose_value(s, feature, own)
    keeps_marked = (kept >= 0 and s.marked[kept]) == near
    if keeps_marked:
        narrow(s, level, feature, math.inf, -math.inf)
    for value in range(grid.loose, grid.loose_end):
        if s.marked[value] != keeps_marked:
            close(s, level, feature, value)


@routine
def split_at(s: State, level: int, feature: int, code: float) -> Split:
    """A split of a feature that has several values. A number first parts from `missing`, and then at the code.

    A category parts from the others with its cheapest value.
    """
    side, grid = s.sides[level, feature], s.variables[feature]
    if grid.size and not s.open[level, grid.loose]:
        return feature, min(max(code, side.low), before(side.high))
    alone = grid.loose if grid.size else loose_value(s, feature, side.near)
    for value in range(grid.loose, grid.loose_end):
        s.marked[value] = value == alone
    return feature, math.nan


@routine
def divides(s: State, level: int, edge: int) -> bool:
    return excludes(s, level, s.edges[edge]) and excludes(s, level, s.edges[edge ^ 1])


@routine
def split_by(s: State, level: int, position: int) -> Split:
    """The split at an edge that divides a feature's side."""
    edge = s.edges[position]
    feature = int(edge.variable)
    grid = s.variables[feature]
    if grid.size:
        return split_at(s, level, feature, edge.threshold)
    for value in range(grid.loose, grid.loose_end):
        s.marked[value] = admits_loose(edge, s.subsets, value - grid.loose, grid.loose_end - grid.loose)
    return feature, math.nan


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
    return split_at(s, level, chosen, (s.sides[level, chosen].low + s.sides[level, chosen].high) / 2)


@routine
def _across(s: State, level: int, variable: int, code: float) -> Split:
    """A split that helps to settle a test of the variable."""
    grid = s.variables[variable]
    return split_at(s, level, variable, code) if variable < s.features else _halve(s, level, grid.reads, grid.reads_end)


@routine
def excludes(s: State, level: int, edge: Any) -> bool:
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
                if excludes(s, level, edge):
                    split = _across(s, level, int(edge.variable), edge.threshold)
                    if split[0] >= 0:
                        found, widest = split, s.values[best] - s.values[worst]
                step = edge.parent
    return found


@routine
def _vote(s: State, total: Any) -> None:
    """Each tree's best leaf votes, with its lead over the point's leaf, for the moves that it needs."""
    moves, backing, sides, edges = s.moves, s.backing, s.sides[POINT], s.edges
    for move in moves:
        move.votes = move.cuts = move.backing = 0.0
    for value in range(len(backing)):
        backing[value] = 0.0
    for tree in range(total.first, total.end):
        lead = s.values[s.leaves[1, tree]] - s.values[s.leaves[0, tree]]
        step = s.leaf_edges[s.leaves[1, tree]] if lead > 0 else -1
        while step >= 0:
            edge = edges[step]
            side = sides[edge.variable]
            if side.low <= side.high:
                up = not edge.left
                votes = lead * (((side.high > edge.threshold) & edge.left) | ((side.low <= edge.threshold) & up))
                move = moves[2 * edge.variable + up]
                move.votes += votes
                move.cuts += votes * edge.cut
            elif edge.variable >= s.features:
                moves[2 * edge.variable].votes += lead * excludes(s, POINT, edge)
            else:
                grid, move = s.variables[edge.variable], moves[2 * edge.variable]
                loose = grid.loose_end - grid.loose
                if not admits_loose(edge, s.subsets, int(side.near) if side.near == side.near else loose - 1, loose):
                    value = grid.loose + min(edge.cut, loose - 1)
                    move.votes += lead
                    backing[value] += lead
                    if backing[value] > move.backing:
                        move.edge, move.backing = step, backing[value]
            step = edge.parent


@routine
def _top_within(s: State, level: int, total: Any, mask: Any) -> float:
    alive, leaves, values = s.alive[level], s.leaves[1], s.values
    top = 0.0
    for tree in range(total.first, total.end):
        word = np.uint64(leaves[tree] >> 6)
        while alive[word] & mask[word] == 0:
            word += np.uint64(1)
        top += values[np.uint64(64) * word + trailing_zeros(alive[word] & mask[word])]
    return top


@routine
def _try_number(s: State, level: int, total: Any, feature: int, cut: int) -> tuple[float, float, float]:
    """The bounds in the near and the far part of a split, and the rise in cost to the far one."""
    side, layout = s.sides[level, feature], s.layout[feature]
    code = s.cuts[layout.cut + cut]
    lower = _top_within(s, level, total, s.masks[cell_row(layout, cut, False)])
    upper = _top_within(s, level, total, s.masks[cell_row(layout, cut + 1, True)])
    if side.near <= code:
        return lower, upper, price(s, feature, after(code)) - side.price
    return upper, lower, price(s, feature, code) - side.price


@routine
def _try_marked(s: State, level: int, total: Any, feature: int) -> tuple[float, float, float]:
    side, grid, union = s.sides[level, feature], s.variables[feature], s.union
    own = s.marked[loose_value(s, feature, side.near)]
    near, far, rise = 0.0, 0.0, math.inf
    for is_far in range(2):
        for word in range(len(union)):
            union[word] = 0
        for value in range(grid.loose, grid.loose_end):
            if s.open[level, value] and (s.marked[value] != own) == is_far:
                join(union, s.masks[s.layout[feature].row + value - grid.loose])
                rise = min(rise, s.prices[value] - side.price) if is_far else rise
        near, far = far, _top_within(s, level, total, union)
    return near, far, rise


@routine
def _towards_bound(s: State, level: int, position: int, cost: float) -> tuple[int, float, bool]:
    """Of the moves with the most votes, the split that most lowers both parts' bounds on a sum."""
    gate, moves = s.gates[position], s.moves
    total, top = s.totals[gate.sum], s.tops[1, position]
    margin = max(top - gate.low, 1e-300)
    # A rise in cost is weighed as if the whole allowance bought the box's lead over its point.
    worth = (top - s.tops[0, position]) / max(s.limit - cost, 1e-300) if s.power < math.inf else 0.0
    _vote(s, total)
    chosen, highest = (-1, 0.0, True), -1.0
    for _ in range(_TRIED):
        leader = 0
        for other in range(len(moves)):
            leader = other if moves[other].votes > moves[leader].votes else leader
        move, variable = moves[leader], leader >> 1
        votes, move.votes = move.votes, 0.0
        if votes <= 0:
            break
        side, grid = s.sides[level, variable], s.variables[variable]
        if variable >= s.features or (grid.size and s.open[level, grid.loose]):
            feature, code = _across(s, level, variable, 0.0)
            if highest < 0 <= feature:
                return feature, code, True
            continue
        if grid.size:
            cut = min(max(int(move.cuts / votes + (1e-6 if leader & 1 else 1 - 1e-6)), side.first), side.last - 1)
            code = s.cuts[s.layout[variable].cut + cut]
            near, far, rise = _try_number(s, level, total, variable, cut)
        else:
            # While the origin's category is open, leaving it is what costs.
            if (s.limit < math.inf and side.price == 0) or not divides(s, level, int(move.edge)):
                _, code = split_at(s, level, variable, 0.0)
            else:
                _, code = split_by(s, level, int(move.edge))
            near, far, rise = _try_marked(s, level, total, variable)
        near_loss, far_loss = (top - near) / margin, (top - far + worth * rise) / margin
        score = (min(near_loss, 2.0) + 0.5) * (min(far_loss, 2.0) + 0.5)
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
def tightest_sum(s: State) -> int:
    """The gate to work on if it is a sum that the goal needs and the point fails, and otherwise -1."""
    position, _ = _culprit(s, False)
    gate = s.gates[position]
    is_sum = gate.kind == SUM or (gate.kind == SCREEN and not gate.other)
    return position if is_sum and s.required[position] and s.truth[0, position] == FALSE else -1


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
                return split_at(s, level, feature, middle)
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
