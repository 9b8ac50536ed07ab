"""Walking an ONNX graph node by node, and refusing whatever is not one chain of layers."""

from __future__ import annotations

from dataclasses import replace
from enum import Enum, auto
from typing import Any

import numpy as np
import onnx

from cfcheck.classifiers import limits
from cfcheck.classifiers.forms import Label
from cfcheck.classifiers.network import Layer
from cfcheck.classifiers.readers.scikit.common import label
from cfcheck.classifiers.structure import require
from cfcheck.runtime.errors import InputError

_FLOATS: dict[int, type] = {onnx.TensorProto.FLOAT: np.float32, onnx.TensorProto.DOUBLE: np.float64}
_RESHAPING = ("Identity", "Flatten", "Reshape", "Squeeze", "Dropout")
_TRANSFORMS = {b"NONE": None, b"LOGISTIC": "Sigmoid", b"SOFTMAX": "Softmax"}


class Stage(Enum):
    """What a tensor holds."""

    RAW = auto()
    CHANCE = auto()
    OTHER_CHANCE = auto()
    CHANCES = auto()
    LOG_CHANCES = auto()
    LABEL = auto()


class Chain:
    """`inputs` gives each input's width and rank, and `batch` is the number of rows if the graph fixes it."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.layers: list[Layer] = []
        self.activation: str | None = None
        self.normalised = False
        self.classes: tuple[Label, ...] | None = None
        self.stages: dict[str, Stage] = {}
        self._constants: dict[str, Any] = {t.name: onnx.numpy_helper.to_array(t) for t in graph.initializer}
        nodes = self._begin(graph)
        for node in nodes:
            self._node = node
            self._options = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
            self._demand(node.domain in ("", "ai.onnx", "ai.onnx.ml"))
            if node.op_type == "Constant":
                self._constants[node.output[0]] = onnx.numpy_helper.to_array(self._options["value"])
            else:
                self._follow()
        require(self.layers and graph.output, "it has no layers")
        if any(self.stages.get(output.name) in (None, Stage.OTHER_CHANCE) for output in graph.output):
            raise InputError("an output of the ONNX graph is not the end of its chain of layers")

    @property
    def width(self) -> int:
        return len(self.layers[-1].bias) if self.layers else self.input_width

    def _begin(self, graph: onnx.GraphProto) -> list[onnx.NodeProto]:
        """Take in the inputs, and return the nodes that come after them."""
        tensors = {value.name: value.type.tensor_type for value in graph.input if value.name not in self._constants}
        require(tensors, "it has no input")
        nodes, names = list(graph.node), list(tensors)
        kinds = {tensor.elem_type for tensor in tensors.values()}
        shapes = {name: [dimension.dim_value for dimension in tensor.shape.dim] for name, tensor in tensors.items()}
        if len(kinds) > 1 or kinds - set(_FLOATS) or any(len(s) not in (1, 2) or s[-1] < 1 for s in shapes.values()):
            raise InputError("the ONNX graph must take rows of floats, of a fixed width")
        start = names[0]
        if len(names) > 1:
            joins = [node for node in nodes if node.op_type == "Concat" and sorted(node.input) == sorted(names)]
            if not joins or any(len(shape) != 2 for shape in shapes.values()) or joins[0].attribute[0].i not in (1, -1):
                raise InputError("an ONNX graph with several inputs must begin by joining them with `Concat`")
            nodes.remove(joins[0])
            names, start = list(joins[0].input), joins[0].output[0]
        self.inputs = {name: (shapes[name][-1], len(shapes[name])) for name in names}
        self.input_width = sum(width for width, _ in self.inputs.values())
        limits.require("inputs", self.input_width, limits.INPUTS)
        self.batch = shapes[names[0]][0] if len(shapes[names[0]]) == 2 else 1
        limits.require("values in one batch", self.batch * self.input_width, limits.TABLE_CELLS)
        self.dtype = _FLOATS[kinds.pop()]
        self.single = self.dtype is np.float32
        self.stages[start] = Stage.RAW
        return nodes

    def _follow(self) -> None:
        node, operation = self._node, self._node.op_type
        flowing = [name for name in node.input if name and name not in self._constants]
        if operation == "Identity" and not flowing:
            self._constants[node.output[0]] = self._constants[node.input[0]]
            return
        self._demand(flowing and all(name in self.stages for name in flowing))
        stages = [self.stages[name] for name in flowing]
        fixed = [self._constants[name] for name in node.input if name in self._constants]
        stage = stages[0]
        if operation == "Concat":
            self._demand(stages == [Stage.OTHER_CHANCE, Stage.CHANCE] and not fixed and self._is_across())
            stage = Stage.CHANCES
        elif operation in _RESHAPING or operation == "Cast":
            self._demand(len(flowing) == 1 and flowing[0] == node.input[0])
            if operation == "Cast" and stage != Stage.LABEL:
                self._demand(self._options["to"] in _FLOATS)
                self.single |= _FLOATS[self._options["to"]] is np.float32
        elif stages == [Stage.RAW] and not self.activation:
            stage = self._from_raw(flowing[0] == node.input[0], fixed)
        else:
            self._demand(len(flowing) == 1)
            stage = self._after_layers(stage, fixed)
        self.stages[node.output[-1] if operation == "LinearClassifier" else node.output[0]] = stage

    def _from_raw(self, comes_first: bool, fixed: list[Any]) -> Stage:
        operation, options = self._node.op_type, self._options
        self._demand(comes_first or operation in ("Add", "Mul", "Sub"))
        if operation in ("Sigmoid", "Softmax", "LogSoftmax"):
            return self._activate(operation)
        if operation in ("ArgMax", "ZipMap"):
            return self._after_layers(Stage.RAW, fixed)
        self._demand(Stage.LABEL not in self.stages.values())
        # Earlier tensors may not be used again, which rules out branches and skip connections.
        self.stages.clear()
        match operation:
            case "Relu":
                if not self.layers:
                    self._scale(1.0)
                self.layers[-1] = replace(self.layers[-1], rectify=True)
            case "MatMul":
                self.layers.append(Layer.of(fixed[0].reshape(len(fixed[0]), -1), 0.0))
            case "Gemm":
                self._demand(not options.get("transA"))
                weights = (fixed[0].T if options.get("transB") else fixed[0]).astype(np.float64)
                bias = options.get("beta", 1.0) * fixed[1].astype(np.float64) if fixed[1:] else 0.0
                self.layers.append(Layer.of(options.get("alpha", 1.0) * weights, bias))
            case "Add" | "Sub":
                if operation == "Sub" and not comes_first:
                    self._scale(-1.0)
                self._shift(-fixed[0] if operation == "Sub" and comes_first else fixed[0])
            case "Mul" | "Div":
                self._scale(fixed[0] if operation == "Mul" else 1 / fixed[0].astype(np.float64))
            case "Scaler":
                self.single = True
                self._shift(-np.array(options["offset"]))
                self._scale(options["scale"])
            case "BatchNormalization":
                self._demand(not options.get("training_mode"))
                scale, bias, mean, variance = (np.asarray(values, np.float64) for values in fixed)
                self._shift(-mean)
                self._scale(scale / np.sqrt(variance + options.get("epsilon", 1e-5)))
                self._shift(bias)
            case "LinearRegressor" | "LinearClassifier":
                return self._linear()
            case _:
                self._demand(False)
        return Stage.RAW

    def _linear(self) -> Stage:
        options, self.single = self._options, True
        self.layers.append(
            Layer.of(np.reshape(options["coefficients"], (-1, self.width)).T, options.get("intercepts", 0))
        )
        transform = options.get("post_transform", b"NONE")
        self._demand(transform in _TRANSFORMS)
        if self._node.op_type == "LinearClassifier":
            self._demand(self.width > 1)
            self.classes = _labels(options.get("classlabels_ints") or options["classlabels_strings"])
            self.stages[self._node.output[0]] = Stage.LABEL
        return self._activate(name) if (name := _TRANSFORMS[transform]) else Stage.RAW

    def _activate(self, operation: str) -> Stage:
        if operation == "Sigmoid":
            # Several sigmoids saturate to equal chances, so only a label taken from the raw outputs can be followed.
            self._demand(self.width == 1 or Stage.LABEL in self.stages.values())
        else:
            self._demand(self.width > 1 and self._is_across(-1))
        self.activation = operation
        return Stage.LOG_CHANCES if operation == "LogSoftmax" else Stage.CHANCE if self.width == 1 else Stage.CHANCES

    def _after_layers(self, stage: Stage, fixed: list[Any]) -> Stage:
        match self._node.op_type, stage:
            case "Sub", Stage.CHANCE:
                self._demand(self._node.input[0] in self._constants and (fixed[0] == 1).all())
                return Stage.OTHER_CHANCE
            case "ArgMax", Stage.RAW | Stage.CHANCES | Stage.LOG_CHANCES:
                self._demand(self._is_across() and not self._options.get("select_last_index"))
                self._demand(self.width > 1 or stage == Stage.CHANCES)
                self._demand(self.width == 1 or self.activation != "Sigmoid" or stage == Stage.RAW)
                return Stage.LABEL
            case "ArrayFeatureExtractor" | "Gather", Stage.LABEL:
                self._demand(self._node.input[0] in self._constants and self.classes is None)
                self.classes = _labels(fixed[0].ravel().tolist())
                self.stages = {name: known for name, known in self.stages.items() if known != Stage.LABEL}
            case "Normalizer", Stage.CHANCES:
                self._demand(self._options.get("norm") == b"L1")
                self.normalised = True
            case "ZipMap", Stage.CHANCES | Stage.RAW:
                pass
            case _:
                self._demand(False)
        return stage

    def _shift(self, terms: Any) -> None:
        last = self.layers[-1] if self.layers else None
        if last is None or last.rectify or last.bias.any():
            self._scale(1.0)
        self.layers[-1] = Layer.of(self.layers[-1].weights, self._row(terms))

    def _scale(self, factors: Any) -> None:
        limits.require("weights in one layer", self.width**2, limits.TABLE_CELLS)
        self.layers.append(Layer.of(np.diag(self._row(factors)), 0.0))

    def _row(self, values: Any) -> Any:
        return np.broadcast_to(np.asarray(values, np.float64), (1, self.width))[0]

    def _is_across(self, default: int = 0) -> bool:
        """Whether the node works along each row, and not down the batch."""
        return self._options.get("axis", default) in ((0, -1) if next(iter(self.inputs.values()))[1] == 1 else (1, -1))

    def _demand(self, holds: object) -> None:
        if not holds:
            node = self._node
            raise InputError(
                f"the ONNX operator `{node.op_type}`"
                + (f" (node `{node.name}`)" if node.name else "")
                + " is not supported here",
                hint="a graph must be one chain of affine steps and ReLUs, and may end in a sigmoid or a softmax",
            )


def _labels(values: list[Any]) -> tuple[Label, ...]:
    return tuple(label(value.decode() if isinstance(value, bytes) else value) for value in values)
