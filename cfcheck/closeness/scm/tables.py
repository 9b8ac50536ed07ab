"""A table of chances as an equation, under the monotone assumption.

The noise is a point of the unit interval, and each row of the table divides that interval among the values in order.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from cfcheck.formula import build
from cfcheck.formula.domains import Grid, encode
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import FALSE, TRUE, Compare, Const, If, Term, Var, number
from cfcheck.runtime import clock
from cfcheck.weigh.circuit import Input
from cfcheck.weigh.product import Chances

# Whole numbers, in proportion to the chances.
Row = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class ConditionalTable:
    """`rows` gives the chances of the feature's `values`, for each tuple of places among the values of the `causes`.

    They are in order, with the last cause changing fastest.
    """

    feature: Var
    values: Sequence[Const]
    causes: Sequence[tuple[Term, Sequence[Const]]]
    rows: Mapping[tuple[int, ...], Row]

    def mechanism(self, index: int) -> tuple[Input, Term]:
        """The noise, with this index, counts the stretches into which all the rows together cut the unit interval."""
        ends = {row: [Fraction(end, sum(row)) for end in itertools.accumulate(row)] for row in set(self.rows.values())}
        cuts = sorted({Fraction(0)}.union(*ends.values()))
        place = {cut: count for count, cut in enumerate(cuts)}
        noise = Var(index, f"noise of {self.feature.name}", Grid.counting(len(cuts) - 1))

        def end(count: int, row: Row) -> Term:
            return number(place[ends[row][count - 1]])

        term: Term = self.values[-1]
        for count in reversed(range(1, len(self.values))):
            term = build.choice(Compare("<", noise, self._by_row(partial(end, count))), self.values[count - 1], term)
        # A cause that changes no chance may still change what happens in one world, so the term must read it.
        for cause, values in self.causes if any(max(row) < sum(row) for row in self.rows.values()) else ():
            if not cause.reads <= term.reads:
                term = If(Compare("=", cause, values[0]), term, term)
        lengths = Rationals.of(high - low for low, high in itertools.pairwise(cuts))
        return Input(noise, np.arange(len(lengths)), lengths), term

    @cached_property
    def factor(self) -> Chances:
        """With a dimension for each cause and one for the feature, which runs through the codes in order."""
        lists = [*(values for _, values in self.causes), self.values]
        distinct: dict[Row, int] = {}
        rows = np.array([distinct.setdefault(row, len(distinct)) for row in self.rows.values()])
        states = np.add.outer(rows * len(self.values), np.arange(len(self.values))).reshape(list(map(len, lists)))
        for axis, values in enumerate(lists):
            if (codes := [encode(value.value, value.sort) for value in values]) != sorted(codes):
                states = states.take(np.argsort(codes), axis)
        totals = np.array(sums := list(map(sum, distinct)), np.int64 if max(sums) < 2**62 else object)
        weights = np.array(list(distinct), totals.dtype)
        return Chances(states, Rationals(weights.ravel(), totals.repeat(len(self.values))))

    def certain(self) -> Term:
        """That the row leaves nothing to chance."""
        return self._by_row(lambda row: TRUE if max(row) == sum(row) else FALSE)

    def _by_row(self, leaf: Callable[[Row], Term], key: tuple[int, ...] = ()) -> Term:
        """A term that looks up the row for the causes' values, and is what `leaf` makes of it."""
        if len(key) == len(self.causes):
            return leaf(self.rows[key])
        clock.check()
        cause, values = self.causes[len(key)]
        term = self._by_row(leaf, (*key, len(values) - 1))
        for place in reversed(range(len(values) - 1)):
            term = build.choice(Compare("=", cause, values[place]), self._by_row(leaf, (*key, place)), term)
        return term
