"""The weight of a circuit times tables of chances that are given as arrays, such as those of a Bayesian network."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Index
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Var
from cfcheck.formula.values import Numbers
from cfcheck.runtime import trace
from cfcheck.weigh.circuit import Circuit
from cfcheck.weigh.contraction import Sum
from cfcheck.weigh.ordering import plan
from cfcheck.weigh.tables import Table, Tabulator, require_room


@dataclass(frozen=True, eq=False)
class Chances:
    """The chance at a position is `chances[states[position]]`."""

    states: Index
    chances: Rationals

    def on(self, axes: Sequence[Var | int]) -> tuple[Table, Rationals]:
        """As a factor, with each dimension on the axis of an input of its own, or fixed at one position."""
        states = np.asarray(self.states[tuple(slice(None) if isinstance(axis, Var) else axis for axis in axes)])
        return Table(tuple(axis.index for axis in axes if isinstance(axis, Var)), states, self.chances), self.chances


def weight(circuit: Circuit, factors: Sequence[tuple[Table, Rationals]], exact: bool) -> Numbers:
    """The circuit has one row, its factors are formulas, and each input of several values is on some table's axis."""
    return trace.attempt("elimination", lambda: _Product(circuit, factors).weighed(exact))


class _Product(Sum):
    def __init__(self, circuit: Circuit, factors: Sequence[tuple[Table, Rationals]]) -> None:
        tables = Tabulator(circuit)
        tests = [
            (table, Rationals.whole(ops.codes(table.values) == 1)) for table in map(tables.factor, circuit.factors)
        ]
        self.circuit, self.sizes, self.weights = circuit, tables.sizes, [*factors, *tests]
        self.links, self.private, self.kept = [(link, set()) for link in tables.links], set(), []
        scopes = [*(table.scope for table, _ in self.weights), *((*link.scope, link.axis) for link in tables.links)]
        self.plan = plan(scopes, self.sizes, ())
        require_room(self.plan.largest, 32)
