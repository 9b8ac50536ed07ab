"""Scorecards' points and special codes, and plausible worlds."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import cfcheck
from cfcheck.classifiers.forms import TreeEnsemble
from cfcheck.classifiers.load import load_classifier
from cfcheck.classifiers.tables import tabulated
from cfcheck.classifiers.walker import walk
from cfcheck.formula.domains import Categories
from cfcheck.runtime.errors import InputError
from tests.classifiers.families import COLUMNS, FAMILIES, RAW, Family, fitted, inputs, scorecard, worlds
from tests.classifiers.test_queries import SPEC

PDO = {"scaling_method": "pdo_odds", "scaling_method_params": {"pdo": 20, "odds": 1, "scorecard_points": 600}}


@pytest.mark.parametrize("scaling", [{}, PDO | {"intercept_based": True}, PDO | {"rounding": True}])
def test_a_scorecards_points(scaling):
    family = Family(lambda: scorecard(LogisticRegression(), scaling, special_codes=[2]), **RAW)
    card, codes = family.fit(), worlds(missing=True)
    for source, options in [(card, {"output": "points"}), (card.score, {})]:
        model = load_classifier(source, COLUMNS, trust=False, options=options)
        assert isinstance(model, TreeEnsemble)
        assert np.array_equal(model.predict(inputs(model, codes)), family.ask(card.score, codes))
    spec = cfcheck.loads(SPEC.replace('"model")', '"model", output: "points")'), objects={"model": card})
    most = family.ask(card.score, worlds()).max()
    assert spec.ask(f"model <= {most + 1e-6:.7f}").status == "pass"
    assert spec.ask(f"model <= {most - 1e-6:.7f}").status == "fail"


def test_a_scorecard_can_be_only_asked():
    card, codes = fitted("scorecard"), worlds()
    model = load_classifier(card, COLUMNS, trust=False, options={"opaque": True})
    assert model.classes == (0, 1)
    assert np.array_equal(model.predict(inputs(model, codes)), FAMILIES["scorecard"].ask(card.predict, codes))


def test_only_a_scorecard_has_points():
    with pytest.raises(InputError, match="only for optbinning's `Scorecard`"):
        load_classifier(fitted("forest"), COLUMNS, trust=False, options={"output": "points"})


def test_special_codes_are_recorded():
    model = load_classifier(fitted("scorecard, special codes"), COLUMNS, trust=False)
    # The process gives the code to `rate` too, which never has it.
    assert {source.name: source.specials for source in model.encoder.sources if source.specials} == {"rooms": {2}}


@pytest.mark.parametrize("name", ["scorecard", "boosting machine"])
def test_a_category_in_another_spelling_is_an_error(name):
    with pytest.raises(InputError, match="does not know the value"):
        load_classifier(fitted(name), COLUMNS | {"job": Categories(("Baker", "clerk"))}, trust=False)


def test_a_goal_can_ask_for_a_plausible_world():
    objects = {"model": fitted("xgboost"), "usual": fitted("isolation forest")}
    spec = cfcheck.loads(SPEC + 'classifier usual : {odd: -1, plausible: 1} = load("usual")', objects=objects)
    codes = worlds()
    approved, plausible = (FAMILIES["xgboost"].ask(model.predict, codes) == 1 for model in objects.values())
    costs = []
    for origin in codes[~approved & (codes[:, 2] == 0) & (codes[:, 3] == 0)][::4]:
        gaps = np.abs(codes - origin)[:, :2] @ [1 / 0.8, 1 / 4] + (codes != origin)[:, 2:].sum(axis=1)
        at = {"rate": origin[0], "rooms": origin[1], "job": "baker", "owner": False}
        found = spec.ask("nearest(model = 1 and plausible)", at=at).value
        assert float(found.distance) == pytest.approx(gaps[approved & plausible].min())
        costs.append(float(found.distance) - gaps[approved].min())
    assert max(costs) > 0.01


def test_highs_loads_beside_or_tools():
    """Some of their releases ship different libraries under one name."""
    script = "from ortools.linear_solver import pywraplp; import highspy; highspy.Highs().run()"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


@pytest.mark.parametrize("shape", [(1,), (9,), (5, 7), (3, 1, 4)])
def test_a_table_as_a_tree(shape):
    table = np.random.default_rng(0).integers(0, 2, (*shape, 2)).astype(float).repeat(2, axis=0)
    trees = tabulated([(range(len(shape)), table)], len(shape), np.zeros(2))
    cells = np.array(list(np.ndindex(table.shape[:-1])), float)
    assert np.array_equal(walk(trees, cells, False), table.reshape(-1, 2))
    # Equal neighbours are never told apart.
    assert (trees.threshold[trees.column == 0] % 2 == 1).all()
