"""The worlds of a box that satisfy the goal, whatever they cost."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import islice

from cfcheck.formula.arrays import Floats
from cfcheck.model.space import Block
from cfcheck.runtime import tuning
from cfcheck.search.grid import candidates
from cfcheck.search.guesses import guess
from cfcheck.search.milp.cases import cases
from cfcheck.search.milp.formulation import Formulation
from cfcheck.search.milp.tree import Tree
from cfcheck.search.moves import Moves
from cfcheck.search.widening import Ties, lines


def some_world(moves: Moves) -> Floats | None:
    if not moves.problem.real and moves.size() <= tuning.MILP_LISTED_FOR_ONE:
        rows = candidates(moves).rows()
        return next(iter(rows[moves.holds(rows)]), None)
    if (world := guess(moves, tuning.MILP_GUESSES)) is not None:
        return world
    # The cases take turns, so that a hard proof does not hide another's easy witness.
    searches = deque(Tree(Formulation(case, costed=False), None).visits([]) for case in cases(moves))
    while searches:
        visited = list(islice(searches[0], 1))
        if not visited:
            searches.popleft()
        elif visited[0] is not None:
            return visited[0]
        searches.rotate(-1)
    return None


def every_world(moves: Moves, cost: Fraction) -> Iterator[Block]:
    """All of them, given that they have this cost."""
    if moves.size() > tuning.MILP_LISTED_FOR_ALL:
        yield from widened(moves, cost, Tree(Formulation(moves, costed=False), None).worlds)
        return
    for rows in candidates(moves).batches():
        yield from lines(rows[moves.holds(rows)])


def widened(moves: Moves, cost: Fraction, worlds: Callable[[list[Block]], Iterator[Floats]]) -> Iterator[Block]:
    """Blocks of ties, from a search that skips the blocks in a growing list."""
    known: list[Block] = []
    others = worlds(known)

    def outside(blocks: list[Block]) -> Floats | None:
        known[:] = blocks
        return next(others, None)

    return Ties(moves, cost, outside, None).blocks(outside([]))
