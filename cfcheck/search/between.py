"""Values of real features that lie between the steps."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from cfcheck.formula.arrays import Floats, Mask
from cfcheck.formula.domains import Grid
from cfcheck.formula.terms import Var
from cfcheck.model.space import Space
from cfcheck.runtime import limits
from cfcheck.search.cost import Cost


def finer(grid: Grid) -> Grid | None:
    """The grid with ten steps for each of its own, if floats can hold them exactly."""
    step = grid.step / 10
    refined = replace(grid, step=step, first=grid.first - (grid.first - grid.low) // step * step)
    digits = next((digits for digits in range(23) if 10**digits % refined.scaled[2] == 0), math.inf)
    return refined if max(-grid.low, grid.high, step) * 10**digits < 10**limits.GRID_DIGITS else None


@lru_cache(maxsize=256)
def refined(space: Space, cost: Cost, real: frozenset[int]) -> tuple[Space, Cost] | None:
    """The space in which these features have finer steps, and the cost there. None if no step can be finer."""
    features = tuple(
        Var(f.index, f.name, finer(f.domain) or f.domain) if f.index in real and isinstance(f.domain, Grid) else f
        for f in space.features
    )
    if features == space.features:
        return None
    return replace(space, features=features), cost.over(features)


def rounded(world: Floats, origin: Floats, features: list[Var], holds: Callable[[Floats], Mask]) -> Floats:
    """A world that will do as well, in which these features have as few digits as can be had one at a time.

    An engine stops at the first float past a threshold, which nobody wants to read.
    """
    options = {
        f.index: codes
        for f in features
        if isinstance(f.domain, Grid) and len(codes := _roundings(f.domain, world[f.index], origin[f.index]))
    }
    if not options:
        return world
    row = world.copy()
    row[list(options)] = [codes[0] for codes in options.values()]
    if holds(row[None, :])[0]:
        return row
    # A feature that must stay below another can move only after that one has.
    for index in [*options, *reversed(options)]:
        rows = world[None, :].repeat(len(options[index]), axis=0)
        rows[:, index] = options[index]
        world = next(iter(rows[holds(rows)]), world)
    return world


def _roundings(steps: Grid, code: float, own: float) -> Floats:
    """The steps on both sides of a value that has moved between them, and then ever finer ones."""
    codes: list[float] = []
    grid = None if code == own or code != code or code in steps.special else steps
    while grid is not None and not grid.contains(code):
        below = grid.between(-math.inf, code).stop
        sides = [position for position in (below, below - 1) if 0 <= position < grid.size]
        codes += grid.at(np.array(sides[::-1] if code < own else sides)).tolist()
        grid = finer(grid)
    return np.array(codes)
