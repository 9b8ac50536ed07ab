"""A map of where a goal holds, with the focal point on it."""

from __future__ import annotations

from itertools import groupby

from cfcheck.explain.geometry.landscape import Landscape
from cfcheck.formula.printer import literal_text
from cfcheck.report.canvas import ORANGE, SKY, Canvas

_LEFT, _TOP, _WIDTH, _HEIGHT = 150, 26, 540, 300
_COLOURS = {True: SKY, False: "#e6e9ed", None: "#ffffff"}


def draw(landscape: Landscape) -> str:
    canvas, across, up = Canvas(), landscape.across, landscape.up

    # Whole pixels leave no seams between the cells.
    def x(column: float) -> int:
        return round(_LEFT + column * _WIDTH / len(across))

    def y(row: float) -> int:
        return round(_TOP + _HEIGHT - row * _HEIGHT / len(up))

    for row, line in enumerate(landscape.truths):
        end = 0
        for truth, run in groupby(line):
            start, end = end, end + len(list(run))
            size = x(end) - x(start), y(row) - y(row + 1)
            canvas.rect(x(start), y(row + 1), *size, _COLOURS[truth], shape_rendering="crispEdges")
    for column in range(0, len(across), -(-len(across) // 6)):
        canvas.text(x(column + 0.5), y(0) + 16, literal_text(across[column]), "middle", 13)
    for row in range(0, len(up), -(-len(up) // 15)):
        canvas.text(_LEFT - 8, y(row + 0.5) + 4, literal_text(up[row]), "end", 20)
    canvas.text(_LEFT + _WIDTH / 2, y(0) + 38, landscape.features[0], "middle", 70)
    canvas.text(_LEFT - 8, _TOP - 10, landscape.features[1], "end", 20)
    canvas.circle(x(landscape.focus[0] + 0.5), y(landscape.focus[1] + 0.5), 6, ORANGE, stroke="#fff")
    legend = _LEFT + _WIDTH + 16
    canvas.circle(legend + 6, _TOP + 6, 6, ORANGE)
    canvas.rect(legend, _TOP + 22, 12, 12, _COLOURS[True])
    canvas.rect(legend, _TOP + 44, 12, 12, _COLOURS[False])
    for place, words in enumerate(("focal point", landscape.goal, "otherwise")):
        canvas.text(legend + 18, _TOP + 10 + 22 * place, words, longest=16)
    return canvas.svg(str(landscape), _LEFT + _WIDTH + 150, _TOP + _HEIGHT + 48, 12)
