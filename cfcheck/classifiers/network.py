"""Linear models and ReLU networks that can be run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from cfcheck.classifiers import limits
from cfcheck.classifiers.encoder import Encoder
from cfcheck.classifiers.floats import above
from cfcheck.classifiers.forms import Label, Network, Piecewise
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.heads import Link
from cfcheck.classifiers.panels import Panel
from cfcheck.classifiers.structure import require
from cfcheck.classifiers.wires import Source, Wire, pieces
from cfcheck.formula.arrays import Floats, Mask
from cfcheck.formula.domains import Categories, Grid
from cfcheck.runtime import clock, rounding

# The size presumed of a numeric define, which has no domain.
_DEFINE_REACH = 1e9
_PRODUCTS_PER_SLICE = 2**26


@dataclass(frozen=True, eq=False)
class Layer:
    """`x @ weights + bias`, and then ReLU if `rectify`."""

    weights: Floats
    bias: Floats
    rectify: bool = False

    @classmethod
    def of(cls, weights: Any, bias: Any, rectify: bool = False) -> Layer:
        weights = np.array(weights, np.float64, order="C")
        require(weights.ndim == 2 and np.size(bias) in (1, weights.shape[1]), "a layer's weights and bias do not fit")
        bias = np.array(np.broadcast_to(np.ravel(bias), weights.shape[1]), np.float64)
        require(np.isfinite(weights).all() and np.isfinite(bias).all(), "a weight is not a finite number")
        return cls(weights, bias, rectify)


@dataclass(frozen=True, eq=False)
class Dense(Headed):
    """Layers over encoded inputs. A library adds in an order that depends on the processor and on the batch."""

    steps: tuple[Layer, ...] = field(kw_only=True)
    inexact: bool = field(default=True, kw_only=True)

    def raw(self, inputs: Floats) -> Floats:
        from cfcheck.classifiers.loops import affine

        assert self.encoder
        self.encoder.admit(inputs)
        raw = np.empty((len(inputs), len(self.steps[-1].bias)))
        size = min(4096, 1 + _PRODUCTS_PER_SLICE // sum(step.weights.size for step in self.steps))
        for start in range(0, len(inputs), size):
            clock.check()
            values = self.encoder(inputs[start : start + size])
            for step in self.steps:
                values = affine(values, step.weights, step.bias, step.rectify)
            raw[start : start + size] = values
        return raw


@dataclass(frozen=True, eq=False)
class Layered(Dense, Network):
    head: Link

    def head_within(self, reach: Floats) -> Link:
        assert self.encoder
        return self.head.within(_rounding(self.encoder, self.steps, [(-r, r) for r in reach], self.single))

    def head_on(self, inputs: Sequence[tuple[float, float]], hidden: Sequence[tuple[Floats, Floats]]) -> Link | None:
        assert self.encoder
        if not (self.single and self.layers):
            return None
        # A head has to find its boundaries anew, so errors are rounded up to a few sizes.
        error = _rounding(self.encoder, self.steps, inputs, self.single, hidden)
        fraction, exponent = np.frexp(error)
        return _within(self.head, tuple(np.ldexp(np.ceil(fraction * 8) / 8, exponent).tolist()))

    def monotone(self, weights: Floats) -> Floats | None:
        """Rounding keeps the order of a sum whose terms all move the same way, and so does a ReLU."""
        if np.count_nonzero(weights) != 1:
            return None
        rises, falls = (moved[:, np.flatnonzero(weights)[0]] for moved in self._movements)
        return np.asarray((rises * 1.0 - falls) * np.sign(weights.sum()))

    @cached_property
    def _movements(self) -> tuple[Mask, Mask]:
        """Whether raising each input may raise each output, and whether it may lower it."""
        assert self.encoder
        rises, falls = np.zeros((2, len(self.inputs), len(self.encoder.wires)), np.bool_)
        for i, (wire, column) in enumerate(zip(self.encoder.wires, self.encoder.column, strict=True)):
            rises[column, i], falls[column, i] = (bool(len(wire.cuts)) or way * wire.slope[0] > 0 for way in (1, -1))
        for step in self.steps:
            plus, minus = (step.weights > 0) * 1.0, (step.weights < 0) * 1.0
            rises, falls = rises @ plus + falls @ minus > 0, falls @ plus + rises @ minus > 0
        return rises, falls


@lru_cache(maxsize=256)
def _within(head: Link, error: tuple[float, ...]) -> Link:
    return head.within(np.array(error))


def network(
    steps: Sequence[Layer], wires: Sequence[Wire], classes: tuple[Label, ...] | None, head: Link, single: bool = False
) -> Dense:
    """The model that applies `steps` to the values of `wires`."""
    sizes = [len(wires), *(len(step.bias) for step in steps)]
    require([len(step.weights) for step in steps] == sizes[:-1], "its layers do not fit each other")
    count = len(classes or (0,))
    fits = (len(head.error),) if isinstance(head, Panel) else (count, 1) if count == 2 else (count,)
    require(sizes[-1] in fits, "its outputs do not match its classes")
    encoder = Encoder(wires)
    head = head.within(_rounding(encoder, steps, [_range(source) for source in encoder.sources], single))
    shared: dict[str, Any] = {"inputs": encoder.inputs, "classes": classes, "head": head, "encoder": encoder}
    shared |= {"steps": tuple(steps), "single": single}
    if any(np.isnan(wire.slope).any() for wire in encoder.wires):
        return Dense(**shared)
    first, *rest = _merged(steps)
    members: list[list[int]] = [[] for _ in encoder.inputs]
    for position, column in enumerate(encoder.column):
        members[column].append(position)
    contributions = tuple(_contribution([encoder.wires[i] for i in own], first.weights[own]) for own in members)
    layers = tuple((layer.weights, layer.bias) for layer in rest)
    return Layered(contributions=contributions, bias=first.bias, layers=layers, **shared)


def _merged(steps: Sequence[Layer]) -> list[Layer]:
    """Layers with a ReLU between each two, and none at the end."""
    merged = [steps[0]]
    for step in steps[1:]:
        if (last := merged[-1]).rectify:
            merged.append(step)
        else:
            merged[-1] = Layer(last.weights @ step.weights, last.bias @ step.weights + step.bias, step.rectify)
    width = len(merged[-1].bias)
    return [*merged, Layer(np.eye(width), np.zeros(width))] if merged[-1].rectify else merged


def _contribution(wires: Sequence[Wire], weights: Floats) -> Piecewise:
    cuts = np.unique(np.concatenate([wire.cuts for wire in wires]))
    limits.require("units times categories", len(cuts) * max(weights.shape), limits.TABLE_CELLS)
    codes = np.append(cuts, [np.inf, np.nan])
    own = [pieces(wire.cuts, codes) for wire in wires]
    slope = np.column_stack([wire.slope[piece] for wire, piece in zip(wires, own, strict=True)]) @ weights
    table = np.column_stack([wire.table[piece] for wire, piece in zip(wires, own, strict=True)])
    # A piece that the library refuses may have no value. Any will do, since `predict` rejects it.
    offset = np.where(np.isfinite(table), table, 0.0) @ weights
    return Piecewise(cuts, slope[:-1], offset[:-1], None if any(wire.refusal[-1] for wire in wires) else offset[-1])


def _range(source: Source) -> tuple[float, float]:
    if isinstance(source.domain, Grid):
        return source.domain.extent
    return (0.0, source.domain.size - 1.0) if isinstance(source.domain, Categories) else (-_DEFINE_REACH, _DEFINE_REACH)


def _rounding(
    encoder: Encoder,
    steps: Sequence[Layer],
    ranges: Sequence[tuple[float, float]],
    single: bool,
    hidden: Sequence[tuple[Floats, Floats]] = (),
) -> Floats:
    """How far any order of arithmetic can be from the reals, by intervals pushed through the layers.

    `hidden` may have better bounds on the sums before each layer of ReLUs.
    """
    unit = (rounding.SINGLE_UNIT if single else 0.0) + 4 * rounding.UNIT
    low, high, error = np.zeros((3, len(encoder.wires)))
    for i, (wire, column) in enumerate(zip(encoder.wires, encoder.column, strict=True)):
        values = wire.table
        if not wire.is_stepped:
            ends = np.clip([*ranges[column], *wire.cuts, *above(wire.cuts)], *ranges[column])
            values = wire(np.append(ends, np.nan))
            terms = np.abs(wire.slope) * np.abs(ends).max() + np.abs(wire.table)
            error[i] = (
                32
                * (rounding.SINGLE_UNIT if single and wire.curve else rounding.UNIT)
                * terms[np.isfinite(terms)].max(initial=0.0)
            )
        if len(values := values[np.isfinite(values)]):
            low[i], high[i] = values.min(), values.max()
    error += unit * np.maximum(-low, high)
    known = iter(hidden)
    # Each step's own error, and the least and the greatest rate at which its units pass an error on.
    made, passed = [error], []
    for step in steps:
        size = np.abs(step.weights)
        # A sum of n products is off by at most about n roundings of the sum of their sizes. Adding a 0 is exact.
        largest = np.maximum(-low, high) + error
        count = (np.count_nonzero(step.weights[largest > 0], axis=0) + 2) * unit
        made.append(count / (1 - count) * (largest @ size + np.abs(step.bias)))
        error = error @ size + made[-1]
        middle, radius = (low + high) / 2 @ step.weights + step.bias, (high - low) / 2 @ size
        low, high = middle - radius, middle + radius
        if step.rectify:
            if (sums := next(known, None)) is not None:
                # These are about the merged layers, whose own rounding is within the error.
                low, high = np.maximum(low, sums[0] - error), np.minimum(high, sums[1] + error)
            passed.append((low - error > 0, high + error >= 0))
            low, high, error = low.clip(0), high.clip(0), error * passed[-1][1]
        else:
            passed.append((np.ones(len(error), np.bool_),) * 2)
    require(np.isfinite(error).all(), "its weights are out of range")
    return np.minimum(error, _carried(steps, made, passed)) if len(steps) > 1 else error


def _carried(steps: Sequence[Layer], made: Sequence[Floats], passed: Sequence[tuple[Mask, Mask]]) -> Floats:
    """The errors that are made on the way, times bounds on how the outputs depend on each. Paths can then cancel."""
    least = most = np.eye(len(steps[-1].bias))
    total = np.zeros(len(least))
    for step, own, (always, ever) in zip(steps[::-1], made[:0:-1], passed[::-1], strict=True):
        least = np.where(always[:, None], least, np.minimum(least, 0) * ever[:, None])
        most = np.where(always[:, None], most, np.maximum(most, 0) * ever[:, None])
        total += own @ np.maximum(-least, most)
        size = np.abs(step.weights)
        middle = step.weights @ (least + most) / 2
        radius = size @ ((most - least) / 2 + rounding.SUM * np.maximum(-least, most))
        least, most = middle - radius, middle + radius
    return np.asarray(total + made[0] @ np.maximum(-least, most))
