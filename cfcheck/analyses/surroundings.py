"""The shape of a model around one world."""

from __future__ import annotations

from fractions import Fraction

from cfcheck.analyses.nearest import GOAL, WITHIN
from cfcheck.analyses.reasons import LIMIT, WIDEN
from cfcheck.evaluate.analysis import Analysis, Finding, Kind, Parameter, Site
from cfcheck.explain import guarantees
from cfcheck.explain.geometry import connection, flips, specificity, surroundings
from cfcheck.explain.listing import limited
from cfcheck.formula.domains import BOOL, NUMBER
from cfcheck.formula.terms import TRUE, Term

OUTCOME = Parameter("outcome", Kind.FORMULA)
PATHS = (GOAL, WITHIN, Parameter("over", Kind.FEATURE, (), many=True))
SEQUENCE = (OUTCOME, Parameter("antecedents", Kind.GOAL, many=True))
ROUTE = (
    Parameter("label", Kind.FORMULA),
    Parameter("to", Kind.GROUP),
    Parameter("step", Kind.NUMBER),
    Parameter("truth", Kind.FORMULA, TRUE),
)


def guarantee(site: Site, antecedent: Term, outcome: Term, widen: bool, limit: Fraction | None) -> Finding:
    return limited(site.judge, limit, lambda most: guarantees.guarantee(site, antecedent, outcome, most, widen))


ANALYSES = [
    Analysis(
        "flip_degree",
        "The most changes in the goal's truth along a path that changes each feature at most once.",
        PATHS,
        flips.flip_degree,
        NUMBER,
        local=True,
    ),
    Analysis(
        "nearly_constant",
        "Whether the flip degree is at most 1.",
        PATHS,
        lambda site, **options: flips.flip_degree(site, **options, enough=2) < 2,
        BOOL,
        local=True,
    ),
    Analysis(
        "boundary",
        "For every set of features, the closest worlds that reach the goal by changing only those. Also a group.",
        (GOAL, WITHIN),
        surroundings.boundary,
    ),
    Analysis(
        "neighbourhood",
        "The worlds nearby with this world's label. Also a group.",
        (GOAL, WITHIN),
        surroundings.neighbourhood,
    ),
    Analysis(
        "outcome_space",
        "The worlds nearby that reach the goal. Also a group.",
        (GOAL, WITHIN),
        surroundings.outcome_space,
    ),
    Analysis(
        "specificity",
        "How the closest worlds lie along ever stronger antecedents with alternating verdicts.",
        SEQUENCE,
        specificity.specificity,
    ),
    Analysis(
        "respects_specificity",
        "Whether those closest worlds lie ever further along one line.",
        SEQUENCE,
        lambda site, **options: specificity.specificity(site, **options).respected,
        BOOL,
    ),
    Analysis(
        "guarantee",
        "The valid explanations behind a true counterfactual, and what it left unsaid.",
        (Parameter("antecedent", Kind.GOAL), OUTCOME, WIDEN, LIMIT),
        guarantee,
    ),
    Analysis(
        "confidence",
        "The chance that an antecedent alone gives the outcome, and the weight of the exceptions.",
        (Parameter("antecedent", Kind.FORMULA), OUTCOME),
        guarantees.confidence,
        of_group=True,
    ),
    Analysis(
        "connection",
        "A path of short steps, with one label throughout, to a row that is classified correctly.",
        ROUTE,
        connection.connection,
    ),
    Analysis(
        "connected",
        "Whether there is such a path to the data.",
        ROUTE,
        lambda site, **options: bool(connection.connection(site, **options).path),
        BOOL,
    ),
]
