"""The domains that tables and models imply together."""

import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import cfcheck
from cfcheck.spec import trained

PAY = range(10, 100, 10)


def grid(**columns):
    return pd.DataFrame(itertools.product(*columns.values()), columns=list(columns))


def tree(inputs, chosen):
    return DecisionTreeClassifier(random_state=0).fit(inputs, chosen)


def boost(inputs, chosen):
    model = XGBClassifier(n_estimators=4, max_depth=4, min_child_weight=0, learning_rate=1, n_jobs=1)
    return model.set_params(enable_categorical=True).fit(inputs, np.asarray(chosen, int))


def encoded(column, inputs, chosen, **options):
    encoder = make_column_transformer((OneHotEncoder(**options), [column]), remainder="passthrough")
    return make_pipeline(encoder, DecisionTreeClassifier(random_state=0)).fit(inputs, chosen)


def table(declarations="", **columns):
    return cfcheck.loads(f'{declarations}\ndata rows = "t"', objects={"t": pd.DataFrame(columns)})


def domain(spec, name):
    return spec.context.space.named[name].domain


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 5, 3], "1..5"),
        ([1.0, np.nan, 4.0], "1..4 or missing"),
        ([0.5, 1.25], "real 0.5..1.25 step 0.01"),
        ([0.01, 0.02, 0.35, 0.89, 329_664], "real 0.01..329664 step 0.01"),
        ([-1e9, 0.01, 0.02, 0.35, 0.89], "real -1000000000..0.89 step 0.01"),
        ([0] * 50 + [0.25, 0.5, 1e9], "real 0..1000000000 step 0.01"),
        ([1 / 3, 2 / 3], "real 0.333333..0.666667"),
        ([1, 2, 9 * 10**13], "1..90000000000000"),
        (["b", None, "a"], "{a, b} or missing"),
    ],
)
def test_a_column_alone(values, expected):
    assert table(x=values).features == {"x": expected}


def test_rounding_to_steps_never_makes_a_divisor_zero():
    spec = table(x=[1e-9, 1 / 3, 0.5, 2 / 3])
    assert domain(spec, "x").low == Fraction(1, 10**9)
    assert domain(spec, "x").first == domain(spec, "x").step


def test_a_declared_feature_gains_only_missing_and_a_step():
    declared = "feature a : 0..9\nfeature b : real 0..1 special {-7.125}\nfeature c : real 0..1 step 0.5"
    spec = table(declared, a=[1, np.nan, 2], b=[0.25, -7.125, 0.5], c=[0.25, 0.5, 1], d=[1, 2, 3])
    assert spec.features == {
        "a": "0..9 or missing",
        "b": "real 0..1 step 0.01 special {-7.125}",
        "c": "real 0..1 step 0.5",
        "d": "1..3",
    }
    assert spec.context.inferred == {"d"}


def test_missing_is_not_possible_where_the_model_refuses_it():
    rows = grid(pay=[*PAY, np.nan], debt=[1, 2])
    whole = rows.dropna().eval("ratio = debt / pay")
    assert cfcheck.from_model(tree(rows, rows.pay > 40), rows).features["pay"] == "10..90 or missing"
    for column, declared in [("pay", ""), ("ratio", "define ratio = debt / pay")]:
        model = LogisticRegression().fit(whole[[column]], whole.pay > 40)
        assert cfcheck.from_model(model, rows, declarations=declared).features["pay"] == "10..90"


def test_a_range_passes_the_thresholds_and_keeps_its_scale():
    every = grid(pay=range(100), male=[0, 1])
    model = tree(every, np.where(every.pay.between(5, 90), every.pay >= 50, every.male) == 1)
    spec = cfcheck.from_model(model, every[every.pay.between(10, 90)])
    assert spec.features["pay"] == "4..91"
    assert spec.ask("distance(model and only(pay))", at={"pay": 42, "male": 0}).value == Fraction(1, 10)
    assert spec.ask("whenever(male != old(male), model = old(model))").witness.world["pay"] in (4, 91)
    assert cfcheck.from_model(model, every[20:40], declarations="feature pay : 0..30").features["pay"] == "0..30"


@pytest.mark.parametrize(
    ("written", "function"),
    [("pay / 8", lambda x: x / 8), ("100 - 2 * pay", lambda x: 100 - 2 * x), ("-(pay - 3) + 1", lambda x: 4 - x)],
)
def test_a_range_passes_the_thresholds_of_a_define(written, function):
    pay = np.arange(100)
    model = tree(pd.DataFrame({"x": function(pay)}), (pay < 5) | (pay > 90))
    spec = cfcheck.from_model(model, pd.DataFrame({"pay": [40, 50]}), declarations=f"define x = {written}")
    assert spec.features == {"pay": "4..91"}


def test_a_range_stops_short_of_what_the_model_refuses():
    every = pd.DataFrame({"pay": [0.1, 0.3, 1, 2, 5]})
    model = make_pipeline(PowerTransformer("box-cox"), DecisionTreeClassifier()).fit(every, every.pay > 0.2)
    assert cfcheck.from_model(model, every[2:]).features == {"pay": "1..5"}


@pytest.mark.parametrize("seed", range(4))
def test_every_interval_between_thresholds_has_a_step(seed):
    random = np.random.default_rng(seed)
    every = pd.DataFrame({"a": random.lognormal(size=200), "b": random.integers(-50, 50, 200).astype(float)})
    every.loc[random.random(200) < 0.1, "b"] = np.nan
    fit = [RandomForestClassifier(3), LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1)][seed % 2].fit
    spec = cfcheck.from_model(fit(every, every.b.isna() | (random.random(200) < 0.4)), every.dropna()[:5])
    trees = (model := spec.context.classifier("model").model).trees
    for column, name in enumerate(model.inputs):
        cuts = trees.threshold[(trees.column == column) & (np.abs(trees.threshold) < 1e15)]
        own = domain(spec, name)
        assert own.low < cuts.min() <= cuts.max() < own.high < 1000
        assert (own.low, own.high) == (own.first, own.last)


@pytest.mark.parametrize("way", ["dummies", "encoder", "native"])
def test_categories_that_only_the_model_knows(way):
    every = grid(pay=PAY, race=["a", "b", "c"])
    chosen = (every.pay >= 50) & (every.race != "c")
    model = {
        "dummies": lambda: tree(pd.get_dummies(every), chosen),
        "encoder": lambda: encoded("race", every, chosen),
        "native": lambda: boost(every.astype({"race": "category"}), chosen),
    }[way]()
    rows = every[every.race != "c"]
    spec = cfcheck.from_model(model, rows, labels=["no", "yes"], declarations="world w = {pay: 90, race: c}")
    assert spec.features["race"] == "{a, b, c}"
    assert spec.ask("no", at="w")
    assert not spec.ask("whenever(race != old(race), model = old(model))")
    assert cfcheck.from_model(model, rows, declarations="feature race : {a, b}").features["race"] == "{a, b}"


@pytest.mark.parametrize("unknown", ["ignore", "error"])
def test_numbers_that_the_model_takes_as_categories(unknown):
    every = grid(pay=PAY, plan=[10, 20, 35, 70])
    model = encoded("plan", every, every.pay + 30 * (every.plan != 35) >= 70, handle_unknown=unknown)
    spec = cfcheck.from_model(model, every[every.plan != 70])
    assert spec.features["plan"] == "{10, 20, 35, 70}"
    assert spec.ask("plan in {10, 20, 35, 70}")
    found = spec.ask("nearest(model and only(plan))", at={"pay": 50, "plan": 35}).value
    assert (found.changes, found.distance) == (({"plan": 20},), Fraction(15, 25))


def test_a_number_that_is_also_passed_on_keeps_its_range():
    rows = grid(plan=[10, 20, 35])
    both = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["plan"]), ("passthrough", ["plan"]))
    model = make_pipeline(both, LogisticRegression()).fit(rows, [0, 1, 0])
    assert cfcheck.from_model(model, rows).features == {"plan": "10..35"}


@pytest.mark.parametrize("codes", [[1, 2], [10, 20]])
def test_the_one_dummy_of_a_number(codes):
    rows = grid(pay=PAY, sex=codes)
    inputs = pd.get_dummies(rows, columns=["sex"], drop_first=True)
    spec = cfcheck.from_model(tree(inputs, rows.pay >= np.where(rows.sex == codes[0], 30, 70)), rows)
    assert spec.ask("share(model)", "data").value == Fraction(10, 18)
    assert spec.ask("whenever(sex != old(sex), model = old(model))", "data").failures == 8


def test_special_codes_of_the_model():
    rows = pd.DataFrame({"n": [-9, 0, 10, 20, 30, 40]})
    model = make_pipeline(SimpleImputer(missing_values=-9), DecisionTreeClassifier()).fit(rows, [1, 0, 0, 1, 1, 1])
    for own in (rows, rows[1:]):
        spec = cfcheck.from_model(model, own)
        assert spec.features == {"n": "0..40 special {-9}"}
        assert domain(spec, "n").scale == 40


def test_a_model_is_read_once_unless_its_categories_change(monkeypatch):
    calls, load = [], trained.load_classifier
    monkeypatch.setattr(trained, "load_classifier", lambda *a, **k: calls.append(1) or load(*a, **k))
    every = grid(pay=[*PAY, np.nan], plan=[10, 20, 35], race=["a", "b", "c"])
    model = tree(pd.get_dummies(every, columns=["plan", "race"]), (every.pay > 80) & (every.race != "c"))
    assert cfcheck.from_model(model, every[~(every.pay > 50)]).features["pay"] == "10..86 or missing"
    assert len(calls) == 1
    cfcheck.from_model(model, every[every.race != "c"])
    assert len(calls) == 3


def test_a_linear_model_is_read_for_the_range_that_a_tree_needs():
    every = grid(pay=range(0, 10**6, 10**4))
    objects = {"t": every[:2], "a": LogisticRegression().fit(every, every.pay > 5e5), "b": tree(every, every.pay > 9e5)}
    spec = cfcheck.loads('data t = "t"\nclassifier a = load("a")\nclassifier b = load("b")', objects=objects)
    assert spec.context.classifier("a").model.encoder.sources[0].domain.high == domain(spec, "pay").high > 9e5


def test_one_category_in_two_spellings_across_tables():
    objects = {"a": pd.DataFrame({"sex": ["female", "male"]}), "b": pd.DataFrame({"sex": ["female.", "male."]})}
    with pytest.raises(cfcheck.InputError, match=r"`female` in a, but `female\.` in b"):
        cfcheck.loads('data a = "a"\ndata b = "b"', objects=objects)


def test_text_that_pandas_would_lose_is_missing_only_from_a_file(tmp_path):
    every = pd.DataFrame({"job": ["a", "b", np.nan]})
    model = encoded("job", every, [False, False, True], handle_unknown="ignore")
    rows = every.fillna("NA")
    rows.to_csv(tmp_path / "t.csv", index=False)
    text = 'data t = "t.csv"\nclassifier m = load("m")'
    from_file = cfcheck.loads(text, folder=tmp_path, objects={"m": model}).ask("m", at=2).value
    assert from_file == model.predict(pd.read_csv(tmp_path / "t.csv"))[2]
    assert cfcheck.from_model(model, rows).ask("model", at=2).value == model.predict(rows)[2] != from_file


def test_the_scope_names_values_that_a_model_takes_and_the_spec_lacks():
    every = grid(race=["a", "b", "c"], plan=[10, 20, 30], n=[1, 2, 5])
    model = tree(pd.get_dummies(every, columns=["race", "plan"]), every.n > 0)
    rows = every[(every.race != "c") & (every.plan != 30)]
    assert cfcheck.from_model(model, rows).ask("whenever(true, model = old(model))").scope.startswith("every possible")
    declared = "feature race : {a, b}\nfeature plan : {10, 20}\nfeature n : {1, 2, 5}"
    scope = cfcheck.from_model(model, rows, declarations=declared).ask("whenever(true, model = old(model))").scope
    assert scope.startswith("every input with race in {a, b}, plan in {10, 20}, and n in {1, 2, 5}")


@pytest.mark.parametrize("seed", range(8))
def test_a_verdict_at_all_agrees_with_predict_between_all_thresholds(seed):
    random = np.random.default_rng(seed)
    every = pd.DataFrame({"a": random.random(300).round(3), "b": random.integers(0, 60, 300) * 1.0})
    every = every.assign(male=random.integers(0, 2, 300))
    every.loc[0, "a"], every.loc[random.random(300) < 0.1, "b"] = 329_664, np.nan
    unfair = [every.a.between(0.41, 0.49), every.b > 50, every.b.isna() & (every.a > 0.4), every.a < 0][seed % 4]
    model = [tree, boost][seed // 4](every, np.where(unfair, every.male, every.a > 0.3))
    rows = every[~unfair & ~(every.b > 45)].round({"a": 1})
    spec = cfcheck.from_model(model, rows)
    a, b = np.arange(-1, 1002) / 1000, np.arange(-1.0, 130)
    worlds = grid(a=[*a, 1e6], b=[*b, np.nan])
    flips = model.predict(worlds.assign(male=0)) != model.predict(worlds.assign(male=1))
    assert flips.any() == (seed % 4 != 3)
    verdict = spec.ask("whenever(male != old(male), model = old(model))")
    assert verdict.status == ("fail" if flips.any() else "pass")


def test_a_flag_with_empty_cells_stays_a_flag():
    rows = grid(male=[0, 1, np.nan], pay=PAY)
    model = boost(rows, rows.male.isna() | (rows.pay > 60))
    assert cfcheck.from_model(model, rows).features["male"] == "0..1 or missing"
    counts = grid(children=[0, 1, 2])
    assert cfcheck.from_model(boost(counts, counts.children > 1), counts[:2]).features == {"children": "0..2"}


def test_the_scope_says_when_a_model_knows_categories_that_cannot_be_named():
    every = grid(race=["a", "b", "c"], kids=["0", "1", "3+"], n=range(4))
    hashed = CatBoostClassifier(4, depth=2, verbose=0, max_ctr_complexity=1, thread_count=1, allow_writing_files=False)
    hashed.fit(every[["race"]], every.race == "c", cat_features=["race"])
    claim = "whenever(true, model = old(model))"
    assert "race in {a, b}" in cfcheck.from_model(hashed, every[every.race != "c"]).ask(claim).scope
    assert cfcheck.from_model(hashed, every).ask(claim).scope.startswith("every possible input")
    model = encoded("kids", every[["kids"]], every.kids == "3+")
    assert (
        "kids in {0, 1}" in cfcheck.from_model(model, every[every.kids != "3+"].astype({"kids": int})).ask(claim).scope
    )
