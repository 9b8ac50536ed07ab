"""The analyses of a group: definitions, proxies, confidence and the investigation game."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import cfcheck
from tests import naive
from tests.explain.brute import APPROVED, Case

every_seed = pytest.mark.parametrize("seed", range(0, 48, 3))


def members(case, at):
    return [(world, weight) for (world,), weight in case.random.members(at)]


@every_seed
@pytest.mark.parametrize("at", ["rows", "all"])
def test_definition(seed, at):
    case = Case(seed)
    spec, by, property = case.random.spec, case.rng.sample(case.names, 2), case.random.formula(1, arrows=False)
    worlds = [world for world, _ in members(case, at)]
    clashes = [
        (one, other)
        for one, other in itertools.permutations(worlds, 2)
        if all(one[name] == other[name] for name in by) and case.holds(one, property) != case.holds(other, property)
    ]
    arguments = f"{naive.text(property)}, {{{', '.join(by)}}}"
    found = spec.ask(f"definition({arguments})", at).value
    assert spec.ask(f"definable({arguments})", at).value == (not clashes)
    if clashes:
        assert found.clash in clashes
    else:
        assert set(found.features) <= set(by) and spec.ask(f"({found.formula}) <-> {naive.text(property)}", at)


@every_seed
def test_confidence(seed):
    case = Case(seed)
    antecedent, weighted = case.random.formula(1, arrows=False), members(case, "all")
    given = sum(weight for world, weight in weighted if case.holds(world, antecedent))
    exceptions = [(w, weight) for w, weight in weighted if case.holds(w, ("and", antecedent, ("not", APPROVED)))]
    term = f"confidence({naive.text(antecedent)}, approved)"
    if not given:
        with pytest.raises(cfcheck.InputError):
            case.random.spec.ask(term)
        return
    found, lost = case.random.spec.ask(term).value, sum(weight for _, weight in exceptions)
    assert (found.chance, found.exceptions) == (1 - lost / given, lost / sum(weight for _, weight in weighted))
    assert found.example in [world for world, _ in exceptions] if exceptions else found.example is None


@every_seed
def test_investigation(seed):
    case = Case(seed)
    name, rows = case.rng.choice(case.names), [row for row, _ in case.random.rows]

    def turns(row):
        others = [w for w in case.model.worlds(row) if w | {name: row[name]} == row]
        return any(case.holds(other, APPROVED) != case.holds(row, APPROVED) for other in others)

    turning = list(map(turns, rows))

    def play(rules, explainer):
        game = case.random.spec.ask(f"investigation(m, true, {name}, {rules}, {explainer})", "rows").value
        assert game.won == any(turning)
        return game.count() - 1

    assert play("forcing", "evasive") == (turning.index(True) + 1 if any(turning) else len(rows))
    assert play("restriction", "evasive") == turning.count(False) + any(turning)
    assert play("restriction", "cooperative") == (1 if any(turning) else len(rows))


@pytest.fixture(scope="module")
def town():
    """The model never sees `minority`, which diet and postcode give away between them."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "diet": rng.choice(["plain", "spiced", "mixed"], 600),
            "postcode": rng.choice(["north", "south", "east", "west"], 600),
            "income": np.where(rng.random(600) < 0.05, np.nan, rng.integers(0, 100, 600)),
            "times": rng.integers(1, 4, 600),
        }
    )
    people["minority"] = (people.diet == "spiced") & people.postcode.isin(["north", "east"])
    text = """data people = "people" except {minority} weight times
        classifier approved = income >= (if postcode = north then 70 else 40)"""
    return cfcheck.loads(text, objects={"people": people})


def test_a_column_that_is_no_feature_is_defined_and_investigated(town):
    found = town.ask("definition(minority)", "people").value
    assert found.formula == "diet = spiced and postcode in {east, north}"
    assert town.ask("investigation(approved, minority, by: {diet, postcode})", "people").value.won
    cleared = town.ask("investigation(approved, minority, by: diet)", "people").value
    assert not cleared.won and "proved" in str(cleared).splitlines()[-1]


def test_the_best_proxy_is_the_definition(town):
    best = town.ask("proxies(minority)", "people").value.ranked[0]
    assert (set(best.features), best.precision, best.recall) == ({"diet", "postcode"}, 1, 1)


@pytest.mark.parametrize("property", ["minority", "not minority", "approved and postcode != west"])
def test_proxies_report_their_formulas_exactly(town, property):
    found = town.ask(f"proxies({property}, {{diet, postcode, income}}, length: 3, limit: 9)", "people").value
    assert len(found.ranked) > 2
    assert [p.correlation for p in found.ranked] == sorted((p.correlation for p in found.ranked), reverse=True)
    for proxy in found.ranked:
        asked = f"P({property} | {proxy.formula}), P({proxy.formula} | {property}), P({proxy.formula})"
        precision, recall, chosen = town.ask(asked, "people").value
        assert (proxy.precision, proxy.recall) == (precision, recall)
        corrected = (precision - found.share) / (1 - chosen) * (recall - chosen) / (1 - found.share)
        assert math.isclose(proxy.correlation, math.sqrt(corrected))


def test_a_numeric_proxy_finds_its_threshold(town):
    (best,) = town.ask("proxies(income >= 37, income)", "people").value.ranked
    assert (best.formula, best.precision, best.recall) == ("income >= 37", Fraction(1), Fraction(1))
