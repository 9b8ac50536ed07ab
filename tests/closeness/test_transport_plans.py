"""The numerical core against linear programs, POT, and itself in exact arithmetic."""

import math
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np
import ot
import pytest
from scipy.optimize import linprog

from cfcheck.closeness.transport import entropy, floats, plan, proposal, simplex
from cfcheck.closeness.transport.costs import GroundCost, SeparableCosts
from cfcheck.formula.domains import Grid, decimal
from cfcheck.formula.points import Points
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Var
from cfcheck.model.groups import Sample
from cfcheck.runtime import clock
from cfcheck.runtime.errors import OutOfTime, TooLarge

SPECIAL = (2.0, 999.0)


def features(count, special=()):
    return tuple(Var(index, f"x{index}", replace(Grid.counting(5), special=special)) for index in range(count))


def case(seed, most, spread=4, heavy=False):
    """Distinct worlds on a coarse grid, so that ties abound, with a category and some missing and special values."""
    random = np.random.default_rng(seed)
    sides = []
    for _ in range(2):
        rows = random.integers(0, spread, (random.integers(most // 2, most + 1), 3)) / [1, 10, 1]
        if seed % 3 == 0:
            rows[random.random(rows.shape) < 0.1] = -1
            rows[random.random(rows.shape) < 0.1] = random.choice(SPECIAL)
        rows = np.unique(rows, axis=0)
        sides.append(np.where(rows < 0, np.nan, rows))
    power = [2, 1, 2, 0, math.inf][seed % 5]
    rates = (None,) * 3 if power == 0 else (Fraction(1, 3), Fraction(int(random.integers(1, 40)), 7), None)
    ground = GroundCost(power, features(3, SPECIAL), rates, (Fraction(1), Fraction(2, 3), Fraction(1)))
    weights = [Rationals.whole(random.integers(1, 10**14 if heavy else 2 + seed % 4, len(side))) for side in sides]
    return ground, *sides, *plan.masses(*weights)


def plain_cost(ground, one, other):
    gaps = []
    for old, new, rate, flat in zip(one.tolist(), other.tolist(), ground.rates, ground.flats, strict=True):
        if old == new or (math.isnan(old) and math.isnan(new)):
            gaps.append(0)
        elif rate is None or math.isnan(old + new) or {old, new} & {*SPECIAL}:
            gaps.append(flat)
        else:
            gaps.append(rate * abs(decimal(old) - decimal(new)) ** (2 if ground.power == 2 else 1))
    return max(gaps) if ground.power == math.inf else sum(gaps)


@pytest.fixture(autouse=True)
def pot_from_the_start(tuned):
    tuned(TRANSPORT_IMPORT_ARCS=0)


@pytest.fixture
def pivots(monkeypatch):
    """The exact simplex's pivots."""
    made, pivot = [], simplex.Basis._pivot
    monkeypatch.setattr(simplex.Basis, "_pivot", lambda *arc: made.append(pivot(*arc)))
    return made


def exact_only(tuned):
    tuned(TRANSPORT_FEW_ARCS=math.inf)


def assert_same(one, other):
    assert one.cost == other.cost
    assert (one.source.tolist(), one.target.tolist()) == (other.source.tolist(), other.target.tolist())
    assert one.chances().floats() == pytest.approx(other.chances().floats(), abs=1e-11)


@pytest.mark.parametrize("few_arcs", [0, math.inf], ids=["pot", "python"])
@pytest.mark.parametrize("seed", range(30))
def test_small_plans_agree_with_linear_programs_over_the_optimal_face(seed, few_arcs, tuned):
    tuned(TRANSPORT_FEW_ARCS=few_arcs)
    ground, sources, targets, supply, demand = case(seed, 6, 3)
    found = plan.optimal_plan(SeparableCosts(ground, sources, targets), supply, demand)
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
def test_column_generation_agrees_with_the_exact_simplex_on_all_pairs(seed, tuned):
    ground, sources, targets, supply, demand = case(seed, 90, 7, heavy=seed % 4 == 1)
    costs = SeparableCosts(ground, sources, targets)
    tuned(TRANSPORT_COARSEST=50)
    tuned(TRANSPORT_ADDED=2)
    tuned(TRANSPORT_SLICE=2**32 if seed % 2 else 2**10)
    tuned(TRANSPORT_FEW_ARCS=0)
    generated, nearest = plan.optimal_plan(costs, supply, demand), plan.cheapest(costs)
    exact_only(tuned)
    assert_same(generated, plan.optimal_plan(costs, supply, demand))
    assert np.array_equal(nearest, plan.cheapest(costs))


def test_a_difference_too_small_for_floats_still_breaks_ties(tuned):
    random = np.random.default_rng(1)
    sources, targets = (np.column_stack([random.integers(0, 2, 80), random.permutation(80)]) * 1.0 for _ in range(2))
    ground = GroundCost(2, features(2), (Fraction(1), Fraction(1, 10**40)), (Fraction(1),) * 2)
    costs, ones = SeparableCosts(ground, sources, targets), np.ones(80, dtype=np.int64)
    generated = plan.optimal_plan(costs, ones, ones)
    assert len(generated.source) < 100
    exact_only(tuned)
    assert_same(generated, plan.optimal_plan(costs, ones, ones))


@pytest.mark.parametrize("seed", range(8))
def test_a_basis_for_other_masses_is_repaired(seed):
    ground, sources, targets, supply, demand = case(seed, 25)
    costs = SeparableCosts(ground, sources, targets)
    arcs = (*costs.pairs(), costs.exact(*costs.pairs()))
    others = proposal.perturbed(supply[::-1], demand[::-1])
    _, _, tree = proposal.propose(*others, (*arcs[:2], arcs[2] * 1.0), 0.0 * supply, 0.0 * demand)
    basis = simplex.Basis(supply, demand, tree, costs.exact, costs.ceiling + 1)
    basis.improve(*arcs)
    assert (
        Fraction(basis.optimum(*arcs).cost, costs.unit * supply.sum()) == plan.optimal_plan(costs, supply, demand).cost
    )


@pytest.mark.parametrize("power", [0, 1, 2, math.inf])
def test_the_basis_from_pot_needs_no_pivot_where_costs_and_masses_tie(power, pivots):
    sources, targets = np.random.default_rng(0).integers(0, 9, (2, 400, 3)) * 1.0
    ground = GroundCost(power, features(3), (Fraction(1) if power else None,) * 3, (Fraction(1),) * 3)
    ones = np.ones(400, dtype=np.int64)
    found = plan.optimal_plan(SeparableCosts(ground, sources, targets), ones, ones)
    plan.extremes(ones, ones, found.source, found.target, Rationals.whole(found.source * found.target % 3))
    assert len(pivots) == 0


def test_special_values_are_left_out_of_the_variance():
    members = Sample(Points(np.array([[0.0], [4.0], [999.0], [np.nan]])), Rationals.full(4, 1))
    costs = SeparableCosts(GroundCost.standardised(features(1, (999.0,)), members), *[members.points.codes] * 2)
    table = [[0, 4, 1, 1], [4, 0, 1, 1], [1, 1, 0, 1], [1, 1, 1, 0]]
    assert (costs.exact(*costs.pairs()).reshape(4, 4) / costs.unit).tolist() == table


def test_masses_too_unequal_for_floats(tuned):
    ground, sources, targets, supply, demand = case(2, 90, 7)
    supply, demand = plan.masses(
        *(Rationals.of([Fraction(1, 10 ** (k % 30)) for k in range(len(side))]) for side in (supply, demand))
    )
    costs = SeparableCosts(ground, sources, targets)
    tuned(TRANSPORT_COARSEST=50)
    generated = plan._optimum(costs, supply, demand)
    exact_only(tuned)
    assert generated.cost == plan._optimum(costs, supply, demand).cost


def test_a_small_plan_does_not_import_pot():
    script = "import sys, cfcheck; list(cfcheck.load('specs/transport/hiring.cf').check()); exit('ot' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_cost_is_that_of_dense_emd():
    random = np.random.default_rng(0)
    sources, targets = random.normal(size=(700, 4)).round(3), random.normal(1, 2, size=(900, 4)).round(3)
    costs = SeparableCosts(GroundCost(2, features(4), (Fraction(1),) * 4, (Fraction(1),) * 4), sources, targets)
    found = plan.optimal_plan(costs, *plan.masses(Rationals.full(700, 1), Rationals.full(900, 1)))
    assert float(found.cost) == pytest.approx(ot.emd2([], [], ot.dist(sources, targets), numItermax=10**8), rel=1e-12)
    assert_same(found.reversed().reversed(), found)


def test_a_plan_that_is_not_optimal_fails_its_certificate():
    ones, (source, target), costs = np.ones(2, dtype=np.int64), np.divmod(np.arange(4), 2), np.array([1, 0, 0, 1])
    basis = simplex.Basis(ones, ones, np.full(5, 4), np.add, 9)
    basis.improve(source[[0, 3]], target[[0, 3]], costs[[0, 3]])
    with pytest.raises(AssertionError, match="certificate"):
        basis.optimum(source, target, costs)


def test_a_large_plan_stops_at_the_time_limit():
    ground, sources, targets, supply, demand = case(2, 400, 20)
    with pytest.raises(OutOfTime), clock.TimeLimit(0):
        plan.optimal_plan(SeparableCosts(ground, sources, targets), supply, demand)


def test_too_many_ties_are_refused(monkeypatch):
    monkeypatch.setattr(floats, "TIED_PAIRS", 5000)
    sources, ones = np.arange(100.0)[:, None], np.ones(100, dtype=np.int64)
    costs = SeparableCosts(GroundCost(0, features(1), (None,), (Fraction(1),)), sources, sources + 100)
    with pytest.raises(TooLarge, match="tie"):
        plan.optimal_plan(costs, ones, ones)


@pytest.mark.parametrize("seed", range(12))
def test_maximum_entropy_recovers_a_product_whose_arcs_differ_by_many_orders(seed):
    """Dense blocks, of which some are apart and some hang together by very light arcs."""
    random = np.random.default_rng(seed)
    size, block = 120, random.choice([12, 30, 120])
    source, target = np.divmod(np.arange(size * size), size)
    bridges = random.random(size * size) < seed % 3 / 300
    kept = (source // block == target // block) | bridges
    tail, head = source[kept], size + target[kept]
    levels = random.normal(0, seed % 4, size)[np.arange(size) // block]
    factors = np.exp(random.normal(0, 2, 2 * size) + np.r_[levels, -levels])
    flow = factors[tail] * factors[head]
    mass = np.bincount(tail, flow, 2 * size) + np.bincount(head, flow, 2 * size)
    found = entropy.maximum_entropy(tail, head, mass / mass.max()) * mass.max()
    assert np.abs((found - flow) / mass[tail]).max() < 1e-9
