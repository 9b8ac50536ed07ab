"""The closeness itself: find each point's intervention, solve it once, and read off the counterparts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from cfcheck.closeness.protocol import Closeness, Counterparts
from cfcheck.closeness.transport.costs import CostMatrix, Costs, GroundCost, SeparableCosts
from cfcheck.closeness.transport.coupling import Coupling, Marginal
from cfcheck.closeness.transport.members import Members, columns_in, merged
from cfcheck.closeness.transport.plan import TransportPlan, masses, optimal_plan
from cfcheck.closeness.transport.sources import Impossible, Intervention, Interventions
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats, Index
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import TRUE, Column, Term, Trait, Would
from cfcheck.formula.valuation import Valuation
from cfcheck.model.groups import Population, Sample
from cfcheck.model.space import Space, require_listable
from cfcheck.runtime.errors import InputError
from cfcheck.search.cost import Cost, Norm

BORROWED = "a world outside the transport's population borrowed the counterparts of its cheapest source members"


class Transport(Closeness):
    """Without a `price`, the cost is standardised by the population. `start` is an explicit source."""

    nests_antecedents = False
    picks_a_plan = True

    def __init__(
        self, space: Space, group: Callable[[], Population], price: Cost | None = None, start: Term | None = None
    ) -> None:
        self.space, self.group, self.price, self.start = space, group, price, start
        self._plans: dict[tuple[object, object], TransportPlan] = {}
        self._listing: _Listing | None = None

    def counterparts(self, antecedent: Term, frame: Frame, judge: Valuation) -> Counterparts:
        holds = judge.truth(antecedent, frame.stay())
        parts, count = [Counterparts.themselves(frame, np.flatnonzero(holds))], 0
        for index, coupling in self.couplings(antecedent, frame, np.flatnonzero(~holds), judge):
            links = coupling.counterparts(frame.points.codes[index])
            require_listable(count := count + len(links.start), len(self.space.features))
            parts.append(Counterparts(index[links.start], coupling.members.points.take(links.end), links.chances))
        return Counterparts.concatenate(parts)

    def couplings(
        self, antecedent: Term, frame: Frame, moving: Index, judge: Valuation
    ) -> Iterator[tuple[Index, Coupling]]:
        """The points `moving` of the frame, where the antecedent is false, by the coupling that moves them."""
        if not len(moving):
            return
        listing, leaving = self._listed(judge), frame.take(moving)
        if listing.members.strangers(leaving.points.codes):
            judge.note(BORROWED)
        for index, intervention in self.sources(antecedent, judge).split(leaving, judge):
            if intervention not in listing.couplings:
                listing.couplings[intervention] = self._coupling(intervention, listing.members, judge)
            yield moving[index], listing.couplings[intervention]

    def sources(self, antecedent: Term, judge: Valuation) -> Interventions:
        if antecedent.has(Trait.ARROW):
            raise InputError("under transport, an antecedent cannot hold an arrow")
        listing = self._listed(judge)
        if antecedent not in listing.sources:
            listing.sources[antecedent] = Interventions(antecedent, self.start, listing.members, self.space)
        return listing.sources[antecedent]

    def members(self, judge: Valuation) -> Members:
        return self._listed(judge).members

    def costs(self, sources: Floats, targets: Floats, judge: Valuation) -> Costs:
        if ground := self._listed(judge).ground:
            return SeparableCosts(ground, sources, targets)
        require_listable(len(sources) * len(targets), 2 * len(self.space.features))
        source, target = np.divmod(np.arange(len(sources) * len(targets)), len(targets))
        return CostMatrix(self.paid(sources[source], targets[target], judge), (len(sources), len(targets)))

    def paid(self, before: Floats, after: Floats, judge: Valuation) -> Rationals:
        """The cost from each world of `before` to the one beside it in `after`."""
        each = np.arange(len(before))
        if self.price is None or self.price.power is not None:
            costs = self.costs(before, after, judge)
            return Rationals(costs.exact(each, each), np.zeros(1, dtype=object) + costs.unit)
        paid = ops.numbers(judge.values(self.price.term, Frame(Points(before)).step(Points(after), each)))
        if not isinstance(paid, Rationals) or not paid.den.all() or (paid.num < 0).any():
            raise InputError("a metric must not be negative or missing")
        return paid

    def unfold(self, arrow: Would, judge: Valuation) -> Term | None:
        """No plan is needed where the whole target agrees on the consequent."""
        antecedent, consequent = arrow.antecedent, arrow.consequent
        if any(len(part.levels) > 1 or part.has(Trait.PARTIAL) for part in (antecedent, consequent)):
            return None
        target = self.sources(antecedent, judge).common_target(judge)
        if target is None:
            return None
        holds = judge.truth(consequent, self.members(judge).frame.take(target))
        if holds.all():
            return build.implication(antecedent, consequent)
        return None if holds.any() else build.conjunction([antecedent, consequent])

    def reads(self, features: frozenset[int]) -> frozenset[int] | None:
        if self.price is None:
            return None
        return features.union(self.price.priced, self.start.reads if self.start else ())

    def _coupling(self, intervention: Intervention, members: Members, judge: Valuation) -> Coupling:
        source, target = (Marginal.of(members, i, members.kind[i]) for i in (intervention.source, intervention.target))
        supply, demand = masses(source.weights, target.weights)
        here, there = ((s.labels.tobytes(), tuple(mass.tolist())) for s, mass in ((source, supply), (target, demand)))
        if (here, there) not in self._plans:
            if (there, here) in self._plans and self._listed(judge).ground:
                self._plans[here, there] = self._plans[there, here].reversed()
            else:
                costs = self.costs(members.examples[source.labels], members.examples[target.labels], judge)
                self._plans[here, there] = optimal_plan(costs, supply, demand)
        return Coupling(members, source, target, self._plans[here, there], partial(self.costs, judge=judge))

    def _listed(self, judge: Valuation) -> _Listing:
        """Rows stay apart if they differ in a column that a formula names, so a new name makes a new listing."""
        columns = columns_in(self.start or TRUE).union(judge.columns)
        if self._listing is None or self._listing.columns != columns:
            population = self.group()
            population.require_weights()
            sample = merged(population.sample(None, judge), columns)
            if not len(sample):
                raise Impossible("the population of this transport has no member of positive weight")
            self._listing = _Listing(sample, columns, self.space, self.price)
        return self._listing


class _Listing:
    def __init__(self, sample: Sample, columns: frozenset[Column], space: Space, price: Cost | None) -> None:
        self.columns = columns
        # A metric has none, and is read pair by pair.
        self.ground = GroundCost.of(price) if isinstance(price, Norm) else None
        if price is None:
            self.ground = GroundCost.standardised(space.features, sample)
        self.members = Members(sample, range(len(space.features)) if price is None else price.priced)
        self.sources: dict[Term, Interventions] = {}
        self.couplings: dict[Intervention, Coupling] = {}
