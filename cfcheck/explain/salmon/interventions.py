"""Whether a counterfactual explains, or is screened off by a more specific intervention (Def. 26, Remark 6)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations

import numpy as np

from cfcheck.closeness.transport.closeness import Transport
from cfcheck.evaluate.analysis import Finding, Goal, Site, analysis
from cfcheck.evaluate.judge import Judge
from cfcheck.explain.coupling.pairs import Share, chance_after, settings, share
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.rewrite import mentioned
from cfcheck.formula.terms import Keep, Term, Trait, Var, Would
from cfcheck.formula.values import Values
from cfcheck.model.groups import Population
from cfcheck.model.space import every_value
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError

_ALTERNATIVES = 64


@analysis()
def more_specific(site: Site, first: Goal, second: Goal) -> bool:
    """Whether the first antecedent's target is a strict part of the second's."""
    found, origin, judge = site.closeness, site.origin, site.judge
    if isinstance(found, Transport):
        inner, outer = (found.sources(antecedent, judge).target(origin, judge) for antecedent in (first, second))
        return len(inner) < len(outer) and bool(np.isin(inner, outer).all())

    def exceeds(one: Term, other: Term) -> bool:
        return site.finder(build.conjunction([one, build.negation(other)]), measured=False).find(origin) is not None

    return not exceeds(first, second) and exceeds(second, first)


@dataclass(frozen=True)
class Rival:
    antecedent: str
    chance: Share


@dataclass(frozen=True)
class Screening(Finding):
    """`screens` are the more specific interventions that change the chance. `rivals` are not beaten by it."""

    chance: Share
    needed: Fraction
    holds: bool
    screens: tuple[Rival, ...]
    rivals: tuple[Rival, ...]
    refinements: int
    alternatives: int

    @property
    def explains(self) -> bool:
        return self.holds and not self.screens and not self.rivals


@analysis(of_group=True)
def explains(
    site: Site,
    antecedent: Goal,
    consequent: Goal,
    by: tuple[Var, ...],
    at_least: Fraction = Fraction(1),
    tolerance: Fraction = Fraction(0),
) -> bool:
    """Whether a counterfactual is explanatorily relevant."""
    return screening(site, antecedent, consequent, by, at_least, tolerance).explains


@analysis(of_group=True)
def screening(
    site: Site,
    antecedent: Goal,
    consequent: Goal,
    by: tuple[Var, ...],
    at_least: Fraction = Fraction(1),
    tolerance: Fraction = Fraction(0),
) -> Screening:
    """The more specific and the alternative interventions that undercut a counterfactual."""
    arrow, group, judge = Would(antecedent, consequent, site.closeness_name), site.population, site.judge
    if not 0 <= at_least <= 1 or tolerance < 0:
        raise InputError("`at_least` must be in 0..1, and `tolerance` must not be negative")
    chance = chance_after(arrow, group, judge)
    if chance is None:
        raise InputError(f"`{site.text(antecedent)}` gives some member no counterpart")

    def tried(antecedents: Iterator[Term]) -> list[tuple[Rival, Values]]:
        found = []
        for antecedent in antecedents:
            clock.check()
            if (other := chance_after(Would(antecedent, arrow.consequent, arrow.closeness), group, judge)) is not None:
                found.append((Rival(site.text(antecedent), share(other)), other))
        return found

    def differs(other: Values) -> bool:
        gap = ops.transform("abs", ops.combine("-", other, chance))
        return bool(ops.compare(">", gap, Rationals.of([tolerance]))[0])

    narrower = tried(_refinements(arrow, by, group, judge))
    others = tried(_alternatives(arrow.antecedent, judge))
    if at_least == 1:
        holds = group.find(build.negation(arrow), judge) is None
    else:
        holds = bool(ops.compare(">=", chance, Rationals.of([at_least]))[0])
    screens = tuple(rival for rival, other in narrower if differs(other))
    rivals = tuple(rival for rival, other in others if ops.compare(">=", other, chance)[0])
    return Screening(share(chance), at_least, holds, screens, rivals, len(narrower), len(others))


def _refinements(arrow: Would, controls: tuple[Var, ...], group: Population, judge: Judge) -> Iterator[Term]:
    """The antecedent with any set of the controls kept, and with any one of them set."""
    for size in range(1, len(controls) + 1):
        for kept in combinations(controls, size):
            yield build.conjunction([arrow.antecedent, Keep(kept, frozenset(feature.index for feature in kept))])
    for setting in settings(controls, group, arrow.closeness, judge):
        yield build.conjunction([arrow.antecedent, setting])


def _alternatives(antecedent: Term, judge: Judge) -> Iterator[Term]:
    """The other assignments to the features that the antecedent sets, or where those are many, its negation."""
    parts = build.conjuncts(antecedent)
    kept = [part for part in parts if isinstance(part, Keep)]
    setting = build.conjunction(part for part in parts if part not in kept)
    features = [judge.space.steps.features[index] for index in sorted(mentioned(setting))]
    plain = len(setting.levels) == 1 and not setting.has(Trait.TRAINED | Trait.PARTIAL)
    if not plain or judge.space.size(setting.reads) > _ALTERNATIVES:
        yield build.conjunction([build.negation(setting), *kept])
        return
    rows = every_value(features, judge.space.corner).rows()
    for row in rows[~judge.truth(setting, Frame(Points(rows)))].tolist():
        yield build.conjunction([*(build.has_code(feature, row[feature.index]) for feature in features), *kept])
