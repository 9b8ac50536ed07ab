"""Terms about a large group whose exact value is out of reach: their bounds narrow until they are enough."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from cfcheck.evaluate import statistics
from cfcheck.evaluate.judge import Judge
from cfcheck.evaluate.truth import with_statistics
from cfcheck.formula import values as ops
from cfcheck.formula.bounds import Bounds
from cfcheck.formula.domains import BOOL, NUMBER
from cfcheck.formula.estimates import Estimates
from cfcheck.formula.intervals import Unbounded, between, enclosure
from cfcheck.formula.points import Frame
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import And, Average, Chance, Compare, Const, If, Math, Not, Or, Term
from cfcheck.model.groups import Listed, Population
from cfcheck.runtime import clock, trace, tuning
from cfcheck.runtime.errors import Declined, InputError, OutOfTime, Undecided
from cfcheck.weigh import effort

if TYPE_CHECKING:
    from cfcheck.evaluate.brackets import Bracket

ENGINE = "intervals"
CONFIDENCE = 0.99


class Estimate(NamedTuple):
    """From random draws, and no proof: the truth is in `low..high` with about this confidence."""

    value: float
    low: float
    high: float
    confidence: float
    samples: int


class Narrowing:
    """One query's turns between exact sums and bounds. `found` has the bounds of the terms that got no exact value."""

    def __init__(self, group: Population, judge: Judge) -> None:
        self.group, self.judge = group, judge
        self.found: dict[Term, Bounds] = {}
        self._brackets: dict[Term, Bracket] = {}

    def settled(self, formula: Term) -> Term:
        """The formula with literals for those of its claims about the group that only bounds can decide."""
        if isinstance(self.group, Listed):
            return formula
        claims: list[Term] = []

        def note(whole: Term) -> None:
            claims.extend([whole] * (whole.sort == BOOL))

        with_statistics(formula, note)
        for claim in claims:
            # A claim may stand behind a guard, so the evaluator is left to say whether its error counts.
            with contextlib.suppress(*[InputError] * (claim is not formula)):
                self.narrow([claim], 0.0)
        if not self.found:
            return formula
        return with_statistics(formula, lambda t: Const(self.found[t].low == 1, BOOL) if t in self.found else None)

    def narrow(self, terms: Sequence[Term], width: float | None) -> None:
        """Until each has its exact value on the judge's record, or bounds this near. With None, no bounds will do."""
        pending = [term for term in dict.fromkeys(terms) if self._weighed(term)]
        refusals: dict[Term, Undecided] = {}
        seconds = tuning.INTERVAL_FIRST_SECONDS if width is not None else math.inf

        def is_enough(term: Term) -> bool:
            ends = self.found.get(term)
            return ends is not None and ends.high - ends.low <= (width or 0) * (term.sort != BOOL)

        while pending:
            for term in [term for term in pending if term not in refusals]:
                # Some time is held back, so that there is an interval to report.
                allowed = clock.remaining() * 0.9 - (len(pending) - 1) * min(clock.remaining() / 10, 1) / len(pending)
                try:
                    with clock.TimeLimit(allowed), effort.at_most(min(seconds, allowed)):
                        self._read(term)
                    pending.remove(term)
                    self.found.pop(term, None)
                except effort.Laborious as refusal:
                    refusals |= {term: refusal} if seconds >= allowed else {}
                except (Declined, OutOfTime) as refusal:
                    refusals[term] = refusal
            seconds *= 4
            end = clock.now() + seconds if set(pending) - refusals.keys() else math.inf
            while pending and clock.now() < end:
                for term in list(pending):
                    if not self._advance(term) and not is_enough(term):
                        self._last_resort(term, refusals.get(term))
                    elif not is_enough(term):
                        continue
                    pending.remove(term)

    def bounds(self, term: Term) -> Bounds | None:
        """What is proved of a number or a formula by now."""
        return self._enclosed(term, lambda statistic: self._brackets[statistic].bounds())

    def estimates(self, terms: Sequence[Term]) -> dict[Term, Estimate]:
        """For those of these numbers that rest on bounds, as far as a second allows."""
        found = {}
        with contextlib.suppress(Undecided), clock.overtime(1.5), clock.TimeLimit(1.5):
            for term in terms:
                # Each statistic takes its share of the risk.
                parts = [part for part in _statistics(term) if part in self._brackets]
                drawn = {p: one for p in parts if (one := self._brackets[p].sampled((1 - CONFIDENCE) / len(parts)))}
                middle = self._enclosed(term, {p: between(Fraction(one[0])) for p, one in drawn.items()}.get)
                likely, proved = self._enclosed(term, {p: one[1] for p, one in drawn.items()}.get), self.bounds(term)
                if parts and middle and likely:
                    low, high = proved or (-math.inf, math.inf)
                    numbers = (float(min(max(end, low), high)) for end in (middle.low, *likely))
                    found[term] = Estimate(*numbers, CONFIDENCE, tuning.INTERVAL_SAMPLES)  # type: ignore[call-arg, arg-type]
        return found

    def compared(self, formula: Term) -> list[Term]:
        """The numbers in a formula's comparisons that rest on bounds."""
        sides: list[Term] = []

        def note(whole: Term) -> None:
            tests = [part for part in subterms(whole, statistics.is_statistic) if isinstance(part, Compare)]
            sides.extend(side for test in tests for side in test.children if side.sort is NUMBER)

        with_statistics(formula, note)
        return [side for side in dict.fromkeys(sides) if self.rests_on_bounds(side)]

    @property
    def has_bounds(self) -> bool:
        return bool(self._brackets)

    def rests_on_bounds(self, term: Term) -> bool:
        return any(part in self._brackets and not self._is_exact(part) for part in _statistics(term))

    def _weighed(self, term: Term) -> list[Term]:
        """Its statistics, if it is a term of the group and some are over more members than are listed outright."""
        if isinstance(self.group, Listed) or not statistics.is_of_group(term) or term.sort not in (BOOL, NUMBER):
            return []
        return [
            part
            for part in _statistics(term)
            if self.group.size(self.judge.depends_on(part)) > tuning.LISTED_FOR_WEIGHT
        ]

    @cached_property
    def _frame(self) -> Frame:
        return Frame(statistics.some_member(self.group, self.judge), group=self.group)

    def _read(self, term: Term) -> ops.Values:
        return self.judge.values(term, self._frame)

    def _is_exact(self, statistic: Term) -> bool:
        return (statistic, self.group) in self.judge.record.statistics

    def _last_resort(self, term: Term, refusal: Undecided | None) -> None:
        """Bounds can do no more, so the exact sum gets all the time that is left."""
        if isinstance(refusal, Declined):
            raise refusal
        with effort.at_most(clock.remaining() if self.rests_on_bounds(term) else math.inf):
            self._read(term)
        self.found.pop(term, None)

    def _advance(self, term: Term) -> bool:
        """One slice of work on the least refined of the term's statistics. False if none can be narrowed."""
        clock.check()
        parts = [part for part in self._weighed(term) if not self._is_exact(part)]
        try:
            for part in parts:
                if part not in self._brackets:
                    self._start(part, alone=len(parts) == 1)
        except (Declined, InputError) as refusal:
            # An error may stand behind a guard, which the exact reading respects.
            is_guarded = any(isinstance(part, And | Or | If) for part in subterms(term, statistics.is_statistic))
            if isinstance(refusal, InputError) and not is_guarded:
                raise
            trace.declined(ENGINE, str(refusal))
            return False
        open_ = [sums for part in parts if part in self._brackets and not (sums := self._brackets[part].sums).finished]
        if open_:
            trace.attempt(ENGINE, min(open_, key=lambda sums: sums.boxes).narrow)
        if ends := self.bounds(term):
            self.found[term] = ends
            if term.sort is NUMBER:
                clock.progress(f"between {float(ends.low):.4g} and {float(ends.high):.4g}")
        return bool(open_)

    def _start(self, statistic: Term, alone: bool) -> None:
        """One that stands beside others may be easy itself."""
        assert isinstance(statistic, Chance | Average)
        if not alone:
            with contextlib.suppress(effort.Laborious, Declined), effort.at_most(tuning.INTERVAL_FIRST_SECONDS / 4):
                self._read(statistic)
                return
        from cfcheck.evaluate.brackets import Bracket

        self._brackets[statistic] = Bracket(statistic, self.group, self.judge)

    def _enclosed(self, term: Term, bounded: Callable[[Term], Bounds | None]) -> Bounds | None:
        def known(part: Term) -> Bounds | None:
            if part in self._brackets and not self._is_exact(part):
                if (ends := bounded(part)) is None:
                    raise Unbounded
                return ends
            if isinstance(part, Math | Compare | Not | And | Or | If):
                return None
            values = self._read(part)
            if isinstance(values, Estimates):
                return between(*(Fraction(values.value[0]) + side * Fraction(values.error[0]) for side in (-1, 1)))
            (value,) = ops.items(ops.numbers(values), NUMBER)
            if not isinstance(value, Fraction | int):
                raise Unbounded
            return between(Fraction(value))

        try:
            return enclosure(term, known)
        except Unbounded:
            return None
        except ZeroDivisionError:
            raise ops.division_by_zero() from None


def _statistics(term: Term) -> list[Term]:
    """The probabilities and means in a term, but not those within others."""
    parts = subterms(term, statistics.is_statistic)
    return [part for part in parts if isinstance(part, Chance) or (isinstance(part, Average) and part.kind == "mean")]


def bounds(term: Term, group: Population, judge: Judge, width: float, seconds: float) -> Bounds:
    """A number about the group: exact if that is quick, and otherwise to this width or for this long."""
    narrowing = Narrowing(group, judge)
    try:
        with clock.TimeLimit(seconds):
            narrowing.narrow([term], width)
    except Undecided:
        if term not in narrowing.found:
            raise
    if (found := narrowing.found.get(term) or narrowing.bounds(term)) is None:
        raise Declined("this number has no exact value")
    return found
