"""The question under every way and reason: can a change to only these features reach the goal?

Ways are contrastive explanations and reasons abductive ones. Each kind is the minimal hitting sets of the other, which
is how both are enumerated. A set of features is a bit mask throughout.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import lru_cache

import numpy as np

from cfcheck.evaluate.analysis import Site
from cfcheck.explain.sets import Order, SetIndex, hitting_sets
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, Index, mask, members, singletons
from cfcheck.formula.terms import Changes, Compare, Old, Term, Trait, Var, number
from cfcheck.model.space import Space
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import InputError
from cfcheck.search.finder import Over
from cfcheck.search.protocol import Bounds, Optimum


class Reach:
    """The answers at one world. If a set reaches the goal then so does any superset, so each answer settles many.

    A *way* is a minimal set that reaches the goal, and a *reason* a minimal set that, if kept, rules it out.
    Witnesses are replayed together by `confirm`, which must come before any result is shown.
    """

    def __init__(
        self,
        site: Site,
        goal: Term,
        within: Fraction | None = None,
        *,
        measured: bool = False,
        over: Over = Over.ORDINARY,
    ) -> None:
        if within is not None and within < 0:
            raise InputError("`within` must not be negative")
        self.site, self.goal, self._over = site, goal, over
        self.finder = site.finder(goal, measured=measured or within is not None, over=over)
        self.budget = None if within is None else site.cost.budget(within)
        self.movable = mask(self.finder.movable)
        self.calls = 0
        self._own = site.row.tolist()
        self._find = self.finder.prober(site.origin)
        self._reaching, self._blocking = SetIndex(), SetIndex()
        self._unconfirmed: list[Floats] = []
        self.already = self._try_single_changes()

    def changed_by(self, world: Floats) -> int:
        pairs = enumerate(zip(self._own, world.tolist(), strict=True))
        return sum([1 << index for index, (old, new) in pairs if old != new and (old == old or new == new)])

    def seek(self, bounds: Bounds) -> Floats | None:
        """Any world within the bounds, and near enough, that reaches the goal."""
        self.calls += 1
        if self.budget is None:
            world = self._find(bounds)
        else:
            closest = self.finder.cheapest(self.site.origin, bounds, self.budget)
            world = None if closest is None else closest.optimum.world
        if world is not None:
            self._unconfirmed.append(world)
        return world

    def closest(self, free: int, is_way: bool = False) -> Optimum | None:
        """The closest such worlds that change only these features, to ordinary values."""
        if self.already:
            return Optimum(Fraction(0), self.site.row, lambda: iter(()))
        self.calls += 1
        finder = self.finder if self._over is Over.ORDINARY else self.site.finder(self.goal)
        if is_way and free.bit_count() >= tuning.LONG_WAY and self.goal.has(Trait.TRAINED):
            # Told that they all change, the search need not prove again that fewer will not do.
            every_one = Compare(">=", Changes(tuple(self.features(self.movable))), number(free.bit_count()))
            finder = self.site.finder(build.conjunction([every_one, self.goal]))
        closest = finder.cheapest(self.site.origin, freeing(free, len(self._own)), self.budget)
        if closest is None:
            return None
        self._unconfirmed.append(closest.optimum.world)
        return closest.optimum

    def through(self, free: int) -> int | None:
        """Some of these features that are enough to reach the goal, or None if it is proved that none are."""
        kept = self.movable & ~free
        if (known := self._reaching.avoiding(kept)) is not None:
            return known
        if self._blocking.avoiding(free) is not None:
            return None
        world = self.seek(freeing(free & self.movable, len(self._own)))
        if world is None:
            self._blocking.add(kept)
            return None
        changed = self.changed_by(world)
        assert not changed & ~free
        self._reaching.add(changed)
        return changed

    def way_avoiding(self, kept: int) -> int | None:
        way = self.through(self.movable & ~kept)
        for feature in singletons(way or 0):
            if way and way & feature and (smaller := self.through(way ^ feature)) is not None:
                way = smaller
        return way

    def reason_avoiding(self, free: int, order: Iterable[int] | None = None) -> int | None:
        """Give up each feature in turn, unless the goal would then be reached. What is left is minimal."""
        if self.through(free) is not None:
            return None
        for feature in singletons(self.movable) if order is None else order:
            if not free & feature and self.through(free | feature) is None:
                free |= feature
        return self.movable & ~free

    def is_way(self, changed: int) -> bool:
        """Whether a set that is known to reach the goal is minimal."""
        return not changed & ~self.movable and all(self.through(changed ^ f) is None for f in singletons(changed))

    def ways(self, order: Order = Order.ANY) -> Iterator[int]:
        found: list[int] = []
        for seen, (features, is_way) in enumerate(hitting_sets(self.movable, self.reason_avoiding, order)):
            if is_way:
                found.append(features)
                yield features
            elif order is Order.ANY and _too_many_reasons(seen, found):
                yield from self._ways_besides(found)
                return

    def other_ways(self, known: Iterable[int]) -> Iterator[int]:
        """Each search keeps a feature of every way so far, so it finds a new way or proves a reason."""
        found = list(known)

        def missed(kept: int) -> int | None:
            return next((way for way in found if not way & kept), None) or self.way_avoiding(kept)

        for seen, (way, is_reason) in enumerate(hitting_sets(self.movable, missed)):
            if not is_reason and way not in found:
                found.append(way)
                yield way
            elif _too_many_reasons(seen, found):
                yield from self._ways_besides(found)
                return

    def limited(self, changes: int) -> Reach:
        """The same question with at most so many changes. This one confirms its witnesses."""
        few = Compare("<=", Changes(tuple(self.features(self.movable))), number(changes))
        limited = Reach(self.site, build.conjunction([few, self.goal]), measured=True, over=self._over)
        # It forgets the single changes that it has tried, so that its budget can be lowered between searches.
        limited.budget, limited._unconfirmed, limited._reaching = self.budget, self._unconfirmed, SetIndex()
        return limited

    def reasons(self, order: Order = Order.ANY) -> Iterator[int]:
        return (found for found, hits in hitting_sets(self.movable, self.way_avoiding, order) if hits)

    def features(self, chosen: int) -> list[Var]:
        return [self.site.space.features[index] for index in members(chosen)]

    def names(self, chosen: int) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features(chosen))

    def confirm(self) -> None:
        if self._unconfirmed and not self.already:
            with clock.overtime(2):
                self.finder.replay(self.site.origin, np.array(self._unconfirmed))
        self._unconfirmed.clear()

    def _ways_besides(self, found: list[int]) -> Iterator[int]:
        """A few ways can have exponentially many reasons. These searches skip them, but each needs a new engine."""
        while True:
            kept = ([Compare("=", feature, Old(feature)) for feature in self.features(way)] for way in found)
            fresh = build.conjunction([*map(build.disjunction, kept), self.goal])
            finder = self.site.finder(fresh, measured=self.budget is not None, over=self._over)
            self.calls += 1
            if self.budget is None:
                world = finder.find(self.site.origin)
            else:
                closest = finder.cheapest(self.site.origin, None, self.budget)
                world = None if closest is None else closest.replayed()
            if world is None:
                return
            way = self.way_avoiding(self.movable & ~self.changed_by(world))
            assert way is not None
            found.append(way)
            yield way

    def _try_single_changes(self) -> bool:
        """Read the goal at the world itself and at some one-feature changes, in one batch. True if it holds here."""
        site = self.site
        columns, codes = _single_changes(site.space, self.movable if self.budget is None else 0)
        rows = site.origin.points.codes.repeat(len(codes) + 1, axis=0)
        rows[np.arange(1, len(rows)), columns] = codes
        reached = site.judge.truth(build.conjunction([*site.space.constraints, self.goal]), site.seen_from_here(rows))
        if reached[0]:
            self._reaching.add(0)
            return True
        self._blocking.add(self.movable)
        enough = mask(columns[reached[1:]].tolist())
        for feature in singletons(enough):
            self._reaching.add(feature)
        return False


def _too_many_reasons(seen: int, ways: list[int]) -> bool:
    return seen >= tuning.REASONS_PER_WAY * (len(ways) + 16)


@lru_cache(maxsize=4096)
def freeing(features: int, width: int) -> Bounds:
    return Bounds.freeing(members(features), width)


@lru_cache(maxsize=64)
def _single_changes(space: Space, features: int) -> tuple[Index, Floats]:
    columns: list[int] = []
    codes: list[float] = []
    for index in members(features):
        domain = space.features[index].domain
        few = domain.size <= tuning.SINGLE_CHANGES_TRIED
        tried = domain.at(np.arange(domain.size) if few else np.array([0, domain.size - 1])).tolist()
        codes += [code for code in tried if code not in domain.special]
        columns += [index] * (len(codes) - len(columns))
    return np.array(columns, dtype=np.intp), np.array(codes)
