"""Biased dependency on a prejudicial factor (Def. 6)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from cfcheck.evaluate.analysis import Finding, Formula, Site, analysis
from cfcheck.explain.geometry import ball
from cfcheck.explain.geometry.surroundings import focal_label
from cfcheck.formula import build
from cfcheck.formula.rewrite import simplify, substitute
from cfcheck.formula.terms import Const, Keep, Not, Term, Trait
from cfcheck.model.space import World
from cfcheck.runtime.errors import InputError
from cfcheck.search.finder import finder


@dataclass(frozen=True)
class Dependency(Finding):
    """`other` has the focal world's label, and the factor turns both. `gives` is where it gives the outcome."""

    factor: str
    origin: World
    gives: Literal["already", "not here", "only here", "elsewhere too"]
    other: World | None = None


@analysis()
def biased(site: Site, outcome: Formula, factor: Formula) -> bool:
    """Whether an assignment turns the outcome here and at some other world."""
    return dependency(site, outcome, factor).other is not None


@analysis()
def dependency(site: Site, outcome: Formula, factor: Formula) -> Dependency:
    """Another world at which an assignment also turns the outcome."""
    if outcome.has(Trait.MODAL | Trait.ROW):
        raise InputError("the outcome must be a plain formula about the features")
    text, origin = site.text(factor), site.world
    turned = substitute(ball.constrained(site, outcome), _assigned(factor, text))
    if site.holds(outcome):
        return Dependency(text, origin, "already")
    if not site.holds(turned):
        return Dependency(text, origin, "not here")
    features = site.space.features
    goal = build.conjunction([Not(Keep(features, frozenset(range(len(features))))), focal_label(site, outcome), turned])
    search = finder(site.space, goal, site.closeness.cost, site.judge, outcome)
    if search.cost is None:
        other = search.find(site.origin)
    else:
        closest = search.closest(site.origin)
        other = None if closest is None else closest.replayed()
    if other is None:
        return Dependency(text, origin, "only here")
    return Dependency(text, origin, "elsewhere too", site.space.world(other))


def _assigned(factor: Term, text: str) -> dict[int, Const]:
    values: dict[int, Const] = {}
    for part in build.conjuncts(simplify(factor)):
        setting = build.assignment(part)
        if setting is None or values.setdefault(setting[0].index, build.literal(*setting)) != build.literal(*setting):
            raise InputError(f"`{text}` is not an assignment", hint="give each feature one value, as in `sex = male`")
    return values
