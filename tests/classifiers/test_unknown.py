"""What the scikit-learn readers do not know, they refuse."""

import copy

import joblib
import numpy as np
import pytest
import sklearn.base
import sklearn.calibration
import skops.io
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression, RANSACRegressor
from sklearn.model_selection import GridSearchCV, RepeatedKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from cfcheck.classifiers.load import load_classifier
from cfcheck.classifiers.provenance import Unsupported
from cfcheck.runtime.errors import InputError
from tests.classifiers.families import (
    COLUMNS,
    Family,
    adaptive,
    as_is,
    fitted,
    forest,
    hist,
    inputs,
    native,
    piped,
    voting,
)


def load(source):
    return load_classifier(source, COLUMNS, trust=True)


@pytest.mark.parametrize(
    ("name", "attribute", "value", "message"),
    [
        ("adaboost", "algorithm", "SAMME.R", "`algorithm='SAMME.R'`"),
        ("vote of trees", "voting", "ranked", "`voting='ranked'`"),
        ("linear kernel, three", "break_ties", True, "`break_ties=True`"),
        ("forest", "predict", len, "method `predict` has been replaced"),
    ],
)
def test_an_unknown_choice(name, attribute, value, message):
    setattr(model := copy.copy(fitted(name)), attribute, value)
    with pytest.raises(Unsupported, match=message):
        load(model)


def test_a_parameter_of_a_later_release():
    """It may matter only far from any probe. `clip` is known of other scalers."""

    def __init__(self, *, clip=False, copy=True, with_mean=True, with_std=True):
        StandardScaler.__init__(self, copy=copy, with_mean=with_mean, with_std=with_std)
        self.clip = clip

    later = type("StandardScaler", (StandardScaler,), {"__init__": __init__, "__module__": StandardScaler.__module__})
    assert load(Family(lambda: piped(LogisticRegression(), later()), as_is).fit()).classes == (0, 1)
    with pytest.raises(Unsupported, match="`clip=True`"):
        load(Family(lambda: piped(LogisticRegression(), later(clip=True)), as_is).fit())


@pytest.mark.parametrize(
    ("family", "message"),
    [
        (Family(SVC), "`kernel='rbf'`"),
        (Family(lambda: voting(SVC(kernel="linear", probability=True), forest(), voting="soft")), "probabilities"),
        (Family(RANSACRegressor, target="value"), "model `RANSACRegressor`"),
        (Family(lambda: adaptive(estimator=LogisticRegression())), "AdaBoost over `LogisticRegression`"),
        (Family(lambda: TransformedTargetRegressor(func=np.sqrt, inverse_func=np.square), target="value"), "target"),
    ],
)
def test_an_unknown_combination(family, message):
    with pytest.raises(Unsupported, match=message):
        load(family.fit())


@pytest.mark.parametrize("dump", [joblib.dump, skops.io.dump])
def test_a_file_from_a_later_release(dump, tmp_path, monkeypatch):
    for version in ("1.6.1", "99.0.1"):
        with monkeypatch.context() as patch:
            patch.setattr(sklearn.base, "__version__", version)
            dump(fitted("logistic"), tmp_path / version)
    assert load(tmp_path / "1.6.1").classes == ("no", "yes")
    with pytest.raises(InputError, match=r"saved by scikit-learn 99\.0\.1"):
        load(tmp_path / "99.0.1")


def test_a_calibration_from_across_the_release_that_changed_it(tmp_path, monkeypatch):
    other = "1.9.1" if hasattr(sklearn.calibration, "_ensure_logits") else "1.10.0"
    with monkeypatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", other)
        joblib.dump(fitted("calibrated"), tmp_path / "m.joblib")
    with pytest.raises(InputError, match=f"`CalibratedClassifierCV` was saved by scikit-learn {other}"):
        load(tmp_path / "m.joblib")


def test_a_category_that_a_histogram_booster_has_not_seen_is_not_missing():
    model = load(Family(hist, native).fit())
    with pytest.raises(InputError, match="`job` is pilot: the model was not trained on that category"):
        model.predict(inputs(model, np.array([[0.0, 1, 4, 0]])))


def test_trees_that_hold_counts():
    model = copy.deepcopy(fitted("tree"))
    model.tree_.value[:] *= model.tree_.n_node_samples[:, None, None]
    with pytest.raises(InputError, match="counts and not shares"):
        load(model)


@pytest.mark.parametrize(
    ("scoring", "folds"),
    [
        ("r2", RepeatedKFold(n_splits=2, n_repeats=1)),
        ("neg_log_loss", ShuffleSplit(2)),
        ("neg_brier_score", TimeSeriesSplit(2)),
        (["average_precision", "neg_root_mean_squared_error", "matthews_corrcoef"], 2),
    ],
)
def test_a_search_needs_no_trust_whatever_scored_it(scoring, folds, tmp_path):
    refit = isinstance(scoring, str) or scoring[0]
    search = Family(lambda: GridSearchCV(LogisticRegression(), {"C": [1]}, scoring=scoring, cv=folds, refit=refit))
    skops.io.dump(search.fit(), tmp_path / "m.skops")
    assert load_classifier(tmp_path / "m.skops", COLUMNS, trust=False).classes == (0, 1)
