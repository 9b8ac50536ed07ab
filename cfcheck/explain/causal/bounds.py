"""The range of a number over all the models, or all the optimal plans, that a spec leaves open."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

from cfcheck.closeness.partial.polynomials import NotLinear
from cfcheck.closeness.partial.region import Region
from cfcheck.evaluate import statistics
from cfcheck.evaluate.analysis import Figure, Finding, Site, analysis
from cfcheck.evaluate.judge import Judge
from cfcheck.explain.causal.cases import Cases, closenesses, open_closeness
from cfcheck.formula import operators
from cfcheck.formula import values as ops
from cfcheck.formula.bounds import Bounds
from cfcheck.formula.domains import NUMBER
from cfcheck.formula.points import Frame
from cfcheck.formula.printer import term_text
from cfcheck.formula.terms import Chance, Math, Term, Trait
from cfcheck.model.groups import Listed, Sample, varies_by_member
from cfcheck.runtime.errors import Declined, InputError


@dataclass(frozen=True)
class NumberRange(Bounds, Finding):
    """Bounds as the value of an analysis."""


@analysis(of_group=True)
def bounds(site: Site, number: Figure) -> NumberRange:
    """The range of a number over all the models, or optimal plans, that the spec leaves open."""
    group = site.population
    is_one_world = isinstance(group, Listed) and len(group.sample(None, site.judge)) == 1
    if not (is_one_world or statistics.is_of_group(number)):
        raise varies_by_member(site.text(number))
    if not site.judge.exact:
        site.judge.exact = True
        site.judge.record.statistics.clear()
    found = range_at(number, Frame(site.origin.points, group=group), site.judge)
    if not found.sharp:
        site.judge.note("these are outer bounds: they are proved, but the true range may be narrower")
    return found


def range_at(term: Term, frame: Frame, judge: Judge, total: bool = False) -> NumberRange:
    """At one member, for an exact judge. With `total`, it is an error if some model gives the term no value."""
    if any(closeness.picks_a_plan for closeness in closenesses([term], judge)):
        return _by_parts(term, frame, judge, total) if isinstance(term, Math) else _over_plans(term, frame, judge)
    if (closeness := open_closeness([term], judge)) is None:
        (value,) = ops.items(judge.values(term, frame), NUMBER)
        if value is None:
            raise InputError("this number is missing, so it has no bounds")
        return NumberRange(value, value)
    cases = Cases(closeness, judge, total)
    try:
        found = list(cases.numbers(term, frame))
        match found:
            case [((), (above, below))] if above.constant is not None and below.constant:
                return NumberRange(above.constant / below.constant, above.constant / below.constant)
        ends = [Region(cases.models, path, *ratio).greatest() for path, ratio in found]
    except NotLinear:
        if not isinstance(term, Math):
            raise
        return _by_parts(term, frame, judge, total)
    if not any(ends):
        raise InputError("this has no value in any model: it divides by zero, or its condition has weight 0")
    (reached_low, low), (reached_high, high) = (
        map(max, zip(*side, strict=True)) for side in zip(*filter(None, ends), strict=True)
    )
    return NumberRange(-low, high, (reached_low, reached_high) == (low, high) or -low == high)


def _over_plans(term: Term, frame: Frame, judge: Judge) -> NumberRange:
    from cfcheck.explain.coupling.pairs import plan_range

    if not isinstance(term, Chance) or term.given.has(Trait.ARROW):
        text = term_text(term, judge.declarations.names)
        raise Declined(f"`{text}` has no bounds over optimal plans: they take `P(φ | χ)`, with no arrow in χ")
    group = frame.group or Listed.of("world", Sample.evenly(frame.points))
    return NumberRange(*(ops.items(end, NUMBER)[0] for end in plan_range(term.body, group, judge, term.given)))


def _by_parts(term: Math, frame: Frame, judge: Judge, total: bool) -> NumberRange:
    """Interval arithmetic, which is sharp if only one operand varies and the operation is monotone in it."""
    parts = [range_at(part, frame, judge, total) for part in term.terms]
    has_zero = term.operation == "/" and any(part.low <= 0 <= part.high for part in parts[1:])
    is_exact = all(isinstance(end, Fraction) for part in parts for end in part)
    if term.operation == "mod" or has_zero or not is_exact:
        raise Declined(f"no bounds were found for `{term_text(term, judge.declarations.names)}`")
    ends = [[Fraction(end) for end in part] for part in parts]

    def at(*corner: Fraction) -> Fraction:
        return Fraction(operators.apply(term.operation, corner, operators.EXACTLY) or 0)

    values = [at(end) for end in ends[0]] if len(ends) == 1 else ends[0]
    for other in ends[1:]:
        values = [at(left, right) for left in (min(values), max(values)) for right in other]
    is_bent = term.operation == "abs" and math.prod(ends[0]) < 0
    varying = [part for part in parts if part.low != part.high]
    is_sharp = len(varying) < 2 and all(part.sharp for part in varying)
    is_sharp &= term.operation not in ("floor", "ceil", "round")
    return NumberRange(Fraction(0) if is_bent else min(values), max(values), is_sharp)
