"""Which gate to work on, and where to cut the box for it."""

from __future__ import annotations

import math
from typing import Any

from cfcheck.search.boxes.compiled.box import (
    before,
)
from cfcheck.search.boxes.compiled.gates import best_leaves, worst_leaf
from cfcheck.search.boxes.compiled.splits import Split, across, bisection, excludes
from cfcheck.search.boxes.compiled.state import FALSE, POINT, TRUE, UNKNOWN, State
from cfcheck.search.boxes.compiled.structs import index, routine
from cfcheck.search.boxes.compiled.votes import towards_bound
from cfcheck.search.boxes.graph import AT_LEAST, JUDGED, ORDER, SCREEN, SUM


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
                    split = across(s, level, index(edge.variable), edge.threshold)
                    if split[0] >= 0:
                        found, widest = split, s.values[best] - s.values[worst]
                step = edge.parent
    return found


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
            feature = index(gate.other if turn else gate.variable)
            side = s.sides[level, feature]
            inside = side.low <= middle < side.high or (strict and side.low < side.high)
            if inside or s.open[level, s.variables[feature].loose]:
                return bisection(s, level, feature, middle)
    return -1, 0.0


@routine
def choose(s: State, level: int, cost: float, settling: bool) -> tuple[int, float, bool]:
    """A split, and whether to try its near part first. With none, the evaluator must judge the gate `asked`."""
    position, judged = _culprit(s, settling)
    gate = s.gates[position]
    feature, code = -1, 0.0
    if gate.kind == SUM or gate.kind == SCREEN:
        if not settling and s.truth[0, position] == FALSE and not gate.other:
            split = towards_bound(s, level, position, cost)
            if split[0] >= 0:
                return split
        if gate.kind == SUM or judged < 0:
            feature, code = _towards_one_leaf(s, level, s.totals[gate.sum])
    elif gate.kind == ORDER:
        feature, code = _for_order(s, level, gate)
    else:
        side = s.sides[level, gate.variable]
        feature, code = across(s, level, index(gate.variable), before(gate.low) if side.low < gate.low else gate.high)
    if feature < 0:
        s.asked = judged
        gate = s.gates[judged]
        for link in range(gate.children_end, gate.sums_end):
            if feature < 0:
                feature, code = _towards_one_leaf(s, level, s.totals[s.links[link]])
    return feature, code, True
