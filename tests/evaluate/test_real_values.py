"""Features that take every real number, held against a lattice that is far finer than their steps."""

import itertools
import os
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import cfcheck
from tests import naive

SEEDS = range(int(os.environ.get("SEEDS", "6")))
FINE = [Fraction(n, 20) for n in range(21)]
DECLARED = "feature u, v : real 0..1 step 0.5\nfeature a : bool\n"
MODELS = {
    "rule": None,
    "forest": lambda seed: RandomForestClassifier(3, max_depth=3, random_state=seed),
    "forest with a define": lambda seed: RandomForestClassifier(3, max_depth=4, random_state=seed),
    "linear": lambda seed: LogisticRegression(C=100),
    "network": lambda seed: MLPClassifier((4,), solver="lbfgs", max_iter=30, random_state=seed),
}


class Case:
    def __init__(self, seed, family):
        self.rng = random.Random(seed)
        self.model = naive.Model({"u": FINE, "v": FINE, "a": [False, True]})
        self.worlds = self.model.worlds()
        if family == "rule":
            rule = ("or", self.atom(0, False), ("and", self.atom(0, False), self.atom(0, False)))
            self.model.classifier = lambda world: naive.holds(self.model, rule, (world,))
            self.model.classifier.inputs = naive.mentioned(self.model, rule)
            self.spec = cfcheck.loads(f"{DECLARED}define approved = {naive.text(rule)}")
            return
        frame = pd.DataFrame(np.random.default_rng(seed).random((60, 3)), columns=["u", "v", "a"]).round({"a": 0})
        label = (abs(frame.u - 0.3) + frame.v / 4 + frame.a / 9 < 0.35) * 1
        defines = family.endswith("define")
        estimator = MODELS[family](seed).fit(frame.assign(w=frame.u / (frame.v + 1)) if defines else frame, label)
        known = {}

        def learn(worlds):
            rows = pd.DataFrame([w | {"w": w["u"] / (w["v"] + 1)} if defines else w for w in worlds]).astype(float)
            known.update(zip((tuple(w.values()) for w in worlds), map(bool, estimator.predict(rows)), strict=True))

        def classifier(world):
            if tuple(world.values()) not in known:
                learn([world])
            return known[tuple(world.values())]

        learn(self.worlds)
        classifier.inputs = ("u", "v", "a")
        self.model.classifier = classifier
        text = DECLARED + 'define w = u / (v + 1)\nclassifier m : {denied, approved} = load("m")'
        self.spec = cfcheck.loads(text, objects={"m": estimator})

    def atom(self, olds, labels=True):
        rng = self.rng
        feature, bound = ("feature", rng.choice("uv")), ("const", rng.choice(FINE))
        order = rng.choice(list(naive.ORDERS))
        atoms = [(order, feature, bound)] * 3 + [("feature", "a"), *[("approved",)] * 3 * labels]
        atoms += [(order, (rng.choice("+-*"), ("feature", "u"), ("feature", "v")), bound)]
        return rng.choice(atoms + [(order, feature, ("old", feature))] * 3 * olds)

    def formula(self, depth, olds=0):
        if not depth:
            return self.atom(olds)
        kind = self.rng.choice(["and", "and", "or", "->", "not"])
        return (kind, *(self.formula(depth - 1, olds) for _ in range(1 if kind == "not" else 2)))

    def holds(self, formula, *stack):
        return naive.holds(self.model, formula, stack)


@pytest.fixture(params=[(), ("smt",)], ids=["any", "smt"])
def engines(request):
    return request.param


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("seed", "family"), list(itertools.product(SEEDS, MODELS)))
def test_a_pass_leaves_out_no_value_between_the_steps(seed, family, engines):
    case, decided = Case(seed, family), 0
    for _ in range(6):
        claim = ("or", case.formula(2), case.formula(1))
        verdict = case.spec.ask(naive.text(claim), engines=engines)
        if verdict:
            assert all(case.holds(claim, world) for world in case.worlds), verdict
        elif verdict.status == "fail":
            assert not case.holds(claim, verdict.witness.world), verdict
        decided += verdict.status != "unknown"
    assert decided >= 5


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("seed", "family"), list(itertools.product(SEEDS, MODELS)))
def test_no_such_world_means_none_between_the_steps(seed, family, engines):
    case, decided = Case(seed, family), 0
    steps = [world for world in case.worlds if {world["u"], world["v"]} <= {0, Fraction(1, 2), 1}]
    for origin in case.rng.sample(steps, 5):
        goal = ("and", case.formula(1, olds=1), case.formula(1, olds=1))
        within = case.rng.choice([Fraction(3, 10), 3])
        verdict = case.spec.ask(f"nearest({naive.text(goal)}, within: {float(within)})", at=origin, engines=engines)
        if verdict.status == "unknown":
            continue
        decided += 1
        ways = [w for w in case.worlds if case.holds(goal, w, origin) and case.model.cost(origin, w) <= within]
        assert verdict.value.worlds or not ways, verdict
        assert all(case.holds(goal, world, origin) for world in verdict.value.worlds), verdict
        if on_steps := [case.model.cost(origin, world) for world in ways if world in steps]:
            assert verdict.value.distance == min(on_steps), verdict
    assert decided >= 4


@pytest.mark.parametrize(
    ("claim", "status"),
    [
        ("u <= 0.41 or u >= 0.42", "fail"),
        ("u + v > 1 -> u > 0.5 or v > 0.5", "pass"),
        ("u * v <= u", "pass"),
        ("u * v != 0.3", "fail"),
        # The only exceptions are numbers that no float holds, so they can be neither shown nor ruled out.
        ("3 * u != 1", "unknown"),
        ("not (3 * u <= 1 and 3 * u >= 1)", "unknown"),
        ("u * u != 0.5", "unknown"),
        ("whenever(u > old(u), u > old(u))", "pass"),
        ("whenever(u > old(u), u >= old(u) + 0.5)", "fail"),
        ("u > old(u) □→ u in {0.5, 1}", "pass"),
        ("u > old(u) □→ u = old(u) + 0.5", "fail"),
        ("u < old(u) □→ u >= old(u) - 0.5", "pass"),
        ("u > 0.7 □→ u > 0.7", "pass"),
        ("u > 0.7 □→ u = 1", "fail"),
        ("u > 0.7 □→ u = 1 or u = old(u)", "pass"),
        ("u = 0.123 □→ u < 0.2", "pass"),
        ("u > 0.41 and u < 0.42 ◇→ true", "pass"),
    ],
)
def test_claims_about_real_numbers(claim, status):
    assert cfcheck.loads(DECLARED).ask(claim, timeout=20).status == status


@pytest.mark.parametrize("claim", ["approved -> whenever({}, approved)", "whenever({}, {score} >= old({score}))"])
def test_a_linear_model_is_monotone_however_small_the_change(claim):
    spec = Case(0, "linear").spec
    lower, higher = (claim.format(f"v {relation} old(v)", score="score(m, approved)") for relation in "<>")
    assert spec.ask(lower) and spec.ask(lower, at={"u": 0.3, "v": 0.37, "a": False})
    assert spec.ask(higher).status == "fail"


def test_a_way_between_the_steps_lands_on_the_coarsest_finer_ones():
    spec = cfcheck.loads(DECLARED + "world w = {u: 0, v: 0, a: false}")
    assert spec.ask("nearest(u > 0.2)", at="w").value.changes == ({"u": Fraction(1, 2)},)
    assert spec.ask("nearest(u > 0.2 and u < 0.4)", at="w").value.changes == ({"u": Fraction("0.25")},)
    assert spec.ask("nearest(u > 0.21 and u < 0.22)", at="w").value.changes == ({"u": Fraction("0.215")},)
    assert spec.ask("nearest(u > 0.4 and u < 0.2)", at="w").value.total == 0


def test_a_witness_has_few_digits():
    assert cfcheck.loads(DECLARED).ask("u <= 0.41 or u >= 0.42").witness.world["u"] == Fraction("0.415")


def test_a_reason_covers_real_missing_and_special_values():
    spec = cfcheck.loads("""
        feature u : real 0..1 step 0.5
        feature k : 0..5 or missing
        feature n : 0..9 special {-7}
        feature idle : real 0..1 or missing
        define fine = not (u > 0.1 and u < 0.2) and k >= 0 and n != -7
        world w = {u: 1, k: 3, n: 4, idle: 0}
    """)
    for term in ("reason(fine)", "grounds(fine)", "reason(fine, within: 1)"):
        assert set(spec.ask(term, at="w").value.features) == {"u", "k", "n"}
    assert spec.ask("reason(fine, widen: true)", at="w").value.tests == ["u >= 0.5", "k in 0..5", "n in 0..9"]
    assert [way.changes for way in spec.ask("ways(not (k >= 0 and n >= 0))", at="w").value.items] == []


def test_only_the_steps_have_weight():
    spec = cfcheck.loads("feature u : real 0..1 step 0.5\nfeature k : 0..3 or missing\nfeature n : 0..4 special {2, 9}")
    assert spec.ask("P(u > 0), P(k = missing), P(k >= 1), mean(n)").value == (Fraction(2, 3), 0, Fraction(3, 4), 2)


def test_a_special_value_is_a_gap_of_one_and_has_no_order():
    spec = cfcheck.loads("feature n : 0..90 special {-7, -8}\nworld unknown = {n: -7}\nworld young = {n: 0}")
    assert spec.ask("n < 5, n + 1 < 5, n >= 5, n = -7", at="unknown").value == (False, False, False, True)
    assert spec.ask("distance(n = 45), count(nearest(n >= 89))", at="unknown").value == (1, 2)
    assert spec.ask("distance(n = -8), distance(n = -8 or n = 9)", at="young").value == (1, Fraction(1, 10))
    assert spec.ask("nearest(not n >= 0)", at="young").value.total == 0


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("check: whenever(x > 9, x < 0)", "fail"),
        ("check at rows: whenever(x > old(x) and x < old(x), x < 0)", "fail"),
        ("check: x = 1 □→ whenever(x > old(x) + 8, x < 0)", "fail"),
        ("check: whenever(x > old(x), x > 0)", "pass"),
        ("check: x = 9 -> whenever(x > old(x), x < 0)", "pass"),
        ("check: whenever(x > 9, false)", "pass"),
    ],
)
def test_a_condition_that_no_world_meets_is_vacuous(query, status):
    spec = cfcheck.loads(
        f'feature x : 0..9\ndata rows = "rows"\n{query}', objects={"rows": pd.DataFrame({"x": [1, 9]})}
    )
    (lenient,), (strict,) = spec.check(), spec.check(strict=True)
    assert (lenient.status, strict.status, bool(lenient.vacuous)) == ("pass", status, status == "fail")


def test_no_check_at_all_passes_while_a_row_falsifies_it():
    rows = pd.DataFrame({"x": [10, 55, 90], "y": [1, 1, 0]})
    spec = cfcheck.loads('feature x : 0..100 step 10\ndata rows = "rows"', objects={"rows": rows})
    assert spec.ask("x <= 50 or x >= 60").witness.member == "rows[1]"
    assert not spec.ask("x <= 50 or x >= 60", at="all where y = 1")
    assert spec.ask("x <= 50 or x >= 60", at="all where y = 0")
    causal = 'closeness m = scm { noise u ~ bernoulli(0.5)  a := u  b := a }\nfeature a, b : bool\ndata rows = "rows"'
    spec = cfcheck.loads(causal, objects={"rows": pd.DataFrame({"a": [True, True], "b": [True, False]})})
    assert spec.ask("a = b").witness.member == "rows[1]"
    assert spec.ask("a □→ b or not old(b)")
