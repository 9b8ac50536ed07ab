"""The mean raw output of trees over runs of similar rows, compiled.

Up to 64 rows go down a tree together as the bits of a word, so a node that many of them pass is visited once. For each
input that varies in the run, a table gives the rows that go left at each of the input's distinct tests.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from cfcheck.classifiers.ensemble import Ensemble
from cfcheck.classifiers.folding import by_column
from cfcheck.formula.arrays import Array, Floats
from cfcheck.runtime import clock
from cfcheck.runtime.kernels import inlined, kernel

_WORD = 64
_ONE = np.uint64(1)


class Means:
    """Sums are in float64 and in an order of their own, so they may differ from the library's by its rounding."""

    def __init__(self, model: Ensemble) -> None:
        self._model, trees = model, model.trees
        test = np.full(len(trees.column), -1, np.int32)
        # A test is (input, subset, threshold, whether `missing` goes left). Those of one input lie together, in order.
        tests = [np.zeros((0, 4))]
        for column, nodes in by_column(trees.column):
            threshold = np.where(trees.subset[nodes] < 0, trees.threshold[nodes], 0)
            own = np.column_stack(
                [np.full(len(nodes), column), trees.subset[nodes], threshold, trees.missing_left[nodes]]
            )
            distinct, kind = np.unique(own, axis=0, return_inverse=True)
            test[nodes] = sum(map(len, tests)) + kind.ravel()
            tests.append(distinct)
        table = np.concatenate(tests)
        starts = table[:, 0].searchsorted(np.arange(len(model.inputs) + 1))
        nodes = np.column_stack([test, trees.left, trees.right]).astype(np.int32)
        subsets = np.ascontiguousarray(trees.subsets, np.bool_)
        roots, values = trees.roots.astype(np.int32), np.ascontiguousarray(trees.value, np.float64)
        self._arguments = table, starts, subsets, roots, nodes, values

    def __call__(self, inputs: Floats, size: int) -> Floats:
        """A row of raw outputs for each run of `size` rows."""
        if self._model.encoder:
            self._model.encoder.admit(inputs)
        runs, base = inputs.T.reshape(inputs.shape[1], -1, size), self._model.trees.base
        sums = np.zeros((runs.shape[1], len(base)))
        for start in range(0, size, _WORD):
            clock.check()
            _add(np.ascontiguousarray(runs[:, :, start : start + _WORD]), sums, *self._arguments)
        return base + sums / size


means_of = lru_cache(maxsize=4)(Means)


@inlined
def _bits(word: np.uint64) -> np.uint64:
    """The number of bits that are set, in the form that compilers turn into one instruction."""
    word = word - ((word >> _ONE) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@kernel
def _tabulate(codes: Floats, tests: Floats, subsets: Array, going_left: Array) -> None:
    """For one input: the rows that go left at each of its tests."""
    order = np.empty(len(codes), np.int64)
    missing, present = np.uint64(0), 0
    for row in range(len(codes)):
        if codes[row] != codes[row]:
            missing |= _ONE << np.uint64(row)
            continue
        place = present
        while place and codes[order[place - 1]] > codes[row]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = row
        present += 1
    below, passed = np.uint64(0), 0
    for test in range(len(tests)):
        subset, left = int(tests[test, 1]), np.uint64(0)
        if subset < 0:
            while passed < present and codes[order[passed]] <= tests[test, 2]:
                below |= _ONE << np.uint64(order[passed])
                passed += 1
            left = below
        else:
            for place in range(present):
                if subsets[subset, int(codes[order[place]])]:
                    left |= _ONE << np.uint64(order[place])
        going_left[test] = left | missing if tests[test, 3] else left


@kernel
def _add(
    runs: Floats, sums: Floats, tests: Floats, starts: Array, subsets: Array, roots: Array, nodes: Array, values: Floats
) -> None:
    inputs, count, size = runs.shape
    going_left = np.empty(len(tests) + 1, np.uint64)
    # All the trees advance together through one queue, without a branch that could be mispredicted.
    queue, words = np.empty(len(nodes) + 2, np.int32), np.empty(len(nodes) + 2, np.uint64)
    leaves, arrived = np.empty(len(nodes) + 1, np.int32), np.empty(len(nodes) + 1, np.uint64)
    for run in range(count):
        for column in range(inputs):
            same = run > 0
            for row in range(size if same else 0):
                same &= runs[column, run, row] == runs[column, run - 1, row]
            if not same:
                first, last = starts[column], starts[column + 1]
                _tabulate(runs[column, run], tests[first:last], subsets, going_left[first:last])
        at, end, found = np.uint64(0), np.uint64(len(roots)), np.uint64(0)
        for tree in range(len(roots)):
            queue[tree], words[tree] = roots[tree], ~np.uint64(0) >> np.uint64(_WORD - size)
        while at < end:
            node, rows = np.uint64(queue[at]), words[at]
            at += _ONE
            test = nodes[node, 0]
            inner = np.uint64(test >= 0)
            leaves[found], arrived[found] = node, rows
            found += _ONE - inner
            left = rows & going_left[np.uint64(max(test, 0))]
            queue[end], words[end] = nodes[node, 1], left
            end += inner & np.uint64(left != 0)
            queue[end], words[end] = nodes[node, 2], rows ^ left
            end += inner & np.uint64(left != rows)
        for output in range(values.shape[1]):
            total = 0.0
            for leaf in range(found):
                total += values[np.uint64(leaves[leaf]), output] * np.int64(_bits(arrived[leaf]))
            sums[run, output] += total
