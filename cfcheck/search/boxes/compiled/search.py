"""The search itself: depth first, in rounds with a rising limit on the cost."""

from __future__ import annotations

import math

from cfcheck.runtime.rounding import GAP
from cfcheck.search.boxes.compiled import box, choice, gates, lagrangian, splits
from cfcheck.search.boxes.compiled.intervals import derive
from cfcheck.search.boxes.compiled.state import FALSE, POINT, START, TRUE, UNKNOWN, State, open_state
from cfcheck.search.boxes.compiled.structs import entry, routine

# The tasks: any world; the cheapest, with no care for ties; the cheapest with its ties; all within the budget.
FIND, IMPROVE, TIE, LIST = range(4)

# Why the kernel returned: it is done, its slice is over, the hits or the stack are full, it wants room
# for the Lagrangian bound, it has a question about a gate or about its point, or it is stuck on a slanted boundary.
DONE, PAUSED, FULL, DEEP, HARD, ASKING, PROBING, STUCK = range(8)
_PATIENT_PASSES = 8

_GOING = -1
# Roughly the words of masks that one slice goes through.
_SLICE = 2**24


@routine
def _blur(s: State, cost: float) -> float:
    """More than a cost in floats can be off."""
    absolute = s.noise * (2 * math.sqrt(cost) + s.noise) if s.power == 2 else s.noise
    return float(absolute + cost * (s.features + 8) * GAP)


@routine
def _scaled(s: State, cost: float, factor: float) -> float:
    """The cost of a multiple of the distance."""
    return cost * (factor * factor if s.power == 2 else factor)


@routine
def _ceiling(s: State) -> float:
    return float(s.budget + _blur(s, s.budget) if s.budget < math.inf else s.budget)


@routine
def _rivalling(s: State, cost: float) -> float:
    """The limit that lets through what matters beside a world of this cost: all that may be as cheap, or cheaper."""
    blur = _blur(s, cost)
    return float(cost - s.grain / 2 if s.task == IMPROVE and s.grain > 8 * blur else cost + 2 * blur)


@routine
def _begin(s: State) -> None:
    box.begin(s)
    gates.aim(s)
    s.dualising = s.stuck = s.hits = s.nodes = s.round_start = s.last_round = 0
    s.stray = -1
    s.best, s.proved, s.limit = math.inf, 0.0, _ceiling(s)
    if s.task == IMPROVE or s.task == TIE:
        dearest = s.dearest = 0.0
        for feature in range(s.features):
            most = box.dearest(s, START, feature)
            dearest, s.dearest = max(dearest, most), s.dearest + most
        s.limit = min(s.limit, _scaled(s, dearest, 1 / 32)) if dearest else s.limit
    _next_round(s)


@routine
def _next_round(s: State) -> None:
    s.limited, s.level = 0, START + 1
    s.last_round, s.round_start = s.nodes - s.round_start, s.nodes
    box.duplicate(s, START + 1, START)


@routine
def _widen(s: State) -> bool:
    """Start a round with a higher limit, if that can find anything new."""
    if not s.limited or s.limit >= _ceiling(s) or (s.best < math.inf and s.limit >= _rivalling(s, s.best)):
        return False
    if s.best < math.inf:
        # The best world was so near the limit that rounding may have put its equals beyond it.
        s.limit, s.hits = min(_rivalling(s, s.best), _ceiling(s)), 0
        _next_round(s)
        return True
    # The harder the rounds get, the dearer it is to overshoot. The Lagrangian bound is tight, and then it is dearest.
    growing = s.nodes - s.round_start > 1.5 * s.last_round
    is_tight = s.dualising and s.power < math.inf
    factor = (1.03 if is_tight else 1.4) if growing else (1.12 if is_tight else 2.0)
    s.proved = max(0.0, s.limit - _blur(s, s.limit))
    s.limit = max(_scaled(s, s.limit, factor), s.limit + s.grain * (s.task == IMPROVE))
    s.limit = min(s.limit, _ceiling(s)) if s.limit < s.dearest else _ceiling(s)
    _next_round(s)
    return True


@routine
def _tighten(s: State, level: int) -> float:
    """Shrink a box to what the limit and the goal allow. Gives its least cost, or infinity if it is ruled out."""
    passes = 0
    while True:
        passes += 1
        cost = box.locate(s, level)
        if cost == math.inf or cost > s.limit:
            s.limited |= cost < math.inf
            return math.inf
        if s.limit < math.inf:
            box.afford(s, level, cost)
        if not _read(s, level, False):
            return math.inf
        if not gates.enforce(s, level, passes <= _PATIENT_PASSES):
            return cost


@routine
def _read(s: State, level: int, both_ends: bool) -> int:
    if len(s.instructions) and not derive(s, level):
        return FALSE
    box.sift(s, level)
    return gates.evaluate(s, level, both_ends)


@routine
def _improve_incumbent(s: State, level: int, cost: float) -> None:
    """Note a cheaper world, lower the limit to it, and forget the hits that it beats."""
    s.best = cost
    for feature in range(s.features):
        s.incumbent[feature] = s.sides[level, feature].near
    if s.task == LIST:
        return
    s.limit = min(s.limit, _rivalling(s, cost))
    for hit in range(s.hits):
        if s.hit_costs[hit] <= cost + 2 * _blur(s, cost):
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
    truth = _read(s, POINT, len(s.instructions) > 0)
    if truth == UNKNOWN and s.task == FIND and s.nodes > s.next_probe:
        return PROBING
    settling = truth == TRUE
    for variable in range(s.features, len(s.variables)):
        s.sides[level, variable].near, s.sides[level, variable].price = s.sides[POINT, variable].low, 0.0
    if settling and s.stray >= 0:
        return _towards_the_box(s, level)
    if settling:
        if cost < s.best:
            _improve_incumbent(s, level, cost)
            if s.task == TIE:
                return _GOING
        if s.task == FIND or (s.task == IMPROVE and cost == 0):
            _record(s, level, cost)
            return DONE
        if s.task == IMPROVE or gates.evaluate(s, level, True) == TRUE:
            _record(s, level, cost)
            s.level -= 1
            return FULL if s.hits == len(s.hit_costs) else _GOING
    position = choice.tightest_sum(s) if s.dualising and not settling else -1
    if position >= 0:
        feasible, shrunk = lagrangian.relax(s, level, position, cost)
        if not feasible:
            s.level -= 1
            return _GOING
        if s.nodes == s.round_start + 1:
            box.copy(s.multipliers[START], s.multipliers[level])
            s.rates[START] = s.rates[level]
        edge, leaning = lagrangian.contested(s)
        if edge >= 0 and splits.divides(s, level, edge):
            feature, code = splits.split_by(s, level, edge)
            return _branch(s, feature, code, splits.excludes(s, POINT, s.edges[edge]) == (leaning < 0.5))
        if shrunk:
            return _GOING
    feature, code, near_first = choice.choose(s, level, cost, settling)
    if feature < 0:
        return ASKING if s.stray < 0 else _towards_the_box(s, level)
    return _branch(s, feature, code, near_first)


@routine
def _towards_the_box(s: State, level: int) -> int:
    """The point is no world of the box, so nothing can be concluded from it. Move it, if it can move."""
    feature, code = splits.halve(s, level, s.stray)
    s.stuck |= feature < 0
    return _GOING if s.stuck else _branch(s, feature, code, False)


@routine
def _branch(s: State, feature: int, code: float, near_first: bool) -> int:
    level = s.level
    s.level += 1
    box.duplicate(s, level + 1, level)
    splits.take(s, level + 1, feature, code, near_first)
    splits.take(s, level, feature, code, not near_first)
    return DEEP if level + 2 == len(s.sides) else _GOING


@entry
def run(address: int, task: int) -> int:
    """Begin a task or, for -1, go on with the last one."""
    return _slice(open_state(address), task)


@routine
def _slice(s: State, task: int) -> int:
    if task >= 0:
        s.task = task
        _begin(s)
    s.effort = 0
    while s.effort < _SLICE:
        s.effort += len(s.variables) * (len(s.union) + 16) + 4 * len(s.gates) + len(s.prices)
        if s.level == START and not _widen(s):
            return DONE
        if not s.dualising and s.nodes >= s.plain_nodes:
            if not s.has_multipliers:
                return HARD
            lagrangian.begin(s)
        s.nodes += 1
        outcome = _visit(s, s.level)
        if outcome != _GOING or s.stuck:
            return STUCK if s.stuck else outcome
    return PAUSED
