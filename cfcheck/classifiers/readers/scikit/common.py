"""What every fitted scikit-learn object says about itself."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from cfcheck.classifiers import limits
from cfcheck.classifiers.forms import Classifier, Label
from cfcheck.classifiers.provenance import Unsupported
from cfcheck.classifiers.thresholds import has_scores
from cfcheck.classifiers.wires import Supply, Wire
from cfcheck.runtime.errors import InputError

_LIBRARIES = ("sklearn", "imblearn", "optbinning", "interpret")


def kind_of(model: Any) -> str:
    """The name of one of a library's own classes. A subclass may behave differently, so it does not count."""
    kind = type(model)
    return kind.__name__ if kind.__module__.partition(".")[0] in _LIBRARIES else ""


def inputs_of(model: Any, supply: Supply) -> list[Wire]:
    if not hasattr(model, "n_features_in_"):
        raise InputError(f"the `{type(model).__name__}` has not been fitted")
    names = getattr(model, "feature_names_in_", None)
    return supply.wires(None if names is None else [str(name) for name in names], int(model.n_features_in_))


def names_of(model: Any) -> Any:
    """The columns that a model was fitted on, if it says. optbinning has a word of its own for them."""
    first = model.steps[0][1] if kind_of(model) == "Pipeline" else model
    process = getattr(first, "binning_process_", first)
    return process.variable_names if kind_of(process) == "BinningProcess" else getattr(model, "feature_names_in_", None)


def classes_of(model: Any) -> tuple[Label, ...] | None:
    classes = getattr(model.estimator_ if kind_of(model) == "Scorecard" else model, "classes_", None)
    if classes is None:
        return None
    single_target(np.ndim(classes[0]) == 0)
    limits.require("classes", len(classes), limits.CLASSES)
    return tuple(map(label, np.asarray(classes).tolist()))


def label(value: Any) -> Label:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, int) else str(value)


def single_target(holds: bool) -> None:
    if not holds:
        raise InputError("the model has several targets, and only one is supported")


def require_chances(model: Any, members: Iterable[Classifier]) -> None:
    """For a model that reads its members' chances. Those of an `SVC` come from an iteration that we do not repeat."""
    if not all(map(has_scores, members)):
        raise unsupported(f"a `{type(model).__name__}` over the probabilities of this model")


def unsupported(what: str) -> Unsupported:
    return Unsupported(
        f"{what} is not supported",
        hint="load the model with `opaque: true` to check it by asking its own `predict`, world by world",
    )
