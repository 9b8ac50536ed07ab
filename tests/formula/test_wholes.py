"""Engineered inputs in floats are those in fractions, to the bit."""

import random

import numpy as np
import pytest

from cfcheck.formula import values as ops
from cfcheck.formula.domains import NUMBER, Grid
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.terms import And, Compare, Const, If, Math, Not, Or, Var, number
from cfcheck.formula.valuation import Valuation
from cfcheck.runtime.errors import InputError

FEATURES = [Var(index, name, Grid.counting(9)) for index, name in enumerate("abcd")]
VALUES = [[0, 1, -3, 7, np.nan], [2, 3, -49, 123457], [1, 2**40 + 1, -(2**52) - 1], [0.1, 0.2, 3]]


def term(choose, depth):
    if not depth:
        return choose.choice([*FEATURES[:2] * 4, *FEATURES, number(3), number(0), Const(None, NUMBER)])
    first, second, third = (term(choose, choose.randrange(depth)) for _ in range(3))
    test = Compare(choose.choice(["=", "<", ">="]), first, third)
    test = choose.choice([test, Not(test), choose.choice([And, Or])((test, Compare(">", second, number(0))))])
    folds = [Math(name, (first, second, third)[: choose.choice([2, 3])]) for name in ("+", "-", "*", "/", "min", "max")]
    return choose.choice([*folds, If(test, second, folds[3]), Math("abs", (first,)), Math("negate", (first,))])


@pytest.mark.parametrize("seed", range(4))
def test_against_fractions(seed):
    choose = random.Random(seed)
    for _ in range(150):
        terms, codes = [term(choose, 3)], np.array([[choose.choice(own) for own in VALUES] for _ in range(5)])
        try:
            expected = ops.codes(Valuation().values(terms[0], Frame(Points(codes))))[:, None]
        except InputError:
            with pytest.raises(InputError):
                Valuation().matrix(terms, Frame(Points(codes)))
        else:
            np.testing.assert_array_equal(Valuation().matrix(terms, Frame(Points(codes))), expected)
