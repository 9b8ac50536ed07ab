"""The logic `scm`, against every small acyclic causal model."""

from functools import cache
from itertools import permutations, product
from random import Random

import pytest

import cfcheck
from cfcheck.spec.entailment import logic_query


@cache
def models(sizes):
    """Each as the solutions under every intervention, in which None leaves a variable alone."""
    found = set()
    interventions = list(product(*([None, *range(size)] for size in sizes)))
    for order in permutations(range(len(sizes))):
        rows = [list(product(*(range(sizes[v]) for v in order[:place]))) for place in range(len(order))]
        for tables in product(*(product(range(sizes[v]), repeat=len(r)) for v, r in zip(order, rows, strict=True))):
            solutions = []
            for intervention in interventions:
                values = []
                for v, own, table in zip(order, rows, tables, strict=True):
                    values.append(table[own.index(tuple(values))] if intervention[v] is None else intervention[v])
                solutions.append(tuple(values[order.index(v)] for v in range(len(sizes))))
            found.add(tuple(solutions))
    return [dict(zip(interventions, solutions, strict=True)) for solutions in found]


def random_formula(random, sizes, depth):
    """Its text, and its truth in a model under an intervention."""
    v = random.randrange(len(sizes))
    value = random.randrange(sizes[v])
    if depth == 0:
        return f"v{v} = {value}", lambda model, done: model[done][v] == value
    text, holds = random_formula(random, sizes, depth - 1 if random.random() < 0.3 else 0)
    w = random.choice([other for other in range(len(sizes)) if other != v])
    second = random.randrange(sizes[w])
    antecedent, settings = random.choice(
        [
            (f"v{v} = {value}", [{v: value}]),
            (f"v{v} = {value}", [{v: value}]),
            (f"v{v} != {value}", [{v: other} for other in range(sizes[v]) if other != value]),
            (f"v{v} = {value} and v{w} = {second}", [{v: value, w: second}]),
            (f"v{v} = {value} or v{w} = {second}", [{v: value}, {w: second}, {v: value, w: second}]),
        ]
    )
    negated = random.random() < 0.3

    def truth(model, done):
        return negated != all(holds(model, tuple(s.get(i, own) for i, own in enumerate(done))) for s in settings)

    return f"{'not ' * negated}({antecedent} □→ ({text}))", truth


@pytest.mark.parametrize("sizes", [(2, 2), (3, 3), (2, 2, 2)])
def test_random_arguments_agree_with_brute_force(sizes):
    random, nothing, verdicts = Random(str(sizes)), (None,) * len(sizes), []
    features = "".join(f"feature v{v} : 0..{size - 1}\n" for v, size in enumerate(sizes))
    for _ in range(30):
        fitting, premises = models(sizes), []
        while len(premises) < 9 and len(fitting) > 3:
            text, holds = random_formula(random, sizes, random.choice([0, 1, 1, 2, 2]))
            if kept := [model for model in fitting if holds(model, nothing)]:
                fitting, premises = kept, [*premises, text]
        text, holds = random_formula(random, sizes, 2)
        (verdict,) = cfcheck.loads(f"{features}check in scm: {', '.join(premises)} |= {text}").check()
        verdicts.append(all(holds(model, nothing) for model in fitting))
        assert verdict.status == ("pass" if verdicts[-1] else "fail")
        assert verdict or all(cfcheck.loads(verdict.witness.spec).check())
    assert 3 < sum(verdicts) < 27


@pytest.mark.parametrize("length", [2, 3, 4, 20])
def test_influence_never_runs_in_a_circle(length):
    links = [f"(p{i} □→ p{(i + 1) % length}) and (not p{i} □→ not p{(i + 1) % length})" for i in range(length)]
    assert logic_query(f"{', '.join(links)} |= false", "scm").run().notes[0] == "it needs every premise"
    assert logic_query(f"{', '.join(links[1:])} |= false", "scm").run().status == "fail"


def run(text):
    declared = 'feature x, y : 0..2\nfeature k : {1, 2, 5}\nfeature c : ordered {low, "so so", high}\n'
    return cfcheck.loads(f"{declared}feature r : real 0..1\ndefine d = x > 0\ncheck in scm: {text}").check()[0]


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("(p and w □→ q), (p and q □→ w) |= p □→ q", True),
        ("(x = 0 □→ p) or (x = 0 □→ not p)", True),
        ("(x > 0 □→ p) or (x > 0 □→ not p)", False),
        ("k = 3 □→ false", True),
        ("p □→ k in {1, 2, 5}", True),
        ("k > 1 □→ k = 5", False),
        ("c > low □→ (actual □→ c = high or causes)", False),
        ("low = c or c > low", True),
        ("y != 0 and x / y = 2 □→ (p □→ y != 0 and x / y > 1)", True),
        ("x + y = 4 □→ x = y", True),
        ("false", False),
    ],
)
def test_known_results(text, valid):
    verdict = run(text)
    assert verdict.status == ("pass" if valid else "fail")
    assert valid or all(cfcheck.loads(verdict.witness.spec).check())


def test_a_failure_names_its_instance():
    assert run("x = 0 □→ y = 0 |= forall v in 0..1: x = v □→ y = v").witness.steps[0].text == "for v = 1"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(p □→ q) □→ q", "holds no arrow"),
        ("P(p) = 1", "no probabilities"),
        ("r > 0", "real, special or missing"),
        ("d or x = 0", "not a feature"),
        ("x / y >= 0", "by zero"),
        ("(if (p □→ q) then 1 else 0) = x", "cannot hold an arrow"),
    ],
)
def test_what_the_logic_cannot_say_is_an_error(text, cause):
    verdict = run(text)
    assert verdict.status == "error" and cause in verdict.message
