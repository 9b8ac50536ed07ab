"""The space of worlds."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, Mask
from cfcheck.formula.domains import Domain, Value, decode, extras, only_steps, possible
from cfcheck.formula.terms import Not, Term, Var
from cfcheck.runtime import clock, limits
from cfcheck.runtime.errors import TooLarge

World = dict[str, Value]


@dataclass(frozen=True, eq=False)
class Space:
    """`features[i].index` is i. `measure` weighs the worlds, and None weighs them equally."""

    features: tuple[Var, ...]
    constraints: tuple[Term, ...] = ()
    measure: Term | None = None

    @cached_property
    def named(self) -> dict[str, Var]:
        return {feature.name: feature for feature in self.features}

    @cached_property
    def corner(self) -> Floats:
        """The assignment of every feature's first value, which the constraints may forbid."""
        return np.array([feature.domain.at(np.zeros(1))[0] for feature in self.features])

    def size(self, features: Iterable[int] | None = None) -> int:
        """The number of assignments of steps to some or all features, before constraints."""
        return math.prod(domain.size for domain in self._domains(features))

    def size_with_extras(self, features: Iterable[int] | None = None) -> int:
        """A bound on that number, with the missing and special values too."""
        return math.prod(domain.size + len(extras(domain)) for domain in self._domains(features))

    @cached_property
    def real(self) -> frozenset[int]:
        return frozenset(feature.index for feature in self.features if feature.domain.real)

    @cached_property
    def missable(self) -> frozenset[int]:
        return frozenset(feature.index for feature in self.features if feature.domain.missing)

    @cached_property
    def wider(self) -> frozenset[int]:
        """The features that have more possible values than steps."""
        return self.real | {feature.index for feature in self.features if extras(feature.domain)}

    @cached_property
    def steps(self) -> Space:
        """The space in which only the steps are possible."""
        if not self.wider:
            return self
        features = tuple(Var(f.index, f.name, only_steps(f.domain)) for f in self.features)
        inner = [(f, code) for f in self.features for code in f.domain.special if f.domain.contains(code)]
        return Space(features, (*self.constraints, *(Not(build.has_code(*pair)) for pair in inner)), self.measure)

    def linked(self, features: frozenset[int]) -> tuple[frozenset[int], Term]:
        """These features with all that constraints tie to them, and the conjunction of those constraints."""
        while True:
            touching = [c for c in self.constraints if c.reads & features or not c.reads]
            wider = features.union(*(constraint.reads for constraint in touching))
            if wider == features:
                return features, build.conjunction(touching)
            features = wider

    def has(self, codes: Floats) -> Mask:
        """Which rows have only possible values."""
        inside = np.ones(len(codes), dtype=np.bool_)
        for feature in self.features:
            inside &= possible(feature.domain, codes[:, feature.index])
        return inside

    def scattered(self, random: np.random.Generator, count: int) -> Floats:
        """Random assignments of steps, which the constraints may forbid."""
        return np.column_stack([f.domain.at(random.integers(f.domain.size, size=count)) for f in self.features])

    def world(self, row: Floats) -> World:
        return {f.name: decode(code, f.sort) for f, code in zip(self.features, row.tolist(), strict=True)}

    def changes(self, before: Floats, after: Floats) -> World:
        """The features whose values differ, with their values in `after`."""
        return {
            feature.name: decode(new, feature.sort)
            for feature, old, new in zip(self.features, before.tolist(), after.tolist(), strict=True)
            if old != new and (old == old or new == new)
        }

    def _domains(self, features: Iterable[int] | None) -> list[Domain]:
        return [f.domain for f in self.features] if features is None else [self.features[i].domain for i in features]


@dataclass(frozen=True, eq=False)
class Block:
    """The worlds that take any of `choices[i]` at feature i, and the value in `base` elsewhere.

    Each choice is sorted, with `missing` last.
    """

    base: Floats
    choices: dict[int, Floats]

    @property
    def size(self) -> int:
        return math.prod(len(choice) for choice in self.choices.values())

    def rows(self, start: int = 0, stop: int | None = None) -> Floats:
        """A stretch of the worlds, in the declared order of features and values."""
        stop = self.size if stop is None else min(stop, self.size)
        require_listable(stop - start, len(self.base))
        rows = self.base[None, :].repeat(stop - start, axis=0)
        if self.choices:
            position = np.arange(start, stop)
            for index in sorted(self.choices, reverse=True):
                position, digit = np.divmod(position, max(1, len(self.choices[index])))
                rows[:, index] = self.choices[index][digit]
        return rows

    def batches(self, size: int = 2**16) -> Iterator[Floats]:
        for start in range(0, self.size, size):
            clock.check()
            yield self.rows(start, start + size)


def every_value(features: Sequence[Var], base: Floats) -> Block:
    """All the assignments of steps and extras to these features."""
    choices = {}
    for feature in features:
        domain = feature.domain
        require_listable(domain.size, 1)
        steps = domain.at(np.arange(domain.size))
        choices[feature.index] = np.union1d(steps, extras(domain)) if extras(domain) else steps
    return Block(base, choices)


def is_quantity(feature: Var, codes: Floats) -> Mask:
    """A missing or special value is no amount of anything, so statistics leave it out."""
    return ~(np.isnan(codes) | np.isin(codes, feature.domain.special))


def quantities(feature: Var, codes: Floats) -> Floats:
    """The codes, with `missing` for each special value."""
    return np.where(is_quantity(feature, codes), codes, np.nan)


def require_listable(worlds: int, features: int) -> None:
    if worlds * max(features, 1) > limits.LISTED_VALUES:
        raise TooLarge(f"this needs a list of {spoken(worlds)} worlds, which is too long")


def spoken(count: int) -> str:
    """A count for a sentence."""
    if count < 10**12:
        return f"{count:,}"
    exponent = int(math.log10(count))
    return f"about {count / 10**exponent:.1f}e{exponent}"
