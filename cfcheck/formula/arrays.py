"""Names for the array types, and the few index operations that several layers share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]


def same(left: Array, right: Array) -> Mask:
    """Equality under which NaN, the code of `missing`, equals itself."""
    equal: Mask = (left == right) | ((left != left) & (right != right))
    return equal


def distinct_rows(matrix: Array) -> tuple[Index, Index]:
    """The first row of each kind, in lexicographic order, and each row's kind."""
    kind = np.zeros(len(matrix), dtype=np.intp)
    kinds = 1
    for column in matrix.T:
        values, codes = np.unique(column, return_inverse=True)
        if kinds * len(values) >= 2**62:
            seen, kind = np.unique(kind, return_inverse=True)
            kinds = len(seen)
        kind, kinds = kind * len(values) + codes, kinds * len(values)
    _, first, kind = np.unique(kind, return_index=True, return_inverse=True)
    return first, kind


def reached(start: Iterable[int], neighbours: Callable[[int], Iterable[int]]) -> set[int]:
    """These nodes of a graph, and all that they lead to."""
    found = set(start)
    pending = list(found)
    while pending:
        for other in neighbours(pending.pop()):
            if other not in found:
                found.add(other)
                pending.append(other)
    return found


def runs(starts: Index, lengths: Index) -> tuple[Index, Index]:
    """Every position of the ranges `starts[i] : starts[i] + lengths[i]`, as (i, position)."""
    owner = np.repeat(np.arange(len(starts)), lengths)
    return owner, np.arange(len(owner)) + (starts - np.cumsum(lengths) + lengths)[owner]


def mask(indices: Iterable[int]) -> int:
    """A set of features or of worlds as the bits of one number."""
    return sum(1 << index for index in set(indices))


def singletons(bits: int) -> Iterator[int]:
    while bits:
        yield (lowest := bits & -bits)
        bits ^= lowest


def members(bits: int) -> list[int]:
    return [bit.bit_length() - 1 for bit in singletons(bits)]
