"""How far apart two sums of trees must be for their scores to differ by a given gap."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from cfcheck.classifiers.forms import Halfspace, TreeEnsemble
from cfcheck.classifiers.heads import Link, Regression
from cfcheck.formula.arrays import Floats
from cfcheck.runtime import rounding, tuning

Side = tuple[TreeEnsemble, int | None, Halfspace]


def least_lead(ahead: Side, behind: Side, gap: float) -> float:
    """A bound below which the first sum, less the second, rules out that the first score is `gap` above the second.

    Each side is a model, the class whose probability is meant, and the direction along which that rises.
    """
    bases = [float(direction.weights @ model.trees.base) for model, _, direction in (ahead, behind)]
    allowance = bases[0] - bases[1] + ahead[2].slack + behind[2].slack
    heads = ahead[0].head, behind[0].head
    if all(isinstance(head, Regression) and head.curve is np.asarray for head in heads):
        return gap - abs(gap) * rounding.SUM - allowance
    slope, other = (head.slope if isinstance(head, Regression) else None for head in heads)
    if slope and slope == other:
        # Scaling rounds once more, which is less than the sums' own slack.
        return (gap - abs(gap) * rounding.SUM) / slope - allowance - ahead[2].slack - behind[2].slack
    if not all(isinstance(head, Link) for head in heads):
        return -math.inf
    (high_sums, highs), (low_sums, lows) = (_curve(model, label) for model, label, _ in (ahead, behind))
    # Between two samples the second score is at least the first one's. The first score then has to pass `needed`, which
    # takes a sum beyond the last sample that does not.
    fuzz = sum(head.fuzz for head in heads if isinstance(head, Link))
    needed = lows[:-1] + gap - fuzz - rounding.SUM * (np.abs(lows[:-1]) + abs(gap))
    beyond = np.append(high_sums[0], high_sums[:-1])
    beyond = np.append(beyond, math.inf)[highs.searchsorted(needed)]
    return float((beyond - low_sums[1:]).min()) - allowance


@lru_cache(maxsize=16)
def _curve(model: TreeEnsemble, label: int | None) -> tuple[Floats, Floats]:
    """Sums that span all that the model can reach, closest where the score changes most, with the score at each."""
    head, trees = model.head, model.trees
    direction = head.direction(label)
    assert isinstance(head, Link) and direction is not None

    def scores(sums: Floats) -> Floats:
        raw = sums[:, None] * direction.weights
        with np.errstate(all="ignore"):
            return np.maximum.accumulate(head.decide(raw) if label is None else head.scores(raw)[:, label])

    shares = np.where(trees.column < 0, trees.value @ direction.weights, np.nan)
    ends = [
        float(direction.weights @ trees.base) + pick.reduceat(shares, trees.roots).sum() for pick in (np.fmin, np.fmax)
    ]
    even = np.linspace(ends[0] - 2 * direction.slack, ends[1] + 2 * direction.slack, tuning.BOX_CURVE_SAMPLES)
    rough = scores(even)
    sums = np.union1d(even, np.interp(np.linspace(rough[0], rough[-1], len(even)), rough, even))
    return sums, scores(sums)
