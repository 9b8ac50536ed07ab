"""An SCM's graph, with each feature's actual and counterfactual values side by side."""

from __future__ import annotations

import itertools
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from cfcheck.explain.causal.graph import Graph, Vertex
from cfcheck.formula.printer import literal_text
from cfcheck.report.canvas import FAINT, INK, Canvas, shortened
from cfcheck.report.findings.causal import outcomes, title

_LETTER, _LINE, _PADDING = 7.4, 17, 10
_ACROSS, _DOWN = 26, 46
# Fill and border, by what happens to a feature.
_COLOURS = {"set": ("#dbeafe", "#1d4ed8"), "may change": ("#fef0d5", "#b45309"), "stays": ("#ffffff", "#9aa5b1")}
# The centre, top and bottom of a node.
_Place = tuple[float, float, float]


def draw(graph: Graph) -> str:
    """Causes lie above their effects. An edge that spans layers passes through a gap in each."""
    canvas, vertices = Canvas(), graph.vertices
    place = {vertex.name: index for index, vertex in enumerate(vertices)}
    layers, routes = _layered([[place[name] for name in vertex.parents] for vertex in vertices])
    widths = defaultdict(float, {index: sum(_halves(vertex)) for index, vertex in enumerate(vertices)})
    spans = [sum(widths[node] + _ACROSS for node in layer) - _ACROSS for layer in layers]
    compared = any(vertex.after for vertex in vertices)
    width = max([*spans, _width(title(graph)) * 1.1, 470 * compared])

    at: dict[int, _Place] = {}
    top = 34.0
    for layer, span in zip(layers, spans, strict=True):
        left, height = (width - span) / 2, max(_height(vertices[node]) for node in layer if node < len(vertices))
        for node in layer:
            at[node] = left + widths[node] / 2, top, top + height
            left += widths[node] + _ACROSS
        top += height + _DOWN

    canvas.text(width / 2, 12, title(graph), "middle", font_size=14, font_weight=600)
    for route in routes:
        rivals = sorted((at[other[-2]][0], other[0]) for other in routes if other[-1] == route[-1])
        slot = (rivals.index((at[route[-2]][0], route[0])) + 1) / (len(rivals) + 1) - 0.5
        _edge(canvas, route, at, vertices, slot * widths[route[-1]] * 0.8)
    for index, vertex in enumerate(vertices):
        _box(canvas, vertex, *at[index][:2])
    if compared:
        _legend(canvas, width / 2, top - 14)
    return canvas.svg(title(graph), width, top + (12 if compared else -_DOWN), 12, margin=20)


def _layered(parents: Sequence[Sequence[int]]) -> tuple[list[list[int]], list[list[int]]]:
    """The nodes of each layer from left to right, and each edge's nodes. Those past the vertices are waypoints."""
    depth: list[int] = []
    for causes in parents:
        depth.append(1 + max((depth[parent] for parent in causes), default=-1))
    for index, causes in enumerate(parents):
        if not causes:
            depth[index] = min((depth[i] for i, others in enumerate(parents) if index in others), default=1) - 1
    routes = []
    for index, causes in enumerate(parents):
        for parent in causes:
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


def _edge(canvas: Canvas, route: list[int], at: dict[int, _Place], vertices: Sequence[Vertex], shift: float) -> None:
    x, top, _ = at[route[0]]
    steps: list[str | float] = ["M", x, top + _height(vertices[route[0]])]
    for upper, lower in itertools.pairwise(route):
        (x, _, start), (to, end, _) = at[upper], at[lower]
        to, end = (to + shift, end - 7) if lower == route[-1] else (to, end)
        steps += ["V", start, "C", x, (start + end) / 2, to, (start + end) / 2, to, end]
    dashes, opacity = ("4 4", 0.5) if vertices[route[-1]].forced else (None, None)
    canvas.path(*steps, stroke=FAINT, stroke_width=1.3, stroke_dasharray=dashes, opacity=opacity)
    canvas.path("M", to, end + 7, "l -4 -8 h 8 z", fill=FAINT)


def _box(canvas: Canvas, vertex: Vertex, centre: float, top: float) -> None:
    (fill, border), (first, second) = _COLOURS[vertex.fate], _halves(vertex)
    left, rule = centre - (first + second) / 2, top + _LINE + 7
    canvas.rect(left, top, first + second, _height(vertex), fill, rx=6, stroke=border, stroke_width=1.3)
    divider = ("M", left + first, rule, "V", top + _height(vertex)) if vertex.after else ()
    canvas.path("M", left, rule, "h", first + second, *divider, stroke=border, opacity=0.4)
    canvas.text(centre, top + _LINE, vertex.name, "middle", font_weight=600)
    canvas.text(left + first / 2, rule + _LINE, literal_text(vertex.actual), "middle")
    colour = INK if vertex.fate == "stays" else border
    for count, line in enumerate(outcomes(vertex), 1):
        canvas.text(left + first + second / 2, rule + _LINE * count, line, "middle", fill=colour)


def _legend(canvas: Canvas, centre: float, top: float) -> None:
    for offset, (fate, (fill, border)) in zip((-140, -70, 60), _COLOURS.items(), strict=True):
        canvas.rect(centre + offset, top - 10, 16, 12, fill, rx=3, stroke=border)
        canvas.text(centre + offset + 22, top, fate)
    canvas.text(centre, top + 22, "left: actual value · right: counterfactual · dashed: cut edge", "middle", fill=FAINT)


def _halves(vertex: Vertex) -> tuple[float, float]:
    """The widths for the actual value and for the counterfactual ones."""
    left, right = _width(literal_text(vertex.actual)), max(map(_width, outcomes(vertex)), default=0)
    spare = max(0, _width(vertex.name) * 1.08 - left - right)
    return (left + spare / 2, right + spare / 2) if vertex.after else (left + spare, 0)


def _height(vertex: Vertex) -> float:
    return _LINE * (1 + max(len(outcomes(vertex)), 1)) + 16


def _width(text: str) -> float:
    letters = sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in shortened(text, 80))
    return letters * _LETTER + 2 * _PADDING
