"""Models as files: each format, what needs trust, and what a damaged file gives."""

import copy
import json
import pickle
import subprocess
import sys
import zipfile

import joblib
import lightgbm
import numpy as np
import pytest
import skops.io
import xgboost
from sklearn.feature_selection import SelectFromModel
from sklearn.pipeline import make_pipeline

from cfcheck.classifiers.load import load_classifier
from cfcheck.runtime import limits
from cfcheck.runtime.errors import InputError
from tests.classifiers.families import COLUMNS, FAMILIES, dummies, fitted, forest, frame, inputs, training, worlds, xgb


def save(name, path):
    model = fitted(name)
    if path.suffix == ".skops":
        skops.io.dump(model, path)
    elif path.suffix == ".joblib":
        joblib.dump(model, path, compress=3)
    elif path.suffix == ".pkl":
        path.write_bytes(pickle.dumps(model))
    elif name.startswith("catboost"):
        model.save_model(str(path), format=path.suffix[1:])
    else:
        getattr(model, "booster_", model).save_model(path)
    return path


def assert_reads_like(name, path, **options):
    family, library = FAMILIES[name], fitted(name)
    model, codes = load_classifier(path, COLUMNS, **{"trust": False} | options), worlds(family.missing)
    expected = np.ravel(family.ask(library.predict, codes))
    if model.classes:
        expected = np.searchsorted(library.classes_, expected)
    np.testing.assert_allclose(model.predict(inputs(model, codes)), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "file"),
    [
        *((name, file) for name in ("xgboost", "xgboost, categories", "xgboost, dart") for file in ("m.json", "m.ubj")),
        *((name, "m.json") for name in ("xgboost, three", "xgboost, gamma", "catboost", "catboost, combinations")),
        *((name, "m.txt") for name in ("lightgbm", "lightgbm, categories", "lightgbm forest", "lightgbm regressor")),
        ("catboost, three", "m.cbm"),
        *((name, "m.skops") for name in ("scaled forest", "boosting", "histogram", "perceptron", "calibrated")),
        *((name, "m.skops") for name in ("searched", "selected", "logarithm", "threshold on a tie")),
    ],
)
def test_a_file_needs_no_trust_and_reads_like_its_library(name, file, tmp_path):
    assert_reads_like(name, save(name, tmp_path / file))


@pytest.mark.parametrize(("name", "file"), [("forest", "m.joblib"), ("tuned", "m.pkl"), ("ordinal", "m.skops")])
def test_code_in_a_file_needs_trust(name, file, tmp_path):
    path = save(name, tmp_path / file)
    with pytest.raises(InputError, match="--trust"):
        load_classifier(path, COLUMNS, trust=False)
    assert_reads_like(name, path, trust=True)


def test_an_untrusted_pickle_is_not_run_under_any_name(tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    for name in ("m.pkl", "m.json", "m.skops", "m.onnx", "m.txt"):
        (tmp_path / name).write_bytes(pickle.dumps(Marker()))
        with pytest.raises(InputError):
            load_classifier(tmp_path / name, COLUMNS, trust=False)
    assert not (tmp_path / "ran").exists()


def test_an_untrusted_skops_file_is_never_run_unread(tmp_path):
    with pytest.raises(InputError, match="--trust"):
        load_classifier(save("forest", tmp_path / "m.skops"), COLUMNS, trust=False, options={"opaque": True})


@pytest.mark.parametrize(("name", "file"), [("xgboost", "m.json"), ("lightgbm", "m.txt")])
def test_text_files_as_editors_save_them(name, file, tmp_path):
    path = save(name, tmp_path / file)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert_reads_like(name, path.rename(tmp_path / "MODEL.bst"))


def test_boosters_files_need_neither_their_library_nor_numba(tmp_path):
    paths = [save("xgboost", tmp_path / "m.json"), save("lightgbm", tmp_path / "m.txt")]
    np.save(tmp_path / "rows.npy", worlds())
    script = """if True:
        import sys, pathlib, pickle, numpy
        from cfcheck.classifiers.load import load_classifier
        columns, rows = pickle.load(sys.stdin.buffer), numpy.load(sys.argv[1])
        for path in sys.argv[2:]:
            model = load_classifier(pathlib.Path(path), columns, trust=False)
            print(model.scores(rows[:, [list(columns).index(name) for name in model.inputs]])[:, 1].tolist())
        assert not {"xgboost", "lightgbm", "sklearn", "numba", "scipy", "pandas"} & set(sys.modules)
    """
    command = [sys.executable, "-c", script, tmp_path / "rows.npy", *paths]
    done = subprocess.run(command, input=pickle.dumps(COLUMNS), capture_output=True, check=True)
    for name, line in zip(("xgboost", "lightgbm"), done.stdout.splitlines(), strict=True):
        assert json.loads(line) == FAMILIES[name].ask(fitted(name).predict_proba, worlds())[:, 1].tolist()


def scores_of(source, **options):
    model = load_classifier(source, COLUMNS, trust=False, options=options)
    return model.scores(inputs(model, worlds()))


def test_xgboost_after_early_stopping(tmp_path):
    (table, target), rows = training("three", False), dummies(frame(worlds()))
    wrapper = xgb(early_stopping_rounds=3).fit(
        dummies(table), target, eval_set=[(dummies(table), target[::-1])], verbose=0
    )
    booster = wrapper.get_booster()
    best, every = wrapper.predict_proba(rows), booster.predict(xgboost.DMatrix(rows))
    assert not np.array_equal(best, every)
    wrapper.save_model(tmp_path / "wrapper.json")
    booster.save_model(tmp_path / "booster.json")
    for source, options in [
        (wrapper, {}),
        (tmp_path / "wrapper.json", {}),
        (tmp_path / "booster.json", {"rounds": "best"}),
    ]:
        assert np.array_equal(scores_of(source, **options), best)
    for source, options in [(booster, {}), (tmp_path / "booster.json", {"rounds": "all"})]:
        assert np.array_equal(scores_of(source, **options), every)
    with pytest.raises(InputError, match="two ways to predict"):
        scores_of(tmp_path / "booster.json")


def test_lightgbm_after_early_stopping():
    table, target = training("two", False)
    data, other = lightgbm.Dataset(dummies(table), target), lightgbm.Dataset(dummies(table), target[::-1])
    stop = [lightgbm.early_stopping(3, verbose=False)]
    options = {"objective": "binary", "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(options, data, 20, [other], callbacks=stop, keep_training_booster=True)
    assert booster.best_iteration < booster.num_trees()
    assert np.array_equal(scores_of(booster)[:, 1], booster.predict(dummies(frame(worlds()))))


def test_xgboost_files_do_not_record_their_marker_for_missing(tmp_path):
    name = "xgboost, 0 is missing"
    assert_reads_like(name, save(name, tmp_path / "m.json"), options={"missing": 0})


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("left_children", 10**6, "outside its tree"),
        ("left_children", -7, "outside its tree"),
        ("left_children", 1, "reached twice"),
        ("right_children", 0, "outside its tree"),
        ("split_indices", 99, "input that does not exist"),
        ("split_indices", -1, "input that does not exist"),
        ("split_conditions", float("nan"), "not a number"),
    ],
)
def test_a_bad_node_is_named(key, value, message, tmp_path):
    path = save("xgboost", tmp_path / "m.json")
    document = json.loads(path.read_text())
    document["learner"]["gradient_booster"]["model"]["trees"][2][key][1] = value
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match=f"m.json.*{message}"):
        load_classifier(path, COLUMNS, trust=False)


@pytest.mark.parametrize(("field", "value"), [("left_child", 10**9), ("feature", 10**6), ("node_count", 3)])
def test_the_indices_in_a_skops_file_are_checked_before_any_use(field, value, tmp_path):
    model, path = copy.deepcopy(fitted("tree")), tmp_path / "m.skops"
    if field != "node_count":
        state = model.tree_.__getstate__()
        state["nodes"][field][0] = value
    skops.io.dump(model, path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    schema = json.loads(members["schema.json"])
    if field == "node_count":
        schema["content"]["content"]["tree_"]["content"]["content"]["node_count"] |= {
            "content": str(value),
            "__id__": 1,
        }
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"schema.json": json.dumps(schema)}).items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match="damaged"):
        load_classifier(path, COLUMNS, trust=False)


def test_a_skops_file_is_checked_beyond_the_trees_that_predict(tmp_path):
    table, target = training("two", False)
    selecting = make_pipeline(SelectFromModel(forest()), forest()).fit(dummies(table), target)
    selecting[0].estimator_[0].tree_.__getstate__()["nodes"]["feature"][0] = 10**6
    shadowed = copy.deepcopy(fitted("forest"))
    shadowed[0].predict_proba = np.exp
    for model in (selecting, shadowed):
        skops.io.dump(model, tmp_path / "m.skops")
        with pytest.raises(InputError, match="damaged"):
            load_classifier(tmp_path / "m.skops", COLUMNS, trust=False)


def mutated(data, random):
    """Cut a file short, or overwrite a byte or a digit of it."""
    digits = np.flatnonzero(np.isin(np.frombuffer(data, np.uint8), list(b"0123456789")))
    at, digit = random.integers(len(data)), random.choice(digits)
    number = random.choice(["-1", "-3", "0", "7", "99999999999", "1e400", "9" * 30]).encode()
    return [
        data[:at],
        data[:at] + bytes([random.integers(256)]) + data[at + 1 :],
        *[data[:digit] + number + data[digit + 1 :]] * 3,
    ][random.integers(5)]


FUZZED = [
    ("xgboost, categories", "m.json"),
    ("xgboost, three", "m.ubj"),
    ("lightgbm, categories", "m.txt"),
    ("catboost", "m.json"),
]


@pytest.mark.parametrize(("name", "file"), FUZZED)
def test_a_damaged_file_is_an_input_error_or_still_a_model(name, file, tmp_path, rounds=100):
    path, random, refused = save(name, tmp_path / file), np.random.default_rng(0), 0
    data, codes = path.read_bytes(), worlds(missing=True)[::7]
    for _ in range(rounds):
        path.write_bytes(mutated(data, random))
        try:
            model = load_classifier(path, COLUMNS, trust=False)
            decided = model.predict(inputs(model, codes))
        except InputError:
            refused += 1
        else:
            assert model.classes is None or set(decided) <= set(range(len(model.classes)))
    assert 0 < refused < rounds


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("m.json", b"", "line 1, column 1 is not JSON"),
        ("m.json", b"[" * 100_000, "damaged"),
        ("m.json", b'[{"nodeid": 0}]', "`save_model`"),
        ("m.json", b'{"learner": {}}', "it has no 'gradient_booster'"),
        ("m.ubj", b"{i\x01a[$d#L" + b"\x7f" * 8, "cut short"),
        ("m.txt", b"tree\nversion=v4\n", "cut short"),
        ("m.onnx", b"not a graph", "damaged"),
        ("m.csv", b"a,b\n1,2\n", "not a model in a known format"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_file_that_is_no_model(file, content, message, tmp_path):
    (tmp_path / file).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_classifier(tmp_path / file, COLUMNS, trust=False)


def test_size_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MODEL_BYTES", 5000)
    with zipfile.ZipFile(tmp_path / "m.skops", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("schema.json", " " * 6000)
    for path in (save("xgboost", tmp_path / "m.json"), tmp_path / "m.skops"):
        with pytest.raises(InputError, match="limit of 5,000 bytes"):
            load_classifier(path, COLUMNS, trust=False)
