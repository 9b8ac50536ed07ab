"""A Lagrangian bound on a sum within the limit on cost, for when many features can move at once.

The plain bound lets every tree take its best leaf for nothing. Here a tree pays a multiplier for each edge that it
takes. Each variable then picks a value by itself: it collects the multipliers of the edges that admit the value,
and pays the value's price at some rate. For any multipliers and rate that are not negative, the total is a bound.
Subgradient steps lower it towards that of the linear relaxation.
"""

from __future__ import annotations

import math
from typing import Any

from cfcheck.search.boxes.compiled.box import after, close, loose_value, narrow
from cfcheck.search.boxes.compiled.forks import LEANING, LEFT, MULTIPLIER, PRICE, SLOPE, TAKEN, gather
from cfcheck.search.boxes.compiled.gates import spare_changes
from cfcheck.search.boxes.compiled.growth import admits_loose
from cfcheck.search.boxes.compiled.state import State
from cfcheck.search.boxes.compiled.structs import routine, unordered

_STEPS, _STALE, _PACE = 60, 9, 0.35
# Even the least rate rules out a cell without values, at the price that `gather` gives it.
_NO_RATE = 1e-100


@routine
def begin(s: State) -> None:
    s.dualising, s.pace = True, _PACE
    for level in range(s.level + 1):
        s.rates[level] = _NO_RATE
        for edge in range(len(s.edges)):
            s.multipliers[level, edge] = 0.0


@routine
def _trees(s: State, forks: int, trees: int) -> float:
    """Let each tree take its best path net of multipliers, and mark the path."""
    work, worth, links = s.work, s.worth, s.forks
    for fork in range(forks):
        column = links[fork, 2]
        left, right = (
            worth[links[fork, 0]] - work[MULTIPLIER, column],
            worth[links[fork, 1]] - work[MULTIPLIER + 1, column],
        )
        worth[fork], links[fork, 3] = left if left > right else right, not left > right
    top = 0.0
    for tree in range(trees):
        fork = s.roots[tree]
        top += worth[fork]
        while fork < len(links):
            work[TAKEN + links[fork, 3], links[fork, 2]] = 1.0
            fork = links[fork, links[fork, 3]]
    return top


@routine
def _loose_gain(s: State, level: int, variable: int, value: int, rate: float) -> tuple[float, float]:
    grid = s.variables[variable]
    extra = s.prices[value] - s.sides[level, variable].price if variable < s.features else 0.0
    gain = -rate * extra
    for column in range(s.runs[variable], s.runs[variable + 1]):
        left = admits_loose(s.edges[s.columns[column]], s.subsets, value - grid.loose, grid.loose_end - grid.loose)
        gain += s.work[MULTIPLIER + 1 - left, column]
    return gain, extra


@routine
def _variable(s: State, level: int, variable: int, rate: float) -> None:
    """Let a variable take its best value, and mark the way in which that goes at each fork."""
    work, grid, side = s.work, s.variables[variable], s.sides[level, variable]
    first, end = s.runs[variable], s.runs[variable + 1]
    best, extra = -math.inf, 0.0
    if side.low <= side.high:
        best, chosen, lefts, change = -rate * s.lowest[variable], first, 0.0, 0.0
        for column in range(first, end):
            lefts += work[MULTIPLIER, column]
            change += work[MULTIPLIER + 1, column] - work[MULTIPLIER, column]
            gain = change - rate * work[PRICE, column]
            chosen = column + 1 if gain > best else chosen
            best = gain if gain > best else best
        best, extra = best + lefts, s.lowest[variable] if chosen == first else work[PRICE, chosen - 1]
        for column in range(first, end):
            work[LEFT, column] = column >= chosen
    for value in range(grid.loose, grid.loose_end):
        if s.open[level, value]:
            gain, cost = _loose_gain(s, level, variable, value, rate)
            if gain > best:
                best, extra = gain, cost
                for column in range(first, end):
                    edge = s.edges[s.columns[column]]
                    work[LEFT, column] = admits_loose(edge, s.subsets, value - grid.loose, grid.loose_end - grid.loose)
    s.gains[variable], s.spent[variable] = best, extra


@routine
def _stay(s: State, level: int, feature: int, marking: bool) -> float:
    """The multipliers that a feature collects at its cheapest value."""
    grid, own = s.variables[feature], s.sides[level, feature].near
    value, gain = loose_value(s, feature, own), 0.0
    for column in range(s.runs[feature], s.runs[feature + 1]):
        edge = s.edges[s.columns[column]]
        left = (
            own <= edge.threshold
            if value < 0
            else admits_loose(edge, s.subsets, value - grid.loose, grid.loose_end - grid.loose)
        )
        gain += s.work[MULTIPLIER + 1 - left, column]
        if marking:
            s.work[LEFT, column] = left
    return gain


@routine
def _ration(s: State, level: int, changes: int) -> float:
    """Let only the counted features that benefit most change. This is a fee for each change, and its refund."""
    benefits = s.benefits
    for feature in range(s.features):
        benefits[feature] = s.gains[feature] - _stay(s, level, feature, False) if s.counted[feature] else -math.inf
    fee = 0.0
    for turn in range(changes + 1):
        leader = 0
        for feature in range(s.features):
            leader = feature if benefits[feature] > benefits[leader] else leader
        fee = max(benefits[leader], 0.0)
        if turn < changes and benefits[leader] > -math.inf:
            benefits[leader] = -math.inf
    for feature in range(s.features):
        if benefits[feature] > -math.inf:
            s.gains[feature], s.spent[feature] = _stay(s, level, feature, True), 0.0
        elif s.counted[feature]:
            s.gains[feature] -= fee
    return fee * changes


@unordered
def _slopes(work: Any, forks: int, fresh: float, recent: float) -> float:
    """Blend this round's disagreements into the slopes. Gives their squared length."""
    length = 0.0
    left, leaning = work[LEFT], work[LEANING]
    for side in range(2):
        multipliers, slopes, taken = work[MULTIPLIER + side], work[SLOPE + side], work[TAKEN + side]
        for column in range(forks):
            admitted = side + (1 - 2 * side) * left[column]
            slope = slopes[column] + fresh * (admitted - taken[column] - slopes[column])
            slopes[column], taken[column] = slope, 0.0
            length += slope * slope if slope < 0 or multipliers[column] > 0 else 0.0
    for column in range(forks):
        leaning[column] += recent * (left[column] - leaning[column])
    return length


@unordered
def _descend(work: Any, forks: int, step: float) -> None:
    for side in range(2):
        multipliers, slopes = work[MULTIPLIER + side], work[SLOPE + side]
        for column in range(forks):
            multiplier = multipliers[column] - step * slopes[column]
            multipliers[column] = multiplier if multiplier > 0 else 0.0


@routine
def _trim(s: State, level: int, variable: int, rate: float, spare: float) -> bool:
    """Rule out the values at which a variable would lose more than the bound has to spare."""
    work, grid, least = s.work, s.variables[variable], s.gains[variable] - spare
    first, end = s.runs[variable], s.runs[variable + 1]
    multipliers = 0.0
    for column in range(first, end):
        multipliers += work[MULTIPLIER, column]
    low, high, start, extra = math.inf, -math.inf, -math.inf, s.lowest[variable]
    for column in range(first, end + 1):
        stop = s.edges[s.columns[column]].threshold if column < end else math.inf
        if multipliers - rate * extra >= least:
            low, high = min(low, start), stop
        if column < end:
            multipliers += work[MULTIPLIER + 1, column] - work[MULTIPLIER, column]
            start, extra = stop, work[PRICE, column]
    shrunk = narrow(s, level, variable, low if low == -math.inf else after(low), high)
    for value in range(grid.loose, grid.loose_end):
        if s.open[level, value] and _loose_gain(s, level, variable, value, rate)[0] < least:
            shrunk |= close(s, level, variable, value)
    return shrunk


@routine
def _lower(s: State, level: int, position: int, allowance: float) -> tuple[int, float, float, float]:
    """Take steps while they help. Gives the open forks, the rate, and by how much the bound passed the mark at
    first and at last."""
    gate = s.gates[position]
    forks, trees, settled = gather(s, level, s.totals[gate.sum])
    lead = abs(s.tops[1, position] - s.tops[0, position])
    # The rate takes its steps as one more multiplier would, on a scale that makes the allowance a few units long.
    unit = 4 / allowance if allowance else 0.0
    rate, drift = s.rates[level] if allowance else _NO_RATE, 0.0
    first = least = spare = math.inf
    stale, changes = 0, spare_changes(s)
    for turn in range(1, _STEPS + 1):
        bound, spent = settled + _trees(s, forks, trees) + rate * allowance, 0.0
        for variable in range(len(s.variables)):
            _variable(s, level, variable, rate)
        if changes < s.features:
            bound += _ration(s, level, changes)
        for variable in range(len(s.variables)):
            bound, spent = bound + s.gains[variable], spent + s.spent[variable]
        spare = bound - gate.low + 1e-9 * (abs(bound) + abs(settled) + rate * allowance + lead)
        s.effort += 8 * forks
        fresh = max(0.4, 1 / turn)
        length = _slopes(s.work, forks, fresh, max(0.07, 1 / turn))
        stale = 0 if spare < 0.97 * least else stale + 1
        first, least = spare if turn == 1 else first, min(least, spare)
        if spare < 0 or turn == _STEPS or stale > _STALE:
            break
        drift += fresh * ((allowance - spent) * unit - drift)
        step = s.pace * (least + lead / 2000) / (length + drift * drift + 1e-9)
        _descend(s.work, forks, step)
        rate = max(rate - step * drift * unit, _NO_RATE)
    return forks, rate, first, spare


@routine
def relax(s: State, level: int, position: int, cost: float) -> tuple[bool, bool]:
    """Whether the sum of a required gate can still reach its mark, and whether the box shrank on the way."""
    allowance = max(s.limit - cost, 0.0) if s.limit < math.inf and s.power < math.inf else 0.0
    forks, rate, first, spare = _lower(s, level, position, allowance)
    if spare < 0:
        s.limited |= allowance > 0
        return False, False
    # Steps that are too long make the multipliers swing ever wider, and those are no start for the boxes inside.
    helped = spare <= first
    s.pace = min(s.pace * 1.05, _PACE) if helped else max(s.pace * 0.8, _PACE / 8)
    if helped:
        s.rates[level] = rate
        for column in range(forks):
            edge = s.columns[column]
            s.multipliers[level, edge], s.multipliers[level, edge + 1] = (
                s.work[MULTIPLIER, column],
                s.work[MULTIPLIER + 1, column],
            )
    shrunk = False
    for feature in range(s.features):
        if s.runs[feature] < s.runs[feature + 1]:
            shrunk |= _trim(s, level, feature, rate, spare)
    s.limited |= shrunk and allowance > 0
    return True, shrunk


@routine
def contested(s: State) -> tuple[int, float]:
    """An edge in the middle of the variable that wavered across the most multipliers, and how often it was admitted."""
    work = s.work
    chosen, most = -1, 0.0
    for variable in range(s.features):
        stake = 0.0
        for column in range(s.runs[variable], s.runs[variable + 1]):
            stake += _stake(s, column)
        if stake > most:
            chosen, most = variable, stake
    if chosen < 0:
        return -1, 0.0
    column, most = s.runs[chosen], most / 2
    while column + 1 < s.runs[chosen + 1] and most > _stake(s, column):
        most -= _stake(s, column)
        column += 1
    return int(s.columns[column]), work[LEANING, column]


@routine
def _stake(s: State, column: int) -> float:
    leaning = s.work[LEANING, column]
    return float((s.work[MULTIPLIER, column] + s.work[MULTIPLIER + 1, column]) * leaning * (1 - leaning))
