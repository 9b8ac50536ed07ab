"""The principal factors behind a refusal: those whose values, were they the reference's, would raise the score most."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from cfcheck.evaluate.analysis import Finding, Goal, GroupName, Site, analysis, whole
from cfcheck.evaluate.judge import Judge
from cfcheck.explain.letters.declared import FactorGroup, declared
from cfcheck.explain.letters.reference import Reference, by_name, reference
from cfcheck.explain.letters.scores import Scorer, seen_from
from cfcheck.formula.arrays import Floats
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Trait, Var
from cfcheck.model.space import World
from cfcheck.runtime.errors import InputError

# Gains are compared and given to this many decimals, past which they are the rounding of a model's sums.
_DECIMALS = 6
_CELLS_AT_ONCE = 2**21


@dataclass(frozen=True)
class Factor:
    """`values` are the applicant's. `gain` is the mean rise in score, given the factors before this one."""

    name: str
    values: World
    gain: float
    code: str | None = None
    wording: str | None = None
    protected: bool = False

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(self.values)


@dataclass(frozen=True)
class Factors(Finding):
    """`enough` is the share of the reference whose values, in these factors together, would reach the goal.

    The reference is `compared` members that stand for a group of `among`. There are none if the goal holds already.
    """

    factors: tuple[Factor, ...]
    enough: Fraction
    compared: int
    among: int

    def count(self) -> int:
        return len(self.factors)


@analysis()
def factors(
    site: Site,
    goal: Goal,
    against: GroupName | None = None,
    limit: Fraction = Fraction(4),
    protected: tuple[Var, ...] = (),
    sample: Fraction = Fraction(64),
) -> Factors:
    """The principal reasons why the goal does not hold, against a reference of those for whom it does."""
    most, compared, asked = whole(limit, "limit"), whole(sample, "sample"), goal
    goal = seen_from(site, goal)
    scorer = Scorer(site, goal)
    if scorer.holds_here():
        return Factors((), Fraction(1), 0, 0)
    others = reference(site, goal, against, compared, scorer)
    if not others.size:
        fault = f"`{against}` is empty" if against else f"no row or sampled world has `{site.text(asked)}`"
        raise InputError(f"there is nobody to compare with: {fault}", hint="name a group with `against:`")
    shielded = {*protected, *declared(site.judge).protected}
    swaps = _Swaps(site, scorer, others)
    key = site.judge, site.judge.depends_on(goal) if goal.has(Trait.MODAL) else goal.reads, frozenset(shielded)
    candidates = site.judge.remembered(_candidates, key, lambda: _candidates(*key))
    alone = dict(zip(candidates, swaps.gains([], candidates), strict=True))
    adverse = [group for group in candidates if alone[group] > 0]
    chosen: dict[FactorGroup, float] = {}
    while len(chosen) < most:
        left = [group for group in adverse if group not in chosen]
        gains = swaps.gains([*chosen], left) if chosen else [alone[group] for group in left]
        if max(gains, default=0) > 0:
            chosen[left[int(np.argmax(gains))]] = max(gains)
            continue
        idle = [group for group in candidates if alone[group] == 0 and group not in chosen]
        if not (missed := swaps.missed([*chosen], idle, adverse)):
            break
        chosen[missed[0]] = swaps.gains([*chosen], missed[:1])[0]
        adverse += [group for group in missed if group not in adverse]
    for group in adverse:
        if group not in chosen and shielded.issuperset(group.features):
            chosen[group] = max(swaps.gains([*chosen], [group])[0], 0.0)

    def described(group: FactorGroup, gain: float) -> Factor:
        values = {feature.name: world[feature.name] for feature in group.features}
        return Factor(group.name, values, gain, group.code, group.wording, shielded.issuperset(group.features))

    world = site.world
    listed = tuple(described(*pair) for pair in chosen.items())
    return Factors(listed, swaps.enough([*chosen]), len(others.worlds), others.size)


def _candidates(judge: Judge, read: frozenset[int], protected: frozenset[Var]) -> list[FactorGroup]:
    """The declared groups, and each other feature that the goal reads. No group may cover for a protected feature."""

    def stripped() -> Iterator[FactorGroup]:
        for group in declared(judge).factors:
            plain = tuple(feature for feature in group.features if feature not in protected)
            yield replace(group, features=plain) if plain else group

    groups = [group for group in stripped() if any(feature.index in read for feature in group.features)]
    taken = {feature for group in groups for feature in group.features}
    single = [FactorGroup(f.name, (f,)) for f in by_name(judge.space.features) if f.index in read and f not in taken]
    return sorted([*groups, *single], key=lambda group: group.name)


class _Swaps:
    """The applicant with the values of each member of the reference in some factors."""

    def __init__(self, site: Site, scorer: Scorer, others: Reference) -> None:
        self._site, self._scorer, self._others = site, scorer, others
        self._means: dict[int, float] = {}

    def gains(self, before: list[FactorGroup], candidates: list[FactorGroup]) -> list[float]:
        swapped = _features(before)
        start, *means = self._mean_scores([swapped, *(swapped | group.mask for group in candidates)])
        return list((np.round(np.subtract(means, start), _DECIMALS) + 0.0).tolist())

    def missed(
        self, before: list[FactorGroup], idle: list[FactorGroup], adverse: list[FactorGroup]
    ) -> list[FactorGroup]:
        """Factors may gain nothing alone, as where two tests must both be passed. Those that the rest need, by need."""
        every = _features({*before, *adverse, *idle})
        if not idle or self.enough(before) == 1:
            return []
        best, *without = self._mean_scores([every, *(every ^ group.mask for group in idle)])
        losses = [round(best - mean, _DECIMALS) for mean in without]
        pairs = zip(idle, losses, self.gains(before, idle), strict=True)
        missed = {group: loss for group, loss, gain in pairs if loss > 0 and gain >= 0}
        return sorted(missed, key=lambda group: -missed[group])

    def enough(self, groups: list[FactorGroup]) -> Fraction:
        reached = self._scorer.holds(self._worlds([_features(groups)]))
        weights = Rationals.decimals(self._others.weights)
        return weights.take(np.flatnonzero(reached)).total() / weights.total() if reached.any() else Fraction(0)

    def _worlds(self, choices: Sequence[int]) -> Floats:
        """A run of worlds for each set of features."""
        row, others = self._site.row, self._others.worlds
        packed = np.frombuffer(b"".join(one.to_bytes(len(row) // 8 + 1, "little") for one in choices), np.uint8)
        swapped = np.unpackbits(packed.reshape(len(choices), -1), axis=1, count=len(row), bitorder="little")
        # Laid out by feature, which is how a model's inputs are gathered.
        worlds = np.empty((len(row), len(choices), len(others)))
        worlds[:] = row[:, None, None]
        features, runs = np.nonzero(swapped.T)
        worlds[features, runs] = others.T[features]
        return worlds.reshape(len(row), -1).T

    def _mean_scores(self, choices: list[int]) -> list[float]:
        fresh = [choice for choice in choices if choice not in self._means]
        at_once = 1 + _CELLS_AT_ONCE // self._others.worlds.size
        for start in range(0, len(fresh), at_once):
            part = fresh[start : start + at_once]
            means = self._scorer.means(self._worlds(part), self._others.weights)
            self._means.update(zip(part, means.tolist(), strict=True))
        return [self._means[choice] for choice in choices]


def _features(groups: Iterable[FactorGroup]) -> int:
    return sum(group.mask for group in groups)
