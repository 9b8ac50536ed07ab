"""The arrays that the kernels read and write.

A *box* gives each input a range of positions, and a small category a mask of cells too. A *cell* is a run of positions
that no test tells apart. The cells of all inputs are numbered together, each input's followed by one that is empty.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cfcheck.formula.arrays import Array, Floats
from cfcheck.search.boxes.compiled.structs import record

# Numbers, and then formulas. A formula's `low` and `high` bound its chance within the box.
INPUT, SUM, PRODUCT, INVERSE, FLOOR, MAX, CHOICE, LOGISTIC, CURVE, FOREST, TEST, POSITIVE, NOT, AND, DIFFER = range(15)

# `a`, `b` and `c` are earlier steps, or `a..b` is a stretch of a table. A sum adds a constant in `low..high`.
# A test has its axis in `low`. A forest has its number in `c`, and a comparison of one has that step in `c`, and a
# `low` of 1 if nothing else reads it.
STEP = record(kind=np.int64, a=np.int64, b=np.int64, c=np.int64, low=np.float64, high=np.float64)
SUMMAND = record(step=np.int64, weight=np.float64)
# Position k holds `first + k * step`, or what `values` has at `table + k`, to within `error`.
AXIS = record(
    first=np.float64,
    step=np.float64,
    error=np.float64,
    size=np.int64,
    table=np.int64,
    start=np.int64,
    stop=np.int64,
    numeric=np.bool_,
    masked=np.bool_,
)
LEAF, COMPUTED = -1, -2
# The runs `first..middle` go left and `middle..last` right, of those that the path allows. A `COMPUTED` node tests the
# step `first`: by the bits of `subset` or, if that is negative, against `value`.
NODE = record(
    axis=np.int32,
    left=np.int32,
    right=np.int32,
    first=np.int32,
    middle=np.int32,
    last=np.int32,
    cut=np.int32,
    subset=np.int64,
    value=np.float64,
)
ROOT = record(node=np.int64, computed=np.bool_)
FORK = record(node=np.int64, left=np.float64, right=np.float64, reach=np.float64, mean=np.float64, done=np.bool_)
# A number is in `low..high`. It is also the sum of its `slopes` times the centred inputs, something of mean 0 and of
# deviation at most `noise`, and something in `least..most`. `size` bounds each of these parts.
ENCLOSURE = record(
    low=np.float64, high=np.float64, least=np.float64, most=np.float64, noise=np.float64, size=np.float64
)
MOMENTS = record(
    low=np.float64, high=np.float64, centre=np.float64, error=np.float64, variance=np.float64, varies=np.bool_
)

# What a sum of trees has of one input: the variance of its main effect, and the range, around their mean, of the trees
# that fork on it alone. It is `tangled` if some tree forks on it and on another.
PART = record(variance=np.float64, low=np.float64, high=np.float64, tangled=np.bool_)

LANES = 1024
START, STOP, MASK = range(3)
MASK_BITS = 62
# Interactions are tallied by pairs of axes, and beyond this many several axes share a tally.
TALLIED_AXES = 32


class Program(NamedTuple):
    """`cuts` has each cell's first position, and `runs` stretches of cells. `sums` pair a formula with a number."""

    steps: Array
    summands: Array
    axes: Array
    values: Floats
    masses: Floats
    cuts: Array
    runs: Array
    nodes: Array
    roots: Array
    knots: Floats
    heights: Floats
    sums: Array


class Reading(NamedTuple):
    """What is known of one box. `below` is the chance of an input's earlier cells.

    `sway` guesses how much of a step's spread is due to each input, and is 0 only where it does not depend on that one.
    `gain` guesses what is gained by cutting before a cell or, under a mask, by taking it out.
    """

    enclosures: Array
    slopes: Floats
    sway: Floats
    # The box that was read last, and each input's weight in it. The next shares most of that.
    box: Array
    weights: Floats
    moments: Array
    below: Floats
    gain: Floats
    effect: Floats
    credit: Floats
    tangles: Floats
    forks: Array
    # By sum of trees.
    parts: Array
    effects: Floats
    # For the lanes.
    listed: Array
    worth: Floats
    open_forests: Array
    group_cells: Array
    group_masses: Floats
    masses: Floats
    offsets: Floats
    lows: Floats
    highs: Floats

    @classmethod
    def of(cls, program: Program, depth: int) -> Reading:
        steps, axes, cells = len(program.steps), len(program.axes), len(program.cuts)
        tallied, forests = min(axes, TALLIED_AXES), int((program.steps["kind"] == FOREST).sum())
        return cls(
            np.zeros(steps, ENCLOSURE),
            np.zeros((steps, axes if program.axes["numeric"].any() else 0)),
            np.zeros((steps, axes)),
            np.zeros((axes, 3), np.int64),
            np.zeros(axes),
            np.zeros(axes, MOMENTS),
            np.zeros(cells),
            np.zeros(cells),
            np.zeros(cells),
            np.zeros(cells),
            np.zeros((tallied, tallied)),
            np.zeros(depth + 1, FORK),
            np.zeros((forests, axes), PART),
            np.zeros((forests, cells)),
            np.zeros(axes, np.bool_),
            np.zeros(axes),
            np.zeros(steps, np.int64),
            np.zeros(cells, np.int64),
            np.zeros(cells),
            np.zeros(LANES),
            np.zeros((forests, LANES)),
            np.zeros((steps if forests else 0, LANES)),
            np.zeros((steps if forests else 0, LANES)),
        )
