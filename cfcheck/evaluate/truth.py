"""Truth at a group: at every member, by listing the members or by searching for one that fails."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from cfcheck.evaluate import statistics
from cfcheck.evaluate.evaluator import Evaluator
from cfcheck.formula import build
from cfcheck.formula.arrays import Index
from cfcheck.formula.estimates import TooClose
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rewrite import constant_at, guarded
from cfcheck.formula.terms import FALSE, Alone, Compare, Const, Math, Not, Old, Term, Trait, Whenever, Would
from cfcheck.model.groups import Listed, Population, Sample, stretches
from cfcheck.runtime.errors import InputError, Undecided

# Up to this many members are listed outright: fewer where each needs searches of its own.
LISTED = 2**18
LISTED_WITH_ARROWS = 2**14


@dataclass(frozen=True)
class Truth:
    """`falsifier` is None when the formula holds. A count is None where the members were not counted.

    `vacuous` counts the members at which an arrow had no counterpart; unless `counted`, it is a lower bound.
    `unintended` says whether one of those arrows had a consequent other than `false`, or None if unknown.
    """

    falsifier: Points | None
    members: int | None = None
    failures: int | None = None
    vacuous: int | None = 0
    counted: bool = True
    unintended: bool | None = False


def truth_at(formula: Term, group: Population, judge: Evaluator, each: bool = False) -> Truth:
    if isinstance(group, Listed):
        return _by_listing(formula, group.sample(None, judge), None if each else group, judge, 1)
    features = judge.depends_on(formula)
    if not each and formula.has(Trait.PROBABILITY) and group.size(features) > LISTED_WITH_ARROWS:
        formula = _settled(formula, group, judge)
        features = judge.depends_on(formula)
    size = group.size(features)
    few = LISTED_WITH_ARROWS if size > LISTED_WITH_ARROWS and judge.unfold(formula).has(Trait.MODAL) else LISTED
    if searched := statistics.without_listing(group, features, few, lambda: _by_search(formula, group, judge)):
        # A search reads only some members, so what it counted on the way says nothing about the group.
        judge.record.tallies.clear()
        return searched
    whole = group.size(None) == size
    sample = group.sample(None if whole else features, judge)
    return _by_listing(formula, sample, None if each else group, judge, 1 if whole else sample.stands_for)


def _by_listing(formula: Term, sample: Sample, group: Population | None, judge: Evaluator, scale: int | None) -> Truth:
    if not len(sample):
        raise InputError("the group is empty")
    if group is not None and statistics.is_of_group(formula):
        member = sample.points.take(slice(1))
        return Truth(
            None if judge.truth(formula, Frame(member, group=group))[0] else member, scale and len(sample) * scale
        )
    failing: list[Index] = [np.zeros(0, dtype=np.intp)]
    finished = True
    for part in stretches(len(sample)):
        members = np.arange(part.start, part.stop)
        try:
            failing.append(
                members[~judge.truth(formula, Frame(sample.points.take(part), group=group, members=members))]
            )
        except Undecided:
            # One falsifier settles the question, whatever the other members would say.
            finished = False
            if not any(map(len, failing)):
                raise
            break
    failed = np.concatenate(failing)
    vacuous = len(np.unique(np.concatenate(judge.record.vacuous))) if judge.record.vacuous else 0
    return Truth(
        falsifier=sample.points.take(failed[:1]) if len(failed) else None,
        members=scale and len(sample) * scale,
        failures=len(failed) * scale if scale and finished else None,
        vacuous=vacuous * (scale or 1),
        counted=finished and (scale is not None or not vacuous),
        unintended=bool(judge.record.unintended),
    )


def _by_search(formula: Term, group: Population, judge: Evaluator) -> Truth:
    falsifier = group.find(build.negation(formula), judge)
    if falsifier is None:
        statistics.some_member(group, judge)
    elif judge.truth(formula, Frame(falsifier))[0]:
        raise AssertionError("a search returned a member at which the formula is true")
    anywhere, unintended = _vacuity(formula, True), _vacuity(formula, False)
    try:
        if anywhere is FALSE or group.find(anywhere, judge) is None:
            return Truth(falsifier)
        careless = unintended is anywhere or (unintended is not FALSE and group.find(unintended, judge) is not None)
    except Undecided:
        return Truth(falsifier, vacuous=None, counted=False, unintended=False if unintended is FALSE else None)
    try:
        return Truth(falsifier, vacuous=group.count(anywhere, judge), unintended=careless)
    except Undecided:
        return Truth(falsifier, vacuous=1, counted=False, unintended=careless)


def _vacuity(formula: Term, intended_too: bool) -> Term:
    """True where reading the formula meets an arrow that has no counterpart."""
    cases = []
    for arrow, guard in guarded(formula, lambda term: isinstance(term, Would), Trait.ARROW):
        assert isinstance(arrow, Would)
        empty = Would(arrow.antecedent, FALSE, arrow.closeness)
        found: list[Term] = [empty] if intended_too or arrow.consequent is not FALSE else []
        if (inner := _vacuity(arrow.consequent, intended_too)) is not FALSE:
            found.append(build.negation(Would(arrow.antecedent, build.negation(inner), arrow.closeness)))
        cases.append(build.conjunction([*build.conjuncts(guard), build.disjunction(found)]))
    return build.disjunction(cases)


def _settled(formula: Term, group: Population, judge: Evaluator) -> Term:
    """The formula with literals for its statistics of the group, so that each member can be read alone."""
    frame = Frame(statistics.some_member(group, judge), group=group)

    @cache
    def visit(term: Term, depth: int) -> Term:
        if not term.has(Trait.PROBABILITY) or (isinstance(term, Alone) and depth == 0):
            return term
        whole = _seen_from_outside(term, depth)
        if whole is not None and statistics.is_of_group(whole):
            if (constant := constant_at(whole, frame, judge)) is not None:
                return constant
            raise Undecided("an inexact value cannot be compared at every world") if judge.exact else TooClose()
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
