"""Lists of findings that a limit or the clock may cut off."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Generic, TypeVar

from cfcheck.evaluate.analysis import Finding
from cfcheck.formula.points import Points
from cfcheck.formula.valuation import Valuation
from cfcheck.model.groups import row_tag
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, Undecided

Item = TypeVar("Item", bound=Finding)
Found = TypeVar("Found")
Result = TypeVar("Result")

_LINES = 20


@dataclass(frozen=True)
class Listing(Finding, Generic[Item]):
    """`cut_off` says why there may be more than `items`. That is no failure if a limit was asked for."""

    noun: str
    items: tuple[Item, ...]
    cut_off: str | None = None

    def data(self) -> object:
        return [item.data() for item in self.items]

    def lines(self) -> list[str]:
        if not self.items:
            return [f"no {self.noun} was found; the list is incomplete" if self.cut_off else f"no {self.noun} (proved)"]
        heading = counted(len(self.items), self.noun) + (", and the list is incomplete:" if self.cut_off else ":")
        rest = [f"and {len(self.items) - _LINES:,} more, which JSON lists"] if len(self.items) > _LINES else []
        return [heading, *(line for item in self.items[:_LINES] for line in item.lines()), *rest]

    def count(self) -> int:
        if self.cut_off:
            raise Undecided(self.cut_off)
        return len(self.items)


def collect(found: Iterable[Found], limit: int | None, finish: Callable[[list[Found], str | None], Result]) -> Result:
    """What `finish` makes of the items. If the search gives up, that goes with the error as its partial result."""
    items: list[Found] = []
    try:
        for item in found:
            if len(items) == limit:
                return finish(items, f"the list is incomplete: it was cut off at the limit of {limit:,}")
            items.append(item)
            if not len(items) % 64:
                clock.progress(f"{len(items):,} found")
    except Undecided as error:
        raise type(error)(error.reason, finish(items, error.reason)) from None
    return finish(items, None)


def limited(judge: Valuation, limit: Fraction | None, find: Callable[[int | None], Listing[Item]]) -> Listing[Item]:
    """A listing up to a user's limit. JSON has only its items, so the verdict gets a note if there are more."""
    found = find(None if limit is None else whole(limit, "limit"))
    if found.cut_off:
        judge.note(found.cut_off)
    return found


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def whole(number: Fraction, name: str, least: int = 1) -> int:
    if number < least or number.denominator != 1:
        raise InputError(f"`{name}` must be a whole number, at least {least}")
    return int(number)


def row_numbers(points: Points) -> tuple[int, ...]:
    """The points' numbers in a table, or nothing unless they are all rows of one."""
    tables = (tag for name, tag in points.tags.items() if name.startswith(row_tag("")) and (tag >= 0).all())
    return next((tuple(tag.tolist()) for tag in tables), ())
