"""The shape of a model around one world."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

from cfcheck.formula.printer import changes_text
from cfcheck.report.findings import counted

if TYPE_CHECKING:
    from cfcheck.explain.geometry.connection import Connection
    from cfcheck.explain.geometry.landscape import Landscape
    from cfcheck.explain.geometry.specificity import Specificity
    from cfcheck.explain.geometry.surroundings import WorldSet

_SHAPES = {
    "no alternation": "the verdicts do not alternate, so nothing is required",
    "line": "the verdicts alternate, and these closest worlds lie ever further along one line",
    "no further": "`{1}` is no further away than `{0}`",
    "no line": "no line of closest worlds goes on from `{0}` to `{1}`",
}


def world_set(found: WorldSet) -> list[str]:
    if not found.first:
        return ["no such world on the steps (proved)" if found.is_real else "no such world (proved)"]
    listed = f", of which {len(found.first)} are" if found.count() > len(found.first) else ""
    return [f"{counted(found.count(), 'world')}{listed}:", *(changes_text(found.origin, w) for w in found.first)]


def world_set_json(found: WorldSet) -> object:
    return {"count": found.count(), "worlds": found.first}


def specificity(found: Specificity) -> list[str]:
    remark = _SHAPES[found.shape].format(*found.broken_at)
    return [f"{'respected' if found.respected else 'not respected'}: {remark}", *map(str, found.path)]


def specificity_json(found: Specificity) -> object:
    return {"respected": found.respected, "remark": _SHAPES[found.shape].format(*found.broken_at), "path": found.path}


def connection(found: Connection) -> list[str]:
    if not found.path:
        return ["not connected (proved)"]
    end = "a member" if found.row is None else f"row {found.row}"
    steps = [changes_text(before, after) for before, after in pairwise(found.path)]
    return [f"connected to {end} in {counted(len(steps), 'step')}{':' * bool(steps)}", *steps]


def connection_json(found: Connection) -> object:
    return {"connected": bool(found.path), "row": found.row, "path": found.path}


def landscape(found: Landscape) -> list[str]:
    cells = [truth for line in found.truths for truth in line if truth is not None]
    thinned = f" (of more: a feature is drawn at {found.RESOLUTION} evenly spaced values and its own)" * found.thinned
    moved = " and ".join(found.features)
    return [f"`{found.goal}` holds at {sum(cells):,} of {len(cells):,} worlds that differ only in {moved}{thinned}"]
