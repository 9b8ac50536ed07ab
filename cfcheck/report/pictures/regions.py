"""Regions as strips: for each test, the part of its feature's range that passes it."""

from __future__ import annotations

from cfcheck.explain.extent.regions import Regions
from cfcheck.report.canvas import BLUE, FAINT, SKY, Canvas
from cfcheck.report.findings import percent

_LEFT, _STRIP, _LINE, _RIGHT = 150, 300, 20, 330
_TRACK = "#e6e9ed"
_DRAWN = 12


def draw(regions: Regions) -> str:
    if not regions.items:
        return ""
    canvas, y = Canvas(), 0
    heaviest = max(float(region.weight) for region in regions.items) or 1
    for number, region in enumerate(regions.items[:_DRAWN], 1):
        canvas.text(0, y + 14, f"Region {number}", font_weight="bold")
        canvas.rect(_LEFT, y + 7, max(1, _STRIP * float(region.weight) / heaviest), 5, BLUE)
        canvas.text(_LEFT + _STRIP + 12, y + 14, f"{percent(region.weight)} of the target", font_weight="bold")
        for side in region.sides:
            y += _LINE
            canvas.text(_LEFT - 10, y + 14, side.feature, "end", 20, fill=FAINT)
            canvas.rect(_LEFT, y + 3, _STRIP, 14, _TRACK)
            for start, end in side.stretches:
                canvas.rect(_LEFT + _STRIP * start, y + 3, max(2, _STRIP * (end - start)), 14, SKY)
            canvas.text(_LEFT + _STRIP + 12, y + 14, side.text, longest=46)
        y += _LINE + 14
    rest = f"The first {_DRAWN} of {len(regions.items):,}. " * (len(regions.items) > _DRAWN)
    canvas.text(
        0,
        y + 8,
        f"{rest}Each strip is a feature's whole range. Other features may have any value.",
        longest=120,
        fill=FAINT,
    )
    return canvas.svg(regions.coverage, _LEFT + _STRIP + _RIGHT, y + 14, margin=8)
