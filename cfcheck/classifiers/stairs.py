"""Where a weighted mean of several models' chances reaches a bound, hemmed in between two staircases.

A sum of sigmoids is no halfspace. But each chance rises along one direction, so for all the members but one we try a
few levels, and ask the last for what is lacking. The last one's slack spans a whole stair, and there `predict` decides.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np

from cfcheck.classifiers.forms import Halfspace
from cfcheck.classifiers.heads import Link
from cfcheck.formula.arrays import Floats

# The stairs per member, by the number of members. More would make too many parts.
STAIRS = {2: 64, 3: 16, 4: 6}
_LAST_LEVELS = 128
# More than rounding in float32 can add to a mean of chances.
_MARGIN = 1e-6


def at_least(heads: Sequence[Link], shares: Floats, label: int, bound: float) -> list[list[tuple[int, Halfspace]]]:
    """Parts of a region, in which each halfspace is over the outputs of the member that it comes with.

    Every part has a halfspace of every member, even one that always holds. A search may take a lone halfspace for the
    very boundary of the claim, and compare two applications of the model along it.
    """
    *others, last = np.argsort(shares, kind="stable").tolist()
    stairs, parts = STAIRS[len(heads)], []

    @cache
    def side(member: int, possible: float, sure: float) -> tuple[int, Halfspace]:
        """The member's chance is at least some level between these two."""
        direction = heads[member].direction(label)
        assert direction
        low, high = _edge(heads[member], label, possible, -1), _edge(heads[member], label, sure, 1)
        slack = (high - low) / 2 + 2.0**-50 * (abs(low) + abs(high))
        return member, Halfspace(direction.weights, (low + high) / 2, slack)

    for cell in product(range(stairs), repeat=len(others)):
        lacking = bound - float(shares[others] @ cell) / stairs
        possible = (lacking - shares[others].sum() / stairs - _MARGIN) / shares[last]
        sure = (lacking + _MARGIN) / shares[last]
        # A stair that is high enough without the last member covers those above it.
        covered = any(k and lacking + _MARGIN + shares[m] / stairs <= 0 for m, k in zip(others, cell, strict=True))
        if possible <= 1 and not covered:
            ends = math.floor(possible * _LAST_LEVELS) / _LAST_LEVELS, math.ceil(sure * _LAST_LEVELS) / _LAST_LEVELS
            parts.append(
                [*(side(m, k / stairs, k / stairs) for m, k in zip(others, cell, strict=True)), side(last, *ends)]
            )
    return parts


def _edge(head: Link, label: int, level: float, side: int) -> float:
    """Along the head's direction, below the lower edge the chance is less than the level, and above the upper not."""
    region = [[]] if level <= 0 else head.score_region(label, ">=", level)
    assert region is not None
    if region and region[0]:
        return region[0][0].bound + side * region[0][0].slack
    # An output's error is at least one rounding of it, so no output gets this far.
    far = 1 + float(head.error.max()) * 2.0**55
    return -far if region else far
