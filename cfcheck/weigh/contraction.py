"""A circuit as a product of tables, and the summing out of their axes one by one."""

from __future__ import annotations

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Array
from cfcheck.formula.domains import BOOL
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Term
from cfcheck.formula.values import Numbers, Values
from cfcheck.runtime import clock, tuning
from cfcheck.weigh import effort
from cfcheck.weigh.arithmetic import Arithmetic, Exact, Floating, OutOfRange, Possibility
from cfcheck.weigh.circuit import Circuit
from cfcheck.weigh.merging import merged
from cfcheck.weigh.ordering import plan
from cfcheck.weigh.tables import ROWS, Link, Scope, Table, Tabulator, require_room, spread

# A step holds its two operands, its result and one temporary.
_BYTES_PER_ENTRY = 4 * 8


class Sum:
    """A circuit's tables, with a plan that fits in memory. The outputs' axes and the rows are not summed out."""

    def __init__(self, circuit: Circuit, outputs: Sequence[Term], lenient: bool = False) -> None:
        self.circuit = circuit = merged(circuit, outputs)
        effort.require(worlds=sum(map(len, circuit.inputs.values())))
        tables = Tabulator(circuit, lenient)
        self.sizes = tables.sizes
        self.weights = [
            (Table((axis,), np.arange(len(values)), values.codes), values.weights)
            for axis, values in circuit.inputs.items()
        ]
        for part in (part for factor in circuit.factors for part in build.conjuncts(factor)):
            table = tables.factor(part)
            self.weights.append((table, _as_weights(table.values, part.sort == BOOL)))
        results = [tables.table(output) for output in outputs]
        self.values = [table.values for table in results]
        self.kept = [tables.axis(table) for table in results]
        self.links = self._with_private_axes(tables.links)
        self.private = {axis for _, axes in self.links for axis in axes}
        scopes = [table.scope for table, _ in self.weights if self.private.isdisjoint(table.scope)]
        scopes += [
            (*(axis for axis in link.scope if axis not in self.private), link.axis)
            for link, _ in self.links
            if link.axis not in self.private
        ]
        self.plan = plan(scopes, self.sizes, self.kept)
        require_room(max([self.plan.largest, *map(self.entries, scopes)]), _BYTES_PER_ENTRY)
        effort.require(products=self.plan.work)

    def entries(self, axes: Iterable[int]) -> int:
        return math.prod([self.sizes[axis] for axis in axes])

    def run(self, numbers: Arithmetic) -> Values:
        return numbers.finish(_Run(self, numbers).result())

    def weighed(self, exact: bool, relative: bool = False) -> Numbers:
        """Exact if that is asked for or cheap, and otherwise estimated."""
        if not exact and self.plan.work + self.plan.largest > tuning.EXACT_WORK:
            with contextlib.suppress(OutOfRange):
                return ops.numbers(self.run(Floating(relative)))
        return ops.numbers(self.run(Exact()))

    def setting(self) -> dict[int, float] | None:
        """For one row, a code for each input such that the weight is above 0. This keeps all the run's tables."""
        run = _Run(self, Possibility(), remember=True)
        if not run.result().any():
            return None
        at = {ROWS: 0}
        for axis, factors in reversed(run.buckets):
            fitting = [factor.entries.T[tuple(at[other] for other in factor.scope[:0:-1])] for factor in factors]
            at[axis] = int(np.logical_and.reduce(fitting).argmax())
        for (link, private), weights in zip(reversed(self.links), reversed(run.private_weights), strict=True):
            axes = tuple(sorted(private))
            states = link.states[tuple(slice(None) if axis in private else at[axis] for axis in link.scope)]
            fits = (states == at[link.axis]) & weights.over((*axes, ROWS))[..., 0]
            at |= zip(axes, map(int, np.unravel_index(fits.argmax(), fits.shape)), strict=True) if axes else ()
        return {index: float(values.codes[at[index]]) for index, values in self.circuit.inputs.items()}

    def _with_private_axes(self, links: list[Link]) -> list[tuple[Link, set[int]]]:
        """Each link with the axes that it alone reads and that are independent of the rest. These are summed
        out as the link is made, so that a sum of two inputs costs their pairs and not also its own values."""
        uses = Counter(axis for link in links for axis in link.scope)
        tied = {ROWS}.union(*(table.scope for table, _ in self.weights if len(set(table.scope) - {ROWS}) > 1))
        paired = []
        for link in links:
            private = {axis for axis in link.scope if uses[axis] == 1 and axis not in tied}
            if set(link.scope) - private - {ROWS}:
                tied.add(link.axis)
            paired.append((link, private))
        return paired


@dataclass(frozen=True, eq=False)
class _Factor:
    scope: Scope
    entries: Array
    bound: float

    def over(self, axes: Scope) -> Array:
        """A view that broadcasts over these axes, which include the factor's own."""
        order = sorted(range(len(self.scope)), key=lambda place: axes.index(self.scope[place]))
        return spread(self.entries.transpose(order), tuple(self.scope[place] for place in order), axes)


class _Run:
    """Every factor has its axes in the order of their elimination, and waits in the bucket of the first."""

    def __init__(self, problem: Sum, numbers: Arithmetic, remember: bool = False) -> None:
        self._sum, self._numbers, self._remember = problem, numbers, remember
        self._waiting: dict[int, list[_Factor]] = defaultdict(list)
        order = [*problem.private, *problem.plan.order, *problem.kept, ROWS]
        self._rank = {axis: place for place, axis in enumerate(order)}
        entries, bound = numbers.lift(Rationals.full(1, 1))
        self._one = _Factor((), entries.reshape(()), bound)
        self.buckets: list[tuple[int, list[_Factor]]] = []
        self.private_weights: list[_Factor] = []

    def result(self) -> Array:
        problem = self._sum
        for table, weights in problem.weights:
            entries, bound = self._numbers.lift(weights)
            self._file(_Factor(table.scope, np.asarray(entries[table.states], dtype=entries.dtype), bound))
        for link, private in problem.links:
            of_private = self._product([factor for axis in private for factor in self._waiting.pop(axis)])
            self.private_weights += [of_private] if self._remember else []
            self._file(self._linked(link, private, of_private))
        for axis in problem.plan.order:
            *others, largest = bucket = sorted(self._waiting.pop(axis), key=lambda factor: factor.entries.size)
            self.buckets += [(axis, bucket)] if self._remember else []
            others = others or [_Factor((axis,), self._one.entries.repeat(problem.sizes[axis]), self._one.bound)]
            self._file(self._multiply(self._product(others), largest, summed=True))
        scope = (*problem.kept, ROWS)
        result = self._product(self._waiting[ROWS]).over(scope)
        return np.broadcast_to(result, [problem.sizes[axis] for axis in scope]).flatten()

    def _file(self, factor: _Factor) -> None:
        scope = self._ordered(factor.scope)
        first = scope[0] if scope and scope[0] not in self._sum.kept else ROWS
        self._waiting[first].append(
            factor if scope == factor.scope else _Factor(scope, factor.over(scope), factor.bound)
        )

    def _ordered(self, axes: Iterable[int]) -> Scope:
        return tuple(sorted(axes, key=self._rank.__getitem__))

    def _product(self, factors: list[_Factor]) -> _Factor:
        return reduce(self._multiply, factors) if factors else self._one

    def _multiply(self, left: _Factor, right: _Factor, summed: bool = False) -> _Factor:
        clock.check()
        scope = self._ordered({*left.scope, *right.scope})
        require_room(self._sum.entries(scope[summed:]), _BYTES_PER_ENTRY)
        arrays = [spread(factor.entries, factor.scope, scope) for factor in (left, right)]
        (a, b), bound = self._numbers.prepare(arrays, [left.bound, right.bound], self._sum.entries(scope[:summed]))
        return _Factor(scope[summed:], self._numbers.product(a, b, summed), bound)

    def _linked(self, link: Link, private: set[int], weights: _Factor) -> _Factor:
        """The link as a factor, with its private axes summed out under their weights."""
        sizes, whole = self._sum.sizes, tuple(sorted({*link.scope, *weights.scope}))
        left = tuple(axis for axis in whole if axis not in private)
        size = self._sum.entries(left)
        require_room(max(self._sum.entries(whole), size * sizes[link.axis]), _BYTES_PER_ENTRY)
        places = np.arange(size).reshape([sizes[axis] for axis in left])
        positions = spread(link.states, link.scope, whole) * size + spread(places, left, whole)
        (entries,), bound = self._numbers.prepare([weights.over(whole)], [weights.bound], self._sum.entries(private))
        flat = np.broadcast_to(entries, positions.shape).ravel()
        totals = self._numbers.scatter(positions.ravel(), flat, size * sizes[link.axis])
        return _Factor((link.axis, *left), totals.reshape(-1, *places.shape), bound)


def _as_weights(values: Values, formula: bool) -> Rationals:
    """A formula as 0 or 1, and a number as its size, where `missing` is 0."""
    if formula:
        return Rationals.whole(ops.codes(values) == 1)
    sizes = ops.numbers(ops.choose(ops.is_missing(values), np.zeros(len(values)), values)).__abs__()
    assert isinstance(sizes, Rationals)
    return sizes
