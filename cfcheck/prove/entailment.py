"""Entailment in a sphere logic: the premises that it needs, or a countermodel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

from cfcheck.formula.arrays import mask
from cfcheck.formula.domains import BOOL
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import And, Compare, Const, If, Not, Or, Term, Trait, Var, Would
from cfcheck.prove.absolute import AbsoluteLevel
from cfcheck.prove.bounded import Bounded
from cfcheck.prove.layers import BuiltWorld
from cfcheck.prove.levels import Level
from cfcheck.prove.logics import Centring, Logic
from cfcheck.prove.models import Ranking, SphereModel, in_order, is_nested
from cfcheck.prove.premises import Proof, proof
from cfcheck.prove.shrink import shrink
from cfcheck.prove.uniform import UniformLevel
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import InputError


@dataclass(frozen=True)
class Countermodel:
    """At world 0 the premises are true and the conclusion is false. `smallest` says that none has fewer worlds."""

    model: SphereModel
    smallest: bool


def prove(premises: Sequence[Term], conclusion: Term, logic: Logic) -> Proof | Countermodel:
    return Prover(premises, logic).prove(conclusion)


class Prover:
    """Decides what follows from one list of premises. It keeps its solver, and so its lemmas, between conclusions."""

    def __init__(self, premises: Sequence[Term], logic: Logic) -> None:
        self.premises, self.logic = premises, logic
        self.letters, self._is_nested = _surveyed(And(tuple(premises)))
        self._level: Level | None = None
        self._of_size = cache(partial(Bounded, logic=logic))
        self._most_variables = 0

    def prove(self, conclusion: Term) -> Proof | Countermodel:
        try:
            problem = Entailment(self, conclusion)
            if (model := problem.countermodel()) is None:
                return proof(len(self.premises), problem.clash)
            return Countermodel(*shrink(model, problem.failure, self.logic, self._of_size))
        except BaseException:
            self._level = None  # It may have been stopped halfway through a formula.
            raise

    def level(self, is_nested: bool) -> Level:
        """The solver, ready for one more conclusion. It starts afresh once old conclusions make up much of it."""
        is_uniform = self.logic.uniform and (is_nested or self._is_nested)
        kind = AbsoluteLevel if self.logic.absolute else UniformLevel if is_uniform else Level
        level = self._level
        if level is not None and type(level) is kind and _variables(level) <= self._most_variables:
            level.reopen()
            return level
        level = self._level = kind(self.logic)
        self._of_size.cache_clear()
        for premise in self.premises:
            level.literal(premise)
        self._most_variables = 2 * _variables(level) + tuning.PROVER_SPARE_VARIABLES
        return level


class Entailment:
    """One conclusion. It can be used until its prover is given another."""

    def __init__(self, prover: Prover, conclusion: Term) -> None:
        self.failure = And((*prover.premises, Not(conclusion)))
        letters, is_nested = _surveyed(conclusion)
        self._logic, self._letters = prover.logic, in_order(prover.letters | letters)
        self._level = prover.level(is_nested)
        *self._premises, self._denial = map(self._level.literal, self.failure.terms)

    def countermodel(self) -> SphereModel | None:
        """The first one found, or None when the entailment is valid."""
        found = self._level.find([*self._premises, self._denial])
        return self._model(found) if isinstance(found, BuiltWorld) else None

    def clash(self, premises: Sequence[int], denied: bool) -> list[int] | None:
        found = self._level.find([*(self._premises[index] for index in premises), *[self._denial] * denied])
        return (
            None if isinstance(found, BuiltWorld) else [index for index in premises if self._premises[index] in found]
        )

    def _model(self, root: BuiltWorld) -> SphereModel:
        worlds, number = [root], {root: 0}
        for world in worlds:
            for other in (other for sphere in world.spheres for other in sphere if other not in number):
                number[other] = len(worlds)
                worlds.append(other)
        letters = dict.fromkeys(self._letters, 0)
        rankings = []
        for index, world in enumerate(worlds):
            for name in [name for name, literal in world.letters.items() if literal in world.facts and name in letters]:
                letters[name] |= 1 << index
            spheres = [mask(number[other] for other in sphere) for sphere in world.spheres]
            rankings.append(_centred(spheres, 1 << index, (1 << len(worlds)) - 1, self._logic))
        if self._logic.absolute:
            shared = rankings[0] if self._logic.centring == Centring.REFLEXIVE else (sum(rankings[0]),)
            rankings = [shared] * len(worlds)
        return SphereModel(letters, tuple(rankings))


def _centred(spheres: list[int], itself: int, everyone: int, logic: Logic) -> Ranking:
    """The spheres with the world itself put where `Level` reckoned with it."""
    match logic.centring:
        case Centring.NORMAL:
            spheres = spheres or [itself]
        case Centring.REFLEXIVE if not sum(spheres) & itself:
            spheres = [*spheres, itself]
        case Centring.WEAK:
            spheres = [itself | sum(spheres[:1]), *(sphere & ~itself for sphere in spheres[1:])]
        case Centring.STRICT:
            spheres = [itself, *(sphere & ~itself for sphere in spheres)]
    return tuple(filter(None, [*spheres, everyone - sum(spheres) if logic.uniform else 0]))


def _variables(level: Level) -> int:
    return level.gates.size + level.below.gates.size


def _surveyed(formula: Term) -> tuple[set[str], bool]:
    """The formula's letters, and whether it nests arrows. It must be a formula of a sphere logic."""
    letters = set()
    for part in subterms(formula):
        is_connective = isinstance(part, Var | Const | Not | And | Or | If | Would)
        if part.sort != BOOL or not (is_connective or (isinstance(part, Compare) and part.relation == "=")):
            if part.has(Trait.PROBABILITY):
                raise InputError("spheres give no probabilities", hint="use the logic `probability`")
            raise InputError("a sphere logic has only letters, connectives and arrows")
        if isinstance(part, Var):
            letters.add(part.name)
    return letters, is_nested(formula)
