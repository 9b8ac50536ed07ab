"""The thresholds that choose between methods, in one table. None can change an answer, only how it is reached.

Read them as `tuning.NAME`, so that `overridden` takes effect. The limits that users are told of are in `limits.py`.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

# --- Listing in the evaluator ---
# Up to this many members are listed outright: fewer where each needs searches of its own, or is to be weighed.
LISTED_FOR_TRUTH = 2**18
LISTED_WITH_ARROWS = 2**14
LISTED_FOR_WEIGHT = 2**16
# Up to this many are listed once every search has declined.
LISTED_AS_LAST_RESORT = 2**30
# The most assignments that `whenever` lists at each point, and the worlds in one batch of them.
WHENEVER_LISTED = 128
WHENEVER_BATCH = 2**16
# The most cases into which a `whenever`, and an arrow, is unfolded.
WHENEVER_UNFOLDED = 16
ARROW_UNFOLDED = 256
# Past this many ties, or blocks of them, a search for one that falsifies the consequent is quicker.
TIES_LISTED = 256
TIE_BLOCKS_LISTED = 8
# Rows of data, and random worlds, that are tried before a search: fewer for a formula with arrows.
HINTS = 2048
HINTS_WITH_ARROWS = 32
GUESSING_SECONDS = 15
# Where each world needs a search in a model, a proof gets this long before so many more batches of random worlds,
# which may take this share of the time left.
PROVING_SECONDS = 3
GUESSED_BATCHES = 50
GUESSING_SHARE = 0.5
# With no moves to learn from, each refinement rules out a single kind of world, which soon proves hopeless.
BLIND_ROUNDS = 32
# The first try at one member of a table, which is doubled after each member that needs more.
ROW_SECONDS = 0.25

# --- The front of the searches ---
# Up to this many candidates, the grid goes before the other engines.
GRID = 2**16
GRID_WITH_A_MODEL = 64
# Fewer exact costs than this are quicker one by one than as an array.
COSTS_ONE_BY_ONE = 32
# The finders, the engines and each other kind of preparation that a spec keeps between queries.
REMEMBERED = 512
# How long `nearest` goes on listing ties once the distance is proved.
TIES_SECONDS = 5
# A block of ties up to this size is checked by listing it: a larger one if no solver can help.
BLOCK_LISTED = 2**13
BLOCK_LISTED_UNAIDED = 2**15
# How far, in steps, a block under a metric extends from its first world.
BLOCK_REACH = 2**10
# The most worlds that the outward search lists, in all and in one batch.
OUTWARD_WORLDS = 10**9
OUTWARD_BATCH = 2**14

# --- The knapsack ---
# It declines past this many values of one feature, nodes, or nearly tied worlds.
KNAPSACK_VALUES = 2**12
KNAPSACK_NODES = 30_000
KNAPSACK_PROPOSALS = 256

# --- The box search. Its kernels hold their own constants, which numba compiles in ---
# It declines past this many categories in a comparison of two terms.
BOX_CATEGORIES = 500
# Boxes learn nothing from a conflict, so a hard goal without a model is better off with Z3.
BOX_NODES_WITHOUT_A_MODEL = 200_000
BOX_NODES_PER_CLOSE_CALL = 100
# The Lagrangian bound reads every edge at each node, so it starts only after these nodes and a share per edge.
BOX_PLAIN_NODES = 100
BOX_PLAIN_NODES_PER_EDGE = 1 / 300
# Up to this size, every interval between thresholds has masks of its own.
BOX_DENSE_BYTES = 2**24
# A difference of two trees can have as many leaves as both multiplied. One that passes this is left out.
BOX_PAIRED_EDGES = 2**19
# One slice in so many of a long search goes to finding a good world, in case time runs out.
BOX_SCOUTING = 8
# The halfspaces in each staircase around a gap between two probabilities.
BOX_STAIRS = 16
# The samples of a model's last step from which a gap in scores is turned into a gap in sums.
CURVE_SAMPLES = 2**13
# An ascent to wider gaps ends after so many nodes without one, and so many more for each node before.
BOX_ASCENT_NODES = 1000
BOX_ASCENT_PATIENCE = 8
# After these slices of a search for any world, so many random ones are tried for each slice so far.
BOX_GUESSING_SLICES = (2, 8, 32)
BOX_GUESSES_PER_SLICE = 2048
# The nodes between two times that the evaluator is asked about a point which the bounds leave open.
BOX_PROBE_NODES = 64

# --- Mixed-integer programs ---
# The random worlds that are tried first, and the sizes of box that are listed to find one world or all.
MILP_GUESSES = 256
MILP_LISTED_FOR_ONE = 2**11
MILP_LISTED_FOR_ALL = 2**17
# The start of a network's search: the climbers, their rounds and steps, the most classes that they head for,
# the values of a feature that are tried against the rules, and the worlds that the evaluator then judges.
MILP_CLIMBERS = 48
MILP_CLIMBED_ROUNDS = 2
MILP_CLIMBED_STEPS = 16
MILP_CLIMBED_REGIONS = 16
MILP_CLIMBED_VALUES = 128
MILP_CLIMBS_JUDGED = 64
# A network of at most so many ReLUs has no such rounds, and this share of the time goes to proving the start optimal.
MILP_SMALL_NETWORK = 64
MILP_DIRECT_SHARE = 0.75
# A climber settles the features that have at most this many steps to go before the others.
MILP_COARSE_VALUES = 16
# A goal about a network at several inputs has at most so many cases, by features of at most so many values.
MILP_CASES = 256
MILP_CASE_VALUES = 8
# A world this many times cheaper than the limit starts the search afresh, on a scale that HiGHS can resolve.
MILP_ZOOM = 4096
# The rounds of cuts, and the columns tried by strong branching, at each node.
MILP_CUT_ROUNDS = 4
MILP_PROBES = 8
# Z3 is the better tool past this many worlds that floats cannot tell from an answer, or rows without a ReLU.
MILP_CLOSE_CALLS = 2000
MILP_ROWS = 2000
# The most pairs of pieces that an operation keeps apart, and the most values by which a product is split.
MILP_PAIRS = 16
MILP_OPTIONS = 256

# --- Z3 ---
# The most pairs of cases that an operation tabulates, and the most values by which a product is split.
SMT_PAIRS = 144
SMT_OPTIONS = 512
# A domain up to this size gets a Boolean variable for each value.
SMT_FLAGGED_NUMBERS = 12
SMT_FLAGGED_CATEGORIES = 256
# Z3's parser remembers the names of closed scopes, so a session starts afresh after this many.
SMT_SPENT_NAMES = 200_000
# After this many wrong guesses about a model, listing is quicker: sooner if a correction rules out little.
SMT_CORRECTIONS = 1000
SMT_BLIND_CORRECTIONS = 16
# The floats that are tried around a real number which Z3 proposes.
SMT_NUDGES = 64
# Leaf values are rounded to this many bits, since short numbers keep Z3's exact simplex quick.
SMT_LEAF_BITS = 24

# --- Variable elimination ---
# From this many values on, those that no factor tells apart are merged.
MERGED_VALUES = 8
# A term is read whole up to this many entries, and a table is kept whole up to this many axes.
TABLE_READ_WHOLE = 512
TABLE_AXES = 6
# Up to this many multiplications, exact numbers cost little more than floats.
EXACT_WORK = 20_000
# Looking at one axis while planning takes as long as this many multiplications. At most so many orders are tried.
PLANNING_COST = 30_000
PLANNING_TRIES = 48
# Past this many steps of elimination, a solver is likely to be quicker at finding one setting.
ELIMINATED_WORK = 2**24
# A gate that is deeper than this becomes a feature of the search, since passes over terms are recursive.
GATE_DEPTH = 40

# --- Explanations ---
# Before any search, a feature with up to this many values is tried at each, and any other at both ends.
SINGLE_CHANGES_TRIED = 8
# For a way of this many features, the search for its closest world is told that all of them change.
LONG_WAY = 4
# Past this many reasons for each way, listing the ways no longer goes through the reasons.
REASONS_PER_WAY = 16
# Once advice has an option, it stops at any further proof that takes this long. It may then have fewer options.
SPARE_PROOF_SECONDS = 5
# The answers that `grounds` keeps for other rows.
SHARED_PROOFS_KEPT = 2**20
# Up to this many worlds are all read for a flip degree, and so many members gone through in an investigation.
FLIPS_LISTED = 2**20
SUSPECTS_LISTED = 2**16
# The search for a path to the data steers by this many of the nearest rows. It ends at any that it comes close to.
PATH_LANDMARKS = 8

# --- Extremes and regions ---
# The seconds after which a question about an extreme first makes way for one at another level.
EXTREME_PATIENCE = 0.5
# The same for a gap between outputs of a model, within a quarter of the time left.
EXTREME_ASCENT_SECONDS = 15
# So many times in a row, the first question is whether the best value so far is the best.
EXTREME_HOPES = 3
# The time and the questions that go to an extreme's last digits, once it is bracketed to within rounding.
EXTREME_SECONDS = 0.5
EXTREME_ROUNDS = 6
# The random changes to a member that are tried before any search.
EXTREME_GUESSES = 256
# The random worlds that guide the choice of regions: fewer where each needs searches of its own.
REGION_SAMPLE = 2**14
REGION_SAMPLE_WITH_ARROWS = 2**8
# For each region, so many members are shaken so many times, and boxes are grown around the steadiest few.
REGION_SHAKEN = 48
REGION_SEEDS = 5
# The values tried between an exception and the seed.
REGION_LEVELS = 16
# How closely, and for how long, the weight of the formula itself is bounded.
REGION_WIDTH = 1e-3
REGION_SECONDS = 3

# --- Intervals ---
# An exact sum goes first if it should take no longer than this, at so many entries of its tables in a second.
INTERVAL_FIRST_SECONDS = 0.25
ENTRIES_PER_SECOND = 2**21
# A test of one input with up to this many values is read at all of them, once.
INTERVAL_TABULATED = 2**14
# An input that an arrow sets is taken case by case, if it has up to this many values.
INTERVAL_CASES = 5
# The memory for open boxes, the steps of work between two looks at the clock, and the draws for an estimate.
INTERVAL_KEPT_BYTES = 2**28
INTERVAL_SLICE = 2**24
INTERVAL_SAMPLES = 20_000

# --- Causal models ---
# Equations with at most this many cases are tried at all of them once, which spares every query a check.
SCM_CASES_TRIED = 2**12
# A formula about every noise names its settings one by one, up to this many.
SCM_SETTINGS_SPELLED = 256
# How many kinds of world a search may rule out one by one, before listing them is left to the caller.
SCM_ROUNDS = 256
# One table over all the observed features is made up to this many entries, and so many tables are kept.
SCM_EVIDENCE_ENTRIES = 2**10
SCM_EVIDENCE_KEPT = 32
# Up to this many counterparts of a point are listed, even where a few would decide an arrow.
SCM_COUNTERPARTS_LISTED = 64
# Families of up to this many interventions are spelled out: outside `P`, and inside it.
SCM_INTERVENTIONS = 16
SCM_INTERVENTIONS_DRAWN = 4096
# Under one draw of the noise, `cause` and `responsibility` are spelled out with up to this many arrows.
SCM_CONTINGENCIES = 1024

# --- Bounds over open models ---
# The most combinations of responses that one probability is expanded into, and the most cases of one formula.
RESPONSE_RUNS = 200_000
RESPONSE_CASES = 4096
# The most unknowns in the linear program of one district, and in that of the products of several.
RESPONSE_UNKNOWNS = 200_000
RESPONSE_PRODUCTS = 20_000
# With several districts, real models are sought from this many starts, each improved for at most so many rounds.
RESPONSE_STARTS = 4
RESPONSE_ROUNDS = 8
# A linear program with up to this many entries is solved in fractions alone. So is one with up to this many
# constraints, if the corner that floats propose is wrong.
SIMPLEX_ENTRIES = 600
SIMPLEX_ROWS = 1000
# Floats are rounded to fractions only while the denominator stays below this.
SIMPLEX_ROUNDED = 2**44

# --- Transport ---
# Up to this many arcs, calling POT costs more than it saves.
TRANSPORT_FEW_ARCS = 1_000
# Once problems have asked about this many arcs in all, Python has spent about as long as POT takes to import.
TRANSPORT_IMPORT_ARCS = 400_000
# Up to this many pairs, POT is given them all.
TRANSPORT_COARSEST = 20_000
# A scan adds this many arcs at each world, and this many per world are kept from the round before.
TRANSPORT_ADDED, TRANSPORT_KEPT = 16, 10
# The pivots of POT's first slice, times the number of nodes.
TRANSPORT_SLICE = 2**32

# --- The provers ---
# The clock is read after each slice of this many conflicts.
SAT_SLICE = 5_000
# How many recent worlds, and refutations of each goal, are tried before the solver is asked.
PROVER_REMEMBERED = 32
# The next inner sphere is described once failed guesses have cost this many times its price.
PROVER_PATIENCE = 1.0
# Past this many copied gates the inner spheres would take too much memory, and lemmas alone have to do.
PROVER_COPIED_GATES = 1_000_000
# How many lists of premises are kept resolved, each with its solver.
PREMISES_KEPT = 8
# The variables that earlier conclusions may leave in a solver, besides as many as its premises have.
PROVER_SPARE_VARIABLES = 200
# Repeated premises of at least this many characters are parsed only once.
PREMISES_PARSED_ONCE = 200
# To shrink a countermodel: the steps of one pass of trial and error, the literals in all the searches by size, and the
# conflicts in one of them.
SHRINKING_STEPS = 200_000
SHRINKING_LITERALS = 40_000
SHRINKING_CONFLICTS = 2_000
# Z3's own count of work for one attempt at simpler weights in a countermodel, and the number of attempts.
SIMPLIFYING_EFFORT = 200_000
SIMPLIFYING_ATTEMPTS = 200
# A principle is tried with atoms for its letters in up to this many ways, and then with compounds in so many.
INSTANCES_ATOMIC, INSTANCES_COMPOUND = 1_000, 300

# --- Models ---

# Until there are this many walks from a root to a leaf, or calls of `exp`, loading numba costs more than it saves.
WALKS_WITHOUT_NUMBA = 600_000
EXPS_WITHOUT_NUMBA = 50_000
# A model can only be asked once rewriting its one-hot tests as thresholds takes more cells or nodes than these, or
# joining its members takes more cells than this.
UNBANDED_CELLS, UNBANDED_NODES = 2**24, 2**21
JOINED_CELLS = 2**25

# --- Tables, workers and audits ---
# Below this size, importing polars takes longer than reading the file without it.
BULK_BYTES = 2 * 2**20
# The numbers of members that a worker may be given at once. A long table is streamed in pieces of the last, which
# the others all divide, so that the pieces are the same for any number of workers.
STRETCHES = (10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)
# With more nodes than this in its trees, an audit does not wait for each row's least change and full reason.
AUDIT_LARGE_NODES = 20_000
# The shares of the time limit that an audit's extras get: those that most readers want, and those that add detail.
AUDIT_MAIN_SHARE = 1 / 2
AUDIT_DETAIL_SHARE = 1 / 12


@contextmanager
def overridden(**thresholds: object) -> Iterator[None]:
    """Other values for a while, with which a test can take a small problem down the path of a large one."""
    before = {name: globals()[name] for name in thresholds}
    globals().update(thresholds)
    try:
        yield
    finally:
        globals().update(before)
