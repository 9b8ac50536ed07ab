"""Partitions, relevance and screening."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cfcheck.formula.printer import value_text
from cfcheck.report.findings import counted, fields, percent

if TYPE_CHECKING:
    from cfcheck.explain.salmon.interventions import Screening
    from cfcheck.explain.salmon.partitions import Part, Partition, Relevance

_CASES = 4
_RIVALS = 5


def partition(found: Partition) -> Iterator[str]:
    yield f"{counted(len(found.parts), 'part')} for `{found.outcome}`, whose chance is {percent(found.chance)} overall"
    yield from (f"{percent(p.chance)} where {_where(p)} ({percent(p.weight)} of the group)" for p in found.parts)
    if found.irrelevant:
        yield f"not needed: {', '.join(found.irrelevant)}"
    yield from _method(found)


def partition_json(found: Partition) -> object:
    test = None if found.level is None else {"level": found.level, "observations": found.observations}
    return {"chance": found.chance, "parts": found.parts, "irrelevant": found.irrelevant, "test": test}


def part_json(part: Part) -> object:
    return {"cells": part.cells, "weight": part.weight, "chance": part.chance}


def _where(part: Part) -> str:
    more = f" or in {len(part.cases) - _CASES:,} more cases" if len(part.cases) > _CASES else ""
    return f"`{' or '.join(part.cases[:_CASES]) or 'true'}`{more}"


def _method(found: Partition) -> Iterator[str]:
    if found.level is not None:
        yield f"cells merged by Pearson's chi-squared test at {percent(found.level)}, on {found.observations:,} rows"


def relevance(found: Relevance) -> Iterator[str]:
    whole, part = found.partition, found.partition.parts[found.own]
    yield f"{'relevant' if found.relevant else 'not relevant'}: {_where(part)}"
    yield f"`{whole.outcome}` has the chance {percent(part.chance)} there, and {percent(whole.chance)} overall"
    if found.own:
        yield f"it is likelier ({percent(whole.parts[0].chance)}) where {_where(whole.parts[0])}"
    else:
        enough = "at least" if found.relevant else "not"
        yield f"no other part is as likely, and that is {enough} {value_text(found.times)} times as much"
    yield from _method(whole)


def relevance_json(found: Relevance) -> object:
    part = found.partition.parts[found.own]
    return {"relevant": found.relevant, "part": part, "times": found.times, "partition": found.partition}


def screening(found: Screening) -> Iterator[str]:
    yield f"{'explains' if found.explains else 'does not explain'}: its chance is {percent(found.chance)}"
    if not found.holds:
        yield f"that is under the {percent(found.needed)} asked for"
    yield from (f"the more specific `{s.antecedent}` makes it {percent(s.chance)}" for s in found.screens[:_RIVALS])
    yield from (f"the alternative `{r.antecedent}` gives {percent(r.chance)}" for r in found.rivals[:_RIVALS])
    yield f"tried: {found.refinements} more specific, {found.alternatives} alternative"


def screening_json(found: Screening) -> object:
    verdicts = fields(found, "explains", "chance", "holds")
    tried = {"more_specific": found.refinements, "alternatives": found.alternatives}
    return {**verdicts, "screened_by": found.screens, "rivals": found.rivals, "tried": tried}
