"""All that one search reads and writes. A search can stop between any two nodes, and go on from here."""

from __future__ import annotations

from cfcheck.search.boxes.compiled.growth import EDGE, LAYOUT
from cfcheck.search.boxes.compiled.structs import Struct, array, opener, real, record, whole

# Kleene's truth values, ordered so that the negation of t is `TRUE - t`.
FALSE, UNKNOWN, TRUE = 0, 1, 2

# Level 0 of the stack is the cheapest point of the box in hand, and level 1 is the whole question.
POINT, START = 0, 1

# A number's grid is `(first + k * step) / unit` for k below `size`, and a category has size 0. Its loose values
# are `loose..loose_end`. A `rate` below 0 makes every change cost `weight`. A derived variable follows the
# instruction `source`, which reads the features `links[reads:reads_end]`.
# A `real` feature takes any float in `low..high`.
VARIABLE = record(
    first="f8", step="f8", unit="f8", size="f8", weight="f8", rate="f8", low="f8", high="f8",
    loose="i4", loose_end="i4", source="i4", reads="i4", reads_end="i4", missable="?", real="?",
)  # fmt: skip

# One side of a box. `low` and `high` are values that the variable can take, and `near` is its cheapest one, at
# `price`. The cells `first..last` are those for which the leaves were last sifted.
SIDE = record(low="f8", high="f8", near="f8", price="f8", first="i4", last="i4", unpriced="?", unsifted="?")

# See `graph.Gate`. Children and then sums are ranges of `links`, and `loose` starts a range of `allowed`.
GATE = record(
    low="f8", high="f8", kind="i4", need="i4", variable="i8", other="i8", loose="i4", sum="i4",
    children="i4", children_end="i4", sums_end="i4",
)  # fmt: skip

# A sum is `offset` plus a leaf of each of its trees. If all of those are round, it is a multiple of `unit`.
# Once it `is_read` in a box, it lies in `bottom..top` there, and no tree adds more than `largest`.
TOTAL = record(
    first="i8", end="i8", edge="i8", edge_end="i8", offset="f8", unit="f8",
    top="f8", bottom="f8", largest="f8", is_read="?",
)  # fmt: skip

# See `arithmetic.Instruction`. Its value is in `low..high`, or `missing`.
INSTRUCTION = record(operation="i4", first="i4", second="i4", third="i4", missing="?", low="f8", high="f8")

# Move `2 * variable` is down or to another loose value, and the next one is up. `cuts` sums the cuts that the
# votes ask to cross. `edge` is a test of a category, the one with the most `backing`.
MOVE = record(votes="f8", cuts="f8", backing="f8", edge="i8")


class State(Struct):
    # The model, from `Tables`. Tree t has the words `starts[t]:starts[t + 1]`.
    totals = array(TOTAL)
    starts = array("i8")
    values = array("f8")
    round = array("?")
    leaf_edges = array("i4")
    every_leaf = array("u8")
    edges = array(EDGE)
    subsets = array("?")
    layout = array(LAYOUT)
    cuts = array("f8")
    masks = array("u8", 2)
    beyond = array("i4")
    ends = array("i8", 2)

    # The goal and the cost. Costs differ by at least `grain`, and a gap in floats is off by at most `noise`.
    features = whole()
    variables = array(VARIABLE)
    gates = array(GATE)
    links = array("i4")
    allowed = array("?")
    instructions = array(INSTRUCTION)
    power = real()
    noise = real()
    grain = real()

    # The question.
    origin = array("f8")
    least = array("f8")
    most = array("f8")
    budget = real()
    task = whole()

    # The stack of boxes: their sides, their open loose values, their leaves, and the evaluator's verdicts.
    sides = array(SIDE, 2)
    open = array("?", 2)
    alive = array("u8", 2)
    verdicts = array("i1", 2)
    level = whole()

    # This round seeks worlds that cost at most `limit`, and none costs less than `proved` or more than `dearest`.
    limit = real()
    proved = real()
    dearest = real()
    limited = whole()
    effort = whole()
    nodes = whole()
    round_start = whole()
    last_round = whole()

    # The answers so far: the cheapest world, and the boxes that may tie with it.
    best = real()
    incumbent = array("f8")
    hits = whole()
    hit_costs = array("f8")
    hit_worlds = array("f8", 2)
    hit_sides = array(SIDE, 2)
    hit_open = array("?", 2)
    hit_single = array("?")
    asked = whole()
    # A search for any world has the evaluator judge its point from this node on, where the bounds leave that open.
    next_probe = whole()
    # Set once halving has followed a slanted boundary far below the steps of a real feature, where it would not end.
    stuck = whole()
    # A derived number may be split like a feature, since halving its features is slow to settle a test of it. The
    # point's own value of a derived variable may then lie outside the box: that is the `stray`, or else -1.
    splits_derived = whole()
    stray = whole()

    # Working space. The first index is 0 for the point and 1 for the box.
    truth = array("i1", 2)
    tops = array("f8", 2)
    leaves = array("i8", 2)
    room = array("f8")
    culprits = array("i8")
    required = array("?")
    prices = array("f8")
    patched = array("u8", 2)
    union = array("u8")
    marked = array("?")
    backing = array("f8")
    moves = array(MOVE)

    # The Lagrangian bound, which has room only once a search has passed `plain_nodes`.
    # `multipliers` and `rates` are part of the stack.
    has_multipliers = whole()
    dualising = whole()
    plain_nodes = whole()
    pace = real()
    multipliers = array("f4", 2)
    rates = array("f8")
    sorted_edges = array("i4")
    below = array("i4")
    fork_of = array("i4")
    forks = array("u4", 2)
    roots = array("u4")
    columns = array("i4")
    runs = array("i8")
    worth = array("f8")
    work = array("f8", 2)
    lowest = array("f8")
    gains = array("f8")
    spent = array("f8")
    benefits = array("f8")
    counted = array("?")


open_state = opener(State)
