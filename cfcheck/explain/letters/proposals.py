"""The worlds that advice tries to prove: a beam search over round values, by the number of features changed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from cfcheck.evaluate.analysis import Site
from cfcheck.explain.geometry.ball import float_costs
from cfcheck.explain.letters.columns import columns
from cfcheck.explain.letters.ladders import ladder, roundings, spaced
from cfcheck.explain.letters.reference import by_name
from cfcheck.explain.letters.scores import Scorer
from cfcheck.explain.regions import has_order
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, Index, Mask, distinct_rows, same
from cfcheck.formula.terms import Keep, Term, Trait, Var
from cfcheck.search.cost import Cost
from cfcheck.search.finder import finder
from cfcheck.search.protocol import Bounds

_MOST_CHANGES = 6
# The rungs on each side of a value that are combined with other changes, and about how many worlds a level reads.
_RUNGS = 8
_WORLDS = 3000
_NARROWEST_BEAM = 12
# A number that moves by less than this share of its ladder's length has hardly moved.
_SLIGHT = 1 / 200


class Proposals:
    """Every world that it gives is `sensible`. It knows the exceptions so far: allowed worlds that miss the goal."""

    def __init__(self, site: Site, goal: Term, target: Term, sensible: Term, cost: Cost, scorer: Scorer) -> None:
        self._site, self._goal, self._target, self._cost, self._scorer = site, goal, target, cost, scorer
        self._sensible = build.conjunction([*site.space.constraints, sensible])
        features = site.space.features
        movable = site.finder(build.conjunction([sensible, goal]), measured=False).movable
        self._ladders = {f: self._ladder(f) for f in by_name([features[index] for index in movable])}
        self._by_name = [feature.index for feature in by_name(features)]
        self._ordered = np.array([has_order(feature.domain) for feature in features])
        self._exceptions = self._narrow = np.empty((0, len(features)))
        self._start = site.row
        if not site.holds(sensible):
            # Some change is required, as in `age = old(age) + 1`.
            closest = finder(site.space, sensible, cost, site.judge).closest(site.origin)
            self._start = site.row if closest is None else closest.replayed()

    def levels(self) -> Iterator[Floats]:
        """The worlds that reach the target with one change, then with two, and so on, each time the nearest first."""
        own, start = self._site.row, self._start[None, :]
        coarse = {
            f: spaced(rungs, own[f.index], _RUNGS) if has_order(f.domain) else rungs
            for f, rungs in self._ladders.items()
        }
        width = max(_NARROWEST_BEAM, _WORLDS // (1 + sum(map(len, coarse.values()))))
        worlds = np.vstack([start, self._extended(start, self._ladders)])
        for level in range(_MOST_CHANGES):
            if not len(worlds):
                return
            sensible = self._holds(self._sensible, worlds)
            # What is not yet sensible may become so by a further change, but no model need have an answer there.
            waiting, worlds = worlds[~sensible], worlds[sensible]
            scores, costs = self._scorer(worlds) if len(worlds) else np.zeros(0), self._costs(worlds)
            met, clear = self._scorer.reached(worlds, scores), np.zeros(len(worlds), dtype=np.bool_)
            clear[met] = self._holds(self._target, worlds[met])
            self._exceptions = np.vstack([self._exceptions, worlds[~met]])
            self._narrow = np.vstack([self._narrow, worlds[met & ~clear]])
            yield worlds[clear][np.argsort(costs[clear], kind="stable")]
            if not coarse:
                return
            if level == 0:
                on_rungs = [np.isin(worlds[:, f.index], [*rungs, own[f.index]]) for f, rungs in coarse.items()]
                few = np.all(on_rungs | np.isnan(worlds.T[[f.index for f in coarse]]), axis=0)
                worlds, scores, costs = worlds[few], scores[few], costs[few]
            beam = worlds[self._beam(worlds, scores, costs, width)]
            waiting = waiting[:: 1 + 4 * len(waiting) // width]
            worlds = self._extended(np.vstack([beam, waiting]), coarse)

    def untried(self, worlds: Floats, taken: Sequence[Floats]) -> Iterator[Floats]:
        """Those that no exception so far rules out, and that do not just add to an option that is `taken`."""
        for world in worlds:
            if not self.repeats(world, taken) and not self._refuted(world):
                yield world

    def repeats(self, world: Floats, taken: Sequence[Floats]) -> bool:
        kept = same(world, self._start)
        return any(same(other, self._start)[kept].all() for other in taken)

    def add_exception(self, world: Floats) -> None:
        self._exceptions = np.vstack([self._exceptions, world])

    def retreats(self, world: Floats, taken: Sequence[Floats]) -> Iterator[Floats]:
        """The worlds that still reach the target with one change undone or made smaller: fewest changes first."""
        own, choices = self._site.row, {}
        for feature, rungs in self._ladders.items():
            old, new = own[feature.index], world[feature.index]
            if not same(world, own)[feature.index]:
                between = rungs[(rungs - old) * (new - rungs) > 0] if has_order(feature.domain) else rungs[:0]
                choices[feature] = np.append(between, old)
        worlds = np.vstack([world[None, :][:0], *(_varied(world[None, :], f, values) for f, values in choices.items())])
        worlds = worlds[self._holds(build.conjunction([self._sensible, self._target]), worlds)]
        return self.untried(worlds[np.lexsort([self._costs(worlds), (~same(worlds, own)).sum(axis=1)])], taken)

    def narrow(self) -> Floats:
        """The worlds seen that reach the goal without the margin, the best score first."""
        worlds = self._narrow
        return worlds[np.argsort(-self._scorer(worlds), kind="stable")] if len(worlds) else worlds

    def tidied(self, world: Floats, goal: Term) -> Floats:
        """A world from an exact search, with each change undone or else rounded as far as the goal permits."""
        own, wanted = self._site.row, build.conjunction([self._sensible, goal])
        for undoing in (True, False):
            for feature in self._ladders:
                old, new = float(own[feature.index]), float(world[feature.index])
                if old != new and new == new:
                    values = np.array([old]) if undoing else roundings(feature, old, new)
                    worlds = _varied(world[None, :], feature, values)
                    world = next(iter(worlds[self._holds(wanted, worlds)]), world)
        return world

    def past_last_exception(self, world: Floats) -> Bounds:
        """The same changes, taken beyond the exception that this world met."""
        own, exception = self._site.row, self._exceptions[-1]
        further = np.where(same(world, exception), world, np.nextafter(exception, exception + (exception - world)))
        low = np.where(self._ordered & (world < own), -np.inf, further)
        high = np.where(self._ordered & (world > own), np.inf, further)
        stays = same(world, own) | np.isnan(further)
        return Bounds(np.where(stays, np.inf, low), np.where(stays, -np.inf, high))

    def _ladder(self, feature: Var) -> Floats:
        """The round values that the conditions on this feature alone let it move to."""
        site, own = self._site, self._site.row[feature.index]
        rungs = site.judge.remembered(ladder, feature, lambda: ladder(feature, columns(site.judge).values.get(feature)))
        if len(rungs):
            rungs = rungs[~(np.abs(rungs - own) <= (rungs[-1] - rungs[0]) * _SLIGHT * has_order(feature.domain))]
        parts = [part for part in build.conjuncts(self._sensible) if part.reads == {feature.index}]
        alone = build.conjunction(part for part in parts if not isinstance(part, Keep) and not part.has(Trait.PARTIAL))
        return rungs[self._holds(alone, _varied(site.row[None, :], feature, rungs))]

    def _extended(self, worlds: Floats, choices: dict[Var, Floats]) -> Floats:
        """Each world with one more feature changed, in an order that does not depend on that of the columns."""
        kept = same(worlds, self._start)
        more = np.vstack([worlds[:0], *(_varied(worlds[kept[:, f.index]], f, values) for f, values in choices.items())])
        return more[np.sort(distinct_rows(more)[0])] if len(more) else more

    def _beam(self, worlds: Floats, scores: Floats, costs: Floats, width: int) -> Index:
        """Half for the best scores, and half for the best at their cost. Sets of changed features take turns."""
        if len(worlds) <= width:
            return np.arange(len(worlds))
        kind = distinct_rows(same(worlds, self._start)[:, self._by_name].astype(np.float64))[1]
        best, turn = np.argsort(-scores, kind="stable"), np.zeros(len(worlds), dtype=np.intp)
        for changed in np.unique(kind):
            members = best[kind[best] == changed]
            turn[members] = np.arange(len(members))
        varied = best[np.argsort(turn[best] // 2, kind="stable")][: width // 2]
        cheapest = np.lexsort([-scores, costs])
        front = cheapest[np.diff(np.maximum.accumulate(scores[cheapest]), prepend=-np.inf) > 0]
        return np.union1d(varied, front[:: 1 + 2 * len(front) // width])

    def _refuted(self, world: Floats) -> bool:
        own, exceptions = self._site.row, self._exceptions
        for index in np.argsort(same(world, own), kind="stable").tolist():
            old, new, column = own[index], world[index], exceptions[:, index]
            directed = self._ordered[index] and old not in self._site.space.features[index].domain.special
            further = column >= new if directed and new > old else column <= new if directed and new < old else None
            exceptions = exceptions[same(column, new) if further is None else further]
            if not len(exceptions):
                return False
        return True

    def _holds(self, formula: Term, worlds: Floats) -> Mask:
        if not len(worlds):
            return np.zeros(0, dtype=np.bool_)
        return self._site.judge.truth(formula, self._site.seen_from_here(worlds))

    def _costs(self, worlds: Floats) -> Floats:
        changing = [feature.index for feature in self._ladders]
        return float_costs(self._site, worlds, self._cost, changing) if len(worlds) else np.zeros(0)


def _varied(worlds: Floats, feature: Var, values: Floats) -> Floats:
    """Each world with each value for the feature."""
    varied = worlds.repeat(len(values), axis=0)
    varied[:, feature.index] = np.tile(values, len(worlds))
    return varied
