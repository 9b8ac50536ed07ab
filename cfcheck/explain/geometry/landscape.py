"""Where a goal holds as two features move away from a focal point, and all others stay."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cfcheck.evaluate.analysis import Finding, Goal, Site, analysis
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, same
from cfcheck.formula.domains import Value, decode
from cfcheck.formula.terms import Var
from cfcheck.model.space import Block
from cfcheck.runtime.errors import InputError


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
    # A feature with more values is `thinned` to this many.
    RESOLUTION = 60


@analysis()
def landscape(site: Site, goal: Goal, across: Var, up: Var) -> Landscape:
    """A map of where the goal holds, as two features move and the others stay."""
    if across is up:
        raise InputError("a landscape needs two different features")

    def values(feature: Var) -> Floats:
        positions = np.linspace(0, feature.domain.size - 1, min(feature.domain.size, Landscape.RESOLUTION)).round()
        return np.union1d(feature.domain.at(positions), site.row[[feature.index]])

    xs, ys = values(across), values(up)
    rows = Block(site.row, {across.index: xs, up.index: ys}).rows()
    frame = site.seen_from_here(rows)
    allowed = np.flatnonzero(site.judge.truth(build.conjunction(site.space.constraints), frame))
    truths = np.full(len(rows), None)
    truths[allowed] = site.judge.truth(goal, frame.take(allowed)).tolist()
    grid = truths.reshape(len(ys), len(xs)) if up.index < across.index else truths.reshape(len(xs), len(ys)).T
    return Landscape(
        site.text(goal),
        (across.name, up.name),
        tuple(decode(code, across.sort) for code in xs.tolist()),
        tuple(decode(code, up.sort) for code in ys.tolist()),
        tuple(map(tuple, grid.tolist())),
        (int(same(xs, site.row[[across.index]]).argmax()), int(same(ys, site.row[[up.index]]).argmax())),
        max(across.domain.size, up.domain.size) > Landscape.RESOLUTION,
    )
