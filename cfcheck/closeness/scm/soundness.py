"""What must be ruled out before a circuit's answer counts: faults, and questions that tables leave open."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from cfcheck.closeness.protocol import NotFixed
from cfcheck.closeness.scm.model import Equation
from cfcheck.closeness.scm.worlds import Fault, World, Worlds
from cfcheck.formula import build
from cfcheck.formula.domains import decode
from cfcheck.formula.rewrite import substitute, subterms
from cfcheck.formula.terms import FALSE, Compare, Not, Term, Var
from cfcheck.formula.valuation import Valuation
from cfcheck.weigh.circuit import Circuit
from cfcheck.weigh.setting import example, occurs


def any_fault(worlds: Worlds) -> Fault | None:
    """The first fault that some row and noise can meet."""
    return next((fault for fault in worlds.faults if can_hold(worlds, fault.condition)), None)


def can_hold(worlds: Worlds, condition: Term) -> bool:
    return condition is not FALSE and bool(occurs(worlds.circuit([condition])).any())


def require_no_fault(worlds: Worlds) -> None:
    if (fault := any_fault(worlds)) is None:
        return
    circuit = worlds.circuit([fault.condition], fault.shown)
    codes = example(circuit.take(np.flatnonzero(occurs(circuit))[:1]), fault.shown)
    assert codes is not None
    raise fault.error(*(decode(code, term.sort) for code, term in zip(codes.tolist(), fault.shown, strict=True)))


def clamp_note(feature: Var) -> str:
    return f"counterfactual values of `{feature.name}` that were clamped to its domain: {{}}"


def tally_clamps(worlds: Worlds, judge: Valuation) -> None:
    for feature, clamped in worlds.clamps:
        judge.tally(clamp_note(feature), int(occurs(worlds.circuit([clamped])).sum()))


def require_fixed(worlds: Worlds, circuit: Circuit, outputs: Sequence[Term] = (), known: Sequence[Term] = ()) -> None:
    """Raise `NotFixed` unless all models with these tables are sure to agree, so that one can answer for them.

    They do if, wherever `known` holds, each table is consulted at one row that leaves something to chance.
    """
    if not worlds.uses:
        return
    needed = circuit.needed([*circuit.factors, *outputs])
    evidence = {part for factor in circuit.factors for part in subterms(factor)}
    used: dict[Equation, dict[World, None]] = defaultdict(dict)
    for use, equation, world in worlds.uses:
        if use.index in needed if isinstance(use, Var) else use in evidence:
            used[equation][world] = None
    for equation, where in used.items():
        assert equation.certain is not None
        for one, other in itertools.combinations(where, 2):
            parents = worlds.model.parents[equation.feature.index]
            differ = (
                Not(Compare("=", one.values[i], other.values[i]))
                for i in parents
                if one.values[i] is not other.values[i]
            )
            random = (build.negation(substitute(equation.certain, world.values)) for world in (one, other))
            clash = build.conjunction([one.reached, other.reached, *random, build.disjunction(differ)])
            if can_hold(worlds, build.conjunction([*known, clash])):
                raise NotFixed(
                    f"the tables of `{worlds.model.name}` do not fix this: it depends on how `{equation.feature.name}` "
                    "in one world goes with its value in another",
                    hint="ask for the `bounds` of a probability, or assume more, as in `network(…, noise: monotone)`",
                )
