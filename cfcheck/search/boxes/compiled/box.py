"""One box of the stack: its sides, its cheapest point and its leaves."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cfcheck.runtime.kernels import inlined
from cfcheck.search.boxes.compiled.growth import join, meet, stored_row
from cfcheck.search.boxes.compiled.state import POINT, START, State
from cfcheck.search.boxes.compiled.structs import routine


@routine
def after(code: float) -> float:
    return float(np.nextafter(code, math.inf))


@routine
def before(code: float) -> float:
    return float(np.nextafter(code, -math.inf))


@routine
def snapped(s: State, feature: int, code: float, sign: float) -> float:
    """The first value that a number can take from `code` on, upwards for the sign 1 and downwards for -1."""
    if feature >= s.features:
        return code
    grid = s.variables[feature]
    # Downwards is upwards on the mirrored grid.
    least, most = (s.least[feature], s.most[feature]) if sign > 0 else (-s.most[feature], -s.least[feature])
    value = max(sign * code, least)
    if grid.real:
        value = max(value, grid.low if sign > 0 else -grid.high)
        most = min(most, grid.high if sign > 0 else -grid.low)
    else:
        value = _first_step(grid, grid.first if sign > 0 else -(grid.first + (grid.size - 1) * grid.step), value)
    if value > most:
        value = math.inf
    own = sign * s.origin[feature]
    return float(sign * (own if sign * code <= own < value else value) + 0.0)


@routine
def _first_step(grid: Any, first: float, start: float) -> float:
    position = min(max(np.ceil((start * grid.unit - first) / grid.step) - 1, 0.0), grid.size)
    while position > 0 and (first + (position - 1) * grid.step) / grid.unit >= start:
        position -= 1
    value = (first + position * grid.step) / grid.unit
    while position < grid.size and value < start:
        position += 1
        value = (first + position * grid.step) / grid.unit
    return float(math.inf if position == grid.size else value)


@routine
def narrow(s: State, level: int, feature: int, low: float, high: float) -> bool:
    """Keep only the numbers in `low..high`. Like the other ways to shrink a box, says whether it did."""
    side = s.sides[level, feature]
    if side.low > side.high or (low <= side.low and side.high <= high):
        return False
    if low > side.low:
        side.low = snapped(s, feature, low, 1.0)
    if high < side.high:
        side.high = snapped(s, feature, high, -1.0)
    if side.low > side.high:
        side.low, side.high = math.inf, -math.inf
    side.unpriced = side.unsifted = True
    return True


@routine
def close(s: State, level: int, variable: int, value: int) -> bool:
    """Rule out a loose value."""
    if not s.open[level, value]:
        return False
    s.open[level, value] = False
    side = s.sides[level, variable]
    side.unpriced = side.unsifted = True
    return True


@routine
def loose_value(s: State, variable: int, code: float) -> int:
    """The loose value with this code, or -1 for a number."""
    grid = s.variables[variable]
    return int(grid.loose_end - 1 if code != code else -1 if grid.size else grid.loose + int(code))


@routine
def choices(s: State, level: int, variable: int) -> int:
    """How many values a side has, if an interval of several counts as 2."""
    side, grid = s.sides[level, variable], s.variables[variable]
    count = int(side.low <= side.high) + int(side.low < side.high)
    for value in range(grid.loose, grid.loose_end):
        count += s.open[level, value]
    return count


@routine
def price(s: State, feature: int, code: float) -> float:
    if feature >= s.features:
        return 0.0
    grid, own = s.variables[feature], s.origin[feature]
    if code == own or (code != code and own != own):
        return 0.0
    gap = grid.weight if grid.rate < 0 or code != code or own != own else grid.rate * abs(code - own)
    return float(gap * gap if s.power == 2 else gap)


@routine
def dearest(s: State, level: int, feature: int) -> float:
    side, grid = s.sides[level, feature], s.variables[feature]
    most = max(price(s, feature, side.low), price(s, feature, side.high)) if side.low <= side.high else 0.0
    for value in range(grid.loose, grid.loose_end):
        most = max(most, s.prices[value] * s.open[level, value])
    return most


@routine
def begin(s: State) -> None:
    """Lay out the box of the whole question."""
    for variable in range(len(s.variables)):
        side, grid = s.sides[START, variable], s.variables[variable]
        side.low, side.high, side.first, side.last = math.inf, -math.inf, 0, s.layout[variable].cuts
        side.unpriced = side.unsifted = True
        if variable >= s.features:
            if grid.size:
                side.low, side.high = -math.inf, math.inf
            for value in range(grid.loose, grid.loose_end):
                s.open[START, value] = True
            continue
        least, most = s.least[variable], s.most[variable]
        if grid.size:
            side.low, side.high = snapped(s, variable, -math.inf, 1.0), snapped(s, variable, math.inf, -1.0)
        own = loose_value(s, variable, s.origin[variable])
        for value in range(grid.loose, grid.loose_end):
            code = math.nan if value == grid.loose_end - 1 else float(value - grid.loose)
            s.open[START, value] = (
                value == own or least <= code <= most or (code != code and grid.missable and least <= most)
            )
            s.prices[value] = price(s, variable, code)
    copy(s.alive[START], s.every_leaf)
    for gate in range(len(s.gates)):
        s.verdicts[START, gate] = -1


@routine
def copy(target: Any, source: Any) -> None:
    for position in range(len(target)):
        target[position] = source[position]


@routine
def duplicate(s: State, target: int, source: int) -> None:
    copy(s.sides[target], s.sides[source])
    copy(s.open[target], s.open[source])
    copy(s.alive[target], s.alive[source])
    copy(s.verdicts[target], s.verdicts[source])
    if s.dualising and target != POINT:
        copy(s.multipliers[target], s.multipliers[source])
        s.rates[target] = s.rates[source]


@routine
def locate(s: State, level: int) -> float:
    """Find the cheapest point, which keeps the origin's values where it can. Its cost is infinite in an empty box."""
    cost = 0.0
    for feature in range(s.features):
        side = s.sides[level, feature]
        if side.unpriced:
            grid, own = s.variables[feature], s.origin[feature]
            side.unpriced, side.price = False, math.inf
            if side.low <= side.high:
                side.near = min(max(own, side.low), side.high) if own == own else side.low
                side.price = price(s, feature, side.near)
            kept = loose_value(s, feature, own)
            for value in range(grid.loose, grid.loose_end):
                if s.open[level, value] and (s.prices[value] < side.price or value == kept):
                    side.near = math.nan if value == grid.loose_end - 1 else value - grid.loose
                    side.price = s.prices[value]
        cost = max(cost, side.price) if s.power == math.inf else cost + side.price
    return cost


@routine
def afford(s: State, level: int, cost: float) -> None:
    """Rule out the values that would take the cost past the limit. The cheapest point stays."""
    for feature in range(s.features):
        side, grid, own = s.sides[level, feature], s.variables[feature], s.origin[feature]
        allowance = s.limit if s.power == math.inf else s.limit - cost + side.price
        allowance = max(allowance, side.price)
        shrunk = False
        if side.low <= side.high and max(price(s, feature, side.low), price(s, feature, side.high)) > allowance:
            reach = 0.0
            if grid.rate > 0:
                reach = (math.sqrt(allowance) if s.power == 2 else allowance) / grid.rate
            low, high = (own - reach, own + reach) if own == own else (math.inf, -math.inf)
            if side.near == side.near:
                low, high = min(low, side.near), max(high, side.near)
            shrunk = narrow(s, level, feature, low, high)
        for value in range(grid.loose, grid.loose_end):
            if s.prices[value] > allowance:
                shrunk |= close(s, level, feature, value)
        s.limited |= shrunk
        side.unpriced = False


@routine
def cell(s: State, variable: int, code: float) -> int:
    """How many of the variable's cuts are below the code."""
    layout = s.layout[variable]
    cuts, found, span = s.cuts, layout.cut, layout.cuts
    while span > 0:
        half = span >> 1
        below = cuts[found + half] < code
        found, span = (found + half + 1, span - half - 1) if below else (found, half)
    return int(found - layout.cut)


@inlined
def reached(s: State, variable: int, cell: int, upwards: bool) -> Any:
    """The mask of the leaves that this cell or a higher one reaches, or without `upwards` a lower one."""
    mask = s.patched[int(upwards)]
    if s.layout[variable].stride == 1:
        mask = s.masks[stored_row(s.layout[variable], cell, upwards)]
    else:
        _patch(s, s.layout[variable], cell, upwards)
    return mask


@routine
def _patch(s: State, layout: Any, cell: int, upwards: bool) -> None:
    """Make a mask from the nearest one that is stored."""
    stop = (cell + (0 if upwards else layout.stride - 1)) // layout.stride
    first, end = (stop * layout.stride, cell) if upwards else (cell, min(stop * layout.stride, layout.cuts))
    mask, ends = s.patched[int(upwards)], s.ends[int(upwards)]
    copy(mask, s.masks[stored_row(layout, stop, upwards)])
    for position in range(ends[layout.cut + first], ends[layout.cut + end]):
        leaf = s.beyond[position]
        mask[leaf >> 6] &= ~(np.uint64(1) << np.uint64(leaf & 63))


@routine
def sift(s: State, level: int) -> None:
    """Drop the leaves that no world of the box reaches."""
    alive, union = s.alive[level], s.union
    for variable in range(len(s.variables)):
        side, layout = s.sides[level, variable], s.layout[variable]
        if not (side.unsifted and layout.tested):
            continue
        side.unsifted = False
        if side.low > side.high:
            for word in range(len(union)):
                union[word] = 0
        else:
            first = cell(s, variable, side.low)
            last = first if side.low == side.high else cell(s, variable, side.high)
            if not s.open[level, s.variables[variable].loose]:
                if first != side.first:
                    meet(alive, reached(s, variable, first, True))
                if last != side.last:
                    meet(alive, reached(s, variable, last, False))
                side.first, side.last = first, last
                continue
            upwards, downwards = reached(s, variable, first, True), reached(s, variable, last, False)
            for word in range(len(union)):
                union[word] = upwards[word] & downwards[word]
        grid = s.variables[variable]
        for value in range(grid.loose, grid.loose_end):
            if s.open[level, value]:
                join(union, s.masks[layout.row + value - grid.loose])
        meet(alive, union)


@routine
def isolate(s: State, level: int, feature: int, kept: int) -> None:
    """Keep only one loose value or, for -1, only the numbers."""
    grid = s.variables[feature]
    for value in range(grid.loose, grid.loose_end):
        if value != kept:
            close(s, level, feature, value)
    if kept >= 0:
        narrow(s, level, feature, math.inf, -math.inf)


@routine
def pin(s: State, level: int) -> None:
    """Make the box's cheapest point a box of its own."""
    duplicate(s, POINT, level)
    for feature in range(s.features):
        side = s.sides[POINT, feature]
        kept = loose_value(s, feature, side.near)
        isolate(s, POINT, feature, kept)
        if kept < 0 and side.low < side.high:
            side.low = side.high = side.near
            side.unsifted = True
