"""`distance` and `nearest`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

from cfcheck.evaluate.analysis import Analysis, Finding, Kind, Parameter, Site
from cfcheck.formula.domains import NUMBER
from cfcheck.formula.printer import changes_text, value_text
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Term
from cfcheck.model.space import World, spoken
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, Undecided
from cfcheck.search.protocol import Bracket

# Ties come in blocks. Past this many, the listed worlds are chosen from those seen and the rest go uncounted.
_BLOCKS = 1000

GOAL = Parameter("goal", Kind.GOAL)
WITHIN = Parameter("within", Kind.NUMBER, None)


@dataclass(frozen=True)
class Nearest(Finding):
    """`total` counts all the closest worlds, or is None if there are too many to count in passing.

    If time ran out, `lower_bound` is set, and `worlds` has the best world found, at `distance`.
    """

    origin: World
    distance: Fraction | float
    worlds: tuple[World, ...]
    total: int | None
    lower_bound: Fraction | float | None = None

    @property
    def changes(self) -> tuple[World, ...]:
        return tuple({f: value for f, value in world.items() if value != self.origin[f]} for world in self.worlds)

    def data(self) -> object:
        bound = {} if self.lower_bound is None else {"lower_bound": self.lower_bound}
        return {"distance": self.distance, "worlds": list(self.worlds), "count": self.total, **bound}

    def lines(self) -> list[str]:
        moves = [changes_text(self.origin, world) for world in self.worlds]
        distance = value_text(self.distance)
        if self.lower_bound is not None:
            best = [f"best found, at distance {distance}: {move}" for move in moves]
            return [*best, f"proved: no world is closer than {value_text(self.lower_bound)}"]
        if self.total == 0:
            return ["no such world (proved)"]
        if self.total == 1:
            return [f"{moves[0]} (distance {distance})"]
        if self.total is None:
            return [f"some of the closest worlds, at distance {distance}:", *moves]
        counted = spoken(self.total)
        listed = "" if self.total == len(moves) else f", of which {len(moves)} are"
        return [f"{counted} worlds at distance {distance}{listed}:", *moves]

    def count(self) -> int:
        if self.total is None:
            raise Undecided("the closest worlds were not all counted")
        return self.total


def distance(site: Site, goal: Term, within: Fraction | None) -> Rationals:
    closest = site.finder(goal).closest(site.origin, within=within)
    if closest is None:
        return Rationals.of([math.inf])
    closest.replayed()
    return site.exact_distance(closest.cost)


def nearest(site: Site, goal: Term, within: Fraction | None, limit: Fraction) -> Nearest:
    if limit < 1 or limit.denominator != 1:
        raise InputError("`limit` must be a whole number, at least 1")
    origin, search = site.space.world(site.row), site.finder(goal)
    try:
        closest = search.closest(site.origin, within=within)
    except Undecided as error:
        if isinstance(error.partial, Bracket):
            raise type(error)(error.reason, _best_so_far(site, goal, error.partial)) from None
        raise
    if closest is None:
        return Nearest(origin, math.inf, (), 0)
    rows, total = closest.first(int(limit)) if site.counted else closest.some(int(limit), _BLOCKS)
    worlds = tuple([origin | site.space.changes(site.row, row) for row in rows])
    return Nearest(origin, site.distance(closest.cost), worlds, total)


def _best_so_far(site: Site, goal: Term, bracket: Bracket) -> Nearest:
    origin, lower = site.space.world(site.row), site.distance(bracket.lower)
    if bracket.world is None:
        return Nearest(origin, math.inf, (), None, lower)
    with clock.overtime(1):
        cost = site.finder(goal).replayed_cost(site.origin, bracket.world)
    return Nearest(origin, site.distance(cost), (site.space.world(bracket.world),), None, lower)


ANALYSES = [
    Analysis(
        "distance", "The least distance to a world where the goal holds.", (GOAL, WITHIN), distance, NUMBER, local=True
    ),
    Analysis(
        "nearest",
        "The closest worlds where the goal holds.",
        (GOAL, WITHIN, Parameter("limit", Kind.NUMBER, Fraction(10))),
        nearest,
    ),
]
