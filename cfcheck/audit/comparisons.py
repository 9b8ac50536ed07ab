"""Each group beside its reference: how many decisions would change, and which columns give the group away."""

from __future__ import annotations

from collections.abc import Iterator
from math import sqrt

from cfcheck.audit.chapter import FEW, Chapter, Standing, listed
from cfcheck.audit.groups import Group, Protected
from cfcheck.audit.results import Results
from cfcheck.explain.coupling.disparity import Direction, Disparity, Flips
from cfcheck.explain.fairness.proxies import Proxy
from cfcheck.report import charts
from cfcheck.report.canvas import BLUE, GREY, SKY
from cfcheck.report.charts import Bar
from cfcheck.report.findings import percent
from cfcheck.report.markup import Markup, figure, table, tag
from cfcheck.report.pictures import disparity

# A rule must pick this many of the group, and beat this many standard errors, to be more than a search's luck.
_FEWEST_PICKED, _ERRORS = 10, 4
_METHODS = {"flipped": "with only the column changed", "matched": "as matched rows"}


def flips(results: Results) -> Chapter:
    chapter = Chapter(
        "How many decisions would differ in another group?",
        [
            "“Only the column changed” gives each row the nearest value of the reference group, and keeps the rest"
            " (the l1 norm). It measures the direct effect alone.",
            "“Matched” pairs the group’s rows with real rows of the reference group, so that the pairs are as alike as"
            " they can be overall (optimal transport). It includes whatever goes with the group in this data, justified"
            " or not, and shows no cause.",
            "Together, a group’s matches have the reference’s own rate. The matching tells who gains and who loses.",
            "Where several matchings are equally good, the figure is their most even blend, and the range covers them"
            " all.",
            "The figures describe these rows. They carry no margin of error for a wider population.",
            f"A group of fewer than {FEW} rows is not compared.",
        ],
    )
    for column in results.plan.protected:
        chapter.scope += [f"The reference is {column.reference.label} (set this with --reference).", *column.remarks]
        found: dict[Group, dict[str, Disparity]] = {}
        comparable = [group for group in column.compared if min(group.size, column.reference.size) >= FEW]
        if small := [group.label for group in column.compared if group not in comparable]:
            sentence = f"There are too few rows to compare {listed(small)} with {column.reference.label}."
            chapter.answer(Standing.NOTED, sentence, f"too few rows by {column.name}" * (not comparable))
        for group in comparable:
            verdicts = {topic: results.verdicts[topic, group] for topic in _METHODS}
            if known := {topic: verdict.value for topic, verdict in verdicts.items() if verdict}:
                found[group] = known
                chapter.answer(Standing.MEASURED, _sentence(column, group, known))
            for topic in [topic for topic in _METHODS if topic not in known]:
                chapter.unknown(f"{group.label}, {_METHODS[topic]}", verdicts[topic])
        chapter.evidence += _evidence(column, found) if found else ()
        if ways := {group: known["matched"].directions[0] for group, known in found.items() if "matched" in known}:
            group, way = max(ways.items(), key=lambda entry: _changed(entry[1]))
            brief = f"{group.label}: {percent(way.gain.share + way.lose.share)}, if matched"
            chapter.briefs.append((Standing.MEASURED, brief))
    return chapter


def _sentence(column: Protected, group: Group, known: dict[str, Disparity]) -> str:
    there, back = next(iter(known.values())).directions
    sentences = [
        f"{percent(there.before)} of the {group.size:,} rows with {group.label} get the favourable decision, against"
        f" {percent(back.before)} with {column.reference.label}."
    ]
    for topic, opening in (
        ("flipped", f"With only {column.name} {'moved just across the cut' if column.banded else 'changed'}"),
        ("matched", "Matched with comparable rows of that group"),
    ):
        if topic in known:
            way = known[topic].directions[0]
            sentences.append(
                f"{opening}, {percent(way.gain.share)} would gain it and {percent(way.lose.share)} lose it."
            )
    return " ".join(sentences)


def _evidence(column: Protected, found: dict[Group, dict[str, Disparity]]) -> Iterator[Markup]:
    def bars(known: dict[str, Disparity]) -> Iterator[Bar]:
        now = next(iter(known.values())).directions[0].before
        yield Bar("as they are", float(now), percent(now), GREY)
        for topic, gap in known.items():
            after = gap.directions[0].after
            yield Bar(_METHODS[topic], float(after), percent(after), BLUE if topic == "matched" else SKY)

    def line(group: Group, topic: str, way: Direction) -> tuple[str, ...]:
        return group.label, _METHODS[topic], _ranged(way.gain), _ranged(way.lose)

    yield tag("h3", f"Had they been in the group {column.reference.label}")
    title = "The share that gets the favourable decision"
    yield figure(charts.bars(title, [(group.label, list(bars(known))) for group, known in found.items()]), f"{title}.")
    lines = (line(group, topic, gap.directions[0]) for group, known in found.items() for topic, gap in known.items())
    yield table(("Group", "Compared", "Would gain it", "Would lose it"), lines, (2, 3))
    if matched := [(group, known["matched"]) for group, known in found.items() if "matched" in known]:
        group, gap = max(matched, key=lambda entry: entry[0].size * _changed(entry[1].directions[0]))
        caption = (
            f"The matching for {group.label}{', which has the most changes' * (len(matched) > 1)}."
            " Left: who keeps, gains or loses the favourable decision. Right: an even selection of"
            " pairs, each a line from a row to its match, on the columns that go most with a changed decision."
        )
        yield figure(disparity.draw(gap), caption)


def _changed(way: Direction) -> float:
    return float(way.gain.share + way.lose.share)


def _ranged(moved: Flips) -> str:
    low, high = map(percent, moved.bounds or (0, 0))
    return percent(moved.share) + f" ({low} to {high})" * (low != high)


def proxies(results: Results) -> Chapter:
    chapter = Chapter(
        "Do other columns give a protected group away?",
        [
            "A proxy is a rule over one or two of the model’s other inputs that picks out a group here. That one"
            " exists does not show that the model uses it.",
            "Strength is the correlation between rule and group: 0 is chance, and 1 is a perfect stand-in. It is called"
            " weak below 0.3, and strong from 0.6.",
            "The search for rules is greedy, so a stronger or longer one may exist. The figures shown are exact.",
            f"None is reported for a group of under {FEW} rows, if it picks fewer than {_FEWEST_PICKED} of them, or if"
            f" its strength is within {_ERRORS} standard errors of chance.",
        ],
    )
    lines, rows, strongest = [], results.plan.rows, list[tuple[float, str]]()
    for (topic, group), verdict in results.verdicts.items():
        if topic != "proxies" or not isinstance(group, Group):
            continue
        if not verdict:
            chapter.unknown(f"Proxies for {group.label}", verdict)
        elif min(group.size, rows - group.size) < FEW:
            chapter.answer(Standing.NOTED, f"There are too few rows to tell a proxy for {group.label} from chance.")
        elif not (ranked := [proxy for proxy in verdict.value.ranked if _is_telling(proxy, group, rows)]):
            chapter.answer(Standing.MEASURED, f"No proxy for {group.label} was found beyond chance. One may exist.")
        else:
            best = ranked[0]
            strength = "weak" if best.correlation < 0.3 else "moderate" if best.correlation < 0.6 else "strong"
            strongest.append((best.correlation, f"{group.label}: a {strength} proxy ({best.correlation:.2f})"))
            chapter.answer(
                Standing.MEASURED,
                f"The best proxy found for {group.label} is {strength} (correlation {best.correlation:.2f}). It uses"
                f" {' and '.join(best.features)}, and {percent(best.precision)} of the rows it picks are in the group,"
                f" against {percent(verdict.value.share)} of all rows.",
            )
            label = tag("span.label", group.label)
            lines += [
                (label, tag("code", p.formula), f"{p.correlation:.2f}", percent(p.precision), percent(p.recall))
                for p in ranked
            ]
    if not chapter.answers:
        chapter.answer(Standing.MEASURED, "The model reads no other column.")
    if strongest or not chapter.briefs:
        searched = any(standing is Standing.MEASURED for standing, _ in chapter.answers)
        none = (Standing.MEASURED, "none was found") if searched else (Standing.NOTED, "too few rows")
        chapter.briefs.append((Standing.MEASURED, max(strongest)[1]) if strongest else none)
    header = ("Group", "Rule", "Strength", "Right", "Reach")
    key = (
        "Right: of the rows that the rule picks, the share in the group. Reach: of the group, the share that it picks."
    )
    chapter.evidence += [table(header, lines, (2, 3, 4)), tag("p.note", key)] if lines else []
    return chapter


def _is_telling(proxy: Proxy, group: Group, rows: int) -> bool:
    return proxy.recall * group.size >= _FEWEST_PICKED and proxy.correlation * sqrt(rows) >= _ERRORS
