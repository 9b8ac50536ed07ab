"""A coupling as SVG: the flow between outcomes, and some of its pairs as lines from member to counterpart."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

from cfcheck.explain.coupling.pairs import percent
from cfcheck.formula.arrays import Floats, Index
from cfcheck.formula.domains import Categories, decode
from cfcheck.formula.printer import literal_text
from cfcheck.formula.terms import Var
from cfcheck.syntax.quoting import printable

_COLOURS = {0: "#9aa3ad", 1: "#0072b2", -1: "#d55e00"}
_TOP, _HEIGHT, _GAP = 76, 240, 16
_FLOW, _PANEL = 350, 200
_TICKS = 12


@dataclass(frozen=True)
class Axis:
    """Heights run from 0 to 1. A line is (the member's height, the counterpart's, +1 for a gain or -1 for a loss)."""

    name: str
    ticks: tuple[tuple[float, str], ...]
    lines: tuple[tuple[float, float, int], ...]

    @classmethod
    def of(cls, feature: Var, before: Floats, after: Floats, flips: Index) -> Axis:
        both = np.concatenate([before, after])
        values, rank = np.unique(both, return_inverse=True)
        known = values[~np.isnan(values)]
        if isinstance(feature.domain, Categories) or len(known) <= _TICKS:
            # Each value is a band in which its lines lie side by side, so that their number shows.
            old, new = np.split(rank, 2)
            widths = np.maximum(*(np.bincount(side, minlength=len(values)) for side in (old, new)))
            floors = np.cumsum(widths + len(old) / 12) - widths - len(old) / 24
            total = widths.sum() + len(values) * len(old) / 12
            levels = (floors + widths / 2) / total
            heights = [(floors[a] + _offsets(a, b, flips)) / total for a, b in ((old, new), (new, old))]
        else:
            top = 1 if len(known) == len(values) else 0.9
            levels = np.nan_to_num((values - known[0]) / (known[-1] - known[0]) * top, nan=1)
            heights = np.split(levels[rank], 2)
        ticks: list[tuple[float, str]] = []
        for level, value in zip(levels.tolist(), values.tolist(), strict=True):
            if not ticks or level - ticks[-1][0] >= 1 / (_TICKS + 6):
                ticks.append((level, literal_text(decode(value, feature.sort))))
        return cls(feature.name, tuple(ticks), tuple(zip(*(h.tolist() for h in heights), flips.tolist(), strict=True)))


def _offsets(band: Index, other: Index, flips: Index) -> Floats:
    """How far up its band each line lies. Those that stay in it come first, and so are level."""
    counts, order = np.bincount(band), np.lexsort((flips, other, other != band, band))
    offsets: Floats = np.argsort(order) + 0.5 - (np.cumsum(counts) - counts)[band]
    return offsets


def draw(outcome: str, source: str, target: str, before: float, gain: float, lose: float, axes: Sequence[Axis]) -> str:
    width, height = max(_FLOW + _PANEL * len(axes), 530) + 16, _TOP + _HEIGHT + 58
    title = f"{source} (left) and their counterparts with {target} (right)"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        ' role="img" font-family="sans-serif" font-size="11">',
        f"<title>{escape(printable(title))}</title>",
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        _text(16, 26, title, width // 8, size=14),
        _text(_FLOW / 2 + 10, _TOP - 16, outcome, 40, "middle", 12),
        *_flow(before, gain, lose),
        *(part for k, axis in enumerate(axes) for part in _panel(axis, _FLOW + k * _PANEL)),
    ]
    for k, (flip, label) in enumerate(
        {1: f"{percent(gain)} gain", -1: f"{percent(lose)} lose", 0: "no change"}.items()
    ):
        parts.append(f'<rect x="{16 + 130 * k}" y="{height - 27}" width="11" height="11" fill="{_COLOURS[flip]}"/>')
        parts.append(_text(32 + 130 * k, height - 18, label))
    return "\n".join([*parts, "</svg>"])


def _flow(before: float, gain: float, lose: float) -> Iterator[str]:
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
            upper = f"M{left} {start:.1f}C{middle} {start:.1f} {middle} {end:.1f} {right} {end:.1f}v{thick:.1f}"
            lower = f"C{middle} {end + thick:.1f} {middle} {start + thick:.1f} {left} {start + thick:.1f}Z"
            yield f'<path d="{upper}{lower}" fill="{_COLOURS[flip]}" fill-opacity="{0.85 if flip else 0.35}"/>'
    for x, label_x, anchor, rate in ((left - 6, left - 10, "end", before), (right, right + 10, "start", after)):
        for word, top, weight in (("yes", level(0, False), rate), ("no", level(rate, True), 1 - rate)):
            yield f'<rect x="{x}" y="{top:.1f}" width="6" height="{max(weight, 0) * scale:.1f}" fill="#333"/>'
            yield _text(label_x, top + weight * scale / 2 + 4, f"{word} {percent(max(weight, 0))}", anchor=anchor)


def _panel(axis: Axis, x: int) -> Iterator[str]:
    left, right = x + 96, x + _PANEL - 4

    def level(height: float) -> float:
        return _TOP + (1 - height) * _HEIGHT

    yield _text((left + right) / 2, _TOP - 16, axis.name, 18, "middle", 12)
    yield f'<path d="M{left} {_TOP}v{_HEIGHT}M{right} {_TOP}v{_HEIGHT}" stroke="#333" fill="none"/>'
    for height, label in axis.ticks:
        yield _text(left - 5, level(height) + 4, label, 14, "end")
    for old, new, flip in sorted(axis.lines, key=lambda line: abs(line[2])):
        style = (
            f'stroke="{_COLOURS[flip]}" stroke-opacity="{0.7 if flip else 0.35}" stroke-width="{1.4 if flip else 1}"'
        )
        yield f'<path d="M{left} {level(old):.1f}L{right} {level(new):.1f}" {style}/>'


def _text(x: float, y: float, text: str, longest: int = 40, anchor: str = "start", size: int = 11) -> str:
    shown = printable(text if len(text) <= longest else text[: longest - 1] + "…")
    return f'<text x="{x:g}" y="{y:.1f}" text-anchor="{anchor}" font-size="{size}" fill="#222">{escape(shown)}</text>'
