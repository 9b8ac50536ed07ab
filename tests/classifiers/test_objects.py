"""Live objects and functions: what is refused, what is only asked, and third parties' readers."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import KernelPCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import cfcheck
from cfcheck.classifiers.forms import TreeEnsemble
from cfcheck.classifiers.load import load_classifier, with_threshold
from cfcheck.classifiers.traversal import Traversal
from cfcheck.classifiers.walker import walk
from cfcheck.formula.domains import NUMBER, Categories
from cfcheck.runtime.errors import InputError
from tests.classifiers.families import (
    COLUMNS,
    FAMILIES,
    Family,
    as_is,
    dummies,
    fitted,
    forest,
    frame,
    grid,
    inputs,
    piped,
    training,
    worlds,
    xgb,
)


def load(source, columns=COLUMNS, labels=None, **options):
    return load_classifier(source, columns, trust=True, options=options, labels=labels)


def decided(model, codes):
    return np.array(model.classes)[model.predict(inputs(model, codes)).astype(int)].tolist()


@pytest.mark.parametrize(
    "change",
    [lambda rows: rows.assign(rooms=4 - rows["rooms"]), lambda rows: rows + 1e-7, lambda rows: rows.fillna(0)],
    ids=["everywhere", "on thresholds", "at missing"],
)
def test_an_object_that_disagrees_with_our_reading_is_refused(change, monkeypatch):
    model, original = fitted("forest"), RandomForestClassifier.predict_proba
    monkeypatch.setattr(RandomForestClassifier, "predict_proba", lambda self, rows: original(self, change(rows)))
    with pytest.raises(InputError, match="differently from its own library"):
        load(model)


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: make_pipeline(KernelPCA(2), forest()), "step `KernelPCA`"),
        (lambda: make_pipeline(FunctionTransformer(np.sin), forest()), "`sin`"),
        (KNeighborsClassifier, "model `KNeighborsClassifier`"),
        (type("Tweaked", (LogisticRegression,), {"__module__": __name__}), "model `Tweaked`"),
    ],
)
def test_an_unsupported_part_is_named_and_can_be_asked_instead(make, named):
    family = Family(make)
    library = family.fit()
    with pytest.raises(InputError, match=named):
        load(library)
    model = load(library, opaque=True)
    assert decided(model, worlds()) == family.ask(library.predict, worlds()).tolist()
    assert np.allclose(model.scores(inputs(model, worlds())), family.ask(library.predict_proba, worlds()))


def test_worlds_that_the_library_refuses_are_refused():
    model = load(Family(lambda: piped(LogisticRegression(), "passthrough", OneHotEncoder()), as_is).fit())
    for world, message in [([0, 1, 4, 0], "`job` is pilot"), ([np.nan, 1, 0, 0], "`rate` is missing")]:
        with pytest.raises(InputError, match=message):
            model.predict(inputs(model, np.array([world], float)))


def test_a_dropped_column_need_not_be_in_the_spec():
    steps = make_column_transformer(("passthrough", ["rate", "rooms"]))
    family = Family(lambda: make_pipeline(steps, forest()), as_is)
    model = load(library := family.fit(), {"rate": NUMBER, "rooms": NUMBER})
    assert decided(model, worlds()) == family.ask(library.predict, worlds()).tolist()


@pytest.mark.parametrize("name", ["scaled forest", "histogram", "lightgbm, categories", "catboost regressor"])
def test_categories_are_matched_despite_spaces_but_not_despite_case(name):
    known = FAMILIES[name]

    def spaced(table):
        table = table.assign(job=table["job"].map(" {}".format, na_action="ignore"))
        jobs = pd.CategoricalDtype([f" {job}" for job in COLUMNS["job"].names])
        return table if known.encode is as_is else table.astype({"job": jobs})

    family = Family(known.make, spaced, known.target, pilots=known.pilots)
    model, expected = load(library := family.fit()), family.ask(library.predict, worlds())
    if model.classes:
        assert decided(model, worlds()) == expected.tolist()
    else:
        assert np.allclose(model.predict(inputs(model, worlds())), expected)
    with pytest.raises(InputError, match="does not know the value"):
        load(fitted(name), COLUMNS | {"job": Categories(("Baker", "Clerk", "Nurse"))})


@pytest.mark.parametrize("name", ["forest", "imputed", "perceptron", "xgboost, categories", "lightgbm, categories"])
def test_a_category_that_pandas_reads_as_missing_is_missing_to_the_model(name):
    model = load(fitted(name), COLUMNS | {"job": Categories((*COLUMNS["job"].names, "None"))})
    blank, spelled = worlds(), worlds()
    blank[:, 2], spelled[:, 2] = np.nan, 5
    assert np.allclose(model.scores(inputs(model, spelled)), FAMILIES[name].ask(fitted(name).predict_proba, blank))


def test_a_model_without_names_needs_its_inputs_listed():
    family = Family(forest, lambda table: dummies(table).to_numpy(float))
    library, names = family.fit(), tuple(dummies(training("two", False)[0]).columns)
    with pytest.raises(InputError, match="does not name its 7 inputs"):
        load(library)
    with pytest.raises(InputError, match="takes 7 inputs, but 6 are named"):
        load(library, inputs=names[1:])
    assert decided(load(library, inputs=names), worlds()) == family.ask(library.predict, worlds()).tolist()


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (lambda: fitted("forest"), {"input": ("rate",)}, "did you mean `inputs`"),
        (lambda: fitted("forest"), {"rounds": "all"}, "only for an XGBoost file"),
        (lambda: fitted("forest"), {"inputs": "rate"}, "takes a list of names"),
        (RandomForestClassifier, {}, "has not been fitted"),
        (xgb, {}, "fit"),
        (dict, {}, "not a model"),
    ],
)
def test_bad_requests(source, options, message):
    with pytest.raises(InputError, match=message):
        load(source(), **options)


def test_a_threshold_needs_probabilities():
    with pytest.raises(InputError, match="no probabilities"):
        with_threshold(load(fitted("support vectors")), 1, Fraction(1, 2))


def test_trees_too_large_to_rewrite_are_still_answered(tuned):
    tuned(UNBANDED_CELLS=0)
    name = "one-hot everything"
    model, codes = load(fitted(name)), worlds(missing=True)
    assert not isinstance(model, TreeEnsemble)
    assert decided(model, codes) == FAMILIES[name].ask(fitted(name).predict, codes).tolist()


@pytest.mark.parametrize("name", ["xgboost, three", "lightgbm, categories", "one-hot everything", "stump"])
def test_both_ways_of_walking_trees_agree(name):
    model = load(fitted(name))
    rows = inputs(model, worlds(missing=True))
    for count in (0, 1, 7, 131, len(rows)):
        part = rows[len(rows) - count :]
        assert np.array_equal(walk(model.trees, part, model.single), Traversal(model.trees, model.single)(part))


def test_hundreds_of_native_categories():
    random, names = np.random.default_rng(0), tuple(f"c{i:03}" for i in range(200))
    codes = np.column_stack([random.integers(0, 200, 2000), random.integers(0, 9, 2000)])
    table = pd.DataFrame({"city": pd.Categorical.from_codes(codes[:, 0], names), "n": codes[:, 1]})
    library = xgb(enable_categorical=True).set_params(max_depth=6).fit(table, random.integers(0, 2, 2000))
    model = load(library, {"city": Categories(names), "n": grid(0, 8)})
    assert len(model.trees.subsets) > 64
    assert np.array_equal(model.scores(codes.astype(float)), library.predict_proba(table))


def by_name(rate, job, owner, bonus=0.2):
    return "yes" if job == "nurse" or (owner is True and rate + bonus > 0.55) else "no"


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (by_name, {}),
        (lambda a, b, c: by_name(a, b, c) == "yes", {"inputs": ("rate", "job", "owner")}),
        (lambda row: by_name(**row), {"inputs": ("owner", "rate", "job")}),
        (lambda rate, job_nurse, owner: (job_nurse == 1) | (owner == 1) & (rate > 0.35), {"batch": True}),
        (lambda t: (t.job == "nurse") | t.owner & (t.rate > 0.35), {"batch": True, "inputs": tuple(COLUMNS)}),
    ],
)
def test_functions(function, options):
    expected = [by_name(row.rate, row.job, row.owner) for row in frame(worlds()).itertuples()]
    assert decided(load(function, labels=("no", "yes"), **options), worlds()) == expected


@pytest.mark.parametrize(
    ("function", "labels", "message"),
    [
        (lambda rooms: 1 // rooms, None, "failed with ZeroDivisionError"),
        (lambda rooms: "maybe", ("no", "yes"), "returned 'maybe'"),
        (lambda rooms: "yes", None, "has no classes"),
        (lambda row: 0, None, "which columns"),
        (lambda rate, roms: 0, None, "did you mean `rooms`"),
    ],
)
def test_a_function_that_goes_wrong(function, labels, message):
    with pytest.raises(InputError, match=message):
        model = load(function, labels=labels)
        model.predict(inputs(model, worlds()))


def test_a_python_file_needs_trust_and_is_searched_outward(tmp_path):
    (tmp_path / "policy.py").write_text("def decide(income, debt):\n    return income - 2 * debt >= 5000\n")
    text = """feature income, debt : 0..1_000_000
        classifier bank : {denied, approved} = load("policy.py")
        world eve = {income: 5010, debt: 8}"""
    with pytest.raises(InputError, match="--trust"):
        cfcheck.loads(text, folder=tmp_path)
    spec = cfcheck.loads(text, folder=tmp_path, trust=True)
    assert spec.ask("approved □→ (debt = 5 and income = 5010)", at="eve").status == "pass"


def test_a_third_partys_reader(tmp_path, monkeypatch):
    (tmp_path / "cutoffs.py").write_text(
        "from cfcheck.classifiers.opaque import Opaque\n"
        "def read(source, columns, *, trust, options, labels):\n"
        "    if getattr(source, 'suffix', '') == '.cut':\n"
        "        cut = float(source.read_text())\n"
        "        return Opaque((options['column'],), (False, True), 'the cut', lambda codes: codes[:, 0] > cut)\n"
    )
    (info := tmp_path / "cutoffs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: cutoffs\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[cfcheck.classifiers]\ncut = cutoffs:read\n")
    (tmp_path / "m.cut").write_text("2")
    monkeypatch.syspath_prepend(tmp_path)
    assert decided(load(tmp_path / "m.cut", column="rooms"), worlds()) == (worlds()[:, 1] > 2).tolist()
