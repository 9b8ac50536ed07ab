"""Proved intervals, held against listing at every stage of their narrowing."""

import json
import math
from fractions import Fraction
from random import Random

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import cfcheck
from cfcheck.evaluate.brackets import Bracket
from cfcheck.runtime.errors import Declined, InputError

FEATURES = """feature x : -3..8  feature y : 0..1.2 step 0.1  feature z : {1, 2, 5}
feature c : {p, q, r, s}  feature b : bool
"""
POPULATIONS = {
    "uniform": "",
    "weighted": "constraint x + z <= 10\nmeasure by (y + 0.1) * (if b then 3 else 1)\n",
    "causal": """closeness causes = scm {
        noise u ~ normal(2, 2, -3..7)  noise v ~ uniform(0..1.2 step 0.1)  noise w ~ {1: 0.2, 2: 0.3, 5: 0.5}
        noise k ~ {p: 0.1, q: 0.2, r: 0.3, s: 0.4}  noise t ~ bernoulli(0.3)
        b := t  c := k  y := v  z := w  x := if b and c != q then u + 1 else u }
    """,
}
WIDE = "feature x, y, z, w : 0..1000000\n"


@pytest.fixture(scope="module", autouse=True)
def kernel_loaded():
    """So that a short time limit is not spent on that."""
    assert cfcheck.loads(WIDE).ask("[0.9] x + y > z + w")


@pytest.fixture
def forced(tuned):
    """Nothing is listed or summed exactly."""
    tuned(LISTED_FOR_WEIGHT=0, ENTRIES_PER_SECOND=1e-12)


def hold(spec, text, at=None, width=1e-6):
    """Every interval holds the listed value, and the last is this narrow."""
    query = spec.query(text, at)
    exact = query.run()
    try:
        bracket = Bracket(query.terms[0], query.group, spec.context.judge)
        while not bracket.sums.finished:
            bracket.sums.narrow()
            if (ends := bracket.bounds()) and exact:
                assert ends.low <= exact.value <= ends.high, text
    except InputError:
        assert exact.status == "error", text
        return
    except Declined:
        if exact.status == "error" or exact.value is None:
            return
        raise
    assert exact, text
    assert ends.high - ends.low <= width * max(1, abs(exact.value)), text


def term(random, depth):
    if not depth:
        return random.choice(["x", "y", "z", "x", "y", "2", "0.3", "(-1)"])
    one, other = term(random, depth - 1), term(random, random.randrange(depth))
    return random.choice(
        [
            *(f"({one} {sign} {other})" for sign in "+-*+"),
            *(f"{name}({one}, {other})" for name in ("min", "max")),
            *(f"{name}({one})" for name in ("abs", "floor", "ceil", "round")),
            f"({one} / z)",
            f"({one} mod 3)",
            f"(if {other} + 0 != 0 then {one} / {other} else 1)",
            f"(if {formula(random, depth - 1)} then {one} else {other})",
        ]
    )


def formula(random, depth):
    if not depth:
        return random.choice(["b", "c = q", "c in {p, s}", "x > 2", "y <= 0.3", "x + 10 * y = 7", "x < z"])
    one, other = formula(random, depth - 1), formula(random, random.randrange(depth))
    relation = random.choice(["<", "<=", "=", ">=", ">", "!="])
    return random.choice(
        [
            *(f"(({one}) {joint} ({other}))" for joint in ("and", "or", "<->")),
            f"(not {one})",
            *[f"({term(random, depth)} {relation} {term(random, depth - 1)} + 0)"] * 4,
            f"((if {one} then missing else x) {relation} (if {other} then z else missing))",
        ]
    )


@pytest.mark.parametrize("population", POPULATIONS)
@pytest.mark.parametrize("seed", range(3))
def test_rules(population, seed, tuned):
    # With little memory, boxes are split afresh in each round.
    tuned(INTERVAL_KEPT_BYTES=[2**20, 2000, 2**20][seed], INTERVAL_TABULATED=[100, 100, 0][seed])
    spec, random = cfcheck.loads(FEATURES + POPULATIONS[population]), Random(seed)
    for _ in range(6):
        hold(spec, f"P({formula(random, 3)})")
        hold(spec, f"P({formula(random, 2)} | {formula(random, 1)})")
        hold(spec, f"mean({term(random, 3)} | {formula(random, 1)})")
        hold(spec, f"P((b = true □→ {formula(random, 2)}) and {formula(random, 1)})", "all where y > 0.2")
        hold(spec, f"share({formula(random, 2)})")
        hold(spec, f"mean(had(b = true, {term(random, 2)}) - x)")


def trained(name):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "x": random.integers(-3, 9, 300),
            "y": random.integers(0, 13, 300) / 10,
            "c": pd.Categorical(random.choice(list("pqrs"), 300)),
            "b": random.integers(0, 2, 300),
        }
    )
    rows["ratio"] = rows.x * rows.y / random.choice([1, 2, 5], 300)
    value = rows.x / 3 - 2 * rows.y + rows.b * rows.c.isin(["p", "r"]) + rows.ratio / 4 + random.normal(size=300) / 2
    make, target = MODELS[name]
    rows = rows if "lightgbm" in name else pd.get_dummies(rows, dtype=float)
    rows = rows.drop(columns="ratio") if name in ("xgboost", "forest") else rows
    return make().fit(rows, {"two": value > 0, "three": np.digitize(value, [-0.5, 0.7]), "number": value}[target] * 1)


SMALL = {
    "n_estimators": 8,
    "min_child_samples": 5,
    "num_leaves": 7,
    "min_data_per_group": 5,
    "verbose": -1,
    "n_jobs": 1,
}
MODELS = {
    "xgboost": (lambda: XGBClassifier(n_estimators=12, max_depth=4, n_jobs=1), "two"),
    "lightgbm": (lambda: LGBMClassifier(**SMALL), "two"),
    "lightgbm of three": (lambda: LGBMClassifier(**SMALL), "three"),
    "lightgbm regressor": (lambda: LGBMRegressor(**SMALL), "number"),
    "forest": (lambda: RandomForestClassifier(4, random_state=0), "two"),
    "linear": (LogisticRegression, "two"),
    "isotonic": (lambda: CalibratedClassifierCV(LogisticRegression(), method="isotonic", cv=2, ensemble=False), "two"),
    "network": (lambda: MLPClassifier((5, 3), solver="lbfgs", max_iter=40, random_state=0), "two"),
    "network regressor": (lambda: MLPRegressor(hidden_layer_sizes=4, solver="lbfgs", random_state=0), "number"),
}


@pytest.mark.filterwarnings("ignore:.*converge")
@pytest.mark.parametrize("name", MODELS)
def test_models(name):
    model, target = trained(name), MODELS[name][1]
    labels = {"two": " : {no, yes}", "three": " : {no, maybe, yes}", "number": ""}[target]
    yes, score = ("(m > 0.2)", "m") if target == "number" else ("yes", "score(m, yes)")
    for population, declared in POPULATIONS.items():
        text = f'{FEATURES}{declared}define ratio = x * y / z\nclassifier m{labels} = load("m")'
        spec = cfcheck.loads(text, objects={"m": model})
        hold(spec, f"P({yes})")
        hold(spec, f"P({yes} | x > 1 and c != p)")
        hold(spec, f"P({yes} != (b = true □→ {yes}))")
        if population == "uniform":
            hold(spec, f"share(whenever(c != old(c), {yes} = old({yes})))")
        if target != "three":
            hold(spec, f"P({score} >= 0.5)")
            hold(spec, f"P({score} > y)")
            hold(spec, f"mean({score} | b)", width=1e-4)
            hold(spec, f"mean(had(b = true, {score}) - {score})", width=1e-4)


@pytest.mark.parametrize("population", POPULATIONS)
def test_claims_are_decided_as_by_listing(population, tuned):
    spec = cfcheck.loads(FEATURES + POPULATIONS[population])
    claims = [
        *(f"{operator} x + y > z" for operator in ("[0.2]", "[0.7]", "<0.2>", "<0.7>")),
        "b = true □→ [0.7] x * y > 1",
        "b = true □→ [0.1] x * y > 1",
        "b = true □→ mean(x * y) > 1",
        "b = true □→ mean(x * y) > 4",
        "P(x > y | b) / P(x > y | not b) > 0.8",
        "abs(mean(x * y) - mean(x * y | b)) < 0.01 or P(x > y) > 0.5",
        "P(x + y > 100) = 0",
        "P(x + y > 100) > 0 -> P(b | x + y > 100) > 0.5",
        "P(x > y) < 0.1 or x + y < 9",
    ]
    listed = [spec.ask(claim).status for claim in claims]
    tuned(LISTED_FOR_WEIGHT=0, ENTRIES_PER_SECOND=1e-12)
    verdicts = [spec.ask(claim) for claim in claims]
    assert [verdict.status for verdict in verdicts] == listed
    assert [claim for claim, verdict in zip(claims, verdicts, strict=True) if "intervals" not in verdict.engines] == []
    assert {"pass", "fail"} == set(listed)


def test_a_tie_is_never_decided_by_bounds(forced):
    verdict = cfcheck.loads("feature x, y : 0..9").ask("P(x + y > 9) <= 0.45")
    assert verdict.status == "unknown"
    assert verdict.interval[0] < 0.45 < verdict.interval[1] < verdict.interval[0] + 1e-8


@pytest.mark.parametrize(
    ("claim", "error"),
    [("P(x > y | x + y < 0) > 0.5", "weight 0"), ("[0.9] z / (x - y) > 1", "division by zero")],
)
def test_errors_stay_errors(claim, error):
    with pytest.raises(InputError, match=error):
        cfcheck.loads(WIDE).ask(claim)


def test_a_rare_value_that_the_model_rejects_is_no_pass(forced):
    rows = pd.DataFrame({"x": range(1000)})
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(rows, rows.x > 800)
    spec = cfcheck.loads('feature x : 0..1000  classifier m : {no, yes} = load("m")', objects={"m": model})
    query = spec.query("P(yes)")
    with pytest.raises(InputError, match="no answer"):
        Bracket(query.terms[0], query.group, spec.context.judge)
    assert spec.ask("[0.9] yes", "all where x < 1000")


@pytest.mark.parametrize("given", ["feature x : -1..1000000", "feature u, v : 0..500000  define x = u + v - 1"])
def test_so_is_one_of_a_wide_or_computed_input(forced, given):
    rows = pd.DataFrame({"x": range(0, 10**6, 1000)})
    model = make_pipeline(FunctionTransformer(np.sqrt), DecisionTreeClassifier()).fit(rows, rows.x > 800_000)
    spec = cfcheck.loads(given + '  classifier m : {no, yes} = load("m")', objects={"m": model})
    with pytest.raises(InputError, match="no answer"):
        spec.ask("[0.9] no")
    assert spec.ask("P(x >= 0 and no) > 0.7")


def test_precision_and_time_limit(cli, tmp_path):
    (path := tmp_path / "wide.cf").write_text(WIDE + "show: P(x + y + z + w > 2000000)\n")
    (close,) = json.loads(cli("check", path, "--precision", 0.1, "--format", "json").stdout)["results"]
    low, high = close["interval"]
    assert close["status"] == "pass"
    assert low < 0.5 < high <= low + 0.1
    assert close["value"] == pytest.approx((low + high) / 2, abs=(high - low) / 10)
    assert close["estimate"]["low"] < 0.5 < close["estimate"]["high"] < 0.52

    cut = cfcheck.load(path).check(timeout=1)[0]
    assert (cut.status, cut.value) == ("unknown", None)
    assert cut.interval[0] < 0.5 < cut.interval[1]
    assert "is proved to lie in" in str(cut)
    assert "sampled, and not proved" in str(cut)
    assert cli("check", path, "--precision", 0).exit_code == 2
    with pytest.raises(InputError, match="above 0"):
        cfcheck.load(path).check(precision=math.nan)


def test_a_sample_makes_no_pass():
    verdict = cfcheck.loads(WIDE).ask("[0.000001] (x * y + z * w) mod 1000003 = 5", timeout=1)
    assert verdict.status == "unknown"
    assert verdict.estimate.value < 0.001


def test_several_terms():
    verdict = cfcheck.loads(WIDE).ask("P(x < 5), mean(x * y) / 1e12, P(x + y < z)", precision=0.01)
    assert verdict.value[0] == Fraction(5, 1000001)
    for (low, high), truth in zip(verdict.interval[1:], (1 / 4, 1 / 6), strict=True):
        assert low <= truth <= high <= low + 0.0100001


@pytest.mark.parametrize("noise", ["", ", noise: monotone"])
def test_networks(noise, tmp_path):
    random = np.random.default_rng(1)
    lines = ["network n {}", *(f"variable v{i} {{ type discrete [ 2 ] {{ off, on }}; }}" for i in range(5))]
    for i, (one, other) in enumerate(random.integers(1, 10, (5, 2)).tolist()):
        rows = f"(off) 0.{one}, 0.{10 - one}; (on) 0.{other}, 0.{10 - other};" if i else "table 0.3, 0.7;"
        lines.append(f"probability ( v{i} {f'| v{i - 1}' * bool(i)} ) {{ {rows} }}")
    (tmp_path / "n.bif").write_text("\n".join(lines))
    spec = cfcheck.loads(f'closeness n = network("n.bif"{noise})', folder=tmp_path)
    hold(spec, "P(v1 = on | v4 = off)")
    hold(spec, "P(v1 = on □→ v3 = v4)")
    if noise:
        hold(spec, "P(v1 = on □→ v3 = on | v3 = off)")


def noisy(domain, law):
    return cfcheck.loads(f"feature x : {domain}\ncloseness s = scm {{ noise u ~ {law}  x := u }}")


def test_normal_noise():
    spec = noisy("-4..4 step 0.1", "normal(0, 1)")
    assert spec.ask("mean(x)").value == 0
    assert spec.ask("P(x <= 1)").value == pytest.approx(0.853140943624, abs=1e-12)
    assert spec.ask("P(x = 4)").value == pytest.approx(0.000039075597, abs=1e-12)
    assert noisy("0..100", "normal(50, 12)").ask("P(x = 2) > 0 and P(x < 2) = 0")
    assert noisy("0..100", "normal(50, 12, 40..60 step 20)").ask("P(x = 40) = 0.5")


@pytest.mark.parametrize(
    ("law", "error"),
    [
        ("normal(0)", "takes a mean"),
        ("normal(0, 1, 2)", "takes a mean"),
        ("normal(0, 0)", "above 0"),
        ("normal(0, 1, 0..1000000)", "at most 100,000"),
    ],
)
def test_bad_normal_noise(law, error):
    with pytest.raises(InputError, match=error):
        noisy("-4..4", law)


def test_wide_uniform_noise():
    spec = cfcheck.loads(
        """feature x, y : 0..1000000000  feature total : 0..2000000000
        closeness s = scm { noise u ~ uniform(0..1000000000)  noise v ~ uniform(0..1000000000)
                            x := u  y := v  total := x + y }"""
    )
    assert spec.ask("[0.13] total < 500000000")
    assert spec.ask("[0.12] total < 500000000").status == "fail"
    assert spec.ask("P(x = 0 □→ total < 500000000 | total > 1000000000)", precision=0.001).value == pytest.approx(
        0.25, abs=0.001
    )
