"""`nearest` on the other tree libraries, on the mortgage data, and with many classes."""

from __future__ import annotations

import runpy
import statistics
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier

import cfcheck
from benchmarks import models
from benchmarks.harness import Ratio
from benchmarks.jobs.nearest import PEER, ROWS, our_times, their_times

GOAL = "nearest(model = 1)"
FAMILIES = {
    "LightGBM": lambda: LGBMClassifier(random_state=models.SEED, verbose=-1),
    "CatBoost": lambda: CatBoostClassifier(200, random_seed=models.SEED, verbose=0, allow_writing_files=False),
    "histogram boosting": lambda: HistGradientBoostingClassifier(random_state=models.SEED),
    "gradient boosting": lambda: GradientBoostingClassifier(random_state=models.SEED),
}


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    warnings.simplefilter("ignore")
    train = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "mortgage" / "train.py"))
    table = train["applications"]().dropna(ignore_index=True).drop(columns=["married", "minority_tract"])
    features = table.drop(columns="granted").astype({"self_employed": int, "bankruptcy": int})
    for name, make in list(FAMILIES.items())[: 1 if quick else None]:
        case, spec = _fitted(f"mortgage, {name}", make(), features, table.granted)
        rows = case.refused(ROWS)
        ours = statistics.median(our_times(spec, GOAL, rows)[0])
        theirs = statistics.median(their_times(case, rows)[0])
        yield Ratio("nearest, other libraries", case.name, ours, PEER, theirs, 2)

    # treecf takes two classes only, so the measure is our own time with two.
    compas = pd.read_csv(data / "compas.csv")
    features = compas.drop(columns=["compas_decile", "two_year_recid"])
    seconds = []
    for classes in (2, 5):
        labels = (compas.compas_decile - 1) * classes // 10
        case, spec = _fitted("compas xgb4", models.MODELS["xgb4"](), features, labels)
        seconds.append(statistics.median(our_times(spec, GOAL, case.refused(ROWS))[0]))
    yield Ratio("nearest, five classes", case.name, seconds[1], "our time with two", seconds[0], 1 / 5)


def _fitted(name: str, estimator: Any, features: pd.DataFrame, labels: pd.Series) -> tuple[models.Case, cfcheck.Spec]:
    encoded = pd.get_dummies(features, dtype=float)
    estimator.fit(encoded, labels)
    spec = cfcheck.from_model(estimator, features)
    return models.Case(name, features, encoded, estimator, Path(), Path()), spec
