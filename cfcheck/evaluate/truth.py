"""Truth at a group: at every member, by listing the members or by searching for one that fails."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from cfcheck.evaluate import statistics, vacuity
from cfcheck.evaluate.judge import Judge
from cfcheck.evaluate.vacuity import Vacuity
from cfcheck.formula import build
from cfcheck.formula.arrays import Index
from cfcheck.formula.estimates import TooClose
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rewrite import constant_at
from cfcheck.formula.terms import Alone, Compare, Const, Math, Not, Old, Term, Trait, Whenever, Would
from cfcheck.model.groups import Listed, Population, Sample, stretches
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import Declined, InputError, Undecided


@dataclass(frozen=True)
class Truth:
    """`falsifier` is None when the formula holds. A count is None where the members were not counted."""

    falsifier: Points | None
    members: int | None = None
    failures: int | None = None
    vacuity: Vacuity = field(default_factory=Vacuity)


def truth_at(formula: Term, group: Population, judge: Judge, each: bool = False) -> Truth:
    judge.record.vacuous, judge.record.unintended = [], False
    if isinstance(group, Listed):
        return _by_listing(formula, formula, group.sample(None, judge), group, judge, each, 1)

    @cache
    def read_alone() -> Term:
        return _settled(formula, group, judge) if not each and formula.has(Trait.PROBABILITY) else formula

    read = judge.depends_on(formula)
    is_small = group.size(read) <= tuning.LISTED_WITH_ARROWS and group.lists_all(read)
    settled = formula if is_small else read_alone()
    features = judge.depends_on(settled)
    try:
        searched = statistics.without_listing(settled, group, judge, lambda: _by_search(read_alone(), group, judge))
    except Declined:
        # The steps of a real feature cannot prove the formula, but one of them may falsify it.
        if group.lists_all(features) or group.size(features) > tuning.LISTED_FOR_TRUTH:
            raise
        searched = Truth(
            _by_listing(formula, settled, group.sample(features, judge), group, judge, each, None).falsifier
        )
        if searched.falsifier is None:
            raise
    if searched:
        found = replace(searched, vacuity=vacuity.by_formula([formula], group, judge, searched.falsifier))
        # A search reads only some members, so what it counted on the way says nothing about the group.
        judge.record.tallies.clear()
        return found
    whole = group.size(None) == group.size(features) and group.lists_all(None)
    sample = group.sample(None if whole else features, judge)
    return _by_listing(formula, settled, sample, group, judge, each, 1 if whole else sample.stands_for)


def _by_listing(
    formula: Term, settled: Term, sample: Sample, group: Population, judge: Judge, each: bool, scale: int | None
) -> Truth:
    if not len(sample):
        raise InputError("the group is empty")
    members = scale and len(sample) * scale
    if not each and statistics.is_of_group(settled):
        sample, scale = sample.take(np.zeros(1, dtype=np.intp)), members
    failing: list[Index] = []
    finished = True
    for part in stretches(len(sample)):
        index = np.arange(part.start, part.stop)
        frame = Frame(sample.points.take(part), group=None if each else group, members=index)
        try:
            failing.append(index[~judge.truth(settled, frame)])
        except Undecided:
            # One falsifier settles the question, whatever the other members would say.
            finished = False
            if not any(map(len, failing)):
                raise
            break
    failed = np.concatenate(failing)
    falsifier = sample.points.take(failed[:1]) if len(failed) else None
    found = vacuity.after_reading([formula], group, judge, scale if finished else None)
    if not finished and formula.has(Trait.ARROW):
        # The members that were not read may be vacuous.
        found = Vacuity(found.members or None, False, found.unintended or None)
    return Truth(falsifier, members, len(failed) * scale if scale and finished else None, found)


def _by_search(formula: Term, group: Population, judge: Judge) -> Truth:
    falsifier = group.find(build.negation(formula), judge)
    if falsifier is None:
        statistics.some_member(group, judge)
    elif judge.truth(formula, Frame(falsifier))[0]:
        raise AssertionError("a search returned a member at which the formula is true")
    return Truth(falsifier)


def _settled(formula: Term, group: Population, judge: Judge) -> Term:
    """The formula with literals for its statistics of the group, so that each member can be read alone."""
    frame = Frame(statistics.some_member(group, judge), group=group)

    def literal(whole: Term) -> Term:
        if (constant := constant_at(whole, frame, judge)) is not None:
            return constant
        raise Undecided("an inexact value cannot be compared at every world") if judge.exact else TooClose()

    return with_statistics(formula, literal)


def with_statistics(formula: Term, change: Callable[[Term], Term | None]) -> Term:
    """The formula with each largest term about the whole group changed, unless `change` gives None for it."""

    @cache
    def visit(term: Term, depth: int) -> Term:
        if not term.has(Trait.PROBABILITY) or (isinstance(term, Alone) and depth == 0):
            return term
        whole = _seen_from_outside(term, depth)
        if whole is not None and statistics.is_of_group(whole):
            return change(whole) or term
        step = -1 if isinstance(term, Old) else int(isinstance(term, Would | Whenever))
        return term if statistics.is_statistic(term) else term.map(lambda child: visit(child, depth + step))

    return visit(formula, 0)


def _seen_from_outside(term: Term, depth: int) -> Term | None:
    """A term that stands inside `depth` arrows, as it reads outside them, if all that it reads is out there."""
    if depth == 0 or isinstance(term, Const):
        return term
    if isinstance(term, Old):
        return _seen_from_outside(term.body, depth - 1)
    parts = {child: _seen_from_outside(child, depth) for child in term.children}
    if isinstance(term, Compare | Math | Not) and None not in parts.values():
        return term.map(lambda child: parts[child] or child)
    return None
