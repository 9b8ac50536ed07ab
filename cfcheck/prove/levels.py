"""Finds a world that satisfies formulas of a sphere logic, or proves that there is none.

One SAT solver per depth of nesting guesses the truth values of the conditionals there. `Layers` tries to
rank worlds of the next depth to fit the guess, and each failure becomes a clause that is valid in the logic.
There are finitely many guesses and depths, so the procedure is complete.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Set
from functools import cached_property

from cfcheck.formula.terms import Term, Var, Would
from cfcheck.prove.gates import NO, YES, Gates
from cfcheck.prove.inner_spheres import InnerSpheres
from cfcheck.prove.layers import BuiltWorld, Core, Demand, Layers
from cfcheck.prove.logics import Centring, Logic
from cfcheck.prove.reliance import Reliance
from cfcheck.runtime import tuning


class Level:
    """The worlds at one depth of nesting. `below` has the worlds that their spheres are made of.

    `literal` gives the SAT literal of a formula. After a `find`, call `reopen` before asking for another.

    A world's `spheres` leave out the world itself, whose place among them the logic fixes.
    """

    def __init__(self, logic: Logic) -> None:
        self.logic = logic
        self.gates = Gates()
        self.literal = self.gates.reader(self._atom)
        self._letters: dict[str, int] = {}
        self._conditionals: dict[tuple[int, int], int] = {}
        self._demands: dict[int, Demand] = {}
        # Literals that the logic asks of every world here, and that spheres must therefore be built for.
        self._always: set[int] = set()
        self._worlds: deque[BuiltWorld] = deque(maxlen=tuning.PROVER_REMEMBERED)
        self._cores: dict[int, deque[Core]] = {}

    @cached_property
    def below(self) -> Level:
        return Level(self.logic)

    def reopen(self) -> None:
        """Forget what was worked out for the present formulas alone. The lemmas and the cores stay true."""
        self._worlds.clear()
        for name in ("_reliance", "_inner_spheres"):
            vars(self).pop(name, None)
        if vars(self).get("below", self) is not self:
            self.below.reopen()

    def find(self, literals: Iterable[int]) -> BuiltWorld | Core:
        """A world where the literals hold, or some of them that hold together nowhere."""
        wanted, wasted = [*literals, *self._always], 0
        while self.gates.solve(wanted):
            model = self.gates.model()
            if not self._demands:
                return BuiltWorld(model, self._letters)
            relied_on = self._reliance.conditionals(wanted, model)
            layers = Layers([self._demands[literal] for literal in relied_on], self.below.supply)
            if not (conflicts := layers.conflicts()):
                return BuiltWorld(self._reliance.facts(relied_on, model), self._letters, layers.spheres)
            wasted += self._learn(conflicts)
            if self._inner_spheres.is_due(wasted):
                self._inner_spheres.step()
        return self.gates.core()

    def supply(self, goal: int, guards: Set[int]) -> BuiltWorld | Core:
        """`find` for the level above, which asks many alike questions. Recent answers are tried first."""
        for world in self._worlds:
            if goal in world.facts and guards <= world.facts:
                return world
        cores = self._cores.setdefault(goal, deque(maxlen=tuning.PROVER_REMEMBERED))
        for core in cores:
            if core <= guards:
                return core
        found = self.find([goal, *guards])
        if isinstance(found, BuiltWorld):
            self._worlds.appendleft(found)
            return found
        cores.appendleft(frozenset(guards & found))
        return cores[0]

    @cached_property
    def _reliance(self) -> Reliance:
        return Reliance(self._demands, self.gates.inputs)

    @cached_property
    def _inner_spheres(self) -> InnerSpheres:
        return InnerSpheres(self.gates, self.below.gates, self._conditionals, self.logic.ties)

    def _learn(self, conflicts: list[list[Demand]]) -> int:
        """Add a lemma against each conflict, and give their total length as a measure of the wasted work."""
        for conflict in conflicts:
            self.gates.require([-demand.literal for demand in conflict])
        return sum(map(len, conflicts))

    def _atom(self, term: Term) -> int:
        if isinstance(term, Var):
            # Two queries may number the same letter differently, so it goes by its name.
            if term.name not in self._letters:
                self._letters[term.name] = self.gates.variable()
            return self._letters[term.name]
        assert isinstance(term, Would)
        return self._arrow(term)

    def _arrow(self, arrow: Would) -> int:
        """The arrow's truth once this world has its place in its own spheres, by conditionals about the others."""
        gates, centring = self.gates, self.logic.centring
        antecedent, consequent = self.below.literal(arrow.antecedent), self.below.literal(arrow.consequent)
        elsewhere = self._conditional(antecedent, consequent)
        if centring == Centring.NORMAL:
            self._always.add(-self._conditional(YES, NO))
        if centring < Centring.REFLEXIVE:
            return elsewhere
        applies, follows = self.literal(arrow.antecedent), self.literal(arrow.consequent)
        if centring == Centring.REFLEXIVE:
            only_here = gates.all([applies, -follows, self._conditional(antecedent, NO)])
            gates.require([-only_here])
            return gates.all([elsewhere, -only_here])
        if centring == Centring.WEAK:
            innermost = self._conditional(YES, self.below.gates.any([-antecedent, consequent]))
            follows = gates.all([follows, innermost])
        # These clauses hold in every model of the logic, and let what is learnt of `elsewhere` prune more.
        gates.require([-applies, -elsewhere, follows])
        gates.require([-applies, elsewhere, -follows])
        return gates.choice(applies, follows, elsewhere)

    def _conditional(self, antecedent: int, consequent: int) -> int:
        """The variable for a conditional over literals of the level below, with what each truth value demands."""
        gates = self.below.gates
        exception = gates.all([antecedent, -consequent])
        if exception == NO:
            return YES
        if not (literal := self._conditionals.get((antecedent, consequent))):
            literal = self._conditionals[antecedent, consequent] = self.gates.variable()
            example, ties = gates.all([antecedent, consequent]), self.logic.ties
            self._demands[literal] = Demand(literal, -exception, example)
            # Without ties, a false conditional has one closest world, so it acts as its opposite does.
            self._demands[-literal] = Demand(-literal, -antecedent if ties else -example, exception, True, ties)
        return literal
