"""Costs in floats, laid out so that all pairs can be scanned without being held. They only propose arcs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from cfcheck.closeness.transport.costs import SeparableCosts
from cfcheck.closeness.transport.kernels import scan
from cfcheck.closeness.transport.proposal import CEILING, Arcs
from cfcheck.formula.arrays import Floats, Index
from cfcheck.runtime import clock
from cfcheck.runtime.errors import TooLarge
from cfcheck.runtime.limits import TIED_PAIRS

# The largest cost is scaled to `CEILING`, so a float cost is well within 1 of the true one. A scan up to this far above
# a limit then misses no arc that is truly within it.
MARGIN = 4
_LEAF = 64


@dataclass(frozen=True, eq=False)
class FloatCosts:
    """A feature's cost is the difference of coordinates, squared if `power` is 2, and at most `caps[f]`.

    Missing and special values have negative coordinates, and `flats[f]` stands for a change to or from one.
    """

    sources: Floats
    targets: Floats
    caps: Floats
    flats: Floats
    power: float

    @classmethod
    def of(cls, costs: SeparableCosts) -> tuple[FloatCosts, Index, Index]:
        """The costs with neighbours side by side, and the source and the target at each of its places."""
        exponent = costs.ground.exponent

        def length(cost: int) -> float:
            return float((min(cost, costs.ceiling) * CEILING / costs.ceiling) ** (1 / exponent))

        points = np.empty((sum(costs.shape), len(costs.axes)))
        for f, axis in enumerate(costs.axes):
            if axis.rate is None:
                points[:, f] = axis.values * 2 * length(axis.flat)
            else:
                spread = axis.values / max(axis.span, 1) * length(axis.rate * axis.span**exponent)
                points[:, f] = np.where(axis.values < 0, axis.values * math.sqrt(CEILING), spread)
        flats = np.array([length(axis.flat) for axis in costs.axes])
        caps = np.where([axis.rate is None for axis in costs.axes], flats**exponent, np.inf)
        sources, targets = np.split(points, [costs.shape[0]])
        rows, columns = (_kd_order(side, caps ** (1 / exponent)) for side in (sources, targets))
        return cls(sources[rows], targets[columns], caps, flats, float(costs.ground.power)), rows, columns

    def reversed(self) -> FloatCosts:
        return replace(self, sources=self.targets, targets=self.sources)

    def rounded(self, arcs: Index) -> Arcs:
        """These arcs, with their costs to the nearest whole number."""
        source, target = np.divmod(arcs, len(self.targets))
        total = np.zeros(len(source))
        for f, (cap, flat) in enumerate(zip(self.caps, self.flats, strict=True)):
            old, new = self.sources[:, f].take(source), self.targets[:, f].take(target)
            gap = np.where(np.minimum(old, new) < 0, flat * (old != new), np.abs(old - new))
            gap = np.minimum(gap * gap if self.power == 2 else gap, cap)
            total = np.maximum(total, gap) if self.power == math.inf else total + gap
        return source, target, np.rint(total)

    def under(self, limits: Floats, duals: Floats, keep: int = 0) -> tuple[Index, Index, Floats]:
        """The arcs whose cost less their target's dual is under their source's limit, and those values.

        With `keep`, only so many of the lowest for each source.
        """
        spare = -len(self.targets) % _LEAF
        leaves = np.pad(self.targets, ((0, spare), (0, 0)), mode="edge").reshape(-1, _LEAF, len(self.caps))
        low, high = leaves.min(axis=1).T.copy(), leaves.max(axis=1).T.copy()
        high[low < 0], low[low < 0] = np.inf, -np.inf
        padded = np.pad(duals, (0, spare), constant_values=-np.inf).reshape(-1, _LEAF)
        others = (leaves.transpose(0, 2, 1).copy(), low, high, padded, padded.max(axis=1))
        room = max(2**18, 2 * padded.size)
        found, values = np.empty((2, room), dtype=np.intp), np.empty(room)
        parts, start, total, batch = [], 0, 0, 2**27 // leaves.size + 1
        while start < len(self.sources):
            clock.check()
            some = slice(start, start + batch)
            done, filled = scan(
                self.sources[some], limits[some], *others, self.caps, self.flats, self.power, keep, found, values
            )
            parts.append((found[0, :filled] + start, found[1, :filled].copy(), values[:filled].copy()))
            start, total = start + done, total + filled
            if not keep and total > TIED_PAIRS:
                raise TooLarge(f"more than {TIED_PAIRS:,} pairs of worlds tie under this cost")
        source, target, value = map(np.concatenate, zip(*parts, strict=True))
        return source, target, value

    def lowest(self, duals: Floats) -> Floats:
        """For each source, the least cost less the target's dual."""
        return self.under(np.full(len(self.sources), np.inf), duals, 1)[2]


def nearly_cheapest(costs: SeparableCosts) -> tuple[Index, Index]:
    """For each source, in order, a few targets that include all those that cost least."""
    floats, rows, columns = FloatCosts.of(costs)
    duals = np.zeros(len(columns))
    source, target, _ = floats.under(floats.lowest(duals) + MARGIN, duals)
    order = np.lexsort((columns[target], rows[source]))
    return rows[source[order]], columns[target[order]]


def _kd_order(points: Floats, widest: Floats) -> Index:
    """The order of a k-d tree's leaves: each run of 2^k points is halved along its widest feature."""
    order = np.arange(len(points))
    for level in range((len(points) - 1).bit_length(), 1, -1):
        clock.check()
        starts, run, sorted_points = np.arange(0, len(points), 2**level), np.arange(len(points)) >> level, points[order]
        means = np.add.reduceat(sorted_points, starts) / np.bincount(run)[:, None]
        spread = np.add.reduceat(np.minimum(np.abs(sorted_points - means[run]), widest / 2) ** 2, starts)
        order = order[np.lexsort((points[order, spread.argmax(axis=1)[run]], run))]
    return order
