"""Tree ensembles that can be run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cfcheck.classifiers.encoder import Encoder
from cfcheck.classifiers.folding import fold
from cfcheck.classifiers.forms import Label, TreeEnsemble, Trees
from cfcheck.classifiers.headed import Headed, Unfolded
from cfcheck.classifiers.heads import Link
from cfcheck.classifiers.walker import Walker
from cfcheck.classifiers.wires import Wire
from cfcheck.formula.arrays import Floats
from cfcheck.runtime import rounding


@dataclass(frozen=True, eq=False)
class Ensemble(Headed, TreeEnsemble):
    """The library adds the trees to the base one by one, and if `single` in float32."""

    head: Link

    @classmethod
    def of(
        cls,
        inputs: tuple[str, ...],
        classes: tuple[Label, ...] | None,
        trees: Trees,
        head: Link,
        single: bool = False,
        encoder: Encoder | None = None,
    ) -> Ensemble:
        """The ensemble, with a head whose slack covers the rounding of these trees' sums."""
        head = head.within(_rounding(trees, single))
        return cls(inputs=inputs, classes=classes, trees=trees, head=head, single=single, encoder=encoder)

    def raw(self, inputs: Floats) -> Floats:
        if self.encoder:
            self.encoder.admit(inputs)
        return self._walker(inputs)

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self.trees, self.single)


def ensemble(
    trees: Trees, wires: Sequence[Wire], classes: tuple[Label, ...] | None, head: Link, *, single: bool = False
) -> Headed:
    """The model whose `trees` test the values of `wires`."""
    encoder = Encoder(wires)
    if folded := fold(trees, encoder):
        return Ensemble.of(encoder.inputs, classes, folded, head, single, encoder)
    inner = Ensemble.of((), classes, trees, head, single)
    return Unfolded(encoder.inputs, classes, inner.head, inner.raw, encoder=encoder, single=single)


def _rounding(trees: Trees, single: bool) -> Floats:
    """Each addition is off by at most half the spacing of floats at the largest value that the sum can have by then."""
    lows, highs = _extremes(trees)
    largest = np.maximum(np.abs(trees.base + lows.cumsum(axis=0)), np.abs(trees.base + highs.cumsum(axis=0)))
    adds = (lows != 0) | (highs != 0)
    # The factor allows for the rounding so far, which can carry a sum past a power of two.
    reach = largest + len(largest) * 2.0**-23 * largest.max(axis=0)
    error = (np.spacing(reach.astype(np.float32 if single else np.float64)).astype(np.float64) * adds).sum(axis=0) / 2
    # A search adds the same terms in float64, in an order of its own.
    total = np.abs(trees.base) + np.maximum(-lows, highs).sum(axis=0)
    return np.asarray(error + 2 * len(largest) * rounding.UNIT * total)


def _extremes(trees: Trees) -> tuple[Floats, Floats]:
    """Each tree's least and greatest values. A tree's nodes lie together, starting at its root."""
    leaf = (trees.column < 0)[:, None]
    lows = np.minimum.reduceat(np.where(leaf, trees.value, np.inf), trees.roots)
    return lows, np.maximum.reduceat(np.where(leaf, trees.value, -np.inf), trees.roots)
