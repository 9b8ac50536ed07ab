"""A term's value over all the models that a closeness leaves open, by cases.

In each case a number is a ratio of polynomials and a formula is true or false. A case is told by its *path*, the
conditions that lead to it. Whatever the evaluator can read without raising `NotFixed` is left to it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from cfcheck.closeness.partial.closeness import Diagram, Network, distribution
from cfcheck.closeness.partial.models import Models
from cfcheck.closeness.partial.polynomials import ZERO, Condition, Polynomial, Ratio
from cfcheck.closeness.partial.region import Region
from cfcheck.closeness.protocol import Closeness, NotFixed
from cfcheck.closeness.scm.population import ending
from cfcheck.evaluate import derived, statistics
from cfcheck.evaluate.judge import Judge
from cfcheck.explain.causal import drawn, probabilities
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.domains import BOOL, NUMBER
from cfcheck.formula.points import Frame
from cfcheck.formula.printer import term_text, world_text
from cfcheck.formula.rewrite import substitute, subterms
from cfcheck.formula.terms import (
    FALSEHOODS,
    TRUE,
    Alone,
    And,
    Arrow,
    Average,
    Call,
    Chance,
    Compare,
    If,
    Math,
    Modal,
    Not,
    Old,
    Or,
    Term,
    Trait,
    Would,
    number,
)
from cfcheck.model.groups import Listed, Population, Sample
from cfcheck.runtime import clock
from cfcheck.runtime.errors import Declined, InputError

Path = tuple[Condition, ...]
_OPEN = object()


def closenesses(terms: Sequence[Term], judge: Judge) -> Iterator[Closeness]:
    names = {name for term in terms for part in subterms(term) if (name := getattr(part, "closeness", None))}
    return map(judge.closeness, names)


def open_closeness(terms: Sequence[Term], judge: Judge) -> Network | Diagram | None:
    """The one that these terms read."""
    found = [own for own in closenesses(terms, judge) if isinstance(own, Network | Diagram)]
    if len(found) > 1:
        raise Declined("this reads two closenesses that each leave the model open")
    return found[0] if found else None


class Cases:
    """The judge is exact, and a frame is one member. With `total`, it is an error if a model gives a term no value."""

    def __init__(self, closeness: Network | Diagram, judge: Judge, total: bool) -> None:
        self.closeness, self._judge, self._total = closeness, judge, total
        # The arrows that had no intervention, by the member at which they were read.
        self.vacuous: dict[bytes, bool] = {}
        self._statistics: dict[tuple[Term, Population], tuple[Polynomial, Polynomial]] = {}
        if isinstance(closeness, Diagram) and closeness.caveat:
            judge.note(closeness.caveat)

    @property
    def models(self) -> Models:
        return self.closeness.models

    def truths(self, term: Term, frame: Frame, path: Path = ()) -> Iterator[tuple[Path, bool]]:
        clock.check()
        if (value := self._plain(term, frame)) is not _OPEN:
            yield path, value is True
            return
        match term:
            case Not(body):
                yield from ((end, not holds) for end, holds in self.truths(body, frame, path))
            case And((first, *rest)) | Or((first, *rest)):
                for end, holds in self.truths(first, frame, path):
                    is_decided = not rest or holds == isinstance(term, Or)
                    yield from [(end, holds)] if is_decided else self.truths(type(term)(tuple(rest)), frame, end)
            case If(condition, then, otherwise):
                for end, holds in self.truths(condition, frame, path):
                    yield from self.truths(then if holds else otherwise, frame, end)
            case Compare("=", left, right) if left.sort == BOOL:
                yield from self.truths(If(left, right, Not(right)), frame, path)
            case Compare(relation, left, right) if left.sort is NUMBER:
                for end, gap in self.numbers(Math("-", (left, right)), frame, path):
                    yield from _compared(gap.above, relation, end)
            case Alone(body):
                yield from self.truths(body, frame.alone(), path)
            case Would() if term.consequent.has(Trait.PROBABILITY):
                yield from self.truths(self._of_the_group(term), frame, path)
            case Would(closeness=self.models.model.name):
                (codes,) = distribution(Sample.evenly(frame.points))
                self._chance_of(codes)
                refuted, is_vacuous = self.models.refutation(term, self._described(codes))
                if is_vacuous:
                    self.vacuous[frame.points.codes.tobytes()] = term.consequent not in FALSEHOODS
                yield from _compared(refuted, "<=", path)
            case Call("cause"):
                undone, by_a_part = drawn.clauses(term, self.models.model)
                sure = (Compare("=", Chance(undone, TRUE), number(1)), Compare("=", Chance(by_a_part, TRUE), number(0)))
                yield from self.truths(And(sure), frame.alone(), path)
            case _:
                raise self._declined(term)

    def numbers(self, term: Term, frame: Frame, path: Path = ()) -> Iterator[tuple[Path, Ratio]]:
        clock.check()
        if (value := self._plain(term, frame)) is not _OPEN:
            if not isinstance(value, Fraction):
                raise self._declined(term)
            yield path, Ratio(Polynomial.number(value))
            return
        match term:
            case If(condition, then, otherwise):
                for end, holds in self.truths(condition, frame, path):
                    yield from self.numbers(then if holds else otherwise, frame, end)
            case Math("negate", (body,)):
                yield from ((end, -ratio) for end, ratio in self.numbers(body, frame, path))
            case Math("abs", (body,)):
                for middle, ratio in self.numbers(body, frame, path):
                    yield from ((end, ratio if up else -ratio) for end, up in _compared(ratio.above, ">=", middle))
            case Math("+" | "-" | "*" | "/" | "min" | "max" as operation, (*others, last)) if others:
                first = others[0] if len(others) == 1 else Math(operation, tuple(others))
                for middle, left in self.numbers(first, frame, path):
                    for end, right in self.numbers(last, frame, middle):
                        yield from self._combined(operation, left, right, end)
            case Chance() | Average("mean"):
                group = frame.group or Listed.of("world", Sample.evenly(frame.points))
                yield from self._divided(*self.statistic(term, group), path, signed=False)
            case Call("posterior", ((_, formula), (_, seen))) if population := self.closeness.population:
                codes, features = frame.points.codes[0].tolist(), self._judge.space.features if seen is None else seen
                given = self._described(codes, [f.index for f in features if not math.isnan(codes[f.index])])
                yield from self.numbers(Chance(formula, given), Frame(frame.points, group=population), path)
            case Call() if chance := probabilities.as_chance(term):
                yield from self.numbers(chance, frame, path)
            case _:
                raise self._declined(term)

    def statistic(self, term: Chance | Average, group: Population) -> tuple[Polynomial, Polynomial]:
        """The total of what is averaged, and the weight of the condition."""
        if (term, group) not in self._statistics:
            value: Term
            if isinstance(term, Chance):
                given, counted, value = term.given, build.conjunction([term.given, term.body]), number(1)
            else:
                given = counted = ending(term.path, "given")
                value = ending(term.path, "body")
            if any(isinstance(part, Alone) and part.has(Trait.ARROW) for t in (counted, value) for part in subterms(t)):
                raise Declined("where the model is open, the arrows in a statistic must be drawn: write `P`, or `had`")
            above = below = ZERO
            for condition, factor in self._strata(group):
                weight = Polynomial.number(factor)
                above += weight * self.models.total(build.conjunction([condition, counted]), value)
                below += weight * self._weight(build.conjunction([condition, given]))
            self._statistics[term, group] = above, below
        return self._statistics[term, group]

    def _plain(self, term: Term, frame: Frame) -> Any:
        if isinstance(self.closeness, Diagram) and isinstance(term, Math | Chance):
            arrows = (part for part in subterms(term) if isinstance(part, Arrow))
            if any(arrow.closeness == self.models.model.name for arrow in arrows):
                return _OPEN
        try:
            return ops.items(self._judge.values(term, frame), term.sort)[0]
        except NotFixed:
            return _OPEN

    def _weight(self, formula: Term) -> Polynomial:
        population = self.closeness.population
        if population is None or formula.has(Trait.MODAL):
            return self.models.total(formula)
        frame = Frame(statistics.some_member(population, self._judge), group=population)
        return Polynomial.number(1 if formula is TRUE else self._plain(Chance(formula, TRUE), frame))

    def _strata(self, group: Population) -> list[tuple[Term, Fraction]]:
        """The group as parts of the models' own population, each with the factor by which it is weighed.

        They read as few features as can be, since each that is read ties one more response to the others.
        """
        base, conditions = derived.unfiltered(group)
        if base is self.closeness.population and not any(condition.has(Trait.MODAL) for condition in conditions):
            return [(build.conjunction(conditions), Fraction(1))]
        group.require_weights()
        sample = group.members(None, self._judge)
        if any(name.startswith("scm:") for name in sample.points.tags):
            raise Declined("where the model is open, write a group of counterparts as an arrow")
        weights = distribution(sample) if sample.weights.total() else {}
        factors = {codes: weight / self._chance_of(codes) for codes, weight in weights.items()}
        kept = list(range(len(self._judge.space.features)))
        if isinstance(self.closeness, Diagram):
            factors = dict.fromkeys(self.closeness.chances, Fraction(0)) | factors
            for index in reversed(self.models.model.equations):
                fewer = [other for other in kept if other != index]
                cut = {(tuple(codes[other] for other in fewer), factor) for codes, factor in factors.items()}
                kept = fewer if len(cut) == len(dict(cut)) else kept
        return list({self._described(codes, kept): factor for codes, factor in factors.items() if factor}.items())

    def _chance_of(self, codes: tuple[float, ...]) -> Fraction:
        if isinstance(self.closeness, Diagram):
            chance = self.closeness.chances.get(codes)
        else:
            chance = self._weight(self._described(codes)).constant
        if not chance:
            world = world_text(self._judge.space.world(np.array(codes)))
            raise InputError(f"{world} cannot occur under `{self.models.model.name}`: its chance is 0")
        return chance

    def _described(self, codes: Sequence[float], kept: Sequence[int] | None = None) -> Term:
        features = self._judge.space.features
        return build.conjunction(build.has_code(f, codes[f.index]) for f in features if kept is None or f.index in kept)

    def _of_the_group(self, arrow: Would) -> Term:
        """The consequent of `ψ □→ P(φ) > 0.5`, which the resolver has made one about the group before the arrow."""
        parts = list(subterms(arrow.consequent, lambda part: isinstance(part, Old)))
        moved = any(isinstance(part, Old) and statistics.moves_by(part.body, arrow) for part in parts)
        if arrow.consequent.reads or any(isinstance(part, Modal) for part in parts) or not moved:
            raise self._declined(arrow)
        return substitute(arrow.consequent, {}, old=lambda body: body)

    def _combined(self, operation: str, left: Ratio, right: Ratio, path: Path) -> Iterator[tuple[Path, Ratio]]:
        match operation:
            case "+" | "-":
                yield path, left.plus(right if operation == "+" else -right)
            case "*":
                if left.above.districts & right.above.districts:
                    left, right = (Ratio(self._settled(side.above), side.below) for side in (left, right))
                yield path, left.times(right)
            case "/" if left.below == right.below:
                yield from self._divided(left.above, right.above, path)
            case "/":
                yield from self._divided(left.above * right.below, right.above * left.below, path)
            case _:
                for end, is_greater in _compared(left.minus(right).above, ">=", path):
                    yield end, left if is_greater == (operation == "max") else right

    def _divided(
        self, above: Polynomial, below: Polynomial, path: Path, signed: bool = True
    ) -> Iterator[tuple[Path, Ratio]]:
        if constant := (below := self._settled(below)).constant:
            yield path, Ratio(above * Polynomial.number(1 / constant))
            return
        if self._total and Region(self.models, [*path, Condition(below, "=")]).some() is not None:
            problem = "divides by zero" if signed else "is conditioned on something of weight 0"
            raise InputError(f"this {problem}{'' if below == ZERO else ' in some of the models'}")
        if below != ZERO:
            yield (*path, Condition(below, ">")), Ratio(above, below)
        if below != ZERO and signed:
            yield (*path, Condition(-below, ">")), Ratio(-above, -below)

    def _settled(self, polynomial: Polynomial) -> Polynomial:
        """A number, if the polynomial is the same in every model."""
        if polynomial.constant is None and (ends := Region(self.models, (), polynomial).greatest()):
            (_, low), (_, high) = ends
            return Polynomial.number(Fraction(high)) if -low == high else polynomial
        return polynomial

    def _declined(self, term: Term) -> Declined:
        text = term_text(term, self._judge.declarations.names)
        return Declined(f"`{text}` cannot be taken over all the models that `{self.models.model.name}` leaves open")


def _compared(gap: Polynomial, relation: str, path: Path) -> Iterator[tuple[Path, bool]]:
    """The cases of `gap RELATION 0`."""
    cases = {
        "=": [(Condition(gap, ">"), False), (Condition(-gap, ">"), False), (Condition(gap, "="), True)],
        "<=": [(Condition(gap, ">"), False), (Condition(-gap, ">="), True)],
        ">=": [(Condition(-gap, ">"), False), (Condition(gap, ">="), True)],
        "<": [(Condition(gap, ">="), False), (Condition(-gap, ">"), True)],
        ">": [(Condition(-gap, ">="), False), (Condition(gap, ">"), True)],
    }
    for condition, holds in cases[relation]:
        if (constant := condition.left.constant) is None:
            yield (*path, condition), holds
        elif condition.allows(constant):
            yield path, holds
