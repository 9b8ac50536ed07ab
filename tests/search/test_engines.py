"""The contract between the evaluator and its engines."""

import json
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import cfcheck
from cfcheck.closeness.protocol import Closeness, Counterparts
from cfcheck.formula.operators import OPERATORS
from cfcheck.formula.points import Points
from cfcheck.formula.rationals import Rationals
from cfcheck.search.engines import ENGINES

WIDE = "feature x, y : 0..1_000_000\nworld w = {x: 0, y: 0}\n"
MEANINGS = {
    "x + 3": lambda x: x + 3,
    "x - 3": lambda x: x - 3,
    "x * 3": lambda x: x * 3,
    "x / 4": lambda x: x / 4,
    "-x": lambda x: -x,
    "abs(x)": abs,
    "floor(x)": math.floor,
    "ceil(x)": math.ceil,
    "round(x)": lambda x: math.floor(x + Fraction(1, 2)),
    "rank(g) + x": lambda x: 1 + x,
    "mod(x, -2)": lambda x: x % -2,
    "min(x, 1)": lambda x: min(x, 1),
    "max(x, 1)": lambda x: max(x, 1),
}


def trained(estimator, declarations=WIDE):
    rows = pd.DataFrame(np.random.default_rng(0).integers(0, 10**6, (50, 2)), columns=["x", "y"])
    model = estimator.fit(rows, (rows.x > 500_000) * 1)
    return cfcheck.loads(declarations + 'classifier m : {no, yes} = load("m")', objects={"m": model})


def test_every_operator_has_a_meaning_here():
    assert len(MEANINGS) == len(OPERATORS)


@pytest.mark.parametrize("engine", ["grid", "boxes", "milp", "smt", "outward"])
@pytest.mark.parametrize("term", MEANINGS)
def test_every_engine_reads_every_operator_alike(term, engine, tuned):
    tuned(MILP_LISTED_FOR_ONE=0, MILP_GUESSES=1, SMT_FLAGGED_NUMBERS=0)
    text = "feature x : -3..3 step 0.25\nfeature y : 0..1\nfeature g : ordered {a, b}\nworld w = {x: 0, y: 0, g: b}\n"
    spec = trained(LogisticRegression() if engine == "milp" else DecisionTreeClassifier(), text)
    values = [Fraction(n, 4) for n in range(-12, 13)]
    for x in values[1::5]:
        goal = f"{term} = {MEANINGS[term](x)} and only(x) and (yes or no)"
        verdict = spec.ask(f"nearest({goal})", at="w", engines=[engine])
        least = min(abs(other) for other in values if MEANINGS[term](other) == MEANINGS[term](x))
        assert (verdict.value.distance, verdict.engines) == (least / 6, (engine,)), verdict


@pytest.mark.parametrize("top", [100, 1_000_000])
def test_floor_is_not_read_as_the_identity(top):
    verdict = cfcheck.loads(f"feature x : 0..{top} step 0.1").ask("x > 10.2 -> floor(x) > 10.1")
    assert verdict.status == "fail" and 10.2 < verdict.witness.world["x"] < 11


class Furthest(Closeness):
    """It has a distance, and its one counterpart is the top of the range, which does not minimise it."""

    def counterparts(self, antecedent, frame, judge):
        holds = judge.truth(antecedent, frame.stay())
        codes = np.where(holds[:, None], frame.points.codes, 1_000_000.0)
        return Counterparts(np.arange(len(frame)), Points(codes), Rationals.full(len(frame), 1))


def test_a_distance_is_no_promise_that_the_counterparts_minimise_it():
    spec = cfcheck.loads(WIDE + "closeness near = l1()\ncloseness far = l1()")
    plugin = spec.context._done["far"] = Furthest()
    plugin.cost = spec.context.closeness("near").cost
    claim = "x < 10 -> (x >= 10 □→ x = 10)"
    assert spec.ask(claim) and spec.ask("distance(x >= 10) > 0", at="w", using="far")
    assert spec.ask(claim, at="w", using="far").status == "fail"
    assert spec.ask(claim, using="far").status == "fail"


def test_a_verdict_names_the_engines_that_decided_it():
    trees, linear = trained(DecisionTreeClassifier()), trained(LogisticRegression())
    monotone = "yes -> whenever(x > old(x), yes)"
    assert trees.ask(monotone).engines == ("boxes",)
    assert trees.ask(monotone, engines=["smt"]).engines == ("smt",)
    assert linear.ask("nearest(yes)", at="w").engines == ("additive",)
    assert linear.ask("no", at="w").engines == ("evaluator",)
    assert cfcheck.loads(WIDE).ask("P(x > 5 and y > 5)").engines == ("elimination",)
    assert cfcheck.loads("check in VC: a □→ a").check()[0].engines == ("prover",)


@pytest.mark.parametrize(
    ("engine", "query", "reason"),
    [
        ("milp", "nearest(yes)", "only linear models"),
        ("additive", "nearest(x > 5)", "no trained model"),
        ("boxes", "nearest(x > 5 □→ yes and y > old(y) * x)", "arrow"),
        ("members", "nearest(yes)", "listed group"),
        ("boxes", "(nearest(yes) using own)", "cannot minimise"),
    ],
)
def test_an_engine_that_is_insisted_on_says_why_it_declines(engine, query, reason):
    spec = trained(DecisionTreeClassifier(), WIDE + "closeness plain = l1()\ncloseness own = metric(changes())\n")
    verdict = spec.ask(query, at="w", engines=[engine])
    assert (verdict.status, verdict.engines) == ("unknown", ())
    assert reason in verdict.message and "allow more engines" in verdict.message


def test_an_unknown_says_what_was_hard_and_what_to_do():
    spec = cfcheck.loads(WIDE + 'classifier f : bool = load("f")', objects={"f": lambda x, y: x + y >= 0})
    verdict = spec.ask("f", timeout=0.5)
    assert verdict.status == "unknown"
    assert "went to the engine" in verdict.message and "raise the time limit" in verdict.message


def test_the_command_line_restricts_and_shows_the_engines(cli, tmp_path):
    (tmp_path / "s.cf").write_text("feature x : 0..9\ncheck: x * x < 100")
    plain, rechecked = (
        cli("check", tmp_path / "s.cf", "--format", "json", *more) for more in ([], ["--engine", "smt"])
    )
    assert [json.loads(run.stdout)["results"][0]["engines"] for run in (plain, rechecked)] == [["evaluator"], ["smt"]]
    told = cli("check", tmp_path / "s.cf", "-v", "--engine", "milp", "--engine", "boxes", "--engine", "additive").stdout
    assert "engine additive: declined 1 (the goal reads no trained model)" in told and "engine boxes: refuted 1" in told
    wrong = cli("check", tmp_path / "s.cf", "--engine", "box")
    assert wrong.exit_code == 2 and "did you mean `boxes`?" in wrong.stderr
    assert all(name in cli("check", "--help").stdout for name in ENGINES)


@pytest.mark.parametrize("engine", ["boxes", "smt"])
def test_a_probability_is_of_the_whole_group_whatever_the_engine(engine):
    spec = cfcheck.loads("feature a : 0..3")
    claims = {"P(a = 1) <= 0.5": "pass", "P(a = 1) = 0 or P(a = 1) = 1": "fail", "a <= 2 * mean(a)": "pass"}
    assert {claim: spec.ask(claim, engines=[engine]).status for claim in claims} == claims
