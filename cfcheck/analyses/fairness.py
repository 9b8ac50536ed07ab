"""Bias, proxies, and what an explainee is owed."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from cfcheck.analyses.nearest import GOAL, WITHIN
from cfcheck.evaluate.analysis import Analysis, Kind, Parameter, Site
from cfcheck.explain import account
from cfcheck.explain.fairness import adequacy, bias, definitions, proxies
from cfcheck.explain.fairness.explainee import Explainee, Inquiry
from cfcheck.explain.games import strategies
from cfcheck.explain.games.investigation import Investigation
from cfcheck.explain.games.referee import Game
from cfcheck.explain.listing import whole
from cfcheck.formula.domains import BOOL
from cfcheck.formula.terms import TRUE, Term, Var

Record = tuple[tuple[str, Any], ...]

PROTECTED = Parameter("protected", Kind.TERM, (), many=True)
FIELDS = (
    Parameter("attends", Kind.FEATURE, (), many=True),
    PROTECTED,
    WITHIN,
    Parameter("conundrum", Kind.WORD, "both"),
)
EXPLAINEE = Parameter("explainee", Kind.RECORD, fields=FIELDS)
OFFERED = Parameter("offered", Kind.GOAL, many=True)
DECISION = Parameter("decision", Kind.TERM)
FACTOR = (Parameter("outcome", Kind.FORMULA), Parameter("factor", Kind.FORMULA))
PROPERTY = (Parameter("property", Kind.FORMULA), Parameter("by", Kind.FEATURE, (), many=True))
PLAYERS = (Parameter("rules", Kind.WORD, "forcing"), Parameter("explainer", Kind.WORD, "evasive"))


def new_game(site: Site, goal: Term, explainee: Record, rules: str, explainer: str) -> Game:
    return Game(Inquiry(site, goal, Explainee(**dict(explainee))), rules, explainer)


def judgement(site: Site, goal: Term, explainee: Record, offered: tuple[Term, ...]) -> adequacy.Judgement:
    return adequacy.judgement(site, goal, Explainee(**dict(explainee)), offered)


def explanation(
    site: Site,
    decision: Term,
    goal: Term | None,
    allowed: Term,
    explainee: Record,
    protected: tuple[Term, ...],
    within: Fraction | None,
    listed: Fraction,
) -> account.Account:
    declared = Explainee(**dict(explainee))
    asking = Explainee(protected=declared.protected + protected, within=declared.within if within is None else within)
    return account.account(site, decision, goal, allowed, asking, whole(listed, "listed", 0))


def _proxies(site: Site, property: Term, by: tuple[Var, ...], length: Fraction, limit: Fraction) -> proxies.Proxies:
    assert site.group is not None
    return proxies.proxies(property, by, site.group, site.judge, whole(length, "length"), whole(limit, "limit"))


def _in_group(find: Callable[..., object]) -> Callable[..., object]:
    return lambda site, property, by: find(property, by, site.group, site.judge)


ANALYSES = [
    Analysis(
        "explanation",
        "Why a decision was guaranteed, what would change it, and whether a protected feature alone would.",
        (
            DECISION,
            Parameter("goal", Kind.GOAL, None),
            Parameter("allowed", Kind.GOAL, TRUE),
            Parameter("explainee", Kind.RECORD, (), fields=FIELDS),
            PROTECTED,
            WITHIN,
            Parameter("listed", Kind.NUMBER, Fraction(4)),
        ),
        explanation,
    ),
    Analysis("dependency", "Another world at which an assignment also turns the outcome.", FACTOR, bias.dependency),
    Analysis(
        "biased",
        "Whether an assignment turns the outcome here and at some other world.",
        FACTOR,
        lambda site, outcome, factor: bias.dependency(site, outcome, factor).other is not None,
        BOOL,
    ),
    Analysis(
        "definition",
        "A formula over other features that defines a property in the group, or two members that rule one out.",
        PROPERTY,
        _in_group(definitions.definition),
        of_group=True,
    ),
    Analysis(
        "definable",
        "Whether members that agree on some features agree on a property.",
        PROPERTY,
        _in_group(definitions.is_definable),
        BOOL,
        of_group=True,
    ),
    Analysis(
        "proxies",
        "Short formulas that nearly define a property in the group, with their precision and recall.",
        (*PROPERTY, Parameter("length", Kind.NUMBER, Fraction(2)), Parameter("limit", Kind.NUMBER, Fraction(5))),
        _proxies,
        of_group=True,
    ),
    Analysis(
        "hides",
        "Whether some way to the goal goes through a protected factor.",
        (GOAL, Parameter("protected", Kind.TERM, many=True), WITHIN),
        lambda site, goal, protected, within: any(adequacy.protected_ways(site, goal, protected, within)),
        BOOL,
    ),
    Analysis(
        "fair_explanation",
        "A smallest set of counterfactuals that is fair and adequate for an explainee.",
        (GOAL, EXPLAINEE),
        lambda site, goal, explainee: adequacy.fair_explanation(site, goal, Explainee(**dict(explainee))),
    ),
    Analysis(
        "judgement",
        "Whether offered counterfactuals are true, fair and adequate, and what they hide.",
        (GOAL, EXPLAINEE, OFFERED),
        judgement,
    ),
    Analysis(
        "fair_and_adequate",
        "Whether offered counterfactuals are true, and hide nothing that the explainee is owed.",
        (GOAL, EXPLAINEE, OFFERED),
        lambda site, **arguments: judgement(site, **arguments).passes,
        BOOL,
    ),
    Analysis(
        "game",
        "The transcript of an explanation game with a simulated explainee.",
        (GOAL, EXPLAINEE, *PLAYERS),
        lambda site, **arguments: strategies.simulate(new_game(site, **arguments)),
    ),
    Analysis(
        "investigation",
        "The transcript of a game to find a member whose outcome turns on the features that define a group.",
        (DECISION, *PROPERTY, *PLAYERS),
        lambda site, **arguments: Investigation(site, **arguments).simulate(),
        of_group=True,
    ),
]
