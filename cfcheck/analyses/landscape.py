"""`landscape`: where a goal holds as two features move away from a focal point, and all others stay."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from itertools import groupby

import numpy as np

from cfcheck.analyses.nearest import GOAL
from cfcheck.evaluate.analysis import Analysis, Finding, Kind, Parameter, Site
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, same
from cfcheck.formula.domains import Value, decode
from cfcheck.formula.points import Points
from cfcheck.formula.printer import literal_text, term_text
from cfcheck.formula.terms import Term, Var
from cfcheck.model.space import Block
from cfcheck.runtime.errors import InputError
from cfcheck.syntax.quoting import printable

_STEPS = 60
_LEFT, _TOP, _WIDTH, _HEIGHT = 150, 26, 540, 300
_COLOURS = {True: "#7dbfe6", False: "#e6e9ed", None: "#ffffff"}


@dataclass(frozen=True)
class Landscape(Finding):
    """`truths[j][i]` is the goal's truth at the i-th of `across` and the j-th of `up`, and None outside the worlds."""

    goal: str
    features: tuple[str, str]
    across: tuple[Value, ...]
    up: tuple[Value, ...]
    truths: tuple[tuple[bool | None, ...], ...]
    focus: tuple[int, int]
    thinned: bool

    def data(self) -> object:
        return vars(self)

    def lines(self) -> list[str]:
        cells = [truth for line in self.truths for truth in line if truth is not None]
        thinned = f" (of more: a feature is drawn at {_STEPS} evenly spaced values and its own)" * self.thinned
        moved = " and ".join(self.features)
        return [f"`{self.goal}` holds at {sum(cells):,} of {len(cells):,} worlds that differ only in {moved}{thinned}"]

    def svg(self) -> str:
        width, height = _LEFT + _WIDTH + 150, _TOP + _HEIGHT + 48
        size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img" font-family="sans-serif" font-size="12">'
            f"<title>{escape(printable(self.lines()[0]))}</title>{''.join(self._parts())}</svg>"
        )

    def _parts(self) -> Iterator[str]:
        wide, tall, floor = _WIDTH / len(self.across), _HEIGHT / len(self.up), _TOP + _HEIGHT
        for j, line in enumerate(self.truths):
            x = float(_LEFT)
            for truth, run in groupby(line):
                yield _box(x, floor - (j + 1) * tall, length := len(list(run)) * wide, tall, truth)
                x += length
        for i in range(0, len(self.across), -(-len(self.across) // 6)):
            yield _text(_LEFT + (i + 0.5) * wide, floor + 16, literal_text(self.across[i]), 13, "middle")
        for j in range(0, len(self.up), -(-len(self.up) // 15)):
            yield _text(_LEFT - 8, floor - (j + 0.5) * tall + 4, literal_text(self.up[j]), 20, "end")
        yield _text(_LEFT + _WIDTH / 2, floor + 38, self.features[0], 70, "middle")
        yield _text(_LEFT - 8, _TOP - 10, self.features[1], 20, "end")
        right = _LEFT + _WIDTH + 16
        for x, y in (
            (_LEFT + (self.focus[0] + 0.5) * wide, floor - (self.focus[1] + 0.5) * tall),
            (right + 6, _TOP + 6),
        ):
            yield f'<circle cx="{x:.1f}" cy="{y:.1f}" r="6" fill="#d55e00" stroke="#fff"/>'
        yield _box(right, _TOP + 22, 12, 12, True) + _box(right, _TOP + 44, 12, 12, False)
        for place, words in enumerate(("focal point", self.goal, "otherwise")):
            yield _text(right + 18, _TOP + 10 + 22 * place, words, 16, "start")


def _box(x: float, y: float, width: float, height: float, truth: bool | None) -> str:
    place = f'x="{x:.2f}" y="{y:.2f}" width="{width:.2f}" height="{height:.2f}"'
    return f'<rect {place} fill="{_COLOURS[truth]}" shape-rendering="crispEdges"/>'


def _text(x: float, y: float, words: str, longest: int, anchor: str) -> str:
    shown = escape(printable(words if len(words) <= longest else words[: longest - 1] + "…"))
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{shown}</text>'


def landscape(site: Site, goal: Term, across: Var, up: Var) -> Landscape:
    if across is up:
        raise InputError("a landscape needs two different features")

    def values(feature: Var) -> Floats:
        positions = np.linspace(0, feature.domain.size - 1, min(feature.domain.size, _STEPS)).round()
        return np.union1d(feature.domain.at(positions), site.row[[feature.index]])

    xs, ys = values(across), values(up)
    rows = Block(site.row, {across.index: xs, up.index: ys}).rows()
    frame = site.origin.step(Points(rows), np.zeros(len(rows), dtype=np.intp))
    lawful = np.flatnonzero(site.judge.truth(build.conjunction(site.space.constraints), frame))
    truths = np.full(len(rows), None)
    truths[lawful] = site.judge.truth(goal, frame.take(lawful)).tolist()
    grid = truths.reshape(len(ys), len(xs)) if up.index < across.index else truths.reshape(len(xs), len(ys)).T
    return Landscape(
        term_text(goal, site.judge.declarations.names),
        (across.name, up.name),
        tuple(decode(code, across.sort) for code in xs.tolist()),
        tuple(decode(code, up.sort) for code in ys.tolist()),
        tuple(map(tuple, grid.tolist())),
        (int(same(xs, site.row[[across.index]]).argmax()), int(same(ys, site.row[[up.index]]).argmax())),
        max(across.domain.size, up.domain.size) > _STEPS,
    )


ANALYSES = [
    Analysis(
        "landscape",
        "A map of where the goal holds, as two features move and the others stay.",
        (GOAL, Parameter("across", Kind.FEATURE), Parameter("up", Kind.FEATURE)),
        landscape,
    )
]
