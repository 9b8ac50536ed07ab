"""Save tiny models with whatever releases are installed, each beside its library's own answers.

`python make.py xgboost lightgbm` writes a folder such as `xgboost-3.4.1` for each library named. `scripts/save-models`
runs it for the releases that we keep, some of them on Python 3.8. All data is made up.
"""

import importlib
import itertools
import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

CITIES = ["Bern", "Genève", "Sion"]
WORLDS = pd.DataFrame(itertools.product([0, 1, 2, 3, 4, np.nan], [1, 2, 3], CITIES), columns=["x", "grade", "city"])
TABLE = WORLDS.sample(400, replace=True, random_state=0).reset_index(drop=True)
VALUE = TABLE.x.fillna(3.5) + 2.2 * (TABLE.grade == 2) + 1.3 * (TABLE.city == "Sion") + 0.5
VALUE += np.random.RandomState(0).uniform(0, 0.5, len(TABLE))
TWO, THREE = (VALUE > 4).astype(int), np.digitize(VALUE, [3, 5])
NAMED = np.array(["low", "mid", "high"])[THREE]
NUMBERS = {"inputs": ["x", "grade"]}


def numbers(table):
    return table[["x", "grade"]]


def complete(table):
    return numbers(table).fillna(0).to_numpy()


def categories(table):
    return table.astype({"grade": "category", "city": "category"})


def as_is(table):
    return table


def xgboost_models(xgboost, release):
    """Yields each file's name, its fitted model, how that is fed, and the options of `load`."""

    def fit(kind, target, feed=numbers, fitting=None, **options):
        model = getattr(xgboost, kind)(**{"n_estimators": 3, "max_depth": 2, "n_jobs": 1, **options})
        return model.fit(feed(TABLE), target, **fitting or {}), feed, NUMBERS if feed is numbers else {}

    yield "binary.ubj" if release >= (1, 6) else "binary.json", *fit("XGBClassifier", TWO)
    yield "three.json", *fit("XGBClassifier", THREE if release >= (1, 6) else NAMED, n_estimators=2)
    yield "forest.json", *fit("XGBRFRegressor", VALUE)
    yield "dart.json", *fit("XGBRegressor", VALUE, booster="dart", rate_drop=0.5, one_drop=1)
    yield "gamma.json", *fit("XGBRegressor", VALUE, objective="reg:gamma")
    stop, fitting = {"early_stopping_rounds": 1}, {"eval_set": [(numbers(TABLE), -VALUE)], "verbose": False}
    options, fitting = (stop, fitting) if release >= (1, 6) else ({}, {**fitting, **stop})
    yield "stopped.json", *fit("XGBRegressor", VALUE, fitting=fitting, num_parallel_tree=2, **options)
    if release >= (1, 6):
        native = {"enable_categorical": True, "tree_method": "hist", "max_depth": 3}
        yield "categories.json", *fit("XGBClassifier", TWO, categories, **native)
    if release >= (3, 3):
        yield "expectile.json", *fit("XGBRegressor", VALUE, objective="reg:expectileerror", expectile_alpha=0.8)


def lightgbm_models(lightgbm, release):
    def fit(kind, target, feed=numbers, fitting=None, **options):
        small = {"n_estimators": 3, "num_leaves": 4, "learning_rate": 0.5, "min_data_per_group": 5, "verbose": -1}
        return getattr(lightgbm, kind)(n_jobs=1, **small, **options).fit(feed(TABLE), target, **fitting or {}), feed, {}

    yield "three.txt", *fit("LGBMClassifier", THREE)
    yield "forest.txt", *fit("LGBMClassifier", TWO, boosting_type="rf", subsample=0.5, subsample_freq=1)
    yield "poisson.txt", *fit("LGBMRegressor", VALUE, objective="poisson", zero_as_missing=True)
    yield "categories.txt", *fit("LGBMClassifier", TWO, categories)
    yield "declared.txt", *fit("LGBMRegressor", VALUE, categories, {"categorical_feature": ["x"]})


def catboost_models(catboost, release):
    def fit(kind, target, feed=numbers, **options):
        small = {"iterations": 3, "depth": 3, "learning_rate": 0.5, "verbose": 0, "allow_writing_files": False}
        return getattr(catboost, kind)(thread_count=1, **small, **options).fit(feed(TABLE), target), feed

    yield "binary.cbm", *fit("CatBoostClassifier", np.where(TWO, "yes", "no"), nan_mode="Max"), {}
    yield "three.json", *fit("CatBoostClassifier", NAMED, loss_function="MultiClass"), NUMBERS
    yield "numbered.cbm", *fit("CatBoostClassifier", THREE + 1, loss_function="MultiClass"), {}
    yield "categories.cbm", *fit("CatBoostRegressor", VALUE, as_is, cat_features=["grade", "city"]), {}


def scikit_models():
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    linear = make_pipeline(StandardScaler(), LogisticRegression())
    yield "linear", linear.fit(complete(TABLE), NAMED)
    yield "network", MLPClassifier((3,), solver="lbfgs", random_state=1).fit(complete(TABLE), TWO)
    yield "forest", RandomForestClassifier(2, max_depth=2, random_state=0).fit(complete(TABLE), TWO)


def sklearn_models(sklearn, release):
    """Its trees load only in releases close to their own."""
    return ((f"{name}.skops", model, complete, NUMBERS) for name, model in scikit_models() if name != "forest")


def skl2onnx_models(skl2onnx, release):
    return ((f"{name}.onnx", model, complete, NUMBERS) for name, model in scikit_models())


def save(model, path):
    if path.suffix == ".onnx":
        from skl2onnx import to_onnx

        path.write_bytes(to_onnx(model, complete(TABLE).astype(np.float32), target_opset=12).SerializeToString())
    elif path.suffix == ".skops":
        from zipfile import ZIP_DEFLATED

        from skops.io import dump

        dump(model, path, compression=ZIP_DEFLATED)
    elif type(model).__name__.startswith("CatBoost"):
        model.save_model(str(path), format=path.suffix[1:])
    else:
        getattr(model, "booster_", model).save_model(str(path))


def main(name):
    library = importlib.import_module(name)
    folder = Path(__file__).parent / f"{name}-{library.__version__}"
    folder.mkdir(exist_ok=True)
    release = tuple(map(int, library.__version__.split(".")[:2]))
    lines = []
    for file, model, feed, options in globals()[f"{name}_models"](library, release):
        save(model, folder / file)
        entry = {"file": file, "options": options, "predict": np.ravel(model.predict(feed(WORLDS))).tolist()}
        if hasattr(model, "predict_proba"):
            entry["last_score"] = model.predict_proba(feed(WORLDS))[:, -1].tolist()
        lines.append(json.dumps(entry) + "\n")
    (folder / "answers.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:]:
        main(name)
