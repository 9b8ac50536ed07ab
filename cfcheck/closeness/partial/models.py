"""All the SCMs with one graph that agree with what is known, and a probability as a polynomial over them."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction

import numpy as np

from cfcheck.closeness.partial.districts import District
from cfcheck.closeness.partial.polynomials import CERTAIN, ZERO, Cell, Condition, Event, Polynomial
from cfcheck.closeness.scm.model import CausalModel
from cfcheck.closeness.scm.skeleton import Mechanism
from cfcheck.closeness.scm.unrolling import Unrolling
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.domains import NUMBER, encode
from cfcheck.formula.terms import Const, Predict, Term, Var, number
from cfcheck.formula.values import Values
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import Declined, TooLarge
from cfcheck.weigh.reading import read

_ONE = number(1)


class Models:
    """`parents` has each feature's in the order of its cells. `premises` are those that join several districts."""

    def __init__(self, model: CausalModel, parents: Mapping[Var, Sequence[Var]], districts: list[District]) -> None:
        self.model, self.parents, self.districts = model, parents, districts
        self.district_of = {feature: place for place, district in enumerate(districts) for feature in district.values}
        self.premises: list[Condition] = []

    def assume(self, premise: Condition) -> None:
        if len(premise.left.districts) == 1:
            self.districts[min(premise.left.districts)].assume(premise)
        else:
            self.premises.append(premise)

    def settled(self, polynomial: Polynomial) -> Polynomial:
        """With a number for each factor that is the same in every model."""
        return polynomial.given(lambda district, event: self.districts[district].fixed(event))

    def total(self, formula: Term, value: Term = _ONE) -> Polynomial:
        """The expectation of the value, counted where the formula holds. Both are read as inside `P`."""
        worlds = Unrolling(self.model)
        counted = worlds.drawn(formula)
        return self._summed(worlds, counted, worlds.read(value, worlds.start, counted))

    def refutation(self, arrow: Term, world: Term) -> tuple[Polynomial, bool]:
        """What is positive just where the arrow is false at the world, and whether it has no intervention there."""
        worlds = Unrolling(self.model)
        refuted = worlds.sometimes(arrow, False, worlds.start, world)
        if not worlds.exact:
            raise Declined("where the model is open, the arrows in a consequent must all be `□→`, and not negated")
        applies = build.disjunction(worlds.applicable)
        found, applied = (self._summed(worlds, build.conjunction([world, part])) for part in (refuted, applies))
        return found, applied == ZERO

    def _summed(self, worlds: Unrolling, formula: Term, value: Term = _ONE) -> Polynomial:
        while worlds.faults:
            fault = worlds.faults.pop(0)
            if self.settled(_Runs(self, worlds, fault.condition, _ONE).total()) != ZERO:
                raise Declined("in some model, this may break a constraint") if fault.shown else fault.error()
        return _Runs(self, worlds, formula, value).total()


class _Runs:
    """Goes through a circuit's gates, and branches wherever it first consults a cell.

    A run has the codes of the gates that are still needed, and the responses so far. After a district's last gate, its
    responses become a weight if their chance is known, so that runs merge as they do in variable elimination.
    """

    def __init__(self, models: Models, worlds: Unrolling, formula: Term, value: Term) -> None:
        self._models, self._value = models, value
        self._circuit = worlds.circuit(build.conjuncts(formula)).pruned([value])
        self._live: list[Var] = []
        self._runs: dict[tuple[tuple[float, ...], Event], Fraction] = {((), CERTAIN): Fraction(1)}

    def total(self) -> Polynomial:
        circuit, models = self._circuit, self._models
        for index, free in circuit.inputs.items():
            if index not in models.model.noises:
                self._extend(free.variable, itertools.repeat([(code, CERTAIN) for code in free.codes.tolist()]))
        gates, factors = list(circuit.gates.values()), list(circuit.factors)
        uses = Counter(index for term in [self._value, *factors, *(term for _, term in gates)] for index in term.reads)
        consulted = Counter(map(self._district, (term for _, term in gates)))
        for variable, term in gates:
            if (district := self._district(term)) is None:
                self._extend(variable, ([(code, CERTAIN)] for code in self._codes(term)))
            else:
                self._consult(variable, term, district)
            uses.subtract(term.reads)
            for factor in [factor for factor in factors if factor.reads <= {v.index for v in self._live}]:
                self._require(factor)
                factors.remove(factor)
                uses.subtract(factor.reads)
            consulted[district] -= 1
            self._merge(lambda variable: uses[variable.index] > 0, None if consulted[district] else district)
        for factor in factors:
            self._require(factor)
        values = ops.items(ops.numbers(self._read(self._value)), NUMBER) if self._runs else []
        if not all(isinstance(value, Fraction) for value in values):
            raise Declined("in some model, this is the mean of a value that is missing or not exact")
        return Polynomial.of((run[1], w * value) for (run, w), value in zip(self._runs.items(), values, strict=True))

    def _district(self, term: Term) -> int | None:
        match term:
            case Predict(model=Mechanism(feature)):
                return self._models.district_of[feature.index]
        return None

    def _read(self, term: Term) -> Values:
        columns: dict[Term, Values] = {
            variable: np.array([codes[place] for codes, _ in self._runs], dtype=np.float64)
            for place, variable in enumerate(self._live)
            if variable.index in term.reads
        }
        return read(term, columns, len(self._runs))

    def _codes(self, term: Term) -> list[float]:
        if isinstance(term, Const):
            return [encode(term.value, term.sort)] * len(self._runs)
        return ops.codes(self._read(term)).tolist() if self._runs else []

    def _require(self, formula: Term) -> None:
        pairs = zip(self._runs.items(), self._codes(formula), strict=True)
        self._runs = dict(run for run, code in pairs if code == 1)

    def _consult(self, variable: Var, term: Term, place: int) -> None:
        assert isinstance(term, Predict) and isinstance(term.model, Mechanism)
        noise, *parents = term.inputs
        if not noise.reads <= self._models.model.noises.keys():
            raise Declined("where the model is open, this must be asked of one arrow at a time")
        district, feature = self._models.districts[place], term.model.feature.index
        options: dict[Cell, list[tuple[float, Event]]] = {}

        def branches(event: Event, *codes: float) -> list[tuple[float, Event]]:
            if (cell := Cell(place, feature, codes)) not in options:
                if any(code != code for code in codes):
                    raise Declined("where the model is open, no feature can be set to `missing`")
                every = [(code, frozenset([(cell, code)])) for code in district.values[feature]]
                possible = [(code, response) for code, response in every if district.known.get(response) != 0]
                options[cell] = possible if len(possible) > 1 else [(possible[0][0], CERTAIN)]
            return [option for option in options[cell] if option[1] <= event] or options[cell]

        self._extend(variable, map(branches, [event for _, event in self._runs], *map(self._codes, parents)))

    def _extend(self, variable: Var, branches: Iterable[list[tuple[float, Event]]]) -> None:
        longer = {}
        for ((codes, event), weight), options in zip(self._runs.items(), branches, strict=False):
            clock.check()
            for code, response in options:
                longer[(*codes, code), event | response] = weight
            if len(longer) > tuning.RESPONSE_RUNS:
                raise TooLarge(f"this depends on more than {tuning.RESPONSE_RUNS:,} combinations of responses")
        self._runs = longer
        self._live.append(variable)

    def _merge(self, is_needed: Callable[[Var], bool], finished: int | None) -> None:
        kept = [place for place, variable in enumerate(self._live) if is_needed(variable)]
        if finished is None and len(kept) == len(self._live):
            return
        merged: dict[tuple[tuple[float, ...], Event], Fraction] = defaultdict(Fraction)
        for (codes, event), weight in self._runs.items():
            part = frozenset([response for response in event if response[0].district == finished])
            if finished is not None and part and (chance := self._models.districts[finished].evident(part)) is not None:
                event, weight = event - part, weight * chance
            if weight:
                merged[tuple([codes[place] for place in kept]), event] += weight
        self._runs, self._live = merged, [self._live[place] for place in kept]
