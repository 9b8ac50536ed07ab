"""Grow a box around a world, within a formula.

The box starts as the whole space. Each exception that is found in it is moved as close to the seed as it will go, so
that it differs only where that matters, and is then cut off at the least cost. What is left is widened again.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from cfcheck.evaluate import statistics
from cfcheck.evaluate.everything import Everything
from cfcheck.evaluate.judge import Judge
from cfcheck.explain.extent.boxes import Among, Box, Span
from cfcheck.explain.regions import ends, has_order
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, Mask, same
from cfcheck.formula.domains import extras
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.terms import TRUE, Term, Trait, Var
from cfcheck.model.groups import Population, first_true, truths
from cfcheck.runtime import clock, tuning
from cfcheck.search.finder import Over, finder
from cfcheck.search.protocol import Bounds

# A cut that brings in another feature must keep this much more than one that does not.
_BREVITY = 1.1


class Grower:
    """`exceptions` are the known worlds at which the formula is false. Each box adds to them."""

    def __init__(self, formula: Term, judge: Judge) -> None:
        self.judge, self.space, self.everything = judge, judge.space, judge.group("all")
        self.formula = formula
        self.exceptions: Floats = np.empty((0, len(self.space.features)))
        self.features = [self.space.features[i] for i in sorted(self.space.linked(judge.depends_on(formula))[0])]
        # Where `all` is a model's own population, values cannot be mixed at will.
        self.mixes = isinstance(self.everything, Everything)
        self._plain = judge.unfold(formula) if self.mixes else formula
        self.is_cheap = self.mixes and not self._plain.has(Trait.MODAL)
        # Where each box would need a proof with arrows, a small space is better read once.
        self._knows_all = not self.is_cheap and not statistics.without_listing(
            formula, self.everything, judge, lambda: True
        )
        if self._knows_all:
            points = self.everything.members(judge.depends_on(formula), judge).points
            self.exceptions = points.codes[~truths(formula, points, judge)]

    def fails(self, rows: Floats) -> Mask:
        goal = build.conjunction([*self.space.constraints, build.negation(self.formula)])
        return self.judge.truth(goal, Frame(Points(rows)))

    def grow(self, seed: Floats, worth: Callable[[Box], float]) -> Box:
        """A box around the seed with no exception in it, from which no test can be dropped."""
        box = Box({})
        while (exception := self._exception(box, seed)) is not None:
            cuts = self._cuts(box, seed, self._pulled(exception, seed) if self.mixes else exception)
            box = max(cuts, key=lambda cut: worth(cut) / _BREVITY ** len(cut.tests))
        for test in sorted(box, key=lambda test: -worth(box.without(test))):
            if self._exception(box.without(test), seed) is None:
                box = box.without(test)
        for test in sorted(box, key=lambda test: -worth(box.without(test))):
            box = self._widened(box, test, seed) if isinstance(test, Span) else self._enlarged(box, test, seed)
        return box

    def confirm(self, box: Box) -> None:
        """Prove the box as it will be written, as a check of it would."""
        if self.is_cheap and self._find(box) is not None:
            raise AssertionError("a region has an exception in it")

    def _exception(self, box: Box, seed: Floats) -> Floats | None:
        clock.check()
        if len(known := self.exceptions[box.holds(self.exceptions)]):
            return known[(~same(known, seed)).sum(axis=1).argmin()]  # type: ignore[no-any-return]
        if self._knows_all:
            return None
        found = self._probe(box, seed) if self.is_cheap and self.space.has(seed[None, :])[0] else self._find(box)
        if found is not None:
            self.exceptions = np.vstack([self.exceptions, found])
        return found

    def _find(self, box: Box) -> Floats | None:
        found = member_of(self.everything, build.conjunction([box.term, build.negation(self.formula)]), self.judge)
        return None if found is None else found.codes[0]

    def _probe(self, box: Box, seed: Floats) -> Floats | None:
        """The same with the tests as bounds, so that one prepared engine answers for many boxes."""
        high = np.full(len(seed), np.inf)
        low, goal = -high, [build.negation(self._plain)]
        for index, test in box.tests.items():
            if isinstance(test, Span):
                low[index], high[index] = test.closed
            elif len(test.codes) == 1:
                low[index], high[index] = np.inf, -np.inf
            else:
                goal.insert(0, test.term)
        search = finder(self.space, build.conjunction(goal), None, self.judge, TRUE, Over.POSSIBLE)
        return search.find(Frame(Points(seed[None, :])), Bounds(low, high))

    def _pulled(self, exception: Floats, seed: Floats) -> Floats:
        """An exception between this one and the seed, as near to the seed as single moves bring it."""
        for feature in self.features:
            index = feature.index
            if same(exception, seed)[index]:
                continue
            between = _between(feature, seed[index], exception[index])
            picks = np.unique(np.linspace(0, len(between) - 1, min(len(between), tuning.REGION_LEVELS)).astype(int))
            steps = feature.domain.at(np.array([between[pick] for pick in picks.tolist()]))
            codes = [seed[index], *steps[~np.isin(steps, feature.domain.special)]]
            rows = exception[None, :].repeat(len(codes), axis=0)
            rows[:, index] = codes
            # Where each reading is a search, only the first is worth its cost.
            rows = rows if self.is_cheap else rows[:1]
            exception = next(iter(rows[self.fails(rows)]), exception)
        self.exceptions = np.vstack([self.exceptions, exception])
        return exception

    def _cuts(self, box: Box, seed: Floats, exception: Floats) -> Iterator[Box]:
        """The box without the exception, for each feature in which that differs from the seed."""
        for feature in self.features:
            own, other = float(seed[feature.index]), float(exception[feature.index])
            if same(seed, exception)[feature.index]:
                continue
            test = box.tests.get(feature.index)
            if _is_extra(feature, own):
                yield box.having(Among(feature, (own,)))
            elif not has_order(feature.domain):
                codes = test.codes if isinstance(test, Among) else map(float, range(feature.domain.size))
                yield box.having(Among(feature, tuple(code for code in codes if code != other)))
            elif _is_extra(feature, other):
                yield box.having(Span(feature, min(own, ends(feature)[0]), math.inf))
            else:
                span = test if isinstance(test, Span) else Span(feature, -math.inf, math.inf)
                between = _between(feature, own, other)
                # A cut right at the exception might meet the next one a step further in, and so on.
                kept = len(between) - (len(between) // tuning.REGION_LEVELS if self.is_cheap else len(between) // 4)
                edge = _code(feature, between[kept - 1]) if kept else own
                yield box.having(replace(span, high=edge) if other > own else replace(span, low=edge))

    def _enlarged(self, box: Box, test: Among, seed: Floats) -> Box:
        feature = test.feature
        for code in () if _is_extra(feature, test.codes[0]) else map(float, range(feature.domain.size)):
            wider = Among(feature, tuple(sorted({*test.codes, code})))
            if wider != test and self._exception(box.having(wider), seed) is None:
                test = wider
        return box.having(test)

    def _widened(self, box: Box, test: Span, seed: Floats) -> Box:
        feature = test.feature
        for side, far in (("low", -math.inf), ("high", math.inf)):
            other = test.high if side == "low" else test.low
            if math.isinf(getattr(test, side)):
                continue
            if (
                math.isfinite(other)
                and self._exception(box.having(open_ended := _moved(test, side, far)), seed) is None
            ):
                test = open_ended
                continue
            steps = _between(feature, getattr(test, side), far)
            safe, unsafe = -1, len(steps)
            while unsafe - safe > 1:
                middle = (safe + unsafe) // 2
                wider = _moved(test, side, _code(feature, steps[middle]))
                if self._exception(box.having(wider), seed) is None:
                    safe, test = middle, wider
                else:
                    unsafe = middle
        return box.having(test)


def member_of(group: Population, formula: Term, judge: Judge) -> Points | None:
    """A member at which the formula is true, by a search or by listing."""
    if searched := statistics.without_listing(formula, group, judge, lambda: [group.find(formula, judge)]):
        return searched[0]
    return first_true(formula, group.members(judge.depends_on(formula), judge).points, judge)


def _moved(span: Span, side: str, code: float) -> Span:
    return replace(span, low=code) if side == "low" else replace(span, high=code)


def _is_extra(feature: Var, code: float) -> bool:
    return math.isnan(code) or code in extras(feature.domain)


def _code(feature: Var, position: int) -> float:
    return float(feature.domain.at(np.array([position]))[0])


def _between(feature: Var, start: float, end: float) -> range:
    """The positions of the steps strictly between two ordinary values, from the first on."""
    if not has_order(feature.domain) or _is_extra(feature, start) or _is_extra(feature, end):
        return range(0)
    low, high = sorted((float(start), float(end)))
    low, high = (math.nextafter(a, b) if math.isfinite(a) else a for a, b in ((low, high), (high, low)))
    return feature.domain.between(low, high)[:: 1 if start < end else -1]
