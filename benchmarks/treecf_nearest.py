"""treecf's exact mode under cfcheck's default distance. As a script: MODEL TABLE ROWS COLUMN…, one distance a line."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import joblib
import numpy as np
import pandas as pd
import treecf


def explainer(model: Any, features: pd.DataFrame, **options: Any) -> Callable[[int], Any]:
    """A function from a row number to treecf's answer. `model` is an estimator or the path of an XGBoost file."""
    encoded = pd.get_dummies(features, dtype=float)
    numbers = features.select_dtypes("number")
    # A change of category moves two columns, and must cost 1 in all.
    scales = {name: float(np.ptp(encoded[name])) if name in features else 2.0 for name in encoded}
    constraints: list[Any] = [treecf.Range(name, numbers[name].min(), numbers[name].max()) for name in numbers]
    for name in features.columns.difference(encoded.columns):
        constraints.append(treecf.OneHot(tuple(pd.get_dummies(features[[name]]).columns)))
    search = treecf.Explainer(model, normalizers=scales, constraints=constraints)
    forest = type(model).__name__ == "RandomForestClassifier"
    target = treecf.Target.raw(op=">=", value=0.5) if forest else treecf.Target.probability(op=">=", value=0.5)
    rows = encoded.to_numpy(float)
    return lambda row: search.explain(rows[row], target, backend="exact", seed=0, **options)


if __name__ == "__main__":
    model_file, table_file, chosen, *columns = sys.argv[1:]
    explain = explainer(
        model_file if model_file.endswith(".json") else joblib.load(model_file), pd.read_csv(table_file)[columns]
    )
    for number in chosen.split(","):
        print(getattr(explain(int(number)), "distance", None))
