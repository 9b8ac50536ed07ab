"""The search itself: depth first, in rounds with a rising limit on the cost."""

from __future__ import annotations

import math

from cfcheck.search.boxes.compiled import box, gates, splits
from cfcheck.search.boxes.compiled.intervals import derive
from cfcheck.search.boxes.compiled.state import POINT, START, TRUE, State, open_state
from cfcheck.search.boxes.compiled.structs import entry, routine

# The tasks: any world; the cheapest, with no care for ties; the cheapest with its ties; all within the budget.
FIND, IMPROVE, TIE, LIST = range(4)

# Why the kernel returned: it is done, its slice is over, the hits or the stack are full, or it has a question.
DONE, PAUSED, FULL, DEEP, ASKING = range(5)

_GOING = -1
_SLICE = 2**23


@routine
def _blur(s: State, cost: float) -> float:
    """More than a cost in floats can be off."""
    absolute = s.noise * (2 * math.sqrt(cost) + s.noise) if s.power == 2 else s.noise
    return float(absolute + cost * (s.features + 8) * 2.0**-50)


@routine
def _ceiling(s: State) -> float:
    return float(s.budget + _blur(s, s.budget) if s.budget < math.inf else s.budget)


@routine
def _begin(s: State) -> None:
    box.begin(s)
    gates.aim(s)
    s.hits = s.nodes = s.round_start = s.last_round = 0
    s.best, s.proved, s.limit = math.inf, 0.0, _ceiling(s)
    if s.task == IMPROVE or s.task == TIE:
        dearest = 0.0
        for feature in range(s.features):
            side, grid = s.sides[START, feature], s.variables[feature]
            if side.low < side.high:
                dearest = max(dearest, box.price(s, feature, side.low), box.price(s, feature, side.high))
            for value in range(grid.loose, grid.loose_end):
                dearest = max(dearest, s.prices[value] * s.open[START, value])
        share = s.tune[4]
        s.limit = min(s.limit, dearest * (share * share if s.power == 2 else share)) if dearest else s.limit
    _next_round(s)


@routine
def _next_round(s: State) -> None:
    s.limited, s.level = 0, START + 1
    s.last_round, s.round_start = s.nodes - s.round_start, s.nodes
    box.duplicate(s, START + 1, START)


@routine
def _widen(s: State) -> bool:
    """Start a round with a higher limit, if that can find anything new."""
    if s.best < math.inf or not s.limited or s.limit >= _ceiling(s):
        return False
    factor = s.tune[5] if s.nodes - s.round_start > 1.5 * s.last_round else s.tune[6]
    s.proved = max(0.0, s.limit - _blur(s, s.limit))
    s.limit = min(s.limit * (factor * factor if s.power == 2 else factor), _ceiling(s))
    _next_round(s)
    return True


@routine
def _tighten(s: State, level: int) -> float:
    """Shrink a box to what the limit and the goal allow. Gives its least cost, or infinity if it is ruled out."""
    while True:
        cost = box.locate(s, level)
        if cost == math.inf or cost > s.limit:
            s.limited |= cost < math.inf
            return math.inf
        if s.limit < math.inf:
            box.afford(s, level, cost)
        if not _read(s, level, False):
            return math.inf
        if not gates.enforce(s, level):
            return cost


@routine
def _read(s: State, level: int, both_ends: bool) -> int:
    if len(s.steps):
        derive(s, level)
    box.sift(s, level)
    return gates.evaluate(s, level, both_ends)


@routine
def _crown(s: State, level: int, cost: float) -> None:
    """Note a cheaper world, lower the limit to it, and forget the hits that it beats."""
    s.best = cost
    for feature in range(s.features):
        s.champion[feature] = s.sides[level, feature].near
    if s.task == LIST:
        return
    blur = _blur(s, cost)
    tied = cost + 2 * blur
    s.limit = min(s.limit, cost - s.grain / 2 if s.task == IMPROVE and s.grain > 8 * blur else tied)
    for hit in range(s.hits):
        if s.hit_costs[hit] <= tied:
            return
    s.hits = 0


@routine
def _record(s: State, level: int, cost: float) -> None:
    hit = s.hits
    s.hits += 1
    s.hit_costs[hit], s.hit_single[hit] = cost, True
    box.copy(s.hit_sides[hit], s.sides[level])
    box.copy(s.hit_open[hit], s.open[level])
    for feature in range(s.features):
        s.hit_worlds[hit, feature] = s.sides[level, feature].near
        s.hit_single[hit] &= box.choices(s, level, feature) == 1


@routine
def _visit(s: State, level: int) -> int:
    """Drop the box on top of the stack, record it, or split it."""
    cost = _tighten(s, level)
    if cost == math.inf:
        s.level -= 1
        return _GOING
    box.pin(s, level)
    settling = _read(s, POINT, len(s.steps) > 0) == TRUE
    if settling:
        if cost < s.best:
            _crown(s, level, cost)
            if s.task == TIE:
                return _GOING
        if s.task == FIND or (s.task == IMPROVE and cost == 0):
            _record(s, level, cost)
            return DONE
        if s.task == IMPROVE or gates.evaluate(s, level, True) == TRUE:
            _record(s, level, cost)
            s.level -= 1
            return FULL if s.hits == len(s.hit_costs) else _GOING
    feature, code, near_first = splits.choose(s, level, cost, settling)
    if feature < 0:
        return ASKING
    s.level += 1
    box.duplicate(s, level + 1, level)
    splits.take(s, level + 1, feature, code, near_first)
    splits.take(s, level, feature, code, not near_first)
    return DEEP if level + 2 == len(s.sides) else _GOING


@entry
def walk(address: int, task: int) -> int:
    """Begin a task or, for -1, go on with the last one."""
    s = open_state(address)
    if task >= 0:
        s.task = task
        _begin(s)
    for _ in range(1 + _SLICE // (len(s.variables) * (len(s.union) + 16) + 4 * len(s.gates) + len(s.prices))):
        if s.level == START and not _widen(s):
            return DONE
        s.nodes += 1
        outcome = _visit(s, s.level)
        if outcome != _GOING:
            return outcome
    return PAUSED
