"""Variable elimination over a circuit's tables, for all its rows at once."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Array, Mask
from cfcheck.formula.domains import BOOL
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Term
from cfcheck.formula.values import Numbers, Values
from cfcheck.runtime import clock
from cfcheck.runtime.errors import TooLarge
from cfcheck.weigh.arithmetic import Arithmetic, Exact, Floating, OutOfRange, Possibility
from cfcheck.weigh.circuit import Circuit
from cfcheck.weigh.merging import merged
from cfcheck.weigh.plan import plan
from cfcheck.weigh.tables import ROWS, Link, Scope, Table, Tabulator, require_room, spread

# Up to this many multiplications, exact numbers cost little more than floats.
_EXACT_WORK = 20_000
# A step holds its two operands, its result and one temporary.
_BYTES_PER_ENTRY = 4 * 8


@dataclass(frozen=True, eq=False)
class Joint:
    """`values[k]` lists what output k can be. `weights` runs over their combinations, and within each over rows."""

    values: list[Values]
    weights: Numbers


def joint(circuit: Circuit, outputs: Sequence[Term], exact: bool, *, relative: bool = False) -> Joint:
    """The weight of each combination of the outputs' values: exact if asked for or cheap, otherwise estimated.

    With `relative`, only the ratios of the weights are right.
    """
    problem = _Sum(circuit, outputs)
    if not exact and problem.plan.work + problem.plan.largest > _EXACT_WORK:
        try:
            return Joint(problem.values, ops.numbers(problem.run(Floating(relative))))
        except OutOfRange:
            pass
    return Joint(problem.values, ops.numbers(problem.run(Exact())))


def weight(circuit: Circuit, exact: bool) -> Numbers:
    """The total weight at each row."""
    try:
        return joint(circuit, [], exact).weights
    except TooLarge:
        return ops.numbers(ops.concatenate([weight(half, exact) for half in _halves(circuit)]))


def chance(circuit: Circuit, formula: Term, exact: bool) -> Numbers:
    """The formula's share of the weight at each row, which must have some."""
    try:
        found = joint(circuit, [formula], exact, relative=True)
    except TooLarge:
        return ops.numbers(ops.concatenate([chance(half, formula, exact) for half in _halves(circuit)]))
    holds = (ops.codes(found.values[0]) == 1).repeat(circuit.rows)
    row = np.arange(len(holds)) % circuit.rows
    yes, no = (found.weights.take(i).totals(row[i], circuit.rows) for i in map(np.flatnonzero, (holds, ~holds)))
    share = ops.combine("/", yes, ops.combine("+", yes, no))
    # A certainty stays exact, so that comparing it with 1 needs no second run.
    return ops.numbers(ops.choose(ops.compare("=", no, np.zeros(circuit.rows)), np.ones(circuit.rows), share))


def possible(circuit: Circuit) -> Mask:
    """The rows at which some setting has weight."""
    try:
        return np.asarray(_Sum(circuit, []).run(Possibility()), dtype=np.bool_)
    except TooLarge:
        return np.concatenate([possible(half) for half in _halves(circuit)])


def _halves(circuit: Circuit) -> list[Circuit]:
    """Called while `TooLarge` is being handled, which a single row passes on."""
    if circuit.rows == 1:
        raise
    return [circuit.take(rows) for rows in np.array_split(np.arange(circuit.rows), min(circuit.rows, 4))]


@dataclass(frozen=True, eq=False)
class _Factor:
    scope: Scope
    entries: Array
    bound: float


class _Sum:
    """A circuit's tables, with a plan that fits in memory."""

    def __init__(self, circuit: Circuit, outputs: Sequence[Term]) -> None:
        circuit = merged(circuit, outputs)
        tables = Tabulator(circuit)
        self._sizes = tables.sizes
        self._weights = [
            (Table((axis,), np.arange(len(values.codes)), values.codes), values.weights)
            for axis, values in circuit.inputs.items()
        ]
        for factor in circuit.factors:
            for part in build.conjuncts(factor):
                table = tables.factor(part)
                self._weights.append((table, _as_weights(table.values, part.sort == BOOL)))
        results = [tables.table(output) for output in outputs]
        self.values = [table.values for table in results]
        self._kept = [tables.axis(table) for table in results]
        self._links = self._with_private_axes(tables.links)
        gone = {axis for _, private in self._links for axis in private}
        scopes = [table.scope for table, _ in self._weights if gone.isdisjoint(table.scope)]
        scopes += [
            (*(a for a in link.scope if a not in gone), link.axis) for link, _ in self._links if link.axis not in gone
        ]
        self.plan = plan(scopes, self._sizes, self._kept)
        require_room(max([self.plan.largest, *map(self._entries, scopes)]), _BYTES_PER_ENTRY)

    def _with_private_axes(self, links: list[Link]) -> list[tuple[Link, set[int]]]:
        """Each link with the axes that it alone reads and that are independent of the rest. These are summed
        out as the link is made, so that a sum of two inputs costs their pairs and not also its own values."""
        uses = Counter(axis for link in links for axis in link.scope)
        tied = {ROWS}.union(*(t.scope for t, _ in self._weights if len(set(t.scope) - {ROWS}) > 1))
        paired = []
        for link in links:
            private = {axis for axis in link.scope if uses[axis] == 1 and axis not in tied}
            if set(link.scope) - private - {ROWS}:
                tied.add(link.axis)
            paired.append((link, private))
        return paired

    def run(self, numbers: Arithmetic) -> Values:
        factors = []
        for table, weights in self._weights:
            entries, bound = numbers.lift(weights)
            factors.append(_Factor(table.scope, np.asarray(entries[table.states], dtype=entries.dtype), bound))
        one = _Factor((), *numbers.lift(Rationals.full(1, 1)))
        one = _Factor((), one.entries.reshape(()), one.bound)

        waiting: dict[int, list[_Factor]] = defaultdict(list)
        private = {axis for _, axes in self._links for axis in axes}
        rank = {axis: place for place, axis in enumerate([*private, *self.plan.order, *self._kept, ROWS])}

        def file(factor: _Factor) -> None:
            """With its axes in the order of their elimination, a factor waits for the first."""
            order = sorted(range(len(factor.scope)), key=lambda place: rank[factor.scope[place]])
            scope = tuple(factor.scope[place] for place in order)
            first = scope[0] if scope and scope[0] not in self._kept else ROWS
            waiting[first].append(_Factor(scope, factor.entries.transpose(order), factor.bound))

        def multiply(left: _Factor, right: _Factor, summed: bool = False) -> _Factor:
            clock.check()
            scope = tuple(sorted({*left.scope, *right.scope}, key=rank.__getitem__))
            require_room(self._entries(scope[summed:]), _BYTES_PER_ENTRY)
            arrays = [spread(factor.entries, factor.scope, scope) for factor in (left, right)]
            (a, b), bound = numbers.prepare(arrays, [left.bound, right.bound], self._sizes[scope[0]] if summed else 1)
            return _Factor(scope[summed:], numbers.product(a, b, summed), bound)

        def product(parts: list[_Factor]) -> _Factor:
            result = parts[0] if parts else one
            for part in parts[1:]:
                result = multiply(result, part)
            return result

        for factor in factors:
            file(factor)
        for link, axes in self._links:
            weights_of_private = product([factor for axis in axes for factor in waiting.pop(axis)])
            file(self._linked(link, axes, weights_of_private, numbers))
        for axis in self.plan.order:
            *others, largest = sorted(waiting.pop(axis), key=lambda factor: factor.entries.size)
            others = others or [_Factor((axis,), one.entries.repeat(self._sizes[axis]), one.bound)]
            done = multiply(product(others), largest, summed=True)
            waiting[done.scope[0] if done.scope and done.scope[0] not in self._kept else ROWS].append(done)
        result, scope = product(waiting[ROWS]), (*self._kept, ROWS)
        shape = [self._sizes[axis] for axis in scope]
        return numbers.finish(np.broadcast_to(spread(result.entries, result.scope, scope), shape).flatten())

    def _linked(self, link: Link, private: set[int], weights: _Factor, numbers: Arithmetic) -> _Factor:
        """The link as a factor, with its private axes summed out under their weights."""
        whole = tuple(sorted({*link.scope, *weights.scope}))
        left = tuple(axis for axis in whole if axis not in private)
        size = self._entries(left)
        require_room(max(self._entries(whole), size * self._sizes[link.axis]), _BYTES_PER_ENTRY)
        places = np.arange(size).reshape([self._sizes[axis] for axis in left])
        positions = spread(link.states, link.scope, whole) * size + spread(places, left, whole)
        ordered = weights.entries.transpose(np.argsort(weights.scope))
        arrays = [spread(ordered, tuple(sorted(weights.scope)), whole)]
        (entries,), bound = numbers.prepare(arrays, [weights.bound], self._entries(tuple(private)))
        flat = np.broadcast_to(entries, positions.shape).ravel()
        totals = numbers.scatter(positions.ravel(), flat, size * self._sizes[link.axis])
        return _Factor((link.axis, *left), totals.reshape(-1, *places.shape), bound)

    def _entries(self, scope: Scope) -> int:
        return math.prod([self._sizes[axis] for axis in scope])


def _as_weights(values: Values, formula: bool) -> Rationals:
    """A formula as 0 or 1, and a number as its size, where `missing` is 0."""
    if formula:
        return Rationals.whole(ops.codes(values) == 1)
    sizes = ops.numbers(ops.choose(ops.is_missing(values), np.zeros(len(values)), values)).__abs__()
    assert isinstance(sizes, Rationals)
    return sizes
