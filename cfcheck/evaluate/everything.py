"""`all`: every possible world, weighted by the measure."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from itertools import takewhile

import numpy as np

from cfcheck.evaluate import relaxation
from cfcheck.evaluate.evaluator import Evaluator
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.rewrite import reaching, zero_divisor
from cfcheck.formula.terms import FALSE, TRUE, Alone, Compare, Modal, Not, Old, Term, Trait, Whenever, Would
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import Numbers
from cfcheck.model.groups import Population, Sample, stretches
from cfcheck.model.space import every_value
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, TooLarge, Undecided
from cfcheck.search.finder import finder

# Rows of data are tried before any search: as many as this for a plain formula, and a few for one with arrows.
_HINTS = 2048
_COSTLY_HINTS = 32
_GUESSING_SECONDS = 15


class Everything(Population):
    """`hints` are real rows. `unweighted` says why, if so, a uniform probability is not to be assumed."""

    description = "every possible input"

    def __init__(self, evaluator: Evaluator, hints: Sequence[Floats], unweighted: InputError | None) -> None:
        self.evaluator, self.space = evaluator, evaluator.space
        self._hints = hints
        self._unweighted = unweighted
        self._fixed: dict[int, float] = {}

    def require_weights(self) -> None:
        if self._unweighted:
            raise InputError.of(self._unweighted.diagnostics)

    def narrowed(self, condition: Term) -> Population:
        narrow = copy.copy(self)
        assigned = filter(None, (build.assignment(part) for part in build.conjuncts(condition)))
        narrow._fixed = {f.index: code for f, code in assigned if f.domain.contains(code)}
        return narrow

    def size(self, features: frozenset[int] | None) -> int:
        return self.space.size(self._telling(features) - self._fixed.keys())

    def sample(self, features: frozenset[int] | None, judge: Valuation) -> Sample:
        telling = self._telling(features)
        others = frozenset(range(len(self.space.features))) - telling
        base = self._some_world.copy()
        base[list(self._fixed)] = list(self._fixed.values())
        rows = every_value([self.space.features[i] for i in sorted(telling - self._fixed.keys())], base).rows()
        frame = Frame(Points(rows))
        if self.space.constraints:
            frame = frame.take(np.flatnonzero(judge.truth(build.conjunction(self.space.constraints), frame)))
        weights = self.weights(frame.points, judge) or Rationals.full(len(frame), 1)
        stands_for = None
        with contextlib.suppress(TooLarge):
            stands_for = int(self._total([], others, judge))
        return Sample(frame.points, weights, stands_for)

    def weights(self, points: Points, judge: Valuation) -> Rationals | None:
        """The measure at any points. Outside `all` it may be missing or negative, which counts as 0."""
        if self.space.measure is None:
            return None
        measured = ops.numbers(judge.values(self.space.measure, Frame(points)))
        weights = ops.choose(
            ops.compare(">", measured, np.zeros(len(points))), measured, Rationals.full(len(points), 0)
        )
        assert isinstance(weights, Rationals)
        return weights

    def find(self, formula: Term, judge: Valuation) -> Points | None:
        # An error at any world is the query's error, and the evaluator raises it at the world that is found.
        if formula.has(Trait.PARTIAL) and (faulty := self._faulty(formula)) is not FALSE:
            world = relaxation.satisfying(faulty, self.evaluator)
            if world is not None:
                judge.truth(formula, Frame(Points(world[None, :])))
        required = build.required(formula)
        for part in required:
            if (members := judge.members_of(part)) is not None:
                return _first_true(formula, Points(members[self.space.on_grid(members)]), judge)
        plain = build.conjunction([*self.space.constraints, *takewhile(lambda p: not p.has(Trait.MODAL), required)])

        def promising(rows: Floats) -> Points:
            return Points(rows[judge.truth(plain, Frame(Points(rows)))] if len(rows) else rows)

        hints = promising(self._rows)
        tried = _COSTLY_HINTS if judge.unfold(formula).has(Trait.MODAL) else _HINTS
        if (found := _first_true(formula, hints.take(slice(tried)), judge)) is not None:
            return found

        def guess() -> Floats | None:
            with contextlib.suppress(Undecided), clock.TimeLimit(min(clock.remaining() / 4, _GUESSING_SECONDS)):
                worlds = Points.concatenate([hints.take(slice(tried, None)), promising(self._scattered())])
                if (guessed := _first_true(formula, worlds, judge)) is not None:
                    return np.array(guessed.codes[0])
            return None

        world = relaxation.satisfying(formula, self.evaluator, guess)
        return None if world is None else Points(world[None, :])

    def weight(self, formula: Term, judge: Valuation) -> Numbers:
        factors = [self._plain(formula), *([self.space.measure] if self.space.measure else [])]
        return Rationals.of([self._total(factors, frozenset(range(len(self.space.features))), judge)])

    def count(self, formula: Term, judge: Valuation) -> int:
        """At how many worlds the formula is true."""
        return int(self._total([self._plain(Alone(formula))], frozenset(range(len(self.space.features))), judge))

    def _total(self, factors: list[Term], features: frozenset[int], judge: Valuation) -> Fraction:
        constraints = [constraint for constraint in self.space.constraints if constraint.reads & features]
        if not constraints and all(factor is TRUE for factor in factors):
            return Fraction(self.space.size(features))
        from cfcheck.weigh.total import total

        return total([*constraints, *factors], [self.space.features[index] for index in sorted(features)], judge)

    def _plain(self, formula: Term) -> Term:
        """The formula inside `P` without arrows, which is possible where no draw leaves its truth to chance."""
        judge = self.evaluator
        if isinstance(formula, Would):
            # A closeness without a distance may ask more of an antecedent inside P, and remember it afterwards.
            assigns = all(map(build.assignment, build.conjuncts(formula.antecedent)))
            if judge.closeness(formula.closeness).cost is None and (formula.consequent.has(Trait.MODAL) or not assigns):
                raise TooLarge("this probability needs more worlds than can be listed")
            formula = Would(formula.antecedent, self._plain(formula.consequent), formula.closeness)
            against = judge.unfold(Would(formula.antecedent, Not(formula.consequent), formula.closeness))
            either_way = Compare("=", judge.unfold(formula), against)
            # An inner arrow that reads where the outer one left from cannot be tested at one world alone.
            if either_way.has(Trait.MODAL) or len(either_way.levels) > 1 or self.find(either_way, judge) is not None:
                raise TooLarge("this probability needs the counterparts of more worlds than can be listed")
        elif not isinstance(formula, Modal | Old) and formula.has(Trait.MODAL):
            return formula.map(self._plain)
        plain = judge.unfold(formula)
        if plain.has(Trait.MODAL | Trait.ROW):
            raise TooLarge("this probability needs more worlds than can be listed")
        return plain

    def _faulty(self, formula: Term) -> Term:
        """True, or an error, exactly where reading the formula divides by zero."""

        def at(part: Term) -> Term | None:
            if not isinstance(part, Modal | Old):
                return zero_divisor(part, self._faulty)
            inner = [self._faulty(child) for child in part.children]
            if all(case is FALSE for case in inner):
                return FALSE
            if isinstance(part, Would | Whenever):
                free = part.free if isinstance(part, Whenever) else frozenset(range(len(self.space.features)))
                reached = type(part)(part.antecedent, build.negation(inner[1]), part.parts[2])
                return build.disjunction([Not(Whenever(inner[0], FALSE, free)), Not(reached)])
            return type(part)(inner[0]) if isinstance(part, Old | Alone) else Not(Compare("=", part, part))

        return reaching(formula, at, Trait.PARTIAL)

    def _scattered(self) -> Floats:
        """Seeded random assignments. One of them may be a witness, and they are never a proof."""
        random = np.random.default_rng(0)
        return np.column_stack([f.domain.at(random.integers(f.domain.size, size=_HINTS)) for f in self.space.features])

    def _telling(self, features: frozenset[int] | None) -> frozenset[int]:
        if features is None:
            return frozenset(range(len(self.space.features)))
        return self.space.linked(features | (self.space.measure.reads if self.space.measure else frozenset()))[0]

    @cached_property
    def _some_world(self) -> Floats:
        world = (
            finder(self.space, TRUE, None, self.evaluator).any_world() if self.space.constraints else self.space.corner
        )
        if world is None:
            raise InputError("no world satisfies the constraints")
        return world

    @cached_property
    def _rows(self) -> Floats:
        rows = np.concatenate([np.empty((0, len(self.space.features))), *(rows[:_HINTS] for rows in self._hints)])
        return rows[self.space.on_grid(rows)]


def _first_true(formula: Term, points: Points, judge: Valuation) -> Points | None:
    for part in stretches(len(points), 32):
        if len(found := np.flatnonzero(judge.truth(formula, Frame(points.take(part))))):
            return points.take(found[:1] + part.start)
    return None
