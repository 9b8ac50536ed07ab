"""A network at piecewise linear inputs, and what its labels and scores imply about its raw outputs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from cfcheck.classifiers.forms import Network, Piecewise, Region
from cfcheck.formula.arrays import Floats
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.terms import Term, Var
from cfcheck.search.inputs import head_for, matters, rounding_edge, size_of
from cfcheck.search.milp.algebra import Algebra, Pieces, beyond_a_program
from cfcheck.search.milp.program import ONE, ZERO, Linear, Program, total
from cfcheck.search.milp.relaxation import Relaxation


class Use:
    """One network at one list of inputs. Each ReLU's bounds come from the program so far, so whatever
    narrows the inputs, such as a budget, should be in it already."""

    def __init__(self, algebra: Algebra, model: Network, terms: Sequence[Term], inputs: Sequence[Pieces]) -> None:
        self._algebra, self._program, self.model = algebra, algebra.program, model
        self.inputs = {i: value for i, value in enumerate(inputs) if matters(model.contributions[i])}
        self.head = head_for(model, [self._size(*pair) for pair in zip(terms, inputs, strict=True)])
        # Each literal with an expression that rises as the world goes deeper into the literal's region.
        self.depths: list[tuple[Linear, Linear]] = []
        self.labels: list[Linear] = []

        parts = [(ONE, model.bias)]
        for i, value in self.inputs.items():
            parts += self._contribution(model.contributions[i], value)
        self._outputs = _affine([part for part, _ in parts], np.array([row for _, row in parts]))
        for weights, bias in model.layers:
            self._outputs = _affine([*_rectified(self._program, self._outputs), ONE], np.vstack([weights, bias]))

    def raw(self, weights: Floats) -> Linear:
        return _affine(self._outputs, weights[:, None])[0]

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
                self.depths.append((way, raw))

    def alike(self, other: Use) -> Linear:
        """The literal for both having the same inputs, and so the same answers."""
        pairs = [(value, other.inputs[i]) for i, value in self.inputs.items()]
        return self._program.all_of(self._algebra.compare("=", a, b) for a, b in pairs if a is not b)

    def _size(self, term: Term, value: Pieces) -> float:
        """A bound on an input. A feature's is the same in every question, so that they share one head."""
        if isinstance(term, Var):
            return size_of(term)
        return max((abs(end) for _, part in value if part for end in self._program.extent(part)), default=0.0)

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


def _affine(inputs: Sequence[Linear], weights: Floats) -> list[Linear]:
    """`inputs @ weights`."""
    columns = list({column: None for part in inputs for column in part.terms})
    place = {column: i for i, column in enumerate(columns)}
    matrix = np.zeros((len(columns) + 1, len(inputs)))
    for i, part in enumerate(inputs):
        matrix[[*map(place.__getitem__, part.terms), -1], i] = [*part.terms.values(), float(part.constant)]
    sizes = np.array([part.size for part in inputs]) @ np.abs(weights)
    return [
        Linear(dict(zip(columns, row, strict=False)), row[-1], None, size)
        for row, size in zip((matrix @ weights).T.tolist(), sizes.tolist(), strict=True)
    ]


def _rectified(program: Program, layer: Sequence[Linear]) -> list[Linear]:
    relaxation = Relaxation(program)

    def least(expression: Linear) -> float:
        relaxation.aim(expression)
        return relaxation.least(relaxation.lower, relaxation.upper).value

    outputs = []
    for before in layer:
        low, high = program.extent(before)
        high = min(high, -least(before * -1)) if high > 0 else high
        if high <= 0:
            outputs.append(ZERO)
            continue
        low = min(max(low, least(before)), high) if low < 0 else low
        if low >= 0:
            outputs.append(before)
            continue
        # As the difference of two parts, of which the flag lets only one be positive.
        positive, negative, active = program.column(0, high), program.column(0, -low), program.flag()
        program.bound(positive - negative - before, 0, 0)
        program.bound(positive - active * high, high=0)
        program.bound(negative + (ONE - active) * low, high=0)
        outputs.append(positive)
    return outputs
