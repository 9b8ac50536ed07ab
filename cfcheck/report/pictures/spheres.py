"""A countermodel as nested spheres. What would not be legible is counted instead."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence

from cfcheck.prove.account import SphereSystem
from cfcheck.report.canvas import FAINT, INK, ORANGE, Canvas, shortened
from cfcheck.syntax.quoting import printable

_MOST_SYSTEMS, _MOST_SPHERES, _MOST_WORLDS, _MOST_CHARACTERS = 8, 8, 5, 28
_CHARACTER, _LINE, _ROW, _GAP = 8, 20, 50, 14
# Ellipses of one shape nest whenever their ends do.
_FLATNESS = 0.62

# Worlds one under another, each as its name and its facts. One without a name is a remark.
Column = Sequence[tuple[str, str]]


def draw(systems: Sequence[SphereSystem], caption: Sequence[str]) -> str:
    """The systems one under another, with the caption above them."""
    canvas, width, height = Canvas(), 480.0, 0.0
    for line in caption:
        for part in textwrap.wrap(printable(line), int(width / _CHARACTER), max_lines=6):
            canvas.text(0, height + 14, part)
            height += _LINE
    for system in systems[:_MOST_SYSTEMS]:
        right, height = _system(canvas, system, height + _GAP)
        width = max(width, right)
    if len(systems) > _MOST_SYSTEMS:
        height += _LINE + _GAP
        canvas.text(0, height, f"… and the spheres of {len(systems) - _MOST_SYSTEMS:,} more worlds", fill=FAINT)
    return canvas.svg(caption[0], width, height, margin=20)


def _system(canvas: Canvas, system: SphereSystem, top: float) -> tuple[float, float]:
    """Returns how far right and down it reaches."""
    columns = [_legible(sphere) for sphere in system.spheres]
    if len(columns) > _MOST_SPHERES:
        columns[_MOST_SPHERES - 1 :] = [[("", f"… {len(columns) - _MOST_SPHERES + 1:,} more spheres")]]
    left = right = float(_GAP * len(columns))
    rings: list[tuple[float, float, float]] = []
    for column in columns:
        left -= _GAP
        start, wide = right + _GAP / 2, _width(column)
        right = start + wide
        while _headroom(left, right, start + wide) < len(column) * _ROW / 2:
            right += 2
        rings.append((left, right, start + wide / 2 if rings else (left + right) / 2))
    beyond = [*_legible(system.beyond), ("", "out of reach")] if system.beyond else []
    tall = max(right * _FLATNESS, len(beyond) * _ROW)
    middle = top + _LINE + _GAP / 2 + tall / 2
    canvas.text(0, top + 14, f"spheres of {system.centre}", font_weight="bold")
    for depth, (start, end, _) in reversed(list(enumerate(rings))):
        shade, radius = 1 - depth / len(rings), (end - start) / 2
        fill = f"#{round(247 - 50 * shade):02x}{round(250 - 30 * shade):02x}{round(254 - 8 * shade):02x}"
        canvas.add("ellipse", cx=start + radius, cy=middle, rx=radius, ry=radius * _FLATNESS, fill=fill, stroke=FAINT)
    for column, (_, _, x) in zip(columns, rings, strict=True):
        _column(canvas, column, x, middle, system.centre)
    if beyond:
        right += _GAP + _width(beyond)
        _column(canvas, beyond, right - _width(beyond) / 2, middle, system.centre)
    return right, middle + tall / 2


def _headroom(left: float, right: float, x: float) -> float:
    """Half the height, at x, of the ellipse with these ends."""
    return _FLATNESS * math.sqrt(max(0, (x - left) * (right - x)))


def _legible(worlds: Column) -> Column:
    shown = [(name, shortened(facts, _MOST_CHARACTERS)) for name, facts in worlds[:_MOST_WORLDS]]
    return shown if len(shown) == len(worlds) else [*shown[:-1], ("", f"… {len(worlds) - len(shown) + 1:,} more")]


def _width(column: Column) -> float:
    return _CHARACTER * max([5, *(max(len(name) + 3, len(facts)) for name, facts in column)])


def _column(canvas: Canvas, column: Column, x: float, middle: float, centre: str) -> None:
    for row, (name, facts) in enumerate(column):
        y = middle + (row - (len(column) - 1) / 2) * _ROW
        if name:
            colour, start = ORANGE if name == centre else INK, x - (_CHARACTER * len(name) + 14) / 2
            canvas.circle(start + 4, y - 9, 4.5, colour)
            canvas.text(start + 13, y - 4, name, fill=colour, font_weight="bold")
        canvas.text(x, y + (14 if name else 4), facts, "middle", fill=FAINT)
