"""Closeness by a distance: a norm, or a user's metric."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cfcheck.closeness import ties
from cfcheck.closeness.direct import Assignment, direct_move
from cfcheck.closeness.protocol import Closeness, Counterparts
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, Index, Mask, distinct_rows, runs
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.terms import FALSEHOODS, TRUE, Compare, Const, Term, Trait, Var, Would, number
from cfcheck.formula.valuation import Valuation
from cfcheck.model.space import Space, every_value, require_listable
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import TooLarge
from cfcheck.search.cost import Cost
from cfcheck.search.finder import Closest, Finder, Over, finder


@dataclass(eq=False)
class Distance(Closeness):
    space: Space
    measured: Cost
    weigh: ties.Weigher
    keeps_ties: bool = True

    minimises_cost = True

    def __post_init__(self) -> None:
        self.cost = self.measured

    def counterparts(self, antecedent: Term, frame: Frame, judge: Valuation) -> Counterparts:
        source, points, _ = self._closest(antecedent, frame, judge, Closest.rows)
        return ties.weighted(source, points, self.weigh, judge)

    def truth(self, arrow: Would, frame: Frame, judge: Valuation) -> tuple[Mask, Mask] | None:
        """Whether there is a counterpart at all needs no closest one."""
        if arrow.consequent not in FALSEHOODS or not arrow.antecedent.has(Trait.TRAINED):
            return None
        search = self._finder(arrow.antecedent, judge)
        vacuous = ~judge.truth(arrow.antecedent, frame.stay())
        leaving = frame.take(np.flatnonzero(vacuous))
        first, kind = _kinds(search, leaving)
        unreachable = np.array([search.find(leaving.take(first[[i]])) is None for i in range(len(first))], bool)
        vacuous[vacuous] = unreachable[kind]
        return vacuous, vacuous

    def decisive(self, arrow: Would, frame: Frame, judge: Valuation) -> Counterparts:
        listable = self.space.size(self._finder(arrow.antecedent, judge).movable) <= tuning.GRID

        def enough(closest: Closest) -> Floats | None:
            if isinstance(arrow.consequent, Const) or arrow.consequent in FALSEHOODS:
                return closest.replayed()[None, :]
            with contextlib.suppress(TooLarge):  # One feature alone may have too many tied values to list.
                return closest.rows(tuning.TIES_LISTED, tuning.TIES_LISTED if listable else tuning.TIE_BLOCKS_LISTED)
            return None

        source, points, crowded = self._closest(arrow.antecedent, frame, judge, enough)
        listed = ties.unweighted(source, points)
        if not crowded:
            return listed
        rows = [self._worst(arrow, frame.take(np.array([i])), found, judge) for i, found in crowded.items()]
        return Counterparts.concatenate([listed, ties.unweighted(np.array(list(crowded)), Points(np.array(rows)))])

    def unfold(self, arrow: Would, judge: Valuation) -> Term | None:
        return self._unfolded(arrow, self.space.steps, judge)

    def unfold_anywhere(self, arrow: Would, judge: Valuation) -> Term | None:
        return self._unfolded(arrow, self.space, judge)

    def reads(self, features: frozenset[int]) -> frozenset[int] | None:
        measure = self.space.measure.reads if self.space.measure else frozenset()
        return self.space.linked(features.union(measure, *self.measured.levels))[0]

    def _unfolded(self, arrow: Would, origins: Space, judge: Valuation) -> Term | None:
        search = self._finder(arrow.antecedent, judge)
        # A loose feature that the consequent reads has many closest values, and substitution gives it one.
        if search.loose & arrow.consequent.reads or len(arrow.antecedent.levels) > 2:
            return None
        if move := direct_move(search, missing=bool(search.movable & origins.missable)):
            return move.unfold(arrow.consequent, origins)
        if search.support & origins.real or origins.size_with_extras(search.support) > tuning.ARROW_UNFOLDED:
            return None
        return None if arrow.antecedent.has(Trait.PARTIAL) else self._by_cases(arrow, search, origins, judge)

    def _finder(self, antecedent: Term, judge: Valuation) -> Finder:
        return finder(self.space, antecedent, self.cost, judge)

    def _worst(self, arrow: Would, origin: Frame, closest: Closest, judge: Valuation) -> Floats:
        """One of the many counterparts that are as close: a falsifier of the consequent, if there is one."""
        # The consequent may be an error at worlds that are further away, where it must not be read.
        near = Compare("<=", self.measured.term, number(closest.cost)) if arrow.consequent.has(Trait.PARTIAL) else TRUE
        goal = build.conjunction([arrow.antecedent, near, build.negation(arrow.consequent)])
        # The counterparts may lie on finer steps than the space's own.
        space, cost = closest.finder.space, closest.finder.cost
        for wanted in (goal, arrow.antecedent):
            search = finder(space, wanted, cost, judge, arrow.antecedent, Over.STEPS)
            if found := search.cheapest(origin, None, closest.cost):
                break
        assert found is not None
        return found.replayed()

    def _closest(
        self, antecedent: Term, frame: Frame, judge: Valuation, ties_of: Callable[[Closest], Floats | None]
    ) -> tuple[Index, Points, dict[int, Closest]]:
        """The sources and their closest worlds, and apart from them the points whose ties were not listed."""
        holds = judge.truth(antecedent, frame.stay())
        staying, leaving = np.flatnonzero(holds), np.flatnonzero(~holds)
        if not len(leaving):
            return staying, frame.points, {}
        search = self._finder(antecedent, judge)
        missing = bool(np.isnan(frame.points.codes[:, sorted(search.movable)]).any())
        if not search.loose and (move := direct_move(search, missing)):
            moved = frame.points.codes.copy()
            reached = np.flatnonzero(move.apply(moved))
            points = Points(moved, {name: np.where(holds, tag, -1) for name, tag in frame.points.tags.items()})
            return reached, points if len(reached) == len(frame) else points.take(reached), {}

        def listed(closest: Closest) -> Floats | None:
            return ties_of(closest) if self.keeps_ties else closest.first(1)[0]

        owner, moved, many = _search_each(search, frame.take(leaving), listed)
        crowded = {int(leaving[index]): closest for index, closest in many.items()}
        points = Points.concatenate([frame.points.take(staying), Points(moved)])
        return np.concatenate([staying, leaving[owner]]), points, crowded

    def _by_cases(self, arrow: Would, search: Finder, origins: Space, judge: Valuation) -> Term:
        """The arrow as a table over the few features that its antecedent reads."""
        features = [self.space.features[index] for index in sorted(search.support)]
        moving = [feature for feature in features if feature.index in search.movable]
        cases = every_value([origins.features[f.index] for f in features], self.space.corner).rows()
        cases = cases[judge.truth(self.space.linked(search.support)[1], Frame(Points(cases)))]
        leading_to: dict[tuple[tuple[Var, float], ...], list[Term]] = defaultdict(list)
        for origin in Frame(Points(cases)).each():
            closest = search.closest(origin)
            case = build.conjunction(build.has_code(f, origin.points.codes[0, f.index]) for f in features)
            worlds = cases[:0] if closest is None else closest.worlds_on_what_is_read()
            for world in worlds if self.keeps_ties else worlds[:1]:
                leading_to[tuple((feature, world[feature.index]) for feature in moving)].append(case)
        return build.conjunction(
            build.implication(build.disjunction(sources), Assignment(dict(codes)).unfold(arrow.consequent, origins))
            for codes, sources in leading_to.items()
        )


def _kinds(search: Finder, frame: Frame) -> tuple[Index, Index]:
    """The first point of each kind, and each point's kind. Points of a kind look the same to the search."""
    if search.binds or len(frame) <= 1:
        return np.arange(len(frame)), np.arange(len(frame))
    return distinct_rows(frame.points.codes[:, sorted(search.support | search.loose)])


def _search_each(
    search: Finder, frame: Frame, listed: Callable[[Closest], Floats | None]
) -> tuple[Index, Floats, dict[int, Closest]]:
    codes = frame.points.codes
    first, kind = _kinds(search, frame)
    worlds: list[Floats] = []
    crowded, count = {}, 0
    for position, index in enumerate(first.tolist()):
        clock.check()
        closest = search.cheapest(frame.take(np.array([index])), None, None)
        rows = None if closest is None else listed(closest)
        if closest is not None and rows is None:
            crowded[position] = closest
        worlds.append(codes[:0] if rows is None else rows)
        count += len(worlds[-1])
        require_listable(count, codes.shape[1])
    lengths = np.array([len(rows) for rows in worlds])
    require_listable(int(lengths[kind].sum()), codes.shape[1])
    owner, chosen = runs((np.cumsum(lengths) - lengths)[kind], lengths[kind])
    moved = codes.take(owner, axis=0)
    changing = sorted(search.movable | search.loose)
    moved[:, changing] = np.concatenate(worlds)[:, changing][chosen]
    many = np.flatnonzero(np.isin(kind, list(crowded))).tolist()
    return owner, moved, {index: crowded[kind[index]] for index in many}
