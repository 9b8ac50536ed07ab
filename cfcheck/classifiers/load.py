"""From a file or a live object to one of the forms."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from cfcheck.classifiers.ensemble import Headed
from cfcheck.classifiers.forms import Classifier, Label
from cfcheck.classifiers.heads import Cutoff
from cfcheck.classifiers.names import Columns
from cfcheck.classifiers.readers import sklearn_trees, xgboost
from cfcheck.formula.domains import Domain, Sort
from cfcheck.runtime.errors import InputError


def load_classifier(
    source: Path | object,
    columns: Mapping[str, Domain | Sort],
    *,
    trust: bool,
    options: Mapping[str, object] = {},
    labels: tuple[Label, ...] | None = None,
) -> Classifier:
    supply = Columns(columns, options.get("inputs"))  # type: ignore[arg-type]
    if isinstance(source, Path):
        if source.suffix == ".json":
            return xgboost.read(json.loads(source.read_bytes()), supply)
        if not trust:
            raise InputError(f"{source.name} is a pickle, which can run any code", hint="pass --trust")
        import joblib

        source = joblib.load(source)
    if type(source).__module__.startswith("xgboost"):
        return xgboost.read_object(source, supply)
    return sklearn_trees.forest(source, supply)


def with_threshold(classifier: Classifier, label: int, cutoff: Fraction) -> Classifier:
    assert isinstance(classifier, Headed)
    return replace(classifier, head=Cutoff(classifier.head, label, float(cutoff), error=classifier.head.error))
