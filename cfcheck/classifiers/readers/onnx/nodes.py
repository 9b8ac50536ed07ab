"""The nodes of a graph. An operator, an attribute or a version that we do not know is refused."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime

from cfcheck.classifiers.forms import Label
from cfcheck.classifiers.readers.scikit.common import label
from cfcheck.runtime.errors import InputError

FLOATS: dict[int, type] = {onnx.TensorProto.FLOAT: np.float32, onnx.TensorProto.DOUBLE: np.float64}
TREES = ("TreeEnsembleClassifier", "TreeEnsembleRegressor", "TreeEnsemble")

# The operator sets whose definitions we have read.
_NEWEST = {"": 29, "ai.onnx.ml": 5}
_NODES = """
    base_values base_values_as_tensor nodes_falsenodeids nodes_featureids nodes_hitrates nodes_hitrates_as_tensor
    nodes_missing_value_tracks_true nodes_modes nodes_nodeids nodes_treeids nodes_truenodeids nodes_values
    nodes_values_as_tensor post_transform"""
# Each operator, with the attributes that its reader allows for.
_ATTRIBUTES = {
    **dict.fromkeys(("Abs", "Add", "ArrayFeatureExtractor", "Div", "Exp", "Identity", "MatMul", "Mul"), ""),
    **dict.fromkeys(("PRelu", "Relu", "Sigmoid", "Slice", "Sub"), ""),
    **dict.fromkeys(("Concat", "Flatten", "Gather", "LogSoftmax", "Softmax"), "axis"),
    **dict.fromkeys(("Squeeze", "Unsqueeze"), "axes"),
    "ArgMax": "axis keepdims select_last_index",
    "BatchNormalization": "epsilon momentum training_mode",
    "Cast": "round_mode saturate to",
    "Clip": "max min",
    "Constant": "value value_float value_floats value_int value_ints",
    "Dropout": "ratio seed",
    "Gemm": "alpha beta transA transB",
    "Imputer": "imputed_value_floats replaced_value_float",
    "LabelEncoder": "default_float default_int64 keys_floats keys_int64s keys_strings values_floats values_int64s",
    "LeakyRelu": "alpha",
    "LinearClassifier": "classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform",
    "LinearRegressor": "coefficients intercepts post_transform targets",
    "Normalizer": "norm",
    "OneHotEncoder": "cats_int64s cats_strings zeros",
    "ReduceSum": "axes keepdims noop_with_empty_axes",
    "Reshape": "allowzero",
    "Scaler": "offset scale",
    "Shape": "end start",
    "Transpose": "perm",
    "TreeEnsemble": """aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs
        nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true nodes_modes nodes_splits
        nodes_trueleafs nodes_truenodeids post_transform tree_roots""",
    "TreeEnsembleClassifier": f"""{_NODES} class_ids class_nodeids class_treeids class_weights class_weights_as_tensor
        classlabels_int64s classlabels_strings""",
    "TreeEnsembleRegressor": f"""{_NODES} aggregate_function n_targets target_ids target_nodeids target_treeids
        target_weights target_weights_as_tensor""",
    "ZipMap": "classlabels_int64s classlabels_strings",
}


@dataclass(frozen=True, eq=False)
class Node:
    """`inputs` has an empty name for an optional input that is left out."""

    proto: onnx.NodeProto
    kind: str
    inputs: list[str]
    outputs: list[str]
    options: dict[str, Any]

    def demand(self, holds: object, otherwise: str = "is not supported here") -> None:
        if not holds:
            named = f" (node `{self.proto.name}`)" if self.proto.name else ""
            raise InputError(
                f"the ONNX operator `{self.kind}`{named} {otherwise}",
                hint="after any encoding of its columns, a graph must be one tree ensemble, or one chain of affine "
                "steps and ReLU, LeakyReLU, PReLU or Clip; it may end in a sigmoid or a softmax",
            )


def read(model: onnx.ModelProto) -> tuple[list[Node], dict[str, Any]]:
    """The nodes that compute, and the values of the constants."""
    versions = {_domain(entry.domain): entry.version for entry in model.opset_import}
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    nodes = []
    for proto in model.graph.node:
        options = {attribute.name: _value(attribute) for attribute in proto.attribute}
        node = Node(proto, proto.op_type, list(proto.input), list(proto.output), options)
        domain = _domain(proto.domain)
        node.demand(domain in _NEWEST and node.kind in _ATTRIBUTES, "is not supported")
        since = _last_change(node.kind, domain, versions[domain])
        node.demand(since <= _NEWEST[domain], f"is not supported in version {since} of its operator set")
        for name in options:
            node.demand(name in _ATTRIBUTES[node.kind].split(), f"is not supported with the attribute `{name}`")
        if node.kind == "Constant":
            [constants[node.outputs[0]]] = map(np.asarray, options.values())
        else:
            nodes.append(node)
    return nodes, constants


def session(model: onnx.ModelProto, nodes: Iterable[Node], inputs: Any, outputs: list[str]) -> Any:
    """ONNX Runtime, for this part of the graph. It has one thread, since several add trees in an order of their own."""
    steps = [proto for proto in model.graph.node if proto.op_type == "Constant"]
    # A `ZipMap` only names the columns.
    steps += [onnx.helper.make_node("Identity", n.inputs, n.outputs) if n.kind == "ZipMap" else n.proto for n in nodes]
    results = [onnx.ValueInfoProto(name=name) for name in outputs]
    graph = onnx.helper.make_graph(steps, "part", inputs, results, model.graph.initializer)
    part = onnx.helper.make_model(graph, ir_version=max(4, model.ir_version), opset_imports=model.opset_import)
    if not any(_domain(entry.domain) == "" for entry in part.opset_import):
        part.opset_import.append(onnx.helper.make_opsetid("", 13))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(part.SerializeToString(), options, ["CPUExecutionProvider"])


def labels(values: list[Any]) -> tuple[Label, ...]:
    return tuple(label(value.decode() if isinstance(value, bytes) else value) for value in values)


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _value(attribute: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def _last_change(kind: str, domain: str, version: int) -> int:
    """The version that gave the operator its meaning, as far as the installed `onnx` can say."""
    newest = onnx.defs.onnx_ml_opset_version() if domain else onnx.defs.onnx_opset_version()
    return version if version > newest else onnx.defs.get_schema(kind, version, domain).since_version
