"""The C library's `exp` and `log`, which the boosting libraries call. NumPy's can differ in the last digit."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from functools import cache

import numpy as np

from cfcheck.formula.arrays import Array
from cfcheck.runtime import tuning


def exp(values: Array) -> Array:
    """In the precision of the argument."""
    if values.size <= 2 or (values.size <= tuning.EXPS_WITHOUT_NUMBA and "numba" not in sys.modules):
        return _each("exp", values)
    from cfcheck.classifiers.loops import exponentiate

    result = np.array(values, order="C")
    exponentiate(result.reshape(-1))
    return result


def log(values: Array) -> Array:
    return _each("log", values)


def _each(name: str, values: Array) -> Array:
    function = _function(name, values.dtype == np.float32)
    return np.array([function(value) for value in values.ravel().tolist()], values.dtype).reshape(values.shape)


@cache
def _function(name: str, single: bool) -> Callable[[float], float]:
    function = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)[name + "f" * single]
    function.restype = ctypes.c_float if single else ctypes.c_double
    function.argtypes = [function.restype]
    return function
