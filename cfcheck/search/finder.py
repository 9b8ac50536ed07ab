"""The front of the searches: narrow a goal to what it reads, choose an engine, and replay its answers."""

from __future__ import annotations

import contextlib
import importlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TypeVar

import numpy as np

from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, same
from cfcheck.formula.domains import NUMBER, decimal
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rewrite import fault, simplify, subterms
from cfcheck.formula.terms import FALSE, TRUE, Compare, Const, Keep, Old, Term, Trait, Var, number
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import items
from cfcheck.model.space import Block, Space, require_listable
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, TooLarge, Undecided
from cfcheck.search import binding
from cfcheck.search.cost import Cost, Metric, Norm
from cfcheck.search.protocol import Bounds, Optimum, Problem, Search

Answer = TypeVar("Answer")

# Tried in this order, with the grid first when there are few candidates. Tests narrow the list.
ENGINES = ["members", "additive", "boxes", "milp", "smt", "grid", "outward"]
FEW = 2**16
FEW_WITH_A_MODEL = 64
_KEPT = 512
_TIES_SECONDS = 5


def finder(space: Space, goal: Term, cost: Cost | None, judge: Valuation, mover: Term | None = None) -> Finder:
    """The finder for this goal, which keeps its engines from one origin and one query to the next.

    Only a literal `= missing` in `mover`, by default the goal, lets a feature move to `missing`.
    """
    return _remembered(judge, (space, goal, cost, mover), lambda: Finder(space, goal, cost, judge, mover or goal))


def _remembered(judge: Valuation, key: tuple[object, ...], make: Callable[[], Answer]) -> Answer:
    """A cache in which the least recently used entry goes first."""
    kept = judge.prepared.setdefault(Finder, {})
    answer: Answer = kept.pop(key, None) or make()
    kept[key] = answer
    if len(kept) > _KEPT:
        del kept[next(iter(kept))]
    return answer


class Finder:
    """Worlds that satisfy a goal. An origin is a frame of one point, to which the goal's `old` refers."""

    def __init__(self, space: Space, goal: Term, cost: Cost | None, judge: Valuation, mover: Term) -> None:
        self.space, self.goal, self.cost, self.judge = space, goal, cost, judge
        parts = build.conjuncts(goal)
        self.pinned = frozenset[int]().union(*(part.reads for part in parts if isinstance(part, Keep)))
        rest = build.conjunction(part for part in parts if not isinstance(part, Keep))

        read = judge.depends_on(rest) | (cost.term.reads if isinstance(cost, Metric) else frozenset())
        unpinned = [f.index for f in space.features if f.index not in self.pinned]
        free = frozenset(index for index in unpinned if _moves_freely(cost, index))
        constrained = frozenset[int]().union(*(constraint.reads for constraint in space.constraints))
        read, self._constraints = space.linked(read | (free & constrained))
        self.movable = read - self.pinned
        # Features that nothing reads, but whose change may cost nothing more: they multiply the ties.
        self.loose = free - read
        # Origins that agree on these features, and on the `old` parts that are bound, have the same answers.
        self.telling = read.union(*rest.levels[1:2], *(cost.term.levels[1:2] if isinstance(cost, Metric) else ()))

        self._rest = binding.change_olds(rest, binding.pushed_in)
        self.binds = binding.needs_binding(self._rest)
        self._missable = missable(mover)
        self._bounds = Bounds.freeing(self.movable, len(space.features))
        self._replayed = build.conjunction([self._constraints, goal])
        self._tests_origin = rest.has(Trait.PARTIAL) or not (isinstance(cost, Norm) and all(cost.weights))

    def find(self, origin: Frame, bounds: Bounds | None = None) -> Floats | None:
        """Any world within the bounds that satisfies the goal."""
        row = origin.points.codes[0]
        within = self._within(bounds)
        world = self._engines(origin, within).ask(lambda search: search.find(row, within), within)
        return None if world is None else self.replay(origin, world[None, :], within)[0]

    def prober(self, origin: Frame) -> Callable[[Bounds], Floats | None]:
        """`find` for many questions from one origin. The caller frees only `movable` features, and replays answers."""
        row, engines = origin.points.codes[0], self._engines(origin, self._bounds)
        return lambda bounds: engines.ask(lambda search: search.find(row, bounds), bounds)

    def any_world(self) -> Floats | None:
        """A world of `all` that satisfies the goal, which has no `old`."""
        goal = build.conjunction([*self.space.constraints, self.goal])
        return finder(self.space, goal, None, self.judge, TRUE).find(Frame(Points(self.space.corner[None, :])))

    def closest(self, origin: Frame, bounds: Bounds | None = None, within: Fraction | None = None) -> Closest | None:
        """The closest such worlds, up to the distance `within`. An origin that satisfies the goal is the only one."""
        assert self.cost is not None
        row = origin.points.codes[0]
        narrowed = self._within(bounds)
        if within is not None and within < 0:
            return None
        if self._tests_origin and self.judge.truth(self.goal, origin.stay())[0]:
            return Closest(self, origin, bounds, Optimum(Fraction(0), row, lambda: iter([Block(row, {})])), True)
        return self.cheapest(origin, bounds, None if within is None else self.cost.budget(within), narrowed)

    def cheapest(
        self, origin: Frame, bounds: Bounds | None, budget: Fraction | None, narrowed: Bounds | None = None
    ) -> Closest | None:
        """The cheapest such worlds, with no special place for the origin."""
        row = origin.points.codes[0]
        within = narrowed or self._within(bounds)
        optimum = self._engines(origin, within).ask(lambda search: search.cheapest(row, within, budget), within)
        return None if optimum is None else Closest(self, origin, bounds, optimum, False)

    def replay(self, origin: Frame, rows: Floats, bounds: Bounds | None = None) -> Floats:
        """The rows, once the plain evaluator has confirmed that they satisfy the goal as it was written."""
        frame = origin.step(Points(rows), np.zeros(len(rows), dtype=np.intp))
        confirmed = self.judge.truth(self._replayed, frame).all()
        if bounds is not None:
            inside = (bounds.low <= rows) & (rows <= bounds.high) | np.isnan(rows) & bounds.movable
            confirmed = confirmed and (inside | same(rows, origin.points.codes)).all()
        if not confirmed:
            raise AssertionError("a search returned a world that does not satisfy its goal")
        return rows

    def replayed_cost(self, origin: Frame, world: Floats) -> Fraction:
        """The cost of a world that satisfies the goal."""
        assert self.cost is not None
        frame = origin.step(Points(self.replay(origin, world[None, :])), np.zeros(1, dtype=np.intp))
        cost: Fraction = items(self.judge.values(self.cost.term, frame), NUMBER)[0]
        return cost

    def _within(self, bounds: Bounds | None) -> Bounds:
        return self._bounds if bounds is None else self._bounds.meet(bounds)

    @cached_property
    def _unfolded(self) -> Term:
        return self.judge.unfold(self._rest)

    def _engines(self, origin: Frame, bounds: Bounds) -> _Engines:
        goal = self._rest
        if goal.has(Trait.MODAL) and not self._missable and self.space.on_grid(origin.points.codes)[0]:
            goal = self._unfolded if self.space.size(self.movable) > FEW else goal
        if self.binds:
            goal = binding.bound(goal, origin, self.judge)
        engines = self._engines_for(goal, self.cost)
        if engines.fault is not FALSE:
            row = origin.points.codes[0]
            try:
                faulty = self._engines_for(engines.fault, None).ask(lambda search: search.find(row, bounds), bounds)
            except Undecided as error:
                error.partial = None  # What was proved about the faults says nothing about the goal.
                raise
            if faulty is not None:
                engines.raise_fault(row, faulty)
        return engines

    def _engines_for(self, goal: Term, cost: Cost | None) -> _Engines:
        def make() -> _Engines:
            whole = simplify(build.conjunction([self._constraints, goal]))
            return _Engines(Problem(self.space.features, whole, cost, self.judge, self._missable))

        return _remembered(self.judge, (self.space, self._constraints, goal, cost, self._missable), make)


class _Engines:
    """The engines for one problem, each prepared when it is first needed."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._prepared: dict[str, Search | None] = {}
        self._log_sizes = np.log([float(feature.domain.size) for feature in problem.features])
        self._few = math.log(FEW_WITH_A_MODEL if problem.goal.has(Trait.TRAINED) else FEW) + 1e-9

    @cached_property
    def fault(self) -> Term:
        """Where the goal or a metric is an error. Engines never meet such a world, since it is sought first."""
        goal, cost = self.problem.goal, self.problem.cost
        if not isinstance(cost, Metric):
            return fault(goal)
        negative = build.negation(Compare(">=", cost.term, number(0)))
        return build.disjunction(
            [fault(goal), build.conjunction([goal, build.disjunction([fault(cost.term), negative])])]
        )

    def raise_fault(self, origin: Floats, world: Floats) -> None:
        frame = self.problem.frame(origin, world[None, :])
        self.problem.judge.truth(self.problem.goal, frame)
        assert self.problem.cost is not None
        self.problem.judge.values(self.problem.cost.term, frame)
        raise InputError("a metric must not be negative or missing")

    def ask(self, question: Callable[[Search], Answer], bounds: Bounds) -> Answer:
        clock.check()
        refusal = None
        for name in ["grid", *ENGINES] if self._has_few(bounds) else ENGINES:
            try:
                if name not in self._prepared:
                    self._prepared[name] = importlib.import_module(f"cfcheck.search.{name}").prepare(self.problem)
                if search := self._prepared[name]:
                    return question(search)
            except TooLarge as error:
                self._prepared.setdefault(name, None)
                refusal = error
        raise refusal or TooLarge("no search can take this goal")

    def _has_few(self, bounds: Bounds) -> bool:
        # Once the box search is prepared, it beats the grid even on a handful of candidates.
        if self._prepared.get("boxes"):
            return False
        return self.problem.goal in (TRUE, FALSE) or bool(self._log_sizes @ bounds.movable <= self._few)


@dataclass(frozen=True, eq=False)
class Closest:
    """The closest worlds. There may be far too many to list, so they are counted and listed on request."""

    finder: Finder
    origin: Frame
    bounds: Bounds | None
    optimum: Optimum
    is_origin: bool

    @property
    def cost(self) -> Fraction:
        return self.optimum.cost

    def replayed(self) -> Floats:
        """One of them."""
        return self._replay(self.optimum.world[None, :])[0]  # type: ignore[no-any-return]

    def blocks(self) -> Iterator[Block]:
        loose = {} if self.is_origin else {index: self._free_values(index) for index in self.finder.loose}
        for block in self.optimum.ties():
            clock.check()
            yield Block(block.base, block.choices | loose) if loose else block

    def worlds_on_what_is_read(self) -> Floats:
        """All of them in the declared order, but with the loose features left as they are."""
        return _in_order([block.rows() for block in self.optimum.ties()])

    def count(self) -> int:
        return sum(block.size for block in self.blocks())

    def first(self, most: int) -> tuple[Floats, int]:
        """The first worlds in the declared order, and how many there are in all."""
        blocks = list(self.blocks())
        return self._first_of(blocks, most), sum(block.size for block in blocks)

    def some(self, most: int, among: int) -> tuple[Floats, int | None]:
        """The same, but content with `among` blocks, or those found in a few seconds, and then without a count."""
        blocks: list[Block] = []
        with contextlib.suppress(Undecided), clock.TimeLimit(_TIES_SECONDS):
            for block in self.blocks():
                blocks.append(block)
                if len(blocks) > among:
                    break
            else:
                return self._first_of(blocks, most), sum(block.size for block in blocks)
        with clock.overtime(1):
            return self._first_of(blocks or [Block(self.optimum.world, {})], most), None

    def _first_of(self, blocks: list[Block], most: int) -> Floats:
        return self._replay(_in_order([block.rows(0, most) for block in blocks])[:most])

    def rows(self, most: float = math.inf, among: float = math.inf) -> Floats | None:
        """All of them, or None if there are more than `most`, or more than `among` blocks."""
        parts: list[Floats] = []
        count = 0
        for block in self.blocks():
            count += block.size
            if count > most or len(parts) >= among:
                return None
            require_listable(count, len(block.base))
            parts.append(block.rows())
        return self._replay(_in_order(parts))

    def _replay(self, rows: Floats) -> Floats:
        if self.is_origin:
            return rows
        cost, origin = self.finder.cost, self.origin.points.codes[0]
        if isinstance(cost, Norm) and any(cost.between(origin, row) != self.cost for row in rows[:10]):
            raise AssertionError("a search returned a world that does not have the cost it claimed")
        return self.finder.replay(self.origin, rows)

    def _free_values(self, index: int) -> Floats:
        """The values that a feature which nothing reads can take at no further cost."""
        cost, domain = self.finder.cost, self.finder.space.features[index].domain
        own = float(self.origin.points.codes[0, index])
        bounds = (-math.inf, math.inf) if self.bounds is None else (self.bounds.low[index], self.bounds.high[index])
        positions = domain.between(float(bounds[0]), float(bounds[1]))
        if isinstance(cost, Norm) and cost.weights[index]:
            rate = cost.rates[index]
            if rate is not None and own == own:
                near = domain.around(decimal(own), self.cost / rate)
                positions = range(max(positions.start, near.start), min(positions.stop, near.stop))
            elif cost.weights[index] > self.cost:
                positions = range(0)
        require_listable(len(positions), 1)
        return np.union1d(domain.at(np.arange(positions.start, positions.stop)), [own])


def _in_order(parts: list[Floats]) -> Floats:
    if len(parts) == 1:
        return parts[0]
    rows = np.concatenate(parts)
    return rows[np.lexsort(rows.T[::-1])]


def _moves_freely(cost: Cost | None, index: int) -> bool:
    if isinstance(cost, Norm):
        return cost.power == math.inf or not cost.weights[index]
    return cost is not None


def missable(goal: Term) -> frozenset[int]:
    """The features that a literal `= missing` lets move to that value."""
    found = set()
    for part in subterms(goal, lambda term: term.leaves_point or isinstance(term, Old)):
        match part:
            case Compare("=", Var(index), Const(None)) | Compare("=", Const(None), Var(index)):
                found.add(index)
    return frozenset(found)
