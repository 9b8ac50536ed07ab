"""A causal graph without its equations."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cfcheck.closeness.scm.model import CausalModel, Equation
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import Grid
from cfcheck.formula.terms import Predict, Term, Var
from cfcheck.model.space import Space
from cfcheck.runtime.errors import Place
from cfcheck.weigh.circuit import Input


@dataclass(frozen=True, eq=False)
class Mechanism:
    """An equation that is not known, which a circuit calls like a model, on a noise and the parents."""

    feature: Var

    def predict(self, inputs: Floats) -> Floats:
        """A stand-in, for the checks that any SCM gets when it is declared."""
        return self.feature.domain.at(np.zeros(len(inputs)))

    def scores(self, inputs: Floats) -> Floats:
        raise TypeError("an equation has no scores")


def skeleton(
    name: str,
    space: Space,
    parents: Mapping[Var, Sequence[Var]],
    listed: Sequence[Term],
    places: Mapping[Var, Place | None],
) -> CausalModel:
    """The graph as an SCM of unknown equations, so that arrows mean here what they mean in any."""
    noises = [Input.evenly(Var(len(space.features) + k, "noise", Grid.counting(1))) for k in range(len(parents))]
    equations = [
        Equation(
            feature, Predict(feature.name, Mechanism(feature), (noise.variable, *own), feature.sort), places[feature]
        )
        for noise, (feature, own) in zip(noises, parents.items(), strict=True)
    ]
    model = CausalModel(name, space, noises, equations, listed)
    # An unknown equation gives a value of its domain, also where that is a list of numbers.
    model.risky = set()
    model.space = replace(
        space,
        constraints=tuple(c for c in space.constraints if c not in listed or not c.reads <= model.equations.keys()),
    )
    return model
