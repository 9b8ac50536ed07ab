"""Abduction, action and prediction from listed points."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.closeness.protocol import Counterparts, NotFixed
from cfcheck.closeness.scm import soundness
from cfcheck.closeness.scm.history import History, Memory
from cfcheck.closeness.scm.interventions import Family
from cfcheck.closeness.scm.model import CausalModel
from cfcheck.closeness.scm.unrolling import Unrolling, not_one_intervention
from cfcheck.closeness.scm.worlds import World
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats, Index, Mask
from cfcheck.formula.domains import BOOL, NUMBER, Value
from cfcheck.formula.points import Frame
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import TRUE, Term, Trait, Var, Would
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import Numbers
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import Declined
from cfcheck.weigh import eliminate
from cfcheck.weigh.listing import listing
from cfcheck.weigh.setting import example, occurs


def shares(weights: Rationals, owner: Index, owners: int) -> Rationals:
    """Each weight over the total of its owner's."""
    if np.bincount(owner, minlength=1).max() <= 1:
        return Rationals.full(len(owner), 1)
    return weights / weights.totals(owner, owners).take(owner)


@dataclass(frozen=True, eq=False)
class _Step:
    """One family of interventions, in a network of its own."""

    family: Family
    worlds: Unrolling
    condition: Term
    there: World

    def features(self) -> list[Term]:
        everything = range(self.worlds.model.width)
        values = self.worlds.solve(self.there, everything)
        return [values[index] for index in everything]

    def count(self) -> Rationals:
        """The number of its interventions at each row."""
        read = eliminate.weight(self.worlds.circuit([self.condition]), exact=True)
        assert isinstance(read, Rationals)
        unread = (len(v) for v in self.family.free if v.variable.index not in self.family.condition.reads)
        return read * Rationals.full(1, math.prod(unread))


@dataclass(frozen=True, eq=False)
class Start:
    """The points `index` of a larger frame, which can occur and came here by one course of interventions."""

    model: CausalModel
    memory: Memory
    index: Index
    history: History
    frame: Frame
    judge: Valuation
    strays: frozenset[int]

    def worlds(self) -> Unrolling:
        return Unrolling(self.model, self.history, self.frame, self.judge, self.strays)

    def chance(self, formula: Term) -> Numbers:
        worlds = self.worlds()
        plain = worlds.drawn(formula)
        circuit = worlds.circuit([], [plain])
        soundness.require_no_fault(worlds)
        soundness.require_fixed(worlds, circuit, [plain])
        soundness.tally_clamps(worlds, self.judge)
        return eliminate.chance(circuit, plain, self.judge.exact)

    def truth(self, arrow: Would) -> tuple[Mask, Mask] | None:
        """Where it is true and where vacuous, or None if what is inside it needs a list of the counterparts."""
        worlds = self.worlds()
        refuted = worlds.circuit([worlds.sometimes(arrow, False, worlds.start)])
        if not worlds.exact or any(soundness.can_hold(worlds, gap) for gap in worlds.vacuous):
            return None
        if not arrow.consequent.has(Trait.ARROW):
            soundness.require_no_fault(worlds)
        elif soundness.any_fault(worlds):
            return None  # An inner arrow may guard it.
        soundness.require_fixed(worlds, refuted)
        soundness.tally_clamps(worlds, self.judge)
        return ~occurs(refuted), ~occurs(worlds.circuit([build.disjunction(worlds.applicable)]))

    def interventions(self, antecedent: Term) -> Rationals:
        """How many the antecedent stands for at each point."""
        return sum((step.count() for step in self._steps(antecedent)), Rationals.full(len(self.index), 0))

    def listed(self, antecedent: Term, most: int | None = None) -> list[Counterparts]:
        """Every counterpart, by family. Where there are several families, each intervention weighs 1."""
        steps, parts = list(self._steps(antecedent)), []
        clamps: list[tuple[tuple[Var, Term], float]] = []
        for step in steps:
            worlds, features = step.worlds, step.features()
            flags = [worlds.gate("", BOOL, clamped) for _, clamped in worlds.clamps]
            circuit = worlds.circuit([step.condition], features)
            soundness.require_no_fault(worlds)
            soundness.require_fixed(worlds, circuit, features)
            found = listing(circuit, [*features, *flags], most)
            clamps += zip(worlds.clamps, found.codes[:, len(features) :].sum(axis=0), strict=True)
            chances = shares(found.weights, found.rows, circuit.rows)
            if len(steps) > 1 and step.family.free:
                chances *= step.count().take(found.rows)
            parts.append(self._reached(step, found.rows, found.codes[:, : len(features)], chances))
        for (feature, _), count in clamps:
            self.judge.tally(soundness.clamp_note(feature), int(count))
        return parts

    def decisive(self, arrow: Would) -> list[Counterparts]:
        """All the counterparts if they are few, and otherwise those that a solver finds."""
        with contextlib.suppress(Declined, NotFixed):
            return self.listed(arrow.antecedent, tuning.SCM_COUNTERPARTS_LISTED * (len(self.index) + 16))
        if (decided := self.truth(arrow)) is None:
            return self.listed(arrow.antecedent)
        holds, done = decided
        parts = []
        for step in self._steps(arrow.antecedent):
            features = step.features()
            refuted = step.worlds.sometimes(arrow.consequent, False, step.there, step.condition)
            for row in np.flatnonzero(~done)[:, None]:
                circuit = step.worlds.circuit([step.condition, TRUE if holds[row[0]] else refuted], features)
                if (codes := example(circuit.take(row), features)) is not None:
                    parts.append(self._reached(step, row, codes[None, :], Rationals.full(1, 1)))
                    done[row] = True
        return parts

    def marginals(self, antecedent: Term) -> tuple[frozenset[int], list[dict[Value, Fraction | float]]]:
        """At a single point: the features that are set, and the chances of each feature's values."""
        steps = [(step, step.count().total()) for step in self._steps(antecedent)]
        if sum(count for _, count in steps) != 1:
            raise not_one_intervention(antecedent)
        (step,) = (step for step, count in steps if count)
        features, marginals = step.features(), []
        soundness.require_no_fault(step.worlds)
        soundness.tally_clamps(step.worlds, self.judge)
        for value in features:
            circuit = step.worlds.circuit([step.condition], [value])
            soundness.require_fixed(step.worlds, circuit, [value])
            found = eliminate.joint(circuit, [value], self.judge.exact, relative=True)
            weights = ops.items(found.weights, NUMBER)
            pairs, whole = zip(ops.items(found.values[0], value.sort), weights, strict=True), sum(weights)
            marginals.append({outcome: weight / whole for outcome, weight in pairs if weight})
        return step.there.forced, marginals

    def _steps(self, antecedent: Term) -> Iterator[_Step]:
        for family in self.worlds().families(antecedent):
            worlds = self.worlds()
            yield _Step(family, worlds, *worlds.step(family, worlds.start, TRUE))

    def _reached(self, step: _Step, rows: Index, codes: Floats, chances: Rationals) -> Counterparts:
        points = self.memory.extend(self.history, rows, step.there.forced, np.ascontiguousarray(codes))
        return Counterparts(self.index[rows], points, chances)
