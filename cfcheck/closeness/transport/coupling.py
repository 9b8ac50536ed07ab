"""A plan between kinds of member, read at worlds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from cfcheck.closeness.transport.costs import Costs
from cfcheck.closeness.transport.members import Members, keys, positions
from cfcheck.closeness.transport.plan import BLUR, TransportPlan, cheapest, extremes, masses
from cfcheck.formula.arrays import Floats, Index, Mask, runs
from cfcheck.formula.rationals import Rationals
from cfcheck.model.space import require_listable


@dataclass(frozen=True, eq=False)
class Links:
    """Row `start[i]` leads to `end[i]` with `chances[i]`. They are sorted by start, and every row leads somewhere."""

    start: Index
    end: Index
    chances: Rationals

    @cached_property
    def _offsets(self) -> Index:
        return np.searchsorted(self.start, np.arange(self.start[-1] + 2))

    def following(self, rows: Index, width: int = 4) -> tuple[Index, Index]:
        """The links from each of these rows, as its place among them and the link's number."""
        lengths = self._offsets[rows + 1] - self._offsets[rows]
        require_listable(int(lengths.sum()), width)
        return runs(self._offsets[rows], lengths)

    def then(self, other: Links) -> Links:
        mine, theirs = other.following(self.end)
        start, end = self.start[mine], other.end[theirs]
        _, first, link = np.unique(start * (end.max() + 1) + end, return_index=True, return_inverse=True)
        before, after = self.chances.take(mine), other.chances.take(theirs)
        if before.blur or after.blur:
            chances = Rationals.near(np.bincount(link, before.floats() * after.floats()), BLUR)  # type: ignore[arg-type]
        else:
            chances = (
                (before * after).take(first) if len(first) == len(link) else (before * after).totals(link, len(first))
            )
        return Links(start[first], end[first], chances)


def shared_out(start: Index, end: Index, weights: Rationals) -> Links:
    """Links whose chances are in proportion to these weights."""
    order = np.argsort(start, kind="stable")
    start, end, weights = start[order], end[order], weights.take(order)
    shares = weights / weights.totals(start, int(start[-1]) + 1).take(start)
    common = np.gcd(shares.num, shares.dens)
    return Links(start, end, Rationals(shares.num // common, shares.dens // common, shares.blur))


@dataclass(frozen=True, eq=False)
class Marginal:
    """Some members, in groups. `labels` are the groups' sorted labels, and member `index[i]` is in `group[i]`."""

    index: Index
    labels: Index
    group: Index
    weights: Rationals

    @classmethod
    def of(cls, members: Members, index: Index, labels: Index) -> Marginal:
        distinct, group = np.unique(labels, return_inverse=True)
        return cls(index, distinct, group, members.weights.take(index).totals(group, len(distinct)))


@dataclass(frozen=True, eq=False)
class Coupling:
    """The optimal plans of one intervention. `plan` joins the kinds of `source` to those of `target`."""

    members: Members
    source: Marginal
    target: Marginal
    plan: TransportPlan
    costs: Callable[[Floats, Floats], Costs]

    def counterparts(self, worlds: Floats) -> Links:
        """From each world to members."""
        first, kind, known = self.members.kinds_of(worlds)
        lenders = self._lenders(worlds[first], positions(self.source.labels, known), self.source)
        links = lenders.then(self._arcs).then(self._arrivals)
        start, link = links.following(kind, worlds.shape[1])
        return Links(start, links.end[link], links.chances.take(link))

    def extremes(
        self, worlds: Floats, weights: Rationals, holds: Callable[[Index, Index], Mask]
    ) -> tuple[Fraction, Fraction]:
        """The least and the greatest weight, over all optimal plans, that goes from worlds to members where `holds`.

        Worlds of one kind can be treated differently by a plan, so this is solved between distinct worlds.
        """
        members = self.members
        distinct, label = np.unique(keys(members.points.codes[self.source.index]), return_inverse=True)
        starts = Marginal.of(members, self.source.index, label)
        kind = self.source.group[np.unique(label, return_index=True)[1]]
        owner, link = self._reach.following(kind)
        reached = Links(owner, self._reach.end[link], self._reach.chances.take(link))

        lenders = self._lenders(worlds, positions(distinct, keys(worlds)), starts)
        loan, arc = reached.following(lenders.end)
        counted = np.flatnonzero(holds(lenders.start[loan], reached.end[arc]))
        rates = weights.take(lenders.start) * lenders.chances / starts.weights.take(lenders.end)
        common = np.gcd(rates.num, rates.dens)
        gains = Rationals(rates.num // common, rates.dens // common).take(loan[counted])
        low, high = extremes(
            *masses(starts.weights, members.weights.take(self.target.index)),
            reached.start,
            positions(self.target.index, reached.end),
            gains.totals(arc[counted], len(owner)),
        )
        return low * starts.weights.total(), high * starts.weights.total()

    def _lenders(self, worlds: Floats, own: Index, groups: Marginal) -> Links:
        """Each world's `own` group of the source, or where that is -1, its cheapest groups by their weights."""
        start, outside = np.flatnonzero(own >= 0), np.flatnonzero(own < 0)
        end = own[start]
        if len(outside):
            examples = self.members.points.codes[groups.index[np.unique(groups.group, return_index=True)[1]]]
            borrower, lender = cheapest(self.costs(worlds[outside], examples))
            start, end = np.r_[start, outside[borrower]], np.r_[end, lender]
        return shared_out(start, end, groups.weights.take(end))

    @cached_property
    def _arcs(self) -> Links:
        return Links(self.plan.source, self.plan.target, self.plan.chances())

    @cached_property
    def _arrivals(self) -> Links:
        return shared_out(self.target.group, self.target.index, self.members.weights.take(self.target.index))

    @cached_property
    def _reach(self) -> Links:
        return self._arcs.then(self._arrivals)
