"""Whether a distance respects logical specificity along one sequence of antecedents (Def. 11)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from cfcheck.evaluate.analysis import Finding, Site
from cfcheck.explain.geometry import ball
from cfcheck.explain.ways import Way
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats
from cfcheck.formula.printer import term_text
from cfcheck.formula.terms import Term, Would
from cfcheck.runtime.errors import InputError
from cfcheck.search.cost import Norm
from cfcheck.search.finder import Closest


@dataclass(frozen=True)
class Specificity(Finding):
    """`path` has a closest world per antecedent, each between the focal world and the next, if there are such."""

    respected: bool
    remark: str
    path: tuple[Way, ...] = ()

    def data(self) -> object:
        return {"respected": self.respected, "remark": self.remark, "path": [way.data() for way in self.path]}

    def lines(self) -> list[str]:
        heading = f"{'respected' if self.respected else 'not respected'}: {self.remark}"
        return [heading, *(line for way in self.path for line in way.lines())]


def specificity(site: Site, outcome: Term, antecedents: Sequence[Term]) -> Specificity:
    texts = [f"`{term_text(antecedent, site.judge.declarations.names)}`" for antecedent in antecedents]
    if len(antecedents) < 2:
        raise InputError("this needs two or more antecedents, each stronger than the last")
    for place, (weaker, stronger) in enumerate(pairwise(antecedents)):
        if not _entails(site, stronger, weaker) or _entails(site, weaker, stronger):
            raise InputError(f"{texts[place + 1]} is not strictly stronger than {texts[place]}")
    closest = [found for antecedent in antecedents if (found := site.finder(antecedent).closest(site.origin))]
    verdicts = [_verdict(site, antecedent, outcome) for antecedent in antecedents]
    if any(left * right != -1 for left, right in pairwise(verdicts)) or len(closest) < len(antecedents):
        return Specificity(True, "the verdicts do not alternate, so nothing is required")

    paths = [[row] for row in _counterparts(site, closest[0])]
    for place, (nearer, further) in enumerate(pairwise(closest)):
        if further.cost <= nearer.cost:
            return Specificity(False, f"{texts[place + 1]} is no further away than {texts[place]}")
        ends, longer = _counterparts(site, further), {}
        for path in paths:
            for end, cost in enumerate(ball.exact_costs(ball.moved_to(site, path[-1]), ends)):
                if _add_up(site, nearer.cost, cost, further.cost):
                    longer[end] = [*path, ends[end]]
        if not (paths := list(longer.values())):
            return Specificity(False, f"no line of closest worlds goes on from {texts[place]} to {texts[place + 1]}")
    ways = tuple(Way.to(site, row, found.cost) for row, found in zip(paths[0], closest, strict=True))
    return Specificity(True, "the verdicts alternate, and these closest worlds lie ever further along one line", ways)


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
    if isinstance(site.cost, Norm) and site.cost.power == 2:
        return excess >= 0 and excess**2 == 4 * first * second
    return excess == 0
