"""ONNX graphs: an encoding of the columns in `front`, and then in `chain` a network or an ensemble of `trees`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from cfcheck.classifiers.forms import Classifier, Label
from cfcheck.classifiers.heads import (
    Argmax,
    Binary,
    Link,
    Regression,
    expit,
    logistic,
    no_scores,
    normalised,
    paired,
    softmax,
)
from cfcheck.classifiers.live import confirmed
from cfcheck.classifiers.network import network
from cfcheck.classifiers.opaque import Opaque
from cfcheck.classifiers.readers.onnx import nodes
from cfcheck.classifiers.readers.onnx.chain import Chain, Stage
from cfcheck.classifiers.readers.onnx.front import Front
from cfcheck.classifiers.wires import Supply
from cfcheck.formula.arrays import Array, Floats

# ONNX Runtime approximates its sigmoid and softmax.
_SINGLE_FUZZ = 1e-6


def read(source: Path | onnx.ModelProto, supply: Supply, labels: tuple[Label, ...] | None) -> Classifier:
    model = onnx.load(source, format="protobuf") if isinstance(source, Path) else source
    listed, constants = nodes.read(model)
    front = Front(model.graph, listed, constants, supply)
    chain = Chain(model, front, constants)
    # One bare output is a logit if the spec declares classes, and otherwise a regressor's value.
    is_regressor = chain.activation == "Exp" or (chain.width == 1 and not chain.activation and not labels)
    classes = None if is_regressor else chain.classes or tuple(range(max(2, chain.width)))
    head: Link = Regression(np.exp if chain.activation else np.asarray)
    if not is_regressor:
        own = chain.forest.head if chain.forest else None
        head = replace(own or _head(chain), fuzz=_SINGLE_FUZZ if chain.single else 1e-14)
    if chain.forest:
        ours = chain.forest.model(front.wires, front.dtype, classes, head)
    else:
        ours = network(
            chain.layers, [wire.complete("the network") for wire in front.wires], classes, head, chain.single
        )
    session = nodes.session(model, listed, model.graph.input, [output.name for output in model.graph.output])
    return confirmed(ours, _runtime(session, front, chain, ours.inputs, classes))


def _head(chain: Chain) -> Link:
    blur = 2.0**-21 if chain.single else 2.0**-50
    if chain.width == 1:
        if not chain.activation:
            return Binary(no_scores, lambda raw: raw > 0)
        return logistic(expit)
    if chain.activation == "Sigmoid":
        if chain.normalised:
            return Argmax(lambda raw: normalised(expit(raw)))
        return Argmax(expit, separate=True)
    return Argmax(softmax, blur=blur) if chain.activation else Argmax(no_scores)


def _runtime(
    session: Any, front: Front, chain: Chain, inputs: tuple[str, ...], classes: tuple[Label, ...] | None
) -> Opaque:
    def run(output: str, codes: Floats) -> Array:
        parts = []
        for feed in front.feeds(inputs, codes):
            [result] = session.run([output], feed)
            parts.append(np.reshape(result, (front.batch or len(codes), -1)))
        return np.concatenate(parts)[: len(codes)]

    outputs = {chain.stages[output.name]: output.name for output in session.get_outputs()}
    chance = next((outputs[s] for s in (Stage.CHANCES, Stage.CHANCE, Stage.LOG_CHANCES) if s in outputs), None)

    def chances(codes: Floats) -> Array:
        assert chance
        values = run(chance, codes)
        if chain.stages[chance] == Stage.LOG_CHANCES:
            return np.asarray(np.exp(values))
        return paired(values[:, 0]) if values.shape[1] == 1 else values

    def answer(codes: Floats) -> Any:
        if Stage.LABEL in outputs:
            return run(outputs[Stage.LABEL], codes)
        values = run(outputs.get(Stage.VALUE) or outputs[Stage.RAW], codes) if chance is None else chances(codes)
        if classes is None:
            return values
        return np.array(classes, object)[values.argmax(axis=1) if values.shape[1] > 1 else (values[:, 0] > 0) * 1]

    return Opaque(inputs, classes, "ONNX Runtime", answer, chances if chance else None)
