"""Fair and adequate explanations (Def. 13): building the smallest, and judging one that was offered."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from cfcheck.evaluate.analysis import Finding, Site
from cfcheck.explain.fairness.explainee import Condition, Explainee, Inquiry, Offer
from cfcheck.explain.geometry import ball
from cfcheck.explain.listing import counted
from cfcheck.explain.ways import Way
from cfcheck.formula.printer import term_text
from cfcheck.formula.terms import Term


@dataclass(frozen=True)
class Standing:
    """How a set of counterfactuals fares on one condition. `way` meets it, or is what the set hides."""

    condition: str
    about: str
    status: Literal["met", "hidden", "impossible"]
    way: Way | None

    def data(self) -> object:
        return vars(self)

    def line(self) -> str:
        heading = f"{self.condition} ({self.about})"
        if self.way is None:
            return f"{heading} cannot be met: no way does that (proved)"
        return f"{heading} {'is met by' if self.status == 'met' else 'is NOT met. Hidden:'} {self.way.lines()[0]}"


@dataclass(frozen=True)
class FairExplanation(Finding):
    ways: tuple[Way, ...]
    standings: tuple[Standing, ...]

    def data(self) -> object:
        return {"counterfactuals": self.ways, "conditions": [standing.data() for standing in self.standings]}

    def lines(self) -> list[str]:
        heading = f"{counted(len(self.ways), 'counterfactual')}, and no fewer will do" if self.ways else "no way at all"
        return [f"{heading}:", *(standing.line() for standing in self.standings)]

    def count(self) -> int:
        return len(self.ways)


@dataclass(frozen=True)
class Judgement(Finding):
    """`offered` pairs each antecedent with whether its counterfactual is true, and not vacuously so."""

    offered: tuple[tuple[str, bool], ...]
    standings: tuple[Standing, ...]

    @property
    def true(self) -> bool:
        return all(true for _, true in self.offered)

    @property
    def fair(self) -> bool:
        return not any(s.status == "hidden" and s.condition == "CB" for s in self.standings)

    @property
    def adequate(self) -> bool:
        return not any(s.status == "hidden" and s.condition != "CB" for s in self.standings)

    @property
    def passes(self) -> bool:
        return self.true and self.fair and self.adequate

    def data(self) -> object:
        return {
            "true": self.true,
            "fair": self.fair,
            "adequate": self.adequate,
            "offered": [{"antecedent": text, "true": true} for text, true in self.offered],
            "conditions": [standing.data() for standing in self.standings],
        }

    def lines(self) -> list[str]:
        lacking = [word for word, has in (("fair", self.fair), ("adequate", self.adequate)) if not has]
        faults = "neither fair nor adequate" if len(lacking) == 2 else "".join(f"not {word}" for word in lacking)
        if self.true:
            heading = f"true, but {faults}" if faults else "true, fair and adequate"
        else:
            heading = f"not true, and {faults}" if faults else "not true"
        untrue = [f"{text} would not be enough" for text, true in self.offered if not true]
        return [heading, *untrue, *(standing.line() for standing in self.standings)]

    def count(self) -> int:
        """How many conditions it hides."""
        return sum(standing.status == "hidden" for standing in self.standings)


def fair_explanation(site: Site, goal: Term, explainee: Explainee) -> FairExplanation:
    inquiry = Inquiry(site, goal, explainee)
    chosen = inquiry.smallest(inquiry.meetable)
    return FairExplanation(tuple(map(inquiry.way, chosen)), standings(inquiry, chosen, lambda _: None))


def judgement(site: Site, goal: Term, explainee: Explainee, antecedents: Sequence[Term]) -> Judgement:
    inquiry = Inquiry(site, goal, explainee)
    offered, offers = [], []
    for antecedent in antecedents:
        worlds = site.closeness.counterparts(antecedent, site.origin, site.judge).points.codes
        true = len(worlds) > 0 and bool(site.judge.truth(goal, ball.seen_from(site, worlds)).all())
        offered.append((term_text(antecedent, site.judge.declarations.names), true))
        if true:
            (cost,) = ball.exact_costs(site, worlds[:1])
            if inquiry.reach.budget is None or cost <= inquiry.reach.budget:
                offers += [inquiry.offer(world, cost) for world in worlds]
    return Judgement(tuple(offered), standings(inquiry, offers, inquiry.meeting))


def protected_ways(site: Site, goal: Term, factors: Sequence[Term], within: Fraction | None = None) -> list[Way | None]:
    """For each distinct factor, a way that includes its change, alone if that is enough, or None if no way does."""
    inquiry = Inquiry(site, goal, Explainee(protected=tuple(factors), within=within))
    offers = [inquiry.meeting(condition) for condition in inquiry.conditions if condition.is_of_bias]
    inquiry.reach.confirm()
    return [None if offer is None else inquiry.way(offer) for offer in offers]


def standings(
    inquiry: Inquiry, offers: Sequence[Offer], hidden: Callable[[Condition], Offer | None]
) -> tuple[Standing, ...]:
    def standing(place: int, condition: Condition) -> Standing:
        if given := next((offer for offer in offers if offer.meets >> place & 1), None):
            return Standing(condition.name, condition.about, "met", inquiry.way(given))
        if other := hidden(condition):
            return Standing(condition.name, condition.about, "hidden", inquiry.way(other))
        return Standing(condition.name, condition.about, "impossible", None)

    found = tuple(standing(place, condition) for place, condition in enumerate(inquiry.conditions))
    inquiry.reach.confirm()
    return found
