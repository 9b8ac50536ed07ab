"""The C library's `exp`, which the boosting libraries call. NumPy has its own, whose last digit can differ."""

from __future__ import annotations

import math

import numpy as np

from cfcheck.formula.arrays import Array
from cfcheck.runtime.kernels import kernel


def exp(values: Array) -> Array:
    """In the precision of the argument."""
    result = np.array(values, order="C")
    _exponentiate(result.reshape(-1))
    return result


@kernel
def _exponentiate(values: Array) -> None:
    for i in range(len(values)):
        values[i] = math.exp(values[i])


def log(values: Array) -> Array:
    return np.log(values.astype(np.float64)).astype(values.dtype)
