"""Holding a model against its table: `codes`, `recorded` and the scale."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import cfcheck
from tests.spec.test_inference import PAY, boost, grid, tree

ROWS = grid(pay=PAY, sex=["f", "m"])
CHOSEN = ROWS.pay >= np.where(ROWS.sex == "m", 30, 70)
FAIR = "whenever(sex != old(sex), model = old(model))"


@pytest.mark.parametrize(
    ("values", "codes"),
    [(["f", "m"], {"f": 1, "m": 0}), ([5, 2], {5: 0, 2: 1}), ([True, False], {True: 7, False: -0.5})],
)
@pytest.mark.parametrize("opaque", [False, True])
def test_codes(values, codes, opaque):
    rows = grid(pay=PAY, sex=values)
    model = tree(rows.assign(sex=rows.sex.map(codes)), CHOSEN)
    spec = cfcheck.from_model(model, rows, codes={"sex": codes}, opaque=opaque)
    assert spec.ask("share(model)", "data").value == Fraction(10, 18)
    assert spec.ask(FAIR, "data").failures == 8
    assert spec.context.classifier("model").inputs == spec.context.space.features


def test_codes_add_values_and_may_fill_an_empty_cell():
    rows = pd.DataFrame({"job": ["a", "b", None]})
    model = tree(pd.DataFrame({"job": [-1, 0, 1, 2]}), [True, False, False, True])
    spec = cfcheck.from_model(model, rows, codes={"job": {"a": 0, "b": 1, "c": 2, None: -1}})
    assert spec.features == {"job": "{a, b, c} or missing"}
    assert spec.ask("model", at=2)
    assert spec.ask("model", at={"job": "c"})


@pytest.mark.parametrize(
    ("codes", "message"),
    [
        ({"sex": {"f": 0, "M": 1}}, "no number for the value `m` of `sex`"),
        ({"sex": {"f": 0, "m": 1}, "pay": {10: 0}}, "no number for the value 20 of `pay`"),
        ({"sex": {"f": 0, "m": 1}, "town": {"x": 0}}, "does not read `town`"),
        ({"sexx": {"f": 0}}, "did you mean `sex`"),
        ({"sex": {"f": "zero", "m": 1}}, "expected a literal number"),
        ({"sex": 3}, "gives the number for each value"),
    ],
)
def test_wrong_codes(codes, message):
    model = tree(ROWS.assign(sex=ROWS.sex == "m"), CHOSEN)
    with pytest.raises(cfcheck.InputError, match=message):
        cfcheck.from_model(model, ROWS.assign(town="x"), codes=codes)


@pytest.fixture(scope="module")
def linear():
    return LogisticRegression(C=0.01).fit(ROWS[["pay"]], CHOSEN * 1)


def test_recorded_decisions_and_scores(linear):
    decided, chances = linear.predict(ROWS[["pay"]]), linear.predict_proba(ROWS[["pay"]])
    columns = [decided, decided == 1, np.where(decided, "yes", "no"), chances[:, 1].round(2), chances[:, 0]]
    for column in [*columns, np.where(ROWS.pay > 50, decided, np.nan)]:
        spec = cfcheck.from_model(linear, ROWS.assign(got=column), labels=["no", "yes"], recorded="got")
        assert list(spec.features) == ["pay", "sex"]
    strict = ROWS.assign(got=chances[:, 1] >= 0.8)
    assert cfcheck.from_model(linear, strict, recorded="got", threshold={1: 0.8}).ask("model = 1 <-> got", "data")
    for column, message in [
        (strict.got, "does not give what `got` records"),
        (chances[:, 1].round(2) * 0.9, "does not give what `got` records"),
        ("maybe", "`maybe`, which is not one of the labels"),
        (np.nan, "is empty"),
    ]:
        with pytest.raises(cfcheck.InputError, match=message):
            cfcheck.from_model(linear, ROWS.assign(got=column), recorded="got")
    with pytest.raises(cfcheck.InputError, match="no table has a column `got`"):
        cfcheck.from_model(linear, ROWS, recorded="got")


def test_recorded_values_of_a_regressor():
    model = LinearRegression().fit(ROWS[["pay"]], ROWS.pay / 7)
    cfcheck.from_model(model, ROWS.assign(got=(ROWS.pay / 7).round(1)), recorded="got")
    with pytest.raises(cfcheck.InputError, match="at 18 of 18 rows"):
        cfcheck.from_model(model, ROWS.assign(got=ROWS.pay / 7 + 0.01), recorded="got")


def test_recorded_stops_with_the_rows_that_differ(tmp_path):
    rows = grid(pay=[10, 20, 30, 60, 70, 80, 90, np.nan, np.nan], sex=["f", "m"])
    filled = rows[["pay"]].fillna(0)
    model = tree(filled, filled.pay >= 25)
    rows.assign(decided=model.predict(filled)).to_csv(tmp_path / "t.csv", index=False)
    text = 'data t = "t.csv"\nclassifier m = load("m", recorded: decided)'
    with pytest.raises(cfcheck.InputError, match="at 4 of 18 rows") as caught:
        cfcheck.loads(text, folder=tmp_path, objects={"m": model})
    assert [found.place.line for found in caught.value.diagnostics[1:]] == [16, 17, 18, 19]


def applicants(seed=0):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame({"pay": random.lognormal(10, 0.5, 300).round(), "age": random.integers(18, 80, 300)})
    rows["balance"] = random.normal(0, 1000, 300).round(2)
    return rows, rows.pay / 1e4 + rows.age / 20 + np.sign(rows.balance) + random.normal(size=300) > 5


def scaled(scaler, rows):
    return scaler.set_output(transform="pandas").fit_transform(rows)


def forest(inputs, chosen):
    return RandomForestClassifier(3, max_depth=4, random_state=0).fit(inputs, chosen)


def logistic(inputs, chosen):
    return LogisticRegression(max_iter=1000).fit(inputs, chosen)


@pytest.mark.parametrize("fit", [forest, boost, logistic])
@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler])
def test_a_table_that_was_scaled_outside_the_model(fit, scaler):
    rows, chosen = applicants()
    model = fit(scaled(scaler(), rows), chosen)
    with pytest.raises(cfcheck.InputError, match="not on the model's scale"):
        cfcheck.from_model(model, rows)
    cfcheck.from_model(model, scaled(scaler(), rows))
    cfcheck.from_model(model, rows, declarations="feature pay, age : 0..999999\nfeature balance : real -9999..9999")


def test_a_scaled_table_for_a_model_of_raw_numbers():
    rows, chosen = applicants()
    with pytest.raises(cfcheck.InputError, match="not on the model's scale"):
        cfcheck.from_model(forest(rows, chosen), scaled(StandardScaler(), rows))


@pytest.mark.parametrize("fit", [forest, boost, logistic])
def test_a_narrow_slice_is_no_fault_of_scale(fit):
    rows, chosen = applicants()
    model = fit(rows, chosen)
    for column in rows:
        for part in (rows.nlargest(4, column), rows.nsmallest(4, column), rows.assign(**{column: rows[column] * 50})):
            assert list(cfcheck.from_model(model, part).features) == list(rows)
    gains = pd.DataFrame({"gain": [-1, 0, 1, 500, 900, 4000]})
    assert cfcheck.from_model(tree(gains, [1, 0, 1, 1, 1, 1]), gains[3:]).features == {"gain": "-1..4000"}
