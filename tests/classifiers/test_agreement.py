"""Every family's form against its library, at every world of a small space."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest

from cfcheck.classifiers.forms import Network, TreeEnsemble
from cfcheck.classifiers.load import load_classifier, with_threshold
from cfcheck.formula.values import RELATIONS
from tests.classifiers.families import COLUMNS, FAMILIES, fitted, inputs, worlds

every_family = pytest.mark.parametrize("name", FAMILIES)


@cache
def loaded(name):
    return load_classifier(fitted(name), COLUMNS, trust=False)


def exact_raw(model, rows):
    """The raw outputs as the docstrings of the forms define them, in extended precision."""
    if isinstance(model, Network):
        hidden = model.bias.astype(np.longdouble)
        for part, codes in zip(model.contributions, rows.T, strict=True):
            piece = (part.cuts < codes[:, None]).sum(axis=1)
            term = part.slope[piece] * codes[:, None].astype(np.longdouble) + part.offset[piece]
            hidden = hidden + (term if part.missing is None else np.where(np.isnan(codes)[:, None], part.missing, term))
        for weights, bias in model.layers:
            hidden = np.maximum(hidden, 0) @ weights + bias
        return hidden
    trees = model.trees
    node = np.tile(trees.roots, (len(rows), 1))
    while (inner := trees.column[node] >= 0).any():
        code = np.take_along_axis(rows, trees.column[node], axis=1)
        left, listed = code <= trees.threshold[node], (trees.subset[node] >= 0) & ~np.isnan(code)
        left[listed] = trees.subsets[trees.subset[node][listed], code[listed].astype(int)]
        left = np.where(np.isnan(code), trees.missing_left[node], left)
        node = np.where(inner, np.where(left, trees.left[node], trees.right[node]), node)
    return trees.base + trees.value[node].astype(np.longdouble).sum(axis=1)


def assert_region(region, raw, truth):
    """The region is never sure and wrong. Returns the share of rows at which it is sure."""
    inside, possible = np.zeros((2, len(raw)), bool)
    for part in region:
        inside |= np.all([raw @ h.weights > h.bound + h.slack for h in part], axis=0)
        possible |= np.all([raw @ h.weights >= h.bound - h.slack for h in part], axis=0)
    assert truth[inside].all() and not truth[~possible].any()
    return (inside | ~possible).mean()


@every_family
def test_answers_are_the_librarys(name):
    family, library, model = FAMILIES[name], fitted(name), loaded(name)
    codes = worlds(family.missing)
    rows, expected = inputs(model, codes), np.ravel(family.ask(library.predict, codes))
    form = "TreeEnsemble" if isinstance(model, TreeEnsemble) else "Network" if isinstance(model, Network) else "asked"
    assert form == family.form
    # Trees repeat their library's arithmetic to the last bit. Networks and CatBoost add in an order of their own.
    tolerance = (
        0
        if form == "TreeEnsemble" and not model.inexact and not any(w in name for w in ("catboost", "mean of"))
        else 1e-12
    )
    if model.classes is None:
        np.testing.assert_allclose(model.predict(rows), expected, rtol=tolerance, atol=tolerance)
    else:
        assert np.array(model.classes)[model.predict(rows).astype(int)].tolist() == expected.tolist()
    if model.classes and hasattr(library, "predict_proba"):
        np.testing.assert_allclose(model.scores(rows), family.ask(library.predict_proba, codes), rtol=0, atol=tolerance)
    assert np.array_equal(np.concatenate([model.predict(row[None]) for row in rows[::37]]), model.predict(rows)[::37])


@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if family.form != "asked"])
def test_regions_are_sound_and_tight(name):
    model = loaded(name)
    rows = inputs(model, worlds(FAMILIES[name].missing))
    raw, decided = exact_raw(model, rows), model.predict(rows)
    assert (np.abs(raw - model.raw(rows)) <= model.head.error).all()
    assert model.head.error.max() < (1e-4 if any(part.single for part in getattr(model, "members", [model])) else 1e-8)
    for label in range(len(model.classes or ())):
        if (region := model.head.label_region(label)) is not None:
            assert assert_region(region, raw, decided == label) > 0.6
    if model.classes and not hasattr(fitted(name), "predict_proba"):
        return
    for label in range(len(model.classes)) if model.classes else [None]:
        scores = decided if label is None else model.scores(rows)[:, label]
        bound = float(np.sort(scores)[len(scores) // 2])
        for relation in ("<", "<=", ">", ">="):
            if (region := model.head.score_region(label, relation, bound)) is not None:
                assert_region(region, raw, RELATIONS[relation](scores, bound))
        if (rising := model.head.direction(label)) is not None:
            order = (height := raw @ rising.weights).argsort()
            assert (np.diff(scores[order])[np.diff(height[order]) > 2 * rising.slack] >= 0).all()


@pytest.mark.parametrize("name", ["forest with ties", "xgboost", "logistic", "calibrated folds", "tuned"])
def test_a_threshold_decides_by_the_score(name):
    model = with_threshold(loaded(name), 1, Fraction(1, 2 if "ties" in name else 4))
    codes = worlds()
    rows, scores = inputs(model, codes), FAMILIES[name].ask(fitted(name).predict_proba, codes).astype(float)
    others = np.where(np.arange(scores.shape[1]) == 1, -1, scores).argmax(axis=1)
    expected = np.where(scores[:, 1] >= (0.5 if "ties" in name else 0.25), 1, others)
    assert np.array_equal(model.predict(rows), expected)
    for label in range(len(model.classes)) if FAMILIES[name].form != "asked" else ():
        assert_region(model.head.label_region(label), exact_raw(model, rows), expected == label)
