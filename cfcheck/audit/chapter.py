"""One question of an audit, as its reader meets it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum

from cfcheck.audit.request import RECORD
from cfcheck.audit.results import Results, cause
from cfcheck.audit.script import Key
from cfcheck.explain.extent.regions import Regions
from cfcheck.report.findings import percent
from cfcheck.report.markup import Markup, figure, table, tag
from cfcheck.spec.verdict import Verdict

# No rate, ratio, median or proxy is claimed from fewer rows than this. They are only counted.
FEW = 30
_DRAWN_TESTS = 18


class Standing(Enum):
    """How far an answer goes. The value is its tone on the page."""

    FOUND = "bad"
    PROVED = "good"
    MEASURED = "plain"
    NOTED = "plain.note"
    SKIPPED = "open.note"
    UNKNOWN = "open"


@dataclass
class Chapter:
    """The `answers` are the findings. The `evidence` follows them, and `scope` says what they rest on.

    `briefs` are those answers, in a few words, that the opening table has.
    """

    question: str
    scope: list[str]
    answers: list[tuple[Standing, str]] = field(default_factory=list)
    briefs: list[tuple[Standing, str]] = field(default_factory=list)
    evidence: list[Markup] = field(default_factory=list)

    def answer(self, standing: Standing, sentence: str, brief: str = "") -> None:
        self.answers.append((standing, sentence))
        self.briefs += [(standing, brief)] * bool(brief)

    def unknown(self, what: str, verdict: Verdict) -> None:
        self.answer(Standing.UNKNOWN, f"{what}: not known, because {cause(verdict).rstrip('.')}.", f"{what}: not known")

    def skipped(self, what: str, results: Results, key: Key) -> None:
        """Say so if the extra was left out."""
        if key in results.left_out:
            self.answer(Standing.SKIPPED, f"{what}: not computed, because {results.left_out[key].reason}.")

    def where(self, whom: str, results: Results, key: Key) -> None:
        """Regions in which everyone is such. `whom` completes "where everyone …"."""
        self.skipped(f"The regions where everyone {whom}", results, key)
        if (found := results.value(key)) and found.items:
            self.evidence += _regions(whom, found)

    def tendency(self, heading: str, results: Results, key: Key) -> None:
        """Short rules that go with some property of the rows, unless only a handful have it."""
        found = results.value(key)
        if found and found.ranked and found.share * results.plan.rows >= FEW:
            lines = ((tag("code", p.formula), percent(p.precision), percent(p.recall)) for p in found.ranked)
            note = (
                f"Right: of the rows that it picks, the share that are such, against {percent(found.share)} of all"
                " rows. Reach: of those that are such, the share that it picks."
            )
            self.evidence += [tag("h3", heading), table(("Rule", "Right", "Reach"), lines, (1, 2)), tag("p.note", note)]


def _regions(whom: str, found: Regions) -> Iterator[Markup]:
    rest = f"of the {percent(found.whole)} that are such" if found.whole else "and other rows may be such too"
    rest = "and no other row is such" if found.complete else rest
    caption = f"The regions are proved for every possible input, and hold {percent(found.covered)} of the rows, {rest}."
    listing = table(("Region", "Rows"), ((tag("code", r.formula), percent(r.weight)) for r in found.items), (1,))
    yield tag("h3", f"Where everyone {whom}")
    if sum(len(region.sides) for region in found.items) <= _DRAWN_TESTS:
        yield from (listing, figure(found.svg() or "", caption))
    else:
        yield tag("p", f"{caption} They are too long to describe anyone simply, and {RECORD} has them.")
        yield tag("details", tag("summary", "The regions"), listing)


def part(some: int, whole: int) -> str:
    return f"{some:,} ({percent(some / whole)})" if whole >= FEW else f"{some:,}"


def listed(names: Iterable[str], joint: str = "and") -> str:
    *most, last = names
    return f"{', '.join(most)} {joint} {last}" if most else last
