"""The group audit, the ranking, and the link to causes."""

from fractions import Fraction
from importlib.resources import files
from xml.etree import ElementTree

import pandas as pd
import pytest
from click.testing import CliRunner

import cfcheck
from cfcheck.cli import main

SPECS = files("cfcheck.specs") / "transport"


def load(name):
    return cfcheck.load(str(SPECS / f"{name}.cf"))


def test_the_audit_finds_who_flips_in_each_direction():
    there, back = load("hiring").ask("disparity(hired, sex = female, sex = male)", "people").value.directions
    quarter = Fraction(1, 4)
    assert (there.before, there.after, there.gain.share, there.lose.share) == (quarter, 3 * quarter, 2 * quarter, 0)
    assert (back.before, back.after, back.gain.share, back.lose.share) == (3 * quarter, quarter, 0, 2 * quarter)
    assert {(pair.member["height"], pair.counterpart["height"]) for pair in there.gain.typical} == {(165, 180)}
    assert [(shift.feature, shift.flips) for shift in back.lose.shifts] == [("height", -15)]


def test_the_audit_under_a_norm_sees_nothing():
    there, _ = load("hiring").ask("disparity(hired, sex = female)", "people", using="flip").value.directions
    assert (there.gain.share, there.gain.bounds) == (0, None)


def test_the_audit_gives_the_range_over_tied_plans():
    there, _ = (
        load("hiring").ask("disparity(height in {165, 180}, sex = female)", "people", using="blind").value.directions
    )
    assert (there.gain.share, there.gain.bounds) == (Fraction(1, 4), (0, Fraction(1, 2)))


def test_the_shift_that_goes_with_the_flips_comes_first_and_names_stay_text():
    hostile = "<b>&"
    rows = pd.DataFrame(
        {"s": [False] * 4 + [True] * 4, "x": [0, 1, 2, 3, 1, 2, 3, 4], hostile: [*"aaaa", "<i>", *"aaa"], "granted": 0}
    )
    text = f'data rows = "rows" except {{granted}}  closeness c = transport(rows)  define ok = `{hostile}` != a'
    audit = cfcheck.loads(text, objects={"rows": rows}).ask("disparity(ok, not s, s)", "rows").value
    first = audit.directions[0].gain.shifts[0]
    assert (first.feature, first.move, first.flips, first.rest, first.correlation) == (hostile, ("a", "<i>"), 1, 0, 1)
    picture = ElementTree.fromstring(audit.svg())
    assert {hostile, "25% gain"} <= {element.text for element in picture.iter()}


@pytest.mark.parametrize(
    ("formula", "using", "message"),
    [
        ("chance_range(hired)", "typical", "one antecedent"),
        ("chance_range((sex = male □→ hired) and (region = north □→ hired))", "typical", "one antecedent"),
        ("chance_range(sex = male ◇→ hired)", "typical", "not allowed inside"),
        ("chance_range(sex = male □→ hired)", "flip", "needs transport"),
        ("disparity(hired, height = 200)", "typical", "no member of positive weight"),
        ("likeliest(hired, limit: 0)", "typical", "whole number"),
        ("exogenous(sex)", "typical", "needs an SCM"),
        ("couplings(height > 150, flip)", "typical", "no coupling to compare"),
    ],
)
def test_misuse_is_explained(formula, using, message):
    with pytest.raises(cfcheck.InputError, match=message):
        load("hiring").ask(formula, "people", using=using)


def test_a_range_at_one_world_and_a_guarded_arrow():
    spec = load("hiring")
    north = "sex = female □→ region = north"
    assert spec.ask(f"least_chance({north}) = 0 and greatest_chance({north}) = 1", "nicholas", using="by_height")
    assert spec.ask("least_chance(height < 190 and (height > old(height) □→ true)) = 7/8", "people")


def test_the_ranking_and_its_valid_explanation():
    spec = load("minority")
    query = "likeliest(approved, of: {minority, district}, among: {income = 20 and not minority})"
    ranking = spec.ask(query, "disfavoured", using="typical").value
    chances = [entry.chance for entry in ranking.ranked]
    assert chances == sorted(chances, reverse=True)
    assert (ranking.ranked[0].antecedent, chances[0]) == ("minority = false", pytest.approx(0.72))
    assert ranking.impossible == ("income = 20 and not minority",)
    reason = " and ".join(ranking.ranked[0].reason.tests)
    assert spec.ask(f"{reason} -> approved")
    assert ranking.ranked[0].covers == pytest.approx(
        spec.ask(f"P(not minority □→ {reason})", "disfavoured", using="typical").value
    )


@pytest.mark.parametrize(
    ("other", "coupling", "optimal", "cost"),
    [("growth", True, True, Fraction(53, 17)), ("contrary", True, False, 5), ("flip", False, False, 1)],
)
def test_an_scm_beside_the_optimal_plan(other, coupling, optimal, cost):
    found = load("nicholas").ask(f"couplings(sex = female, {other})", "nicholas", using="typical").value
    assert (found.coupling, found.optimal, found.cost, found.optimal_cost) == (
        coupling,
        optimal,
        cost,
        Fraction(53, 17),
    )


def test_exogeneity_names_causes_and_shared_noise():
    spec = cfcheck.loads("""
        feature a, b, c : bool
        closeness m = scm { noise u ~ bernoulli(0.5)  a := u  b := not u  c := a }
    """)
    assert spec.ask("exogeneity(a)").value.shared == (("u", "a", "b"),)
    assert spec.ask("exogeneity(c)").value.parents == (("a", "c"),)
    assert spec.ask("exogenous({a, b})")


def test_principles_shows_that_cautious_monotonicity_fails():
    arguments = [
        "principles",
        str(SPECS / "cautious_monotonicity.cf"),
        "--using",
        "typical",
        "-k",
        "cautious_monotonicity",
    ]
    assert "cautious_monotonicity  fails" in CliRunner().invoke(main, arguments).output


def test_equivalent_antecedents_with_different_sources_have_different_counterparts():
    assert not load("causes").ask("same_counterparts(dial = bright, lamp)")


def test_a_special_value_is_no_amount_in_a_shift(tmp_path):
    def disparity(absent, domain):
        (tmp_path / "t.csv").write_text(f"s,k,n\nfalse,0,1\nfalse,1,{absent}\ntrue,0,3\ntrue,1,4\n")
        text = f'feature n : 0..9 {domain}  data t = "t.csv"  closeness c = transport(t)'
        return cfcheck.loads(text, folder=tmp_path).ask("disparity(n >= 3, not s)", "t").value

    special, missing = disparity(-7, "special {-7}"), disparity("NA", "or missing")
    assert [(shift.feature, shift.flips) for shift in special.directions[0].gain.shifts] == [("n", 2)]
    assert special.directions[0].gain.shifts == missing.directions[0].gain.shifts
    assert special.sampled[0].values == missing.sampled[0].values == (1, 3, 4, None)
