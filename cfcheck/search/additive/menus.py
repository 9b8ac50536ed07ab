"""The values that one feature may take from an origin, as a few runs in which gain and gap change evenly."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import Categories, decimal
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.terms import TRUE, Compare, Term, Var
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import Declined
from cfcheck.search.additive.goal import AdditiveGoal
from cfcheck.search.moves import Moves


class Run(NamedTuple):
    """The value at `positions[t]` adds `gain + t * rise` at the gap `gap + t * stride`. The first one is `code`.

    A `pooled` run is the best of all the changes of a feature whose changes cost the same.
    """

    code: float
    gain: float
    gap: float
    changes: bool = True
    pooled: bool = False
    positions: range = range(1)
    rise: float = 0.0
    stride: float = 0.0


class Menu:
    """Only this feature's part of the origin and of the bounds is read."""

    def __init__(self, moves: Moves, goal: AdditiveGoal, index: int) -> None:
        self.index, self.gain, self._moves, self._grain = index, goal.gains[index], moves, goal.grain
        self.domain, self._old = moves.problem.features[index].domain, float(moves.origin[index])
        condition = goal.conditions[index]
        vanished = [math.nan] if moves.may_vanish(index) and self._old == self._old else []
        if index in moves.problem.real:
            ends = self._corners(condition).repeat(2)
            stretches = [range(1)] * (len(ends) // 2)
        else:
            stretches = self._even_stretches(condition)
            ends = self.domain.at(np.array([end for stretch in stretches for end in (stretch[0], stretch[-1])]))
        codes = np.concatenate([[self._old], vanished, ends])
        allowed = [True] * len(codes)
        if condition is not TRUE:
            rows = np.tile(moves.origin, (len(codes), 1))
            rows[:, index] = codes
            allowed = moves.problem.holds(moves.origin, rows, condition).tolist()
        values = list(zip(self.gain(codes).tolist(), codes.tolist(), strict=True))
        self.stay = Run(self._old, values[0][0], 0.0, changes=False) if allowed[0] else None
        self._vanished = values[1:2] if vanished and allowed[1] else []
        self._stretches = [
            (stretch, values[at], values[at + 1])
            for at, stretch in zip(range(1 + len(vanished), len(codes), 2), stretches, strict=True)
            if allowed[at] and values[at][1] != self._old
        ]
        # The gain and the code of the change that adds most.
        self.best = max([*self._vanished, *(end for _, *pair in self._stretches for end in pair)], default=None)

    def furthest(self, sign: float) -> float | None:
        """The allowed value that lies furthest in this direction, if they all lie on one line."""
        codes = [code for _, *ends in self._stretches for _, code in ends] + [self._old] * bool(self.stay)
        if self._vanished or (len(codes) > 1 and (not sign or np.isnan(codes).any())):
            return None
        return float(max(codes, key=lambda code: sign * code))

    def _even_stretches(self, condition: Term) -> list[range]:
        """In each the gain is linear, the condition does not change, and the origin's value is to one side."""
        domain, positions = self.domain, self._moves.positions(self.index)
        if not positions:
            return []
        marks = None if isinstance(domain, Categories) else self._marks(condition)
        if marks is None:
            if len(positions) > tuning.KNAPSACK_VALUES:
                raise Declined("a feature has too many values to try one by one")
            return [range(position, position + 1) for position in positions]
        edges = {domain.between(-math.inf, cut).stop for cut in self.gain.cuts.tolist()}
        for mark in [*marks, decimal(self._old)] if self._old == self._old else marks:
            at = domain.around(mark, Fraction(0))
            edges |= {at.start, at.stop}
        inner = sorted(edge for edge in edges if positions.start < edge < positions.stop)
        return [range(*pair) for pair in pairwise([positions.start, *inner, positions.stop])]

    def _corners(self, condition: Term) -> Floats:
        """The values of a real feature among which is the one that adds most. Only `best` is then of use."""
        low, high = self._moves.interval(self.index)
        if low > high:
            return np.zeros(0)
        marks = self._marks(condition)
        if marks is None or any(low < mark < high and decimal(float(mark)) != mark for mark in marks):
            raise Declined("a condition on a real feature is more than a comparison with a float")
        edges = np.array([low, high, self._old, *self.gain.cuts, *map(nearest_float, marks)])
        codes = np.unique([np.nextafter(edges, -math.inf), edges, np.nextafter(edges, math.inf)])
        return codes[(low <= codes) & (codes <= high)]

    def _marks(self, term: Term) -> list[Fraction] | None:
        """The numbers with which a term compares the feature, or None if it reads it in another way."""
        match term:
            case _ if not term.reads:
                return []
            case Compare(_, Var(), other) | Compare(_, other, Var()) if not other.reads:
                value = self._moves.at_origin(other).value
                return [value] if isinstance(value, Fraction) else []
            case Var():
                return None
        parts = [self._marks(child) for child in term.children]
        return None if None in parts else [mark for part in parts for mark in part or ()]

    @cached_property
    def pool(self) -> Floats:
        """Every value other than the origin's, sorted."""
        listed = [self._moves.codes(self.index, stretch) for stretch, _, _ in self._stretches]
        return np.concatenate([*listed, [code for _, code in self._vanished]])

    @cached_property
    def runs(self) -> list[Run]:
        """Under a norm. A value is left out only if another adds as much at a smaller gap."""
        stay = self.stay
        if stay is None:
            return list(self._changes())
        return [stay, *(run for run in self._changes() if not run.gap or _last(run)[0] > stay.gain)]

    def _changes(self) -> Iterator[Run]:
        norm, old = self._moves.problem.norm, self._old
        weight, rate = float(norm.weights[self.index]), float(norm.rate(self.index, old) or 0)
        if not rate:
            if self.best:
                yield Run(self.best[1], self.best[0], weight, pooled=True)
            return
        yield from (Run(code, gain, weight) for gain, code in self._vanished)
        stride = rate * float(self.domain.step)
        for stretch, near, far in self._stretches:
            if near[1] < old:
                stretch, near, far = stretch[::-1], far, near
            run = Run(near[1], near[0], rate * abs(near[1] - old))
            if far[0] > near[0]:
                run = run._replace(positions=stretch, rise=(far[0] - near[0]) / (len(stretch) - 1), stride=stride)
            yield run

    @cached_property
    def ramp(self) -> Ramp:
        norm = self._moves.problem.norm
        ends = [end for run in self.runs for end in ((run.gain, run.gap), _last(run))]
        gain, gap = max(ends, key=lambda end: (-end[1], end[0]))
        better = [(more - gain, wider) for more, wider in ends if more - gain > self._grain]
        top = max((more for more, _ in better), default=0.0)
        finest = min((run.rise for run in self.runs if run.rise), default=math.inf)
        if curved := norm.power == 2 and finest < math.inf:
            price = 2 * top * min(((wider - gap) / more for more, wider in better), default=0.0) ** 2
        else:
            price = min(((wider**norm.power - gap**norm.power) / more for more, wider in better), default=0.0)
        return Ramp(gain, gap**norm.power, top, max(price, 1e-300), curved, finest, norm.noise(self.index, self._old))


class Ramp(NamedTuple):
    """A convex bound under a menu. The cheapest value adds `gain` at `cost`, and up to `top` more is on offer.

    Each unit of that costs `price`, or if `curved` a price that rises evenly from 0 to it. `finest` is the least
    gain of a step, and `noise` bounds the error in a cost.
    """

    gain: float
    cost: float
    top: float
    price: float
    curved: bool
    finest: float
    noise: float


def _last(run: Run) -> tuple[float, float]:
    steps = len(run.positions) - 1
    return run.gain + steps * run.rise, run.gap + steps * run.stride
