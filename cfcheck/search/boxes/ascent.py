"""A search that has found a gap between two sums goes on to wider ones.

The widest is the best witness, and saves an extreme most of its questions. If the ascent ends, it has also proved a
ceiling, which answers the extreme's last question.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Hashable

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.runtime import rounding, tuning
from cfcheck.runtime.errors import Declined, OutOfTime
from cfcheck.search.boxes.compiled.search import DONE
from cfcheck.search.boxes.walks import Walk


def ascend(walk: Walk) -> Floats:
    """The world that the walk has just found, and then those with ever wider gaps, while they come quickly."""
    state, gap = walk.state, walk.layout.gap
    worlds, marks, reached = [state.incumbent.copy()], state.gates["low"], state.tops[0]
    if gap is None:
        return np.array(worlds)
    asked = marks[gap]
    with contextlib.suppress(Declined, OutOfTime):
        while state.hits and marks[gap] <= reached[gap] < math.inf:
            marks[gap] = reached[gap] * (1 + rounding.SUM)
            state.hits, state.best = 0, math.inf
            patience = tuning.BOX_ASCENT_NODES + tuning.BOX_ASCENT_PATIENCE * state.nodes
            while (outcome := walk.advance()) != DONE and state.nodes < patience:
                pass
            if state.hits:
                worlds.append(state.incumbent.copy())
            elif outcome == DONE:
                walk.layout.tables.ceiling = _question(walk), marks[gap]
    marks[gap] = asked
    return np.array(worlds)


def is_out_of_reach(walk: Walk) -> bool:
    """Whether the last ascent on these trees has proved that no world has the gap that this walk seeks."""
    layout = walk.layout
    question, ceiling = layout.tables.ceiling
    return layout.gap is not None and layout.gates[layout.gap].low >= ceiling and question == _question(walk)


def _question(walk: Walk) -> Hashable:
    """All that the walk is asked, but for the width of its gap."""
    layout, problem, state = walk.layout, walk.layout.problem, walk.state
    gates = tuple(gate._replace(low=0) if place == layout.gap else gate for place, gate in enumerate(layout.gates))
    box = state.origin.tobytes(), state.least.tobytes(), state.most.tobytes()
    return problem.features, problem.missable, problem.real, layout.derived, layout.order, gates, box
