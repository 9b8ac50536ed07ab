"""Whether a protected column alone can change a decision."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from cfcheck.audit.chapter import Chapter, Standing, listed
from cfcheck.audit.results import Results, cause
from cfcheck.audit.script import Key
from cfcheck.report.findings import counted, percent
from cfcheck.report.html import pair
from cfcheck.report.markup import Markup, tag
from cfcheck.spec.verdict import Verdict

_TOPICS = ("gain", "lose", "anywhere")


def direct(results: Results) -> Chapter:
    chapter = Chapter(
        "Can a protected feature alone change a decision?",
        [
            "Only the protected column changes, to any other of its possible values. Everything else about the person"
            " stays as it is, but for a column that is derived from it.",
            "Every row is tried, and so is every combination of the possible values under “What was audited”, realistic"
            " or not. Nothing is sampled.",
            "A proof here does not show that the model is fair: other columns can stand in for a protected one.",
        ],
    )
    shown = 0
    for topic, names in results.verdicts:
        if topic == "anywhere" and isinstance(names, tuple):
            verdicts = {topic: results.verdicts[topic, names] for topic in _TOPICS}
            standing, sentence = _answer(results, names, *verdicts.values())
            told = len(names) == 1 or all(found is Standing.PROVED for found, _ in chapter.briefs)
            chapter.answer(standing, sentence, _brief(standing, names, verdicts["gain"], verdicts["lose"]) * told)
            failed = [topic for topic in _TOPICS if verdicts[topic].status == "fail"]
            if failed and not (len(names) > 1 and shown):
                chapter.evidence += _example(verdicts[failed[0]], names, failed[0] == "gain")
                shown += 1
    for name in results.plan.read:
        _gap(chapter, results, name)
        chapter.tendency(f"Among which rows {name} tends to decide", results, ("tendency", (name,)))
        chapter.where(f"has a decision that turns on {name}", results, ("decides", (name,)))
    return chapter


def _brief(standing: Standing, names: tuple[str, ...], gain: Verdict, lose: Verdict) -> str:
    if standing is not Standing.FOUND:
        return f"{listed(names)}: {'no' if standing is Standing.PROVED else 'not known'}"
    if "fail" not in (gain.status, lose.status):
        return f"{listed(names)}: yes, for some possible input"
    many = None if gain.failures is None or lose.failures is None else gain.failures + lose.failures
    return f"{listed(names)}: yes, for {counted(many, 'row') if many else 'some rows'}"


def _gap(chapter: Chapter, results: Results, name: str) -> None:
    """The most that a protected feature is worth."""
    keys: dict[Key, str] = {("row gap", (name,)): "at a row", ("gap", (name,)): "at any possible input"}
    gaps, open_ = [], []
    for key, where in keys.items():
        if (gap := results.value(key)) is not None:
            gaps.append(f"{float(gap):.3g} {where}")
        elif key in results.left_out and (interval := results.left_out[key].interval):
            low, high = math.floor(1000 * interval[0]) / 1000, math.ceil(1000 * interval[1]) / 1000
            gaps.append(f"between {low:g} and {high:g} {where}")
        else:
            open_.append(key)
    if gaps:
        sentence = f"The most that {name} alone moves {results.plan.score} is {', and '.join(gaps)}."
        chapter.answer(Standing.MEASURED, sentence)
    for key in open_:
        chapter.skipped(f"The most that {name} moves the score {keys[key]}", results, key)


def _answer(
    results: Results, names: tuple[str, ...], gain: Verdict, lose: Verdict, anywhere: Verdict
) -> tuple[Standing, str]:
    subject = f"only {names[0]}" if len(names) == 1 else f"only {listed(names)}, one or several at once,"
    undecided = [verdict for verdict in (gain, lose) if verdict.status not in ("pass", "fail")]
    if "fail" in (gain.status, lose.status):
        rows = results.plan.rows
        if gain.failures is None or lose.failures is None or undecided:
            return Standing.FOUND, f"Yes. Changing {subject} changes the decision for some rows. They were not counted."
        many = gain.failures + lose.failures
        return Standing.FOUND, (
            f"Yes. Changing {subject} changes the decision for {many:,} of the {rows:,} rows ({percent(many / rows)}):"
            f" {gain.failures:,} would gain the favourable decision, and {lose.failures:,} would lose it."
        )
    in_data = f"For the rows it is not known, because {cause(undecided[0])}." if undecided else "No row is affected."
    if anywhere.status == "fail":
        return Standing.FOUND, f"Yes. For some possible input, changing {subject} changes the decision. {in_data}"
    if anywhere and not undecided:
        unread = " The model does not read this column." * (names[0] not in results.plan.read)
        # The count of inputs that were tried is left out, since each may stand for many.
        scope = re.sub(r" \([^()]*\)$", "", anywhere.scope)
        where = f", where {listed(results.plan.constraints)}" if results.plan.constraints else ""
        return (
            Standing.PROVED,
            f"No. Changing {subject} changes no decision, at any row or at {scope}{where}.{unread}",
        )
    beyond = "" if anywhere else f" For other possible inputs it is not known, because {cause(anywhere)}."
    return Standing.UNKNOWN, f"Whether changing {subject} can change a decision is open. {in_data}{beyond}"


def _example(verdict: Verdict, names: tuple[str, ...], gains: bool) -> Iterator[Markup]:
    witness = verdict.witness
    if witness is None or witness.world is None or not witness.counterparts:
        return
    yield tag("h3", f"Two cases that differ only in {listed(names, 'or')}")
    first = "A possible input" if witness.row is None else f"Row {witness.row}"
    before, after = ("refused", "favourable") if gains else ("favourable", "refused")
    yield pair(witness.world, witness.counterparts[0], (first, "Its twin"), ("The decision", before, after))
