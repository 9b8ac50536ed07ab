"""Models that are run as raw outputs and a head."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from cfcheck.classifiers.encoder import Encoder
from cfcheck.classifiers.forms import Classifier
from cfcheck.classifiers.heads import Link
from cfcheck.formula.arrays import Floats, Mask


@dataclass(frozen=True, eq=False)
class Headed(Classifier):
    """`single` says that the library computes in float32."""

    head: Link
    encoder: Encoder | None = field(default=None, kw_only=True)
    single: bool = field(default=False, kw_only=True)

    @abstractmethod
    def raw(self, inputs: Floats) -> Floats:
        """The raw outputs, as nearly in the library's own arithmetic as can be."""

    def predict(self, inputs: Floats) -> Floats:
        return self.head.decide(self.raw(inputs))

    def scores(self, inputs: Floats) -> Floats:
        return self.head.scores(self.raw(inputs))

    def close_calls(self, raw: Floats, decided: Floats) -> Mask:
        """The rows whose class rounding could change."""
        close = np.zeros(len(raw), np.bool_)
        for label in np.unique(decided).astype(int).tolist() if self.classes else ():
            for side in (side for part in self.head.label_region(label) or () for side in part):
                close |= (decided == label) & (raw @ side.weights <= side.bound + 2 * side.slack)
        return close


@dataclass(frozen=True, eq=False)
class Unfolded(Headed):
    """A model that cannot be rewritten over the user's columns. Searches can only ask it, world by world."""

    run: Callable[[Floats], Floats]

    def raw(self, inputs: Floats) -> Floats:
        assert self.encoder
        self.encoder.admit(inputs)
        return self.run(self.encoder(inputs))
