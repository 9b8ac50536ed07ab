"""The transport back end through the language, against a row-by-row linear program."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import cfcheck
from cfcheck.closeness.transport import closeness

PEOPLE = pd.DataFrame(
    [
        ("a", 1, "north", 1),
        ("a", 2, "south", 0),
        ("b", 3, "north", 0),
        ("b", 4, "south", 1),
        ("c", 5, "north", 1),
        ("c", 6, "north", 0),
        ("c", 7, "south", 0),
        ("c", 8, "south", 1),
    ],
    columns=["race", "x", "region", "label"],
)


def spec(options="", rows=PEOPLE, data="except {label}", more=""):
    text = f'data people = "people.csv" {data}\ncloseness typical = transport(people{options})\n{more}'
    return cfcheck.loads(text, objects={"people.csv": rows})


def reached(loaded, antecedent, at):
    """The chance of each value of x among the counterparts."""
    chances = {x: loaded.ask(f"P({antecedent} □→ x = {x})", at).value for x in range(1, 9)}
    return {x: chance for x, chance in chances.items() if chance}


def evenly(*values):
    return {value: Fraction(1, len(values)) for value in values}


BY_X = ", cost: l2(weights: {race: 0, region: 0})"


@pytest.mark.parametrize(
    ("antecedent", "row", "expected"),
    [
        ("race = c", 0, evenly(5, 6)),
        ("race = c", 2, evenly(5, 6)),
        ("race != a and race != b", 2, evenly(5, 6)),
        ("race = c and (x > 3 or x <= 3)", 2, evenly(5, 6)),
        ("race = c and x > 4", 2, evenly(7)),
        ("race = c and same(region)", 1, evenly(7, 8)),
        ("race = c and region = old(region)", 1, evenly(7, 8)),
        ("race != old(race)", 0, evenly(3, 4, 5)),
        ("race in {b, c}", 1, evenly(6, 7, 8)),
        ("x > old(x) + 5", 0, evenly(7, 8)),
        ("x >= 8", 0, evenly(8)),
        ("tall", 1, evenly(6)),
        ("label = 1", 1, evenly(1)),
        ("race = a", 0, evenly(1)),
    ],
)
def test_the_source_follows_from_the_antecedent(antecedent, row, expected):
    assert reached(spec(BY_X, more="classifier tall = x > 4"), antecedent, row) == expected


def test_one_assignment_is_recognised_in_a_domain_too_large_to_list():
    rows = PEOPLE.assign(big=[0, 0, 5, 5, 10**6, 10**6, 10**6, 10**6])
    loaded = spec(", cost: l2(weights: {race: 0, region: 0, big: 0})", rows)
    assert reached(loaded, "big = 1000000", 2) == reached(loaded, "big > 999999", 2) == evenly(5, 6)
    assert reached(loaded, "big > 999990", 2) == evenly(7)


def test_an_explicit_source():
    loaded = spec(BY_X + ", from: race != c")
    assert reached(loaded, "race = c", 2) == evenly(7)
    assert reached(loaded, "race = c and same(region)", 2) == evenly(6)
    with pytest.raises(cfcheck.InputError, match="starts from"):
        loaded.ask("race = a □→ true", 4)


@pytest.mark.parametrize(
    ("formula", "at", "message"),
    [
        ("race = c and x = 1 □→ false", 0, "no member of the population satisfies"),
        ("race = c and x = 5 □→ true", "people[0] with {x: 3}", "no member of the population starts"),
        ("(race = b □→ x = 3) □→ true", 0, "cannot hold an arrow"),
        ("distance(race = c)", 0, "needs a distance"),
    ],
)
def test_what_cannot_be_transported_is_an_error(formula, at, message):
    with pytest.raises(cfcheck.InputError, match=message):
        spec().ask(formula, at)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("transport()", "needs a population"),
        ("transport(peple)", "did you mean `people`"),
        ("transport(people, cost: 3)", "expected a norm"),
        ("transport(people, cost: typical)", "expected a norm"),
        ("transport(people, form: true)", "did you mean `from`"),
        ("transport(people, from: P(x = 1) > 0)", "cannot hold"),
    ],
)
def test_bad_declarations(declaration, message):
    with pytest.raises(cfcheck.InputError, match=message):
        spec(more=f"closeness other = {declaration}")


def test_uniform_weights_are_not_assumed_beside_data():
    with pytest.raises(cfcheck.InputError, match="measure"):
        spec(more="closeness other = transport(all)").ask("race = c □→ true", 0, using="other")


def test_a_world_outside_the_sample_borrows_and_says_so():
    rows = pd.DataFrame({"sex": list("fffmmmm"), "x": [1, 3, 3, 5, 6, 7, 8]})
    loaded = spec(rows=rows, data="")
    assert not loaded.ask("sex = m □→ x >= 5", 0).notes
    between = loaded.ask("P(sex = m □→ x = 5)", {"sex": "f", "x": 2})
    assert between.value == Fraction(1, 4)
    assert "borrowed" in between.notes[0]
    assert reached(loaded, "sex = m", {"sex": "f", "x": 8}) == reached(loaded, "sex = m", 1)


def test_a_partly_known_world_is_the_group_of_its_completions():
    loaded = spec(BY_X, more="measure uniform\ngroup someone = all where race = a and x <= 2")
    assert loaded.ask("race = c □→ x >= 5", "someone")
    assert not loaded.ask("race = c □→ x >= 7", "someone")
    assert loaded.ask("P(race = c □→ x >= 7)", "someone").value == Fraction(1, 2)


def test_completions_too_many_to_list_are_decided_where_the_target_agrees():
    loaded = spec(rows=PEOPLE.assign(big=[0] * 7 + [10**6], bigger=[10**6] + [0] * 7))
    assert loaded.ask("race = c □→ x >= 5", "all where race != c").status == "pass"
    assert loaded.ask("race = c □→ x < 5", "all where race != c").status == "fail"
    assert loaded.ask("race = c □→ x >= 5").status == "fail"


def test_counterparts_are_rows_whose_other_columns_can_be_read():
    rows = pd.DataFrame({"sex": list("ffmmm"), "x": [1, 2, 3, 3, 3], "label": [0, 0, 0, 1, 1]})
    loaded = spec(rows=rows)
    assert loaded.ask("P(sex = m □→ x = 3)", 0).value == 1
    assert loaded.ask("P(sex = m □→ label = 1)", 0).value == Fraction(2, 3)
    hidden = spec(rows=rows.assign(x=[1, 2, 1, 3, 3]), data="except {sex, label}")
    assert hidden.ask("P(sex = m □→ x = 3)", 0).value == Fraction(1, 3)


def test_a_declared_measure_and_a_metric():
    loaded = cfcheck.loads("""
        feature rich : bool
        feature x : 0..2
        measure by if rich then x + 1 else 3 - x
        closeness typical = transport(all)
        closeness crossed = transport(all, cost: metric(abs(x + old(x) - 2)))
    """)
    poorest = {"rich": False, "x": 0}
    assert loaded.ask("P(rich □→ x = 1)", poorest).value == Fraction(2, 3)
    assert loaded.ask("rich □→ x = 2", poorest, using="crossed")


def test_each_plan_is_solved_once_for_both_directions(monkeypatch):
    solved = []
    solve = closeness.optimal_plan
    monkeypatch.setattr(closeness, "optimal_plan", lambda *problem: solved.append(1) or solve(*problem))
    loaded = spec()
    loaded.ask("P(region = north □→ x > 2), P(region = south □→ x > 2)", "people")
    loaded.ask("region != old(region) □→ label = 1", "people")
    assert len(solved) == 1


@pytest.mark.parametrize("seed", range(20))
def test_chances_and_their_ranges_agree_with_a_linear_program_on_the_rows(seed):
    random = np.random.default_rng(seed)
    n, m = random.integers(3, 7, 2)
    x, y, weight = random.integers(0, 3, n + m), random.integers(0, 2, n + m), random.integers(1, 4, n + m)
    x[-2:], y[-2:] = (0, 2), (0, 1)
    rows = pd.DataFrame({"s": [False] * n + [True] * m, "x": x, "y": np.array(["p", "q"])[y], "w": weight})
    variance = np.average((x - np.average(x, weights=weight)) ** 2, weights=weight)
    gaps, changed = np.abs(x[:n, None] - x[n:]), y[:n, None] != y[n:]
    option, costs = [
        ("", gaps**2 / variance + changed),
        (", cost: l1()", gaps / 2 + changed),
        (", cost: l0(weights: {x: 0})", 1.0 * changed),
        (", cost: l2(weights: {y: 0})", gaps**2.0),
    ][seed % 4]
    loaded = spec(option, rows, "weight w")

    margins = np.vstack([np.kron(np.eye(n), np.ones(m)), np.kron(np.ones(n), np.eye(m))])
    supply, demand = weight[:n] / weight[:n].sum(), weight[n:] / weight[n:].sum()
    best = linprog(costs.ravel(), A_eq=margins, b_eq=np.r_[supply, demand]).fun

    def most(gains):
        optimal = {"A_eq": np.vstack([margins, costs.ravel()]), "b_eq": np.r_[supply, demand, best]}
        return -linprog(-1.0 * gains.ravel(), **optimal).fun

    face = np.array([most(arc) > 1e-7 for arc in np.eye(n * m)]).reshape(n, m)
    even = 1.0 * face
    for _ in range(2000):
        even *= demand / even.sum(axis=0)
        even *= (supply / even.sum(axis=1))[:, None]

    event = (x[n:] > x[:n, None]) | (y[n:] == 1) & (x[:n, None] == 1)
    formula = "s □→ x > old(x) or y = q and old(x) = 1"
    table = loaded.ask(f"P({formula}), {formula}", "people where not s", each=True).value.values
    assert [float(line[0]) for line in table] == pytest.approx((even * event).sum(axis=1) / supply, abs=1e-9)
    assert [line[1] for line in table] == (event | ~face).all(axis=1).tolist()
    found = loaded.ask(f"chance_range({formula})", "people where not s").value
    expected = -most(-1 * event), (even * event).sum(), most(event)
    assert tuple(map(float, (found.least, found.chance, found.greatest))) == pytest.approx(expected, abs=1e-7)


def test_shuffling_duplicating_and_weighting_rows_changes_no_answer():
    random = np.random.default_rng(0)
    columns = {"age": (18, 30), "priors": (0, 5), "degree": (0, 2), "male": (0, 2)}
    rows = pd.DataFrame({name: random.integers(*bounds, 700) for name, bounds in columns.items()})
    rows["priors"] += rows["male"] * random.integers(0, 2, 700)

    def answers(table, data=""):
        loaded = spec(rows=table, data=data, more="classifier risky = priors * 3 > age - 15")
        each = loaded.ask("age, priors, degree, P(male = 1 □→ risky)", "people where male = 0", each=True).value
        audit = loaded.ask("disparity(risky, male = 0, male = 1)", "people").value
        return set(each.values), str(audit), audit.svg()

    expected = answers(rows)
    assert any(isinstance(line[-1], float) and 0 < line[-1] < 1 for line in expected[0])
    assert answers(rows.sample(frac=1, random_state=1)) == expected
    assert answers(pd.concat([rows, rows[::-1], rows])) == expected
    assert answers(rows.value_counts().reset_index(), "weight count") == expected
