"""Looks for a model with a given number of worlds. This sizes countermodels, and never proves validity."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, partial
from itertools import combinations, permutations

from cfcheck.formula.arrays import mask
from cfcheck.formula.terms import Term, Var, Would
from cfcheck.prove.gates import NO, YES, Gates
from cfcheck.prove.logics import Centring, Logic
from cfcheck.prove.models import Ranking, SphereModel, plain_ranking
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import Declined


class _Preorder:
    """One world's spheres: `reaches[u]`, and `closer[u, v]`. What is out of reach comes last."""

    def __init__(self, gates: Gates, world: int, size: int, logic: Logic) -> None:
        worlds = range(size)
        self.reaches = [YES if logic.uniform else gates.variable() for _ in worlds]
        # Any numbering of the other worlds will do, so they are numbered by their distance from the first.
        self.closer = closer = {
            (u, v): NO if world == 0 and u > v > 0 else gates.variable() for u, v in permutations(worlds, 2)
        }
        for u, v in combinations(worlds, 2):
            gates.require([-closer[u, v], -closer[v, u]])
            if not logic.ties:
                gates.require([closer[u, v], closer[v, u]])
        for u, v in closer:
            gates.require([-self.reaches[u], self.reaches[v], closer[u, v]])
        for u, v, w in permutations(worlds, 3):
            gates.require([closer[u, v], closer[v, w], -closer[u, w]])
        for centre in worlds if logic.absolute else [world]:
            if logic.centring >= Centring.NORMAL:
                gates.require([self.reaches[centre]] if logic.centring >= Centring.REFLEXIVE else self.reaches)
            for other in worlds:
                if other != centre and logic.centring >= Centring.WEAK:
                    is_strict = logic.centring == Centring.STRICT
                    gates.require([closer[centre, other] if is_strict else -closer[other, centre]])

    def ranking(self, model: set[int]) -> Ranking:
        reached = [world for world, literal in enumerate(self.reaches) if literal in model]
        ahead = {v: sum(self.closer[u, v] in model for u in reached if u != v) for v in reached}
        return tuple(mask(v for v in reached if ahead[v] == rank) for rank in sorted(set(ahead.values())))


class Bounded:
    """The models of one size. Formulas that share premises share their encoding."""

    def __init__(self, size: int, logic: Logic) -> None:
        self._worlds, self._logic = range(size), logic
        self._gates = gates = Gates()
        self._values = cache(lambda _letter: [gates.variable() for _ in range(size)])
        self._orders = dict.fromkeys(self._worlds, _Preorder(gates, 0, size, logic)) if logic.absolute else {}
        self._readers = [gates.reader(partial(self._atom, world)) for world in self._worlds]
        self._closest = cache(self._closest_to)

    def model(self, formula: Term, letters: Iterable[str]) -> SphereModel | None:
        """None when it is proved that there is none. Raises `Declined` when that is not cheap to settle."""
        worlds, orders, size = self._worlds, self._orders, len(self._worlds)
        answer = self._gates.attempt([self._readers[0](formula)], tuning.SHRINKING_CONFLICTS)
        if answer is None:
            raise Declined(f"models of {size} worlds are hard to search")
        if not answer:
            return None
        model = self._gates.model()
        return SphereModel(
            {name: mask(world for world in worlds if self._values(name)[world] in model) for name in letters},
            tuple(orders[w].ranking(model) if w in orders else plain_ranking(w, size, self._logic) for w in worlds),
        )

    def _closest_to(self, world: int, antecedent: Term) -> list[int]:
        gates, worlds = self._gates, self._worlds
        if world not in self._orders:
            self._orders[world] = _Preorder(gates, world, len(worlds), self._logic)
        order, applies = self._orders[world], [read(antecedent) for read in self._readers]
        beaten = [[gates.all([applies[u], order.closer[u, v]]) for u in worlds if u != v] for v in worlds]
        return [gates.all([applies[v], order.reaches[v], *(-by for by in beaten[v])]) for v in worlds]

    def _atom(self, world: int, term: Term) -> int:
        if isinstance(term, Var):
            return self._values(term.name)[world]
        assert isinstance(term, Would)
        cases = zip(self._closest(world, term.antecedent), self._readers, strict=True)
        return self._gates.all([self._gates.any([-chosen, read(term.consequent)]) for chosen, read in cases])
