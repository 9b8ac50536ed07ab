"""What each step of a program can be within a box: a range and moments for a number, and a chance for a formula."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cfcheck.formula.arrays import Array
from cfcheck.runtime.rounding import UNIT
from cfcheck.search.boxes.compiled.structs import routine
from cfcheck.weigh.intervals import layout
from cfcheck.weigh.intervals.forests import FAINT, blame, chance_of, forest
from cfcheck.weigh.intervals.layout import MASK, START, STOP, Program, Reading

# Only a certainty has the chance 0 or 1, so whatever is possible is given at least this.
RARE = 1e-14
# Half the greatest curvature of the logistic function.
_BEND = 0.0482
# Past every sum of trees and every bound.
_FAR = 1e140


@routine
def read(program: Program, reading: Reading, box: Array, tops: Array) -> float:
    """Enclose every step, and give the box's weight. Each tree's top moves down to its first open fork.

    After the tops comes a sign for each forest whose one comparison is decided, so that smaller boxes skip its trees.
    """
    settled = len(program.roots)
    weight = _measure(program, reading, box)
    enclosures, slopes, sway = reading.enclosures, reading.slopes, reading.sway
    slopes[:] = 0.0
    sway[:] = 0.0
    reading.listed[:] = False
    for index in range(len(program.steps)):
        step, found = program.steps[index], enclosures[index]
        found.least = found.most = found.noise = found.size = 0.0
        if step.kind == layout.SUM:
            found.low = found.least = step.low
            found.high = found.most = step.high
            for at in range(step.a, step.b):
                part, rate = enclosures[program.summands[at].step], program.summands[at].weight
                found.low += min(rate * part.low, rate * part.high)
                found.high += max(rate * part.low, rate * part.high)
                _add(enclosures, slopes, sway, index, program.summands[at].step, rate)
            if step.b > step.a:
                found.size += max(-step.low, step.high)
                _finish(found, slopes, reading.moments, index, step.b - step.a)
            else:
                found.size = max(-step.low, step.high)
        elif step.kind == layout.FOREST and tops[settled + step.c]:
            found.low = found.high = found.least = found.most = tops[settled + step.c] * _FAR
        elif step.kind == layout.FOREST:
            forest(program, reading, index, tops)
            _finish(found, slopes, reading.moments, index, step.b - step.a + len(reading.forks))
        elif step.kind == layout.TEST:
            inside = chance_of(program.runs, reading.below, step.a, step.b)
            outside = chance_of(program.runs, reading.below, step.b, step.c)
            found.low = found.high = inside / (inside + outside)
            if inside > 0 and outside > 0:
                axis = int(step.low)
                sway[index, axis] = 1.0
                for run in range(step.a, step.b):
                    reading.gain[program.runs[run, 0]] += 1.0
                    reading.gain[program.runs[run, 1]] += 0.0 if program.axes[axis].masked else 1.0
        elif step.kind > layout.TEST:
            _formula(step, enclosures, slopes, sway, reading.moments, index)
            if step.kind == layout.POSITIVE and step.low and not is_open(found):
                tops[settled + program.steps[step.c].c] = 1 if found.low else -1
        elif step.kind == layout.CURVE:
            part = enclosures[step.c]
            knots = program.knots[step.a : step.b]
            found.low = found.least = program.heights[step.a + np.searchsorted(knots, part.low, "right") - 1]
            found.high = found.most = program.heights[step.a + np.searchsorted(knots, part.high)]
            found.size = max(-found.low, found.high)
            blame(sway, index, step.c, min(found.high - found.low, 1e100) / 4)
            _finish(found, slopes, reading.moments, index, 1)
        else:
            _number(step, enclosures, slopes, sway, reading.moments, index)
    return weight


@routine
def _measure(program: Program, reading: Reading, box: Array) -> float:
    """The chances of each input's cells, and the moments of those that are read as numbers."""
    below, cuts, masses, values = reading.below, program.cuts, program.masses, program.values
    weight, last_read = 1.0, reading.box
    reading.gain[:] = 0.0
    for index in range(len(program.axes)):
        axis, start, stop = program.axes[index], box[index, START], box[index, STOP]
        if (
            last_read[index, START] == start
            and last_read[index, STOP] == stop
            and last_read[index, MASK] == box[index, MASK]
        ):
            weight *= reading.weights[index]
            continue
        last_read[index, START], last_read[index, STOP], last_read[index, MASK] = start, stop, box[index, MASK]
        total = 0.0
        for cell in range(axis.start, axis.stop):
            first, last = max(cuts[cell], start), min(cuts[cell + 1], stop)
            mass = 0.0
            if first < last and not (axis.masked and not box[index, MASK] >> (cell - axis.start) & 1):
                if axis.table < 0:
                    mass = float(last - first)
                else:
                    for position in range(first, last):
                        mass += masses[axis.table + position]
            below[cell + 1] = mass
            total += mass
        scale = 1 / total
        for cell in range(axis.start, axis.stop):
            mass = below[cell + 1]
            below[cell + 1] = below[cell] + (max(mass * scale, RARE) if mass > 0 else 0.0)
        reading.weights[index] = total / axis.size if axis.table < 0 else total
        weight *= reading.weights[index]
        if not axis.numeric:
            continue
        found, count = reading.moments[index], float(stop - start)
        found.varies = count > 1
        if axis.table < 0:
            low, high = axis.first + start * axis.step, axis.first + (stop - 1) * axis.step
            mean, variance, count = (low + high) / 2, (count * count - 1) / 12 * axis.step**2, 1.0
        else:
            low, high, mean, variance = values[axis.table + start], values[axis.table + stop - 1], 0.0, 0.0
            for at in range(axis.table + start, axis.table + stop):
                mean += masses[at] * scale * values[at]
            for at in range(axis.table + start, axis.table + stop):
                variance += masses[at] * scale * (values[at] - mean) ** 2
        found.low, found.high, found.centre = low - axis.error, high + axis.error, mean
        found.error = axis.error + (4 * count + 8) * UNIT * max(-low, high)
        found.variance = (math.sqrt(variance) + found.error) ** 2
    return weight


@routine
def _add(enclosures: Array, slopes: Array, sway: Array, index: int, source: int, rate: float) -> None:
    """Add a multiple of another step to all but the range."""
    found, part = enclosures[index], enclosures[source]
    found.least += min(rate * part.least, rate * part.most)
    found.most += max(rate * part.least, rate * part.most)
    found.noise += abs(rate) * part.noise
    found.size += abs(rate) * part.size
    for axis in range(slopes.shape[1]):
        slopes[index, axis] += rate * slopes[source, axis]
    for axis in range(sway.shape[1]):
        if sway[source, axis] > 0:
            sway[index, axis] += min(abs(rate) * sway[source, axis], 1e100) + FAINT


@routine
def _finish(found: Any, slopes: Array, moments: Array, index: int, operations: int) -> None:
    """Allow for the rounding of so many operations, and tighten the range by the slopes."""
    if not found.size < 1e150:
        # Nothing is known but the range, and of that only what is not NaN.
        found.low = found.low - 1e-9 * abs(found.low) if abs(found.low) < 1e150 and operations == 1 else -math.inf
        found.high = found.high + 1e-9 * abs(found.high) if abs(found.high) < 1e150 and operations == 1 else math.inf
        found.least, found.most, found.noise, found.size = -math.inf, math.inf, 0.0, math.inf
        slopes[index, :] = 0.0
        return
    down = up = 0.0
    for axis in range(slopes.shape[1]):
        slope, of = slopes[index, axis], moments[axis]
        first, last = slope * (of.low - of.centre - of.error), slope * (of.high - of.centre + of.error)
        down, up = down + min(first, last), up + max(first, last)
    error = 8 * (operations + slopes.shape[1] + 2) * UNIT * found.size
    found.low, found.high = found.low - error, found.high + error
    found.least, found.most = found.least - error, found.most + error
    if found.noise == 0:
        found.low, found.high = max(found.low, found.least + down - error), min(found.high, found.most + up + error)
    found.size = max(-found.low, found.high, -found.least, found.most, up - down)


@routine
def _deviation(found: Any, slopes: Array, moments: Array, index: int) -> float:
    """A bound on the standard deviation of all but the part in `least..most`."""
    variance = 0.0
    for axis in range(slopes.shape[1]):
        variance += slopes[index, axis] ** 2 * moments[axis].variance
    return float(math.sqrt(variance) + found.noise) * (1 + 1e-9)


@routine
def _number(step: Any, enclosures: Array, slopes: Array, sway: Array, moments: Array, index: int) -> None:
    found = enclosures[index]
    if step.kind == layout.INPUT:
        of = moments[step.a]
        found.low, found.high, found.least, found.most = of.low, of.high, of.centre - of.error, of.centre + of.error
        found.size, slopes[index, step.a] = 2 * max(-of.low, of.high), 1.0
        if of.varies:
            sway[index, step.a] = (of.high - of.low) / 8 + math.sqrt(of.variance) / 2
        return
    one, other = enclosures[step.a], enclosures[step.b]
    copied = -1
    if step.kind == layout.CHOICE and (enclosures[step.c].low == 1 or enclosures[step.c].high == 0):
        copied = step.a if enclosures[step.c].low == 1 else step.b
    elif step.kind == layout.MAX and (one.low >= other.high or other.low >= one.high):
        copied = step.a if one.low >= other.high else step.b
    if copied >= 0:
        found.low, found.high = enclosures[copied].low, enclosures[copied].high
        _add(enclosures, slopes, sway, index, copied, 1.0)
        return

    if step.kind == layout.MAX:
        # The chord over the kink, and the band beneath it.
        ahead, behind = one.high - other.low, other.high - one.low
        share = ahead / (ahead + behind) if ahead + behind < math.inf else 0.5
        _add(enclosures, slopes, sway, index, step.a, share)
        _add(enclosures, slopes, sway, index, step.b, 1 - share)
        found.most += max(share * behind, (1 - share) * ahead)
        found.low, found.high, found.size = max(one.low, other.low), max(one.high, other.high), one.size + other.size
    elif step.kind == layout.PRODUCT:
        if not one.size + other.size < math.inf:
            found.low, found.high, found.size = -math.inf, math.inf, math.inf
            blame(sway, index, step.a, 1e100)
            blame(sway, index, step.b, 1e100)
        else:
            # The tangent at the ranges' middles, which leaves at most the product of their radii.
            ends = one.low * other.low, one.low * other.high, one.high * other.low, one.high * other.high
            here, there = (one.low + one.high) / 2, (other.low + other.high) / 2
            rest = (one.high - one.low) * (other.high - other.low) / 4
            _add(enclosures, slopes, sway, index, step.a, there)
            _add(enclosures, slopes, sway, index, step.b, here)
            blame(sway, index, step.a, rest / 4)
            blame(sway, index, step.b, rest / 4)
            found.least, found.most = found.least - here * there - rest, found.most - here * there + rest
            found.low, found.high, found.size = min(ends), max(ends), 4 * one.size * other.size
    elif step.kind == layout.FLOOR and np.floor(one.low) < np.floor(one.high):
        _add(enclosures, slopes, sway, index, step.a, 1.0)
        found.least, found.size = found.least - 1, found.size + 1
        found.low, found.high = np.floor(one.low), np.floor(one.high)
    elif step.kind == layout.FLOOR:
        found.low = found.high = found.least = found.most = np.floor(one.low)
        found.size = abs(found.low)
        return
    elif step.kind == layout.LOGISTIC:
        # Taylor's bound on the mean. What is left over has a deviation of at most the steepest slope times the input's.
        deviation = _deviation(one, slopes, moments, step.a)
        found.low, found.high, found.size = _logistic(one.low), _logistic(one.high), 1.0
        nearest = _logistic(min(max(one.low - (one.most - one.least), 0.0), one.high + (one.most - one.least)))
        slope = nearest * (1 - nearest) + 1e-15 if one.size < math.inf else 0.25
        doubt = min(_BEND, slope / 2) * deviation * deviation + slope * (one.most - one.least) / 2
        middle = _logistic((one.least + one.most) / 2)
        found.least, found.most = middle - doubt, middle + doubt
        found.noise = slope * deviation
        if not found.most - found.least < found.high - found.low:
            found.least, found.most, found.noise = found.low, found.high, 0.0
        blame(sway, index, step.a, (found.high - found.low) / 4)
    else:
        if step.kind == layout.INVERSE:
            spans = one.low <= 0 <= one.high
            low, high = (-math.inf, math.inf) if spans else (1 / one.high, 1 / one.low)
            blame(sway, index, step.a, min(high - low, 1e100) / 4)
        else:
            low, high = min(one.low, other.low), max(one.high, other.high)
            blame(sway, index, step.a, min(one.high - one.low, 1e100) / 8)
            blame(sway, index, step.b, min(other.high - other.low, 1e100) / 8)
            blame(sway, index, step.c, min(high - low, 1e100) / 2)
        found.low, found.high, found.least, found.most, found.size = low, high, low, high, max(-low, high)
        if step.kind == layout.CHOICE:
            return
    _finish(found, slopes, moments, index, 1)


@routine
def is_open(formula: Any) -> bool:
    return bool(formula.low < 1 and formula.high > 0)


@routine
def _logistic(value: float) -> float:
    return 1 / (1 + math.exp(-value))


@routine
def _tail(deviation: float, lead: float, room: float) -> float:
    """The most chance of falling `lead` below the mean, with `room` above it, by Cantelli and by Markov."""
    if not lead > 0:
        return 1.0
    chance = 1 / (1 + (lead / deviation) ** 2)
    return min(chance, max(room, 0.0) / (max(room, 0.0) + lead)) if room < math.inf else chance


@routine
def _formula(step: Any, enclosures: Array, slopes: Array, sway: Array, moments: Array, index: int) -> None:
    found, one, other = enclosures[index], enclosures[step.a], enclosures[step.b]
    if step.kind == layout.POSITIVE:
        if one.low > 0 or one.high <= 0:
            found.low = found.high = 1.0 if one.low > 0 else 0.0
            return
        deviation = _deviation(one, slopes, moments, step.a)
        low = 1 - _tail(deviation, one.least, one.high - one.least)
        high = _tail(deviation, -one.most, one.most - one.low)
        blame(sway, index, step.a, high - low)
    else:
        sure, surely = one.low == 1 or one.high == 0, other.low == 1 or other.high == 0
        if step.kind == layout.NOT:
            low, high = 1 - one.high, 1 - one.low
        elif step.kind == layout.DIFFER:
            low = max(one.low - other.high, other.low - one.high, 0.0)
            high = min(one.high + other.high, 2 - one.low - other.low, 1.0)
        elif step.c:
            low, high = one.low * other.low, one.high * other.high
        else:
            low, high = max(one.low + other.low - 1, 0.0), min(one.high, other.high)
        if (sure and surely) or (step.kind == layout.AND and min(one.high, other.high) == 0):
            found.low, found.high = low, high
            return
        for axis in range(sway.shape[1]):
            sway[index, axis] = max(sway[step.a, axis], sway[step.b, axis])
    found.low, found.high = min(low, 1 - RARE), max(high, RARE)
