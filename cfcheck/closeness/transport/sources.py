"""Which members an antecedent moves, and to which: the pair (χ, ψ) of Def. 22."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cfcheck.closeness.transport.members import Members, classes, table
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, Index, distinct_rows
from cfcheck.formula.domains import Categories, Domain, decode
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.printer import term_text, world_text
from cfcheck.formula.rewrite import bottom_up, fault, spelled_out, subterms
from cfcheck.formula.terms import (
    Changes,
    Column,
    Compare,
    Const,
    Keep,
    Modal,
    Old,
    Predict,
    Rule,
    Score,
    Term,
    Trait,
    Var,
)
from cfcheck.formula.valuation import Valuation
from cfcheck.model.space import Block, Space
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError
from cfcheck.search.finder import finder

_ATOMS = Var | Rule | Predict | Score | Column | Modal
_ASSIGNMENTS = 2**16


class Impossible(InputError):
    """No plan exists, since the source or the target has no member."""


@dataclass(frozen=True, eq=False)
class Intervention:
    source: Index
    target: Index


class Interventions:
    """The interventions of one antecedent. Points that agree on its `old` values, a *stratum*, share a target."""

    def __init__(self, antecedent: Term, declared: Term | None, members: Members, space: Space) -> None:
        self.antecedent, self.declared, self.members, self.space = antecedent, declared, members, space
        conjuncts = build.conjuncts(antecedent)
        self._kept = tuple(feature for part in conjuncts if isinstance(part, Keep) for feature in part.kept)
        plain = bottom_up(antecedent, lambda part: spelled_out(part) if isinstance(part, Keep | Changes) else part)
        self._parts = _independent(build.conjuncts(plain))
        self._olds = tuple(part.body for part in subterms(plain, _is_old) if isinstance(part, Old))
        # A member has no earlier point, so it shares only what a nested `old` reads at the point itself.
        self._stratifying = tuple(
            shared
            for body in self._olds
            for shared in ([body] if len(body.levels) == 1 else [space.features[i] for i in sorted(body.reads)])
        )
        self._strata: dict[bytes, tuple[Index, tuple[Term, ...] | None]] = {}
        self._known: dict[tuple[bytes, bytes], Intervention] = {}
        self._pinned_by: dict[Term, tuple[Term, ...] | None] = {}

    def split(self, frame: Frame, judge: Valuation) -> Iterator[tuple[Index, Intervention]]:
        """The frame's points, at which the antecedent is false, by the intervention that moves them."""
        if self.declared is not None and not (inside := judge.truth(self.declared, frame)).all():
            world = self._text(frame.take(np.flatnonzero(~inside)))
            raise Impossible(
                f"this transport starts from `{term_text(self.declared)}`, which is false at {world}",
                hint="ask only where it holds, or leave out `from:`",
            )
        for stratum, index in classes(table(self._olds, frame, judge)):
            clock.check()
            here = frame.take(index)
            if stratum not in self._strata:
                self._strata[stratum] = self._stratum(here.take(np.arange(1)), judge)
            target, pinned = self._strata[stratum]
            for values, some in classes(table(pinned or (), here, judge)):
                if (stratum, values) not in self._known:
                    source = self._source(here.take(some[:1]), target, pinned, judge)
                    self._known[stratum, values] = Intervention(source, target)
                yield index[some], self._known[stratum, values]

    def target(self, point: Frame, judge: Valuation) -> Index:
        """The members that satisfy the antecedent, as it reads from this one point."""
        near = self.members.sharing(self._kept, point, judge)
        return near[judge.truth(self.antecedent, point.step(self.members.points.take(near)))] if len(near) else near

    def common_target(self, judge: Valuation) -> Index | None:
        """The target of an antecedent without `old`, if every possible world is sure to have a source."""
        point = self.members.frame.take(np.arange(1))
        if self.declared is not None or not len(self.target(point, judge)):
            return None
        target, pinned = self._stratum(point, judge)
        if pinned is None:
            return target if len(target) < len(self.members) else None
        values = table(pinned, self.members.frame, judge)
        domains = [atom.domain if isinstance(atom, Var) else atom.sort for atom in pinned]
        sizes = [domain.size + domain.missing if isinstance(domain, Categories) else math.inf for domain in domains]
        gapless = [not isinstance(domain, Categories) or not domain.missing for domain in domains]
        shown = len(distinct_rows(values[~(np.isnan(values) & np.array(gapless, dtype=bool)).any(axis=1)])[0])
        return target if shown == math.prod(sizes) else None

    def _stratum(self, point: Frame, judge: Valuation) -> tuple[Index, tuple[Term, ...] | None]:
        """The target, and what the antecedent depends on if just one assignment to that satisfies it."""
        target = self.target(point, judge)
        if not len(target):
            seen_from = f", as read from {self._text(point)}" if self._olds else ""
            raise Impossible(
                f"no member of the population satisfies `{term_text(self.antecedent)}`{seen_from}",
                hint="transport only leads to worlds that the population has: ask for less, or use a norm",
            )
        if self.declared is not None:
            return target, None
        pinned: list[Term] = []
        for part in self._parts:
            if len(part.levels) > 1 or part not in self._pinned_by:
                self._pinned_by[part] = self._pinned(part, point, target, judge)
            if (atoms := self._pinned_by[part]) is None:
                return target, None
            pinned += atoms
        return target, tuple(atom for atom in pinned if len(atom.levels) == 1)

    def _source(self, point: Frame, target: Index, pinned: tuple[Term, ...] | None, judge: Valuation) -> Index:
        source = self.members.sharing((*self._stratifying, *(pinned or ())), point, judge)
        if self.declared is not None:
            source = source[judge.truth(self.declared, self.members.frame)[source]]
        elif pinned is None:
            source = np.setdiff1d(source, target, assume_unique=True)
        if not len(source):
            raise Impossible(
                f"no member of the population starts where {self._text(point)} does for `{term_text(self.antecedent)}`",
                hint="name a wider source with `transport(…, from: …)`",
            )
        return source

    def _pinned(self, part: Term, point: Frame, target: Index, judge: Valuation) -> tuple[Term, ...] | None:
        """The atoms on which this part depends, or None if more than one assignment to them satisfies it."""
        atoms = _atoms(part)
        equal = {a: b for c in build.conjuncts(part) for a, b in _sides(c) if a in atoms and not _atoms(b)}
        choices = [self._choices(atom, part, equal.get(atom), point, judge) for atom in atoms]
        known = {k: choice for k, choice in enumerate(choices) if choice is not None}
        if len(known) < len(atoms) or math.prod(map(len, known.values())) > _ASSIGNMENTS:
            return atoms if self._is_alone(part, atoms, point, target, judge) else None
        rows = Block(np.zeros(len(atoms)), known).rows()
        codes = point.points.codes.repeat(len(rows), axis=0)
        there = point.step(Points(codes))
        for atom, column in zip(atoms, rows.T, strict=True):
            if isinstance(atom, Var):
                codes[:, atom.index] = column
            else:
                there.known[atom] = column
        safe = build.conjunction([build.negation(fault(part)), part]) if part.has(Trait.PARTIAL) else part
        satisfying = rows[judge.truth(safe, there)]
        free = [k for k, column in enumerate(satisfying.T) if len(np.unique(column)) > 1]
        if len(satisfying) != math.prod(len(known[k]) for k in free):
            return None
        return tuple(atom for k, atom in enumerate(atoms) if k not in free)

    def _choices(self, atom: Term, part: Term, equal: Term | None, point: Frame, judge: Valuation) -> Floats | None:
        """The values to try for an atom: its domain, and whatever the part equates it with. None if too many."""
        named = [b for c in subterms(part, _is_leaf) for a, b in _sides(c) if a is atom and not _atoms(b)]
        own = table(named if equal is None else [equal], point.stay(), judge)[0]
        domain: Domain | None = atom.domain if isinstance(atom, Var) else None
        domain = atom.sort if isinstance(atom.sort, Categories) else domain
        if equal is not None:
            return np.unique(own)
        if isinstance(domain, Categories):
            return np.union1d(np.arange(domain.size), own)
        if len(atom.levels) > 1 or (domain and (domain.real or domain.size > _ASSIGNMENTS)):
            return None
        grid = np.r_[domain.at(np.arange(domain.size)), domain.special] if domain else own
        return np.union1d(np.r_[grid, own], self.members.seen(atom, judge))

    def _is_alone(self, part: Term, atoms: tuple[Term, ...], point: Frame, target: Index, judge: Valuation) -> bool:
        """Whether the target shows one assignment only, and a search finds no second."""
        shown = table(atoms, point.step(self.members.points.take(target)), judge)
        if len(distinct_rows(shown)[0]) > 1:
            return False
        values = zip(atoms, shown[0].tolist(), strict=True)
        again = build.conjunction(
            Compare("=", atom, Const(decode(code, atom.sort), atom.sort)) for atom, code in values
        )
        return finder(self.space, build.conjunction([part, build.negation(again)]), None, judge).find(point) is None

    def _text(self, frame: Frame) -> str:
        return world_text(self.space.world(frame.points.codes[0]))


def _is_old(term: Term) -> bool:
    return isinstance(term, Old) or term.leaves_point


def _is_leaf(term: Term) -> bool:
    return isinstance(term, Old | _ATOMS)


def _atoms(term: Term) -> tuple[Term, ...]:
    """The features, classifiers and columns that a term reads outside `old`."""
    return tuple(part for part in subterms(term, _is_leaf) if isinstance(part, _ATOMS))


def _sides(term: Term) -> list[tuple[Term, Term]]:
    """An equation's sides, both ways round."""
    is_equation = isinstance(term, Compare) and term.relation == "="
    return [(term.children[0], term.children[1]), (term.children[1], term.children[0])] if is_equation else []


def _independent(conjuncts: tuple[Term, ...]) -> list[Term]:
    """The conjuncts, joined where they share an atom."""
    groups: list[tuple[set[Term], list[int]]] = []
    for number, conjunct in enumerate(conjuncts):
        atoms = set(_atoms(conjunct))
        touched = [group for group in groups if group[0] & atoms]
        groups = [group for group in groups if not group[0] & atoms]
        groups.append((atoms.union(*(g[0] for g in touched)), [*(n for g in touched for n in g[1]), number]))
    return [build.conjunction(conjuncts[n] for n in sorted(numbers)) for atoms, numbers in groups if atoms]
