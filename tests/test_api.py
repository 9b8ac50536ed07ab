import dataclasses
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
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
