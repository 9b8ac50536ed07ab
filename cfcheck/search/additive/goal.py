"""A goal as a sum that must be large enough, a condition per feature, and a limit on the changes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.classifiers.forms import Halfspace, Network, Piecewise
from cfcheck.formula import build
from cfcheck.formula.domains import encode
from cfcheck.formula.terms import Changes, Compare, Const, Keep, Old, Predict, Term, Trait, Var
from cfcheck.runtime import rounding
from cfcheck.search.inputs import as_comparison, boundary, size_of
from cfcheck.search.protocol import Problem


@dataclass(frozen=True, eq=False)
class AdditiveGoal:
    """The model's part fails where the `gains` add up to less than `need`, and holds where they exceed it by more
    than `doubt`. Both allow for an error of `grain` in each gain, and for the rounding of their sum. Where `signs` has
    1 or -1 for a feature, raising or lowering it never harms the model's part, even after the library's rounding."""

    gains: list[Piecewise]
    need: float
    doubt: float
    grain: float
    conditions: list[Term]
    most_changes: int
    signs: dict[int, float]


def read(problem: Problem) -> AdditiveGoal | None:
    """None if the goal has another shape."""
    width = len(problem.features)
    conditions: list[list[Term]] = [[] for _ in range(width)]
    boundaries, most = [], width
    for part in build.conjuncts(problem.goal):
        if part.has(Trait.PARTIAL):
            return None
        if part.has(Trait.TRAINED):
            boundaries.append(boundary(part))
        elif isinstance(part, Keep):
            for feature in part.kept:
                conditions[feature.index].append(Compare("=", feature, Old(feature)))
        elif len(features := frozenset[int]().union(*part.levels)) == 1:
            conditions[min(features)].append(part)
        else:
            match as_comparison(part):
                case ("<" | "<=" as relation, Changes(counted), Const(Fraction() as limit)) if len(counted) == width:
                    most = min(most, math.ceil(limit) - 1 if relation == "<" else math.floor(limit))
                case _:
                    return None
    match boundaries:
        case [(Predict(model=Network(layers=()) as model, inputs=inputs), [[side]])]:
            varying = [term for term in inputs if not isinstance(term, Const)]
            is_additive = len({term for term in varying if isinstance(term, Var)}) == len(varying)
            if is_additive and math.isfinite(side.bound + side.slack):
                return _summed(model, inputs, side, [build.conjunction(parts) for parts in conditions], most)
    return None


def _summed(
    model: Network, inputs: tuple[Term, ...], side: Halfspace, conditions: list[Term], most: int
) -> AdditiveGoal:
    gains = [Piecewise(np.zeros(0), np.zeros(1), np.zeros(1), None)] * len(conditions)
    edge, sizes = side.bound - float(model.bias @ side.weights), np.abs(model.bias)
    for term, part in zip(inputs, model.contributions, strict=True):
        sizes = sizes + (np.abs(part.slope) * size_of(term) + np.abs(part.offset)).max(axis=0)
        sizes += 0 if part.missing is None else np.abs(part.missing)
        if isinstance(term, Var):
            gains[term.index] = part.along(side.weights)
        elif isinstance(term, Const):
            edge -= float(part.along(side.weights)(np.array([encode(term.value, term.of)]))[0])
    grain = rounding.GAP * (float(sizes @ np.abs(side.weights)) + abs(side.bound) + side.slack)
    slack = side.slack + 16 * (len(inputs) + 4) * grain
    monotone = model.monotone(side.weights)
    pairs = () if monotone is None else zip(inputs, monotone, strict=True)
    signs = {term.index: sign for term, sign in pairs if isinstance(term, Var)}
    return AdditiveGoal(gains, edge - slack, 2 * slack, grain, conditions, most, signs)
