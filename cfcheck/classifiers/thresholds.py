"""Deciding by a cut-off on one class's score."""

from __future__ import annotations

from dataclasses import replace

from cfcheck.classifiers.forms import Classifier
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.heads import Cutoff, no_scores
from cfcheck.classifiers.opaque import Opaque, Thresholded


def has_scores(model: Classifier) -> bool:
    if isinstance(model, Headed):
        return model.classes is not None and getattr(model.head, "chances", None) is not no_scores
    return model.classes is not None and (not isinstance(model, Opaque) or model.chances is not None)


def thresholded(model: Classifier, label: int, cutoff: float) -> Classifier:
    """Class `label` wherever its score is at least `cutoff`, and otherwise the likeliest of the others."""
    if isinstance(model, Headed) and model.library:
        library = thresholded(model.library, label, cutoff) if has_scores(model.library) else None
        model = replace(model, library=library)
    if not isinstance(model, Headed):
        return Thresholded(model.inputs, model.classes, model, label, cutoff)
    head = model.head.inner if isinstance(model.head, Cutoff) else model.head
    return replace(model, head=Cutoff(head, label, cutoff, error=head.error))
