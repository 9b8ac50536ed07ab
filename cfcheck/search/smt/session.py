"""A problem's encoding, and the questions that are put to it from one origin."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from cfcheck.classifiers.forms import Network
from cfcheck.formula.arrays import Floats
from cfcheck.formula.terms import Predict
from cfcheck.model.space import Block
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import Declined, InputError, Undecided
from cfcheck.search.cost import Norm
from cfcheck.search.moves import Moves, features_read, models_read, terms_of
from cfcheck.search.smt.algebra import Real, Symbolic, constant
from cfcheck.search.smt.encoder import Encoder
from cfcheck.search.smt.script import TRUE, Script, negated, numeral
from cfcheck.search.smt.slots import RealSlot, Slot
from cfcheck.search.widening import choice


class SolverSession:
    """What is the same from every origin is encoded once. The rest is redone by `ask`, with the origin's
    values as literals, which keeps a term such as `x / old(x)` linear."""

    def __init__(self, moves: Moves, nullable: frozenset[int], loose: frozenset[int]) -> None:
        self.moves, self.nullable, self.loose = moves, nullable, loose
        problem = moves.problem
        self._script = Script()
        self._slots: dict[int, Slot | RealSlot] = {
            i: RealSlot(self._script, i in nullable)
            if i in problem.real
            else Slot(self._script, problem.features[i].domain, i in nullable, i in loose)
            for i in features_read(problem)
        }
        values = {index: slot.value for index, slot in self._slots.items()}
        self._encoder = Encoder(self._script, values, lambda term: self.moves.at_origin(term))
        for term in terms_of(problem):
            self._encoder.encode_lasting_parts(term)
        self._corrections = 0
        self._has_network = any(isinstance(model, Network) for model in models_read(problem))
        self._lasting_names = self._script.names
        self._squares: dict[int, tuple[str, str]] = {}

    @property
    def spent_names(self) -> int:
        """Z3's parser remembers the names of closed scopes."""
        return self._script.names - self._lasting_names

    def ask(self, moves: Moves) -> None:
        self._script.reopen()
        self.moves, self._squares, self._corrections = moves, {}, 0
        for index, slot in self._slots.items():
            slot.restrict(moves, index)

    def solution(
        self, limit: Fraction | None = None, strictly: bool = False, outside: Sequence[Block] = ()
    ) -> Floats | None:
        """A world that satisfies the goal, costs at most `limit` (or strictly less), and is in no block."""
        script, moves = self._script, self.moves
        conditions = [self._encoder.truth(moves.problem.goal), TRUE if limit is None else self._cheap(limit, strictly)]
        conditions.append(script.all_of(negated(self._inside(block)) for block in outside))
        while script.satisfiable(conditions):
            world = self._world()
            if not moves.holds(world[None, :])[0]:
                if limit is None and (near := self._beside(world)) is not None:
                    return near
                self._correct(world)
                self._corrections += 1
                hopeless = self._encoder.predictions.blind or (moves.problem.real and self._has_network)
                most = tuning.SMT_BLIND_CORRECTIONS if hopeless else tuning.SMT_CORRECTIONS
                # Ties are listed after an engine has answered, when no other can take over.
                if not outside and self._corrections > most:
                    raise Declined(
                        "this model can only be asked about one input at a time here, and there are too many"
                    )
            elif limit is None or (cost := moves.cost(world)) < limit or (cost == limit and not strictly):
                return world
            elif self._squares:
                self._add_tangents(world)
            else:
                self._correct(world)
        return None

    def exception(self, block: Block, limit: Fraction) -> Floats | None:
        """A world of the block that misses the goal, or that a metric puts beyond `limit`."""
        script, moves = self._script, self.moves
        metric = moves.problem.power is None
        tie = script.all_of([self._encoder.truth(moves.problem.goal), self._cheap(limit, False) if metric else TRUE])
        while script.satisfiable([negated(tie), self._inside(block)]):
            rows = self._world()[None, :]
            if not moves.holds(rows)[0] or (metric and not moves.within(rows, limit)[0]):
                return np.asarray(rows[0])
            self._correct(rows[0])
        return None

    def _inside(self, block: Block) -> str:
        script = self._script
        return script.once(block, lambda: script.all_of(s.among(choice(block, i)) for i, s in self._slots.items()))

    def _world(self) -> Floats:
        world = self.moves.origin.copy()
        for index, slot in self._slots.items():
            world[index] = slot.read(float(world[index]))
        return world

    def _beside(self, world: Floats) -> Floats | None:
        """Z3 likes a boundary, whose nearest float may be on the wrong side. This tries the floats around it."""
        real = [index for index in self.moves.problem.real if world[index] != self.moves.origin[index]]
        if not real:
            return None
        rows = world[None, :].repeat(tuning.SMT_NUDGES, axis=0)
        nudges = np.random.default_rng(0).integers(-2, 3, (len(rows), len(real)))
        rows[:, real] += np.spacing(rows[:, real]) * nudges
        for index in real:
            rows[:, index] = rows[:, index].clip(*self.moves.interval(index))
        return next(iter(rows[self.moves.holds(rows)]), None)

    def _correct(self, world: Floats) -> None:
        problem = self.moves.problem
        frame = problem.frame(self.moves.origin, world[None, :])

        def inputs_of(term: Predict) -> Floats | None:
            try:
                inputs = problem.judge.matrix(term.inputs, frame)
                problem.judge.values(term, frame)
            except InputError:
                return None  # the goal has been read here, so a guard keeps this prediction from mattering
            return inputs

        if not self._encoder.predictions.correct(inputs_of):
            if problem.real:
                raise Declined("the worlds that Z3 found have numbers that no float holds")
            raise Undecided("Z3's answer failed its replay, which is a bug in cfcheck")

    def _cheap(self, limit: Fraction, strictly: bool) -> str:
        costs = self._script.once("costs", self._costs)
        relation = "<" if strictly else "<="
        for cost in costs:
            self._encoder.predictions.compared(cost, constant(limit))
        return self._script.all_of(self._encoder.algebra.compare(relation, cost, constant(limit)) for cost in costs)

    def _costs(self) -> list[Symbolic]:
        """Values that can all be kept within a limit where the cost is within it."""
        cost, algebra = self.moves.problem.cost, self._encoder.algebra
        assert cost is not None
        if cost.power is None:
            return [self._encoder.value(cost.term)]
        norm = self.moves.problem.norm
        shares = [constant(0), *(self._share(norm, index) for index in self._slots if norm.weights[index])]
        return shares if cost.power == math.inf else [Real(self._script.total(algebra.real(s).text for s in shares))]

    def _share(self, norm: Norm, index: int) -> Symbolic:
        """One feature's part of the cost. A square is bounded from below by tangents, added as needed."""
        script = self._script
        gap = self._encoder.value(norm.gap_term(norm.features[index]))
        if isinstance(gap, dict):
            return {g * g if norm.power == 2 else g: case for g, case in gap.items() if g is not None}
        script.require(f"(>= {gap.text} 0.0)")
        if norm.power != 2:
            return Real(gap.text)
        square = script.fresh("Real")
        self._squares[index] = gap.text, square
        script.require(f"(>= {square} 0.0)")
        return Real(square)

    def _add_tangents(self, world: Floats) -> None:
        for index, (gap, square) in self._squares.items():
            if at := self.moves.gap(index, float(world[index])):
                self._script.require(f"(>= {square} (- (* {numeral(2 * at)} {gap}) {numeral(at * at)}))")
