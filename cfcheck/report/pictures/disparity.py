"""A disparity: the flow between outcomes, and some of its pairs as lines from member to counterpart."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from cfcheck.explain.coupling.disparity import Disparity, SampledPairs
from cfcheck.formula.arrays import Floats, Index
from cfcheck.formula.printer import literal_text
from cfcheck.report.canvas import BLUE, GREY, INK, ORANGE, Canvas
from cfcheck.report.findings import percent

_COLOURS = {0: GREY, 1: BLUE, -1: ORANGE}
_TOP, _HEIGHT, _GAP = 76, 240, 16
_FLOW, _PANEL = 350, 200
_TICKS = 12


def draw(disparity: Disparity) -> str:
    canvas, way = Canvas(), disparity.directions[0]
    gain, lose = float(way.gain.share), float(way.lose.share)
    width, height = max(_FLOW + _PANEL * len(disparity.sampled), 530) + 16, _TOP + _HEIGHT + 58
    title = f"{way.source} (left) and their counterparts with {way.target} (right)"
    canvas.text(16, 26, title, longest=width // 8, font_size=14)
    canvas.text(_FLOW / 2 + 10, _TOP - 16, disparity.outcome, "middle", 40, font_size=12)
    _flow(canvas, float(way.before), gain, lose)
    for k, pairs in enumerate(disparity.sampled):
        _panel(canvas, pairs, _FLOW + k * _PANEL)
    legend = {1: f"{percent(gain)} gain", -1: f"{percent(lose)} lose", 0: "no change"}
    for k, (flip, label) in enumerate(legend.items()):
        canvas.rect(16 + 130 * k, height - 27, 11, 11, _COLOURS[flip])
        canvas.text(32 + 130 * k, height - 18, label)
    return canvas.svg(title, width, height, 11)


def _flow(canvas: Canvas, before: float, gain: float, lose: float) -> None:
    left, right, scale, after = 104, _FLOW - 84, _HEIGHT - _GAP, before + gain - lose

    def level(above: float, lower_part: bool) -> float:
        return _TOP + above * scale + _GAP * lower_part

    ribbons = [
        (level(0, False), level(0, False), before - lose, 0),
        (level(before + gain, True), level(after + lose, True), 1 - before - gain, 0),
        (level(before - lose, False), level(after, True), lose, -1),
        (level(before, True), level(before - lose, False), gain, 1),
    ]
    middle = (left + right) / 2
    for start, end, weight, flip in ribbons:
        if weight > 1e-9:
            thick = max(weight * scale, 0.8)
            upper = "M", left, start, "C", middle, start, middle, end, right, end
            lower = "C", middle, end + thick, middle, start + thick, left, start + thick
            canvas.path(*upper, "v", thick, *lower, "Z", fill=_COLOURS[flip], fill_opacity="85%" if flip else "35%")
    for x, label_x, anchor, rate in ((left - 6, left - 10, "end", before), (right, right + 10, "start", after)):
        for word, top, weight in (("yes", level(0, False), rate), ("no", level(rate, True), 1 - rate)):
            canvas.rect(x, top, 6, max(weight, 0) * scale, INK)
            canvas.text(label_x, top + weight * scale / 2 + 4, f"{word} {percent(max(weight, 0))}", anchor)


def _panel(canvas: Canvas, pairs: SampledPairs, x: int) -> None:
    left, right, last = x + 96, x + _PANEL - 4, np.inf
    levels, starts, ends = (_TOP + (1 - heights) * _HEIGHT for heights in _heights(pairs))
    canvas.text((left + right) / 2, _TOP - 16, pairs.feature, "middle", 18, font_size=12)
    canvas.path("M", left, _TOP, "v", _HEIGHT, "M", right, _TOP, "v", _HEIGHT, stroke=INK)
    for y, value in zip(levels.tolist(), pairs.values, strict=True):
        if last - y >= _HEIGHT / (_TICKS + 6):
            canvas.text(left - 5, (last := y) + 4, literal_text(value), "end", 14)
    for start, end, flip in sorted(zip(starts, ends, pairs.flips, strict=True), key=lambda line: abs(line[2])):
        opacity, thick = ("70%", 1.4) if flip else ("35%", 1)
        canvas.path("M", left, start, "L", right, end, stroke=_COLOURS[flip], opacity=opacity, stroke_width=thick)


def _heights(pairs: SampledPairs) -> tuple[Floats, Floats, Floats]:
    """From 0 to 1: the height of each value, of each member, and of each counterpart."""
    old, new, flips = map(np.array, (pairs.before, pairs.after, pairs.flips))
    numbers = np.array([float(value) for value in pairs.values if isinstance(value, Fraction)])
    if len(numbers) > _TICKS:
        missing = len(pairs.values) - len(numbers)
        levels = np.r_[(numbers - numbers[0]) / np.ptp(numbers) * (0.9 if missing else 1), np.ones(missing)]
        return levels, levels[old], levels[new]
    # Each value is a band in which its lines lie side by side, so that their number shows.
    widths = np.maximum(*(np.bincount(side, minlength=len(pairs.values)) for side in (old, new)))
    floors = np.cumsum(widths + len(old) / 12) - widths - len(old) / 24
    total = widths.sum() + len(widths) * len(old) / 12
    starts, ends = ((floors[a] + _offsets(a, b, flips)) / total for a, b in ((old, new), (new, old)))
    return (floors + widths / 2) / total, starts, ends


def _offsets(band: Index, other: Index, flips: Index) -> Floats:
    """How far up its band each line lies. Those that stay in it come first, and so are level."""
    counts, order = np.bincount(band), np.lexsort((flips, other, other != band, band))
    offsets: Floats = np.argsort(order) + 0.5 - (np.cumsum(counts) - counts)[band]
    return offsets
