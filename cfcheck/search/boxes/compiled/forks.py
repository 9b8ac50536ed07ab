"""What is still open in a box, packed for the many passes of the Lagrangian bound."""

from __future__ import annotations

import math
from typing import Any

from cfcheck.search.boxes.compiled.box import after, price, snapped
from cfcheck.search.boxes.compiled.state import State
from cfcheck.search.boxes.compiled.structs import routine, trailing_zeros

# The rows of `work`, whose columns are the forks still open. Those that come in pairs are left, then right.
MULTIPLIER, SLOPE, TAKEN, LEFT, LEANING, PRICE = 0, 2, 4, 6, 7, 8
WORK_ROWS = 9

# The price of a cell without values. Unlike infinity, it can be added and compared without care.
_NO_VALUE = 1e200


@routine
def gather(s: State, level: int, total: Any) -> tuple[int, int, float]:
    """List the forks at which the box can go both ways, by variable and cut, with what lies below each edge.

    Gives how many forks and trees are open, and what the other trees add. In `worth`, leaves follow the forks.
    A row of `forks` has the places in `worth` of its two sides, its column in `work`, and the better side.
    """
    below, edges, alive, work = s.below, s.edges, s.alive[level], s.work
    for edge in range(total.edge, total.edge_end):
        below[edge] = -1
    place, settled = len(s.forks), total.offset
    for word in range(s.starts[total.first], s.starts[total.end]):
        bits = alive[word]
        while bits:
            leaf = 64 * word + int(trailing_zeros(bits))
            bits ^= bits & -bits
            if s.leaf_edges[leaf] < 0:
                settled += s.values[leaf]
            else:
                below[s.leaf_edges[leaf]], s.worth[place] = place, s.values[leaf]
                place += 1
    forks = trees = 0
    for variable in range(len(s.variables) + 1):
        s.runs[variable] = 0
    for edge in range(total.edge_end - 2, total.edge - 2, -2):
        left, right = below[edge], below[edge + 1]
        top = max(left, right)
        if min(left, right) >= 0:
            top = forks
            s.forks[forks, 0], s.forks[forks, 1] = left, right
            forks += 1
        s.fork_of[edge >> 1] = top if min(left, right) >= 0 else -1
        if edges[edge].parent >= 0:
            below[edges[edge].parent] = top
        elif top >= len(s.forks):
            settled += s.worth[top]
        else:
            s.roots[trees] = top
            trees += 1
    column = 0
    for edge in s.sorted_edges:
        if total.edge <= edge < total.edge_end and s.fork_of[edge >> 1] >= 0:
            s.forks[s.fork_of[edge >> 1], 2], s.columns[column] = column, edge
            work[MULTIPLIER, column], work[MULTIPLIER + 1, column] = (
                s.multipliers[level, edge],
                s.multipliers[level, edge + 1],
            )
            work[LEANING, column] = 0.0
            work[SLOPE, column] = work[SLOPE + 1, column] = work[TAKEN, column] = work[TAKEN + 1, column] = 0.0
            column += 1
            s.runs[edges[edge].variable + 1] = column
    for variable in range(len(s.variables)):
        s.runs[variable + 1] = max(s.runs[variable + 1], s.runs[variable])
        _price_cells(s, level, variable)
    return forks, trees, settled


@routine
def _extra(s: State, level: int, variable: int, low: float, high: float) -> float:
    """How much more than the side's cheapest value any number in `low..high` costs."""
    side = s.sides[level, variable]
    low, high = max(low, side.low), min(high, side.high)
    if low > high or variable >= s.features:
        return math.inf if low > high else 0.0
    # The price is that of a step. Half a step too little for each feature would leave the bound far from tight.
    own = s.origin[variable]
    near = snapped(s, variable, high, -1.0) if own > high else own if own >= low else snapped(s, variable, low, 1.0)
    return float(price(s, variable, near) - side.price if low <= near <= high else math.inf)


@routine
def _price_cells(s: State, level: int, variable: int) -> None:
    """Price the cell just above each open fork, and in `lowest` the one below them all."""
    high = math.inf
    for column in range(s.runs[variable + 1] - 1, s.runs[variable] - 1, -1):
        threshold = s.edges[s.columns[column]].threshold
        s.work[PRICE, column] = min(_extra(s, level, variable, after(threshold), high), _NO_VALUE)
        high = threshold
    s.lowest[variable] = min(_extra(s, level, variable, -math.inf, high), _NO_VALUE)
