"""Verdicts as one self-contained page, with their pictures."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby

from cfcheck.evaluate.analysis import Finding
from cfcheck.explain.account import Account
from cfcheck.explain.enumeration import Enumeration
from cfcheck.explain.geometry.surroundings import WorldSet
from cfcheck.explain.nearest import Nearest, Way
from cfcheck.formula.printer import changes_text, literal_text
from cfcheck.report import charts, text
from cfcheck.report.markup import Markup, badge, figure, page, table, tag
from cfcheck.run.merging import whole_verdicts
from cfcheck.spec.verdict import Rows, Verdict

World = Mapping[str, object]

_BADGES = {
    "pass": ("good", "Passed"),
    "refuted": ("open", "Refuted"),
    "show": ("plain", "Shown"),
    "fail": ("bad", "Failed"),
    "unknown": ("open", "Unknown"),
    "error": ("bad", "In error"),
}
_LINES = 1000
_DRAWN = 12


def render(verdicts: Iterable[Verdict]) -> Iterator[str]:
    totals: Counter[str] = Counter()
    files, sections, trouble = [], [], []
    for file, in_file in groupby(enumerate(whole_verdicts(verdicts)), lambda pair: pair[1].file):
        files.append(file)
        sections.append(tag("h2", file))
        for number, verdict in in_file:
            totals[verdict.status] += 1
            sections.append(_query(verdict, f"query-{number}"))
            if not verdict:
                link = tag("a", verdict.title, href=f"#query-{number}")
                trouble.append(tag("div.finding", tag("div", status(verdict)), tag("div", link)))
    if totals:
        counts = ", ".join(f"{totals[key]} {word.lower()}" for key, (_, word) in _BADGES.items() if totals[key])
        title = f"Check of {files[0] if len(files) == 1 else f'{len(files)} specs'}"
        yield page(title, tag("h1", title), tag("p", counts), trouble, sections)


def status(verdict: Verdict) -> Markup:
    return badge(*_style(verdict))


def pair(before: World, after: World, headings: tuple[str, str], *first: tuple[str, object, object]) -> Markup:
    """Two worlds side by side, with their differences marked. The lines `first` go on top."""
    lines = [*first, *((name, literal_text(value), literal_text(after[name])) for name, value in before.items())]
    marked = ((name, *(v if old == new else tag("mark", v) for v in (old, new))) for name, old, new in lines)
    return tag("div.pair", table(("", *headings), marked))


def _style(verdict: Verdict) -> tuple[str, str]:
    return _BADGES[text.outcome_word(verdict)]


def _query(verdict: Verdict, anchor: str) -> Markup:
    rows = verdict.value if isinstance(verdict.value, Rows) else None
    scope = verdict.scope and text.coverage(verdict)
    remarks = [f"line {verdict.line}" * bool(verdict.line), scope]
    # The table and the scope have their own places on the page.
    rest = replace(verdict, verb="check") if rows else verdict
    details = [line for line in text.details(rest) if line != scope]
    asked = tag("code", verdict.verb, " ", ", ".join(verdict.columns))
    return tag(
        f"section.query.{_style(verdict)[0]}",
        tag("h3", status(verdict), verdict.title),
        tag("p.note", " · ".join(filter(None, remarks))),
        tag("p", asked) if verdict.label and verdict.columns else None,
        tag("pre", "\n".join(details)) if details else None,
        _table(rows, verdict.columns) if rows else _pictures(verdict),
        id=anchor,
    )


def _table(rows: Rows, columns: tuple[str, ...]) -> Iterator[Markup]:
    if len(rows.members) > _LINES:
        yield tag("p.alert.open", f"The first {_LINES:,} of {len(rows.members):,} lines. CSV and JSON give them all.")
    lines = zip(rows.members[:_LINES], rows.values, strict=False)
    yield table(("member", *columns), ((member, *map(text.cell, values)) for member, values in lines))


def _pictures(verdict: Verdict) -> Iterator[Markup]:
    for value in verdict.value if isinstance(verdict.value, tuple) else (verdict.value,):
        if isinstance(value, Finding) and (picture := value.svg() or _neighbourhood(value)):
            yield figure(picture)
    if (witness := verdict.witness) is None:
        return
    if witness.world is not None and witness.counterparts:
        yield pair(witness.world, witness.counterparts[0], (witness.member or "this input", "a counterpart"))
    if witness.picture:
        yield figure(witness.picture)
    if witness.spec:
        yield tag("details", tag("summary", "The countermodel as a spec"), tag("pre", witness.spec))


def _neighbourhood(finding: Finding) -> Markup | None:
    match finding:
        case WorldSet(origin=origin, first=worlds) if worlds:
            steps = [(changes_text(origin, w), sum(w[name] != origin[name] for name in w)) for w in worlds]
            return charts.around(steps, "features changed")
        case Nearest(origin=origin, worlds=worlds):
            ways = [Way(origin, world, finding.distance) for world in worlds]
        case Account(nearest=Way() as nearest):
            ways = [nearest, *(way for way in finding.shortest if way.changes != nearest.changes)]
        case Enumeration(items=items):
            ways = [way for way in items if isinstance(way, Way)]
        case _:
            ways = [finding] if isinstance(finding, Way) else []
    near = [(changes_text(w.before, w.changes), float(w.distance)) for w in ways if math.isfinite(w.distance)]
    cut = f", for the nearest {_DRAWN} of {len(near):,}" * (len(near) > _DRAWN)
    return charts.around(near[:_DRAWN], f"distance{cut}") if near else None
