"""skops files, which hold objects without code. Unless trusted, they may hold only the types that we read."""

from __future__ import annotations

import inspect
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.metrics
import sklearn.model_selection
import skops.io

from cfcheck.classifiers.readers.scikit.common import kind_of
from cfcheck.classifiers.readers.scikit.known import from_a_like_release
from cfcheck.classifiers.structure import require
from cfcheck.runtime import limits
from cfcheck.runtime.errors import InputError


def _public(package: Any, *modules: str) -> list[str]:
    """The package's public names that are defined in these modules of it."""
    homes = {name: getattr(vars(package).get(name), "__module__", "") for name in package.__all__}
    return [f"{home}.{name}" for name, home in homes.items() if home.rpartition(".")[2] in modules]


# What fitted models hold beyond skops's own list, which has scikit-learn's estimators and NumPy's arrays and ufuncs.
# skops leaves out the trees because their indices can point anywhere. Our readers check those before any use.
_ALLOWED = frozenset(
    {
        "builtins.slice",
        "functools.partial",
        "numpy.dtype",
        "sklearn.calibration._CalibratedClassifier",
        "sklearn.calibration._SigmoidCalibration",
        "sklearn.calibration._TemperatureScaling",
        "sklearn.compose._column_transformer._RemainderColsList",
        "sklearn.compose._column_transformer.make_column_selector",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.metrics._scorer._CurveScorer",
        "sklearn.metrics._scorer._PassthroughScorer",
        "sklearn.metrics._scorer._Scorer",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
        "sklearn.tree._tree.Tree",
        "sklearn.utils._bunch.Bunch",
        "sklearn.utils.validation.check_array",
        *(f"sklearn.feature_selection._univariate_selection.{name}" for name in ("chi2", "f_classif", "f_regression")),
        # A search keeps its metrics and its folds, which only compute.
        *_public(sklearn.metrics, "_classification", "_ranking", "_regression"),
        *_public(sklearn.model_selection, "_split"),
    }
)


def load(path: Path, trust: bool) -> Any:
    with zipfile.ZipFile(path) as archive:
        if "schema.json" not in archive.namelist():
            raise InputError("it is a zip archive, but not a skops file", hint="export a neural network to ONNX")
        if sum(member.file_size for member in archive.infolist()) > limits.MODEL_BYTES:
            raise InputError(f"it unpacks to more than the limit of {limits.MODEL_BYTES:,} bytes")
    unusual = skops.io.get_untrusted_types(file=path)
    if not trust and (barred := [name for name in unusual if name not in _ALLOWED]):
        listed = ", ".join(f"`{name}`" for name in barred[:5])
        raise InputError(f"it holds {listed}, which could run any code", hint="pass --trust if you trust the file")
    with from_a_like_release():
        model = skops.io.load(path, trusted=unusual)
    for part in () if trust else _parts(model):
        _inspect(part)
    return model


def _parts(model: Any) -> Iterator[Any]:
    seen, waiting = set(), [model]
    while waiting:
        if id(part := waiting.pop()) in seen or isinstance(part, type):
            continue
        seen.add(id(part))
        yield part
        if isinstance(part, np.ndarray):
            waiting += part.ravel().tolist() if part.dtype == object else []
        elif isinstance(part, partial):
            waiting += [part.func, *part.args, *part.keywords.values()]
        elif isinstance(part, dict | list | tuple | set):
            waiting += part.values() if isinstance(part, dict) else part
        elif type(part).__module__.startswith("sklearn."):
            waiting += getattr(part, "__dict__", {}).values()


def _inspect(part: Any) -> None:
    """Readers check the trees that predict. This is for the rest, such as one that only selects features."""
    kind = type(part)
    replaced = kind_of(part) and any(
        inspect.isfunction(getattr(kind, key, None)) for key in getattr(part, "__dict__", ())
    )
    require(not replaced and not inspect.ismethod(part), "an object's method has been replaced")
    if kind_of(part) == "Tree":
        inner = np.flatnonzero(part.children_left != -1)
        children, tested = np.stack([part.children_left, part.children_right])[:, inner], part.feature[inner]
        require(
            part.node_count and ((children > inner) & (children < part.node_count)).all(),
            "a node's child is outside its tree",
        )
        require(((tested >= 0) & (tested < part.n_features)).all(), "a node tests an input that does not exist")
