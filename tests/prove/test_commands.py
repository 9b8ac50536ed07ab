"""`check in LOGIC`, `cfcheck prove` and `cfcheck principles`, as a user meets them."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

import cfcheck
from cfcheck.cli import main
from cfcheck.prove.account import SphereSystem
from cfcheck.prove.logics import LOGICS
from cfcheck.prove.models import SphereModel
from cfcheck.report.pictures import spheres
from cfcheck.spec.entailment import logic_query

SVG = "{http://www.w3.org/2000/svg}"
EXCLUDED_MIDDLE = "(a []-> b) or (a []-> not b)"
with Path(__file__).with_name("principles.tsv").open(encoding="utf-8") as table:
    EXPECTED = list(csv.DictReader(table, delimiter="\t"))


@pytest.fixture(autouse=True)
def few_compounds(tuned):
    tuned(INSTANCES_COMPOUND=25)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def survey(tmp_path, text, *arguments):
    """The records by principle and closeness. Every failure is a query that passes in the spec."""
    (tmp_path / "spec.cf").write_text(text, encoding="utf-8")
    report = json.loads(
        run("principles", tmp_path / "spec.cf", "--format", "json", "--timeout", 600, *arguments).stdout
    )
    failures = [record["failure"] for record in report["principles"] if record["failure"]]
    assert all(cfcheck.loads("\n".join([text, *failures]), folder=tmp_path).check())
    return {(record["name"], record["closeness"]): record for record in report["principles"]}, report["coverage"]


def only(*names):
    return [part for name in names for part in ("--only", name)]


def test_the_table_of_principles():
    rows = list(csv.DictReader(run("principles", "--format", "csv").stdout.splitlines()))
    assert [[row[key] for key in ["name", *LOGICS, "scm"]] for row in rows] == [
        [row[key] for key in ["name", *LOGICS, "scm"]] for row in EXPECTED
    ]
    for ours, theirs in zip(rows, EXPECTED, strict=True):
        assert logic_query(f"({ours['formula']}) <-> ({theirs['formula']})", "V").run()


@pytest.mark.parametrize("logic", LOGICS)
def test_every_countermodel_of_the_table_is_a_spec_of_the_listed_size(logic):
    for row in EXPECTED:
        verdict = logic_query(row["formula"], logic).run()
        assert verdict.value == (row[logic] == "valid")
        if not verdict.value:
            assert verdict.witness.spec.count("\nworld ") == int(row[logic]) and "the fewest possible" in verdict.scope
            assert all(cfcheck.loads(verdict.witness.spec).check())


def test_excluded_middle_as_a_spec_and_a_picture(tmp_path):
    spec, svg = tmp_path / "model.cf", tmp_path / "model.svg"
    result = run("prove", EXCLUDED_MIDDLE, "--logic", "VC", "--spec", spec, "--svg", svg)
    assert result.exit_code == 1 and "w0: w0 < {w1, w2}" in result.stdout
    assert [(verdict.verb, verdict.status) for verdict in cfcheck.load(spec).check()] == [("refute", "pass")]
    picture = ElementTree.parse(svg)
    assert (len(list(picture.iter(SVG + "ellipse"))), len(list(picture.iter(SVG + "circle")))) == (2, 3)


def test_a_valid_formula_writes_nothing(tmp_path):
    result = run("prove", EXCLUDED_MIDDLE, "--logic", "stalnaker", "--svg", tmp_path / "none.svg")
    assert (result.exit_code, result.stdout) == (0, "valid in VCS\n") and not list(tmp_path.iterdir())


def test_premises_from_options_join_those_in_the_formula():
    result = run("prove", "-p", "a # a remark", "-p", "c", "a []-> b |= b")
    assert result.stdout.splitlines()[1:] == ["  it needs only 2 of the 3 premises:", "    1. a", "    3. a []-> b"]
    assert "inconsistent" in run("prove", "a, not a |= b").stdout


def test_json_carries_the_spec():
    (result,) = json.loads(run("prove", "a |= b []-> a", "--format", "json").stdout)["results"]
    assert (result["status"], result["value"]) == ("fail", False)
    assert all(cfcheck.loads(result["witness"]["spec"]).check())


@pytest.mark.parametrize(
    "formula",
    [
        "false",
        "w0 []-> ranking and not w_1",
        'all and missing and check and `a b` and `<b>&"` []-> `or` and row and not world and P',
        "a # first\n, b |= # second\n c",
        "if a then b else (c []-> a = b)",
    ],
)
def test_any_letters_survive_the_export(formula):
    witness = logic_query(formula, "V").run().witness
    assert all(cfcheck.loads(witness.spec).check())
    assert {element.tag.removeprefix(SVG) for element in ElementTree.fromstring(witness.picture).iter()} <= {
        *("svg", "title", "rect", "g", "text", "ellipse", "circle")
    }


def test_a_countermodel_that_the_evaluator_rejects_is_not_shown(monkeypatch):
    monkeypatch.setattr(SphereModel, "valuation", lambda *_: {"a": True, "b": True})
    verdict = logic_query(EXCLUDED_MIDDLE, "VC").run()
    assert (verdict.status, verdict.witness) == ("unknown", None)


def test_a_large_picture_counts_what_it_leaves_out():
    svg = spheres.draw([SphereSystem("w0", [[(f"w{i}", "x" * 99) for i in range(30)]] * 30, [])] * 30, ["many"])
    assert all(words in svg for words in ["26 more", "23 more spheres", "22 more worlds"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["prove", "a", "--logic", "stalnacker"], "did you mean `stalnaker`"),
        (["prove", "a []->"], "ends too soon"),
        (["prove", "P(a) = 1"], "use the logic `probability`"),
        (["prove", "1 < 2"], "only letters"),
        (["prove", "P(a) = 1", "-l", "probability", "--svg", "never.svg"], "only a countermodel of a sphere logic"),
        (["principles", "--only", "transitive"], "did you mean `transitivity`"),
        (["principles", "--at", "eve"], "need a spec"),
        (["principles", "specs/basics/spheres.cf", "--using", "none"], "not a declared closeness"),
        (["principles", "specs/logic/arguments.cf"], "no features"),
    ],
)
def test_bad_input(arguments, cause):
    result = run(*arguments)
    assert result.exit_code == 2 and cause in result.stderr


def test_a_file_that_cannot_be_written(tmp_path):
    result = run("prove", "a", "--svg", tmp_path / "absent" / "model.svg")
    assert result.exit_code == 2 and "cannot write" in result.stderr


def test_a_norm_keeps_what_its_logic_promises(tmp_path):
    text = "feature a, b : bool\ncloseness plain = l1()\ncloseness first = l1(ties: first)"
    records, coverage = survey(tmp_path, text)
    assert [(part["worlds"], part["atoms"]) for part in coverage] == [
        ("all 4 worlds", ["a", "not a", "b", "not b"])
    ] * 2
    for row in EXPECTED:
        for closeness, logics in [("plain", ["VCU"]), ("first", ["VCU", "VCS"])]:
            if any(row[logic] == "valid" for logic in logics):
                record = records[row["name"], closeness]
                assert (record["status"], record["rejected"], record["untried"]) == ("held", 0, 0)
    assert records["conditional_excluded_middle", "plain"]["status"] == "fails"


def test_cautious_monotonicity_fails_under_transport(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b,x\nfalse,false,1\nfalse,false,2\nfalse,true,3\ntrue,true,0\ntrue,true,3\n")
    text = 'data rows = "rows.csv"\ncloseness moved = transport(rows)'
    records, _ = survey(tmp_path, text, *only("cautious_monotonicity", "causal_effectiveness", "pseudo_modus_ponens"))
    assert records["cautious_monotonicity", "moved"]["failure"].endswith(
        "(a □→ b) and (a □→ x = 3) -> (a and b □→ x = 3)"
    )
    assert records["causal_effectiveness", "moved"]["held"] and records["causal_effectiveness", "moved"]["rejected"]
    assert records["pseudo_modus_ponens", "moved"]["status"] == "not covered"


def test_an_scm_is_tried_at_the_worlds_that_can_occur(tmp_path):
    text = "feature a, b : bool\ncloseness c = scm { noise u ~ bernoulli(0.5)  a := u  b := a }"
    # Setting b either way leaves a as it is, so the two antecedents imply each other and yet differ on b.
    atoms = ["--atom", "a", "--atom", "b", "--atom", "b or not b"]
    records, coverage = survey(tmp_path, text, *only("identity", "cso", "absoluteness"), *atoms)
    assert coverage[0]["worlds"] == "all 2 worlds"
    assert [record["status"] for record in records.values()] == ["held", "fails", "not covered"]


def test_a_huge_space_is_tried_at_a_few_worlds_and_says_so(tmp_path):
    text = "feature x, y, z : 0..1000\nclassifier c : {no, yes} = if x > 500 then yes else no"
    records, coverage = survey(
        tmp_path, text, *only("modus_ponens", "nested_weakening"), "--atom", "yes", "--atom", "x = 7"
    )
    assert "picked from every possible input" in coverage[0]["worlds"] and coverage[0]["atoms"] == ["yes", "x = 7"]
    assert [record["status"] for record in records.values()] == ["held", "fails"]


def test_a_trial_that_runs_out_of_time_covers_nothing(tmp_path):
    records, _ = survey(tmp_path, "feature a : bool", *only("identity"), "--timeout", 1e-9)
    (record,) = records.values()
    assert record["status"] == "not covered" and record["untried"] > 0


@pytest.mark.parametrize("joint", [", ", " and "])
def test_many_arrows_in_the_premises_do_not_cut_off_the_conclusion(joint):
    premises = joint.join(f"(p{index} []-> q)" for index in range(40))
    result = CliRunner().invoke(main, ["prove", f"{premises} |= r []-> q", "--logic", "V"])
    assert result.exit_code == 1 and "r □→ q is false" in result.stdout
