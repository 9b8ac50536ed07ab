"""Finite sphere models, and truth in them by Lewis's definition. A set of worlds is a bit mask."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from string import digits

from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import TRUE, And, Compare, Const, If, Not, Or, Term, Trait, Var, Would
from cfcheck.prove.logics import Centring, Logic

# The worlds at each distance from one world, nearest first.
Ranking = tuple[int, ...]


def mask(worlds: Iterable[int]) -> int:
    return reduce(operator.or_, (1 << world for world in worlds), 0)


def members(worlds: int) -> list[int]:
    found = []
    while worlds:
        found.append((worlds & -worlds).bit_length() - 1)
        worlds &= worlds - 1
    return found


def in_order(letters: Iterable[str]) -> list[str]:
    """Alphabetical, with p2 before p10."""
    return sorted(letters, key=lambda name: (name.rstrip(digits), len(name), name))


def is_nested(formula: Term) -> bool:
    arrows = (part for part in subterms(formula, lambda term: isinstance(term, Would)) if isinstance(part, Would))
    return any(part.has(Trait.ARROW) for arrow in arrows for part in arrow.children)


def plain_ranking(world: int, size: int, logic: Logic) -> Ranking:
    """The simplest ranking that the logic allows."""
    others = (1 << size) - 1 - (1 << world)
    return (1 << world, others) if logic.uniform and others else (1 << world,)


@dataclass(frozen=True)
class SphereModel:
    """`letters` says where each letter is true. World 0 is the one at which a formula is judged."""

    letters: Mapping[str, int]
    rankings: tuple[Ranking, ...]

    def __len__(self) -> int:
        return len(self.rankings)

    def valuation(self, world: int) -> dict[str, bool]:
        return {name: bool(worlds >> world & 1) for name, worlds in self.letters.items()}

    def closest(self, world: int, candidates: int) -> int:
        for sphere in self.rankings[world]:
            if sphere & candidates:
                return sphere & candidates
        return 0

    def satisfies(self, formula: Term) -> bool:
        return bool(self.extension(formula) & 1)

    def extension(self, formula: Term) -> int:
        """The worlds at which the formula is true."""
        everywhere = (1 << len(self)) - 1

        @cache
        def where(term: Term) -> int:
            match term:
                case Var():
                    return self.letters[term.name]
                case Const():
                    return everywhere if term is TRUE else 0
                case Not(body):
                    return everywhere ^ where(body)
                case And(terms):
                    return reduce(operator.and_, map(where, terms), everywhere)
                case Or(terms):
                    return reduce(operator.or_, map(where, terms), 0)
                case Compare(_, left, right):
                    return everywhere ^ where(left) ^ where(right)
                case If(condition, then, otherwise):
                    return where(condition) & where(then) | ~where(condition) & where(otherwise)
            assert isinstance(term, Would)
            candidates, exceptions = where(term.antecedent), ~where(term.consequent)
            return mask(world for world in range(len(self)) if not self.closest(world, candidates) & exceptions)

        return where(formula)

    def belongs_to(self, logic: Logic) -> bool:
        if logic.absolute and len(set(self.rankings)) > 1:
            return False
        for world, ranking in enumerate(self.rankings):
            itself, reached = 1 << world, reduce(operator.or_, ranking, 0)
            innermost = ranking[0] if ranking else 0
            centred = {
                Centring.NONE: True,
                Centring.NORMAL: reached,
                Centring.REFLEXIVE: reached & itself,
                Centring.WEAK: innermost & itself,
                Centring.STRICT: innermost == itself,
            }[logic.centring]
            if not (centred and all(ranking) and sum(ranking) == reached):
                return False
            if not logic.ties and reached.bit_count() > len(ranking):
                return False
            if logic.uniform and reached.bit_count() < len(self):
                return False
        return True

    def keeping(self, worlds: Sequence[int]) -> SphereModel:
        """The model on these worlds only, numbered in this order."""
        position = {world: index for index, world in enumerate(worlds)}

        def moved(old: int) -> int:
            return mask(position[world] for world in members(old) if world in position)

        rankings = tuple(tuple(filter(None, map(moved, self.rankings[world]))) for world in worlds)
        return SphereModel({name: moved(old) for name, old in self.letters.items()}, rankings)

    def with_ranking(self, world: int, ranking: Ranking) -> SphereModel:
        return replace(self, rankings=(*self.rankings[:world], ranking, *self.rankings[world + 1 :]))
