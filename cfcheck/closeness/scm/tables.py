"""A table of chances as an equation, under the monotone assumption.

The noise is a point of the unit interval, and each row of the table divides that interval among the values in order.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np

from cfcheck.formula import build
from cfcheck.formula.domains import Grid
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import FALSE, TRUE, Compare, Const, If, Term, Var, number
from cfcheck.weigh.circuit import Input

Row = tuple[Fraction, ...]


@dataclass(frozen=True, eq=False)
class Table:
    """`rows` gives the chances of the feature's `values`, for each tuple of places among the values of the `causes`."""

    feature: Var
    values: Sequence[Const]
    causes: Sequence[tuple[Term, Sequence[Const]]]
    rows: Mapping[tuple[int, ...], Row]

    def mechanism(self, index: int) -> tuple[Input, Term]:
        """The noise, with this index, counts the stretches into which all the rows together cut the unit interval."""
        cuts = sorted({Fraction(0), *(cut for row in self.rows.values() for cut in itertools.accumulate(row))})
        place = {cut: count for count, cut in enumerate(cuts)}
        noise = Var(index, f"noise of {self.feature.name}", Grid.counting(len(cuts) - 1))

        def end(count: int, row: Row) -> Term:
            return number(place[sum(row[:count], Fraction(0))])

        term: Term = self.values[-1]
        for count in reversed(range(1, len(self.values))):
            term = build.choice(Compare("<", noise, self._by_row(partial(end, count))), self.values[count - 1], term)
        # A cause that changes no chance may still change what happens in one world, so the term must read it.
        for cause, values in self.causes if any(1 not in row for row in self.rows.values()) else ():
            if not cause.reads <= term.reads:
                term = If(Compare("=", cause, values[0]), term, term)
        lengths = Rationals.of(high - low for low, high in itertools.pairwise(cuts))
        return Input(noise, np.arange(len(lengths)), lengths), term

    def certain(self) -> Term:
        """That the row leaves nothing to chance."""
        return self._by_row(lambda row: TRUE if 1 in row else FALSE)

    def _by_row(self, leaf: Callable[[Row], Term], key: tuple[int, ...] = ()) -> Term:
        """A term that looks up the row for the causes' values, and is what `leaf` makes of it."""
        if len(key) == len(self.causes):
            return leaf(self.rows[key])
        cause, values = self.causes[len(key)]
        term = self._by_row(leaf, (*key, len(values) - 1))
        for place in reversed(range(len(values) - 1)):
            term = build.choice(Compare("=", cause, values[place]), self._by_row(leaf, (*key, place)), term)
        return term
