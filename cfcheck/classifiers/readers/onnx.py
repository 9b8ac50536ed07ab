"""ONNX graphs that are a chain of affine steps and ReLUs, with a sigmoid, a softmax or nothing at the end."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from cfcheck.classifiers.encoder import Encoder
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
from cfcheck.classifiers.readers.onnx_chain import Chain, Stage
from cfcheck.classifiers.wires import Supply
from cfcheck.formula.arrays import Array, Floats

# ONNX Runtime approximates its sigmoid and softmax.
_SINGLE_FUZZ = 1e-6


def read(source: Path | onnx.ModelProto, supply: Supply, labels: tuple[Label, ...] | None) -> Classifier:
    model = onnx.load(source, format="protobuf") if isinstance(source, Path) else source
    chain = Chain(model.graph)
    names = list(chain.inputs) if len(chain.inputs) == chain.input_width > 1 else None
    wires = [wire.complete("the network") for wire in supply.wires(names, chain.input_width)]
    # One bare output is a logit if the spec declares classes, and otherwise a regressor's value.
    is_regressor = chain.width == 1 and not chain.activation and not labels
    classes = None if is_regressor else chain.classes or tuple(range(max(2, chain.width)))
    head = Regression() if is_regressor else replace(_head(chain), fuzz=_SINGLE_FUZZ if chain.single else 1e-14)
    ours = network(chain.layers, wires, classes, head, chain.single)
    assert ours.encoder
    return confirmed(ours, _runtime(model, chain, ours.encoder, classes))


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


def _runtime(model: onnx.ModelProto, chain: Chain, encoder: Encoder, classes: tuple[Label, ...] | None) -> Opaque:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    batch = chain.batch

    def run(output: str, codes: Floats) -> Array:
        encoded: Array = encoder(codes).astype(chain.dtype)
        size = batch or len(encoded)
        padded = np.resize(encoded, (-(-len(encoded) // size) * size, encoded.shape[1]))
        parts = []
        for rows in np.split(padded, len(padded) // size):
            columns = np.split(rows, np.cumsum([width for width, _ in chain.inputs.values()])[:-1], axis=1)
            feed = {
                n: c if rank == 2 else c[0] for (n, (_, rank)), c in zip(chain.inputs.items(), columns, strict=True)
            }
            [result] = session.run([output], feed)
            if isinstance(result, list):
                result = [[row[label] for label in classes or ()] for row in result]
            parts.append(np.reshape(result, (size, -1)))
        return np.concatenate(parts)[: len(codes)]

    outputs = {chain.stages[output.name]: output.name for output in model.graph.output}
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
        values = run(outputs[Stage.RAW], codes) if chance is None else chances(codes)
        if classes is None:
            return values
        return np.array(classes, object)[values.argmax(axis=1) if values.shape[1] > 1 else (values[:, 0] > 0) * 1]

    return Opaque(encoder.inputs, classes, "ONNX Runtime", answer, chances if chance else None)
