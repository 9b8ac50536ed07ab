"""The corners of the language, each with its right answer or its error."""

import math
from fractions import Fraction

import pytest

import cfcheck
from cfcheck.formula.terms import Trait
from cfcheck.runtime import clock
from cfcheck.search.grid import GridSearch
from cfcheck.search.protocol import Bracket

BASE = """
feature income : 0..200 step 10
feature sex : {female, male}
feature grade : ordered {low, mid, high}
feature fraud : bool
classifier decision : {denied, approved} = if income >= 100 and not fraud then approved else denied
world eve = {income: 50, sex: female, grade: low, fraud: false}
"""
PEOPLE = "age,height,city,member,id,w\n30,1.75,Oslo,TRUE,1,1\n45,1.6,New York,false,2,3\n,1.82,Oslo,true,3,0\n"


def only(text, **options):
    (verdict,) = cfcheck.loads(BASE + text, **options).check()
    return verdict


def load_error(text, **options):
    with pytest.raises(cfcheck.InputError) as raised:
        cfcheck.loads(text, **options)
    return str(raised.value)


@pytest.fixture
def people(tmp_path):
    (tmp_path / "people.csv").write_text(PEOPLE)
    return lambda more="": cfcheck.loads(f'data people = "people.csv" except {{id}} weight w\n{more}', folder=tmp_path)


@pytest.mark.parametrize(
    ("term", "value"),
    [
        ("0.1 + 0.2 = 0.3", True),
        ("70% + 1e2 + 1_000", Fraction(11007, 10)),
        ("1 - 2 - 3 + 4 * 5 / 2", 6),
        ("-7 mod 3, mod(7, -3), round(2.5), round(-2.5), abs(-1), min(3, 1, 2)", (2, -2, 3, -2, 1, 1)),
        ("false -> false -> false", True),
        ("¬fraud ∧ (⊥ ∨ ⊤) ↔ ~fraud && !false", True),
        ("income ∈ 40..60 and sex in {female} and income in 0..100 step 25", True),
        ('grade < mid and female = sex and sex = "female" and rank(grade) = 0', True),
        ('if fraud then "a" else "b"', "b"),
        ("income = 100 ☐→ approved", True),
        ("⟨1⟩ denied and <1/2> denied and [0] approved", True),
        ("distance(approved and same(income))", math.inf),
        ("distance(approved, within: 0.2)", math.inf),
        ("count(nearest(grade != low or sex = male))", 1),
        ("whenever(only(income), denied)", False),
        ("income = 100 □→ (fraud □→ old(old(income)) = 50 and old(income) = 100)", True),
        ("income = 100 □→ mean(income - old(income)) = 50", True),
        ("income != 50 and 1 / (income - 50) > 0", False),
    ],
)
def test_values(term, value):
    assert only(f"show at eve: {term}").value == value


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("check: incme > 5", "did you mean `income`?"),
        ("check: sex = femal", "did you mean `female`?"),
        ("check: income = 55", "55 is not a value of `income`"),
        ("check: income in {50, 210}", "210 is not a value"),
        ("check: income", "expected a formula"),
        ("check: male", "write `sex = male`"),
        ("check: sex < male", "ordered"),
        ("check: fraud □→ denied and fraud □→ denied", "add brackets"),
        ("check: 1 < income < 3", "do not chain"),
        ("check: old(income) > 0", "no world to compare with"),
        ("check: P(fraud) > 0 □→ fraud", "cannot hold a probability"),
        ("check: P(fraud ◇→ denied) > 0", "not allowed inside P"),
        ("check: P([0.5] fraud) > 0", "not allowed inside P"),
        ("check: [70] fraud", "between 0 and 1"),
        ("check: abs(income | fraud) > 0", "write `or`"),
        ("check: 1 / income > 0", "division by zero"),
        ("check at all where false: fraud", "empty"),
        ("check: P(fraud | false) = 0", "weight 0"),
        ("check at eve: income > 200 □→ [0.5] fraud", "no counterpart"),
        ("check at eve: P((fraud or sex = male □→ fraud) and (fraud or grade = high □→ fraud)) > 0", "share"),
        ("check at eva: fraud", "did you mean `eve`?"),
        ("show: income", "at each"),
        ("show at eve: nearst(approved)", "did you mean `nearest`?"),
        ("show at eve: nearest(approved, witin: 1)", "did you mean `within`?"),
    ],
)
def test_a_query_in_error(query, message):
    verdict = only(query)
    assert (verdict.status, verdict.errors[0].place.line) == ("error", 8)
    assert message in str(verdict)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("check: fraud | denied", "write `or`"),
        ("chek: fraud", "did you mean `check`?"),
        ("feature sex : bool", "already declared"),
        ("feature x : 5..1", "runs upwards"),
        ("feature x : 0..1e13", "at most"),
        ("define a = b  define b = a", "a → b → a"),
        ("constraint income > 50", "breaks the constraint"),
        ("constraint fraud □→ denied", "cannot hold arrows"),
        ("world w = {income: 50}", "lacks `sex`"),
        ("world w = eve with {income: 300}", "outside the range"),
        ("measure by income - 10", "negative"),
        ("measure by 0", "0 at every world"),
        ("closeness c = l1(weights: {income: -1})", "positive"),
        ("closeness c = l3()", "unknown closeness"),
        ('include "nowhere.cf"', "cannot read"),
        ("define x = " + "(" * 600 + "1" + ")" * 600, "nested more than"),
    ],
)
def test_a_declaration_in_error(text, message):
    assert message in load_error(BASE + text)


def test_errors_show_the_line_with_carets_and_come_several_at_a_time():
    assert load_error("feature a : bool\ndefine x = aa and b\ndefine y = a + 1", name="s.cf") == (
        "s.cf:2:12: error: unknown name `aa`\n"
        "  2 | define x = aa and b\n"
        "    |            ^^\n"
        "  hint: did you mean `a`?\n"
        "s.cf:2:19: error: unknown name `b`\n"
        "  2 | define x = aa and b\n"
        "    |                   ^\n"
        "s.cf:3:12: error: expected a number, but this is a formula\n"
        "  3 | define y = a + 1\n"
        "    |            ^\n"
        "  hint: write `if … then 1 else 0`"
    )


def test_keywords_can_name_features():
    names = ["class", "group", "old", "score", "data", "weight", "order", "at", "step", "âge", "`hours-per-week`"]
    spec = cfcheck.loads(f"feature {', '.join(names)} : bool check: {' and '.join(names)} □→ old(old) or old")
    assert spec.check()[0].status == "pass"


def test_a_label_of_two_classifiers_is_ambiguous():
    verdict = only("classifier other : {denied, approved} = denied check: approved")
    assert "ambiguous" in str(verdict)


def test_listed_numbers_are_the_only_values():
    assert cfcheck.loads("feature n : {1, 2, 5}").ask("mean(n)").value == Fraction(8, 3)


def test_irrational_distances_compare_exactly():
    spec = cfcheck.loads("feature a, b : bool  closeness c = l2()  world w = {a: false, b: false}")
    assert spec.ask("distance(a and b) * distance(a and b) = 2 and distance(a and b) > 1.41421356237309504", "w")


def test_vacuity_is_counted_and_strict_spares_a_consequent_of_false():
    spec = cfcheck.loads(BASE)
    assert spec.ask("income > old(income) □→ true").vacuous == 12
    assert spec.ask("income > old(income) □→ true", strict=True).status == "fail"
    assert spec.ask("income > 200 □→ false", strict=True).status == "pass"


def test_inferred_domains(people):
    assert people("world giant = people[0] with {height: 2.105}").features == {
        "age": "30..45 or missing",
        "height": "real 1.6..2.105 step 0.001",
        "city": '{"New York", Oslo}',
        "member": "true or false",
    }


def test_missing_values(people):
    spec = people()
    assert spec.ask("age = missing and age + 1 = missing and not age < 99 and not age >= 0", at=2)
    assert spec.ask("distance(age = 30)", at=2).value == 1
    assert spec.ask("member □→ age = missing", at=2)
    assert spec.ask("age = missing □→ same(height, city, member)", at=0).vacuous == 0
    assert spec.ask("age != missing").witness.world["age"] is None


def test_weights_rows_and_columns_set_apart(people):
    spec = people()
    assert spec.ask("P(member), mean(age), median(height)", "people").value == (Fraction(1, 4), 41.25, Fraction("1.6"))
    assert not spec.ask("height < 1.8", "people")
    assert spec.ask("row, id", "each people where member").value.values == ((0, 1), (2, 3))
    assert spec.ask("not same(member) □→ old(id) > 0", "people")
    with pytest.raises(cfcheck.InputError, match="only a row"):
        spec.ask("not same(member) □→ id > 0", "people")


def test_with_data_a_uniform_probability_must_be_asked_for(people):
    with pytest.raises(cfcheck.InputError, match="at people"):
        people().ask("P(member)")
    assert people("measure uniform").ask("P(member)").value == Fraction(1, 2)


def test_mad_scales_by_the_first_data_group(tmp_path):
    (tmp_path / "d.csv").write_text("x,y\n0,0\n2,0\n4,0\n8,0\n20,10\n")
    spec = cfcheck.loads('data d = "d.csv" closeness c = l1(scale: mad)', folder=tmp_path)
    assert spec.ask("distance(x = 8), distance(y = 5)", at=0).value == (2, Fraction(1, 2))


def test_a_row_outside_a_declared_range_is_placed_in_its_file(tmp_path):
    (tmp_path / "d.csv").write_text("x\n1\n7\n")
    assert "d.csv:3: error: `x` is 7 here, outside 0..5" in load_error(
        'feature x : 0..5 data d = "d.csv"', folder=tmp_path
    )


def test_includes_are_relative_and_bring_no_queries(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "a.cf").write_text('include "b.cf" check: false')
    (tmp_path / "parts" / "b.cf").write_text('feature b : bool include "a.cf"')
    assert [v.status for v in cfcheck.loads('include "parts/a.cf" refute: b', folder=tmp_path).check()] == ["pass"]


HUGE = """
feature a, b, c, d, e, f : 0..999
feature sex : {female, male}
classifier ok = a + b + c + d + e + f + (if sex = male and a = 777 and b = 778 then 1 else 0) >= 3000
"""


@pytest.mark.parametrize(
    ("formula", "holds"),
    [
        ("ok -> (sex != old(sex) □→ ok)", False),
        ("ok and a != 777 -> (sex != old(sex) □→ ok)", True),
        ("ok -> whenever(c > old(c), ok)", True),
        ("ok -> whenever(a > old(a), ok)", True),
        ("ok -> whenever(a < old(a), ok)", False),
        ("ok -> (c > old(c) □→ ok)", True),
        ("a >= 500 □→ a = max(500, old(a))", True),
        ("ok ◇→ true", True),
        ("ok and only(a, b) ◇→ true", False),
        ("distance(a >= 500) <= 500 / 999", True),
        ("distance(a >= 500) < 500 / 999", False),
        ("P(a < 250 and b < 500) = 1/8", True),
        ("P(a = 5 □→ a + b < 105) = 0.1", True),
    ],
)
def test_a_space_of_2e18_worlds_gets_a_proof_or_a_witness(formula, holds):
    verdict = cfcheck.loads(HUGE).ask(formula)
    assert (verdict.value, verdict.witness is None) == (holds, holds)


def test_membership_inside_a_probability_is_not_drawn():
    spec = cfcheck.loads("feature a, b : bool  group sure = all where a or b □→ a")
    assert spec.ask("P((a or b □→ a) and sure), P(a or b □→ a)").value == (Fraction(1, 2), Fraction(5, 8))


@pytest.mark.parametrize(
    "query",
    [
        "show: z > old(z) □→ z > 0",
        "check: whenever(b, z > old(z) □→ z > 0)",
        "check: share(z > old(z) □→ z > 0) = 1",
    ],
)
@pytest.mark.parametrize("top", [5, 50_000])
def test_vacuity_is_seen_wherever_the_arrow_stands(query, top):
    (verdict,) = cfcheck.loads(f"feature b, unread : bool  feature z : 0..{top}  {query}").check(strict=True)
    assert (verdict.status, verdict.vacuous) == ("fail", 4)


def test_groups_and_worlds_as_goals_in_a_large_space(tmp_path):
    (tmp_path / "d.csv").write_text("a,b,c,d\n0,0,0,0\n900,5,5,5\n999,999,999,999\n600,1,1,1\n")
    spec = cfcheck.loads('data rows = "d.csv"  group high = rows where a > 700  world w = rows[1]', folder=tmp_path)
    assert spec.ask("nearest(rows and a > 100), distance(w)", at=0).value[0].changes == (
        {"a": 600, "b": 1, "c": 1, "d": 1},
    )
    assert spec.ask("high -> a >= 900")
    assert spec.ask("rows -> high").witness.world["a"] == 0


def test_the_counterparts_of_a_large_space():
    spec = cfcheck.loads(HUGE + "group moved = counterparts(all, a = 7)")
    assert spec.ask("a = 7 and P(b < 100) = 0.1", "moved")
    assert spec.ask("b < 999", "moved").witness.world.items() >= {("a", 7), ("b", 999)}


def test_a_figure_of_the_group_in_where_is_an_error():
    assert "each member alone" in str(only("check at all where income >= mean(income): true"))
    assert only("check at all where P(income = 100 □→ approved) > 0.5: not fraud")


def test_an_outer_intervention_stays_in_force_in_a_large_space():
    spec = cfcheck.loads(
        "feature x, y : 0..9  feature pad : 0..999  measure uniform  closeness m = scm { y := x + residual }"
    )
    assert spec.ask("P(y = 2 □→ (x = 0 □→ y = 2 and pad >= 0))").value == 1
    assert spec.ask("P(x = 0 □→ y <= old(y))").value == 1


def test_what_an_inner_search_had_proved_is_not_an_outer_answer(monkeypatch):
    spec = cfcheck.loads(BASE)
    cheapest = GridSearch.cheapest

    def runs_out_on_the_inner_goal(search, origin, bounds, budget):
        if not search.problem.goal.has(Trait.MODAL):
            raise clock.expired(Bracket(Fraction(5), None))
        return cheapest(search, origin, bounds, budget)

    monkeypatch.setattr(GridSearch, "cheapest", runs_out_on_the_inner_goal)
    assert spec.ask("nearest(approved)", "eve").value.lower_bound == 5
    for term in ("nearest(fraud and distance(approved) > 0)", "count(nearest(approved))", "income, nearest(approved)"):
        verdict = spec.ask(term, "eve")
        assert (verdict.status, verdict.value) == ("unknown", None)


def test_vacuity_is_seen_at_ties_that_are_too_many_to_list():
    spec = cfcheck.loads("feature a : bool  feature z : 0..999  closeness c = l1(weights: {z: 0})")
    assert spec.ask("a □→ (z > old(z) □→ z > 0)", {"a": False, "z": 0}, strict=True).status == "fail"


def test_a_nested_draw_that_reads_two_steps_back():
    spec = cfcheck.loads("feature x, y : 0..299")
    assert spec.ask("P(x = 0 □→ (y = 1 □→ old(old(x)) < 30))").value == Fraction(1, 10)
