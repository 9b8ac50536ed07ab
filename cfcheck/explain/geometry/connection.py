"""Connectedness: a path of short steps, with one label throughout, from a world to a row that the model gets right."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np

from cfcheck.evaluate.analysis import Finding, Formula, GroupName, Site, analysis
from cfcheck.explain.enumeration import row_numbers
from cfcheck.explain.geometry import ball
from cfcheck.formula.arrays import Floats, same
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.terms import TRUE, Term
from cfcheck.model.space import World, require_listable
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import InputError
from cfcheck.search.cost import Norm


@dataclass(frozen=True)
class Connection(Finding):
    """`path` starts at the focal world and ends at a member, whose number is `row`. Empty, it is a proof of none."""

    path: tuple[World, ...]
    row: int | None = None

    def count(self) -> int:
        if not self.path:
            raise InputError("there is no path, so it has no length", hint="guard this with `connected(…)`")
        return len(self.path) - 1


@analysis()
def connected(site: Site, label: Formula, to: GroupName, step: Fraction, truth: Formula = TRUE) -> bool:
    """Whether a path of short steps, with one label throughout, leads to a row that is classified correctly."""
    return bool(connection(site, label, to, step, truth).path)


@analysis()
def connection(site: Site, label: Formula, to: GroupName, step: Fraction, truth: Formula = TRUE) -> Connection:
    """A path of short steps, with one label throughout, to a row that is classified correctly.

    A step goes to any world, or any member of the group, that has the label and is no further than `step`.
    """
    judge = site.judge
    if step <= 0:
        raise InputError("`step` must be above 0")
    if not site.holds(label):
        text = site.text(label)
        raise InputError(f"`{text}` is false here", hint="ask at a counterpart, as in `approved □→ connected(…)`")
    waypoints = judge.group(to).members(None, judge).points
    waypoints = waypoints.take(np.flatnonzero(judge.truth(label, Frame(waypoints))))
    waypoints = waypoints.take(np.flatnonzero(same(waypoints.codes, site.row)[:, _immovable(site, step)].all(axis=1)))
    goals = waypoints.take(np.flatnonzero(judge.truth(truth, Frame(waypoints))))
    if not len(goals):
        return Connection(())
    found = _PathSearch(site, label, step, waypoints.codes, goals.codes).path()
    if found is None:
        return Connection(())
    path, end = found
    assert all(ball.is_near(ball.moved_to(site, before), after[None, :], step)[0] for before, after in pairwise(path))
    return Connection(tuple(map(site.space.world, path)), *row_numbers(goals.take(slice(end, end + 1))))


def _immovable(site: Site, step: Fraction) -> list[int]:
    """The features whose every change is longer than a step."""
    norm = site.cost
    if not isinstance(norm, Norm):
        return []
    return [index for index, rate in enumerate(norm.rates) if rate is None and norm.weights[index] > step]


class _PathSearch:
    """Best first. A world's few likely steps are tried early, and all its steps only when nothing else is left."""

    def __init__(self, site: Site, label: Term, step: Fraction, waypoints: Floats, goals: Floats) -> None:
        self.site, self.label, self.step, self.waypoints, self.goals = site, label, step, waypoints, goals
        nearest = goals[np.argsort(ball.float_costs(site, goals), kind="stable")[: tuning.PATH_LANDMARKS]]
        self.landmarks = [ball.moved_to(site, row) for row in nearest]
        self.worlds, self.came_from, self.seen = [site.row], [-1], {site.row.tobytes()}

    def path(self) -> tuple[list[Floats], int] | None:
        """The worlds on a path, and which goal is its end."""
        pending = [(False, 0.0, 0)]
        while pending:
            clock.check()
            exhaustive, priority, place = heapq.heappop(pending)
            here = ball.moved_to(self.site, self.worlds[place])
            if exhaustive:
                rows = ball.ball(here, self.label, self.step, range(len(here.row)))
            elif len(near := np.flatnonzero(ball.is_near(here, self.goals, self.step))):
                end = int(near[ball.float_costs(here, self.goals[near]).argmin()])
                last = [] if same(self.goals[end], here.row).all() else [self.goals[end]]
                return [*reversed(list(self._back_from(place))), *last], end
            else:
                rows = self._likely_steps(here)
                heapq.heappush(pending, (True, priority, place))
            if len(rows := rows[[row.tobytes() not in self.seen for row in rows]]):
                left = np.min([ball.float_costs(landmark, rows) for landmark in self.landmarks], axis=0)
                for row, cost in zip(rows, left.tolist(), strict=True):
                    heapq.heappush(pending, (False, cost, len(self.worlds)))
                    self.seen.add(row.tobytes())
                    self.worlds.append(row)
                    self.came_from.append(place)
                require_listable(len(self.worlds), 8 * len(here.row))
        return None

    def _likely_steps(self, here: Site) -> Floats:
        """To the rows nearby, and along one feature: as far as a step goes, or to a landmark's value."""
        moves = [here.row[None, :]]
        for feature in here.space.features:
            index, domain = feature.index, feature.domain
            near = ball.positions(here, index, self.step)
            wanted = [code for landmark in self.landmarks if domain.contains(code := float(landmark.row[index]))]
            codes = np.union1d(domain.at(np.array([*near[:1], *near[-1:]])), wanted)
            moves.append(here.row[None, :].repeat(len(codes), axis=0))
            moves[-1][:, index] = codes
        rows = np.concatenate(moves)
        rows = rows[here.judge.truth(ball.constrained(here, self.label), Frame(Points(rows)))]
        rows = np.concatenate([rows, self.waypoints])
        return rows[ball.is_near(here, rows, self.step)]

    def _back_from(self, place: int) -> Iterator[Floats]:
        while place >= 0:
            yield self.worlds[place]
            place = self.came_from[place]
