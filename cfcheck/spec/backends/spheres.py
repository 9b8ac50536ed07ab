"""`spheres { w0: w0 < {w1, w2} < w3 … }`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cfcheck.closeness.spheres import Spheres
from cfcheck.formula.points import Points
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.spec.context import Context


def declare(node: Node, context: Context) -> Spheres:
    names = context.of_kind("world")
    positions = {name: position for position, name in enumerate(names)}

    def position(name: Node, seen: set[int]) -> int:
        context.lookup(name, "world")
        if positions[name.text] in seen:
            raise name.error(f"`{name.text}` is ranked twice")
        seen.add(positions[name.text])
        return positions[name.text]

    if not node.children:
        raise node.error("spheres need at least one line, such as `w0: w0 < w1`")
    centres: set[int] = set()
    lines = {}
    for ranking in node.children:
        centre, *rings = ranking.children
        ranked: set[int] = set()
        members = [ring.children if ring.kind == "set" else (ring,) for ring in rings]
        lines[position(centre, centres)] = [[position(name, ranked) for name in ring] for ring in members]
    return Spheres(Points.concatenate([context.world(name) for name in names]), names, lines, context.weigh)
