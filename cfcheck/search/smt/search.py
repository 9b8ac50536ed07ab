"""Z3 behind the search protocol."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import OutOfTime
from cfcheck.runtime.trace import REFUTED, Refuted, or_refuted
from cfcheck.search.descent import descend
from cfcheck.search.moves import Moves, features_read
from cfcheck.search.protocol import Bounds, Bracket, Optimum, Problem, Search
from cfcheck.search.smt.session import SolverSession
from cfcheck.search.widening import Ties


class SmtSearch(Search):
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._read = [problem.features[index] for index in features_read(problem)]
        self._session: SolverSession | None = None

    def find(self, origin: Floats, bounds: Bounds) -> Floats | Refuted:
        return or_refuted(self._asking(Moves(self._problem, origin, bounds)).solution())

    def within(self, origin: Floats, bounds: Bounds, budget: Fraction) -> Floats | Refuted:
        return or_refuted(self._asking(Moves(self._problem, origin, bounds)).solution(budget))

    def cheapest(self, origin: Floats, bounds: Bounds, budget: Fraction | None) -> Optimum | Refuted:
        moves = Moves(self._problem, origin, bounds)
        if self._problem.power is not None and (budget or 0) >= 0 and moves.holds(origin[None, :])[0]:
            return self._optimum(moves, origin.copy())
        try:
            session = self._asking(moves)
            world = session.solution(budget)
        except OutOfTime:
            raise clock.expired(Bracket(Fraction(0), None)) from None
        return REFUTED if world is None else self._optimum(moves, descend(moves, session.solution, world))

    def _optimum(self, moves: Moves, world: Floats) -> Optimum:
        cost = moves.cost(world)

        ties = Ties(
            moves,
            cost,
            outside=lambda blocks: self._asking(moves).solution(cost, outside=blocks),
            exception=lambda block: self._asking(moves).exception(block, cost),
        )
        return Optimum(cost, world, lambda: ties.blocks(world))

    def _asking(self, moves: Moves) -> SolverSession:
        """The session, turned to this question. It is rebuilt when an origin has a new kind of odd value."""
        # An interrupted encoding leaves no session behind.
        session, self._session = self._session, None
        if session is None or session.moves is not moves:
            origin = moves.origin
            nullable = self._problem.missable.union(f.index for f in self._read if np.isnan(origin[f.index]))
            loose = frozenset(f.index for f in self._read if moves.is_off_grid(f.index))
            if session is not None:
                nullable, loose = nullable | session.nullable, loose | session.loose
                is_spent = session.spent_names > tuning.SMT_SPENT_NAMES
                if is_spent or nullable != session.nullable or loose != session.loose:
                    session = None
            session = session or SolverSession(moves, nullable, loose)
            session.ask(moves)
        self._session = session
        return session
