"""Analyses of a group and its counterparts: bias, rankings, ranges over optimal plans, and the link to causes."""

from __future__ import annotations

from fractions import Fraction

from cfcheck.evaluate.analysis import Analysis, Kind, Parameter, Site
from cfcheck.explain.coupling import exogeneity, pairs, ranking
from cfcheck.explain.coupling.disparity import Disparity, disparity
from cfcheck.formula import build
from cfcheck.formula.domains import BOOL, NUMBER
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import TRUE, Chance, Not, Term, Trait, Var, Would
from cfcheck.model.groups import Population
from cfcheck.runtime.errors import InputError

OUTCOME = Parameter("outcome", Kind.FORMULA)
ANTECEDENT = Parameter("antecedent", Kind.GOAL)
FORMULA = Parameter("formula", Kind.FORMULA)
FEATURES = Parameter("features", Kind.FEATURE, many=True)


def group(site: Site) -> Population:
    assert site.group is not None
    return site.group


def _disparity(site: Site, outcome: Term, first: Term, second: Term | None) -> Disparity:
    second = build.negation(first) if second is None else second
    if any(term.has(Trait.ARROW) for term in (outcome, first, second)):
        raise InputError("the outcome and the two groups cannot hold arrows")
    pairs.tell_apart(site.judge, outcome, first, second)
    return disparity(outcome, first, second, group(site), site.closeness_name, site.judge)


def likeliest(
    site: Site, outcome: Term, among: tuple[Term, ...], of: tuple[Var, ...], limit: Fraction, explained: Fraction
) -> ranking.Ranking:
    if limit < 1 or explained < 0 or limit.denominator * explained.denominator != 1:
        raise InputError("`limit` must be a whole number from 1, and `explained` one from 0")
    pairs.tell_apart(site.judge, outcome)
    features = of if of or among else site.space.features
    antecedents = dict.fromkeys([*among, *pairs.settings(features, group(site), site.closeness_name, site.judge)])
    if not antecedents:
        raise InputError("there is no antecedent to rank")
    arrows = [Would(antecedent, outcome, site.closeness_name) for antecedent in antecedents]
    return ranking.rank(arrows, int(limit), int(explained), group(site), site.judge)


def chance_range(site: Site, formula: Term) -> pairs.ChanceRange:
    least, greatest = map(pairs.share, _extremes(site, formula))
    even = least if least == greatest else pairs.share(site.judge.statistic(Chance(formula, TRUE), group(site)))
    return pairs.ChanceRange(least, even, greatest)


def _extremes(site: Site, formula: Term) -> tuple[Rationals, Rationals]:
    for part in subterms(formula):
        match part:
            case Not(Would(_, Not())):
                raise InputError(
                    "`◇→` is not allowed inside a probability", hint="write `□→`, which draws a counterpart"
                )
    pairs.tell_apart(site.judge, formula)
    return pairs.extremes(formula, pairs.weighed(group(site), site.judge), site.judge)


def _end_of_range(name: str, end: int) -> Analysis:
    def run(site: Site, formula: Term) -> Rationals:
        return _extremes(site, formula)[end]

    summary = f"The {name} value of a probability over all optimal plans."
    return Analysis(f"{name}_chance", summary, (FORMULA,), run, NUMBER, of_group=True)


def same_counterparts(site: Site, first: Term, second: Term) -> bool:
    return exogeneity.same_counterparts(first, second, group(site), site.closeness_name, site.judge)


def couplings(site: Site, antecedent: Term, other: str) -> exogeneity.Comparison:
    return exogeneity.compare(antecedent, other, group(site), site.closeness_name, site.judge)


def _exogeneity(site: Site, features: tuple[Var, ...]) -> exogeneity.Exogeneity:
    return exogeneity.exogeneity(features, site.closeness_name, site.judge)


ANALYSES = [
    Analysis(
        "disparity",
        "Who in two groups would get another outcome as a member of the other, and what shifts with that.",
        (OUTCOME, Parameter("first", Kind.FORMULA), Parameter("second", Kind.FORMULA, None)),
        _disparity,
        of_group=True,
    ),
    Analysis(
        "likeliest",
        "Antecedents by the chance that they give an outcome in the group, the likeliest with a reason.",
        (
            OUTCOME,
            Parameter("among", Kind.GOAL, (), many=True),
            Parameter("of", Kind.FEATURE, (), many=True),
            Parameter("limit", Kind.NUMBER, Fraction(10)),
            Parameter("explained", Kind.NUMBER, Fraction(3)),
        ),
        likeliest,
        of_group=True,
    ),
    Analysis(
        "chance_range", "The range of a probability over all optimal plans.", (FORMULA,), chance_range, of_group=True
    ),
    _end_of_range("least", 0),
    _end_of_range("greatest", 1),
    Analysis(
        "same_counterparts",
        "Whether two antecedents give every member the same counterparts with the same chances.",
        (Parameter("first", Kind.GOAL), Parameter("second", Kind.GOAL)),
        same_counterparts,
        BOOL,
        of_group=True,
    ),
    Analysis(
        "couplings",
        "The pairs that another closeness, such as an SCM, makes, beside those of the optimal plan.",
        (ANTECEDENT, Parameter("other", Kind.CLOSENESS)),
        couplings,
        of_group=True,
    ),
    Analysis(
        "exogeneity",
        "What keeps features from being relatively exogenous in an SCM.",
        (FEATURES,),
        _exogeneity,
        of_group=True,
    ),
    Analysis(
        "exogenous",
        "Whether features have no other feature as a cause, and share no noise with one.",
        (FEATURES,),
        lambda site, features: _exogeneity(site, features).holds,
        BOOL,
        of_group=True,
    ),
]
