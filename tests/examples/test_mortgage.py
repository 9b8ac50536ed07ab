"""The mortgage example passes, and XGBoost's own `predict` confirms its witnesses."""

import runpy

import pandas as pd
import pytest
from xgboost import XGBClassifier

import cfcheck


@pytest.fixture(scope="module")
def verdicts(mortgage):
    return {verdict.label: verdict for verdict in cfcheck.load(mortgage / "mortgage.cf").check()}


@pytest.fixture(scope="module")
def predict(mortgage):
    model = XGBClassifier()
    model.load_model(mortgage / "out" / "model.json")
    encoded = runpy.run_path(str(mortgage / "train.py"))["encoded"]
    return lambda worlds: model.predict(encoded(pd.DataFrame(worlds))).tolist()


def changed(witness):
    return {name for name, value in witness.counterparts[0].items() if witness.world[name] != value}


def test_every_query_passes(verdicts):
    assert [str(verdict) for verdict in verdicts.values() if not verdict] == []


def test_the_recourse_works(verdicts, predict):
    nearest = verdicts["what would get them approved"].value
    assert predict([nearest.origin, *nearest.worlds]) == [0, *[1] * len(nearest.worlds)]
    assert set(nearest.changes[0]) <= {"loan", "debt_ratio", "housing_ratio"}


@pytest.mark.parametrize("where", ["in the data", "for any input"])
def test_race_alone_changes_a_decision(verdicts, predict, where):
    witness = verdicts[f"race alone never changes a decision {where}"].witness
    assert changed(witness) == {"race"}
    assert sorted(predict([witness.world, witness.counterparts[0]])) == [0, 1]


def test_a_higher_income_can_hurt(verdicts, predict):
    witness = verdicts["a higher income never hurts"].witness
    assert changed(witness) == {"income"}
    assert witness.counterparts[0]["income"] > witness.world["income"]
    assert predict([witness.world, witness.counterparts[0]]) == [1, 0]


def test_the_counterparts_chances(verdicts, predict, mortgage):
    minority = pd.read_csv(mortgage / "out" / "applications.csv").query("race != 'white'")
    expected = [sum(predict(table)) for table in (minority, minority.assign(race="white"))]
    shown = verdicts["minority applicants' chances, and their white counterparts'"].value
    assert [chance * len(minority) for chance in shown] == expected


@pytest.mark.parametrize("name", ["causal", "transport"])
def test_the_other_closenesses(mortgage, name):
    assert {verdict.status for verdict in cfcheck.load(mortgage / f"{name}.cf").check()} == {"pass"}


def test_a_graph_alone_bounds_counterfactual_fairness(mortgage):
    unfair, monotone, effect, refuted = cfcheck.load(mortgage / "diagram.cf").check()
    assert refuted and unfair.value.sharp
    assert 0 < effect.value <= unfair.value.low <= monotone.value.low <= monotone.value.high < unfair.value.high
