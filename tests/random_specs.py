"""Seeded random specs, each as a text for cfcheck and as a model for the naive evaluator."""

import functools
import math
import random
from fractions import Fraction

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import cfcheck
from tests import naive

TRUE = ("const", True)
DOMAINS = {
    "a": ("bool", [False, True]),
    "colour": ("{red, green, blue}", ["red", "green", "blue"]),
    "grade": ("ordered {low, mid, high}", ["low", "mid", "high"]),
    "x": ("0..30 step 10", [Fraction(n) for n in (0, 10, 20, 30)]),
    "y": ("-0.1..0.1 step 0.1", [Fraction(n, 10) for n in (-1, 0, 1)]),
}


def number(value):
    return ("const", Fraction(value))


@functools.cache
def forest(seed, names):
    """A small forest, and its own `predict` as a function of a world."""
    rng = np.random.default_rng(seed)
    columns = {
        name: [(name, None)] if name in ("a", "x", "y") else [(name, v) for v in DOMAINS[name][1]] for name in names
    }
    inputs = [column for name in names for column in columns[name]]
    header = [name if category is None else f"{name}_{category}" for name, category in inputs]

    def encoded(world):
        return [
            np.nan if world[n] is None and c is None else float(world[n] if c is None else world[n] == c)
            for n, c in inputs
        ]

    worlds = [{name: DOMAINS[name][1][rng.integers(len(DOMAINS[name][1]))] for name in names} for _ in range(40)]
    frame = pd.DataFrame(map(encoded, worlds), columns=header)
    estimator = RandomForestClassifier(3, max_depth=3, random_state=seed).fit(frame, np.arange(40) % 2)

    @functools.cache
    def predicted(row):
        return bool(estimator.predict(pd.DataFrame([row], columns=header))[0])

    def classifier(world):
        return predicted(tuple(encoded(world)))

    classifier.inputs = names
    return estimator, classifier


class RandomSpec:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.names = tuple(sorted(rng.sample(sorted(DOMAINS), 3)))
        self.has_classifier = self.risky = False
        self.model = model = naive.Model({name: DOMAINS[name][1] for name in self.names}, ordered=("grade",))
        lines = [f"feature {name} : {DOMAINS[name][0]}{self._extras(name)}" for name in self.names]
        if rng.random() < 0.3:
            model.constraint = ("or", self.atom(0), self.formula(1, arrows=False))
            model.constraint = model.constraint if len(model.worlds()) > 3 else TRUE
            lines.append(f"constraint {naive.text(model.constraint)}")
        if rng.random() < 0.5:
            model.measure = ("if", self.atom(0), number(rng.choice([0, 3])), number(2))
            model.measure = (
                model.measure if any(naive.value(model, model.measure, (w,)) for w in model.worlds()) else number(1)
            )
        lines += [f"measure by {naive.text(model.measure)}", f"closeness c = {self._closeness()}"]

        objects = {}
        if rng.random() < 0.5:
            objects["model"], model.classifier = forest(seed % 3, self.names)
            lines.append('classifier m : {denied, approved} = load("model")')
        else:
            rule = self.formula(2, arrows=False)
            model.classifier = lambda world: naive.holds(model, rule, (world,))
            model.classifier.inputs = naive.mentioned(model, rule)
            lines.append(f"classifier m : {{denied, approved}} = if {naive.text(rule)} then approved else denied")
        self.has_classifier = True

        self.rows = [(self._row(), Fraction(rng.randrange(4))) for _ in range(5)]
        objects["rows"] = pd.DataFrame(
            [
                {n: float(v) if isinstance(v, Fraction) else v for n, v in row.items()} | {"w": int(w)}
                for row, w in self.rows
            ]
        )
        self.text = "\n".join([*lines, 'data rows = "rows" weight w'])
        self.spec = cfcheck.loads(self.text, objects=objects)

    def _extras(self, name):
        special = self.rng.choice([[], [], [-7], [10, 40]]) if name == "x" else []
        self.model.extras[name] = [*map(Fraction, special), *[None] * (missing := self.rng.random() < 0.35)]
        return f" special {set(special)}" * bool(special) + " or missing" * missing

    def _closeness(self):
        rng, model = self.rng, self.model
        model.first_only = rng.random() < 0.2
        ties = f"ties: {'first' if model.first_only else 'all'}"
        if rng.random() < 0.15:
            model.power = ("+", ("changes",), ("if", self.atom(1), number(rng.randrange(3)), number(0)))
            return f"metric({naive.text(model.power)}, {ties})"
        name, model.power = rng.choice([("l0", 0), ("l1", 1), ("l1", 1), ("l2", 2), ("linf", math.inf)])
        model.weights = {rng.choice(self.names): rng.choice([0, 1, 2, Fraction(1, 2)])}
        model.scaled = rng.random() < 0.8
        weights = ", ".join(f"{feature}: {weight}" for feature, weight in model.weights.items())
        return f"{name}(weights: {{{weights}}}, scale: {'range' if model.scaled else 'none'}, {ties})"

    def _row(self):
        """A possible world, or at times one with a value between the steps."""
        world = self.rng.choice(self.model.worlds(possible=True))
        name = self.rng.choice(self.names)
        odd = world | {name: {"x": Fraction(25, 2), "y": Fraction(1, 20)}.get(name, world[name])}
        return odd if self.rng.random() < 0.4 and naive.holds(self.model, self.model.constraint, (odd,)) else world

    def numeric(self, olds, depth=1):
        rng = self.rng
        if depth and rng.random() < 0.5:
            kind = rng.choice(["+", "-", "*", "min", "max", "abs", "round", "floor", "ceil", "mod", "/"])
            if kind in ("mod", "/") and not self.risky:
                return (kind, self.numeric(olds, 0), number(rng.choice([3, -4])))
            return (
                kind,
                *(self.numeric(olds, depth - 1) for _ in range(1 if kind in ("abs", "round", "floor", "ceil") else 2)),
            )
        known = [("rank", n) if n == "grade" else ("feature", n) for n in self.names if n in ("grade", "x", "y")]
        term = rng.choice([*known, *known, number(rng.choice([0, 1, 10, Fraction(1, 10)]))])
        return ("old", term) if olds and rng.random() < 0.4 else term

    def atom(self, olds):
        rng = self.rng
        name = rng.choice(self.names)
        feature, roll = ("feature", name), rng.random()
        if roll < 0.15 and self.has_classifier:
            return ("old", ("approved",)) if olds and roll < 0.03 else ("approved",)
        if roll < 0.3:
            return (rng.choice(list(naive.ORDERS)), self.numeric(olds), self.numeric(olds))
        if roll < 0.55 and olds:
            moved = (rng.choice(["!=", ">", "<"] if name in ("x", "y") else ["!="]), feature, ("old", feature))
            far = ("=", feature, ("old", ("old", feature))) if olds > 1 else moved
            return rng.choice([moved, moved, far, ("same", name), ("only", name), ("<=", ("changes",), number(1))])
        if roll > 0.97 and self.has_classifier:
            return ("=", feature, ("const", rng.choice([None, *self.model.extras[name]])))
        return feature if name == "a" else ("=", feature, ("const", rng.choice(DOMAINS[name][1])))

    def formula(self, depth, olds=0, arrows=True, drawing=False):
        rng = self.rng
        if depth == 0:
            return self.atom(olds)
        kinds = ["atom", "not", "and", "and", "or", "->", "<->", "if"]
        kind = rng.choice(kinds + ["□→"] * 6 + ["whenever", "near", "□→" if drawing else "◇→"] if arrows else kinds)
        if kind == "atom":
            return self.atom(olds)
        if kind in kinds:
            operands = {"not": 1, "if": 3}.get(kind, 2)
            return (kind, *(self.formula(depth - 1, olds, arrows, drawing) for _ in range(operands)))
        antecedent = self.formula(min(depth, rng.randrange(2)), olds + 1, arrows=depth > 1 and rng.random() < 0.3)
        if kind == "near":
            return (kind, antecedent, Fraction(rng.randrange(5), 3))
        return (kind, antecedent, self.formula(depth - 1, olds + 1, arrows, drawing and kind == "□→"))

    def statistic(self):
        kind = self.rng.choice(["P", "P", "P", "share", "mean", "median"])
        body = self.numeric(0) if kind in ("mean", "median") else self.formula(2, drawing=kind == "P")
        return (kind, body, self.formula(1, drawing=kind == "P") if self.rng.random() < 0.3 else TRUE)

    def members(self, at):
        if at == "rows":
            return [((row,), weight) for row, weight in self.rows]
        steps = self.model.worlds()
        return [
            ((world,), naive.value(self.model, self.model.measure, (world,)) if world in steps else 0)
            for world in self.model.worlds(possible=True)
        ]
