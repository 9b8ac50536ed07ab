"""Salmon's homogeneous partitions and explanatory relevance, of a world's class and of a counterfactual."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from cfcheck.analyses.transport import ANTECEDENT, OUTCOME, group
from cfcheck.evaluate.analysis import Analysis, Kind, Parameter, Site
from cfcheck.explain.salmon import interventions, partitions
from cfcheck.formula.domains import BOOL
from cfcheck.formula.terms import Term, Var, Would

FACTORS = Parameter("by", Kind.TERM, many=True)
LEVEL = Parameter("level", Kind.NUMBER, None)
RELEVANCE = (OUTCOME, Parameter("among", Kind.GROUP), FACTORS, Parameter("times", Kind.NUMBER, Fraction(2)), LEVEL)
SCREENING = (
    ANTECEDENT,
    Parameter("consequent", Kind.GOAL),
    Parameter("by", Kind.FEATURE, many=True),
    Parameter("at_least", Kind.NUMBER, Fraction(1)),
    Parameter("tolerance", Kind.NUMBER, Fraction(0)),
)


def partition(site: Site, outcome: Term, by: tuple[Term, ...], level: Fraction | None) -> partitions.Partition:
    return partitions.Cells(outcome, by, level, group(site), site.judge).partition


def relevance(
    site: Site, outcome: Term, among: str, by: tuple[Term, ...], times: Fraction, level: Fraction | None
) -> partitions.Relevance:
    judge, key = site.judge, (partitions.Cells, outcome, among, by, level)
    if key not in judge.prepared:
        judge.prepared[key] = partitions.Cells(outcome, by, level, judge.group(among), judge)
    cells: partitions.Cells = judge.prepared[key]
    return cells.relevance(site.origin, times, judge)


def relevant(site: Site, **arguments: Any) -> bool:
    return relevance(site, **arguments).relevant


def screening(
    site: Site, antecedent: Term, consequent: Term, by: tuple[Var, ...], at_least: Fraction, tolerance: Fraction
) -> interventions.Screening:
    arrow = Would(antecedent, consequent, site.closeness_name)
    return interventions.screening(arrow, by, at_least, tolerance, group(site), site.judge)


def explains(site: Site, **arguments: Any) -> bool:
    return screening(site, **arguments).explains


def more_specific(site: Site, first: Term, second: Term) -> bool:
    return interventions.more_specific(first, second, site.origin, site.closeness_name, site.judge)


ANALYSES = [
    Analysis(
        "partition",
        "The group's parts in which an outcome has different chances.",
        (OUTCOME, FACTORS, LEVEL),
        partition,
        of_group=True,
    ),
    Analysis(
        "relevance", "This world's part of a group, and how much likelier an outcome is there.", RELEVANCE, relevance
    ),
    Analysis(
        "relevant",
        "Whether this world's part of a group is relevant to why it has an outcome.",
        RELEVANCE,
        relevant,
        BOOL,
    ),
    Analysis(
        "screening",
        "The more specific and the alternative interventions that undercut a counterfactual.",
        SCREENING,
        screening,
        of_group=True,
    ),
    Analysis(
        "explains", "Whether a counterfactual is explanatorily relevant.", SCREENING, explains, BOOL, of_group=True
    ),
    Analysis(
        "more_specific",
        "Whether the first antecedent's target is a strict part of the second's.",
        (Parameter("first", Kind.GOAL), Parameter("second", Kind.GOAL)),
        more_specific,
        BOOL,
    ),
]
