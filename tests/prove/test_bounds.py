"""`bounds` in the logic of probability, against the corners of the plain program over response types."""

import json
import math
from fractions import Fraction
from itertools import combinations, product
from random import Random

import pytest
from click.testing import CliRunner

from cfcheck.cli import main
from cfcheck.spec.entailment import logic_query
from cfcheck.weigh.linear import Constraint, LinearProgram

# A response type is a unit's x, and its y without x and with it.
TYPES = list(product([False, True], repeat=3))
EVENTS = {
    "x": lambda x, y0, y1: x,
    "y": lambda x, y0, y1: y1 if x else y0,
    "x and y": lambda x, y0, y1: x and y1,
    "not x and not y": lambda x, y0, y1: not x and not y0,
    "x □→ y": lambda x, y0, y1: y1,
    "not x □→ y": lambda x, y0, y1: y0,
    "(x □→ y) and (not x □→ not y)": lambda x, y0, y1: y1 and not y0,
    "(x □→ y) or (not x □→ y) and x": lambda x, y0, y1: y1 or (y0 and x),
}


def run(text):
    return logic_query(text, "probability").run()


def corners(rows, width):
    """Every basic solution of some equations, each a list of coefficients and then its right side."""
    for size in range(len(rows) + 1):
        for basis in combinations(range(width), size):
            table = [[Fraction(row[column]) for column in (*basis, -1)] for row in rows]
            for place in range(size):
                table[place:] = sorted(table[place:], key=lambda row: not row[place])
                if not (pivot := table[place])[place]:
                    break
                table = [
                    row
                    if row is pivot
                    else [a - b * row[place] / pivot[place] for a, b in zip(row, pivot, strict=True)]
                    for row in table
                ]
            else:
                point = {column: table[place][-1] / table[place][place] for place, column in enumerate(basis)}
                if not any(row[-1] for row in table[size:]) and all(value > 0 for value in point.values()):
                    yield point


def test_random_bounds_are_the_extremes_over_response_types():
    random, points = Random(0), 0
    for _ in range(25):
        weights = [random.choice([0, 1, 2, 5]) + (kind[1] != kind[2]) for kind in TYPES]
        known = {
            name: Fraction(sum(w for w, kind in zip(weights, TYPES, strict=True) if EVENTS[name](*kind)), sum(weights))
            for name in random.sample(sorted(EVENTS), 3)
        }
        rows = [[1] * 9, *([*(int(EVENTS[name](*kind)) for kind in TYPES), value] for name, value in known.items())]
        body, given = random.choice(sorted(EVENTS)), random.choice([None, "x", "y", "x and y"])
        values = []
        for point in corners(rows, 8):
            met = {TYPES[i]: weight for i, weight in point.items() if not given or EVENTS[given](*TYPES[i])}
            values += [sum(w for kind, w in met.items() if EVENTS[body](*kind)) / sum(met.values())] if met else []
        premises = ", ".join(f"P({name}) = {value}" for name, value in known.items())
        found = run(f"{premises} |= bounds(P({body}{f' | {given}' if given else ''}))").value
        assert (found.low, found.high, found.sharp) == (min(values), max(values), True)
        points += found.low == found.high
    assert 0 < points < 20


def test_random_programs_reach_their_best_corner():
    random, feasible = Random(1), 0
    for _ in range(120):
        rows = [[*(random.randint(-2, 2) for _ in range(4)), Fraction(random.randint(-1, 1), 2)] for _ in range(2)]
        relation, slack = random.choice([("=", 0), ("<=", 1), (">=", -1)])
        program = LinearProgram(
            Constraint(dict(enumerate(row[:4])), own, row[4])
            for row, own in zip([*rows, [1] * 5], [relation, "=", "="], strict=True)
        )
        points = list(
            corners([[*rows[0][:4], slack, rows[0][4]], [*rows[1][:4], 0, rows[1][4]], [1, 1, 1, 1, 0, 1]], 5)
        )
        above, below = ({i: Fraction(random.randint(low, 3), 3) for i in range(4)} for low in (-3, 1))
        feasible += bool(points)
        for divisor in (None, below):

            def value(point, above=above, divisor=divisor):
                return sum(above.get(i, 0) * w for i, w in point.items()) / (
                    sum(divisor.get(i, 0) * w for i, w in point.items()) if divisor else 1
                )

            found = program.greatest(above, divisor)
            assert found.value == value(found.point) == max(map(value, points)) if points else found is None
    assert 20 < feasible < 100


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [
        ("P(a) = 0.8, P(b | a) = 0.5 |= bounds(P(a □→ b))", "2/5", "3/5"),
        ("P(a) = 0.8, P(b) = 0.5 |= bounds(P(b | a) - P(b | not a))", "-5/8", "5/8"),
        ("P(a) > 0.3 or P(b) < 0.1, P(b) > 0.2 |= bounds(P(b) / P(a))", "1/5", "10/3"),
        ("P(a) != 1, P(a) < 0.2 <-> P(b) = 1 |= bounds(P(a) + P(b))", "1/5", "2"),
        ("P(a) = 0.3 |= bounds(abs(P(a) - P(b)) + min(P(b), 0.1))", "1/10", "4/5"),
        ("bounds(if P(a) < 1/2 then P(a) else -P(a))", "-1", "1/2"),
        ("P(b | a) = 1/3 |= bounds(P(b | a) * P(c) - P(c))", "-2/3", "0"),
        ("P(a) * P(b) = 1 |= bounds(P(a) + P(b))", "2", "2"),
        ("bounds(P(a) * P(not a))", "0", "1/4"),
        ("P(y | x) = 0.8, P(x) = 0.5, P(x □→ y) = P(y | x), P(not x □→ y) = 0.2, P(y | not x) = 0.2 |= "
         "bounds(sufficiency(x, y))", "3/4", "1"),
    ],
)  # fmt: skip
def test_sharp_bounds(text, low, high):
    found = run(text).value
    assert (found.low, found.high, found.sharp) == (Fraction(low), Fraction(high), True)


def test_a_ratio_may_have_no_bound():
    assert tuple(run("bounds(P(a) / P(b))").value) == (0, math.inf)


def test_an_irrational_end_gives_outer_bounds_and_says_so():
    verdict = run("P(a) * P(a) <= 1/2 |= bounds(P(a))")
    assert not verdict.value.sharp and "outer" in verdict.notes[0]
    assert Fraction(1, 2) < verdict.value.high**2 < Fraction(50001, 100000)


def test_premises_without_a_model_are_named():
    verdict = run("P(a) = 1, P(b) = 0.5, P(a or b) < 1 |= bounds(P(b))")
    assert verdict.status == "error" and "no model" in verdict.message
    assert verdict.errors[0].hint.endswith("P(a) = 1; P(a or b) < 1")


def test_the_reference_value_in_json():
    result = CliRunner().invoke(main, ["check", "specs/logic/bounds.cf", "--format", "json"], catch_exceptions=False)
    values = {record["label"]: record["value"] for record in json.loads(result.stdout)["results"]}
    assert result.exit_code == 0 and values["necessity and sufficiency"] == [0.49, 0.49]
    assert values["without the experiment"] == [0, 0.58] and values["necessity"] == 1


def test_prove_shows_bounds():
    result = CliRunner().invoke(main, ["prove", "P(a) = 0.8 |= bounds(P(a or b))", "-l", "probability"])
    assert (result.exit_code, result.stdout) == (0, "in [0.8, 1]\n")
