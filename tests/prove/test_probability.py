"""The logic of probability, against known results and against random models read straight from the definition."""

from fractions import Fraction
from itertools import product
from random import Random

import pytest

from cfcheck.prove.algebraic import Algebraic
from cfcheck.prove.measures import MeasureModel
from cfcheck.prove.premises import Proof
from cfcheck.prove.probability import prove
from cfcheck.spec.entailment import logic_query


def run(text):
    return logic_query(text, "probability").run()


def solved(text):
    asked = logic_query(text, "probability").entailment()
    return prove(asked.premises.terms, asked.conclusion)


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("P(a and b) <= P(a □→ b)", True),
        ("P(a □→ b) <= P(a and b) + P(not a)", True),
        ("P(a □→ b) = P(b | a)", False),
        ("P(a and b) < P(a □→ b)", False),
        ("P(a □→ a) = 1", True),
        ("P(true □→ a) = P(a)", True),
        ("P(a □→ b) = P(not not a □→ b)", True),
        ("P(a □→ c) = 1 |= P(a and b □→ c) = 1", False),
        ("P((a □→ b) and (a □→ c)) = P(a □→ b and c)", True),
        ("P(a □→ b | c and not a) = P(a □→ b | not c and not a)", False),
        ("P(a □→ b | not a) * P(not a) + P(a and b) = P(a □→ b)", True),
        ("(a □→ [0.3] b) <-> [0.3] (a □→ b)", True),
        ("a □→ [0.3] b", False),
        ("P(b | a) >= 0 |= P(a) > 0", True),
        ("P(a) > 0", False),
        ("P(a and b) / P(a) = P(b | a)", True),
        ("P(a) / (P(b) - 2) <= 0", True),
        ("abs(P(a) - P(b)) <= P(a != b) and max(P(a), P(b)) <= P(a or b)", True),
        ("min(P(a), P(b)) <= P(a and b)", False),
        ("(if P(a) > 1/2 then P(a) else -P(a) + 1) >= 1/2", True),
        ("share(a) = P(a)", True),
    ],
)
def test_known_results(text, valid):
    verdict = run(text)
    assert (verdict.status, verdict.value) == ("pass" if valid else "fail", valid)


WORLDS = list(product([False, True], repeat=2))
EVENTS = {"a": lambda a, b: a, "b": lambda a, b: b, "not b": lambda a, b: not b, "(a or b)": lambda a, b: a or b}


def distribution(random, worlds):
    counts = {world: random.choice([0, 0, 1, 1, 2, 5]) for world in worlds}
    counts[random.choice(worlds)] += 1
    return {world: Fraction(count, sum(counts.values())) for world, count in counts.items()}


def random_model(random):
    """Every probability that the random formulas can name, by its text."""
    weight, values = distribution(random, WORLDS), {}
    for (first, applies), (second, follows) in product(EVENTS.items(), repeat=2):
        values[f"P({first} and {second})"] = sum(weight[w] for w in WORLDS if applies(*w) and follows(*w))
    for first, applies in EVENTS.items():
        targets = [world for world in WORLDS if applies(*world)]
        rule = {world: {world: 1} if applies(*world) else distribution(random, targets) for world in WORLDS}
        for second, follows in EVENTS.items():
            chances = [weight[w] * chance for w in WORLDS for v, chance in rule[w].items() if follows(*v)]
            values[f"P({first} □→ {second})"] = sum(chances)
    return values


def test_random_inequalities_are_valid_just_when_no_model_breaks_them():
    random = Random(0)
    models, verdicts = [random_model(random) for _ in range(600)], []
    for _ in range(50):
        x, y, z = random.sample(sorted(models[0]), 3)
        verdicts.append(isinstance(solved(f"{x} <= {y} + {z}"), Proof))
        assert verdicts[-1] == all(model[x] <= model[y] + model[z] for model in models)
    assert 5 < sum(verdicts) < 45


def test_a_countermodel_is_rational_where_it_can_be():
    model = solved("P(a) * P(a) + P(b) * P(b) != 1/2")
    assert all(isinstance(weight, Fraction) for weight in model.weights)


def test_an_irrational_countermodel_is_exact_and_says_so():
    model = solved("P(a) * P(a) != 1/2")
    weight = next(weight for world, weight in zip(model.worlds, model.weights, strict=True) if world["a"])
    assert isinstance(weight, Algebraic) and weight * weight == Fraction(1, 2) and weight != weight.nearby()
    assert run("P(a) * P(a) != 1/2").witness.steps[-1].text == "P(a) is the root of 2x^2 - 1 near 0.707107"


def test_a_model_that_fails_its_replay_is_no_verdict(monkeypatch):
    monkeypatch.setattr(MeasureModel, "is_coherent", lambda _: False)
    assert run("P(a) = 1").status == "unknown"


def test_notes():
    assert run("P(b) = 1/3, P(a) = 1/2 |= P(a or b) >= 0.4").notes == (
        "it needs only 1 of the 2 premises:\n  2. P(a) = 1/2",
    )
    assert "anything follows" in run("P(a) = 0 |= P(b | a) = 7").notes[-1]
    assert run("P(a) / P(a) = 1").notes == ("models in which a divisor is 0 do not count",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a", "outside `P`"),
        ("a □→ b", "outside `P`"),
        ("a □→ b and [0.5] c", "outside `P`"),
        ("P(a and not a □→ b) = 1", "contradictory"),
        ("P(b | a and not a) = 1", "positive weight"),
        ("P((a □→ b) and (c □→ b)) <= 1", "two antecedents"),
        ("P(a □→ (b □→ c)) <= 1", "nested"),
        ("share(a □→ b) <= 1", "no truth value"),
        ("round(P(a)) <= 1", "has only numbers"),
        ("mean(1) = 1", "has only numbers"),
        ("P(1 < 2) = 1", "only letters"),
    ],
)
def test_what_the_logic_cannot_say_is_an_error(text, cause):
    verdict = run(text)
    assert verdict.status == "error" and cause in verdict.errors[0].message


def test_too_many_independent_letters_are_unknown():
    assert run(" + ".join(f"P(p{index})" for index in range(30)) + " <= 30").status == "unknown"
