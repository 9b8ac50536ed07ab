"""The split that best lowers the bound on a sum."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cfcheck.search.boxes.compiled.box import (
    after,
    loose_value,
    price,
    reached,
)
from cfcheck.search.boxes.compiled.growth import admits_loose, join
from cfcheck.search.boxes.compiled.splits import divides, excludes, halve, is_split_itself, split_at, split_by
from cfcheck.search.boxes.compiled.state import POINT, State
from cfcheck.search.boxes.compiled.structs import routine, trailing_zeros

# Trying more moves than these saves fewer boxes than it costs.
_TRIED = 2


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
    lower = _top_within(s, level, total, reached(s, feature, cut, False))
    upper = _top_within(s, level, total, reached(s, feature, cut + 1, True))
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
def towards_bound(s: State, level: int, position: int, cost: float) -> tuple[int, float, bool]:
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
        is_indirect = variable >= s.features and not (is_split_itself(s, level, variable) and side.first < side.last)
        if is_indirect or (grid.size and s.open[level, grid.loose]):
            feature, code = halve(s, level, variable) if is_indirect else split_at(s, level, variable, 0.0)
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
