"""Which engine answers a question: each in turn, until one takes it."""

from __future__ import annotations

import contextlib
import importlib
import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from cfcheck.formula import build
from cfcheck.formula.arrays import Floats
from cfcheck.formula.rewrite import fault
from cfcheck.formula.terms import Compare, Const, Term, Trait, number
from cfcheck.runtime import clock, trace, tuning
from cfcheck.runtime.errors import Declined, InputError
from cfcheck.runtime.trace import REFUTED, Refuted
from cfcheck.search.engines import ENGINES
from cfcheck.search.protocol import Bounds, Optimum, Problem, Search

Answer = TypeVar("Answer")


class Engines:
    """The engines for one problem, each prepared when it is first needed.

    `over_reals` makes the same problem with its real features free to leave their steps, if it has any.
    """

    def __init__(self, problem: Problem, over_reals: Callable[[], Problem] | None = None) -> None:
        self.problem, self._over_reals = problem, over_reals
        self._prepared: dict[str, Search | str] = {}
        self._log_sizes = np.log([float(feature.domain.size) for feature in problem.features])
        self._few = math.log(1e-9 + (tuning.GRID_WITH_A_MODEL if problem.goal.has(Trait.TRAINED) else tuning.GRID))

    @cached_property
    def fault(self) -> Term:
        """Where the goal or a metric is an error. Engines never meet such a world, since it is sought first."""
        goal, cost = self.problem.goal, self.problem.cost
        if cost is None or cost.power is not None:
            return fault(goal)
        negative = build.negation(Compare(">=", cost.term, number(0)))
        return build.disjunction(
            [fault(goal), build.conjunction([goal, build.disjunction([fault(cost.term), negative])])]
        )

    def raise_fault(self, origin: Floats, world: Floats) -> None:
        frame = self.problem.frame(origin, world[None, :])
        self.problem.judge.truth(self.problem.goal, frame)
        assert self.problem.cost is not None
        self.problem.judge.values(self.problem.cost.term, frame)
        raise InputError("a metric must not be negative or missing")

    def leaves_steps(self, bounds: Bounds) -> bool:
        """Whether some world within the bounds lies between the steps."""
        return self._over_reals is not None and bool(bounds.movable[self._real].any())

    def cheapest(self, origin: Floats, bounds: Bounds, budget: Fraction | None) -> Optimum | None:
        """The cheapest worlds on the steps."""
        return self._first(lambda search: search.cheapest(origin, bounds, budget), self._order(bounds), priced=True)

    def find(
        self, origin: Floats, bounds: Bounds, budget: Fraction | None = None, *, on_steps: bool = False
    ) -> Floats | None:
        """Any world, on the steps or between them, that costs no more than the budget."""

        def ask(engines: Engines, names: Iterable[str]) -> Floats | None:
            if budget is None:
                return engines._first(lambda search: search.find(origin, bounds), names)
            return engines._first(lambda search: search.within(origin, bounds, budget), names, priced=True)

        if on_steps or not self.leaves_steps(bounds):
            return ask(self, self._order(bounds))
        # The others soon say when they cannot cover the real numbers, but Z3 does not give up.
        with contextlib.suppress(Declined):
            return ask(self._dense, [name for name in ENGINES if name != "smt"])
        # The steps cannot prove that there is no world, but they are where one is easiest to find.
        with contextlib.suppress(Declined):
            if (world := ask(self, self._order(bounds))) is not None:
                return world
        try:
            return ask(self._dense, ["smt"])
        except Declined as error:
            names = ", ".join(f"`{self.problem.features[index].name}`" for index in self._real[:3])
            raise Declined(
                f"this could not be decided for every real value of {names}: {error.reason}. "
                "To ask about the steps alone, declare a range without `real`"
            ) from None

    @cached_property
    def _dense(self) -> Engines:
        assert self._over_reals is not None
        return Engines(self._over_reals())

    @cached_property
    def _real(self) -> list[int]:
        return sorted(self._dense.problem.real)

    def _first(
        self, question: Callable[[Search], Answer | Refuted], names: Iterable[str], priced: bool = False
    ) -> Answer | None:
        """The answer of the first engine that does not decline. None means that it refuted the goal."""
        clock.check()
        # Any engine would agree about a goal that is plainly true or false.
        allowed = () if isinstance(self.problem.goal, Const) else trace.allowed()
        refusal, objection = None, "no engine that is allowed can take this goal"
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
                    refusal = error
                else:
                    return None if answer is REFUTED else answer
        raise refusal or Declined(objection)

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
        may_list = not (isinstance(self._prepared.get("boxes"), Search) or trace.allowed())
        has_few = isinstance(self.problem.goal, Const) or (may_list and self._log_sizes @ bounds.movable <= self._few)
        return ["grid", *ENGINES] if has_few else ENGINES
