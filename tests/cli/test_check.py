import csv
import io
import json
from xml.etree import ElementTree

import pytest

import cfcheck
from cfcheck.closeness.norm import Distance
from cfcheck.run.merging import merged
from cfcheck.runtime import clock
from cfcheck.search.finder import Finder

BANK = """
feature income : 0..200 step 10
feature sex : {female, male}
classifier approved = income >= 100 or sex = male and income >= 50
world eve = {income: 50, sex: female}
"""
# Fermat for cubes, which no search proves in a moment.
HARD = "feature p, q, r : 1..999999999  {}: p * p * p + q * q * q != r * r * r  check: true"


@pytest.fixture
def check(cli, tmp_path):
    def run(queries, *options):
        (tmp_path / "bank.cf").write_text(BANK + queries, encoding="utf-8")
        return cli("check", tmp_path / "bank.cf", *options)

    return run


@pytest.mark.parametrize(
    ("queries", "code"),
    [("check: true", 0), ("check: false", 1), ("check: false check: nothing", 2), ("", 2), ("check true", 2)],
)
def test_exit_codes(check, queries, code):
    assert check(queries).exit_code == code


@pytest.mark.parametrize("verb", ["check", "refute"])
def test_running_out_of_time_is_unknown_and_never_passes(cli, tmp_path, verb):
    (tmp_path / "hard.cf").write_text(HARD.format(verb))
    done = cli("check", tmp_path / "hard.cf", "--timeout", "0.3", "--format", "json")
    assert (done.exit_code, [r["status"] for r in json.loads(done.stdout)["results"]]) == (3, ["unknown", "pass"])


def test_json(check):
    queries = 'refute "fair" at eve: sex = male □→ not approved\nshow at eve: nearest(approved), distance(false)\n'
    report = json.loads(check(queries, "--format", "json").stdout)
    refuted, shown = report["results"]
    assert report["format"] == 1
    assert [refuted[key] for key in ("line", "verb", "label", "status", "value", "vacuous")] == [
        6,
        "refute",
        "fair",
        "pass",
        False,
        0,
    ]
    assert refuted["witness"]["world"] == {"income": 50, "sex": "female"}
    assert refuted["witness"]["counterparts"] == [{"income": 50, "sex": "male"}]
    assert shown["value"] == [{"distance": 0.25, "worlds": [{"income": 100, "sex": "female"}], "count": 1}, None]


def test_a_failure_says_what_to_look_at(check):
    assert check('check "fair" at eve: true and (sex = male □→ not approved)').stdout.splitlines()[1:-2] == [
        "FAIL  fair  (line 6)",
        "      false at eve",
        "      `sex = male □→ not approved` is false",
        "      at the counterpart for `sex = male`, sex: female → male",
        "        and there `approved` is true",
    ]


def test_junit_keeps_text_as_text(check):
    suite = ElementTree.fromstring(check('check "<a> & \\u0001": false check: nothing', "--format", "junit").stdout)
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("2", "1", "1")
    assert suite.find(".//testcase").get("name") == "<a> & \\u0001"


def test_csv_has_a_line_per_member_and_no_formulas(check):
    text = check('show "=1+1" at each all where income = 50: sex, -income', "--format", "csv").stdout
    lines = [(line["label"], line["value"], line["value_2"]) for line in csv.DictReader(io.StringIO(text))]
    assert lines == [("'=1+1", "female", "-50"), ("'=1+1", "male", "-50")]


def test_the_filter_and_strict(check):
    queries = 'check "Vacuous": income > 200 □→ approved  check "other": false'
    assert [check(queries, "-k", "vacu", *more).exit_code for more in ([], ["--strict"])] == [0, 1]
    assert check(queries, "-k", "nothing").exit_code == 2


def test_one_unreadable_spec_does_not_stop_the_others(cli, tmp_path):
    done = cli("check", tmp_path / "absent.cf", "specs/basics/spheres.cf", "--format", "json")
    assert (done.exit_code, [r["status"] for r in json.loads(done.stdout)["results"]]) == (2, ["error", *["pass"] * 7])


def test_a_report_never_replaces_an_input(check, tmp_path):
    assert check("check: true", "-o", tmp_path / "bank.cf").exit_code == 2
    assert (tmp_path / "bank.cf").read_text(encoding="utf-8").endswith("check: true")


def test_eval(cli):
    done = cli("eval", "specs/basics/loan.cf", "distance(approved)", "--at", "eve")
    assert (done.exit_code, done.stdout) == (0, "show  distance(approved)  (at eve)\n      0.25\n")
    assert cli("eval", "specs/basics/bicycle.cf", "salary = high □→ keeps", "--at", "nicholas").exit_code == 1
    assert (
        cli(
            "eval", "specs/basics/bicycle.cf", "salary = high □→ keeps", "--at", "nicholas", "--using", "strict"
        ).exit_code
        == 0
    )


@pytest.mark.parametrize("format", ["json", "csv", "junit"])
def test_a_streamed_table_says_what_a_whole_one_does(cli, tmp_path, tuned, format):
    (tmp_path / "d.csv").write_text("x\n" + "".join(f"{n % 7}\n" for n in range(45)))
    (tmp_path / "s.cf").write_text('data d = "d.csv" show at each d: x / 2, x > 5 □→ false check: true')

    def report():
        text = cli("check", tmp_path / "s.cf", "--format", format).stdout
        if format == "json":
            return [result | {"seconds": 0} for result in json.loads(text)["results"]]
        if format == "csv":
            return [line | {"seconds": 0} for line in csv.DictReader(io.StringIO(text))]
        return list(ElementTree.fromstring(text).itertext())

    whole = report()
    tuned(STRETCHES=(10, 20))
    assert report() == whole


def test_a_hard_member_of_a_table_is_unknown_alone(cli, tmp_path, monkeypatch, tuned):
    (tmp_path / "d.csv").write_text("x\n" + "".join(f"{n}\n" for n in range(45)))
    (tmp_path / "s.cf").write_text('data d = "d.csv" show at each d: distance(x = 44)')
    tuned(STRETCHES=(10, 20))
    closest = Finder.closest

    def runs_out_at_22(finder, origin, **more):
        while origin.points.codes[0, 0] == 22:
            clock.check()
        return closest(finder, origin, **more)

    monkeypatch.setattr(Finder, "closest", runs_out_at_22)
    (result,) = json.loads(cli("check", tmp_path / "s.cf", "--format", "json", "--timeout", 3).stdout)["results"]
    assert (result["status"], result["rows"]) == ("unknown", [*range(22), *range(23, 45)])
    assert result["message"].startswith("1 of 45 members could not be decided, and have no line: d[22]")


def test_a_run_of_hard_members_leaves_time_for_the_easy_ones_after_it(monkeypatch, tuned):
    tuned(ROW_SECONDS=0.02)
    closest = Finder.closest

    def runs_out_below_12(finder, origin, **more):
        while origin.points.codes[0, 0] < 12:
            clock.check()
        return closest(finder, origin, **more)

    spec = cfcheck.loads("feature x : 0..19")
    spec.ask("distance(x = 19)", {"x": 0})
    monkeypatch.setattr(Finder, "closest", runs_out_below_12)
    verdict = spec.ask("distance(x = 19)", "all", each=True, timeout=2)
    assert (verdict.status, len(verdict.undecided), len(verdict.value.values)) == ("unknown", 12, 8)


@pytest.mark.parametrize("divided", [False, True])
def test_a_refutation_that_is_cut_short_is_no_strict_pass(tmp_path, monkeypatch, divided):
    """The first row refutes, and the last, which is never reached, is vacuous."""
    (tmp_path / "d.csv").write_text("x\n" + "0\n" * 1500 + "1\n")
    spec = cfcheck.loads('data d = "d.csv" refute at d: x > old(x) □→ x = 0', folder=tmp_path)
    (query,) = spec.queries
    assert query.run(strict=True).status == "fail"
    decisive = Distance.decisive

    def runs_out_at_the_last_row(closeness, arrow, frame, judge):
        if frame.points.codes.any():
            raise clock.expired()
        return decisive(closeness, arrow, frame, judge)

    monkeypatch.setattr(Distance, "decisive", runs_out_at_the_last_row)

    def run(strict):
        if not divided:
            return query.run(strict=strict)
        parts = [query.run(strict=strict, at=spec.target(f"d where x = {x}")) for x in (0, 1)]
        return merged(parts, 1501, "row", strict)

    assert (run(False).status, run(False).vacuous, run(True).status) == ("pass", None, "unknown")
