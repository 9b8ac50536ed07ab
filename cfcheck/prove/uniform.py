"""Nested formulas in the uniform logics, where every world reaches every world.

Models are then not trees, and one solver serves all depths. Each guess fixes which antecedents are
possible, for all worlds at once. Worlds are taken on trust until their own turn to be given spheres, so they
may rank one another in circles. When one fails, a valid clause rules it out, and those that ranked it try
again. Each request yields at most one living world, so this ends, though perhaps after exponentially many.
"""

from __future__ import annotations

from collections.abc import Iterable, Set
from functools import cached_property

from cfcheck.formula.terms import Would
from cfcheck.prove.gates import NO
from cfcheck.prove.layers import BuiltWorld, Core, Demand, Layers
from cfcheck.prove.levels import Level
from cfcheck.prove.logics import Logic
from cfcheck.runtime import clock


class UniformLevel(Level):
    def __init__(self, logic: Logic) -> None:
        super().__init__(logic)
        # The antecedent of each conditional that says "this is impossible", by that conditional's literal.
        self._impossible: dict[int, int] = {}
        # The present guess at those conditionals, which all worlds share.
        self._shared: list[int] = []
        # The living worlds with their demands, and those of them that have yet to be given spheres.
        self._trusted: dict[BuiltWorld, list[Demand]] = {}
        self._waiting: dict[BuiltWorld, None] = {}
        self._shared_in_cores: set[int] = set()

    @cached_property
    def below(self) -> Level:
        return self

    def find(self, literals: Iterable[int]) -> BuiltWorld | Core:
        wanted = list(literals)
        while self.gates.solve(wanted):
            model = self.gates.model()
            self._shared = [literal if literal in model else -literal for literal in self._impossible]
            self._trusted, self._waiting = {}, {}
            root = self._trust(wanted, model)
            while self._waiting and root in self._trusted:
                self._rank(next(iter(self._waiting)))
            if root in self._trusted:
                return root
        return self.gates.core()

    def supply(self, goal: int, guards: Set[int]) -> BuiltWorld | Core:
        for world in self._trusted:
            if goal in world.facts and guards <= world.facts:
                return world
        if self.gates.solve([goal, *guards, *self._shared]):
            return self._trust([goal, *guards], self.gates.model())
        core = self.gates.core()
        self._shared_in_cores.update(core.intersection(self._shared))
        return core

    def _trust(self, wanted: list[int], model: set[int]) -> BuiltWorld:
        absent = [-self._impossible[literal] for literal in self._shared if literal > 0]
        relied_on = self._reliance.conditionals([*wanted, *absent, *self._shared], model)
        world = BuiltWorld(self._reliance.facts(relied_on, model), self._letters)
        self._trusted[world] = [self._demands[literal] for literal in relied_on]
        self._waiting[world] = None
        return world

    def _rank(self, world: BuiltWorld) -> None:
        clock.check()
        del self._waiting[world]
        self._shared_in_cores.clear()
        layers = Layers(self._trusted[world], self.supply)
        conflicts = layers.conflicts()
        world.spheres = layers.spheres
        if conflicts:
            assumed = [self._demands[literal] for literal in self._shared_in_cores]
            self._learn([conflict + assumed for conflict in conflicts])
            del self._trusted[world]
            affected = [other for other in self._trusted if any(world in sphere for sphere in other.spheres)]
            self._waiting = dict.fromkeys([*affected, *self._waiting])

    def _arrow(self, arrow: Would) -> int:
        antecedent = self.literal(arrow.antecedent)
        if antecedent != NO:
            impossible = self._conditional(antecedent, NO)
            self._impossible[impossible] = antecedent
            self.gates.require([-impossible, -antecedent])
        return super()._arrow(arrow)
