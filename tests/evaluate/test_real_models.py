"""Verdicts at `all` about models trained on untidy data, held against `predict` between every two thresholds."""

import itertools
import json
import os

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

import cfcheck
from cfcheck.evaluate import abstraction
from cfcheck.runtime import clock

NUMBERS = ("ratio", "years")


def xgboost_thresholds(model):
    trees = json.loads(model.get_booster().save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    nodes = (zip(t["split_indices"], t["split_conditions"], t["left_children"], strict=True) for t in trees)
    return [(column, cut) for column, cut, left in itertools.chain(*nodes) if left >= 0]


def lightgbm_thresholds(model):
    splits = model.booster_.trees_to_dataframe().dropna(subset="threshold")
    return list(zip(splits.split_feature.map(model.feature_name_.index), splits.threshold, strict=True))


def forest_thresholds(model):
    return [pair for tree in model.estimators_ for pair in zip(tree.tree_.feature, tree.tree_.threshold, strict=True)]


FAMILIES = {
    "xgboost": (lambda: XGBClassifier(n_estimators=4, max_depth=4, learning_rate=1, n_jobs=1), xgboost_thresholds),
    "lightgbm": (
        lambda: LGBMClassifier(n_estimators=4, learning_rate=1, min_child_samples=4, n_jobs=1, verbose=-1),
        lightgbm_thresholds,
    ),
    "forest": (lambda: RandomForestClassifier(3, max_features=None, max_depth=5, random_state=0), forest_thresholds),
}


def untidy(seed):
    """Training data, its labels, and a narrower table to audit. Sex decides only in one odd corner, if at all."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"ratio": rng.random(600), "years": rng.integers(0, 30, 600), "male": rng.integers(0, 2, 600)})
    rows.loc[rng.random(600) < 0.1, "ratio"] = np.nan
    rows.loc[:3, "ratio"] = 329_664
    corners = [rows.ratio.between(0.42, 0.48), rows.ratio.isna() & (rows.years > 20), rows.years > 26, rows.years < 0]
    label = np.where(corners[seed % 4], rows.male, rows.ratio > 0.45)
    audited = rows[(rows.years <= 20) & ~(corners[0] & (seed % 4 == 0))].round(1)
    return rows, label, audited.iloc[4 * (seed % 2) :]


def one_per_interval(thresholds, column):
    cuts = np.unique([cut for at, cut in thresholds if at == column and abs(cut) < 1e30] or [0.0])
    if NUMBERS[column] == "years":
        return np.unique(np.floor(cuts)[:, None] + [-1, 0, 1])
    return [cuts[0] - 1, *(cuts[:-1] + cuts[1:]) / 2, 2 * abs(cuts[-1]) + 1, np.nan]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "8"))))
def test_a_verdict_covers_every_interval_between_thresholds(seed, family):
    make, read_thresholds = FAMILIES[family]
    rows, label, audited = untidy(seed)
    model = make().fit(rows, label)
    ratios, years = (one_per_interval(read_thresholds(model), column) for column in range(2))
    inputs = pd.DataFrame(itertools.product(ratios, years, [0, 1]), columns=rows.columns)
    approved = model.predict(inputs).reshape(len(ratios), len(years), 2).astype(int)
    spec = cfcheck.from_model(model, audited, labels=["denied", "approved"])
    expected = {
        "whenever(male != old(male), model = old(model))": (approved[..., 0] == approved[..., 1]).all(),
        "male != old(male) □→ model = old(model)": (approved[..., 0] == approved[..., 1]).all(),
        "approved -> whenever(ratio > old(ratio), approved)": (np.diff(approved[:-1], axis=0) >= 0).all(),
        "approved -> whenever(years < old(years), approved)": (np.diff(approved, axis=1) <= 0).all(),
        "ratio = missing -> denied": not approved[-1].any(),
        "male = 1 or (approved and only(ratio) ◇→ true)": (approved[:-1, :, 0].any(axis=0)).all(),
    }
    for claim, holds in expected.items():
        verdict = spec.ask(claim)
        assert verdict.status == ("pass" if holds else "fail"), verdict
    if verdict := spec.ask(next(iter(expected))):
        assert verdict.scope.startswith("every possible input")


def test_a_verdict_states_the_limits_that_could_matter():
    rows, label, audited = untidy(3)
    model = FAMILIES["forest"][0]().fit(rows, label)
    spec = cfcheck.from_model(model, audited.dropna(), declarations="feature ratio : 0..1 step 0.1")
    assert spec.ask("years * 2 != 7").scope.startswith("every input with whole-number years, and years within ")
    assert spec.ask("ratio * 10 != 4.5 or model = model").scope.startswith("every input with ratio in 0..1 step 0.1")


def test_a_rare_witness_is_guessed_while_the_proof_is_too_slow(monkeypatch):
    def too_slow(*_):
        raise clock.expired()

    monkeypatch.setattr(abstraction, "satisfying", too_slow)
    rows = pd.DataFrame(np.random.default_rng(0).integers(0, 1000, (200, 3)), columns=[*"abc"])
    model = RandomForestClassifier(3, max_depth=2, max_features=None, random_state=0).fit(rows, rows.a > 500)
    spec = cfcheck.from_model(model, rows, labels=["denied", "approved"])
    verdict = spec.ask("denied and b + c < 40 and a < 100 -> (approved □→ a = old(a))")
    assert verdict.status == "fail"
    assert not model.predict(pd.DataFrame([verdict.witness.world])[[*"abc"]].astype(int))[0]
