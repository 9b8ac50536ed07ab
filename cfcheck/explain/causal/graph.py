"""An SCM's graph as SVG, with each feature's actual and counterfactual values side by side."""

from __future__ import annotations

import itertools
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

from cfcheck.syntax.quoting import printable

_LETTER, _LINE, _PADDING = 7.4, 17, 10
_ACROSS, _DOWN, _MARGIN = 26, 46, 20
_LONGEST = 80
_INK, _FAINT = "#1f2933", "#6b7785"
# Fill and border, by what happens to a feature.
_COLOURS = {"set": ("#dbeafe", "#1d4ed8"), "may change": ("#fef0d5", "#b45309"), "stays": ("#ffffff", "#9aa5b1")}


@dataclass(frozen=True)
class Box:
    """One feature. `after` has a line per counterfactual value, and `parents` are positions of earlier boxes."""

    name: str
    actual: str
    after: tuple[str, ...]
    fate: str
    parents: tuple[int, ...]

    @property
    def halves(self) -> tuple[float, float]:
        left, right = _width(self.actual), max(map(_width, self.after), default=0)
        spare = max(0, _width(self.name) * 1.08 - left - right)
        return (left + spare / 2, right + spare / 2) if self.after else (left + spare, 0)

    @property
    def height(self) -> float:
        return _LINE * (1 + max(len(self.after), 1)) + 16


def picture(title: str, boxes: Sequence[Box]) -> str:
    """Causes lie above their effects. An edge that spans layers passes through a gap in each."""
    layers, routes = _layered(boxes)
    widths = defaultdict(float, {index: sum(box.halves) for index, box in enumerate(boxes)})
    spans = [sum(widths[node] + _ACROSS for node in layer) - _ACROSS for layer in layers]
    compared = any(box.after for box in boxes)
    width = max([*spans, _width(title) * 1.1, 470 * compared]) + 2 * _MARGIN

    # The centre, top and bottom of each node.
    at: dict[int, tuple[float, float, float]] = {}
    top = _MARGIN + 34.0
    for layer, span in zip(layers, spans, strict=True):
        left, height = (width - span) / 2, max(boxes[node].height for node in layer if node < len(boxes))
        for node in layer:
            at[node] = left + widths[node] / 2, top, top + height
            left += widths[node] + _ACROSS
        top += height + _DOWN

    parts = [_text(width / 2, _MARGIN + 12, title, 'font-size="14" font-weight="600"')]
    for route in routes:
        rivals = sorted((at[other[-2]][0], other[0]) for other in routes if other[-1] == route[-1])
        slot = (rivals.index((at[route[-2]][0], route[0])) + 1) / (len(rivals) + 1) - 0.5
        parts.append(_edge(route, at, boxes, slot * widths[route[-1]] * 0.8))
    for index, box in enumerate(boxes):
        parts += _box(box, *at[index][:2])
    parts += _legend(width / 2, top - 14) if compared else []
    height = top + (_MARGIN + 12 if compared else _MARGIN - _DOWN)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="system-ui, sans-serif" font-size="12" fill="{_INK}" '
        f'text-anchor="middle"><title>{_safe(title)}</title><rect width="100%" height="100%" fill="#fff"/>'
        + "\n".join(parts)
        + "</svg>\n"
    )


def _layered(boxes: Sequence[Box]) -> tuple[list[list[int]], list[list[int]]]:
    """The nodes of each layer from left to right, and each edge's nodes. Those past the boxes are waypoints."""
    depth: list[int] = []
    for box in boxes:
        depth.append(1 + max((depth[parent] for parent in box.parents), default=-1))
    for index, box in enumerate(boxes):
        if not box.parents:
            depth[index] = min((depth[i] for i, other in enumerate(boxes) if index in other.parents), default=1) - 1
    routes = []
    for index, box in enumerate(boxes):
        for parent in box.parents:
            between = range(depth[parent] + 1, depth[index])
            routes.append([parent, *range(len(depth), len(depth) + len(between)), index])
            depth += between
    layers: list[list[int]] = [[] for _ in range(max(depth, default=-1) + 1)]
    for node, level in enumerate(depth):
        layers[level].append(node)

    above, below = defaultdict(list), defaultdict(list)
    for upper, lower in itertools.chain.from_iterable(map(itertools.pairwise, routes)):
        above[lower].append(upper)
        below[upper].append(lower)
    place = {node: rank - len(layer) / 2 for layer in layers for rank, node in enumerate(layer)}
    # Sorting each layer by its neighbours' mean place, down and up in turn, undoes most crossings.
    for neighbours, sweep in [(above, layers), (below, layers[::-1])] * 3 + [(above, layers)]:
        for layer in sweep:
            pull = {node: sum(place[n] for n in near) / len(near) for node in layer if (near := neighbours[node])}
            layer.sort(key=(place | pull).__getitem__)
            place |= {node: rank - len(layer) / 2 for rank, node in enumerate(layer)}
    return layers, routes


def _edge(route: list[int], at: dict[int, tuple[float, float, float]], boxes: Sequence[Box], shift: float) -> str:
    x, top, _ = at[route[0]]
    path = f"M{x:.1f} {top + boxes[route[0]].height:.1f}"
    for upper, lower in itertools.pairwise(route):
        (x, _, start), (to, end, _) = at[upper], at[lower]
        to, end = (to + shift, end - 7) if lower == route[-1] else (to, end)
        path += f"V{start:.1f}C{x:.1f} {(start + end) / 2:.1f} {to:.1f} {(start + end) / 2:.1f} {to:.1f} {end:.1f}"
    cut = ' stroke-dasharray="4 4" opacity="0.55"' if boxes[route[-1]].fate == "set" else ""
    line = f'<path d="{path}" fill="none" stroke="{_FAINT}" stroke-width="1.3"{cut}/>'
    return f'{line}<path d="M{to:.1f} {end + 7:.1f}l-4 -8h8z" fill="{_FAINT}"/>'


def _box(box: Box, centre: float, top: float) -> Iterator[str]:
    (fill, border), (first, second) = _COLOURS[box.fate], box.halves
    left, rule = centre - (first + second) / 2, top + _LINE + 7
    shape = f'x="{left:.1f}" y="{top:.1f}" width="{first + second:.1f}" height="{box.height}" rx="6"'
    yield f'<rect {shape} fill="{fill}" stroke="{border}" stroke-width="1.3"/>'
    divider = f"M{left + first:.1f} {rule:.1f}V{top + box.height:.1f}" if box.after else ""
    yield f'<path d="M{left:.1f} {rule:.1f}h{first + second:.1f}{divider}" stroke="{border}" opacity="0.4"/>'
    yield _text(centre, top + _LINE, box.name, 'font-weight="600"')
    yield _text(left + first / 2, rule + _LINE, box.actual)
    for count, line in enumerate(box.after, 1):
        yield _text(
            left + first + second / 2, rule + _LINE * count, line, f'fill="{_INK if box.fate == "stays" else border}"'
        )


def _legend(centre: float, top: float) -> Iterator[str]:
    for place, (fate, (fill, border)) in enumerate(_COLOURS.items()):
        left = centre - 140 + (0, 70, 200)[place]
        yield f'<rect x="{left:.1f}" y="{top - 10:.1f}" width="16" height="12" rx="3" fill="{fill}" stroke="{border}"/>'
        yield _text(left + 22, top, fate, 'text-anchor="start"')
    yield _text(centre, top + 22, "left: actual value · right: counterfactual · dashed: cut edge", f'fill="{_FAINT}"')


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{_safe(_short(text))}</text>'


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


def _safe(text: str) -> str:
    return escape(printable(text))


def _width(text: str) -> float:
    letters = sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in printable(_short(text)))
    return letters * _LETTER + 2 * _PADDING
