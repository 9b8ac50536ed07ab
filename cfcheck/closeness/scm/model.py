"""A structural causal model, and what can be said about it before any query."""

from __future__ import annotations

import graphlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Mask, reached
from cfcheck.formula.domains import Grid
from cfcheck.formula.rewrite import substitute
from cfcheck.formula.terms import Compare, Not, Term, Trait, Var
from cfcheck.formula.values import Values
from cfcheck.model.space import Block, Space
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import Declined, InputError, Place
from cfcheck.weigh.circuit import Circuit, Input, literal_settings
from cfcheck.weigh.reading import read
from cfcheck.weigh.setting import setting


@dataclass(frozen=True, eq=False)
class Equation:
    """`feature := term`, where the term reads features and noises. With `residual`, each world adds its own.

    `certain` is for a mechanism that only a table of chances describes: where the table leaves nothing to
    chance. Its noise is then a stand-in, and no answer may depend on how it acts under two sets of parents.
    """

    feature: Var
    term: Term
    place: Place | None = None
    residual: bool = False
    certain: Term | None = None

    @cached_property
    def holds(self) -> Term:
        return Compare("=", self.feature, self.term)


@dataclass(frozen=True, eq=False)
class Cluster:
    """Equations that share noise. What a world shows of their noises is independent of all the others.

    `allowed` says for which values of `features` some noise satisfies them, unless there are too many.
    """

    equations: tuple[Equation, ...]
    noises: tuple[int, ...]
    features: tuple[Var, ...]
    allowed: Mask | None


class CausalModel:
    """The noises are the variables that follow the features. `equations` are in causal order, by feature."""

    def __init__(
        self,
        name: str,
        space: Space,
        noises: Sequence[Input],
        equations: Iterable[Equation],
        listed: Sequence[Term] = (),
    ) -> None:
        self.name, self.space = name, space
        # The constraints that are part of a domain such as `{1, 2, 5}`, which no intervention leaves.
        self.listed = {min(constraint.reads): constraint for constraint in listed}
        self.width = len(space.features)
        self.noises = {noise.variable.index: noise for noise in noises}
        written = {equation.feature.index: equation for equation in equations}
        self.parents = {index: sorted(i for i in e.term.reads if i < self.width) for index, e in written.items()}
        self.equations = {index: written[index] for index in self._causal_order(written) if index in written}
        self.rank = {index: place for place, index in enumerate(self.equations)}
        self.children: list[list[int]] = [[] for _ in space.features]
        for index in self.equations:
            for parent in self.parents[index]:
                self.children[parent].append(index)
        self.clusters = self._clusters()
        self.cluster_of = {noise: cluster for cluster in self.clusters for noise in cluster.noises}
        # Equations that may divide by zero or leave their domain, although their parents are on the grid.
        self.risky = {index for index, equation in self.equations.items() if self._may_fail(equation)}

    @cached_property
    def gates(self) -> dict[int, tuple[Var, Term]]:
        return {index: (equation.feature, equation.term) for index, equation in self.equations.items()}

    @cached_property
    def draw(self) -> dict[int, Var]:
        return {index: noise.variable for index, noise in self.noises.items()}

    @cached_property
    def generates_worlds(self) -> bool:
        return len(self.equations) == self.width and not any(e.residual for e in self.equations.values())

    @cached_property
    def allows_every_world(self) -> bool:
        """False also where that is too costly to prove."""
        tried = [cluster.allowed for cluster in self.clusters if cluster.allowed is not None]
        return all(map(np.all, tried)) and all(self._allows_all(c) for c in self.clusters if c.allowed is None)

    @cached_property
    def only_tables(self) -> bool:
        return any(equation.certain is not None for equation in self.equations.values())

    def descendants(self, features: Iterable[int]) -> set[int]:
        """These features and all that they affect."""
        return reached(features, self.children.__getitem__)

    def ancestors(self, features: Iterable[int]) -> set[int]:
        """These features and all that affect them."""
        return reached(features, lambda index: self.parents.get(index, ()))

    def bearing_on(self, features: Iterable[int]) -> frozenset[int]:
        """The features whose actual values can matter to these under any course of interventions: their causes,
        what shows the noise of those, and so on."""

        def bearing(index: int) -> Iterable[int]:
            if index in self.cluster_of:
                return (equation.feature.index for equation in self.cluster_of[index].equations)
            return self.equations[index].term.reads if index in self.equations else ()

        return frozenset(index for index in reached(features, bearing) if index < self.width)

    def noises_of(self, equation: Equation) -> list[int]:
        return sorted(index for index in equation.term.reads if index >= self.width)

    def _causal_order(self, written: dict[int, Equation]) -> list[int]:
        try:
            return list(graphlib.TopologicalSorter(self.parents).static_order())
        except graphlib.CycleError as error:
            cycle = error.args[1]
            path = " → ".join(f"`{self.space.features[index].name}`" for index in cycle)
            raise InputError(
                f"the equations form a cycle: {path}", written[cycle[0]].place, "no feature may be among its own causes"
            ) from None

    def _clusters(self) -> list[Cluster]:
        plain = {index: equation for index, equation in self.equations.items() if not equation.residual}
        readers: dict[int, list[int]] = {noise: [] for noise in self.noises}
        for index, equation in plain.items():
            for noise in self.noises_of(equation):
                readers[noise].append(index)
        clusters, seen = [], set[int]()
        for index in plain:
            if index not in seen:
                members = reached([index], lambda i: readers[i] if i in readers else self.noises_of(plain[i]))
                seen |= members
                equations = tuple(plain[i] for i in sorted(members & plain.keys(), key=self.rank.__getitem__))
                clusters.append(self._cluster(equations, tuple(sorted(members & readers.keys()))))
        return clusters

    def _cluster(self, equations: tuple[Equation, ...], noises: tuple[int, ...]) -> Cluster:
        named = sorted({i for e in equations for i in (e.feature.index, *self.parents[e.feature.index])})
        features = tuple(self.space.features[index] for index in named)
        allowed = None
        if cases := self._cases([*named, *noises]):
            holds = np.logical_and.reduce([ops.codes(read(equation.holds, *cases)) == 1 for equation in equations])
            allowed = holds.reshape(*(feature.domain.size for feature in features), -1).any(axis=-1)
        return Cluster(equations, noises, features, allowed)

    def _allows_all(self, cluster: Cluster) -> bool:
        noises = [self.noises[index] for index in cluster.noises]
        if not noises or math.prod(map(len, noises)) > tuning.SCM_SETTINGS_SPELLED:
            return False
        holds = build.conjunction(equation.holds for equation in cluster.equations)
        never = tuple(Not(substitute(holds, values)) for values in literal_settings(noises))
        try:
            return setting(Circuit({f.index: Input.evenly(f) for f in cluster.features}, factors=never)) is None
        except Declined:
            return False

    def _may_fail(self, equation: Equation) -> bool:
        domain = equation.feature.domain
        if equation.term.has(Trait.PARTIAL):
            return True
        if equation.residual or not isinstance(domain, Grid):
            return False
        cases = self._cases(sorted(equation.term.reads))
        if cases is None:
            return True
        results = read(equation.term, *cases)
        codes = ops.codes(results)
        return not (domain.holds(codes).all() and ops.compare("=", results, codes).all())

    def _cases(self, indexes: list[int]) -> tuple[dict[Term, Values], int] | None:
        """Columns with every combination of these features and noises, if there are few."""
        inputs = [self.noises[i] if i >= self.width else Input.evenly(self.space.features[i]) for i in indexes]
        if math.prod(map(len, inputs)) > tuning.SCM_CASES_TRIED:
            return None
        rows = Block(np.zeros(len(inputs)), dict(enumerate(values.codes for values in inputs))).rows()
        return {values.variable: column for values, column in zip(inputs, rows.T, strict=True)}, len(rows)
