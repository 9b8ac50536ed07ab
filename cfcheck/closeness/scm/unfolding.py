"""An arrow as a plain formula of the world that it leaves, for proofs over all worlds of an SCM with roots."""

from __future__ import annotations

import math
from dataclasses import replace

from cfcheck.closeness.scm.history import History
from cfcheck.closeness.scm.model import CausalModel
from cfcheck.closeness.scm.unrolling import Unrolling
from cfcheck.formula import build
from cfcheck.formula.rewrite import simplify, substitute
from cfcheck.formula.terms import Term, Would
from cfcheck.runtime import limits, tuning
from cfcheck.weigh.circuit import Input, literal_settings
from cfcheck.weigh.setting import setting


def unfolded(model: CausalModel, arrow: Would) -> Term | None:
    """None unless every world can occur and none leads to a fault, since a formula cannot be an error."""
    if not model.allows_every_world or model.only_tables:
        return None
    worlds = Unrolling(model, History.at(model.space.corner[None, :]))
    refuted = worlds.circuit([worlds.sometimes(arrow, False, worlds.start)]).pruned([])
    if not worlds.exact or worlds.strays or math.prod(map(len, refuted.inputs.values())) > tuning.SCM_SETTINGS_SPELLED:
        return None
    anywhere = {feature.index: Input.evenly(feature) for feature in model.space.features}
    for fault in worlds.faults:
        circuit = worlds.circuit([fault.condition, *model.space.constraints])
        if setting(replace(circuit, inputs=circuit.inputs | anywhere, given={})) is not None:
            return None

    cases = []
    for values in literal_settings(list(refuted.inputs.values())):
        for index, (_, term) in refuted.gates.items():
            values[index] = substitute(term, values)
            if values[index].depth > limits.NESTING:
                return None
        cases.append(substitute(build.conjunction(refuted.factors), values))
    return simplify(build.negation(build.disjunction(cases)))
