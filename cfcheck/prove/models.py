"""Finite sphere models, and truth in them by Lewis's definition. A set of worlds is a bit mask."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from string import digits

from cfcheck.formula.arrays import mask, members
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import TRUE, And, Compare, Const, If, Not, Or, Term, Trait, Var, Would
from cfcheck.prove.logics import Centring, Logic

# The worlds at each distance from one world, nearest first.
Ranking = tuple[int, ...]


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
        """A denied conclusion is the last conjunct and the likeliest to fail, so they are read from the end."""
        conjuncts = reversed(formula.terms) if isinstance(formula, And) else [formula]
        return all(self.extension(conjunct) & 1 for conjunct in conjuncts)

    def extension(self, formula: Term) -> int:
        """The worlds at which the formula is true."""
        if isinstance(formula, Var):
            return self.letters[formula.name]
        if (worlds := self._known.get(formula)) is None:
            worlds = self._known[formula] = self._where(formula, (1 << len(self.rankings)) - 1)
        return worlds

    @cached_property
    def _known(self) -> dict[Term, int]:
        return {}

    def _where(self, term: Term, everywhere: int) -> int:
        where = self.extension
        match term:
            case Not():
                return everywhere ^ where(term.body)
            case And():
                return reduce(operator.and_, map(where, term.terms), everywhere)
            case Or():
                return reduce(operator.or_, map(where, term.terms), 0)
            case Would():
                candidates = where(term.antecedent)
                exceptions = candidates and candidates & ~where(term.consequent)
                if not exceptions:
                    return everywhere
                return mask(world for world in range(len(self)) if not self.closest(world, candidates) & exceptions)
            case Compare(_, left, right):
                return everywhere ^ where(left) ^ where(right)
            case If(condition, then, otherwise):
                return where(condition) & where(then) | ~where(condition) & where(otherwise)
        assert isinstance(term, Const)
        return everywhere if term is TRUE else 0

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
