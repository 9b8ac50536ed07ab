import math
import random
import subprocess
import sys
from contextlib import suppress
from fractions import Fraction as F

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor

from cfcheck.classifiers.load import load_classifier, with_threshold
from cfcheck.formula.domains import BOOL, NUMBER, Categories
from cfcheck.formula.rewrite import simplify
from cfcheck.formula.terms import And, Changes, Compare, Const, Math, Not, Old, Or, Predict, Score, Var, number
from cfcheck.formula.valuation import Valuation
from cfcheck.runtime import clock
from cfcheck.runtime.errors import Declined, InputError, OutOfTime
from cfcheck.runtime.trace import REFUTED
from cfcheck.search import boxes
from cfcheck.search.boxes import tables, walks
from cfcheck.search.protocol import Bounds, Problem
from tests.search import solver_cases as cases
from tests.search.solver_cases import YES, Goals, grid, norm

NUMBERS = tuple(Var(i, f"x{i}", grid(0, 5)) for i in range(5))


def free(features):
    return Bounds.freeing(range(len(features)), len(features))


def problem(features, goal, power=1):
    return Problem(features, simplify(goal), norm(power, features), Valuation())


def fitted(estimator, features, rows, target):
    names = tuple(feature.name for feature in features)
    domains = {feature.name: feature.domain for feature in features}
    model = load_classifier(estimator.fit(rows, target), domains, trust=True, options={"inputs": names})
    labels = Categories(("no", "yes", "maybe")[: len(model.classes)]) if model.classes else NUMBER
    return Predict("m", model, features, labels)


def small_model(estimator, classes=2):
    rng = np.random.default_rng(classes)
    rows = rng.integers(0, 6, (150, 5)).astype(float)
    total = rows @ [1, -1, 1, 0.5, 1] + rng.normal(0, 1.5, len(rows))
    return fitted(estimator, NUMBERS, rows, np.digitize(total, [3.5, 7][: classes - 1]) if classes else np.rint(total))


def at(prediction, column, value):
    inputs = (*prediction.inputs[:column], value, *prediction.inputs[column + 1 :])
    return Predict("m", prediction.model, inputs, prediction.labels)


def agrees(goal, seed, features=NUMBERS, questions=3):
    rng = random.Random(seed)
    asked = problem(features, goal, rng.choice([0, 1, 2, math.inf]))
    origins = (np.array([float(rng.randrange(6)) for _ in features]) for _ in range(questions))
    search = boxes.prepare(asked)
    return sum(cases.agree(search, asked, origin, free(features), None) for origin in origins)


@pytest.fixture(params=[False, True], ids=["plain", "relaxed"])
def relaxed(request, tuned):
    if request.param:
        tuned(BOX_PLAIN_NODES=0, BOX_PLAIN_NODES_PER_EDGE=0)
    return request.param


@pytest.fixture
def no_close_calls(monkeypatch):
    monkeypatch.setattr(walks.Walk, "_judge", lambda _: pytest.fail("the evaluator was asked"))


@pytest.fixture
def nodes(monkeypatch):
    """The nodes of each search that has ended."""
    counts, release = [], walks.Walk.release
    monkeypatch.setattr(walks.Walk, "release", lambda walk: (counts.append(walk.state.nodes), release(walk)))
    return counts


@pytest.fixture(scope="module")
def cancer():
    rows, benign = load_breast_cancer(return_X_y=True)
    rows = np.rint(1000 * rows / rows.max(axis=0))
    features = tuple(Var(i, f"x{i}", grid(0, 1000)) for i in range(30))
    return rows[benign == 0], fitted(RandomForestClassifier(40, max_depth=5, random_state=0), features, rows, benign)


def sweep(seeds, make_goal):
    found = 0
    for seed in seeds:
        rng = random.Random(seed)
        asked = cases.problem_of(rng, simplify(make_goal(Goals(rng))), cases.any_norm(rng))
        with suppress(Declined):
            search = boxes.prepare(asked)
            found += sum(cases.agree(search, asked, *cases.question(rng)) for _ in range(2))
    return found


def test_rules_agree_with_brute_force():
    assert sweep(range(100), lambda goals: goals.formula(3)) > 80


def test_ensembles_agree_with_brute_force(relaxed):
    assert sweep(range(80 * relaxed, 80 * relaxed + 80), lambda goals: goals.about(cases.boosted)) > 40


@pytest.mark.parametrize("classes", [2, 3])
def test_a_forests_exact_ties_are_settled_in_the_kernel(classes, relaxed, no_close_calls):
    forest = small_model(RandomForestClassifier(8, random_state=0), classes)
    yes = Compare("=", forest, Const("yes", forest.sort))
    few = Compare("<=", Changes(NUMBERS), number(2))
    scores = [Compare(relation, Score(forest, 1), number(F(3, 4))) for relation in (">", ">=", "=")]
    assert all(agrees(goal, seed) for seed, goal in enumerate([yes, Not(yes), And((yes, few)), *scores]))


def test_other_heads_agree_with_brute_force(relaxed):
    forest = small_model(RandomForestClassifier(6, max_depth=4, random_state=0))
    strict = Predict("m", with_threshold(forest.model, 1, F(2, 3)), NUMBERS, forest.labels)
    mean = small_model(RandomForestRegressor(4, max_depth=5, random_state=0), 0)
    three = small_model(GradientBoostingClassifier(n_estimators=4, random_state=0), 3)
    sure = Compare(">=", Score(forest, 1), number(F(3, 5)))
    goals = [
        Not(Compare("=", forest, strict)),
        Compare(">=", mean, number(7)),
        Compare(
            ">=", Math("abs", (Math("-", (Score(forest, 1), Score(at(forest, 0, number(0)), 1))),)), number(F(1, 3))
        ),
        Compare("<", Math("abs", (Math("-", (Old(Score(forest, 1)), Score(forest, 1))),)), number(F(1, 10))),
        Compare(">", mean, at(mean, 1, number(2))),
        Not(Compare("=", three, Const("no", three.sort))),
        Not(Compare("=", three, at(three, 0, NUMBERS[2]))),
        And((sure, Not(Compare("=", at(forest, 0, number(0)), YES)))),
    ]
    assert all(agrees(goal, seed, questions=2) for seed, goal in enumerate(goals))


def test_a_goal_by_cases_agrees_with_brute_force():
    forest = small_model(RandomForestClassifier(5, max_depth=4, random_state=1))
    for column in range(5):
        steps = [
            And(
                (
                    Compare("<", NUMBERS[column], number(value)),
                    Not(Compare("=", at(forest, column, number(value)), YES)),
                )
            )
            for value in range(1, 6)
        ]
        agrees(And((Compare("=", forest, YES), Or(tuple(steps)))), column, questions=1)


def test_monotone_trees_are_proved_tree_by_tree(nodes):
    forest = small_model(RandomForestRegressor(20, monotonic_cst=[1, 0, 0, 0, 0], random_state=0), 0)
    more = Var(5, "more", NUMBERS[0].domain)
    features, grew = (*NUMBERS, more), Compare(">", more, NUMBERS[0])
    for larger, order in ((more, (grew,)), (Math("+", (NUMBERS[0], number(2))), ())):
        fell = Compare("<", at(forest, 0, larger), forest)
        flipped = And((Compare(">", forest, number(4)), Compare("<=", at(forest, 0, larger), number(4))))
        for goal in (fell, flipped):
            assert boxes.prepare(problem(features, And((*order, goal)))).find(np.zeros(6), free(features)) is REFUTED
    assert sum(nodes) == 0


def test_a_model_loaded_twice_agrees_with_itself_at_once(nodes):
    first, second = (small_model(RandomForestClassifier(30, random_state=0)) for _ in range(2))
    assert boxes.prepare(problem(NUMBERS, Not(Compare("=", first, second)))).find(np.zeros(5), free(NUMBERS)) is REFUTED
    assert sum(nodes) <= 1


def test_a_tie_that_rounding_puts_past_a_rounds_limit_is_kept():
    for top in range(3, 40):
        rate, rooms = features = Var(0, "rate", grid(0, F(top, 10), "0.1")), Var(1, "rooms", grid(0, top))
        for step in range(1, top - 1):
            goal = Or((Compare(">=", rate, number(F(2 + step, 10))), Compare(">=", rooms, number(step))))
            optimum = boxes.prepare(problem(features, goal)).cheapest(np.array([0.2, 0]), free(features), None)
            assert (optimum.cost, len(list(optimum.ties()))) == (F(step, top), 2)


def test_more_ties_than_one_pass_holds():
    flags = tuple(Var(i, f"u{i}", BOOL) for i in range(9))
    optimum = boxes.prepare(problem(flags, Compare(">=", Changes(flags), number(4)))).cheapest(
        np.zeros(9), free(flags), None
    )
    rows = np.concatenate([block.rows() for block in optimum.ties()])
    assert (optimum.cost, len(rows), len(np.unique(rows, axis=0))) == (4, 126, 126)


def test_ties_survive_other_questions():
    search = boxes.prepare(problem(NUMBERS, Compare("=", Changes(NUMBERS), number(2)), 0))
    count = 0
    for block in search.cheapest(np.zeros(5), free(NUMBERS), None).ties():
        assert search.find(np.ones(5), Bounds.freeing([0], 5)) is REFUTED
        count += block.size
    assert count == 10 * 5**2


def test_a_quotient_of_large_features_is_exact():
    amount, months = features = Var(0, "amount", grid(250, 20_000)), Var(1, "months", grid(4, 72))
    goal = Compare("=", Math("/", (amount, months)), number(F(1000, 7)))
    optimum = boxes.prepare(problem(features, goal)).cheapest(np.array([5000.0, 20.0]), free(features), None)
    assert optimum.world.tolist() == [3000, 21]


def test_thirty_continuous_features_take_few_nodes(cancer, nodes):
    rows, forest = cancer
    yes = Compare("=", forest, YES)
    for goal in (yes, And((yes, Compare("<=", Changes(forest.inputs), number(3))))):
        search = boxes.prepare(problem(forest.inputs, goal))
        optima = [search.cheapest(row, free(forest.inputs), None) for row in rows[:8]]
        assert forest.model.predict(np.array([optimum.world for optimum in optima if optimum is not REFUTED])).all()
    assert max(nodes) < 20_000


def test_thinned_masks_and_the_relaxation_change_no_answer(cancer, tuned):
    rows, forest = cancer
    asked = problem(forest.inputs, Compare("=", forest, YES))
    bounds = Bounds.freeing([0, 6, 7, 20, 22, 23, 27], 30)
    answers = []
    for dense_bytes, plain_nodes in ((2**62, 2**62), (0, 0)):
        tables.tables.cache_clear()
        tuned(BOX_DENSE_BYTES=dense_bytes, BOX_PLAIN_NODES=plain_nodes, BOX_PLAIN_NODES_PER_EDGE=0)
        search = boxes.prepare(asked)
        optima = [search.cheapest(row, bounds, None) for row in rows[:20]]
        answers.append(
            [
                (optimum.cost, sum(block.size for block in optimum.ties()))
                for optimum in optima
                if optimum is not REFUTED
            ]
        )
    assert search._layouts(()).whole.idle[0].layout["stride"].max() > 1
    assert answers[0] == answers[1]
    assert len(answers[0]) > 10


@pytest.mark.parametrize("power", [1, 2])
def test_the_relaxation_prices_coarse_steps_from_between_them(power, tuned):
    tuned(BOX_PLAIN_NODES=0, BOX_PLAIN_NODES_PER_EDGE=0)
    rng = np.random.default_rng(power)
    features = tuple(Var(i, f"x{i}", grid(0, 12, 3)) for i in range(5))
    rows = rng.uniform(0, 12, (300, 5))
    model = fitted(GradientBoostingClassifier(n_estimators=15, random_state=0), features, rows, rows.sum(axis=1) > 34)
    asked = problem(features, Compare("=", model, YES), power)
    search = boxes.prepare(asked)
    assert all(cases.agree(search, asked, origin, free(features), None) for origin in rng.integers(0, 16, (12, 5)) / 2)


def test_running_out_of_time_gives_a_bracket(cancer, monkeypatch, tuned):
    rows, forest = cancer
    asked = problem(forest.inputs, Compare("=", forest, YES))
    least = boxes.prepare(asked).cheapest(rows[0], free(forest.inputs), None).cost
    slices = iter(range(12))

    def check():
        if next(slices, None) is None:
            raise clock.expired()

    tuned(BOX_PLAIN_NODES=2**62)
    monkeypatch.setattr(walks, "clock", type("Clock", (), {"check": check}))
    with pytest.raises(OutOfTime) as raised:
        boxes.prepare(asked).cheapest(rows[0], free(forest.inputs), None)
    bracket = raised.value.partial
    assert 0 < bracket.lower <= least <= asked.cost.between(rows[0], bracket.world)
    assert asked.holds(rows[0], bracket.world[None, :]).all()


def test_a_hard_goal_without_a_model_is_passed_on(tuned):
    tuned(BOX_NODES_WITHOUT_A_MODEL=100)
    pigeons = tuple(Var(i, f"p{i}", grid(0, 11)) for i in range(13))
    apart = And(tuple(Not(Compare("=", a, b)) for a in pigeons for b in pigeons[: a.index]))
    with pytest.raises(Declined):
        boxes.prepare(problem(pigeons, apart)).find(np.zeros(13), free(pigeons))


def test_a_missing_value_that_the_library_refuses_is_an_error():
    booster = small_model(GradientBoostingClassifier(n_estimators=4, random_state=0))
    search = boxes.prepare(problem(NUMBERS, Compare("=", booster, YES)))
    with pytest.raises(InputError):
        search.find(np.array([math.nan, 5, 0, 0, 0]), Bounds.freeing([1], 5))


def test_declining_needs_no_numba():
    code = "import sys, cfcheck.search.boxes; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
