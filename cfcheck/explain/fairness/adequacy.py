"""Fair and adequate explanations (Def. 13): building the smallest, and judging one that was offered."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from cfcheck.evaluate.analysis import Finding, Goal, Site, analysis
from cfcheck.explain.fairness.explainee import ExplaineeRecord, Inquiry, Offer, Requirement
from cfcheck.explain.geometry import ball
from cfcheck.explain.nearest import Way
from cfcheck.formula.terms import Term


@dataclass(frozen=True)
class Disclosure:
    """How a set of counterfactuals fares on one condition. `way` meets it, or is what the set hides."""

    condition: str
    about: tuple[str, ...]
    status: Literal["met", "hidden", "impossible"]
    way: Way | None


@dataclass(frozen=True)
class FairExplanation(Finding):
    ways: tuple[Way, ...]
    disclosures: tuple[Disclosure, ...]

    def count(self) -> int:
        return len(self.ways)


@dataclass(frozen=True)
class Judgement(Finding):
    """`offered` pairs each antecedent with whether its counterfactual is true, and not vacuously so."""

    offered: tuple[tuple[str, bool], ...]
    disclosures: tuple[Disclosure, ...]

    @property
    def true(self) -> bool:
        return all(true for _, true in self.offered)

    @property
    def fair(self) -> bool:
        return not any(s.status == "hidden" and s.condition == "CB" for s in self.disclosures)

    @property
    def adequate(self) -> bool:
        return not any(s.status == "hidden" and s.condition != "CB" for s in self.disclosures)

    @property
    def passes(self) -> bool:
        return self.true and self.fair and self.adequate

    def count(self) -> int:
        """How many conditions it hides."""
        return sum(disclosure.status == "hidden" for disclosure in self.disclosures)


@analysis()
def fair_explanation(site: Site, goal: Goal, explainee: ExplaineeRecord) -> FairExplanation:
    """A smallest set of counterfactuals that is fair and adequate for an explainee."""
    inquiry = Inquiry(site, goal, explainee)
    chosen = inquiry.smallest(inquiry.meetable)
    return FairExplanation(tuple(map(inquiry.way, chosen)), disclosures(inquiry, chosen, lambda _: None))


@analysis()
def judgement(site: Site, goal: Goal, explainee: ExplaineeRecord, offered: tuple[Goal, ...]) -> Judgement:
    """Whether offered counterfactuals are true, fair and adequate, and what they hide."""
    inquiry = Inquiry(site, goal, explainee)
    truths, offers = [], []
    for antecedent in offered:
        worlds = site.closeness.counterparts(antecedent, site.origin, site.judge).points.codes
        true = len(worlds) > 0 and bool(site.judge.truth(goal, site.seen_from_here(worlds)).all())
        truths.append((site.text(antecedent), true))
        if true:
            (cost,) = ball.exact_costs(site, worlds[:1])
            if inquiry.reach.budget is None or cost <= inquiry.reach.budget:
                offers += [inquiry.offer(world, cost) for world in worlds]
    return Judgement(tuple(truths), disclosures(inquiry, offers, inquiry.meeting))


@analysis()
def fair_and_adequate(site: Site, goal: Goal, explainee: ExplaineeRecord, offered: tuple[Goal, ...]) -> bool:
    """Whether offered counterfactuals are true, and hide nothing that the explainee is owed."""
    return judgement(site, goal, explainee, offered).passes


@analysis()
def hides(site: Site, goal: Goal, protected: tuple[Term, ...], within: Fraction | None = None) -> bool:
    """Whether some way to the goal goes through a protected factor."""
    inquiry = Inquiry(site, goal, (("protected", protected), ("within", within)))
    found = any(inquiry.meeting(condition) for condition in inquiry.conditions if condition.is_of_bias)
    inquiry.reach.confirm()
    return found


def disclosures(
    inquiry: Inquiry, offers: Sequence[Offer], hidden: Callable[[Requirement], Offer | None]
) -> tuple[Disclosure, ...]:
    def disclosure(place: int, condition: Requirement) -> Disclosure:
        if given := next((offer for offer in offers if offer.meets >> place & 1), None):
            return Disclosure(condition.name, condition.about, "met", inquiry.way(given))
        if other := hidden(condition):
            return Disclosure(condition.name, condition.about, "hidden", inquiry.way(other))
        return Disclosure(condition.name, condition.about, "impossible", None)

    found = tuple(disclosure(place, condition) for place, condition in enumerate(inquiry.conditions))
    inquiry.reach.confirm()
    return found
