import random
from fractions import Fraction as F

import numpy as np
import pytest

from cfcheck.formula.domains import NUMBER
from cfcheck.formula.terms import And, Changes, Compare, Const, Keep, Math, Not, Old, Or, Predict, Score, Var, number
from cfcheck.formula.valuation import Valuation
from cfcheck.runtime.errors import Declined
from cfcheck.runtime.trace import REFUTED
from cfcheck.search import additive
from cfcheck.search.protocol import Bounds, Problem
from tests.search import solver_cases as cases
from tests.search.solver_cases import COLOUR, FEATURES, FLAG, LABELS, LEVEL, YES, X, Y, grid, norm
from tests.search.test_milp import SHARP, approved, free, linear

RELATIONS = ["<", "<=", ">", ">="]


def condition(rng):
    feature, relation = rng.choice([X, Y]), rng.choice([*RELATIONS, "="])
    literal = number(F(rng.choice(["0", "1", "0.3", "0.75", "1/3", "-5"])))
    return rng.choice(
        [
            Compare(relation, feature, Old(feature)),
            Not(Compare(relation, literal, feature)),
            Or((Compare(relation, feature, literal), Compare("=", feature, Const(None, NUMBER)))),
            Compare(relation, Math("abs", (Math("-", (feature, Old(feature))),)), literal),
            Compare(relation, feature, Math("+", (Old(feature), literal))),
            Not(Compare("=", COLOUR, Old(COLOUR))),
            Compare(">=", LEVEL, Old(LEVEL)),
            FLAG,
            Keep(tuple(rng.sample(FEATURES, 2)), frozenset()),
            Compare(rng.choice(["<", "<="]), Changes(FEATURES), number(rng.randrange(4))),
            Not(Compare(">", Changes(FEATURES), number(F(5, 2)))),
        ]
    )


def goal(rng, head):
    inputs = rng.choice([FEATURES, FEATURES, (Y, COLOUR, number(F("0.3")), X)])
    use = Predict("m", cases.perceptron(rng, inputs, (), head), inputs, LABELS)
    score = Compare(rng.choice(RELATIONS), Score(use, rng.randrange(2)), number(F(rng.choice(["0.5", "0.7", "0.2"]))))
    core = rng.choice([Compare("=", use, YES), score])
    return And((rng.choice([core, Not(core)]), *(condition(rng) for _ in range(rng.randrange(4)))))


def summed_norm(rng):
    return norm(rng.choice([1, 2]), weights=[rng.choice([1, 1, 1, 1, 2, "0.2", 0]) for _ in FEATURES])


def outcomes(seed, head):
    """For each question whether it has a world, or None if it was passed on."""
    rng = random.Random(seed)
    problem = cases.problem_of(rng, goal(rng, head), summed_norm(rng))
    search = additive.prepare(problem)
    for _ in range(3):
        try:
            yield cases.agree(search, problem, *cases.question(rng))
        except Declined:
            yield None


@pytest.mark.parametrize("head", [SHARP, cases.Logistic()], ids=["sharp", "rounded"])
def test_answers_and_ties_agree_with_brute_force(head):
    found = [outcome for seed in range(100) for outcome in outcomes(seed, head)]
    assert found.count(True) > 100
    assert found.count(False) > 30
    assert found.count(None) < 30


@pytest.mark.parametrize(("power", "world"), [(1, [10**9, 250_000_001]), (2, [900_000_000, 450_000_001])])
def test_vast_domains_are_not_listed(power, world):
    features = (Var(0, "a", grid(0, 10**9, 10**8)), Var(1, "b", grid(0, 10**9)))
    rising = Compare(">=", features[1], Old(features[1]))
    goal = And((approved(linear([2.0, 1.0], -2_250_000_000.5), features), rising))
    search = additive.prepare(Problem(features, goal, norm(power, features), Valuation()))
    optimum = search.cheapest(np.zeros(2), free(2), None)
    assert [block.rows().tolist() for block in optimum.ties()] == [[world]]
    assert search.find(np.zeros(2), Bounds.freeing([1], 2)) is REFUTED


def test_a_plateau_of_ties_is_passed_on():
    features = tuple(Var(index, f"x{index}", grid(0, 1000)) for index in range(4))
    problem = Problem(features, approved(linear([1.0] * 4, -1500.5), features), norm(1, features), Valuation())
    with pytest.raises(Declined):
        additive.prepare(problem).cheapest(np.zeros(4), free(4), None)


def test_other_goals_are_declined():
    rng = random.Random(0)
    flat, deep = (approved(cases.perceptron(rng, FEATURES, hidden), FEATURES) for hidden in [(), (3,)])
    others = [
        deep,
        Or((flat, FLAG)),
        And((flat, Compare("<", X, Y))),
        And((flat, Compare(">=", Changes(FEATURES), number(2)))),
        And((flat, approved(linear([1.0], 0), [X]))),
        approved(linear([1.0, 1.0], 0), [X, X]),
        approved(linear([1.0], 0), [Math("-", (X, Y))]),
    ]
    assert additive.prepare(Problem(FEATURES, flat, None, Valuation()))
    for goal in others:
        with pytest.raises(Declined):
            additive.prepare(Problem(FEATURES, goal, None, Valuation()))
