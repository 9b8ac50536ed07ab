"""Small compiled loops whose order of arithmetic matters."""

from __future__ import annotations

import math

import numpy as np

from cfcheck.formula.arrays import Array, Floats
from cfcheck.runtime.kernels import kernel


@kernel
def exponentiate(values: Array) -> None:
    for i in range(len(values)):
        values[i] = math.exp(values[i])


@kernel
def affine(inputs: Floats, weights: Floats, bias: Floats, rectify: bool) -> Floats:
    """`inputs @ weights + bias`. Unlike with BLAS, a row's result does not depend on the rows beside it."""
    outputs = np.zeros((len(inputs), len(bias)))
    for row in range(len(inputs)):
        sums = outputs[row]
        for i in range(len(weights)):
            value = inputs[row, i]
            if value != 0:
                for unit in range(len(bias)):
                    sums[unit] += value * weights[i, unit]
        for unit in range(len(bias)):
            total = sums[unit] + bias[unit]
            sums[unit] = max(total, 0.0) if rectify else total
    return outputs
