"""The minimal sets of features, as bit masks, that hit every member of a family that is not yet known."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import Any

from cfcheck.formula.arrays import members, singletons
from cfcheck.runtime import clock, tuning


class SetIndex:
    """Sets, indexed by feature so that a look-up stays quick among many thousands."""

    def __init__(self) -> None:
        self.sets: list[int] = []
        self._holding: dict[int, int] = {}

    def add(self, features: int) -> None:
        place = 1 << len(self.sets)
        self.sets.append(features)
        for feature in singletons(features):
            self._holding[feature] = self._holding.get(feature, 0) | place

    def avoiding(self, features: int) -> int | None:
        """The latest set that has none of these features."""
        left = (1 << len(self.sets)) - 1
        for feature, places in self._holding.items():
            if feature & features:
                left &= ~places
        return self.sets[left.bit_length() - 1] if left else None

    def spare(self, features: int) -> int:
        """One of these features that is not the only one of them in any set, or 0."""
        holding = [(feature, self._holding.get(feature, 0)) for feature in singletons(features)]
        once = twice = 0
        for _, places in holding:
            once, twice = once | places, twice | once & places
        return next((feature for feature, places in holding if not places & ~twice), 0)


class Order(Enum):
    ANY = auto()
    BY_SIZE = auto()
    SMALLEST_ONLY = auto()


def hitting_sets(
    features: int, missed: Callable[[int], int | None], order: Order = Order.ANY
) -> Iterator[tuple[int, bool]]:
    """Every minimal hitting set with True, and on the way the members of the family with False.

    `missed(guess)` gives a minimal member that the guess does not hit, or None. A SAT solver makes each guess hit
    the members seen so far and hold no earlier answer. A full run meets every minimal member too.
    """
    from pysat.solvers import Minisat22

    family, answered = SetIndex(), False
    with Minisat22() as solver:
        for limit in [[]] if order is Order.ANY else _rising_limits(features, solver):
            while (guess := _guess(solver, limit, features, family)) is not None:
                member = missed(guess)
                if member is None:
                    answered = True
                    solver.add_clause([-index - 1 for index in members(guess)])
                    yield guess, True
                else:
                    family.add(member)
                    solver.add_clause([index + 1 for index in members(member)])
                    yield member, False
            if answered and order is Order.SMALLEST_ONLY:
                return


def _rising_limits(features: int, solver: Any) -> Iterator[list[int]]:
    """The assumptions that allow at most 0, 1, 2, … features."""
    from concurrent.futures import ThreadPoolExecutor

    from pysat.card import ITotalizer

    chosen = [index + 1 for index in members(features)]
    if chosen:
        # On the main thread, PySAT would take Ctrl-C over.
        with ThreadPoolExecutor(1) as aside, aside.submit(ITotalizer, chosen, len(chosen)).result() as counter:
            solver.append_formula(counter.cnf.clauses)
            more_than = counter.rhs[: len(chosen)]
        yield from ([-literal] for literal in more_than)
    yield []


def _guess(solver: Any, limit: list[int], features: int, family: SetIndex) -> int | None:
    solved = None
    while solved is None:
        clock.check()
        solver.conf_budget(tuning.SAT_SLICE)
        solved = solver.solve_limited(limit, expect_interrupt=True)  # Or PySAT takes Ctrl-C over.
    if not solved:
        return None
    guess = features & sum([1 << literal - 1 for literal in solver.get_model()[: features.bit_length()] if literal > 0])
    while spare := family.spare(guess):
        guess ^= spare
    return guess
