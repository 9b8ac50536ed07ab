"""What `check`, `refute` and `show` find at a group."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from cfcheck.evaluate import statistics, vacuity
from cfcheck.evaluate.analysis import Finding
from cfcheck.evaluate.blame import blame
from cfcheck.evaluate.truth import Truth, truth_at
from cfcheck.evaluate.vacuity import Vacuity
from cfcheck.formula import values as ops
from cfcheck.formula.domains import BOOL
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.printer import term_text, world_text
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import Call, Term
from cfcheck.model.groups import NAME_TAG, Listed, Population, row_tag, stretches
from cfcheck.model.space import spoken
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, Undecided
from cfcheck.spec.context import Context
from cfcheck.spec.verdict import Outcome, Rows, Witness


def check(terms: Sequence[Term], group: Population, each: bool, context: Context) -> Outcome:
    (formula,) = terms
    truth = truth_at(formula, group, context.judge, each)
    notes = (*context.judge.record.remarks(), *_counting(truth.vacuity))
    if truth.falsifier is None and group is context.everything and not statistics.is_of_group(formula):
        notes += _rows_left_out(context)
    of_group = not each and statistics.is_of_group(formula) and truth.members != 1
    witness = None
    if truth.falsifier is not None:
        witness = _witness(formula, Frame(truth.falsifier, group=None if each else group), of_group, context)
    scope = _scope(truth, group, of_group, context)
    return Outcome(
        truth.falsifier is None,
        scope,
        witness,
        truth.vacuity.members,
        truth.vacuity.unintended,
        notes,
        truth.members,
        truth.failures,
    )


def show(terms: Sequence[Term], group: Population, each: bool, context: Context) -> Outcome:
    judge = context.judge
    members = None
    if each:
        value: Any = _table(terms, group.sample(None, judge).points, context)
        members = len(value.members)
    else:
        values = tuple([_value(term, group, context) for term in terms])
        value = values if len(values) > 1 else values[0]
        members = len(group.sample(None, judge)) if isinstance(group, Listed) else None
    notes = judge.record.remarks()
    read_once = each or (members == 1)
    found = vacuity.after_reading(terms, group, judge) if read_once else vacuity.by_formula(terms, group, judge)
    scope = _scope(Truth(None, members), group, not each and members != 1, context)
    return Outcome(value, scope, None, found.members, found.unintended, (*notes, *_counting(found)), members)


def _counting(found: Vacuity) -> tuple[str, ...]:
    return (
        ("more members may be vacuous: they could not all be counted",) if found.members and not found.counted else ()
    )


def _rows_left_out(context: Context) -> tuple[str, ...]:
    """A real row with a value that is missing or between the steps is no world of `all`."""
    counts = {name: int((~context.space.on_grid(sample.points.codes)).sum()) for name, sample in context.rows.items()}
    return tuple(
        f"not covered: {count:,} of the rows of `{name}`, with values that are missing or between the steps"
        for name, count in counts.items()
        if count
    )


def incomplete(value: object) -> str | None:
    """Why some finding among a query's values is only partial."""
    if isinstance(value, Rows):
        columns = [i for i, first in enumerate(value.values[0]) if isinstance(first, Finding)] if value.values else []
        value = tuple(row[i] for row in value.values for i in columns) if columns else ()
    findings = value if isinstance(value, tuple) else (value,)
    return next((why for found in findings if isinstance(found, Finding) and (why := found.incomplete())), None)


def cut_short(reason: str, done: int, members: int) -> str:
    """Why a table is incomplete, in place of any count that a stretch of it gave."""
    return f"{reason.partition(', after ')[0]}, after {done:,} of {members:,} members"


def naming(points: Points, context: Context) -> tuple[list[int | None], list[str | None]]:
    """Each point's row number and name, where it has them."""
    numbers: list[int | None] = [None] * len(points)
    names: list[str | None] = [None] * len(points)
    for table in context.data:
        for index, number in enumerate(points.tags[row_tag(table)].tolist() if row_tag(table) in points.tags else ()):
            if number >= 0:
                numbers[index], names[index] = number, f"{table}[{number}]"
    if NAME_TAG in points.tags:
        worlds = context.of_kind("world")
        names = [
            worlds[tag] if tag >= 0 else name for tag, name in zip(points.tags[NAME_TAG].tolist(), names, strict=True)
        ]
    return numbers, names


def _value(term: Term, group: Population, context: Context) -> Any:
    judge = context.judge
    if isinstance(group, Listed) and len(points := group.sample(None, judge).points) == 1:
        return ops.items(judge.values(term, Frame(points, group=group, members=np.zeros(1, np.intp))), term.sort)[0]
    if term.sort == BOOL:
        return truth_at(term, group, judge).falsifier is None
    if statistics.is_of_group(term):
        return ops.items(judge.values(term, Frame(statistics.some_member(group, judge), group=group)), term.sort)[0]
    statistics.some_member(group, judge)
    raise InputError(
        f"`{term_text(term, context.names)}` has a value at each member, and not one for the group",
        hint="write `at each`, ask at one world, or take the `mean(…)` of a number",
    )


def _table(terms: Sequence[Term], points: Points, context: Context) -> Rows:
    judge = context.judge
    values: list[tuple[Any, ...]] = []

    def table() -> Rows:
        done = points.take(slice(len(values)))
        numbers, names = naming(done, context)
        members = [name or world_text(context.space.world(done.codes[i])) for i, name in enumerate(names)]
        return Rows(tuple(numbers), tuple(members), tuple(values))

    try:
        # A search per member is slow enough that a time limit should find some lines finished.
        searching = any(
            isinstance(t, Call) and not context.analysis(t.name).batched for term in terms for t in subterms(term)
        )
        for part in stretches(len(points), 2 if searching else 1024):
            frame = Frame(points.take(part), members=np.arange(part.start, part.stop))
            values += zip(*(ops.items(judge.values(term, frame), term.sort) for term in terms), strict=True)
    except Undecided as error:
        raise type(error)(cut_short(error.reason, len(values), len(points)), table()) from None
    return table()


def _witness(formula: Term, frame: Frame, of_group: bool, context: Context) -> Witness:
    (number,), (name,) = naming(frame.points, context)
    world = context.space.world(frame.points.codes[0])
    try:
        with clock.overtime(2):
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


def _scope(truth: Truth, group: Population, of_group: bool, context: Context) -> str:
    """What the verdict covered, as the words that follow "at"."""
    failures = 0 if truth.falsifier is None or of_group else truth.failures
    if not isinstance(group, Listed):
        counted = f" ({spoken(truth.members)})" if truth.members else ""
        return group.description + counted if failures == 0 else listed_scope("input", truth.members, failures)
    if truth.members == 1:
        return naming(group.sample(None, context.judge).points, context)[1][0] or f"one {group.noun}"
    return listed_scope(group.noun, truth.members, failures)
