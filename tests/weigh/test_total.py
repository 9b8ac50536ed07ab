"""Sums over a space, held against listing it."""

import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import cfcheck
from cfcheck.formula import values as ops
from cfcheck.formula.domains import BOOL, Grid
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rewrite import indicator
from cfcheck.formula.terms import And, Compare, If, Math, Not, Or, Var, number
from cfcheck.formula.valuation import Valuation
from cfcheck.model.space import every_value
from cfcheck.runtime.errors import InputError, TooLarge
from cfcheck.weigh.total import total


def grid(index, low, high, step=1):
    return Var(index, f"x{index}", Grid(Fraction(low), Fraction(high), Fraction(step), Fraction(low)))


NUMBERS = [grid(0, 0, 6), grid(1, -2, 2, "0.5"), grid(2, 1, 4)]
BOOLS = [Var(i, f"b{i}", BOOL) for i in (3, 4, 5)]


def random_number(dice, depth):
    if depth == 0:
        return dice.choice([*NUMBERS, number(Fraction(dice.randint(-3, 9), dice.choice([1, 2, 3])))])
    operation = dice.choice(["+", "-", "*", "min", "if", "round", "/"])
    parts = tuple(random_number(dice, dice.randrange(depth)) for _ in range(dice.randint(2, 3)))
    if operation == "if":
        return If(random_formula(dice, depth - 1), *parts[:2])
    if operation == "/":
        return Math("/", (parts[0], NUMBERS[2]))
    return Math(operation, parts[:1] if operation == "round" else parts)


def random_formula(dice, depth):
    if depth == 0 and dice.random() < 0.4:
        return dice.choice(BOOLS)
    if depth == 0 or dice.random() < 0.4:
        return Compare(dice.choice(list(ops.RELATIONS)), random_number(dice, depth), random_number(dice, 0))
    joined = dice.choice([And, Or])(tuple(random_formula(dice, depth - 1) for _ in range(dice.randint(2, 3))))
    return Not(joined) if dice.random() < 0.3 else joined


@pytest.mark.parametrize("read_whole", [1, 512])
def test_random_sums_agree_with_listing(read_whole, tuned):
    tuned(TABLE_READ_WHOLE=read_whole)
    features = NUMBERS + BOOLS
    worlds = Points(every_value(features, np.zeros(6)).rows())
    for seed in range(120):
        dice = random.Random(seed)
        factors = [random_formula(dice, dice.randrange(4)) for _ in range(dice.randint(1, 2))]
        factors += [Math("abs", (random_number(dice, 2),)) for _ in range(dice.randint(0, 2))]
        product = Math("*", (number(1), *map(indicator, factors)))
        assert total(factors, features, Valuation()) == Valuation().values(product, Frame(worlds)).total(), seed


def test_huge_domains_are_cut_at_the_literals():
    features = [grid(i, 1, 10**11) for i in range(4)]
    some_small = Or(tuple(Compare("<=", x, number(10**10)) for x in features))
    assert total([some_small], features, Valuation()) == 10**44 - 9**4 * 10**40


def test_a_long_sum_merges_its_partial_sums():
    features = [grid(i, 0, 200) for i in range(9)]
    twice = Math("*", (number(2), Math("+", tuple(features))))
    below, level = (total([Compare(relation, twice, number(1800))], features, Valuation()) for relation in "<=")
    assert level > 0
    assert 2 * below + level == 201**9


def test_a_product_is_summed_factor_by_factor():
    features = [grid(i, 1, 100) for i in range(30)]
    assert total([Math("*", tuple(features))], features, Valuation()) == 5050**30


def test_bad_weights_are_errors_only_where_the_formulas_hold():
    x = NUMBERS[0]
    positive, inverse, shifted = Compare(">", x, number(0)), Math("/", (number(6), x)), Math("-", (x, number(1)))
    assert total([inverse, positive], [x], Valuation()) == Fraction(147, 10)
    assert total([positive, shifted], [x], Valuation()) == 15
    assert total([Math("*", (shifted, shifted))], [x], Valuation()) == 56
    with pytest.raises(InputError, match="division by zero"):
        total([inverse], [x], Valuation())
    with pytest.raises(InputError, match="negative"):
        total([shifted], [x], Valuation())


def test_a_sum_past_the_memory_limit_is_refused():
    features = [grid(i, 0, 99) for i in range(12)]
    different = [Not(Compare("=", a, b)) for a in features for b in features if a.index < b.index]
    with pytest.raises(TooLarge, match="memory limit"):
        total(different, features, Valuation())


def test_a_tree_cuts_its_inputs_at_its_thresholds():
    rows = pd.DataFrame({"x": [0, 0, 10**9, 10**9] * 5, "y": [0, 8, 0, 8] * 5})
    tree = DecisionTreeClassifier(random_state=0).fit(rows, (rows.x > 0) & (rows.y > 0))
    text = 'feature x : 0..1e9 step 1e3  feature y : 0..9999999  classifier c : bool = load("tree")'
    found = cfcheck.loads(text, objects={"tree": tree}).ask("P(c)").value
    assert found == Fraction(500_000, 1_000_001) * Fraction(10**7 - 5, 10**7)
