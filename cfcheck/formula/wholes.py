"""A model's engineered inputs in floats, where that is exact: far quicker than fractions, and the same to the bit.

Floats add and multiply whole numbers of moderate size exactly, and round one last division correctly.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce

import numpy as np

from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Array, Floats
from cfcheck.formula.domains import encode
from cfcheck.formula.terms import And, Compare, Const, If, Math, Not, Or, Term, Var

# Up to `_OPERANDS` numbers of this size add up exactly.
_LARGEST, _OPERANDS = 2.0**43, 2**9
_FOLDS = {"+": np.add, "-": np.subtract, "*": np.multiply, "min": np.minimum, "max": np.maximum}
_MAPS = {"negate": np.negative, "abs": np.abs, "rank": np.positive}


def codes_of(terms: Sequence[Term], worlds: Floats, exactly: Callable[[Term], Floats]) -> Floats:
    """A row of codes per term. `exactly` is asked for those that floats cannot be trusted with."""
    reader, codes = _Reader(worlds), np.empty((len(terms), len(worlds)))
    with np.errstate(all="ignore"):
        for position, term in enumerate(terms):
            try:
                codes[position] = reader.last(term)
            except _NotExact:
                codes[position] = math.inf
    # A division by zero is marked the same way, so that the fractions raise its error.
    for position in np.flatnonzero(np.isinf(codes).any(axis=1)).tolist():
        codes[position] = exactly(terms[position])
    return codes


class _NotExact(Exception):
    pass


class _Reader:
    def __init__(self, worlds: Floats) -> None:
        self._columns = worlds.T
        self._known: dict[Term, tuple[Array, float]] = {}

    def last(self, term: Term) -> Array:
        """The nearest codes of a term that goes into nothing else."""
        match term:
            case Var(index):
                return self._columns[index]  # type: ignore[no-any-return]
            case Math("/", (top, bottom)):
                dividend, divisor = self._whole(top)[0], self._whole(bottom)[0]
                return np.where(divisor == 0, math.inf, dividend / divisor + 0.0)
            case If(condition, then, otherwise) if term.depth < 16:
                return np.where(self._whole(condition)[0] == 1, self.last(then), self.last(otherwise))
        return self._whole(term)[0] + 0.0

    def _whole(self, term: Term) -> tuple[Array, float]:
        """The term's values, which are whole or missing, and a bound on their size."""
        if term not in self._known:
            values, size = self._compute(term)
            if size > _LARGEST:
                raise _NotExact
            self._known[term] = values, size
        return self._known[term]

    def _compute(self, term: Term) -> tuple[Array, float]:
        match term:
            case Var(index):
                column = np.ascontiguousarray(self._columns[index])
                if (np.floor(column) < column).any():
                    raise _NotExact
                return column, float(np.fmax.reduce(np.abs(column), initial=0))
            case Const(value, sort) if not isinstance(value, Fraction) or (
                value.denominator == 1 and abs(value) < _LARGEST
            ):
                code = encode(value, sort)
                return np.array(code), 0 if value is None else abs(code)
            case Math() | Compare() | If() | And() | Or() | Not() if 0 < len(term.children) <= _OPERANDS:
                parts, sizes = zip(*map(self._whole, term.children), strict=True)
            case _:
                raise _NotExact
        match term:
            case Math(operation) if operation in _FOLDS:
                size = math.prod(max(size, 1) for size in sizes) if operation == "*" else sum(sizes)
                return reduce(_FOLDS[operation], parts), size
            case Math(operation) if operation in _MAPS:
                return _MAPS[operation](parts[0]), sizes[0]
            case Compare(relation):
                return ops.compare(relation, *map(np.asarray, parts)) + 0.0, 1
            case If():
                return np.where(parts[0] == 1, parts[1], parts[2]), max(sizes)
            case Not():
                return (parts[0] != 1) + 0.0, 1
            case And() | Or():
                join = np.logical_and if isinstance(term, And) else np.logical_or
                return reduce(join, (part == 1 for part in parts)) + 0.0, 1
        raise _NotExact
