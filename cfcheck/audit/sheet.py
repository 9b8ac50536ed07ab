"""The CSV of reasons, with a line per refused row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cfcheck.audit.plan import Key
from cfcheck.audit.results import Results, cause
from cfcheck.explain.nearest import Way
from cfcheck.formula.printer import changes_text
from cfcheck.report import csv


def render(results: Results) -> Iterator[str]:
    return csv.table(_lines(results))


def _lines(results: Results) -> Iterator[Sequence[object]]:
    plan = results.plan
    keys: list[Key] = [("reasons", None), ("recourse", None), *(("hidden", (name,)) for name in plan.read)]
    reasons, recourse, *alone = tables = [results.by_row(key) for key in keys]
    groups = (f"group_by_{column.name}" for column in plan.protected)
    header = ("row", *groups, "reason", "recourse", "distance", *(f"undone_by_{name}_alone" for name in plan.read))
    yield header
    rows = sorted(set().union(*tables))
    for row in rows:
        way = recourse.get(row)
        yield (
            row,
            *(column.groups[column.group_of[row]].label for column in plan.protected),
            reasons.get(row, "unknown"),
            _change(way),
            float(f"{float(way.distance):.6g}") if isinstance(way, Way) else None,
            *(_change(table.get(row)) for table in alone),
        )
    if len(rows) != plan.refused and not any(results.verdicts[key] for key in keys):
        remark = f"INCOMPLETE: more rows may be refused, but {cause(results.verdicts[keys[1]])}"
        yield (None, remark, *[None] * (len(header) - 2))


def _change(found: object) -> str:
    if isinstance(found, Way):
        return changes_text(found.before, found.changes)
    return "unknown" if found is None else "none (proved)"
