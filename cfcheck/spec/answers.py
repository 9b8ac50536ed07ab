"""What `check`, `refute` and `show` find at a group."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from cfcheck.evaluate import derived, extremes, statistics, vacuity
from cfcheck.evaluate.analysis import Finding
from cfcheck.evaluate.blame import blame
from cfcheck.evaluate.narrowing import Narrowing
from cfcheck.evaluate.truth import Truth, truth_at
from cfcheck.evaluate.vacuity import Vacuity
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import distinct_rows
from cfcheck.formula.bounds import Bounds
from cfcheck.formula.domains import BOOL
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.printer import term_text
from cfcheck.formula.terms import Term
from cfcheck.model.groups import Listed, Population, first_true, varies_by_member
from cfcheck.model.space import spoken
from cfcheck.runtime import clock, trace
from cfcheck.runtime.errors import InputError, Undecided
from cfcheck.spec import intervals, rows, scope
from cfcheck.spec.context import Context
from cfcheck.spec.verdict import Outcome, Rows, Witness


def check(terms: Sequence[Term], group: Population, each: bool, context: Context) -> Outcome:
    (formula,) = terms
    narrowing = Narrowing(group, context.judge)
    with intervals.reported(terms, narrowing):
        settled = formula if each else narrowing.settled(formula)
    truth = _truth(settled, group, each, context)
    if settled is not formula:
        truth = replace(truth, vacuity=vacuity.by_formula(terms, group, context.judge, truth.falsifier))
    found, notes = truth.vacuity, (*context.judge.record.remarks(), *_counting(truth.vacuity))
    of_group = not each and statistics.is_of_group(formula) and truth.members != 1
    witness = None
    if truth.falsifier is not None:
        witness = _witness(settled, Frame(truth.falsifier, group=None if each else group), of_group, context)
        if settled is not formula:
            witness = replace(witness, failed=term_text(formula, context.names), steps=())
    covered = _scope(terms, truth, group, of_group, context)
    holds = truth.falsifier is None
    outcome = Outcome(holds, covered, witness, found.members, found.unintended, notes, truth.members, truth.failures)
    return outcome if each else intervals.with_intervals(outcome, terms, narrowing, sampled=False)


def show(terms: Sequence[Term], group: Population, each: bool, context: Context) -> Outcome:
    judge = context.judge
    narrowing, precision = Narrowing(group, judge), judge.record.precision
    value: Any
    undecided: tuple[str, ...] = ()
    if each:
        points = group.sample(None, judge).points
        value, undecided = rows.table(terms, points, context)
        members: int | None = len(points)
        # An empty table would say that there are no members.
        value = value if value.members or not undecided else None
        if not group.lists_all(None):
            judge.note("a real feature is shown only at its steps")
    else:
        with intervals.reported(terms, narrowing):
            settled = [narrowing.settled(term) if term.sort == BOOL else term for term in terms]
            narrowing.narrow([term for term in terms if term.sort != BOOL], precision)
        values = tuple(
            [_middle(narrowing.found[t]) if t in narrowing.found else _value(t, group, context) for t in settled]
        )
        value = values if len(values) > 1 else values[0]
        members = len(group.sample(None, judge)) if isinstance(group, Listed) else None
    notes = judge.record.remarks()
    read_once = each or (members == 1)
    found = vacuity.after_reading(terms, group, judge) if read_once else vacuity.by_formula(terms, group, judge)
    covered = _scope(terms, Truth(None, members), group, not each and members != 1, context)
    outcome = Outcome(
        value, covered, None, found.members, found.unintended, (*notes, *_counting(found)), members, undecided=undecided
    )
    return outcome if each else intervals.with_intervals(outcome, terms, narrowing, sampled=precision is not None)


def _middle(ends: Bounds) -> Fraction | float:
    """With no more digits than the width makes worth reading."""
    if ends.low == ends.high:
        return ends.low
    return round(float((ends.low + ends.high) / 2), 1 - math.floor(math.log10(float(ends.high - ends.low) or 1e-300)))


def _counting(found: Vacuity) -> tuple[str, ...]:
    is_partial = bool(found.members) and not found.counted
    return ("more members may be vacuous: they could not all be counted",) * is_partial


def with_unmet_conditions(outcome: Outcome, terms: Sequence[Term], whole: Population, context: Context) -> Outcome:
    """The outcome, which is vacuous at all its members if no world meets the condition of some `whenever`."""
    try:
        unmet = vacuity.unmet(terms, whole, context.judge)
    except Undecided:
        return replace(outcome, vacuous=outcome.vacuous or None, unintended=outcome.unintended or None)
    if not unmet:
        return outcome
    notes = [f"no world meets the condition `{term_text(condition, context.names)}`" for condition in unmet]
    return replace(outcome, vacuous=outcome.members or 1, unintended=True, notes=(*outcome.notes, *notes))


def _truth(formula: Term, group: Population, each: bool, context: Context) -> Truth:
    """Whatever is declared, a formula is not true at `all` if a row of the data falsifies it."""
    truth = truth_at(formula, group, context.judge, each)
    base, conditions = derived.unfiltered(group)
    if truth.falsifier is None and base is context.all and (each or not statistics.is_of_group(formula)):
        falsified = build.conjunction([*map(derived.alone, conditions), build.negation(formula)])
        for sample in context.rows.values():
            if row := _stray(falsified, sample.points, None if each else group, context):
                return Truth(row, vacuity=truth.vacuity)
    return truth


def _stray(formula: Term, points: Points, group: Population | None, context: Context) -> Points | None:
    """A row at which the formula is true, among those that may not be worlds of `all`."""
    judge = context.judge
    if context.all is context.everything:
        return first_true(formula, points.take(context.everything.strays(points, formula)), judge, group)
    with contextlib.suppress(InputError):
        return first_true(formula, points, judge, group)
    # A closeness that says which worlds there are has no counterparts for any other, so such a row decides nothing.
    for index in distinct_rows(points.codes)[0].tolist():
        with contextlib.suppress(InputError):
            if row := first_true(formula, points.take(slice(index, index + 1)), judge, group):
                return row
    return None


def incomplete(value: object) -> str | None:
    """Why some finding among a query's values is only partial."""
    if isinstance(value, Rows):
        columns = [i for i, first in enumerate(value.values[0]) if isinstance(first, Finding)] if value.values else []
        value = tuple(row[i] for row in value.values for i in columns) if columns else ()
    findings = value if isinstance(value, tuple) else (value,)
    return next((why for found in findings if isinstance(found, Finding) and (why := found.incomplete())), None)


def _value(term: Term, group: Population, context: Context) -> Any:
    judge = context.judge
    if isinstance(group, Listed) and len(points := group.sample(None, judge).points) == 1:
        return ops.items(judge.values(term, Frame(points, group=group, members=np.zeros(1, np.intp))), term.sort)[0]
    if term.sort == BOOL:
        return _truth(term, group, False, context).falsifier is None
    if statistics.is_of_group(term):
        return ops.items(judge.values(term, Frame(statistics.some_member(group, judge), group=group)), term.sort)[0]
    statistics.some_member(group, judge)
    raise varies_by_member(term_text(term, context.names))


def _witness(formula: Term, frame: Frame, of_group: bool, context: Context) -> Witness:
    (number,), (name,) = rows.naming(frame.points, context)
    world = context.space.world(frame.points.codes[0])
    try:
        with clock.overtime(2), trace.aside():
            failed, steps = blame(formula, frame, context.judge)
    except Undecided:
        # The member is a proved falsifier, so the verdict stands without the account.
        failed, steps = term_text(formula, context.names), ()
    first_arrows = [step for step in steps if step.worlds and step.depth == 0]
    counterparts = tuple(counterpart for step in first_arrows for counterpart in step.worlds)
    return Witness(world, counterparts, None if of_group else name or "", number, failed, steps)


def listed_scope(noun: str, members: int | None, failures: int | None) -> str:
    if members is None or failures is None:
        return f"some {noun}"
    return f"{spoken(failures)} of {spoken(members)} {noun}s" if failures else f"all {spoken(members)} {noun}s"


def _scope(terms: Sequence[Term], truth: Truth, group: Population, of_group: bool, context: Context) -> str:
    """What the verdict covered, as the words that follow "at"."""
    failures = 0 if truth.falsifier is None or of_group else truth.failures
    if not isinstance(group, Listed):
        counted = f" ({spoken(truth.members)})" if truth.members else ""
        if failures != 0:
            return listed_scope("input", truth.members, failures)
        if not group.description.startswith(scope.EVERY_INPUT):
            return group.description + counted
        covered = scope.covered([*terms, *derived.unfiltered(group)[1]], context)
        if context.space.wider and all(statistics.is_of_group(t) and extremes.weighs(t) for t in terms):
            covered, counted = "every input on the steps", ""
        return covered + group.description.removeprefix(scope.EVERY_INPUT) + counted
    return listed_coverage(group, truth.members, failures, context)


def listed_coverage(group: Listed, members: int | None, failures: int | None, context: Context) -> str:
    if members == 1:
        return rows.naming(group.sample(None, context.judge).points, context)[1][0] or f"one {group.noun}"
    return listed_scope(group.noun, members, failures)
