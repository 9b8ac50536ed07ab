"""The report of an audit: a summary, then each finding with its evidence and scope, then what was audited."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePosixPath

from cfcheck.audit import additions, comparisons, rates, refusals
from cfcheck.audit.basis import basis
from cfcheck.audit.chapter import Chapter, Standing, listed, part
from cfcheck.audit.direct import direct
from cfcheck.audit.record import Record
from cfcheck.audit.request import REASONS, RECORD, SPEC
from cfcheck.audit.results import Results
from cfcheck.report.markup import Markup, badge, page, table, tag
from cfcheck.spec.extent import POINTER

DISCLAIMER = "This audit describes one model on one table. It does not establish compliance with any law, or a breach."
_KEY = {
    Standing.FOUND: "Real cases exist, and the record holds them.",
    Standing.PROVED: "True without exception, within the stated scope.",
    Standing.MEASURED: "A figure for you to judge. No threshold is applied.",
    Standing.NOTED: "A fact about the model or the table, on which the other findings depend.",
    Standing.SKIPPED: "An extra that was not computed. No other finding depends on it.",
    Standing.UNKNOWN: "Not decided. It must not be read as a clean result.",
}
_GRAVITY = (Standing.FOUND, Standing.UNKNOWN, Standing.MEASURED, Standing.PROVED, Standing.NOTED)
_BRIEFS = 3


def chapters(results: Results) -> list[Chapter]:
    request, has_checks = results.plan.request, ("own", 0) in results.verdicts
    questions = [direct, *[additions.checks] * has_checks, rates.impact, *[rates.errors] * bool(request.outcome)]
    questions += [comparisons.flips, comparisons.proxies, refusals.factors, refusals.cost, refusals.stuck]
    questions += [refusals.hidden, *[additions.against] * bool(request.against), basis]
    return [question(results) for question in questions]


def render(results: Results, head: Record) -> str:
    plan, written = results.plan, list(enumerate(chapters(results), 1))
    title, refused = f"Audit of {plan.title}", len(plan.refused)
    undecided = sum(verdict.status in ("unknown", "error") for verdict in results.verdicts.values())
    asked = len(results.verdicts)
    warning = f"This audit is incomplete: {undecided} of its {asked} queries went without a full answer."
    used = {standing for _, chapter in written for standing, _ in chapter.answers}
    key = [(tag("strong", f"{kind.name.title()}: "), f"{words} ") for kind, words in _KEY.items() if kind in used]
    return page(
        title,
        tag("h1", title),
        tag(
            "p.note",
            f"{plan.rows:,} rows of {plan.table}, of which {part(refused, plan.rows)} are refused. The favourable"
            f" decision is {plan.favourable}. Protected: {listed(plan.request.protected)}. {head['created'][:10]}.",
        ),
        tag("p.alert.open", warning) if undecided else None,
        tag("div.summary", table(("Question", "", "Answer"), (_summary(n, c) for n, c in written[:-1]))),
        rates.chart(results),
        tag("p", tag("strong", DISCLAIMER), " Each finding rests on assumptions, which its section states."),
        tag("p.note", key),
        (_section(number, chapter) for number, chapter in written),
        _appendix(results, head),
    )


def _summary(number: int, chapter: Chapter) -> tuple[Markup, list[Markup], str]:
    """The gravest answers come first, and one that is unknown always shows."""
    briefs = list(dict.fromkeys(sorted(chapter.briefs, key=lambda brief: _GRAVITY.index(brief[0]))))
    briefs = briefs or [(Standing.SKIPPED, "not computed")]
    kinds = dict.fromkeys(kind for place, (kind, _) in enumerate(briefs) if not place or kind is Standing.UNKNOWN)
    words = "; ".join(brief for _, brief in briefs[:_BRIEFS])
    words += f"; and {len(briefs) - _BRIEFS} more" * (len(briefs) > _BRIEFS)
    link = tag("a", f"{number}. {chapter.question}", href=f"#part-{number}")
    return link, [badge(kind.value, kind.name.title()) for kind in kinds], words


def _answers(chapter: Chapter) -> Iterator[Markup]:
    for standing, sentence in chapter.answers:
        yield tag("div.finding", tag("span", badge(standing.value, standing.name.title())), tag("span", sentence))


def _section(number: int, chapter: Chapter) -> Markup:
    scope = tag("div.scope", tag("strong", "Assumptions and scope"), tag("ul", (tag("li", s) for s in chapter.scope)))
    heading = tag("h2", f"{number}. {chapter.question}")
    return tag("section", heading, _answers(chapter), chapter.evidence, scope, id=f"part-{number}")


def _appendix(results: Results, head: Record) -> Iterator[Markup]:
    plan = results.plan
    roles = dict.fromkeys(plan.features, "as allowed" if plan.request.allowed else "can change")
    roles |= dict.fromkeys(plan.derived, "derived") | dict.fromkeys(plan.request.only_up, "can only rise")
    roles |= dict.fromkeys(plan.request.only_down, "can only fall") | dict.fromkeys(plan.fixed, "cannot change")
    roles |= {c.name: "protected" + ", not read by the model" * (not c.read) for c in plan.protected}
    yield tag("h2", "What was audited")
    yield tag("p", "Rows count from 0, not counting the header. Columns that are not listed here play no part.")
    described = [*plan.features.items(), *plan.derived.items()]
    lines = ((name, tag("span.label", roles[name]), tag("code", text)) for name, text in described)
    yield table(("Feature", "Role", "Possible values"), lines)
    hashes = (head["inputs"] | head["modules"]).items()
    yield table(("Input", "SHA-256"), ((PurePosixPath(path).name, tag("code", digest)) for path, digest in hashes))
    if notes := dict.fromkeys(
        note
        for entry in plan.script.entries
        for note in results.verdicts[entry.key].notes
        if entry.share is None and not note.startswith(POINTER)
    ):
        yield tag("ul.note", (tag("li", note) for note in notes))
    yield tag("h3", "Checking this report")
    files = [
        (SPEC, ("Every query that was run. ", tag("code", f"cfcheck check {SPEC}"), " runs them again.")),
        (REASONS, "For each refused row: its factors, advice, reason and least change."),
        (RECORD, ("Hashes, versions and every witness. ", tag("code", f"cfcheck verify {RECORD}"), " replays it.")),
    ]
    yield table(("File", "Contents"), files)
    versions = ", ".join(f"{name} {version}" for name, version in head["versions"].items())
    yield tag("p.note", f"Made at {head['created']} with {versions}.")
    yield tag("details", tag("summary", f"The text of {SPEC}"), tag("pre", plan.script.text))
