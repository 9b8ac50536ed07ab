"""What a verdict says of the numbers that were only bounded."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction

from cfcheck.evaluate.narrowing import Narrowing
from cfcheck.formula.bounds import Bounds
from cfcheck.formula.domains import NUMBER
from cfcheck.formula.printer import term_text
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.terms import Term
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, Undecided
from cfcheck.spec.verdict import Outcome


def require_precision(precision: float | None) -> None:
    if precision is not None and not (isinstance(precision, int | float | Fraction) and 0 < precision < math.inf):
        raise InputError("the precision must be a number above 0")


def with_intervals(outcome: Outcome, terms: Sequence[Term], narrowing: Narrowing, sampled: bool) -> Outcome:
    """`terms` are those of the query. A single formula stands for the numbers that it compares."""
    if not narrowing.has_bounds:
        return outcome
    numbers = [n for t in terms for n in (narrowing.compared(t) if t.sort is not NUMBER else [t])]
    numbers = [term for term in dict.fromkeys(numbers) if narrowing.rests_on_bounds(term)]
    if not numbers:
        return outcome
    listed = numbers if len(terms) == len(numbers) == 1 else terms
    proved: dict[Term, tuple[float, float]] = {}
    for term in {*numbers, *listed}:
        with contextlib.suppress(Undecided, InputError), clock.overtime(0.1), clock.TimeLimit(0.1):
            if term.sort is NUMBER and (ends := narrowing.bounds(term)):
                proved[term] = _outwards(ends)
    estimates = narrowing.estimates(numbers) if sampled else {}
    notes = []
    for term in numbers:
        text = f"`{term_text(term, narrowing.judge.declarations.names)}`"
        if term in proved:
            notes.append(f"{text} is proved to lie in {_text(*proved[term])}")
        if drawn := estimates.get(term):
            notes.append(
                f"sampled, and not proved: {text} is about {drawn.value:.4g}, and in {_text(drawn.low, drawn.high)} "
                f"with {drawn.confidence:.0%} confidence, from {drawn.samples:,} draws"
            )
    interval, estimate = (
        tuple(map(found.get, listed)) if len(listed) > 1 and found else found.get(listed[0])
        for found in (proved, estimates)
    )
    return replace(outcome, notes=(*outcome.notes, *notes), interval=interval, estimate=estimate)


@contextlib.contextmanager
def reported(terms: Sequence[Term], narrowing: Narrowing) -> Iterator[None]:
    """A query that goes undecided keeps the intervals that it has reached."""
    try:
        yield
    except Undecided as error:
        if error.partial is None:
            error.partial = with_intervals(Outcome(), terms, narrowing, sampled=True)
        raise


def _outwards(ends: Bounds) -> tuple[float, float]:
    low, high = (nearest_float(Fraction(end)) for end in ends)
    return (
        math.nextafter(low, -math.inf) if low > ends.low else low,
        math.nextafter(high, math.inf) if high < ends.high else high,
    )


def _text(low: float, high: float) -> str:
    """Rounded outwards, with enough digits to show the width."""
    ratio = max(-low, high) / (high - low) if high > low else 1e12
    digits = min(15, 3 + int(math.log10(ratio))) if 1 <= ratio < math.inf else 3
    ends = (Context(digits, way).plus(Decimal(end)) for way, end in ((ROUND_FLOOR, low), (ROUND_CEILING, high)))
    return "[" + ", ".join(f"{float(end) + 0.0:.15g}" for end in ends) + "]"
