import math
import random
from fractions import Fraction as F

import highspy
import numpy as np
import pytest

from cfcheck.classifiers.forms import Piecewise
from cfcheck.formula.rewrite import total
from cfcheck.formula.terms import TRUE, And, Compare, Math, Not, Predict, Score, Var, number
from cfcheck.formula.valuation import Valuation
from cfcheck.runtime import clock
from cfcheck.runtime.errors import Declined, OutOfTime
from cfcheck.runtime.trace import REFUTED
from cfcheck.search import milp, smt
from cfcheck.search.protocol import Bounds, Problem
from tests.search import solver_cases as cases
from tests.search.solver_cases import LABELS, YES, Goals, grid, norm, sweep

SHARP = cases.Logistic(slack=1e-9)


@pytest.fixture(autouse=True)
def nothing_is_listed_or_guessed(tuned):
    tuned(MILP_LISTED_FOR_ONE=0, MILP_LISTED_FOR_ALL=0, MILP_GUESSES=1)


def free(width):
    return Bounds.freeing(range(width), width)


def approved(model, inputs):
    return Compare("=", Predict("m", model, tuple(inputs), LABELS), YES)


def linear(slopes, bias):
    parts = tuple(Piecewise(np.zeros(0), np.array([[slope]]), np.zeros((1, 1)), np.zeros(1)) for slope in slopes)
    return cases.Perceptron(("",) * len(slopes), (0, 1), parts, np.array([float(bias)]), (), SHARP)


def answered(seed, make_goal, **options):
    try:
        return sweep(milp.prepare, seed, make_goal, **options)
    except Declined:
        return 0


def labelled(rng):
    model = cases.perceptron(rng, cases.FEATURES)
    return And((approved(model, cases.FEATURES), Goals(rng, linear=rng.random() < 0.7).formula(1)))


def test_labels_with_side_conditions_agree_with_brute_force():
    assert sum(answered(seed, labelled) for seed in range(30)) > 20


def test_scores_and_copies_agree_with_brute_force():
    assert sum(answered(seed, lambda rng: Goals(rng).about(cases.perceptron)) for seed in range(10)) > 6


@pytest.mark.parametrize("seed", range(6))
def test_deep_networks_agree_with_brute_force(seed):
    rng, features = (
        random.Random(seed),
        (cases.FLAG, cases.COLOUR, Var(2, "a", grid(-1, 1, "0.1")), Var(3, "b", grid(0, 3, "0.125"))),
    )
    model = cases.perceptron(rng, features, hidden=(8, 5), head=SHARP)
    rows = cases.solutions(Problem(features, TRUE, None, Valuation()), np.zeros(4), free(4))
    model.layers[-1][1][:] -= np.quantile(model.raw(rows), 0.9) + 1e-4
    problem = Problem(features, approved(model, features), norm([1, 2, 0, math.inf][seed % 4], features), Valuation())
    origin = np.array([rng.randrange(2), rng.randrange(3), rng.choice([0.0, -0.37]), rng.choice([1.0, 2.5])])
    assert cases.agree(milp.prepare(problem), problem, origin, free(4), None)


@pytest.mark.parametrize("lie", ["infeasible", "solution"])
def test_a_wrong_solver_cannot_change_an_answer(monkeypatch, lie):
    rng, status, solution = random.Random(0), highspy.Highs.getModelStatus, highspy.Highs.getSolution

    def wrong_status(self):
        return highspy.HighsModelStatus.kInfeasible if rng.random() < 0.3 else status(self)

    def wrong_solution(self):
        wrong = solution(self)
        wrong.row_dual = [dual * rng.choice([1, 1, 1, 3, -1]) for dual in wrong.row_dual]
        if rng.random() < 0.2:
            wrong.col_value = [rng.randrange(2) for _ in wrong.col_value]
        return wrong

    name, wrong = ("getModelStatus", wrong_status) if lie == "infeasible" else ("getSolution", wrong_solution)
    monkeypatch.setattr(highspy.Highs, name, wrong)
    assert sum(answered(seed, labelled, questions=1) for seed in range(8)) > 2


@pytest.mark.parametrize("power", [0, 1, 2, math.inf])
def test_a_space_too_large_to_list_agrees_with_z3(power):
    features = tuple(Var(i, f"x{i}", grid(0, high)) for i, high in enumerate([20_000, 70, 4, 55, 3]))
    model = linear([1.3e-4, 0.031, -0.4, 0.017, 0.3], -2.71828)
    problem = Problem(features, approved(model, features), norm(power, features), Valuation())
    origin = np.array([1500.0, 12, 3, 25, 1])
    ours, theirs = (engine.prepare(problem).cheapest(origin, free(5), None) for engine in (milp, smt))
    assert ours.cost == theirs.cost > 0
    if power:
        assert sum(block.size for block in ours.ties()) == sum(block.size for block in theirs.ties())


@pytest.mark.parametrize(("power", "best"), [(1, [0, 501]), (2, [201, 400]), (math.inf, [334, 334])])
def test_a_near_world_is_found_on_a_fine_grid(power, best):
    features = (Var(0, "a", grid(0, 10**9)), Var(1, "b", grid(0, 10**9)))
    problem = Problem(features, approved(linear([1, 2.001], -1001.2), features), norm(power, features), Valuation())
    origin = np.zeros(2)
    assert milp.prepare(problem).cheapest(origin, free(2), None).cost == problem.cost.between(
        origin, np.array(best, float)
    )


def test_costs_that_floats_cannot_tell_apart_are_compared_exactly():
    features = (Var(0, "a", grid(0, 10)), Var(1, "b", grid(0, 10)))
    for weights, best in [([1, 1 + F(1, 10**30)], [3, 0]), ([1 + F(1, 10**30), 1], [0, 3])]:
        problem = Problem(features, approved(linear([1, 1], -2.5), features), norm(1, features, weights), Valuation())
        optimum = milp.prepare(problem).cheapest(np.zeros(2), free(2), None)
        assert [block.rows().tolist() for block in optimum.ties()] == [[best]]


def test_monotonicity_is_proved_over_two_copies():
    *features, raised = everything = tuple(Var(i, f"x{i}", grid(0, 10**5)) for i in range(9))
    model = linear([2e-5, *[(-1) ** i * 1e-5 * math.sqrt(i) for i in range(1, 8)]], 0.1)
    before, after = (Predict("m", model, (first, *features[1:]), LABELS) for first in (features[0], raised))
    for hurt in (
        And((Compare("=", before, YES), Not(Compare("=", after, YES)))),
        Compare("<", Score(after, 1), Score(before, 1)),
    ):
        for relation, possible in ((">=", False), ("<=", True)):
            problem = Problem(everything, And((Compare(relation, raised, features[0]), hurt)), None, Valuation())
            assert (milp.prepare(problem).find(np.zeros(9), free(9)) is not REFUTED) == possible


def test_running_out_of_time_gives_a_true_bracket():
    features = tuple(Var(i, f"x{i}", grid(0, 10**5)) for i in range(40))
    model = linear([1e-5 * math.sqrt(i + 1) for i in range(40)], -20.0)
    problem = Problem(features, approved(model, features), norm(2, features), Valuation())
    with clock.TimeLimit(0.3), pytest.raises(OutOfTime) as raised:
        milp.prepare(problem).cheapest(np.zeros(40), free(40), None)
    assert raised.value.partial.lower <= 20**2 / sum(range(41)) * 1.001


@pytest.mark.parametrize("seed", range(8))
def test_a_quotient_by_many_values_agrees_with_brute_force(tuned, seed):
    tuned(MILP_OPTIONS=2)
    rng = random.Random(seed)
    debt, pay = features = Var(0, "debt", grid(-3, 20)), Var(1, "pay", grid(["0", "0.5"][seed % 2], 9, "0.5"))
    ratio = total(Math("/", (debt, pay)))
    origin = np.array([rng.randrange(15, 20), rng.choice([1.0, 2.25])])
    model = linear([rng.uniform(-0.1, 0.1), rng.uniform(0, 0.1), -1], rng.uniform(0, 1))
    goal = approved(model, [*features, ratio])
    if seed >= 4:  # Just either side of the greatest quotient, which is 40.
        goal = And((Not(goal), Compare(">", ratio, number(F("39.999" if seed < 6 else "40.001")))))
    problem = Problem(features, goal, norm([1, 2][seed // 2 % 2], features), Valuation())
    assert bool(cases.agree(milp.prepare(problem), problem, origin, free(2), None)) == (seed < 6)


def test_it_passes_on_what_it_cannot_express():
    features = (Var(0, "a", grid(0, 1000)), Var(1, "b", grid(0, 1000)))
    product = Compare("=", Math("*", features), number(7919))
    problem = Problem(features, And((approved(linear([1, 1], 0), features), product)), None, Valuation())
    with pytest.raises(Declined, match="cannot express"):
        milp.prepare(problem).find(np.zeros(2), free(2))
