"""scikit-learn's trees, forests and gradient boosters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from cfcheck.classifiers.ensemble import Headed, ensemble
from cfcheck.classifiers.floats import last_single
from cfcheck.classifiers.forms import Label, Trees
from cfcheck.classifiers.heads import Argmax, Regression
from cfcheck.classifiers.structure import assemble
from cfcheck.classifiers.wires import Supply, Wire
from cfcheck.formula.arrays import Array, Floats
from cfcheck.runtime.errors import InputError


def inputs_of(model: Any, supply: Supply) -> list[Wire]:
    names = getattr(model, "feature_names_in_", None)
    return supply.wires(None if names is None else [str(name) for name in names], int(model.n_features_in_))


def classes_of(model: Any) -> tuple[Label, ...] | None:
    if not hasattr(model, "classes_"):
        return None
    if isinstance(model.classes_, list) and np.ndim(model.classes_[0]):
        raise InputError("the model has several targets, and only one is supported")
    values = np.asarray(model.classes_).tolist()
    return tuple(
        int(v) if isinstance(v, float) and v.is_integer() else v if isinstance(v, int) else str(v) for v in values
    )


def forest(model: Any, supply: Supply) -> Headed:
    """One tree, or the mean of many."""
    members, classes = getattr(model, "estimators_", [model]), classes_of(model)
    if model.n_outputs_ != 1:
        raise InputError("the model has several targets, and only one is supported")
    wires, count = inputs_of(model, supply), len(members)
    if supply.sparse or not members[0].__sklearn_tags__().input_tags.allow_nan:
        wires = [wire.complete(type(model).__name__) for wire in wires]
    value = np.concatenate([member.tree_.value[:, 0] for member in members])
    trees = _trees(members, len(wires), value, np.zeros(len(classes) if classes else 1))
    if classes is None:
        return ensemble(trees, wires, None, Regression(lambda raw: raw / count))
    return ensemble(trees, wires, classes, Argmax(lambda raw: raw / count, blur=count * 2.0**-51, separate=True))


def _trees(members: Sequence[Any], width: int, value: Floats, base: Floats, output: Array | None = None) -> Trees:
    def joined(field: str) -> Array:
        return np.concatenate([getattr(member.tree_, field) for member in members])

    return assemble(
        [member.tree_.node_count for member in members],
        width=width,
        column=joined("feature"),
        left=joined("children_left"),
        right=joined("children_right"),
        threshold=last_single(joined("threshold")),
        missing_left=joined("missing_go_to_left"),
        value=value,
        base=base,
        output=output,
    )
