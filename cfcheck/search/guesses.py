"""Seeded random worlds. One may be a witness, and they are never a proof."""

from __future__ import annotations

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.model.groups import stretches
from cfcheck.runtime.errors import InputError
from cfcheck.search.moves import Moves


def guess(moves: Moves, count: int) -> Floats | None:
    """A world that satisfies the goal, if one of so many does. They range from near the origin to anywhere."""
    random = np.random.default_rng(count)
    for part in stretches(count):
        rows = _drawn(moves, part.stop - part.start, random)
        try:
            if (holds := moves.holds(rows)).any():
                return np.array(rows[holds.argmax()])
        except InputError:
            return None  # The model refuses one of them, which the search itself need never visit.
    return None


def _drawn(moves: Moves, count: int, random: np.random.Generator) -> Floats:
    rows = moves.origin[None, :].repeat(count, axis=0)
    # Each row has its own chance that a feature moves, and that a move goes all the way to an end.
    moving, overshoot = np.linspace(0, 2, count), random.choice([0, 0.5], count)
    for index in np.flatnonzero(moves.bounds.movable).tolist():
        if positions := moves.positions(index):
            drawn = np.clip(random.uniform(-overshoot, 1 + overshoot) * len(positions), 0, len(positions) - 1)
            codes = moves.problem.features[index].domain.at(positions[0] + np.floor(drawn))
            rows[:, index] = np.where(random.random(count) < moving, codes, rows[:, index])
    return rows
