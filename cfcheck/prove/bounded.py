"""Looks for a model with a given number of worlds. This sizes countermodels, and never proves validity."""

from __future__ import annotations

from functools import cache, partial
from itertools import combinations, permutations

from cfcheck.formula.terms import Term, Var, Would
from cfcheck.prove.gates import NO, YES, Gates
from cfcheck.prove.logics import Centring, Logic
from cfcheck.prove.models import Ranking, SphereModel, mask, plain_ranking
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


def model_of_size(formula: Term, letters: list[str], size: int, logic: Logic) -> SphereModel | None:
    """None when it is proved that there is none. Raises `Declined` when that is not cheap to settle."""
    gates, worlds = Gates(), range(size)
    values = {name: [gates.variable() for _ in worlds] for name in letters}
    orders = dict.fromkeys(worlds, _Preorder(gates, 0, size, logic)) if logic.absolute else {}

    @cache
    def closest(world: int, antecedent: Term) -> list[int]:
        if world not in orders:
            orders[world] = _Preorder(gates, world, size, logic)
        order, applies = orders[world], [read(antecedent) for read in readers]
        beaten = [[gates.all([applies[u], order.closer[u, v]]) for u in worlds if u != v] for v in worlds]
        return [gates.all([applies[v], order.reaches[v], *(-by for by in beaten[v])]) for v in worlds]

    def atom(world: int, term: Term) -> int:
        if isinstance(term, Var):
            return values[term.name][world]
        assert isinstance(term, Would)
        cases = zip(closest(world, term.antecedent), readers, strict=True)
        return gates.all([gates.any([-chosen, read(term.consequent)]) for chosen, read in cases])

    readers = [gates.reader(partial(atom, world)) for world in worlds]
    answer = gates.attempt([readers[0](formula)], tuning.SHRINKING_CONFLICTS)
    if answer is None:
        raise Declined(f"models of {size} worlds are hard to search")
    if not answer:
        return None
    model = gates.model()
    return SphereModel(
        {name: mask(world for world in worlds if values[name][world] in model) for name in letters},
        tuple(orders[w].ranking(model) if w in orders else plain_ranking(w, size, logic) for w in worlds),
    )
