"""A score as a function of the one sum that it rises with, sampled so that a gap in scores bounds a gap in sums."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cfcheck.classifiers.heads import Link
from cfcheck.formula.arrays import Floats, Index
from cfcheck.runtime import rounding, tuning

_ROUNDS = 4


class Curve(NamedTuple):
    sums: Floats
    score: Callable[[Floats], Floats]
    scores: Floats
    fuzz: float

    @classmethod
    def of(cls, sums: Floats, score: Callable[[Floats], Floats], fuzz: float) -> Curve:
        with np.errstate(all="ignore"):
            return cls(sums, score, np.maximum.accumulate(score(sums)), fuzz)

    def between(self, low: float, high: float) -> Curve:
        """Evenly spaced samples of this part."""
        return Curve.of(np.linspace(low, high, tuning.CURVE_SAMPLES), self.score, self.fuzz)

    def passing(self, other: Curve, gap: float) -> Index:
        """For each stretch between two of the other's samples, the first of ours that may be `gap` above it there."""
        least, fuzz = other.scores[:-1], self.fuzz + other.fuzz
        return self.scores.searchsorted(least + gap - fuzz - rounding.SUM * (np.abs(least) + abs(gap)))

    def least_lead(self, other: Curve, gap: float) -> float:
        """A bound on how far our sum must be above the other's for our score to be `gap` above its score.

        Each round samples afresh where the least may lie, since an extreme is bracketed no closer than this bound.
        """
        ours, elsewhere, past = self, math.inf, math.inf
        for _ in range(_ROUNDS):
            passing = ours.passing(other, gap)
            # Our sum has to be beyond the last sample whose score does not pass.
            ends = np.concatenate([ours.sums[:1], ours.sums[:-1], [past]])
            leads = ends[passing] - other.sums[1:]
            bound = min(elsewhere, float(leads.min()))
            reached = np.append(ours.sums, math.inf)[passing]
            near = np.flatnonzero((leads <= (reached - other.sums[:-1]).min()) & (reached < math.inf))
            if not len(near):
                break
            first, last = near[0], near[-1]
            elsewhere = min(elsewhere, leads[:first].min(initial=math.inf), leads[last + 1 :].min(initial=math.inf))
            past = reached[last]
            ours, other = ours.between(ends[passing[first]], past), other.between(*other.sums[[first, last + 1]])
        return bound


def sampled(head: Link, label: int | None, low: float, high: float) -> Curve:
    """The samples span the sums from `low` to `high`, and lie closest where the score changes most."""
    direction = head.direction(label)
    assert direction is not None

    def score(sums: Floats) -> Floats:
        raw = sums[:, None] * direction.weights
        return head.decide(raw) if label is None else head.scores(raw)[:, label]

    with np.errstate(all="ignore"):
        even = np.linspace(low - 2 * direction.slack, high + 2 * direction.slack, tuning.CURVE_SAMPLES)
        rough = Curve.of(even, score, head.fuzz).scores
        steep = np.interp(np.linspace(rough[0], rough[-1], len(even)), rough, even)
    return Curve.of(np.union1d(even, steep), score, head.fuzz)
