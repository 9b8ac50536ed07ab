"""The ranges of the derived variables on a box. They are rounded outwards, except between whole numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cfcheck.search.boxes.arithmetic import (
    ABSENT,
    ADD,
    AT_MOST,
    CHOOSE,
    DIVIDE,
    FLOOR,
    LESS,
    LITERAL,
    MAX,
    MIN,
    NEGATE,
    READ,
)
from cfcheck.search.boxes.compiled.box import after, before, close
from cfcheck.search.boxes.compiled.state import POINT, State
from cfcheck.search.boxes.compiled.structs import routine


@routine
def _whole(number: float) -> bool:
    return bool(number == np.floor(number) and abs(number) < 2.0**53)


@routine
def _combined(operation: int, left: float, right: float) -> tuple[float, float]:
    result = left + right if operation == ADD else left / right if operation == DIVIDE else left * right
    if result != result:
        return -math.inf, math.inf
    if _whole(left) and _whole(right) and _whole(result) and (operation != DIVIDE or left % right == 0):
        return result, result
    return before(result), after(result)


@routine
def _read(s: State, level: int, feature: int) -> tuple[float, float, bool]:
    side, grid = s.sides[level, feature], s.variables[feature]
    low, high = side.low, side.high
    for value in range(grid.loose, grid.loose_end - 1):
        if s.open[level, value]:
            low, high = min(low, value - grid.loose), value - grid.loose
    if low <= high:
        low, high = low if _whole(low) else before(low), high if _whole(high) else after(high)
    return low, high, s.open[level, grid.loose_end - 1]


@routine
def _computed(s: State, instruction: Any) -> tuple[float, float, bool]:
    operation, a, b = instruction.operation, s.instructions[instruction.first], s.instructions[instruction.second]
    present, missing = a.low <= a.high and b.low <= b.high, a.missing or b.missing
    if operation == NEGATE:
        return -a.high, -a.low, a.missing
    if operation == FLOOR:
        return np.floor(a.low), np.floor(a.high), a.missing
    if operation == ABSENT:
        return 1.0 * (a.low > a.high), 1.0 * (a.missing), False
    if operation == LESS:
        return 1.0 * (not missing and a.high < b.low), 1.0 * (present and a.low < b.high), False
    if operation == AT_MOST:
        return 1.0 * (not missing and a.high <= b.low), 1.0 * (present and a.low <= b.high), False
    if operation == CHOOSE:
        one, other = (
            b if a.high > 0 else s.instructions[instruction.third],
            b if a.low > 0 else s.instructions[instruction.third],
        )
        return min(one.low, other.low), max(one.high, other.high), one.missing or other.missing
    if not present:
        return math.inf, -math.inf, True
    if operation == MIN:
        return min(a.low, b.low), min(a.high, b.high), missing
    if operation == MAX:
        return max(a.low, b.low), max(a.high, b.high), missing
    if operation == DIVIDE and b.low <= 0 <= b.high:
        return -math.inf, math.inf, missing
    low, high = math.inf, -math.inf
    for corner in range(4):
        least, most = _combined(operation, a.high if corner & 1 else a.low, b.high if corner & 2 else b.low)
        low, high = min(low, least), max(high, most)
    return low, high, missing


@routine
def derive(s: State, level: int) -> bool:
    """Says whether each derived variable has some value left."""
    s.stray = -1
    for position in range(len(s.instructions)):
        instruction = s.instructions[position]
        if instruction.operation == READ:
            instruction.low, instruction.high, instruction.missing = _read(s, level, instruction.first)
        elif instruction.operation != LITERAL:
            instruction.low, instruction.high, instruction.missing = _computed(s, instruction)
    for variable in range(s.features, len(s.variables)):
        side, grid = s.sides[level, variable], s.variables[variable]
        instruction = s.instructions[grid.source]
        if grid.size:
            low, high = instruction.low, instruction.high
            if s.splits_derived and level != POINT:
                low, high = max(low, side.low), min(high, side.high)
                if low > high and not (instruction.missing and s.open[level, grid.loose]):
                    return False
            elif s.splits_derived and (low < side.low or high > side.high):
                s.stray = variable
                low, high = min(max(low, side.low), side.high), min(max(high, side.low), side.high)
            side.low, side.high, side.unsifted = low, high, True
        for value in range(grid.loose, grid.loose_end):
            if not (
                instruction.missing
                if value == grid.loose_end - 1
                else instruction.low <= value - grid.loose <= instruction.high
            ):
                close(s, level, variable, value)
    return True
