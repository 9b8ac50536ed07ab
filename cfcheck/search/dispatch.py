"""Which engine answers a question: each in turn, until one takes it."""

from __future__ import annotations

import contextlib
import importlib
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from cfcheck.classifiers.forms import Classifier
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, Mask
from cfcheck.formula.domains import is_possible
from cfcheck.formula.rewrite import fault, simplify, subterms
from cfcheck.formula.terms import FALSE, And, Compare, Const, Predict, Term, Trait, Var, number
from cfcheck.runtime import clock, trace, tuning
from cfcheck.runtime.errors import Declined, Undecided
from cfcheck.runtime.trace import REFUTED, Refuted
from cfcheck.search.cost import Cost
from cfcheck.search.engines import ENGINES
from cfcheck.search.moves import Moves, features_read
from cfcheck.search.protocol import Bounds, Optimum, Problem, Search
from cfcheck.search.refusals import refusal

Answer = TypeVar("Answer")
_BEFORE_SMT = [name for name in ENGINES if name != "smt"]


class Engines:
    """The engines for one problem, each prepared when it is first needed.

    `over_reals` makes the same problem with its real features free to leave their steps, if it has any.
    """

    def __init__(self, problem: Problem, over_reals: Callable[[], Problem] | None = None) -> None:
        self.problem, self._over_reals = problem, over_reals
        self._prepared: dict[str, Search | str] = {}
        self._refusing: dict[frozenset[int], Engines | None] = {}
        self._log_sizes = np.log([float(feature.domain.size) for feature in problem.features])
        self._few = math.log(1e-9 + (tuning.GRID_WITH_A_MODEL if problem.goal.has(Trait.TRAINED) else tuning.GRID))

    def require_no_fault(self, origin: Floats, bounds: Bounds, *, on_steps: bool = False) -> None:
        """Raise the error if the goal or a metric is one within the bounds. Engines then never meet such a world."""
        self._require_none(self._faults, origin, bounds, None, on_steps)

    def leaves_steps(self, bounds: Bounds) -> bool:
        """Whether some world within the bounds lies between the steps."""
        return self._over_reals is not None and bool(bounds.movable @ self._real)

    def cheapest(self, origin: Floats, bounds: Bounds, budget: Fraction | None) -> Optimum | None:
        """The cheapest worlds on the steps."""
        optimum = self._first(lambda search: search.cheapest(origin, bounds, budget), self._order(bounds), priced=True)
        if optimum is None:
            self._require_none(self._refusals(origin), origin, bounds, budget, True)
        return optimum

    def find(self, origin: Floats, bounds: Bounds, budget: Fraction | None = None) -> Floats | None:
        """Any world, on the steps or between them, that costs no more than the budget."""
        if (world := self._find(origin, bounds, budget, False)) is None:
            self._require_none(self._refusals(origin), origin, bounds, budget, False)
        return world

    def _find(self, origin: Floats, bounds: Bounds, budget: Fraction | None, on_steps: bool) -> Floats | None:
        def ask(engines: Engines, names: Iterable[str]) -> Floats | None:
            if budget is None:
                return engines._first(lambda search: search.find(origin, bounds), names)
            return engines._first(lambda search: search.within(origin, bounds, budget), names, priced=True)

        if on_steps or not self.leaves_steps(bounds):
            return ask(self, self._order(bounds))
        # The others soon say when they cannot cover the real numbers, but Z3 does not give up.
        with contextlib.suppress(Declined):
            return ask(self._dense, _BEFORE_SMT)
        # The steps cannot prove that there is no world, but they are where one is easiest to find.
        with contextlib.suppress(Declined):
            if (world := ask(self, self._order(bounds))) is not None:
                return world
        try:
            return ask(self._dense, ["smt"])
        except Declined as error:
            names = ", ".join(f"`{self.problem.features[index].name}`" for index in np.flatnonzero(self._real)[:3])
            raise Declined(
                f"this could not be decided for every real value of {names}: {error.reason}. "
                "To ask about the steps alone, declare a range without `real`"
            ) from None

    def _require_none(
        self, errors: Engines | None, origin: Floats, bounds: Bounds, budget: Fraction | None, on_steps: bool
    ) -> None:
        """If these engines find a world, the evaluator raises its error there."""
        if errors is None:
            return
        try:
            with trace.aside():
                world = errors._find(origin, bounds, budget, on_steps)
        except Undecided as error:
            error.partial = None  # What was proved about the errors says nothing about the goal.
            raise
        if world is not None:
            self.problem.holds(origin, world[None, :])
            Moves(self.problem, origin, bounds).cost(world)
            raise AssertionError("a search returned a world at which there is no error")

    @cached_property
    def _faults(self) -> Engines | None:
        return self._about(_fault, None)

    def _refusals(self, origin: Floats) -> Engines | None:
        if not self._guarded:
            return None
        strays = frozenset(f.index for f in self._guarded if not is_possible(f.domain, float(origin[f.index])))
        if (strays := strays | self.problem.missable) not in self._refusing:
            self._refusing[strays] = self._about(lambda problem: refusal(problem.goal, strays), self.problem.cost)
        return self._refusing[strays]

    @cached_property
    def _guarded(self) -> set[Var]:
        """The features that go into a model that rejects some inputs."""
        uses = (part for part in subterms(self.problem.goal) if isinstance(part, Predict))
        refusing = tuple(use for use in uses if isinstance(use.model, Classifier) and use.model.refused)
        return {part for part in subterms(And(refusing)) if isinstance(part, Var)}

    def _about(self, goal_of: Callable[[Problem], Term], cost: Cost | None) -> Engines | None:
        """The engines for another goal about the same worlds, unless that is plainly false."""

        def problem(engines: Engines) -> Problem:
            other = replace(engines.problem, goal=goal_of(engines.problem), cost=cost)
            return replace(other, real=other.real.intersection(features_read(other)))

        if (on_steps := problem(self)).goal is FALSE:
            return None
        return Engines(on_steps, self._over_reals and (lambda: problem(self._dense)))

    @cached_property
    def _dense(self) -> Engines:
        assert self._over_reals is not None
        return Engines(self._over_reals())

    @cached_property
    def _real(self) -> Mask:
        return np.isin(range(len(self.problem.features)), list(self._dense.problem.real))

    def _first(
        self, question: Callable[[Search], Answer | Refuted], names: Iterable[str], priced: bool = False
    ) -> Answer | None:
        """The answer of the first engine that does not decline. None means that it refuted the goal."""
        clock.check()
        # Any engine would agree about a goal that is plainly true or false.
        allowed = () if isinstance(self.problem.goal, Const) else trace.allowed()
        declined, objection = None, "no engine that is allowed can take this goal"
        for name in [name for name in names if name in allowed] if allowed else names:
            if isinstance(search := self._prepared.get(name) or self._prepare(name), str):
                objection = f"`{name}` cannot take this goal: {search}"
                trace.declined(name, search)
            elif priced and self.problem.power not in (ENGINES[name].norms or [self.problem.power]):
                objection = f"`{name}` cannot minimise this distance"
                trace.declined(name, "it cannot minimise this distance")
            else:
                try:
                    answer = trace.attempt(name, partial(question, search))
                except Declined as error:
                    declined = error
                else:
                    return None if answer is REFUTED else answer
        raise declined or Declined(objection)

    def _prepare(self, name: str) -> Search | str:
        """The engine's search, or why it declines the problem."""
        try:
            objection = ENGINES[name].objection(self.problem)
            self._prepared[name] = objection or importlib.import_module(f"cfcheck.search.{name}").prepare(self.problem)
        except Declined as error:
            self._prepared[name] = error.reason
        return self._prepared[name]

    def _order(self, bounds: Bounds) -> Iterable[str]:
        """The grid goes first if there are few candidates. But once the box search is prepared, it is quicker still."""
        may_list = isinstance(self._prepared.get("boxes", ""), str) and not trace.allowed()
        has_few = isinstance(self.problem.goal, Const) or (may_list and self._log_sizes @ bounds.movable <= self._few)
        return ["grid", *ENGINES] if has_few else ENGINES


def _fault(problem: Problem) -> Term:
    """Where the goal divides by zero or, where it holds, a metric does or is negative."""
    goal, cost = problem.goal, problem.cost
    if cost is None or cost.power is not None:
        return fault(goal)
    unfit = build.disjunction([fault(cost.term), build.negation(Compare(">=", cost.term, number(0)))])
    return simplify(build.disjunction([fault(goal), build.conjunction([goal, unfit])]))
