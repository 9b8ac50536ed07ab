"""Factors and advice, against evaluators that list every world and ask the model's own library."""

import csv
import io
import itertools
import json
import random
import re
import time
from fractions import Fraction

import joblib
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier

import cfcheck
from cfcheck.classifiers.means import Means
from cfcheck.explain.letters.columns import likely_codes
from cfcheck.report.json import plain

RANGES = {"pay": range(12), "debt": range(8), "late": range(4), "age": range(5)}
FEATURES = "".join(f"feature {name} : 0..{values[-1]}\n" for name, values in RANGES.items())
LOADED = 'data people = "people"\nclassifier model : {denied, approved} = load("model")\n'
WORLDS = pd.DataFrame(itertools.product(*RANGES.values()), columns=list(RANGES))
MODELS = {
    "boosted": lambda: LGBMClassifier(n_estimators=25, num_leaves=6, min_child_samples=4, n_jobs=1, verbose=-1),
    "forest": lambda: RandomForestClassifier(7, max_depth=4, random_state=0),
    "linear": LogisticRegression,
    "ridge": RidgeClassifier,
    "opaque": KNeighborsClassifier,
}


def trained(kind, seed, rows=110):
    noise = np.random.default_rng(seed)
    table = WORLDS.sample(rows, random_state=seed).reset_index(drop=True)
    good = table.pay / 2 - table.debt / 2 - table.late + noise.normal(0.3, 1.2, rows) > 0
    return table, MODELS[kind]().fit(table, good.astype(int))


def loaded(text, **objects):
    return cfcheck.loads(text, objects=objects, trust=True, fallback=True)


def answer(spec, term, at):
    verdict = spec.ask(term, at)
    assert verdict, verdict
    return verdict.value


def score(model, rows):
    if isinstance(model, LGBMClassifier):
        return model.predict(rows, raw_score=True)
    if hasattr(model, "decision_function"):
        return model.decision_function(rows)
    chance = model.predict_proba(rows)[:, 1]
    if isinstance(model, RandomForestClassifier):
        return chance
    chance = chance.clip(1e-7, 1 - 1e-7)
    return np.log(chance / (1 - chance))


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("seed", range(2))
def test_factors_are_those_of_the_definition(kind, seed):
    table, model = trained(kind, seed)
    spec, good = loaded(LOADED, people=table, model=model), model.predict(table) == 1
    for row in np.flatnonzero(~good)[:4].tolist():

        def mixed(names, row=row):
            return table[good].assign(**{name: table[name][row] for name in table if name not in names})

        def gain(before, name):
            return round(score(model, mixed([*before, name])).mean() - score(model, mixed(before)).mean(), 6)

        left, expected = sorted(name for name in table if gain([], name) > 0), {}
        while len(expected) < 3 and left and gain(expected, best := max(left, key=lambda n: gain(expected, n))) > 0:
            expected[best] = gain(expected, best)
            left.remove(best)
        found = answer(spec, "factors(approved, limit: 3, sample: 200)", row)
        listed = {factor.name: factor.gain for factor in found.factors}
        assert list(listed)[: len(expected)] == list(expected)
        assert [listed[name] for name in expected] == pytest.approx(list(expected.values()), abs=1e-5)
        assert all(gain([], name) == 0 for name in listed.keys() - expected.keys())
        assert found.enough == Fraction(int(model.predict(mixed(listed)).sum()), int(good.sum()))


@pytest.mark.parametrize("size", [1, 5, 64, 70])
def test_means_are_those_of_the_trees(size):
    noise = np.random.default_rng(size)
    table = pd.DataFrame({"x": noise.normal(size=420), "y": noise.integers(5, size=420).astype(float)})
    table["kind"] = pd.Categorical(noise.choice(list("abcdef"), 420))
    good = (table.x + table.y / 3 + table.kind.isin(["b", "e"]) + noise.normal(size=420) > 1).astype(int)
    table.loc[::7, "x"], table.loc[::11, "kind"] = np.nan, np.nan
    model = LGBMClassifier(n_estimators=12, min_data_per_group=5, cat_smooth=1, n_jobs=1, verbose=-1)
    context = loaded(LOADED, people=table, model=model.fit(table, good)).context
    prediction = context.classifier("model")
    inputs = context.rows["people"].points.codes[: 6 * size, [term.index for term in prediction.inputs]]
    inputs[: 3 * size, 1] = 2
    assert (prediction.model.trees.subset >= 0).any()
    expected = prediction.model.raw(inputs).reshape(6, size, -1).mean(axis=1)
    assert Means(prediction.model)(inputs, size) == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["boosted", "forest"])
def test_the_order_of_columns_and_rows_changes_nothing(kind):
    table, model = trained(kind, 5, rows=300)
    spec = loaded(LOADED, people=table, model=model)
    other = loaded(LOADED, people=table.iloc[::-1, ::-1].reset_index(drop=True), model=model)
    terms = ["factors(approved, sample: 16)", "advice(approved, allowed: same(age))", "grounds(denied)"]
    terms += ["reason(denied)", "reason(denied, smallest: true)", "reason(denied, widen: true)"]
    for row, term in itertools.product(np.flatnonzero(model.predict(table) == 0)[:8].tolist(), terms):
        assert plain(answer(spec, term, row)) == plain(answer(other, term, len(table) - 1 - row)), term


CARD = """
feature income : 0..100 step 10
feature late30, late60, cards : 0..3
feature sex : {female, male}
define lateness = late30 + 2 * late60
define points = income - 10 * lateness + 5 * cards + (if sex = male then 4 else 0)
classifier card : {denied, approved} = if points >= 60 then approved else denied
world eve = {income: 40, late30: 3, late60: 3, cards: 3, sex: female}
world ideal = {income: 90, late30: 0, late60: 1, cards: 1, sex: male}
"""


def test_a_scorecard_gains_points_and_lists_nothing_favourable():
    found = answer(cfcheck.loads(CARD), "factors(approved, against: ideal, limit: 9)", "eve")
    gains = {"income": 50, "late60": 40, "late30": 30, "sex": 4}
    listed = [{"name": name, "features": [name], "gain": gain} for name, gain in gains.items()]
    assert plain(found) == {"factors": listed, "enough": 1}


def test_a_group_has_its_code_and_hides_no_protected_feature():
    spec = cfcheck.loads(
        CARD + 'factor arrears = {features: {lateness, sex}, code: "07", wording: "Late payments"}\n'
        "explainee regulator = {protected: {sex}}"
    )
    assert plain(answer(spec, "factors(approved, against: ideal, limit: 1)", "eve"))["factors"] == [
        {"name": "arrears", "features": ["late30", "late60"], "gain": 70, "code": "07", "wording": "Late payments"},
        {"name": "sex", "features": ["sex"], "gain": 4, "protected": True},
    ]
    assert all("sex" not in option.changes for option in answer(spec, "advice(approved)", "eve").options)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("factor a = {features: {late3}}", "not a feature"),
        ('factor a = {code: "1"}', "needs its `features`"),
        ("factor a = {features: late30} factor b = {features: lateness}", "already in the factor `a`"),
        ("factor a = {features: late30} factor a = {features: late60}", "already declared"),
        ("factor income = {features: late30}", "does not hold"),
        ("factor a = {features: late30, wording: 1 + 1}", "expected text"),
    ],
)
def test_bad_factors(declaration, message):
    with pytest.raises(cfcheck.InputError, match=message):
        cfcheck.loads(CARD + declaration)


def test_a_column_may_be_called_factor():
    spec = cfcheck.loads("feature factor, x : 0..3\nconstraint x <= factor\nfactor factor = {features: {factor, x}}")
    assert spec.ask("factor >= x").value


def test_each_failed_condition_of_a_rule_is_a_factor():
    spec = cfcheck.loads(
        "feature income, debt, age : 0..9\nworld w = {income: 0, debt: 9, age: 9}\n"
        "classifier ok = income > 0 and age > 2 and debt / income < 2 and debt < 5"
    )
    found = answer(spec, "factors(ok)", "w")
    assert ({factor.name for factor in found.factors}, found.enough) == ({"income", "debt"}, 1)


def test_factors_that_only_count_together_are_found():
    table = WORLDS[::7].reset_index(drop=True)
    tree = RandomForestClassifier(1, bootstrap=False, max_features=None).fit(table, (table.pay > 5) & (table.debt < 3))
    spec = loaded(
        'data people = "people" classifier ok = load("model") world w = {pay: 1, debt: 7, late: 0, age: 0}',
        people=table,
        model=tree,
    )
    found = answer(spec, "factors(ok)", "w")
    assert ([factor.name for factor in found.factors], found.enough) == (["debt", "pay"], 1)


ALLOWED = {
    "true": lambda w, own: w.pay >= 0,
    "only(pay)": lambda w, own: (w.debt == own.debt) & (w.late == own.late) & (w.age == own.age),
    "only(age)": lambda w, own: (w.debt == own.debt) & (w.late == own.late) & (w.pay == own.pay),
    "same(late) and pay <= old(pay) + 3": lambda w, own: (w.late == own.late) & (w.pay <= own.pay + 3),
    "age = old(age) + 1 and pay + debt <= 12": lambda w, own: (w.age == own.age + 1) & (w.pay + w.debt <= 12),
    "changes() <= 1": lambda w, own: (w != own).sum(axis=1) <= 1,
}


def hold_against_every_world(found, own, allowed, good, clear):
    assert bool(found.options) == (allowed & good).any()
    assert len({frozenset(option.changes) for option in found.options}) == len(found.options)
    for option in found.options:
        there = pd.Series({**own, **{name: int(value) for name, value in option.changes.items()}})
        here, further = (there == WORLDS).all(axis=1), allowed.copy()
        for name in WORLDS:
            compare = {"at least": np.greater_equal, "at most": np.less_equal}.get(option.directions.get(name))
            further &= (compare or np.equal)(WORLDS[name], there[name])
        assert (further & here).sum() == 1
        assert good[further].all()
        assert option.narrow != clear[here].all()
        assert option.isolated == ("exactly" in option.directions.values())
        assert not option.fragile or len(found.options) == 1


@pytest.mark.parametrize("kind", ["boosted", "forest", "linear", "opaque"])
@pytest.mark.parametrize("condition", ALLOWED)
def test_advice_holds_at_every_world_that_goes_further(kind, condition):
    table, model = trained(kind, len(condition))
    spec = loaded(FEATURES + LOADED, people=table, model=model)
    good, chances = model.predict(WORLDS) == 1, model.predict_proba(WORLDS)[:, 1]
    for row in np.flatnonzero(model.predict(table) == 0)[:4].tolist():
        found, own = answer(spec, f"advice(approved, allowed: {condition})", row), table.loc[row]
        assert found.margin > 0
        clear = good & (chances >= float(Fraction(1, 2) + found.margin))
        hold_against_every_world(found, own, ALLOWED[condition](WORLDS, own), good, clear)


@pytest.mark.parametrize("seed", range(20))
def test_advice_on_ragged_rules(seed):
    choose = random.Random(seed)

    def test():
        name = choose.choice(list(RANGES))
        return f"{name} {choose.choice(['<', '>', '==', '!='])} {choose.choice(RANGES[name])}"

    rule = " or ".join(f"({' and '.join(test() for _ in range(3))})" for _ in range(3))
    good = WORLDS.eval(rule).to_numpy()
    own, condition = WORLDS[~good].sample(1, random_state=seed).iloc[0], choose.choice(list(ALLOWED))
    world = ", ".join(f"{name}: {value}" for name, value in own.items())
    spec = cfcheck.loads(f"{FEATURES}classifier ok = {rule}\nworld w = {{{world}}}")
    found = answer(spec, f"advice(ok, allowed: {condition})", "w")
    hold_against_every_world(found, own, ALLOWED[condition](WORLDS, own), good, good)


def accounts():
    noise = np.random.default_rng(0)
    table = pd.DataFrame({"income": noise.integers(10_000, 90_000, 200), "accounts": noise.integers(1, 40, 200)})
    table["overdue"] = noise.integers(0, table.accounts + 1)
    table["months"] = np.where(noise.random(200) < 0.2, noise.choice([-7, -8], 200), noise.integers(0, 80, 200))
    table.loc[0], table.loc[1, "income"] = [31_234, 20, 12, -7], 50_000_000
    return table


def lending(rule, more=""):
    return loaded(f'data people = "people"\nclassifier ok = {rule}\n{more}', people=accounts())


def changes(spec, term="advice(ok)"):
    return [option.changes for option in answer(spec, term, 0).options]


def test_advice_is_round_and_one_outlier_does_not_make_it_cheap():
    spec = lending("income > 51234 or overdue < 11")
    assert changes(spec) == [{"overdue": 10}, {"income": 52_000}]
    assert changes(spec, "advice(ok, margin: 5000, allowed: only(income))") == [{"income": 57_000}]


def test_advice_keeps_off_codes_and_keeps_orders():
    spec = lending("months = -8 or accounts < 10")
    assert changes(spec) == [{"accounts": 9, "overdue": 9}]
    assert changes(spec, "advice(ok, relations: false)") == [{"accounts": 9}]
    assert {"months": -8} in changes(spec, "advice(ok, codes: false, allowed: only(months))")
    blocked = answer(spec, "advice(ok, allowed: same(overdue))", 0)
    assert not blocked.options
    assert set(blocked.obstacles) == {
        "same(overdue)",
        "overdue <= accounts",
        "months does not move to the code -8 or -7",
    }


def test_advice_leaves_a_special_value_for_an_ordinary_one():
    spec = lending("months = -8 or months < 6", "feature months : 0..80 special {-7, -8}")
    (option,) = answer(spec, "advice(ok, codes: false)", 0).options
    assert option.changes["months"] in range(6)
    assert option.directions == {"months": "at most"}


def test_a_way_that_only_exact_values_take_is_fragile():
    found = answer(lending("income in 40123..40127"), "advice(ok)", 0)
    assert [option.isolated for option in found.options] == [True]
    assert "FRAGILE" in str(found)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*range(60), -7, -7, -8, -9], (-9, -8, -7)),
        ([*range(14), 96, 98], (96, 98)),
        ([*range(0, 900, 7), -999, 99999], (-999, 99999)),
        ([*range(100)], ()),
        ([-2, -1, 0, 1, 2] * 9, ()),
        ([*range(-40, 60)], ()),
        ([*range(60), -0.5, -0.5], ()),
    ],
)
def test_likely_codes(values, codes):
    assert likely_codes(np.array(values, dtype=float)) == codes


@pytest.mark.parametrize(
    ("column", "distance"), [([*range(40), 10**6], Fraction(10, 36)), ([0] * 98 + [40, 10**6], Fraction(1, 4))]
)
def test_the_percentile_scale_ignores_an_outlier(column, distance):
    spec = loaded('data d = "d"\ncloseness c = l1(scale: percentile)', d=pd.DataFrame({"x": column}))
    assert answer(spec, "distance(x = 10)", 0) == distance


def test_json_from_the_command(cli, tmp_path):
    (tmp_path / "card.cf").write_text(CARD + "show at eve: advice(approved, allowed: only(late30, late60, income))")
    (result,) = json.loads(cli("check", tmp_path / "card.cf", "--format", "json").output)["results"]
    first = result["value"]["options"][0]
    assert first.keys() == {"changes", "distance", "directions", "fragile"}
    assert not first["fragile"]


def test_explain_leads_with_both(cli, tmp_path):
    (tmp_path / "card.cf").write_text(CARD + 'factor arrears = {features: lateness, code: "07", wording: "Late"}')
    arguments = ["explain", tmp_path / "card.cf", "--at", "eve", "--allowed", "only(late30, late60, income)"]
    (full,), (brief,) = (
        csv.DictReader(io.StringIO(cli(*arguments, "--format", "csv", *more).stdout)) for more in ([], ["--brief"])
    )
    assert brief.items() < full.items()
    assert (brief["factor_1"], brief["advice_1"][:15]) == ("07: Late", "income at least")
    assert full["reason_1"] and full["recourse"]


def test_what_lint_and_init_suggest_can_be_declared(cli, tmp_path):
    table = accounts()
    table.to_csv(tmp_path / "people.csv", index=False)
    (spec := tmp_path / "s.cf").write_text('data people = "people.csv"\n')
    done = cli("lint", spec)
    declarations = re.findall("write: (.*)", done.output)
    assert done.exit_code == 0
    assert declarations == ["feature months : 0..79 special {-8, -7}", "constraint overdue <= accounts"]
    spec.write_text(spec.read_text() + "\n".join(declarations))
    assert cli("lint", spec).output == ""
    assert cfcheck.load(spec).ask("overdue <= accounts").value

    joblib.dump(MODELS["forest"]().fit(table, table.overdue < 5), tmp_path / "m.joblib")
    assert (
        cli("init", tmp_path / "m.joblib", tmp_path / "people.csv", "--trust", "-o", tmp_path / "m.cf").exit_code == 0
    )
    starter = (tmp_path / "m.cf").read_text()
    assert all(f"#   {line}\n" in starter for line in declarations) and "l1(scale: percentile)" in starter


def test_what_is_allowed_may_guard_a_division():
    spec = cfcheck.loads("feature months : 0..60\nworld w = {months: 48}\nclassifier ok = 1200 / months > 50")
    (option,) = answer(spec, "advice(ok, allowed: months > 0)", "w").options
    assert (option.changes, option.directions) == ({"months": 23}, {"months": "at most"})


def test_a_three_class_model_and_a_regressor():
    table, _ = trained("linear", 0)
    points = table.pay - table.debt
    for model, goal, meets in [
        (LogisticRegression().fit(table, np.digitize(points, [0, 4])), "model = 2", lambda said: said == 2),
        (LinearRegression().fit(table, points), "model > 3.5", lambda said: said > 3.5),
    ]:
        text = 'data people = "people" classifier model = load("model") world w = {pay: 0, debt: 7, late: 0, age: 0}'
        spec, good = loaded(FEATURES + text, people=table, model=model), meets(model.predict(WORLDS))
        assert [factor.name for factor in answer(spec, f"factors({goal})", "w").factors][:2] == ["pay", "debt"]
        own, found = (
            pd.Series({"pay": 0, "debt": 7, "late": 0, "age": 0}),
            answer(spec, f"advice({goal}, margin: 0)", "w"),
        )
        hold_against_every_world(found, own, WORLDS.pay >= 0, good, good)


def test_a_letter_never_absorbs_the_time_limit_of_its_query():
    table, model = trained("linear", 0)

    class Slow:
        classes_, feature_names_in_, pause = model.classes_, model.feature_names_in_, 0

        def predict(self, rows):
            time.sleep(self.pause)
            return model.predict(rows)

    spec = loaded(LOADED, people=table, model=(slow := Slow()))
    spec.ask("explanation(model, brief: true)", 0)
    slow.pause = 0.05
    assert spec.ask("explanation(model, brief: true)", 0, timeout=0.12).status == "unknown"
