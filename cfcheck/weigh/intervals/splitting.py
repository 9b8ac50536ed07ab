"""Splitting the boxes that leave most open."""

from __future__ import annotations

import math
from typing import NamedTuple

from cfcheck.formula.arrays import Array, Floats
from cfcheck.runtime.kernels import kernel
from cfcheck.runtime.rounding import SUM
from cfcheck.search.boxes.compiled.structs import routine
from cfcheck.weigh.intervals.enclosures import read
from cfcheck.weigh.intervals.forests import FAINT
from cfcheck.weigh.intervals.lanes import tighten
from cfcheck.weigh.intervals.layout import MASK, START, STOP, Program, Reading

# The places in `Frontier.counts`.
KEPT, NEXT, TIES, READ = range(4)


class Frontier(NamedTuple):
    """Boxes, each with `bounds` on its part of each sum, and the `gaps` that splitting could still close.

    Once it is full, a box is split afresh in each round and only its totals are kept. A *tie* is a box on which the
    terms are constant, but too near a boundary for floats. Its part is left out of its owner's bounds, to be read
    exactly at `tie_points`.
    """

    boxes: Array
    tops: Array
    bounds: Floats
    gaps: Floats
    counts: Array
    importance: Floats
    tie_points: Array
    tie_weights: Floats
    tie_owners: Array
    stack: Array
    stack_tops: Array
    # For the box in hand, for the closed boxes within the one that is being split, and for the open ones.
    totals: Floats


@kernel
def narrow(program: Program, reading: Reading, frontier: Frontier, tolerance: float, budget: int) -> None:
    """Go on through the boxes, and split each until no part has a gap above the tolerance, or the budget is read."""
    counts = frontier.counts
    limit = counts[READ] + budget
    while counts[NEXT] < counts[KEPT] and counts[READ] < limit and 2 * counts[TIES] < len(frontier.tie_owners):
        if frontier.gaps[counts[NEXT]] > tolerance:
            _split(program, reading, frontier, counts[NEXT], tolerance, counts[READ] + budget)
        counts[NEXT] += 1


@routine
def _split(program: Program, reading: Reading, frontier: Frontier, owner: int, tolerance: float, limit: int) -> None:
    counts, stack, tops, totals = frontier.counts, frontier.stack, frontier.stack_tops, frontier.totals
    kept, depth, left_open = counts[KEPT], 1, 0.0
    _copy(frontier.boxes, owner, stack, 0)
    _copy(frontier.tops, owner, tops, 0)
    totals[:] = 0.0
    while depth:
        depth -= 1
        counts[READ] += 1
        weight = read(program, reading, stack[depth], tops[depth, 0])
        gap = _bound(program, reading, frontier, weight)
        if gap > 0 and len(reading.parts):
            tighten(program, reading)
            gap = _bound(program, reading, frontier, weight)
        axis = _most_swaying(program, reading, frontier.importance) if gap > 0 else -1
        if axis >= 0 and gap > tolerance and counts[READ] < limit and depth + 1 < len(stack):
            _copy(stack, depth, stack, depth + 1)
            _copy(tops, depth, tops, depth + 1)
            _halve(program, reading, axis, stack[depth, axis], stack[depth + 1, axis])
            depth += 2
            continue
        if gap > 0 and axis < 0 and counts[TIES] < len(frontier.tie_owners):
            for index in range(len(program.axes)):
                cell = program.axes[index].start
                while reading.below[cell + 1] == 0:
                    cell += 1
                frontier.tie_points[counts[TIES], index] = max(program.cuts[cell], stack[depth, index, START])
            frontier.tie_weights[counts[TIES]], frontier.tie_owners[counts[TIES]] = weight, owner
            counts[TIES] += 1
            continue
        _include(totals, 0, totals, 2 if gap > 0 else 1)
        if gap > 0:
            left_open += gap
            if kept < len(frontier.gaps):
                _copy(stack, depth, frontier.boxes, kept)
                _copy(tops, depth, frontier.tops, kept)
                _copy(totals, 0, frontier.bounds, kept)
                frontier.gaps[kept] = gap
            kept += 1
    _copy(totals, 1, frontier.bounds, owner)
    if kept <= len(frontier.gaps):
        counts[KEPT], frontier.gaps[owner] = kept, 0.0
    else:
        _include(totals, 2, frontier.bounds, owner)
        frontier.gaps[owner] = left_open


@routine
def _copy(source: Array, row: int, target: Array, place: int) -> None:
    for i in range(source.shape[1]):
        for j in range(source.shape[2]):
            target[place, i, j] = source[row, i, j]


@routine
def _include(source: Floats, row: int, target: Floats, place: int) -> None:
    for i in range(source.shape[1]):
        for j in range(2):
            target[place, i, j] += source[row, i, j]


@routine
def _bound(program: Program, reading: Reading, frontier: Frontier, weight: float) -> float:
    """Note the box's part of each sum, and give its gap."""
    gap = 0.0
    for index in range(len(program.sums)):
        chance, value = reading.enclosures[program.sums[index, 0]], reading.enclosures[program.sums[index, 1]]
        low = high = slack = 0.0
        if chance.high > 0:
            if chance.low == 1:
                low, high = max(value.low, value.least), min(value.high, value.most)
            else:
                low = value.low * (chance.low if value.low > 0 else chance.high)
                high = value.high * (chance.high if value.high > 0 else chance.low)
            size = max(-value.low, value.high)
            if not high - low <= SUM * size or size > 1e150:
                gap += weight * min((high - low) * frontier.importance[index], 1e100) + 1e-300
            # This covers the rounding of the weight, of the chances, and of adding up the boxes.
            slack = (SUM * weight + 1e-300) * size
        frontier.totals[0, index, 0] = weight * low - slack if low > -1e150 else -math.inf
        frontier.totals[0, index, 1] = weight * high + slack if high < 1e150 else math.inf
    return gap


@routine
def _most_swaying(program: Program, reading: Reading, importance: Floats) -> int:
    """The input to split, or -1 if the terms are constant on the box."""
    best, most = -1, 0.0
    for axis in range(len(program.axes)):
        sway = 0.0
        for index in range(len(program.sums)):
            formula, number = program.sums[index, 0], program.sums[index, 1]
            chance, value = reading.enclosures[formula], reading.enclosures[number]
            if chance.high > 0 and reading.sway[formula, axis] + reading.sway[number, axis] > 0:
                size = min(max(-value.low, value.high), 1e100)
                both = reading.sway[formula, axis] * size + reading.sway[number, axis] * chance.high
                sway += importance[index] * both + FAINT
        sway *= 1e-6 if reading.listed[axis] else 1.0
        if sway > most:
            best, most = axis, sway
    return best


@routine
def _halve(program: Program, reading: Reading, index: int, one: Array, other: Array) -> None:
    """Part two copies of an input's range: at the best cut, or at the mean of a number if no cut gains anything."""
    axis, below = program.axes[index], reading.below
    best, most = -1, 0.0 if axis.numeric else -1.0
    for cell in range(axis.start, axis.stop):
        if below[cell + 1] > below[cell] and (axis.masked or below[cell] > 0) and reading.gain[cell] > most:
            best, most = cell, reading.gain[cell]
    if axis.masked:
        one[MASK] = 1 << (best - axis.start)
        other[MASK] &= ~one[MASK]
        return
    middle = (one[START] + one[STOP]) // 2
    if best >= 0:
        middle = program.cuts[best]
    elif axis.table >= 0:
        middle = one[START] + 1
        while middle + 1 < one[STOP] and program.values[axis.table + middle] < reading.moments[index].centre:
            middle += 1
    one[STOP] = other[START] = middle
