import json
import re
import shutil
from pathlib import Path

import joblib
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from cfcheck.audit import record

RECORD = Path("audit/record.json")


def forge(change, path=RECORD):
    """Edit the record as someone would who also puts its digest right."""
    written = json.loads(path.read_text())
    change({result["label"]: result for result in written["results"]})
    path.write_text(json.dumps(written | {"digest": record.digest(written)}))


def first(result):
    return next(filter(None, result["value"]))


def test_a_record_of_format_1_still_verifies(cli, here):
    """The stored files are never made again: a release that cannot verify them has broken its users' records."""
    run = cli("verify", RECORD)
    assert run.exit_code == 0, run.output
    steps = [line.split()[0] for line in run.stdout.splitlines()]
    assert steps == ["hashes", "model", *["replayed"] * 5, "rerun", "today", "verified"]
    assert "agrees with xgboost" in run.output


def test_without_a_rerun_it_says_what_is_left_unverified(cli, here):
    run = cli("verify", "audit", "--no-rerun")
    assert run.exit_code == 0
    assert "NOT verified: proofs" in run.output
    assert "verified in part" in run.output


@pytest.mark.parametrize(
    "name", ["model.json", "people.csv", "audit/audit.cf", "audit/report.html", "audit/reasons.csv"]
)
def test_a_changed_or_missing_file_fails(cli, here, name):
    with Path(name).open("a") as file:
        file.write("\n")
    changed = cli("verify", RECORD)
    Path(name).unlink()
    missing = cli("verify", RECORD)
    assert changed.exit_code == missing.exit_code == 1
    assert f"{Path(name).name} is not the file" in changed.output
    assert f"{Path(name).name} is missing" in missing.output


def test_an_edited_record_fails(cli, here):
    RECORD.write_text(RECORD.read_text().replace('"fail"', '"pass"', 1))
    run = cli("verify", RECORD)
    assert run.exit_code == 1
    assert "was edited" in run.output


GAINS, MATCHED = "sex alone undoes no row's refusal", "sex = female, matched to sex = male"
FORGERIES = {
    "replayed": [
        lambda r: r[GAINS]["witness"]["counterparts"][0].update(income=6, debt=0),
        lambda r: r[GAINS]["witness"].update(counterparts=[r[GAINS]["witness"]["world"]]),
        lambda r: r[GAINS]["witness"].update(counterparts=[]),
        lambda r: r[GAINS]["witness"].update(row=r[GAINS]["witness"]["row"] + 1),
        lambda r: r[GAINS].update(witness=None),
        lambda r: r[MATCHED].update(value={}),
        lambda r: first(r["recourse"]).update(changes={}, distance=0),
        lambda r: first(r["recourse"]).update(distance=0.001),
        lambda r: first(r["recourse"]).update(changes={"nothing": 1}),
        lambda r: first(r["reasons"])["features"].update(age=99),
        lambda r: r["proxies for sex = female"]["value"]["proxies"][0].update(recall=0.001),
        lambda r: r[MATCHED]["value"]["directions"][0]["gain"]["typical"][0]["counterpart"].update(sex="female"),
    ],
    "rerun": [
        lambda r: r[GAINS].update(status="pass", value=True, witness=None),
        lambda r: r[GAINS].update(scope="39 of 40 rows"),
        lambda r: r["recourse"].update(value=[None] * len(r["recourse"]["rows"])),
        lambda r: r["recourse"].update(value=[None] * len(r["recourse"]["rows"]), status="unknown"),
        lambda r: r["recourse"].update(value=r["recourse"]["value"][1:], rows=r["recourse"]["rows"][1:]),
        lambda r: first(r["reasons"]).update(features={}),
        lambda r: r[MATCHED]["value"]["directions"][0]["gain"].update(share=0.001),
    ],
}


@pytest.mark.parametrize(("step", "change"), [(step, change) for step in FORGERIES for change in FORGERIES[step]])
def test_a_forged_record_fails(cli, here, step, change):
    forge(change)
    run = cli("verify", RECORD)
    assert run.exit_code == 1
    assert f"{step:10}FAIL" in run.output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 1, "kind": "cfcheck au', "not complete JSON"),
        ("[]", "not the record of an audit"),
        ('{"format": 2, "kind": "cfcheck audit"}', "format 2"),
        ('{"format": 1, "kind": "cfcheck audit"}', "damaged"),
    ],
)
def test_what_is_no_record_is_bad_input(cli, here, text, message):
    RECORD.write_text(text)
    run = cli("verify", RECORD)
    assert run.exit_code == 2
    assert message in run.output


def test_an_audit_moves_with_its_inputs(cli, here):
    Path("elsewhere").mkdir()
    for name in ("audit", "model.json", "people.csv"):
        shutil.move(name, "elsewhere")
    assert cli("verify", "elsewhere/audit").exit_code == 0


def test_nothing_is_unpickled_without_trust(audit, cli, monkeypatch):
    people = pd.read_csv("people.csv")
    joblib.dump(DecisionTreeClassifier().fit(people[["age", "income"]], people.income > 3), "model.joblib")
    assert audit("--trust", model="model.joblib", favourable="True").exit_code == 0
    assert cli("verify", "out", "--trust").exit_code == 0
    monkeypatch.setattr(joblib, "load", lambda *_, **__: pytest.fail("unpickled"))
    for run in (cli("verify", "out"), audit(model="model.joblib", favourable="true", out="other")):
        assert run.exit_code == 2
        assert "--trust" in run.output


@pytest.fixture
def narrow(here):
    """Two audits by release 0.1 of a table whose outlier made the steps of `ratio` whole. They are never made again."""
    shutil.copytree(Path(__file__).parent / "narrow", here, dirs_exist_ok=True)


def test_an_earlier_proof_that_is_now_refuted_comes_with_its_witness(cli, narrow):
    run = cli("verify", "refuted")
    proof, way, reason = (line for line in run.stdout.splitlines() if "FAIL" in line)
    assert run.exit_code == 1
    assert all("was proved, and is now refuted" in line for line in (proof, way, reason))
    assert 0.449 < float(re.search(r"at {ratio: ([\d.]+), plan: 2, male: \d}, male: ", proof)[1]) < 0.55
    assert "2 rows with no way can get through, as row 0 by ratio: 0 → 0.6 " in way
    assert "plan: 1" in reason
    assert "the record is as it was made" in run.output


def test_a_nearer_way_is_only_remarked_on(cli, narrow):
    run = cli("verify", "nearer")
    assert run.exit_code == 0
    assert "the least change is another at 4 rows" in run.output
    assert "ratio: 0 → 0.55" in run.output


@pytest.mark.parametrize(
    "change",
    [
        lambda r: first(r["recourse"]).update(changes={"ratio": 2}, distance=2 / 329_664),
        lambda r: r["recourse"]["value"].__setitem__(0, None),
        lambda r: first(r["reasons"]).update(features={"male": 0}),
    ],
)
def test_the_wider_space_hides_no_forgery(cli, narrow, change):
    forge(change, Path("nearer/record.json"))
    run = cli("verify", "nearer")
    assert run.exit_code == 1
    assert "the answer is not the recorded one" in run.output
    assert "today" not in run.output


def test_the_scope_of_a_proof_is_verified(audit, cli):
    audit(protected="region")
    forge(lambda r: r["region alone changes no decision at all"].update(scope="all"), Path("out/record.json"))
    assert "the answer is not the recorded one" in cli("verify", "out").output
