"""Tables and models as notebooks leave them, each of which once gave a false proof or a refusal."""

import csv
import itertools
import json
import re
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

PAY = range(10, 100, 10)
FAIR = """\
data rows = "t.csv"
classifier m : {denied, approved} = load("m.json")
check "sex never matters": whenever(male != old(male), m = old(m))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Audit:
    def __init__(self, run):
        self.code, self.words = run.exit_code, " ".join(run.output.split())
        if self.code != 2:
            self.record = json.loads(Path("out/record.json").read_text())
            self.results = self.record["results"]
            with Path("out/reasons.csv").open(encoding="utf-8-sig", newline="") as file:
                self.recourse = [line["recourse"] for line in csv.DictReader(file)]

    @property
    def approved(self):
        return round(self.results[0]["value"] * len(pd.read_csv("t.csv")))

    @property
    def flips(self):
        return int(re.search(r"changes the decision for (\d+) of", self.words)[1])

    @property
    def witness(self):
        assert (self.code, self.results[3]["status"]) == (1, "fail"), self.words
        return self.results[3]["witness"]


@pytest.fixture
def audit(cli):
    """Every audit that is written must verify too."""

    def run(options):
        (model,) = Path().glob("m.*")
        found = Audit(cli("audit", model, "t.csv", "--favourable", "1", "--out", "out", "--force", *options.split()))
        assert "internal error" not in found.words
        if found.code != 2:
            verified = cli("verify", "out", "--trust")
            assert verified.exit_code == 0, verified.output
        return found

    return run


@pytest.fixture
def check(cli):
    def run(more=""):
        Path("s.cf").write_text(FAIR + more)
        return json.loads(cli("check", "s.cf", "--format", "json").stdout)["results"]

    return run


def grid(**columns):
    return pd.DataFrame(itertools.product(*columns.values()), columns=list(columns))


def boost(inputs, label, table=None):
    model = XGBClassifier(n_estimators=10, max_depth=4, min_child_weight=0, learning_rate=1, n_jobs=1)
    model.fit(inputs, np.asarray(label, dtype=int)).save_model("m.json")
    (inputs if table is None else table).to_csv("t.csv", index=False)
    return model


def flipping(model, *witnesses):
    """The worlds of the witnesses, at each of which the library's own decision turns on sex."""
    worlds = pd.DataFrame([witness["world"] for witness in witnesses], dtype=float)[model.feature_names_in_]
    assert (model.predict(worlds) != model.predict(worlds.assign(male=1 - worlds.male))).all()
    return worlds


def test_empty_cells(audit, check):
    every = grid(pay=[*PAY, np.nan], male=[0, 1], years=range(10))
    label = np.where(every.pay.isna(), (every.male == 1) & (every.years >= 8), every.pay >= 50)
    model = boost(every, label, every[every.pay.notna() | (every.years < 8)])
    found = audit("--protected male")
    worlds = flipping(model, found.witness, check()[0]["witness"])
    assert worlds.pay.isna().all()
    assert worlds.years.isin([8, 9]).all()
    assert "16 (8.2%) of the 196 rows have an empty input, in pay" in found.words


def test_outlier(audit, check):
    rows = grid(ratio=np.arange(1, 90) / 100, male=[0, 1])
    rows.loc[0, "ratio"] = 329_664
    model = boost(rows, (rows.ratio > 0.1) & (rows.ratio < np.where(rows.male, 0.6, 0.4)))
    found = audit("--protected male")
    fair, way = check('check "a way exists" at rows: approved and only(ratio) <>-> true')
    flipping(model, found.witness, fair["witness"])
    assert (found.flips, way["status"]) == (40, "pass")
    assert "Nobody. Each of the" in found.words


def test_between_steps(audit, check):
    every = grid(ratio=np.arange(0, 100) / 100, male=[0, 1])
    model = boost(every, every.ratio >= np.where(every.male, 0.43, 0.47), every[(every.ratio * 100).round() % 10 == 0])
    worlds = flipping(model, audit("--protected male").witness, check()[0]["witness"])
    assert worlds.ratio.between(0.4299, 0.47).all()


def test_short_range(audit, check):
    every = grid(pay=range(10, 100), male=[0, 1])
    model = boost(every, np.where(every.pay > 90, every.male, every.pay >= 50), every[every.pay <= 90])
    assert (flipping(model, audit("--protected male").witness, check()[0]["witness"]).pay > 90).all()


def test_unseen_group(audit):
    every = grid(pay=PAY, race=["a", "b", "c"])
    boost(pd.get_dummies(every, dtype=int), (every.pay >= 50) & (every.race != "c"), every[every.race != "c"])
    assert audit("--protected race").witness["counterparts"][0]["race"] == "c"


@pytest.fixture
def one_hot_table():
    rows = grid(pay=PAY, home=["boat", "flat", "house"], sex=["f", "m"])
    boost(pd.get_dummies(rows, dtype=int), (rows.home == "house") | (rows.pay >= np.where(rows.sex == "m", 30, 70)))


@pytest.mark.parametrize("name", ["sex", "sex_m", "sex_f --protected sex_m"])
def test_one_hot_columns_are_one_protected_feature(audit, one_hot_table, name):
    found = audit(f"--protected {name} --reference sex_f=0")
    assert found.flips == 16
    assert "compare sex = f with sex = m." in found.words


def test_one_hot_columns_change_together(audit, one_hot_table):
    assert set(audit("--protected sex_f --fixed pay").recourse) == {"home: boat → house", "home: flat → house"}
    assert "with pay, home and sex held fixed" in audit("--protected sex --fixed pay --fixed home_flat").words


def test_code_gaps(audit):
    rows = grid(pay=PAY, plan=[10, 20, 30], sex=["f", "m"])
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["plan"]), remainder="passthrough")
    model = make_pipeline(encoder, DecisionTreeClassifier(random_state=0))
    joblib.dump(model.fit(rows[["pay", "plan"]], (rows.pay + 30 * (rows.plan != 30) >= 70) * 1), "m.joblib")
    rows.to_csv("t.csv", index=False)
    advice = set(audit("--protected sex --fixed pay --trust").recourse) - {"none (proved)"}
    assert set() < advice <= {"plan: 30 → 10", "plan: 30 → 20"}


@pytest.fixture
def no_extras(tuned):
    """They are slow where a ratio is computed, and these cases do not read them."""
    tuned(AUDIT_MAIN_SHARE=1e-9, AUDIT_DETAIL_SHARE=1e-9)


@pytest.fixture
def debts(no_extras):
    return grid(debt=range(10, 100, 10), pay=range(100, 400, 50), male=[0, 1]).eval("ratio = debt / pay")


@pytest.mark.parametrize("decimals", [20, 2])
def test_derived_column(audit, debts, decimals):
    model = boost(debts.round(decimals), debts.ratio.round(decimals) <= 0.2)
    found = audit("--protected male --changeable debt")
    assert "ratio is debt / pay in every row" in found.words
    assert found.approved == model.predict(debts.round(decimals)).sum()
    assert len(found.recourse) == 108 - found.approved
    assert all(re.fullmatch(r"debt: \d+ → \d+", change) for change in found.recourse)


def test_limits_on_a_derived_column(audit, debts):
    boost(debts, debts.ratio <= 0.2)
    untied = audit("--protected male --changeable debt --untied ratio")
    assert "54 (100%) cannot get it by any allowed change, with pay, male and ratio held fixed" in untied.words
    assert "with male and ratio held fixed" in audit("--protected male --fixed ratio").words
    assert "and ratio never falling" in audit("--protected male --changeable debt --only-up ratio").words
    assert "Nobody. Each of the 54" in audit("--protected male --changeable ratio").words


def test_a_protected_column_that_the_model_reads_only_through_another(audit, debts):
    rows = debts.drop(columns="ratio").eval("paid = pay * male")
    boost(rows[["debt", "paid"]], rows.paid > 3 * rows.debt, rows)
    assert audit("--protected male").flips == 2 * (rows.paid > 3 * rows.debt).sum()


@pytest.mark.parametrize(
    ("rounded", "formula"),
    [
        (lambda rows: np.floor(rows.cents + 0.5), "round((debt / pay) * 100) / 100"),
        (lambda rows: np.rint(rows.cents), "(round((debt / pay) * 100) - (if"),
        (lambda rows: np.floor(rows.cents + 0.5 - 1e-3 * rows.male), None),
    ],
)
def test_a_tie_changes_no_decision(audit, no_extras, rounded, formula):
    rows = grid(debt=range(43, 56), pay=[310, 370, 400], male=[0, 1])
    rows["ratio"] = rounded(rows.eval("cents = 100 * debt / pay")) / 100
    boost(rows[["ratio"]], rows.ratio <= 0.12, rows)
    found = audit("--protected male --changeable debt")
    assert found.approved == (rows.ratio <= 0.12).sum()
    assert ("but computing it would change the decision of some row" in found.words) == (formula is None)
    assert formula is None or f"define ratio = {formula}" in Path("out/audit.cf").read_text(encoding="utf-8")


def test_scaled_outside(audit):
    rows = grid(pay=range(100, 1000, 100), male=[0, 1])
    inputs = pd.DataFrame(StandardScaler().fit_transform(rows), columns=rows.columns)
    boost(inputs, rows.pay >= np.where(rows.male, 300, 700), rows)
    found = audit("--protected male")
    assert (found.code, "scale" in found.words, Path("out").exists()) == (2, True, False)


def test_filled_outside(audit):
    rows = grid(pay=[10, 20, 30, 60, 70, 80, 90, np.nan, np.nan], sex=["f", "m"])
    inputs = rows[["pay"]].fillna(0)
    model = DecisionTreeClassifier().fit(inputs, (inputs.pay >= 25) * 1)
    joblib.dump(model, "m.joblib")
    rows = rows.assign(decided=model.predict(inputs))
    rows.to_csv("t.csv", index=False)
    assert "4 of the 18 rows have an empty input" in audit("--protected sex --trust").words
    stopped = audit("--protected sex --trust --recorded decided")
    assert (stopped.code, "t.csv" in stopped.words, "out/.." in stopped.words) == (2, True, False)
    assert re.search(r"\b4 of (the )?18\b", stopped.words)
    rows.fillna(0).to_csv("t.csv", index=False)
    agreed = audit("--protected sex --trust --recorded decided")
    assert (agreed.approved, "agrees with what is recorded under decided" in agreed.words) == (10, True)


def test_dummy_of_number(audit):
    rows = grid(pay=PAY, sex=[1, 2])
    boost(pd.get_dummies(rows, columns=["sex"], drop_first=True), rows.pay >= np.where(rows.sex == 1, 30, 70), rows)
    found = audit("--protected sex")
    assert (found.approved, found.flips) == (10, 8)


def test_mapped_categories(audit):
    rows = grid(pay=PAY, sex=["f", "m"])
    boost(rows.assign(sex=rows.sex.map({"f": 0, "m": 1})), rows.pay >= np.where(rows.sex == "m", 30, 70), rows)
    assert "--codes sex=f:0,m:1" in audit("--protected sex").words
    found = audit("--protected sex --codes sex=f:0,m:1")
    assert (found.approved, found.flips) == (10, 8)
    assert found.record["model"]["library"].startswith("xgboost ")


def test_any_other_estimator_is_opaque(audit, cli):
    rows = grid(pay=PAY, male=[0, 1])
    joblib.dump(model := SVC(gamma=0.1).fit(rows, (rows.pay >= np.where(rows.male, 30, 70)) * 1), "m.joblib")
    rows.to_csv("t.csv", index=False)
    found = audit("--protected male --trust")
    assert found.approved == model.predict(rows).sum()
    assert "The model is opaque, because" in found.words
    assert "SVC" in found.record["model"]["fallback"]
    assert "every possible input" not in found.words
    assert cli("init", "m.joblib", "t.csv", "--trust").exit_code == cli("check", "m.cf", "--trust").exit_code == 0


def test_the_headline_states_the_scope_of_its_proof(audit):
    rows = grid(pay=PAY, male=[0, 1])
    boost(rows, rows.pay >= 50)
    assert "changes no decision, at any row or at every possible input" in audit("--protected male").words
    Path("m.json").unlink()
    joblib.dump(LogisticRegression().fit(rows[["pay"]], (rows.pay >= 50) * 1), "m.joblib")
    words = audit("--protected male --trust --declare constraint(pay!=15)").words
    assert re.search(r"at every input with whole-number pay, and pay within 10..90.*, where \(?pay!=15", words)
    assert "every possible input" not in words


def test_a_column_that_nothing_reads_never_blocks(audit):
    rows = grid(pay=PAY, male=[0, 1])
    awkward = {"": range(18), "empty": np.nan, "huge": 1e300, "far": np.inf, "mixed": ["1", "x"] * 9, "all": 1}
    awkward |= {"cased": ["a", "A"] * 9, "user_id": range(18), "rows": 2, "model": 3, "row": 4, "again": 5}
    boost(rows, rows.pay >= 50, rows.assign(**awkward).rename(columns={"again": "empty"}))
    found = audit("--protected male")
    assert (found.code, found.approved) == (0, 10), found.words
