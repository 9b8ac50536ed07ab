"""Closeness given world by world, as Lewis's systems of spheres."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from cfcheck.closeness import ties
from cfcheck.closeness.protocol import Closeness, Counterparts
from cfcheck.formula.arrays import Index, Mask, runs, same
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.terms import Term, Would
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
        # The arrows of one formula share these worlds, and so what is known of their parts there.
        self._reach = lru_cache(maxsize=1)(self._reach_of)

    def counterparts(self, antecedent: Term, frame: Frame, judge: Valuation) -> Counterparts:
        there, source, ranks = self._reach(frame)
        holds = judge.truth(antecedent, there) if len(there) else np.zeros(0, dtype=np.bool_)
        closest = np.flatnonzero(holds & (ranks == self._innermost(frame, holds)[source]))
        return ties.weighted(source[closest], there.points.take(closest), self.weigh, judge)

    def truth(self, arrow: Would, frame: Frame, judge: Valuation) -> tuple[Mask, Mask] | None:
        """A plain consequent can be read at every world in reach. Then no exception may be as close as the closest."""
        there = self._reach(frame)[0]
        if arrow.consequent.traits or not len(there):
            return None
        applies = judge.truth(arrow.antecedent, there)
        closest = self._innermost(frame, applies)
        vacuous = closest == len(self.worlds)
        return vacuous | (closest < self._innermost(frame, applies & ~judge.truth(arrow.consequent, there))), vacuous

    def _reach_of(self, frame: Frame) -> tuple[Frame, Index, Index]:
        """The worlds in the spheres of each point, with that point and their ranks."""
        centre = self._centre_of(frame.points)
        source, entry = runs((np.cumsum(self.lengths) - self.lengths)[centre], self.lengths[centre])
        return frame.step(self.worlds.take(self.reached[entry]), source), source, self.ranks[entry]

    def _innermost(self, frame: Frame, holds: Mask) -> Index:
        """For each point the least rank of a world in reach that `holds`, or the number of worlds."""
        _, source, ranks = self._reach(frame)
        innermost = np.full(len(frame), len(self.worlds))
        np.minimum.at(innermost, source[holds], ranks[holds])
        return innermost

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
