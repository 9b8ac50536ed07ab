"""Reasons: the minimal sets of a world's values that entail a formula (the paper's abductive explanations)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.evaluate.analysis import Finding, Formula, Goal, Site, analysis
from cfcheck.explain import regions
from cfcheck.explain.enumeration import Enumeration, collect
from cfcheck.explain.reach import Reach, freeing
from cfcheck.explain.sets import Order, hitting_sets
from cfcheck.formula import build
from cfcheck.formula.arrays import mask, members
from cfcheck.formula.domains import decode, is_possible
from cfcheck.formula.terms import Term, Trait, Var
from cfcheck.model.space import World
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import InputError
from cfcheck.search.finder import Over


@dataclass(frozen=True)
class Reason(Finding):
    """Every world with these `features` satisfies the formula, as does every one within the `intervals`."""

    features: World
    intervals: regions.Region | None = None

    @property
    def tests(self) -> list[str]:
        """A formula for each feature."""
        spans = self.intervals or {}
        return [spans.get(name, regions.Interval(value, value)).formula(name) for name, value in self.features.items()]

    def count(self) -> int:
        return len(self.features)


def against(site: Site, formula: Term, within: Fraction | None = None) -> Reach:
    """The search for exceptions to a formula that is true here."""
    reach = Reach(site, build.negation(formula), within, over=Over.POSSIBLE)
    if reach.already:
        text = site.text(formula)
        raise InputError(f"`{text}` is false here, so it has no reason", hint="ask for the reason for its negation")
    return reach


@analysis()
def reason(
    site: Site, goal: Goal, within: Fraction | None = None, smallest: bool = False, widen: bool = False
) -> Reason:
    """One minimal set of this world's values that entails the formula."""
    reach = against(site, goal, within)
    found = described(reach, _smallest(reach) if smallest else minimal(reach), widen)
    reach.confirm()
    return found


@analysis()
def reasons(
    site: Site,
    goal: Goal,
    within: Fraction | None = None,
    smallest: bool = False,
    widen: bool = False,
    limit: Fraction | None = None,
) -> Enumeration[Reason]:
    """Every minimal set of this world's values that entails the formula."""
    reach = against(site, goal, within)

    def finish(found: list[tuple[int, Reason]], cut_off: str | None) -> Enumeration[Reason]:
        reach.confirm()
        found.sort(key=lambda pair: (pair[0].bit_count(), members(pair[0])))
        return Enumeration(Reason, tuple(item for _, item in found), cut_off)

    order = Order.SMALLEST_ONLY if smallest else Order.BY_SIZE if limit else Order.ANY
    return collect(site, ((kept, described(reach, kept, widen)) for kept in reach.reasons(order)), limit, finish)


@analysis()
def grounds(site: Site, formula: Formula, last: tuple[Var, ...] = ()) -> Reason:
    """One reason, which gives up some features last. Rows share their proofs, so it suits whole tables."""
    if formula.has(Trait.MODAL | Trait.ROW) or not site.holds(formula):
        return reason(site, formula)
    reach = _SharedReach(site, formula)
    # Rows seldom agree on a feature with many values, so they share most proofs if it goes first.
    kept = minimal(reach, mask(feature.index for feature in last), widest_first=True)
    reach.confirm()
    return described(reach, kept, widen=False)


def ranked(site: Site, formula: Term, preferred: int) -> Reason:
    """One widened reason, with first the feature without which an exception would be nearest."""
    reach = against(site, formula)
    kept = minimal(reach, preferred)

    def nearest_exception(feature: int) -> Fraction | float:
        """Infinite if each exception has a missing or special value."""
        optimum = reach.closest(reach.movable & ~kept | feature)
        return math.inf if optimum is None else optimum.cost

    found = described(reach, kept, widen=True)
    names = [name for feature in sorted(_in_turn(reach, kept), key=nearest_exception) for name in reach.names(feature)]
    reach.confirm()
    return Reason({name: found.features[name] for name in names}, found.intervals)


def minimal(reach: Reach, preferred: int = 0, widest_first: bool = False) -> int:
    """The features of one reason, in at most one search each. The `preferred` ones are the last to be given up."""
    order = _in_turn(reach, reach.movable, widest_first)
    kept = reach.reason_avoiding(0, sorted(order, key=lambda feature: bool(feature & preferred)))
    assert kept is not None
    return kept


def _in_turn(reach: Reach, features: int, widest_first: bool = False) -> list[int]:
    """Those with the fewest values go first, which tends to leave shorter reasons. A table's order must not matter."""
    sign = -1 if widest_first else 1
    return [1 << f.index for f in sorted(reach.features(features), key=lambda f: (sign * f.domain.size, f.name))]


def _smallest(reach: Reach) -> int:
    """Of the reasons with the fewest features, the one that gives up the earliest in turn."""
    best = next(reach.reasons(Order.SMALLEST_ONLY))
    size, free, ways = best.bit_count(), 0, list[int]()

    def missed(guess: int) -> int | None:
        """A way that the guess leaves open, less the features that are given up. A longer guess ends the search."""
        if guess.bit_count() > size:
            return None
        way = next((way for way in ways if not way & guess), None)
        if way is None and (way := reach.way_avoiding(guess)) is not None:
            ways.append(way)
        return None if way is None else way & ~free

    for feature in _in_turn(reach, reach.movable):
        free |= feature
        if best & feature:
            guesses = hitting_sets(reach.movable & ~free, missed, Order.SMALLEST_ONLY)
            other = next((guess for guess, hits in guesses if hits), None)
            if other is not None and other.bit_count() == size:
                best = other
            else:
                free ^= feature
    return best


def described(reach: Reach, kept: int, widen: bool) -> Reason:
    row, features = reach.site.row, reach.features(kept)
    values = {feature.name: decode(float(row[feature.index]), feature.sort) for feature in features}
    if not widen:
        return Reason(values)
    start = freeing(reach.movable & ~kept, len(row))
    in_turn = sorted(features, key=lambda feature: feature.name)
    return Reason(values, regions.widen(in_turn, row, start, reach.seek, np.full(len(row), math.nan)))


class _SharedReach(Reach):
    """The search for exceptions to a plain formula that is true here, with its answers kept for other rows.

    Whether some values entail the formula does not depend on the row that has them.
    """

    def __init__(self, site: Site, formula: Term) -> None:
        super().__init__(site, build.negation(formula), over=Over.POSSIBLE)
        self._shared: dict[bytes, bool] = site.judge.remembered(_SharedReach, formula, dict)
        self._learnt: dict[bytes, bool] = {}
        # A search may keep a value that the declarations leave out, so such a value is part of every question.
        own = ((feature, self._own[feature.index]) for feature in self.features(self.movable))
        self._undeclared = repr([(f.index, code) for f, code in own if not is_possible(f.domain, code)]).encode()

    def through(self, free: int) -> int | None:
        bounds = freeing(free, len(self._own))
        question = np.where(bounds.low < 0, np.inf, self.site.row).tobytes() + self._undeclared
        if (entailed := not free or self._shared.get(question)) is None:
            entailed = self._learnt[question] = self.seek(bounds) is None
        return None if entailed else free

    def confirm(self) -> None:
        """Other rows get an answer only once its witness has been replayed."""
        super().confirm()
        if len(self._shared) > tuning.SHARED_PROOFS_KEPT:
            self._shared.clear()
        self._shared.update(self._learnt)

    def _try_single_changes(self) -> bool:
        """Most answers are known already, so reading the neighbours would cost more than it saves."""
        return False
