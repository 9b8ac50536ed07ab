"""The steps that send each number through a monotone function. Each repeats the step's own operations, in order."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from cfcheck.classifiers.floats import below
from cfcheck.classifiers.readers.scikit.common import unsupported
from cfcheck.classifiers.readers.scikit.own_steps import UnreadStep
from cfcheck.classifiers.wires import Bundle, Wire
from cfcheck.formula.arrays import Floats

# Each rising function, with the number from which it is defined and whether that number is included.
_FUNCTIONS: dict[Any, tuple[float, bool] | None] = {
    np.log: (0.0, False),
    np.log2: (0.0, False),
    np.log10: (0.0, False),
    np.log1p: (-1.0, False),
    np.sqrt: (0.0, True),
    np.cbrt: None,
    np.arcsinh: None,
}


def standard(step: Any, given: Bundle) -> Bundle:
    return divided(_shifted(given, -step.mean_) if step.with_mean else given, step.scale_ if step.with_std else None)


def robust(step: Any, given: Bundle) -> Bundle:
    centred = _shifted(given, -step.center_) if step.with_centering else given
    return divided(centred, step.scale_ if step.with_scaling else None)


def max_abs(step: Any, given: Bundle) -> Bundle:
    scaled = divided(given, step.scale_)
    return _clipped(scaled, -1.0, 1.0) if getattr(step, "clip", False) else scaled


def min_max(step: Any, given: Bundle) -> Bundle:
    scaled = _shifted(multiplied(given, step.scale_), step.min_)
    return _clipped(scaled, *step.feature_range) if step.clip else scaled


def power(step: Any, given: Bundle) -> Bundle:
    from scipy import special, stats

    # Before 1.9 scikit-learn has a formula of its own, which rounds in another way.
    yeo_johnson = getattr(step, "_yeo_johnson_transform", stats.yeojohnson)
    wires = []
    for wire, exponent in zip(given.members, step.lambdas_, strict=True):
        if step.method == "box-cox":
            wires.append(_from(wire, 0.0, False, "Box-Cox").then(lambda x, e=exponent: special.boxcox(x, e), np.nan))  # type: ignore[misc]
        else:
            wires.append(wire.then(partial(yeo_johnson, lmbda=exponent), np.nan))
    return standard(step._scaler, Bundle(wires)) if step.standardize else Bundle(wires)


def quantile(step: Any, given: Bundle) -> Bundle:
    def through(quantiles: Any, values: Any) -> Any:
        return step._transform_col(values.copy(), quantiles, False)

    if given.sparse:
        raise unsupported("`QuantileTransformer` on sparse input")
    pairs = zip(given.members, step.quantiles_.T, strict=True)
    return Bundle([wire.then(partial(through, quantiles), np.nan) for wire, quantiles in pairs])


def function(step: Any, given: Bundle) -> Bundle:
    if step.func is None:
        return given
    name = getattr(step.func, "__name__", type(step.func).__name__)
    if not isinstance(step.func, np.ufunc) or step.func not in _FUNCTIONS or step.kw_args:
        raise UnreadStep(step, f"a `FunctionTransformer` of `{name}`")
    start = _FUNCTIONS[step.func]
    wires = [_from(wire, *start, f"`{name}`") if start else wire for wire in given.members]
    return Bundle([wire.then(step.func, np.nan) for wire in wires], given.sparse)


def multiplied(given: Bundle, factors: Any) -> Bundle:
    pairs = zip(given.members, _floats(factors), strict=True)
    return Bundle([wire.then(partial(np.multiply, factor), factor) for wire, factor in pairs], given.sparse)


def _shifted(given: Bundle, terms: Any) -> Bundle:
    pairs = zip(given.members, _floats(terms), strict=True)
    return Bundle([wire.then(partial(np.add, term), 1.0) for wire, term in pairs])


def divided(given: Bundle, scales: Any) -> Bundle:
    if scales is None:
        return given
    if given.sparse:
        return multiplied(given, 1 / scales)
    pairs = zip(given.members, _floats(scales), strict=True)
    return Bundle([wire.then(partial(_over, scale), 1 / scale) for wire, scale in pairs])


def _over(scale: float, values: Floats) -> Floats:
    return values / scale


def _clipped(given: Bundle, low: float, high: float) -> Bundle:
    wires = [wire.split(np.array([low, high], np.float64)) for wire in given.members]
    wires = [wire.replacing(wire.samples() <= low, low).replacing(wire.samples() > high, high) for wire in wires]
    return Bundle(wires, given.sparse)


def _from(wire: Wire, start: float, included: bool, step: str) -> Wire:
    """Refuse the numbers at which a function has no value."""
    last = below(np.array([start])) if included else np.array([start])
    wire = wire.numeric().split(last)
    outside = wire.samples() <= last
    return wire.refusing(outside, f"{step} is not defined there").replacing(outside, start + 1)


def _floats(values: Any) -> list[np.float64]:
    return list(np.asarray(values, np.float64))
