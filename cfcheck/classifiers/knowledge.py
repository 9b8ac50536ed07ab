"""What a model knows of its inputs, beyond what a table shows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cfcheck.classifiers.encoder import Encoder
from cfcheck.classifiers.floats import above
from cfcheck.classifiers.folding import by_column
from cfcheck.classifiers.forms import Classifier, TreeEnsemble
from cfcheck.classifiers.network import Dense
from cfcheck.classifiers.parts import parts
from cfcheck.classifiers.wires import Source
from cfcheck.formula.arrays import Floats, Mask
from cfcheck.runtime import limits, rounding


@dataclass(frozen=True, eq=False)
class Known:
    """What one model knows of one column.

    `thresholds` are the sorted numbers after which its answer can jump. `categories` is None unless it takes the column
    only as categories, and it `knows_more` if it has some that cannot be named. If `bounded`, the model was read for
    the column's range, and must be read again for a wider one.
    """

    thresholds: Floats
    categories: frozenset[str | float] | None = None
    specials: frozenset[float] = frozenset()
    refuses_missing: bool = False
    knows_more: bool = False
    bounded: bool = False
    guards: Sequence[tuple[Encoder, int]] = field(default=(), repr=False)

    def admits(self, codes: Floats) -> Mask:
        taken = codes
        for encoder, column in self.guards:
            taken = encoder.admitted(column, taken)
        return np.ones(len(codes), np.bool_) if len(taken) == len(codes) else np.isin(codes, taken)

    def before(self, slope: float, offset: float) -> Known:
        """The thresholds of x, where the column is `slope * x + offset`. The outer ones allow for rounding."""
        levels = np.sort((self.thresholds - offset) / slope)
        margin = 8 * rounding.UNIT * (np.abs(levels) + abs(offset / slope))
        levels = np.concatenate([(levels - margin)[:1], levels[1:-1], (levels + margin)[-1:]])
        return Known(levels[np.abs(levels) < 10**limits.GRID_DIGITS])


def knowledge(model: Classifier, sources: Mapping[str, Source]) -> dict[str, Known]:
    """`sources` are the columns as the model's reader left them."""
    levels: dict[str, list[Floats]] = {name: [np.empty(0)] for name in model.inputs}
    guards: dict[str, list[tuple[Encoder, int]]] = {name: [] for name in model.inputs}
    sloped, bounded = set(), set()
    for part in dict.fromkeys([model, *parts(model)]):
        if isinstance(part, TreeEnsemble):
            for column, nodes in by_column(part.trees.column):
                levels[part.inputs[column]].append(part.trees.threshold[nodes])
        if encoder := getattr(part, "encoder", None):
            own = {wire.source.name for wire in encoder.wires if not wire.is_stepped}
            sloped |= own
            bounded |= own if isinstance(part, Dense) else set()
            for column, name in enumerate(encoder.inputs):
                guards[name].append((encoder, column))
            for wire in encoder.wires if not isinstance(part, TreeEnsemble) else ():
                if not wire.is_categorical and wire.source.name not in bounded:
                    levels[wire.source.name].append(wire.cuts)

    def known(name: str) -> Known:
        source = sources.get(name)
        listed = None if source is None or source.known is None or name in sloped else frozenset(source.known)
        found = Known(np.empty(0), listed, frozenset(source.specials if source else ()), guards=guards[name])
        cuts = np.unique(np.concatenate(levels[name]))
        # Libraries write a huge threshold to set missing values apart. The edges of a special code are none either.
        cuts = cuts[np.abs(cuts) < 10**limits.GRID_DIGITS]
        for code in found.specials:
            cuts = cuts[~np.isclose(cuts, code, rtol=1e-7, atol=1e-40)]
        return replace(
            found,
            thresholds=cuts[found.admits(cuts) & found.admits(above(cuts))],
            refuses_missing=any(not len(e.admitted(column, np.array([np.nan]))) for e, column in guards[name]),
            knows_more=bool(source and source.knows_more),
            bounded=name in bounded or listed is not None,
        )

    return {name: known(name) for name in model.inputs}
