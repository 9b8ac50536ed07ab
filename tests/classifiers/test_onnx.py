from fractions import Fraction

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.helper import make_graph, make_model, make_node, make_opsetid, make_tensor_value_info
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import cfcheck
from cfcheck.classifiers.forms import Network, TreeEnsemble
from cfcheck.classifiers.load import load_classifier, with_threshold
from cfcheck.formula.domains import Categories
from cfcheck.runtime.errors import InputError
from tests.classifiers.families import (
    COLUMNS,
    NUMBERS,
    boosted,
    cat,
    dummies,
    forest,
    frame,
    hist,
    imputed,
    inputs,
    mlp,
    ordinal,
    training,
    worlds,
)
from tests.classifiers.test_agreement import assert_region, exact_raw
from tests.classifiers.test_queries import FAST, SPEC

ENCODED = dummies(frame(worlds()))
OPTIONS = {"inputs": tuple(ENCODED.columns)}
RANDOM = np.random.default_rng(0)
WEIGHTS = {
    "w": RANDOM.normal(size=(4, 7)),
    "b": RANDOM.normal(size=4),
    "spread": RANDOM.uniform(1, 2, 4),
    "three": RANDOM.normal(size=(4, 3)),
    "two": RANDOM.normal(size=(4, 2)),
    "low": -0.5,
    "high": 0.7,
    "one": np.array([[1], [-1], [0.5], [-0.5]]),
}
LOGIT = ("MatMul", ["r", "one"], "z", {})
HIDDEN = [("Gemm", ["x", "w", "b"], "h", {"transB": 1}), ("Relu", ["h"], "r", {})]


WHOLE = {"0": 0, "1": 1, "[0]": [0], "[1]": [1], "[-1]": [-1], "[-1, 1]": [-1, 1]}


def graph(nodes, weights=WEIGHTS, shapes=(("x", [None, 7]),), ml=3):
    constants = [onnx.numpy_helper.from_array(np.asarray(v, np.float32), name) for name, v in weights.items()]
    constants += [onnx.numpy_helper.from_array(np.array(v, np.int64), name) for name, v in WHOLE.items()]
    given = [make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes]
    result = make_tensor_value_info(nodes[-1][2], onnx.TensorProto.FLOAT, None)
    steps = [make_node(kind, sources, [target], **options) for kind, sources, target, options in nodes]
    return make_model(
        make_graph(steps, "g", given, [result], constants),
        opset_imports=[make_opsetid("", 17), make_opsetid("ai.onnx.ml", ml)],
        ir_version=9,
    )


def to_onnx(*arguments, **options):
    """skl2onnx lags behind the newest scikit-learn."""
    return pytest.importorskip("skl2onnx", exc_type=ImportError).to_onnx(*arguments, **options)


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
        # As PyTorch writes `x[:, 0]`, `x[:, :1].squeeze(1)`, `x.view(-1)` and `x.view(x.size(0), -1)`.
        ([LOGIT, ("Gather", ["z", "0"], "y", {"axis": 1})], ("no", "yes")),
        ([("MatMul", ["r", "three"], "z", {}), ("Gather", ["z", "1"], "y", {"axis": 1})], ("no", "yes")),
        (
            [
                ("Sub", ["r", "spread"], "z", {}),
                ("Slice", ["z", "[0]", "[1]", "[1]"], "s", {}),
                ("Squeeze", ["s", "[1]"], "y", {}),
            ],
            ("no", "yes"),
        ),
        ([LOGIT, ("Constant", [], "c", {"value_ints": [-1]}), ("Reshape", ["z", "c"], "y", {})], ("no", "yes")),
        (
            [
                LOGIT,
                ("Shape", ["z"], "shape", {}),
                ("Gather", ["shape", "0"], "rows", {}),
                ("Unsqueeze", ["rows", "[0]"], "first", {}),
                ("Concat", ["first", "[-1]"], "both", {"axis": 0}),
                ("Reshape", ["z", "both"], "y", {}),
            ],
            ("no", "yes"),
        ),
    ],
)
@pytest.mark.parametrize("batch", [None, 1, 4])
def test_chains_of_layers(tail, labels, batch):
    model = load_classifier(
        graph(HIDDEN + tail, shapes=[("x", [batch, 7])]), COLUMNS, trust=False, options=OPTIONS, labels=labels
    )
    [outputs] = run(graph(HIDDEN + tail), ENCODED)
    expected = outputs.argmax(axis=1) if outputs.size > len(outputs) else outputs.ravel() > 0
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
        ([("Gather", ["r", "0"], "y", {"axis": 0})], "Gather"),
        ([("Reshape", ["r", "[-1, 1]"], "c", {}), ("Relu", ["c"], "y", {})], "Relu"),
        (
            [
                ("Shape", ["r"], "s", {}),
                ("Cast", ["s"], "c", {"to": 1}),
                ("Gather", ["c", "0"], "n", {}),
                ("Div", ["r", "n"], "y", {}),
            ],
            "Div",
        ),
        ([("Relu", ["r"], "y", {"leak": 0.1})], "Relu` is not supported with the attribute `leak"),
    ],
)
def test_an_unsupported_operator_is_named(tail, named):
    with pytest.raises(InputError, match=f"operator `{named}`"):
        load_classifier(graph(HIDDEN + tail), COLUMNS, trust=False, options=OPTIONS)


def test_an_operator_set_from_the_future():
    model = graph(HIDDEN)
    model.opset_import[0].version = 99
    with pytest.raises(InputError, match="version 99 of its operator set"):
        load_classifier(model, COLUMNS, trust=False, options=OPTIONS)


def assert_read(source, form, codes, expected, listed=True):
    """Our form has the runtime's answers without asking it, and the fast searches decide queries about it."""
    model = load_classifier(source, COLUMNS, trust=False, options=OPTIONS if listed else {})
    rows, expected = inputs(model, codes), np.ravel(expected)
    raw = exact_raw(model, rows)
    assert isinstance(model, form) and len(set(expected)) > 1
    if model.classes:
        assert np.array(model.classes)[model.predict(rows).astype(int)].tolist() == expected.tolist()
        for position, label in enumerate(model.classes):
            assert assert_region(model.head.label_region(position), raw, expected == label) > 0.8
        goal, holds = f'model = "{model.classes[1]}"', expected == model.classes[1]
    else:
        # On several threads the runtime adds the trees in another order.
        np.testing.assert_allclose(model.predict(rows), expected, rtol=1e-6, atol=1e-6)
        bound = round(float(expected.mean()), 3)
        goal, holds = f"model >= {bound}", expected >= bound
        assert assert_region(model.head.score_region(None, ">=", bound), raw, holds) > 0.8

    names = ", ".join(f'"{name}"' for name in OPTIONS["inputs"])
    text = SPEC.replace('"model")', f'"model", inputs: {{{names}}})') if listed else SPEC
    spec, complete = cfcheck.loads(text, objects={"model": source}), ~np.isnan(codes).any(axis=1)
    codes, holds = codes[complete], holds[complete]
    for rate in (0.1, 0.7):
        truth = holds[(codes[:, 0] >= rate) & (codes[:, 1] == 2) & (codes[:, 3] == 1)].all()
        assert bool(spec.ask(f"rate >= {rate} and rooms = 2 and owner -> {goal}", engines=FAST)) == truth
    origin = codes[~holds][0]
    gaps = np.abs(codes - origin)[:, :2] @ [1 / 0.8, 1 / 4] + (codes != origin)[:, 2:].sum(axis=1)
    found = spec.ask(f"nearest({goal})", at=frame(origin[None]).iloc[0].to_dict(), engines=FAST).value
    assert float(found.distance) == pytest.approx(gaps[holds].min())


@pytest.mark.parametrize(
    "bend",
    [
        ("LeakyRelu", ["h"], "r", {}),
        ("LeakyRelu", ["h"], "r", {"alpha": 1.5}),
        ("PRelu", ["h", "b"], "r", {}),
        ("Clip", ["h", "low", "high"], "r", {}),
        ("Clip", ["h", "low"], "r", {}),
        ("Clip", ["h", "", "high"], "r", {}),
    ],
)
def test_other_activations(bend):
    source = graph([HIDDEN[0], bend, LOGIT])
    assert_read(source, Network, worlds(), run(source, ENCODED)[0])


@pytest.mark.parametrize("column", ["0", "1"])
def test_one_of_two_chances_is_that_of_the_second_class(column):
    tail = [("MatMul", ["h", "two"], "z", {}), ("Softmax", ["z"], "s", {}), ("Gather", ["s", column], "y", {"axis": 1})]
    model = load_classifier(source := graph(HIDDEN[:1] + tail), COLUMNS, trust=False, options=OPTIONS)
    [chance], rows = run(source, ENCODED), inputs(model, worlds())
    assert np.array_equal(model.scores(rows)[:, 1], chance)
    assert assert_region(model.head.label_region(1), exact_raw(model, rows), chance > 0.5) > 0.9


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "target", "kind", "form"),
    [
        (LinearSVC(), "named", np.float32, Network),
        (make_pipeline(StandardScaler(), LogisticRegression()), "two", np.float64, Network),
        (forest(max_depth=None), "named", np.float32, TreeEnsemble),
        (make_pipeline(StandardScaler(), forest()), "three named", np.float32, TreeEnsemble),
        (make_pipeline(StandardScaler(), forest()), "two", np.float64, TreeEnsemble),
        (boosted(), "two", np.float32, TreeEnsemble),
        (boosted(), "three", np.float32, TreeEnsemble),
        (boosted(GradientBoostingRegressor), "value", np.float32, TreeEnsemble),
        (hist(), "two", np.float32, TreeEnsemble),
        (cat(), "two", np.float32, TreeEnsemble),
        (cat(), "three", np.float32, TreeEnsemble),
    ],
)
def test_more_exports(estimator, target, kind, form, tmp_path):
    table, values = training(target, False)
    estimator.fit(rows := dummies(table).to_numpy(kind), values)
    if hasattr(estimator, "save_model"):
        estimator.save_model(tmp_path / "m.onnx", format="onnx")
    source = onnx.load(tmp_path / "m.onnx") if hasattr(estimator, "save_model") else to_onnx(estimator, rows[:1])
    codes = worlds(missing=form is TreeEnsemble)
    # The runtime cannot load a `ZipMap` of doubles, which is what skl2onnx writes by default.
    plain = source if kind is np.float32 else to_onnx(estimator, rows[:1], options={"zipmap": False})
    session = onnxruntime.InferenceSession(plain.SerializeToString())
    expected = session.run(None, {source.graph.input[0].name: dummies(frame(codes)).to_numpy(kind)})[0]
    assert_read(source, form, codes, expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("job", [OneHotEncoder(handle_unknown="ignore"), ordinal()])
@pytest.mark.parametrize(("final", "form"), [(boosted(), TreeEnsemble), (LogisticRegression(), Network)])
def test_exported_pipelines(job, final, form):
    def typed(table):
        return table.astype(dict.fromkeys(NUMBERS, np.float32) | {"owner": np.int64})

    table, values = training("two", False)
    steps = [(imputed(StandardScaler()), NUMBERS), (job, ["job"]), (OneHotEncoder(drop="first"), ["owner"])]
    source = to_onnx(make_pipeline(make_column_transformer(*steps), final).fit(typed(table), values), typed(table)[:1])
    codes = (codes := worlds(missing=True))[~np.isnan(codes[:, 2])]
    feed = {name: column.to_numpy()[:, None] for name, column in typed(frame(codes)).items()}
    expected = onnxruntime.InferenceSession(source.SerializeToString()).run(None, feed)[0]
    assert_read(source, form, codes, expected, listed=False)
    with pytest.raises(InputError, match="does not know the value `Baker`"):
        load_classifier(source, COLUMNS | {"job": Categories(("Baker", "clerk"))}, trust=False)


MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]


def random_trees(seed, by_position):
    """Three full trees of 7 tests, of every kind, at values that worlds have. Node n leads to 2n + 1 and 2n + 2."""
    random = np.random.default_rng(seed)
    column, mode = random.integers(0, 4, (3, 7)), random.integers(0, 6 + by_position, (3, 7))
    split = ENCODED.to_numpy(np.float32)[random.integers(0, len(ENCODED), (3, 7)), column]
    weights, tracks = random.normal(size=(3, 8)).astype(np.float32), random.integers(0, 2, (3, 7))
    true, false, tree = 2 * np.arange(7) + 1, 2 * np.arange(7) + 2, np.arange(3)[:, None]

    def flat(values, width):
        return np.broadcast_to(values, (3, width)).ravel().tolist()

    if by_position:
        options = {"nodes_featureids": flat(column, 7), "nodes_missing_value_tracks_true": flat(tracks, 7)}
        for side, child in [("true", true), ("false", false)]:
            options[f"nodes_{side}leafs"] = flat(1 * (child >= 7), 7)
            options[f"nodes_{side}nodeids"] = flat(np.where(child >= 7, child - 7 + 8 * tree, child + 7 * tree), 7)
        members = np.array([[value, 4, np.nan] for value in split[mode == 6]], np.float32)
        tensors = {"nodes_modes": mode.astype(np.uint8), "nodes_splits": split, "leaf_weights": weights}
        tensors |= {"membership_values": members} if len(members) else {}
        options |= {name: onnx.numpy_helper.from_array(values.ravel()) for name, values in tensors.items()}
        return "TreeEnsemble", options | {
            "tree_roots": [0, 7, 14],
            "leaf_targetids": [0] * 24,
            "aggregate_function": seed % 2,
        }
    tests = {"featureids": column, "values": split, "missing_value_tracks_true": tracks}
    tests |= {"truenodeids": true[None], "falsenodeids": false[None]}
    options = {f"nodes_{name}": flat(np.pad(values, ((0, 0), (0, 8))), 15) for name, values in tests.items()}
    return "TreeEnsembleRegressor", options | {
        "nodes_modes": [name for own in mode for name in [*(f"BRANCH_{MODES[m]}" for m in own), *["LEAF"] * 8]],
        "nodes_treeids": flat(tree, 15),
        "nodes_nodeids": flat(np.arange(15), 15),
        "target_treeids": flat(tree, 8),
        "target_nodeids": flat(np.arange(7, 15), 8),
        "target_ids": [0] * 24,
        "target_weights": flat(weights, 8),
        "base_values": [0.3],
        "aggregate_function": ["AVERAGE", "SUM"][seed % 2],
    }


@pytest.mark.parametrize("by_position", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_every_kind_of_test(seed, by_position):
    kind, options = random_trees(seed, by_position)
    nodes = [(kind, ["x"], "z", options | {"n_targets": 1, "domain": "ai.onnx.ml"}), ("Exp", ["z"], "y", {})]
    source, codes = graph(nodes[: 1 + (seed < 2)], ml=5 if by_position else 3), worlds(missing=True)
    assert_read(source, TreeEnsemble, codes, run(source, dummies(frame(codes)))[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"aggregate_function": "MAX"}, "a sum or a mean"),
        ({"post_transform": "PROBIT"}, "`post_transform`"),
    ],
)
def test_trees_that_are_no_sum(change, message):
    kind, options = random_trees(1, False)
    source = graph([(kind, ["x"], "y", options | change | {"n_targets": 1, "domain": "ai.onnx.ml"})])
    with pytest.raises(InputError, match=message):
        load_classifier(source, COLUMNS, trust=False, options=OPTIONS)


def test_a_set_as_a_chain_of_tests_that_share_a_branch():
    """As LightGBM's categories are exported: `rooms` is 0, 2 or 3, and then `rate` decides."""
    options = {
        "nodes_modes": ["BRANCH_EQ"] * 3 + ["BRANCH_LEQ"] + ["LEAF"] * 3,
        "nodes_featureids": [1, 1, 1, 0, 0, 0, 0],
        "nodes_values": [0.0, 2.0, 3.0, 0.45, 0.0, 0.0, 0.0],
        "nodes_truenodeids": [3, 3, 3, 5, 0, 0, 0],
        "nodes_falsenodeids": [1, 2, 4, 6, 0, 0, 0],
        "nodes_missing_value_tracks_true": [0, 1, 0, 0, 0, 0, 0],
        "nodes_nodeids": range(7),
        "nodes_treeids": [0] * 7,
        "target_nodeids": [4, 5, 6],
        "target_weights": [1.0, 0.0, 5.0],
        **dict.fromkeys(("target_treeids", "target_ids"), (0, 0, 0)),
    }
    source = graph([("TreeEnsembleRegressor", ["x"], "y", options | {"n_targets": 1, "domain": "ai.onnx.ml"})])
    assert_read(source, TreeEnsemble, codes := worlds(missing=True), run(source, dummies(frame(codes)))[0])
