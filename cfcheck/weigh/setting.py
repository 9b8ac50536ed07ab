"""Whether a circuit has a setting of positive weight, and one such: by elimination, or else by the search layer."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import numpy as np

from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats, Mask, distinct_rows
from cfcheck.formula.domains import Grid
from cfcheck.formula.rewrite import substitute, subterms, total
from cfcheck.formula.terms import FALSE, TRUE, And, Compare, Const, Term, Var
from cfcheck.formula.valuation import Valuation
from cfcheck.model.space import Space
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import Declined
from cfcheck.search.finder import finder
from cfcheck.weigh.circuit import Circuit, Input
from cfcheck.weigh.eliminate import possible, tabulated
from cfcheck.weigh.listing import at_setting
from cfcheck.weigh.reading import variables


def occurs(circuit: Circuit) -> Mask:
    """The rows at which some setting satisfies the factors: all at once if memory allows, else one by one."""
    if FALSE in circuit.factors:
        return np.zeros(circuit.rows, dtype=np.bool_)
    try:
        return possible(circuit)
    except Declined:
        columns = [ops.codes(column) for column in circuit.pruned([]).given.values()]
        first, kind = distinct_rows(np.column_stack([np.zeros(circuit.rows), *columns]))
        return np.array([setting(circuit.take(row)) is not None for row in first[:, None]])[kind]


def setting(circuit: Circuit) -> dict[int, float] | None:
    """One code for each input that matters, such that the factors hold. The circuit has one row."""
    if FALSE in circuit.factors:
        return None
    circuit = circuit.pruned([])
    with contextlib.suppress(Declined):
        problem = tabulated(circuit, [])
        if problem.plan.work <= tuning.ELIMINATED_WORK:
            return problem.setting()
    return _searched(circuit)


def _searched(circuit: Circuit) -> dict[int, float] | None:
    features = [Var(place, v.variable.name, v.variable.domain) for place, v in enumerate(circuit.inputs.values())]
    terms: dict[int, Term] = dict(zip(circuit.inputs, features, strict=True))
    goal = [_support(values, feature) for values, feature in zip(circuit.inputs.values(), features, strict=True)]

    all_on_grid = True
    for variable in variables(And((*circuit.factors, *(term for _, term in circuit.gates.values())))):
        if (column := circuit.given.get(variable.index)) is not None:
            terms[variable.index] = Const(ops.items(column, variable.sort)[0], variable.sort)
            all_on_grid &= bool(variable.domain.holds(ops.codes(column))[0])
    for index, (gate, term) in circuit.gates.items():
        terms[index] = term = substitute(total(term), terms)
        if term.depth > tuning.GATE_DEPTH and all_on_grid and not _holds_missing(circuit.gates[index][1]):
            features.append(named := Var(len(features), gate.name, gate.domain))
            goal.append(
                build.disjunction([Compare("=", named, term), build.negation(build.on_steps(term, gate.domain))])
            )
            terms[index] = named
    goal += [substitute(total(factor), terms) for factor in circuit.factors]

    world = finder(Space(tuple(features)).steps, build.conjunction(goal), None, Valuation()).any_world()
    if world is None:
        return None
    return dict(zip(circuit.inputs, world.tolist(), strict=False))


def example(circuit: Circuit, outputs: Sequence[Term]) -> Floats | None:
    """The outputs' codes under one such setting, replayed by plain arithmetic."""
    chosen = setting(circuit)
    return None if chosen is None else at_setting(circuit, chosen, outputs)


def _support(values: Input, feature: Var) -> Term:
    if len(values) == feature.domain.size:
        return TRUE
    if isinstance(values.positions, range) and isinstance(feature.domain, Grid):
        ends = feature.domain.at(np.array([values.positions[0], values.positions[-1]])).tolist()
        low, high = (build.literal(feature, end) for end in ends)
        return And((Compare(">=", feature, low), Compare("<=", feature, high)))
    return build.disjunction(build.has_code(feature, code) for code in values.codes.tolist())


def _holds_missing(term: Term) -> bool:
    return any(isinstance(part, Const) and part.value is None for part in subterms(term))
