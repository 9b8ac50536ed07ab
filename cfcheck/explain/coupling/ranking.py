"""Counterfactuals ranked by their probability in a group, the likeliest with a valid explanation (Remark 4)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from cfcheck.evaluate.analysis import Finding, Site
from cfcheck.evaluate.evaluator import Evaluator
from cfcheck.explain.coupling.pairs import Pairs, Share, chance_after, oddness, percent, share, weighed, written
from cfcheck.explain.reasons import Reason, reason
from cfcheck.explain.regions import Interval
from cfcheck.formula.arrays import Floats, Mask
from cfcheck.formula.domains import encode
from cfcheck.formula.points import Frame
from cfcheck.formula.terms import TRUE, Chance, Would
from cfcheck.model.groups import Population
from cfcheck.model.space import Space
from cfcheck.runtime import clock
from cfcheck.runtime.errors import OutOfTime

_TRIES = 3


@dataclass(frozen=True)
class Ranked:
    """`reason` entails the goal, and is true of a share `covers` of the counterparts."""

    antecedent: str
    chance: Share
    reason: Reason | None = None
    covers: Share = Fraction(0)

    def data(self) -> object:
        explained = None if self.reason is None else {**self.reason.data(), "covers": self.covers}
        return {"antecedent": self.antecedent, "chance": self.chance, "reason": explained}

    def lines(self) -> list[str]:
        lines = [f"{percent(self.chance)} if `{self.antecedent}`"]
        if self.reason is not None:
            entailing = " and ".join(self.reason.tests) or "true"
            lines.append(f"  `{entailing}` guarantees it, and holds at {percent(self.covers)} of the counterparts")
        return lines


@dataclass(frozen=True)
class Ranking(Finding):
    """`impossible` are the antecedents that leave some member without a counterpart."""

    goal: str
    chance: Share
    ranked: tuple[Ranked, ...]
    total: int
    impossible: tuple[str, ...]

    def data(self) -> object:
        ranked = [entry.data() for entry in self.ranked]
        return {"chance": self.chance, "ranked": ranked, "count": self.total, "impossible": list(self.impossible)}

    def lines(self) -> list[str]:
        lines = [f"`{self.goal}` has the chance {percent(self.chance)}, and would have:"]
        lines += [line for entry in self.ranked for line in entry.lines()]
        if self.total > len(self.ranked):
            lines.append(f"and {self.total - len(self.ranked)} more, none likelier")
        if self.impossible:
            lines.append(f"no counterparts for {', '.join(f'`{text}`' for text in self.impossible)}")
        return lines

    def count(self) -> int:
        return self.total


def rank(arrows: Sequence[Would], limit: int, explained: int, group: Population, judge: Evaluator) -> Ranking:
    """The arrows share their consequent."""
    goal = arrows[0].consequent
    now = share(judge.statistic(Chance(goal, TRUE), group))
    entries: dict[Would, Ranked] = {}
    impossible: list[str] = []

    def likeliest() -> list[Would]:
        return sorted(entries, key=lambda arrow: -round(float(entries[arrow].chance), 9))[:limit]

    def ranking() -> Ranking:
        return Ranking(
            written(goal, judge), now, tuple(entries[a] for a in likeliest()), len(entries), tuple(impossible)
        )

    try:
        for number, arrow in enumerate(arrows, 1):
            clock.progress(f"antecedent {number:,} of {len(arrows):,}")
            text = written(arrow.antecedent, judge)
            if (chance := chance_after(arrow, group, judge)) is None:
                impossible.append(text)
            else:
                entries[arrow] = Ranked(text, share(chance))
        for arrow in likeliest()[:explained]:
            entries[arrow] = _explained(entries[arrow], arrow, group, judge)
    except OutOfTime as error:
        raise OutOfTime(error.reason, ranking()) from None
    return ranking()


def _explained(entry: Ranked, arrow: Would, group: Population, judge: Evaluator) -> Ranked:
    """The entry with the most widely true of the reasons at a few of its counterparts that reach the goal."""
    pairs = Pairs.of(weighed(group, judge), arrow.antecedent, arrow.closeness, judge)
    codes, reached = pairs.after.points.codes, np.flatnonzero(judge.truth(arrow.consequent, pairs.after))
    weights, unexplained = pairs.weights.floats(), reached
    for _ in range(_TRIES):
        if not len(unexplained):
            break
        typical = unexplained[[oddness(judge.space, codes[unexplained], weights[unexplained]).round(9).argmin()]]
        site = Site(judge, Frame(pairs.after.points.take(typical)), None, arrow.closeness)
        found = reason(site, arrow.consequent, widen=True)
        covered = _satisfying(found, codes, judge.space)
        if (covers := share(pairs.weight(covered))) > entry.covers:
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
