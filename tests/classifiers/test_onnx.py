from fractions import Fraction

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.helper import make_graph, make_model, make_node, make_opsetid, make_tensor_value_info
from skl2onnx import to_onnx
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cfcheck.classifiers.forms import Network
from cfcheck.classifiers.load import load_classifier, with_threshold
from cfcheck.runtime.errors import InputError
from tests.classifiers.families import COLUMNS, dummies, frame, inputs, mlp, training, worlds
from tests.classifiers.test_agreement import assert_region, exact_raw

ENCODED = dummies(frame(worlds()))
OPTIONS = {"inputs": tuple(ENCODED.columns)}
RANDOM = np.random.default_rng(0)
WEIGHTS = {
    "w": RANDOM.normal(size=(4, 7)),
    "b": RANDOM.normal(size=4),
    "spread": RANDOM.uniform(1, 2, 4),
    "three": RANDOM.normal(size=(4, 3)),
    "one": np.array([[1], [-1], [0.5], [-0.5]]),
}
HIDDEN = [("Gemm", ["x", "w", "b"], "h", {"transB": 1}), ("Relu", ["h"], "r", {})]


def graph(nodes, weights=WEIGHTS, shapes=(("x", [None, 7]),)):
    constants = [onnx.numpy_helper.from_array(np.asarray(v, np.float32), name) for name, v in weights.items()]
    given = [make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes]
    result = make_tensor_value_info(nodes[-1][2], onnx.TensorProto.FLOAT, None)
    steps = [make_node(kind, sources, [target], **options) for kind, sources, target, options in nodes]
    return make_model(
        make_graph(steps, "g", given, [result], constants), opset_imports=[make_opsetid("", 17)], ir_version=9
    )


def run(model, rows):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {session.get_inputs()[0].name: np.asarray(rows, np.float32)})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        *((mlp(), target) for target in ("named", "three")),
        *((LogisticRegression(), target) for target in ("two", "three named")),
        *((regressor, "value") for regressor in (mlp(MLPRegressor), LinearRegression())),
    ],
)
def test_exports_from_scikit_learn(estimator, target, tmp_path):
    table, values = training(target, False)
    rows = dummies(table).to_numpy(np.float32)
    exported = to_onnx(make_pipeline(StandardScaler(), estimator).fit(rows, values), rows[:1])
    onnx.save(exported, tmp_path / "m.onnx")
    model = load_classifier(tmp_path / "m.onnx", COLUMNS, trust=False, options=OPTIONS)
    codes, (expected, *chances) = inputs(model, worlds()), run(exported, ENCODED)
    assert isinstance(model, Network)
    if not model.classes:
        np.testing.assert_allclose(model.predict(codes), expected.ravel(), rtol=1e-6)
        assert (np.abs(exact_raw(model, codes) - expected) <= model.head.error).all()
        return
    assert np.array(model.classes)[model.predict(codes).astype(int)].tolist() == expected.tolist()
    np.testing.assert_allclose(model.scores(codes), [list(row.values()) for row in chances[0]], atol=1e-6)
    for position, label in enumerate(model.classes):
        assert assert_region(model.head.label_region(position), exact_raw(model, codes), expected == label) > 0.9
    for bound in (1e-4, 0.3, 1.0):
        if (region := model.head.score_region(1, ">=", bound)) is not None:
            assert_region(region, exact_raw(model, codes), model.scores(codes)[:, 1] >= bound)
    cut = with_threshold(model, 1, Fraction(3, 10))
    assert np.array_equal(cut.predict(codes) == 1, model.scores(codes)[:, 1] >= 0.3)


@pytest.mark.parametrize(
    ("tail", "labels"),
    [
        ([("MatMul", ["r", "three"], "y", {})], None),
        ([("MatMul", ["r", "three"], "z", {}), ("LogSoftmax", ["z"], "y", {})], None),
        ([("MatMul", ["r", "one"], "y", {})], ("no", "yes")),
        ([("Sub", ["b", "r"], "s", {}), ("Div", ["s", "spread"], "d", {}), ("Softmax", ["d"], "y", {})], None),
        ([("BatchNormalization", ["r", "spread", "b", "b", "spread"], "n", {}), ("Relu", ["n"], "y", {})], None),
    ],
)
@pytest.mark.parametrize("batch", [None, 1])
def test_chains_of_layers(tail, labels, batch):
    model = load_classifier(
        graph(HIDDEN + tail, shapes=[("x", [batch, 7])]), COLUMNS, trust=False, options=OPTIONS, labels=labels
    )
    [outputs] = run(graph(HIDDEN + tail), ENCODED)
    expected = outputs.argmax(axis=1) if outputs.shape[1] > 1 else outputs[:, 0] > 0
    assert len(set(expected)) > 1
    assert np.array_equal(model.predict(inputs(model, worlds())), expected)


def test_a_call_within_rounding_is_the_runtimes():
    """Over the reals the output is just above 0, and in float32 it is 0."""
    nodes = [
        ("Concat", ["rooms", "owner"], "x", {"axis": 1}),
        ("Gemm", ["x", "w", "b"], "h", {}),
        ("Add", ["h", "c"], "y", {}),
    ]
    network = graph(nodes, {"w": [[1], [0]], "b": [1e-9], "c": [-2]}, [("owner", [None, 1]), ("rooms", [None, 1])])
    model = load_classifier(network, COLUMNS, trust=False, labels=("no", "yes"))
    rows = np.array([[1.0, 0], [2, 0], [3, 0]])
    assert model.inputs == ("rooms", "owner") and exact_raw(model, rows)[1, 0] > 0
    assert model.predict(rows).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("tail", "named"),
    [
        ([("Tanh", ["r"], "y", {})], "Tanh"),
        ([("Add", ["r", "h"], "y", {})], "Add"),
        ([("Softmax", ["r"], "y", {"axis": 0})], "Softmax"),
        ([("Sigmoid", ["r"], "s", {}), ("MatMul", ["s", "one"], "y", {})], "Sigmoid"),
    ],
)
def test_an_unsupported_operator_is_named(tail, named):
    with pytest.raises(InputError, match=f"operator `{named}`"):
        load_classifier(graph(HIDDEN + tail), COLUMNS, trust=False, options=OPTIONS)
