import math
from fractions import Fraction as F

import numpy as np
import pytest

from cfcheck.formula.domains import BOOL
from cfcheck.formula.terms import Predict, Var
from cfcheck.formula.valuation import Valuation
from cfcheck.runtime import clock
from cfcheck.runtime.errors import Declined, OutOfTime
from cfcheck.runtime.trace import REFUTED
from cfcheck.search import outward
from cfcheck.search.protocol import Bounds, Problem
from tests.search.solver_cases import Goals, any_norm, grid, norm, sweep

FEATURES = tuple(Var(i, f"x{i}", grid(0, 10**9)) for i in range(4))
ORIGIN, FREE = np.full(4, 5e8), Bounds.freeing(range(4), 4)


class Opaque:
    def __init__(self, rule):
        self.rule, self.batches = rule, []

    def predict(self, inputs):
        self.batches.append(len(inputs))
        return self.rule(inputs - ORIGIN).astype(float)


def prepared(model, power=1):
    return outward.prepare(Problem(FEATURES, Predict("f", model, FEATURES, BOOL), norm(power, FEATURES), Valuation()))


@pytest.mark.parametrize("batch", [64, 2**14])
def test_it_agrees_with_brute_force(tuned, batch):
    tuned(OUTWARD_BATCH=batch)
    seeds = range(batch, batch + 40)
    assert sum(sweep(outward.prepare, seed, lambda rng: Goals(rng).formula(3), any_norm) for seed in seeds) > 30


@pytest.mark.parametrize(("power", "steps", "ties"), [(1, 12, 13), (2, 72, 1), (math.inf, 6, 13**2)])
def test_a_near_world_in_a_vast_space_takes_little_work(power, steps, ties):
    model = Opaque(lambda change: change[:, 0] - change[:, 1] >= 12)
    optimum = prepared(model, power).cheapest(ORIGIN, FREE, None)
    assert optimum.cost == F(steps, 10 ** (18 if power == 2 else 9))
    assert sum(model.batches) < 200_000
    assert max(model.batches) <= 2**14
    assert sum(block.size for block in optimum.ties()) == ties


def test_a_budget_proves_that_nothing_is_near():
    assert prepared(Opaque(lambda change: change[:, 0] > 10)).cheapest(ORIGIN, FREE, F(10, 10**9)) is REFUTED


def test_an_unfinished_search_never_says_there_is_no_world(tuned):
    search = prepared(Opaque(lambda change: change[:, 0] > 10**6))
    with clock.TimeLimit(0.1), pytest.raises(OutOfTime):
        search.find(ORIGIN, FREE)
    tuned(OUTWARD_WORLDS=10_000)
    with pytest.raises(Declined) as raised:
        search.cheapest(ORIGIN, FREE, None)
    assert raised.value.partial.world is None
    assert F(5, 10**9) < raised.value.partial.lower < F(20, 10**9)
