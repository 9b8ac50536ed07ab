"""Exact facts about floating-point numbers."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cfcheck.formula.arrays import Array, Floats, Mask

LARGEST = float(np.finfo(np.float64).max)

_PARTS = 256


def below(values: Floats) -> Floats:
    return np.asarray(np.nextafter(values, -np.inf))


def above(values: Floats) -> Floats:
    return np.asarray(np.nextafter(values, np.inf))


def single(values: Array) -> Floats:
    """The values after a cast to float32."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32).astype(np.float64)


def last_single(limits: Array, *, strict: bool = False) -> Floats:
    """The largest float64 whose cast to float32 is at most each limit, or if `strict` is less than it."""
    with np.errstate(over="ignore", invalid="ignore"):
        near = limits.astype(np.float32)
        too_high = near >= limits if strict else near > limits
        inside = np.where(too_high, np.nextafter(near, np.float32(-np.inf)), near)
        outside = np.nextafter(inside, np.float32(np.inf))
        middle = (inside.astype(np.float64) + np.minimum(outside.astype(np.float64), 2.0**128)) / 2
        last = np.where(middle.astype(np.float32) == inside, middle, below(middle))
    return np.where(np.isinf(inside), inside, last)


def last_alike(test: Callable[[Floats], Mask], low: Floats, high: Floats) -> Floats:
    """For a test that changes once between `low` and `high`, the last float that it treats like `low`."""
    with np.errstate(all="ignore"):
        first = test(low)
        start, stop = _flipped(low.view(np.int64)), _flipped(high.view(np.int64))
        for _ in range(64):
            middle = (start >> 1) + (stop >> 1) + (start & stop & 1)
            alike = test(_flipped(middle).view(np.float64)) == first
            start, stop = np.where(alike, middle, start), np.where(alike, stop, middle)
    return _flipped(start).view(np.float64) + 0.0


def turning_point(test: Callable[[Floats], Mask], low: float, high: float) -> float:
    """`last_alike` for one range, which is cut in many parts at a time."""
    start, stop = _flipped(np.array([low, high]).view(np.int64)).tolist()
    with np.errstate(all="ignore"):
        while stop - start > 1:
            cuts = [*range(start, stop, max((stop - start) // _PARTS, 1)), stop]
            results = test(_flipped(np.array(cuts)).view(np.float64))
            turn = int((results != results[0]).argmax()) or len(cuts) - 1
            start, stop = cuts[turn - 1], cuts[turn]
    return float(_flipped(np.array([start])).view(np.float64)[0]) + 0.0


def _flipped(bits: Array) -> Array:
    """Turns the bits of floats into integers of the same order, and back."""
    return np.asarray(bits ^ ((bits >> 63) & (2**63 - 1)))
