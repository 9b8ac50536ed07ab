"""Whether a distance respects logical specificity along one sequence of antecedents (Def. 11)."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Literal

from cfcheck.evaluate.analysis import Finding, Formula, Goal, Site, analysis
from cfcheck.explain.geometry import ball
from cfcheck.explain.nearest import Way
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats
from cfcheck.formula.terms import Term, Would
from cfcheck.runtime.errors import InputError
from cfcheck.search.finder import Closest


@dataclass(frozen=True)
class Specificity(Finding):
    """On a line, `path` has a closest world per antecedent, each between the focal world and the next.

    Where the line fails, `broken_at` has the weaker and the stronger antecedent.
    """

    shape: Literal["no alternation", "line", "no further", "no line"]
    broken_at: tuple[str, ...] = ()
    path: tuple[Way, ...] = ()

    @property
    def respected(self) -> bool:
        return not self.broken_at


@analysis()
def respects_specificity(site: Site, outcome: Formula, antecedents: tuple[Goal, ...]) -> bool:
    """Whether the closest worlds of ever stronger antecedents lie ever further along one line."""
    return specificity(site, outcome, antecedents).respected


@analysis()
def specificity(site: Site, outcome: Formula, antecedents: tuple[Goal, ...]) -> Specificity:
    """How the closest worlds lie along ever stronger antecedents with alternating verdicts."""
    texts = tuple(map(site.text, antecedents))
    if len(antecedents) < 2:
        raise InputError("this needs two or more antecedents, each stronger than the last")
    for place, (weaker, stronger) in enumerate(pairwise(antecedents)):
        if not _entails(site, stronger, weaker) or _entails(site, weaker, stronger):
            raise InputError(f"`{texts[place + 1]}` is not strictly stronger than `{texts[place]}`")
    closest = [found for antecedent in antecedents if (found := site.finder(antecedent).closest(site.origin))]
    verdicts = [_verdict(site, antecedent, outcome) for antecedent in antecedents]
    if any(left * right != -1 for left, right in pairwise(verdicts)) or len(closest) < len(antecedents):
        return Specificity("no alternation")

    paths = [[row] for row in _counterparts(site, closest[0])]
    for place, (nearer, further) in enumerate(pairwise(closest)):
        if further.cost <= nearer.cost:
            return Specificity("no further", texts[place : place + 2])
        ends, longer = _counterparts(site, further), {}
        for path in paths:
            for end, cost in enumerate(ball.exact_costs(ball.moved_to(site, path[-1]), ends)):
                if _add_up(site, nearer.cost, cost, further.cost):
                    longer[end] = [*path, ends[end]]
        if not (paths := list(longer.values())):
            return Specificity("no line", texts[place : place + 2])
    ways = tuple(Way.to(site, row, found.cost) for row, found in zip(paths[0], closest, strict=True))
    return Specificity("line", path=ways)


def _entails(site: Site, premise: Term, conclusion: Term) -> bool:
    exceptions = site.finder(build.conjunction([premise, build.negation(conclusion)]), measured=False)
    return exceptions.find(site.origin) is None


def _verdict(site: Site, antecedent: Term, outcome: Term) -> int:
    """1 if the outcome would hold, -1 if it would fail, and 0 for neither or both."""
    arrows = [Would(antecedent, side, site.closeness_name) for side in (outcome, build.negation(outcome))]
    would, would_not = (int(site.judge.truth(arrow, site.origin)[0]) for arrow in arrows)
    return would - would_not


def _counterparts(site: Site, closest: Closest) -> Floats:
    rows = closest.rows() if site.closeness.keeps_ties else closest.first(1)[0]
    assert rows is not None
    return rows


def _add_up(site: Site, first: Fraction, second: Fraction, whole: Fraction) -> bool:
    """Whether the distances at two costs sum to that at a third."""
    excess = whole - first - second
    if site.cost.power == 2:
        return excess >= 0 and excess**2 == 4 * first * second
    return excess == 0
