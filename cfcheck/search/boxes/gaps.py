"""How far apart two sums of trees must be for their scores to differ by a given gap."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from cfcheck.classifiers.forms import Halfspace, TreeEnsemble
from cfcheck.classifiers.heads import Link, Regression
from cfcheck.runtime import rounding
from cfcheck.search.curves import Curve, sampled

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
    high, low = (_curve(model, label) for model, label, _ in (ahead, behind))
    return high.least_lead(low, gap) - allowance


@lru_cache(maxsize=16)
def _curve(model: TreeEnsemble, label: int | None) -> Curve:
    head, trees = model.head, model.trees
    direction = head.direction(label)
    assert isinstance(head, Link) and direction is not None
    shares, base = np.where(trees.column < 0, trees.value @ direction.weights, np.nan), direction.weights @ trees.base
    return sampled(head, label, *(base + pick.reduceat(shares, trees.roots).sum() for pick in (np.fmin, np.fmax)))
