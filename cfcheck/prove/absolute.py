"""The absolute logics, in which all worlds have the same spheres.

An arrow then has one truth value in the whole model, so nesting can be removed. An inner arrow becomes a fresh letter,
which must be true at every world in reach if the arrow is true, and at none if it is false. What is left is a flat
problem of VT, whose one system of spheres is handed to every world.

The stronger logics collapse. In VWA each world is in the innermost sphere, so there is only one sphere and an arrow is
a strict conditional. In VCA each world is alone in it, so there is only one world and an arrow is a material one.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from cfcheck.formula.terms import FALSE, And, Not, Or, Would
from cfcheck.prove.gates import NO
from cfcheck.prove.levels import Level
from cfcheck.prove.logics import LOGICS, Centring, Logic


class AbsoluteLevel(Level):
    def __init__(self, logic: Logic) -> None:
        super().__init__(LOGICS["VT"])
        self._centring = logic.centring

    @cached_property
    def below(self) -> Level:
        return _FlatLevel(self.logic, self._letter_for)

    def _arrow(self, arrow: Would) -> int:
        if self._centring == Centring.STRICT:
            return self.literal(Or((Not(arrow.antecedent), arrow.consequent)))
        if self._centring == Centring.WEAK:
            arrow = Would(And((arrow.antecedent, Not(arrow.consequent))), FALSE, arrow.closeness)
        return super()._arrow(arrow)

    def _letter_for(self, arrow: Would) -> int:
        letter = self.below.gates.variable()
        everywhere, nowhere = self._conditional(-letter, NO), self._conditional(letter, NO)
        self._always.add(self.gates.choice(self.literal(arrow), everywhere, nowhere))
        return letter


class _FlatLevel(Level):
    """The worlds that are put in the spheres. They have no spheres of their own to build."""

    def __init__(self, logic: Logic, letter_for: Callable[[Would], int]) -> None:
        super().__init__(logic)
        self._letter_for = letter_for

    def _arrow(self, arrow: Would) -> int:
        return self._letter_for(arrow)
