"""Nested spheres as SVG. It has no script, style sheet or id, so a page can hold many of them inline."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from cfcheck.syntax.quoting import printable

_MOST_SYSTEMS, _MOST_SPHERES, _MOST_WORLDS, _MOST_CHARACTERS = 8, 8, 5, 28
_CHARACTER, _LINE, _ROW, _GAP, _MARGIN = 8, 20, 50, 14, 20
# Ellipses of one shape nest whenever their ends do.
_FLATNESS = 0.62
_INK, _FAINT, _ACCENT = "#1c2733", "#55626f", "#c2410c"


@dataclass(frozen=True)
class Dot:
    """A world, with a line about it. A `marked` one stands out."""

    name: str
    detail: str = ""
    marked: bool = False


@dataclass(frozen=True)
class System:
    """One world's spheres from the inside out, each given by the worlds that it adds."""

    title: str
    spheres: Sequence[Sequence[Dot]]
    beyond: Sequence[Dot] = ()


def spheres_svg(systems: Sequence[System], caption: Sequence[str] = ()) -> str:
    """The systems one under another, below some lines of text. What would not be legible is counted instead."""
    drawn = [_system(system) for system in systems[:_MOST_SYSTEMS]]
    width = max([480, *(wide for _, wide, _ in drawn)])
    lines = [part for line in caption for part in textwrap.wrap(printable(line), int(width / _CHARACTER), max_lines=4)]
    parts = [_text(0, _LINE * row + 14, line, _INK) for row, line in enumerate(lines)]
    height = float(_LINE * len(lines))
    for shapes, _, tall in drawn:
        parts += [f'<g transform="translate(0 {height + _GAP:.0f})">', *shapes, "</g>"]
        height += tall + _GAP
    if len(systems) > len(drawn):
        height += _LINE + _GAP
        parts.append(_text(0, height, f"… and the spheres of {len(systems) - len(drawn):,} more worlds", _FAINT))
    size = f'width="{width + 2 * _MARGIN:.0f}" height="{height + 2 * _MARGIN:.0f}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width + 2 * _MARGIN:.0f} '
            f'{height + 2 * _MARGIN:.0f}" role="img" font-family="DejaVu Sans, sans-serif" font-size="13">',
            f"<title>{escape(printable(caption[0] if caption else 'Nested spheres'))}</title>",
            f'<rect {size} fill="white"/>',
            f'<g transform="translate({_MARGIN} {_MARGIN})">',
            *parts,
            "</g>\n</svg>\n",
        ]
    )


def _system(system: System) -> tuple[list[str], float, float]:
    """The shapes, their width and their height."""
    columns = [_legible(sphere) for sphere in system.spheres]
    if len(columns) > _MOST_SPHERES:
        columns[_MOST_SPHERES - 1 :] = [[Dot("", f"… {len(columns) - _MOST_SPHERES + 1:,} more spheres")]]
    left = right = float(_GAP * len(columns))
    rings: list[tuple[float, float, float]] = []
    for column in columns:
        left -= _GAP
        start, wide = right + _GAP / 2, _width(column)
        right = start + wide
        while _headroom(left, right, start + wide) < len(column) * _ROW / 2:
            right += 2
        if not rings:
            start = (left + right - wide) / 2
        rings.append((left, right, start + wide / 2))
    beyond = _legible(system.beyond)
    tall = max(right * _FLATNESS, (len(beyond) + 1) * _ROW if beyond else 0)
    middle = _LINE + _GAP / 2 + tall / 2
    shapes = [_text(0, 14, _short(system.title, 60), _INK, 'font-weight="bold"')]
    for depth, (start, end, _) in reversed(list(enumerate(rings))):
        shade = 1 - depth / len(rings)
        fill = f"#{round(247 - 50 * shade):02x}{round(250 - 30 * shade):02x}{round(254 - 8 * shade):02x}"
        radius = (end - start) / 2
        shapes.append(
            f'<ellipse cx="{start + radius:.0f}" cy="{middle:.0f}" rx="{radius:.0f}" ry="{radius * _FLATNESS:.0f}" '
            f'fill="{fill}" stroke="#5b86b5"/>'
        )
    for column, (_, _, centre) in zip(columns, rings, strict=True):
        shapes += _column(column, centre, middle)
    if beyond:
        beyond = [*beyond, Dot("", "out of reach")]
        shapes += _column(beyond, right + _GAP + _width(beyond) / 2, middle)
        right += _GAP + _width(beyond)
    return shapes, right, _LINE + _GAP / 2 + tall


def _headroom(left: float, right: float, x: float) -> float:
    """Half the height, at x, of the ellipse with these ends."""
    return _FLATNESS * math.sqrt(max(0, (x - left) * (right - x)))


def _legible(dots: Sequence[Dot]) -> list[Dot]:
    shown = [Dot(_short(dot.name), _short(dot.detail), dot.marked) for dot in dots[:_MOST_WORLDS]]
    return shown if len(shown) == len(dots) else [*shown[:-1], Dot("", f"… {len(dots) - len(shown) + 1:,} more")]


def _short(text: str, most: int = _MOST_CHARACTERS) -> str:
    text = printable(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def _width(column: Sequence[Dot]) -> float:
    return _CHARACTER * max([5, *(max(len(dot.name) + 3, len(dot.detail)) for dot in column)])


def _column(dots: Sequence[Dot], x: float, middle: float) -> list[str]:
    shapes = []
    for row, dot in enumerate(dots):
        y = middle + (row - (len(dots) - 1) / 2) * _ROW
        if dot.name:
            colour, start = _ACCENT if dot.marked else _INK, x - (_CHARACTER * len(dot.name) + 14) / 2
            shapes.append(f'<circle cx="{start + 4:.0f}" cy="{y - 9:.0f}" r="4.5" fill="{colour}"/>')
            shapes.append(_text(start + 13, y - 4, dot.name, colour, 'font-weight="bold"'))
        shapes.append(_text(x, y + (14 if dot.name else 4), dot.detail, _FAINT, 'text-anchor="middle"'))
    return shapes


def _text(x: float, y: float, text: str, colour: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="{colour}" {attributes}>{escape(text)}</text>'
