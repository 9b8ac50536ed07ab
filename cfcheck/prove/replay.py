"""Hands a sphere model to the ordinary evaluator, which shares no code with the provers and has the last word."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from cfcheck.closeness.spheres import Spheres
from cfcheck.evaluate.evaluator import Evaluator
from cfcheck.formula.arrays import members
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.terms import Term, Var
from cfcheck.model.groups import NAME_TAG
from cfcheck.model.space import Space
from cfcheck.prove.models import SphereModel


def holds_for_evaluator(formula: Term, letters: Sequence[Var], model: SphereModel) -> bool:
    """At the first world. `letters[i].index` is i."""
    declarations = _AsDeclared(letters, model)
    first = Frame(declarations.worlds.take(slice(1)))
    return bool(Evaluator(declarations, _undeclared).truth(formula, first)[0])


class _AsDeclared:
    """What the model's spec declares. Loading that text would cost more than deciding a large belief base does."""

    def __init__(self, letters: Sequence[Var], model: SphereModel) -> None:
        self.space, self.names = Space(tuple(letters)), dict[Term, str]()
        valuations = map(model.valuation, range(len(model)))
        codes = np.array([[valuation[letter.name] for letter in letters] for valuation in valuations], dtype=float)
        self.worlds = Points(codes, {NAME_TAG: np.arange(len(model))})
        lines = {world: list(map(members, ranking)) for world, ranking in enumerate(model.rankings)}
        self._spheres = Spheres(self.worlds, list(map(str, lines)), lines, lambda _points, _judge: None)

    def closeness(self, name: str) -> Spheres:
        return self._spheres

    def group(self, name: str) -> NoReturn:
        _undeclared(name)


def _undeclared(name: str) -> NoReturn:
    raise AssertionError(f"a formula of a sphere logic cannot name `{name}`")
