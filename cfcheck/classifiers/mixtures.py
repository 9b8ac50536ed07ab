"""Steps such as PCA, whose outputs are weighted sums of several columns.

Each output is first read as a column of its own, so that later steps and readers need not know. The finished model is
then put back over the user's columns.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cfcheck.classifiers.encoder import Encoder
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.network import Dense, Layer, network
from cfcheck.classifiers.wires import Source, Wire
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import NUMBER


@dataclass(eq=False, kw_only=True)
class Mixture(Source):
    """`wires @ weights + bias`."""

    wires: Sequence[Wire]
    weights: Floats
    bias: float


def mixed(wires: Sequence[Wire], layer: Layer) -> list[Wire]:
    """A wire for each of the layer's outputs."""
    return [
        Wire.of(Mixture(f"component {k} of step {id(wires):x}", NUMBER, wires=wires, weights=weights, bias=bias))
        for k, (weights, bias) in enumerate(zip(layer.weights.T, layer.bias, strict=True))
    ]


@dataclass(frozen=True, eq=False)
class Mixed(Headed):
    """A model whose input i is output i of `layer`, unless it is one of the user's columns."""

    inner: Headed
    layer: Layer

    def raw(self, inputs: Floats) -> Floats:
        from cfcheck.classifiers.loops import affine

        assert self.encoder
        self.encoder.admit(inputs)
        codes = affine(np.nan_to_num(self.encoder(inputs)), self.layer.weights, self.layer.bias, False)
        for i, name in enumerate(self.inner.inputs):
            if name in self.inputs:
                codes[:, i] = inputs[:, self.inputs.index(name)]
        return self.inner.raw(codes)

    def predict(self, inputs: Floats) -> Floats:
        """Rounding in the sums could send a row down another branch, which no margin at the end would show."""
        raw = self.raw(inputs)
        return self.library.predict(inputs) if self.library else self.head.decide(raw)


def unmixed(model: Headed) -> Headed:
    """The same model, reading no mixtures. A network stays one if nothing but scaling comes between."""
    assert model.encoder
    given = model.encoder.wires
    scaled = [wire for wire in given if isinstance(wire.source, Mixture)]
    if not scaled:
        return model
    if isinstance(model, Dense) and not any(len(wire.cuts) or np.isnan(wire.slope[0]) for wire in scaled):
        wires, layer = _first_layer(given)
        slopes, offsets = np.array([(w.slope[0], w.table[0]) if w in scaled else (1, 0) for w in given]).T
        steps = [layer, Layer.of(np.diag(slopes), offsets), *model.steps]
        return unmixed(network(steps, wires, model.classes, model.head))
    wires, layer = _first_layer(given)
    firsts = [model.encoder.column.index(column) for column in range(len(model.inputs))]
    layer, encoder = Layer.of(layer.weights[:, firsts], layer.bias[firsts]), Encoder(wires)
    shared = {"encoder": encoder, "single": model.single, "inexact": True}
    return unmixed(Mixed(encoder.inputs, model.classes, model.head, model, layer, **shared))  # type: ignore[arg-type]


def _first_layer(given: Sequence[Wire]) -> tuple[list[Wire], Layer]:
    """Earlier wires, and the layer over them that gives each of these wires its mixture, or else its own value."""
    terms = [
        (source.wires, source.weights, source.bias) if isinstance(source := wire.source, Mixture) else ([wire], 1, 0)
        for wire in given
    ]
    row = {wire: i for i, wire in enumerate(dict.fromkeys(wire for wires, _, _ in terms for wire in wires))}
    matrix = np.zeros((len(row), len(given)))
    for column, (wires, weights, _) in enumerate(terms):
        np.add.at(matrix[:, column], [row[wire] for wire in wires], weights)
    return list(row), Layer.of(matrix, [bias for _, _, bias in terms])
