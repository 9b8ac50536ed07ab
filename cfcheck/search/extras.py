"""Missing and special values in a search.

Engines know `missing`, but not special values. So a feature that may move to one gets a wider grid, and the goal
says which of that grid's values the feature really has.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from cfcheck.formula import build
from cfcheck.formula.domains import Grid, decimal
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import Compare, Const, Not, Old, Term, Var, number
from cfcheck.runtime import limits
from cfcheck.runtime.errors import TooLarge
from cfcheck.search.cost import Metric
from cfcheck.search.moves import common_measure
from cfcheck.search.protocol import Problem


class Extras(NamedTuple):
    """The features that may move to `missing`, and the (feature, code) pairs of the special values they may move to."""

    missing: frozenset[int] = frozenset()
    special: frozenset[tuple[int, float]] = frozenset()

    @classmethod
    def named_in(cls, goal: Term) -> Extras:
        """Those that the goal compares a feature with, by a literal `=`."""
        missing, special = set(), set()
        for part in subterms(goal, lambda term: term.leaves_point or isinstance(term, Old)):
            match part:
                case Compare("=", Var() as feature, Const(value)) | Compare("=", Const(value), Var() as feature):
                    if value is None:
                        missing.add(feature.index)
                    special |= {(feature.index, code) for code in feature.domain.special if decimal(code) == value}
        return cls(frozenset(missing), frozenset(special))

    def with_possible(self, features: Iterable[Var]) -> Extras:
        """These, and all that the features' domains have."""
        domains = {feature.index: feature.domain for feature in features}
        missing = {index for index, domain in domains.items() if domain.missing}
        special = {(index, code) for index, domain in domains.items() for code in domain.special}
        return Extras(self.missing | missing, self.special | special)

    def without(self, features: frozenset[int]) -> Extras:
        return Extras(self.missing - features, frozenset(pair for pair in self.special if pair[0] not in features))


def missable(goal: Term) -> frozenset[int]:
    """The features that a literal `= missing` lets move to that value."""
    return Extras.named_in(goal).missing


def with_special(problem: Problem, movable: Iterable[int], reachable: frozenset[tuple[int, float]]) -> Problem:
    """The problem in which these features can move to the `reachable` ones among their special values."""
    features, parts, cost = list(problem.features), [], problem.cost
    for feature in [features[index] for index in sorted(movable)]:
        grid = feature.domain
        assert isinstance(grid, Grid)
        codes = [code for code in grid.special if (feature.index, code) in reachable]
        is_ordinary: list[Term] = [
            Not(build.has_code(feature, code)) for code in grid.special if grid.low < code < grid.high
        ]
        if codes:
            wider = _covering(grid, codes)
            features[feature.index] = Var(feature.index, feature.name, wider)
            is_ordinary += [Not(Compare("<", feature, number(grid.low))), Not(Compare(">", feature, number(grid.high)))]
            if wider.step != grid.step and feature.index not in problem.real:
                is_ordinary.append(
                    build.disjunction([build.on_steps(feature, grid), build.has_code(feature, math.nan)])
                )
            # Such a move costs the same from anywhere, and a move to an ordinary value does not.
            if problem.power is not None and problem.norm.rates[feature.index]:
                cost = Metric(problem.norm.term)
        others = [Compare("=", feature, Old(feature)), *(build.has_code(feature, code) for code in codes)]
        parts.append(build.disjunction([build.conjunction(is_ordinary), *others]))
    if not parts:
        return problem
    return replace(problem, features=tuple(features), goal=build.conjunction([*parts, problem.goal]), cost=cost)


def _covering(grid: Grid, codes: list[float]) -> Grid:
    values = list(map(decimal, codes))
    step = Fraction(common_measure([grid.step, *(value - grid.first for value in values)]))
    first, high = min(grid.first, *values), max(grid.high, *values)
    wider = replace(grid, low=min(grid.low, first), high=high, step=step, first=first, special=())
    if max(-first, high) * wider.scaled[2] >= 10**limits.GRID_DIGITS:
        raise TooLarge(f"a special value and the steps together need more than {limits.GRID_DIGITS} digits")
    return wider
