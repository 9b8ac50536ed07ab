"""Weighted sets of worlds: those that are lists, and the protocol of those that may be too large to list."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Index, Mask
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import TRUE, Chance, Term, Trait
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import Numbers
from cfcheck.runtime import clock
from cfcheck.runtime.errors import Declined, InputError

# The tag under which a named world carries its position among the spec's worlds.
NAME_TAG = "world"

_ONE = Rationals.full(1, 1)


def row_tag(table: str) -> str:
    """The tag under which a row of this data group carries its row number."""
    return f"row:{table}"


@dataclass(frozen=True, eq=False)
class Sample:
    """Listed members with their weights, which need not sum to 1."""

    points: Points
    weights: Rationals
    # For how many members each point stands, where a population was cut down to some features and that is known.
    stands_for: int | None = None

    @classmethod
    def evenly(cls, points: Points) -> Sample:
        return cls(points, _ONE if len(points) == 1 else Rationals.full(len(points), 1))

    def __len__(self) -> int:
        return len(self.points)

    def take(self, index: Index) -> Sample:
        return Sample(self.points.take(index), self.weights.take(index), self.stands_for)

    def weight(self, formula: Term, judge: Valuation) -> Numbers:
        """The members' weights times their chances of the formula. Those of weight 0 are not read."""
        counted = self if self.weights.num.all() else self.take(np.flatnonzero(self.weights.num))
        sums: list[Numbers] = [Rationals.full(1, 0)]
        for part in stretches(len(counted)):
            chances = judge.values(Chance(formula, TRUE), Frame(counted.points.take(part)))
            sums.append(ops.total(ops.combine("*", counted.weights.take(np.arange(part.start, part.stop)), chances)))
        return ops.total(ops.concatenate(sums))


def stretches(members: int, length: int = 1024) -> Iterator[slice]:
    """Slices that grow while the work on each is quick, so that memory is bounded and progress is seen."""
    start = 0
    while start < members:
        if start:
            clock.progress(f"{start:,} of a batch of {members:,}")
        started = time.monotonic()
        yield slice(start, stop := min(start + length, members))
        if time.monotonic() - started < 0.25:
            length = min(length * 8, 2**16)
        start = stop


def truths(formula: Term, points: Points, judge: Valuation) -> Mask:
    """At each point alone, a stretch at a time."""
    parts = [judge.truth(formula, Frame(points.take(part))) for part in stretches(len(points))]
    return np.concatenate([np.zeros(0, dtype=np.bool_), *parts])


def varies_by_member(term: str) -> InputError:
    hint = "write `at each`, ask at one world, or take the `mean(…)` of a number"
    return InputError(f"`{term}` has a value at each member, and not one for the group", hint=hint)


def first_true(formula: Term, points: Points, judge: Valuation, group: Population | None = None) -> Points | None:
    """The first point at which the formula is true. Its probabilities read `group`, or else each point alone."""
    for part in stretches(len(points), 4 if formula.has(Trait.MODAL) else 32):
        if len(found := np.flatnonzero(judge.truth(formula, Frame(points.take(part), group=group)))):
            return points.take(found[:1] + part.start)
    return None


class Population(ABC):
    """A set of worlds that is given by a description, such as `all` or the worlds of an SCM.

    The evaluator lists it when `size` is small, and otherwise asks `find` and `weight`. Any of the methods
    may raise `Declined`.
    """

    # How a verdict names all the members, as in "every possible input".
    description: str

    def require_weights(self) -> None:
        """Raise `InputError` if a probability over these members would rest on weights that nobody chose."""
        return

    def lists_all(self, features: frozenset[int] | None) -> bool:
        """Whether `sample(features)` stands for every member. Of a real feature it has only the steps."""
        return True

    def members(self, features: frozenset[int] | None, judge: Valuation) -> Sample:
        """The sample, for a question that no member may be left out of."""
        if not self.lists_all(features):
            raise Declined("this needs a list of the members, and a real feature has endlessly many values")
        return self.sample(features, judge)

    def narrowed(self, condition: Term) -> Population:
        """A population, quicker to list, that has at least the members that meet the condition."""
        return self

    def count(self, formula: Term, judge: Valuation) -> int:
        """At how many members the formula is true, where that can be said without listing them."""
        raise Declined("these members cannot be counted")

    def observed(self, path: Term, condition: Term, judge: Valuation) -> tuple[Rationals, Numbers]:
        """The weights and values at the end of an `Average`'s path, from the members that meet the condition."""
        raise Declined("this average needs more members than can be listed")

    @abstractmethod
    def size(self, features: frozenset[int] | None) -> int:
        """An upper bound on the length of `sample(features)`, found without listing."""

    @abstractmethod
    def sample(self, features: frozenset[int] | None, judge: Valuation) -> Sample:
        """The members. Given `features`, one member may stand for all that agree with it on them."""

    @abstractmethod
    def find(self, formula: Term, judge: Valuation) -> Points | None:
        """A member at which the formula, taken there alone, is true, or None when it is proved that none is."""

    @abstractmethod
    def weight(self, formula: Term, judge: Valuation) -> Numbers:
        """`P(formula)` times the total weight, as an array of length 1. The formula is read as inside `P`."""


class Listed(Population):
    """A population that is a list, made when it is first needed. `noun` is what its members are called."""

    def __init__(self, noun: str, make: Callable[[Valuation], Sample], weighted_like: Population | None = None) -> None:
        self.noun = noun
        self.description = f"every {noun}"
        self._make = make
        self._weighted_like = weighted_like
        self._sample: Sample | None = None

    @classmethod
    def of(cls, noun: str, sample: Sample) -> Listed:
        listed = cls(noun, lambda _: sample)
        listed._sample = sample
        return listed

    def require_weights(self) -> None:
        if self._weighted_like is not None:
            self._weighted_like.require_weights()

    def size(self, features: frozenset[int] | None) -> int:
        """Listing is always the way to read this population, so before it is made its size counts as 0."""
        return 0 if self._sample is None else len(self._sample)

    def sample(self, features: frozenset[int] | None, judge: Valuation) -> Sample:
        if self._sample is None:
            self._sample = self._make(judge)
        return self._sample

    def find(self, formula: Term, judge: Valuation) -> Points | None:
        points = self.sample(None, judge).points
        return first_true(formula, points, judge)

    def weight(self, formula: Term, judge: Valuation) -> Numbers:
        return self.sample(None, judge).weight(formula, judge)
