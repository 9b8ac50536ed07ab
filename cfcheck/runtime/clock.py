"""The time limit and the progress line of the running query.

A signal does not stop compiled code, so long work is cut into slices that call `check`, and solvers are
given `remaining()`.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from cfcheck.runtime.errors import OutOfTime

COMPILING = "compiling for this machine (once; later runs reuse it)"
STARTED = "started"
STILL_WORKING = "working"

_deadline: ContextVar[tuple[float, float]] = ContextVar("deadline", default=(math.inf, math.inf))
_given_back: ContextVar[float] = ContextVar("given_back", default=0.0)
_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


class TimeLimit:
    """A context in which work must end within `seconds`, or sooner if an enclosing limit says so."""

    def __init__(self, seconds: float | None) -> None:
        self._seconds = math.inf if seconds is None else seconds

    def __enter__(self) -> None:
        self._token = _deadline.set(min(_deadline.get(), (time.monotonic() + self._seconds, self._seconds)))

        self._given_back = _given_back.get()

    def __exit__(self, *_: object) -> None:
        _deadline.reset(self._token)
        end, limit = _deadline.get()
        _deadline.set((end + _given_back.get() - self._given_back, limit))


def remaining() -> float:
    return _deadline.get()[0] - time.monotonic()


def expired(partial: object = None) -> OutOfTime:
    return OutOfTime(f"the time limit of {_deadline.get()[1]:g} s ran out", partial)


def check() -> None:
    if _deadline.get()[0] <= time.monotonic():
        raise expired()


def extend(seconds: float) -> None:
    """Give back time that was not the query's own, such as a one-time compilation."""
    end, limit = _deadline.get()
    _deadline.set((end + seconds, limit))
    _given_back.set(_given_back.get() + seconds)


def now() -> float:
    """Seconds on a clock that stands still during the time that is given back."""
    return time.monotonic() - _given_back.get()


@contextmanager
def overtime(seconds: float) -> Iterator[None]:
    """At least this much time, even past the limit, for wrapping up what has already been found."""
    end, limit = _deadline.get()
    token = _deadline.set((max(end, time.monotonic() + seconds), limit))
    try:
        yield
    finally:
        _deadline.reset(token)


def progress(message: str) -> None:
    if listener := _listener.get():
        listener(message)


@contextmanager
def reporting_to(listener: Callable[[str], None] | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
