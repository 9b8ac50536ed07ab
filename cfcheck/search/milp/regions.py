"""The worlds of a box that satisfy the goal, whatever they cost."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.model.space import Block
from cfcheck.runtime import tuning
from cfcheck.search.grid import candidates
from cfcheck.search.milp.question import Question
from cfcheck.search.milp.tree import Tree
from cfcheck.search.moves import Moves
from cfcheck.search.widening import Ties, lines


def some_world(moves: Moves) -> Floats | None:
    listed = not moves.problem.real and moves.size() <= tuning.MILP_LISTED_FOR_ONE
    rows = candidates(moves.problem, moves.origin, moves.bounds).rows() if listed else _guesses(moves)
    if (holds := moves.holds(rows)).any():
        return np.asarray(rows[holds.argmax()])
    return None if listed else next(Tree(Question(moves, costed=False), None).worlds([]), None)


def every_world(moves: Moves, cost: Fraction) -> Iterator[Block]:
    """All of them, given that they have this cost."""
    if moves.size() > tuning.MILP_LISTED_FOR_ALL:
        yield from widened(moves, cost, Tree(Question(moves, costed=False), None).worlds)
        return
    for rows in candidates(moves.problem, moves.origin, moves.bounds).batches():
        yield from lines(rows[moves.holds(rows)])


def widened(moves: Moves, cost: Fraction, worlds: Callable[[list[Block]], Iterator[Floats]]) -> Iterator[Block]:
    """Blocks of ties, from a search that skips the blocks in a growing list."""
    known: list[Block] = []
    others = worlds(known)

    def outside(blocks: list[Block]) -> Floats | None:
        known[:] = blocks
        return next(others, None)

    return Ties(moves, cost, outside, None).blocks(outside([]))


def _guesses(moves: Moves) -> Floats:
    """The origin and some seeded worlds, half of whose values are extreme."""
    rows, random = moves.origin[None, :].repeat(tuning.MILP_GUESSES, axis=0), np.random.default_rng(0)
    for index in np.flatnonzero(moves.bounds.movable).tolist():
        if positions := moves.positions(index):
            drawn = np.clip(random.uniform(-0.5, 1.5, tuning.MILP_GUESSES - 1) * len(positions), 0, len(positions) - 1)
            rows[1:, index] = moves.problem.features[index].domain.at(positions[0] + np.floor(drawn))
    return rows
