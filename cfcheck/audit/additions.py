"""The questions that the user adds: the spec's own checks, and how another model differs."""

from __future__ import annotations

from cfcheck.audit.chapter import Chapter, Standing, part
from cfcheck.audit.results import Results
from cfcheck.report import text
from cfcheck.report.markup import table, tag


def checks(results: Results) -> Chapter:
    scope = f"These are the checks of {results.plan.title}, as they are written there. Its other queries are not run."
    chapter = Chapter("Do the spec’s own checks hold?", [scope])
    verdicts = [verdict for (topic, _), verdict in results.verdicts.items() if topic == "own"]
    for verdict in verdicts:
        if verdict.status in ("unknown", "error"):
            chapter.unknown(f"“{verdict.title}”", verdict)
            continue
        truth = text.coverage(verdict)
        if verdict and verdict.verb == "refute":
            chapter.answer(Standing.NOTED, f"“{verdict.title}” is refuted, as the spec expects: {truth}.")
        elif verdict:
            vacuous = " It is vacuous at some members." * bool(verdict.unintended)
            chapter.answer(Standing.PROVED, f"“{verdict.title}” passes: {truth}.{vacuous}")
        else:
            fault = f"“{verdict.title}” {'is not refuted' if verdict.verb == 'refute' else 'fails'}"
            chapter.answer(Standing.FOUND, f"{fault}: {truth}.", fault)
            chapter.evidence += [tag("h3", verdict.title), tag("pre", "\n".join(text.details(verdict)))]
    if passed := sum(map(bool, verdicts)):
        refuted = sum(bool(verdict) and verdict.verb == "refute" for verdict in verdicts)
        brief = f"{passed} of {len(verdicts)} pass" + f", {refuted} by being refuted" * bool(refuted)
        chapter.briefs.append((Standing.NOTED if refuted else Standing.PROVED, brief))
    return chapter


def against(results: Results) -> Chapter:
    plan, key = results.plan, ("differ", None)
    name = path.name if (path := plan.request.other_file) else f"“{plan.request.against}”"
    chapter = Chapter(
        f"Who gains and loses with {name}?",
        [
            "Both models decide the same rows. To gain is to be refused now, and favoured by the other.",
            "The other model is not itself audited, and nothing here says which of the two is right.",
        ],
    )
    if not (verdict := results.verdicts[key]):
        chapter.unknown("Who gains and loses", verdict)
        return chapter
    if not (gained := results.by_row(key)):
        sentence = f"Nobody. The two agree on all {plan.rows:,} rows, though they may differ on other inputs."
        chapter.answer(Standing.PROVED, sentence, "nobody among the rows")
        return chapter
    gains, losses = ([row for row in gained if gained[row] is side] for side in (True, False))
    chapter.answer(
        Standing.FOUND,
        f"The two differ on {part(len(gained), plan.rows)} of the {plan.rows:,} rows: {len(gains):,} would gain the"
        f" favourable decision, and {len(losses):,} would lose it.",
        f"{len(gains):,} gain, and {len(losses):,} lose",
    )
    lines = (
        (g.label, f"{g.size:,}", *(part(int((c.group_of[rows] == place).sum()), g.size) for rows in (gains, losses)))
        for c in plan.protected
        for place, g in enumerate(c.groups)
    )
    chapter.evidence.append(table(("Group", "Rows", "Would gain it", "Would lose it"), lines, (1, 2, 3)))
    chapter.tendency("Among which rows they tend to differ", results, ("tendency", None))
    if gains:
        chapter.where("would gain", results, ("gains", None))
    if losses:
        chapter.where("would lose", results, ("losses", None))
    return chapter
