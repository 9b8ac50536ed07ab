"""The numerical core against linear programs, POT, and itself in exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

from cfcheck.closeness.transport import generation, plan, simplex, sketch
from cfcheck.closeness.transport.costs import Ground, Separable
from cfcheck.formula.domains import decimal
from cfcheck.formula.rationals import Rationals
from cfcheck.runtime import clock
from cfcheck.runtime.errors import OutOfTime, TooLarge


def case(seed, most, spread=4, heavy=False):
    """Distinct worlds on a coarse grid, so that ties abound, with a category and some missing values."""
    random = np.random.default_rng(seed)
    sides = []
    for _ in range(2):
        rows = random.integers(0, spread, (random.integers(most // 2, most + 1), 3)) / [1, 10, 1]
        if seed % 3 == 0:
            rows[random.random(rows.shape) < 0.1] = -1
        rows = np.unique(rows, axis=0)
        sides.append(np.where(rows < 0, np.nan, rows))
    power = [2, 1, 2, 0, math.inf][seed % 5]
    rates = (None,) * 3 if power == 0 else (Fraction(1, 3), Fraction(int(random.integers(1, 40)), 7), None)
    ground = Ground(power, (0, 1, 2), rates, (Fraction(1), Fraction(2, 3), Fraction(1)))
    weights = [Rationals.whole(random.integers(1, 10**14 if heavy else 2 + seed % 4, len(side))) for side in sides]
    return ground, *sides, *plan.masses(*weights)


def plain_cost(ground, one, other):
    gaps = []
    for old, new, rate, flat in zip(one.tolist(), other.tolist(), ground.rates, ground.flats, strict=True):
        if old == new or (math.isnan(old) and math.isnan(new)):
            gaps.append(0)
        elif rate is None or math.isnan(old + new):
            gaps.append(flat)
        else:
            gaps.append(rate * abs(decimal(old) - decimal(new)) ** (2 if ground.power == 2 else 1))
    return max(gaps) if ground.power == math.inf else sum(gaps)


def exact_only(monkeypatch):
    monkeypatch.setattr(plan, "FEW_ARCS", math.inf)
    monkeypatch.setattr(simplex, "FEW_ARCS", math.inf)


def assert_same(one, other):
    assert one.cost == other.cost
    assert (one.source.tolist(), one.target.tolist()) == (other.source.tolist(), other.target.tolist())
    assert one.chances().floats() == pytest.approx(other.chances().floats(), abs=1e-11)


@pytest.mark.parametrize("seed", range(30))
def test_small_plans_agree_with_linear_programs_over_the_optimal_face(seed):
    ground, sources, targets, supply, demand = case(seed, 6, 3)
    found = plan.optimal_plan(Separable(ground, sources, targets), supply, demand)
    n, m = len(sources), len(targets)
    costs = np.array([float(plain_cost(ground, s, t)) for s in sources for t in targets])
    margins = np.vstack([np.kron(np.eye(n), np.ones(m)), np.kron(np.ones(n), np.eye(m))])
    masses = np.r_[supply, demand] / supply.sum()
    best = linprog(costs, A_eq=margins, b_eq=masses).fun
    assert float(found.cost) == pytest.approx(best)

    def most(gains):
        return -linprog(-gains, A_eq=np.vstack([margins, costs]), b_eq=np.r_[masses, best]).fun

    face = np.zeros(n * m, dtype=bool)
    face[found.source * m + found.target] = True
    assert most(1.0 * ~face) < 1e-7

    # A plan with these margins is on the face. If it is positive there and a product, it has maximum entropy.
    flow = found.chances().floats() * masses[found.source]
    assert margins[:, face] @ flow == pytest.approx(masses, abs=1e-12)
    assert costs[face] @ flow == pytest.approx(best)
    factors = np.linalg.lstsq(margins[:, face].T, np.log(flow))[0]
    assert margins[:, face].T @ factors == pytest.approx(np.log(flow), abs=1e-9)
    assert found.unique == (np.linalg.matrix_rank(margins[:, face]) == face.sum())

    gains = np.random.default_rng(seed).integers(0, 3, n * m)
    low, high = plan.extremes(supply, demand, found.source, found.target, Rationals.whole(gains[face]))
    assert (float(low), float(high)) == pytest.approx((-most(-gains), most(gains)), abs=1e-7)


@pytest.mark.parametrize("seed", range(15))
def test_column_generation_agrees_with_the_exact_simplex_on_all_pairs(seed, monkeypatch):
    ground, sources, targets, supply, demand = case(seed, 90, 7, heavy=seed % 4 == 1)
    costs = Separable(ground, sources, targets)
    monkeypatch.setattr(generation, "_COARSEST", 50)
    monkeypatch.setattr(generation, "_KEEP", 2)
    monkeypatch.setattr(plan, "FEW_ARCS", 0)
    monkeypatch.setattr(simplex, "FEW_ARCS", 0)
    generated, nearest = plan.optimal_plan(costs, supply, demand), plan.cheapest(costs)
    exact_only(monkeypatch)
    assert_same(generated, plan.optimal_plan(costs, supply, demand))
    assert np.array_equal(nearest, plan.cheapest(costs))


def test_a_difference_too_small_for_floats_still_breaks_ties(monkeypatch):
    random = np.random.default_rng(1)
    sources, targets = (np.column_stack([random.integers(0, 2, 80), random.permutation(80)]) * 1.0 for _ in range(2))
    ground = Ground(2, (0, 1), (Fraction(1), Fraction(1, 10**40)), (Fraction(1),) * 2)
    costs, ones = Separable(ground, sources, targets), np.ones(80, dtype=np.int64)
    generated = plan.optimal_plan(costs, ones, ones)
    assert len(generated.source) < 100
    exact_only(monkeypatch)
    assert_same(generated, plan.optimal_plan(costs, ones, ones))


@pytest.mark.parametrize("seed", range(8))
def test_a_basis_for_other_masses_is_repaired(seed):
    ground, sources, targets, supply, demand = case(seed, 25)
    costs = Separable(ground, sources, targets)
    arcs = (*costs.pairs(), costs.exact(*costs.pairs()))
    basis = None
    for masses in ((supply[::-1], demand[::-1]), (supply, demand)):
        basis = simplex.Basis(*masses, basis)
        basis.price(costs.exact(*basis.arcs()[:2]), costs.ceiling + 1)
        basis.improve(*arcs)
    assert basis.optimum(*arcs).cost == simplex.solve(supply, demand, *arcs).cost


def test_the_cost_is_that_of_pot():
    ot = pytest.importorskip("ot")
    random = np.random.default_rng(0)
    sources, targets = random.normal(size=(700, 4)).round(3), random.normal(1, 2, size=(900, 4)).round(3)
    costs = Separable(Ground(2, (0, 1, 2, 3), (Fraction(1),) * 4, (Fraction(1),) * 4), sources, targets)
    found = plan.optimal_plan(costs, *plan.masses(Rationals.full(700, 1), Rationals.full(900, 1)))
    assert float(found.cost) == pytest.approx(ot.emd2([], [], ot.dist(sources, targets), numItermax=10**8), rel=1e-12)
    assert_same(found.reversed().reversed(), found)


def test_a_plan_that_is_not_optimal_fails_its_certificate():
    ones, (source, target), costs = np.ones(2, dtype=np.int64), np.divmod(np.arange(4), 2), np.array([1, 0, 0, 1])
    basis = simplex.Basis(ones, ones)
    basis.price(np.zeros(0), 9)
    basis.improve(source[[0, 3]], target[[0, 3]], costs[[0, 3]])
    with pytest.raises(AssertionError, match="certificate"):
        basis.optimum(source, target, costs)


def test_a_large_plan_stops_at_the_time_limit():
    ground, sources, targets, supply, demand = case(2, 400, 20)
    with pytest.raises(OutOfTime), clock.TimeLimit(0):
        plan.optimal_plan(Separable(ground, sources, targets), supply, demand)


def test_too_many_ties_are_refused(monkeypatch):
    monkeypatch.setattr(sketch, "TIED_ARCS", 5000)
    sources, ones = np.arange(100.0)[:, None], np.ones(100, dtype=np.int64)
    costs = Separable(Ground(0, (0,), (None,), (Fraction(1),)), sources, sources + 100)
    with pytest.raises(TooLarge, match="tie"):
        plan.optimal_plan(costs, ones, ones)
