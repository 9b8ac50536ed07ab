"""Antecedents whose closest worlds under a norm need no search: assignments, and a step from the old value."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, Mask
from cfcheck.formula.domains import Grid, is_possible
from cfcheck.formula.rewrite import substitute
from cfcheck.formula.terms import Compare, Keep, Math, Not, Old, Term, Var, number
from cfcheck.model.space import Space
from cfcheck.search.cost import Norm
from cfcheck.search.finder import Finder


@dataclass(frozen=True)
class Assignment:
    codes: dict[Var, float]

    def apply(self, rows: Floats) -> Mask:
        """Move the rows in place, and say which have a counterpart."""
        rows[:, [feature.index for feature in self.codes]] = list(self.codes.values())
        return np.ones(len(rows), dtype=np.bool_)

    def unfold(self, consequent: Term, origins: Space) -> Term:
        values = {feature.index: build.literal(feature, code) for feature, code in self.codes.items()}
        return substitute(consequent, values, old=lambda body: body)


@dataclass(frozen=True)
class NextStep:
    """`x > old(x)`, or with a `sign` of -1 `x < old(x)`."""

    feature: Var
    grid: Grid
    sign: int

    def apply(self, rows: Floats) -> Mask:
        codes = rows[:, self.feature.index]
        near = self.grid.nearest(codes)
        position = np.where(self.sign * self.grid.at(near) > self.sign * codes, near, near + self.sign)
        rows[:, self.feature.index] = self.grid.at(position)
        return (position >= 0) & (position < self.grid.size)

    def unfold(self, consequent: Term, origins: Space) -> Term:
        grid, feature, step = self.grid, self.feature, number(self.sign * self.grid.step)
        end = number(grid.last if self.sign > 0 else grid.first)
        moved = Math("+", (feature, step))
        if feature.index in origins.real:
            # The last step that the feature has reached, counted from the end.
            reached = Math("floor", (Math("/", (Math("-", (feature, end)), step)),))
            moved = Math("+", (end, Math("*", (Math("+", (reached, number(1))), step))))
            # This changes no value, and shows an engine at a glance which way the feature moves.
            moved = Math("max" if self.sign > 0 else "min", (feature, moved))
        has_room = Compare("<" if self.sign > 0 else ">", feature, end)
        return build.implication(has_room, substitute(consequent, {feature.index: moved}, old=lambda body: body))


def direct_move(search: Finder, missing: bool) -> Assignment | NextStep | None:
    """The move that the search would find from any origin, on the features that its goal reads.

    `missing` says whether an origin may lack a value, in which case `not x` can hold without `x = false`.
    """
    norm = search.cost
    if not isinstance(norm, Norm) or any(constraint.reads & search.movable for constraint in search.space.constraints):
        return None
    parts = [part for part in build.conjuncts(search.goal) if not isinstance(part, Keep)]
    match parts:
        case [Compare("<" | ">" as relation, Var(index, _, Grid() as grid) as feature, Old(same))] if same is feature:
            costs_by_size = norm.power and norm.weights[index] and index in search.movable
            ends_on_steps = not grid.real or (grid.low, grid.high) == (grid.first, grid.last)
            return NextStep(feature, grid, 1 if relation == ">" else -1) if costs_by_size and ends_on_steps else None
    codes: dict[Var, float] = {}
    for part in parts:
        setting = build.assignment(part)
        if setting is None or (missing and isinstance(part, Not)):
            return None
        feature, code = setting
        if code != code or not is_possible(feature.domain, code) or codes.setdefault(feature, code) != code:
            return None
    return Assignment(codes) if search.movable == {feature.index for feature in codes} else None
