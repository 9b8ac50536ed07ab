"""Homogeneous partitions, relevance and the specificity of interventions."""

from fractions import Fraction
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

import cfcheck


@pytest.fixture(scope="module")
def grey_hair():
    return cfcheck.load(str(files("cfcheck.specs") / "transport" / "grey_hair.cf"))


def sampled(seed, rates, data=""):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame({"a": random.integers(0, len(rates), 3000), "b": random.integers(0, 4, 3000)})
    rows["sick"] = random.random(3000) < np.array(rates)[rows["a"]]
    rows = rows.value_counts().reset_index() if data else rows
    return cfcheck.loads(f'data rows = "rows" {data}', objects={"rows": rows})


def test_a_measure_is_cut_exactly(grey_hair):
    found = grey_hair.ask("partition(attack, by: {grey, age})").value
    assert [(part.cells, part.chance) for part in found.parts] == [
        (({"age": 75},), Fraction(1, 2)),
        (({"age": 50},), Fraction(3, 20)),
        (({"age": 25},), Fraction(1, 20)),
    ]
    assert (found.irrelevant, found.level) == (("grey",), None)


def test_a_sample_is_cut_by_a_test():
    query = "partition(sick, by: {a, b})"
    found = sampled(0, [0.1, 0.6, 0.1]).ask(query, "rows").value
    assert [part.cells for part in found.parts] == [({"a": 1},), ({"a": 0}, {"a": 2})]
    assert (found.level, found.observations) == (Fraction(1, 20), 3000)
    assert sampled(0, [0.1, 0.6, 0.1], "weight count").ask(query, "rows").value == found
    assert sampled(0, [0.1, 0.6, 0.1]).ask("count(partition(sick, by: {a, b}, level: 1))", "rows").value == 12


def test_noise_is_seldom_cut():
    cut = [sampled(seed, [0.3] * 5).ask("count(partition(sick, by: {a, b})) > 1", "rows") for seed in range(40)]
    assert sum(map(bool, cut)) <= 5


@pytest.mark.parametrize(("age", "times", "expected"), [(75, "25/9", True), (75, 2.78, False), (50, 0.5, False)])
def test_relevance_needs_the_highest_part_and_the_stated_ratio(grey_hair, age, times, expected):
    world = {"age": age, "grey": False, "attack": True}
    assert grey_hair.ask(f"relevant(attack, all, by: {{age, grey}}, times: {times})", world).value is expected


def test_a_cause_explains_and_its_marker_does_not(grey_hair):
    marker = grey_hair.ask("screening(grey, attack, by: age, at_least: 20%)", "dark", using="typical").value
    assert marker.holds and not marker.rivals and not marker.explains
    assert marker.screens[0].antecedent == "grey and same(age)"
    assert grey_hair.ask("explains(age = 75, attack, by: grey, at_least: 50%)", "young", using="ageing")
    assert not grey_hair.ask("explains(age = 75, attack, by: grey)", "young", using="ageing")
    beaten = grey_hair.ask("screening(age = 50, attack, by: grey, at_least: 0)", "young", using="ageing").value
    assert [rival.antecedent for rival in beaten.rivals] == ["age = 75"]


@pytest.mark.parametrize("using", ["typical", "flip"])
def test_specificity_is_strict(grey_hair, using):
    assert grey_hair.ask("more_specific(grey and same(age), grey)", "young", using=using)
    for pair in ("grey, grey and same(age)", "grey, not not grey", "grey, attack"):
        assert not grey_hair.ask(f"more_specific({pair})", "young", using=using)
