"""One way and one reason, made to be taken at every row of a large table."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cfcheck.analyses.nearest import GOAL
from cfcheck.evaluate.analysis import Analysis, Finding, Kind, Parameter, Site
from cfcheck.explain import reasons
from cfcheck.explain.reach import freeing
from cfcheck.explain.sets import mask
from cfcheck.explain.ways import Way
from cfcheck.formula import build
from cfcheck.formula.domains import decode, is_possible
from cfcheck.formula.terms import Term, Trait, Var
from cfcheck.search.finder import Over

_REMEMBERED = 2**20


@dataclass(frozen=True)
class NoWay(Finding):
    def data(self) -> object:
        return None

    def lines(self) -> list[str]:
        return ["no way (proved)"]


def cheapest(site: Site, goal: Term) -> Way | NoWay:
    """Unlike `nearest`, this does not look for ties."""
    closest = site.finder(goal).closest(site.origin)
    return NoWay() if closest is None else Way.to(site, closest.replayed(), closest.cost)


def grounds(site: Site, formula: Term, last: tuple[Var, ...]) -> reasons.Reason:
    """A reason, found by giving up features in a fixed order.

    Whether some values entail the formula does not depend on the row that has them, so rows share their proofs.
    The features with the most values go first, since rows seldom agree on those.
    """
    if formula.has(Trait.MODAL | Trait.ROW) or not site.holds(formula):
        return reasons.reason(site, formula)
    search, row = site.finder(build.negation(formula), measured=False, over=Over.POSSIBLE), site.row.tolist()
    find = search.prober(site.origin)
    features = [site.space.features[index] for index in sorted(search.movable)]
    entails: dict[bytes, bool] = site.judge.prepared.setdefault((grounds, formula), {})
    if len(entails) > _REMEMBERED:
        entails.clear()
    # A search may keep a value that the declarations leave out, so such a value is part of every question.
    strays = repr([(f.index, row[f.index]) for f in features if not is_possible(f.domain, row[f.index])]).encode()
    kept, free, exceptions, learnt = site.row.copy(), 0, [], {}
    for feature in sorted(features, key=lambda f: (f in last, -f.domain.size)):
        kept[feature.index], wider = np.inf, free | mask([feature.index])
        question = kept.tobytes() + strays
        if (proved := entails.get(question)) is None:
            exception = find(freeing(wider, len(row)))
            proved = learnt[question] = exception is None
            exceptions += [] if exception is None else [exception]
        if proved:
            free = wider
        else:
            kept[feature.index] = row[feature.index]
    if exceptions:
        search.replay(site.origin, np.array(exceptions))
    entails.update(learnt)
    return reasons.Reason({f.name: decode(row[f.index], f.sort) for f in features if not free >> f.index & 1})


ANALYSES = [
    Analysis("cheapest", "One closest change that reaches the goal, or a proof that there is none.", (GOAL,), cheapest),
    Analysis(
        "grounds",
        "One reason, which gives up some features last. Rows share their proofs, so it suits whole tables.",
        (Parameter("formula", Kind.FORMULA), Parameter("last", Kind.FEATURE, (), many=True)),
        grounds,
    ),
]
