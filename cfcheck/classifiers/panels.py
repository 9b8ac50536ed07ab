"""Heads that combine the answers of several models, each of which has a stretch of the raw outputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np

from cfcheck.classifiers import stairs
from cfcheck.classifiers.forms import Halfspace, Region
from cfcheck.classifiers.heads import Link, Scores, no_scores
from cfcheck.formula.arrays import Array, Floats, Index, Mask
from cfcheck.formula.values import RELATIONS
from cfcheck.runtime import rounding

# The most ways in which the members can vote, for the outcome to be written as a region.
_MOST_POLLS = 2**12


@dataclass(frozen=True, eq=False)
class Panel(Link):
    """Member m's class k is the panel's class `ballots[m][k]`, of `count`. Regressors have one class between them."""

    heads: tuple[Link, ...]
    ballots: tuple[Index, ...]
    count: int
    weights: Floats | None

    def within(self, error: Floats) -> Self:
        return replace(self, heads=tuple(head.within(own) for head, own in self._each(error)), error=error)

    def _each(self, outputs: Floats) -> Iterator[tuple[Link, Floats]]:
        return zip(self.heads, np.split(outputs, self._starts[1:-1], axis=-1), strict=True)

    def _lift(self, member: int, side: Halfspace) -> Halfspace:
        """A member's halfspace, over all the outputs."""
        padding = self._starts[member], self._starts[-1] - self._starts[member + 1]
        return replace(side, weights=np.pad(side.weights, padding))

    @cached_property
    def _starts(self) -> Index:
        return np.cumsum([0, *(len(head.error) for head in self.heads)])


@dataclass(frozen=True, eq=False)
class Vote(Panel):
    """The first class with the greatest weight of votes. `chances` takes those tallies."""

    chances: Scores = no_scores

    def decide(self, raw: Floats) -> Floats:
        return np.asarray(self._tallies(self._votes(raw)).argmax(axis=1), np.float64)

    def scores(self, raw: Floats) -> Floats:
        return self.chances(self._tallies(self._votes(raw)))

    def label_region(self, label: int) -> Region | None:
        return self._polled((label, "=", 0), lambda tallies: tallies.argmax(axis=1) == label)

    def score_region(self, label: int | None, relation: str, bound: float) -> Region | None:
        if label is None or self.chances is no_scores:
            return None
        holds = RELATIONS[relation]
        return self._polled((label, relation, bound), lambda tallies: holds(self.chances(tallies)[:, label], bound))

    def direction(self, label: int | None) -> None:
        return None

    def _votes(self, raw: Floats) -> Array:
        return np.array([head.decide(own) for head, own in self._each(raw)], np.intp)

    def _tallies(self, votes: Array) -> Floats:
        tallies = np.zeros((votes.shape[1], self.count))
        for member, ballot in enumerate(self.ballots):
            weight = 1.0 if self.weights is None else self.weights[member]
            tallies[np.arange(len(tallies)), ballot[votes[member]]] += weight
        return tallies

    def _polled(self, key: tuple[int, str, float], test: Callable[[Floats], Mask]) -> Region | None:
        """The union of the coalitions whose votes pass the test, however the others vote."""
        if key not in self._regions:
            shape = [len(ballot) for ballot in self.ballots]
            if math.prod(shape) > _MOST_POLLS:
                return None
            own = [[self._lifted(member, vote) for vote in range(size)] for member, size in enumerate(shape)]
            if any(None in regions for regions in own):
                return None
            holds = test(self._tallies(np.indices(shape).reshape(len(shape), -1))).reshape(shape)
            self._regions[key] = [
                [side for part in parts for side in part]
                for coalition in _coalitions(holds)
                for parts in product(*(own[member][vote] or [] for member, vote in coalition))
            ]
        return self._regions[key]

    def _lifted(self, member: int, vote: int) -> Region | None:
        region = self.heads[member].label_region(vote)
        return region and [[self._lift(member, side) for side in part] for part in region]


def _coalitions(holds: Mask) -> Iterator[list[tuple[int, int]]]:
    """Lists of (axis, position) that cover the true cells. Each implies truth, and has no member to spare."""
    covered = ~holds
    cells: list[list[Any]] = np.argwhere(holds).tolist()
    for cell in cells:
        if not covered[*cell]:
            for axis in range(holds.ndim):
                position, cell[axis] = cell[axis], slice(None)
                if not holds[*cell].all():
                    cell[axis] = position
            covered[*cell] = True
            yield [(axis, position) for axis, position in enumerate(cell) if isinstance(position, int)]


@dataclass(frozen=True, eq=False)
class Average(Panel):
    """The mean of the members' values, or of their chances and then the first likeliest class.

    Its regions are halfspaces if each member's answer is proportional to its outputs, as a forest's is. With sigmoids
    they are staircases, if it `has_stairs`.
    """

    precision: type = np.float64

    def decide(self, raw: Floats) -> Floats:
        mean = self._mean(raw)
        return mean[:, 0] if self.count == 1 else np.asarray(mean.argmax(axis=1), np.float64)

    def scores(self, raw: Floats) -> Floats:
        return no_scores(raw) if self.count == 1 else self._mean(raw)

    def label_region(self, label: int) -> Region | None:
        if (rates := self.rates) is None or self.count == 1:
            return self._staircase(label, 0.5)
        rivals = (rival for rival in range(self.count) if rival != label)
        return [[self._side(rates[:, label] - rates[:, rival], 0.0) for rival in rivals]]

    def score_region(self, label: int | None, relation: str, bound: float) -> Region | None:
        sign = 1.0 if relation in (">", ">=") else -1.0
        if self.rates is not None:
            return [[self._side(sign * self.rates[:, label or 0], sign * bound)]]
        if label is None:
            return None
        return self._staircase(label, bound) if sign > 0 else self._staircase(1 - label, 1 - bound)

    def direction(self, label: int | None) -> Halfspace | None:
        return None if self.rates is None else self._side(self.rates[:, label or 0], 0.0)

    @cached_property
    def rates(self) -> Floats | None:
        """What each output adds to each column of the mean."""
        rates = np.zeros((len(self.error), self.count))
        for head, ballot, start, share in zip(self.heads, self.ballots, self._starts, self._shares, strict=False):
            if (own := _proportions(self._answer, head)) is None or share < 0:
                return None
            rates[start : start + len(own), ballot] = own * share
        return rates

    @cached_property
    def has_stairs(self) -> bool:
        """Whether there are two classes and a few members, each with a chance that rises along one direction."""
        plain = self.count == 2 and all(ballot.tolist() == [0, 1] for ballot in self.ballots) and self._shares.min() > 0
        return bool(plain and len(self.heads) in stairs.STAIRS and all(head.direction(1) for head in self.heads))

    @cached_property
    def _shares(self) -> Floats:
        weights = np.ones(len(self.heads)) if self.weights is None else self.weights
        return np.asarray(weights / weights.sum())

    def _staircase(self, label: int, bound: float) -> Region | None:
        if not self.has_stairs:
            return None
        if (key := (label, ">=", bound)) not in self._regions:
            parts = stairs.at_least(self.heads, self._shares, label, bound)
            self._regions[key] = [[self._lift(*side) for side in part] for part in parts]
        # The halfspaces of an only part would each stand alone.
        return None if len(self._regions[key]) == 1 else self._regions[key]

    def _answer(self, head: Link, raw: Floats) -> Floats:
        return head.decide(raw)[:, None] if self.count == 1 else head.scores(raw)

    def _mean(self, raw: Floats) -> Floats:
        answers: Floats = np.zeros((len(self.heads), len(raw), self.count), self.precision)
        for answer, ballot, (head, own) in zip(answers, self.ballots, self._each(raw), strict=True):
            answer[:, ballot] = self._answer(head, own)
        return np.asarray(np.average(answers, axis=0, weights=self.weights), np.float64)

    def _side(self, weights: Floats, bound: float) -> Halfspace:
        # An output's error is at least one rounding of it, and the mean adds a few of those for each member.
        slack = 4 * (len(self.heads) + 2) * float(np.abs(weights) @ self.error)
        return Halfspace(weights, bound, slack + rounding.LAST_STEP * (1 + abs(bound)))


def _proportions(answer: Callable[[Link, Floats], Floats], head: Link) -> Floats | None:
    """The matrix by which a head multiplies its outputs, if that is all it does.

    Any other head that we read is bounded, exponential or a square, and so shows itself far from 0.
    """
    unit = np.eye(len(head.error))
    with np.errstate(all="ignore"):
        rates = answer(head, unit)
        scaled = (answer(head, scale * unit) / scale for scale in (-(2.0**40), -1.0, 2.0**-20, 2.0**40))
        return rates if all(np.array_equal(rates, other) for other in scaled) else None
