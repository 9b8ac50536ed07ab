"""`l0()`, `l1()`, `l2()`, `linf()` and `metric(TERM)`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from cfcheck.closeness.norm import Distance
from cfcheck.evaluate.statistics import median
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import NUMBER, Categories, decimal
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Var
from cfcheck.model.space import is_quantity
from cfcheck.search.cost import Metric, Norm
from cfcheck.spec import arguments
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.spec.context import Context

POWERS = {"l0": 0, "l1": 1, "l2": 2, "linf": math.inf}


def implicit(context: Context) -> Distance:
    return Distance(context.space, _norm(1, {}, "range", context), context.weigh)


def robust(statement: Node | None, context: Context) -> Norm | None:
    """The declared norm, or else `l1()`, with `percentile` as its default scale. None without data or a norm."""
    if not context.rows:
        return None
    if statement is None:
        return _norm(1, {}, "percentile", context)
    return norm(statement.children[1], context, "percentile") if statement.children[1].callee in POWERS else None


def declare(node: Node, context: Context) -> Distance:
    head, *given = node.children
    is_metric = head.text == "metric"
    options = arguments.matched(node, given, ["cost", "ties"] if is_metric else ["weights", "scale", "ties"])
    keeps_ties = "ties" not in options or arguments.choice(options["ties"], "all", "first") == "all"
    if not is_metric:
        return Distance(context.space, norm(node, context), context.weigh, keeps_ties)
    if "cost" not in options:
        raise node.error("a metric needs a term, as in metric(abs(x - old(x)))")
    cost = Metric(context.resolver().inside().plain(options["cost"], "a metric", NUMBER))
    return Distance(context.space, cost, context.weigh, keeps_ties)


def norm(node: Node, context: Context, scale: str = "range") -> Norm:
    """The norm that a call such as `l2(weights: {age: 2})` describes."""
    if node.callee not in POWERS:
        raise node.error("expected a norm: l0(), l1(), l2() or linf()")
    head, *given = node.children
    options = arguments.matched(node, given, ["weights", "scale", "ties"])
    scale = arguments.choice(options["scale"], "range", "none", *_SPREADS) if "scale" in options else scale
    if scale in _SPREADS and not context.rows:
        raise options["scale"].error(f"`{scale}` is taken from the first data group, and this spec has none")
    weights = _weights(options["weights"], context) if "weights" in options else {}
    return _norm(POWERS[head.text], weights, scale, context)


def _weights(record: Node, context: Context) -> dict[Var, Fraction]:
    if record.kind != "record" and (record.kind != "set" or record.children):
        raise record.error("expected weights such as {age: 2}")
    weights: dict[Var, Fraction] = {}
    for entry in record.children:
        feature, weight = arguments.feature(entry.children[0], context), context.resolver().constant(entry.children[1])
        # The one-hot columns of a feature may each repeat its weight.
        repeated = feature in weights and (weights[feature] != weight or entry.children[0].text not in context.dummies)
        if repeated or not (weight == 0 or Fraction(1, 10**50) <= weight <= 10**50):
            raise entry.error("give each feature one weight: 0, or a positive number from 1e-50 to 1e50")
        weights[feature] = weight
    return weights


def _norm(power: float, weights: Mapping[Var, Fraction], scale: str, context: Context) -> Norm:
    features = context.space.features
    scales = tuple(None if power == 0 else _scale(feature, scale, context) for feature in features)
    return Norm(power, features, tuple(weights.get(feature, Fraction(1)) for feature in features), scales)


def _scale(feature: Var, scale: str, context: Context) -> Fraction | None:
    domain = feature.domain
    if isinstance(domain, Categories) and not domain.ordered:
        return None
    spread = _spread(feature, scale, context) if scale in _SPREADS else None
    return Fraction(1) if scale == "none" else spread or domain.scale or Fraction(1)


def _spread(feature: Var, scale: str, context: Context) -> Fraction | None:
    """The weighted spread of the feature's ordinary values in the first data group."""
    sample = next(iter(context.rows.values()))
    codes = sample.points.codes[:, feature.index]
    sample = sample.take(np.flatnonzero(is_quantity(feature, codes) & (sample.weights.num != 0)))
    return _SPREADS[scale](sample.points.codes[:, feature.index], sample.weights) if len(sample) else None


def _mad(codes: Floats, weights: Rationals) -> Fraction:
    values = Rationals.decimals(codes)
    centre = median(weights, values).take(np.zeros(len(values), dtype=np.intp))
    (deviation,) = median(weights, abs(values - centre)).tolist()
    assert isinstance(deviation, Fraction)
    return deviation


def _percentile(codes: Floats, weights: Rationals) -> Fraction:
    """From the 5th to the 95th percentile. If nearly all have one value, the others' median distance from it."""
    shares = weights.floats()

    def quantile(values: Floats, shares: Floats, level: float) -> float:
        return float(np.quantile(values, level, weights=shares, method="inverted_cdf"))

    # Each end is the nearer to the middle where a percentile falls between two rows, so one row in 20 cannot move it.
    low, high = -quantile(-codes, shares, 0.95), quantile(codes, shares, 0.95)
    if low >= high and (others := codes != low).any():
        gaps = np.abs(codes - low)
        high = float(codes[gaps == quantile(gaps[others], shares[others], 0.5)].max())
    return abs(decimal(high) - decimal(low))


_SPREADS = {"mad": _mad, "percentile": _percentile}
