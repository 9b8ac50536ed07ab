"""SCIP and Marabou on ReLU networks with one output, whose inputs are whole numbers from 0 to `tops`.

Each gives None when its time runs out. Marabou reasons over the reals, so only its refutations carry over to the steps.
"""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from cfcheck.formula.arrays import Floats

Layers = Sequence[tuple[Floats, Floats]]


def _scip(seconds: float) -> Any:
    import pyscipopt

    model = pyscipopt.Model()
    model.hideOutput()
    model.setParam("limits/time", seconds)
    # On big-M programs these settings are quicker than the defaults.
    model.setSeparating(pyscipopt.SCIP_PARAMSETTING.OFF)
    model.setHeuristics(pyscipopt.SCIP_PARAMSETTING.FAST)
    return model


def _big_m(model: Any, layers: Layers, values: list[Any], low: Floats, high: Floats) -> Any:
    """The output, with a binary for each ReLU that intervals leave undecided."""
    from pyscipopt import quicksum

    for depth, (weights, bias) in enumerate(layers, 1):
        sums = [
            quicksum(weight * value for weight, value in zip(column, values, strict=True)) + offset
            for column, offset in zip(weights.T.tolist(), bias.tolist(), strict=True)
        ]
        if depth == len(layers):
            break
        middle, radius = (low + high) / 2 @ weights + bias, (high - low) / 2 @ np.abs(weights)
        values = []
        for before, least, most in zip(sums, (middle - radius).tolist(), (middle + radius).tolist(), strict=True):
            values.append(after := model.addVar(lb=max(least, 0), ub=max(most, 0)))
            if least >= 0:
                model.addCons(after == before)
            elif most > 0:
                active = model.addVar(vtype="B")
                model.addConss([after >= before, after <= most * active, after <= before - least * (1 - active)])
        low, high = (middle - radius).clip(0), (middle + radius).clip(0)
    return sums[0]


def scip_nearest(layers: Layers, tops: Floats, origin: Floats, seconds: float) -> tuple[float, bool]:
    """The least `l1` distance to a positive output that was found, and whether it was proved least."""
    model = _scip(seconds)
    values, gaps = [model.addVar(vtype="I", ub=top) for top in tops.tolist()], [model.addVar(obj=1) for _ in tops]
    for value, gap, old in zip(values, gaps, origin.tolist(), strict=True):
        model.addConss([gap >= value - old, gap >= old - value])
    model.addCons(_big_m(model, layers, values, 0 * tops, tops) >= 0)
    model.optimize()
    return model.getObjVal() if model.getNSols() else math.inf, model.getStatus() == "optimal"


def _with_bit(layers: Layers, bit: int, sign: int, lead: float) -> Layers:
    """The network with its last input fixed, whose output is `sign` times its own, less the lead."""
    (first, bias), *middle, (last, offset) = layers
    return [(first[:-1], bias + bit * first[-1]), *middle, (sign * last, sign * offset - lead)]


def _flips(layers: Layers, lead: float) -> list[list[Layers]]:
    return [[_with_bit(layers, bit, -1, lead), _with_bit(layers, 1 - bit, 1, lead)] for bit in (0, 1)]


def scip_no_flip(layers: Layers, tops: Floats, lead: float, seconds: float) -> bool | None:
    """Whether the last input, a bit, never takes the output from `-lead` to `lead`."""
    for copies in _flips(layers, lead):
        model = _scip(seconds)
        values = [model.addVar(vtype="I", ub=top) for top in tops[:-1].tolist()]
        for copy in copies:
            model.addCons(_big_m(model, copy, values, 0 * tops[:-1], tops[:-1]) >= 0)
        model.optimize()
        if model.getStatus() != "infeasible":
            return False if model.getNSols() else None
    return True


def _marabou_reaches(copies: Sequence[Layers], low: Floats, high: Floats, seconds: float) -> bool | None:
    """Whether some input in the box makes every copy's output at least 0."""
    from maraboupy import MarabouCore

    query = MarabouCore.InputQuery()
    query.setNumberOfVariables(len(low) + sum(2 * len(bias) for copy in copies for _, bias in copy) - len(copies))
    fresh = iter(range(len(low), query.getNumberOfVariables()))
    for i, (least, most) in enumerate(zip(low.tolist(), high.tolist(), strict=True)):
        query.markInputVariable(i, i)
        query.setLowerBound(i, least)
        query.setUpperBound(i, most)
    for position, layers in enumerate(copies):
        values = list(range(len(low)))
        for depth, (weights, bias) in enumerate(layers, 1):
            sums = [next(fresh) for _ in bias]
            for before, column, offset in zip(sums, weights.T.tolist(), bias.tolist(), strict=True):
                equation = MarabouCore.Equation()
                for weight, value in zip([*column, -1.0], [*values, before], strict=True):
                    equation.addAddend(weight, value)
                equation.setScalar(-offset)
                query.addEquation(equation)
            values = [next(fresh) for _ in bias] if depth < len(layers) else []
            for before, after in zip(sums, values, strict=False):
                MarabouCore.addReluConstraint(query, before, after)
                query.setLowerBound(after, 0)
        query.markOutputVariable(sums[0], position)
        query.setLowerBound(sums[0], 0)
    options = MarabouCore.Options()
    options._verbosity, options._numWorkers, options._timeoutInSeconds = 0, 1, math.ceil(seconds)
    return {"sat": True, "unsat": False}.get(MarabouCore.solve(query, options, "")[0])


def marabou_nearest(layers: Layers, tops: Floats, origin: Floats, seconds: float) -> tuple[float, bool]:
    """The same as `scip_nearest` under `linf`, by doubling and then halving a whole radius."""
    cleared, found, end = 0, math.inf, time.perf_counter() + seconds
    while found - cleared > 1 and (left := end - time.perf_counter()) > 0:
        radius = 2 * cleared + 1 if found == math.inf else int(cleared + found) // 2
        reaches = _marabou_reaches([layers], (origin - radius).clip(0), np.minimum(origin + radius, tops), left)
        if reaches is None:
            break
        cleared, found = (cleared, radius) if reaches else (radius, found)
    return found, found - cleared <= 1


def marabou_no_flip(layers: Layers, tops: Floats, lead: float, seconds: float) -> bool | None:
    for copies in _flips(layers, lead):
        if (reaches := _marabou_reaches(copies, 0 * tops[:-1], tops[:-1], seconds)) is not False:
            return None if reaches is None else False
    return True
