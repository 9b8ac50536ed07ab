"""The compiled scan of all pairs for cheap arcs."""

from __future__ import annotations

import numpy as np

from cfcheck.formula.arrays import Floats, Index
from cfcheck.runtime.kernels import inlined, kernel


@inlined
def _joined(total: float, difference: float, cap: float, power: float) -> float:
    gap = min(difference * difference if power == 2 else abs(difference), cap)
    return max(total, gap) if power > 2 else total + gap


@kernel
def scan(
    points: Floats, limits: Floats, leaves: Floats, low: Floats, high: Floats, duals: Floats, tops: Floats,
    caps: Floats, flats: Floats, power: float, keep: int, found: Index, values: Floats,
) -> tuple[int, int]:  # fmt: skip
    """For each point, the others whose cost less their dual is under its limit: the `keep` lowest, or with 0 all.

    The others come in `leaves` (leaf, feature, slot), each with a box `low`..`high` and its largest dual in `tops`.
    Fills `found` with pairs. Returns how many points were finished before it was full, and how many pairs.
    """
    count, features, width = leaves.shape
    bounds, totals = np.empty(count), np.empty(width)
    filled = 0
    for i in range(len(points)):
        if filled + (keep or count * width) > len(values):
            return i, filled
        bounds[:] = 0
        for f in range(features):
            x, cap = points[i, f], caps[f]
            if x >= 0:
                for leaf in range(count):
                    bounds[leaf] = _joined(bounds[leaf], max(low[f, leaf] - x, x - high[f, leaf], 0.0), cap, power)
        start = 0
        for leaf in range(count):
            bounds[leaf] -= tops[leaf]
            if bounds[leaf] < bounds[start]:
                start = leaf

        limit, first = limits[i], filled
        for turn in range(count):
            leaf = start + turn if start + turn < count else start + turn - count
            if bounds[leaf] >= limit:
                continue
            totals[:] = 0
            for f in range(features):
                x, cap, flat = points[i, f], caps[f], flats[f]
                if x >= 0 and low[f, leaf] > -np.inf:
                    for k in range(width):
                        totals[k] = _joined(totals[k], x - leaves[leaf, f, k], cap, power)
                else:
                    for k in range(width):
                        y = leaves[leaf, f, k]
                        gap = x - y if x >= 0 and y >= 0 else flat if x != y else 0.0
                        totals[k] = _joined(totals[k], gap, cap, power)
            for k in range(width):
                value = totals[k] - duals[leaf, k]
                if value < limit:
                    if not keep or filled - first < keep:
                        filled += 1
                    slot = filled - 1
                    while keep and slot > first and values[slot - 1] > value:
                        values[slot], found[1, slot] = values[slot - 1], found[1, slot - 1]
                        slot -= 1
                    values[slot], found[1, slot] = value, leaf * width + k
                    if keep and filled - first == keep:
                        limit = values[filled - 1]
        for slot in range(first, filled):
            found[0, slot] = i
    return len(points), filled
