"""Why a formula has its value at one member: the subformula to blame, and the counterparts that show it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cfcheck.evaluate import whenever
from cfcheck.evaluate.judge import Judge
from cfcheck.formula import values as ops
from cfcheck.formula.domains import BOOL
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.printer import changes_text, term_text, value_text
from cfcheck.formula.quantified import Quantified
from cfcheck.formula.terms import And, Compare, Const, If, Not, Or, Term, Trait, Whenever, Would
from cfcheck.model.space import World

_SHOWN = 10


@dataclass(frozen=True)
class TraceLine:
    """One line of a witness's `steps`. `depth` counts the arrows passed, and `worlds` are an arrow's counterparts."""

    depth: int
    text: str
    worlds: tuple[World, ...] = ()


def blame(formula: Term, frame: Frame, judge: Judge) -> tuple[str, tuple[TraceLine, ...]]:
    """The failing subformula of a false formula, and the trace of how it came to be false."""
    account = _Tracer(judge)
    failed = account.culprit(formula, frame, False)
    return account.text(failed), (*account.instances(0), *account.steps(failed, frame, 0))


class _Tracer:
    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self._bindings: list[str] = []

    def instances(self, depth: int) -> list[TraceLine]:
        """The instances of quantifiers that the last culprit was found in."""
        bindings, self._bindings = self._bindings, []
        return [TraceLine(depth, f"for {' and '.join(bindings)}")] if bindings else []

    def text(self, term: Term) -> str:
        return term_text(term, self.judge.declarations.names)

    def holds(self, term: Term, frame: Frame) -> bool:
        return bool(self.judge.truth(term, frame)[0])

    def culprit(self, term: Term, frame: Frame, value: bool) -> Term:
        """The smallest part that accounts for the term's value, negated so that it is false."""
        name = self.judge.declarations.names.get(term)
        if name is None or isinstance(name, Quantified) or term.has(Trait.MODAL):
            match term:
                case Not(Would(_, Not()) | Compare("=")) if not value:
                    return term
                case Not(body):
                    return self.culprit(body, frame, not value)
                case Or((Not(), consequence)) if not value:
                    return self.culprit(consequence, frame, False)
                case And(terms) | Or(terms) if isinstance(term, Or) == value:
                    index = next(i for i, part in enumerate(terms) if self.holds(part, frame) == value)
                    self._bindings += [name.bindings[index]] if isinstance(name, Quantified) else []
                    return self.culprit(terms[index], frame, value)
                case If(condition, then, otherwise):
                    return self.culprit(then if self.holds(condition, frame) else otherwise, frame, value)
        return Not(term) if value else term

    def steps(self, term: Term, frame: Frame, depth: int) -> Iterator[TraceLine]:
        """What the arrows and the compared terms that were read inside this term came to."""
        match term:
            case Would() | Whenever():
                yield from self._arrow(term, frame, depth)
            case Compare(_, left, right) if left.sort == BOOL and term.has(Trait.MODAL):
                for side in (left, right):
                    yield TraceLine(depth, f"`{self.text(side)}` is {value_text(self.holds(side, frame))}")
                    yield from self.steps(side, frame, depth) if side.has(Trait.MODAL) else ()
            case Compare(_, left, right):
                for side in (left, right):
                    if not isinstance(side, Const):
                        (value,) = ops.items(self.judge.values(side, frame), side.sort)
                        yield TraceLine(depth, f"`{self.text(side)}` is {value_text(value)}")
            case Not(body):
                yield from self.steps(body, frame, depth)
            case And(terms) | Or(terms) if term.has(Trait.MODAL):
                for part in terms:
                    if part.has(Trait.MODAL):
                        yield from self.steps(part, frame, depth)
                    if self.holds(part, frame) == isinstance(term, Or):
                        break

    def _arrow(self, arrow: Would | Whenever, frame: Frame, depth: int) -> Iterator[TraceLine]:
        judge, antecedent = self.judge, self.text(arrow.antecedent)
        if isinstance(arrow, Whenever):
            source, rows = whenever.exceptions(arrow, frame, judge, shown=True)
            points, lead = Points(rows), f"at a world where `{antecedent}`"
        else:
            found = judge.closeness(arrow.closeness).decisive(arrow, frame, judge)
            source, points, lead = found.source, found.points, f"at the counterpart for `{antecedent}`"
        if not len(points):
            yield from [TraceLine(depth, f"`{antecedent}` has no counterpart")] if isinstance(arrow, Would) else []
            return
        there = frame.step(points, source)
        failing = np.flatnonzero(~judge.truth(arrow.consequent, there))
        shown = (failing if len(failing) else np.arange(len(points)))[:_SHOWN]
        worlds = tuple(judge.space.world(row) for row in points.codes[shown])
        lead = lead.replace("the counterpart", "a counterpart") if len(points) > 1 else lead
        yield TraceLine(depth, f"{lead}, {changes_text(judge.space.world(frame.points.codes[0]), worlds[0])}", worlds)
        first = there.take(shown[:1])
        failed = self.culprit(arrow.consequent, first, not len(failing))
        if not isinstance(arrow.consequent, Const | Not) or not isinstance(failed, Const):
            verdict = (
                f"`{self.text(failed.body)}` is true" if isinstance(failed, Not) else f"`{self.text(failed)}` is false"
            )
            yield TraceLine(depth + 1, f"and there {verdict}")
        yield from self.instances(depth + 1)
        if failed not in self.judge.declarations.names or failed.has(Trait.MODAL):
            yield from self.steps(failed, first, depth + 1) if not isinstance(failed, Const) else ()
