"""The values of a circuit's terms, from columns of values for their variables."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats, Index, distinct_rows
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rationals import Rationals, nearest_float
from cfcheck.formula.rewrite import subterms, total_division
from cfcheck.formula.terms import Const, If, Math, Predict, Score, Term, Var
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import Values
from cfcheck.runtime import rounding


class _Reader(Valuation):
    """Takes variables from a frame's known values, so that no matrix as wide as the circuit is built."""

    def __init__(self, lenient: bool) -> None:
        self._lenient = lenient

    def values(self, term: Term, frame: Frame) -> Values:
        known = frame.recall(term)
        if known is None:
            known = frame.known[term] = self._compute(term, frame)
        return known

    def matrix(self, terms: object, frame: Frame) -> Floats:
        assert isinstance(terms, tuple)
        return np.column_stack([ops.codes(self.values(term, frame)) for term in terms])

    def _compute(self, term: Term, frame: Frame) -> Values:
        match term:
            case Math("round", (body,)) if len(frame) > 256:
                return self._rounded(term, body, frame)
            case (Predict() as use) | Score(use) if self._lenient and (encoder := getattr(use.model, "encoder", None)):
                taken = encoder.takes(self.matrix(use.inputs, frame))
                answers = super()._compute(term, frame.take(np.flatnonzero(taken))) if taken.any() else np.zeros(0)
                return ops.interleave(taken, answers, np.full(len(frame) - len(answers), np.nan))
        return super()._compute(total_division(term), frame)

    def _rounded(self, term: Term, body: Term, frame: Frame) -> Values:
        """Rounds in floats, and exactly only near a half. Fitted coefficients have hundreds of digits."""
        with np.errstate(all="ignore"):
            value, size = (np.broadcast_to(part, len(frame)) for part in self._roughly(body, frame))
            whole = np.floor(value + 0.5)
            close = np.flatnonzero(~(0.5 - np.abs(value - whole) > (size + 1) * rounding.SUM))
        if not len(close):
            return whole
        settled = np.zeros(len(frame), dtype=np.bool_)
        settled[close] = True
        return ops.interleave(settled, super()._compute(term, frame.take(close)), whole[~settled])

    def _roughly(self, term: Term, frame: Frame) -> tuple[Floats, Floats]:
        """The value in floats, and a size to which its rounding error is proportional."""
        match term if frame.recall(term) is None else None:
            case Const(value) if not isinstance(value, str):
                code = np.array(math.nan if value is None else nearest_float(value))
                return code, np.abs(code)
            case Math("+" | "-" | "*" as operation, (first, *others)):
                total, size = self._roughly(first, frame)
                for other, more in (self._roughly(t, frame) for t in others):
                    total = ops.OPERATIONS[operation](total, other)
                    size = size * more if operation == "*" else size + more
                return total, size
            case If(condition, then, otherwise):
                mask = self.truth(condition, frame)
                (a, a_size), (b, b_size) = self._roughly(then, frame), self._roughly(otherwise, frame)
                return np.where(mask, a, b), np.where(mask, a_size, b_size)
        codes = ops.codes(self.values(term, frame))
        return codes, np.abs(codes)


def read(term: Term, columns: Mapping[Term, Values], size: int, lenient: bool = False) -> Values:
    """The term's values, where `columns` holds those of its variables or of larger parts.

    If `lenient`, a model gives `missing` for an input that its library rejects.
    """
    frame = Frame(Points(np.empty((size, 0))))
    frame.known.update(columns)
    return _Reader(lenient).values(term, frame)


def variables(term: Term) -> list[Var]:
    return [part for part in subterms(term) if isinstance(part, Var)]


def distinct(values: Values) -> tuple[Values, Index]:
    """Each value once, and the position among them of every entry."""
    if isinstance(values, np.ndarray):
        if values.dtype == np.bool_:
            if values.all() or not values.any():
                return values[:1], np.zeros(len(values), dtype=np.intp)
            return np.array([False, True]), values.astype(np.intp)
        if len(values) > 256 and ((ones := values == 1) | (values == 0)).all():
            return distinct(ones)
        return np.unique(values, return_inverse=True)
    assert isinstance(values, Rationals)
    common = np.maximum(np.gcd(values.num, values.den), 1)
    first, kind = distinct_rows(np.column_stack([values.num // common, values.den // common]))
    return values.take(first), kind
