"""The report of an audit: the findings, then the evidence and scope of each, then what was audited."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePosixPath

from cfcheck.audit import comparisons, refusals
from cfcheck.audit.basis import basis
from cfcheck.audit.chapter import Chapter, Standing, listed
from cfcheck.audit.direct import direct
from cfcheck.audit.record import Record
from cfcheck.audit.request import REASONS, RECORD, SPEC
from cfcheck.audit.results import Results
from cfcheck.report.findings import percent
from cfcheck.report.markup import Markup, badge, page, table, tag

DISCLAIMER = "This audit describes one model on one table. It does not establish compliance with any law, or a breach."
_KEY = {
    Standing.FOUND: "Real cases exist, and the record holds them.",
    Standing.PROVED: "True without exception, within the stated scope.",
    Standing.MEASURED: "A figure for you to judge. No threshold is applied.",
    Standing.NOTED: "A fact about the model or the table, on which the other findings depend.",
    Standing.UNKNOWN: "Not decided. It must not be read as a clean result.",
}


def chapters(results: Results) -> list[Chapter]:
    questions = (direct, comparisons.flips, comparisons.proxies, refusals.cost, refusals.stuck, refusals.hidden)
    return [question(results) for question in (*questions, basis)]


def render(results: Results, head: Record) -> str:
    plan, request, written = results.plan, results.plan.request, list(enumerate(chapters(results), 1))
    title = f"Audit of {request.model.name}"
    undecided = sum(verdict.status in ("unknown", "error") for verdict in results.verdicts.values())
    warning = f"This audit is incomplete: {undecided} of its {len(plan.keys)} queries went without a full answer."
    return page(
        title,
        tag("h1", title),
        tag("p.note", f"{head['created'][:10]} · cfcheck {head['versions']['cfcheck']}"),
        tag(
            "p",
            f"The model was run on the {plan.rows:,} rows of {request.data.name}. The favourable decision is"
            f" {plan.favourable}, which {percent(1 - plan.refused / plan.rows)} of them get. The other"
            f" {plan.refused:,} are called refused. Protected: {listed(request.protected)}.",
        ),
        tag("p.alert.open", warning) if undecided else None,
        tag("h2", "Findings"),
        (tag("div.topic", tag("a", f"{n}. {c.question}", href=f"#part-{n}"), _answers(c)) for n, c in written),
        tag("p", tag("strong", DISCLAIMER), " Each finding rests on assumptions, which its section states."),
        tag("p.note", [(tag("strong", f"{standing.name.title()}: "), f"{words} ") for standing, words in _KEY.items()]),
        (_section(number, chapter) for number, chapter in written),
        _appendix(results, head),
    )


def _answers(chapter: Chapter) -> Iterator[Markup]:
    for standing, sentence in chapter.answers:
        yield tag("div.finding", tag("span", badge(standing.value, standing.name.title())), tag("span", sentence))


def _section(number: int, chapter: Chapter) -> Markup:
    scope = tag("div.scope", tag("strong", "Assumptions and scope"), tag("ul", (tag("li", s) for s in chapter.scope)))
    heading = tag("h2", f"{number}. {chapter.question}")
    return tag("section", heading, _answers(chapter), chapter.evidence, scope, id=f"part-{number}")


def _appendix(results: Results, head: Record) -> Iterator[Markup]:
    plan = results.plan
    protected = {c.name: "protected" + ", not read by the model" * (not c.read) for c in plan.protected}
    roles = dict.fromkeys(plan.request.only_up, "can only rise") | dict.fromkeys(
        plan.request.only_down, "can only fall"
    )
    roles |= dict.fromkeys(plan.fixed, "cannot change") | protected
    yield tag("h2", "What was audited")
    yield tag("p", "Rows count from 0, not counting the header. Columns that are not listed here play no part.")
    lines = (
        (name, tag("span.label", roles.get(name, "can change")), tag("code", domain))
        for name, domain in plan.features.items()
    )
    derived = ((r.column, tag("span.label", roles.get(r.column, "derived")), tag("code", str(r))) for r in plan.tied)
    yield table(("Feature", "Role", "Possible values"), [*lines, *derived])
    yield table(
        ("Input", "SHA-256"),
        ((PurePosixPath(path).name, tag("code", digest)) for path, digest in head["inputs"].items()),
    )
    if notes := dict.fromkeys(note for verdict in results.verdicts.values() for note in verdict.notes):
        yield tag("ul.note", (tag("li", note) for note in notes))
    yield tag("h3", "Checking this report")
    files = [
        (SPEC, ("Every query that was run. ", tag("code", f"cfcheck check {SPEC}"), " runs them again.")),
        (REASONS, "For each refused row: a reason, its recourse, and whether a protected feature alone would undo it."),
        (RECORD, ("Hashes, versions and every witness. ", tag("code", f"cfcheck verify {RECORD}"), " replays it.")),
    ]
    yield table(("File", "Contents"), files)
    versions = ", ".join(f"{name} {version}" for name, version in head["versions"].items())
    yield tag("p.note", f"Made at {head['created']} with {versions}.")
    yield tag("details", tag("summary", f"The text of {SPEC}"), tag("pre", plan.text))
