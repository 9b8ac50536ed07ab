"""Closeness given world by world, as Lewis's systems of spheres."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from cfcheck.closeness import ties
from cfcheck.closeness.protocol import Closeness, Counterparts
from cfcheck.formula.arrays import Index, runs, same
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.terms import Term
from cfcheck.formula.valuation import Valuation
from cfcheck.model.groups import NAME_TAG, Listed, Sample
from cfcheck.runtime.errors import InputError


class Spheres(Closeness):
    """`worlds` are all the named worlds, and `lines` give each centre's rings of them, innermost first."""

    def __init__(
        self, worlds: Points, names: Sequence[str], lines: Mapping[int, Sequence[Sequence[int]]], weigh: ties.Weigher
    ) -> None:
        self.worlds, self.names, self.weigh = worlds, names, weigh
        self.centres = np.array(list(lines), dtype=np.intp)
        reached = [
            [(world, rank) for rank, ring in enumerate(lines.get(centre, ())) for world in ring]
            for centre in range(len(worlds))
        ]
        self.has_line = np.isin(np.arange(len(worlds)), self.centres)
        self.lengths = np.array([len(line) for line in reached], dtype=np.intp)
        self.reached, self.ranks = np.array([e for line in reached for e in line], dtype=np.intp).reshape(-1, 2).T
        self.population = Listed("world", self._centres)

    def counterparts(self, antecedent: Term, frame: Frame, judge: Valuation) -> Counterparts:
        centre = self._centre_of(frame.points)
        source, entry = runs((np.cumsum(self.lengths) - self.lengths)[centre], self.lengths[centre])
        if len(source):
            holds = judge.truth(antecedent, frame.step(self.worlds.take(self.reached[entry]), source))
            source, entry = source[holds], entry[holds]
        innermost = np.full(len(frame), len(self.worlds))
        np.minimum.at(innermost, source, self.ranks[entry])
        closest = self.ranks[entry] == innermost[source]
        return ties.weighted(source[closest], self.worlds.take(self.reached[entry[closest]]), self.weigh, judge)

    def _centres(self, judge: Valuation) -> Sample:
        points = self.worlds.take(self.centres)
        weights = self.weigh(points, judge)
        return Sample.evenly(points) if weights is None else Sample(points, weights)

    def _centre_of(self, points: Points) -> Index:
        """Which named world each point is. One without a name is the only centre that has its values."""
        centre = points.tag(NAME_TAG).copy()
        for index in np.flatnonzero(centre < 0):
            alike = self.centres[same(self.worlds.codes[self.centres], points.codes[index]).all(axis=1)]
            if len(alike) != 1:
                raise InputError("spheres rank only from named worlds, and this point is not exactly one of them")
            centre[index] = alike[0]
        if len(lacking := centre[~self.has_line[centre]]):
            name = self.names[lacking.min()]
            raise InputError(f"the spheres have no line for `{name}`", hint=f"add one, such as `{name}: {name}`")
        return centre
