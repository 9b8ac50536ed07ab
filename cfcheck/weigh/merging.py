"""Merges the values of an input that no comparison with a literal and no tree threshold tells apart."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from cfcheck.classifiers.forms import TreeEnsemble
from cfcheck.formula.domains import Grid
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import And, Compare, Const, If, Predict, Term, Var
from cfcheck.runtime import tuning
from cfcheck.weigh.circuit import Circuit, Input


def merged(circuit: Circuit, outputs: Sequence[Term]) -> Circuit:
    """The circuit, pruned, with one value of an input for each stretch on which all its terms agree."""
    circuit = circuit.pruned(outputs)
    starts: dict[Var, set[int] | None] = {
        values.variable: set()
        for values in circuit.inputs.values()
        if isinstance(values.positions, range) and len(values) > tuning.MERGED_VALUES
    }
    if not starts:
        return circuit
    terms = (*circuit.factors, *outputs, *(term for _, term in circuit.gates.values()))
    for node in subterms(And(terms)):
        for place, child in enumerate(node.children):
            if isinstance(child, Var) and (known := starts.get(child)) is not None:
                cuts = _cuts(node, place, child)
                starts[child] = None if cuts is None else known.union(cuts)
    fewer = {v.index: _stretches(circuit.inputs[v.index], cuts) for v, cuts in starts.items() if cuts is not None}
    return replace(circuit, inputs=circuit.inputs | fewer)


def _cuts(node: Term, place: int, feature: Var) -> Iterable[int] | None:
    """The positions at which this use of a feature may see a change. None means at any."""
    domain = feature.domain
    if isinstance(node, Compare) and isinstance(domain, Grid):
        bounds = list(_branches(node.children[1 - place]))
        if all(isinstance(bound, Const) for bound in bounds):
            numbers = [b.value for b in bounds if isinstance(b, Const) and isinstance(b.value, Fraction)]
            positions = [(number - domain.first) / domain.step for number in numbers]
            below, above = [math.ceil(p) for p in positions], [math.floor(p) + 1 for p in positions]
            if node.relation == "=":
                return below + above
            return below if (node.relation in ("<", ">=")) == (place == 0) else above
    if isinstance(node, Predict) and isinstance(node.model, TreeEnsemble):
        trees = node.model.trees
        tests = trees.column == place
        if (trees.subset[tests] < 0).all():
            refused = [end for column, *ends in node.model.refused if column == place for end in ends if end == end]
            return (len(domain.between(-math.inf, cut)) for cut in np.union1d(trees.threshold[tests], refused).tolist())
    return None


def _branches(term: Term) -> Iterator[Term]:
    if isinstance(term, If):
        yield from _branches(term.then)
        yield from _branches(term.otherwise)
    else:
        yield term


def _stretches(values: Input, starts: set[int]) -> Input:
    span = values.positions
    first = np.array(sorted({span[0], *(start for start in starts if start in span)}))
    lengths = Rationals.whole(np.diff(first, append=span[-1] + 1))
    return Input(values.variable, first, lengths * Rationals.full(1, values.each))
