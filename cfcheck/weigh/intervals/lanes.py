"""Inputs that only add a step function to each sum of trees need no splitting: their values are listed side by side.

Such an input is independent of the rest of the sum, so each combination of values, a *lane*, has the same spread around
a mean of its own. Where no spread is left, the chance is exact.
"""

from __future__ import annotations

import math

from cfcheck.formula.arrays import Array, Floats
from cfcheck.runtime.rounding import SUM
from cfcheck.search.boxes.compiled.structs import routine, unordered
from cfcheck.weigh.intervals import layout
from cfcheck.weigh.intervals.enclosures import RARE, is_open
from cfcheck.weigh.intervals.layout import Program, Reading


@routine
def tighten(program: Program, reading: Reading) -> None:
    """Narrow the chances of the sums' formulas, and note which inputs were listed."""
    enclosures, lows, highs = reading.enclosures, reading.lows, reading.highs
    lanes = _listed(program, reading)
    if lanes == 1:
        return
    for index in range(len(program.steps)):
        step, found = program.steps[index], enclosures[index]
        if step.kind < layout.TEST or not is_open(found):
            continue
        if step.kind == layout.POSITIVE and step.c:
            _positive(program, reading, index, lanes)
        elif step.kind <= layout.POSITIVE:
            lows[index, :lanes], highs[index, :lanes] = found.low, found.high
        else:
            for operand in (step.a, step.b):
                if not is_open(enclosures[operand]):
                    lows[operand, :lanes] = highs[operand, :lanes] = enclosures[operand].low
            _joined(
                step.kind, lows[step.a], highs[step.a], lows[step.b], highs[step.b], lows[index], highs[index], lanes
            )
    for index in program.sums[:, 0]:
        found = enclosures[index]
        if is_open(found):
            found.low = max(found.low, min(_mean(lows[index], reading.masses, lanes), 1 - RARE))
            found.high = min(found.high, max(_mean(highs[index], reading.masses, lanes), RARE))


@routine
def _listed(program: Program, reading: Reading) -> int:
    """List the free inputs that fit, the most telling first, and give the number of lanes."""
    worth, listed, sway = reading.worth, reading.listed, reading.sway
    forests, count = reading.open_forests, 0
    worth[:] = 0.0
    for index in range(len(program.steps)):
        step = program.steps[index]
        if step.kind in (layout.TEST, layout.POSITIVE) and is_open(reading.enclosures[index]):
            is_forest = step.kind == layout.POSITIVE and step.c > 0
            if is_forest:
                forests[count], count = program.steps[step.c].c, count + 1
            for axis in range(len(worth)):
                if is_forest and not reading.parts[forests[count - 1], axis].tangled:
                    worth[axis] += sway[index, axis]
                elif sway[index, axis] > 0:
                    worth[axis] = -math.inf
    for number in program.sums[:, 1]:
        for axis in range(len(worth)):
            worth[axis] = -math.inf if sway[number, axis] > 0 else worth[axis]

    lanes, masses, offsets, effects, below = 1, reading.masses, reading.offsets, reading.effects, reading.below
    masses[0] = 1.0
    for at in range(count):
        offsets[forests[at], 0] = 0.0
    while True:
        best = 0
        for axis in range(len(worth)):
            best = axis if worth[axis] > worth[best] else best
        if not count or worth[best] <= 0:
            return lanes
        worth[best] = 0.0
        # Neighbouring cells that add the same are one.
        cells, chances, groups = reading.group_cells, reading.group_masses, 0
        for cell in range(program.axes[best].start, program.axes[best].stop):
            if below[cell + 1] > below[cell]:
                differs = groups == 0
                for at in range(count if groups else 0):
                    row = forests[at]
                    differs |= (
                        reading.parts[row, best].variance > 0 and effects[row, cell] != effects[row, cells[groups - 1]]
                    )
                if differs:
                    cells[groups], chances[groups], groups = cell, 0.0, groups + 1
                chances[groups - 1] += below[cell + 1] - below[cell]
        if lanes * groups > len(masses):
            continue
        listed[best] = True
        for group in range(groups - 1, -1, -1):
            start, chance = group * lanes, chances[group]
            for lane in range(lanes):
                masses[start + lane] = masses[lane] * chance
            for at in range(count):
                row = forests[at]
                effect = effects[row, cells[group]] if reading.parts[row, best].variance > 0 else 0.0
                # Two claims may read one sum.
                if at == 0 or not _among(forests, at, row):
                    for lane in range(lanes):
                        offsets[row, start + lane] = offsets[row, lane] + effect
        lanes *= groups


@routine
def _among(rows: Array, count: int, row: int) -> bool:
    seen = False
    for at in range(count):
        seen |= rows[at] == row
    return seen


@routine
def _positive(program: Program, reading: Reading, index: int, lanes: int) -> None:
    step = program.steps[index]
    lead, row = reading.enclosures[step.a], program.steps[step.c].c
    error = SUM * reading.enclosures[step.c].size
    low, high, least, most, variance = (
        lead.low - error,
        lead.high + error,
        lead.least - error,
        lead.most + error,
        lead.noise**2,
    )
    for axis in range(len(program.axes)):
        part = reading.parts[row, axis]
        if reading.listed[axis] and part.variance > 0:
            low, high, variance = low - part.low, high - part.high, variance - part.variance
    variance = max(variance, 0.0) + 1e-300
    offsets, lows, highs = reading.offsets[row], reading.lows[index], reading.highs[index]
    for lane in range(lanes):
        offset = offsets[lane]
        ahead, behind = least + offset, -most - offset
        gap = max(ahead, behind, 0.0)
        tail = variance / (variance + gap * gap)
        lows[lane] = 1.0 if low + offset > 0 else 1 - tail if ahead > 0 else 0.0
        highs[lane] = 0.0 if high + offset <= 0 else tail if behind > 0 else 1.0


@routine
def _joined(kind: int, a: Floats, b: Floats, c: Floats, d: Floats, lows: Floats, highs: Floats, lanes: int) -> None:
    """Of formulas whose chances are in `a..b` and in `c..d`."""
    if kind == layout.NOT:
        for i in range(lanes):
            lows[i], highs[i] = 1 - b[i], 1 - a[i]
    elif kind == layout.DIFFER:
        for i in range(lanes):
            lows[i], highs[i] = max(a[i] - d[i], c[i] - b[i], 0.0), min(b[i] + d[i], 2 - a[i] - c[i], 1.0)
    else:
        for i in range(lanes):
            lows[i], highs[i] = max(a[i] + c[i] - 1, 0.0), min(b[i], d[i])


@unordered
def _mean(values: Floats, masses: Floats, lanes: int) -> float:
    total = 0.0
    for lane in range(lanes):
        total += values[lane] * masses[lane]
    return total
