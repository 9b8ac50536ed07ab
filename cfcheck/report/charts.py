"""Small charts as SVG. Every figure in them is also written out, so they can be read without colour."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from cfcheck.report.canvas import BLUE, INK, ORANGE, SKY, Canvas
from cfcheck.report.markup import Markup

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
    canvas, y = Canvas(), 4
    for heading, listed in sets:
        if heading:
            canvas.text(0, y + 15, heading, longest=110, font_weight="bold")
            y += _LINE
        for bar in listed:
            length = max(bar.value * scale, 1.0)
            canvas.text(_LEFT - 10, y + 15, bar.label, "end", 42)
            canvas.rect(_LEFT, y + 2, length, _LINE - 5, bar.colour)
            canvas.text(_LEFT + length + 6, y + 15, bar.written)
            y += _LINE
        y += 10
    return canvas.svg(title, _WIDTH, y)


def spreads(title: str, lines: Sequence[tuple[str, Sequence[float]]]) -> Markup:
    """Each line is a label, and its lower quartile, median and upper quartile."""
    top, bottom = max(quartiles[2] for _, quartiles in lines) or 1, 28 * len(lines) + 6
    scale = (_RIGHT - _LEFT) / top
    canvas = _with_axis(_LEFT, scale, top, bottom, title)
    for place, (label, (low, median, high)) in enumerate(lines):
        y = 28 * place + 18
        canvas.text(_LEFT - 10, y + 4, label, "end", 42)
        canvas.rect(_LEFT + low * scale, y - 7, (high - low) * scale, 14, SKY)
        canvas.circle(_LEFT + median * scale, y, 5, INK)
        canvas.text(_LEFT + high * scale + 10, y + 4, f"median {median:.3g}")
    return canvas.svg(title, _WIDTH, bottom + 44)


def around(neighbours: Sequence[tuple[str, float]], unit: str) -> Markup:
    """A focal point, and worlds near it: what changes on the way to each, and how far off it lies."""
    top, bottom, left = max(far for _, far in neighbours) or 1, 26 * len(neighbours) + 14, 90
    scale, middle = 240 / top, bottom / 2
    canvas = _with_axis(left, scale, top, bottom, unit)
    for place, (label, far) in enumerate(neighbours):
        x, y = left + far * scale, 26 * place + 20
        bend = (left + x) / 2
        canvas.path("M", left, middle, "C", bend, middle, bend, y, x, y, stroke=BLUE, stroke_width=1.5)
        canvas.circle(x, y, 5, BLUE)
        canvas.text(x + 10, y + 4, label, longest=int((_WIDTH - x) / 7))
    canvas.circle(left, middle, 7, ORANGE)
    canvas.text(left - 12, middle + 4, "focal point", "end")
    return canvas.svg("The neighbourhood of the focal point", _WIDTH, bottom + 44)


def _with_axis(left: int, scale: float, top: float, bottom: int, unit: str) -> Canvas:
    canvas, power = Canvas(), float(f"1e{f'{top:e}'.partition('e')[2]}")
    step = next(power * times for times in (0.5, 1, 2) if top / (power * times) <= 5)
    step = max(step, 1) if isinstance(top, int) else step
    for tick in range(int(top / step + 1e-9) + 1):
        x = left + tick * step * scale
        canvas.path("M", x, 2, "V", bottom, stroke="#e3e7eb")
        canvas.text(x, bottom + 15, f"{tick * step:g}", "middle", font_size=12)
    canvas.text(left + top * scale / 2, bottom + 34, unit, "middle", font_size=12)
    return canvas
