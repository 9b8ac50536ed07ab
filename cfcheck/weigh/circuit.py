"""What is weighed: independent inputs, values computed from them, and factors over both."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats, Index, reached
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Term, Var
from cfcheck.formula.values import Values
from cfcheck.model.space import require_listable
from cfcheck.runtime import clock


@dataclass(frozen=True, eq=False)
class Input:
    """A variable that is summed over: some positions of its domain, in rising order, with positive weights.

    A range may be far too long to list. Its positions all weigh `each`.
    """

    variable: Var
    positions: range | Index
    listed: Rationals | None = None
    each: Fraction = Fraction(1)

    @classmethod
    def evenly(cls, variable: Var) -> Input:
        return cls(variable, range(variable.domain.size))

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def codes(self) -> Floats:
        require_listable(len(self), 4)
        at = self.positions
        return self.variable.domain.at(np.arange(at.start, at.stop) if isinstance(at, range) else at)

    @cached_property
    def weights(self) -> Rationals:
        return Rationals.full(len(self.codes), self.each) if self.listed is None else self.listed

    @property
    def first(self) -> Input:
        return Input(self.variable, self.positions[:1], Rationals.full(1, 1))

    def only(self, code: float) -> Input:
        return Input(self.variable, self.variable.domain.between(code, code))


def literal_settings(inputs: Sequence[Input]) -> Iterator[dict[int, Term]]:
    """Every setting of these inputs, as a literal for each."""
    choices = [[build.literal(values.variable, code) for code in values.codes.tolist()] for values in inputs]
    for chosen in itertools.product(*choices):
        clock.check()
        yield {values.variable.index: literal for values, literal in zip(inputs, chosen, strict=True)}


@dataclass(frozen=True, eq=False)
class Circuit:
    """One question per row. Variables are known by their index, and each is an input, a gate or given.

    A gate's term reads only earlier gates, so that a long chain of causes is a list and not a deep term.
    A setting of the inputs weighs the product of their weights and of the factors, where a formula counts
    as 0 or 1. No term is modal or holds `old`, and a division by zero gives `missing`.
    """

    inputs: dict[int, Input]
    gates: dict[int, tuple[Var, Term]] = field(default_factory=dict)
    factors: tuple[Term, ...] = ()
    given: dict[int, Values] = field(default_factory=dict)
    rows: int = 1

    def needed(self, terms: Iterable[Term]) -> set[int]:
        """The variables on which these terms depend."""
        read = [index for term in terms for index in term.reads]
        return reached(read, lambda index: self.gates[index][1].reads if index in self.gates else ())

    def pruned(self, outputs: Iterable[Term]) -> Circuit:
        """Without what neither the factors nor the outputs depend on. Inputs that go count as weight 1."""
        kept = self.needed([*self.factors, *outputs])
        return replace(
            self,
            inputs={index: values for index, values in self.inputs.items() if index in kept},
            gates={index: gate for index, gate in self.gates.items() if index in kept},
            given={index: column for index, column in self.given.items() if index in kept},
        )

    def where(self, *formulas: Term) -> Circuit:
        return replace(self, factors=(*self.factors, *formulas))

    def take(self, rows: Index) -> Circuit:
        return replace(self, given={i: ops.take(column, rows) for i, column in self.given.items()}, rows=len(rows))
