"""Verdicts as JSON, in format 1."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any

from cfcheck.evaluate.narrowing import Estimate
from cfcheck.formula.rationals import nearest_float
from cfcheck.report import findings
from cfcheck.spec.verdict import Rows, Verdict, Witness

FORMAT = 1


def render(verdicts: Iterable[Verdict]) -> Iterator[str]:
    yield f'{{"format": {FORMAT}, "results": ['
    separator = "\n"
    streamed: list[int | None] | None = None
    for verdict in verdicts:
        record = result(verdict)
        if streamed is None and not verdict.continues:
            yield separator + json.dumps(record, allow_nan=False)
        else:
            # A long table's values are written as they come, and the keys that depend on all of them follow.
            values = json.dumps(record.pop("value") or [], allow_nan=False)[1:-1]
            yield f'{separator}{{"value": [{values}' if streamed is None else ", " * bool(values) + values
            streamed = streamed or []
            streamed += record.get("rows", ())
            if not verdict.continues:
                yield "], " + json.dumps(record | {"rows": streamed})[1:]
                streamed = None
        separator = ",\n"
    yield "\n]}\n"


def result(verdict: Verdict) -> dict[str, Any]:
    record = {
        **findings.fields(verdict, "file", "line", "verb", "label", "status"),
        "value": plain(verdict.value),
        "vacuous": verdict.vacuous,
        "witness": _witness(verdict.witness) if verdict.witness else None,
        "seconds": round(verdict.seconds, 6),
        "terms": list(verdict.terms),
        "scope": verdict.scope or None,
        "notes": list(verdict.notes),
        "message": verdict.message,
        "engines": list(verdict.engines),
    }
    if verdict.interval is not None:
        record["interval"] = plain(verdict.interval)
    if verdict.estimate is not None:
        record["estimate"] = plain(verdict.estimate)
    if isinstance(verdict.value, Rows):
        record["rows"] = list(verdict.value.numbers)
    return record


def plain(value: object) -> Any:
    """A value as JSON has it. What is missing or infinite is null."""
    if value is None or isinstance(value, bool | str | int):
        return value
    if isinstance(value, Fraction):
        return value.numerator if value.denominator == 1 else plain(nearest_float(value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Rows):
        return [plain(row[0] if len(row) == 1 else row) for row in value.values]
    if isinstance(value, Estimate):
        return plain(value._asdict())
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, Iterable) else plain(findings.record(value))


def _witness(witness: Witness) -> dict[str, Any]:
    account = {"failed": witness.failed, "steps": [step.text for step in witness.steps]}
    if witness.world is None:
        return {"spec": witness.spec, **account}
    found = {"world": plain(witness.world), "counterparts": plain(witness.counterparts)}
    return {**found, "member": witness.member or None, "row": witness.row, **account}
