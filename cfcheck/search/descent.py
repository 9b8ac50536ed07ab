"""The cheapest world, from a solver that can only say whether there is one within a limit."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import Grid
from cfcheck.runtime import clock
from cfcheck.runtime.errors import OutOfTime
from cfcheck.search.moves import Moves
from cfcheck.search.protocol import Bracket

# A world that costs no more than the limit, or strictly less if the flag is set.
Solver = Callable[[Fraction, bool], Floats | None]

# Shares of the way from the origin, which crowd toward the far end.
_SHARES = np.concatenate([np.linspace(0, 0.9, 32), 1 - np.geomspace(0.1, 1e-5, 32)])


def descend(moves: Moves, solve: Solver, best: Floats, lower: Fraction = Fraction(0)) -> Floats:
    """Improve on a world, given that none costs less than `lower`."""
    try:
        # Halving closes in quickly, but only the question "is anything cheaper?" can end the search.
        while moves.cost(best) and (cheaper := solve(moves.cost(best), True)) is not None:
            best, middle = cheaper, (lower + moves.cost(cheaper)) / 2
            if (cheaper := solve(middle, False)) is None:
                lower = middle
            else:
                best = cheaper
    except OutOfTime:
        raise clock.expired(Bracket(lower, best)) from None
    return best


def drawn_in(moves: Moves, world: Floats) -> Floats:
    """A world that is as good under any norm, and often better: one on the straight way to this one."""
    rows = world[None, :].repeat(len(_SHARES), axis=0)
    for index in np.flatnonzero(np.abs(world - moves.origin) > 0).tolist():
        domain, positions = moves.problem.features[index].domain, moves.positions(index)
        if isinstance(domain, Grid):
            first, step = float(domain.first), float(domain.step)
            start, end = (moves.origin[index] - first) / step, round((world[index] - first) / step)
            steps = np.trunc((1 - _SHARES) * (start - end) + np.sign(start - end) / 2)
            rows[:, index] = domain.at(np.clip(end + steps, positions[0], positions[-1]))
    return min([world, *rows[moves.holds(rows)][:1]], key=moves.cost)
