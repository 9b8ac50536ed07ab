"""Widening a world's values to the intervals throughout which a result still holds."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import Categories, Domain, Grid, Value, decode
from cfcheck.formula.printer import literal_text
from cfcheck.formula.terms import Var
from cfcheck.search.protocol import Bounds
from cfcheck.syntax.quoting import quote_name


@dataclass(frozen=True)
class Interval:
    """The values from `low` to `high`. An end is open if the domain has nothing beyond it."""

    low: Value
    high: Value
    open_below: bool = False
    open_above: bool = False

    def formula(self, name: str) -> str:
        feature, low, high = quote_name(name), literal_text(self.low), literal_text(self.high)
        if self.low == self.high:
            return value_test(name, self.low)
        if self.open_below != self.open_above:
            return f"{feature} <= {high}" if self.open_below else f"{feature} >= {low}"
        if isinstance(self.low, str):
            return f"{feature} >= {low} and {feature} <= {high}"
        return f"{feature} in {low}..{high}"


Region = dict[str, Interval]


def value_test(name: str, value: Value) -> str:
    if isinstance(value, bool):
        return quote_name(name) if value else f"not {quote_name(name)}"
    return f"{quote_name(name)} = {literal_text(value)}"


def membership_test(name: str, values: Sequence[Value], may_be_missing: bool) -> str:
    if len(values) > 1:
        return f"{quote_name(name)} in {{{', '.join(map(literal_text, values))}}}"
    # `not x` is also true where x is missing.
    return f"{quote_name(name)} = false" if values[0] is False and may_be_missing else value_test(name, values[0])


def has_order(domain: Domain) -> bool:
    return not isinstance(domain, Categories) or domain.ordered


def ends(feature: Var) -> tuple[float, float]:
    """The least and the greatest ordinary code."""
    domain = feature.domain
    if isinstance(domain, Grid) and domain.real:
        return domain.ends
    first, last = domain.at(np.array([0, domain.size - 1])).tolist()
    return first, last


def widen(
    features: Sequence[Var],
    world: Floats,
    start: Bounds,
    counterexample: Callable[[Bounds], Floats | None],
    barriers: Floats,
) -> Region:
    """Stretch each feature in turn, as far as there is no `counterexample`, and never across its value in `barriers`.

    The intervals hold together, and no end can move out by one step.
    """
    edges = [start.low.copy(), start.high.copy()]
    region = {}
    for feature in features:
        index, domain = feature.index, feature.domain
        own, barrier = float(world[index]), float(barriers[index])
        if not has_order(domain) or own != own or own in domain.special:
            continue
        before = edges[0][index], edges[1][index]
        edges[0][index] = edges[1][index] = own
        for side, sign in enumerate((-1, 1)):
            limit = math.nextafter(barrier, own) if (barrier - own) * sign > 0 else sign * math.inf
            _stretch(feature, edges, side, limit, counterexample)
        low, high = float(edges[0][index]), float(edges[1][index])
        if low == high:
            edges[0][index], edges[1][index] = before
        first, last = ends(feature)
        region[feature.name] = Interval(
            decode(low, feature.sort), decode(high, feature.sort), low <= first, high >= last
        )
    return region


def _stretch(
    feature: Var, edges: list[Floats], side: int, limit: float, counterexample: Callable[[Bounds], Floats | None]
) -> None:
    """Move one end outward. A witness often lies just past the true end, so every other try stops just short of it."""
    index, domain = feature.index, feature.domain
    own = float(edges[side][index])

    def beyond(edge: float) -> range:
        next_to = math.nextafter(own, math.inf if side else -math.inf)
        return domain.between(next_to, edge) if side else domain.between(edge, next_to)[::-1]

    outward = beyond(limit)

    def move(steps: int) -> None:
        edges[side][index] = domain.at(np.array([outward[steps - 1]]))[0] if steps else own

    safe, unsafe, halve = 0, len(outward) + 1, False
    while unsafe - safe > 1:
        steps = (safe + unsafe) // 2 if halve else unsafe - 1
        halve = not halve and unsafe <= len(outward)
        move(steps)
        witness = counterexample(Bounds(edges[0].copy(), edges[1].copy()))
        if witness is None:
            safe = steps
        else:
            # The first step that takes in the witness, which may lie between two.
            short = beyond(math.nextafter(float(witness[index]), own))
            unsafe = len(short) + 1 if safe <= len(short) < steps else steps
    move(safe)
