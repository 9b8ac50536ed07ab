"""Running a model's wires on rows of codes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from cfcheck.classifiers.wires import Wire, pieces
from cfcheck.formula.arrays import Floats, Mask
from cfcheck.runtime.errors import InputError


def require_tied(wires: Sequence[Wire]) -> tuple[str, ...]:
    """The columns that the wires read, if the spec has them all."""
    if faults := list({wire.source.name: wire.fault for wire in wires if wire.fault}.values()):
        raise InputError.of(fault().diagnostics[0] for fault in faults[:10])
    return tuple({wire.source.name: None for wire in wires})


class Encoder:
    """Wire i reads column `column[i]` of the codes, and `inputs` names those columns."""

    def __init__(self, wires: Sequence[Wire]) -> None:
        self.inputs = require_tied(wires)
        self.wires = [wire.numeric() for wire in wires]
        for i, wire in enumerate(self.wires):
            if wire.source.required:
                self.wires[i] = wire.refusing(np.arange(len(wire.table)) > len(wire.cuts), wire.source.required)
        self.sources = list({wire.source.name: wire.source for wire in wires}.values())
        position = {name: i for i, name in enumerate(self.inputs)}
        self.column = [position[wire.source.name] for wire in wires]
        self._guards = list(
            {
                (column, wire.cuts.tobytes(), refused.tobytes()): (column, wire, refused)
                for column, wire in zip(self.column, self.wires, strict=True)
                if (refused := wire.refusal != "").any()
            }.values()
        )
        self._only_missing = not any(refused[:-1].any() for _, _, refused in self._guards)

    def __call__(self, codes: Floats) -> Floats:
        encoded = np.empty((len(codes), len(self.wires)))
        for column, cuts, positions, table in self._tables:
            encoded[:, positions] = table[pieces(cuts, codes[:, column])]
        for position in self._sloped:
            encoded[:, position] = self.wires[position](codes[:, self.column[position]])
        return encoded

    def admit(self, codes: Floats) -> None:
        """Reject the rows that the model's own library rejects."""
        if not self._guards or (self._only_missing and not np.isnan(codes).any()):
            return
        for column, wire, refused in self._guards:
            piece = pieces(wire.cuts, codes[:, column])
            if len(rows := np.flatnonzero(refused[piece])):
                shown = wire.source.show(float(codes[rows[0], column]))
                raise InputError(
                    f"the model has no answer where `{wire.source.name}` is {shown}: {wire.refusal[piece[rows[0]]]}",
                    hint="leave such worlds out with `where` or a `constraint`, or declare the values, as in {1, 3}",
                )

    def takes(self, codes: Floats) -> Mask:
        """Which rows the library takes."""
        taken = np.ones(len(codes), np.bool_)
        for column, wire, refused in self._guards:
            taken &= ~refused[pieces(wire.cuts, codes[:, column])]
        return taken

    def admitted(self, column: int, codes: Floats) -> Floats:
        """Those of a column's codes that the library takes."""
        for guarded, wire, refused in self._guards:
            if guarded == column:
                codes = codes[~refused[pieces(wire.cuts, codes)]]
        return codes

    @cached_property
    def refused(self) -> list[tuple[int, float, float]]:
        """See `Classifier.refused`."""
        stretches = []
        for column, wire, refused in self._guards:
            ends = [*pairwise([-np.inf, *wire.cuts.tolist(), np.inf]), (np.nan, np.nan)]
            stretches += [(column, *ends[piece]) for piece in np.flatnonzero(refused)]
        return stretches

    @cached_property
    def _sloped(self) -> list[int]:
        return [position for position, wire in enumerate(self.wires) if not wire.is_stepped]

    @cached_property
    def _tables(self) -> list[tuple[int, Floats, list[int], Floats]]:
        """Stepped wires with the same cuts share one look-up."""
        groups: dict[tuple[int, bytes], list[int]] = {}
        for position, wire in enumerate(self.wires):
            if wire.is_stepped:
                groups.setdefault((self.column[position], wire.cuts.tobytes()), []).append(position)
        return [
            (column, self.wires[group[0]].cuts, group, np.column_stack([self.wires[i].table for i in group]))
            for (column, _), group in groups.items()
        ]
