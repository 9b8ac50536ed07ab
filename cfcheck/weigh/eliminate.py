"""Variable elimination over a circuit's tables, for all its rows at once."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Mask
from cfcheck.formula.domains import BOOL
from cfcheck.formula.terms import And, Const, If, Term
from cfcheck.formula.values import Numbers, Values
from cfcheck.runtime import trace
from cfcheck.runtime.errors import InputError, TooLarge
from cfcheck.search.refusals import refusal
from cfcheck.weigh.arithmetic import Possibility
from cfcheck.weigh.circuit import Circuit
from cfcheck.weigh.contraction import Sum
from cfcheck.weigh.listing import at_setting


@dataclass(frozen=True, eq=False)
class Joint:
    """`values[k]` lists what output k can be. `weights` runs over their combinations, and within each over rows."""

    values: list[Values]
    weights: Numbers


def joint(circuit: Circuit, outputs: Sequence[Term], exact: bool, *, relative: bool = False) -> Joint:
    """The weight of each combination of the outputs' values: exact if asked for or cheap, otherwise estimated.

    With `relative`, only the ratios of the weights are right.
    """
    return trace.attempt("elimination", partial(_joint, circuit, outputs, exact, relative))


def _joint(circuit: Circuit, outputs: Sequence[Term], exact: bool, relative: bool) -> Joint:
    problem = tabulated(circuit, outputs)
    return Joint(problem.values, problem.weighed(exact, relative))


def weight(circuit: Circuit, exact: bool) -> Numbers:
    """The total weight at each row."""
    try:
        return joint(circuit, [], exact).weights
    except TooLarge:
        return ops.numbers(ops.concatenate([weight(half, exact) for half in _halves(circuit)]))


def chance(circuit: Circuit, formula: Term, exact: bool) -> Numbers:
    """The formula's share of the weight at each row, which must have some."""
    try:
        found = joint(circuit, [formula], exact, relative=True)
    except TooLarge:
        return ops.numbers(ops.concatenate([chance(half, formula, exact) for half in _halves(circuit)]))
    holds = (ops.codes(found.values[0]) == 1).repeat(circuit.rows)
    row = np.arange(len(holds)) % circuit.rows
    yes, no = (found.weights.take(i).totals(row[i], circuit.rows) for i in map(np.flatnonzero, (holds, ~holds)))
    share = ops.combine("/", yes, ops.combine("+", yes, no))
    # A certainty stays exact, so that comparing it with 1 needs no second run.
    return ops.numbers(ops.choose(ops.compare("=", no, np.zeros(circuit.rows)), np.ones(circuit.rows), share))


def possible(circuit: Circuit) -> Mask:
    """The rows at which some setting has weight."""
    try:
        return np.asarray(tabulated(circuit, []).run(Possibility()), dtype=np.bool_)
    except TooLarge:
        return np.concatenate([possible(half) for half in _halves(circuit)])


def tabulated(circuit: Circuit, outputs: Sequence[Term]) -> Sum:
    """Tables read a model at every value. One that its library rejects is an error only if no formula guards it."""
    with contextlib.suppress(InputError):
        return Sum(circuit, outputs)
    circuit = circuit.pruned(outputs)
    guard = And(tuple(factor for factor in circuit.factors if factor.sort == BOOL))
    read = [guard, *(term for _, term in circuit.gates.values())]
    read += [If(guard, term, Const(None, term.sort)) for term in (*circuit.factors, *outputs)]
    rejected = build.disjunction(refusal(term, {*circuit.given, *circuit.gates}) for term in read)
    meeting = replace(circuit, factors=(rejected,))
    for row in np.flatnonzero(ops.codes(Sum(meeting, [], lenient=True).run(Possibility())))[:1, None]:
        at_setting(meeting.take(row), Sum(meeting.take(row), [], lenient=True).setting() or {}, read)
        raise AssertionError("a model has an answer that it was said to lack")
    return Sum(circuit, outputs, lenient=True)


def _halves(circuit: Circuit) -> list[Circuit]:
    """Called while `TooLarge` is being handled, which a single row passes on."""
    if circuit.rows == 1:
        raise
    return [circuit.take(rows) for rows in np.array_split(np.arange(circuit.rows), min(circuit.rows, 4))]
