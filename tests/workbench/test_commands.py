import re
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier

import cfcheck
from cfcheck.cli import main
from cfcheck.workbench.binding import bind
from cfcheck.workbench.sources import Sources

BANK = """\
feature income : 0..100 step 10
feature sex : {female, male}
classifier decision : {denied, approved} = if income >= 50 then approved else denied
closeness plain = l1()
closeness counting = l0()
world eve = {income: 20, sex: female}
check "poor" at eve using counting: denied
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bank.cf").write_text(BANK)


def run(*arguments, input=None):
    result = CliRunner().invoke(main, arguments, input=input, catch_exceptions=False, prog_name="cfcheck")
    return result.exit_code, result.output


def test_fmt():
    Path("a.cf").write_text("check :a&&b")
    Path("broken.cf").write_text("check :a&&")
    assert run("fmt", "--check", "a.cf", "bank.cf") == (1, "would reformat a.cf\n")
    assert "+check: a && b" in run("fmt", "--diff", "a.cf")[1]
    assert Path("a.cf").read_text() == "check :a&&b"
    assert run("fmt", "--ascii", ".")[0] == 2
    assert [Path(name).read_text() for name in ("a.cf", "broken.cf")] == ["check: a and b\n", "check :a&&"]
    assert run("fmt", "--unicode", "-", input="check:not a") == (0, "check: ¬a\n")


def test_lint():
    Path("typo.cf").write_text('include "bank.cf"\ncheck at eve: incme > 0')
    Path("files.cf").write_text('data d = "absent.csv"\ncheck: x > old(x) []-> y')
    assert run("lint", "bank.cf") == (0, "")
    code, output = run("lint", "typo.cf")
    assert (code, "did you mean `income`" in output) == (2, True)
    code, output = run("lint", "files.cf")
    assert (code, output.split(": this")[0]) == (1, "files.cf:2:8: warning")


def test_lint_loads_no_solver():
    code = "import sys; from cfcheck.cli import main\ntry: main(['lint', 'bank.cf'])\nfinally: print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"z3", "numba", "pysat", "polars"} & set(loaded)


def test_shell_completion():
    assert "_CFCHECK_COMPLETE=bash_complete" in run("completion", "bash")[1]
    asked = {"_CFCHECK_COMPLETE": "bash_complete", "COMP_WORDS": "cfcheck fmt --un", "COMP_CWORD": "2"}
    assert CliRunner().invoke(main, env=asked, prog_name="cfcheck").output == "plain,--unicode\n"


def test_the_focal_point_moves():
    entries = [
        ":at eve  # her",
        ":set sex: male",
        ":go approved",
        ":back",
        ":back",
        ":using counting",
        "distance(approved)",
    ]
    code, output = run("repl", "bank.cf", input="\n".join(entries))
    worlds = re.findall(r"^at \{income: (\d+), sex: (\w+)\}", output, re.MULTILINE)
    assert worlds == [("20", "female"), ("20", "male"), ("50", "male"), ("20", "male"), ("20", "female")]
    assert (code, output.split()[-1]) == (0, "1")


@pytest.mark.parametrize(
    ("entries", "code", "expected"),
    [
        ("income = 50 []->\n  approved\n# a comment\n\n", 0, "pass  income = 50 []-> approved"),
        ("approved\n", 1, "FAIL  approved"),
        ("define group = income\ndefine group = 2\ngroup = 2\n", 0, "pass  group = 2"),
        ("define bad = nothing\ntrue\n", 2, "pass  true"),
        ("income >\n", 2, "ends too soon"),
        (":check POOR\n:quit\nfalse\n", 0, "pass  poor"),
        (":at nobody\n:at\n", 2, "at all"),
        (":set income: 0\n", 2, "not a single world"),
        (":at eve\n:go false\n:at\n", 0, "no such world"),
        (":using countin\n", 2, "did you mean `counting`"),
        (":help whenever\n:help\n:names\n:reload\n", 0, "feature income : 0..100 step 10"),
        (":save bank.cf\n", 2, "already exists"),
    ],
)
def test_repl(entries, code, expected):
    result = run("repl", "bank.cf", input=entries)
    assert (result[0], expected in result[1]) == (code, True), result[1]
    assert Path("bank.cf").read_text() == BANK


def test_a_saved_session_runs_from_another_folder():
    Path("out").mkdir()
    Path("d.csv").write_text("income,sex\n70,male\n")
    run("repl", "bank.cf", input='data d = "d.csv"\n:at d[0]\napproved\nincome\n:save out/new.cf\n')
    assert [verdict.value for verdict in cfcheck.load("out/new.cf").check()] == [True, 70]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": range(60), "hours `per` week": rng.integers(0, 50, 60)})
    frame = frame.assign(model=rng.choice(['a"b', "not"], 60), kids=rng.choice(["0", "1", "3+"], 60))
    frame = frame.assign(sex=rng.choice(["f", "m"], 60), paid=frame["hours `per` week"] > 20)
    frame.to_csv("my data.csv", index=False)
    return frame


@pytest.mark.parametrize(
    "target", [lambda y: y, lambda y: y.astype(int), lambda y: y.map({True: "rows", False: "01"}), None]
)
def test_a_starter_runs_with_its_checks_too(table, target):
    inputs = pd.get_dummies(table.drop(columns=["sex", "paid"]))
    model = (DecisionTreeClassifier if target else DecisionTreeRegressor)(random_state=0)
    joblib.dump(model.fit(inputs, target(table.paid) if target else table.paid), "m.joblib")
    Path("specs").mkdir()
    arguments = ["init", "m.joblib", "my data.csv", "-o", "specs/m.cf"]
    assert "--trust" in run(*arguments)[1]
    assert run(*arguments, "--trust")[0] == 0
    text = Path("specs/m.cf").read_text()
    assert run("fmt", "--check", "specs") == run("lint", "specs") == (0, "")
    verdicts = cfcheck.loads(text.replace("# check", "check"), folder="specs", trust=True).check()
    assert [verdict.status for verdict in verdicts] == ["pass"] * (5 if target else 4)
    Path("specs/m.cf").write_text("mine")
    assert (run(*arguments, "--trust")[0], Path("specs/m.cf").read_text()) == (2, "mine")


def test_declarations_keep_a_column_and_name_the_inputs(table):
    joblib.dump(DecisionTreeClassifier().fit(table.iloc[:, [1]].to_numpy(), table.paid), "m.joblib")
    assert "--inputs" in run("init", "m.joblib", "my data.csv", "--trust")[1]
    sources = Sources(model=Path("m.joblib"), data=Path("my data.csv"), trust=True, inputs=(table.columns[1],))
    found = bind(sources, Path(), keep=["sex"])
    spec = cfcheck.loads(found.text, trust=True)
    assert list(spec.features) == ["hours `per` week", "sex"]
    assert spec.ask(f"{found.classifier} = paid", at=found.group)


def test_a_starter_for_a_function_needs_its_labels(table):
    Path("rule.py").write_text("def predict(sex):\n    return 'yes' if sex == 'f' else 'no'\n")
    assert (run("init", "rule.py", "my data.csv", "--trust")[0], Path("rule.cf").exists()) == (2, False)
    run("init", "rule.py", "my data.csv", "--trust", "--labels", "no,yes")
    assert run("check", "rule.cf", "--trust")[0] == 0


def test_a_column_of_numbered_categories_has_only_those(cli, tmp_path):
    table = pd.DataFrame({"zone": [1, 3, 20] * 10, "age": range(20, 80, 2)})
    model = XGBClassifier(n_estimators=3, enable_categorical=True)
    model.fit(table.astype({"zone": "category"}), table.zone == 3).save_model(tmp_path / "m.json")
    table.to_csv(tmp_path / "t.csv", index=False)
    cli("init", tmp_path / "m.json", tmp_path / "t.csv", "-o", tmp_path / "m.cf")
    assert "zone : {1, 3, 20}" in (tmp_path / "m.cf").read_text(encoding="utf-8")
    assert cli("check", tmp_path / "m.cf").exit_code == 0


def test_a_starter_takes_declarations_and_options_of_load(table):
    Path("rule.py").write_text("def other(sex):\n    pass\n\ndef mine(days):\n    return days > 2\n")
    arguments = ["init", "rule.py", "my data.csv", "--trust", "--load", "function=mine", "--labels", "no,yes"]
    assert "--load 'function=\"other\"'" in run(*arguments[:4])[1]
    assert "--declare 'define" in run(*arguments, "--inputs", "days")[1]
    run(*arguments, "--declare", "define days = id / 8", "--declare", "feature id : 0..59 special {-1}")
    assert cfcheck.load("rule.cf", trust=True).features == {"id": "0..59 special {-1}"}


def test_a_starter_ties_a_derived_column():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"debt": rng.integers(1, 90, 40), "net pay": rng.choice([-7, -3, 9, 11, 13], 40)})
    table["ratio"] = table.debt / table["net pay"]
    table.to_csv("t.csv", index=False)
    joblib.dump(DecisionTreeClassifier().fit(table[["ratio"]], table.ratio > 2), "m.joblib")
    run("init", "m.joblib", "t.csv", "--trust")
    assert "define ratio = debt / `net pay`\nconstraint `net pay` != 0\n" in Path("m.cf").read_text(encoding="utf-8")
    assert run("check", "m.cf", "--trust")[0] == run("fmt", "--check", "m.cf")[0] == 0
