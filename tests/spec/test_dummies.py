"""One-hot columns in a table."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import cfcheck
from tests.spec.test_inference import PAY, grid, tree

ROWS = grid(pay=PAY, home=["boat", "flat", "house"], sex=["f", "m"])
CHOSEN = (ROWS.home == "house") | (ROWS.pay >= np.where(ROWS.sex == "m", 30, 70))


def one_hot(declarations="", rows=ROWS, **options):
    inputs = pd.get_dummies(rows, **{"dtype": int, **options})
    model = tree(inputs, CHOSEN)
    spec = cfcheck.from_model(model, inputs.assign(y=model.predict(inputs)), exclude=["y"], declarations=declarations)
    assert spec.ask("model = y", "data")
    return spec


def features(frame, before="", after=""):
    return cfcheck.loads(f'{before}\ndata t = "t" {after}', objects={"t": pd.DataFrame(frame)}).features


@pytest.mark.parametrize("dtype", [int, bool, float])
def test_dummies_are_one_feature(dtype):
    spec = one_hot(dtype=dtype)
    assert spec.features == {"pay": "10..90", "home": "{boat, flat, house}", "sex": "{f, m}"}
    for name in ("sex", "sex_m", "sex_f"):
        assert spec.ask(f"whenever({name} != old({name}), model = old(model))", "data").failures == 16
        assert spec.context.feature(name).name == "sex"
    assert spec.ask("sex_m <-> not sex_f" if dtype is bool else "sex_m + sex_f = 1")
    assert spec.ask("nearest(model and only(home_house, home_flat))", at=0).value.changes == ({"home": "house"},)
    assert spec.context.columns_of("sex") == ("sex_f", "sex_m")
    assert spec.context.classifier("model").inputs == spec.context.space.features


def test_old_names_in_worlds_weights_and_antecedents():
    spec = one_hot(
        """world a = {pay: 40, home_boat: 0, home_flat: 1, home_house: 0, sex_f: 1, sex_m: 0}
        world b = a with {sex_f: 0, home_house: 0}
        closeness c = l1(weights: {sex_f: 3, sex_m: 3})"""
    )
    assert spec.ask("home = flat and sex = f and (sex_m = 1 □→ model and sex_f = 0 and same(home_flat))", "a")
    assert spec.ask("home = flat and sex = m", "b")
    assert spec.ask("distance(sex_m = 1)", "a").value == 3
    assert spec.ask("mean(sex_m)", "data").value == Fraction(1, 2)
    assert spec.ask("home = house and sex = m", at=pd.get_dummies(ROWS).iloc[5])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("sex_f: 1, sex_m: 1", "do not give `sex` one value"),
        ("home_boat: 0", "do not give `home` one value"),
        ("sex: f, sex_m: 1", "does not agree"),
        ("sex_m: 2", "cannot be 2"),
    ],
)
def test_a_world_that_no_value_fits(change, message):
    with pytest.raises(cfcheck.InputError, match=message):
        one_hot(f"world w = data[0] with {{{change}}}")


def test_a_dropped_first_value():
    spec = one_hot(drop_first=True)
    assert spec.features == {"pay": "10..90", "home": "{flat, house, other}", "sex_m": "0..1"}
    assert spec.ask("home_flat + home_house <= 1")
    assert spec.ask("home = other", at={"pay": 10, "home_flat": 0, "home_house": 0, "sex_m": 0})
    assert spec.context.feature("sex").name == "sex_m"
    named = one_hot("feature home : {boat, flat, house}\nfeature sex : {f, m}", drop_first=True)
    assert named.ask("home = boat and sex = f and sex_m = 0", at=0)


def test_a_dummy_for_missing():
    spec = one_hot(rows=ROWS.replace("boat", np.nan), dummy_na=True)
    assert spec.features == {"pay": "10..90", "home": "{flat, house} or missing", "sex": "{f, m}"}
    assert spec.ask("home = missing and home_nan = 1 and home_flat = 0", at=0)


def test_dummies_follow_a_column_that_the_table_kept():
    rows = ROWS.assign(deck=ROWS.pay % 3)
    inputs = pd.get_dummies(rows, columns=["home", "sex", "deck"], drop_first=True)
    spec = cfcheck.from_model(tree(inputs, CHOSEN), inputs.join(rows[["home", "sex", "deck"]]))
    assert list(spec.features) == ["pay", "home", "sex", "deck"]
    assert spec.ask("(deck_2 <-> deck = 2) and (sex_m <-> sex = m)")
    assert spec.ask("whenever(sex != old(sex), model = old(model))", "data").failures == 16


def test_a_dummy_that_only_the_model_has():
    inputs = pd.get_dummies(ROWS)
    model = tree(inputs, CHOSEN)
    spec = cfcheck.from_model(model, pd.get_dummies(ROWS[ROWS.home != "house"]))
    assert spec.ask("home = house -> model")
    with pytest.raises(cfcheck.InputError, match="`home_house` is not a feature"):
        cfcheck.from_model(model, inputs, exclude=["home_house"])


@pytest.mark.parametrize(
    "columns",
    [
        {"loan_car": [1, 1, 0, 0] * 20, "loan_home": [1, 0, 1, 0] * 20},
        {"loan_car": [1] + [0] * 79, "loan_home": [0] * 79 + [1]},
        {"has_car": [1, 0, 0, 0] * 20, "has_boat": [0, 1, 0, 0] * 20},
        {"has_car": [1, 0], "has_boat": [0, 1]},
        {"pay_1": [0, 1, 0] * 20, "pay_2": [2, 0, 1] * 20},
        {"sex_f": [1, 0, np.nan] * 20, "sex_m": [0, 1, np.nan] * 20},
    ],
)
def test_a_shared_prefix_is_not_enough(columns):
    assert list(features(columns)) == list(columns)


def test_features_are_told_apart_under_one_prefix():
    rows = grid(home_insured=[0, 1], home=["semi_new", "semi_old", "x"], home_age=["a_1", "b"], n=range(4))
    assert features(pd.get_dummies(rows)) == {
        "home_insured": "0..1",
        "n": "0..3",
        "home": "{semi_new, semi_old, x}",
        "home_age": "{a_1, b}",
    }


def test_opting_out_and_taken_names():
    frame = pd.get_dummies(ROWS[["sex"]], dtype=int)
    assert list(features(frame, "feature sex_f, sex_m : 0..1")) == ["sex_f", "sex_m"]
    assert list(features(frame, "define sex = sex_m = 1")) == ["sex_"]
    assert list(features(frame.assign(sex=ROWS.sex), after="except {sex}")) == ["sex_"]


def test_several_tables_share_the_feature():
    frame = pd.get_dummies(ROWS[["home"]])
    objects = {"a": frame[frame.home_boat], "b": frame[~frame.home_boat]}
    spec = cfcheck.loads('data a = "a"\ndata b = "b"', objects=objects)
    assert spec.ask("home = boat", "a")
    assert spec.ask("share(home_flat), share(home = house)", "b").value == (0.5, 0.5)


def test_sparse_columns_are_not_merged_by_chance():
    random = np.random.default_rng(0)
    columns = {f"word_{i}": random.random(2000) < 0.005 for i in range(300)}
    assert list(features(columns)) == list(columns)


@pytest.mark.parametrize("dtype", [int, bool])
def test_a_function_gets_dummies_as_the_table_has_them(dtype):
    def decide(sex_m):
        return "yes" if type(sex_m) is dtype and sex_m else "no"

    spec = cfcheck.from_model(decide, pd.get_dummies(ROWS, dtype=dtype), labels=["no", "yes"])
    assert spec.ask("yes <-> sex = m")
