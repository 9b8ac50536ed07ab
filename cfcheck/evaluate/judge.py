"""What the clauses of the evaluator may ask of it. They import this, and it imports none of them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Protocol

from cfcheck.closeness.protocol import Closeness
from cfcheck.formula.arrays import Index
from cfcheck.formula.terms import (
    Average,
    Call,
    Chance,
    Column,
    Term,
)
from cfcheck.formula.valuation import Valuation
from cfcheck.formula.values import Values
from cfcheck.model.groups import Population
from cfcheck.model.space import Space


class Declarations(Protocol):
    """What terms refer to by name."""

    space: Space
    names: dict[Term, str]

    def closeness(self, name: str) -> Closeness: ...
    def group(self, name: str) -> Population: ...


class Tally(str):
    """A note with a count in it, which can be added to that of another stretch of members."""

    message: str
    total: int

    def __new__(cls, message: str, total: int) -> Tally:
        note = super().__new__(cls, message.replace("{}", f"{total:,}"))
        note.message, note.total = message, total
        return note

    def __getnewargs__(self) -> tuple[str, int]:  # type: ignore[override]
        return self.message, self.total


@dataclass
class Record:
    """What one query's evaluation came across."""

    # The width of an interval that the query accepts in place of an exact number.
    precision: float | None = None
    notes: dict[str, None] = field(default_factory=dict)
    tallies: dict[str, int] = field(default_factory=dict)
    # Members at which an arrow had no counterpart, and whether one of those arrows asked for more than that.
    vacuous: list[Index] = field(default_factory=list)
    unintended: bool = False
    # The last `Extreme` that was taken of the group.
    extreme: Any = None
    statistics: dict[tuple[Term, Population], Values] = field(default_factory=dict)

    def remarks(self) -> tuple[str, ...]:
        counted = [Tally(message, count) for message, count in self.tallies.items() if count]
        return tuple(sorted([*self.notes, *counted]))


class Judge(Valuation, ABC):
    def __init__(self, declarations: Declarations) -> None:
        self.declarations = declarations
        self.closeness = declarations.closeness
        self.group = declarations.group
        self.record = Record()
        self.columns: set[Column] = set()

    @property
    def space(self) -> Space:
        return self.declarations.space

    def note(self, message: str) -> None:
        self.record.notes[message] = None

    def tally(self, message: str, count: int) -> None:
        self.record.tallies[message] = self.record.tallies.get(message, 0) + count

    @abstractmethod
    def statistic(self, term: Chance | Average | Call, group: Population) -> Values:
        """A probability, an average or a group analysis, as an array of length 1."""
