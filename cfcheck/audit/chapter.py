"""One question of an audit, as its reader meets it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum

from cfcheck.audit.results import cause
from cfcheck.report.findings import percent
from cfcheck.report.markup import Markup
from cfcheck.spec.verdict import Verdict


class Standing(Enum):
    """How far an answer goes. The value is its tone on the page."""

    FOUND = "bad"
    PROVED = "good"
    MEASURED = "plain"
    NOTED = "plain.note"
    UNKNOWN = "open"


@dataclass
class Chapter:
    """The `answers` are the findings. The `evidence` follows them, and `scope` says what they rest on."""

    question: str
    scope: list[str]
    answers: list[tuple[Standing, str]] = field(default_factory=list)
    evidence: list[Markup] = field(default_factory=list)

    def answer(self, standing: Standing, sentence: str) -> None:
        self.answers.append((standing, sentence))

    def unknown(self, what: str, verdict: Verdict) -> None:
        self.answer(Standing.UNKNOWN, f"{what}: not known, because {cause(verdict).rstrip('.')}.")


def part(some: int, whole: int) -> str:
    return f"{some:,} ({percent(some / whole)})" if whole else "0"


def listed(names: Iterable[str], joint: str = "and") -> str:
    *most, last = names
    return f"{', '.join(most)} {joint} {last}" if most else last
