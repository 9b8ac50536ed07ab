"""The bounds on networks, each with claims just either side of an extreme that listing has found."""

import itertools
import math
import random
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier, MLPRegressor

import cfcheck
from cfcheck.formula.terms import TRUE, And, Compare, Old
from cfcheck.formula.valuation import Valuation
from cfcheck.runtime import clock
from cfcheck.search.milp.formulation import Formulation
from cfcheck.search.milp.relaxation import Relaxation
from cfcheck.search.moves import Moves
from cfcheck.search.protocol import Problem
from tests.search import solver_cases as cases
from tests.search.test_milp import SHARP, approved, free

TOPS = (1, 12, 9, 7)
WORLDS = np.array(list(itertools.product(*(range(top + 1) for top in TOPS))), float)


@pytest.fixture(autouse=True)
def nothing_is_listed_or_guessed(tuned):
    tuned(MILP_LISTED_FOR_ONE=0, MILP_LISTED_FOR_ALL=0, MILP_GUESSES=1, LISTED_FOR_TRUTH=0, LISTED_WITH_ARROWS=0)
    tuned(HINTS=1, HINTS_WITH_ARROWS=1)


@pytest.fixture
def programs(monkeypatch):
    """An entry for each linear program that is solved."""
    solved, least = [], Relaxation.least
    monkeypatch.setattr(Relaxation, "least", lambda *arguments: solved.append(1) or least(*arguments))
    return solved


def frame(rows):
    return pd.DataFrame(rows, columns=[f"x{i}" for i in range(rows.shape[1])])


def layers_of(seed, hidden, tops=TOPS):
    """Random weights, with each unit's kink and the boundary in the midst of the worlds."""
    rng, layers = np.random.default_rng(seed), []
    values = rng.random((200, len(tops))) * tops
    for width in (*hidden, 1):
        weights = rng.normal(size=(values.shape[1], width)) / (values.std(axis=0)[:, None] + 0.3)
        weights /= math.sqrt(len(weights))
        layers.append((weights, rng.normal(size=width) / 3 - (values @ weights).mean(axis=0)))
        values = np.maximum(values @ weights + layers[-1][1], 0)
    return layers


def fitted(layers, kind=MLPClassifier):
    model = kind(hidden_layer_sizes=[len(bias) for _, bias in layers[:-1]], max_iter=1)
    with warnings.catch_warnings(action="ignore"):
        model.fit(frame(np.zeros((2, len(layers[0][0])))), [0, 1])
    model.coefs_, model.intercepts_ = map(list, zip(*layers, strict=True))
    return model


def declared(tops=TOPS, real=()):
    return "".join(f"feature x{i} : {'real ' * (i in real)}0..{top}\n" for i, top in enumerate(tops))


def spec_of(model, **options):
    labels = ": {no, yes}" if isinstance(model, MLPClassifier) else ""
    text = f'{declared(**options)}classifier m {labels} = load("m")\ncloseness near = l1(scale: none)'
    return cfcheck.loads(text, objects={"m": model})


def status(spec, claim):
    return spec.ask(claim, engines=["milp"], timeout=60).status


def table(model):
    values = model.predict_proba(frame(WORLDS))[:, 1] if hasattr(model, "classes_") else model.predict(frame(WORLDS))
    return values.reshape([top + 1 for top in TOPS])


@pytest.mark.parametrize("power", [0, 1, 2])
@pytest.mark.parametrize("seed", range(4))
def test_the_bounds_on_each_sum_hold_throughout_the_budget(seed, power):
    rng, features = random.Random(seed), cases.FEATURES
    model = cases.perceptron(rng, features, hidden=(6, 5, 4), head=SHARP)
    rule = Compare(">=", cases.X, Old(cases.X)) if seed % 2 else TRUE
    problem = Problem(features, And((rule, approved(model, features))), cases.norm(power, features), Valuation())
    moves = Moves(problem, np.array([0, 1, 2, 1, rng.choice([0.3, 0.77, 2.5])], float), free(5))
    rows = cases.solutions(Problem(features, rule, None, Valuation()), moves.origin, free(5))
    costs = np.array(moves.costs(rows))
    for budget in np.unique(costs)[[1, 2, -2]]:
        (use,) = Formulation(moves, True, budget)._encoder.uses.values()
        sums = model.bias + sum(
            part.slope[piece := part.cuts.searchsorted(codes)] * codes[:, None] + part.offset[piece]
            for codes, part in zip(rows[costs <= budget].T, model.contributions, strict=True)
        )
        for layer, (weights, bias) in zip(use.layers, model.layers, strict=True):
            assert (layer.low <= sums + 1e-13).all() and (sums - 1e-13 <= layer.high).all()
            sums = np.maximum(sums, 0) @ weights + bias


@pytest.mark.parametrize("norm", ["l0", "l1", "l2", "linf"])
@pytest.mark.parametrize("seed", range(2))
def test_the_nearest_worlds_are_those_that_listing_finds(seed, norm):
    model = fitted(layers_of(seed, (8, 6)))
    scale = "" if norm == "l0" else "scale: none"
    text = f'{declared()}classifier m : {{no, yes}} = load("m")\ncloseness near = {norm}({scale})'
    spec, chances = cfcheck.loads(text, objects={"m": model}), table(model).ravel()
    origin = WORLDS[chances.argmin()]
    gaps = np.linalg.norm(WORLDS[chances > 0.5] - origin, float(norm[1:]), axis=1)
    found = spec.ask("nearest(m = yes)", at={f"x{i}": int(v) for i, v in enumerate(origin)}, engines=["milp"]).value
    assert float(found.distance) == pytest.approx(gaps.min())
    assert found.total == np.isclose(gaps, gaps.min()).sum()


@pytest.mark.parametrize("hidden", [(8,), (6, 5)])
@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_a_gap_is_bounded_just_above_its_greatest_and_not_below(kind, hidden):
    model = fitted(layers_of(1, hidden), kind)
    spec, values, score = spec_of(model), table(model), "score(m, yes)" if kind is MLPClassifier else "m"
    near = max((sign * (values[:, k:] - values[:, :-k])).max() for k in (1, 2) for sign in (1, -1))
    claims = {
        f"whenever(x0 != old(x0), abs({score} - old({score})) <= BOUND)": np.abs(values[1] - values[0]).max(),
        f"whenever(abs(x1 - old(x1)) <= 2, {score} < old({score}) + BOUND)": near,
    }
    for claim, gap in claims.items():
        verdicts = [status(spec, claim.replace("BOUND", f"{gap * share:.9f}")) for share in (0.9999, 1.0001)]
        assert verdicts == ["fail", "pass"], claim


def no_flip(lead):
    return f"score(m, yes) <= {0.5 - lead:.9f} -> whenever(x0 != old(x0), score(m, yes) < {0.5 + lead:.9f})"


@pytest.mark.parametrize("seed", range(3))
def test_a_confident_flip_is_ruled_out_just_above_the_greatest_and_not_below(seed):
    model = fitted(layers_of(seed, (8, 4)))
    values = table(model) - 0.5
    lead = np.minimum(values, -values[::-1]).max()
    assert [status(spec_of(model), no_flip(lead * share)) for share in (0.9999, 1.0001)] == ["fail", "pass"]


@pytest.mark.parametrize("real", [(), (1, 2, 3)])
def test_what_difference_intervals_prove_takes_no_split(programs, real):
    tops = (1, 1000, 1000, 1000, 1000, 1000)
    layers = layers_of(0, (24, 8), tops)
    layers[0][0][0] /= 20
    low = high = layers[0][0][0]
    for weights, _ in layers[1:]:
        low, high, plus, minus = np.minimum(low, 0), np.maximum(high, 0), weights.clip(0), weights.clip(None, 0)
        low, high = low @ plus + high @ minus, high @ plus + low @ minus
    lead = math.tanh(1.01 * max(-low[0], high[0]) / 4) / 2
    spec = spec_of(fitted(layers), tops=tops, real=real)
    assert status(spec, no_flip(lead)) == "pass"
    assert status(spec, f"whenever(x0 != old(x0), abs(score(m, yes) - old(score(m, yes))) <= {2 * lead:.9f})") == "pass"
    assert len(programs) <= 6


@pytest.mark.parametrize("real", [(), (1, 2)])
def test_monotonicity_holds_until_one_path_turns_against_it(real):
    layers = layers_of(2, (8, 4))
    layers[0][0][1] = np.abs(layers[0][0][1])
    layers[1:] = [(np.abs(weights), bias - 1) for weights, bias in layers[1:]]
    claims = [
        "whenever(x1 > old(x1), score(m, yes) >= old(score(m, yes)))",
        "m = yes -> whenever(x1 >= old(x1), m = yes)",
    ]
    assert [status(spec_of(fitted(layers), real=real), claim) for claim in claims] == ["pass", "pass"]
    layers[0][0][1, 0] *= -8
    assert (np.diff(table(fitted(layers)) > 0.5, axis=1) & (np.diff(table(fitted(layers)), axis=1) < 0)).any()
    assert [status(spec_of(fitted(layers), real=real), claim) for claim in claims] == ["fail", "fail"]


def test_a_gap_that_only_shows_between_the_steps_is_not_passed():
    # A tent over x1 in 3..4, whose height is 1 where x0 is set and 0 where it is not.
    first = np.array([[20.0] * 3, [2, 2, 2], [0] * 3, [0] * 3]), np.array([-26.0, -27, -28])
    model = fitted([first, (np.array([[1.0], [-2], [1]]), np.zeros(1))], MLPRegressor)
    claim = "whenever(x0 != old(x0), abs(m - old(m)) <= {})"
    assert status(spec_of(model, tops=(1, 9, 9, 9)), claim.format(0.01)) == "pass"
    dense = spec_of(model, tops=(1, 9, 9, 9), real=(1,))
    assert [status(dense, claim.format(bound)) for bound in (0.999, 1.001)] == ["fail", "pass"]


def single_spec(layers, folder, tops=TOPS):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    nodes, weights, last = [], [], "x"
    for i, layer in enumerate(layers):
        weights += [onnx.numpy_helper.from_array(a.astype("f"), f"{n}{i}") for a, n in zip(layer, "wb", strict=True)]
        nodes.append(onnx.helper.make_node("Gemm", [last, f"w{i}", f"b{i}"], [last := f"z{i}"]))
        if i < len(layers) - 1:
            nodes.append(onnx.helper.make_node("Relu", [last], [last := f"a{i}"]))
    ends = [[onnx.helper.make_tensor_value_info(name, 1, [None, n])] for name, n in (("x", len(tops)), (last, 1))]
    graph, operators = onnx.helper.make_graph(nodes, "n", *ends, weights), [onnx.helper.make_opsetid("", 13)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=operators, ir_version=8), folder / "m.onnx")
    inputs = ", ".join(f"x{i}" for i in range(len(tops)))
    text = f'{declared(tops)}classifier m = load("m.onnx", inputs: {{{inputs}}})\ncloseness near = l1(scale: none)'
    session = runtime.InferenceSession(folder / "m.onnx")
    return cfcheck.loads(text, folder=folder), lambda rows: session.run(None, {"x": rows.astype("f")})[0].ravel()


@pytest.mark.parametrize("seed", range(3))
def test_the_slack_of_a_box_covers_float32_and_little_more(tmp_path, monkeypatch, seed):
    tops = (1000,) * 4
    layers = [
        (w.astype("f").astype(float), b.astype("f").astype(float)) for w, b in layers_of(seed, (32, 16, 16, 8), tops)
    ]
    spec, library = single_spec(layers, tmp_path, tops)
    questions, build = [], Formulation.__init__
    monkeypatch.setattr(Formulation, "__init__", lambda self, *a, **k: build(self, *a, **k) or questions.append(self))
    rows = np.array(list(itertools.product(range(500, 506), repeat=4)), float)
    box, values = " and ".join(f"x{i} >= 500 and x{i} <= 505" for i in range(4)), library(rows)
    # The library's own greatest value is reached, and the next float32 is not.
    for edge, expected in ((values.max(), "fail"), (np.nextafter(values.max(), np.float32(9e9)), "pass")):
        assert status(spec, f"{box} -> m < {float(edge)!r}") == expected
    exact = rows
    for weights, bias in layers:
        exact = np.maximum(sums := exact @ weights + bias, 0)
    (use,) = questions[-1]._encoder.uses.values()
    assert np.abs(sums.ravel() - values).max() < use.head.error[0] < min(1e-3, use.model.head.error[0] / 10)


@pytest.mark.parametrize("norm", ["l1", "linf"])
@pytest.mark.parametrize("small", [0, 1000])
def test_a_search_that_runs_out_of_time_has_a_close_world_and_a_lower_bound(monkeypatch, tuned, norm, small):
    tuned(MILP_SMALL_NETWORK=small)
    tops = (1000,) * 20
    model = fitted(layers_of(0, (64, 32), tops))
    text = f'{declared(tops)}classifier m : {{no, yes}} = load("m")\ncloseness near = {norm}(scale: none)'
    solved, least = itertools.count(), Relaxation.least

    def hurried(*arguments):
        if next(solved) % 42 == 41:  # Once for each share of the time.
            raise clock.expired()
        return least(*arguments)

    monkeypatch.setattr(Relaxation, "least", hurried)
    rows = np.random.default_rng(0).integers(0, 1001, (4000, 20))
    chances = model.predict_proba(frame(rows))[:, 1]
    origin = rows[np.argsort(chances)[400]]
    verdict = cfcheck.loads(text, objects={"m": model}).ask(
        "nearest(m = yes and x0 >= old(x0))", at={f"x{i}": int(v) for i, v in enumerate(origin)}
    )
    by_chance = np.linalg.norm(rows[chances > 0.5] - origin, float(norm[1:]), axis=1).min()
    assert verdict.status == "unknown"
    assert verdict.value.distance / 4 <= verdict.value.lower_bound < verdict.value.distance < by_chance / 3
