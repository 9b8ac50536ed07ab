"""95% confidence intervals, which take the rows for a random sample of a wider population."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class ConfidenceInterval:
    value: float
    low: float
    high: float


def rate(share: float, size: float) -> ConfidenceInterval:
    """Wilson's score interval, which stays sound near 0 and 1."""
    prior = _Z**2 / size
    centre, half = share + prior / 2, math.sqrt(prior * share * (1 - share) + prior**2 / 4)
    low, high = ((centre + sign * half) / (1 + prior) for sign in (-1, 1))
    return ConfidenceInterval(share, low if share > 0 else 0.0, high if share < 1 else 1.0)


def ratio(top: ConfidenceInterval, bottom: ConfidenceInterval) -> ConfidenceInterval | None:
    """Of two independent rates, from their own intervals on the log scale (Zou and Donner's MOVER)."""
    if not bottom.value:
        return None
    if not top.value:
        return ConfidenceInterval(0.0, 0.0, top.high / bottom.low)
    down = math.hypot(math.log(top.value / top.low), math.log(bottom.high / bottom.value))
    up = math.hypot(math.log(top.high / top.value), math.log(bottom.value / bottom.low))
    value = top.value / bottom.value
    return ConfidenceInterval(value, value * math.exp(-down), value * math.exp(up))
