"""The account of one decision: why it was guaranteed, what would change it, and whether a protected feature would."""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from cfcheck.evaluate.analysis import Finding, Goal, Site, analysis, whole
from cfcheck.explain import reasons, ways
from cfcheck.explain.fairness.explainee import Condition, Explainee, ExplaineeRecord
from cfcheck.explain.geometry.surroundings import outcome_at
from cfcheck.explain.nearest import Way, closest_way
from cfcheck.explain.obstacles import obstacles
from cfcheck.explain.reach import freeing
from cfcheck.explain.sets import mask
from cfcheck.formula import build
from cfcheck.formula.printer import term_text
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import TRUE, Predict, Rule, Term


class Protection(NamedTuple):
    """`alone` is the change to nothing but the factor that would reach the goal, if there is one."""

    factor: str
    alone: Way | None
    in_reason: bool


@dataclass(frozen=True)
class Account(Finding):
    """`reason` is in ranked order. With no `nearest`, the `obstacles` (formulas, or a distance) rule out recourse.

    `shortest` are some of the ways that change the fewest features, and `others` counts the rest of those.
    """

    decision: str
    reason: reasons.Reason
    goal: str | None
    nearest: Way | None
    shortest: tuple[Way, ...]
    others: int
    obstacles: tuple[str | Fraction, ...]
    protected: tuple[Protection, ...]


@analysis()
def explanation(
    site: Site,
    decision: Term,
    goal: Goal | None = None,
    allowed: Goal = TRUE,
    explainee: ExplaineeRecord = (),
    protected: tuple[Term, ...] = (),
    within: Fraction | None = None,
    listed: Fraction = Fraction(4),
) -> Account:
    """Why a decision was guaranteed, what would change it, and whether a protected feature alone would."""
    declared, names = Explainee(**dict(explainee)), site.judge.declarations.names
    factors = replace(declared, protected=declared.protected + protected).protected
    within, most = declared.within if within is None else within, whole(listed, "listed", 0)
    outcome = outcome_at(site, decision)
    aim, allowed = (build.negation(outcome), allowed) if goal is None else _parted(goal, allowed)
    reason = reasons.ranked(site, outcome, mask(index for factor in factors for index in factor.reads), widen=True)

    def protection(factor: Term) -> Protection:
        condition = Condition.protecting(site, factor)
        only_it = freeing(condition.features, len(site.row))
        alone = closest_way(site, build.conjunction([aim, condition.demand]), bounds=only_it)
        in_reason = any(site.space.features[index].name in reason.features for index in factor.reads)
        return Protection(site.text(factor), alone, in_reason)

    feasible = build.conjunction([allowed, aim])
    nearest = closest_way(site, feasible, within)
    shortest, others = ways.shortest(site, feasible, within, most) if nearest and most else ((), 0)
    return Account(
        term_text(outcome, {decision: names[decision]} if decision in names else None),
        reason,
        None if goal is None else site.text(aim),
        nearest,
        shortest,
        others,
        () if nearest else obstacles(site, aim, allowed, within),
        () if site.holds(aim) else tuple(map(protection, dict.fromkeys(factors))),
    )


def _parted(wanted: Term, allowed: Term) -> tuple[Term, Term]:
    """In a goal such as `approved and only(income)`, the conjuncts that read no classifier are constraints too."""
    parts = build.conjuncts(wanted)
    aims = [part for part in parts if any(isinstance(inner, Rule | Predict) for inner in subterms(part))] or parts[:1]
    return build.conjunction(aims), build.conjunction([allowed, *(part for part in parts if part not in aims)])
