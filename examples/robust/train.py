"""Train a 1-Lipschitz network and an ordinary one on tumours, and write them and a held-out table to `out/`.

The data are scikit-learn's copy of Breast Cancer Wisconsin (Diagnostic), by W. Wolberg, O. Mangasarian,
N. Street and W. Street.
"""

import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from sklearn.datasets import load_breast_cancer

COLUMNS = {
    "radius": "worst radius",
    "texture": "worst texture",
    "smoothness": "worst smoothness",
    "concavity": "worst concave points",
}
WIDTHS = [len(COLUMNS), 12, 8, 1]
HELD_OUT = 80
# Training sees measurements as (x - CENTRE) / UNIT. The output is scaled back, which keeps the Lipschitz constant.
CENTRE, UNIT = 40.0, 20.0
HINGE_MARGIN, HINGE_WEIGHT = 0.25, 5.0
STEPS, RATE = 1500, 0.01
# Just under 1, so that rounding cannot take the constant past 1.
LARGEST_STRETCH = 0.9999

Layers = list[list[np.ndarray]]


def tumours() -> tuple[np.ndarray, np.ndarray]:
    """Shuffled measurements, each in whole percent of its range, and whether each tumour is malignant."""
    data = load_breast_cancer()
    values = data.data[:, [list(data.feature_names).index(name) for name in COLUMNS.values()]]
    order = np.random.default_rng(0).permutation(len(values))
    return np.rint(100 * (values - values.min(axis=0)) / np.ptp(values, axis=0))[order], data.target[order] == 0


def transport_loss(outputs: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The gradient of the Kantorovich-Rubinstein loss, which pulls the classes' means apart, plus a hinge."""
    class_sizes = np.where(signs > 0, (signs > 0).sum(), (signs < 0).sum())
    return -signs * (1 / class_sizes + HINGE_WEIGHT * (signs * outputs < HINGE_MARGIN) / len(signs))


def logistic_loss(outputs: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The gradient of the cross-entropy."""
    return -signs * (1 - np.tanh(signs * outputs / 2)) / 2 / len(signs)


def contracted(weights: np.ndarray) -> np.ndarray:
    """The nearest matrix that stretches no vector. With ReLUs between such layers, a network is 1-Lipschitz."""
    left, stretches, right = np.linalg.svd(weights, full_matrices=False)
    return left * np.minimum(stretches, LARGEST_STRETCH) @ right


def trained(inputs: np.ndarray, signs: np.ndarray, loss: Callable, constrain: Callable) -> Layers:
    """Projected gradient descent with momentum."""
    random = np.random.default_rng(1)
    layers = [[constrain(random.normal(0, a**-0.5, (a, b))), np.zeros(b)] for a, b in pairwise(WIDTHS)]
    speeds = [[np.zeros_like(part) for part in layer] for layer in layers]
    for _ in range(STEPS):
        seen = [inputs]
        for weights, bias in layers:
            outputs = seen[-1] @ weights + bias
            seen.append(np.maximum(outputs, 0))
        gradient = loss(outputs[:, 0], signs)[:, None]
        for layer, speed, before in zip(layers[::-1], speeds[::-1], seen[-2::-1], strict=True):
            speed[:] = 0.9 * speed[0] + before.T @ gradient, 0.9 * speed[1] + gradient.sum(axis=0)
            gradient = gradient @ layer[0].T * (before > 0)
            layer[:] = constrain(layer[0] - RATE * speed[0]), layer[1] - RATE * speed[1]
    return layers


def as_onnx(layers: Layers) -> onnx.ModelProto:
    """A graph with one named input per measurement, and one output that is positive for malignant."""
    constants = {"centre": np.array(CENTRE), "unit": np.array(UNIT)}
    nodes = [helper.make_node("Concat", list(COLUMNS), ["0"], axis=1)]

    def then(operation: str, *operands: str) -> None:
        nodes.append(helper.make_node(operation, [str(len(nodes) - 1), *operands], [str(len(nodes))]))

    then("Sub", "centre")
    then("Div", "unit")
    for depth, (weights, bias) in enumerate(layers):
        constants |= {f"weights{depth}": weights, f"bias{depth}": bias}
        if depth:
            then("Relu")
        then("Gemm", f"weights{depth}", f"bias{depth}")
    then("Mul", "unit")
    *inputs, output = (
        helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, [None, 1])
        for name in [*COLUMNS, nodes[-1].output[0]]
    )
    tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "tumours", inputs, [output], tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def main(folder: Path) -> None:
    values, malignant = tumours()
    inputs, signs = (values[HELD_OUT:] - CENTRE) / UNIT, np.where(malignant[HELD_OUT:], 1.0, -1.0)
    folder.mkdir(exist_ok=True)
    onnx.save(as_onnx(trained(inputs, signs, transport_loss, contracted)), folder / "robust.onnx")
    onnx.save(as_onnx(trained(inputs, signs, logistic_loss, np.asarray)), folder / "ordinary.onnx")
    table = np.column_stack([values, malignant])[:HELD_OUT]
    np.savetxt(folder / "tumours.csv", table, "%d", ",", header=",".join([*COLUMNS, "biopsy"]), comments="")
    print(f"Trained on {len(inputs)} tumours, and held out {HELD_OUT}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "out")
