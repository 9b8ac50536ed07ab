"""Boxes: conjunctions of one test per feature."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from cfcheck.explain.regions import Interval, ends, membership_test
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, Mask, same
from cfcheck.formula.domains import decode, extras
from cfcheck.formula.printer import literal_text
from cfcheck.formula.terms import Compare, Term, Var
from cfcheck.syntax.quoting import quote_name


@dataclass(frozen=True)
class Span:
    """The ordinary values of an ordered feature from `low` to `high`. An infinite end is open, and one is not."""

    feature: Var
    low: float
    high: float

    def holds(self, codes: Floats) -> Mask:
        return (self.low <= codes) & (codes <= self.high) & ~np.isin(codes, self.feature.domain.special)

    @property
    def term(self) -> Term:
        ends = ((">=", self.low), ("<=", self.high))
        tests = [Compare(side, self.feature, build.literal(self.feature, e)) for side, e in ends if math.isfinite(e)]
        return build.conjunction([build.free_of_special(self.feature), *tests])

    @property
    def closed(self) -> tuple[float, float]:
        """The ends, with the domain's own for an open one."""
        first, last = ends(self.feature)
        return first if self.low == -math.inf else self.low, last if self.high == math.inf else self.high

    @property
    def share(self) -> float:
        """Of the steps, and never 0."""
        return max(len(self.feature.domain.between(self.low, self.high)), 0.5) / self.feature.domain.size

    @property
    def text(self) -> str:
        low, high = (decode(code, self.feature.sort) for code in self.closed)
        name, domain = self.feature.name, self.feature.domain
        # `x = v` is an error for a value that lies between the steps of a feature that is not real.
        if low == high and not (domain.contains(self.closed[0]) and math.isfinite(self.low - self.high)):
            ends = ((">=", self.low, low), ("<=", self.high, high))
            return " and ".join(f"{quote_name(name)} {r} {literal_text(v)}" for r, end, v in ends if math.isfinite(end))
        return Interval(low, high, self.low == -math.inf, self.high == math.inf).formula(name)


@dataclass(frozen=True)
class Among:
    """Some of a feature's categories, or a single missing or special value."""

    feature: Var
    codes: tuple[float, ...]

    def holds(self, codes: Floats) -> Mask:
        return np.asarray(same(codes[:, None], np.array(self.codes)[None, :]).any(axis=1))

    @property
    def term(self) -> Term:
        return build.disjunction(Compare("=", self.feature, build.literal(self.feature, code)) for code in self.codes)

    @property
    def share(self) -> float:
        return len(self.codes) / (self.feature.domain.size + len(extras(self.feature.domain)))

    @property
    def text(self) -> str:
        name, domain = self.feature.name, self.feature.domain
        values = [decode(code, self.feature.sort) for code in self.codes]
        if len(values) > 1 and len(values) == domain.size - 1 and not domain.missing:
            (other,) = set(map(float, range(domain.size))) - set(self.codes)
            return f"{quote_name(name)} != {literal_text(decode(other, self.feature.sort))}"
        return membership_test(name, values, domain.missing)


Test = Span | Among


@dataclass(frozen=True)
class Box:
    """`tests` are by the feature's index. A feature without one may have any value, even a missing one."""

    tests: Mapping[int, Test]

    def __iter__(self) -> Iterator[Test]:
        return (self.tests[index] for index in sorted(self.tests))

    def having(self, test: Test) -> Box:
        return Box({**self.tests, test.feature.index: test})

    def without(self, test: Test) -> Box:
        return Box({index: other for index, other in self.tests.items() if index != test.feature.index})

    def holds(self, rows: Floats) -> Mask:
        inside = np.ones(len(rows), dtype=np.bool_)
        for index, test in self.tests.items():
            inside &= test.holds(rows[:, index])
        return inside

    @property
    def term(self) -> Term:
        return build.conjunction(test.term for test in self)

    @property
    def share(self) -> float:
        return math.prod(test.share for test in self)

    @property
    def text(self) -> str:
        return " and ".join(test.text for test in self) or "true"
