"""The ways in which raw outputs become classes and scores.

A head is given the library's own last steps as functions, and finds its boundaries by running them. So a
boundary is where the library has it, which is not always where the mathematics does.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from cfcheck.classifiers import libm
from cfcheck.classifiers.floats import last_alike, turning_point
from cfcheck.classifiers.forms import Halfspace, Head, Region
from cfcheck.formula.arrays import Array, Floats, Mask
from cfcheck.formula.values import RELATIONS
from cfcheck.runtime import rounding
from cfcheck.runtime.errors import InputError

Scores = Callable[[Floats], Floats]

_FAR = np.array([-1e300, 1e300])


@dataclass(frozen=True, eq=False)
class Link(Head):
    """A head that can be run. The library's raw output k is within `error[k]` of the sum over the reals.

    Where we cannot repeat the library's last step, its chances are within `fuzz` of ours. `margin` is its
    `decision_function`, which is what calibration and tuned thresholds read.
    """

    error: Floats = field(default_factory=lambda: np.zeros(1), kw_only=True)
    fuzz: float = field(default=0.0, kw_only=True)
    margin: Scores = field(default=np.asarray, kw_only=True)
    _regions: dict[tuple[int | None, str, float], Region] = field(default_factory=dict, init=False, repr=False)

    @abstractmethod
    def decide(self, raw: Floats) -> Floats:
        """The position of each row's class, or a regressor's value."""

    @abstractmethod
    def scores(self, raw: Floats) -> Floats: ...

    def within(self, error: Floats) -> Self:
        return replace(self, error=error)

    def _axis(self, output: int, sign: float = 1.0, bound: float = 0.0) -> Halfspace:
        weights = np.zeros(len(self.error))
        weights[output] = sign
        return Halfspace(weights, sign * bound, float(self.error[output]) + rounding.LAST_STEP * (1 + abs(bound)))

    def _where(self, key: tuple[int | None, str, float], output: int, test: Callable[[Floats], Mask]) -> Region:
        """Where a test holds that reads one output, and changes at most once along it."""
        if key not in self._regions:
            along = partial(self._along, test)
            low, high = along(_FAR)
            if low == high:
                self._regions[key] = [[]] if low else []
            else:
                bound = turning_point(along, *_FAR.tolist())
                self._regions[key] = [[self._axis(output, 1.0 if high else -1.0, bound)]]
        return self._regions[key]

    def _along(self, function: Callable[[Floats], Mask], values: Floats) -> Mask:
        with np.errstate(all="ignore"):
            return function(values[:, None].repeat(len(self.error), axis=1))

    def _score_where(self, label: int, output: int, relation: str, bound: float) -> Region | None:
        def region(at: float) -> Region:
            holds = RELATIONS[relation]
            return self._where((label, relation, at), output, lambda raw: holds(self.scores(raw)[:, label], at))

        match region(bound - self.fuzz), region(bound + self.fuzz):
            case [[low]], [[high]]:
                slack = max(low.slack, high.slack) + abs(high.bound - low.bound) / 2
                return [[Halfspace(low.weights, (low.bound + high.bound) / 2, slack)]]
            case below, above:
                return below if below == above else None


def no_scores(raw: Floats) -> Floats:
    raise InputError("this model gives no probabilities, so it has no `score`")


@dataclass(frozen=True, eq=False)
class Regression(Link):
    """The value is a function of the one output, and never falls as that rises.

    `slope` is given where that is a straight line through 0, other than the identity.
    """

    curve: Scores = np.asarray
    slope: float | None = None

    def decide(self, raw: Floats) -> Floats:
        return self.curve(raw[:, 0]).astype(np.float64, copy=False)

    def scores(self, raw: Floats) -> Floats:
        return no_scores(raw)

    def label_region(self, label: int) -> None:
        return None

    def score_region(self, label: int | None, relation: str, bound: float) -> Region:
        return self._where((None, relation, bound), 0, lambda raw: RELATIONS[relation](self.decide(raw), bound))

    def direction(self, label: int | None) -> Halfspace:
        return self._axis(0)


@dataclass(frozen=True, eq=False)
class Binary(Link):
    """Two classes, whose `chances` are monotone in one output. So is `second`, where the second is predicted."""

    chances: Scores
    second: Callable[[Floats], Mask]
    output: int = 0

    def decide(self, raw: Floats) -> Floats:
        return self.second(raw[:, self.output]).astype(np.float64)

    def scores(self, raw: Floats) -> Floats:
        return self.chances(raw[:, self.output])

    def label_region(self, label: int) -> Region:
        region = self._where((label, "=", 0), self.output, lambda raw: self.decide(raw) == label)
        # A sigmoid's slope is 1/4 where the class changes.
        return (
            [[replace(side, slack=side.slack + 4 * self.fuzz) for side in part] for part in region]
            if self.fuzz
            else region
        )

    def score_region(self, label: int | None, relation: str, bound: float) -> Region | None:
        return None if label is None else self._score_where(label, self.output, relation, bound)

    def direction(self, label: int | None) -> Halfspace | None:
        if label is None:
            return None
        low, high = self._along(lambda raw: self.scores(raw)[:, label], _FAR)  # type: ignore[arg-type,return-value]
        return self._axis(self.output, 1.0 if low <= high else -1.0)


@dataclass(frozen=True, eq=False)
class Argmax(Link):
    """An output per class, of which the first largest wins.

    With a `blur`, the library compares the chances or else an `order`, and outputs that close may get equal ones. An
    infinite blur says that the chances keep no order. If `separate`, a class's chance rises with its own output alone.
    """

    chances: Scores
    blur: float = 0.0
    separate: bool = False
    order: Scores | None = None

    def decide(self, raw: Floats) -> Floats:
        return np.asarray(((self.order or self.chances)(raw) if self.blur else raw).argmax(axis=1), np.float64)

    def scores(self, raw: Floats) -> Floats:
        return self.chances(raw)

    def beating(self, label: int, rivals: list[int]) -> Region | None:
        if self.blur == np.inf:
            return None
        unit = np.eye(len(self.error))
        slack = self.error + self.error[label] + self.blur
        return [[Halfspace(unit[label] - unit[rival], 0.0, float(slack[rival])) for rival in rivals if rival != label]]

    def label_region(self, label: int) -> Region | None:
        return self.beating(label, list(range(len(self.error))))

    def score_region(self, label: int | None, relation: str, bound: float) -> Region | None:
        if label is None:
            return None
        if self.separate:
            return self._score_where(label, label, relation, bound)
        if (
            len(self.error) > 2
            or self.chances is no_scores
            or not 1e-3 < bound < 1 - 1e-3
            or (gap := self.label_region(label)) is None
        ):
            return None
        # Two chances are a function of the gap between the outputs, but for rounding in at worst float32.
        [[ahead]], unit = gap, np.eye(2)[label]
        chance = last_alike(lambda lead: self.scores(lead[:, None] * unit)[:, label] < bound, _FAR[:1], _FAR[1:])
        sign = 1.0 if relation in (">", ">=") else -1.0
        slack = ahead.slack + (2.0**-21 + self.fuzz) / (bound * (1 - bound))
        return [[Halfspace(sign * ahead.weights, sign * float(chance[0]), slack)]]

    def direction(self, label: int | None) -> Halfspace | None:
        return self._axis(label) if self.separate and label is not None else None


@dataclass(frozen=True, eq=False)
class Cutoff(Link):
    """Class `label` wherever its chance is at least `cutoff`, and otherwise the likeliest of the others."""

    inner: Link
    label: int
    cutoff: float

    def within(self, error: Floats) -> Self:
        return replace(self, inner=self.inner.within(error), error=error)

    def decide(self, raw: Floats) -> Floats:
        return cut_off(self.scores(raw), self.label, self.cutoff)

    def scores(self, raw: Floats) -> Floats:
        return self.inner.scores(raw)

    def label_region(self, label: int) -> Region | None:
        region = self.score_region(self.label, ">=" if label == self.label else "<", self.cutoff)
        if label == self.label or not region or not isinstance(self.inner, Argmax):
            return region
        rivals = [rival for rival in range(len(self.error)) if rival != self.label]
        ahead = self.inner.beating(label, rivals)
        return None if ahead is None else [region[0] + ahead[0]]

    def score_region(self, label: int | None, relation: str, bound: float) -> Region | None:
        return self.inner.score_region(label, relation, bound)

    def direction(self, label: int | None) -> Halfspace | None:
        return self.inner.direction(label)


def cut_off(scores: Floats, label: int, cutoff: float) -> Floats:
    others = np.where(np.arange(scores.shape[1]) == label, -np.inf, scores)
    return np.where(scores[:, label] >= cutoff, label, others.argmax(axis=1)).astype(np.float64)


def paired(second: Floats) -> Floats:
    """Both chances, from that of the second class."""
    chances = np.empty((len(second), 2))
    chances[:, 0], chances[:, 1] = 1 - second, second
    return chances


def softmax(raw: Array) -> Array:
    powers = np.exp(raw - raw.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def logistic(chance: Callable[[Floats], Floats]) -> Binary:
    """The likelier of two classes, and the first on a tie."""
    [last] = last_alike(lambda raw: chance(raw) > 0.5, _FAR[:1], _FAR[1:])
    return Binary(lambda raw: paired(chance(raw)), lambda raw: raw > last)


def sequential_softmax(raw: Array) -> Floats:
    """As the boosting libraries compute it: with the C library's `exp`, and a running float64 sum."""
    powers = libm.exp(raw - raw.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.cumsum(axis=1, dtype=np.float64)[:, -1:].astype(raw.dtype), np.float64)


def normalised(chances: Floats) -> Floats:
    total = chances.sum(axis=1, keepdims=True)
    return np.asarray(np.divide(chances, total, out=np.full_like(chances, 1 / chances.shape[1]), where=total != 0))


def expit(raw: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + libm.exp(-raw)))
