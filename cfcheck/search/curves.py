"""A score as a function of the one sum that it rises with, sampled so that a gap in scores bounds a gap in sums."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cfcheck.classifiers.heads import Link
from cfcheck.formula.arrays import Floats, Index
from cfcheck.runtime import rounding, tuning


class Curve(NamedTuple):
    sums: Floats
    scores: Floats
    fuzz: float

    def passing(self, other: Curve, gap: float) -> Index:
        """For each stretch between two of the other's samples, the first of ours that may be `gap` above it there."""
        least, fuzz = other.scores[:-1], self.fuzz + other.fuzz
        return self.scores.searchsorted(least + gap - fuzz - rounding.SUM * (np.abs(least) + abs(gap)))


def sampled(head: Link, label: int | None, low: float, high: float) -> Curve:
    """The samples span the sums from `low` to `high`, and lie closest where the score changes most."""
    direction = head.direction(label)
    assert direction is not None

    def scores(sums: Floats) -> Floats:
        raw = sums[:, None] * direction.weights
        return np.maximum.accumulate(head.decide(raw) if label is None else head.scores(raw)[:, label])

    with np.errstate(all="ignore"):
        even = np.linspace(low - 2 * direction.slack, high + 2 * direction.slack, tuning.CURVE_SAMPLES)
        rough = scores(even)
        sums = np.union1d(even, np.interp(np.linspace(rough[0], rough[-1], len(even)), rough, even))
        return Curve(sums, scores(sums), head.fuzz)
