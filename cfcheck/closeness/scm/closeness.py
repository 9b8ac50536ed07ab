"""An SCM behind the closeness protocol."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cfcheck.closeness.protocol import Closeness, Counterparts
from cfcheck.closeness.scm.abduction import require_possible, strays
from cfcheck.closeness.scm.history import Memory
from cfcheck.closeness.scm.interventions import families
from cfcheck.closeness.scm.model import CausalModel
from cfcheck.closeness.scm.population import Generated
from cfcheck.closeness.scm.prediction import Start, shares
from cfcheck.closeness.scm.unfolding import unfolded
from cfcheck.closeness.scm.unrolling import Unsupported, not_one_intervention
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Mask
from cfcheck.formula.points import Frame
from cfcheck.formula.terms import Term, Would
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import Numbers
from cfcheck.runtime import tuning


class Causal(Closeness):
    nests_antecedents = False
    population: Generated | None

    def __init__(self, model: CausalModel) -> None:
        self.model = model
        self.population = Generated(model) if model.generates_worlds else None
        self._memory = Memory(model.name)

    def starts(self, frame: Frame, judge: Valuation) -> Iterator[Start]:
        """The frame's points, in groups that came here by the same kind of interventions."""
        for index, history in self._memory.recall(frame.points):
            part = frame if len(index) == len(frame) else frame.take(index)
            odd = frozenset[int]().union(*(strays(self.model, codes) for codes in history.stages))
            if len(history.stages) == 1:
                require_possible(self.model, part.points, odd)
            yield Start(self.model, self._memory, index, history, part, judge, odd)

    def counterparts(self, antecedent: Term, frame: Frame, judge: Valuation) -> Counterparts:
        return _normalised([part for start in self.starts(frame, judge) for part in start.listed(antecedent)], frame)

    def draws(self, antecedent: Term, frame: Frame, judge: Valuation) -> Counterparts:
        parts = []
        for start in self.starts(frame, judge):
            if ops.compare(">", start.interventions(antecedent), np.ones(len(start.index))).any():
                raise not_one_intervention(antecedent)
            parts += start.listed(antecedent)
        return _normalised(parts, frame)

    def decisive(self, arrow: Would, frame: Frame, judge: Valuation) -> Counterparts:
        return _normalised([part for start in self.starts(frame, judge) for part in start.decisive(arrow)], frame)

    def truth(self, arrow: Would, frame: Frame, judge: Valuation) -> tuple[Mask, Mask] | None:
        if not self.model.noises:
            # Nothing is random, so a few interventions are quickest on plain arrays.
            found = families(arrow.antecedent, self.model, frozenset())
            if sum(family.size for family in found) <= tuning.SCM_COUNTERPARTS_LISTED:
                return None
        holds, vacuous = np.zeros((2, len(frame)), dtype=np.bool_)
        for start in self.starts(frame, judge):
            if (decided := start.truth(arrow)) is None:
                return None
            holds[start.index], vacuous[start.index] = decided
        return holds, vacuous

    def chance(self, formula: Term, frame: Frame, judge: Valuation) -> Numbers | None:
        if not self.model.noises or not len(frame):
            return None
        try:
            parts = [(start.index, start.chance(formula)) for start in self.starts(frame, judge)]
        except Unsupported:
            return None
        order = np.argsort(np.concatenate([index for index, _ in parts]))
        return ops.numbers(ops.concatenate([chances for _, chances in parts])).take(order)

    def unfold(self, arrow: Would, judge: Valuation) -> Term | None:
        return unfolded(self.model, arrow)

    def reads(self, features: frozenset[int]) -> frozenset[int] | None:
        """Every feature matters if some worlds are errors, or if clamped values are to be counted."""
        model = self.model
        if any(equation.residual for equation in model.equations.values()):
            return None
        if model.risky or model.space.constraints or not model.allows_every_world:
            return None
        return model.bearing_on(features)


def _normalised(parts: list[Counterparts], frame: Frame) -> Counterparts:
    if not parts:
        return Counterparts.themselves(frame, np.zeros(0, dtype=np.intp))
    found = Counterparts.concatenate(parts)
    return found if len(parts) == 1 else replace(found, chances=shares(found.chances, found.source, len(frame)))
