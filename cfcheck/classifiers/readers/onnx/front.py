"""A graph's inputs, and the nodes after them that work on one column at a time. Their tensors are arrays of wires."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import onnx

from cfcheck.classifiers import limits, live
from cfcheck.classifiers.categories import UNKNOWN, locate
from cfcheck.classifiers.floats import single
from cfcheck.classifiers.readers.onnx.nodes import FLOATS, TREES, Node
from cfcheck.classifiers.structure import require
from cfcheck.classifiers.wires import Source, Supply, Wire
from cfcheck.formula.arrays import Array, Floats
from cfcheck.formula.domains import Grid
from cfcheck.runtime.errors import InputError

_TYPES: dict[int, type] = FLOATS | {
    onnx.TensorProto.INT32: np.int32,
    onnx.TensorProto.INT64: np.int64,
    onnx.TensorProto.STRING: object,
}
_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
_AFFINE = (*_ARITHMETIC, "Scaler")
_ENCODING = ("Concat", "Imputer", "LabelEncoder", "OneHotEncoder", "Gather", "ArrayFeatureExtractor")


class Front:
    """`wires` are the columns of the tensor `end`, which the nodes in `rest` go on from.

    `batch` is the number of rows if the graph fixes it, and `single` says that a step was in float32.
    """

    def __init__(self, graph: onnx.GraphProto, nodes: list[Node], constants: dict[str, Any], supply: Supply) -> None:
        self._constants = constants
        self._tensors: dict[str, Array] = {}
        self._types: dict[str, type] = {}
        self._shifted: set[str] = set()
        self._truncated: set[Source] = set()
        self._for_trees = any(node.kind in TREES for node in nodes)
        self._begin(graph, supply)
        own = self._own(nodes)
        for node in own:
            self._follow(node)
        self.rest = [node for node in nodes if node not in own]
        self.end = own[-1].outputs[0] if own else next(iter(self._shapes))
        self.dtype, self.single = self._types[self.end], np.float32 in self._types.values()
        if not own and len(self._shapes) > 1:
            raise InputError("an ONNX graph with several inputs must join them with `Concat`")
        if self._tensors[self.end].ndim != 2 or self.dtype is object:
            raise InputError("the ONNX graph must give its model rows of numbers")
        self.wires: list[Wire] = self._tensors[self.end][0].tolist()
        self.shape = (*[self.batch or 2] * (self._rank - 1), len(self.wires))
        for wire in () if self._for_trees else self.wires:
            if wire.source in self._truncated and not wire.is_stepped and _has_fractions(wire.source):
                raise InputError(f"the ONNX graph takes `{wire.source.name}` as a whole number, but it has fractions")

    def feeds(self, inputs: tuple[str, ...], codes: Floats) -> list[dict[str, Array]]:
        """The rows as the graph takes them, in batches. The last is filled up with repeats."""
        size = self.batch or len(codes)
        codes = np.resize(codes, (-(-len(codes) // size) * size, codes.shape[1]))
        columns = iter(live.spelled(self._given, inputs, codes))
        tensors: dict[str, Array] = {}
        for name, shape in self._shapes.items():
            table, kind = np.column_stack([next(columns) for _ in range(shape[-1])]), self._types[name]
            with np.errstate(all="ignore"):
                tensors[name] = (table.astype(str) if kind is object else table).astype(kind)
        return [
            {name: rows[start : start + size] if self._rank == 2 else rows[start] for name, rows in tensors.items()}
            for start in range(0, len(codes), size)
        ]

    def _begin(self, graph: onnx.GraphProto, supply: Supply) -> None:
        given = {value.name: value.type.tensor_type for value in graph.input if value.name not in self._constants}
        require(given, "it has no input")
        self._shapes = {name: [size.dim_value for size in tensor.shape.dim] for name, tensor in given.items()}
        first = next(iter(self._shapes.values()))
        self._rank, self.batch = len(first), first[0] if len(first) == 2 else 1
        ranks = (1, 2) if len(given) == 1 else (2,)
        for name, shape in self._shapes.items():
            if given[name].elem_type not in _TYPES or len(shape) not in ranks or shape[-1] < 1:
                raise InputError(f"the ONNX input `{name}` must take rows of numbers or text, of a fixed width")
        # Inputs without names are listed in the order in which the graph joins them.
        joins = [n.input for n in graph.node if n.op_type == "Concat" and sorted(n.input) == sorted(given)]
        self._shapes = {name: self._shapes[name] for name in (joins[0] if joins else given)}
        width = sum(shape[-1] for shape in self._shapes.values())
        limits.require("inputs", width, limits.INPUTS)
        limits.require("values in one batch", self.batch * width, limits.TABLE_CELLS)
        self._given = supply.wires(list(self._shapes) if len(given) == width > 1 else None, width)
        wires = iter(self._given)
        for name, shape in self._shapes.items():
            kind = self._types[name] = _TYPES[given[name].elem_type]
            self._tensors[name] = np.array([[self._as_input(next(wires), kind) for _ in range(shape[-1])]])

    def _as_input(self, wire: Wire, kind: type) -> Wire:
        if kind is object:
            return wire.refusing(np.arange(len(wire.table)) > len(wire.cuts), "text in ONNX cannot be missing")
        return wire.numeric() if kind in FLOATS.values() else self._whole(wire)

    def _whole(self, wire: Wire) -> Wire:
        self._truncated.add(wire.source)
        return wire.complete("a tensor of whole numbers").then(np.trunc, 1.0)

    def _own(self, nodes: list[Node]) -> list[Node]:
        known, own = set(self._tensors), []
        for node in nodes if self._rank == 2 else ():
            flowing = [name for name in node.inputs if name not in self._constants]
            if (
                node.kind in (*_ENCODING, *_AFFINE, "Cast", "Identity", "Reshape")
                and flowing
                and known.issuperset(flowing)
            ):
                known.update(node.outputs)
                own.append(node)
        encoded = max((i for i, node in enumerate(own) if node.kind in _ENCODING), default=0)
        return own if self._for_trees else own[:encoded] + list(takewhile(_is_not_affine, own[encoded:]))

    def _follow(self, node: Node) -> None:
        first, options = node.inputs[0], node.options
        flowing = [name for name in node.inputs if name in self._tensors]
        node.demand(flowing == (node.inputs if node.kind == "Concat" else [first]))
        tensor, kind = self._tensors[first], self._types[first]
        fixed = [self._constants[name] for name in node.inputs if name in self._constants]
        match node.kind:
            case "Concat":
                node.demand(options["axis"] % tensor.ndim)
                tensor = np.concatenate([self._tensors[name] for name in flowing], options["axis"])
            case "Gather":
                node.demand(options.get("axis", 0) % tensor.ndim)
                tensor = tensor.take(fixed[0], options["axis"])
            case "ArrayFeatureExtractor":
                tensor = tensor.take(fixed[0].ravel(), -1)
            case "Reshape":
                rows, *others = fixed[0].tolist()
                node.demand(rows in (-1, 0, self.batch) and 0 not in others)
                node.demand(-1 in others or np.prod(others) == tensor.size)
                tensor = tensor.reshape(1, *others)
            case "Cast":
                node.demand(kind is not object and _TYPES.get(options["to"], object) is not object)
                tensor, kind = self._cast(tensor, kind, _TYPES[options["to"]]), _TYPES[options["to"]]
            case "Imputer":
                marker, values = options.get("replaced_value_float", 0.0), options["imputed_value_floats"]
                tensor = _each(_imputed, tensor, marker, values)
            case "LabelEncoder":
                tensor = _each(lambda wire: _relabelled(_exact(wire, kind), options), tensor)
                kind = np.int64 if "values_int64s" in options else np.float32
            case "OneHotEncoder":
                node.demand(kind not in FLOATS.values())
                ones = [_one_hot(wire, options) for wire in tensor.flat]
                tensor, kind = np.array(ones).reshape(*tensor.shape, -1), np.float32
            case "Scaler":
                # Only its result is cast to float32.
                kind = np.float64 if kind is np.float64 else np.float32
                tensor = self._arithmetic(node, tensor, kind, "Sub", options["offset"])
                tensor = self._arithmetic(node, tensor, kind, "Mul", options["scale"])
                tensor, kind = self._cast(tensor, kind, np.float32), np.float32
            case operation if operation in _ARITHMETIC:
                node.demand(kind in FLOATS.values() and (fixed[0].ndim < 2 or len(fixed[0]) == 1))
                tensor = self._arithmetic(node, tensor, kind, operation, fixed[0])
        limits.require("encoded inputs", tensor.size, limits.INPUTS)
        if self._shifted.intersection(flowing):
            self._shifted.add(node.outputs[0])
        self._tensors[node.outputs[0]], self._types[node.outputs[0]] = tensor, kind

    def _cast(self, tensor: Array, old: type, new: type) -> Array:
        if new in FLOATS.values():
            return tensor if new is old else _each(lambda wire: _exact(_exact(wire, old), new), tensor)
        return _each(lambda wire: self._whole(_exact(wire, old)), tensor) if old in FLOATS.values() else tensor

    def _arithmetic(self, node: Node, tensor: Array, kind: type, operation: str, operands: Any) -> Array:
        node.demand(np.isfinite(operands).all() and (operation in ("Add", "Sub") or np.all(operands)))
        if operation in ("Add", "Sub"):
            # Two shifts could cancel, and leave more rounding than a network's margin allows for.
            node.demand(self._for_trees or node.inputs[0] not in self._shifted)
            self._shifted.add(node.outputs[0])

        def apply(wire: Wire, operand: float) -> Wire:
            slope = {"Mul": operand, "Div": 1 / (operand or 1)}.get(operation, 1.0)
            return wire.then(lambda x: _ARITHMETIC[operation](x.astype(kind), kind(operand)).astype(np.float64), slope)

        return _each(apply, tensor, np.asarray(operands, np.float64))


def _is_not_affine(node: Node) -> bool:
    """Layers can do the others, with less rounding to allow for."""
    return node.kind not in _AFFINE


def _each(function: Callable[..., Wire], tensor: Array, *operands: Any) -> Array:
    others = (np.broadcast_to(operand, tensor.shape).ravel().tolist() for operand in operands)
    return np.array(list(map(function, tensor.flat, *others))).reshape(tensor.shape)


def _exact(wire: Wire, kind: type) -> Wire:
    """The values that a tensor of this type holds. Until they matter, wires leave out the first cast to float32."""
    return wire.then(single, 1.0) if kind is np.float32 else wire


def _imputed(wire: Wire, marker: float, value: float) -> Wire:
    if marker != marker:
        return wire.replacing(np.isnan(wire.samples()), value)
    wire = _exact(wire, np.float32).singling_out([marker])
    return wire.replacing(wire.samples() == marker, value)


def _relabelled(wire: Wire, options: dict[str, Any]) -> Wire:
    wire, position = locate(wire, _categories(options, "keys"))
    default = options.get("default_int64", -1) if "values_int64s" in options else options.get("default_float", 0.0)
    return wire.stepped(np.array([*_categories(options, "values"), default], np.float64)[position])


def _one_hot(wire: Wire, options: dict[str, Any]) -> list[Wire]:
    wire, position = locate(wire, known := _categories(options, "cats"))
    limits.require("one-hot inputs times categories", len(known) * len(position), limits.TABLE_CELLS)
    if not options.get("zeros", 1):
        wire = wire.refusing(position == UNKNOWN, "its `OneHotEncoder` was not fitted on that value")
    return [wire.stepped((position == value).astype(np.float64)) for value in range(len(known))]


def _categories(options: dict[str, Any], prefix: str) -> Sequence[Any]:
    [values] = (values for name, values in options.items() if name.startswith(prefix))
    return [value.decode() if isinstance(value, bytes) else value for value in values]


def _has_fractions(source: Source) -> bool:
    return isinstance(domain := source.domain, Grid) and (domain.real or domain.scaled[2] != 1)
