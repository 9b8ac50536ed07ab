"""Models that are run as raw outputs and a head."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from cfcheck.classifiers.encoder import Encoder
from cfcheck.classifiers.forms import Classifier
from cfcheck.classifiers.heads import Cutoff, Link
from cfcheck.formula.arrays import Floats, Mask, distinct_rows

_ASKED_ALONE = 32


@dataclass(frozen=True, eq=False)
class Headed(Classifier):
    """`single` says that the library computes in float32, and `inexact` that we cannot repeat its arithmetic.

    An inexact model is given its `library`. A class that rounding could change is asked of that, and so is every number
    if it works in float32.
    """

    head: Link
    encoder: Encoder | None = field(default=None, kw_only=True)
    single: bool = field(default=False, kw_only=True)
    inexact: bool = field(default=False, kw_only=True)
    library: Classifier | None = field(default=None, kw_only=True)

    @property
    def refused(self) -> Sequence[tuple[int, float, float]]:
        return self.encoder.refused if self.encoder else ()

    @abstractmethod
    def raw(self, inputs: Floats) -> Floats:
        """The raw outputs, as nearly in the library's own arithmetic as can be."""

    def predict(self, inputs: Floats) -> Floats:
        raw = self.raw(inputs)
        if self.library and (
            (self.single and (not self.classes or isinstance(self.head, Cutoff)))
            or (self.classes and self.head.label_region(0) is None)
        ):
            return self.library.predict(inputs)
        decided = self.head.decide(raw)
        if self.library and (close := self.close_calls(raw, decided)).any():
            first, kind = distinct_rows(inputs[close])
            batches = np.array_split(inputs[close][first], min(len(first), _ASKED_ALONE))
            decided[close] = np.concatenate([self.library.predict(batch) for batch in batches])[kind]
        return decided

    def scores(self, inputs: Floats) -> Floats:
        ours = self.head.scores(self.raw(inputs))
        asked = self.single and getattr(self.library, "chances", True)
        return self.library.scores(inputs) if self.library and asked else ours

    def close_calls(self, raw: Floats, decided: Floats) -> Mask:
        """The rows whose class rounding could change."""
        close = np.zeros(len(raw), np.bool_)
        for label in np.unique(decided).astype(int).tolist() if self.classes else ():
            if (region := self.head.label_region(label)) is not None:
                doubt = decided == label
                for part in region:
                    doubt &= np.any([raw @ side.weights <= side.bound + 2 * side.slack for side in part], axis=0)
                close |= doubt
        return close


@dataclass(frozen=True, eq=False)
class Unfolded(Headed):
    """A model that cannot be rewritten over the user's columns. Searches can only ask it, world by world."""

    run: Callable[[Floats], Floats]

    def raw(self, inputs: Floats) -> Floats:
        assert self.encoder
        self.encoder.admit(inputs)
        return self.run(self.encoder(inputs))
