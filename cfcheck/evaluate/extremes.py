"""The greatest or least value of a number over a group, by asking again and again for a member that does better."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from cfcheck.classifiers.forms import TreeEnsemble
from cfcheck.evaluate import derived, statistics, whenever
from cfcheck.evaluate.everything import Everything
from cfcheck.evaluate.judge import Judge
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.domains import NUMBER
from cfcheck.formula.estimates import Estimates, TooClose
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.printer import changes_text, literal_text, term_text, value_text, world_text
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.rewrite import mentioned, subterms
from cfcheck.formula.terms import (
    And,
    Call,
    Compare,
    Const,
    Math,
    Not,
    Or,
    Predict,
    Score,
    Term,
    Trait,
    Var,
    Whenever,
    number,
)
from cfcheck.formula.values import MIRRORED, Values
from cfcheck.model.groups import Listed, Population, stretches
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import Declined, InputError, OutOfTime

# What the member is called in a group that stands for one member alone.
ALONE = "member"
SIGNS = {"greatest": 1, "least": -1}
# How closely, relative to its size, a value is first bracketed where the last digits may be out of reach.
_DIGITS = Fraction(1, 10**6)


@dataclass(frozen=True, eq=False)
class Attained:
    """A value, as an array of length 1, with the member that has it and, under `whenever:`, the changed world."""

    values: Values
    member: Points
    changed: Points | None = None

    @property
    def value(self) -> Fraction | float:
        value: Fraction | float = ops.items(self.values, NUMBER)[0]
        return value


# A member that meets a goal, or None if it is proved that none does.
Ask = Callable[[Term], Attained | None]


class Extreme:
    """`best` is the furthest value found so far, and `bound` one that no member is proved to pass.

    With a `sign` of -1, "further" and "passes" mean less. Members at which the number is missing are left out.
    """

    def __init__(self, sign: int, term: Term, change: Term | None, group: Population, judge: Judge) -> None:
        self.sign, self.term, self.change, self.group, self.judge = sign, term, change, group, judge
        self.best: Attained | None = None
        self.bound: Fraction | float = sign * math.inf
        self._counts = build.free_of_special(term)
        self._has_value = build.conjunction([self._counts, Or(tuple(Compare(r, term, number(0)) for r in (">", "<=")))])
        self._question = self._asked(self._has_value)
        self._features = judge.depends_on(self._question)

    @property
    def interval(self) -> tuple[Fraction | float, Fraction | float]:
        reached = self.best.value if self.best else -self.sign * math.inf
        return (reached, self.bound) if self.sign > 0 else (self.bound, reached)

    @property
    def is_bracketed(self) -> bool:
        """Whether all that is proved is an interval with two ends."""
        return self.best is not None and self.bound not in (self.best.value, self.sign * math.inf)

    def value(self) -> Values:
        """An estimate, if all that is proved is a narrow interval."""
        if not statistics.without_listing(self._question, self.group, self.judge, self._search):
            self._list()
        if self.best is None:
            return Rationals.of([None])
        if self.bound == self.best.value:
            return ops.numbers(self.best.values)
        width = abs(float(self.bound - self.best.value))
        return Estimates(np.array([float(self.best.value)]), np.array([2 * width + math.ulp(self.best.value)]))

    def compares(self, relation: str, level: Fraction) -> bool:
        """How the extreme stands to a number, which takes one question and not the extreme itself."""
        if relation == "=":
            return self.compares("<=", level) and self.compares(">=", level)
        relation = relation if self.sign > 0 else MIRRORED[relation]
        found = self._once(self._beyond(level, strictly=relation in (">", "<=")))
        self.best = found or self.best
        return bool(found) if ">" in relation else not found and bool(self._once(self._has_value))

    def report(self) -> None:
        """Say where the best value is. Of an extreme that is taken at each member alone, that would be too much."""
        if not (isinstance(self.group, Listed) and self.group.noun == ALONE):
            self.judge.record.extreme = self
            for remark in self._remarks():
                self.judge.note(remark)

    def _remarks(self) -> Iterator[str]:
        if (account := self.account()) and self.is_bracketed:
            word = "greatest" if self.sign > 0 else "least"
            proved = f"the {word} is proved to be {interval_text(*self.interval)}"
            yield f"{account}\n{proved}" + ": it may not be attained" * self._is_continuous
        elif account:
            yield account

    def account(self) -> str | None:
        """Where the best value is, in words."""
        if self.best is None:
            return None
        space = self.judge.space
        world = space.world(self.best.member.codes[0])
        moved = f", after {changes_text(world, space.world(self.best.changed.codes[0]))}" if self.best.changed else ""
        name = term_text(self.term, self.judge.declarations.names)
        return f"`{name}` is {value_text(self.best.value)} at {world_text(world)}{moved}"

    def _beyond(self, level: Fraction, strictly: bool = True) -> Term:
        relation = (">" if self.sign > 0 else "<") + "=" * (not strictly)
        return build.conjunction([self._counts, Compare(relation, self.term, number(level))])

    def _asked(self, goal: Term) -> Term:
        """That the member, or with `whenever:` some change to it, meets the goal."""
        return goal if self.change is None else Not(self._never(goal))

    def _never(self, goal: Term) -> Whenever:
        assert self.change is not None
        return Whenever(self.change, Not(goal), mentioned(self.change))

    def _once(self, goal: Term) -> Attained | None:
        searched = statistics.without_listing(self._question, self.group, self.judge, lambda: [self._find(goal)])
        if searched:
            return searched[0]
        return next(filter(None, (self._among(members, goal)[0] for members in self._members())), None)

    def _find(self, goal: Term, group: Population | None = None) -> Attained | None:
        member = (group or self.group).find(self._asked(goal), self.judge)
        if member is None:
            return None
        if (found := self._among(member, goal)[0]) is None:
            raise AssertionError("a search returned a member that does not meet its goal")
        return found

    def _members(self) -> Iterator[Points]:
        points = self.group.members(self._features, self.judge).points
        if not len(points):
            raise InputError("the group is empty")
        return map(points.take, stretches(len(points), 1024 if self.change is None else 4))

    def _among(self, members: Points, goal: Term) -> tuple[Attained | None, Points]:
        """The best of the members that meet the goal, and all of those."""
        frame = Frame(members)
        if self.change is None:
            frame = frame.take(index := np.flatnonzero(self.judge.truth(goal, frame)))
        else:
            index, rows = whenever.exceptions(self._never(goal), frame, self.judge, shown=True)
            frame = frame.step(Points(rows), index)
        return self._best_of(frame, meeting := members.take(index)), meeting

    def _best_of(self, frame: Frame, members: Points) -> Attained | None:
        """The frame's points are these members, or with `whenever:` a change to each."""
        if not len(frame):
            return None
        if (rough := self.judge.estimate(self.term, frame)) is not None:
            frame, members = frame.take(near := rough.contenders(self.sign)), members.take(near)
        values = self.judge.values(self.term, frame)
        top = np.array([_furthest(values, self.sign)])
        return Attained(ops.take(values, top), members.take(top), frame.points.take(top) if self.change else None)

    def _search(self) -> bool:
        members, find = statistics.some_member(self.group, self.judge), self._find
        base, conditions = derived.unfiltered(self.group)
        condition = build.conjunction(conditions)
        if isinstance(base, Everything) and not (self.change or base.needs_searches(And((condition, self._question)))):
            # The best of the data's rows is the start, after which none of them can answer a question.
            members = Points.concatenate([members, base.hints(condition, self.judge)])
            rest = derived.where(base.unhinted, condition, self.judge) if conditions else base.unhinted
            find = partial(find, group=rest)
        self.best = (None if self.change else self._among(members, self._has_value)[0]) or find(self._has_value)
        if self.best:
            _Climb(self, find, is_whole=True).run()
        return True

    def _list(self) -> None:
        """A stretch of members at a time, each of which need only be asked whether it beats those before it."""
        self.bound, bounds = self.sign * math.inf, []
        for members in self._members():
            ask = self._narrowing(members)
            if self.change is None:
                if (found := ask(self._has_value)) and (not self.best or self._beats(found, self.best)):
                    self.best = found
            elif best := self.best or self._guess(members) or ask(self._has_value):
                self.best = best
                bounds.append(_Climb(self, ask, is_whole=False).run())
        if self.best:
            self.bound = max([self.best.value, *bounds], key=lambda value: self.sign * value)

    def _guess(self, members: Points) -> Attained | None:
        """The best of some seeded random changes, which spares most of the questions on the way up."""
        assert self.change is not None
        space, free, random = self.judge.space, mentioned(self.change), np.random.default_rng(0)
        source = np.arange(len(members)).repeat(tuning.EXTREME_GUESSES)
        rows = members.codes[source]
        rows[:, sorted(free)] = space.scattered(random, len(rows))[:, sorted(free)]
        frame = Frame(members).step(Points(rows), source)
        allowed = build.conjunction([space.linked(free)[1], self.change, self._has_value])
        if allowed.has(Trait.MODAL):
            return None
        frame = frame.take(kept := np.flatnonzero(self.judge.truth(allowed, frame)))
        return self._best_of(frame, members.take(source[kept]))

    def _narrowing(self, members: Points) -> Ask:
        """A member that cannot reach what another has is not asked again."""

        def ask(goal: Term) -> Attained | None:
            nonlocal members
            found, meeting = self._among(members, goal)
            members = meeting if found else members
            return found

        return ask

    def _beats(self, one: Attained, other: Attained) -> bool:
        return bool(ops.compare(">" if self.sign > 0 else "<", one.values, other.values)[0])

    @cached_property
    def _is_continuous(self) -> bool:
        """Whether the number may vary with a real feature other than in steps, so that there may be no last value."""
        parts = subterms(self.term, lambda part: isinstance(part, Predict) and isinstance(part.model, TreeEnsemble))
        reals = self._features & self.judge.space.real
        return bool(reals) and any(isinstance(p, Call) or (isinstance(p, Var) and p.index in reals) for p in parts)

    @cached_property
    def _rounding(self) -> Fraction | None:
        """For arithmetic on models' floats: how far rounding can tell apart inputs that are otherwise alike."""
        parts = list(subterms(self.term))
        is_rounded = any(isinstance(part, Math) and part.has(Trait.TRAINED) for part in parts)
        return 8 * Fraction(max(map(_slack, parts))) if is_rounded else None


def is_extreme(term: Term) -> bool:
    return isinstance(term, Call) and term.name in SIGNS


def weighs(term: Term) -> bool:
    """Whether the term has a figure of the group that rests on its weights, as an extreme does not."""
    return any(
        statistics.is_statistic(part) and not is_extreme(part) for part in subterms(term, statistics.is_statistic)
    )


def compared(term: Term, group: Population, judge: Judge) -> bool | None:
    """The truth of a comparison of an extreme with a literal. None for any other term."""
    match term:
        case Compare(relation, Const() as literal, Call() as call):
            return compared(Compare(MIRRORED[relation], call, literal), group, judge)
        case Compare(
            relation, Call("greatest" | "least" as name, ((_, measured), (_, change))), Const(Fraction() as level)
        ):
            if (term, group) not in judge.record.statistics:
                extreme = Extreme(SIGNS[name], measured, change, group, judge)
                judge.record.statistics[term, group] = np.array([extreme.compares(relation, level)])
                extreme.report()
            return bool(judge.record.statistics[term, group])
    return None


class _Climb:
    """Gallop until a level is out of reach, and then bisect. Now and then, ask if the best so far is the best.

    It works on the value times the sign. If the members that it asks are the `whole` group, its bounds are the group's.
    """

    def __init__(self, extreme: Extreme, ask: Ask, is_whole: bool) -> None:
        self.extreme, self.ask, self.is_whole = extreme, ask, is_whole
        self.high: Fraction | float = math.inf
        self.precision = Fraction(0 if extreme.judge.exact else extreme.judge.record.precision or 0)

    @property
    def low(self) -> Fraction:
        best = self.extreme.best
        assert best is not None
        if isinstance(value := best.value, Fraction):
            return self.extreme.sign * value
        raise Declined("a search cannot tell which of these values is furthest, since they are not known exactly")

    def run(self) -> Fraction | float:
        """The proved bound."""
        extreme = self.extreme
        assert extreme.best is not None
        if extreme.best.value == extreme.sign * math.inf:
            extreme.bound = extreme.best.value
            return extreme.bound
        try:
            self._bracket()
            if self.high > self.low and not self.precision:
                self._settle()
        except _Unbounded:
            extreme.bound = extreme.best.value
            return extreme.bound
        return extreme.sign * self.high

    def _bracket(self) -> None:
        patience = tuning.EXTREME_PATIENCE if self.is_whole else math.inf
        if self.is_whole and self.low < 0:
            # The searches are at their best with gaps above 0, and most gaps are 0 somewhere.
            levels = ((-self.low, True), (Fraction(0), True), (Fraction(0), False))
            for level, strictly in levels:
                if self._tries(level, patience, strictly) is not False:
                    break
        if self.is_whole and self.extreme._rounding is not None:
            # The search for a gap climbs by itself, and would have to start again if it were cut short.
            patience = max(patience, min(clock.remaining() / 4, tuning.EXTREME_ASCENT_SECONDS))
        step = max(abs(self.low), Fraction(1))
        # Most members of a list are beaten already, and the box search climbs by itself. One question shows either.
        verifies, hopes = True, tuning.EXTREME_HOPES * self.is_whole
        # The highest level that was too hard: further questions stay above it, until one of them finds a member.
        hard: Fraction | None = None
        spare, misses = 0.0, 0
        while (low := self.low) + (width := self._width()) < self.high:
            floor = low if hard is None else max(low, hard)
            if verifies:
                level = _shortest(low + width / 2, low + width)
            elif isinstance(self.high, Fraction):
                level = _shortest(floor + (self.high - floor) * 3 / 8, floor + (self.high - floor) * 5 / 8)
            else:
                level, step = _shortest(floor + step, floor + 2 * step), step * 4
            started = clock.now()
            found = self._tries(level, patience if verifies else patience / 4)
            if found is None:
                hard, patience, verifies = max(floor, level), patience * (4 if verifies else 1), not verifies
                spare = patience / 16
            elif found or hard is None:
                # While the interval is wide, the best is unlikely to be the best.
                misses, hopes = 0 if found else misses + 1, hopes - 1
                # A search that was still climbing when its time ran out has to start again.
                patience *= 4 if clock.now() - started >= patience else 1
                hard, verifies = None, hopes > 0 if found else misses > 3 or self.high - low <= abs(low) / 8
            else:
                # Between two tries at the proof itself, a little time goes to narrowing the interval.
                spare -= clock.now() - started
                verifies = spare < 0 or self.high - floor <= max(width, _DIGITS**2)

    def _tries(self, level: Fraction, seconds: float, strictly: bool = True) -> bool | None:
        """None if that takes too long. A level can be hard just because some value is within rounding of it."""
        with contextlib.suppress(OutOfTime), clock.TimeLimit(seconds):
            return self._passes(level, strictly)
        clock.check()
        return None

    def _width(self) -> Fraction:
        """How closely the value is bracketed first, where its last digits may be out of reach."""
        rounding = self.extreme._rounding if self.is_whole else None
        if rounding is None and not self.extreme._is_continuous:
            return self.precision
        return max(abs(self.low) * _DIGITS, rounding or _DIGITS**2, self.precision)

    def _passes(self, level: Fraction, strictly: bool = True) -> bool:
        extreme = self.extreme
        if found := self.ask(extreme._beyond(extreme.sign * level, strictly)):
            extreme.best = found
            if found.value == extreme.sign * math.inf:
                raise _Unbounded
        else:
            self.high = level
            extreme.bound = extreme.sign * level if self.is_whole else extreme.bound
        clock.progress("between {:.6g} and {:.6g}".format(*map(float, extreme.interval)))
        return bool(found)

    def _settle(self) -> None:
        """Try to close a narrow interval: briefly, unless a comparison hangs on it."""
        assert isinstance(self.high, Fraction)
        is_needed = self.extreme.judge.exact
        with contextlib.suppress(Declined, OutOfTime), clock.TimeLimit(None if is_needed else tuning.EXTREME_SECONDS):
            # A limit that no value attains is most often a short number.
            if (limit := _shortest(self.low, self.high)) > self.low:
                self._passes(limit, strictly=False)
            for _ in range(tuning.EXTREME_ROUNDS):
                if self.high == self.low or not self._passes(self.low):
                    break


class _Unbounded(Exception):
    """Some member's value is infinite."""


def interval_text(low: Fraction | float, high: Fraction | float) -> str:
    """With the ends rounded outwards, to two digits more than it takes to tell them apart."""
    width = float(high - low)
    unit = Fraction(10) ** (math.floor(math.log10(width)) - 2 if 0 < width < math.inf else -6)
    if high == math.inf:
        return f"at least {literal_text(low // unit * unit)}"
    most = literal_text(-(-high // unit) * unit)
    return f"at most {most}" if low == -math.inf else f"between {literal_text(low // unit * unit)} and {most}"


def _furthest(values: Values, sign: int) -> int:
    if isinstance(values, Estimates):
        raise TooClose
    near = sign * ops.codes(values)
    # Floats only propose: several exact values may round to the furthest.
    tied = np.flatnonzero(near >= np.nextafter(np.nextafter(near.max(), -np.inf), -np.inf))
    if isinstance(values, np.ndarray):
        return int(near.argmax())
    exact = values.take(tied).tolist()
    return int(tied[max(range(len(tied)), key=lambda place: sign * (exact[place] or 0))])


def _slack(term: Term) -> float:
    """How far rounding can move the sum behind a model's score or value."""
    prediction, label = (term.prediction, term.label) if isinstance(term, Score) else (term, None)
    if not isinstance(prediction, Predict) or not isinstance(prediction.model, TreeEnsemble) or term.sort is not NUMBER:
        return 0.0
    direction = prediction.model.head.direction(label)
    return direction.slack if direction else 0.0


def _shortest(low: Fraction, high: Fraction) -> Fraction:
    """A number in `low..high` with as few digits as any."""
    if low == high:
        return low
    unit = Fraction(10) ** len(str(math.ceil(max(-low, high))))
    while (found := math.ceil(low / unit) * unit) > high:
        unit /= 10
    return found
