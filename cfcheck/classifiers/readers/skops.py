"""skops files, which hold objects without code. Unless trusted, they may hold only the types that we read."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import Any

import skops.io

from cfcheck.runtime import limits
from cfcheck.runtime.errors import InputError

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
        "sklearn.model_selection._split.KFold",
        "sklearn.model_selection._split.StratifiedKFold",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
        "sklearn.tree._tree.Tree",
        "sklearn.utils._bunch.Bunch",
        "sklearn.utils.validation.check_array",
        *(f"sklearn.feature_selection._univariate_selection.{name}" for name in ("chi2", "f_classif", "f_regression")),
        *(
            f"sklearn.metrics._classification.{name}_score"
            for name in ("accuracy", "balanced_accuracy", "f1", "fbeta", "precision", "recall")
        ),
        "sklearn.metrics._ranking.roc_auc_score",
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
    return skops.io.load(path, trusted=unusual)
