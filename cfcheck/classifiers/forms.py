"""The few forms into which every trained model is read.

A form speaks of the user's own columns: encoders, scalers, imputers and casts to float32 are folded in.
`predict` repeats the library's arithmetic and is the truth. Searches reason about *raw outputs*, which are
sums over the reals, and ask `predict` about whatever lies within a halfspace's `slack` of its boundary.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cfcheck.formula.arrays import Array, Floats, Index, Mask

Label = str | int | bool
Int32s = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Halfspace:
    """Sure to hold where `weights @ raw > bound + slack`, and sure to fail where it is `< bound - slack`."""

    weights: Floats
    bound: float
    slack: float


# A union of intersections. [] is empty and [[]] is everything.
Region = list[list[Halfspace]]


class Head(ABC):
    """How raw outputs become a class, a probability or a regressor's value."""

    @abstractmethod
    def label_region(self, label: int) -> Region | None:
        """Where the class at this position is predicted. None if halfspaces cannot say."""

    @abstractmethod
    def score_region(self, label: int | None, relation: str, bound: float) -> Region | None:
        """Where a class's probability, or with None a regressor's value, is <, <=, > or >= `bound`."""

    @abstractmethod
    def direction(self, label: int | None) -> Halfspace | None:
        """Weights such that the score never falls as `weights @ raw` rises, with that sum's rounding slack."""


class Claim(ABC):
    """Something that the spec says of a model, on which our reading rests. Only the spec has worlds to test it at."""

    @abstractmethod
    def reads(self, features_of: Callable[[Sequence[str]], Sequence[str]]) -> tuple[str, ...]:
        """The features and defines that a test needs. `features_of` gives the features that some of those read."""

    @abstractmethod
    def hold(self, names: tuple[str, ...], codes: Floats) -> None:
        """Raise `InputError` if the claim fails at one of these rows."""


@dataclass(frozen=True, eq=False)
class Classifier(ABC):
    """`inputs` names a feature or a define per column of codes. A regressor has no `classes`."""

    inputs: tuple[str, ...]
    classes: tuple[Label, ...] | None
    claim: Claim | None = field(default=None, kw_only=True)

    @property
    def refused(self) -> Sequence[tuple[int, float, float]]:
        """What the library rejects: an input, and its codes above one end and up to another. NaNs mean `missing`."""
        return ()

    @abstractmethod
    def predict(self, inputs: Floats) -> Floats:
        """The position of each row's class, or a regressor's value."""

    @abstractmethod
    def scores(self, inputs: Floats) -> Floats:
        """A column of probabilities per class."""


@dataclass(frozen=True, eq=False)
class Trees:
    """Raw outputs are `base` plus, for each root, the `value` row of the leaf that the input reaches.

    Node n tests input `column[n]`, which is -1 at a leaf. A missing input goes left if `missing_left[n]`.
    If `subset[n]` is -1, a code goes left when it is `<= threshold[n]`, and otherwise when
    `subsets[subset[n], code]`. A path may test one input many times, and may be impossible.
    """

    roots: Int32s
    column: Int32s
    left: Int32s
    right: Int32s
    threshold: Floats
    subset: Int32s
    subsets: Mask
    missing_left: Mask
    value: Floats
    base: Floats

    def child(self, nodes: Array, codes: Floats) -> Index:
        """Where each of these inner nodes sends the code beside it."""
        subset, is_missing = self.subset[nodes], codes != codes
        left = (codes <= self.threshold[nodes]) | (is_missing & self.missing_left[nodes])
        listed = np.flatnonzero((subset >= 0) & ~is_missing)
        left[listed] = self.subsets[subset[listed], codes[listed].astype(np.intp)]
        return np.where(left, self.left[nodes], self.right[nodes]).astype(np.intp)


@dataclass(frozen=True, eq=False)
class TreeEnsemble(Classifier):
    """Inputs that reach the same leaves get the same answers. Rounding never reverses the order of two sums
    whose terms are ordered tree by tree."""

    trees: Trees
    head: Head


@dataclass(frozen=True, eq=False)
class Piecewise:
    """What one input adds to a network's first layer: `slope[p] * code + offset[p]`, or `missing`.

    The piece p is the number of `cuts` that are below the code. Each category is a piece with no slope.
    `missing` is None where the library refuses a missing value.
    """

    cuts: Floats
    slope: Floats
    offset: Floats
    missing: Floats | None

    def __call__(self, codes: Floats) -> Floats:
        """One entry or row for each code. Any will do for a value that is refused."""
        piece = self.cuts.searchsorted(codes)
        values: Floats = (self.slope[piece].T * codes).T + self.offset[piece]
        values[np.isnan(codes)] = 0.0 if self.missing is None else self.missing
        return values

    def along(self, weights: Floats) -> Piecewise:
        """What it adds to one weighted sum of the units."""
        missing = None if self.missing is None else self.missing @ weights
        return Piecewise(self.cuts, self.slope @ weights, self.offset @ weights, missing)


@dataclass(frozen=True, eq=False)
class Network(Classifier):
    """Start from `bias` plus each input's contribution h. Each layer (w, b) then gives `relu(h) @ w + b`.

    The last h is the raw output, so a linear model has no layers.
    """

    contributions: tuple[Piecewise, ...]
    bias: Floats
    layers: tuple[tuple[Floats, Floats], ...]
    head: Head

    def head_within(self, reach: Floats) -> Head:
        """A head whose slack is sound wherever each input i is at most `reach[i]` in size.

        `head` itself is sound on the features' domains. A numeric define has none, so it needs this.
        """
        return self.head

    def head_on(self, inputs: Sequence[tuple[float, float]], hidden: Sequence[tuple[Floats, Floats]]) -> Head | None:
        """A head with less slack, for inputs in these ranges whose sums before each layer's ReLUs are in those.

        None if rounding is too slight for that to be worth it.
        """
        return None

    def monotone(self, weights: Floats) -> Floats | None:
        """Per input, 1 or -1 if `weights @ raw` never falls or never rises with it even as rounded, and otherwise 0."""
        return None
