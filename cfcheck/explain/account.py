"""The account of one decision: why it was guaranteed, what would change it, and whether a protected feature would."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple, TypeVar

from cfcheck.evaluate.analysis import Finding, Goal, Site, analysis, whole
from cfcheck.explain import reasons, ways
from cfcheck.explain.fairness.explainee import Explainee, ExplaineeRecord, Requirement
from cfcheck.explain.geometry.surroundings import outcome_at
from cfcheck.explain.letters.advice import Advice, advice
from cfcheck.explain.letters.factors import Factors
from cfcheck.explain.letters.factors import factors as principal_factors
from cfcheck.explain.nearest import Way, closest_way
from cfcheck.explain.obstacles import obstacles
from cfcheck.explain.reach import freeing
from cfcheck.formula import build
from cfcheck.formula.arrays import mask, members
from cfcheck.formula.printer import term_text
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import TRUE, Predict, Rule, Term, Var
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, Undecided

Part = TypeVar("Part")
_PART_SECONDS = 30


class Protection(NamedTuple):
    """`alone` is the change to nothing but the factor that would reach the goal, if there is one."""

    factor: str
    alone: Way | None
    in_reason: bool


@dataclass(frozen=True)
class Letter(Finding):
    """What could be sent to the applicant. A part that could not be had is the text that says why."""

    decision: str
    factors: Factors | str
    advice: Advice | str


@dataclass(frozen=True)
class Account(Finding):
    """`reason` is in ranked order. With no `nearest`, the `obstacles` (formulas, or a distance) rule out recourse.

    `shortest` are some of the ways that change the fewest features, and `others` counts the rest of those.
    """

    letter: Letter
    reason: reasons.Reason
    goal: str | None
    nearest: Way | None
    shortest: tuple[Way, ...]
    others: int
    obstacles: tuple[str | Fraction, ...]
    protected: tuple[Protection, ...]

    @property
    def decision(self) -> str:
        return self.letter.decision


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
    brief: bool = False,
) -> Account | Letter:
    """A decision's factors and advice, why it was guaranteed, what would change it, and what is protected."""
    declared, names = Explainee(**dict(explainee)), site.judge.declarations.names
    factors = replace(declared, protected=declared.protected + protected).protected
    within, most = declared.within if within is None else within, whole(listed, "listed", 0)
    outcome = outcome_at(site, decision)
    aim, allowed = (build.negation(outcome), allowed) if goal is None else _parted(goal, allowed)
    shielded = mask(index for factor in factors for index in factor.reads)
    decided = term_text(outcome, {decision: names[decision]} if decision in names else None)
    letter = _letter(site, decided, aim, allowed, within, tuple(site.space.features[i] for i in members(shielded)))
    if brief:
        return letter

    def protection(factor: Term) -> Protection:
        condition = Requirement.protecting(site, factor)
        only_it = freeing(condition.features, len(site.row))
        alone = closest_way(site, build.conjunction([aim, condition.demand]), bounds=only_it)
        in_reason = any(site.space.features[index].name in reason.features for index in factor.reads)
        return Protection(site.text(factor), alone, in_reason)

    feasible = build.conjunction([allowed, aim])
    try:
        reason = reasons.ranked(site, outcome, shielded)
        nearest = closest_way(site, feasible, within)
        shortest, others = ways.shortest(site, feasible, within, most) if nearest and most else ((), 0)
        return Account(
            letter,
            reason,
            None if goal is None else site.text(aim),
            nearest,
            shortest,
            others,
            () if nearest else obstacles(site, aim, allowed, within),
            () if site.holds(aim) else tuple(map(protection, dict.fromkeys(factors))),
        )
    except Undecided as error:
        raise type(error)(error.reason, letter) from None


def _letter(
    site: Site, decided: str, aim: Term, allowed: Term, within: Fraction | None, protected: tuple[Var, ...]
) -> Letter:
    """Neither part may cost the rest of the account its answer, as on a model that refuses a mix of two rows."""

    def attempt(work: Callable[[], Part]) -> Part | str:
        try:
            with clock.TimeLimit(_PART_SECONDS):
                return work()
        except (Undecided, InputError) as error:
            clock.check()  # The query's own time limit is not ours to absorb.
            return error.reason

    return Letter(
        decided,
        attempt(lambda: principal_factors(site, aim, protected=protected)),
        attempt(lambda: advice(site, aim, allowed, protected=protected, within=within)),
    )


def _parted(wanted: Term, allowed: Term) -> tuple[Term, Term]:
    """In a goal such as `approved and only(income)`, the conjuncts that read no classifier are constraints too."""
    parts = build.conjuncts(wanted)
    aims = [part for part in parts if any(isinstance(inner, Rule | Predict) for inner in subterms(part))] or parts[:1]
    return build.conjunction(aims), build.conjunction([allowed, *(part for part in parts if part not in aims)])
