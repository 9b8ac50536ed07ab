"""Reasons: the minimal sets of a world's values that entail a formula (the paper's abductive explanations)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.evaluate.analysis import Finding, Site
from cfcheck.explain import regions
from cfcheck.explain.listing import Listing, collect
from cfcheck.explain.reach import Reach, freeing
from cfcheck.explain.sets import Order, members, singletons
from cfcheck.formula import build
from cfcheck.formula.domains import decode
from cfcheck.formula.printer import term_text
from cfcheck.formula.terms import Term
from cfcheck.model.space import World
from cfcheck.runtime.errors import InputError
from cfcheck.search.finder import Over


@dataclass(frozen=True)
class Reason(Finding):
    """Every world with these `features` satisfies the formula, as does every one within the `intervals`."""

    features: World
    intervals: regions.Region | None = None

    @property
    def tests(self) -> list[str]:
        return regions.tests(self.features, self.intervals)

    def data(self) -> dict[str, object]:
        return {"features": self.features, **regions.region_data(self.intervals)}

    def lines(self) -> list[str]:
        return [" and ".join(self.tests) or "nothing: it holds whatever the values"]

    def count(self) -> int:
        return len(self.features)


def against(site: Site, formula: Term, within: Fraction | None = None) -> Reach:
    """The search for exceptions to a formula that is true here."""
    reach = Reach(site, build.negation(formula), within, over=Over.POSSIBLE)
    if reach.already:
        text = term_text(formula, site.judge.declarations.names)
        raise InputError(f"`{text}` is false here, so it has no reason", hint="ask for the reason for its negation")
    return reach


def reason(
    site: Site, formula: Term, within: Fraction | None = None, *, smallest: bool = False, widen: bool = False
) -> Reason:
    """One reason. Unless it must be the `smallest`, that takes at most one search per feature."""
    reach = against(site, formula, within)
    found = described(reach, next(reach.reasons(Order.SMALLEST_ONLY)) if smallest else minimal(reach), widen)
    reach.confirm()
    return found


def reasons(
    site: Site,
    formula: Term,
    within: Fraction | None = None,
    limit: int | None = None,
    *,
    smallest: bool = False,
    widen: bool = False,
) -> Listing[Reason]:
    """Every reason, or every one of the fewest features, shortest first."""
    reach = against(site, formula, within)

    def finish(found: list[tuple[int, Reason]], cut_off: str | None) -> Listing[Reason]:
        reach.confirm()
        found.sort(key=lambda pair: (pair[0].bit_count(), members(pair[0])))
        return Listing("reason", tuple(item for _, item in found), cut_off)

    order = Order.SMALLEST_ONLY if smallest else Order.BY_SIZE if limit else Order.ANY
    return collect(((kept, described(reach, kept, widen)) for kept in reach.reasons(order)), limit, finish)


def ranked(site: Site, formula: Term, preferred: int = 0, *, widen: bool = False) -> Reason:
    """One reason, with first the feature without which an exception would be nearest."""
    reach = against(site, formula)
    kept = minimal(reach, preferred)

    def nearest_exception(feature: int) -> Fraction | float:
        """Infinite if each exception has a missing or special value."""
        optimum = reach.closest(reach.movable & ~kept | feature)
        return math.inf if optimum is None else optimum.cost

    found = described(reach, kept, widen)
    names = [name for feature in sorted(singletons(kept), key=nearest_exception) for name in reach.names(feature)]
    reach.confirm()
    return Reason({name: found.features[name] for name in names}, found.intervals)


def minimal(reach: Reach, preferred: int = 0) -> int:
    kept = reach.reason_avoiding(0, preferred)
    assert kept is not None
    return kept


def described(reach: Reach, kept: int, widen: bool) -> Reason:
    row = reach.site.row
    features = [reach.site.space.features[index] for index in members(kept)]
    values = {feature.name: decode(float(row[feature.index]), feature.sort) for feature in features}
    if not widen:
        return Reason(values)
    start = freeing(reach.movable & ~kept, len(row))
    return Reason(values, regions.widen(features, row, start, reach.seek, np.full(len(row), math.nan)))
