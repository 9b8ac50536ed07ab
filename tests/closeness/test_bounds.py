"""Bounds over the models that a diagram or a network leaves open, against programs over all response types."""

import itertools
import json
import math
import random
from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import cfcheck
from cfcheck.report.json import result
from cfcheck.weigh.guided import Guided
from cfcheck.weigh.linear import Constraint, LinearProgram

# Each feature's parents, in causal order, and the features that share a hidden cause.
GRAPHS = {
    "bow": ({"x": "", "y": "x"}, "xy"),
    "instrument": ({"z": "", "x": "z", "y": "x"}, "xy"),
    "front door": ({"x": "", "m": "x", "y": "m"}, "xy"),
    "back door": ({"z": "", "x": "z", "y": "xz"}, "y"),
    "chain": ({"x": "", "m": "x", "y": "m"}, "y"),
    "mediator": ({"x": "", "m": "x", "y": "xm"}, "my"),
}
# Each number, and its value for an individual whose world under some settings is `w(…)`: with its condition, if any.
NUMBERS = {
    "P(x = 1 □→ y = 1) - P(x = 0 □→ y = 1)": lambda w: ((w(x=1)["y"] == 1) - (w(x=0)["y"] == 1), 1),
    "necessity(x = 1, y = 1)": lambda w: (w(x=0)["y"] != 1, w()["x"] == w()["y"] == 1),
    "P(x = 1 □→ y = old(y))": lambda w: (w(x=1)["y"] == w()["y"], 1),
    "P(x = 1 □→ y = 1 | x = 0 □→ y = 0)": lambda w: (w(x=1)["y"] == 1, w(x=0)["y"] == 0),
    "P((x = 1 □→ y = 0) or y = 1 | x = 0)": lambda w: (w(x=1)["y"] == 0 or w()["y"] == 1, w()["x"] == 0),
}


class Case:
    """A seeded model, and every response type of each of its districts."""

    def __init__(self, graph, seed, outcomes=2, least=1):
        dice, (self.parents, shared) = random.Random(f"{graph} {seed}"), GRAPHS[graph]
        self.sizes = {name: outcomes if name == "y" else 2 for name in self.parents}
        self.districts = [name for name in self.parents if name not in shared] + [shared]
        self.types = [list(itertools.product(*map(self.functions, district))) for district in self.districts]
        self.counts = [[dice.randint(least, 4) if least else dice.choice([0, 0, 1]) for _ in t] for t in self.types]
        for counts in self.counts:
            counts[dice.randrange(len(counts))] += 1
        self.shares = [np.array(counts) / sum(counts) for counts in self.counts]
        weights = Counter()
        for unit, counts in zip(itertools.product(*self.types), itertools.product(*self.counts), strict=True):
            weights[tuple(self.solver(unit)().values())] += math.prod(counts)
        self.table = pd.DataFrame([(*world, n) for world, n in weights.items()], columns=[*self.parents, "n"])
        edges = [f"{parent} -> {name}" for name, own in self.parents.items() for parent in own]
        self.graph = ", ".join([*edges, " <-> ".join(shared)])

    def functions(self, name):
        rows = list(itertools.product(*(range(self.sizes[parent]) for parent in self.parents[name])))
        results = itertools.product(range(self.sizes[name]), repeat=len(rows))
        return [(name, dict(zip(rows, values, strict=True))) for values in results]

    def solver(self, unit):
        functions = dict(itertools.chain(*unit))

        def world(**forced):
            values = {}
            for name, own in self.parents.items():
                values[name] = forced.get(name, functions[name][tuple(values[parent] for parent in own)])
            return values

        return world

    def spec(self, assume=""):
        features = " ".join(f"feature {name} : 0..{size - 1}" for name, size in self.sizes.items())
        text = f'{features} data rows = "rows" weight n closeness d = diagram(rows, {{{self.graph}}}{assume})'
        return cfcheck.loads(text, objects={"rows": self.table})

    def tensors(self, number):
        pairs = np.array([number(self.solver(unit)) for unit in itertools.product(*self.types)], dtype=float)
        return [side.reshape([len(types) for types in self.types]) for side in (pairs[:, 0] * pairs[:, 1], pairs[:, 1])]

    def constraints(self, place):
        """A row for each world: the types that respond as in it."""
        worlds = [dict(zip(self.sizes, w, strict=True)) for w in itertools.product(*map(range, self.sizes.values()))]
        rows = [
            [all(f[tuple(w[p] for p in self.parents[name])] == w[name] for name, f in own) for own in self.types[place]]
            for w in worlds
        ]
        return np.array(rows, dtype=float), np.array(rows) @ self.shares[place]

    def corners(self, place):
        """Those of a district of one bool with at most one parent, whose distributions form a segment."""
        left, right = self.constraints(place)
        return [linprog(sign * np.eye(left.shape[1])[0], A_eq=left, b_eq=right).x for sign in (1, -1)]

    def brute(self, number):
        (left, right), values = self.constraints(-1), []
        for corner in itertools.product(*map(self.corners, range(len(self.districts) - 1))):
            above, below = (expectation(tensor, corner) for tensor in self.tensors(number))
            # Charnes and Cooper's substitution, with the scale as the last unknown.
            rows = np.block([[left, -right[:, None]], [below, np.zeros(1)]])
            for sign in (1, -1):
                values.append(sign * linprog([*sign * above, 0], A_eq=rows, b_eq=np.eye(len(rows))[-1]).fun)
        return min(values), max(values)


def expectation(tensor, shares):
    for own in shares:
        tensor = np.tensordot(own, tensor, 1)
    return tensor


@pytest.mark.parametrize(("graph", "outcomes"), [*((graph, 2) for graph in GRAPHS), ("instrument", 3), ("chain", 3)])
def test_bounds_and_checks_agree_with_brute_force(graph, outcomes):
    spec = (case := Case(graph, 0, outcomes)).spec()
    for text, number in NUMBERS.items():
        found, (low, high) = spec.ask(f"bounds({text})").value, case.brute(number)
        assert found.low <= low + 1e-9 and high - 1e-9 <= found.high
        assert found.sharp or graph in ("chain", "front door")
        if found.sharp:
            assert tuple(map(float, found)) == pytest.approx((low, high), abs=1e-9)
            assert spec.ask(f"{text} >= {found.low} and {text} <= {found.high}")
            assert spec.ask(f"{text} < {found.high} - 1e-12").status == "fail"


@pytest.mark.parametrize("graph", GRAPHS)
def test_the_true_model_is_among_them_where_some_worlds_do_not_occur(graph):
    for seed in range(3):
        spec = (case := Case(graph, seed, least=0)).spec()
        for text, number in NUMBERS.items():
            above, below = (expectation(tensor, case.shares) for tensor in case.tensors(number))
            if below:
                low, high = spec.ask(f"bounds({text})").value
                assert low - 1e-9 <= above / below <= high + 1e-9


def test_a_subgroup_is_a_condition_however_it_is_given():
    spec = Case("instrument", 1).spec()
    expected = spec.ask("bounds(P(x = 1 □→ y = 1 | z = 0 and y = 0))").value
    assert spec.ask("bounds(P(x = 1 □→ y = 1))", "rows where z = 0 and y = 0").value == expected
    assert spec.ask("bounds(mean(if y = 1 then 2 else 0))", "rows where y = 1").value.low == 2
    assert spec.ask("x = 1 □→ mean(y) <= 1", "rows where z = 0")


def test_premises_narrow_the_models_and_may_leave_none():
    case, effect = Case("bow", 0), "P(x = 1 □→ y = 1) - P(x = 0 □→ y = 1)"
    spec = case.spec(", assume: (x = 0 □→ y = 1) -> (x = 1 □→ y = 1)")
    assert spec.ask(f"bounds({effect})").value.low == 0
    assert spec.ask(f"necessity_and_sufficiency(x = 1, y = 1) = {effect}")
    assert spec.ask("y = 1 -> (x = 1 □→ y = 1)")
    assert case.spec().ask("y = 1 -> (x = 1 □→ y = 1)").status == "fail"
    with pytest.raises(cfcheck.InputError, match="no model has the graph, the distribution and the premises"):
        case.spec(", assume: {P(x = 1 □→ y = 1) >= 0.1, P(x = 1 □→ y = 1) = 0}")


def diagram(measure, graph, features="z, x, y"):
    return cfcheck.loads(f"feature {features} : bool measure by {measure} closeness d = diagram(all, {{{graph}}})")


@pytest.mark.parametrize(
    ("measure", "graph", "message"),
    [
        ("if not x and y = z then 1 else 0", "z -> x, x -> y, x <-> y", "no model has this graph"),
        ("if x = y then 2 else 1", "z -> x, z -> y", "`[xy]` depends on features"),
        ("1", "z -> x, x -> y, y -> z", "cycle"),
        ("1", "x -> y", "lacks `z`"),
        ("1", "z, x -> not y", "expected `a -> b`"),
    ],
)
def test_a_bad_diagram_is_refused(measure, graph, message):
    with pytest.raises(cfcheck.InputError, match=message):
        diagram(measure, graph)


def test_a_chain_of_hidden_causes_gives_outer_bounds_and_no_countermodel():
    spec = diagram("1", "z <-> x, x <-> y, x -> y")
    verdict = spec.ask("bounds(P(x □→ y))")
    assert not verdict.value.sharp and any("outer" in note for note in verdict.notes)
    assert result(verdict)["value"] == [0.25, 0.75]
    statuses = [spec.ask(f"P(x □→ y) <= {limit}").status for limit in (0.75, 0.7, 0.2)]
    assert statuses == ["pass", "unknown", "fail"]


def test_a_world_of_chance_0_cannot_occur():
    with pytest.raises(cfcheck.InputError, match="cannot occur under `d`"):
        diagram("if x and y then 0 else 1", "x -> y", "x, y").ask("not x □→ y", {"x": True, "y": True})


def test_arithmetic_over_open_probabilities():
    spec = diagram("1", "x -> y, x <-> y", "x, y")

    def ends(text):
        found = spec.ask(f"bounds({text})").value
        return (*found, found.sharp)

    assert ends("abs(P(x □→ y) - P(not x □→ y))") == (0, 0.5, True)
    assert ends("P(x □→ y) / P(not x □→ y)") == (Fraction(1, 3), 3, True)
    assert ends("P(x □→ y and not old(y)) / P(x □→ not y and old(y))") == (0, math.inf, True)
    assert ends("min(P(x □→ y), 1 - P(x □→ y))") == (0.25, 0.5, True)
    assert ends("P(x □→ y) * P(x □→ not y)") == (Fraction(1, 16), Fraction(9, 16), False)
    assert spec.ask("P(x □→ y) > 0.5 or P(x □→ not y) >= 0.5")
    with pytest.raises(cfcheck.InputError, match="weight 0 in some of the models"):
        spec.ask("P(y | not x and (x □→ y)) >= 0")


def network(folder, states, rows):
    (folder / "net.bif").write_text(
        f"variable x {{ type discrete [2] {{ true, false }}; }} variable y {{ type discrete {states}; }} "
        f"probability (x) {{ table 0.5, 0.5; }} probability (y | x) {{ (true) {rows[0]}; (false) {rows[1]}; }}"
    )
    return lambda text="": cfcheck.loads(f'closeness c = network("net.bif") {text}', folder=folder)


def test_equal_rows_leave_everything_open(tmp_path):
    loads = network(tmp_path, "[2] { true, false }", ["0.5, 0.5"] * 2)
    assert json.dumps(result(loads().ask("bounds(necessity(x, y))"))["value"]) == "[0, 1]"
    at = "at {x: true, y: true}"
    claims = f"check {at}: not x □→ y  refute {at}: not x □→ y  check {at}: cause(x, y)  refute {at}: cause(x, y)"
    verdicts = [query.run() for query in loads(f"{claims}  check: x != old(x) □→ y = old(y)").queries]
    assert [verdict.status for verdict in verdicts] == ["fail"] * 5
    assert "0.5: not x □→ not y, x □→ y" in str(verdicts[0])
    assert tuple(loads().ask("bounds(P(cause(x, y)))", {"x": True, "y": True}).value) == (0, 1)
    assert tuple(loads().ask("bounds(posterior(not x □→ y, seen: {x, y}))", {"x": True, "y": True}).value) == (0, 1)


def test_a_value_is_shown_where_the_ends_meet(tmp_path):
    spec = network(tmp_path, "[3] { a, b, c }", ["0.2, 0.3, 0.5", "0.2, 0.8, 0"])()
    assert spec.ask("necessity(x, y = c)").value == 1
    assert spec.ask("cause(x, y = c)", {"x": True, "y": "c"})
    assert spec.ask("P(not x □→ y = c)", "each all").value.values == ((0,),) * 5


def test_under_transport_the_range_is_over_optimal_plans():
    spec, formula = cfcheck.load("specs/transport/hiring.cf"), "(sex = female □→ region = north using by_height)"
    assert tuple(spec.ask(f"bounds(P({formula}))", "nicholas").value) == (0, 1)
    assert tuple(spec.ask(f"bounds(1 - 2 * P({formula}))", "nicholas").value) == (-1, 1)


@pytest.mark.parametrize("rounded", [0, 2**44], ids=["solved again", "rounded"])
def test_guided_programs_agree_with_the_simplex_in_fractions(rounded, tuned):
    tuned(SIMPLEX_ENTRIES=0, SIMPLEX_ROUNDED=rounded)
    for seed in range(60):
        dice = random.Random(seed)

        def form(dice=dice):
            return {i: Fraction(dice.randint(-3, 5), 3) + Fraction(dice.randint(0, 1), 10**13) for i in range(6)}

        rows = [Constraint(form(), dice.choice(["=", "<=", ">="]), dice.randint(-1, 3)) for _ in range(4)]
        gains = form()
        ours, theirs = Guided(rows, 6).greatest(gains), LinearProgram(rows).greatest(gains)
        assert (ours and ours.value) == (theirs and theirs.value)
