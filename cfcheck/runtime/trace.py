"""Which engines the running query may use, and what each has done for it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum
from typing import TypeVar

from cfcheck.runtime import clock
from cfcheck.runtime.errors import Declined

Found = TypeVar("Found")


class Refuted(Enum):
    """An engine's answer when it has proved that there is no world."""

    REFUTED = "refuted"


REFUTED = Refuted.REFUTED


def or_refuted(found: Found | None) -> Found | Refuted:
    """The answer of a search that has been through every world."""
    return REFUTED if found is None else found


@dataclass
class Effort:
    """How often an engine found a world, refuted a goal or declined one, why it last declined, and its time."""

    engine: str
    found: int = 0
    refuted: int = 0
    declined: int = 0
    reason: str = ""
    seconds: float = 0.0


@dataclass
class Trace:
    """`allowed` is empty if any engine is."""

    allowed: Collection[str] = ()
    efforts: dict[str, Effort] = field(default_factory=dict)

    def __enter__(self) -> Trace:
        self._token = _current.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)

    def effort(self, engine: str) -> Effort:
        return self.efforts.get(engine) or self.efforts.setdefault(engine, Effort(engine))


_current: ContextVar[Trace | None] = ContextVar("trace", default=None)


def allowed() -> Collection[str]:
    return trace.allowed if (trace := _current.get()) else ()


def aside() -> Trace:
    """For searches that do not bear on the verdict, such as those for its account. They may use any engine."""
    return Trace()


def attempt(engine: str, ask: Callable[[], Found]) -> Found:
    """The engine's answer, on record."""
    effort, started = (_current.get() or Trace()).effort(engine), clock.now()
    try:
        answer = ask()
    except Declined as refusal:
        declined(engine, refusal.reason)
        raise
    finally:
        effort.seconds += clock.now() - started
    effort.refuted += answer is REFUTED
    effort.found += answer is not REFUTED
    return answer


def declined(engine: str, reason: str) -> None:
    if trace := _current.get():
        effort = trace.effort(engine)
        effort.declined, effort.reason = effort.declined + 1, reason


def combined(efforts: Iterable[Effort]) -> tuple[Effort, ...]:
    """One for each engine."""
    trace = Trace()
    for part in efforts:
        whole = trace.effort(part.engine)
        whole.found, whole.refuted = whole.found + part.found, whole.refuted + part.refuted
        whole.declined, whole.seconds = whole.declined + part.declined, whole.seconds + part.seconds
        whole.reason = part.reason or whole.reason
    return tuple(trace.efforts.values())
