"""A program that asks a model file's own library for its predictions. A library may crash, so it has its own process.

It takes the library's name as its argument and a pickled request on its input, and writes JSON. It is run by its path
and imports nothing of cfcheck. None of the formats that it opens can hold code.
"""

from __future__ import annotations

import importlib
import json
import os
import pickle
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

# Each is optional to the libraries, and slow to import.
_UNNEEDED = ("sklearn", "matplotlib", "dask", "IPython", "ipywidgets")


def _xgboost(xgboost: Any, data: bytes, rows: Any, classes: int, missing: float, share: float) -> tuple[Any, Any]:
    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(data))
    matrix = xgboost.DMatrix(rows, missing=missing, enable_categorical=True, nthread=1)
    rounds = (0, round(share * booster.num_boosted_rounds()))
    values = booster.predict(matrix, iteration_range=rounds, validate_features=False)
    if json.loads(booster.save_config())["learner"]["objective"]["name"] == "multi:softmax":
        return values, None
    return _decided(values, classes)


def _lightgbm(lightgbm: Any, data: bytes, rows: Any, classes: int) -> tuple[Any, Any]:
    booster = lightgbm.Booster(model_str=data.decode().replace("\r\n", "\n"))
    return _decided(booster.predict(rows, num_threads=1), classes)


def _catboost(catboost: Any, data: bytes, rows: Any, classes: int) -> tuple[Any, Any]:
    model = catboost.CatBoostClassifier() if classes else catboost.CatBoostRegressor()
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model")).write_bytes(data)
        model.load_model(str(path), format="cbm" if data.startswith(b"CBM1") else "json")
    rows = np.array(rows, object)
    for i in model.get_cat_feature_indices():
        rows[:, i] = [value if isinstance(value, str) else int(value) for value in rows[:, i]]
    values = model.predict(rows, thread_count=1).ravel()
    return values, model.predict_proba(rows, thread_count=1) if classes else None


def _decided(values: Any, classes: int) -> tuple[Any, Any]:
    """A booster's values or its chances, as the answers and the chances that a scikit-learn wrapper would give."""
    if not classes:
        return values, None
    if values.ndim == 2:
        return values.argmax(axis=1), values
    return (values > 0.5).astype(int), np.column_stack([1 - values, values])


def _table(columns: list[list[Any]], categories: list[list[Any] | None]) -> Any:
    if not any(categories):
        return np.array(columns, object if any(str in map(type, column) for column in columns) else float).T
    import pandas as pd

    typed = (pd.Categorical(c, known) if known else c for c, known in zip(columns, categories, strict=True))
    return pd.DataFrame(dict(enumerate(typed)))


def main(name: str) -> None:
    # The libraries print, also from compiled code.
    with os.fdopen(os.dup(1), "w") as output:
        os.dup2(2, 1)
        data, columns, categories, classes, settings = pickle.load(sys.stdin.buffer)
        sys.modules.update(dict.fromkeys(_UNNEEDED))  # type: ignore[arg-type]
        try:
            library = importlib.import_module(name)
            ask: Any = {"xgboost": _xgboost, "lightgbm": _lightgbm, "catboost": _catboost}[name]
            answers, chances = ask(library, data, _table(columns, categories), classes, **settings)
            reply = {"answers": answers.tolist(), "chances": None if chances is None else chances.tolist()}
        except Exception as error:
            # XGBoost starts with the time, which must not get into a record, and the place in its sources.
            cause = re.sub(r"^\[[\d:]+\] \S+ ", "", str(error).strip().partition("\n")[0])
            reply = {"error": cause[:200] or type(error).__name__}
        json.dump(reply, output)


if __name__ == "__main__":
    main(sys.argv[1])
