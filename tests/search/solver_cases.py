"""Seeded problems for the solver-backed engines, and the brute force that they are held against."""

import itertools
import math
import random
from dataclasses import dataclass
from fractions import Fraction as F

import numpy as np

from cfcheck.classifiers.forms import Halfspace, Head, Network, Piecewise, TreeEnsemble, Trees
from cfcheck.formula import values as ops
from cfcheck.formula.domains import BOOL, NUMBER, Categories, Grid
from cfcheck.formula.terms import (
    And,
    Changes,
    Compare,
    Const,
    If,
    Keep,
    Math,
    Not,
    Old,
    Or,
    Predict,
    Score,
    Var,
    number,
)
from cfcheck.formula.valuation import Valuation
from cfcheck.runtime.trace import REFUTED
from cfcheck.search.cost import Metric, Norm
from cfcheck.search.protocol import Bounds, Problem


def grid(low, high, step=1):
    return Grid(F(low), F(high), F(step), F(low))


FLAG = Var(0, "flag", BOOL)
COLOUR = Var(1, "colour", Categories(("red", "green", "blue")))
LEVEL = Var(2, "level", Categories(("low", "mid", "high"), ordered=True))
X = Var(3, "x", grid(-2, 3))
Y = Var(4, "y", grid(0, "1.4", "0.1"))
FEATURES = (FLAG, COLOUR, LEVEL, X, Y)
LABELS = Categories(("no", "yes"))
YES = Const("yes", LABELS)


@dataclass(frozen=True)
class Logistic(Head):
    """The library is imitated by rounding the raw output to two decimals, so that the slack matters."""

    slack: float = 0.006

    def label_region(self, label):
        return [[Halfspace(np.array([1.0 if label else -1.0]), 0.0, self.slack)]]

    def score_region(self, label, relation, bound):
        if not 0 < bound < 1:
            return [[]] if (bound <= 0) == (">" in relation) else []
        sign = 1.0 if ">" in relation else -1.0
        return [[Halfspace(np.array([sign if label else -sign]), sign * math.log(bound / (1 - bound)), self.slack)]]

    def direction(self, label):
        return Halfspace(np.array([1.0 if label else -1.0]), 0.0, self.slack)


class Rounded:
    def predict(self, inputs):
        return (self.rounded(inputs) > 0).astype(float)

    def scores(self, inputs):
        raw = np.clip(self.rounded(inputs), -30, 30)
        return 1 / (1 + np.exp(np.column_stack([raw, -raw])))

    def rounded(self, inputs):
        return np.round(self.raw(inputs), 2 if self.head.slack > 1e-3 else 12)


class Boosted(Rounded, TreeEnsemble):
    def raw(self, inputs):
        t = self.trees
        node = np.tile(t.roots, (len(inputs), 1))
        while (inner := t.column[node] >= 0).any():
            code = np.take_along_axis(inputs, np.maximum(t.column[node], 0), axis=1)
            member = t.subsets[t.subset[node], np.clip(np.nan_to_num(code), 0, 2).astype(int)]
            left = np.where(t.subset[node] < 0, code <= t.threshold[node], member)
            left = np.where(np.isnan(code), t.missing_left[node], left)
            node = np.where(inner, np.where(left, t.left[node], t.right[node]), node)
        return t.base[0] + t.value[node, 0].sum(axis=1)


class Perceptron(Rounded, Network):
    def raw(self, inputs):
        h = np.tile(self.bias, (len(inputs), 1))
        for codes, part in zip(inputs.T, self.contributions, strict=True):
            piece = np.searchsorted(part.cuts, codes)
            h += np.where(
                np.isnan(codes)[:, None], part.missing, part.slope[piece] * codes[:, None] + part.offset[piece]
            )
        for weights, bias in self.layers:
            h = (np.maximum(h, 0)[:, :, None] * weights).sum(axis=1) + bias
        return h[:, 0]


def boosted(rng, inputs):
    nodes = []

    def grow(depth):
        me = len(nodes)
        nodes.append((-1, 0, 0, 0.0, -1, False, rng.choice([0.0, 0.003, 0.5, -0.5, rng.uniform(-1, 1)])))
        if depth and rng.random() < 0.85:
            column = rng.randrange(len(inputs))
            subset = rng.randrange(2) if inputs[column] is COLOUR else -1
            threshold = rng.choice([0.0, 0.1, 0.3, 0.35, 0.5, 1.0, 1 / 3, -1.0, 2.0, math.nextafter(0.7, 0)])
            nodes[me] = (column, grow(depth - 1), grow(depth - 1), threshold, subset, rng.random() < 0.5, 0.0)
        return me

    roots = [grow(3) for _ in range(4)]
    column, left, right, threshold, subset, missing_left, value = map(np.array, zip(*nodes, strict=True))
    subsets = np.array([[True, False, True], [False, True, False]])
    trees = Trees(
        np.array(roots), column, left, right, threshold, subset, subsets, missing_left, value[:, None], np.zeros(1)
    )
    return Boosted(("",) * len(inputs), (0, 1), trees, Logistic())


def perceptron(rng, inputs, hidden=None, head=None):
    hidden = rng.choice([(), (), (3,), (3, 2)]) if hidden is None else hidden
    widths = [*hidden, 1]

    def weights(*shape):
        drawn = [rng.choice([0.0, 0.5, -1.0, rng.uniform(-1, 1), rng.uniform(-1, 1)]) for _ in range(math.prod(shape))]
        return np.reshape(drawn, shape)

    parts = []
    for term in inputs:
        named = isinstance(term.sort, Categories)
        cuts = np.arange(term.sort.size - 1) + 0.5 if named else np.array(rng.choice([[], [], [0.3], [0.0, 1.0]]))
        shape = (len(cuts) + 1, widths[0])
        parts.append(Piecewise(cuts, weights(*shape) * (not named), weights(*shape), weights(widths[0])))
    layers = tuple((weights(a, b), weights(b)) for a, b in itertools.pairwise(widths))
    return Perceptron(("",) * len(inputs), (0, 1), tuple(parts), weights(widths[0]), layers, head or Logistic())


class Goals:
    """Random formulas. `linear` leaves out products, quotients and rounding."""

    def __init__(self, rng, linear=False):
        self.rng, self.linear = rng, linear

    def literal(self):
        return number(F(self.rng.choice(["0", "1", "2", "-1", "0.3", "0.5", "0.7", "1/3"])))

    def number(self, depth):
        rng = self.rng
        if not depth or rng.random() < 0.3:
            leaves = [X, Y, X, Y, Old(X), Old(Y), self.literal(), Math("rank", (LEVEL,)), Changes(FEATURES)]
            return rng.choice(leaves)
        left, right = self.number(depth - 1), self.number(depth - 1)
        kind = rng.choice(
            ["+", "-", "*", "min", "max", "abs", "negate", "if", *(() if self.linear else ("/", "mod", "round"))]
        )
        if kind == "if":
            return If(self.formula(depth - 1), left, right)
        if kind in ("/", "mod"):
            return If(Compare("=", right, number(0)), self.literal(), Math(kind, (left, right)))
        if kind == "*" and self.linear:
            right = self.literal()
        return Math(kind, (left,) if kind in ("abs", "negate", "round") else (left, right))

    def formula(self, depth):
        rng = self.rng
        if depth and rng.random() < 0.6:
            left, right = self.formula(depth - 1), self.formula(depth - 1)
            return rng.choice([And((left, right)), Or((left, right)), Not(left), Compare("=", left, right)])
        if rng.random() < 0.6:
            return Compare(rng.choice(["=", "<", "<=", ">", ">="]), self.number(depth), self.number(depth))
        return rng.choice(
            [
                FLAG,
                Compare("=", COLOUR, Const("green", COLOUR.sort)),
                Not(Compare("=", COLOUR, Old(COLOUR))),
                Compare(">", LEVEL, Old(LEVEL)),
                Compare("=", rng.choice([X, Y]), Const(None, NUMBER)),
                Keep(tuple(rng.sample(FEATURES, 2)), frozenset()),
            ]
        )

    def about(self, make_model):
        """A goal about one or two uses of a trained model."""
        rng = self.rng
        derived = Math("-", (X, Y)) if self.linear else Math("/", (X, Math("+", (Y, number(1)))))
        inputs = (FLAG, COLOUR, LEVEL, X, rng.choice([Y, Y, derived]))
        model = make_model(rng, inputs)
        here = Predict("m", model, inputs, LABELS)
        moved = rng.choice([(Not(FLAG), *inputs[1:]), (*inputs[:3], Math("+", (X, number(1))), inputs[4])])
        there = Predict("m", model, moved, LABELS)
        relation = rng.choice(["<", "<=", ">", ">=", "="])
        core = rng.choice(
            [
                Compare("=", here, YES),
                Not(Compare("=", here, Old(here))),
                Not(Compare("=", here, there)),
                And((Compare("=", here, YES), Not(Compare("=", there, YES)))),
                Compare(relation, Score(here, rng.randrange(2)), number(F(rng.choice(["0.5", "0.7", "0.3"])))),
                Compare(relation, Score(here, 1), Score(there, 1)),
                Compare(relation, Score(here, 1), Old(Score(here, 1))),
                Compare(">", Math("-", (Score(here, 1), Score(there, 1))), number(F("0.1"))),
            ]
        )
        return And((core, self.formula(1))) if rng.random() < 0.5 else core


def norm(power, features=FEATURES, weights=None):
    flat = [power == 0 or (isinstance(f.domain, Categories) and not f.domain.ordered) for f in features]
    scales = tuple(None if is_flat else f.domain.span for f, is_flat in zip(features, flat, strict=True))
    return Norm(power, features, tuple(map(F, weights or [1] * len(features))), scales)


def any_norm(rng):
    return norm(rng.choice([0, 1, 2, math.inf]), weights=[rng.choice([1, 1, 1, 1, 2, "0.2", 0]) for _ in FEATURES])


def any_cost(rng):
    if rng.random() < 0.8:
        return any_norm(rng)
    size = Math("abs", (Goals(rng, linear=True).number(2),))
    return Metric(If(Compare("=", size, Const(None, NUMBER)), number(1), size))


def problem_of(rng, goal, cost):
    return Problem(FEATURES, goal, cost, Valuation(), frozenset(i for i in (0, 3, 4) if rng.random() < 0.15))


def question(rng):
    origin = np.array([f.domain.at(np.array(rng.randrange(f.domain.size))) for f in FEATURES])
    if rng.random() < 0.25:
        origin[rng.choice([3, 4])] = rng.choice([0.25, 1.05])
    if rng.random() < 0.2:
        origin[rng.randrange(5)] = np.nan
    ranges = [rng.choice([(-np.inf, np.inf)] * 8 + [(np.inf, -np.inf), (0.25, np.inf), (0.0, 1.0)]) for _ in FEATURES]
    return origin, Bounds(*np.array(ranges).T), rng.choice([None, None, None, F(1), F(1, 3)])


def keys(rows):
    return sorted(tuple(row) for row in np.nan_to_num(rows, nan=1e9).tolist())


def solutions(problem, origin, bounds):
    choices = []
    for f, old, low, high in zip(problem.features, origin, bounds.low, bounds.high, strict=True):
        codes = [code for code in f.domain.at(np.arange(f.domain.size)) if low <= code <= high]
        choices.append(np.unique([*codes, old, *([np.nan] if f.index in problem.missable and low <= high else [])]))
    rows = np.array(list(itertools.product(*choices)))
    return rows[problem.holds(origin, rows)]


def agree(search, problem, origin, bounds, budget):
    """Assert that the engine answers as a listing does, and tell whether there was a world."""
    rows = solutions(problem, origin, bounds)
    found = search.find(origin, bounds)
    assert keys(found[None, :])[0] in keys(rows) if len(rows) else found is REFUTED
    costs = ops.items(problem.judge.values(problem.cost.term, problem.frame(origin, rows)), NUMBER) if len(rows) else []
    least = min((cost for cost in costs if budget is None or cost <= budget), default=None)
    optimum = search.cheapest(origin, bounds, budget)
    if least is None:
        assert optimum is REFUTED
        return False
    ties = keys(rows[[cost == least for cost in costs]])
    assert optimum.cost == least
    assert keys(optimum.world[None, :])[0] in ties
    assert keys(np.concatenate([block.rows() for block in optimum.ties()])) == ties
    return True


def sweep(prepare, seed, make_goal, make_cost=any_cost, questions=2):
    rng = random.Random(seed)
    problem = problem_of(rng, make_goal(rng), make_cost(rng))
    search = prepare(problem)
    return sum(agree(search, problem, *question(rng)) for _ in range(questions))
