import csv
import itertools
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from xgboost import XGBClassifier, XGBRegressor

from cfcheck.audit import sheet
from cfcheck.audit.request import OUTPUTS
from cfcheck.explain import nearest
from cfcheck.run.workers import InThisProcess
from cfcheck.runtime.errors import Undecided
from tests.report.pages import Page

FEATURES = ["sex", "age", "income", "debt"]


def words(run):
    return " ".join(run.output.split())


def reasons(folder="out"):
    with Path(folder, "reasons.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def favoured(rows):
    """By XGBoost itself."""
    model = XGBClassifier()
    model.load_model("model.json")
    inputs = rows.assign(sex_female=rows.sex == "female", sex_male=rows.sex == "male")
    return model.predict(inputs[model.get_booster().feature_names].astype(float)) == 1


def test_every_refusal_against_brute_force(audit):
    run = audit("--fixed", "age", "--fixed", "income", "--only-down", "debt")
    people = pd.read_csv("people.csv")
    good = favoured(people)
    twin = favoured(people.assign(sex=people.sex.map({"female": "male", "male": "female"})))
    assert run.exit_code == 1
    assert f"{(twin & ~good).sum()} would gain the favourable decision, and {(good & ~twin).sum()} would" in words(run)

    lines = reasons()
    assert [int(line["row"]) for line in lines] == np.flatnonzero(~good).tolist()
    values = {"sex": ["female", "male"], "age": range(20, 32), "income": range(7), "debt": [0, 1, 2, 3, np.nan]}
    worlds = pd.DataFrame(itertools.product(*values.values()), columns=FEATURES)
    worlds["good"] = favoured(worlds)
    for line in lines:
        own = people.loc[int(line["row"])]
        reachable = worlds[worlds.debt.notna() | pd.isna(own.debt)]

        def escapes(kept, own=own, reachable=reachable):
            return reachable[reachable.good & (reachable[kept].fillna(-1) == own[kept].map(_filled)).all(axis=1)]

        named = [test.split(" = ")[0] for test in line["reason"].split(" and ")]
        assert escapes(named).empty
        assert not any(escapes([other for other in named if other != name]).empty for name in named)
        ways = escapes(["sex", "age", "income"]).query("not debt > @own.debt")
        if ways.empty:
            assert line["recourse"] == "none (proved)"
        else:
            assert float(line["distance"]) == pytest.approx(((own.debt - ways.debt) / 3).fillna(1).min(), rel=1e-5)
        assert (line["undone_by_sex_alone"] != "none (proved)") == twin[own.name]
    stuck = sum(line["recourse"] == "none (proved)" for line in lines)
    assert 0 < stuck < len(lines)
    assert f"Of the {len(lines)} refused rows, {stuck} cannot" in words(run)


def _filled(value):
    return -1 if pd.isna(value) else value


def test_check_reruns_the_spec_to_the_same_results(audit, cli):
    first = audit("--protected", "age", "--protected", "region")
    again = cli("check", "out/audit.cf", "--format", "json")
    recorded = json.loads(Path("out/record.json").read_text())
    assert first.exit_code == again.exit_code == recorded["exit_code"] == 1
    pairs = zip(recorded["results"], json.loads(again.stdout)["results"], strict=True)
    assert all((old["status"], old["value"]) == (new["status"], new["value"]) for old, new in pairs)
    assert "only sex and age, one or several at once" in words(first)
    assert sorted(path.name for path in Path("out").iterdir()) == sorted(OUTPUTS)
    assert cli("verify", "out").exit_code == 0


def test_a_column_that_the_model_never_sees_is_proved_idle_and_still_compared(audit):
    pd.concat([pd.read_csv("people.csv")] * 4).to_csv("people.csv", index=False)
    run = audit("--reference", "region=West", protected="region")
    assert run.exit_code == 0
    assert "No. Changing only region changes no decision" in words(run)
    assert "does not read this column" in words(run)
    assert "with region = west. With only region changed, 0% would gain it and 0% lose it. Matched" in words(run)
    assert re.search("proxy (found )?for region = east", words(run))


def test_a_fault_that_no_row_shows_is_found_among_all_inputs(audit, cli):
    people = pd.read_csv("people.csv")
    steady = favoured(people.assign(sex="male")) == favoured(people.assign(sex="female"))
    people[steady].to_csv("steady.csv", index=False)
    run = audit(data="steady.csv")
    assert run.exit_code == 1
    assert "For some possible input, changing only sex changes the decision. No row is affected." in words(run)
    assert cli("verify", "out").exit_code == 0


def test_numbers_are_cut_and_many_values_are_capped_in_the_open(audit):
    people = pd.concat([pd.read_csv("people.csv")] * 3, ignore_index=True)
    people.assign(age=people.age.mask(people.index == 3), region=[f"r{i % 11}" for i in people.index]).to_csv(
        "many.csv", index=False
    )
    audit("--protected", "region", "--cut", "age=25", data="many.csv", protected="age")
    text = Page.read("out/report.html").text
    assert f"{(people.age.drop(3) < 25).sum()} rows with age < 25" in text
    assert "With only age moved just across the cut" in text
    assert "age is empty in 1 of the rows" in text
    assert "Only 8 of the 11 values of region are compared" in text
    assert "region: 3 more" in {line["group_by_region"] for line in reasons()}


def test_thresholds_and_regressors(audit, cli):
    people = pd.read_csv("people.csv")
    audit("--threshold", "0.95", out="strict")
    assert len(reasons("strict")) > (~favoured(people)).sum()
    regressor = XGBRegressor(n_estimators=3, max_depth=2).fit(people[["age", "income"]], people.income)
    regressor.save_model("amount.json")
    assert "predicts a number" in audit(model="amount.json").output
    assert audit(model="amount.json", favourable=">= 3").exit_code == 0
    assert len(reasons()) == (regressor.predict(people[["age", "income"]]) < 3).sum()
    assert [cli("verify", out).exit_code for out in ("strict", "out")] == [0, 0]
    for favourable in (">-9", ">99"):
        run = audit(model="amount.json", favourable=favourable, out="none")
        assert (run.exit_code, "every row gets the same decision" in run.output) == (2, True)


def test_what_ran_out_of_time_is_unknown_and_never_clean(audit, cli, monkeypatch):
    closest_way = nearest.closest_way

    def tiring(site, goal):
        if site.world["income"] == 0:
            raise Undecided("this row is too hard")
        return closest_way(site, goal)

    with monkeypatch.context() as patch:
        patch.setattr("cfcheck.run.workers.local", lambda *_: InThisProcess())
        patch.setattr(nearest, "closest_way", tiring)
        run = audit(protected="region")
    hard = pd.read_csv("people.csv").query("income == 0").index
    lines = reasons()
    unknown = [int(line["row"]) in hard for line in lines]
    assert run.exit_code == 3
    assert f"The least changes, at {sum(unknown)} of the {len(lines)} refused rows: not known" in words(run)
    assert "This audit is incomplete" in Page.read("out/report.html").text
    assert [line["recourse"] == "unknown" for line in lines] == unknown
    assert "left 1 of them undecided" in cli("verify", "out").output


def test_an_audit_with_no_time_at_all_claims_nothing(audit):
    run = audit("--timeout", "1e-9")
    assert run.exit_code in (1, 3)
    assert "proved" not in run.output
    assert "unknown" in run.output


def test_text_stays_text(audit, cli):
    evil = ['<script>alert("x")</script>', "=SUM(A1)", 'a"b`c\\d', "</svg><img src=x>"]
    people = pd.read_csv("people.csv")
    people[evil[1]] = [evil[i % 4] for i in people.index]
    people["favourable"] = people["refused"] = people["rows"] = people.region
    people.to_csv("<b>&'.csv", index=False)
    run = audit("--protected", "favourable", data="<b>&'.csv", protected=evil[1])
    assert run.exit_code == 0
    page = Page.read("out/report.html")
    assert not page.tags & {"script", "img", "b"}
    assert all(text in page.text for text in [*evil, "<b>&'.csv"])
    assert all(not cell.startswith("=") for line in reasons() for cell in [*line, *line.values()])
    assert cli("verify", "out").exit_code == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--protected", "Sex"], "did you mean `sex`"),
        (["--favourable", "yes"], "choose from 0, 1"),
        (["--favourable", "0"], "nobody is refused"),
        (["--fixed", "agee"], "did you mean `age`"),
        (["--changeable", "sex"], "recourse cannot change it"),
        (["--reference", "sex=other"], "not a value of `sex`"),
        (["--reference", "age=30"], "not a protected column"),
        (["--reference", "male"], "expected COLUMN=VALUE"),
        (["--cut", "sex=1"], "cannot be cut"),
        (["--protected", "age", "--cut", "age=99"], "on one side"),
        (["--threshold", "high"], "must be a decimal number"),
        (["--threshold", "2"], "at most 1"),
        (["--codes", "sex=female"], "as in sex=f:0,m:1"),
        (["--codes", "sex=male:0,male:1"], "both 0 and 1"),
        (["--recorded", "sex"], "holds what was recorded"),
        (["--load", "round=all"], "did you mean `rounds`"),
        (["--load", "rounds=all) check: (true"], "--load:1"),
        (["--declare", "check: true"], "only a feature, a define or a constraint"),
        (["--declare", "define twice = 2 * agee"], "--declare:1"),
        (["--untied", "agee"], "did you mean `age`"),
    ],
)
def test_bad_requests_leave_nothing(audit, options, message):
    run = audit(*options, out="new/deep")
    assert run.exit_code == 2
    assert message in run.output
    assert not Path("new").exists()


def test_no_file_is_overwritten_unless_asked(audit):
    before = {path: path.read_bytes() for path in Path("audit").iterdir()}
    assert "already exists" in audit(out="audit").output
    assert {path: path.read_bytes() for path in Path("audit").iterdir()} == before
    Path("audit/notes.txt").write_text("mine")
    assert audit("--force", protected="region", out="audit").exit_code == 0
    assert "region" in Path("audit/reasons.csv").read_text(encoding="utf-8")
    assert Path("audit/notes.txt").read_text() == "mine"
    Path("people.csv").rename("reasons.csv")
    assert "an input" in audit("--force", data="reasons.csv", out=".").output


def test_an_interruption_keeps_the_earlier_audit_whole(audit, cli, monkeypatch):
    monkeypatch.setattr(sheet, "render", lambda _: signal.default_int_handler(signal.SIGINT, None))
    assert audit("--force", protected="region", out="audit").exit_code == 130
    assert sorted(path.name for path in Path("audit").iterdir()) == sorted(OUTPUTS)
    assert cli("verify", "audit", "--no-rerun").exit_code == 0


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_during_the_run_leaves_nothing(here):
    command = "audit model.json people.csv --protected sex --favourable 1 --out out --jobs 2"
    with subprocess.Popen([sys.executable, "-m", "cfcheck", *command.split()], stderr=subprocess.PIPE) as process:
        while not any(here.glob("out/.audit.cf*")) and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(signal.SIGINT)
        assert b"interrupted" in process.communicate()[1]
    assert process.returncode == 130
    assert not Path("out").exists()
