"""A cheap world beyond a network's boundary, from gradients alone. It proves nothing, and only starts the search.

Many climbers take Frank-Wolfe steps at once, each in a ball that grows or shrinks until it just reaches the boundary.
"""

from __future__ import annotations

import math

import numpy as np

from cfcheck.classifiers.forms import Halfspace, Network, Region
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, Index, Mask
from cfcheck.formula.domains import Grid
from cfcheck.formula.terms import TRUE, Predict, Term, Trait
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import InputError
from cfcheck.search.inputs import boundary
from cfcheck.search.milp.sums import knapsack
from cfcheck.search.moves import Moves, features_read

# How far each climber's move is stretched, so that some rounding of it lands just beyond the boundary.
_STRETCHES = np.array([0.99, 0.997, 1, 1.002, 1.005, 1.01, 1.02, 1.05, 1.15, 1.5, 4])
_TINY = 1e-30


def climbed(moves: Moves, rounds: int) -> Floats | None:
    """A world that satisfies the goal and is cheap under its norm, if gradients lead to one."""
    parts = build.required(moves.problem.goal)
    rules = [part for part in parts if not part.has(Trait.TRAINED)]
    for use, region in filter(None, map(boundary, parts)):
        try:
            return _Climb(moves, use, rules).world(region, rounds)
        except InputError:
            return None  # The model refuses some world, which the search itself need never visit.
    return None


class _Climb:
    """A move takes a share of each *ray*: one feature's way to a category, or as far up or down as the rules allow."""

    def __init__(self, moves: Moves, use: Predict, rules: list[Term]) -> None:
        assert isinstance(use.model, Network)
        self._moves, self._use, self._model, self._norm = moves, use, use.model, moves.problem.norm
        self._features, self._ends = _rays(moves, rules)
        origin, rays = moves.origin, list(zip(self._features.tolist(), self._ends.tolist(), strict=True))
        sums = self._first_sums(np.vstack([origin, _moved(origin, self._features, self._ends)]))
        self._start, self._effects = sums[0], sums[1:] - sums[0]
        self._gaps = np.array([float(moves.gap(*ray)) for ray in rays]) + _TINY
        domains = [moves.problem.features[index].domain for index, _ in rays]
        units = [float(domain.step) if isinstance(domain, Grid) else math.nan for domain in domains]
        steps = np.abs(self._ends - origin[self._features]) / units
        self._smooth, self._steps = ~np.isnan(steps), np.fmax(steps, 1)
        _, self._starts, self._group = np.unique(self._features, return_index=True, return_inverse=True)

    def world(self, region: Region, rounds: int) -> Floats | None:
        if not (ways := [sides for sides in region if sides][: tuning.MILP_CLIMBED_REGIONS]) or not len(self._ends):
            return None
        random = np.random.default_rng(0)
        rows = np.vstack([self._landed(sides, random, float(np.median(self._gaps)) / 4) for sides in ways])
        for _ in range(rounds if len(rows) else 0):
            # Now that the scale is known, the climbers can start all around the ball that has to be beaten.
            radius = float(self._costs(rows).min()) ** (0.5 if self._norm.power == 2 else 1) + _TINY
            rows = np.vstack([rows, *(self._landed(sides, random, radius) for sides in ways)])
        rows = rows[np.argsort(self._costs(rows), kind="stable")[: tuning.MILP_CLIMBS_JUDGED]]
        return next(iter(rows[self._moves.holds(rows)]), None) if len(rows) else None

    def _landed(self, sides: list[Halfspace], random: np.random.Generator, scale: float) -> Floats:
        """Worlds on the steps that seem to be within these halfspaces."""
        count = tuning.MILP_CLIMBERS
        usable = np.ones((count, len(self._ends)), np.bool_)
        usable[::2] = self._smooth
        radius, spread = np.full((count, 1), scale), scale * np.linspace(0, 1, count)[:, None]
        shares = np.minimum(self._strongest(random.random(usable.shape) ** 3 * usable) * spread / self._gaps, 1)
        shares = self._climbed(sides, shares, radius, usable)
        # Categories and coarse numbers are settled, and then the fine numbers make up for that.
        fine = self._steps > tuning.MILP_COARSE_VALUES
        settled = np.floor(self._strongest(shares) * self._steps + random.random((count, 1))) / self._steps
        shares = np.vstack([shares, self._climbed(sides, np.where(fine, shares, settled), radius, fine)])
        stretched = (shares * _STRETCHES[:, None, None]).reshape(-1, len(self._ends))
        rows = self._rows(stretched)
        return np.asarray(rows[self._margins(sides, self._first_sums(rows))[0] > 0])

    def _climbed(self, sides: list[Halfspace], shares: Floats, radius: Floats, usable: Mask) -> Floats:
        """The shares of the usable rays, after some steps. The radii change in place."""
        for step in range(tuning.MILP_CLIMBED_STEPS):
            clock.check()
            margins, slopes = self._margins(sides, self._start + shares @ self._effects)
            gains = slopes @ self._effects.T * usable
            # The first steps only find the way, since a gradient from afar says little about the distance.
            if step > 3:
                gained = np.maximum((gains * shares).sum(axis=1), _TINY)
                growth = np.clip(1 - margins / gained, 0.7, 1.5)[:, None]
                shares = np.where(usable, np.minimum(shares * growth, 1), shares)
                radius *= growth
            shares = shares + (self._best(self._strongest(gains), radius) - shares) * usable * 2 / (step + 2)
        return shares

    def _margins(self, sides: list[Halfspace], sums: Floats) -> tuple[Floats, Floats]:
        """How far within the halfspaces each row of first sums leads, and the gradient of that."""
        actives = []
        for weights, bias in self._model.layers:
            actives.append(sums > 0)
            sums = np.maximum(sums, 0) @ weights + bias
        normals = np.array([side.weights for side in sides])
        margins = sums @ normals.T - [side.bound for side in sides]
        slopes = normals[margins.argmin(axis=1)]
        for (weights, _), active in zip(self._model.layers[::-1], actives[::-1], strict=True):
            slopes = slopes @ weights.T * active
        return margins.min(axis=1), slopes

    def _strongest(self, values: Floats) -> Floats:
        """The values with all but each feature's greatest set to 0."""
        greatest = np.maximum.reduceat(values, self._starts, axis=1).clip(0)
        return np.where(values >= greatest[:, self._group], values, 0.0)

    def _best(self, gains: Floats, radius: Floats) -> Floats:
        """The shares that gain most within the ball."""
        if self._norm.power == math.inf:
            taken = (gains > 0) & (self._smooth | (radius >= self._gaps))
            return np.where(taken, np.minimum(radius / self._gaps, 1), 0.0)
        if self._norm.power == 2:
            rates = gains / np.maximum(self._gaps, self._gaps.max() * 1e-6)
            return np.asarray(np.minimum(rates / self._gaps * radius / (np.hypot.reduce(rates, 1)[:, None] + _TINY), 1))
        return knapsack(gains, self._gaps, radius)[0]

    def _rows(self, shares: Floats) -> Floats:
        """The worlds on the steps that are nearest to these moves."""
        moves, shares = self._moves, shares.clip(0, 1)
        rows = moves.origin[None, :].repeat(len(shares), axis=0)
        for own in np.split(np.arange(len(self._ends)), self._starts[1:]):
            index, ends, part = int(self._features[own[0]]), self._ends[own], shares[:, own]
            domain, old, positions = moves.problem.features[index].domain, rows[0, index], moves.positions(index)
            if self._smooth[own[0]] and isinstance(domain, Grid):
                step, way = float(domain.step), part @ (ends - old)
                steps = np.clip(np.rint((old + way - float(domain.first)) / step), positions[0], positions[-1])
                rows[:, index] = np.where(np.abs(way) > step / 2, domain.at(steps), old)
            else:
                rows[:, index] = np.where(part.max(axis=1) > 0.5, ends[part.argmax(axis=1)], old)
        return rows

    def _costs(self, rows: Floats) -> Floats:
        return self._norm.rough(self._moves.origin, rows, self._features[self._starts].tolist())

    def _first_sums(self, rows: Floats) -> Floats:
        problem = self._moves.problem
        inputs = problem.judge.matrix(self._use.inputs, problem.frame(self._moves.origin, rows))
        sums, straight, slopes = self._model.bias + np.zeros((len(rows), 1)), [], []
        for i, (codes, part) in enumerate(zip(inputs.T, self._model.contributions, strict=True)):
            if len(part.cuts) or np.isnan(codes).any():
                sums += part(codes)
            else:
                straight.append(i)
                slopes.append(part.slope[0])
                sums += part.offset[0]
        return sums + inputs[:, straight] @ np.reshape(slopes, (len(straight), sums.shape[1]))


def _rays(moves: Moves, rules: list[Term]) -> tuple[Index, Floats]:
    """Each ray's feature and its end. A move of one feature must keep the rules that hold at the origin."""
    problem, origin = moves.problem, moves.origin
    kept = build.conjunction(rule for rule in rules if moves.at_origin(rule) is TRUE)
    features: list[int] = []
    ends: list[float] = []
    for index in features_read(problem):
        if not (positions := moves.positions(index)):
            continue
        domain, ruled = problem.features[index].domain, index in kept.reads
        count = min(len(positions), tuning.MILP_CLIMBED_VALUES if ruled or not isinstance(domain, Grid) else 2)
        codes = domain.at(np.linspace(positions[0], positions[-1], count).round())
        if ruled:
            codes = codes[problem.holds(origin, _moved(origin, index, codes), kept)]
        if isinstance(domain, Grid) and len(codes):
            codes = np.unique(codes[[0, -1]])
        ends += codes[codes != origin[index]].tolist()
        features += [index] * (len(ends) - len(features))
    return np.array(features, np.intp), np.array(ends)


def _moved(origin: Floats, features: Index | int, codes: Floats) -> Floats:
    rows = origin[None, :].repeat(len(codes), axis=0)
    rows[np.arange(len(codes)), features] = codes
    return rows
