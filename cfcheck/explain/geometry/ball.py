"""The worlds within a distance of a point. They are listed, so only the features' steps count."""

from __future__ import annotations

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from cfcheck.evaluate.analysis import Site
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats, Mask, runs, same
from cfcheck.formula.domains import NUMBER
from cfcheck.formula.points import Points
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.terms import Compare, Term, number
from cfcheck.model.space import Block, require_listable
from cfcheck.runtime import clock, rounding
from cfcheck.runtime.errors import InputError
from cfcheck.search.cost import Cost, Norm


def moved_to(site: Site, row: Floats) -> Site:
    return site.at(Points(row[None, :]))


def constrained(site: Site, formula: Term) -> Term:
    return build.conjunction([*site.space.constraints, formula])


def exact_costs(site: Site, rows: Floats) -> list[Fraction]:
    return ops.items(site.judge.values(site.cost.term, site.seen_from_here(rows)), NUMBER)


def float_costs(site: Site, rows: Floats, cost: Cost | None = None, changing: Iterable[int] | None = None) -> Floats:
    """By default under the site's own cost, for worlds that may differ from the site's in every feature."""
    cost = cost or site.cost
    rough = cost.rough(site.row, rows, range(len(site.row)) if changing is None else changing)
    return ops.codes(site.judge.values(cost.term, site.seen_from_here(rows))) if rough is None else rough


def is_near(site: Site, rows: Floats, distance: Fraction) -> Mask:
    """Which worlds are within the distance, exactly."""
    budget = site.cost.budget(distance)
    rough, limit, error = float_costs(site, rows), nearest_float(budget), _error_bound(site, budget)
    near = rough <= limit
    if len(close := np.flatnonzero(np.abs(rough - limit) <= error)):
        near[close] = site.judge.truth(Compare("<=", site.cost.term, number(budget)), site.seen_from_here(rows[close]))
    return near | same(rows, site.row).all(axis=1)


def positions(site: Site, index: int, distance: Fraction | None) -> range:
    """The positions in a feature's domain that are not too far even when nothing else changes."""
    feature = site.space.features[index]
    if distance is None:
        return range(feature.domain.size)
    if distance < 0:
        raise InputError("a distance must not be negative")
    return site.cost.affordable(feature, float(site.row[index]), distance)


def choices(site: Site, index: int, distance: Fraction | None, missable: bool = False) -> Floats:
    """The codes at those positions, and the world's own."""
    near = positions(site, index, distance)
    require_listable(len(near), 1)
    domain = site.space.features[index].domain
    codes = np.setdiff1d(domain.at(np.arange(near.start, near.stop)), domain.special)
    return np.union1d(codes, [site.row[index], math.nan] if missable else [site.row[index]])


def ball(
    site: Site, formula: Term, distance: Fraction | None, features: Iterable[int], missable: Iterable[int] = ()
) -> Floats:
    """The worlds that change only these features, are near enough and satisfy the formula, in the declared order."""
    vanishing = set(missable)
    values = {index: choices(site, index, distance, index in vanishing) for index in sorted(features)}
    if distance is not None and isinstance(norm := site.cost, Norm) and norm.power != math.inf:
        rows = _within_budget(site, norm, values, norm.budget(distance))
    else:
        rows = Block(site.row, values).rows()
    kept = [rows[:0]]
    for part in np.array_split(rows, 1 + len(rows) // 2**16):
        part = part[site.judge.truth(build.conjunction(site.space.constraints), site.seen_from_here(part))]
        part = part if distance is None else part[is_near(site, part, distance)]
        kept.append(part[site.judge.truth(formula, site.seen_from_here(part))])
    return np.concatenate(kept)


def _within_budget(site: Site, norm: Norm, values: dict[int, Floats], budget: Fraction) -> Floats:
    """The product of the values, built feature by feature without the rows that already cost too much."""
    rows, spent = site.row[None, :], np.zeros(1)
    limit = nearest_float(budget) + _error_bound(site, budget)
    for index, codes in values.items():
        clock.check()
        gaps = norm.gaps(index, float(site.row[index]), codes)
        order = np.argsort(gaps)
        counts = np.searchsorted(gaps[order], limit - spent, side="right")
        require_listable(int(counts.sum()), len(site.row))
        owner, place = runs(np.zeros(len(rows), dtype=np.intp), counts)
        rows, spent = rows[owner], spent[owner] + gaps[order[place]]
        rows[:, index] = codes[order[place]]
    return rows[np.lexsort(rows.T[::-1])]


def _error_bound(site: Site, budget: Fraction) -> float:
    return rounding.SUM * nearest_float(budget) + sum(site.cost.noise(*pair) for pair in enumerate(site.row.tolist()))
