"""A plan together with its verdicts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from cfcheck.audit.plan import Key, Plan
from cfcheck.run.merging import whole_verdicts
from cfcheck.runtime.errors import InputError
from cfcheck.spec.verdict import Rows, Status, Verdict, exit_code


@dataclass(frozen=True)
class Results:
    plan: Plan
    verdicts: dict[Key, Verdict]

    @classmethod
    def of(cls, plan: Plan, pieces: Iterable[Verdict]) -> Results:
        verdicts: list[Verdict] = []
        for verdict in whole_verdicts(pieces):
            # Without the decisions themselves there is nothing to report.
            if verdict.errors and not verdicts:
                raise InputError.of(verdict.errors)
            verdicts.append(verdict)
        return cls(plan, dict(zip(plan.keys, verdicts, strict=True)))

    @property
    def exit_code(self) -> int:
        return exit_code({verdict.status for verdict in self.verdicts.values()})

    def by_row(self, key: Key) -> dict[int, Any]:
        """A query's finding at each refused row that it reached."""
        rows = self.verdicts[key].value
        if not isinstance(rows, Rows):
            return {}
        return {row: found for row, (found,) in zip(rows.numbers, rows.values, strict=True) if row is not None}


@dataclass(frozen=True)
class Line:
    """One outcome of verifying a record. `outdated` marks a failure that is no fault of the record."""

    status: Status
    step: str
    text: str
    outdated: bool = False


def cause(verdict: Verdict) -> str:
    """Why a query has no answer."""
    return verdict.errors[0].message if verdict.errors else verdict.reason or "it was not decided"
