"""A Bayesian network as an SCM, whose equations are built only for a question that needs more than the tables.

A probability that consults each table in one world only is a sum over a product of the tables of its ancestors.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cfcheck.closeness.scm.closeness import Causal
from cfcheck.closeness.scm.evidence import Evidence, observation_in
from cfcheck.closeness.scm.history import Memory
from cfcheck.closeness.scm.model import CausalModel, Equation
from cfcheck.closeness.scm.population import UNLISTED, Generated
from cfcheck.closeness.scm.skeleton import Mechanism
from cfcheck.closeness.scm.tables import ConditionalTable
from cfcheck.closeness.scm.unrolling import Unrolling
from cfcheck.formula import build
from cfcheck.formula.domains import encode
from cfcheck.formula.points import Points
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import TRUE, Const, Predict, Term, Var
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import Numbers
from cfcheck.weigh import product
from cfcheck.weigh.circuit import Circuit, Input


class Bayesian(Causal):
    """`graph` is the network's skeleton. Unless the noise is `monotone`, it is a stand-in for any."""

    def __init__(self, graph: CausalModel, tables: Sequence[ConditionalTable], monotone: bool) -> None:
        self.graph, self.monotone, self._memory = graph, monotone, Memory(graph.name)
        self.tables = {table.feature.index: table for table in tables}
        self._is_whole = graph.generates_worlds and not graph.space.constraints
        plain = Generated(self.model) if graph.generates_worlds and not self._is_whole else None
        self.population = _Joint(self) if self._is_whole else plain

    @cached_property
    def model(self) -> CausalModel:  # type: ignore[override]
        graph, noises, equations = self.graph, [], []
        for index, table in enumerate(self.tables.values(), graph.width):
            noise, term = table.mechanism(index)
            place, certain = graph.equations[table.feature.index].place, None if self.monotone else table.certain()
            noises.append(noise)
            equations.append(Equation(table.feature, term, place, certain=certain))
        return CausalModel(graph.name, graph.space, noises, equations, list(graph.listed.values()))

    def reads(self, features: frozenset[int]) -> frozenset[int] | None:
        return self.graph.bearing_on(features) if self._allows_every_world else None

    @cached_property
    def _allows_every_world(self) -> bool:
        return self._is_whole and all(map(all, itertools.chain(*(t.rows.values() for t in self.tables.values()))))


class _Joint(Generated):
    def __init__(self, network: Bayesian) -> None:
        self._network, self._checked = network, True
        self.evidence = Evidence(self.worlds)

    @cached_property
    def model(self) -> CausalModel:  # type: ignore[override]
        return self._network.model

    def size(self, features: frozenset[int] | None) -> int:
        return max(self._network.graph.space.size(features), UNLISTED)

    def weight(self, formula: Term, judge: Valuation) -> Numbers:
        if formula is TRUE:
            return Rationals.full(1, 1)
        worlds = Unrolling(self._network.graph)
        circuit = worlds.circuit(build.conjuncts(worlds.drawn(formula))).pruned([])
        consulted = [
            (variable, term.model.feature, term.inputs[1:])
            for variable, term in circuit.gates.values()
            if isinstance(term, Predict) and isinstance(term.model, Mechanism)
        ]
        if worlds.faults or len({feature for _, feature, _ in consulted}) < len(consulted):
            return super().weight(formula, judge)
        inputs = {variable.index: Input.evenly(variable) for variable, _, _ in consulted}
        seen = {found[0]: found[1] for found in map(observation_in, circuit.factors) if found}
        inputs |= {v.index: inputs[v.index].only(code) for v, code in seen.items() if v.index in inputs}
        factors = []
        for variable, feature, parents in consulted:
            axes = [_axis(term, inputs, seen) for term in (*parents, variable)]
            summed = [axis for axis in axes if isinstance(axis, Var)]
            if None in axes or len(set(summed)) < len(summed):
                return super().weight(formula, judge)
            factors.append(self._network.tables[feature.index].factor.on(axes))  # type: ignore[arg-type]
        gates = {index: gate for index, gate in circuit.gates.items() if index not in inputs}
        return product.weight(Circuit(inputs, gates, circuit.factors), factors, judge.exact)

    @cached_property
    def _some_world(self) -> Points:
        """Each variable in turn takes its likeliest state."""
        network = self._network
        codes, places = np.zeros(network.graph.width), dict[Term, int]()
        for index in network.graph.equations:
            table = network.tables[index]
            row = table.rows[tuple([places[cause] for cause, _ in table.causes])]
            places[table.feature] = place = row.index(max(row))
            codes[index] = encode(table.values[place].value, table.values[place].sort)
        return Points(codes[None, :])


def _axis(term: Term, inputs: dict[int, Input], seen: dict[Var, float]) -> Var | int | None:
    """A variable to sum over, or the position of a fixed value. None for a value that is computed, or missing."""
    if isinstance(term, Var) and term.index in inputs:
        return int(seen[term]) if term in seen else term
    return int(encode(term.value, term.sort)) if isinstance(term, Const) and term.value is not None else None
