"""Which engine answers a question: each in turn, until one takes it."""

from __future__ import annotations

import contextlib
import importlib
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TypeVar

import numpy as np

from cfcheck.formula import build
from cfcheck.formula.arrays import Floats
from cfcheck.formula.rewrite import fault
from cfcheck.formula.terms import FALSE, TRUE, Compare, Term, Trait, number
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, TooLarge
from cfcheck.search.cost import Metric
from cfcheck.search.protocol import Bounds, Problem, Search

Answer = TypeVar("Answer")

# Tried in this order, with the grid first when there are few candidates. Tests narrow the list.
ENGINES = ["members", "additive", "boxes", "milp", "smt", "grid", "outward"]
# The engines that can range over real numbers and soon say when they cannot. Z3 can too, but does not give up.
_QUICK_OVER_REALS = ("members", "additive", "boxes", "milp")
FEW = 2**16
FEW_WITH_A_MODEL = 64


class Engines:
    """The engines for one problem, each prepared when it is first needed.

    `over_reals` makes the same problem with its real features free to leave their steps, if it has any.
    """

    def __init__(self, problem: Problem, over_reals: Callable[[], Problem] | None = None) -> None:
        self.problem, self._over_reals = problem, over_reals
        self._prepared: dict[str, Search | None] = {}
        self._log_sizes = np.log([float(feature.domain.size) for feature in problem.features])
        self._few = math.log(FEW_WITH_A_MODEL if problem.goal.has(Trait.TRAINED) else FEW) + 1e-9

    @cached_property
    def fault(self) -> Term:
        """Where the goal or a metric is an error. Engines never meet such a world, since it is sought first."""
        goal, cost = self.problem.goal, self.problem.cost
        if not isinstance(cost, Metric):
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

    def find(self, origin: Floats, bounds: Bounds, budget: Fraction | None = None) -> Floats | None:
        """Any world, on the steps or between them, that costs no more than the budget."""

        def question(search: Search) -> Floats | None:
            return search.find(origin, bounds) if budget is None else search.within(origin, bounds, budget)

        if not self.leaves_steps(bounds):
            return self.ask(question, bounds)
        with contextlib.suppress(TooLarge):
            return self._dense._first(question, [name for name in ENGINES if name in _QUICK_OVER_REALS])
        # The steps cannot prove that there is no world, but they are where one is easiest to find.
        with contextlib.suppress(TooLarge):
            if (world := self.ask(question, bounds)) is not None:
                return world
        try:
            return self._dense._first(question, ["smt"])
        except TooLarge as error:
            names = ", ".join(f"`{self.problem.features[index].name}`" for index in self._real[:3])
            raise TooLarge(
                f"this could not be decided for every real value of {names}: {error.reason}. "
                "To ask about the steps alone, declare a range without `real`"
            ) from None

    def ask(self, question: Callable[[Search], Answer], bounds: Bounds) -> Answer:
        """A question about the steps."""
        return self._first(question, ["grid", *ENGINES] if self._has_few(bounds) else ENGINES)

    @cached_property
    def _dense(self) -> Engines:
        assert self._over_reals is not None
        return Engines(self._over_reals())

    @cached_property
    def _real(self) -> list[int]:
        return sorted(self._dense.problem.real)

    def _first(self, question: Callable[[Search], Answer], names: Sequence[str]) -> Answer:
        clock.check()
        refusal = None
        for name in names:
            try:
                if name not in self._prepared:
                    self._prepared[name] = importlib.import_module(f"cfcheck.search.{name}").prepare(self.problem)
                if search := self._prepared[name]:
                    return question(search)
            except TooLarge as error:
                self._prepared.setdefault(name, None)
                refusal = error
        raise refusal or TooLarge("no search can take this goal")

    def _has_few(self, bounds: Bounds) -> bool:
        # Once the box search is prepared, it beats the grid even on a handful of candidates.
        if self._prepared.get("boxes"):
            return False
        return self.problem.goal in (TRUE, FALSE) or bool(self._log_sizes @ bounds.movable <= self._few)
