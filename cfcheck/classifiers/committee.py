"""Several models as one. Tree ensembles join into a tree ensemble, and networks into a network."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cfcheck.classifiers.encoder import Encoder
from cfcheck.classifiers.forms import Label, TreeEnsemble, Trees
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.heads import Link
from cfcheck.classifiers.network import Dense, Layer, network
from cfcheck.classifiers.panels import Average, Panel
from cfcheck.formula.arrays import Floats
from cfcheck.runtime import tuning


@dataclass(frozen=True, eq=False)
class Committee(Headed):
    """The raw outputs are those of the members, end to end."""

    members: Sequence[Headed] = field(kw_only=True)

    def raw(self, inputs: Floats) -> Floats:
        return np.hstack([m.raw(inputs[:, [self.inputs.index(name) for name in m.inputs]]) for m in self.members])


@dataclass(frozen=True, eq=False)
class TreeCommittee(Committee, TreeEnsemble):
    head: Link


def committee(members: Sequence[Headed], classes: tuple[Label, ...] | None, head: Panel) -> Headed:
    """The model whose head combines the heads of its members."""
    head = head.within(np.concatenate([member.head.error for member in members]))
    encoder = Encoder([wire for member in members if member.encoder for wire in member.encoder.wires])
    has_regions = not isinstance(head, Average) or head.rates is not None
    networks = [member for member in members if isinstance(member, Dense)]
    if has_regions and len(networks) == len(members):
        width = sum(max(max(step.weights.shape) for step in member.steps) for member in networks)
        if width**2 <= tuning.JOINED_CELLS:
            return network(_abreast([list(member.steps) for member in networks]), encoder.wires, classes, head)
    shared: dict[str, Any] = {"inputs": encoder.inputs, "classes": classes, "head": head, "encoder": encoder}
    shared |= {"members": members, "single": all(member.single for member in members)}
    shared |= {"inexact": any(member.inexact for member in members)}
    ensembles = [member for member in members if isinstance(member, TreeEnsemble)]
    cells = sum(len(member.trees.column) for member in ensembles) * len(head.error)
    # The box search splits a staircase's slack by leaves. A mixed-integer search would list its worlds.
    has_regions = has_regions or (isinstance(head, Average) and head.has_stairs)
    if has_regions and len(ensembles) == len(members) and cells <= tuning.JOINED_CELLS:
        return TreeCommittee(trees=_joined(ensembles, encoder.inputs), **shared)
    return Committee(**shared)


def _joined(members: Sequence[TreeEnsemble], inputs: tuple[str, ...]) -> Trees:
    from scipy.linalg import block_diag

    parts = [member.trees for member in members]
    nodes = np.cumsum([0, *(len(part.column) for part in parts)])
    subsets = np.cumsum([0, *(len(part.subsets) for part in parts)])
    width = max(part.subsets.shape[1] for part in parts)

    def moved(name: str, starts: Any) -> Any:
        links = (getattr(part, name) for part in parts)
        return np.concatenate([np.where(a < 0, -1, a + s) for a, s in zip(links, starts, strict=False)], dtype=np.int32)

    return Trees(
        roots=moved("roots", nodes),
        column=np.concatenate(
            [np.array([*map(inputs.index, m.inputs), -1], np.int32)[m.trees.column] for m in members]
        ),
        left=moved("left", nodes),
        right=moved("right", nodes),
        threshold=np.concatenate([part.threshold for part in parts]),
        subset=moved("subset", subsets),
        subsets=np.vstack([np.pad(part.subsets, ((0, 0), (0, width - part.subsets.shape[1]))) for part in parts]),
        missing_left=np.concatenate([part.missing_left for part in parts]),
        value=block_diag(*(part.value for part in parts)),
        base=np.concatenate([part.base for part in parts]),
    )


def _abreast(chains: list[list[Layer]]) -> list[Layer]:
    """One chain of layers that runs these side by side. Each waits until the others are ready for a ReLU."""
    from scipy.linalg import block_diag

    layers, widths = [], [len(chain[0].weights) for chain in chains]
    while any(chains):
        rectify, own = all(chain[0].rectify for chain in chains if chain), []
        for chain, width in zip(chains, widths, strict=True):
            unit = np.eye(width)
            if rectify and not chain:
                # A chain that has ended gets through as `relu(x) - relu(-x)`.
                chain += [Layer.of(np.hstack([unit, -unit]), 0.0, True), Layer.of(np.vstack([unit, -unit]), 0.0)]
            own.append(chain.pop(0) if chain and chain[0].rectify == rectify else Layer.of(unit, 0.0))
        widths = [len(layer.bias) for layer in own]
        layers.append(Layer.of(block_diag(*(a.weights for a in own)), np.concatenate([a.bias for a in own]), rectify))
    return layers
