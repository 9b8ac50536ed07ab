"""Entailment in a sphere logic: the premises that it needs, or a countermodel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from cfcheck.formula.domains import BOOL
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import And, Compare, Const, If, Not, Or, Term, Trait, Var, Would
from cfcheck.prove.layers import World
from cfcheck.prove.levels import Level
from cfcheck.prove.logics import Centring, Logic
from cfcheck.prove.models import Ranking, SphereModel, in_order, is_nested, mask
from cfcheck.prove.premises import Proof, proof
from cfcheck.prove.shrink import shrink
from cfcheck.prove.uniform import UniformLevel
from cfcheck.runtime.errors import InputError


@dataclass(frozen=True)
class Countermodel:
    """At world 0 the premises are true and the conclusion is false. `smallest` says that none has fewer worlds."""

    model: SphereModel
    smallest: bool


def prove(premises: Sequence[Term], conclusion: Term, logic: Logic) -> Proof | Countermodel:
    problem = Entailment(premises, conclusion, logic)
    if (model := problem.countermodel()) is None:
        return proof(len(premises), problem.clash)
    return Countermodel(*shrink(model, problem.failure, logic))


class Entailment:
    def __init__(self, premises: Sequence[Term], conclusion: Term, logic: Logic) -> None:
        self.failure = And((*premises, Not(conclusion)))
        parts = list(subterms(self.failure))
        _require_propositional(parts)
        self._logic = logic
        self._letters = in_order({part.name for part in parts if isinstance(part, Var)})
        self._level = UniformLevel(logic) if logic.uniform and is_nested(self.failure) else Level(logic)
        *self._premises, self._denial = map(self._level.literal, self.failure.terms)

    def countermodel(self) -> SphereModel | None:
        """The first one found, or None when the entailment is valid."""
        found = self._level.find([*self._premises, self._denial])
        return self._model(found) if isinstance(found, World) else None

    def clash(self, premises: Sequence[int], denied: bool) -> list[int] | None:
        found = self._level.find([*(self._premises[index] for index in premises), *[self._denial] * denied])
        return None if isinstance(found, World) else [index for index in premises if self._premises[index] in found]

    def _model(self, root: World) -> SphereModel:
        worlds, number = [root], {root: 0}
        for world in worlds:
            for other in (other for sphere in world.spheres for other in sphere if other not in number):
                number[other] = len(worlds)
                worlds.append(other)
        letters = dict.fromkeys(self._letters, 0)
        rankings = []
        for index, world in enumerate(worlds):
            for name in [name for name, literal in world.letters.items() if literal in world.facts]:
                letters[name] |= 1 << index
            spheres = [mask(number[other] for other in sphere) for sphere in world.spheres]
            rankings.append(_centred(spheres, 1 << index, (1 << len(worlds)) - 1, self._logic))
        return SphereModel(letters, tuple(rankings))


def _centred(spheres: list[int], itself: int, everyone: int, logic: Logic) -> Ranking:
    """The spheres with the world itself put where `Level` reckoned with it."""
    match logic.centring:
        case Centring.NONE:
            return tuple(spheres)
        case Centring.NORMAL:
            return tuple(spheres or [itself])
        case Centring.REFLEXIVE:
            return (*spheres, itself)
        case Centring.WEAK:
            return (itself | sum(spheres[:1]), *spheres[1:])
    rest = [everyone - sum(spheres)] if logic.uniform else []
    return (itself, *filter(None, (sphere & ~itself for sphere in [*spheres, *rest])))


def _require_propositional(parts: list[Term]) -> None:
    for part in parts:
        is_connective = isinstance(part, Var | Const | Not | And | Or | If | Would)
        if part.sort != BOOL or not (is_connective or (isinstance(part, Compare) and part.relation == "=")):
            if part.has(Trait.PROBABILITY):
                raise InputError("spheres give no probabilities", hint="use the logic `probability`")
            raise InputError("a sphere logic has only letters, connectives and arrows")
