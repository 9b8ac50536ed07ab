"""Bias between two groups (Remark 5): who gets another outcome as their counterparts, and what moves with it."""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.closeness.transport.closeness import Transport
from cfcheck.evaluate.analysis import Finding, Formula, Site, analysis
from cfcheck.explain.coupling.pairs import Pairs, Share, atypicality, extremes, share, support, tell_apart
from cfcheck.explain.regions import has_order
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, Index, Mask, distinct_rows, same
from cfcheck.formula.domains import Value, decode
from cfcheck.formula.points import Frame
from cfcheck.formula.terms import Term, Trait, Var, Would
from cfcheck.model.space import Space, World, quantities
from cfcheck.runtime.errors import Declined, InputError

_TYPICAL = 3
_SHIFTS = 3
_DRAWN = 120


@dataclass(frozen=True)
class Shift:
    """A feature's mean change, or with `move` the share that makes that change, in the flips and in the rest."""

    feature: str
    move: tuple[Value, Value] | None
    flips: float
    rest: float
    correlation: float


@dataclass(frozen=True)
class Pair:
    member: World
    counterpart: World


@dataclass(frozen=True)
class Flips:
    """The members whose outcome changes one way. `bounds` is their share's range over all optimal plans."""

    share: Share
    bounds: tuple[Share, Share] | None
    typical: tuple[Pair, ...]
    shifts: tuple[Shift, ...]

    def mirrors(self, other: Flips) -> bool:
        """Whether these are the other's pairs, read backwards."""
        backwards = tuple(Pair(pair.counterpart, pair.member) for pair in other.typical[:1])
        return math.isclose(self.share, other.share, abs_tol=1e-9) and self.typical[:1] == backwards


@dataclass(frozen=True)
class Direction:
    """One group as the other. `before` and `after` are the outcome's share among them and their counterparts."""

    source: str
    target: str
    weight: Share
    before: Share
    after: Share
    gain: Flips
    lose: Flips


@dataclass(frozen=True)
class SampledPairs:
    """One feature in some pairs: where member and counterpart are in `values`, and +1 for a gain or -1 for a loss."""

    feature: str
    values: tuple[Value, ...]
    before: tuple[int, ...]
    after: tuple[int, ...]
    flips: tuple[int, ...]

    @classmethod
    def of(cls, feature: Var, before: Floats, after: Floats, flips: Index) -> SampledPairs:
        codes, places = np.unique(quantities(feature, np.r_[before, after]), return_inverse=True)
        values = tuple(decode(code, feature.sort) for code in codes.tolist())
        return cls(feature.name, values, *(tuple(column.tolist()) for column in (*np.split(places, 2), flips)))


@dataclass(frozen=True)
class Disparity(Finding):
    """`sampled` is a fair selection of the first direction's pairs, on the features that go most with its flips."""

    outcome: str
    directions: tuple[Direction, Direction]
    sampled: tuple[SampledPairs, ...]

    drawn_by = "disparity"


@analysis(of_group=True)
def disparity(site: Site, outcome: Formula, first: Formula, second: Formula | None = None) -> Disparity:
    """Who in two groups would get another outcome as a member of the other, and what shifts with that."""
    second = build.negation(first) if second is None else second
    if any(term.has(Trait.ARROW) for term in (outcome, first, second)):
        raise InputError("the outcome and the two groups cannot hold arrows")
    tell_apart(site.judge, outcome, first, second)
    there, sampled = _direction(site, outcome, first, second)
    back, _ = _direction(site, outcome, second, first)
    return Disparity(site.text(outcome), (there, back), sampled)


def _direction(site: Site, outcome: Term, start: Term, end: Term) -> tuple[Direction, tuple[SampledPairs, ...]]:
    """The group's members that satisfy `start`, under the antecedent `end`."""
    judge, closeness = site.judge, site.closeness_name
    space, sample = judge.space, support(site.population, judge, start)
    pairs = Pairs.of(sample, end, closeness, judge)
    had, has = judge.truth(outcome, pairs.before), judge.truth(outcome, pairs.after)
    defining = frozenset() if start.has(Trait.TRAINED) else start.reads & end.reads
    features = [feature for feature in space.features if feature.index not in defining]
    moves = _Moves(pairs.before.points.codes, pairs.after.points.codes, pairs.weights.floats())

    def flips(mask: Mask, before: Term, after: Term) -> Flips:
        bounds = None
        if isinstance(judge.closeness(closeness), Transport):
            with contextlib.suppress(Declined):
                low, high = extremes(build.conjunction([before, Would(end, after, closeness)]), sample, judge)
                bounds = share(low), share(high)
        if not mask.any():
            return Flips(Fraction(0), bounds, (), ())
        shifts = [shift for feature in features if (shift := moves.shift(feature, mask))]
        shifts.sort(key=lambda shift: -abs(shift.correlation))
        weight = bounds[0] if bounds and bounds[0] == bounds[1] else pairs.weight(mask)
        return Flips(weight, bounds, moves.typical(space, mask), tuple(shifts))

    gain = flips(~had & has, build.negation(outcome), outcome)
    lose = flips(had & ~has, outcome, build.negation(outcome))
    before = sample.weights.take(np.flatnonzero(judge.truth(outcome, Frame(sample.points)))).total()
    total = sample.weights.total()
    texts = site.text(start), site.text(end)
    direction = Direction(*texts, total, before / total, pairs.weight(has), gain, lose)

    leading = [space.named[shift.feature] for shift in max(gain, lose, key=lambda flips: flips.share).shifts]
    drawn = moves.selection(2 * had + has)
    sampled = tuple(
        SampledPairs.of(f, moves.before[drawn, f.index], moves.after[drawn, f.index], (1 * has - had)[drawn])
        for f in list(dict.fromkeys([*leading, *features]))[:_SHIFTS]
    )
    return direction, sampled


@dataclass(frozen=True, eq=False)
class _Moves:
    """The pairs in floats, for figures that describe and decide nothing."""

    before: Floats
    after: Floats
    weights: Floats

    def shift(self, feature: Var, flipped: Mask) -> Shift | None:
        old, new = self.before[:, feature.index], self.after[:, feature.index]
        changed = ~same(old, new)
        if not changed[flipped].any():
            return None
        move, change = None, quantities(feature, new) - quantities(feature, old)
        if not has_order(feature.domain) or np.isnan(change[flipped & changed]).all():
            first, kind = distinct_rows(np.column_stack([old, new]))
            inside = np.bincount(kind, self.weights * flipped)
            excess = inside - np.bincount(kind, self.weights) * inside.sum()
            best = int(np.where(changed[first] & (inside > 0), excess.round(12), -np.inf).argmax())
            move = decode(old[first[best]], feature.sort), decode(new[first[best]], feature.sort)
            change = (kind == best).astype(np.float64)
        weights = np.where(np.isnan(change), 0, self.weights)
        change, weights = np.nan_to_num(change), weights / weights.sum()
        part, mean = weights @ flipped, weights @ change
        means = [weights[side] @ change[side] / (weights[side].sum() or 1) for side in (flipped, ~flipped)]
        variance = weights @ (change - mean) ** 2
        correlation = (means[0] - means[1]) * np.sqrt(max(part * (1 - part), 0) / variance) if variance > 1e-20 else 0
        return Shift(feature.name, move, *(float(f"{value:.9g}") for value in (*means, correlation)))

    def typical(self, space: Space, flipped: Mask) -> tuple[Pair, ...]:
        """The flipped pairs that are most like the others, each of a different member."""
        index = np.flatnonzero(flipped)
        weights = self.weights[index]
        odd = atypicality(space, self.before[index], weights) + atypicality(space, self.after[index], weights)
        index = index[np.lexsort((-weights.round(12), odd.round(9)))]
        chosen = index[np.sort(distinct_rows(self.before[index])[0])[:_TYPICAL]]
        return tuple(Pair(space.world(self.before[i]), space.world(self.after[i])) for i in chosen)

    def selection(self, kinds: Index) -> Index:
        """Pairs at even steps of weight, so that each kind has its share of them."""
        order = np.argsort(kinds, kind="stable")
        steps = np.searchsorted(np.cumsum(self.weights[order]), (np.arange(_DRAWN) + 0.5) / _DRAWN)
        return order[np.unique(steps)]
