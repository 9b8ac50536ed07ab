"""Turns a circuit's terms into small tables.

A term whose variables have few joint values is read whole. A larger one is split at its operands, and an
operand with fewer values than entries becomes an axis of its own, tied to its entries by a `Link`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Array, Index
from cfcheck.formula.domains import BOOL, Grid
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import And, Math, Or, Score, Term, Var
from cfcheck.formula.values import Values
from cfcheck.model.space import spoken
from cfcheck.runtime import clock, limits, tuning
from cfcheck.runtime.errors import TooLarge
from cfcheck.weigh import effort
from cfcheck.weigh.circuit import Circuit
from cfcheck.weigh.reading import distinct, read, variables

# Axes are numbered, and every array has them in rising order. The rows come last, to be contiguous.
ROWS = 2**62
Scope = tuple[int, ...]

_BYTES_PER_ENTRY = 64


@dataclass(frozen=True, eq=False)
class Table:
    """A term's value at a position on the axes of `scope` is `values[states[position]]`."""

    scope: Scope
    states: Index
    values: Values


@dataclass(frozen=True, eq=False)
class Link:
    """The position on `axis` is `states[position]`, for a position on the axes of `scope`."""

    axis: int
    scope: Scope
    states: Index


def spread(array: Array, scope: Scope, onto: Scope) -> Array:
    """A view that broadcasts over the axes `onto`, which include those of `scope` in the same order."""
    lengths = dict(zip(scope, array.shape, strict=True))
    return array.reshape([lengths.get(axis, 1) for axis in onto])


def require_room(entries: int, bytes_each: int) -> None:
    if entries * bytes_each > limits.WORKING_BYTES:
        room = f"{limits.WORKING_BYTES / 2**30:g} GiB"
        raise TooLarge(f"an exact sum needs a table of {spoken(entries)} entries, past the memory limit of {room}")


class Tabulator:
    """Input i lies on axis i. `links` grows as tables are made."""

    def __init__(self, circuit: Circuit, lenient: bool = False) -> None:
        self._read = partial(read, lenient=lenient)
        self.sizes = {index: len(values.codes) for index, values in circuit.inputs.items()} | {ROWS: circuit.rows}
        self.links: list[Link] = []
        self._next_axis = max(circuit.inputs, default=-1) + 1
        self._tables: dict[Term, Table] = {}
        self._cuts: dict[Table, Table] = {}
        self._variables = {i: self._on_axis(i, values.codes) for i, values in circuit.inputs.items()}
        for index, column in circuit.given.items():
            self._variables[index] = _compact((ROWS,), (circuit.rows,), column)
        for index, (_, term) in circuit.gates.items():
            self._variables[index] = self._cut(self.table(term))

    def table(self, term: Term) -> Table:
        if isinstance(term, Var):
            return self._variables[term.index]
        if term not in self._tables:
            clock.check()
            parts = [self._variables[index] for index in term.reads]
            if self._entries(parts) <= tuning.TABLE_READ_WHOLE:
                self._tables[term] = self._apply(term, {v: self._variables[v.index] for v in variables(term)})
            else:
                self._tables[term] = self._split(term)
        return self._tables[term]

    def factor(self, term: Term) -> Table:
        """The table of a factor. A large one is cut, which lets its link sum out the axes that it alone reads."""
        table = self.table(term)
        return self._cut(table) if self._entries([table]) > tuning.TABLE_READ_WHOLE else table

    def axis(self, table: Table) -> int:
        """A new axis whose positions are those of the table's values."""
        return self._link(table.scope, table.states, len(table.values))

    def _split(self, term: Term) -> Table:
        if isinstance(term, And | Or | Math) and len(term.terms) > 2:
            # Two operands at a time, so that partial results which agree are merged.
            left, right = (Var(i, "", BOOL if term.sort == BOOL else ANY_NUMBER) for i in (-1, -2))
            pair = Math(term.operation, (left, right)) if isinstance(term, Math) else type(term)((left, right))
            result = self.table(term.terms[0])
            for operand in term.terms[1:]:
                result = self._combine(pair, {left: result, right: self.table(operand)})
            return result
        operands = term.prediction.inputs if isinstance(term, Score) else term.children
        return self._combine(term, {operand: self.table(operand) for operand in operands if operand.reads})

    def _combine(self, term: Term, operands: Mapping[Term, Table]) -> Table:
        entries = self._entries(operands.values())
        axes = len({axis for table in operands.values() for axis in table.scope})
        # A few axes that one term joins are neighbours in any plan, and cutting would only add to them.
        joined = axes <= tuning.TABLE_AXES and entries * self.sizes[ROWS] <= tuning.TABLE_READ_WHOLE**2
        if len(operands) > 1 and entries > tuning.TABLE_READ_WHOLE and not joined:
            operands = {operand: self._cut(table) for operand, table in operands.items()}
        return self._apply(term, operands)

    def _apply(self, term: Term, operands: Mapping[Term, Table]) -> Table:
        scope = tuple(sorted({axis for table in operands.values() for axis in table.scope}))
        shape = tuple(self.sizes[axis] for axis in scope)
        entries, combinations = math.prod(shape), math.prod(len(table.values) for table in operands.values())
        require_room(entries, _BYTES_PER_ENTRY + 8 * len(operands))
        exact = any(isinstance(table.values, Rationals) for table in operands.values())
        effort.require(floats=entries / 16, fractions=min(entries, combinations) / (1 if exact else 16))
        states = {operand: spread(table.states, table.scope, scope) for operand, table in operands.items()}
        if combinations >= entries:
            columns = {o: ops.take(t.values, np.broadcast_to(states[o], shape).ravel()) for o, t in operands.items()}
            return _compact(scope, shape, self._read(term, columns, entries))
        position, stride, columns = np.zeros((), dtype=np.intp), 1, {}
        for operand, table in sorted(operands.items(), key=lambda pair: pair[1].states.size):
            columns[operand] = ops.take(table.values, np.arange(combinations) // stride % len(table.values))
            position = position + states[operand] * stride
            stride *= len(table.values)
        values, kind = distinct(self._read(term, columns, combinations))
        return Table(scope, kind[position], values) if len(values) > 1 else _constant(values)

    def _cut(self, table: Table) -> Table:
        """The same values on one new axis, if that is shorter than the table."""
        if table not in self._cuts:
            cut, entries = table, self._entries([table])
            if ROWS in table.scope and len(table.values) > 2 and entries > 2:
                ranks, states = _ranked_by_row(table.states.reshape(entries, -1))
                if len(states) < entries:
                    axis = self._link(table.scope, ranks.reshape(table.states.shape), len(states))
                    cut = Table((axis, ROWS), states, table.values)
            elif len(table.values) < entries:
                cut = self._on_axis(self.axis(table), table.values)
            self._cuts[table] = cut
        return self._cuts[table]

    def _link(self, scope: Scope, states: Index, size: int) -> int:
        axis, self._next_axis = self._next_axis, self._next_axis + 1
        self.sizes[axis] = size
        self.links.append(Link(axis, scope, states))
        return axis

    def _entries(self, tables: Iterable[Table]) -> int:
        """The length per row of a table that joins these."""
        return math.prod(self.sizes[axis] for axis in {a for table in tables for a in table.scope} - {ROWS})

    @staticmethod
    def _on_axis(axis: int, values: Values) -> Table:
        return Table((axis,), np.arange(len(values)), values) if len(values) > 1 else _constant(values)


ANY_NUMBER = Grid.counting(1)


def _constant(value: Values) -> Table:
    return Table((), np.zeros((), dtype=np.intp), value)


def _compact(scope: Scope, shape: tuple[int, ...], entries: Values) -> Table:
    values, kind = distinct(entries)
    return Table(scope, kind.reshape(shape), values) if len(values) > 1 else _constant(values)


def _ranked_by_row(states: Index) -> tuple[Index, Index]:
    """Each entry's rank among the distinct states of its column, and the state of each rank."""
    order = np.argsort(states, axis=0)
    rising = np.take_along_axis(states, order, axis=0)
    rank = np.cumsum(np.sign(np.diff(rising, axis=0, prepend=rising[:1])), axis=0)
    ranks = np.empty_like(rank)
    np.put_along_axis(ranks, order, rank, axis=0)
    by_rank = rising[:1].repeat(int(rank[-1].max()) + 1, axis=0)
    np.put_along_axis(by_rank, rank, rising, axis=0)
    return ranks, by_rank
