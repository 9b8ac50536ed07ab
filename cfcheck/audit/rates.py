"""How often each group gets the favourable decision, and how often the decision is wrong."""

from __future__ import annotations

from collections.abc import Iterator

from cfcheck.audit import intervals
from cfcheck.audit.chapter import FEW, Chapter, Standing, listed
from cfcheck.audit.groups import Group, Protected
from cfcheck.audit.intervals import ConfidenceInterval
from cfcheck.audit.results import Results
from cfcheck.audit.script import FAVOURED, WRONGLY_FAVOURED, WRONGLY_REFUSED
from cfcheck.report.canvas import BLUE, FAINT, INK, ORANGE, Canvas
from cfcheck.report.findings import percent
from cfcheck.report.markup import Markup, figure, table, tag

_FOUR_FIFTHS = 0.8
_SAMPLING = (
    "In brackets is a 95% confidence interval, which takes the rows for a random sample: Wilson’s for a rate, and for a"
    " ratio the two combined on the log scale. Each stands alone, with no allowance for the number of groups."
)
_HANDFUL = f"No rate is given for fewer than {FEW} rows."


def impact(results: Results) -> Chapter:
    chapter = Chapter(
        "Are the groups favoured equally often?",
        [
            "The adverse-impact ratio is a group’s rate over its reference’s. One under 0.8, the “four-fifths rule”,"
            " is a common prompt to look closer. It is no legal test, and shows no cause.",
            _SAMPLING,
            _HANDFUL,
        ],
    )
    lines = []
    for column in results.plan.protected:
        ratios = {group: found for group in column.compared if (found := _ratio(results, column, group))}
        known = _are_known(chapter, results, column, FAVOURED)
        if ratios:
            group, least = min(ratios.items(), key=lambda entry: entry[1].value)
            chapter.answer(
                Standing.MEASURED,
                f"The {'lowest ' * (len(ratios) > 1)}adverse-impact ratio by {column.name} is {_times(least)}, for"
                f" {group.label} against {column.reference.label}. {_judged(least)}",
                f"ratio {least.value:.2f} for {group.label}",
            )
        elif known:
            never = results.value((FAVOURED, column.reference)) == 0
            why = "nobody in the reference gets it" if never else "the groups have too few rows"
            chapter.answer(Standing.NOTED, f"No ratio is given by {column.name}: {why}.", f"no ratio by {column.name}")
        lines += [
            (group.label, f"{group.size:,}", _cell(results, FAVOURED, group), _ratio_cell(results, column, group))
            for group in column.groups
        ]
    chapter.evidence.append(table(("Group", "Rows", "Favourable", "Adverse-impact ratio"), lines, (1, 2, 3)))
    return chapter


def errors(results: Results) -> Chapter:
    chapter = Chapter(
        "How often is the decision wrong, by group?",
        [
            f"A row merited the favourable decision if {results.plan.request.outcome}. Unrecorded ones are left out.",
            "Wrongly refused is a share of those who merited it, and wrongly favoured of those who did not.",
            "If outcomes are known only for people who were accepted, these rates do not describe the others.",
            _SAMPLING,
            _HANDFUL,
        ],
    )
    topics, lines = {WRONGLY_REFUSED: "wrongly refused", WRONGLY_FAVOURED: "wrongly favoured"}, []
    for column in results.plan.protected:
        for topic, words in topics.items():
            known = _are_known(chapter, results, column, topic)
            rates = {group: found for group in column.groups if (found := _rate(results, topic, group))}
            if len(rates) > 1:
                is_first = topic == WRONGLY_REFUSED or not chapter.briefs
                (first, low), *_, (last, high) = sorted(rates.items(), key=lambda entry: entry[1].value)
                chapter.answer(
                    Standing.MEASURED,
                    f"The share {words} runs from {_share(low)} for {first.label} to {_share(high)} for {last.label}.",
                    f"{words}: {percent(low.value)} to {percent(high.value)} by {column.name}" * is_first,
                )
            elif known:
                sentence = f"Too few rows to compare the shares {words} by {column.name}"
                chapter.answer(
                    Standing.NOTED, f"{sentence}.", f"too few rows by {column.name}" * (topic == WRONGLY_REFUSED)
                )
        lines += [(group.label, *(_cell(results, topic, group) for topic in topics)) for group in column.groups]
    chapter.evidence.append(table(("Group", "Wrongly refused", "Wrongly favoured"), lines, (1, 2)))
    return chapter


def chart(results: Results) -> Iterator[Markup]:
    """Each group's rate with its interval, beside four fifths of its reference's."""
    left, width, line, title = 250, 330, 21, "The share of each group that gets the favourable decision"
    canvas, y, right = Canvas(), 24, left + width
    columns = [(c, [group for group in c.groups if group.formula]) for c in results.plan.protected]
    bottom = y + sum(line * len(groups) + 8 for _, groups in columns) - 8
    for x, heading in ((left - 14, "rows"), (right + 66, "favourable"), (878, "adverse-impact ratio")):
        canvas.text(x, 14, heading, "end", fill=FAINT)
    for tick in range(0, 101, 25):
        canvas.path("M", left + width * tick / 100, y, "V", bottom, stroke="#e3e7eb")
        canvas.text(left + width * tick / 100, bottom + 15, f"{tick}%", "middle", font_size=12, fill=FAINT)
    for column, groups in columns:
        if reference := _rate(results, FAVOURED, column.reference):
            mark = left + width * reference.value * _FOUR_FIFTHS
            canvas.path("M", mark, y, "v", line * len(groups), stroke=ORANGE, stroke_width=1.5, stroke_dasharray="4 3")
        for group in groups:
            canvas.text(0, y + 15, group.label, longest=25)
            canvas.text(left - 14, y + 15, f"{group.size:,}", "end")
            if rate := _rate(results, FAVOURED, group):
                colour, (low, high) = INK if group is column.reference else BLUE, (rate.low, rate.high)
                canvas.path("M", left + width * low, y + 10, "H", left + width * high, stroke=colour, stroke_width=2)
                canvas.circle(left + width * rate.value, y + 10, 4.5, colour)
            canvas.text(right + 66, y + 15, percent(rate.value) if rate else _count(results, FAVOURED, group), "end")
            canvas.text(878, y + 15, _ratio_cell(results, column, group), "end")
            y += line
        y += 8
    small = [group.label for _, groups in columns for group in groups if group.size < FEW]
    caption = f"{title}, with its 95% confidence interval. The dashed line is four fifths of the reference’s."
    caption += f" Too few rows for a rate: {listed(small)}." if small else ""
    yield tag("div.chart", figure(canvas.svg(title, 880, bottom + 20), caption))


def _rate(results: Results, topic: str, group: Group) -> ConfidenceInterval | None:
    share, size = results.value((topic, group)), results.plan.sizes.get((topic, group))
    return None if share is None or size is None or size.rows < FEW else intervals.rate(float(share), size.effective)


def _ratio(results: Results, column: Protected, group: Group) -> ConfidenceInterval | None:
    own, reference = (_rate(results, FAVOURED, which) for which in (group, column.reference))
    return intervals.ratio(own, reference) if own and reference else None


def _are_known(chapter: Chapter, results: Results, column: Protected, topic: str) -> bool:
    open_ = [v for group in column.groups if (v := results.verdicts.get((topic, group))) is not None and not v]
    for verdict in open_[:1]:
        chapter.unknown(f"The rates by {column.name}", verdict)
    return not open_


def _judged(ratio: ConfidenceInterval) -> str:
    if ratio.high < _FOUR_FIFTHS:
        return "The whole interval is under four fifths."
    return (
        "The interval reaches under four fifths." if ratio.low < _FOUR_FIFTHS else "The interval is above four fifths."
    )


def _cell(results: Results, topic: str, group: Group) -> str:
    return _share(rate) if (rate := _rate(results, topic, group)) else _count(results, topic, group)


def _count(results: Results, topic: str, group: Group) -> str:
    share, size = results.value((topic, group)), results.plan.sizes.get((topic, group))
    if size is None or share is None:
        return "unknown" if size else "–"
    return "too few" if results.plan.weight else f"{round(share * size.rows)} of {size.rows}"


def _ratio_cell(results: Results, column: Protected, group: Group) -> str:
    if group is column.reference:
        return "reference"
    return _times(ratio) if (ratio := _ratio(results, column, group)) else "–"


def _share(rate: ConfidenceInterval) -> str:
    return f"{percent(rate.value)} ({percent(rate.low)} to {percent(rate.high)})"


def _times(ratio: ConfidenceInterval) -> str:
    return f"{ratio.value:.2f} ({ratio.low:.2f} to {ratio.high:.2f})"
