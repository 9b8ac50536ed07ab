"""A limit on the size of an exact sum, for a caller with another method. A step of a sum cannot be interrupted."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from cfcheck.runtime import tuning
from cfcheck.runtime.errors import Undecided

# The entries that may still be read.
_left: ContextVar[float] = ContextVar("left", default=math.inf)


class Laborious(Undecided):
    """The exact sum may be within reach, but would take longer than it was given."""


@contextmanager
def at_most(seconds: float) -> Iterator[None]:
    """The time is judged from sizes, and so the same on every machine."""
    token = _left.set(seconds * tuning.ENTRIES_PER_SECOND)
    try:
        yield
    finally:
        _left.reset(token)


def require(*, floats: float = 0, fractions: float = 0, worlds: float = 0, products: float = 0) -> None:
    """Called before so many entries of a table are read, worlds are listed, or numbers are multiplied."""
    _left.set(_left.get() - floats - 16 * fractions - 4 * worlds - products / 256)
    if _left.get() < 0:
        raise Laborious("the exact sum would take too long")
