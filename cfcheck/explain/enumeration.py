"""Lists of findings that a limit or the clock may cut off."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Generic, TypeVar

from cfcheck.evaluate.analysis import Finding, Site, whole
from cfcheck.formula.points import Points
from cfcheck.model.groups import row_tag
from cfcheck.runtime import clock
from cfcheck.runtime.errors import Undecided

Item = TypeVar("Item", bound=Finding)
Found = TypeVar("Found")


@dataclass(frozen=True)
class Enumeration(Finding, Generic[Item]):
    """`cut_off` says why there may be more than `items`. That is no failure if a limit was asked for."""

    kind: type[Item]
    items: tuple[Item, ...]
    cut_off: str | None = None

    def count(self) -> int:
        if self.cut_off:
            raise Undecided(self.cut_off)
        return len(self.items)


def collect(
    site: Site,
    found: Iterable[Found],
    limit: Fraction | None,
    finish: Callable[[list[Found], str | None], Enumeration[Item]],
) -> Enumeration[Item]:
    """What `finish` makes of the items. If the search gives up, that goes with the error as its partial result."""
    most = None if limit is None else whole(limit, "limit")
    items: list[Found] = []
    try:
        for item in found:
            if len(items) == most:
                # JSON has only the items, so the verdict's notes must say that there are more.
                site.judge.note(cut_off := f"the list is incomplete: it was cut off at the limit of {most:,}")
                return finish(items, cut_off)
            items.append(item)
            if not len(items) % 64:
                clock.progress(f"{len(items):,} found")
    except Undecided as error:
        raise type(error)(error.reason, finish(items, error.reason)) from None
    return finish(items, None)


def row_numbers(points: Points) -> tuple[int, ...]:
    """The points' numbers in a table, or nothing unless they are all rows of one."""
    tables = (tag for name, tag in points.tags.items() if name.startswith(row_tag("")) and (tag >= 0).all())
    return next((tuple(tag.tolist()) for tag in tables), ())
