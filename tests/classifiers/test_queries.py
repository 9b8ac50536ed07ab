"""Whole queries about every family, against the library's `predict` on a listing of the space."""

import zlib
from functools import cache

import numpy as np
import pytest

import cfcheck
from cfcheck.formula.domains import encode
from tests.classifiers.families import COLUMNS, FAMILIES, JOBS, fitted, frame, worlds

SPEC = """
feature rate : 0..0.8 step 0.1
feature rooms : 0..4
feature job : {baker, clerk, "farm hand", nurse, pilot}
feature owner : bool
classifier model = load("model")
"""
WORLDS = worlds(missing=True)
IN_ALL = ~np.isnan(WORLDS).any(axis=1)

every_family = pytest.mark.parametrize("name", FAMILIES)


@cache
def case(name):
    """The spec, a goal, and where the library says that it holds."""
    family, library = FAMILIES[name], fitted(name)
    usable = IN_ALL | family.missing
    answers, holds = np.ravel(family.ask(library.predict, WORLDS[usable])), np.zeros(len(WORLDS), bool)
    if family.target == "value":
        goal, holds[usable] = "model >= 2", answers >= 2
    else:
        second = getattr(library, "classes_", (0, 1))[1]
        goal, holds[usable] = f'model = "{second}"', answers == second
    return cfcheck.loads(SPEC, objects={"model": library}), goal, holds


def origins(name, among):
    rows = np.flatnonzero(among)
    return WORLDS[np.random.default_rng(zlib.crc32(name.encode())).permutation(rows)[:1]]


def named(row):
    return frame(row[None]).iloc[0].to_dict()


def codes(world):
    return [encode(world[name], domain.sort) for name, domain in COLUMNS.items()]


@every_family
def test_nearest(name, engines=()):
    spec, goal, holds = case(name)
    for row in [*origins(name, IN_ALL & ~holds), *origins(name, ~IN_ALL & ~holds & FAMILIES[name].missing)]:
        kept = (row == WORLDS) | (np.isnan(WORLDS) & np.isnan(row))
        gaps = np.where(kept, 0, np.nan_to_num(np.abs(WORLDS - row) / [0.8, 4, np.nan, np.nan], nan=1))
        reachable = holds & (kept | ~np.isnan(WORLDS)).all(axis=1)
        distance = np.where(reachable, gaps.sum(axis=1).round(9), np.inf)
        found = spec.ask(f"nearest({goal}, limit: 1000)", at=named(row), engines=engines).value
        assert found.distance == distance.min()
        expected = WORLDS[reachable & (distance == distance.min())]
        np.testing.assert_array_equal(np.reshape([codes(world) for world in found.worlds], (-1, 4)), expected)


@every_family
def test_reason(name):
    spec, goal, holds = case(name)
    for row in origins(name, IN_ALL & holds):

        def entail(features, row=row):
            columns = [list(COLUMNS).index(feature) for feature in features]
            return holds[IN_ALL & (WORLDS[:, columns] == row[columns]).all(axis=1)].all()

        features = set(spec.ask(f"reason({goal})", at=named(row)).value.features)
        assert entail(features) and not any(entail(features - {feature}) for feature in features)


@every_family
def test_the_whole_space(name, engines=()):
    spec, goal, holds = case(name)
    cube = holds[IN_ALL].reshape([domain.size for domain in COLUMNS.values()])
    for formula, truth in [
        (f"rate >= 0.7 and rooms = 2 and job != clerk -> {goal}", cube[7:, 2, [0, 2, 3, 4]].all()),
        (f"rate <= 0.1 and rooms != 2 and not owner -> not {goal}", not cube[:2, [0, 1, 3, 4], :, 0].any()),
        (f"{goal} -> (owner □→ {goal})", (cube[..., 1] >= cube[..., 0]).all()),
    ]:
        assert spec.ask(formula, engines=engines).status == ("pass" if truth else "fail"), formula


# Halfspaces cannot say which of several sigmoids or calibrated chances is largest.
FAST = ("additive", "boxes", "milp")
SLOW = {"calibrated, three", "lightgbm, one against rest"}


@pytest.mark.parametrize("name", [name for name in FAMILIES if FAMILIES[name].form != "asked" and name not in SLOW])
def test_the_fast_searches_suffice(name):
    test_the_whole_space(name, FAST)
    test_nearest(name, FAST)


@pytest.mark.parametrize("name", ["soft vote of two", "soft vote of three", "vote of trees", "adaboost regressor"])
def test_two_applications_of_a_committee(name):
    """A flip may be the work of one member alone, while the others say the same at both worlds."""
    spec, goal, holds = case(name)
    cube = holds[IN_ALL].reshape([domain.size for domain in COLUMNS.values()])
    for rooms, job in np.ndindex(3, 4):
        steady = (cube[:, rooms, job, 0] == cube[:, rooms, job, 1]).all()
        formula = f'rooms = {rooms} and job = "{JOBS[job]}" and not owner -> (({goal}) <-> (owner □→ {goal}))'
        assert spec.ask(formula, engines=FAST).status == ("pass" if steady else "fail"), formula
