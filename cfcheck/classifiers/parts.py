"""The models that we have read, within one that blends or thresholds them."""

from __future__ import annotations

from cfcheck.classifiers.forms import Classifier
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.opaque import Mean, Thresholded


def parts(model: Classifier) -> list[Headed]:
    if isinstance(model, Thresholded):
        return parts(model.inner)
    if isinstance(model, Mean):
        return [part for member in model.members for part in parts(member)]
    return [model] if isinstance(model, Headed) else []
