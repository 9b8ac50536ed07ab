"""Exact costs within the boxes that the kernel found."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.model.space import Block
from cfcheck.search.boxes.compiled.state import State
from cfcheck.search.moves import Moves, overlap


def of_hits(state: State, moves: Moves, cost: Fraction) -> Iterator[Block]:
    """The worlds of the hits that cost exactly the least `cost`."""
    return (_block(state, hit, moves, cost) for hit in range(state.hits) if moves.cost(state.hit_worlds[hit]) == cost)


def _block(state: State, hit: int, moves: Moves, cost: Fraction) -> Block:
    world = state.hit_worlds[hit].copy()
    choices = {}
    if not state.hit_single[hit]:
        sides, starts = state.hit_sides[hit, : len(world)], state.variables["loose"]
        counts = np.add.reduceat(state.hit_open[hit], starts, dtype=np.intp)[: len(world)]
        counts += (sides["low"] <= sides["high"]) * 1 + (sides["low"] < sides["high"])
        for index in np.flatnonzero(counts > 1).tolist():
            allowance = cost if state.power == math.inf else moves.gap(index, float(world[index]))
            choices[index] = _affordable(state, hit, moves, index, allowance)
    return Block(world, choices)


def _affordable(state: State, hit: int, moves: Moves, index: int, allowance: Fraction) -> Floats:
    """The values of one side whose gap is within the allowance."""
    variable, side = state.variables[index], state.hit_sides[hit, index]
    loose = state.hit_open[hit, variable["loose"] : variable["loose_end"]]
    codes = [math.nan if value == len(loose) - 1 else float(value) for value in np.flatnonzero(loose).tolist()]
    codes = [code for code in codes if moves.gap(index, code) <= allowance]
    low, high, own = float(side["low"]), float(side["high"]), float(moves.origin[index])
    positions = overlap(moves.problem.features[index].domain.between(low, high), moves.affordable(index, allowance))
    return moves.codes(index, positions, *codes, *([own] if low <= own <= high else []))
