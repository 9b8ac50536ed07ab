"""The search for ways to undo an effect: which features change, to what, and which are held."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cfcheck.closeness.scm import soundness
from cfcheck.closeness.scm.prediction import Start
from cfcheck.closeness.scm.unrolling import Unrolling
from cfcheck.closeness.scm.worlds import World
from cfcheck.formula import build
from cfcheck.formula.domains import BOOL
from cfcheck.formula.rewrite import indicator
from cfcheck.formula.terms import TRUE, Compare, If, Math, Not, Term, Var, number
from cfcheck.model.space import require_listable
from cfcheck.weigh.circuit import Input
from cfcheck.weigh.setting import example, occurs


@dataclass(frozen=True)
class Contingency:
    """The effect fails when the features of `changed` take these codes and those in `held` keep theirs."""

    changed: Mapping[Var, float]
    held: tuple[Var, ...]


class ContingencySearch:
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

    def least(self, is_wanted: Callable[[int], bool] = lambda _: True) -> Iterator[tuple[Var, ...]]:
        """The sets of features that meet AC2 under some noise and have no such part, by size, while that is wanted.

        All the sets of one size are tried together, as rows that give the switches.
        """
        features, switches = list(self.changes), list(self.changes.values())
        circuit = self._worlds.circuit([self._fails])
        inputs = {index: values for index, values in circuit.inputs.items() if values.variable not in switches}
        idle: list[tuple[int, ...]] = [()] if self._any([]) else []
        found: list[Term] = []
        while idle and is_wanted(len(idle[0]) + 1) and (sets := _grown(idle, len(features))):
            chosen = np.zeros((len(sets), len(features)))
            np.put_along_axis(chosen, np.array(sets), 1, axis=1)
            rows = circuit.take(np.zeros(len(sets), dtype=np.intp))
            given = rows.given | {switch.index: column for switch, column in zip(switches, chosen.T, strict=True)}
            undoes = occurs(replace(rows, inputs=inputs, given=given))
            idle = list(itertools.compress(sets, ~undoes))
            for places in itertools.compress(sets, undoes):
                found.append(Not(build.conjunction(switches[place] for place in places)))
                yield tuple(features[place] for place in places)
            if undoes.any() and idle and is_wanted(len(idle[0]) + 1) and not self._any(found):
                return

    def is_sure(self, least: Sequence[Var]) -> bool:
        """Whether a set that meets AC2 under some noise does so under all."""
        return not self._noises or self.covering(self._just(least), self._any)[1]

    def fewest_held(self, least: Sequence[Var]) -> float:
        """How many features must be held, under the noise that needs the most. Infinite if the set is no cause."""
        held = Math("+", (number(0), number(0), *map(indicator, self._holds.values())))
        for most in range(len(self._holds)) if self.is_sure(least) else ():
            if self.covering([*self._just(least), Compare("<=", held, number(most))], self._any)[1]:
                return most
        return math.inf

    def _just(self, features: Sequence[Var]) -> list[Term]:
        return [switch if feature in features else Not(switch) for feature, switch in self.changes.items()]

    def covering(
        self, conditions: list[Term], find: Callable[[list[Term]], Contingency | None]
    ) -> tuple[list[Contingency], bool]:
        """Contingencies that meet the conditions, and whether under every noise one of them undoes the effect."""
        witnesses: list[Contingency] = []
        while (noise := self._uncovered(witnesses)) is not None:
            if (witness := find([*conditions, *noise])) is None:
                return witnesses, False
            witnesses.append(witness)
        return witnesses, True

    def _uncovered(self, witnesses: list[Contingency]) -> list[Term] | None:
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


def _grown(sets: list[tuple[int, ...]], count: int) -> list[tuple[int, ...]]:
    """The sets of one more place, all of whose parts are among these."""
    known = set(sets)
    require_listable(len(sets) * count, count)
    longer = ((*own, place) for own in sets for place in range(max(own, default=-1) + 1, count))
    return [own for own in longer if known.issuperset(itertools.combinations(own, len(own) - 1))]


def _fails(worlds: Unrolling, effect: Term, there: World) -> Term:
    """That the effect is false there, and that what is there is a world."""
    return worlds.read(build.conjunction([*worlds.model.space.constraints, Not(effect)]), there)
