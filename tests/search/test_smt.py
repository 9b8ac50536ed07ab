import math
import random
from fractions import Fraction as F

import numpy as np
import pytest

from cfcheck.formula.domains import BOOL
from cfcheck.formula.terms import And, Changes, Compare, If, Math, Not, Or, Predict, Score, Var, number
from cfcheck.formula.valuation import Valuation
from cfcheck.runtime import clock
from cfcheck.runtime.errors import OutOfTime
from cfcheck.runtime.trace import REFUTED
from cfcheck.search import smt
from cfcheck.search.protocol import Bounds, Bracket, Problem
from tests.search import solver_cases as cases
from tests.search.solver_cases import Goals, grid, norm, sweep


def free(width):
    return Bounds.freeing(range(width), width)


def numbers(count, high):
    return tuple(Var(i, f"x{i}", grid(0, high)) for i in range(count))


def prepared(features, goal, power=1):
    return smt.prepare(Problem(features, goal, norm(power, features), Valuation()))


@pytest.fixture(params=[4, 2**13], ids=["blocks checked by the solver", "blocks checked by listing"])
def seeds(request, tuned):
    tuned(BLOCK_LISTED=request.param)
    return range(request.param, request.param + 20)


def test_rules_agree_with_brute_force(seeds):
    assert sum(sweep(smt.prepare, seed, lambda rng: Goals(rng).formula(3)) for seed in seeds) > 10


def test_ensembles_agree_with_brute_force(seeds):
    assert sum(sweep(smt.prepare, seed, lambda rng: Goals(rng).about(cases.boosted)) for seed in seeds) > 10


def test_networks_agree_with_brute_force():
    assert sum(sweep(smt.prepare, seed, lambda rng: Goals(rng).about(cases.perceptron)) for seed in range(8)) > 4


def test_a_quotient_of_large_features_is_exact():
    amount, months = features = Var(0, "amount", grid(250, 20_000)), Var(1, "months", grid(4, 72))
    goal = Compare("=", Math("/", (amount, months)), number(F(1000, 7)))
    optimum = prepared(features, goal).cheapest(np.array([5000.0, 20.0]), free(2), None)
    assert optimum.world.tolist() == [3000, 21]


def test_l2_spreads_a_change_over_a_large_grid():
    features = numbers(3, 10**6)
    goal = Compare(">=", Math("+", features), number(1_000_000))
    optimum = prepared(features, goal, 2).cheapest(np.zeros(3), free(3), None)
    ties = cases.keys(np.concatenate([block.rows() for block in optimum.ties()]))
    assert ties == [(333333, 333333, 333334), (333333, 333334, 333333), (333334, 333333, 333333)]


@pytest.mark.parametrize(("power", "count"), [(0, 990**6), (math.inf, 12**6 - 11**6)])
def test_many_ties_come_in_few_blocks(power, count):
    features = numbers(6, 1000)
    tests = tuple(Compare(">", feature, number(10)) for feature in features)
    optimum = prepared(features, Or(tests) if power else And(tests), power).cheapest(np.zeros(6), free(6), None)
    sizes = [block.size for block in optimum.ties()]
    assert sum(sizes) == count
    assert len(sizes) <= 64


def test_ties_survive_other_questions():
    features = numbers(4, 1)
    search = prepared(features, Compare("=", Changes(features), number(2)), 0)
    rows = []
    for block in search.cheapest(np.zeros(4), free(4), None).ties():
        assert search.find(np.array([1.0, np.nan, 0.5, 1.0]), Bounds.freeing([0], 4)) is REFUTED
        rows += block.rows().tolist()
    assert len(rows) == len(set(map(tuple, rows))) == 6
    assert {sum(row) for row in rows} == {2}


def test_a_long_chain_needs_no_recursion():
    flags = tuple(Var(i, f"u{i}", BOOL) for i in range(1500))
    parity = flags[0]
    for flag in flags[1:]:
        parity = If(flag, Not(parity), parity)
    search = smt.prepare(Problem(flags, And((parity, Not(parity))), None, Valuation()))
    assert search.find(np.zeros(len(flags)), free(len(flags))) is REFUTED


def test_monotone_trees_are_proved_without_visiting_the_cells_near_the_boundary(monkeypatch):
    features = numbers(5, 3)
    model = cases.boosted(random.Random(3), features)
    trees = model.trees
    for node in np.flatnonzero((trees.column == 0) & (trees.subset < 0)):
        trees.column[node] = 1
    object.__setattr__(model, "head", cases.Logistic(slack=100.0))
    here = Predict("m", model, features, cases.LABELS)
    there = Predict("m", model, (Math("+", (features[0], number(1))), *features[1:]), cases.LABELS)
    monkeypatch.setattr(Problem, "holds", lambda *_: pytest.fail("a spurious world was proposed"))
    for goal in (Not(Compare("=", here, there)), Compare("<", Score(there, 1), Score(here, 1))):
        assert prepared(features, goal).find(np.zeros(5), free(5)) is REFUTED


def test_running_out_of_time_gives_a_bracket():
    pigeons = numbers(13, 11)
    apart = [Not(Compare("=", a, b)) for a in pigeons for b in pigeons[: a.index]]
    far = And(tuple(Compare("=", pigeon, number(11)) for pigeon in pigeons))
    search = prepared(pigeons, Or((far, And(tuple(apart)))))
    with clock.TimeLimit(0.3), pytest.raises(OutOfTime) as raised:
        search.cheapest(np.zeros(13), free(13), None)
    assert isinstance(raised.value.partial, Bracket)
    assert search.find(np.full(13, 11.0), Bounds.freeing([], 13)).tolist() == [11] * 13
