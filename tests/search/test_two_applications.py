"""Bounds on two applications of tree models, with claims just either side of the true extreme."""

import itertools
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit
from xgboost import XGBClassifier, XGBRegressor

import cfcheck
from cfcheck.search.curves import Curve

DECLARED = "feature a, b : 1..8\nfeature c : -3..4\nfeature bit : 0..1\n"
WORLDS = pd.DataFrame(itertools.product(range(1, 9), range(1, 9), range(-3, 5), [0, 1]), columns=["a", "b", "c", "bit"])
SMALL = {"n_estimators": 12, "max_depth": 3, "n_jobs": 1}
FAMILIES = {
    "xgboost": lambda **more: XGBClassifier(**SMALL, **more),
    "lightgbm": lambda **more: LGBMClassifier(**SMALL, learning_rate=0.4, min_child_samples=5, verbose=-1, **more),
    "xgboost regressor": lambda: XGBRegressor(**SMALL),
    "poisson regressor": lambda: LGBMRegressor(**SMALL, objective="poisson", learning_rate=0.4, verbose=-1),
}
DEFINES = {
    "ratio": ("a / b", lambda w: w.a / w.b),
    "guarded": ("if c > 0 then a / c else missing", lambda w: (w.a / w.c).where(w.c > 0)),
    "signed": ("a * c", lambda w: w.a * w.c),
    "inverse": ("b / a", lambda w: w.b / w.a),
    "room": ("b - a", lambda w: w.b - w.a),
    "most": ("max(a, b) + (if a > 4 then 1 else 0)", lambda w: w[["a", "b"]].max(axis=1) + (w.a > 4)),
    "few": ("if a < 3 then 2 else 0", lambda w: 2 * (w.a < 3)),
}


def fitted(family, seed, inputs=WORLDS, **options):
    rng = np.random.default_rng(seed)
    signal = WORLDS.to_numpy() @ rng.normal(size=4) / 4 + WORLDS.bit * np.sin(WORLDS.a) + rng.normal(size=len(WORLDS))
    label = abs(signal) if "regressor" in family else (signal > signal.median()) * 1
    return FAMILIES[family](**options).fit(inputs, label)


def scores(model):
    return (model.predict_proba(WORLDS)[:, 1] if hasattr(model, "predict_proba") else model.predict(WORLDS)).astype(
        float
    )


def spec_of(declarations=DECLARED, **models):
    labelled = {name: " : {no, yes}" * hasattr(model, "predict_proba") for name, model in models.items()}
    lines = (f'classifier {name}{labels} = load("{name}")' for name, labels in labelled.items())
    return cfcheck.loads(declarations + "\n".join(lines), objects=models)


def status(spec, claim):
    return spec.ask(claim, engines=["boxes"]).status


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(3))
def test_a_gap_is_bounded_just_above_its_greatest_value_and_no_lower(family, seed):
    model, rival = fitted(family, seed), fitted(family, seed + 10)
    spec, own = spec_of(m=model, n=rival), scores(model).reshape(-1, 2)
    m, n = ("m", "n") if "regressor" in family else ("score(m, yes)", "score(n, yes)")
    for claim, most in [
        (f"whenever(bit != old(bit), {m} - old({m}) <= {{}})", abs(own[:, 1] - own[:, 0]).max()),
        (f"{m} - {n} <= {{}}", (scores(model) - scores(rival)).max()),
        (f"abs({m} - {n}) < {{}}", abs(scores(model) - scores(rival)).max()),
    ]:
        assert status(spec, claim.format(most + 1e-5)) == "pass"
        assert status(spec, claim.format(most - 1e-5)) == "fail"


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(3))
def test_what_one_ascent_proves_is_not_taken_for_another_question(family, seed, tuned):
    tuned(LISTED_WITH_ARROWS=0, EXTREME_GUESSES=1)
    model = fitted(family, seed)
    spec, gaps = spec_of(m=model), np.diff(scores(model).reshape(-1, 2))[:, 0]
    m, before = "m" if "regressor" in family else "score(m, yes)", WORLDS[WORLDS.bit == 0]
    # The narrow conditions go first, since their ceilings are too low for the wide ones.
    for condition in ("a == 2 and b == 3", "a == 5 and b == 3", "a <= 3", "a <= 5", "a + b <= 9", "a >= 1"):
        most, where = gaps[before.eval(condition)].max(), f"all where bit = 0 and {condition.replace('==', '=')}"
        ask = partial(spec.ask, at=where, engines=["boxes"])
        assert ask(f"whenever(bit = 1, {m} - old({m}) <= {most - 1e-5:.9f})").status == "fail"
        assert ask(f"whenever(bit = 1, {m} - old({m}) <= {most + 1e-5:.9f})").status == "pass"
        assert ask(f"greatest(had(bit = 1, {m}) - {m})").value == pytest.approx(most, abs=1e-5)


def test_an_ascent_is_not_cut_short_and_started_again(tuned):
    def searches(patience):
        tuned(LISTED_WITH_ARROWS=0, EXTREME_GUESSES=1, EXTREME_PATIENCE=patience)
        spec = spec_of(m=fitted(next(family for family in FAMILIES if "regressor" in family), 0))
        verdict = spec.ask("greatest(had(bit = 1, m) - m)", engines=["boxes"], precision=1e-4)
        return verdict.value, [(effort.found, effort.refuted) for effort in verdict.efforts if effort.engine == "boxes"]

    assert searches(1e-9) == searches(60)


@pytest.mark.parametrize(("gap", "slack"), [(1e-4, 1e-2), (0.01, 1e-4), (0.3, 1e-4), (0.9, 1e-4)])
def test_the_least_lead_between_logistic_scores_is_tight_and_never_too_high(gap, slack):
    curve = Curve.of(np.linspace(-30, 25, 2**13), expit, 1e-15)
    assert 0 <= 4 * np.arctanh(gap) - curve.least_lead(curve, gap) < slack


@pytest.mark.parametrize("family", FAMILIES)
def test_arithmetic_on_scores_is_exact_at_every_row(family):
    model, rival = fitted(family, 0), fitted(family, 1)
    lines = (f'classifier {name}{" : {no, yes}" * ("regressor" not in family)} = load("{name}")' for name in "mn")
    spec = cfcheck.loads("\n".join(['data rows = "rows"', *lines]), objects={"m": model, "n": rival, "rows": WORLDS})
    m, n = ("m", "n") if "regressor" in family else ("score(m, yes)", "score(n, yes)")
    term = f"3 * {m} - {n} / 7"
    own = [Fraction(spec.ask(term, row).value) for row in range(len(WORLDS))]
    for level in own[::100]:
        for relation, holds in ((">", level.__lt__), ("<=", level.__ge__), ("=", level.__eq__)):
            counted = spec.ask(f"share({term} {relation} {level.numerator} / {level.denominator})", "rows")
            assert counted.value * len(own) == sum(map(holds, own))


@pytest.mark.parametrize("family", ["xgboost", "lightgbm"])
@pytest.mark.parametrize(("name", "sign"), list(itertools.product(DEFINES, [1, -1])))
@pytest.mark.parametrize("cases", [0, 16], ids=["with a copy", "by cases"])
def test_monotonicity_is_seen_through_a_define(name, sign, family, cases, tuned):
    tuned(WHENEVER_UNFOLDED=cases)
    term, compute = DEFINES[name]
    inputs = WORLDS[["bit", "c"]].assign(derived=compute(WORLDS))
    model = fitted(family, 0, inputs, monotone_constraints=(0, 0, sign))
    spec = spec_of(f"{DECLARED}define derived = {term}\n", m=model)
    steps = np.diff(model.predict_proba(inputs)[:, 1].reshape(8, -1), axis=0)
    for relation, holds in ((">=", (steps >= 0).all()), ("<=", (steps <= 0).all())):
        claim = f"whenever(a > old(a), score(m, yes) {relation} old(score(m, yes)))"
        assert status(spec, claim) == ("pass" if holds else "fail")


@pytest.mark.parametrize("family", ["xgboost", "lightgbm"])
def test_one_threshold_on_one_sum_is_one_claim(family, monkeypatch):
    model = fitted(family, 0)
    spec = spec_of(DECLARED + "feature unread : 0..1_000_000\n", m=model, copy=model)
    assert status(spec, "m = yes <-> score(m, yes) > 0.6") == "fail"
    monkeypatch.setattr("cfcheck.search.boxes.tables.grow", lambda *_: pytest.fail("a search was prepared"))
    for claim in ("m = yes <-> score(m, yes) > 0.5", "m = copy", "whenever(unread != old(unread), m = old(m))"):
        assert status(spec, claim) == "pass"


def test_an_arrow_under_linf_is_decided_among_a_billion_tied_values():
    spec = cfcheck.loads("feature x, y : 0..1e9\ncloseness c = linf()\nworld w = {x: 0, y: 0}")
    assert spec.ask("x >= 5e8 □→ y <= 5e8", at="w")
    assert spec.ask("x >= 5e8 □→ y < 5e8", at="w").status == "fail"
