"""No spec gives a traceback or a hang: each gets an input error, or verdicts that can be reported."""

import random
from importlib import resources
from pathlib import Path

import pytest

import cfcheck
from cfcheck import report
from cfcheck.explain import every_analysis
from cfcheck.runtime import limits
from cfcheck.spec.functions import BUILT_IN
from cfcheck.syntax.parser import parse
from cfcheck.syntax.tree import Source
from cfcheck.workbench.formatter import format_spec
from cfcheck.workbench.lint import lint

BUNDLED = Path(str(resources.files("cfcheck.specs")))
SPECS = sorted(path for topic in ("basics", "causal", "logic", "transport") for path in (BUNDLED / topic).glob("*.cf"))
NUMBERS = ["0", "1", "-1", "2", "0.5", "1/3", "1/0", "1e99", "1e-99", "1e999999", "100%", "9" * 30]
VALUES = [
    *NUMBERS,
    "true",
    "false",
    "missing",
    "all",
    "row",
    "residual",
    '""',
    '"x"',
    "{}",
    "{1, 2}",
    "{a: 1}",
    "`\\u0000`",
]
OPERATORS = ["and", "or", "->", "<->", "□→", "◇→", "=", "!=", "<", ">=", "+", "-", "*", "/", "mod"]
JUNK = [*'(){}[],:|"`#\\\0\ufeff\u202e²٣', "..", "|=", ":=", "~", "at", "each", "in", "using", "where", "with", "\n"]


def outcome(text, folder=Path()):
    """The statuses of the spec's queries, or the message that refuses it."""
    try:
        verdicts = cfcheck.loads(text, folder=folder).check(timeout=2)
    except cfcheck.InputError as error:
        return str(error)
    for format in report.FORMATS:
        assert "".join(report.render(verdicts, format)) or not verdicts
    return [verdict.status for verdict in verdicts]


def mutated(seed):
    """A bundled spec with a few of its queries, changed in ways that mostly keep it grammatical."""
    rng = random.Random(seed)
    path = rng.choice(SPECS)
    statements = parse(Source.read(path)).children
    queries = [statement for statement in statements if statement.kind.endswith("query")]
    kept = rng.sample(queries, min(2, len(queries)))
    statements = [statement for statement in statements if statement not in queries] + kept
    nodes = [node for statement in statements for node in statement.walk() if node.written and node is not statement]
    terms = [node.written for node in nodes if node.kind in ("name", "call", "bracket", "comparison", "number")]
    functions = [*BUILT_IN, *(analysis.name for analysis in every_analysis())]

    def replacement(node):
        this, other = node.written, rng.choice(terms)
        if node.kind == "operator":
            return rng.choice(OPERATORS)
        if node.kind == "number" and rng.random() < 0.7:
            return rng.choice(NUMBERS)
        return rng.choice(
            [
                rng.choice([twin.written for twin in [node, *nodes] if twin.kind == node.kind]),
                other,
                rng.choice(VALUES),
                f"({this} {rng.choice(OPERATORS)} {rng.choice([other, *NUMBERS])})",
                f"{rng.choice(functions)}({rng.choice([this, this, f'{this}, {other}', ''])})",
                f"({rng.choice(['not', '-', '[0.5]', f'if {other} then {this} else'])} {this})",
                rng.choice(["", f"{this} {rng.choice(JUNK)}", f"{this}, {this}"]),
            ]
        )

    texts = {statement: statement.written for statement in statements}
    for _ in range(rng.choice([1, 1, 2])):
        statement = rng.choice(rng.choice([statements, kept or statements]))
        node = rng.choice([node for node in statement.walk() if node.written])
        text = statement.source.text
        texts[statement] = text[statement.start : node.start] + replacement(node) + text[node.end : statement.end]
    return "\n".join(texts.values()), path.parent


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_mutated_specs(first):
    answered = 0
    for seed in range(first, first + 100):
        text, folder = mutated(seed)
        try:
            answered += isinstance(outcome(text, folder), list)
            source = Source("fuzz.cf", text, folder)
            try:
                lint(parse(source))
            except cfcheck.InputError:
                continue
            once = format_spec(source, "unicode")
            assert format_spec(Source("fuzz.cf", once), "unicode") == once
        except Exception as error:
            error.add_note(text)
            raise
    assert answered > 10


BASE = "feature a, b : bool\nfeature x : 0..3\nworld w = {a: true, b: false, x: 1}\n"
NESTINGS = {
    "brackets": ("(", "a", ")"),
    "negations": ("not ", "a", ""),
    "signs": ("-", "x < 9", ""),
    "choices": ("if a then a else ", "a", ""),
    "calls": ("abs(", "x", ")"),
    "arrows": ("a □→ (", "a", ")"),
    "antecedents": ("(", "a", " □→ a)"),
    "bounds": ("[1] ", "a", ""),
    "sets": ("{", "a", "}"),
}


@pytest.mark.parametrize(("before", "core", "after"), NESTINGS.values(), ids=NESTINGS)
def test_deep_nesting(before, core, after):
    def nested(depth):
        return outcome(f"{BASE}show at w: {before * depth}{core}{after * depth}")

    assert isinstance(nested(limits.NESTING // 2 - 5), list)
    assert "nested more than" in nested(10 * limits.NESTING)


def chain(first, step, count):
    return first + "".join(step.format(i=i, j=i + 1) for i in range(count))


LARGE = {
    "conjuncts": (BASE + "check at w: a" + " and a" * 3000, ["pass"]),
    "implications": (BASE + "check at w: a" + " -> a" * 3000, None),
    "equivalences": (BASE + "check at w: a" + " <-> a" * 3000, None),
    "sum": (BASE + "check at w: 3001 = x" + " + x" * 3000, None),
    "doubling defines": (
        chain(BASE + "define d0 = x\n", "define d{j} = d{i} + d{i}\n", 80) + "check: d80 >= 0",
        ["pass"],
    ),
    "squaring defines": (
        chain(BASE + "define d0 = x + 9\n", "define d{j} = d{i} * d{i}\n", 60) + "check: d60 > 0",
        None,
    ),
    "chained defines": (chain(BASE + "define d0 = a\n", "define d{j} = not d{i}\n", 1000) + "check at w: d1000", None),
    "chained groups": (chain(BASE + "group g0 = all\n", "group g{j} = g{i} where a\n", 500) + "check at g500: a", None),
    "features": (chain("", "feature f{i} : bool\n", 2000) + "check: f1 or not f1", ["pass"]),
    "cycle": ("define p = q\ndefine q = p", "in terms of itself"),
    "digits": ("check: " + "9" * 10_000 + " > 0", None),
    "exponent": ("check: 1e999999999 > 0", None),
    "domain": ("feature x : 0..1e99\ncheck: x >= 0", "error"),
    "step": ("feature x : 0..1 step 1e-99\ncheck: x >= 0", "error"),
    "text": ("#" * (limits.SPEC_BYTES + 1), "at most"),
    "errors": ("check check\n" * 10_000, "error"),
}


@pytest.mark.parametrize(("text", "expected"), LARGE.values(), ids=LARGE)
def test_large_specs(text, expected):
    """Where nothing is `expected`, a true check may be refused or unknown, but never fails."""
    found = outcome(text)
    if isinstance(expected, str):
        assert expected in found
    else:
        assert found == expected if expected else found != ["fail"]
