"""One question put to a solver: where each feature may go from the origin, and at what cost."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats, Mask
from cfcheck.formula.domains import NUMBER, Categories, Domain, Grid, decimal, positions_of
from cfcheck.formula.operators import Exact
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.rewrite import constant_at, subterms
from cfcheck.formula.terms import Compare, Const, Old, Predict, Term, Trained, Trait, Var, number
from cfcheck.model.space import require_listable
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import Declined, InputError
from cfcheck.search.protocol import Bounds, Problem


@dataclass(frozen=True, eq=False)
class Moves:
    problem: Problem
    origin: Floats
    bounds: Bounds

    def positions(self, index: int) -> range:
        """The positions in the feature's domain that the bounds allow."""
        domain = self.problem.features[index].domain
        return domain.between(float(self.bounds.low[index]), float(self.bounds.high[index])) or range(0)

    def interval(self, index: int, gap: Fraction | None = None) -> tuple[float, float]:
        """The least and the greatest value that the bounds allow a real feature, and a norm within about `gap`."""
        domain, old = self.problem.features[index].domain, float(self.origin[index])
        assert isinstance(domain, Grid)
        low, high = max(domain.ends[0], self.bounds.low[index]), min(domain.ends[1], self.bounds.high[index])
        if gap is not None and (rate := self.problem.norm.rate(index, old)):
            ends = nearest_float(decimal(old) - gap / rate), nearest_float(decimal(old) + gap / rate)
            return max(low, ends[0]), min(high, ends[1])
        return (low, high) if gap is None or self.problem.norm.weights[index] <= gap else (math.inf, -math.inf)

    def may_vanish(self, index: int) -> bool:
        """Whether the feature may move to `missing`."""
        return index in self.problem.missable and bool(self.bounds.low[index] <= self.bounds.high[index])

    def size(self) -> int:
        """An upper bound on the number of worlds."""
        movable = np.flatnonzero(self.bounds.movable).tolist()
        return math.prod(len(self.positions(index)) + 1 + self.may_vanish(index) for index in movable)

    def is_off_grid(self, index: int) -> bool:
        old = float(self.origin[index])
        return old == old and not self.problem.features[index].domain.contains(old)

    def gap(self, index: int, new: float) -> Fraction:
        """A norm's gap between the origin's value and this one."""
        return self.problem.norm.gap(index, float(self.origin[index]), new)

    def widest_gap(self, index: int) -> Fraction:
        """The largest gap that a norm gives to an allowed position."""
        positions = self.positions(index)
        ends = self.problem.features[index].domain.at(np.array([*positions[:1], *positions[-1:]]))
        return max((self.gap(index, code) for code in ends.tolist()), default=Fraction(0))

    def quantum(self) -> Fraction:
        """The least by which two different costs under the norm can differ."""
        norm, measures = self.problem.norm, []
        for index in np.flatnonzero(self.bounds.movable).tolist():
            gaps = [norm.weights[index]]
            if rate := norm.rate(index, old := float(self.origin[index])):
                domain = self.problem.features[index].domain
                gaps += [rate * domain.step, rate * (decimal(old) - domain.first)]
            measures.append(common_measure(gaps))
        if norm.power == math.inf:
            # Each cost is the gap of a single feature.
            return Fraction(1, math.prod(sorted(measure.denominator for measure in measures)[-2:]))
        return norm.budget(Fraction(common_measure(measures)))

    def affordable(self, index: int, gap: Fraction) -> range:
        """The allowed positions that a norm puts within `gap` of the origin, perhaps without its own."""
        near = self.problem.norm.affordable(self.problem.features[index], float(self.origin[index]), gap)
        return overlap(self.positions(index), near)

    def codes(self, index: int, positions: range, *others: float) -> Floats:
        """The sorted codes at these positions, together with `others`."""
        require_listable(len(positions), 1)
        listed = self.problem.features[index].domain.at(np.arange(positions.start, positions.stop))
        return np.unique(np.concatenate([listed, others]))

    def choices(self, index: int, positions: range) -> Floats:
        """The same, together with the origin's own value, and `missing` if the feature may move there."""
        return self.codes(index, positions, float(self.origin[index]), *[math.nan] * self.may_vanish(index))

    def holds(self, rows: Floats) -> Mask:
        return self.problem.holds(self.origin, rows)

    def within(self, rows: Floats, limit: Fraction) -> Mask:
        """Which of these worlds cost no more than `limit` under a metric."""
        assert self.problem.cost is not None
        return self.problem.holds(self.origin, rows, Compare("<=", self.problem.cost.term, number(limit)))

    def cost(self, world: Floats) -> Fraction:
        return self.costs(world[None, :])[0]

    def costs(self, rows: Floats) -> list[Fraction]:
        problem = self.problem
        assert problem.cost is not None
        if problem.power is not None and len(rows) < tuning.COSTS_ONE_BY_ONE:
            return [problem.norm.between(self.origin, row) for row in rows]
        costs = ops.items(problem.judge.values(problem.cost.term, problem.frame(self.origin, rows)), NUMBER)
        if any(cost is None or cost < 0 for cost in costs):
            raise InputError("a metric must not be negative or missing")
        return costs

    def at_origin(self, term: Term) -> Const:
        """The value of a term where no feature has moved."""
        match term:
            case Const():
                return term
            case (Var() as feature) | Old(Var() as feature):
                return build.literal(feature, float(self.origin[feature.index]))
        try:
            literal = constant_at(term, self.problem.frame(self.origin, self.origin[None, :]), self.problem.judge)
        except InputError:
            if term.has(Trait.TRAINED):
                raise
            # A division by zero, which the goal's guards keep from being read.
            return Const(None, term.sort)
        if literal is None:
            raise Declined("a solver cannot be given an infinite or inexact number")
        return literal


def terms_of(problem: Problem) -> list[Term]:
    """The goal, and the cost if the user wrote it."""
    return [problem.goal, problem.cost.term] if problem.cost and problem.power is None else [problem.goal]


def features_read(problem: Problem) -> list[int]:
    return sorted(frozenset[int]().union(*map(problem.judge.depends_on, terms_of(problem))))


def models_read(problem: Problem) -> list[Trained]:
    """The trained models that are read anywhere but at the origin."""
    parts = (subterms(term, lambda part: not (part.reads and part.has(Trait.TRAINED))) for term in terms_of(problem))
    return [part.model for found in parts for part in found if isinstance(part, Predict) and part.reads]


def common_measure(numbers: Iterable[Exact]) -> Exact:
    """The greatest number of which all these are whole multiples."""
    top, bottom = 0, 1
    for each in numbers:
        top, bottom = math.gcd(top, each.numerator), math.lcm(bottom, each.denominator)
    return top if bottom == 1 else Fraction(top, bottom)


def exact_value(literal: Const) -> Exact | None:
    """A literal as the number that its code stands for."""
    if isinstance(literal.value, str):
        assert isinstance(literal.of, Categories)
        return literal.of.positions[literal.value]
    return int(literal.value) if isinstance(literal.value, bool) else literal.value


def overlap(left: range, right: range) -> range:
    return range(max(left.start, right.start), min(left.stop, right.stop)) or range(0)


def runs_of(domain: Domain, codes: Floats) -> list[range]:
    """Sorted codes of the domain as stretches of positions."""
    positions = positions_of(domain, codes)
    stretches = np.split(positions, np.flatnonzero(np.diff(positions) > 1) + 1)
    return [range(int(stretch[0]), int(stretch[-1]) + 1) for stretch in stretches if len(stretch)]
