"""The ways to cut a box in two.

A split is a feature and a code. A number parts into what is at most the code and what is above. With the code NaN,
the `marked` loose values part from all the other values. The feature -1 means that there is no split.
"""

from __future__ import annotations

import math
from typing import Any

from cfcheck.search.boxes.compiled.box import (
    after,
    before,
    choices,
    close,
    loose_value,
    narrow,
)
from cfcheck.search.boxes.compiled.growth import admits_loose
from cfcheck.search.boxes.compiled.state import State
from cfcheck.search.boxes.compiled.structs import index, routine

Split = tuple[int, float]
# The width, in steps, below which halving a real feature is given up.
_SLIVER = 2.0**-20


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
def bisection(s: State, level: int, feature: int, middle: float) -> Split:
    """A split that follows no threshold. A real feature has room for endlessly many of those."""
    side, grid = s.sides[level, feature], s.variables[feature]
    s.stuck |= grid.real and 0 < (side.high - side.low) * grid.unit / grid.step < _SLIVER
    return split_at(s, level, feature, middle)


@routine
def divides(s: State, level: int, edge: int) -> bool:
    return excludes(s, level, s.edges[edge]) and excludes(s, level, s.edges[edge ^ 1])


@routine
def split_by(s: State, level: int, position: int) -> Split:
    """The split at an edge that divides a feature's side."""
    edge = s.edges[position]
    feature = index(edge.variable)
    grid = s.variables[feature]
    if grid.size:
        return split_at(s, level, feature, edge.threshold)
    for value in range(grid.loose, grid.loose_end):
        s.marked[value] = admits_loose(edge, s.subsets, value - grid.loose, grid.loose_end - grid.loose)
    return feature, math.nan


@routine
def halve(s: State, level: int, derived: int) -> Split:
    """Halve the widest of the features that a derived variable reads."""
    chosen, widest = -1, 0.0
    for link in range(s.variables[derived].reads, s.variables[derived].reads_end):
        feature = index(s.links[link])
        side, grid = s.sides[level, feature], s.variables[feature]
        if choices(s, level, feature) > 1:
            width = (side.high - side.low) * grid.unit / grid.step / grid.size if side.low < side.high else 1.0
            if width >= widest:
                chosen, widest = feature, width
    if chosen < 0:
        return -1, 0.0
    return bisection(s, level, chosen, (s.sides[level, chosen].low + s.sides[level, chosen].high) / 2)


@routine
def across(s: State, level: int, variable: int, code: float) -> Split:
    """A split that helps to settle a test of the variable."""
    side = s.sides[level, variable]
    if variable < s.features or (is_split_itself(s, level, variable) and side.low <= code < side.high):
        return split_at(s, level, variable, code)
    return halve(s, level, variable)


@routine
def is_split_itself(s: State, level: int, derived: int) -> bool:
    grid = s.variables[derived]
    return bool(s.splits_derived and grid.size and not s.open[level, grid.loose])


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
