"""Audits of the user's own spec, on a rule and a table large enough for rates."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from xgboost import XGBClassifier

from cfcheck.audit import intervals, running
from cfcheck.run.workers import InThisProcess
from tests.audit.test_verify import forge
from tests.report.pages import Page

BASE = """\
data people = "people.csv" except {repaid}
define room = pay - 2 * debt
"""
RULE = """\
include "base.cf"
classifier bank : {denied, approved} = if room >= (if sex = f then 3 else 1) then approved else denied
check "pay never hurts": approved -> whenever(pay > old(pay), approved)
check "debt is capped": approved -> debt < 3
check "the default closeness stays" at {pay: 0, debt: 0, sex: m}: distance(approved) = 1 / 9
refute "nobody is refused": approved
show "not run": nonsense
"""
TRAINED = """\
include "base.cf"
classifier bank : {denied, approved} = load("first.json", threshold: {approved: 0.6})
define granted = approved and debt < 4
check "the labels stay clear": granted -> approved
"""
LOWER_DEBT = "only(debt) and debt <= old(debt)"


@pytest.fixture
def people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"pay": random.integers(0, 10, 200), "debt": random.integers(0, 5, 200)})
    rows["sex"] = random.permutation(["m"] * 110 + ["f"] * 87 + ["x"] * 3)
    rows["repaid"] = np.where(rows.index % 20 == 0, None, np.where(random.random(200) * 9 < rows.pay, "yes", "no"))
    rows.to_csv("people.csv", index=False)
    Path("base.cf").write_text(BASE)
    Path("rule.cf").write_text(RULE)
    return rows.eval("room = pay - 2 * debt").assign(good=lambda r: r.room >= np.where(r.sex == "f", 3, 1))


@pytest.fixture
def audit(cli, people):
    def run(*options, spec="rule.cf", favourable="approved"):
        found = cli("audit", spec, "--protected", "sex", "--favourable", favourable, "--out", "out", *options)
        return found.exit_code, " ".join(found.output.split())

    return run


def sheet():
    with Path("out/reasons.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def shown(some, whole):
    ends = (some / whole, *binomtest(int(some), int(whole)).proportion_ci(method="wilson"))
    return "{} ({} to {})".format(*(f"{share:.1%}".replace(".0%", "%") for share in ends))


def assert_the_spec_gives_the_record(cli):
    recorded = json.loads(Path("out/record.json").read_text())
    again = cli("check", "out/audit.cf", "--format", "json")
    assert again.exit_code == recorded["exit_code"]
    for old, new in zip(recorded["results"], json.loads(again.stdout)["results"], strict=True):
        assert all(old.get(key) == new.get(key) for key in ("line", "status", "rows")), old["label"]
    verified = cli("verify", "out")
    assert verified.exit_code == 0, verified.output


def test_a_whole_audit(audit, people, cli):
    code, words = audit("--allowed", LOWER_DEBT, "--outcome", "repaid = yes")
    page, refused = Page.read("out/report.html").text, people[~people.good]
    assert code == 1
    assert "“pay never hurts” passes" in words
    assert "noted “nobody is refused” is refuted, as the spec expects" in words
    assert "“debt is capped” fails" in words
    assert "“the default closeness stays” passes" in words

    women, men = (people[people.sex == sex] for sex in "fm")
    assert shown(women.good.sum(), len(women)) in page
    assert f"adverse-impact ratio by sex is {women.good.mean() / men.good.mean():.2f} (" in words
    assert shown((~women.good[women.repaid == "yes"]).sum(), (women.repaid == "yes").sum()) in page
    assert shown(men.good[men.repaid == "no"].sum(), (men.repaid == "no").sum()) in page
    flipped = ((women.room >= 1) & ~women.good).mean()
    assert f"With only sex changed, {flipped:.1%} would gain it and 0% lose it" in words
    assert "too few rows to tell a proxy for sex = x" in words
    assert "No proxy for sex = f was found beyond chance" in words
    assert f"{people.good[people.sex == 'x'].sum()} of 3" in page
    assert "Where everyone has a decision that turns on sex" in page
    assert "Where everyone has no recourse" in page

    lines = sheet()
    assert [int(line["row"]) for line in lines] == refused.index.tolist()
    has_way = refused.pay >= np.where(refused.sex == "f", 3, 1)
    assert [line["advice"].startswith("debt at most") for line in lines] == has_way.tolist()
    assert any("sex (PROTECTED)" in line["factors"] for line in lines)
    assert_the_spec_gives_the_record(cli)

    intact = Path("out/record.json").read_text()
    for forgery in (
        lambda r: next(a for a in r["advice"]["value"] if a["options"])["options"][0].update(changes={"pay": 9}),
        lambda r: r["where sex decides"]["value"][0].update(formula="pay >= 0"),
        lambda r: r["debt is capped"]["witness"]["world"].update(debt=0),
    ):
        forge(forgery, Path("out/record.json"))
        assert "replayed  FAIL" in cli("verify", "out").output
        Path("out/record.json").write_text(intact)
    for name in ("rule.cf", "base.cf", "people.csv"):
        Path(name).write_text(Path(name).read_text() + "\n")
        assert f"{name} is not the file that was audited" in cli("verify", "out").output


@pytest.fixture
def trained(people):
    Path("trained.cf").write_text(TRAINED)
    decisions = []
    for name, bar in (("first", people.room >= 1), ("second", people.pay >= 5)):
        model = XGBClassifier(n_estimators=3, max_depth=1, learning_rate=1, n_jobs=1)
        model.fit(inputs := people[["room" if name == "first" else "pay"]], bar).save_model(f"{name}.json")
        decisions.append((model.predict_proba(inputs)[:, 1] >= 0.6) & (people.debt < 4))
    return decisions


def test_against_another_model(audit, trained, cli):
    first, second = trained
    code, words = audit("--against", "second.json", spec="trained.cf", favourable="granted")
    assert code == 0, words
    assert f"{(second & ~first).sum()} would gain the favourable decision, and {(first & ~second).sum()} would" in words
    assert [line["favoured_by_other"] == "true" for line in sheet()] == second[~first].tolist()
    assert "Where everyone would gain" in Page.read("out/report.html").text
    assert "No advice is given" in words
    assert {line["advice"] for line in sheet()} == {""}
    assert "../second.json" in json.loads(Path("out/record.json").read_text())["inputs"]
    assert cli("verify", "out").exit_code == 0


def test_against_a_model_that_reads_other_columns(trained, people, cli):
    people[["pay", "room", "sex"]].to_csv("wide.csv", index=False)
    options = "--protected sex --favourable yes --labels no,yes --against second.json --out out"
    run = cli("audit", "first.json", "wide.csv", *options.split())
    assert f"{((people.pay >= 5) & (people.room < 1)).sum()} would gain" in " ".join(run.output.split())


def test_what_an_extra_does_not_finish_is_left_out_and_said_to_be(audit, trained, cli, tuned, monkeypatch):
    settled = running._settled

    def with_hard_rows(plan, verdicts, timeout):
        whole = verdicts["recourse", None]
        rows = running.Rows(*(column[:3] + column[5:6] for column in vars(whole.value).values()))
        verdicts["recourse", None] = running.replace(whole, status="unknown", value=rows, seconds=5)
        verdicts["reasons", None] = running.replace(verdicts["reasons", None], status="unknown", value=None)
        return settled(plan, verdicts, timeout)

    tuned(AUDIT_LARGE_NODES=0)
    monkeypatch.setattr("cfcheck.run.workers.local", lambda *_: InThisProcess())
    monkeypatch.setattr(running, "_settled", with_hard_rows)
    code, words = audit(spec="trained.cf")
    lines = sheet()
    assert code == 0
    assert f"The least changes, at {len(lines) - 4} of the {len(lines)} refused rows: not computed" in words
    assert "median cost" not in words
    assert [n for n, line in enumerate(lines) if line["recourse"] != "not computed"] == [0, 1, 2, 5]
    assert {line["reason"] for line in lines} == {"not computed"}
    assert_the_spec_gives_the_record(cli)


@pytest.mark.parametrize(("finished", "is_resumed"), [(1, False), (12, True)])
def test_a_table_that_is_well_under_way_gets_more_time(audit, trained, cli, monkeypatch, tuned, finished, is_resumed):
    whole_verdicts, seen = running.whole_verdicts, set()

    def cut_short_at_first(verdicts):
        for verdict in whole_verdicts(verdicts):
            if verdict.title == "recourse" and verdict.title not in seen:
                rows = running.Rows(*(column[:finished] for column in vars(verdict.value).values()))
                verdict = running.replace(verdict, status="unknown", value=rows, undecided=("a row",) * 20)
            seen.add(verdict.title)
            yield verdict

    tuned(AUDIT_LARGE_NODES=0)
    monkeypatch.setattr("cfcheck.run.workers.local", lambda *_: InThisProcess())
    monkeypatch.setattr(running, "whole_verdicts", cut_short_at_first)
    assert audit(spec="trained.cf")[0] == 0
    assert all(line["recourse"] != "not computed" for line in sheet()) == is_resumed
    assert_the_spec_gives_the_record(cli)


def test_weights(audit, people, cli):
    people["w"] = 1 + 3 * (people.pay > 5)
    people[["pay", "debt", "sex", "repaid", "w"]].to_csv("people.csv", index=False)
    Path("base.cf").write_text(BASE.replace("{repaid}", "{repaid} weight w"))
    women, men = (np.average(g.good, weights=g.w) for g in (people[people.sex == sex] for sex in "fm"))
    assert f"ratio by sex is {women / men:.2f} (" in audit()[1]
    assert cli("verify", "out", "--no-rerun").exit_code == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--favourable", "denied"], "is one formula"),
        (["--allowed", "only(det)"], "--allowed:1"),
        (["--allowed", "true, false"], "takes one formula"),
        (["--outcome", "pay >= 0"], "true of every row"),
        (["--protected", "repaid"], "take it out of `except"),
        (["--protected", "room"], "defined from other columns"),
        (["--threshold", "0.5"], "declare that in the spec"),
        (["--against", "other.json"], "does not come from one trained model"),
        (["--against", "aproved"], "--against:1"),
        (["people.csv"], "names its own table"),
    ],
)
def test_bad_requests(audit, options, message):
    code, words = audit(*options)
    assert (code, Path("out").exists()) == (2, False)
    assert message in words


def test_no_file_of_the_spec_is_overwritten(audit):
    Path("out").mkdir()
    Path("out/audit.cf").write_text('include "../rule.cf"')
    Path("top.cf").write_text('include "out/audit.cf"')
    assert "an input" in audit("--force", spec="top.cf")[1]


def test_the_interval_of_a_ratio_covers_it():
    random = np.random.default_rng(0)
    for (top, few), (bottom, many) in [((0.5, 30), (0.8, 200)), ((0.05, 40), (0.3, 60)), ((0.97, 50), (0.99, 500))]:
        draws = zip(random.binomial(few, top, 1000) / few, random.binomial(many, bottom, 1000) / many, strict=True)
        found = [intervals.ratio(intervals.rate(a, few), intervals.rate(b, many)) for a, b in draws]
        assert 0.92 < np.mean([ratio.low <= top / bottom <= ratio.high for ratio in found]) < 0.99


def test_the_record_covers_code_that_a_model_imports(audit, cli):
    Path("lending_bar.py").write_text("BAR = 5\n")
    Path("lend.py").write_text("import lending_bar\n\ndef lend(pay):\n    return pay >= lending_bar.BAR\n")
    Path("code.cf").write_text(BASE + 'classifier lent : bool = load("lend.py")')
    assert audit("--trust", spec="code.cf", favourable="lent")[0] == 0
    Path("lending_bar.py").write_text("BAR = 6\n")
    assert "lending_bar.py is not the file that was audited" in cli("verify", "out", "--trust").output
