"""The package in docs/extending.md works as printed, found through the entry points that it declares."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from fractions import Fraction

import pytest

import cfcheck
from tests.conftest import ROOT

PAGE = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")


@pytest.fixture
def package(tmp_path, monkeypatch):
    """The page's files, with the metadata that installing them would write."""
    for name, body in re.findall(r"^# file: (\S+)\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL):
        (tmp_path / name).write_text(body, encoding="utf-8")
    project = tomllib.loads((tmp_path / "pyproject.toml").read_text())["project"]
    (info := tmp_path / "cfcheck_extras-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    with (info / "entry_points.txt").open("w") as file:
        for group, entries in project["entry-points"].items():
            print(f"[{group}]", *(f"{name} = {target}" for name, target in entries.items()), sep="\n", file=file)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for module in ("neighbours", "scorecard"):
        sys.modules.pop(module, None)


def test_the_transcript(package):
    command, expected = PAGE.split("```shell-session\n$ ")[1].split("```")[0].split("\n", 1)
    done = subprocess.run(
        [sys.executable, "-m", *shlex.split(command)],
        cwd=package,
        env=os.environ | {"PYTHONPATH": str(package), "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    assert (done.stdout, done.returncode) == (expected, 0), done.stderr


def test_the_closeness_serves_every_kind_of_formula(package):
    spec = cfcheck.load(package / "extended.cf")

    def ask(formula, at="people[1]"):
        return spec.ask(formula, at=at, using="similar")

    assert ask("(sex = male ◇→ approved) and (sex = male ◇→ denied)")
    assert ask("sex = male □→ denied").witness.counterparts[0]["income"] == 90
    assert ask("sex = female □→ only(sex)")
    assert ask("income > old(income) □→ income = 90")
    assert ask("income > 90 □→ false", at="people")
    assert ask("sex = male □→ (sex = female □→ denied)")
    # The first woman's second neighbour is tied with the third.
    assert ask("P(sex = male □→ approved)", at="people where sex = female").value == Fraction(7, 12)


def test_the_reader_agrees_with_the_card(package):
    spec = cfcheck.load(package / "extended.cf")
    assert spec.ask(
        "approved <-> income - 2 * debt + (if sex = male then 10 else 0) > 50", at="all where income <= 100"
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("k: 2", "k: 0.5", "k is a whole number"),
        (", k: 2", "", "write neighbours"),
        ("neighbours(", "neighbors(", "did you mean `neighbours`"),
        ('"bank.card"', '"bank.card", colour: red', "takes no options"),
    ],
)
def test_mistakes_are_input_errors(package, old, new, message):
    text = (package / "extended.cf").read_text(encoding="utf-8").replace(old, new)
    with pytest.raises(cfcheck.InputError, match=message):
        cfcheck.loads(text, folder=package)
