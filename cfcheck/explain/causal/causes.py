"""Actual causes, by the modified definition of Halpern (2015).

ψ, a conjunction of values, causes φ when both are true (AC1); other values for ψ's features make φ false while
some others are held as they are (AC2); and no part of ψ does as much (AC3). Where a world leaves the noise
open, this must be so under every noise that yields it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from cfcheck.closeness.scm import soundness
from cfcheck.closeness.scm.prediction import Start
from cfcheck.closeness.scm.unrolling import Unrolling
from cfcheck.closeness.scm.worlds import World
from cfcheck.formula import build
from cfcheck.formula.domains import BOOL
from cfcheck.formula.terms import TRUE, If, Not, Term, Var
from cfcheck.weigh.circuit import Input
from cfcheck.weigh.setting import example


@dataclass(frozen=True)
class Contingency:
    """The effect fails when the features of `changed` take these codes and those in `held` keep theirs."""

    changed: Mapping[Var, float]
    held: tuple[Var, ...]


@dataclass(frozen=True)
class Causation:
    """Between them, `witnesses` cover every noise if `covered`. `smaller` is one for a part of the cause."""

    witnesses: tuple[Contingency, ...]
    covered: bool
    smaller: Contingency | None = None


def causation(start: Start, causes: Sequence[Var], effect: Term) -> Causation:
    """AC2 and AC3 at a single point, for the features `causes`."""
    search = _Search(start, causes, effect)
    whole = build.conjunction(search.changes.values())
    witnesses: list[Contingency] = []
    while (noise := search.uncovered(witnesses)) is not None:
        if (witness := search.contingency([whole, *noise])) is None:
            return Causation(tuple(witnesses or filter(None, [search.contingency([whole])])), covered=False)
        witnesses.append(witness)
    return Causation(tuple(witnesses), True, search.contingency([Not(whole)]) if len(causes) > 1 else None)


class _Search:
    """One counterfactual world, in which it is open which causes change, to what, and what is held."""

    def __init__(self, start: Start, causes: Sequence[Var], effect: Term) -> None:
        self._start, self._effect = start, effect
        model, worlds = start.model, start.worlds()
        self._worlds = worlds
        between = model.descendants(cause.index for cause in causes) & model.ancestors(effect.reads)
        features = [model.space.features[index] for index in sorted(between.union(c.index for c in causes))]

        def switches(features: Sequence[Var]) -> dict[Var, Var]:
            return {feature: worlds.copy(Input.evenly(Var(0, feature.name, BOOL))) for feature in features}

        self.changes, self._holds = switches(causes), switches(features)
        self._values = {cause: worlds.copy(Input.evenly(cause)) for cause in causes}
        there = worlds.after(worlds.start, {}, TRUE, overrides={f.index: partial(self._value, f) for f in features})
        self._fails = _fails(worlds, effect, there)
        circuit = worlds.circuit([self._fails])
        soundness.require_no_fault(worlds)
        soundness.require_fixed(worlds, circuit)
        self._noises = [model.noises[i].variable for i in sorted(circuit.needed([self._fails]) & model.noises.keys())]

    def _value(self, feature: Var, solved: Term) -> Term:
        value = If(self._holds[feature], self._worlds.start.values[feature.index], solved)
        return If(self.changes[feature], self._values[feature], value) if feature in self.changes else value

    def contingency(self, conditions: list[Term]) -> Contingency | None:
        """One that meets the conditions, and holds no more than it must."""
        found = self._any(conditions)
        if found is None:
            return None
        for feature in found.held:
            if feature in found.held:
                free = [Not(switch) for f, switch in self._holds.items() if f is feature or f not in found.held]
                found = self._any([*conditions, *free]) or found
        return found

    def uncovered(self, witnesses: list[Contingency]) -> list[Term] | None:
        """A noise that yields the world, and under which none of these contingencies undoes the effect."""
        worlds = self._start.worlds()
        survives = []
        for witness in witnesses:
            settings: dict[int, Term] = {f.index: worlds.start.values[f.index] for f in witness.held}
            settings |= {feature.index: build.literal(feature, code) for feature, code in witness.changed.items()}
            survives.append(Not(_fails(worlds, self._effect, worlds.after(worlds.start, settings, TRUE))))
        codes = example(worlds.circuit(survives, self._noises), self._noises)
        return None if codes is None else list(map(build.has_code, self._noises, codes.tolist()))

    def _any(self, conditions: list[Term]) -> Contingency | None:
        asked = [*self.changes.values(), *self._values.values(), *self._holds.values()]
        codes = example(self._worlds.circuit([*conditions, self._fails]), asked)
        if codes is None:
            return None
        code = dict(zip(asked, codes.tolist(), strict=True))
        changed = {cause: code[self._values[cause]] for cause, switch in self.changes.items() if code[switch]}
        return Contingency(changed, tuple(f for f, switch in self._holds.items() if code[switch] and f not in changed))


def _fails(worlds: Unrolling, effect: Term, there: World) -> Term:
    """That the effect is false there, and that what is there is a world."""
    return worlds.read(build.conjunction([*worlds.model.space.constraints, Not(effect)]), there)
