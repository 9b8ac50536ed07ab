"""Lists the values that a circuit's outputs can take together, without listing the settings of its inputs.

The gates are computed in order on a list of partial settings. An input joins the list when it is first read,
a factor thins the list as early as it can, and entries that differ only in what is no longer needed merge.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats, Index, distinct_rows
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Term, Var
from cfcheck.formula.values import Values
from cfcheck.model.space import require_listable, spoken
from cfcheck.runtime import clock
from cfcheck.runtime.errors import TooLarge
from cfcheck.weigh.circuit import Circuit
from cfcheck.weigh.merging import merged
from cfcheck.weigh.reading import read, variables


@dataclass(frozen=True, eq=False)
class Listing:
    """Entry i belongs to row `rows[i]`, in rising order. `codes` has a column per output.

    `example[k][i]` is the code of input k in one of the settings that give entry i, if examples were asked for.
    """

    rows: Index
    codes: Floats
    weights: Rationals
    example: dict[int, Floats]


def listing(circuit: Circuit, outputs: Sequence[Term], most: int | None = None, *, examples: bool = False) -> Listing:
    """Every combination with its weight, or `TooLarge` past `most` entries. The factors must be formulas."""
    circuit = merged(circuit, outputs)
    steps = list(_steps(circuit))
    uses = Counter(index for term in [*outputs, *(term for _, term in steps)] for index in term.reads)
    partial = _Partial(circuit, most, examples)
    for gate, term in steps:
        clock.check()
        values = ops.codes(partial.read(term))
        if gate is None:
            partial.keep(np.flatnonzero(values == 1))
        else:
            partial.columns[gate] = values
        uses.subtract(term.reads)
        partial.forget([index for index in term.reads if not uses[index]])
    return partial.finished(outputs)


def at_setting(circuit: Circuit, chosen: Mapping[int, float], outputs: Sequence[Term]) -> Floats:
    """The outputs' codes where the inputs have these, and any others their first. The factors must hold there."""
    circuit = circuit.pruned(outputs)
    inputs = {i: values.only(chosen[i]) if i in chosen else values.first for i, values in circuit.inputs.items()}
    (codes,) = listing(replace(circuit, inputs=inputs), outputs).codes
    return np.asarray(codes)


def _steps(circuit: Circuit) -> Iterator[tuple[int | None, Term]]:
    """Each gate with its index, and each factor with None: after its gates, or else before its inputs' first use."""
    place = {index: position for position, index in enumerate(circuit.gates)}
    after: dict[int, list[Term]] = defaultdict(list)
    on_input: dict[int, list[Term]] = defaultdict(list)
    for factor in circuit.factors:
        if gates := factor.reads & place.keys():
            after[max(gates, key=place.__getitem__)].append(factor)
        elif inputs := factor.reads & circuit.inputs.keys():
            for index in inputs:
                on_input[index].append(factor)
        else:
            yield None, factor
    done: set[Term] = set()

    def narrowing(inputs: list[int]) -> Iterator[tuple[None, Term]]:
        for index in inputs:
            for factor in on_input.pop(index, []):
                if factor not in done:
                    done.add(factor)
                    inputs += factor.reads
                    yield None, factor

    for index, (_, term) in circuit.gates.items():
        yield from narrowing(list(term.reads))
        yield index, term
        for factor in after[index]:
            yield from narrowing(list(factor.reads))
            yield None, factor
    yield from narrowing(list(on_input))


class _Partial:
    """The list so far, with a column for each input or gate that is still needed."""

    def __init__(self, circuit: Circuit, most: int | None, examples: bool) -> None:
        self._circuit, self._most, self._examples = circuit, most, examples
        self._example: dict[int, Floats] = {}
        self.rows = np.arange(circuit.rows)
        self.columns: dict[int, Floats] = {}
        self._weights = Rationals.full(circuit.rows, 1)
        self._merged_length = circuit.rows

    def read(self, term: Term) -> Values:
        self._draw(term)
        columns: dict[Term, Values] = {variable: self._column(variable) for variable in variables(term)}
        return read(term, columns, len(self.rows))

    def keep(self, index: Index) -> None:
        self.rows, self._weights = self.rows[index], self._weights.take(index)
        self.columns = {variable: column[index] for variable, column in self.columns.items()}
        self._example = {variable: column[index] for variable, column in self._example.items()}

    def forget(self, spent: list[int]) -> None:
        dropped = [self.columns.pop(index) for index in spent if index in self.columns]
        if dropped and len(self.rows) > self._merged_length and np.diff(self.rows).min() == 0:
            self._merge()

    def finished(self, outputs: Sequence[Term]) -> Listing:
        for output in outputs:
            self._draw(output)
        require_listable(len(self.rows), len(outputs))
        self.columns = dict(enumerate([ops.codes(self.read(output)) for output in outputs]))
        if (np.diff(self.rows) == 0).any():
            self._merge()
        codes = np.column_stack([np.empty((len(self.rows), 0)), *self.columns.values()])
        return Listing(self.rows, codes, self._weights, self._example)

    def _column(self, variable: Var) -> Values:
        if variable.index in self.columns:
            return self.columns[variable.index]
        return ops.take(self._circuit.given[variable.index], self.rows)

    def _draw(self, term: Term) -> None:
        for index in sorted(i for i in term.reads if i in self._circuit.inputs and i not in self.columns):
            values, before = self._circuit.inputs[index], len(self.rows)
            if self._most is not None and before * len(values) > self._most:
                raise TooLarge(f"this needs a list of more than {spoken(self._most)} worlds")
            # An entry also holds an exact weight, and is copied while it is sorted.
            require_listable(before * len(values), len(self.columns) + len(self._example) + 16)
            entry, position = np.divmod(np.arange(before * len(values)), len(values))
            self.keep(entry)
            self.columns[index] = values.codes[position]
            if self._examples:
                self._example[index] = self.columns[index]
            self._weights = self._weights * values.weights.take(position)

    def _merge(self) -> None:
        first, kind = distinct_rows(np.column_stack([self.rows, *self.columns.values()]))
        totals = self._weights.totals(kind, len(first))
        self.keep(first)
        self._weights, self._merged_length = totals, len(first)
