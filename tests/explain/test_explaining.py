"""Known answers, limits, bad input and the two commands."""

import csv
import io
import itertools
import json
import random
import runpy
from fractions import Fraction
from pathlib import Path

import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import cfcheck
from cfcheck.evaluate.analysis import Site
from cfcheck.explain import reasons, sets
from cfcheck.explain.reach import Reach
from cfcheck.formula.points import Frame
from cfcheck.report.json import plain

ROOT = Path(__file__).parents[2]
BANK = ROOT / "specs" / "explain" / "bank.cf"


@pytest.fixture(scope="module")
def bank():
    return cfcheck.load(BANK)


def switches(count, rule, more=""):
    names = [f"x{n}" for n in range(count)]
    world = ", ".join(f"{name}: false" for name in names)
    return cfcheck.loads(f"feature {', '.join(names)} : bool  classifier on = {rule}  world w = {{{world}}} {more}")


def at_least(needed, count):
    return " + ".join(f"(if x{n} then 1 else 0)" for n in range(count)) + f" >= {needed}"


def at_w(spec, formula):
    """The site of the world w, and the formula as a term."""
    query, judge = spec.query(formula, "w"), spec.context.judge
    return Site(
        judge, Frame(query.group.sample(None, judge).points), None, spec.context.default_closeness
    ), *query.terms


@pytest.mark.parametrize("seed", range(20))
def test_hitting_sets(seed):
    rng = random.Random(seed)
    universe = rng.getrandbits(9)
    drawn = {rng.getrandbits(9) & rng.getrandbits(9) & universe for _ in range(rng.randrange(12))} - {0}
    family = {one for one in drawn if not any(other != one and other & one == other for other in drawn)}
    hitting = [guess for guess in range(512) if all(guess & member for member in family)]
    expected = [guess for guess in hitting if not any(guess ^ bit in hitting for bit in sets.singletons(guess))]

    def run(order):
        found = list(sets.hitting_sets(universe, lambda guess: next((m for m in family if not m & guess), None), order))
        return [one for one, hits in found if hits], [one for one, hits in found if not hits]

    assert tuple(map(sorted, run(sets.Order.ANY))) == (expected, sorted(family))
    by_size = run(sets.Order.BY_SIZE)[0]
    assert sorted(by_size) == expected and by_size == sorted(by_size, key=int.bit_count)
    assert sorted(run(sets.Order.SMALLEST_ONLY)[0]) == [g for g in expected if g.bit_count() == by_size[0].bit_count()]


def test_many_ways_and_reasons():
    spec = switches(9, at_least(4, 9))
    assert spec.ask("count(ways(on)) = 126 and count(reasons(not on)) = 84 and count(reason(not on)) = 6", "w")


def test_a_few_ways_are_listed_without_all_their_reasons(tuned):
    tuned(REASONS_PER_WAY=1)
    reach = Reach(*at_w(switches(24, " or ".join(f"x{n} and x{n + 1}" for n in range(0, 24, 2))), "on"))
    assert len(list(reach.ways())) == 12 and reach.calls < 2**12 / 4


def test_long_ways_of_a_trained_model():

    rows = pd.DataFrame(itertools.product(range(3), repeat=5), columns=list("abcde"))
    tree = DecisionTreeClassifier().fit(rows, rows.sum(axis=1) >= 7)
    ways = cfcheck.from_model(tree, rows).ask("ways(model)", 0).value.items
    assert [(len(way.changes), sum(way.changes.values()), way.distance * 2) for way in ways] == [(4, 7, 7)] * 5


def test_one_reason_takes_a_search_per_feature_at_most():
    reach = reasons.against(*at_w(switches(12, at_least(4, 12)), "not on"))
    assert reasons.minimal(reach).bit_count() == 9 and reach.calls <= 12


def test_a_list_that_runs_out_of_time_says_so():
    spec = switches(16, at_least(8, 16))
    assert spec.ask("overdetermined(on) and distance(on) = 8", "w")  # So that the engines are ready.
    verdict = spec.ask("ways(on)", "w", timeout=1)
    assert verdict.status == "unknown" and "incomplete" in str(verdict)
    assert all(len(way.changes) == 8 for way in verdict.value.items)


def test_a_list_that_is_cut_off_cannot_be_counted(bank):
    assert bank.ask("count(ways(approved, limit: 1)) = 1", "eve").status == "unknown"
    assert bank.ask("count(ways(approved, limit: 2)) = 2", "eve")
    shown = bank.ask("ways(approved, limit: 1)", "eve")
    assert shown and "incomplete" in shown.notes[0]


def test_a_protected_feature_that_counts_only_with_others_is_not_cleared():
    spec = switches(2, "x0 and x1")
    assert "part of the reason" in str(spec.ask("explanation(on, protected: x0)", "w").value)
    assert "holds already" in str(spec.ask("explanation(on, not on, protected: x0)", "w").value)


def test_the_json_of_the_contract(bank):
    assert plain(bank.ask("ways(approved), reason(denied), reasons(denied)", "eve").value) == [
        [{"changes": {"income": 100}, "distance": 0.25}, {"changes": {"sex": "male"}, "distance": 1}],
        {"features": {"income": 50, "sex": "female"}},
        [{"features": {"income": 50, "sex": "female"}}],
    ]


@pytest.mark.parametrize(
    "term",
    [
        "boundary(approved)",
        "specificity(approved, {income >= 100, income >= 100 and fraud})",
        "guarantee(income = 100, approved, widen: true)",
        "confidence(income = 50, denied)",
        "connection(denied, convict, 1)",
        "dependency(approved, sex = male)",
        "definition(approved)",
        "fair_explanation(approved, applicant)",
        "judgement(approved, applicant, income = 60)",
        "game(approved, applicant)",
        "investigation(decision, sex = female)",
        "explanation(decision, explainee: applicant)",
    ],
)
def test_every_finding_has_text_and_json(bank, term):
    verdict = bank.ask(term, "eve")
    assert verdict and str(verdict.value) and json.loads(json.dumps(plain(verdict.value)))


def test_the_bank_hides_sex_behind_income(bank):
    judged = bank.ask("judgement(approved, applicant, {income = 100})", "eve").value
    assert (judged.true, judged.adequate, judged.fair) == (True, True, False)
    assert [s.way.changes for s in judged.disclosures if s.status == "hidden"] == [{"sex": "male"}]


def test_a_reason_needs_no_distance():
    spec = cfcheck.loads("""feature a, b, c : bool
        closeness causes = scm { noise u ~ bernoulli(0.5)  a := u  b := a  c := b }
        world w = {a: false, b: false, c: false}""")
    (found,) = spec.ask("guarantee(a, b or c)", "w").value.items
    assert len(found.unstated) == 1 and spec.ask("overdetermined(b or c) and flip_degree(b != c) = 2", "w")
    with pytest.raises(cfcheck.InputError, match="needs a distance"):
        spec.ask("ways(c)", "w")


def test_flips_in_a_space_too_large_to_list():
    spec = cfcheck.loads("""feature x, y, z : 0..100000  world w = {x: 0, y: 0, z: 0}
        classifier ok = x > 500 and (y < 900 or z > 7)""")
    assert spec.ask("flip_degree(ok) = 3 and flip_degree(ok, over: {x, y}) = 2", "w")
    assert spec.ask("nearly_constant(ok, within: 0.01)", "w")


def test_what_blocks_recourse(bank):
    def blocked(arguments):
        return set(bank.ask(f"explanation(decision, {arguments})", "eve").value.obstacles)

    assert blocked("allowed: only(income) and income <= 90 and not fraud") == {"same(sex)", "income <= 90"}
    assert blocked("approved and same(sex), within: 0.2") == {Fraction("0.2")}
    ruled = switches(2, "x0 and x1", "constraint not (x0 and x1)")
    assert ruled.ask("explanation(on)", "w").value.obstacles == ("not (x0 and x1)",)
    assert "Nothing" in str(switches(1, "false").ask("explanation(on)", "w").value)


def test_moves_grow_as_the_paper_says():
    moves = runpy.run_path(str(ROOT / "examples" / "games" / "moves.py"))["moves"]
    for features in (4, 6, 8):
        played = {rules: count for rules, (count, _) in moves(features).items()}
        assert played["restriction"] >= 2 ** (features - 1) and played["challenge"] == 3
        assert played["challenge"] < played["forcing"] <= features + 4


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("ways(approved, limit: 0)", "whole number"),
        ("reasons(denied, within: -1)", "negative"),
        ("neighbourhood(approved, within: -1)", "negative"),
        ("fair_explanation(denied, applicant)", "holds here already"),
        ("fair_explanation(approved, {protected: income + 1})", "neither a feature nor a formula"),
        ("fair_explanation(approved, {conundrum: mistake})", "did you mean `mistaken`"),
        ("game(approved, applicant, rules: forced)", "restriction or forcing"),
        ("biased(approved, income > 50)", "not an assignment"),
        ("connected(approved, convict, 1)", "is false here"),
        ("proxies(sex = female)", "all of the group"),
        ("specificity(approved, {fraud})", "two or more"),
    ],
)
def test_bad_input(bank, term, message):
    with pytest.raises(cfcheck.InputError, match=message):
        bank.ask(term, "eve")


def test_explain_gives_a_line_per_person(cli, tmp_path):
    (tmp_path / "people.csv").write_text("a,b,c,d,e,=f\n" + "0,0,0,0,0,0\n9,0,0,0,0,0\n9,9,9,9,9,9\n")
    rule = "a > 8 or b > 3 or c > 5 or d > 1 or e > 7 or `=f` > 6"
    (tmp_path / "s.cf").write_text(f'data people = "people.csv"  classifier ok = {rule}')
    done = cli("explain", tmp_path / "s.cf", "--at", "each", "people", "--protected", "b", "--format", "csv")
    refused, approved, _ = csv.DictReader(io.StringIO(done.stdout))
    assert [refused[f"reason_{rank}"] for rank in "1234"] == ["d <= 1", "b <= 3", "c <= 5", "`=f` <= 6"]
    assert refused["further_reasons"] == "e <= 7 and a <= 8" and refused["protected_alone"] == "b: 0 → 4"
    assert (approved["row"], approved["decision"], approved["recourse"]) == ("1", "ok", "a: 9 → 8")
    assert done.exit_code == 0 and approved["reason_2"] == "" and approved["protected_alone"] == "none (proved)"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["explain", "--at", "edge"], "at each"),
        (["explain", "--at", "eve", "--goal", "approved, denied"], "one term"),
        (["explain", "--at", "eve", "--protected", "gender"], "unknown name"),
        (["play", "--at", "edge"], "at one world"),
    ],
)
def test_the_commands_refuse_bad_input(cli, arguments, message):
    done = cli(*arguments, BANK)
    assert done.exit_code == 2 and message in done.stderr


def test_playing(cli):
    won = cli("play", BANK, "--at", "eve", input="change incme\nchallenge income\nchange income\nchange sex\naccept\n")
    assert won.exit_code == 0 and "did you mean `income`" in won.stdout and "has no CHALLENGE" in won.stdout
    assert "won in 3 moves" in won.stdout
    lost = cli("play", BANK, "--at", "eve", input="change income, sex\n")
    assert lost.exit_code == 1 and "Hidden: sex: female → male" in lost.stdout
    found = cli("play", BANK, "--at", "around", "--investigate", "sex = female", input="ask 0\nask 99\nask 8\n")
    assert found.exit_code == 0 and "whatever its sex" in found.stdout and "not the number" in found.stdout
