"""Builds one world's spheres so that given conditionals are true and others false, or says why none can.

Spheres grow from the inside. A conditional restricts the worlds that may be placed until the closest
worlds of its antecedent are in, and never afterwards. So placing a sphere only makes the rest easier, and
the construction needs no backtracking.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from typing import NamedTuple


class Demand(NamedTuple):
    """A conditional's truth value, in terms of literals at the worlds to be ranked.

    For a true `a □→ b`, every world must satisfy the guard `a -> b` until one satisfies the goal `a and b`.
    For a false one, the guard is `not a` and the goal `a and not b`, which is `needed`. It also `tolerates`
    any world in the very sphere that meets its goal.
    """

    literal: int
    guard: int
    goal: int
    needed: bool = False
    tolerates: bool = False


@dataclass(eq=False)
class BuiltWorld:
    """`facts` are the literals that are sure to hold here, given `spheres`. `letters` are the letters' literals."""

    facts: Set[int]
    letters: dict[str, int]
    spheres: list[list[BuiltWorld]] = field(default_factory=list)


# An unsatisfiable core: literals that hold together at no world.
Core = frozenset[int]
# A world that satisfies a goal and some guards, or guards that rule out the goal.
WorldFinder = Callable[[int, Set[int]], BuiltWorld | Core]


class Layers:
    """`supply` finds the worlds to place. A demand is open until some sphere meets its goal."""

    def __init__(self, demands: Iterable[Demand], supply: WorldFinder) -> None:
        self._supply = supply
        self._open = dict.fromkeys(demands)
        # The demands that cannot be met in the next sphere, each with the demands that are in its way.
        self._stuck: dict[Demand, list[Demand]] = {}
        self._guards: dict[int, Demand] = {}
        self.spheres: list[list[BuiltWorld]] = []
        self._renew()

    def conflicts(self) -> list[list[Demand]]:
        """Sets of demands that cannot be met together. With none, `spheres` meets them all."""
        found = []
        for target in [demand for demand in self._open if demand.needed]:
            if conflict := self._meet(target):
                found.append(conflict)
                del self._open[target]
                self._renew()
        return found

    def _meet(self, target: Demand) -> list[Demand] | None:
        """Place spheres until the target is met, first for the demands in its way. Or give a set that is deadlocked."""
        while target in self._open:
            blockers, seen = [target], {target}
            for demand in blockers:
                if not self._is_stuck(demand):
                    break
                fresh = [other for other in self._stuck[demand] if other not in seen]
                seen.update(fresh)
                blockers += fresh
            else:
                # The innermost sphere to touch any of their antecedents would have to meet one of them.
                return blockers
        return None

    def _is_stuck(self, demand: Demand) -> bool:
        """Place a sphere that meets the demand, if that can be done now."""
        while demand not in self._stuck:
            if sphere := self._sphere(demand):
                self.spheres.append(sphere)
                for world in sphere:
                    self._open = {other: None for other in self._open if other.goal not in world.facts}
                self._renew()
                return False
        return True

    def _sphere(self, first: Demand) -> list[BuiltWorld] | None:
        """Worlds that meet `first` and every demand that they rely on to tolerate them, unless one is stuck."""
        sphere: list[BuiltWorld] = []
        agenda, untouched = [first], [demand for demand in self._open if demand.tolerates]
        for demand in agenda:
            if any(demand.goal in world.facts for world in sphere):
                continue
            found = self._supply(demand.goal, self._guards.keys())
            if not isinstance(found, BuiltWorld):
                self._stuck[demand] = [self._guards[guard] for guard in found if guard in self._guards]
                self._guards.setdefault(demand.guard, demand)
                return None
            sphere.append(found)
            agenda += [other for other in untouched if other.guard not in found.facts]
            untouched = [other for other in untouched if other.guard in found.facts]
        return sphere

    def _renew(self) -> None:
        """Forget what was stuck behind a demand that is gone, and collect the guards that bind the next sphere."""
        before, self._stuck = self._stuck, {}
        self._guards = {demand.guard: demand for demand in self._open if not demand.tolerates}
        for demand, blockers in before.items():
            if demand in self._open and all(
                other in (self._stuck if other.tolerates else self._open) for other in blockers
            ):
                self._stuck[demand] = blockers
                self._guards.setdefault(demand.guard, demand)
