"""The refused rows: what counts against them, what they could change, who has no way, and what a refusal hides."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from cfcheck.audit.chapter import FEW, Chapter, Standing, listed, part
from cfcheck.audit.groups import Group, Protected
from cfcheck.audit.request import REASONS
from cfcheck.audit.results import Results
from cfcheck.audit.script import Key
from cfcheck.explain.nearest import Way
from cfcheck.formula.printer import changes_text
from cfcheck.report import charts
from cfcheck.report.findings import counted, percent
from cfcheck.report.findings.letters import factor_text, option_text
from cfcheck.report.markup import Markup, figure, table, tag

_RECOURSE: Key = ("recourse", None)
_ADVICE: Key = ("advice", None)
# Beyond these, a row's factors are only the protected ones, however little they count.
_PRINCIPAL = 4
_EXAMPLES = 5
_FEATURES = 10


def factors(results: Results) -> Chapter:
    chapter = Chapter(
        "What counts most against those who are refused?",
        [
            "A row’s principal factors are up to four features, each chosen by how much its score would rise with the"
            " values of favoured rows there, given the factors before it. A protected factor is never hidden.",
            "“Enough” is the share of those favoured rows whose values, in the row’s factors together, would undo its"
            " refusal.",
        ],
    )
    found = _reached(chapter, results, key := ("factors", None), "The factors")
    if not _is_telling(results, key):
        return chapter
    named = Counter(factor_text(factor) for each in found.values() for factor in each.factors[:_PRINCIPAL])
    if first := Counter(factor_text(each.factors[0]) for each in found.values() if each.factors):
        ((name, count),) = first.most_common(1)
        enough = percent(statistics.median(each.enough for each in found.values()))
        chapter.answer(
            Standing.MEASURED,
            f"The first factor is most often {name}: for {part(count, len(found))} of {_covered(results, key)}."
            + f" In the median case the factors are enough for {enough} of the favoured rows." * (len(found) >= FEW),
            f"most often {name}",
        )
        caption = f"How many of {_covered(results, key)} have each among their first four. {REASONS} has each row’s."
        chapter.evidence += _frequencies("The principal factors", named, len(found), caption)
    else:
        chapter.answer(Standing.MEASURED, f"No factor counts against any of {_covered(results, key)}.", "no factor")
    return chapter


def cost(results: Results) -> Chapter:
    advised = results.plan.request.limits_change
    chapter = Chapter(
        "What would a refused person have to change?",
        [
            *[
                "Advice changes few features, to round numbers, and clears the boundary by a margin. Going further in"
                " its directions is proved to work too, unless it is marked as fragile."
            ]
            * advised,
            "The least change is the nearest allowed input with the favourable decision. It is proved nearest among"
            " those on the features’ steps, and lies between steps only if none of those would do. It may rest on a"
            " quirk of the model, so it is a measure and not advice.",
            *_limits(results),
            "Its cost adds up the changes: 1 for a category, and for a number the fraction of the span from its 5th to"
            " its 95th percentile. It does not measure real effort.",
            "Where several changes are equally cheap, one of them is shown and counted.",
        ],
    )
    if advised:
        _advice(chapter, results)
    else:
        sentence = "No advice is given, since nothing says what a person can change. See --changeable and --allowed."
        chapter.answer(Standing.NOTED, sentence, "no advice, as nothing says what can change")
    found = _reached(chapter, results, _RECOURSE, "The least changes")
    if not _is_telling(results, _RECOURSE):
        return chapter
    if not (ways := _ways(found)):
        chapter.answer(Standing.MEASURED, f"No cost can be given, since none of {_covered(results)} has recourse.")
        return chapter
    # The rows that were finished in time are the easier ones, so their costs would mislead.
    for column in results.plan.protected if _is_whole(results, _RECOURSE) else ():
        _costs(chapter, column, ways)
    changed = Counter(name for way in ways.values() for name in way.changes)
    name, count = changed.most_common(1)[0]
    sentence = f"The least change most often moves {name}: for {part(count, len(ways))} of {counted(len(ways), 'row')}."
    chapter.answer(Standing.MEASURED, sentence)
    caption = "How many least changes move each feature. If one of these cannot really change, use --fixed."
    chapter.evidence += _frequencies("What the least changes move", changed, len(ways), caption)
    return chapter


def _advice(chapter: Chapter, results: Results) -> None:
    if _ADVICE not in results.verdicts.keys() | results.left_out.keys():
        chapter.answer(Standing.NOTED, "No advice is given, since no row was found to have a way.", "no advice")
        return
    if not (found := _reached(chapter, results, _ADVICE, "The advice")):
        return
    advised = {row: advice for row, advice in found.items() if advice.options}
    fragile = sum(all(option.fragile for option in advice.options) for advice in advised.values())
    chapter.answer(
        Standing.MEASURED,
        f"There is advice for {part(len(advised), len(found))} of {_covered(results, _ADVICE)}."
        + f" For {fragile:,} of them it is fragile." * bool(fragile),
        f"advice for {len(advised):,} of {len(results.plan.refused):,} refusals",
    )
    if first := list(advised.items())[:_EXAMPLES]:
        lines = ((row, [tag("div", option_text(option)) for option in advice.options]) for row, advice in first)
        note = f"The first {len(first)} of {len(advised):,}. {REASONS} has them all."
        chapter.evidence += [tag("h3", "Advice"), table(("Row", "Any one of these"), lines), tag("p.note", note)]


def _costs(chapter: Chapter, column: Protected, ways: Mapping[int, Way]) -> None:
    grouped = _grouped(column, ways).items()
    costs = {group: [float(ways[row].distance) for row in rows] for group, rows in grouped if len(rows) >= FEW}
    if len(costs) < 2:
        chapter.answer(Standing.NOTED, f"Too few refused rows have recourse to compare its cost by {column.name}.")
        return
    spreads = {group: np.quantile(values, [0.25, 0.5, 0.75]).tolist() for group, values in costs.items()}
    medians = listed(f"{spread[1]:.3g} for {group.label}" for group, spread in spreads.items())
    rest = " The other groups have too few cases." * (len(costs) < len(column.groups))
    chapter.answer(Standing.MEASURED, f"The median cost of the least change is {medians}.{rest}")
    lines = [(f"{group.label} ({len(costs[group]):,})", spread) for group, spread in spreads.items()]
    caption = "The median, and the middle half, among the refused rows that have recourse (counted in brackets)."
    chapter.evidence += [tag("h3", f"By {column.name}"), figure(charts.spreads("cost of recourse", lines), caption)]


def stuck(results: Results) -> Chapter:
    scope = ["“No recourse” is a proof that no allowed change, however large, gets the favourable decision."]
    chapter, key = Chapter("Who has no way to a favourable decision?", [*scope, *_limits(results)]), ("way", None)
    found = _reached(chapter, results, key, "Who has no recourse")
    if without := [row for row, has_way in found.items() if not has_way]:
        sentence = f"Of {_covered(results, key)}, {part(len(without), len(found))} cannot get it by any allowed change"
        brief = f"{len(without):,} of {len(results.plan.refused):,} refusals"
        chapter.answer(Standing.FOUND, f"{sentence}, with {_held(results)}.", brief)
        lines = (line for column in results.plan.protected for line in _counts(column, found, without))
        chapter.evidence.append(table(("Group", "Refused", "With no recourse"), lines, (1, 2)))
        examples = ", ".join(map(str, without[: 2 * _EXAMPLES]))
        chapter.evidence.append(tag("p", f"The first are rows {examples}. {REASONS} has them all."))
        chapter.where("has no recourse", results, ("stuck", None))
    elif results.verdicts[key]:
        free = not results.plan.request.limits_change
        chapter.answer(
            Standing.PROVED,
            f"Nobody. Each of {_covered(results, key)} has an allowed change that works."
            + " This takes every unprotected feature to be changeable: narrow that with --changeable." * free,
            "nobody" + ", if all that is unprotected can change" * free,
        )
    return chapter


def hidden(results: Results) -> Chapter:
    chapter = Chapter(
        "Whose refusal hides a protected explanation?",
        [
            "Advice on what to change never mentions a protected feature. It can be true and still hide that the same"
            " person, with another value there and nothing else changed, would not have been refused.",
            "A reason is a set of a row’s own values that guarantees refusal, whatever the others are, and from which"
            " none can be dropped. A row may have several. The one reported keeps protected features for as long as it"
            " can, so the count of those that name one is a lower bound.",
        ],
    )
    if not results.plan.read:
        sentence = "Nobody’s, since the model reads no protected column. Proxies are not covered."
        chapter.answer(Standing.PROVED, sentence, "nobody’s")
    for column in [column for column in results.plan.protected if column.read]:
        key: Key = ("hidden", (column.name,))
        found = _reached(chapter, results, key, f"Which refusals {column.name} alone would undo")
        if undone := _ways(found):
            sentence = f"Of {_covered(results, key)}, {part(len(undone), len(found))} would get the favourable decision"
            brief = f"{column.name}: {counted(len(undone), 'refusal')}"
            chapter.answer(Standing.FOUND, f"{sentence} if only {column.name} were different.", brief)
            chapter.evidence += _undone(column, found, undone)
        elif results.verdicts[key]:
            sentence = f"No refusal in this data would be undone by changing only {column.name}."
            chapter.answer(Standing.PROVED, sentence, f"{column.name}: none")
    key = ("reasons", None)
    reasons = _reached(chapter, results, key, "The full reasons for refusal")
    if _is_telling(results, key):
        named = Counter(name for reason in reasons.values() for name in reason.features)
        for name in filter(named.__contains__, results.plan.read):
            sentence = f"Of {_covered(results, key)}, at least {part(named[name], len(reasons))} can be explained by"
            chapter.answer(Standing.MEASURED, f"{sentence} a reason that needs {name}, alone or with other features.")
        caption = f"How many of {_covered(results, key)} have a reason that names each feature."
        chapter.evidence += _frequencies("What the reasons name", named, len(reasons), caption) if named else ()
    return chapter


def _undone(column: Protected, found: Mapping[int, object], undone: Mapping[int, Way]) -> Iterator[Markup]:
    yield tag("h3", f"Refusals that {column.name} alone would undo")
    yield table(("Group", "Refused", "Would be undone"), _counts(column, found, undone), (1, 2))
    first = list(undone.items())[:_EXAMPLES]
    lines = ((row, changes_text(way.before, way.changes)) for row, way in first)
    yield table(("Row", "What would undo it"), lines)
    yield tag("p.note", f"The first {len(first)} of {len(undone):,}. {REASONS} has them all.")


def _reached(chapter: Chapter, results: Results, key: Key, what: str) -> dict[int, Any]:
    """The query's finding at each row that has one. The chapter is told of the others."""
    found, refused = results.by_row(key), len(results.plan.refused)
    what += f", at {refused - len(found):,} of the {refused:,} refused rows" * bool(found)
    if key in results.left_out:
        chapter.skipped(what, results, key)
    elif not results.verdicts[key]:
        chapter.unknown(what, results.verdicts[key])
    return found


def _is_whole(results: Results, key: Key) -> bool:
    return len(results.by_row(key)) == len(results.plan.refused)


def _is_telling(results: Results, key: Key) -> bool:
    """A handful of rows say nothing of the others."""
    return _is_whole(results, key) or len(results.by_row(key)) >= FEW


def _covered(results: Results, key: Key = _RECOURSE) -> str:
    return f"the {counted(len(results.by_row(key)), 'refused row')}" + " with an answer" * (not _is_whole(results, key))


def _held(results: Results) -> str:
    request = results.plan.request
    ways = ((results.plan.fixed, "held fixed"), (request.only_up, "never falling"), (request.only_down, "never rising"))
    limits = [f"{listed(names)} {words}" for names, words in ways if names]
    return ", and ".join([*limits, *[f"“{request.allowed}”"] * bool(request.allowed)])


def _limits(results: Results) -> Iterator[str]:
    request = results.plan.request
    yield f"These cannot change: {listed(results.plan.fixed)}."
    for names, direction in ((request.only_up, "rise"), (request.only_down, "fall")):
        yield from [f"These can only {direction}: {listed(names)}."] if names else []
    yield from [f"A change must satisfy “{request.allowed}”."] if request.allowed else []
    yield "Within that, a feature can take any value under “What was audited”, but for an empty or special one."
    yield from [f"These follow from others: {listed(results.plan.derived)}."] if results.plan.derived else []
    if not request.limits_change:
        yield "No other limit was given, so recourse may look easier than it is. See --changeable and --allowed."


def _ways(found: Mapping[int, object]) -> dict[int, Way]:
    return {row: way for row, way in found.items() if isinstance(way, Way)}


def _grouped(column: Protected, rows: Iterable[int]) -> dict[Group, list[int]]:
    numbers = np.fromiter(rows, np.intp)
    return {group: numbers[column.group_of[numbers] == place].tolist() for place, group in enumerate(column.groups)}


def _counts(column: Protected, refused: Iterable[int], some: Iterable[int]) -> Iterator[tuple[str, str, str]]:
    chosen = _grouped(column, some)
    for group, rows in _grouped(column, refused).items():
        yield group.label, f"{len(rows):,}", part(len(chosen[group]), len(rows))


def _frequencies(title: str, counts: Counter[str], whole: int, caption: str) -> Iterator[Markup]:
    bars = [charts.Bar(name, count / whole, part(count, whole)) for name, count in counts.most_common(_FEATURES)]
    cut = f" These are the commonest {_FEATURES} of {len(counts)}." * (len(counts) > _FEATURES)
    yield tag("h3", title)
    yield figure(charts.bars(title, [("", bars)]), caption + cut)
