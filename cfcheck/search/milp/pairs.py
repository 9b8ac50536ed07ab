"""What ties together one network at two inputs.

A ReLU's outputs differ by no more than its sums do, and in the same direction (ReluDiff: Paulsen et al., ICSE 2020). As
rows of the program this is tightened by every split.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cfcheck.classifiers.forms import Halfspace
from cfcheck.classifiers.heads import Link, Regression
from cfcheck.formula.arrays import Floats
from cfcheck.runtime import rounding
from cfcheck.search.curves import Curve, sampled
from cfcheck.search.milp.algebra import beyond_a_program
from cfcheck.search.milp.networks import Use
from cfcheck.search.milp.program import Linear, MixedProgram
from cfcheck.search.milp.relaxation import Relaxation

# The slopes of the lines around a gap between two probabilities.
_SLOPES = (1.0, 0.8, 1.25, 0.5, 2.0, 0.2, 5.0)


def bound_differences(program: MixedProgram, ours: Use, theirs: Use) -> None:
    """Add, for each ReLU, the hull of how its two outputs can differ."""
    low, high = _first_differences(program, ours, theirs)
    for one, other, (weights, _) in zip(ours.layers, theirs.layers, ours.model.layers, strict=True):
        before, after = one.before - other.before, one.after - other.after
        allowance = rounding.LINEAR_ROW * before.size
        low = np.maximum(low, one.low - other.high) - allowance
        high = np.minimum(high, one.high - other.low) + allowance
        on, off = (one.low >= 0) & (other.low >= 0), (one.high <= 0) & (other.high <= 0)
        least, most = np.minimum(low, 0), np.maximum(high, 0)
        for unit in np.flatnonzero(~on & ~off & (least < most)).tolist():
            down, up = float(least[unit]), float(most[unit])
            program.bound(after[unit] - (before[unit] - Linear.of(down)) * (up / (up - down)), high=0)
            program.bound(after[unit] - (Linear.of(up) - before[unit]) * (down / (up - down)), low=0)
        least = np.maximum(np.where(on, low, least), one.low.clip(0) - other.high.clip(0))
        most = np.minimum(np.where(on, high, most), one.high.clip(0) - other.low.clip(0))
        middle, radius = (least + most) / 2 @ weights, (most - least) / 2 @ np.abs(weights)
        low, high = middle - radius, middle + radius


def _first_differences(program: MixedProgram, ours: Use, theirs: Use) -> tuple[Floats, Floats]:
    """Bounds on the first layer's sums less the other's. A linear program says how far two numbers can part."""
    sums, relaxation = ours.layers[0].before - theirs.layers[0].before, None
    ends = np.zeros((2, len(sums.size)))
    for i, value in ours.inputs.items():
        if (other := theirs.inputs[i]) is value:
            continue
        piecewise = ours.model.contributions[i]
        match value, other:
            case [(_, Linear() as a)], [(_, Linear() as b)] if (a.terms or b.terms) and not len(piecewise.cuts):
                relaxation = relaxation or Relaxation(program)
                least, most = program.extent(a - b)
                least = min(max(least, relaxation.floor(a - b)), most)
                most = max(min(most, -relaxation.floor(b - a)), least)
                ends += np.sort(np.outer([least, most], piecewise.slope[0]), axis=0)
            case _:
                ends += ours.extents(ours.share(i) - theirs.share(i))
    return ends[0], ends[1]


class ComparedScore(NamedTuple):
    """A class's probability, or with None a regressor's value."""

    use: Use
    label: int | None


def leads(ahead: ComparedScore, behind: ComparedScore, gap: float) -> Iterator[Linear]:
    """Expressions that are at least 0 wherever the first score is at least `gap` above the second."""
    (first, up), (second, down) = _rising(ahead), _rising(behind)
    heads = ahead.use.head, behind.use.head
    if all(isinstance(head, Regression) and head.curve is np.asarray for head in heads):
        yield first - second - Linear.of(gap - abs(gap) * rounding.SUM - up.slack - down.slack)
        return
    high, low = _curve(ahead, up), _curve(behind, down)
    passing = high.passing(low, gap)
    if not (possible := passing < len(high.sums)).any():
        yield Linear.of(-1)
        return
    # The first sum has to be beyond the last sample whose score does not pass.
    needs, reaches = high.sums[(passing[possible] - 1).clip(0)] - up.slack, low.sums[1:][possible] + down.slack
    for slope in _SLOPES:
        yield first - second * slope - Linear.of(float((needs - slope * reaches).min()))
    yield first - Linear.of(float(needs.min()))
    yield Linear.of(float(reaches.max())) - second


def _rising(side: ComparedScore) -> tuple[Linear, Halfspace]:
    direction = side.use.head.direction(side.label)
    if direction is None or not isinstance(side.use.head, Link) or not math.isfinite(direction.slack):
        raise beyond_a_program("a gap between these scores")
    return side.use.raw(direction.weights), direction


def _curve(side: ComparedScore, direction: Halfspace) -> Curve:
    use = side.use
    assert isinstance(use.head, Link)
    [low], [high] = use.extents(use.outputs.through(direction.weights[:, None]))
    if not np.isfinite((curve := sampled(use.head, side.label, low, high)).scores).all():
        raise beyond_a_program("a gap between scores that can overflow")
    return curve
