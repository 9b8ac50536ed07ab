"""The refused rows: what recourse costs, who has none, and whose refusal hides a protected explanation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TypeVar

import numpy as np

from cfcheck.audit.chapter import Chapter, Standing, listed, part
from cfcheck.audit.groups import Group, Protected
from cfcheck.audit.plan import Key
from cfcheck.audit.request import REASONS
from cfcheck.audit.results import Results
from cfcheck.explain.nearest import Way
from cfcheck.formula.printer import changes_text
from cfcheck.report import charts
from cfcheck.report.findings import counted, percent
from cfcheck.report.markup import Markup, figure, table, tag

Found = TypeVar("Found")

_RECOURSE: Key = ("recourse", None)
_EXAMPLES = 5
_FEATURES = 10


def cost(results: Results) -> Chapter:
    chapter = Chapter(
        "What would a refused person have to change?",
        [
            "Recourse is the smallest allowed change that would get the favourable decision. It is proved smallest"
            " among those that land on the features’ steps, and lies between steps only if none of those would do.",
            *_limits(results),
            "The cost adds up the changes: 1 for a category, and for a number the fraction of its range in the data. It"
            " does not measure real effort, and one outlier in a column makes changes to it look cheap.",
            "Features that are not derived change independently, so a proposed change may be unrealistic.",
            "Where several changes are equally cheap, one of them is shown and counted.",
        ],
    )
    if not _reached(chapter, results, _RECOURSE, "The cost of recourse"):
        return chapter
    ways = _ways(results.by_row(_RECOURSE))
    if not ways:
        chapter.answer(Standing.MEASURED, f"No cost can be given, since none of {_covered(results)} has recourse.")
        return chapter
    unit = " A cost of 0.1 is a tenth of one number’s range, and a changed category costs 1."
    for column in results.plan.protected:
        costs = {group: [float(w.distance) for w in found] for group, found in _grouped(column, ways).items() if found}
        spreads = {group: np.quantile(values, [0.25, 0.5, 0.75]).tolist() for group, values in costs.items()}
        medians = listed(f"{spread[1]:.3g} for {group.label}" for group, spread in spreads.items())
        chapter.answer(
            Standing.MEASURED,
            f"The median cost is {medians}{_so_far(results, _RECOURSE)}." + unit * (not chapter.evidence),
        )
        lines = [(f"{group.label} ({len(costs[group]):,})", spread) for group, spread in spreads.items()]
        caption = "The median, and the middle half, among the refused rows that have recourse (counted in brackets)."
        chapter.evidence += [tag("h3", f"By {column.name}"), figure(charts.spreads("cost of recourse", lines), caption)]
    changed = Counter(name for way in ways.values() for name in way.changes)
    name, count = changed.most_common(1)[0]
    sentence = f"The feature to change is most often {name}, in {percent(count / len(ways))} of these cases."
    chapter.answer(Standing.MEASURED, sentence)
    caption = "The share of cheapest changes that move each feature. If one of these cannot really change, use --fixed."
    chapter.evidence += _frequencies("What has to change", changed, len(ways), caption)
    return chapter


def stuck(results: Results) -> Chapter:
    scope = ["“No recourse” is a proof that no allowed change, however large, gets the favourable decision."]
    chapter = Chapter("Who has no way to a favourable decision?", [*scope, *_limits(results)])
    if not _reached(chapter, results, _RECOURSE, "Who has no recourse"):
        return chapter
    found = results.by_row(_RECOURSE)
    without = sorted(found.keys() - _ways(found).keys())
    if without:
        sentence = f"Of {_covered(results)}, {part(len(without), len(found))} cannot get it by any allowed change"
        chapter.answer(Standing.FOUND, f"{sentence}, with {_held(results)}.")
        lines = (line for column in results.plan.protected for line in _counts(column, found, without))
        chapter.evidence.append(table(("Group", "Refused", "With no recourse"), lines, (1, 2)))
        examples = ", ".join(map(str, without[: 2 * _EXAMPLES]))
        chapter.evidence.append(tag("p", f"The first are rows {examples}. {REASONS} has them all."))
    elif results.verdicts[_RECOURSE]:
        free = " This takes every unprotected feature to be changeable: narrow that with --changeable." * (
            not _restricted(results)
        )
        chapter.answer(Standing.PROVED, f"Nobody. Each of {_covered(results)} has an allowed change that works.{free}")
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
        chapter.answer(Standing.PROVED, "Nobody’s, since the model reads no protected column. Proxies are not covered.")
    for column in [column for column in results.plan.protected if column.read]:
        key: Key = ("hidden", (column.name,))
        if not _reached(chapter, results, key, f"Which refusals {column.name} alone would undo"):
            continue
        found = results.by_row(key)
        if undone := _ways(found):
            sentence = f"Of {_covered(results, key)}, {part(len(undone), len(found))} would get the favourable decision"
            chapter.answer(Standing.FOUND, f"{sentence} if only {column.name} were different.")
            chapter.evidence += _undone(column, found, undone, results.by_row(_RECOURSE))
        elif results.verdicts[key]:
            chapter.answer(Standing.PROVED, f"No refusal in this data would be undone by changing only {column.name}.")
    key = ("reasons", None)
    if _reached(chapter, results, key, "The reasons for refusal"):
        reasons = results.by_row(key)
        named = Counter(name for reason in reasons.values() for name in reason.features)
        for name in filter(named.__contains__, results.plan.read):
            sentence = f"Of {_covered(results, key)}, at least {part(named[name], len(reasons))} can be explained by"
            chapter.answer(Standing.MEASURED, f"{sentence} a reason that needs {name}, alone or with other features.")
        caption = f"The share of refusals whose reason names each feature{_so_far(results, key)}."
        chapter.evidence += _frequencies("What the reasons name", named, len(reasons), caption) if named else ()
    return chapter


def _undone(
    column: Protected, found: Mapping[int, object], undone: Mapping[int, Way], recourse: Mapping[int, object]
) -> Iterator[Markup]:
    def advice(row: int) -> str:
        way = recourse.get(row)
        return (
            changes_text(way.before, way.changes) if isinstance(way, Way) else "nothing would do" if way else "unknown"
        )

    yield tag("h3", f"Refusals that {column.name} alone would undo")
    yield table(("Group", "Refused", "Would be undone"), _counts(column, found, undone), (1, 2))
    first = list(undone.items())[:_EXAMPLES]
    lines = ((row, advice(row), changes_text(way.before, way.changes)) for row, way in first)
    yield table(("Row", "What they could be told to change", "What that would hide"), lines)
    yield tag("p.note", f"The first {len(first)} of {len(undone):,}. {REASONS} has them all.")


def _reached(chapter: Chapter, results: Results, key: Key, what: str) -> bool:
    """Whether the query has any row to speak of. The chapter is told of those it lacks."""
    verdict, reached = results.verdicts[key], len(results.by_row(key))
    if not verdict:
        chapter.unknown(what + f", beyond the first {reached:,} refused rows" * bool(reached), verdict)
    return reached > 0


def _covered(results: Results, key: Key = _RECOURSE) -> str:
    return f"the {'' if results.verdicts[key] else 'first '}{counted(len(results.by_row(key)), 'refused row')}"


def _so_far(results: Results, key: Key) -> str:
    return "" if results.verdicts[key] else f", among {_covered(results, key)}"


def _held(results: Results) -> str:
    request = results.plan.request
    ways = ((results.plan.fixed, "held fixed"), (request.only_up, "never falling"), (request.only_down, "never rising"))
    return ", and ".join(f"{listed(names)} {words}" for names, words in ways if names)


def _restricted(results: Results) -> bool:
    plan = results.plan
    return len(plan.fixed) > len(plan.protected) or bool(plan.request.only_up or plan.request.only_down)


def _limits(results: Results) -> Iterator[str]:
    request = results.plan.request
    yield f"These cannot change: {listed(results.plan.fixed)}."
    for names, direction in ((request.only_up, "rise"), (request.only_down, "fall")):
        yield from [f"These can only {direction}: {listed(names)}."] if names else []
    yield "Any other feature can take any value under “What was audited”, but for an empty or special one."
    yield from (f"{relation.column} follows, as {relation}." for relation in results.plan.tied)
    if not _restricted(results):
        yield "No other limit was given, so recourse may look easier than it is. See --fixed and --changeable."


def _ways(found: Mapping[int, object]) -> dict[int, Way]:
    return {row: way for row, way in found.items() if isinstance(way, Way)}


def _grouped(column: Protected, found: Mapping[int, Found]) -> dict[Group, list[Found]]:
    parts: list[list[Found]] = [[] for _ in column.groups]
    for place, value in zip(column.group_of[list(found)].tolist(), found.values(), strict=True):
        parts[place].append(value)
    return dict(zip(column.groups, parts, strict=True))


def _counts(column: Protected, refused: Iterable[int], some: Collection[int]) -> Iterator[tuple[str, str, str]]:
    chosen = set(some)
    for group, flags in _grouped(column, {row: row in chosen for row in refused}).items():
        yield group.label, f"{len(flags):,}", part(sum(flags), len(flags))


def _frequencies(title: str, counts: Counter[str], whole: int, caption: str) -> Iterator[Markup]:
    bars = [charts.Bar(name, count / whole, percent(count / whole)) for name, count in counts.most_common(_FEATURES)]
    cut = f" These are the commonest {_FEATURES} of {len(counts)}." * (len(counts) > _FEATURES)
    yield tag("h3", title)
    yield figure(charts.bars(title, [("", bars)]), caption + cut)
