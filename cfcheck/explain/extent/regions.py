"""`regions`: a few boxes that lie wholly within a formula, and between them cover much of it."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.evaluate import derived, narrowing
from cfcheck.evaluate.analysis import Finding, Formula, Site, analysis, whole
from cfcheck.evaluate.everything import Everything
from cfcheck.evaluate.extremes import interval_text
from cfcheck.explain.extent.boxes import Box, Span, Test
from cfcheck.explain.extent.growth import Grower, member_of
from cfcheck.explain.regions import ends
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats, Mask
from cfcheck.formula.domains import NUMBER
from cfcheck.formula.points import Points
from cfcheck.formula.terms import TRUE, Chance, Term, Trait
from cfcheck.model.groups import Listed, truths
from cfcheck.runtime import clock, trace, tuning
from cfcheck.runtime.errors import InputError, Undecided

Weight = Fraction | float


@dataclass(frozen=True)
class Side:
    """One test of a region, with the `stretches` of its feature's range that pass it, as shares of that range."""

    feature: str
    text: str
    stretches: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Region:
    """Every possible input that satisfies `formula` lies within what was asked. `weight` is its share of the target."""

    formula: str
    weight: Weight
    sides: tuple[Side, ...]


@dataclass(frozen=True)
class Regions(Finding):
    """`covered` is the weight of their union, and `whole` that of the formula. That is None if it is only `bounded`.

    If they are `complete`, the formula is true at no member outside them.
    """

    items: tuple[Region, ...]
    covered: Weight
    whole: Weight | None
    complete: bool
    bounded: tuple[Weight, Weight] | None = None

    drawn_by = "regions"

    @property
    def coverage(self) -> str:
        covered = f"the regions cover {_percent(self.covered)} of the target"
        if self.complete:
            return f"{covered}, and every member at which the formula is true"
        if self.bounded:
            return f"{covered}, and the formula's own weight is proved to be {interval_text(*self.bounded)}"
        if self.whole is None:
            return f"{covered}; the formula's own weight is at least that, and could not be summed"
        return f"{covered}, and the formula is true at {_percent(self.whole)}"

    def count(self) -> int:
        return len(self.items)


@analysis(of_group=True, local=True)
def regions(site: Site, formula: Formula, limit: Fraction = Fraction(5)) -> Regions:
    """A few short conjunctions, each proved to lie within the formula, that cover as much of it as they can."""
    most = whole(limit, "limit")
    if formula.has(Trait.ROW):
        raise InputError("a region is proved at every input, so its formula cannot read a column that only rows have")
    site.population.require_weights()
    cover = _Cover(site, formula)
    try:
        while len(cover.boxes) < most and cover.extend():
            clock.progress(f"{len(cover.boxes)} found")
        found = cover.finding(finished=True)
    except Undecided as error:
        with clock.overtime(1):
            raise type(error)(error.reason, cover.finding(finished=False)) from None
    if found.items:
        # JSON has only the regions, so the verdict's notes must say this.
        site.judge.note(found.coverage)
    return found


class _Cover:
    """A greedy cover. It is guided by all the members if they can be listed, and otherwise by a seeded sample."""

    def __init__(self, site: Site, formula: Term) -> None:
        self.group, self.judge, self.space, self.formula = site.population, site.judge, site.space, formula
        self.random = np.random.default_rng(0)
        self.grower = Grower(formula, self.judge)
        self.boxes: list[Box] = []
        self.candidates: list[Box] = []
        self.rows, weights = self._members()
        holds = truths(formula, Points(self.rows), self.judge)
        self.grower.exceptions = np.vstack([self.grower.exceptions, self.rows[~holds]])
        self.rows, self.weights = self.rows[holds], weights[holds] / (weights.sum() or 1)
        self.open: Mask = np.ones(len(self.rows), dtype=np.bool_)

    def extend(self) -> bool:
        """Add the box that covers most of what is left, unless nothing is."""
        self.candidates = [box for box in self.candidates if box.holds(self.rows[self.open]).any()]
        fresh: list[Box] = []
        for seed in self._seeds():
            if len(fresh) < (tuning.REGION_SEEDS if self.grower.is_cheap else 1) and not any(
                box.holds(seed[None, :])[0] for box in fresh
            ):
                fresh.append(self.grower.grow(seed, self._worth))
        if not fresh:
            return False
        self.candidates += fresh
        best = max(self.candidates, key=self._worth)
        self.grower.confirm(best)
        self.boxes.append(best)
        self.open &= ~best.holds(self.rows)
        return True

    def finding(self, finished: bool) -> Regions:
        found = [Region(box.text, self._weight(box.term), tuple(map(_side, box))) for box in self.boxes]
        covered, weight, complete, bounded = self._weight(self._union), None, False, None
        with contextlib.suppress(Undecided), clock.TimeLimit(tuning.REGION_SECONDS * finished), trace.aside():
            complete = not self.open.any() and self._outside() is None
            if complete or isinstance(self.group, Listed):
                weight = covered if complete else self._weight(derived.alone(self.formula))
            else:
                share = Chance(derived.alone(self.formula), TRUE)
                low, high = narrowing.bounds(
                    share, self.group, self.judge, tuning.REGION_WIDTH, clock.remaining() * 0.9
                )
                weight, bounded = (low, None) if low == high else (None, (max(low, covered), high))
        return Regions(tuple(found), covered, weight, complete, bounded)

    @property
    def _union(self) -> Term:
        return build.disjunction(box.term for box in self.boxes)

    def _weight(self, formula: Term) -> Weight:
        weight: Weight = ops.items(self.judge.statistic(Chance(formula, TRUE), self.group), NUMBER)[0]
        return weight

    def _worth(self, box: Box) -> float:
        """The weight that it would add. Its volume tells apart boxes that hold the same few members."""
        added = self.weights[self.open][box.holds(self.rows[self.open])].sum()
        return float(added + box.share * self.weights.min(initial=1, where=self.weights > 0) / 2)

    def _outside(self) -> Points | None:
        return member_of(self.group, build.conjunction([build.negation(self._union), self.formula]), self.judge)

    def _seeds(self) -> Floats:
        """Members that are not covered yet, and first those that stay within the formula when they are shaken."""
        rows, weights = self.rows[self.open], self.weights[self.open]
        if not len(rows):
            member = None if isinstance(self.group, Listed) else self._outside()
            return rows if member is None else member.codes
        rows = rows[np.argsort(-weights * self.random.uniform(0.5, 1, len(rows)))[: tuning.REGION_SHAKEN]]
        if not self.grower.is_cheap:
            return rows
        shaken = rows.repeat(tuning.REGION_SHAKEN, axis=0)
        shaken = np.where(
            self.random.random(shaken.shape) < 0.5, shaken, self.space.scattered(self.random, len(shaken))
        )
        return rows[np.argsort(self.grower.fails(shaken).reshape(len(rows), -1).sum(axis=1), kind="stable")]

    def _members(self) -> tuple[Floats, Floats]:
        features = frozenset(feature.index for feature in self.grower.features)
        few = tuning.REGION_SAMPLE if self.grower.is_cheap else tuning.REGION_SAMPLE_WITH_ARROWS
        base, conditions = derived.unfiltered(self.group)
        is_described = isinstance(base, Everything)
        if isinstance(self.group, Listed) or self.group.size(features) <= (
            few if is_described else tuning.LISTED_FOR_WEIGHT
        ):
            sample = self.group.sample(features, self.judge)
            return sample.points.codes, sample.weights.floats()
        rows = self.space.scattered(self.random, few if is_described else 0)
        rows = rows[truths(build.conjunction([*self.space.steps.constraints, *conditions]), Points(rows), self.judge)]
        weights = base.weights(Points(rows), self.judge) if isinstance(base, Everything) and len(rows) else None
        return rows, np.ones(len(rows)) if weights is None else weights.floats()


def _percent(weight: Weight) -> str:
    return f"{100 * float(weight):.3g}%" if weight == 1 or weight < 0.9995 else "over 99.9%"


def _side(test: Test) -> Side:
    feature = test.feature
    first, last = ends(feature)
    step = (last - first) / max(feature.domain.size - 1, 1) or 1.0
    runs = [test.closed] if isinstance(test, Span) else [(code, code) for code in test.codes if first <= code <= last]
    width = last - first + step
    shares = [(max(0.0, (low - first) / width), min(1.0, (high - first + step) / width)) for low, high in runs]
    return Side(feature.name, test.text, tuple(shares))
