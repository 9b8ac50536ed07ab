"""What a closeness gives the evaluator. Only `counterparts` is required: the rest are short cuts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cfcheck.formula.arrays import Index, Mask
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Term, Would
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import Numbers
from cfcheck.model.groups import Population
from cfcheck.runtime.errors import InputError
from cfcheck.search.cost import Cost


class NotFixed(InputError):
    """The closeness stands for many models, and the answer may differ between them."""


@dataclass(frozen=True, eq=False)
class Counterparts:
    """`points[i]` is a counterpart of the frame's point `source[i]`, drawn with `chances[i]`.

    Each source's chances sum to 1. A point that is no one's source has no counterpart.
    """

    source: Index
    points: Points
    chances: Rationals

    def __len__(self) -> int:
        return len(self.source)

    def take(self, index: Index) -> Counterparts:
        return Counterparts(self.source[index], self.points.take(index), self.chances.take(index))

    @classmethod
    def themselves(cls, frame: Frame, index: Index) -> Counterparts:
        """These points of the frame as their own only counterparts."""
        return cls(index, frame.points.take(index), Rationals.full(len(index), 1))

    @classmethod
    def concatenate(cls, parts: Sequence[Counterparts]) -> Counterparts:
        parts = [part for part in parts if len(part)] or parts[:1]
        return cls(
            np.concatenate([part.source for part in parts]),
            Points.concatenate([part.points for part in parts]),
            Rationals.concatenate([part.chances for part in parts]),
        )


class Closeness(ABC):
    """`judge` is the evaluator. An antecedent is read at candidates with `frame.step(points, source)`, and
    at the points themselves with `frame.stay()`."""

    # The distance that analyses use, for a closeness that has one. It says nothing about the counterparts.
    cost: Cost | None = None
    # A promise that proofs over all worlds rest on: the counterparts are exactly the worlds that minimise `cost`.
    minimises_cost = False
    # What `all` becomes when this is the default closeness, and what its name means as a group.
    population: Population | None = None
    # With that promise: whether all the closest worlds are counterparts, and not just one of them.
    keeps_ties = True
    # Whether an antecedent may hold arrows.
    nests_antecedents = True
    # Whether the counterparts come from one of several optimal plans, over all of which `bounds` ranges.
    picks_a_plan = False

    @abstractmethod
    def counterparts(self, antecedent: Term, frame: Frame, judge: Valuation) -> Counterparts:
        """Every counterpart of every point of the frame."""

    def draws(self, antecedent: Term, frame: Frame, judge: Valuation) -> Counterparts:
        """The counterparts inside `P`, where a closeness may ask more of the antecedent."""
        return self.counterparts(antecedent, frame, judge)

    def decisive(self, arrow: Would, frame: Frame, judge: Valuation) -> Counterparts:
        """Enough counterparts to decide the arrow: for each point one that falsifies the consequent if any
        does, and otherwise at least one if it has any. Their chances mean nothing."""
        return self.counterparts(arrow.antecedent, frame, judge)

    def truth(self, arrow: Would, frame: Frame, judge: Valuation) -> tuple[Mask, Mask] | None:
        """Where the arrow is true, and where vacuously so, if that is quicker to say than `decisive`."""
        return None

    def chance(self, formula: Term, frame: Frame, judge: Valuation) -> Numbers | None:
        """`P(formula)` at each point alone, for a closeness that draws all the formula's arrows jointly."""
        return None

    def unfold(self, arrow: Would, judge: Valuation) -> Term | None:
        """A formula without this arrow that agrees with it at every world on the steps. Its parts are not modal."""
        return None

    def unfold_anywhere(self, arrow: Would, judge: Valuation) -> Term | None:
        """The same, but also at the possible worlds that have missing, special or real values."""
        return None

    def reads(self, features: frozenset[int]) -> frozenset[int] | None:
        """The features that matter to an arrow whose parts read `features`. None means all of them."""
        return None
