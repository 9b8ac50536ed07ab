"""Array arithmetic agrees with `Fraction`, also where machine integers would overflow."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfcheck.formula import operators
from cfcheck.formula import values as ops
from cfcheck.formula.domains import Grid, decimal
from cfcheck.formula.estimates import Estimates, TooClose
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.valuation import _ARRAYS
from cfcheck.syntax.quoting import quote_name, quote_string, unquote
from tests.naive import ARITHMETIC, FUNCTIONS, ORDERS

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
large = st.builds(Fraction, st.integers(-(2**63), 2**63), st.sampled_from([1, 3, 10, 2**31, 10**18]))
pairs = st.lists(st.tuples(large | st.none(), (large | st.none()).filter(lambda x: x != 0)), min_size=1, max_size=4)


@seeded
@given(pairs)
def test_operations(operands):
    left, right = (Rationals.of(side) for side in zip(*operands, strict=True))
    for name in ("+", "-", "*", "/", "min", "max", "mod"):
        expected = [None if None in pair else (ARITHMETIC | FUNCTIONS)[name](*pair) for pair in operands]
        assert operators.apply(name, [left, right], _ARRAYS).tolist() == expected
    for name, order in ORDERS.items():
        assert ops.compare(name, left, right).tolist() == [None not in pair and order(*pair) for pair in operands]
    assert ops.compare("=", left, right).tolist() == [a == b for a, b in operands]


@seeded
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=4))
def test_a_code_stands_for_its_shortest_decimal(codes):
    exact = [Fraction(repr(code)) for code in codes]
    assert Rationals.decimals(np.array(codes)).tolist() == exact
    assert Rationals.of(exact).total() == sum(exact)


def test_grid_codes_are_exact():
    grid = Grid(Fraction(-1), Fraction(1), Fraction(1, 1000), Fraction(-1))
    codes = grid.at(np.arange(grid.size))
    assert [decimal(code) for code in codes.tolist()] == [Fraction(k, 1000) for k in range(-1000, 1001)]
    assert grid.holds(codes).all()
    assert not grid.contains(0.1 + 0.2)


def test_infinity_is_above_everything_and_equals_itself():
    infinite = Rationals.of([math.inf] * 2)
    assert ops.compare(">", infinite, Rationals.of([10**30, math.inf])).tolist() == [True, False]
    assert ops.compare("=", infinite, Rationals.of([None, math.inf])).tolist() == [False, True]


def test_estimates_never_settle_a_close_call():
    tenth, fifth, sum_ = (Estimates.of(Rationals.of([Fraction(n, 10)])) for n in (1, 2, 3))
    assert ops.compare("<", tenth, fifth).tolist() == [True]
    with pytest.raises(TooClose):
        ops.compare(">", tenth + fifth, sum_)


@seeded
@given(st.text(min_size=1) | st.text('\\`"u0041\n', min_size=1))
def test_quoting_keeps_any_text(text):
    assert unquote(quote_name(text)) == unquote(quote_string(text)) == text
