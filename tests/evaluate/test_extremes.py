"""`had`, `greatest`, `least` and `regions`: seeded random specs against listing, with and without the searches."""

import itertools
import json
import os
import time
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import cfcheck
from cfcheck.evaluate.everything import Everything
from cfcheck.formula.terms import Compare
from cfcheck.report.json import result
from cfcheck.runtime import clock
from tests import naive
from tests.random_specs import RandomSpec

SEEDS = [*range(int(os.environ.get("SEEDS", "5"))), 22]


@pytest.fixture(params=["listed", "searched"])
def engines(request, tuned):
    if request.param == "listed":
        return ()
    tuned(LISTED_FOR_WEIGHT=0, LISTED_WITH_ARROWS=0, EXTREME_GUESSES=1, REGION_SAMPLE=2, REGION_SAMPLE_WITH_ARROWS=2)
    return ("boxes", "smt", "grid")


def had(model, antecedent, term, stack):
    values = {naive.value(model, term, (world, *stack)) for world, _ in model.counterparts(antecedent, stack)}
    if len(values) > 1:
        raise naive.Undefined
    return next(iter(values), None)


def changes(model, condition, stack):
    here, fixed = stack[0], set(stack[0]) - naive.mentioned(model, condition)
    worlds = model.worlds(here, naive.named(condition), possible=True)
    stacks = [(world, *stack) for world in worlds if all(world[name] == here[name] for name in fixed)]
    return [moved for moved in stacks if naive.holds(model, condition, moved)]


def measured(case, olds):
    return ("+", case.numeric(olds), ("if", ("approved",), ("const", Fraction(3)), ("const", Fraction(0))))


@pytest.mark.parametrize("seed", SEEDS)
def test_extremes(seed, engines):
    case = RandomSpec(seed)
    model = case.model
    for at, kind in itertools.product(("all", "rows"), ("plain", "whenever", "had")):
        name, pick = case.rng.choice([("greatest", max), ("least", min)])
        term, condition = measured(case, int(kind != "plain")), case.atom(1)
        stacks = [stack for stack, _ in case.members(at)]
        written = naive.text(term)
        if kind == "had":
            written = f"had({naive.text(condition)}, {written})"
            if any(v is not None for v in model.extras.get("x", ())):
                continue
        if kind == "whenever":
            written += f", whenever: {naive.text(condition)}"
            stacks = [moved for stack in stacks for moved in changes(model, condition, stack)]
        verdict = case.spec.query(f"{name}({written})", at).run(engines=engines)
        about = f"{case.text}\nshow at {at}: {name}({written})\n{verdict}"
        try:
            values = [
                had(model, condition, term, s) if kind == "had" else naive.ordinary(model, term, s) for s in stacks
            ]
        except naive.Undefined:
            assert verdict.status == "error", about
            continue
        best = pick((value for value in values if value is not None), default=None)
        assert (verdict.status, verdict.value) == ("pass", best), about
        if best is None:
            continue
        assert values[stacks.index((*verdict.witness.counterparts, verdict.witness.world))] == best, about
        relation, level = case.rng.choice([*naive.ORDERS, "="]), best + case.rng.choice([0, 0, 1, -1])
        compared = case.spec.query(f"{name}({written}) {relation} {naive.text(('const', level))}", at)
        assert compared.run(engines=engines).value == naive.ORDERS.get(relation, Fraction.__eq__)(best, level), about


@pytest.mark.parametrize("seed", SEEDS)
def test_had_is_drawn_as_an_arrow_is(seed, engines):
    case = RandomSpec(seed)
    for at in ("all", "rows"):
        antecedent, other = (naive.text(case.atom(1)) for _ in range(2))
        term = f"({naive.text(case.numeric(1))} + 0)"
        if any(v is not None for v in case.model.extras.get("x", ())):
            term = f"(if {naive.text(case.atom(1))} then 1 else 0)"
        for value, arrow in [
            (f"P(had({antecedent}, {term}) > 0)", f"P({antecedent} □→ {term} > 0)"),
            (
                f"P(had({antecedent}, {term}) > 0 and ({antecedent} □→ {other}))",
                f"P({antecedent} □→ {term} > 0 and {other})",
            ),
            (
                f"mean(if had({antecedent}, {term}) > 0 then 1 else 0 | had({antecedent}, {other}))",
                f"P({antecedent} □→ {term} > 0 | {antecedent} □→ {other})",
            ),
        ]:
            found, expected = (case.spec.query(text, at).run(engines=engines) for text in (value, arrow))
            assert (found.status, found.value) == (expected.status, expected.value), f"{case.text}\n{found}\n{expected}"


@pytest.mark.parametrize("seed", SEEDS)
def test_regions(seed, engines):
    case = RandomSpec(seed)
    worlds = [stack[0] for stack, _ in case.members("all")]
    for at, depth in (("all", 1), ("rows", 1), ("all", 2)):
        formula, members = case.formula(depth), case.members(at)
        verdict = case.spec.query(f"regions({naive.text(formula)}, limit: 3)", at).run(engines=engines)
        about = f"{case.text}\n{case.rows}\n{verdict}"
        total = sum(weight for _, weight in members)
        assert verdict.status == ("pass" if total else "error"), about
        if not total:
            continue
        covered = set()
        for region in verdict.value.items:
            # The text is read back as a formula at each world alone.
            def inside(world, region=region):
                return case.spec.ask(region.formula, world).value

            assert all(naive.holds(case.model, formula, (w,)) for w in worlds if inside(w)), about
            within = {i for i, (stack, _) in enumerate(members) if inside(stack[0])}
            assert all(naive.holds(case.model, formula, members[i][0]) for i in within), about
            assert region.weight == Fraction(sum(members[i][1] for i in within), total), about
            covered |= within
        true = {i for i, (stack, _) in enumerate(members) if naive.holds(case.model, formula, stack)}
        assert verdict.value.covered == Fraction(sum(members[i][1] for i in covered), total), about
        assert verdict.value.whole == Fraction(sum(members[i][1] for i in true), total), about
        assert verdict.value.complete == (covered == true), about
        assert verdict.value.complete or len(verdict.value.items) == 3, about


SEARCHED = ("boxes", "smt")


def regressor(kind):
    from lightgbm import LGBMRegressor
    from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
    from xgboost import XGBRegressor

    return {
        "lightgbm": lambda: LGBMRegressor(n_estimators=8, num_leaves=6, verbose=-1, n_jobs=1),
        "xgboost": lambda: XGBRegressor(n_estimators=8, max_depth=3, n_jobs=1),
        "forest": lambda: RandomForestRegressor(5, max_depth=4, random_state=0),
        "histogram": lambda: HistGradientBoostingRegressor(max_iter=8, max_depth=3),
    }[kind]()


@pytest.mark.parametrize("kind", ["lightgbm", "xgboost", "forest", "histogram"])
def test_a_models_greatest_gap_is_that_of_its_own_predict(kind, tuned):
    tuned(LISTED_WITH_ARROWS=0)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        list(itertools.product(range(8), range(8), range(8), (0, 1))), columns=[*"xyz", "b"], dtype=float
    )
    model = regressor(kind).fit(table, table.x * table.b - table.y * table.z / 8 + rng.normal(size=len(table)))
    gaps = np.diff(model.predict(table).astype(float).reshape(-1, 2))
    spec = cfcheck.loads('feature x, y, z : 0..7  feature b : 0..1  classifier m = load("m")', objects={"m": model})
    for name, best in (("greatest", gaps.max()), ("least", gaps.min())):
        verdict = spec.ask(f"{name}(had(b = 1, m) - had(b = 0, m))", engines=SEARCHED)
        assert verdict.value == pytest.approx(best, abs=1e-5), verdict
        x, y, z = (int(verdict.witness.world[feature]) for feature in "xyz")
        assert gaps[64 * x + 8 * y + z] == pytest.approx(float(verdict.value), abs=1e-12)
    assert spec.ask(f"greatest(abs(had(b != old(b), m) - m)) <= {abs(gaps).max() + 1e-9}", engines=SEARCHED)
    assert not spec.ask(f"greatest(abs(had(b != old(b), m) - m)) <= {abs(gaps).max() - 1e-9}", engines=SEARCHED).value


def test_an_average_effect():
    spec = cfcheck.loads("""
        feature z, x : bool  feature y : 0..20
        closeness m = scm {
          noise u ~ bernoulli(0.5)  noise v ~ bernoulli(0.2)  noise w ~ bernoulli(0.25)
          z := u  x := z != v  y := (if x then 1 else 0) + (if z then 10 else 0) + (if w != x and w then 4 else 0)
        }
    """)
    assert spec.ask("mean(had(x, y)) - mean(had(not x, y))").value == 0
    treated = {"z": True, "x": True, "y": 11}
    assert spec.ask("mean(had(not x, y)), median(had(not x, y) - y)", treated).value == (11, -1)
    # Two interventions share the noise, and so are no independent draws.
    assert spec.ask("mean(had(not x, y) * had(not x and not z, y))", treated).value == Fraction(14 * 4, 4)
    with pytest.raises(cfcheck.InputError, match=r"(?s)has no one value.*take its `mean"):
        spec.ask("had(not x, y)", treated)


def test_a_supremum_that_no_input_attains():
    spec = cfcheck.loads("feature x : real 0..10")
    verdict = spec.ask("greatest(2 * x)", "all where x < 4")
    assert isinstance(verdict.value, float)
    assert 8 - 1e-5 < verdict.value < 8
    assert "and 8: it may not be attained" in verdict.notes[0]
    assert spec.ask("greatest(2 * x)", "all where x <= 4.05").value == Fraction(81, 10)
    assert spec.ask("greatest(2 * x) < 8", "all where x < 4")
    assert spec.ask("greatest(2 * x) + 0 >= 8", "all where x < 4").status != "pass"


def test_a_time_out_gives_the_interval_and_the_best_world(monkeypatch):
    spec = cfcheck.loads("feature x, y : 0..100000")
    find = Everything.find

    def slow_near_the_top(self, formula, judge):
        if isinstance(formula, Compare) and 150_000 < formula.right.value < 210_000:
            time.sleep(max(clock.remaining(), 0))
            raise clock.expired()
        return find(self, formula, judge)

    assert spec.ask("greatest(x + y)").value == 200_000
    monkeypatch.setattr(Everything, "find", slow_near_the_top)
    record = json.loads(json.dumps(result(spec.ask("greatest(x + y)", timeout=2))))
    low, high = record["value"]["interval"]
    assert record["status"] == "unknown"
    assert low == sum(record["value"]["world"].values()) <= 200_000 <= high


def test_regions_in_the_reports(cli, tmp_path):
    (file := tmp_path / "a.cf").write_text(
        'feature `a<b` : 0..9  feature c : {x, "<i>", z}\n'
        "check: `a<b` < 7 or c = x\nshow: regions(not (`a<b` < 7 or c = x))\n"
    )
    check, show = json.loads(cli("check", file, "--format", "json").output)["results"]
    assert "regions(" in check["notes"][-1]
    assert show["value"] == [{"formula": "`a<b` >= 7 and c != x", "weight": 0.2}]
    assert show["notes"] == ["the regions cover 20% of the target, and every member at which the formula is true"]
    assert "`a&lt;b` &gt;= 7</text>" in cli("check", file, "--format", "html").output


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("greatest(x > 1)", "expected a number"),
        ("greatest(old(x))", "no world to compare with"),
        ("greatest(x - mean(x))", "reads each member alone"),
        ("x = 1 □→ greatest(x) > 1", "cannot follow an arrow"),
        ("had(x = 1, mean(x))", "cannot hold a figure of the group"),
        ("regions(x > 1, limit: 0)", "whole number"),
    ],
)
def test_mistakes(query, message):
    with pytest.raises(cfcheck.InputError, match=message):
        cfcheck.loads("feature x : 0..3").ask(query)
