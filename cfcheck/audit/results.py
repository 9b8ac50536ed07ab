"""A plan together with its verdicts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from cfcheck.audit.plan import Plan
from cfcheck.audit.script import Key
from cfcheck.spec.verdict import Rows, Status, Verdict, exit_code


@dataclass(frozen=True)
class LeftOut:
    """An extra that was not finished. An extreme may have been proved to lie in an `interval`."""

    label: str
    reason: str
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class Results:
    """`verdicts` has one per query of the plan. A table that is `left_out` in part has one too."""

    plan: Plan
    verdicts: dict[Key, Verdict]
    left_out: dict[Key, LeftOut]

    @property
    def exit_code(self) -> int:
        return exit_code({verdict.status for verdict in self.verdicts.values()})

    def value(self, key: Key) -> Any:
        """None unless the query was asked and answered."""
        return verdict.value if (verdict := self.verdicts.get(key)) else None

    def by_row(self, key: Key) -> dict[int, Any]:
        """A query's finding at each row that it reached."""
        rows = self.verdicts[key].value if key in self.verdicts else None
        return {row: found for row, _, found in rows.lines() if row is not None} if isinstance(rows, Rows) else {}


@dataclass(frozen=True)
class VerifiedStep:
    """One outcome of verifying a record. `outdated` marks a failure that is no fault of the record."""

    status: Status
    step: str
    text: str
    outdated: bool = False


def cause(verdict: Verdict) -> str:
    """Why a query has no answer."""
    return verdict.errors[0].message if verdict.errors else verdict.reason or "it was not decided"
