"""Run a plan: first what the findings need, then the extras, each in its share of the time limit.

What an extra does not finish is taken out of the spec, so that the spec asks just what the record answers.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby
from pathlib import Path

from cfcheck.audit.plan import Plan
from cfcheck.audit.request import SPEC
from cfcheck.audit.results import LeftOut, Results, cause
from cfcheck.audit.script import Entry, Key
from cfcheck.explain.extent.extremes import Bracketed
from cfcheck.run.merging import whole_verdicts
from cfcheck.run.schedule import Schedule
from cfcheck.run.tasks import Job
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import InputError
from cfcheck.spec.answers import incomplete
from cfcheck.spec.queries import Query
from cfcheck.spec.verdict import Rows, Verdict


@dataclass(frozen=True)
class _Chosen(Job):
    """The queries at some positions of a spec."""

    positions: tuple[int, ...] = ()

    def queries(self) -> list[Query]:
        every = super().queries()
        return [every[position] for position in self.positions]


def run(plan: Plan, spec: Path, schedule: Schedule) -> Results:
    """`spec` has the plan's text. The plan of the results may have less."""
    entries, verdicts = list(plan.script.entries), dict[Key, Verdict]()

    def answer(share: float | None, positions: tuple[int, ...]) -> None:
        timed = Schedule(schedule.workers, schedule.timeout * (share or 1), schedule.strict, schedule.announce)
        jobs = [_Chosen(spec, SPEC, plan.request.trust, positions=positions)] if positions else []
        for position, verdict in zip(positions, whole_verdicts(timed.verdicts(jobs)), strict=True):
            # Without the decisions themselves there is nothing to report.
            if verdict.verb == "load" or (verdict.errors and not position):
                raise InputError.of(verdict.errors) if verdict.errors else InputError(cause(verdict))
            verdicts[entries[position].key], entries[position] = verdict, replace(entries[position], share=share)

    for share in [None, *sorted({entry.share for entry in entries if entry.share}, reverse=True)]:
        answer(share, tuple(i for i, entry in enumerate(entries) if entry.share == share and _is_due(entry, verdicts)))
    answer(tuning.AUDIT_MAIN_SHARE, tuple(i for i, entry in enumerate(entries) if _is_on_course(entry, verdicts)))
    return _settled(replace(plan, script=replace(plan.script, entries=tuple(entries))), verdicts, schedule.timeout)


def _is_due(entry: Entry, verdicts: dict[Key, Verdict]) -> bool:
    def has_a_case(key: Key) -> bool:
        if isinstance(rows := verdicts[key].value, Rows):
            # Advice is for the rows that have a way, and regions are for those that have none.
            return (entry.key[0] == "advice",) in rows.values if key[0] == "way" else bool(rows.values)
        return verdicts[key].status == "fail"

    return not entry.needs or any(map(has_a_case, entry.needs))


def _is_on_course(entry: Entry, verdicts: dict[Key, Verdict]) -> bool:
    """Whether a table got far enough in a small share of the time that a large one may finish it."""
    verdict = verdicts.get(entry.key)
    if verdict is None or entry.share != tuning.AUDIT_DETAIL_SHARE or not isinstance(verdict.value, Rows):
        return False
    return 0 < len(verdict.undecided) <= 4 * len(verdict.value.values)


def _settled(plan: Plan, verdicts: dict[Key, Verdict], timeout: float) -> Results:
    kept, left_out = list[tuple[Entry, Verdict]](), dict[Key, LeftOut]()
    for entry in plan.script.entries:
        if (verdict := verdicts.get(entry.key)) is None:
            continue
        if verdict or entry.share is None:
            kept.append((entry, verdict))
            continue
        left_out[entry.key] = _left_out(verdict, timeout * entry.share)
        if plan.numbered and (rows := _finished(verdict.value)):
            whole = replace(verdict, status="pass", value=rows, reason=None, advice=None, scope="", undecided=())
            kept.append((entry.narrowed(" or ".join(_runs(plan.refused, set(rows.numbers)))), whole))
    script = replace(plan.script, entries=tuple(entry for entry, _ in kept))
    placed = {entry.key: replace(verdict, line=line) for (entry, verdict), line in zip(kept, script.lines, strict=True)}
    return Results(replace(plan, script=script), placed, left_out)


def _left_out(verdict: Verdict, limit: float) -> LeftOut:
    is_slow = not verdict.errors and verdict.seconds > limit / 2
    why = f"that takes over {limit:.3g} s, its share of --timeout" if is_slow else cause(verdict).rstrip(".")
    low, high = map(float, verdict.value.interval if isinstance(verdict.value, Bracketed) else (0, math.inf))
    return LeftOut(verdict.title, why, (low, high) if math.isfinite(high - low) else None)


def _finished(table: object) -> Rows | None:
    """The lines of a table that are whole, if it has any."""
    if not isinstance(table, Rows) or not any(whole := [incomplete(line) is None for line in table.values]):
        return None
    return Rows(*(tuple(compress(column, whole)) for column in (table.numbers, table.members, table.values)))  # type: ignore[arg-type]


def _runs(refused: Sequence[int], chosen: Collection[int | None]) -> Iterator[str]:
    """Tests of `row` that pick out the chosen ones among the refused rows."""
    for is_chosen, run in groupby(refused, chosen.__contains__):
        first, *rest = run
        if is_chosen:
            yield f"row in {first}..{rest[-1]}" if rest else f"row = {first}"
