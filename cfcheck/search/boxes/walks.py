"""Runs of the kernel, slice by slice, with what it needs from Python in between."""

from __future__ import annotations

import math

from cfcheck.formula.arrays import Floats
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import Declined
from cfcheck.search.boxes.compiled.search import ASKING, DEEP, DONE, FIND, FULL, HARD, LIST, PAUSED, PROBING, STUCK, run
from cfcheck.search.boxes.compiled.state import FALSE, TRUE
from cfcheck.search.boxes.layout import Layout, deepen, equip
from cfcheck.search.protocol import Bounds


class Walk:
    """One question in the kernel. Its state goes back to the pool on `release`, to serve the next."""

    __slots__ = ("_task", "has_worked", "layout", "state")

    def __init__(self, layout: Layout, origin: Floats, bounds: Bounds) -> None:
        self.layout, self._task = layout, -1
        state = self.state = layout.take_state()
        state.origin[:], state.least[:], state.most[:] = origin, bounds.low, bounds.high

    def begin(self, task: int, budget: float) -> None:
        self._task, self.state.budget, self.state.next_probe = task, budget, tuning.BOX_PROBE_NODES
        # Such a split raises no cost, so it does not pay in a search for the cheapest world.
        self.state.splits_derived = task == FIND

    def advance(self) -> int:
        """Do a slice of the work. Says DONE, FULL when the hits need to be taken, and otherwise PAUSED."""
        state = self.state
        outcome, self._task = run(state.address, self._task), -1
        while outcome in (DEEP, HARD):
            (deepen if outcome == DEEP else equip)(state)
            outcome = run(state.address, -1)
        if outcome == DONE:
            return outcome
        if outcome == STUCK:
            if self.layout.problem.real:
                raise Declined("boxes cannot follow a slanted boundary between real numbers")
            # A derived number is within rounding of a threshold. Only the evaluator can tell, and only without splits.
            self._task, state.splits_derived = state.task, False
        clock.check()
        self.has_worked = outcome == PAUSED
        if outcome == PROBING and self._probe():
            return DONE
        if outcome == ASKING:
            self._judge()
        if state.nodes > tuning.BOX_NODES_WITHOUT_A_MODEL and not len(state.totals) and state.task != LIST:
            raise Declined("the box search gave up on a goal without a model")
        return FULL if outcome == FULL else PAUSED

    def finish(self) -> int:
        while (outcome := self.advance()) == PAUSED:
            pass
        return outcome

    def release(self) -> None:
        self.layout.idle.append(self.state)

    def _probe(self) -> bool:
        """Whether the point of the box on top of the stack is an answer, which then becomes the incumbent."""
        state = self.state
        # Ever rarer, so that a long proof loses little to them.
        state.next_probe = state.nodes + max(tuning.BOX_PROBE_NODES, state.nodes // 16)
        world = state.sides["near"][state.level, : state.features].copy()
        if state.budget < math.inf or not self.layout.problem.holds(state.origin, world[None, :])[0]:
            return False
        state.incumbent[:], state.hits = world, 1
        state.best = state.sides["price"][state.level, : state.features].sum()
        return True

    def _judge(self) -> None:
        """Settle a close call, for all the box on top of the stack."""
        problem, state = self.layout.problem, self.state
        term = self.layout.gates[state.asked].term
        assert state.asked >= 0 and term is not None
        world = state.sides["near"][state.level, : state.features]
        holds = problem.holds(state.origin, world[None, :].copy(), term)[0]
        state.verdicts[state.level, state.asked] = TRUE if holds else FALSE
        state.nodes += tuning.BOX_NODES_PER_CLOSE_CALL


class Scout:
    """Seeks any world at all, and then each time one within half of the gap to the proved bound."""

    def __init__(self, walk: Walk, budget: float) -> None:
        self._walk, self._cost = walk, math.inf
        self.world: Floats | None = None
        self._barren = 0.0
        walk.begin(FIND, budget)

    def advance(self, proved: float) -> None:
        state = self._walk.state
        if self._walk.advance() != DONE:
            return
        if state.hits:
            self._cost, self.world = state.best, state.incumbent.copy()
        else:
            self._barren = state.budget
        self._walk.begin(
            FIND, min(state.budget, self._cost) if self.world is None else (max(proved, self._barren) + self._cost) / 2
        )
