"""The range, mean and variance of a sum of trees within a box.

A tree is its mean plus one term for each fork that the box leaves open: the gap between the two sides' means, times a
centred function of the fork's input, times the indicator of the path's tests of other inputs. With that indicator's
mean in its place, the term is a *main effect*. Those are added up per input, exactly, and are independent. The rest is
an *interaction*. Two of those are uncorrelated unless each reads the input that the other forks on, so the bound on
the variance is near the truth, where adding the trees' deviations would be several times above it.
"""

from __future__ import annotations

import math

from cfcheck.formula.arrays import Array, Floats
from cfcheck.search.boxes.compiled.structs import routine
from cfcheck.weigh.intervals.layout import COMPUTED, LEAF, TALLIED_AXES, Program, Reading

# The least sway of an input that matters at all.
FAINT = 1e-30
# An interaction counts this many times a main effect in the choice of a split, since lanes take those for free.
_TANGLING = 20.0


@routine
def chance_of(runs: Array, below: Floats, first: int, last: int) -> float:
    total = 0.0
    for run in range(first, last):
        total += below[runs[run, 1]] - below[runs[run, 0]]
    return total


@routine
def _sides(subset: int, threshold: float, low: float, high: float) -> tuple[float, float]:
    """Whether a computed input in this range can go left, and right."""
    if subset < 0:
        return 1.0 if low <= threshold else 0.0, 1.0 if high > threshold else 0.0
    codes = (2 << int(high)) - (1 << int(low))
    return 1.0 if codes & subset else 0.0, 1.0 if codes & ~subset else 0.0


@routine
def _spread(runs: Array, effect: Floats, first: int, last: int, amount: float) -> None:
    for run in range(first, last):
        effect[runs[run, 0]] += amount
        effect[runs[run, 1]] -= amount


@routine
def forest(program: Program, reading: Reading, step: int, tops: Array) -> None:
    nodes, runs, below, forks, tangles = program.nodes, program.runs, reading.below, reading.forks, reading.tangles
    effect, credit, sway = reading.effect, reading.credit, reading.sway
    tangles[:] = 0.0
    parts = reading.parts[program.steps[step].c]
    for axis in range(len(parts)):
        part = parts[axis]
        part.variance, part.low, part.high, part.tangled = 0.0, 0.0, 0.0, False
    low = high = least = most = size = fixed = 0.0
    for tree in range(program.steps[step].a, program.steps[step].b):
        if nodes[tops[tree]].axis == LEAF:
            fixed += nodes[tops[tree]].value
            size += abs(nodes[tops[tree]].value)
            continue
        # A tree that tests computed inputs is first walked on trial. If one of those is open, only its range is known.
        trial = program.roots[tree].computed
        while True:
            at, depth, reach, smallest, largest, open_ = tops[tree], 0, 1.0, math.inf, -math.inf, False
            while True:
                node = nodes[at]
                if node.axis != LEAF:
                    if node.axis == COMPUTED:
                        tested = reading.enclosures[node.first]
                        left, right = _sides(node.subset, node.value, tested.low, tested.high)
                    else:
                        left = chance_of(runs, below, node.first, node.middle)
                        right = chance_of(runs, below, node.middle, node.last)
                    if left > 0 and right > 0:
                        fork = forks[depth]
                        fork.node, fork.left, fork.right, fork.reach, fork.done = at, left, right, reach, False
                        depth, reach = depth + 1, reach * left / (left + right)
                    at = node.left if left > 0 else node.right
                    if not depth:
                        tops[tree] = at
                    continue
                mean = node.value
                smallest, largest = min(smallest, mean), max(largest, mean)
                while depth and forks[depth - 1].done:
                    depth -= 1
                    fork = forks[depth]
                    node, both, gap = nodes[fork.node], fork.left + fork.right, fork.mean - mean
                    share = fork.left / both
                    mean += share * gap
                    if node.axis == COMPUTED:
                        open_ = True
                        blame(sway, step, node.first, abs(gap) * fork.reach / 4)
                        continue
                    sway[step, node.axis] += FAINT
                    if trial:
                        credit[node.cut] += abs(gap) * fork.reach / 4
                        continue
                    others = min(fork.reach / both, 1.0)
                    _spread(runs, effect, node.first, node.middle, gap * others * (1 - share))
                    _spread(runs, effect, node.middle, node.last, -gap * others * share)
                    if depth:
                        deviation = abs(gap) * math.sqrt(others * (1 - others) * share * fork.right)
                        own = node.axis % TALLIED_AXES
                        tangles[own, own] += deviation
                        credit[node.cut] += deviation
                        for above in range(depth):
                            earlier = nodes[forks[above].node]
                            credit[earlier.cut] += deviation
                            if earlier.axis != node.axis:
                                parts[earlier.axis].tangled = parts[node.axis].tangled = True
                            if earlier.axis % TALLIED_AXES != own:
                                tangles[own, earlier.axis % TALLIED_AXES] += deviation
                if not depth:
                    break
                fork = forks[depth - 1]
                fork.mean, fork.done = mean, True
                at, reach = nodes[fork.node].right, fork.reach * fork.right / (fork.left + fork.right)
            if open_ or not trial or smallest == largest:
                break
            trial = False
        if open_:
            for axis in range(len(parts)):
                parts[axis].tangled = True
        elif nodes[tops[tree]].axis >= 0:
            part = parts[nodes[tops[tree]].axis]
            part.low, part.high = part.low + smallest - mean, part.high + largest - mean
        low, high, size = low + smallest, high + largest, size + max(-smallest, largest)
        least, most = least + (smallest if open_ else mean), most + (largest if open_ else mean)

    variance = _main_effects(program, reading, step)
    for one in range(len(tangles)):
        for other in range(len(tangles)):
            variance += tangles[one, other] * tangles[other, one]
    found = reading.enclosures[step]
    # The square root of a rounding error is 1e-8.
    found.noise = math.sqrt(variance) + 1e-6 * (high - low) + 1e-12 * size
    found.low, found.high, found.least, found.most = fixed + low, fixed + high, fixed + least, fixed + most
    found.size = size


@routine
def blame(sway: Floats, step: int, source: int, amount: float) -> None:
    """Share out an amount of sway among the inputs of `source`."""
    total = 0.0
    for axis in range(sway.shape[1]):
        total += sway[source, axis]
    for axis in range(sway.shape[1]):
        if sway[source, axis] > 0:
            sway[step, axis] += sway[source, axis] / total * amount + FAINT


@routine
def _main_effects(program: Program, reading: Reading, step: int) -> float:
    """Their variance. It also notes how much of it each cut would explain, and clears the tallies."""
    below, effect, credit = reading.below, reading.effect, reading.credit
    variance, row = 0.0, program.steps[step].c
    for index in range(len(program.axes)):
        if reading.sway[step, index] == 0:
            continue
        axis = program.axes[index]
        value = before = best = own = spread = 0.0
        for cell in range(axis.start, axis.stop):
            value += effect[cell]
            mass = below[cell + 1] - below[cell]
            if mass > 0:
                part, share = (value * mass, mass) if axis.masked else (before, below[cell])
                if 0 < share < 1:
                    gain = part * part / (share * (1 - share)) + _TANGLING * credit[cell] * credit[cell]
                    reading.gain[cell] += gain
                    best = max(best, gain)
                    spread += credit[cell] * credit[cell]
                own += value * value * mass
                reading.effects[row, cell] = value
                before += value * mass
            effect[cell] = credit[cell] = 0.0
        effect[axis.stop] = credit[axis.stop] = 0.0
        reading.parts[row, index].variance = own + 1e-300
        variance += own
        reading.sway[step, index] += math.sqrt(best + _TANGLING * spread)
    return variance
