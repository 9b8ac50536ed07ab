"""Tying a model's inputs to the spec's columns."""

import numpy as np
import pytest

from cfcheck.classifiers.encoder import Encoder
from cfcheck.classifiers.names import Columns
from cfcheck.formula.domains import BOOL, NUMBER, Categories
from cfcheck.runtime.errors import InputError
from tests.classifiers.families import grid

DOMAINS = {
    "age": grid(18, 90),
    "hours per week": grid(0, 3),
    "married": grid(0, 1),
    "owner": BOOL,
    "sex": Categories(("Female", "Male")),
    "savings": Categories(("<100", ">100", "no account")),
    "savings_goal": NUMBER,
    "initial": Categories(("F",)),
    "band": Categories(("1", "2")),
    "size": Categories((">5", "small")),
}


def encoded(names, *codes):
    encoder = Encoder(Columns(DOMAINS).wires(names, len(names)))
    return encoder.inputs[0], encoder(np.array(codes, float)[:, None]).T.tolist()


@pytest.mark.parametrize(
    ("names", "column", "codes", "values"),
    [
        (["Age"], "age", [20], [[20]]),
        (["hours_per_week"], "hours per week", [2], [[2]]),
        (["savings_goal"], "savings_goal", [7], [[7]]),
        (["owner"], "owner", [0, 1], [[0, 1]]),
        (["owner_False", "owner_True", "owner_nan"], "owner", [0, 1, np.nan], [[1, 0, 0], [0, 1, 0], [0, 0, 1]]),
        (["owner_1"], "owner", [0, 1], [[0, 1]]),
        (["married_True"], "married", [0, 1], [[0, 1]]),
        (["hours per week_1", "hours per week_2.0"], "hours per week", [1, 1.5, 2], [[1, 0, 0], [0, 0, 1]]),
        (["sex_Male"], "sex", [0, 1, np.nan], [[0, 1, 0]]),
        (["sex_ Male"], "sex", [0, 1], [[0, 1]]),
        (["sex__male"], "sex", [0, 1], [[0, 1]]),
        (["sex=Male"], "sex", [0, 1], [[0, 1]]),
        (["savings__100", "savings_>100", "savings_no_account"], "savings", [0, 1, 2], np.eye(3).tolist()),
        (["band"], "band", [0, 1], [[1, 2]]),
        # The data at hand lacks a value that the model knows.
        (["sex_Female", "sex_Male", "sex_Other"], "sex", [0, 1], [[1, 0], [0, 1], [0, 0]]),
        (["size_<5", "size_>5", "size_small"], "size", [0, 1], [[0, 0], [1, 0], [0, 1]]),
    ],
)
def test_an_input_is_tied_to_its_column(names, column, codes, values):
    assert encoded(names, *codes) == (column, values)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["agee"], "did you mean `age`"),
        (["sex_Female", "sex_Mael"], "did you mean `Male`"),
        (["sex_num", "sex_Female", "sex_Male"], "`sex` has no value `num`"),
        (["age", "age_2"], "`age_2` is not a feature"),
        (["age_20"], "`age_20` is not a feature"),
        (["age", "Age"], "`Age` is not a feature"),
        (["size_<5"], "`size` has no value `<5`"),
        (["initial_Female", "initial_Male"], "`initial` has no value `Female`"),
        (["sex"], "takes `sex` as a number"),
    ],
)
def test_a_doubtful_input_is_an_error(names, message):
    with pytest.raises(InputError, match=message):
        encoded(names, 0)


def test_an_ambiguous_input_is_an_error():
    with pytest.raises(InputError, match=r"could be `x = a-b` or `x = a\+b`"):
        Columns({"x": Categories(("a-b", "a+b"))}).wires(["x_a_b"], 1)


def test_every_lacking_input_is_reported_at_once():
    with pytest.raises(InputError) as caught:
        encoded(["height", "age", "weight"], 0)
    assert len(caught.value.diagnostics) == 2
