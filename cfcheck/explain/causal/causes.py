"""Actual causes, by the modified definition of Halpern (2015).

ψ, a conjunction of values, causes φ when both are true (AC1); other values for ψ's features make φ false while
some others are held as they are (AC2); and no part of ψ does as much (AC3). Where a world leaves the noise
open, this must be so under every noise that yields it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from cfcheck.closeness.scm import soundness
from cfcheck.closeness.scm.evidence import observation_in
from cfcheck.closeness.scm.prediction import Start
from cfcheck.closeness.scm.unrolling import Unrolling
from cfcheck.closeness.scm.worlds import World
from cfcheck.evaluate.analysis import Finding, Formula, Site, analysis
from cfcheck.explain.causal.probabilities import scm_of
from cfcheck.formula import build
from cfcheck.formula.domains import BOOL, Value, decode
from cfcheck.formula.terms import TRUE, If, Not, Term, Trait, Var
from cfcheck.runtime.errors import InputError
from cfcheck.weigh.circuit import Input
from cfcheck.weigh.setting import example

_NOTES = 4


@dataclass(frozen=True)
class Contingency:
    """The effect fails when the features of `changed` take these codes and those in `held` keep theirs."""

    changed: Mapping[Var, float]
    held: tuple[Var, ...]


@dataclass(frozen=True)
class CauseWitness:
    """A contingency by names and values."""

    changes: dict[str, Value]
    held: dict[str, Value]


@dataclass(frozen=True)
class Causation(Finding):
    """`failed` is the clause that does not hold, if any. Under AC1, `untrue` is the cause or the effect."""

    cause: str
    effect: str
    failed: Literal["AC1", "AC2", "AC3"] | None
    witnesses: tuple[CauseWitness, ...] = ()
    untrue: str | None = None


@analysis()
def cause(site: Site, cause: Formula, effect: Formula) -> bool:
    """Whether these values are an actual cause of the effect."""
    found = why_cause(site, cause, effect)
    if len(site.judge.record.notes) < _NOTES:
        site.judge.note(str(found).replace("\n", "; "))
    return found.failed is None


@analysis()
def why_cause(site: Site, cause: Formula, effect: Formula) -> Causation:
    """The witness of an actual cause, or the clause that fails."""
    parts = [observation_in(part) for part in build.conjuncts(cause)]
    features = list(dict.fromkeys(part[0] for part in parts if part))
    if None in parts or not parts:
        raise InputError("a cause gives values to features", hint="join them with `and`, as in `x = 3 and not y`")
    if effect.has(Trait.MODAL | Trait.ROW):
        raise InputError("an effect is a formula of the features, without arrows, groups or analyses")
    (start,) = scm_of(site).starts(site.origin, site.judge)
    result, actual = partial(Causation, site.text(cause), site.text(effect)), site.world
    for term in (cause, effect):
        if not site.judge.truth(term, site.origin)[0]:
            return result("AC1", untrue=site.text(term))

    def named(*found: Contingency | None) -> tuple[CauseWitness, ...]:
        return tuple(
            CauseWitness(
                {f.name: decode(code, f.sort) for f, code in one.changed.items()},
                {f.name: actual[f.name] for f in one.held},
            )
            for one in filter(None, found)
        )

    search = _ContingencySearch(start, features, effect)
    all_change = build.conjunction(search.changes.values())
    witnesses: list[Contingency] = []
    while (noise := search.uncovered(witnesses)) is not None:
        if (witness := search.contingency([all_change, *noise])) is None:
            return result("AC2", named(*witnesses) or named(search.contingency([all_change])))
        witnesses.append(witness)
    smaller = search.contingency([Not(all_change)]) if len(features) > 1 else None
    return result("AC3", named(smaller)) if smaller else result(None, named(*witnesses))


class _ContingencySearch:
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
