"""Biased dependency on a prejudicial factor (Def. 6)."""

from __future__ import annotations

from dataclasses import dataclass

from cfcheck.evaluate.analysis import Finding, Site
from cfcheck.explain.geometry import ball
from cfcheck.explain.geometry.surroundings import focal_label
from cfcheck.formula import build
from cfcheck.formula.printer import changes_text, term_text
from cfcheck.formula.rewrite import simplify, substitute
from cfcheck.formula.terms import Const, Keep, Not, Term, Trait
from cfcheck.model.space import World
from cfcheck.runtime.errors import InputError
from cfcheck.search.finder import finder


@dataclass(frozen=True)
class Dependency(Finding):
    """`other` has the focal world's label, and the factor turns both. `remark` says why there is no such world."""

    factor: str
    origin: World
    other: World | None
    remark: str = ""

    def data(self) -> object:
        return {"biased": self.other is not None, "world": self.other}

    def lines(self) -> list[str]:
        if self.other is None:
            return [f"no biased dependency on {self.factor} (proved): {self.remark}"]
        return [
            f"a biased dependency: {self.factor} changes the outcome here",
            f"and would still do so after {changes_text(self.origin, self.other)}",
        ]


def dependency(site: Site, outcome: Term, factor: Term) -> Dependency:
    if outcome.has(Trait.MODAL | Trait.ROW):
        raise InputError("the outcome must be a plain formula about the features")
    text, origin = term_text(factor, site.judge.declarations.names), site.space.world(site.row)
    turned = substitute(ball.lawful(site, outcome), _assigned(factor, text))
    if site.holds(outcome):
        return Dependency(text, origin, None, "the outcome holds here already")
    if not site.holds(turned):
        return Dependency(text, origin, None, "it does not give the outcome here")
    features = site.space.features
    goal = build.conjunction([Not(Keep(features, frozenset(range(len(features))))), focal_label(site, outcome), turned])
    search = finder(site.space, goal, site.closeness.cost, site.judge, outcome)
    if search.cost is None:
        other = search.find(site.origin)
    else:
        closest = search.closest(site.origin)
        other = None if closest is None else closest.replayed()
    if other is None:
        return Dependency(text, origin, None, "it changes the outcome here and at no other world")
    return Dependency(text, origin, site.space.world(other))


def _assigned(factor: Term, text: str) -> dict[int, Const]:
    values: dict[int, Const] = {}
    for part in build.conjuncts(simplify(factor)):
        setting = build.assignment(part)
        if setting is None or values.setdefault(setting[0].index, build.literal(*setting)) != build.literal(*setting):
            raise InputError(f"`{text}` is not an assignment", hint="give each feature one value, as in `sex = male`")
    return values
