"""Walking the rest of a graph node by node, and refusing whatever is not one chain of layers or one tree ensemble."""

from __future__ import annotations

from dataclasses import replace
from enum import Enum, auto
from typing import Any

import numpy as np
import onnx

from cfcheck.classifiers import limits
from cfcheck.classifiers.forms import Label
from cfcheck.classifiers.heads import no_scores
from cfcheck.classifiers.network import Layer
from cfcheck.classifiers.readers.onnx import trees
from cfcheck.classifiers.readers.onnx.front import Front
from cfcheck.classifiers.readers.onnx.nodes import FLOATS, TREES, labels, session
from cfcheck.formula.arrays import Array
from cfcheck.runtime.errors import InputError

_RESHAPING = ("Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Dropout")
_SELECTING = ("Gather", "Slice", "ArrayFeatureExtractor")
_TRANSFORMS = {b"NONE": None, b"LOGISTIC": "Sigmoid", b"SOFTMAX": "Softmax"}
# `Clip` writes a bound that it lacks as the largest float32.
_NO_BOUND = 1e38


class Stage(Enum):
    """What a tensor holds. Nothing may be computed from one that is `SPARE`."""

    RAW = auto()
    VALUE = auto()
    CHANCE = auto()
    OTHER_CHANCE = auto()
    CHANCES = auto()
    TOTAL = auto()
    LOG_CHANCES = auto()
    LABEL = auto()
    SPARE = auto()


class Chain:
    """The `layers` or the `forest`, and then the `activation`. `stages` says what each tensor at the end holds."""

    def __init__(self, model: onnx.ModelProto, front: Front, constants: dict[str, Any]) -> None:
        self.layers: list[Layer] = []
        self.forest: trees.Forest | None = None
        self.activation: str | None = None
        self.normalised, self.single, self.width = False, front.single, len(front.wires)
        self.classes: tuple[Label, ...] | None = None
        self.stages = {front.end: Stage.RAW}
        self._constants, self._rows = dict(constants), front.shape[0] if len(front.shape) == 2 else 1
        # Tensors that are worked out from shapes, as for PyTorch's `view`.
        self._sizes: set[str] = set()
        known = {front.end, "", *constants, *(name for node in front.rest for name in node.outputs)}
        for node in front.rest:
            node.demand(known.issuperset(node.inputs))
        self._trial = _trial(model, front)
        for node in front.rest:
            self._node = node
            self._follow()
        if any(self.stages.get(out.name) in (None, Stage.OTHER_CHANCE, Stage.TOTAL) for out in model.graph.output):
            raise InputError("an output of the ONNX graph is not the end of its chain of layers")
        for node in (node for node in front.rest if node.kind == "ZipMap"):
            [names] = node.options.values()
            node.demand(
                labels(names) == (self.classes or tuple(range(len(names)))), "names other classes than the label"
            )
        if not self.layers and not self.forest:
            self._scale(1.0)

    def _follow(self) -> None:
        node, operation = self._node, self._node.kind
        flowing = [name for name in node.inputs if name and name not in self._constants]
        if not flowing:
            node.demand(operation != "Dropout")
            self._constants |= {name: self._trial[name] for name in node.outputs if name}
            return
        if operation == "Shape" or self._sizes.issuperset(flowing):
            self._sizes.update(node.outputs)
            return
        flowing = flowing[:1] if operation == "Reshape" and self._sizes.issuperset(flowing[1:]) else flowing
        node.demand(all(self.stages.get(name, Stage.SPARE) != Stage.SPARE for name in flowing))
        stages = [self.stages[name] for name in flowing]
        fixed = [self._constants[name] for name in node.inputs if name in self._constants]
        stage, given, comes_first = stages[0], self._trial[flowing[0]], flowing[0] == node.inputs[0]
        if operation in _RESHAPING or operation == "Cast":
            node.demand(len(flowing) == 1 and comes_first and not (operation == "Dropout" and any(fixed[1:])))
            if operation == "Cast" and stage != Stage.LABEL:
                node.demand(node.options["to"] in FLOATS)
                self.single |= FLOATS[node.options["to"]] is np.float32
        elif operation == "Concat":
            node.demand(stages == [Stage.OTHER_CHANCE, Stage.CHANCE] and not fixed and self._is_across())
            node.demand(given.shape[-1] == 1)
            stage = Stage.CHANCES
        elif operation == "Div" and stages == [Stage.CHANCES, Stage.TOTAL]:
            node.demand(self._trial[flowing[1]].shape == (*given.shape[:-1], 1))
            self.normalised = True
        else:
            # A reshaping keeps the order of the values, so a row is whole if it fills the last axis.
            node.demand(len(flowing) == 1 and (given.size == self._rows or given.size == self._rows * given.shape[-1]))
            if operation in _SELECTING and comes_first:
                stage = self._select(stage, fixed)
            elif stage == Stage.RAW and not self.activation and operation not in ("ArgMax", "ZipMap"):
                stage = self._from_raw(comes_first, fixed)
            else:
                stage = self._after_layers(stage, fixed)
            if stage in (Stage.RAW, Stage.CHANCE) and not self.classes:
                node.demand(self._trial[node.outputs[0]].size == self._rows * self.width)
        self.stages[node.outputs[-1] if operation.endswith("Classifier") else node.outputs[0]] = stage

    def _from_raw(self, comes_first: bool, fixed: list[Any]) -> Stage:
        node, operation, options = self._node, self._node.kind, self._node.options
        node.demand(comes_first or operation in ("Add", "Mul", "Sub"))
        if operation in ("Sigmoid", "Softmax", "LogSoftmax"):
            return self._activate(operation)
        self._move_on()
        match operation:
            case "Exp" if self.forest and self.width == 1:
                self.activation = operation
                return Stage.VALUE
            case _ if operation in TREES:
                return self._trees()
            case "Relu":
                if not self.layers:
                    self._scale(1.0)
                self.layers[-1] = replace(self.layers[-1], rectify=True)
            case "LeakyRelu" | "PRelu":
                slope = fixed[0] if fixed else np.float32(options.get("alpha", 0.01))
                self._bend(0.0, [(1.0, 0.0, 1.0), (-1.0, 0.0, -self._row(slope))])
            case "Clip":
                self._clip()
            case "MatMul":
                node.demand(fixed[0].ndim <= 2)
                self._add(Layer.of(fixed[0].reshape(len(fixed[0]), -1), 0.0))
            case "Gemm":
                node.demand(not options.get("transA"))
                weights = (fixed[0].T if options.get("transB") else fixed[0]).astype(np.float64)
                bias = options.get("beta", 1.0) * fixed[1].astype(np.float64) if fixed[1:] else np.zeros(1)
                node.demand(bias.size == 1 or bias.size == bias.shape[-1])
                self._add(Layer.of(options.get("alpha", 1.0) * weights, bias))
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
                node.demand(not options.get("training_mode") and len(node.outputs) == 1)
                node.demand(self._trial[node.inputs[0]].ndim == 2)
                scale, bias, mean, variance = (np.asarray(values, np.float64) for values in fixed)
                self._shift(-mean)
                self._scale(scale / np.sqrt(variance + options.get("epsilon", 1e-5)))
                self._shift(bias)
            case "LinearRegressor" | "LinearClassifier":
                return self._linear()
            case _:
                node.demand(False)
        return Stage.RAW

    def _move_on(self) -> None:
        """Earlier tensors may not be used again, which rules out branches and skip connections."""
        self._node.demand(Stage.LABEL not in self.stages.values())
        self.stages.clear()

    def _trees(self) -> Stage:
        self._node.demand(not self.layers and not self.forest)
        self.forest = forest = trees.read(self._node)
        self.single, self.width, self.classes = True, len(forest.base), forest.classes
        if not forest.head:
            return Stage.RAW
        self.activation, self.stages[self._node.outputs[0]] = self._node.kind, Stage.LABEL
        return Stage.RAW if getattr(forest.head, "chances", None) is no_scores else Stage.CHANCES

    def _linear(self) -> Stage:
        node, options, self.single = self._node, self._node.options, True
        self._add(Layer.of(np.reshape(options["coefficients"], (-1, self.width)).T, options.get("intercepts", 0)))
        transform = options.get("post_transform", b"NONE")
        node.demand(transform in _TRANSFORMS)
        if node.kind == "LinearClassifier":
            node.demand(self.width > 1)
            self.classes = labels(options.get("classlabels_ints") or options["classlabels_strings"])
            self.stages[node.outputs[0]] = Stage.LABEL
        return self._activate(name) if (name := _TRANSFORMS[transform]) else Stage.RAW

    def _clip(self) -> None:
        node = self._node
        given = dict(zip(("min", "max"), map(self._constants.get, node.inputs[1:]), strict=False)) | node.options
        low, high = (np.asarray(given.get(end), np.float64).item() for end in ("min", "max"))
        node.demand(not low > high)
        match low > -_NO_BOUND, high < _NO_BOUND:
            case True, True:
                self._bend(low, [(1.0, -low, 1.0), (1.0, -high, -1.0)])
            case True, False:
                self._bend(low, [(1.0, -low, 1.0)])
            case False, True:
                self._bend(high, [(-1.0, high, -1.0)])

    def _bend(self, level: float, terms: list[tuple[float, float, Any]]) -> None:
        """Each x becomes `level` plus, for each term (a, b, c), `c * relu(a * x + b)`."""
        limits.require("weights in one layer", len(terms) * self.width**2, limits.TABLE_CELLS)
        unit = np.eye(self.width)
        self._add(
            Layer.of(np.hstack([a * unit for a, _, _ in terms]), np.repeat([b for _, b, _ in terms], len(unit)), True)
        )
        self._add(Layer.of(np.vstack([c * unit for _, _, c in terms]), level))

    def _select(self, stage: Stage, fixed: list[Any]) -> Stage:
        """Some of the columns, as in PyTorch's `x[:, 0]`."""
        node, given = self._node, self._trial[self._node.inputs[0]]
        if Stage.LABEL in self.stages.values() and stage == Stage.RAW:
            return Stage.SPARE
        node.demand(given.shape[-1] == self.width and given.size == self._rows * self.width)
        if node.kind == "Slice":
            lists: list[Any] = [array.tolist() for array in fixed]
            starts, ends, axes, steps = lists + [None] * (4 - len(fixed))
            chosen = np.arange(self.width)
            for start, end, axis, step in zip(
                starts, ends, axes or range(len(starts)), steps or [1] * len(starts), strict=True
            ):
                if axis % given.ndim == given.ndim - 1:
                    chosen = chosen[start:end:step]
                else:
                    node.demand((start, step) == (0, 1) and end >= 2**31 - 1)
        else:
            node.demand(node.kind != "Gather" or self._is_across())
            chosen = np.arange(self.width)[fixed[0].ravel()]
        if chosen.tolist() == list(range(self.width)):
            return stage
        weights = np.eye(self.width)[:, chosen]
        if stage == Stage.CHANCES and self.activation == "Softmax" and (self.width, len(chosen)) == (2, 1):
            # One of two softmax chances is the sigmoid of its lead.
            weights, stage, self.activation = 2 * weights - 1, Stage.CHANCE, "Sigmoid"
        else:
            node.demand(stage == Stage.RAW and not self.activation)
        self._move_on()
        self._add(Layer.of(weights, 0.0))
        return stage

    def _activate(self, operation: str) -> Stage:
        if operation == "Sigmoid":
            # Several sigmoids saturate to equal chances, so only a label taken from the raw outputs can be followed.
            self._node.demand(self.width == 1 or Stage.LABEL in self.stages.values())
        else:
            self._node.demand(self.width > 1 and self._is_across(-1))
        self.activation = operation
        return Stage.LOG_CHANCES if operation == "LogSoftmax" else Stage.CHANCE if self.width == 1 else Stage.CHANCES

    def _after_layers(self, stage: Stage, fixed: list[Any]) -> Stage:
        node = self._node
        match node.kind, stage:
            case "Sub", Stage.CHANCE:
                node.demand(node.inputs[0] in self._constants and (fixed[0] == 1).all())
                return Stage.OTHER_CHANCE
            case "ArgMax", Stage.RAW | Stage.CHANCES | Stage.LOG_CHANCES:
                node.demand(self._is_across() and not node.options.get("select_last_index"))
                node.demand(self.width > 1 or stage == Stage.CHANCES)
                node.demand(self.width == 1 or self.activation != "Sigmoid" or stage == Stage.RAW)
                return Stage.LABEL
            case "ArrayFeatureExtractor" | "Gather", Stage.LABEL:
                node.demand(node.inputs[0] in self._constants and self.classes is None)
                self.classes = labels(fixed[0].ravel().tolist())
                self.stages = {name: known for name, known in self.stages.items() if known != Stage.LABEL}
            case "Normalizer", Stage.CHANCES:
                node.demand(node.options.get("norm") == b"L1" and not self.forest)
                self.normalised = True
            case "ReduceSum", Stage.CHANCES:
                axes = np.ravel(fixed[0] if fixed else node.options.get("axes", ())).tolist()
                node.demand(axes in ([-1], [self._trial[node.inputs[0]].ndim - 1]) and not self.forest)
                return Stage.TOTAL
            case ("ZipMap", Stage.CHANCES | Stage.RAW) | ("Abs", Stage.CHANCES):
                pass
            case _:
                node.demand(False)
        return stage

    def _add(self, layer: Layer) -> None:
        if self.forest:
            self._node.demand(False)
        self.layers.append(layer)
        self.width = len(layer.bias)

    def _shift(self, terms: Any) -> None:
        last = self.layers[-1] if self.layers else None
        if last is None or last.rectify or last.bias.any():
            self._scale(1.0)
        self.layers[-1] = Layer.of(self.layers[-1].weights, self._row(terms))

    def _scale(self, factors: Any) -> None:
        limits.require("weights in one layer", self.width**2, limits.TABLE_CELLS)
        self._add(Layer.of(np.diag(self._row(factors)), 0.0))

    def _row(self, values: Any) -> Any:
        if np.size(values) > 1:
            self._node.demand(np.size(values) == np.shape(values)[-1] == self.width)
        return np.broadcast_to(np.ravel(values).astype(np.float64), self.width)

    def _is_across(self, default: int = 0) -> bool:
        """Whether the node works along each row, and not down the batch."""
        return self._node.options.get("axis", default) in (-1, self._trial[self._node.inputs[0]].ndim - 1)


def _trial(model: onnx.ModelProto, front: Front) -> dict[str, Array]:
    """Every tensor, when these nodes run on zeros. That gives their shapes, and the values of those that are fixed."""
    zeros: Array = np.zeros(front.shape, front.dtype)
    names = [name for node in front.rest for name in node.outputs if name]
    if not names:
        return {front.end: zeros}
    start = onnx.helper.make_tensor_value_info(
        front.end, onnx.helper.np_dtype_to_tensor_dtype(zeros.dtype), zeros.shape
    )
    values = session(model, front.rest, [start], names).run(names, {front.end: zeros})
    return {front.end: zeros, **dict(zip(names, values, strict=True))}
