"""Pipelines with a step that no reader knows, whose outputs the spec gives as defines."""

import importlib
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures, StandardScaler

import cfcheck
from cfcheck.runtime.errors import InputError
from tests.classifiers.families import forest

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"pay": RANDOM.integers(1, 30, 200), "debt": RANDOM.integers(0, 30, 200), "job": RANDOM.choice(["a", "b"], 200)}
)
TARGET = ((TABLE.debt / TABLE.pay < 0.8) | (TABLE.job == "a") & (TABLE.pay > 20)).astype(int)
SPACE = pd.MultiIndex.from_product([range(1, 41), range(41), ["a", "b"]], names=TABLE.columns).to_frame(index=False)
RATIO = "define ratio = debt / pay"


class Ratio(TransformerMixin, BaseEstimator):
    def __init__(self, most=np.inf):
        self.most = most

    def fit(self, rows, target=None):
        return self

    def transform(self, rows):
        return rows.assign(ratio=rows.debt.clip(upper=self.most) / rows.pay)


def leading(step, final=None):
    encode = make_column_transformer((OneHotEncoder(), ["job"]), remainder=StandardScaler())
    return Pipeline([("own", step), ("encode", encode), ("final", forest() if final is None else final)])


def nested(step, final):
    return make_pipeline(make_column_transformer((step, ["pay", "debt"]), (OneHotEncoder(), ["job"]), n_jobs=1), final)


def load(model, defines=RATIO, steps="own: {pay, debt, job, ratio}"):
    text = f"""feature pay : 1..40
        feature debt : 0..40
        feature unread : bool
        data rows = "rows"
        {defines}
        classifier model : {{denied, approved}} = load("model"{f", steps: {{{steps}}}" if steps else ""})"""
    return cfcheck.loads(text, objects={"rows": TABLE.assign(unread=True), "model": model.fit(TABLE, TARGET)})


@pytest.mark.parametrize(
    ("model", "defines", "steps"),
    [
        (leading(Ratio()), RATIO, "own: {pay, debt, job, ratio}"),
        (
            CalibratedClassifierCV(leading(Ratio(25)), cv=2, ensemble=False),
            "define ratio = min(debt, 25) / pay",
            "own: {pay, debt, job, ratio}",
        ),
        (
            nested(FunctionTransformer(lambda t: (t.debt - 2 * t.pay).to_frame()), LogisticRegression()),
            "define gap = debt - 2 * pay",
            "functiontransformer: {gap}",
        ),
        (
            nested(PolynomialFeatures(interaction_only=True, include_bias=False), forest()),
            "define both = pay * debt",
            "columntransformer__polynomialfeatures: {pay, debt, both}",
        ),
    ],
)
def test_answers_are_the_real_pipelines(model, defines, steps):
    spec, approved = load(model, defines, steps), model.predict(SPACE) == 1
    assert "transform" not in vars(getattr(model, "named_steps", {}).get("own", model))
    for row in np.flatnonzero(model.predict(TABLE) == 0)[:3].tolist():
        pay, debt, job = TABLE.iloc[row]
        gaps = (SPACE.pay - pay).abs() / 39 + (SPACE.debt - debt).abs() / 40 + (SPACE.job != job)
        assert float(spec.ask("nearest(approved)", at=row).value.distance) == pytest.approx(gaps[approved].min())
    for most in (3, 30):
        holds = approved[(SPACE.debt <= most) & (SPACE.pay >= 10)].all()
        assert spec.ask(f"debt <= {most} and pay >= 10 -> approved").status == ("pass" if holds else "fail")


def test_the_error_shows_how_to_declare_the_step():
    with pytest.raises(InputError, match=r"step `Ratio`(.|\n)*`steps: \{own: \{pay, debt, job, ratio\}\}`"):
        load(leading(Ratio()), steps="")


@pytest.mark.parametrize(
    ("step", "defines", "steps", "message"),
    [
        (Ratio(), "define ratio = debt / (pay + 1)", None, "output 4 of the step `own` is not `ratio`: at {pay"),
        # No row of the data has a debt above 29.
        (Ratio(35), RATIO, None, "is not `ratio`"),
        (FunctionTransformer(lambda t: t.assign(ratio=t.debt / t.debt.max())), "define ratio = debt / 29", None, "not"),
        (Ratio(), RATIO, "own: {debt, pay, job, ratio}", "output 1 of the step `own` is not `debt`"),
        (Ratio(), RATIO, "own: {pay, debt, job}", "takes 4 inputs, but is given 3"),
        (Ratio(), "", None, "`ratio` is not a feature"),
        (Ratio(), RATIO, "onw: {pay}", "no step `onw`"),
        (Ratio(), RATIO, "own: pay", "takes a list of names for each"),
    ],
)
def test_a_wrong_claim_is_an_error(step, defines, steps, message):
    with pytest.raises(InputError, match=message):
        load(leading(step), defines, steps or "own: {pay, debt, job, ratio}")


def test_the_steps_code_may_lie_beside_the_file(tmp_path, monkeypatch):
    (tmp_path / "lending_steps.py").write_text("def ratio(rows):\n    return rows.assign(ratio=rows.debt / rows.pay)\n")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        model = leading(FunctionTransformer(function := importlib.import_module("lending_steps").ratio))
        joblib.dump(model.fit(TABLE, TARGET), tmp_path / "m.joblib")
        patch.setattr(sys.modules["__main__"], "ratio", function, raising=False)
        function.__module__ = "__main__"
        joblib.dump(model, tmp_path / "notebook.joblib")
    del sys.modules["lending_steps"]
    text = (
        f'data rows = "rows"\n{RATIO}\nclassifier model = load("m.joblib", steps: {{own: {{pay, debt, job, ratio}}}})'
    )
    options = {"folder": tmp_path, "trust": True, "objects": {"rows": TABLE}}
    share = cfcheck.loads(text, **options).ask("share(model = 1)", at="rows").value
    assert share * len(TABLE) == model.predict(TABLE).sum()
    with pytest.raises(InputError, match="needs `ratio`, from the script or notebook"):
        cfcheck.loads(text.replace("m.joblib", "notebook.joblib"), **options)
