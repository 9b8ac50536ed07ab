"""The truth of the gates on a box, and what the goal forces there."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cfcheck.search.boxes.compiled.box import after, before, close, narrow
from cfcheck.search.boxes.compiled.state import FALSE, POINT, TRUE, UNKNOWN, State
from cfcheck.search.boxes.compiled.structs import leading_zeros, routine, trailing_zeros
from cfcheck.search.boxes.graph import (
    ABOVE,
    APART,
    AT_LEAST,
    BELOW,
    BOTH_MISSING,
    EQUAL,
    JUDGED,
    ORDER,
    SCREEN,
    SUM,
    VERSUS_OLD,
    WITHIN,
)


@routine
def aim(s: State) -> None:
    """Spell out each comparison with the origin as a set of values."""
    for position in range(len(s.gates)):
        gate = s.gates[position]
        if gate.kind != VERSUS_OLD:
            continue
        grid, own, ways = s.variables[gate.variable], s.origin[gate.variable], gate.need
        missing = grid.loose_end - grid.loose - 1
        for code in range(missing):
            way = APART if own != own else BELOW if code < own else EQUAL if code == own else ABOVE
            s.allowed[gate.loose + code] = ways & way != 0
        s.allowed[gate.loose + missing] = ways & (APART if own == own else BOTH_MISSING) != 0
        if own == own:
            gate.low = -math.inf if ways & BELOW else own if ways & EQUAL else after(own)
            gate.high = math.inf if ways & ABOVE else own if ways & EQUAL else before(own)
        else:
            gate.low, gate.high = (-math.inf, math.inf) if ways & APART else (math.inf, -math.inf)


@routine
def worst_leaf(s: State, level: int, tree: int) -> int:
    word = s.starts[tree + 1] - 1
    while s.alive[level, word] == 0:
        word -= 1
    return int(64 * word + 63 - int(leading_zeros(s.alive[level, word])))


@routine
def best_leaves(s: State, level: int, total: Any) -> tuple[float, float]:
    """Note each tree's best leaf. Gives their sum, and the largest of them."""
    alive, leaves, starts, values = s.alive[level], s.leaves[min(level, 1)], s.starts, s.values
    top = largest = total.offset
    for tree in range(total.first, total.end):
        word = np.uint64(starts[tree])
        while alive[word] == 0:
            word += np.uint64(1)
        leaf = leaves[tree] = np.uint64(64) * word + trailing_zeros(alive[word])
        top += values[leaf]
        largest = values[leaf] if values[leaf] > largest else largest
    return top, largest


@routine
def _sum(s: State, level: int, position: int, both_ends: bool) -> int:
    gate = s.gates[position]
    total = s.totals[gate.sum]
    # A staircase has many gates about one sum.
    if not total.is_read:
        total.top, total.largest = best_leaves(s, level, total)
        total.bottom, total.is_read = total.top, True
        if both_ends and gate.kind == SUM:
            total.bottom = 0.0
            for tree in range(total.first, total.end):
                total.bottom += s.values[worst_leaf(s, level, tree)]
    top, bottom = total.top, total.bottom
    s.tops[min(level, 1), position] = top
    if gate.kind == SCREEN:
        truth = FALSE if top < gate.low or (gate.need and total.largest <= 0) else TRUE if gate.high < 0 else UNKNOWN
        return TRUE - truth if gate.other else truth
    if top < gate.low or (gate.need < 0 and top <= gate.high and _round(s, level, total, False)):
        return FALSE
    if not both_ends and level != POINT:
        return UNKNOWN
    tied = gate.need > 0 and gate.low <= bottom <= gate.high and _round(s, level, total, True)
    return TRUE if bottom > gate.high or tied else UNKNOWN


@routine
def _round(s: State, level: int, total: Any, worst: bool) -> bool:
    """Whether every tree's best leaf is round, or its worst."""
    for tree in range(total.first, total.end):
        if not s.round[worst_leaf(s, level, tree) if worst else s.leaves[min(level, 1), tree]]:
            return False
    return True


@routine
def _within(s: State, level: int, gate: Any) -> int:
    side, grid = s.sides[level, gate.variable], s.variables[gate.variable]
    inside = outside = False
    if side.low <= side.high:
        inside = max(side.low, gate.low) <= min(side.high, gate.high)
        outside = side.low < gate.low or side.high > gate.high
    for value in range(grid.loose, grid.loose_end):
        allowed = s.allowed[gate.loose + value - grid.loose]
        inside |= s.open[level, value] & allowed
        outside |= s.open[level, value] & (not allowed)
    return FALSE if not inside else UNKNOWN if outside else TRUE


@routine
def _order(s: State, level: int, gate: Any) -> int:
    smaller, larger = s.sides[level, gate.variable], s.sides[level, gate.other]
    if smaller.low > larger.high or (gate.need and smaller.low == larger.high):
        return FALSE
    missing = s.open[level, s.variables[gate.variable].loose] or s.open[level, s.variables[gate.other].loose]
    return UNKNOWN if missing or smaller.high > larger.low or (gate.need and smaller.high == larger.low) else TRUE


@routine
def evaluate(s: State, level: int, both_ends: bool) -> int:
    """The goal's truth. Only with `both_ends` is a sum found true on more than a point."""
    truth = s.truth[min(level, 1)]
    for total in s.totals:
        total.is_read = False
    for position in range(len(s.gates)):
        gate = s.gates[position]
        if gate.kind == AT_LEAST:
            sure = possible = 0
            for link in range(gate.children, gate.children_end):
                sure += truth[s.links[link]] == TRUE
                possible += truth[s.links[link]] != FALSE
            truth[position] = TRUE if sure >= gate.need else UNKNOWN if possible >= gate.need else FALSE
        elif gate.kind == JUDGED:
            verdict = s.verdicts[level, position]
            truth[position] = truth[s.links[gate.children]] if verdict < 0 else verdict
        elif gate.kind == SUM or gate.kind == SCREEN:
            truth[position] = _sum(s, level, position, both_ends)
        elif gate.kind == ORDER:
            truth[position] = _order(s, level, gate)
        else:
            truth[position] = _within(s, level, gate)
    return int(truth[len(truth) - 1])


@routine
def spare_changes(s: State) -> int:
    """The least number of further changes that a required gate allows. It marks as `counted` what that gate counts."""
    truth, least = s.truth[1], s.features
    for variable in range(len(s.variables)):
        s.counted[variable] = False
    for position in range(len(s.gates)):
        gate = s.gates[position]
        if gate.kind != AT_LEAST or not s.required[position] or truth[position] != UNKNOWN:
            continue
        spare = -gate.need
        for link in range(gate.children, gate.children_end):
            spare += truth[s.links[link]] != FALSE
        if gate.other and spare < least:
            least = spare
            for variable in range(len(s.variables)):
                s.counted[variable] = False
            for link in range(gate.children, gate.children_end):
                s.counted[s.gates[s.links[link]].variable] = truth[s.links[link]] == UNKNOWN
    return int(least)


@routine
def enforce(s: State, level: int, patient: bool) -> bool:
    """Shrink the box to the gates without which the goal fails, and mark those as `required`.

    Two orders that contradict each other would shrink real features by one float at a time, so only a `patient` pass
    keeps those strictly apart.
    """
    truth, required = s.truth[1], s.required
    shrunk = False
    for position in range(len(required)):
        required[position] = position == len(required) - 1
    for position in range(len(required) - 1, -1, -1):
        gate = s.gates[position]
        # A screen counts as true until it is refuted, and the Lagrangian bound needs to know that it is required.
        if not required[position] or (truth[position] != UNKNOWN and gate.kind != AT_LEAST):
            continue
        if gate.kind == AT_LEAST or gate.kind == JUDGED:
            possible = 0
            for link in range(gate.children, gate.children_end):
                possible += truth[s.links[link]] != FALSE
            for link in range(gate.children, gate.children_end):
                required[s.links[link]] |= possible == gate.need and truth[s.links[link]] != FALSE
        elif gate.kind == ORDER:
            low, high = s.sides[level, gate.variable].low, s.sides[level, gate.other].high
            shrunk |= close(s, level, gate.variable, s.variables[gate.variable].loose)
            shrunk |= close(s, level, gate.other, s.variables[gate.other].loose)
            strict = gate.need and (patient or not (s.variables[gate.variable].real or s.variables[gate.other].real))
            shrunk |= narrow(s, level, gate.variable, -math.inf, before(high) if strict else high)
            shrunk |= narrow(s, level, gate.other, after(low) if strict else low, math.inf)
        elif (gate.kind == WITHIN or gate.kind == VERSUS_OLD) and gate.variable < s.features:
            grid = s.variables[gate.variable]
            shrunk |= narrow(s, level, gate.variable, gate.low, gate.high)
            for value in range(grid.loose, grid.loose_end):
                if not s.allowed[gate.loose + value - grid.loose]:
                    shrunk |= close(s, level, gate.variable, value)
    return shrunk
