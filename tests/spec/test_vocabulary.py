"""Lewis's operators, quantifiers, definitions with parameters and named premises."""

from itertools import product
from random import Random

import pytest

import cfcheck
from cfcheck.runtime.errors import InputError

MODEL = """
feature a, b : bool
feature x, y : 0..5
feature c : {red, green}
classifier m : bool = x + 2 * y > 6 and x != 5
define helps(f) = whenever(f > old(f), old(m) -> m)
define is(f, v) = f = v
define twice(t) = t * 2
define before(t) = old(t)
define and_any(t) = exists a in {b}: a and t
"""


def verdict(text):
    return cfcheck.loads(text).check()[-1]


def message(text):
    try:
        return verdict(text).message
    except InputError as error:
        return str(error)


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("□ x < 5", "false"),
        ("[] x <= 5 and <> x = 5 and not ◇ x > 5", "true"),
        ("x = 1 ≼ x = 5", "x <= 3"),
        ("x = 5 <~ x > 5", "true"),
        ("x > 5 <~ x = 5", "false"),
        ("twice(twice(x + 1)) = 8", "x = 1"),
        ("is(c, red) and is(x, 2)", "c = red and x = 2"),
        ("x = 5 □→ before(x + y) = 3", "x + y = 3"),
        ("and_any(a)", "b and a"),
        ("forall f in {x, y}: f > 2", "x > 2 and y > 2"),
        ("exists v in {green}: c = v", "c = green"),
        ("∃ v ∈ 1..5 step 2: x = v", "x in {1, 3, 5}"),
        ("exists v in -1.5..0.5: x - 1.5 = v", "x <= 2"),
        ("a and not exists t in {x + 1, 2 * y}: t * 2 = 4 or b", "a and not (x = 1 or y = 1 or b)"),
        ("forall f in {x}: forall f in {f + 1}: f = 3", "x = 2"),
        ("exists f in {x, y}: only(f) and m ◇→ true", "(only(x) and m ◇→ true) or (only(y) and m ◇→ true)"),
        ("(forall f in {}: f) and not exists f in {}: f", "true"),
    ],
)
def test_a_short_form_means_its_long_form(short, long):
    assert verdict(f"{MODEL} check: ({short}) <-> ({long})")


def test_lewis_s_operators_follow_the_spheres():
    random = Random(0)
    worlds = list(product([False, True], repeat=2))
    tests = {"a": lambda a, b: a, "not b": lambda a, b: not b, "a and b": lambda a, b: a and b, "false": lambda a, b: 0}
    for _ in range(15):
        rank = {world: random.randrange(3) for world in range(4) if world == 0 or random.random() < 0.6}
        rings = [", ".join(f"w{w}" for w in rank if rank[w] == r) for r in sorted(set(rank.values()))]
        text = "feature a, b : bool\n"
        text += "".join(f"world w{i} = {{a: {a}, b: {b}}}\n".lower() for i, (a, b) in enumerate(worlds))
        spec = cfcheck.loads(text + "closeness s = spheres { w0: " + " < ".join(f"{{{r}}}" for r in rings) + "}")
        least = {name: min([rank[w] for w in rank if test(*worlds[w])], default=9) for name, test in tests.items()}
        for name, test in tests.items():
            assert spec.ask(f"◇ ({name})", at="w0").value == (least[name] < 9)
            assert spec.ask(f"□ ({name})", at="w0").value == all(test(*worlds[w]) for w in rank)
            for other in tests:
                assert spec.ask(f"{name} ≼ {other}", at="w0").value == (least[name] <= least[other])


def test_one_line_states_monotonicity_in_twenty_features():
    names = [f"f{index}" for index in range(20)]
    text = f"feature {', '.join(names)} : 0..1\nclassifier m : bool = {' + '.join(names)} - 2 * f13 > 9\n"
    found = verdict(f"{text} check: forall f in {{{', '.join(names)}}}: whenever(f > old(f), old(m) -> m)")
    assert found.status == "fail" and "f13 > old(f13)" in found.witness.failed


def test_a_failure_names_the_call():
    assert verdict(f"{MODEL} check: forall f in {{y, x}}: helps(f)").witness.failed == "helps(x)"


@pytest.mark.parametrize(
    "query",
    [
        "check: forall or exists or premises or not forall",
        "check: not forall or forall\ncheck in V: a or not a",
        "check: not exists or exists and in -3 < 0",
        "check: forall in {true, false}",
        "closeness s = scm { forall := exists in {true}\npremises := forall }\ncheck: true",
    ],
)
def test_columns_may_be_called_as_the_new_keywords_are(query):
    assert all(cfcheck.loads(f"feature forall, exists, premises : bool\nfeature in : 0..1\n{query}").check())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("check: forall f in {x, c}: f > 1", "for f = c"),
        ("check: helps(c + 1)", "in `helps(c + 1)`"),
        ("check: helps", "has parameters"),
        ("premises p = a\ncheck: p", "only a query `in` a logic"),
        ("check: is(x)", "takes 2 arguments"),
        ("check: twise(x) = 0", "did you mean `twice`"),
        ("check: forall f: a", "forall x in {a, b}"),
        ("check: a ≼ b ≼ a", "do not chain"),
        ("show: P(◇ a)", "not allowed inside P"),
        ("define f(t) = g(t)\ndefine g(t) = f(t)\ncheck: f(a)", "in terms of itself"),
        ("define f(t) = d\ndefine d = f(a)\ncheck: d", "in terms of itself"),
        ("define f(t, t) = t\ncheck: f(a, a)", "listed twice"),
        ("define is(t) = t\ncheck: is(a)", "already declared"),
        ("check: forall i in 1..1000: forall j in 1..1000: i < j", "more than 200,000 parts"),
        ("check: exists i in 1..1e11: x = i", "more than 200,000 parts"),
        (
            "".join(f"define d{n}(t) = d{n + 1}(t + t)\n" for n in range(60)) + "define d60(t) = a\ncheck: d0(x)",
            "more than 200,000 parts",
        ),
        ("premises p = a, q\npremises q = p\ncheck in V: p |= a", "in terms of itself"),
        ("premises p = a, b\ncheck in V: a |= p", "names premises"),
    ],
)
def test_errors_name_their_cause(text, cause):
    assert cause in message(MODEL + text)


def test_the_provers_know_all_of_it():
    text = """
    define chain(p, q) = p □→ q
    premises base = chain(a, b), chain(a and b, c)
    premises more = d, base
    check in V: more |= forall t in {b, c}: chain(a, t)
    check in V: a ≼ b, b ≼ c |= a ≼ c
    check in VT: □ a |= ◇ a
    refute in V: base |= exists t in {a, c}: chain(b, t)
    """
    first, *_, last = verdicts = cfcheck.loads(text).check()
    assert all(verdicts) and "2. chain(a, b)" in first.notes[0]
    assert all(cfcheck.loads(last.witness.spec).check())


def test_a_failure_names_the_instance():
    found = verdict(f"{MODEL} check: forall f in {{y}}: forall v in 2..3: f = v -> a")
    assert found.witness.steps[0].text == f"for f = y and v = {found.witness.world['y']}"
