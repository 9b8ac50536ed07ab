"""Extremes and regions, in words and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cfcheck.evaluate.extremes import interval_text
from cfcheck.report.findings import counted, percent

if TYPE_CHECKING:
    from cfcheck.explain.extent.extremes import Bracketed
    from cfcheck.explain.extent.regions import Regions


def bracketed(found: Bracketed) -> list[str]:
    if not found.account:
        return ["no value was found"]
    return [f"proved to be {interval_text(*found.interval)}", found.account]


def bracketed_json(found: Bracketed) -> object:
    return {"interval": found.interval, "world": found.world, "changes": found.changes}


def regions(found: Regions) -> Iterator[str]:
    if not found.items:
        yield "no region: the formula is true at no member (proved)" if found.complete else "no region was found"
        return
    yield f"{counted(len(found.items), 'region')}, proved to lie within the formula:"
    shares = [percent(region.weight) for region in found.items]
    yield from (f"{share:>{max(map(len, shares))}}  {r.formula}" for share, r in zip(shares, found.items, strict=True))


def regions_json(found: Regions) -> object:
    return [{"formula": region.formula, "weight": region.weight} for region in found.items]
