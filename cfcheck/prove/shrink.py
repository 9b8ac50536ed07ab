"""Makes a model as small and as plain as can be done cheaply. Effort is counted, so results repeat."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress

from cfcheck.formula.arrays import members
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import Term, Would
from cfcheck.prove.bounded import Bounded
from cfcheck.prove.logics import Logic
from cfcheck.prove.models import SphereModel, is_nested, plain_ranking
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import Undecided


def shrink(
    model: SphereModel, formula: Term, logic: Logic, of_size: Callable[[int], Bounded]
) -> tuple[SphereModel, bool]:
    """A model of the formula that is no larger, and whether none is smaller."""
    shrinker = _Shrinker(model, formula, logic)
    # The verdict is in already, so most of the time is left for replaying it.
    with suppress(Undecided), clock.TimeLimit(clock.remaining() / 2):
        shrinker.drop_worlds()
        shrinker.drop_centre()
        shrinker.search_by_size(of_size)
    with suppress(Undecided), clock.TimeLimit(clock.remaining() / 2):
        shrinker.simplify_rankings()
    return _by_distance(shrinker.model), shrinker.least == len(shrinker.model)


class _Shrinker:
    def __init__(self, model: SphereModel, formula: Term, logic: Logic) -> None:
        self.model, self._formula, self._logic = model, formula, logic
        # No model has fewer worlds.
        self.least = 1
        parts = list(subterms(formula))
        self._length = sum(len(part.children) for part in parts) + 1
        self._arrows = sum(isinstance(part, Would) for part in parts)
        self._nested = is_nested(formula)

    def drop_centre(self) -> None:
        """The first world is often a bystander, whose nearest neighbour can take over its spheres."""
        model = _by_distance(self.model)
        if len(model) > 1:
            self._adopt(model.with_ranking(1, model.rankings[0]).keeping(range(1, len(model))))

    def drop_worlds(self) -> None:
        for world in self._affordable_worlds():
            self._adopt(self.model.keeping([other for other in range(len(self.model)) if other != world]))

    def simplify_rankings(self) -> None:
        for world in self._affordable_worlds():
            plain = plain_ranking(world, len(self.model), self._logic)
            if self.model.rankings[world] != plain:
                self._adopt(self.model.with_ranking(world, plain))

    def search_by_size(self, of_size: Callable[[int], Bounded]) -> None:
        spent = 0
        while (size := self.least) < len(self.model):
            spent += size * self._length + (size if self._nested else 1) * size**2 * (2 * self._arrows + size)
            if spent > tuning.SHRINKING_LITERALS:
                return
            if found := of_size(size).model(self._formula, self.model.letters):
                self.model = found
            else:
                self.least += 1

    def _affordable_worlds(self) -> Iterator[int]:
        spent = 0
        for world in range(len(self.model) - 1, 0, -1):
            clock.check()
            spheres = sum(map(len, self.model.rankings))
            spent += self._length + (self._arrows + len(self.model.letters)) * (len(self.model) + spheres)
            if spent > tuning.SHRINKING_STEPS:
                return
            yield world

    def _adopt(self, candidate: SphereModel) -> None:
        if candidate.belongs_to(self._logic) and candidate.satisfies(self._formula):
            self.model = candidate


def _by_distance(model: SphereModel) -> SphereModel:
    ranked = [world for sphere in model.rankings[0] for world in members(sphere)]
    order = list(dict.fromkeys([0, *ranked, *range(len(model))]))
    return model if order == sorted(order) else model.keeping(order)
