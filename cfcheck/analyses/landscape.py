"""`landscape`: where a goal holds as two features move away from a focal point, and all others stay."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cfcheck.analyses.nearest import GOAL
from cfcheck.evaluate.analysis import Analysis, Finding, Kind, Parameter, Site
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, same
from cfcheck.formula.domains import Value, decode
from cfcheck.formula.points import Points
from cfcheck.formula.printer import term_text
from cfcheck.formula.terms import Term, Var
from cfcheck.model.space import Block
from cfcheck.runtime.errors import InputError

_STEPS = 60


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

    drawn_by = "landscape"

    def data(self) -> object:
        return vars(self)

    def lines(self) -> list[str]:
        cells = [truth for line in self.truths for truth in line if truth is not None]
        thinned = f" (of more: a feature is drawn at {_STEPS} evenly spaced values and its own)" * self.thinned
        moved = " and ".join(self.features)
        return [f"`{self.goal}` holds at {sum(cells):,} of {len(cells):,} worlds that differ only in {moved}{thinned}"]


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
