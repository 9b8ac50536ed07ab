"""SCMs by example: residuals, antecedents, errors, and models too large to list."""

from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.tree import DecisionTreeClassifier

import cfcheck
from cfcheck.cli import main
from cfcheck.report.json import plain
from cfcheck.runtime import limits

SCHOOL = """
feature hours : 0..10  feature grade : 0..20  feature tutor : bool
closeness c = scm { grade := hours / 2 + (if tutor then 4 else 0) + residual }
world ann = {hours: 4, grade: 17, tutor: false}
"""
DICE = """
feature x : 0..9  feature y : 0..12  feature z : {1, 2, 5}
closeness c = scm { noise n ~ uniform(0..3)  y := x + n }
world w = {x: 2, y: 3, z: 1}
"""


def scm(lines, declarations="feature a, b : bool  feature x, y : 0..5"):
    return cfcheck.loads(f"{declarations}\ncloseness c = scm {{\n{lines}\n}}")


def chain(size):
    """Each link copies the one before it, or with chance 1/10 is true anyway."""
    links = "\n".join(f"noise u{i} ~ bernoulli(0.1)  x{i} := x{i - 1} or u{i}" for i in range(1, size))
    return scm(
        f"noise u0 ~ bernoulli(0.5)  x0 := u0\n{links}", f"feature {', '.join(f'x{i}' for i in range(size))} : bool"
    )


@pytest.mark.parametrize(
    "formula",
    [
        "hours = 6 □→ grade = 18",
        "hours = 5 □→ grade = 18",  # halves round up
        "hours = 3 □→ grade = 17",
        "tutor □→ grade = 20",
        "tutor □→ (not tutor □→ grade = 17)",  # clamping loses nothing of the residual
        "hours = 5 □→ (hours = 4 □→ grade = 17)",  # nor does rounding
        "grade = 3 □→ (tutor □→ grade = 3)",
        "hours > old(hours) □→ grade >= 18",
        "hours = old(hours) + 7 □→ false",
    ],
)
def test_each_world_keeps_its_residual(formula):
    assert cfcheck.loads(SCHOOL).ask(formula, "ann")


def test_the_verdict_counts_clamped_values():
    verdict = cfcheck.loads(SCHOOL).ask("tutor □→ grade >= old(grade)", "all where hours = 0")
    assert verdict
    assert verdict.notes == ("counterfactual values of `grade` that were clamped to its domain: 4",)


def test_a_proof_over_all_worlds_needs_no_list():
    spec = scm("y := 2 * x + residual  z := y - x + residual", "feature x, y, z : 0..1000000")
    assert spec.ask("x = old(x) + 1 □→ y >= old(y)")
    verdict = spec.ask("x = old(x) + 1 □→ z >= old(z)")
    assert verdict.status == "fail"
    assert verdict.witness.world["y"] == 10**6


def people():
    dice = np.random.default_rng(0)
    table = pd.DataFrame({"team": dice.choice(["a", "b", "c"], 400), "age": dice.integers(20, 60, 400)})
    table["grade"] = (table.team.map({"a": 0, "b": 1.3, "c": -2}) + dice.normal(10, 2, 400)).round(1)
    table["pay"] = (3 * table.grade + table.age / 3 + 5 * (table.team == "b") + dice.normal(0, 3, 400)).round(2)
    return table


FITTED = 'data people = "people"  closeness c = scm { pay := fit(grade, age, team)  grade := fit(team) }'


def test_fit_is_least_squares_and_a_model_reads_its_results():
    table = people()
    model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(table[["grade", "pay"]], table.pay > 45)
    spec = cfcheck.loads(f'{FITTED} classifier rich : {{no, yes}} = load("m")', objects={"people": table, "m": model})
    moved = table.assign(team=pd.Categorical(["b"] * 400, ["a", "b", "c"]))
    for name, causes, unit in [("grade", ["team"], 10), ("pay", ["grade", "age", "team"], 100)]:
        before, after = (pd.get_dummies(t[causes], dtype=float).to_numpy() for t in (table, moved))
        shifted = table[name] + (after - before) @ np.linalg.lstsq(before, table[name], rcond=None)[0]
        moved[name] = (np.floor(shifted * unit + 0.5) / unit).clip(table[name].min(), table[name].max())
    for name in ("grade", "pay"):
        assert spec.ask(f"team = b □→ mean({name}) = {sum(Fraction(str(v)) for v in moved[name]) / 400}", "people")
    assert spec.ask("P(team = b □→ yes)", "people").value * 400 == model.predict(moved[["grade", "pay"]]).sum()


def test_fitted_halves_are_settled_exactly():
    table = pd.DataFrame({"x": [0, 3, 6] * 100, "y": [0, 1, 2] * 100})
    spec = cfcheck.loads(
        'feature x : 0..9 step 0.5  data d = "d"  closeness c = scm { y := fit(x) }', objects={"d": table}
    )
    assert spec.ask("x = old(x) + 1.5 □→ y = min(old(y) + 1, 2)", "d")
    assert spec.ask("x = old(x) - 1.5 □→ y = old(y)", "d")


def test_an_empty_cell_spreads_only_if_its_feature_changes():
    table = people().astype({"age": float})
    table.loc[0, "age"] = table.loc[1, "grade"] = np.nan
    table.loc[[0, 1], "team"] = "c"
    spec = cfcheck.loads(FITTED, objects={"people": table})
    assert spec.ask("team = b □→ pay > old(pay) and age = missing", 0)
    assert spec.ask("age = 30 □→ pay = missing", 0)
    assert spec.ask("team = b □→ grade = missing and pay > old(pay)", 1)


@pytest.mark.parametrize("equation", ["9 - a - b", "9 - (a + b)", "9 + (0 - a - b)"])
def test_so_it_does_however_a_sum_is_bracketed(equation):
    spec = cfcheck.loads(f"feature a, b, y : 0..9  closeness c = scm {{ y := {equation} + residual }}")
    assert spec.ask("b = 3 □→ y = 3", {"a": None, "b": 1, "y": 5})


@pytest.mark.parametrize(
    "formula",
    [
        "x > 7 □→ y >= 9",
        "(x in 3..4 ◇→ y = 4) and (x in 3..4 ◇→ y = 5)",
        "x + y = 20 □→ x >= 8 and y >= 11",
        "z != 1 □→ z in {2, 5}",
        "P(x + 1 = 5 □→ y = 5) = 1",
        "x = 1 and x = 2 □→ false",
        "y = 3 □→ (x = 9 □→ y = 3)",  # an antecedent that is true already still intervenes
        "only(x) and x = 9 □→ y = 3",
        "x = missing □→ y = missing",
        "x = 5 □→ ((y = 9 □→ x = 5) and (y = 9 □→ x = 5 using c))",
    ],
)
def test_antecedents(formula):
    assert cfcheck.loads(DICE).ask(formula, "w")


def test_a_group_of_counterparts_remembers_its_noise_and_interventions():
    spec = cfcheck.loads(f"{DICE} group g = counterparts(w, x = 4)  group h = counterparts(w, y = 0)")
    assert spec.ask("y = 5 and (x = 7 □→ y = 8)", "g")
    assert spec.ask("x = 7 □→ y = 0", "h")


def test_joint_draws_may_ask_for_membership():
    spec = cfcheck.loads(
        """feature a, b : bool  group g = all where b
        closeness c = scm { noise u ~ bernoulli(0.5)  noise v ~ uniform(1..10)
          a := u  b := v <= (if a then 7 else 2) }"""
    )
    assert spec.ask("P((a □→ g) and (not a □→ not g)) = 0.5")


def test_an_inner_arrow_without_interventions_is_reported():
    assert cfcheck.loads(DICE).ask("x = 9 □→ (x > old(x) □→ y = 0)", "w").vacuous == 1


def test_a_noise_may_be_too_wide_to_list():
    spec = scm(
        "noise u ~ uniform(1..1e11)  a := u <= 3e10  b := u <= (if a then 1e10 else 6e10)", "feature a, b : bool"
    )
    assert spec.ask("P(not a □→ b) = 0.6 and P(a □→ b | b) = 1/4")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a := b  b := x > 1  x := if a then 1 else 0", "cycle: `a` → `x` → `b` → `a`"),
        ("x := x", "cycle: `x` → `x`"),
        ("noise u ~ {1: 0.5, 2: 0.4}", "`u` sum to 0.9, not to 1"),
        ("noise u ~ {1: 1.5, 2: -0.5}", "between 0 and 1"),
        ("noise u ~ {1: 0.5, 1.0: 0.5}", "listed twice"),
        ("noise u ~ poisson(1)", "unknown distribution"),
        ("noise u ~ bernoulli()", "one argument"),
        ("noise u ~ uniform(3)", "expected a range"),
        ("noise a ~ bernoulli(0.5)", "already declared"),
        ("a := b  a := true", "two equations"),
        ("q := a", "`q` is not a feature"),
        ("a := (b □→ b)", "cannot hold arrows"),
        ("x := 2 * residual", "must be added"),
        ("x := y - residual", "must be added"),
        ("a := x + residual", "only a number has a residual"),
        ("noise u ~ uniform(0..1)  x := u + residual", "cannot also read a noise"),
        ("x := fit(y)", "needs data"),
        ("x := 1 + fit(y)", "whole right-hand side"),
    ],
)
def test_bad_declarations(lines, message):
    with pytest.raises(cfcheck.InputError, match=message) as error:
        scm(lines)
    assert error.value.diagnostics[0].place.line == 3


@pytest.mark.parametrize(
    ("lines", "formula", "message"),
    [
        ("y := 2 * x", "x = 3 □→ a", r"`y` gives 6 at \{x: 3\}, outside its domain 0..5"),
        ("noise u ~ uniform(0..1)  y := 2 * x + u", "P(x = 3 □→ a)", "`y` gives [67] at"),
        ("y := 1 + 1 / x", "x = 2 □→ a", "gives 1.5"),
        ("y := 2 / x", "x = 0 □→ a", "division by zero"),
        ("noise u ~ bernoulli(0.5)  b := u", "x = 0 □→ y / x > 0", "division by zero"),
        ("y := x", "x = 3 □→ a", r"cannot occur under `c`: \{x: 1, y: 2\} breaks the equation of `y`"),
        ("noise u ~ bernoulli(0.5)  a := u  b := not u", "x = 3 □→ a", "no noise lets the equations of `a`, `b`"),
        ("noise u ~ bernoulli(1)  a := u", "x = 3 □→ a", "cannot occur"),
        ("b := x > 4", "x = 5 □→ a", "breaks the constraint `not b or a`|breaks the constraint `b -> a`"),
        ("y := 2", "P(x > 3 □→ a)", "exactly one intervention"),
        ("noise u ~ bernoulli(0.5)  b := u", "P(a or b □→ a)", "exactly one intervention"),
        ("y := 2", "big □→ a", "`size` is a classifier"),
        ("y := 2", "(a □→ b) □→ a", "cannot hold an arrow"),
        ("y := 2", "cause(x > 0, y = 2)", "gives values to features"),
        ("y := 2", "posterior(a)", "noises must determine every feature"),
    ],
)
def test_bad_queries(lines, formula, message):
    declared = "feature a, b : bool  feature x, y : 0..5  constraint b -> a"
    spec = scm(lines, f"{declared}  classifier size : {{big, small}} = if x > 2 then big else small")
    with pytest.raises(cfcheck.InputError, match=message):
        spec.ask(formula, {"a": False, "b": False, "x": 1, "y": 2})


def test_a_guard_keeps_a_fault_away():
    spec = scm("noise u ~ uniform(0..1)  y := 2 * x + u")
    assert spec.ask("P(a -> (x = 3 □→ a)) = 1", {"a": False, "b": False, "x": 1, "y": 2})
    assert spec.ask("x = 0 □→ x = 0 or y / x > 0", {"a": False, "b": False, "x": 1, "y": 2})


def test_generated_worlds_must_lie_in_their_domains():
    with pytest.raises(cfcheck.InputError, match="`y` gives 6"):
        scm("noise u ~ uniform(0..3)  x := u  y := 2 * x", "feature x, y : 0..5").ask("P(y = 2)")


def test_dependent_columns_cannot_be_fitted():
    table = people().assign(months=lambda t: t.age * 12)
    with pytest.raises(cfcheck.InputError, match="do not determine the effect of `months`"):
        cfcheck.loads('data d = "d"  closeness c = scm { pay := fit(age, months) }', objects={"d": table})


def test_a_long_chain_is_exact_without_listing_its_noise():
    spec = chain(120)
    assert spec.ask("P(not x0 □→ x119)").value == pytest.approx(1 - 0.9**119, rel=1e-12)
    assert spec.ask(f"P(not x40 □→ not x119) = {Fraction(9, 10) ** 79}".replace("/", " / "))
    assert spec.ask("x0 □→ x119")
    assert spec.ask("x119 -> (x60 □→ (x30 □→ x119))")
    everyone = {f"x{i}": True for i in range(120)}
    refuted = spec.ask("not x0 □→ x119", everyone)
    assert refuted.witness.counterparts == (dict.fromkeys(everyone, False),)


def test_past_the_memory_limit_the_verdict_is_unknown(monkeypatch):
    monkeypatch.setattr(limits, "WORKING_BYTES", 2**16)
    pairs = [(i, j) for i in range(24) for j in range(i)]
    lines = [f"noise u{i} ~ bernoulli(0.5)" for i in range(24)] + [f"x{i}_{j} := u{i} or u{j}" for i, j in pairs]
    names = [f"x{i}_{j}" for i, j in pairs]
    spec = scm("\n".join(lines), f"feature {', '.join(names)} : bool")
    verdict = spec.ask("P(x1_0 □→ x2_0)", dict.fromkeys(names, True) | {"x1_0": False})
    assert verdict.value == 1  # nothing that is read depends on the intervention
    verdict = spec.ask(f"P({' and '.join(names)})")
    assert verdict.status == "unknown"
    assert "memory limit" in verdict.reason or "too long" in verdict.reason


def test_an_empty_cell_is_not_seen_by_posterior():
    table = pd.DataFrame({"a": [True, None, False, None], "b": [None, True, None, None]})
    text = """feature a, b : bool  data d = "d"
    closeness c = scm { noise u ~ bernoulli(0.5)  noise v ~ bernoulli(0.2)  a := u  b := a or v }"""
    spec = cfcheck.loads(text, objects={"d": table})
    found = spec.ask("posterior(b and (not a □→ not b))", "each d").value.values
    assert [value for (value,) in found] == [Fraction(4, 5), Fraction(2, 3), 0, Fraction(2, 5)]
    with pytest.raises(cfcheck.InputError, match="no world with"):
        spec.ask("posterior(a)", {"a": True, "b": False})
    with pytest.raises(cfcheck.InputError, match="row 1 of `d` cannot occur"):
        spec.ask("a □→ b", "d")


def test_a_cause_comes_with_its_witness():
    found = cfcheck.load("specs/causal/preemption.cf").ask("why_cause(suzy_throws, shatters)", "both").value
    witness = {"changes": {"suzy_throws": False}, "held": {"billy_hits": False}}
    assert plain(found) == {"cause": True, "failed": None, "witnesses": [witness]}


def test_the_picture_shows_both_values_and_keeps_names_as_text(tmp_path):
    spec, picture = tmp_path / "spec.cf", tmp_path / "graph.svg"
    spec.write_text(
        """feature `<a>&`, b : bool  world w = {`<a>&`: true, b: true}
        closeness c = scm { noise u ~ bernoulli(0.25)  b := `<a>&` or u }"""
    )
    done = CliRunner().invoke(main, ["graph", str(spec), "not `<a>&`", "--at", "w", "--svg", str(picture)])
    assert done.exit_code == 0, done.output
    texts = [element.text for element in ElementTree.parse(picture).iter("{http://www.w3.org/2000/svg}text")]
    assert texts[1:8] == ["<a>&", "true", "false", "b", "true", "false (75%)", "true (25%)"]


def test_noise_is_spelled_out_in_a_proof_over_all_worlds():
    lines = "noise u ~ bernoulli(0.5)  a := (x > 500000) <-> u"
    spec = scm(lines, "feature a : bool  feature x : 0..1000000")
    assert spec.ask("x = 0 □→ (a <-> (old(a) <-> old(x) <= 500000))")
    assert spec.ask("x = old(x) + 1 □→ a = old(a)").witness.world["x"] == 500000


def test_a_share_lists_only_the_features_that_bear_on_it():
    links = "\n".join(f"noise u{i} ~ bernoulli(0.1)  x{i} := x{i - 1} <-> u{i}" for i in range(1, 60))
    names = ", ".join(f"x{i}" for i in range(60))
    spec = scm(f"noise u0 ~ bernoulli(0.5)  x0 := u0\n{links}", f"feature {names} : bool")
    assert spec.ask("share(x0 □→ x2) = 0.82")
    falsifier = spec.ask("x0 □→ x2").witness.world
    assert falsifier["x0"] != falsifier["x2"]


def test_residuals_and_noise_mix():
    lines = "noise u ~ uniform(0..2)  x := if a then 3 + u else min(u, 1)  y := x + residual"
    verdict = scm(lines).ask("P(a □→ y = 5)", {"a": False, "b": False, "x": 1, "y": 2})
    assert verdict.value == 1
    assert verdict.notes == ("counterfactual values of `y` that were clamped to its domain: 1",)
    assert scm(lines).ask("P(a □→ y = 3) = 1/2", {"a": False, "b": False, "x": 1, "y": 0})
