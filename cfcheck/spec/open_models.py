"""`check`, `refute` and `show` where a network or a diagram leaves the model open.

A claim passes only if it holds in every model, and a value is shown only if they all agree on it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from cfcheck.closeness.partial.models import Models
from cfcheck.closeness.partial.polynomials import Cell
from cfcheck.closeness.partial.region import Model, Region, value_in
from cfcheck.closeness.protocol import NotFixed
from cfcheck.evaluate import statistics
from cfcheck.evaluate.blame import TraceLine
from cfcheck.evaluate.judge import Record
from cfcheck.explain.causal.bounds import range_at
from cfcheck.explain.causal.cases import Cases, Path, open_closeness
from cfcheck.explain.regions import value_test
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import distinct_rows
from cfcheck.formula.domains import BOOL, NUMBER, decode
from cfcheck.formula.points import Frame
from cfcheck.formula.printer import term_text, value_text, world_text
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import Modal, Term, Trait, Var
from cfcheck.model.groups import Listed, Population, varies_by_member
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import Declined, InputError, TooLarge
from cfcheck.spec import answers, rows
from cfcheck.spec.context import Context
from cfcheck.spec.verdict import Outcome, Rows, Witness

_TYPES_SHOWN = 12


def answer(verb: str, terms: Sequence[Term], group: Population, each: bool, context: Context) -> Outcome | None:
    """None if it is not the terms that are open, but the group."""
    if (closeness := open_closeness(terms, context.judge)) is None:
        return None
    context.judge.record, context.judge.exact = Record(), True
    question = _Question(Cases(closeness, context.judge, total=True), terms, group, each, context)
    return question.show() if verb == "show" else question.check(verb == "check")


class _Question:
    def __init__(self, cases: Cases, terms: Sequence[Term], group: Population, each: bool, context: Context) -> None:
        self._cases, self._terms, self._group, self._each, self._context = cases, terms, group, each, context
        self._name = f"`{cases.models.model.name}`"
        self._members = len(group.sample(None, context.judge)) if isinstance(group, Listed) else None
        self._of_group = not each and all(map(statistics.is_of_group, terms))

    def check(self, claimed: bool) -> Outcome:
        (formula,) = self._terms
        frames = self._frames(formula)
        try:
            found = self._model(formula, frames, not claimed)
        except Declined:
            # Without a model to show, the claim still fails if it holds in none.
            if self._model(formula, frames, claimed) is not None:
                raise
            return self._outcome(not claimed, self._scope("every"))
        if found is None:
            return self._outcome(claimed, self._scope("every"))
        model, frame = found
        lines = [*self._figures(formula, frame, model), *described(model, self._cases.models)]
        steps = tuple(TraceLine(depth, text) for depth, text in lines)
        if self._of_group or not claimed:
            return self._outcome(not claimed, self._scope("some"), Witness(steps=steps))
        (row,), (name,) = rows.naming(frame.points, self._context)
        world = self._context.space.world(frame.points.codes[0])
        witness = Witness(world, member=name or "", row=row, steps=steps)
        return self._outcome(False, f"in some model of {self._name}", witness)

    def show(self) -> Outcome:
        if not self._each:
            values = tuple(self._value(term, self._frames(term)) for term in self._terms)
            return self._outcome(values if len(values) > 1 else values[0], self._scope("every"))
        points = self._group.sample(None, self._context.judge).points
        numbers, names = rows.naming(points, self._context)
        members = (name or world_text(self._context.space.world(points.codes[i])) for i, name in enumerate(names))
        table = tuple(tuple(self._value(term, [frame]) for term in self._terms) for frame in Frame(points).each())
        return self._outcome(Rows(tuple(numbers), tuple(members), table), self._scope("every"))

    def _frames(self, term: Term) -> list[Frame]:
        """One for each member that can make a difference."""
        judge, group = self._context.judge, self._group
        member = statistics.some_member(group, judge)
        if self._each or not statistics.is_of_group(term):
            member = group.members(judge.depends_on(term), judge).points
            if any(name.startswith("scm:") for name in member.tags):
                raise Declined("where the model is open, write a group of counterparts as an arrow")
            member = member.take(np.sort(distinct_rows(member.codes)[0])) if not term.has(Trait.ROW) else member
        return list(Frame(member, group=None if self._each else group).each())

    def _model(self, formula: Term, frames: list[Frame], truth: bool) -> tuple[Model, Frame] | None:
        """A model in which the formula is true at all the members, or false at the one that comes with it."""
        doubt = None
        for path, frame in self._paths(formula, frames, truth):
            try:
                if (model := Region(self._cases.models, path).some()) is not None:
                    return model, frame
            except Declined as error:
                doubt = error
        if doubt:
            raise doubt
        return None

    def _paths(self, formula: Term, frames: list[Frame], truth: bool) -> Iterator[tuple[Path, Frame]]:
        paths: list[Path] = [()]
        for frame in frames:
            if truth:
                paths = [end for path in paths for end, holds in self._cases.truths(formula, frame, path) if holds]
                if len(paths) > tuning.RESPONSE_CASES:
                    raise TooLarge(f"this can be true in more than {tuning.RESPONSE_CASES:,} ways")
            else:
                yield from ((path, frame) for path, holds in self._cases.truths(formula, frame) if not holds)
        yield from ((path, frames[0]) for path in paths if truth)

    def _value(self, term: Term, frames: list[Frame]) -> Any:
        judge, text = self._context.judge, term_text(term, self._context.names)
        if term.sort == BOOL:
            for truth in (True, False):
                if self._model(term, frames, not truth) is None:
                    return truth
            raise NotFixed(
                f"the models of {self._name} do not fix this: `{text}` is true in some and false in others",
                hint="`check` it to see one in which it is false",
            )
        if len(frames) > 1:
            raise varies_by_member(text)
        if term.sort is not NUMBER:
            return ops.items(judge.values(term, frames[0]), term.sort)[0]
        if (found := range_at(term, frames[0], judge, total=True)).low == found.high:
            return found.low
        if not found.sharp:
            raise Declined(f"it is not known whether the models of {self._name} fix `{text}`: it is {found}")
        raise NotFixed(f"the models of {self._name} do not fix this: it is {found}", hint=f"write `bounds({text})`")

    def _figures(self, formula: Term, frame: Frame, model: Model) -> Iterator[tuple[int, str]]:
        """The values in the model of the formula's probabilities."""
        cases = Cases(self._cases.closeness, self._context.judge, total=False)
        for part in subterms(formula, lambda part: isinstance(part, Modal)):
            if statistics.is_statistic(part) and part.sort is NUMBER:
                with suppress(InputError, Declined):
                    for _, ratio in cases.numbers(part, frame):
                        above, below = (value_in(model, cases.models.settled(side)) for side in ratio)
                        if above is not None and below:
                            yield 0, f"there `{term_text(part, self._context.names)}` is {value_text(above / below)}"

    def _scope(self, which: str) -> str:
        group, covered = self._group, self._group.description
        if isinstance(group, Listed):
            covered = answers.listed_coverage(group, self._members, 0, self._context)
        return f"in {which} model of {self._name}, at {covered}"

    def _outcome(self, value: Any, scope: str, witness: Witness | None = None) -> Outcome:
        vacuous, notes = self._cases.vacuous, self._context.judge.record.remarks()
        return Outcome(value, scope, witness, len(vacuous), any(vacuous.values()), notes, self._members)


def described(model: Model, models: Models) -> Iterator[tuple[int, str]]:
    """The response types of each district, the likeliest first, as far as the question reads them."""
    features = models.model.space.features

    def setting(feature: Var, code: float) -> str:
        return value_test(feature.name, decode(code, feature.sort))

    def response(cell: Cell, code: float) -> str:
        causes = " and ".join(map(setting, models.parents[features[cell.feature]], cell.parents))
        return f"{causes}{' □→ ' * bool(causes)}{setting(features[cell.feature], code)}"

    for place, types in model.items():
        names = " and ".join(f"`{features[index].name}`" for index in models.districts[place].values)
        yield 0, f"in that model, the responses of {names} have these chances:"
        for codes, chance in sorted(types, key=lambda pair: -pair[1])[:_TYPES_SHOWN]:
            cells = sorted(codes, key=lambda cell: (models.model.rank[cell.feature], cell.parents))
            yield 1, f"{value_text(chance)}: {', '.join(response(cell, codes[cell]) for cell in cells)}"
        if len(types) > _TYPES_SHOWN:
            yield 1, f"and {len(types) - _TYPES_SHOWN:,} rarer types"
