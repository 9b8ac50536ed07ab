"""A network at piecewise linear inputs, and what its labels and scores imply about its raw outputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from cfcheck.classifiers.forms import Network, Piecewise, Region
from cfcheck.formula.arrays import Floats
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.terms import Term, Var
from cfcheck.search.inputs import head_for, matters, rounding_edge, size_of
from cfcheck.search.milp.algebra import Pieces, beyond_a_program
from cfcheck.search.milp.program import ONE, ZERO, Linear, MixedProgram, total
from cfcheck.search.milp.relaxation import Relaxation
from cfcheck.search.milp.sums import Ball, Rectifiers, Sums, extents


class EncodedLayer(NamedTuple):
    """The sums before and after a layer's ReLUs, with bounds on the first."""

    before: Sums
    after: Sums
    low: Floats
    high: Floats


class Use:
    """One network at one list of inputs. Each ReLU's bounds come from the program so far, so whatever
    narrows the inputs, such as a budget, should be in it already."""

    def __init__(
        self,
        program: MixedProgram,
        model: Network,
        terms: Sequence[Term],
        inputs: Sequence[Pieces],
        ball: Callable[[], Ball],
    ) -> None:
        self._program, self.model, self.terms = program, model, terms
        self.inputs = {i: value for i, value in enumerate(inputs) if matters(model.contributions[i])}
        # Each literal with an expression that rises as the world goes deeper into the literal's region.
        self.depths: list[tuple[Linear, Linear]] = []
        self.labels: list[Linear] = []
        self.layers: list[EncodedLayer] = []
        self._ball, self._undecided = ball, list[Rectifiers]()

        self._parts = {i: list(self._contribution(model.contributions[i], value)) for i, value in self.inputs.items()}
        sums = _summed([(ONE, model.bias), *chain.from_iterable(self._parts.values())])
        # The ball says nothing about the columns of a define or of a cut, whose rows only a linear program can use.
        thorough = (
            bool(model.layers) and np.delete(sums.weights, ball().columns[ball().columns < len(sums.weights)], 0).any()
        )
        for weights, bias in model.layers:
            low, high = self.extents(sums)
            if thorough:
                _tighten(self._program, sums, low, high)
            self.layers.append(EncodedLayer(sums, self._rectified(sums, low, high), low, high))
            sums = self.layers[-1].after.through(weights, bias)
        self.outputs = sums
        ranges = [self._range(value) for value in inputs]
        sizes = [size_of(t) if isinstance(t, Var) else max(-a, b) for t, (a, b) in zip(terms, ranges, strict=True)]
        self.head = model.head_on(ranges, [(layer.low, layer.high) for layer in self.layers]) or head_for(model, sizes)

    def raw(self, weights: Floats) -> Linear:
        return self.outputs.through(weights[:, None])[0]

    def share(self, i: int) -> Sums:
        """What one input adds to the first layer."""
        return _summed([(ZERO, self.model.bias), *self._parts[i]])

    def extents(self, sums: Sums) -> tuple[Floats, Floats]:
        return extents(sums, self._program, self._ball(), self._undecided)

    def confine(self, literal: Linear, region: Region | None) -> None:
        """Where the literal holds, the raw outputs are in the region or within its slack."""
        program = self._program
        if region is None:
            raise beyond_a_program("this model's scores")
        ways = [literal] if len(region) == 1 else [program.flag() for _ in region]
        program.bound(literal - total(ways), high=0)
        for way, halfspaces in zip(ways, region, strict=True):
            for halfspace in halfspaces:
                if not math.isfinite(edge := halfspace.bound - halfspace.slack):
                    raise beyond_a_program("a model with unbounded rounding")
                raw = self.raw(halfspace.weights)
                program.implies_at_most(way, raw * -1, -edge)
                self.depths.append((way, raw - Linear.of(edge)))

    def _range(self, value: Pieces) -> tuple[float, float]:
        ends = [end for _, part in value if part for end in self._program.extent(part)]
        return min(ends, default=0.0), max(ends, default=0.0)

    def _rectified(self, before: Sums, low: Floats, high: Floats) -> Sums:
        program, units, columns = self._program, np.flatnonzero((low < 0) & (high > 0)), []
        for unit, least, most in zip(units.tolist(), low[units].tolist(), high[units].tolist(), strict=True):
            columns.append(len(program.lower))
            # As the difference of two parts, of which the flag lets only one be positive.
            positive, negative, active = program.column(0, most), program.column(0, -least), program.flag()
            program.bound(positive - negative - before[unit], 0, 0)
            program.bound(positive - active * most, high=0)
            program.bound(negative + (ONE - active) * least, high=0)
        undecided = Sums(before.weights[:, units], before.constant[units], before.size[units])
        self._undecided.append(Rectifiers(np.array(columns, np.intp), undecided, low[units], high[units]))
        on = low >= 0
        weights = before.padded(len(program.lower)) * on
        weights[columns, units] = 1
        return Sums(weights, before.constant * on, np.where(on, before.size, high.clip(0)))

    def _contribution(self, piecewise: Piecewise, value: Pieces) -> Iterator[tuple[Linear, Floats]]:
        """Expressions, each with the row of weights that it multiplies."""
        program = self._program
        for literal, part in value:
            if part is None:
                if piecewise.missing is not None:
                    yield literal, piecewise.missing
            elif not part.terms:
                code = nearest_float(part.constant)
                piece = np.searchsorted(piecewise.cuts, code)
                yield literal, piecewise.offset[piece]
                if piecewise.slope[piece].any():
                    yield literal * code, piecewise.slope[piece]
            else:
                rungs = [ZERO, *(self._at_most(part, cut) for cut in piecewise.cuts.tolist()), ONE]
                for (lower, upper), slope, offset in zip(
                    pairwise(rungs), piecewise.slope, piecewise.offset, strict=True
                ):
                    if lower.terms and upper.terms:
                        program.bound(upper - lower, low=0)
                    yield (inside := program.all_of([literal, upper - lower])), offset
                    if slope.any():
                        yield program.gate(inside, part), slope

    def _at_most(self, part: Linear, cut: float) -> Linear:
        if (edge := rounding_edge(cut)) is None:
            return ONE if cut > 0 else ZERO
        return self._program.negative(part - Linear.of(edge[1]), edge[0] == "<=")


def _summed(parts: Sequence[tuple[Linear, Floats]]) -> Sums:
    return Sums.of([part for part, _ in parts]).through(np.array([row for _, row in parts]))


def _tighten(program: MixedProgram, sums: Sums, low: Floats, high: Floats) -> None:
    """Improve the bounds of the undecided ReLUs, by two linear programs each."""
    relaxation = Relaxation(program)
    for unit in np.flatnonzero((low < 0) & (high > 0)).tolist():
        high[unit] = max(min(high[unit], -relaxation.floor(sums[unit] * -1)), low[unit])
    for unit in np.flatnonzero((low < 0) & (high > 0)).tolist():
        low[unit] = min(max(low[unit], relaxation.floor(sums[unit])), high[unit])
