"""`all`: every possible world. The measure weighs those on the steps, and the others have no weight."""

from __future__ import annotations

import contextlib
import copy
import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import cached_property, partial
from itertools import takewhile

import numpy as np

from cfcheck.evaluate import abstraction
from cfcheck.evaluate.judge import Judge
from cfcheck.evaluate.unfolding import unfold
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats, Index, distinct_rows
from cfcheck.formula.domains import extras, is_possible, ordinary, possible
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.rewrite import reaching, zero_divisor
from cfcheck.formula.terms import FALSE, TRUE, Alone, Compare, Had, Modal, Not, Old, Term, Trait, Whenever, Would
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import Numbers
from cfcheck.model.groups import Population, Sample, first_true
from cfcheck.model.space import every_value
from cfcheck.runtime import clock, trace, tuning
from cfcheck.runtime.errors import Declined, InputError, OutOfTime, Undecided
from cfcheck.search.finder import finder


class Everything(Population):
    """`hints` are real rows. `unweighted` says why, if so, a uniform probability is not to be assumed."""

    description = "every possible input"

    def __init__(self, evaluator: Judge, hints: Sequence[Floats], unweighted: InputError | None) -> None:
        self.evaluator, self.space = evaluator, evaluator.space
        self._hints = hints
        self._unweighted = unweighted
        self._fixed: dict[int, float] = {}

    def require_weights(self) -> None:
        if self._unweighted:
            raise InputError.of(self._unweighted.diagnostics)

    @cached_property
    def steps(self) -> Everything:
        """Only the worlds that have weight."""
        if self.space.steps is self.space:
            return self
        narrow = Everything(self.evaluator, self._hints, self._unweighted)
        narrow.space = self.space.steps
        return narrow

    @cached_property
    def unhinted(self) -> Everything:
        bare = copy.copy(self)
        bare._rows = self._rows[:0]
        return bare

    def hints(self, condition: Term, judge: Valuation) -> Points:
        """The rows of data that are tried first, of those that meet the condition."""
        return _meeting(self._rows, build.conjunction([*self.space.constraints, condition]), judge)

    def needs_searches(self, formula: Term) -> bool:
        """Whether reading the formula at one world takes a search."""
        return self._unfolded(formula).has(Trait.MODAL)

    def narrowed(self, condition: Term) -> Population:
        narrow = copy.copy(self)
        # `not x` is also true where x is missing.
        parts = [p for p in build.conjuncts(condition) if not (isinstance(p, Not) and p.reads & self.space.wider)]
        assigned = filter(None, map(build.assignment, parts))
        narrow._fixed = {f.index: code for f, code in assigned if is_possible(f.domain, code)}
        return narrow

    def size(self, features: frozenset[int] | None) -> int:
        return self.space.size_with_extras(self._support(features) - self._fixed.keys())

    def lists_all(self, features: frozenset[int] | None) -> bool:
        return not self.space.real or self.space.real.isdisjoint(self._support(features) - self._fixed.keys())

    def sample(self, features: frozenset[int] | None, judge: Valuation) -> Sample:
        support = self._support(features)
        others = frozenset(range(len(self.space.features))) - support
        base = self._some_world.copy()
        base[list(self._fixed)] = list(self._fixed.values())
        rows = every_value([self.space.features[i] for i in sorted(support - self._fixed.keys())], base).rows()
        frame = Frame(Points(rows))
        if self.space.constraints:
            frame = frame.take(np.flatnonzero(judge.truth(build.conjunction(self.space.constraints), frame)))
        weights = self.weights(frame.points, judge) or Rationals.full(len(frame), 1)
        for feature in [self.space.features[index] for index in support & self.space.wider]:
            codes = frame.points.codes[:, feature.index]
            weights *= Rationals.whole(feature.domain.holds(codes) & ordinary(feature.domain, codes))
        stands_for = None
        with contextlib.suppress(Declined):
            stands_for = self._count([], others, judge)
        return Sample(frame.points, weights, stands_for)

    def strays(self, rows: Points, formula: Term) -> Index:
        """The rows that have values which the declarations leave out: one of each kind that the formula tells apart."""
        read = sorted(self._support(self.evaluator.depends_on(formula)))
        is_stray = np.zeros(len(rows), dtype=np.bool_)
        for index in read:
            is_stray |= ~possible(self.space.features[index].domain, rows.codes[:, index])
        found = np.flatnonzero(is_stray)
        return np.sort(found[distinct_rows(rows.codes[found][:, read])[0]]) if len(found) else found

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
            with trace.aside():
                world = abstraction.satisfying(faulty, self.space, self.evaluator)
            if world is not None:
                judge.truth(formula, Frame(Points(world[None, :])))
        required = build.required(formula)
        for part in required:
            if (members := judge.members_of(part)) is not None:
                return first_true(formula, Points(members[self.space.has(members)]), judge)
        plain = build.conjunction([*self.space.constraints, *takewhile(lambda p: not p.has(Trait.MODAL), required)])
        promising = partial(_meeting, condition=plain, judge=judge)
        hints, needs_searches = promising(self._rows), self.needs_searches(formula)
        tried = tuning.HINTS_WITH_ARROWS if needs_searches else tuning.HINTS
        # A proof about all the worlds may be within reach where one about a single row is not.
        with contextlib.suppress(Declined):
            if (found := first_true(formula, hints.take(slice(tried)), judge)) is not None:
                return found

        def guessed(batches: Iterable[Points], seconds: float) -> Points | None:
            with contextlib.suppress(Undecided), clock.TimeLimit(seconds):
                return next((found for batch in batches if (found := first_true(formula, batch, judge))), None)
            return None

        def guess() -> Floats | None:
            worlds = Points.concatenate([hints.take(slice(tried, None)), promising(self._scattered(0))])
            found = guessed([worlds], min(clock.remaining() / 4, tuning.GUESSING_SECONDS))
            return None if found is None else np.array(found.codes[0])

        if formula.has(Trait.TRAINED) and needs_searches:
            # Such a proof is quick or else unlikely, and a search at one world costs little beside it.
            with contextlib.suppress(OutOfTime), clock.TimeLimit(min(clock.remaining() / 4, tuning.PROVING_SECONDS)):
                return self._satisfying(formula, guess)
            batches = (promising(self._scattered(seed)) for seed in range(tuning.GUESSED_BATCHES))
            if (found := guessed(batches, clock.remaining() * tuning.GUESSING_SHARE)) is not None:
                return found
        return self._satisfying(formula, guess)

    def _satisfying(self, formula: Term, guess: Callable[[], Floats | None]) -> Points | None:
        world = None
        if self._unfolded(formula) is not self.steps._unfolded(formula):
            # More arrows are plain on the steps, so a world is easier to find there.
            with contextlib.suppress(Declined):
                world = abstraction.satisfying(formula, self.space.steps, self.evaluator, guess)
        if world is None:
            world = abstraction.satisfying(formula, self.space, self.evaluator, guess)
        return None if world is None else Points(world[None, :])

    def weight(self, formula: Term, judge: Valuation) -> Numbers:
        factors = [self.steps.plain(formula), *([self.space.measure] if self.space.measure else [])]
        return Rationals.of([self._total(factors, frozenset(range(len(self.space.features))), judge)])

    def count(self, formula: Term, judge: Valuation) -> int:
        """At how many worlds the formula is true."""
        everything = frozenset(range(len(self.space.features)))
        if judge.depends_on(formula) & self.space.wider:
            raise Declined("the worlds that are off the steps cannot be counted")
        return self._count([self.plain(Alone(formula))], everything, judge)

    def _count(self, factors: list[Term], features: frozenset[int], judge: Valuation) -> int:
        """How many assignments to these features make the factors true. Those read only features with just steps."""
        tied = frozenset[int]().union(*(constraint.reads for constraint in self.space.constraints))
        if features & (self.space.real | (self.space.wider & tied)):
            raise Declined("the worlds that are off the steps cannot be counted")
        domains = [self.space.features[index].domain for index in features & self.space.wider]
        sizes = [d.size + sum(not d.contains(code) for code in extras(d)) for d in domains]
        return math.prod(sizes) * int(self._total(factors, features - self.space.wider, judge))

    def _unfolded(self, formula: Term) -> Term:
        return unfold(formula, self.evaluator, self.space.wider)

    def _total(self, factors: list[Term], features: frozenset[int], judge: Valuation) -> Fraction:
        constraints = [constraint for constraint in self.space.steps.constraints if constraint.reads & features]
        if not constraints and all(factor is TRUE for factor in factors):
            return Fraction(self.space.size(features))
        from cfcheck.weigh.total import total

        return total([*constraints, *factors], [self.space.features[index] for index in sorted(features)], judge)

    def plain(self, formula: Term) -> Term:
        """The formula inside `P` without arrows, which is possible where no draw leaves its truth to chance."""
        judge = self.evaluator
        if isinstance(formula, Had):
            # Inside P it is an error to have no counterpart, so this declines unless every world has one.
            self.plain(Would(formula.antecedent, TRUE, formula.closeness))
            formula = Had(formula.antecedent, self.plain(formula.consequent), formula.closeness)
        elif isinstance(formula, Would):
            # Any other closeness than a distance may ask more of an antecedent inside P, and remember it afterwards.
            assigns = all(map(build.assignment, build.conjuncts(formula.antecedent)))
            is_simple = assigns and not formula.consequent.has(Trait.MODAL)
            if not judge.closeness(formula.closeness).minimises_cost and not is_simple:
                raise Declined("this probability needs more worlds than can be listed")
            formula = Would(formula.antecedent, self.plain(formula.consequent), formula.closeness)
            against = self._unfolded(Would(formula.antecedent, Not(formula.consequent), formula.closeness))
            either_way = Compare("=", self._unfolded(formula), against)
            # An inner arrow that reads where the outer one left from cannot be tested at one world alone.
            if either_way.has(Trait.MODAL) or len(either_way.levels) > 1 or self.find(either_way, judge) is not None:
                raise Declined("this probability needs the counterparts of more worlds than can be listed")
        elif not isinstance(formula, Modal | Old) and formula.has(Trait.MODAL):
            return formula.map(self.plain)
        plain = self._unfolded(formula)
        if plain.has(Trait.MODAL | Trait.ROW):
            raise Declined("this probability needs more worlds than can be listed")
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

    def _scattered(self, seed: int) -> Floats:
        """Seeded random assignments. One of them may be a witness, and they are never a proof."""
        random = np.random.default_rng(seed)
        rows = self.space.scattered(random, tuning.HINTS)
        for feature in self.space.features:
            for code in extras(feature.domain):
                rows[random.random(tuning.HINTS) < 1 / 16, feature.index] = code
        return rows

    def _support(self, features: frozenset[int] | None) -> frozenset[int]:
        if features is None:
            return frozenset(range(len(self.space.features)))
        return self.space.linked(features | (self.space.measure.reads if self.space.measure else frozenset()))[0]

    @cached_property
    def _some_world(self) -> Floats:
        for space in (self.space.steps, self.space):
            with trace.aside():
                world = finder(space, TRUE, None, self.evaluator).any_world() if space.constraints else space.corner
            if world is not None:
                return world
        raise InputError("no world satisfies the constraints")

    @cached_property
    def _rows(self) -> Floats:
        rows = np.concatenate(
            [np.empty((0, len(self.space.features))), *(rows[: tuning.HINTS] for rows in self._hints)]
        )
        return rows[self.space.has(rows)]


def _meeting(rows: Floats, condition: Term, judge: Valuation) -> Points:
    return Points(rows[judge.truth(condition, Frame(Points(rows)))] if len(rows) else rows)
