"""Bayesian networks: the BIF format, and what tables do and do not fix."""

import itertools
import math
import random
from fractions import Fraction
from pathlib import Path

import pytest

import cfcheck

LAWN = Path("specs/causal/lawn.bif").read_text()


def network(folder, text, options="", more=""):
    (folder / "net.bif").write_bytes(text.encode())
    return cfcheck.loads(f'closeness c = network("net.bif"{options}) {more}', folder=folder)


def test_interventions_agree_with_the_truncated_product(tmp_path):
    for seed in range(4):
        dice, states = random.Random(seed), ["lo", "mid", "hi"]
        parents = [dice.sample(range(i), min(i, 2)) for i in range(5)]
        tables, lines = [], [f"variable v{i} {{ type discrete [3] {{ lo, mid, hi }}; }}" for i in range(5)]
        for i, own in enumerate(parents):
            cuts = {key: sorted(dice.choices(range(11), k=2)) for key in itertools.product(states, repeat=len(own))}
            tables.append({key: [a, b - a, 10 - b] for key, (a, b) in cuts.items()})
            rows = [f"({', '.join(key)}) {', '.join(str(n / 10) for n in row)};" for key, row in tables[i].items()]
            lines.append(f"probability (v{i} | {', '.join(f'v{p}' for p in own)}) {{ {' '.join(rows)} }}")
        spec = network(tmp_path, "\n".join(lines))
        for cause, value in itertools.product(range(4), states):
            expected = sum(
                math.prod(
                    Fraction(tables[i][tuple(world[p] for p in parents[i])][states.index(world[i])], 10)
                    for i in range(5)
                    if i != cause
                )
                for world in itertools.product(states, repeat=5)
                if world[cause] == value and world[4] == "mid"
            )
            assert spec.ask(f"P(v{cause} = {value} □→ v4 = mid) = {expected}")


@pytest.mark.parametrize(
    ("formula", "at"),
    [
        ("necessity(sprinkler, soaked)", None),
        ("P((sprinkler □→ soaked) and (rain □→ soaked))", None),
        ("P(sprinkler □→ soaked | soaked)", None),
        ("P(sprinkler □→ soaked)", {"season": "wet", "sprinkler": False, "rain": True, "soaked": False}),
    ],
)
def test_what_tables_leave_open_needs_an_assumption(tmp_path, formula, at):
    found = network(tmp_path, LAWN).ask(f"bounds({formula})", at).value
    assert found.sharp
    assert found.low < found.high
    assert found.low <= network(tmp_path, LAWN, ", noise: monotone").ask(formula, at).value <= found.high
    with pytest.raises(cfcheck.InputError, match="do not fix this"):
        network(tmp_path, LAWN).ask(formula, at)


def test_what_tables_fix_needs_none(tmp_path):
    spec = network(tmp_path, LAWN)
    dry = {"season": "dry", "sprinkler": False, "rain": False, "soaked": False}
    assert spec.ask("P(sprinkler □→ soaked) = 0.9", dry)  # a row of 0 and 1 tells nothing of the noise
    assert spec.ask("P(sprinkler □→ soaked | sprinkler and soaked) = 1")
    assert spec.ask("P(sprinkler != old(sprinkler) □→ rain) = 0.38")
    assert spec.ask("not sprinkler and not rain □→ not soaked")
    assert spec.ask("sprinkler □→ soaked").status == "fail"
    assert spec.ask("soaked -> (sprinkler □→ soaked)").status == "fail"
    assert spec.ask("sprinkler □→ mean(if soaked then 1 else 0) = 0.9342")


def test_monotone_noise_moves_no_more_than_it_must(tmp_path):
    spec = network(tmp_path, LAWN, ", noise: monotone")
    assert spec.ask("necessity(sprinkler, soaked) = 18073/21033")
    assert spec.ask("necessity(sprinkler, soaked) = 1 - 0.8 / 0.99", "all where rain")


def test_the_older_dialect(tmp_path):
    text = """\ufeff/* quotes, no commas */ network "n" { property "a; b {" ; }\r
    variable "light-on" { type discrete[2] { "True" "False" }; property position = (2, 19) ; }\r
    variable "out" { type discrete[3] { "<5" 12+ a/b }; } // the table runs through the parent first\r
    probability ( "light-on" "out" ) { table 0.6 0.05 1e-1 0.4 0.95 .9 ; }\r
    probability ( "out" ) { default 0.3333333 0.3333333 0.3333333 ; }"""
    assert network(tmp_path, text).ask('P(`light-on` | out = "12+") = 0.05 and P(out = "a/b") = 1/3')


@pytest.mark.parametrize(
    ("old", "new", "message", "line"),
    [
        ("0.7, 0.3", "0.7, 0.2", "sum to 0.9", 10),
        ("0.7, 0.3;", "0.7, 0.3", "not a probability", 11),
        ("0.7, 0.3", "1.3, -0.3", "not a probability", 10),
        ("(dry) 0.7", "(arid) 0.7", "not a state of `season`", 10),
        ("(dry) 0.7", "(wet) 0.7", "given twice", 11),
        ("(dry) 0.7, 0.3;", "", r"no row for \(dry\)", 9),
        ("rain | season", "rain | seasons", "not a declared variable", 13),
        ("[ 2 ] { dry", "[ 3 ] { dry", "announces 3 states", 3),
        ("( season ) { table 0.6, 0.4", "( season | rain ) { table 0.6, 0.5, 0.4, 0.5", "cycle", 8),
        ("probability ( season ) { table 0.6, 0.4; }", "", "has no table", 3),
        ("0, 1;\n}", "0, 1;", "not closed", 17),
        ("network lawn", "<?xml", "reads the BIF format", 2),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, old, new, message, line):
    with pytest.raises(cfcheck.InputError, match=message) as error:
        network(tmp_path, LAWN.replace(old, new))
    place = error.value.diagnostics[0].place
    assert (Path(place.file).name, place.line) == ("net.bif", line)


def test_a_wide_table_in_a_large_file_is_summed_as_it_is(tmp_path):
    dice, states = random.Random(0), [f"s{i}" for i in range(30)]
    lines = [f"variable {name} {{ type discrete [30] {{ {', '.join(states)} }}; }}" for name in "aby"]
    lines += [f"probability ({name}) {{ table {'0.033333 ' * 30}; }}" for name in "ab"]
    firsts = {key: dice.randrange(10**6) for key in itertools.product(states, repeat=2)}
    rows = (f"({a}, {b}) {n}e-6 {10**6 - n}e-6 {'0 ' * 28};" for (a, b), n in firsts.items())
    spec = network(tmp_path, "\n".join([*lines, "probability (y | a, b) {", *rows, "}", " " * 2**22]))
    assert spec.ask(f"P(y = s0) = {sum(firsts.values())} / 9e8")
    assert spec.ask(f"P(a = s3 □→ y = s0 | b = s5) = {firsts['s3', 's5']}e-6")
