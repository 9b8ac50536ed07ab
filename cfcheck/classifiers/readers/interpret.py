"""interpret's explainable boosting machines: a table of scores per feature and per interaction, added up in order."""

from __future__ import annotations

import sys
from functools import cache, partial
from typing import Any

import numpy as np

from cfcheck.classifiers.categories import UNKNOWN, locate
from cfcheck.classifiers.ensemble import ensemble
from cfcheck.classifiers.floats import below
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.heads import Argmax, Binary, Link, Regression
from cfcheck.classifiers.readers.scikit.common import classes_of, inputs_of, unsupported
from cfcheck.classifiers.structure import require
from cfcheck.classifiers.tables import tabulated
from cfcheck.classifiers.wires import Supply, Wire

MACHINES = [f"{private}ExplainableBoosting{kind}" for private in ("", "DP") for kind in ("Classifier", "Regressor")]


def read(model: Any, supply: Supply) -> Headed:
    given, base = inputs_of(model, supply), np.atleast_1d(np.asarray(model.intercept_, np.float64))
    wires: list[Wire] = []

    @cache
    def binned(feature: int, level: int) -> tuple[int, int]:
        """The position of the feature's wire, and how many bins it has."""
        bins = model.bins_[feature][level]
        wires.append(_bin_numbers(given[feature], model.feature_types_in_[feature], bins))
        return len(wires) - 1, max(bins.values(), default=0) + 2 if isinstance(bins, dict) else len(bins) + 3

    tables = []
    for features, scores in zip(model.term_features_, model.term_scores_, strict=True):
        # An interaction has coarser bins of its own.
        axes, shape = zip(*(binned(f, min(len(features), len(model.bins_[f])) - 1) for f in features), strict=True)
        require(scores.shape[: len(shape)] == shape, "a term's table does not fit its bins")
        tables.append((axes, np.asarray(scores, np.float64).reshape(*shape, len(base))))
    return ensemble(tabulated(tables, len(wires), base), wires, classes_of(model), _head(model))


def _bin_numbers(wire: Wire, kind: str, bins: Any) -> Wire:
    """Bin 0 is for `missing`, and the last for a category that the model has not seen."""
    if kind == "continuous":
        wire = wire.numeric().split(below(bins))
        values = wire.samples()
        return wire.stepped(np.where(np.isnan(values), 0.0, bins.searchsorted(values, side="right") + 1))
    if kind not in ("nominal", "ordinal"):
        raise unsupported(f"the feature type `{kind}`")
    wire, position = locate(wire, [*bins, np.nan])
    unseen = max(bins.values(), default=0) + 1
    return wire.stepped(np.where(position == UNKNOWN, unseen, np.array([*bins.values(), 0.0])[position]))


def _head(model: Any) -> Link:
    # The library has an `exp` of its own.
    inverse = partial(sys.modules[type(model).__module__].inv_link, link=model.link_, link_param=model.link_param_)
    match model.link_:
        case "identity" | "log":
            return Regression(inverse)
        case "logit":
            return Binary(inverse, lambda raw: raw > 0)
        case "mlogit":
            return Argmax(inverse)
    raise unsupported(f"the link `{model.link_}`")
