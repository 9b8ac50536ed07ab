"""Counterfactuals ranked by their probability in a group, the likeliest with a valid explanation (Remark 4)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from cfcheck.evaluate.analysis import Finding, Formula, Goal, Site, analysis, whole
from cfcheck.explain.coupling.pairs import Pairs, Share, atypicality, chance_after, settings, share, support, tell_apart
from cfcheck.explain.reasons import Reason, reason
from cfcheck.explain.regions import Interval
from cfcheck.formula.arrays import Floats, Mask
from cfcheck.formula.domains import encode
from cfcheck.formula.terms import TRUE, Chance, Var, Would
from cfcheck.model.space import Space
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, OutOfTime

_TRIES = 3


@dataclass(frozen=True)
class Ranked:
    """`reason` entails the goal, and is true of a share `covers` of the counterparts."""

    antecedent: str
    chance: Share
    reason: Reason | None = None
    covers: Share = Fraction(0)


@dataclass(frozen=True)
class Ranking(Finding):
    """`impossible` are the antecedents that leave some member without a counterpart."""

    goal: str
    chance: Share
    ranked: tuple[Ranked, ...]
    total: int
    impossible: tuple[str, ...]

    def count(self) -> int:
        return self.total


@analysis(of_group=True)
def likeliest(
    site: Site,
    outcome: Formula,
    among: tuple[Goal, ...] = (),
    of: tuple[Var, ...] = (),
    limit: Fraction = Fraction(10),
    explained: Fraction = Fraction(3),
) -> Ranking:
    """Antecedents by the chance that they give an outcome in the group, the likeliest with a reason."""
    most, reasoned = whole(limit, "limit"), whole(explained, "explained", 0)
    group, judge = site.population, site.judge
    tell_apart(judge, outcome)
    antecedents = [*among, *settings(of if of or among else site.space.features, group, site.closeness_name, judge)]
    arrows = [Would(antecedent, outcome, site.closeness_name) for antecedent in dict.fromkeys(antecedents)]
    if not arrows:
        raise InputError("there is no antecedent to rank")
    now = share(judge.statistic(Chance(outcome, TRUE), group))
    entries: dict[Would, Ranked] = {}
    impossible: list[str] = []

    def best() -> list[Would]:
        return sorted(entries, key=lambda arrow: -round(float(entries[arrow].chance), 9))[:most]

    def ranking() -> Ranking:
        return Ranking(site.text(outcome), now, tuple(entries[a] for a in best()), len(entries), tuple(impossible))

    try:
        for number, arrow in enumerate(arrows, 1):
            clock.progress(f"antecedent {number:,} of {len(arrows):,}")
            text = site.text(arrow.antecedent)
            if (chance := chance_after(arrow, group, judge)) is None:
                impossible.append(text)
            else:
                entries[arrow] = Ranked(text, share(chance))
        for arrow in best()[:reasoned]:
            entries[arrow] = _explained(entries[arrow], arrow, site)
    except OutOfTime as error:
        raise OutOfTime(error.reason, ranking()) from None
    return ranking()


def _explained(entry: Ranked, arrow: Would, site: Site) -> Ranked:
    """The entry with the most widely true of the reasons at a few of its counterparts that reach the goal."""
    judge = site.judge
    pairs = Pairs.of(support(site.population, judge), arrow.antecedent, arrow.closeness, judge)
    codes, reached = pairs.after.points.codes, np.flatnonzero(judge.truth(arrow.consequent, pairs.after))
    weights, unexplained = pairs.weights.floats(), reached
    for _ in range(_TRIES):
        if not len(unexplained):
            break
        typical = unexplained[[atypicality(judge.space, codes[unexplained], weights[unexplained]).round(9).argmin()]]
        found = reason(site.at(pairs.after.points.take(typical)), arrow.consequent, widen=True)
        covered = _satisfying(found, codes, judge.space)
        if (covers := pairs.weight(covered)) > entry.covers:
            entry = replace(entry, reason=found, covers=covers)
        unexplained = unexplained[~covered[unexplained]]
    return entry


def _satisfying(found: Reason, codes: Floats, space: Space) -> Mask:
    covered = np.ones(len(codes), dtype=np.bool_)
    for name, value in found.features.items():
        feature, span = space.named[name], (found.intervals or {}).get(name, Interval(value, value))
        column, low, high = codes[:, feature.index], encode(span.low, feature.sort), encode(span.high, feature.sort)
        covered &= np.isnan(column) if value is None else (low <= column) & (column <= high)
    return covered
