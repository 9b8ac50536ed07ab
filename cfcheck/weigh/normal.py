"""The normal distribution on a grid, with exact chances."""

from __future__ import annotations

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np

from cfcheck.formula.domains import Grid
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Var
from cfcheck.weigh.circuit import Input

_UNIT = 10**12


def grid_for(mean: Fraction, deviation: Fraction) -> Grid:
    """The multiples, within four deviations, of the greatest power of ten that is at most a tenth of one."""
    step = Fraction(10) ** (len(str(deviation.numerator)) - len(str(deviation.denominator)))
    step /= 10 if step <= deviation else 100
    first, last = math.ceil((mean - 4 * deviation) / step) * step, math.floor((mean + 4 * deviation) / step) * step
    return Grid(first, last, step, first)


def discretised(variable: Var, grid: Grid, mean: Fraction, deviation: Fraction) -> Input:
    """Each step has the chance of the numbers that are nearest to it, so the ends take the tails."""

    def below(position: int) -> int:
        z = (grid.first + (position - Fraction(1, 2)) * grid.step - mean) / deviation
        # Both sides round the same tail, so a symmetric grid has exactly the stated mean.
        tail = round(math.erfc(float(min(max(z, -z), Fraction(40))) / math.sqrt(2)) / 2 * _UNIT)
        return tail if z < 0 else _UNIT - tail

    parts = np.array([high - low for low, high in pairwise([0, *map(below, range(1, grid.size)), _UNIT])])
    positions = np.flatnonzero(parts)
    return Input(variable, positions, Rationals.of(Fraction(part, _UNIT) for part in parts[positions].tolist()))
