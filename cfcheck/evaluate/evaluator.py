"""The clauses for arrows, probabilities, groups and analyses."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

import numpy as np

from cfcheck.evaluate import extremes, statistics, unfolding, whenever
from cfcheck.evaluate.analysis import Analysis, Finding, Site
from cfcheck.evaluate.judge import Declarations, Judge
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats, Index, Mask, distinct_rows
from cfcheck.formula.domains import BOOL, FINDING
from cfcheck.formula.points import Frame
from cfcheck.formula.printer import term_text, value_text, world_text
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import (
    FALSEHOODS,
    TRUE,
    Alone,
    Arrow,
    Average,
    Call,
    Chance,
    Compare,
    Count,
    Had,
    Member,
    Noise,
    Old,
    Term,
    Trait,
    Whenever,
    Would,
)
from cfcheck.formula.values import Values
from cfcheck.model.groups import Listed, Population, Sample
from cfcheck.runtime import clock
from cfcheck.runtime.errors import Declined, InputError, Undecided


class Evaluator(Judge):
    def __init__(self, declarations: Declarations, analysis: Callable[[str], Analysis]) -> None:
        super().__init__(declarations)
        self._analysis = analysis

    def unfold(self, term: Term) -> Term:
        return unfolding.unfold(term, self, self.space.wider)

    def depends_on(self, term: Term) -> frozenset[int]:
        if not term.has(Trait.MODAL):
            return term.reads
        everything = frozenset(range(len(self.space.features)))
        features = term.reads
        for part in subterms(term, lambda part: not part.has(Trait.MODAL)):
            read = frozenset[int]().union(*part.levels)
            if isinstance(part, Call) and not self._analysis(part.name).local:
                return everything
            if isinstance(part, Arrow | Call):
                wider = self.closeness(part.closeness).reads(read)
                features |= everything if wider is None else wider
            elif isinstance(part, Whenever):
                features |= self.space.linked(read | part.free)[0]
        return features

    def members_of(self, term: Term) -> Floats | None:
        group = self.group(term.group) if isinstance(term, Member) else None
        return group.sample(None, self).points.codes if isinstance(group, Listed) else None

    def _comparison(self, term: Compare, frame: Frame) -> Mask:
        if frame.group is None or not term.has(Trait.PROBABILITY):
            return super()._comparison(term, frame)
        holds = extremes.compared(term, frame.group, self)
        return super()._comparison(term, frame) if holds is None else np.full(len(frame), holds)

    def modal(self, term: Term, frame: Frame) -> Values:
        match term:
            case Would():
                return self._would(term, frame)
            case Had():
                return self._had(term, frame)
            case Whenever():
                return whenever.truth(term, frame, self)
            case Alone(body):
                return self.values(body, frame.alone())
            case Call(of_group=False):
                return self._analyse_each(term, frame, counted=False)
            case Count(finding):
                findings = self._analyse_each(finding, frame, counted=True) if isinstance(finding, Call) else None
                findings = self.values(finding, frame) if findings is None else findings
                return Rationals.of(found.count() for found in ops.items(findings, FINDING))
            case Noise(name=name):
                raise Declined(f"the noise `{name}` can be named only beside what its own SCM draws")
            case Member(name):
                members = self.group(name).members(None, self).points.codes
                kind = distinct_rows(np.concatenate([members, frame.points.codes]))[1]
                return np.isin(kind[len(members) :], kind[: len(members)])
        assert isinstance(term, Chance | Average | Call)
        if frame.group is not None:
            return ops.take(self.statistic(term, frame.group), np.zeros(len(frame), dtype=np.intp))
        if isinstance(term, Call):
            return self._analyse_each(term, frame, counted=False)
        return statistics.at_each(term, frame, self)

    def statistic(self, term: Chance | Average | Call, group: Population) -> Values:
        known = self.record.statistics
        if (term, group) not in known:
            if isinstance(term, Call):
                nowhere = Frame(statistics.some_member(group, self))
                known[term, group] = _gathered(term, [self._analyse(term, nowhere, group, False)])
            else:
                known[term, group] = statistics.at_group(term, group, self)
        return known[term, group]

    def _would(self, arrow: Would, frame: Frame) -> Mask:
        closeness = self.closeness(arrow.closeness)
        if decided := closeness.truth(arrow, frame, self):
            holds, vacuous = decided
        else:
            found = closeness.decisive(arrow, frame, self)
            holds, vacuous = np.ones((2, len(frame)), dtype=np.bool_)
            vacuous[found.source] = False
            if len(found):
                there = frame.step(found.points, found.source, counted=True)
                holds[found.source[~self.truth(arrow.consequent, there)]] = False
        if vacuous.any():
            self._vacuous(arrow, frame, np.flatnonzero(vacuous))
        return holds

    def _had(self, term: Had, frame: Frame) -> Values:
        found = self.closeness(term.closeness).counterparts(term.antecedent, frame, self)
        reached, first, owner = np.unique(found.source, return_index=True, return_inverse=True)
        there = frame.step(found.points, found.source, counted=True)
        values = self.values(term.consequent, there) if len(found) else np.zeros(0)
        if len(odd := np.flatnonzero(~ops.compare("=", values, ops.take(values, first[owner])))):
            pair = ops.items(ops.take(values, np.array([first[owner[odd[0]]], odd[0]])), term.sort)
            raise InputError(
                f"`{term_text(term, self.declarations.names)}` has no one value at "
                f"{world_text(self.space.world(frame.points.codes[found.source[odd[0]]]))}: "
                f"it is {value_text(pair[0])} at one counterpart, and {value_text(pair[1])} at another",
                hint="take its `mean(…)`, or read it inside `P(…)`",
            )
        has_one = np.isin(np.arange(len(frame)), reached)
        if not has_one.all():
            self._vacuous(Would(term.antecedent, TRUE, term.closeness), frame, np.flatnonzero(~has_one))
        absent = self.values(term.absent, frame.take(np.flatnonzero(~has_one)))
        return ops.interleave(has_one, ops.take(values, first), absent) if len(found) else absent

    def _vacuous(self, arrow: Would, frame: Frame, index: Index) -> None:
        if frame.members is not None:
            self.record.vacuous.append(frame.members[index])
            self.record.unintended |= arrow.consequent not in FALSEHOODS
        # A probability in the consequent is an error without counterparts, so it is read although nothing is there.
        if arrow.consequent.has(Trait.PROBABILITY):
            for part in subterms(arrow.consequent, lambda part: isinstance(part, Old) or part.leaves_point):
                if isinstance(part, Old) and statistics.moves_by(part.body, arrow):
                    self.values(part.body, frame.take(index))

    def _analyse_each(self, call: Call, frame: Frame, counted: bool) -> Values:
        if call.of_group and frame.group is not None:
            return self.values(call, frame)
        if self._analysis(call.name).batched:
            return cast(Values, self._analyse(call, frame.alone(), None, counted))
        results = []
        for origin in frame.alone().each():
            clock.check()
            group = Listed.of(extremes.ALONE, Sample.evenly(origin.points)) if call.of_group else None
            results.append(self._analyse(call, origin, group, counted))
        return _gathered(call, results)

    def _analyse(self, call: Call, origin: Frame, group: Population | None, counted: bool) -> object:
        site = Site(self, origin, group, call.closeness, counted)
        try:
            return self._analysis(call.name).run(site, **dict(call.arguments))
        except Undecided as error:
            if isinstance(error.partial, Finding):
                error.asked = call
            raise


def _gathered(call: Call, results: list[object]) -> Values:
    if call.sort is FINDING:
        findings = np.empty(len(results), dtype=object)
        for index, finding in enumerate(results):
            assert isinstance(finding, Finding)
            findings[index] = finding
        return findings
    if call.sort == BOOL:
        return np.array(results, dtype=np.bool_)
    return ops.concatenate([r if isinstance(r, ops.Numbers) else Rationals.of([r]) for r in results])  # type: ignore[list-item]
