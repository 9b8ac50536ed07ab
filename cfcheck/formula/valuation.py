"""The value of a term at many points, in plain exact arithmetic. Every witness is replayed here."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Collection, Hashable, Sequence
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np

from cfcheck.formula import operators, wholes
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats, Mask, same
from cfcheck.formula.domains import decimal, encode
from cfcheck.formula.estimates import Estimates, TooClose
from cfcheck.formula.points import Frame
from cfcheck.formula.rationals import Rationals, nearest_float
from cfcheck.formula.terms import (
    And,
    Changes,
    Column,
    Compare,
    Const,
    If,
    Keep,
    Math,
    Not,
    Old,
    Or,
    Predict,
    Rule,
    Score,
    Term,
    Trait,
    Var,
)
from cfcheck.formula.values import Values
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import InputError, Undecided

Made = TypeVar("Made")
# Terms with these traits are read only at the points that their guards let through.
_GUARDED = Trait.PARTIAL | Trait.TRAINED
_ARRAYS: operators.Arithmetic[Values] = ops


class Valuation:
    """Reads terms that are not modal. The evaluator extends it, and lower layers know it by this type."""

    # Whether probabilities must be `Rationals`, because estimates were too close to call.
    exact = False
    # The columns, other than features, that the spec or a query reads at other worlds than its members, so far.
    columns: Collection[Column] = ()

    @cached_property
    def prepared(self) -> dict[Hashable, Any]:
        """What lower layers have compiled for this judge, and keep for as long as it lives."""
        return {}

    def remembered(self, kind: Hashable, key: Hashable, make: Callable[[], Made]) -> Made:
        """What `make` gave for this key before. Of each kind, the least recently used is forgotten first."""
        kept: dict[Hashable, Made] = self.prepared.setdefault(kind, {})
        kept[key] = made = kept.pop(key) if key in kept else make()
        if len(kept) > tuning.REMEMBERED:
            del kept[next(iter(kept))]
        return made

    def truth(self, term: Term, frame: Frame) -> Mask:
        values = self.values(term, frame)
        assert isinstance(values, np.ndarray)
        return values if values.dtype.kind == "b" else values == 1.0

    def values(self, term: Term, frame: Frame) -> Values:
        if type(term) is Var:
            return frame.points.codes[:, term.index]
        values = frame.recall(term)
        if values is None:
            clock.check()
            try:
                values = frame.known[term] = self._compute(term, frame)
            except Undecided as error:
                error.partial = error.partial if error.asked is term else None
                raise
        return values

    def matrix(self, terms: Sequence[Term], frame: Frame) -> Floats:
        """A column of codes per term."""
        worlds, columns = frame.points.codes, [term.index for term in terms if isinstance(term, Var)]
        # Worlds that are laid out by feature stay so.
        by_feature = worlds.flags.f_contiguous and not worlds.flags.c_contiguous
        if len(columns) == len(terms):
            return worlds[:, columns] if by_feature else worlds.take(columns, axis=1)
        matrix = wholes.codes_of(terms, worlds, lambda term: ops.codes(self.values(term, frame))).T
        return matrix if by_feature else np.ascontiguousarray(matrix)

    def unfold(self, term: Term) -> Term:
        """A term that agrees with this one at every possible world, with as few modal parts as can be had cheaply."""
        return term

    def depends_on(self, term: Term) -> frozenset[int]:
        """The features that the term's value can depend on, with those that its closenesses read."""
        return term.reads

    def members_of(self, term: Term) -> Floats | None:
        """The rows of the listed group, if the term is membership of one."""
        return None

    def note(self, message: str) -> None:
        """Record an assumption or a remark for the verdict."""

    def tally(self, message: str, count: int) -> None:
        """A note in which `{}` becomes the sum of the query's counts. A sum of 0 leaves it out."""

    def modal(self, term: Term, frame: Frame) -> Values:
        raise TypeError(f"{type(term).__name__} needs the evaluator")

    def _compute(self, term: Term, frame: Frame) -> Values:
        match term:
            case And():
                return self._joined(term.terms, frame, np.logical_and)
            case Or():
                return self._joined(term.terms, frame, np.logical_or)
            case Not():
                return ~self.truth(term.body, frame)
            case Const():
                return _constant(term, len(frame))
            case Compare():
                return self._comparison(term, frame)
            case Predict(_, model, inputs):
                return model.predict(self.matrix(inputs, frame))
            case Score(prediction, label):
                return prediction.model.scores(self.matrix(prediction.inputs, frame))[:, label]
            case Old(body):
                return self._old(body, frame)
            case Keep(kept):
                return np.asarray(_unchanged(kept, frame).all(axis=1))
            case Changes(features):
                return np.asarray((~_unchanged(features, frame)).sum(axis=1, dtype=np.float64))
            case If():
                return self._choice(term, frame)
            case Math(operation, terms):
                return operators.apply(operation, [self.values(operand, frame) for operand in terms], _ARRAYS)
            case Rule(_, body):
                return self.values(body, frame)
            case Column():
                return _cells(term, frame)
        return self.modal(term, frame)

    def estimate(self, term: Term, frame: Frame) -> Estimates | None:
        """Arithmetic on a model's outputs, which is slow in fractions, in floats. None for any other term, and at a
        single point, so that a replay never rests on it."""
        if not (isinstance(term, Math) and term.has(Trait.TRAINED) and len(frame) > 1):
            return None

        @cache
        def visit(part: Term) -> Values:
            if isinstance(part, Math) and frame.recall(part) is None:
                return operators.apply(part.operation, [visit(operand) for operand in part.terms], _ARRAYS)
            return Estimates.of(self.values(part, frame))

        with contextlib.suppress(TooClose), np.errstate(all="ignore"):
            found = Estimates.of(visit(term))
            return found if np.isfinite(found.value + found.error).all() else None
        return None

    def _comparison(self, term: Compare, frame: Frame) -> Mask:
        is_slow = term.traits & Trait.TRAINED and Math in (type(term.left), type(term.right))
        if not is_slow or (gap := self.estimate(Math("-", term.children), frame)) is None:
            return self._exactly(term, frame)
        holds: Mask = ops.RELATIONS[term.relation](gap.value, 0)
        if len(close := np.flatnonzero(np.abs(gap.value) <= gap.error)):
            holds[close] = self._exactly(term, frame.take(close))
        return holds

    def _exactly(self, term: Compare, frame: Frame) -> Mask:
        return ops.compare(term.relation, self.values(term.left, frame), self.values(term.right, frame))

    def _joined(self, terms: tuple[Term, ...], frame: Frame, join: np.ufunc) -> Mask:
        """Each term guards the later ones, which need only be read where the answer is still open."""
        holds = self.truth(terms[0], frame) if terms else np.full(len(frame), join.identity)
        for term in terms[1:]:
            if not term.traits & _GUARDED or len(index := np.flatnonzero(holds == join.identity)) == len(frame):
                holds = join(holds, self.truth(term, frame))
            elif len(index):
                holds = holds.copy()
                holds[index] = self.truth(term, frame.take(index))
        return holds

    def _choice(self, term: If, frame: Frame) -> Values:
        mask = self.truth(term.condition, frame)
        if mask.all() or not mask.any():
            return self.values(term.then if mask.all() else term.otherwise, frame)
        if not (term.then.traits | term.otherwise.traits) & _GUARDED:
            return ops.choose(mask, self.values(term.then, frame), self.values(term.otherwise, frame))
        inside, outside = frame.take(np.flatnonzero(mask)), frame.take(np.flatnonzero(~mask))
        return ops.interleave(mask, self.values(term.then, inside), self.values(term.otherwise, outside))

    def _old(self, body: Term, frame: Frame) -> Values:
        parent, source = frame.parent, frame.source
        assert parent is not None and source is not None
        if body.traits & _GUARDED and parent.recall(body) is None:
            used, place = np.unique(source, return_inverse=True)
            if len(used) < len(parent):
                return ops.take(self.values(body, parent.take(used)), place)
        return ops.take(self.values(body, parent), source)


def _constant(term: Const, size: int) -> Values:
    value = term.value
    if isinstance(value, bool):
        return np.full(size, value)
    if isinstance(value, Fraction):
        code = nearest_float(value)
        return np.full(size, code) if math.isfinite(code) and decimal(code) == value else Rationals.full(size, value)
    return np.full(size, encode(value, term.of))


def _unchanged(features: tuple[Var, ...], frame: Frame) -> Mask:
    assert frame.parent is not None and frame.source is not None
    columns = [feature.index for feature in features]
    before = frame.parent.points.codes.take(frame.source, axis=0)
    return same(frame.points.codes, before).take(columns, axis=1)


def _cells(column: Column, frame: Frame) -> Floats:
    codes = np.empty(len(frame))
    found = np.zeros(len(frame), dtype=np.bool_)
    for tag, cells in column.cells.by_tag.items():
        rows = frame.points.tag(tag)
        codes[rows >= 0] = cells[rows[rows >= 0]]
        found |= rows >= 0
    if not found.all():
        raise InputError(
            f"`{column.name}` is not a feature, so only a row of its table has a value for it",
            hint=f"ask at the data, and write `old({column.name})` after an arrow",
        )
    return codes
