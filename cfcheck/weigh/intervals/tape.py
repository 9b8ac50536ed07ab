"""A program under construction. Equal steps are one, and constants are folded."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cache, reduce
from typing import Any

import numpy as np

from cfcheck.formula.arrays import Floats, Mask
from cfcheck.formula.domains import Categories
from cfcheck.formula.rationals import Rationals, nearest_float
from cfcheck.runtime.rounding import GAP
from cfcheck.weigh.circuit import Input
from cfcheck.weigh.intervals import layout
from cfcheck.weigh.intervals.layout import Program

# Stretches of an input's positions, in rising order.
Runs = tuple[tuple[int, int], ...]


def runs_of(mask: Mask) -> Runs:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return tuple(zip(edges[::2], edges[1::2], strict=True))


def complement(runs: Runs, size: int) -> Runs:
    edges = [0, *(edge for run in runs for edge in run), size]
    return tuple((start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if start < stop)


def intersection(one: Runs, other: Runs) -> Runs:
    return tuple((max(a, c), min(b, d)) for a, b in one for c, d in other if max(a, c) < min(b, d))


class Tape:
    """Steps are known by their place. Input i is the variable of index i."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.inputs = inputs
        self.nodes: list[tuple[Any, ...]] = []
        self.roots: list[tuple[int, bool]] = []
        self.depth = 0
        self._steps: list[tuple[int, int, int, int, float, float]] = []
        self._known: dict[tuple[Any, ...], int] = {}
        self._reads: list[frozenset[int]] = []
        self._summands: list[tuple[int, float]] = []
        self._runs: list[tuple[int, int, int]] = []
        self._curves: list[Floats] = []
        self._numeric: set[int] = set()
        self._uses: Counter[int] = Counter()
        self.input, self.test = cache(self._input), cache(self._test)
        self.false, self.true = self.constant(Fraction(0)), self.constant(Fraction(1))

    def step(self, kind: int, *operands: int, independent: bool = False) -> int:
        """An operation on up to three earlier steps."""
        if (key := (kind, *operands)) not in self._known:
            a, b, c = (*operands, int(independent))[:3] if len(operands) > 1 else (*operands, *operands, 0)
            self._known[key] = self._added((kind, a, b, c, 0.0, 0.0), operands)
        return self._known[key]

    def _input(self, axis: int) -> int:
        self._numeric.add(axis)
        return self._added((layout.INPUT, axis, 0, 0, 0.0, 0.0), (), [axis])

    def constant(self, value: Fraction) -> int:
        code = nearest_float(value)
        return self.sum([], code, 0.0 if math.isfinite(code) and Fraction(code) == value else math.ulp(code))

    def sum(self, summands: Iterable[tuple[int, float]], constant: float = 0.0, slack: float = 0.0) -> int:
        """Steps times weights, plus a constant that is known to within the slack."""
        kept = tuple((step, weight) for step, weight in summands if weight)
        if (key := (layout.SUM, kept, constant, slack)) not in self._known:
            start = len(self._summands)
            self._summands += kept
            row = (layout.SUM, start, len(self._summands), 0, constant - slack, constant + slack)
            self._known[key] = self._added(row, [step for step, _ in kept])
        return self._known[key]

    def curve(self, step: int, knots: Floats, heights: Floats) -> int:
        """A rising function. The first and the last knot are infinite."""
        start = sum(curve.shape[1] for curve in self._curves)
        self._curves.append(np.array([knots, heights]))
        return self._added((layout.CURVE, start, start + len(knots), step, 0.0, 0.0), [step])

    def forest(self, first_root: int, computed: Iterable[int], axes: Iterable[int]) -> int:
        """The sum of the trees from this root on."""
        earlier = sum(step[0] == layout.FOREST for step in self._steps)
        return self._added((layout.FOREST, first_root, len(self.roots), earlier, 0.0, 0.0), computed, axes)

    def positive(self, step: int) -> int:
        """That a number is above 0. If it is a sum of trees plus a constant, the formula names that sum."""
        kind, start, stop, *_ = self._steps[step]
        [(first, weight)] = self._summands[start:stop] if kind == layout.SUM and stop == start + 1 else [(0, 0.0)]
        return self.step(
            layout.POSITIVE, step, step, first if weight == 1 and self._steps[first][0] == layout.FOREST else 0
        )

    def sides(self, axis: int, left: Runs, right: Runs) -> tuple[int, int, int]:
        """Where the left runs start, where the right ones do, and where they end."""
        first = len(self._runs)
        self._runs += [(axis, *run) for run in (*left, *right)]
        return first, first + len(left), len(self._runs)

    def _test(self, axis: int, runs: Runs) -> int:
        rest = complement(runs, len(self.inputs[axis]))
        if not runs or not rest:
            return self.true if runs else self.false
        return self._added((layout.TEST, *self.sides(axis, runs, rest), axis, 0.0), (), [axis])

    def negation(self, step: int) -> int:
        if step in (self.true, self.false):
            return self.false if step == self.true else self.true
        return self._steps[step][1] if self._steps[step][0] == layout.NOT else self.step(layout.NOT, step)

    def every(self, steps: Iterable[int]) -> int:
        parts = [step for step in dict.fromkeys(steps) if step != self.true]

        def both(one: int, other: int) -> int:
            return self.step(layout.AND, one, other, independent=self._reads[one].isdisjoint(self._reads[other]))

        return self.false if self.false in parts else reduce(both, parts) if parts else self.true

    def some(self, steps: Iterable[int]) -> int:
        return self.negation(self.every(map(self.negation, steps)))

    def differ(self, one: int, other: int) -> int:
        one, other = sorted((one, other))
        if one in (self.true, self.false):
            return other if one == self.false else self.negation(other)
        return self.false if one == other else self.step(layout.DIFFER, one, other)

    def choice(self, condition: int, then: int, otherwise: int) -> int:
        """Between numbers."""
        if condition in (self.true, self.false) or then == otherwise:
            return otherwise if condition == self.false else then
        return self.step(layout.CHOICE, then, otherwise, condition)

    def branch(self, condition: int, then: int, otherwise: int) -> int:
        """Between formulas."""
        if then == otherwise:
            return then
        return self.some([self.every([condition, then]), self.every([self.negation(condition), otherwise])])

    def _added(self, row: Any, operands: Iterable[int], axes: Iterable[int] = ()) -> int:
        operands = set(operands)
        self._uses.update(operands)
        self._steps.append(row)
        self._reads.append(frozenset(axes).union(*(self._reads[operand] for operand in operands)))
        return len(self._steps) - 1

    def program(self, sums: Sequence[tuple[int, int]]) -> Program:
        runs = np.array(self._runs, np.int64).reshape(-1, 3)
        cell_runs = np.zeros((len(runs), 2), np.int64)
        axes, cuts, tables = np.zeros(len(self.inputs), layout.AXIS), [], [np.zeros((2, 0))]
        start = table = 0
        for index, values in enumerate(self.inputs):
            own, domain = runs[:, 0] == index, values.variable.domain
            cuts.append(np.union1d(runs[own, 1:], [0, len(values)]))
            cell_runs[own] = start + np.searchsorted(cuts[-1], runs[own, 1:])
            first, last = domain.at(np.array([values.positions[0], values.positions[-1]])).tolist()
            is_even = isinstance(values.positions, range) and values.listed is None
            named, numeric = isinstance(domain, Categories), index in self._numeric
            step, error = float(domain.step), 0.0 if named else GAP * max(-first, last)
            cells = len(cuts[-1]) - 1
            masked = named and not numeric and cells <= layout.MASK_BITS
            axes[index] = (
                first,
                step,
                error,
                len(values),
                -1 if is_even else table,
                start,
                start + cells,
                numeric,
                masked,
            )
            if not is_even:
                tables.append(np.array([values.codes, chances(values)]))
                table += len(values)
            start += cells + 1
        nodes = np.array(self.nodes, layout.NODE)
        tests = nodes["axis"] >= 0
        # A node names the run, and the end of it, at which it parts its input.
        nodes["cut"][tests] = cell_runs.ravel()[nodes["cut"][tests]]
        codes, masses = np.ascontiguousarray(np.concatenate(tables, axis=1))
        knots, heights = np.ascontiguousarray(np.concatenate([np.zeros((2, 0)), *self._curves], axis=1))
        steps = np.array(self._steps, layout.STEP)
        for index, (kind, lead, _, forest, *_) in enumerate(self._steps):
            if kind == layout.POSITIVE and forest and self._uses[lead] == 1 and self._uses[forest] == 2:
                steps["low"][index] = 1.0
        return Program(
            steps,
            np.array(self._summands, layout.SUMMAND),
            axes,
            codes,
            masses,
            np.concatenate([np.zeros(0, np.int64), *cuts]),
            cell_runs,
            nodes,
            np.array(self.roots, layout.ROOT),
            knots,
            heights,
            np.array(sums, np.int64).reshape(-1, 2),
        )


def chances(values: Input) -> Floats:
    """The input's weights over their total. None rounds to 0."""
    shares = values.weights * Rationals.of([1 / values.weights.total()])
    return np.maximum(shares.floats(), 1e-300)
