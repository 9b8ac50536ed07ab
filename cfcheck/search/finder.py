"""The front of the searches: narrow a goal to what it reads, choose an engine, and replay its answers."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, Mask, same
from cfcheck.formula.domains import NUMBER
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rewrite import simplify
from cfcheck.formula.terms import TRUE, Keep, Term, Trait
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import items
from cfcheck.model.space import Block, Space, require_listable
from cfcheck.runtime import clock, trace, tuning
from cfcheck.runtime.errors import InputError, Undecided
from cfcheck.search import between, binding
from cfcheck.search.cost import Cost
from cfcheck.search.dispatch import Engines
from cfcheck.search.extras import Extras, with_special
from cfcheck.search.moves import overlap
from cfcheck.search.protocol import Bounds, Optimum, Problem


class Over(IntEnum):
    """The values that a feature may move to, besides any missing or special value that the goal names."""

    STEPS = auto()
    ORDINARY = auto()  # the steps, and the numbers between those of a real feature
    POSSIBLE = auto()  # those, and the missing and special values of its domain


def finder(
    space: Space, goal: Term, cost: Cost | None, judge: Valuation, mover: Term | None = None, over: Over = Over.ORDINARY
) -> Finder:
    """The finder for this goal, which keeps its engines from one origin and one query to the next.

    `mover`, by default the goal, is where missing and special values are named.
    """
    key = space, goal, cost, mover, over
    return judge.remembered(Finder, key, lambda: Finder(space, goal, cost, judge, mover or goal, over))


class Finder:
    """Worlds that satisfy a goal. An origin is a frame of one point, to which the goal's `old` refers."""

    def __init__(self, space: Space, goal: Term, cost: Cost | None, judge: Valuation, mover: Term, over: Over) -> None:
        self.space, self.goal, self.cost, self.judge, self._mover = space, goal, cost, judge, mover
        parts = build.conjuncts(goal)
        self.pinned = frozenset[int]().union(*(part.reads for part in parts if isinstance(part, Keep)))
        rest = build.conjunction(part for part in parts if not isinstance(part, Keep))

        self._priced, *priced_olds = cost.levels if cost else [frozenset[int]()]
        read = judge.depends_on(rest) | self._priced
        unpinned = [f.index for f in space.features if f.index not in self.pinned]
        free = frozenset(index for index in unpinned if cost and cost.moves_freely(index))
        constrained = frozenset[int]().union(*(constraint.reads for constraint in space.constraints))
        read, self._constraints = space.linked(read | (free & constrained))
        self.movable = read - self.pinned
        # Features that nothing reads, but whose change may cost nothing more: they multiply the ties.
        self.loose = free - read
        # Origins that agree on these features, and on the `old` parts that are bound, have the same answers.
        self.support = read.union(*rest.levels[1:2], *priced_olds[:1])

        self._rest = binding.change_olds(rest, binding.pushed_in)
        self.binds = binding.needs_binding(self._rest)
        named = Extras.named_in(mover)
        self._extras = named.with_possible(space.features[i] for i in self.movable) if over is Over.POSSIBLE else named
        self._with_extras = sorted(self._extras.missing | {index for index, _ in self._extras.special})
        self._names_missing = not named.missing <= space.missable
        self._special = frozenset(index for index in self.movable if space.features[index].domain.special)
        self._real = frozenset() if over is Over.STEPS else space.real & self.movable
        self._bounds = Bounds.freeing(self.movable, len(space.features))
        self._replayed = build.conjunction([self._constraints, goal])
        self._tests_origin = rest.has(Trait.PARTIAL) or not (cost and cost.separates)

    def find(self, origin: Frame, bounds: Bounds | None = None) -> Floats | None:
        """Any world within the bounds that satisfies the goal."""
        row = origin.points.codes[0]
        within = self._within(bounds)
        world = self._engines(origin, within).find(row, within)
        return None if world is None else self.replay(origin, world[None, :], within)[0]

    def prober(self, origin: Frame) -> Callable[[Bounds], Floats | None]:
        """`find` for many questions from one origin. The caller frees only `movable` features, and replays answers."""
        row, engines = origin.points.codes[0], self._engines(origin, self._bounds)
        return lambda bounds: (self._engines(origin, bounds) if self._confined(bounds) else engines).find(row, bounds)

    def any_world(self) -> Floats | None:
        """A possible world that satisfies the goal, which has no `old`."""
        goal = build.conjunction([*self.space.constraints, self.goal])
        search = finder(self.space, goal, None, self.judge, TRUE, Over.POSSIBLE)
        origin = Frame(Points(self.space.corner[None, :]))
        return None if (world := search.find(origin)) is None else search.rounded(origin, world)

    def rounded(self, origin: Frame, world: Floats) -> Floats:
        """For a world that was found, one that is easier to read."""

        def holds(rows: Floats) -> Mask:
            try:
                return self._holds(origin, rows)
            except InputError:
                return np.zeros(len(rows), dtype=np.bool_)

        features = [self.space.features[index] for index in sorted(self._real)]
        return between.rounded(world, origin.points.codes[0], features, holds)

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
        """The cheapest such worlds, with no special place for the origin.

        They lie on the steps if any world does, and otherwise on the coarsest finer steps that hold one.
        """
        row = origin.points.codes[0]
        within = narrowed or self._within(bounds)
        engines = self._engines(origin, within, on_steps=True)
        if (optimum := engines.cheapest(row, within, budget)) is not None:
            return Closest(self, origin, bounds, optimum, False)
        if (
            not engines.leaves_steps(within)
            or (world := self._engines(origin, within).find(row, within, budget)) is None
        ):
            return None
        search = self
        while search.cost and (finer := between.refined(search.space, search.cost, self._real)):
            search = finder(finer[0], self.goal, finer[1], self.judge, self._mover, Over.STEPS)
            if closest := search.cheapest(origin, bounds, budget):
                return closest
        optimum = Optimum(self.replayed_cost(origin, world), world, lambda: iter([Block(world, {})]))
        return Closest(self, origin, bounds, optimum, False)

    def replay(self, origin: Frame, rows: Floats, bounds: Bounds | None = None) -> Floats:
        """The rows, once the plain evaluator has confirmed that they satisfy the goal as it was written."""
        confirmed = self._holds(origin, rows).all()
        if bounds is not None:
            inside = (bounds.low <= rows) & (rows <= bounds.high) | np.isnan(rows) & bounds.movable
            confirmed = confirmed and (inside | same(rows, origin.points.codes)).all()
        if not confirmed:
            raise AssertionError("a search returned a world that does not satisfy its goal")
        return rows

    def replayed_cost(self, origin: Frame, world: Floats) -> Fraction:
        """The cost of a world that satisfies the goal."""
        assert self.cost is not None
        frame = origin.step(Points(self.replay(origin, world[None, :])))
        cost: Fraction = items(self.judge.values(self.cost.term, frame), NUMBER)[0]
        return cost

    def _holds(self, origin: Frame, rows: Floats) -> Mask:
        return self.judge.truth(self._replayed, origin.step(Points(rows)))

    def _confined(self, bounds: Bounds) -> frozenset[int]:
        """The features that the bounds keep to an interval, which holds no missing or special value."""
        low, high = bounds.low, bounds.high
        return frozenset(i for i in self._with_extras if low[i] <= high[i] and high[i] - low[i] < math.inf)

    def _within(self, bounds: Bounds | None) -> Bounds:
        return self._bounds if bounds is None else self._bounds.meet(bounds)

    @cached_property
    def _unfolded(self) -> Term:
        return self.judge.unfold(self._rest)

    def _engines(self, origin: Frame, bounds: Bounds, *, on_steps: bool = False) -> Engines:
        """The engines for this origin, once it is sure that the goal is no error within the bounds."""
        goal, row = self._rest, origin.points.codes[0]
        if goal.has(Trait.MODAL) and not self._names_missing and self.space.has(origin.points.codes)[0]:
            goal = (
                self._unfolded if self._real or self.space.size(self.movable) > tuning.GRID or trace.allowed() else goal
            )
        if self.binds:
            goal = binding.bound(goal, origin, self.judge)
        extras = self._extras.without(confined) if (confined := self._confined(bounds)) else self._extras
        engines = self._engines_for(goal, self.cost and self.cost.seen_from(row), extras)
        engines.require_no_fault(row, bounds, on_steps=on_steps)
        return engines

    def _engines_for(self, goal: Term, cost: Cost | None, extras: Extras) -> Engines:
        def make() -> Engines:
            whole = simplify(build.conjunction([self._constraints, goal]))
            real = self._real & (self.judge.depends_on(whole) | self._priced)

            def problem(real: frozenset[int]) -> Problem:
                plain = Problem(self.space.features, whole, cost, self.judge, extras.missing, real)
                return with_special(plain, self._special, extras.special)

            return Engines(problem(frozenset()), partial(problem, real) if real else None)

        key = self.space, self._constraints, goal, cost, extras, self._real, self._special
        return self.judge.remembered(Engines, key, make)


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
        with contextlib.suppress(Undecided), clock.TimeLimit(tuning.TIES_SECONDS):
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
        if cost and any(cost.between(origin, row) not in (None, self.cost) for row in rows[:10]):
            raise AssertionError("a search returned a world that does not have the cost it claimed")
        return self.finder.replay(self.origin, rows)

    def _free_values(self, index: int) -> Floats:
        """The values that a feature which nothing reads can take at no further cost."""
        cost, feature = self.finder.cost, self.finder.space.features[index]
        domain, own = feature.domain, float(self.origin.points.codes[0, index])
        assert cost is not None
        positions = cost.affordable(feature, own, self.cost)
        if self.bounds is not None:
            positions = overlap(
                positions, domain.between(float(self.bounds.low[index]), float(self.bounds.high[index]))
            )
        require_listable(len(positions), 1)
        codes = domain.at(np.arange(positions.start, positions.stop))
        return np.union1d(codes[~np.isin(codes, domain.special)], [own])


def _in_order(parts: list[Floats]) -> Floats:
    if len(parts) == 1:
        return parts[0]
    rows = np.concatenate(parts)
    return rows[np.lexsort(rows.T[::-1])]
