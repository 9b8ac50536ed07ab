"""Circuits with many rows, and numbers at the edge of what floats hold."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

from cfcheck.formula.domains import BOOL, Grid
from cfcheck.formula.estimates import Estimates
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Compare, Math, Not, Or, Var, number
from cfcheck.runtime import limits
from cfcheck.weigh import eliminate
from cfcheck.weigh.circuit import Circuit, Input
from cfcheck.weigh.listing import listing
from cfcheck.weigh.setting import example

WIDE = Grid(*map(Fraction, (0, 1000, 1, 0)))
STARTS = np.arange(0.0, 300, 3)


def walk():
    """Each row starts somewhere, takes four steps of 0 to 3, and never rests on a multiple of 5."""
    place, steps, gates, factors = Var(0, "start", WIDE), {}, {}, []
    for index in range(1, 9, 2):
        step, after = Var(index, "step", WIDE), Var(index + 1, "place", WIDE)
        steps[index] = Input(step, np.arange(4), Rationals.of(Fraction(n, 10) for n in (1, 2, 3, 4)))
        gates[index + 1], place = (after, Math("+", (place, step))), after
        factors.append(Not(Compare("=", Math("mod", (place, number(5))), number(0))))
    return Circuit(steps, gates, tuple(factors), {0: STARTS}, len(STARTS)), place


def ends(start):
    weights = {}
    for steps in itertools.product(range(4), repeat=4):
        *_, end = places = list(itertools.accumulate(steps, initial=int(start)))[1:]
        if all(place % 5 for place in places):
            weights[end] = weights.get(end, 0) + Fraction(int(np.prod(np.add(steps, 1))), 10**4)
    return weights


@pytest.mark.parametrize("memory", [2**30, 2**15])
@pytest.mark.parametrize("exact", [True, False])
def test_rows_get_their_own_answers_within_the_memory_limit(memory, exact, monkeypatch, tuned):
    monkeypatch.setattr(limits, "WORKING_BYTES", memory)
    tuned(TABLE_READ_WHOLE=4, EXACT_WORK=0)
    circuit, end = walk()
    found = eliminate.chance(circuit, Compare("=", Math("mod", (end, number(2))), number(0)), exact)
    expected = [sum(w for e, w in each.items() if e % 2 == 0) / sum(each.values()) for each in map(ends, STARTS)]
    if exact:
        assert found.tolist() == expected
    else:
        assert all(
            abs(Fraction(v) - x) <= e < 1e-12 for v, e, x in zip(found.value, found.error, expected, strict=True)
        )


def test_a_listing_merges_settings_and_an_example_is_one_of_them():
    circuit, end = walk()
    found = listing(circuit, [end])
    listed = list(zip(found.rows.tolist(), found.codes[:, 0].tolist(), found.weights.tolist(), strict=True))
    assert listed == [(row, *pair) for row, start in enumerate(STARTS) for pair in sorted(ends(start).items())]
    assert example(circuit.take(np.array([7])), [end])[0] in ends(STARTS[7])
    assert example(circuit.take(np.array([7])).where(Compare(">", end, number(33))), [end]) is None


def test_tiny_weights_do_not_underflow_to_zero(tuned):
    tuned(EXACT_WORK=0)
    rare, coins = Fraction(1, 10**30), [Var(index, "coin", BOOL) for index in range(41)]
    inputs = {coin.index: Input(coin, np.arange(2), Rationals.of([1 - rare, rare])) for coin in coins}
    circuit = Circuit(inputs, factors=tuple(coins[:39]))
    assert eliminate.weight(circuit, exact=False).tolist() == [rare**39]
    half = eliminate.chance(circuit.where(Or(tuple(coins[39:]))), coins[40], exact=False)
    assert isinstance(half, Estimates)
    assert half.value[0] == pytest.approx(0.5)
