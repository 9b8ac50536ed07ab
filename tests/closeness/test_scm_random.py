"""Seeded random SCMs, held against the definitions with every noise setting listed."""

import itertools
import math
import operator
import os
import random
from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction

import pytest

import cfcheck
from cfcheck.closeness.scm import closeness
from cfcheck.runtime.errors import TooLarge
from cfcheck.weigh import setting

SEEDS = range(int(os.environ.get("SCM_SEEDS", "7")))
DOMAINS = {"a": (False, True), "m": (0, 1, 2), "b": (False, True), "n": (0, 1, 2), "c": (False, True)}
NOISES = {
    "u": {False: Fraction(3, 10), True: Fraction(7, 10)},
    "v": {0: Fraction(1, 6), 1: Fraction(1, 2), 2: Fraction(1, 3)},
    "w": {False: Fraction(4, 5), True: Fraction(1, 5)},
    "z": {0: Fraction(1, 2), 1: Fraction(1, 2)},
}
NUMERIC = {"m", "n", "v", "z"}
RELATIONS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}


def written(value):
    return str(value).lower()


@dataclass
class State:
    """A world, the interventions so far, the noise settings that are still possible, and the world that was left."""

    world: dict
    forced: dict
    noises: list
    old: dict = None


class NotOne(Exception):
    """Inside P, an antecedent does not stand for exactly one intervention."""


class Model:
    """Each generator returns a text and its meaning."""

    def __init__(self, seed, roots=()):
        self.dice, self.roots, self.equations, known = random.Random(seed), roots, {}, []
        for name in DOMAINS:
            if name not in roots:
                sources = known + self.dice.sample(sorted(NOISES), 2)
                self.equations[name] = self.number(sources) if name in NUMERIC else self.plain(sources, 2)
            known.append(name)
        self.noises = [dict(zip(NOISES, values, strict=True)) for values in itertools.product(*NOISES.values())]
        lines = [f"noise {n} ~ {{{', '.join(f'{written(v)}: {p}' for v, p in t.items())}}}" for n, t in NOISES.items()]
        lines += [f"{name} := {text}" for name, (text, _) in self.equations.items()]
        self.dice.shuffle(lines)
        features = "".join(f"feature {name} : {'0..2' if name in NUMERIC else 'bool'}\n" for name in DOMAINS)
        self.spec = cfcheck.loads(features + "closeness s = scm {\n" + "\n".join(lines) + "\n}")

    def plain(self, names, depth):
        if depth == 0 or self.dice.random() < 0.2:
            name, bound = self.dice.choice(names), self.dice.randint(1, 2)
            return (f"{name} >= {bound}", lambda e: e[name] >= bound) if name in NUMERIC else (name, lambda e: e[name])
        (s, f), (t, g) = self.plain(names, depth - 1), self.plain(names, depth - 1)
        word, join = self.dice.choice([("and", operator.and_), ("or", operator.or_), ("<-> not", operator.ne)])
        return f"(({s}) {word} ({t}))", lambda e: join(f(e), g(e))

    def number(self, names):
        (s, f), name = self.plain(names, 1), self.dice.choice([n for n in names if n in NUMERIC] or ["v"])
        return f"({name} + (if {s} then 1 else 0)) mod 3", lambda e: (e[name] + f(e)) % 3

    def antecedent(self, depth, single):
        """Its meaning maps the world that is left, and a truth value, to a set of interventions."""
        if depth and self.dice.random() < 0.5:
            (s, f), (t, g) = self.antecedent(depth - 1, single), self.antecedent(depth - 1, single)
            word, negated = (
                "and" if single else self.dice.choice(["and", "or"]),
                not single and self.dice.random() < 0.3,
            )

            def joined(old, value):
                left, right = f(old, value != negated), g(old, value != negated)
                unions = {x | y for x in left for y in right if len(dict(x | y)) == len(x | y)}
                return unions if (word == "and") == (value != negated) else left | right | unions

            return f"{'not ' * negated}({s} {word} {t})", joined
        name = self.dice.choice(list(DOMAINS))
        relation = self.dice.choice(["=", "!="] if name not in NUMERIC else ["="] if single else list(RELATIONS))
        literal = self.dice.choice([None, *DOMAINS[name]])
        text = f"{name} {relation} {f'old({name})' if literal is None else written(literal)}"

        def compared(old, value):
            other = old[name] if literal is None else literal
            return {frozenset([(name, x)]) for x in DOMAINS[name] if RELATIONS[relation](x, other) == value}

        return f"same({name})" if text == f"{name} = old({name})" else text, compared

    def formula(self, depth, single, inside=False):
        """Its meaning is the truth at a state. A state with one noise setting gives the reading inside P."""
        choice = self.dice.random() if depth else 1
        if choice < 0.55:
            (s, f), (t, g) = self.antecedent(1, single), self.formula(depth - 1, single, True)

            def would(state):
                if single and len(f(state.world, True)) != 1:
                    raise NotOne
                return all(g(there) for change in f(state.world, True) for there in self.after(state, dict(change)))

            return f"({s} □→ {t})", would
        if choice < 0.9:
            (s, f), (t, g) = (self.formula(depth - 1, single, inside) for _ in "st")
            return self.dice.choice(
                [
                    (f"({s} and {t})", lambda e: f(e) and g(e)),
                    (f"({s} or {t})", lambda e: f(e) or g(e)),
                    (f"({s} -> {t})", lambda e: not f(e) or g(e)),
                    (f"({s} <-> {t})", lambda e: f(e) == g(e)),
                ]
            )
        if inside and self.dice.random() < 0.3:
            name = self.dice.choice(list(DOMAINS))
            return f"{name} = old({name})", lambda e: e.world[name] == e.old[name]
        text, meaning = self.plain(list(DOMAINS), 1)
        return f"({text})", lambda e: meaning(e.world)

    def solve(self, noise, forced):
        values = dict(noise)
        for name in DOMAINS:
            values[name] = forced[name] if name in forced else self.equations[name][1](values)
        return {name: values[name] for name in DOMAINS}

    def states(self, noises, forced, old=None):
        by_world = defaultdict(list)
        for noise in noises:
            by_world[tuple(self.solve(noise, forced).items())].append(noise)
        return [State(dict(world), forced, kept, old) for world, kept in by_world.items()]

    def after(self, state, change):
        return self.states(state.noises, state.forced | change, state.world)

    def worlds(self):
        settings = itertools.product(*(DOMAINS[root] for root in self.roots))
        return [s for values in settings for s in self.states(self.noises, dict(zip(self.roots, values, strict=True)))]

    @staticmethod
    def chance(meaning, states):
        weighed = [
            (math.prod(NOISES[n][v] for n, v in noise.items()), meaning(State(state.world, state.forced, [noise])))
            for state in states
            for noise in state.noises
        ]
        return sum(weight for weight, holds in weighed if holds) / sum(weight for weight, _ in weighed)


def refuse(*_):
    raise TooLarge("refused")


@pytest.fixture(params=["as it comes", "by elimination", "by search", "by listing"])
def method(request, monkeypatch, tuned):
    if request.param == "by listing":
        monkeypatch.setattr(closeness.Causal, "truth", lambda *_: None)
    if request.param in ("by elimination", "by search"):
        tuned(LISTED_FOR_WEIGHT=0, LISTED_WITH_ARROWS=0, SCM_COUNTERPARTS_LISTED=0)
    if request.param == "by elimination":
        tuned(TABLE_READ_WHOLE=1, EXACT_WORK=0)
    if request.param == "by search":
        monkeypatch.setattr(setting, "possible", refuse)
        tuned(ELIMINATED_WORK=0)


def test_truth_agrees_with_listing_the_noise(method):
    for seed in SEEDS:
        model = Model(seed, roots=("a",) if seed % 3 == 0 else ())
        states = model.worlds()
        for _ in range(2):
            text, meaning = model.formula(3, single=False)
            for state in model.dice.sample(states, min(2, len(states))):
                assert model.spec.ask(text, state.world).value == meaning(state), (seed, text, state.world)
            if not model.roots:
                verdict = model.spec.ask(text)
                assert verdict.value == all(map(meaning, states)), (seed, text)
                assert verdict or [meaning(s) for s in states if s.world == verdict.witness.world] == [False]


def test_probabilities_agree_with_listing_the_noise(method):
    for seed in SEEDS:
        model = Model(seed, roots=("m",) if seed % 3 == 0 else ())
        states = model.worlds()
        for _ in range(3):
            text, meaning = model.formula(3, single=True)
            state = model.dice.choice(states)
            for at, members in [(state.world, [state]), *([] if model.roots else [(None, states)])]:
                try:
                    expected = model.chance(meaning, members)
                except NotOne:
                    with pytest.raises(cfcheck.InputError, match=r"exactly one|no counterpart"):
                        model.spec.ask(f"P({text})", at)
                else:
                    assert model.spec.ask(f"P({text}) = {expected}", at), (seed, text, at)
                    assert model.spec.ask(f"P({text})", at).value == pytest.approx(expected, rel=1e-12, abs=0)


def test_partial_evidence_agrees_with_listing_the_noise(method):
    for seed in SEEDS[:3]:
        model = Model(seed)
        states = model.worlds()
        text, meaning = "(b □→ c)", lambda state, model=model: model.after(state, {"b": True})[0].world["c"]
        for seen in (["c"], ["a", "n", "c"]):
            table = model.spec.ask(f"{', '.join(seen)}, posterior({text}, seen: {{{', '.join(seen)}}})", each=True)
            for *values, found in table.value.values:
                expected = model.chance(meaning, [s for s in states if [s.world[name] for name in seen] == values])
                given = " and ".join(f"{name} = {written(value)}" for name, value in zip(seen, values, strict=True))
                assert found == pytest.approx(expected, rel=1e-12, abs=0)
                assert model.spec.ask(f"P({text} | {given}) = {expected}")


def test_means_agree_with_listing_the_noise(method):
    for seed in SEEDS[:3]:
        model = Model(seed)
        values = [
            lambda s, k=k, model=model: model.after(s, {"a": not s.world["a"]})[0].world["n"] == k for k in (1, 2)
        ]
        expected = sum(k * model.chance(is_k, model.worlds()) for k, is_k in enumerate(values, 1))
        assert model.spec.ask(f"a != old(a) □→ mean(n) = {expected}")


def test_actual_causes_agree_with_trying_every_contingency():
    def undone(model, state, noise, causes):
        others = [name for name in DOMAINS if name not in causes]
        holds = [held for size in range(len(others) + 1) for held in itertools.combinations(others, size)]
        return any(
            model.solve(noise, {h: state.world[h] for h in held} | dict(zip(causes, values, strict=True)))["c"]
            != state.world["c"]
            for values in itertools.product(*(DOMAINS[name] for name in causes))
            for held in holds
        )

    outcomes = set()
    for seed in SEEDS:
        model = Model(seed)
        state = model.dice.choice(model.worlds())
        for causes in (["a"], ["m"], ["b", "n"], ["a", "m"]):
            parts = [[name] for name in causes if len(causes) > 1]
            expected = all(
                undone(model, state, noise, causes) and not any(undone(model, state, noise, part) for part in parts)
                for noise in state.noises
            )
            said = " and ".join(f"{name} = {written(state.world[name])}" for name in causes)
            assert model.spec.ask(f"cause({said}, c = {written(state.world['c'])})", state.world).value == expected
            outcomes.add(expected)
    assert outcomes == {False, True}
