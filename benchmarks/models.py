"""The benchmark's data sets and models. Each model is trained once and kept in the user's cache folder."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
import platformdirs
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

SEED = int(os.environ.get("BENCHMARK_SEED", "0"))
_CACHE = platformdirs.user_cache_path("cfcheck-benchmarks", ensure_exists=True)
FAVOURABLE = {"german": "good", "adult": "high", "compas": "no", "law": "pass"}
LEFT_OUT = {"compas": ["compas_decile"]}
MODELS = {
    "xgb4": lambda: XGBClassifier(n_estimators=100, max_depth=4, random_state=SEED, n_jobs=1),
    "xgb6": lambda: XGBClassifier(n_estimators=300, max_depth=6, random_state=SEED, n_jobs=1),
    "rf6": lambda: RandomForestClassifier(100, max_depth=6, random_state=SEED),
    "rf10": lambda: RandomForestClassifier(100, max_depth=10, random_state=SEED),
}


@dataclass(frozen=True)
class Case:
    """`spec` declares the data group `people` and the classifier `model : {denied, approved}`."""

    name: str
    features: pd.DataFrame
    encoded: pd.DataFrame
    estimator: Any
    model_file: Path
    spec: Path

    def refused(self, count: int) -> list[int]:
        """A seeded choice of rows that the model turns down."""
        rows = self.encoded[self.estimator.predict(self.encoded) == 0]
        return sorted(rows.sample(min(count, len(rows)), random_state=SEED).index.tolist())


def kept(name: str, train: Callable[..., Any], *arguments: Any) -> Any:
    file = _CACHE / f"{name}-{SEED}.joblib"
    if not file.exists():
        joblib.dump(train(*arguments), file)
    return joblib.load(file)


def case(data: Path, dataset: str, model: str) -> Case:
    table_file = (data / f"{dataset}.csv").resolve()
    table = pd.read_csv(table_file)
    unused = [table.columns[-1], *LEFT_OUT.get(dataset, [])]
    features = table.drop(columns=unused)
    encoded = pd.get_dummies(features, dtype=float)

    stem = _CACHE / f"{dataset}-{model}-{SEED}"
    pickled = stem.with_suffix(".joblib")
    model_file = stem.with_suffix(".json") if model.startswith("xgb") else pickled
    if not pickled.exists():
        trained = MODELS[model]().fit(encoded, (table[unused[0]] == FAVOURABLE[dataset]).astype(int))
        if model_file != pickled:
            trained.save_model(model_file)
        joblib.dump(trained, pickled)
    spec = stem.with_suffix(".cf")
    spec.write_text(
        f"data people = {json.dumps(table_file.as_posix())} except {{{', '.join(unused)}}}\n"
        f'classifier model : {{denied, approved}} = load("{model_file.name}")\n'
    )
    return Case(f"{dataset} {model}", features, encoded, joblib.load(pickled), model_file, spec)
