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
def score(mortgage):
    model = XGBClassifier()
    model.load_model(mortgage / "out" / "model.json")
    encoded = runpy.run_path(str(mortgage / "train.py"))["encoded"]
    return lambda worlds: model.predict_proba(encoded(pd.DataFrame(worlds)))[:, 1].astype(float)


@pytest.fixture(scope="module")
def predict(score):
    return lambda worlds: (score(worlds) > 0.5).astype(int).tolist()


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


def test_how_much_race_is_worth(verdicts, score, mortgage):
    minority = pd.read_csv(mortgage / "out" / "applications.csv").query("race != 'white'")
    gains = score(minority.assign(race="white")) - score(minority)
    shown = verdicts["what being white would add to the score, on average and at most"].value
    assert shown == pytest.approx((gains.mean(), gains.max()))
    world = verdicts["for some input it adds more than 0.45"].witness.world
    assert score([world | {"race": "white"}]) - score([world]) > 0.45


def test_where_race_decides(verdicts, mortgage):
    spec = cfcheck.load(mortgage / "model.cf")
    regions = verdicts["where the refused would be approved if they were white"].value.items
    assert len(regions) == 3
    for region in regions:
        assert region.weight > 0
        assert spec.ask(f"{region.formula} -> denied and (race = white □→ approved)")


@pytest.mark.parametrize("name", ["causal", "transport"])
def test_the_other_closenesses(mortgage, name):
    assert {verdict.status for verdict in cfcheck.load(mortgage / f"{name}.cf").check()} == {"pass"}


def test_a_graph_alone_bounds_counterfactual_fairness(mortgage):
    unfair, monotone, effect, refuted = cfcheck.load(mortgage / "diagram.cf").check()
    assert refuted and unfair.value.sharp
    assert 0 < effect.value <= unfair.value.low <= monotone.value.low <= monotone.value.high < unfair.value.high
