"""The worlds that an SCM's noises generate, with their chances."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from cfcheck.closeness.scm import soundness
from cfcheck.closeness.scm.evidence import Evidence
from cfcheck.closeness.scm.model import CausalModel
from cfcheck.closeness.scm.unrolling import Unrolling
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import TRUE, Observe, Term, Trait, Would
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import Numbers
from cfcheck.model.groups import Population, Sample
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import Declined
from cfcheck.weigh import eliminate
from cfcheck.weigh.circuit import Circuit
from cfcheck.weigh.listing import listing
from cfcheck.weigh.setting import example

# More members than the evaluator lists unasked.
UNLISTED = 2**19


class Generated(Population):
    description = "every world that can occur"

    def __init__(self, model: CausalModel) -> None:
        self.model = model
        self._checked = False
        self.evidence = Evidence(self.worlds)

    def worlds(self) -> Unrolling:
        if not self._checked:
            worlds = Unrolling(self.model)
            worlds.check_start()
            soundness.require_no_fault(worlds)
            self._checked = True
        return Unrolling(self.model)

    def size(self, features: frozenset[int] | None) -> int:
        model = self.model
        size = min(model.space.size(features), math.prod(map(len, model.noises.values())))
        # Tables fix more of a population than of any one world, so its members are better not taken one by one.
        return max(size, UNLISTED) if model.only_tables else size

    def sample(self, features: frozenset[int] | None, judge: Valuation) -> Sample:
        everything, circuit = self.model.space.features, self.worlds().circuit([])
        if features is None or len(features) == len(everything):
            found = listing(circuit, everything)
            return Sample(Points(found.codes), found.weights)
        found = listing(circuit, [everything[index] for index in sorted(features)], examples=True)
        size = len(found.rows)
        noises = {i: found.example.get(i, n.first.codes.repeat(size)) for i, n in self.model.noises.items()}
        whole = listing(Circuit({}, circuit.gates, (), dict(noises), size), everything)
        return Sample(Points(whole.codes), found.weights)

    def weight(self, formula: Term, judge: Valuation) -> Numbers:
        if (known := self.evidence.weight(formula, judge.exact)) is not None:
            return known
        worlds = self.worlds()
        plain = worlds.drawn(formula)
        circuit = worlds.circuit([plain])
        soundness.require_no_fault(worlds)
        soundness.require_fixed(worlds, circuit, known=_actual(formula))
        return eliminate.weight(circuit, judge.exact)

    def observed(self, path: Term, condition: Term, judge: Valuation) -> tuple[Rationals, Numbers]:
        """The weights and the values that an average is taken of."""
        worlds = self.worlds()
        counted = worlds.drawn(build.conjunction([condition, ending(path, "given")]))
        value = worlds.read(ending(path, "body"), worlds.start, counted)
        circuit = worlds.circuit([counted], [value])
        soundness.require_no_fault(worlds)
        soundness.require_fixed(worlds, circuit, [value], _actual(condition))
        found = eliminate.joint(circuit, [value], exact=True)
        assert isinstance(found.weights, Rationals)
        present = np.flatnonzero(found.weights.num)
        return found.weights.take(present), ops.numbers(found.values[0]).take(present)

    def find(self, formula: Term, judge: Valuation) -> Points | None:
        if formula is TRUE:
            return self._some_world
        worlds = self.worlds()
        goal = worlds.sometimes(formula, True, worlds.start)
        # The evaluator raises the error at a world that has one.
        for world in self._candidates(worlds, build.disjunction(fault.condition for fault in worlds.faults)):
            judge.truth(formula, Frame(world))
        goals = [goal]
        if worlds.uses:
            # Where the interventions change nothing, tables fix what happens.
            goals.insert(0, build.conjunction([goal, *worlds.idle]))
        for wanted in goals:
            if wanted is goal:
                soundness.require_fixed(worlds, worlds.circuit([goal]), known=_actual(formula))
            for world in self._candidates(worlds, wanted):
                if judge.truth(formula, Frame(world))[0]:
                    return world
        return None

    @cached_property
    def _some_world(self) -> Points:
        return next(self._candidates(self.worlds(), TRUE))

    def _candidates(self, worlds: Unrolling, goal: Term) -> Iterator[Points]:
        """Worlds that may meet the goal, no two of which agree on all that it depends on."""
        model, features = self.model, self.model.space.features
        beyond = {index: gate for index, gate in worlds.gates.items() if index >= model.width}
        read = Circuit({}, beyond).needed([goal, *worlds.consulted])
        shown = [f.index for index in read if index in model.cluster_of for f in model.cluster_of[index].features]
        # Between nested arrows, a counterpart shows the noise again.
        shown += model.bearing_on(read) if worlds.vacuous else ()
        support = [f for f in features if worlds.opaque or f.index in read or f.index in shown]
        ruled_out: list[Term] = []
        while (codes := example(worlds.circuit([goal, *ruled_out]), features)) is not None:
            yield Points(codes[None, :])
            ruled_out.append(build.negation(build.conjunction(build.has_code(f, codes[f.index]) for f in support)))
            clock.progress(f"ruled out {len(ruled_out):,} kinds of world")
            if len(ruled_out) == tuning.SCM_ROUNDS:
                raise Declined("this formula must be tried at each kind of world, and the SCM has too many")


def _actual(formula: Term) -> list[Term]:
    """What the formula says outright of the actual world."""
    return [part for part in build.conjuncts(formula) if not part.has(Trait.MODAL | Trait.ROW)]


def ending(path: Term, part: str) -> Term:
    """An average's arrows, with one part of its `Observe` at their end."""
    if isinstance(path, Would):
        return Would(path.antecedent, ending(path.consequent, part), path.closeness)
    assert isinstance(path, Observe)
    return path.body if part == "body" else path.given
