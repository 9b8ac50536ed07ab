"""The CSV of reasons, with a line per refused row."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from cfcheck.audit.results import Results
from cfcheck.audit.script import Key
from cfcheck.explain.letters.advice import Advice
from cfcheck.explain.nearest import Way
from cfcheck.formula.printer import changes_text
from cfcheck.report import csv
from cfcheck.report.findings.letters import factor_text, option_text

_NO_WAY = "none (proved)"


def render(results: Results) -> Iterator[str]:
    columns = dict(_columns(results))
    yield from csv.table([list(columns)])
    yield from csv.table(zip(*columns.values(), strict=True))


def _columns(results: Results) -> Iterator[tuple[str, list[Any]]]:
    plan, rows, has_way = results.plan, results.plan.refused, results.by_row(("way", None))

    def cells(key: Key, written: Callable[[Any], object], *, blank: bool = False) -> list[object]:
        found = results.by_row(key)
        lacking = None if blank else "not computed" if key in results.left_out else "unknown"
        return [written(found[row]) if row in found else lacking for row in rows]

    def changes(key: Key, written: Callable[[Any], object]) -> list[object]:
        return [
            cell if has_way.get(row, True) else _NO_WAY for row, cell in zip(rows, cells(key, written), strict=True)
        ]

    yield "row", list(rows)
    for column in plan.protected:
        yield f"group_by_{column.name}", [column.groups[column.group_of[row]].label for row in rows]
    yield "reason", cells(("reasons", None), lambda reason: reason)
    yield "recourse", changes(("recourse", None), _change)
    yield "distance", cells(("recourse", None), _distance, blank=True)
    for name in plan.read:
        yield f"undone_by_{name}_alone", cells(("hidden", (name,)), _change)
    yield "factors", cells(("factors", None), lambda found: "; ".join(map(factor_text, found.factors)) or "none")
    yield "enough", cells(("factors", None), lambda found: round(float(found.enough), 4), blank=True)
    yield "advice", changes(("advice", None), advice_text) if plan.request.limits_change else [None] * len(rows)
    if plan.request.against is not None:
        gains, rest = results.by_row(key := ("differ", None)), False if results.verdicts[key] else "unknown"
        yield "favoured_by_other", [gains.get(row, rest) for row in rows]


def advice_text(advice: Advice) -> str:
    """A row may have a way, and yet none that is fit for a letter, as when each moves to a code."""
    return " | or ".join(map(option_text, advice.options)) or f"none, as blocked by: {', '.join(advice.obstacles)}"


def _change(found: object) -> str:
    return changes_text(found.before, found.changes) if isinstance(found, Way) else _NO_WAY


def _distance(found: object) -> float | None:
    return float(f"{float(found.distance):.6g}") if isinstance(found, Way) else None
