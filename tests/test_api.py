import dataclasses
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import cfcheck

TABLE = pd.DataFrame({"income": [10, 20, 60, 80], "town": ["<b>", "x", "<b>", "x"], "paid": ["no", "no", "yes", "yes"]})


@pytest.fixture(params=["pandas", "polars"])
def spec(request):
    model = DecisionTreeClassifier().fit(pd.get_dummies(TABLE.drop(columns="paid")), TABLE.paid)
    frame = TABLE if request.param == "pandas" else pl.DataFrame(TABLE.to_dict("list"))
    return cfcheck.from_model(model, frame, labels={"approved": "yes", "denied": "no"}, exclude=["paid"])


def test_a_live_model_and_frame(spec):
    assert spec.ask("model = old(model) □→ true", "data")
    assert spec.ask("approved <-> paid = yes", "data")
    assert spec.ask("nearest(approved)", at=0).value.changes == ({"income": 41},)


def test_a_world_as_a_mapping(spec):
    assert spec.ask("distance(approved)", at={"income": np.int64(34), "town": "x"}).value == Fraction(1, 10)
    assert spec.ask("denied", at=TABLE.iloc[0])
    with pytest.raises(cfcheck.InputError, match="not a value of `town`"):
        spec.ask("approved", at={"income": 34, "town": "y"})


def test_verdicts_are_immutable(spec):
    with pytest.raises(dataclasses.FrozenInstanceError):
        spec.ask("approved").status = "pass"


def test_frames_and_html(spec):
    verdict = spec.ask("town, distance(approved)", "data where denied", each=True)
    assert verdict.to_frame()["distance(approved)"].tolist() == [31 / 70, 21 / 70]
    assert verdict.to_frame("polars")["row"].to_list() == [0, 1]
    assert "&lt;b&gt;" in verdict._repr_html_()
    assert "<b>" not in verdict._repr_html_()


def test_named_classes_need_a_map():
    model = DecisionTreeClassifier().fit(TABLE[["income"]], TABLE.paid)
    with pytest.raises(cfcheck.InputError, match="say which is which"):
        cfcheck.from_model(model, TABLE, labels=["approved", "denied"])


def test_a_define_replaces_a_column_and_follows_its_counterparts():
    table = pd.DataFrame({"amount": [10, 90, 50, 80], "months": [5, 2, 10, 1]}).eval("instalment = amount / months")
    model = DecisionTreeClassifier().fit(table[["instalment"]], [1, 0, 1, 0])
    spec = cfcheck.from_model(model, table, labels=["no", "yes"], declarations="define instalment = amount / months")
    assert list(spec.features) == ["amount", "months"]
    assert spec.ask("nearest(yes and only(months))", at=1).value.changes == ({"months": 4},)


def test_a_model_fitted_on_bare_arrays_needs_its_inputs():
    model = DecisionTreeClassifier().fit(TABLE[["income"]].to_numpy(), TABLE.paid)
    with pytest.raises(cfcheck.InputError, match="inputs"):
        cfcheck.from_model(model, TABLE)
    assert cfcheck.from_model(model, TABLE, inputs=["income"]).ask("model = paid", "data")


def test_a_world_as_a_frame_or_a_series(spec):
    for at in (TABLE[2:3], TABLE.iloc[2], pl.DataFrame(TABLE.to_dict("list"))[2]):
        assert spec.ask("approved and income = 60", at=at)
    with pytest.raises(cfcheck.InputError, match="one row"):
        spec.ask("approved", at=TABLE)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, LogisticRegression])
def test_a_world_outside_the_data_keeps_the_scale(kind):
    model = kind().fit(TABLE[["income"]], TABLE.paid)
    spec = cfcheck.from_model(model, TABLE[["income"]])
    inside = spec.ask("distance(no)", at={"income": 80}).value
    assert spec.ask("distance(no)", at={"income": 780}).value == inside + 10
    assert spec.ask("no", at=pd.DataFrame({"income": [-3.5]}))
    assert spec.features == {"income": "10..80"}
    declared = cfcheck.from_model(model, TABLE[["income"]], declarations="feature income : 0..99")
    with pytest.raises(cfcheck.InputError, match="outside the range"):
        declared.ask("no", at={"income": 780})


def test_an_estimator_that_no_reader_takes_is_asked():
    model = KNeighborsClassifier(1).fit(TABLE[["income"]], TABLE.paid)
    spec = cfcheck.from_model(model, TABLE[["income"]], declarations="feature income : 0..1e11")
    assert spec.ask("yes", at=2)
    verdict = spec.ask("income > 50 -> yes", timeout=0.05)
    assert verdict.status == "unknown"
    assert "`KNeighborsClassifier` is not supported, so `model` is only asked" in verdict.notes[-1]


def with_ratio(rows):
    return rows.assign(ratio=rows.income / 7)


def test_a_step_of_the_users_own_is_held_against_its_defines():
    model = make_pipeline(FunctionTransformer(with_ratio), DecisionTreeClassifier()).fit(TABLE[["income"]], TABLE.paid)
    options = {"exclude": ["paid"], "steps": {"functiontransformer": ["income", "ratio"]}}
    spec = cfcheck.from_model(model, TABLE, declarations="define ratio = income / 7", **options)
    assert spec.ask("income > 50 -> yes")
    with pytest.raises(cfcheck.InputError, match="ratio"):
        cfcheck.from_model(model, TABLE, declarations="define ratio = income / 8", **options)


@pytest.mark.parametrize(
    ("inputs", "table", "options", "hint"),
    [
        (TABLE[["income"]].to_numpy(), TABLE, {}, '`inputs=["age", "income", "sex_male"]`'),
        (TABLE[["income"]], TABLE.assign(**{"a b": np.nan}), {}, '`exclude=["a b"]`'),
        (TABLE[["income"]], TABLE, {"labels": ["a", "b"]}, '`labels={"a": …, "b": …}`'),
        (TABLE[["income"]], TABLE, {"exclude": ["income"]}, "not in `exclude`"),
        (TABLE.assign(town=[0, 1, 0, 1])[["town"]], TABLE, {}, '`codes={"town": {"<b>": 0, "x": 1}}`'),
    ],
)
def test_hints_name_the_keywords(inputs, table, options, hint):
    with pytest.raises(cfcheck.InputError) as caught:
        cfcheck.from_model(DecisionTreeClassifier().fit(inputs, TABLE.paid), table, **options)
    assert hint in str(caught.value)
    assert "load(" not in str(caught.value)


def test_the_hint_to_trust_names_the_keyword(tmp_path):
    (tmp_path / "m.py").touch()
    with pytest.raises(cfcheck.InputError, match="trust=True"):
        cfcheck.loads('classifier m = load("m.py")', folder=tmp_path)


def test_columns_that_are_numbered():
    rows = pd.DataFrame([[1, 10, 5], [2, 20, 5], [3, 30, 5]])
    model = DecisionTreeClassifier().fit(rows[[0, 1]], [0, 1, 1])
    assert list(cfcheck.from_model(model, rows, exclude=[2], inputs=[0, 1]).features) == ["0", "1"]
