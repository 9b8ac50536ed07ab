"""Small charts as SVG. Every figure in them is also written out, so they can be read without colour."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cfcheck.report.markup import Markup, tag

GREY, SKY, BLUE, ORANGE, INK = "#9aa3ad", "#7dbfe6", "#0072b2", "#d55e00", "#1c2329"
_WIDTH, _LEFT, _RIGHT, _LINE = 880, 290, 760, 22


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    written: str
    colour: str = BLUE


def bars(title: str, sets: Sequence[tuple[str, Sequence[Bar]]]) -> Markup:
    """Sets of bars on one scale from 0. A set's heading may be empty."""
    scale = (_RIGHT - _LEFT) / (max(bar.value for _, listed in sets for bar in listed) or 1)
    parts, y = [], 4
    for heading, listed in sets:
        if heading:
            parts.append(_text(0, y + 15, heading, 110, font_weight="bold"))
            y += _LINE
        for bar in listed:
            length = max(bar.value * scale, 1.0)
            parts.append(_text(_LEFT - 10, y + 15, bar.label, 42, text_anchor="end"))
            parts.append(tag("rect", x=_LEFT, y=y + 2, width=length, height=_LINE - 5, fill=bar.colour))
            parts.append(_text(_LEFT + length + 6, y + 15, bar.written))
            y += _LINE
        y += 10
    return _svg(title, y, parts)


def spreads(title: str, lines: Sequence[tuple[str, Sequence[float]]]) -> Markup:
    """Each line is a label, and its lower quartile, median and upper quartile."""
    top, bottom = max(quartiles[2] for _, quartiles in lines) or 1, 28 * len(lines) + 6
    scale = (_RIGHT - _LEFT) / top
    parts = list(_axis(_LEFT, scale, top, bottom, title))
    for place, (label, (low, median, high)) in enumerate(lines):
        y = 28 * place + 18
        parts.append(_text(_LEFT - 10, y + 4, label, 42, text_anchor="end"))
        parts.append(tag("rect", x=_LEFT + low * scale, y=y - 7, width=(high - low) * scale, height=14, fill=SKY))
        parts.append(tag("circle", cx=_LEFT + median * scale, cy=y, r=5, fill=INK))
        parts.append(_text(_LEFT + high * scale + 10, y + 4, f"median {median:.3g}"))
    return _svg(title, bottom + 44, parts)


def around(neighbours: Sequence[tuple[str, float]], unit: str) -> Markup:
    """A focal point, and worlds near it: what changes on the way to each, and how far off it lies."""
    top, bottom, left = max(far for _, far in neighbours) or 1, 26 * len(neighbours) + 14, 90
    scale, middle = 240 / top, bottom / 2
    parts = list(_axis(left, scale, top, bottom, unit))
    for place, (label, far) in enumerate(neighbours):
        x, y = left + far * scale, 26 * place + 20
        bend = f"M{left} {middle}C{(left + x) / 2:.1f} {middle} {(left + x) / 2:.1f} {y} {x:.1f} {y}"
        parts.append(tag("path", d=bend, fill="none", stroke=BLUE, stroke_width=1.5))
        parts.append(tag("circle", cx=x, cy=y, r=5, fill=BLUE))
        parts.append(_text(x + 10, y + 4, label, int((_WIDTH - x) / 7)))
    parts.append(tag("circle", cx=left, cy=middle, r=7, fill=ORANGE))
    parts.append(_text(left - 12, middle + 4, "focal point", text_anchor="end"))
    return _svg("The neighbourhood of the focal point", bottom + 44, parts)


def _axis(left: int, scale: float, top: float, bottom: int, unit: str) -> Iterator[Markup]:
    power = float(f"1e{f'{top:e}'.partition('e')[2]}")
    step = next(power * times for times in (0.5, 1, 2) if top / (power * times) <= 5)
    step = max(step, 1) if isinstance(top, int) else step
    for tick in range(int(top / step + 1e-9) + 1):
        x = left + tick * step * scale
        yield tag("path", d=f"M{x:.1f} 2V{bottom}", stroke="#e3e7eb")
        yield _text(x, bottom + 15, f"{tick * step:g}", text_anchor="middle", font_size=12)
    yield _text(left + top * scale / 2, bottom + 34, unit, text_anchor="middle", font_size=12)


def _text(x: float, y: float, text: str, longest: int = 80, **style: object) -> Markup:
    if len(text) <= longest:
        return tag("text", text, x=x, y=y, **style)
    return tag("text", text[: longest - 1] + "…", tag("title", text), x=x, y=y, **style)


def _svg(title: str, height: int, parts: Sequence[Markup]) -> Markup:
    size = {"width": _WIDTH, "height": height, "viewBox": f"0 0 {_WIDTH} {height}"}
    return tag("svg", tag("title", title), parts, **size, role="img", font_size=13, fill=INK)
