"""The cheapest world, from a solver that can only say whether there is one within a limit."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction

from cfcheck.formula.arrays import Floats
from cfcheck.runtime import clock
from cfcheck.runtime.errors import OutOfTime
from cfcheck.search.moves import Moves
from cfcheck.search.protocol import Bracket

# A world that costs no more than the limit, or strictly less if the flag is set.
Solver = Callable[[Fraction, bool], Floats | None]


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
