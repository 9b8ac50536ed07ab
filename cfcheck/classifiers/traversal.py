"""The compiled sum over trees.

A row is first turned into 64-bit words, after which every test is `word & mask > bar`, with no branch. A number's
word is its bits in an order-keeping form, once with `missing` lowest and once with it highest. A category's word
has a bit for each of 64 subsets. Many walks then advance a level at a time, so that their loads overlap.
"""

from __future__ import annotations

import numpy as np

from cfcheck.classifiers.folding import by_column
from cfcheck.classifiers.forms import Trees
from cfcheck.formula.arrays import Array, Floats
from cfcheck.runtime import clock
from cfcheck.runtime.kernels import inlined, kernel

_BLOCK = 128
_WALKS_PER_SLICE = 2**23
_SIGN, _ALL = np.uint64(2**63), np.uint64(2**64 - 1)
_MISSING_LOW, _MISSING_HIGH = -1, -2


class Traversal:
    """Sums in the order of the trees, starting from the base, and if `single` in float32."""

    def __init__(self, trees: Trees, single: bool) -> None:
        count, leaf = len(trees.column), trees.column < 0
        tests = np.zeros((count, 2), np.uint64)
        links = np.zeros((count, 4), np.uint32)
        links[:, 0], links[:, 1] = (np.where(leaf, np.arange(count), side) for side in (trees.left, trees.right))
        # A word is (input, where its look-up table starts or else how it ranks `missing`, the table's last place).
        words, tables, start = [(0, _MISSING_LOW, 0)], [np.zeros(0, np.uint64)], 0
        for column, nodes in by_column(trees.column):
            numeric, listed = nodes[trees.subset[nodes] < 0], nodes[trees.subset[nodes] >= 0]
            for rank in (_MISSING_LOW, _MISSING_HIGH):
                if len(chosen := numeric[trees.missing_left[numeric] == (rank == _MISSING_LOW)]):
                    bits = (trees.threshold[chosen] + 0.0).view(np.uint64)
                    tests[chosen, 0], tests[chosen, 1] = _ALL, np.where(bits & _SIGN, ~bits, bits | _SIGN)
                    links[chosen, 2] = len(words)
                    words.append((column, rank, 0))
            if len(listed):
                kinds, kind = np.unique(2 * trees.subset[listed] + trees.missing_left[listed], return_inverse=True)
                right = ~np.column_stack([trees.subsets[kinds // 2], kinds % 2 == 1])
                tests[listed, 0] = np.uint64(1) << (kind % 64).astype(np.uint64)
                links[listed, 2] = len(words) + kind // 64
                for first in range(0, len(kinds), 64):
                    part = right[first : first + 64].astype(np.uint64)
                    tables.append((part << np.arange(len(part), dtype=np.uint64)[:, None]).sum(axis=0))
                    words.append((column, start, right.shape[1] - 1))
                    start += right.shape[1]
        self._width = int(trees.column.max()) + 1
        self._outputs = len(trees.base)
        self._slice = max(_BLOCK, _WALKS_PER_SLICE // len(trees.roots))
        values = np.append(trees.value, trees.base)
        plan = np.array(words, np.int64), np.concatenate(tables), _spans(trees)
        self._arguments = (*plan, tests.ravel(), links.ravel(), values, single)

    def __call__(self, codes: Floats) -> Floats:
        rows, width = codes.shape
        if width < self._width or not width:
            raise ValueError(f"the trees read {self._width} inputs, but were given {width}")
        raw = np.empty((rows, self._outputs))
        if rows <= self._slice:
            _sum_trees(np.ascontiguousarray(codes, np.float64), raw, *self._arguments)
            return raw
        for start in range(0, rows, self._slice):
            clock.check()
            part = slice(start, start + self._slice)
            _sum_trees(np.ascontiguousarray(codes[part], np.float64), raw[part], *self._arguments)
        return raw


def _spans(trees: Trees) -> Array:
    """For each tree: its root, its depth, and the range of outputs to which it adds."""
    count = len(trees.roots)
    depth = np.zeros(count, np.int64)
    touched = np.zeros((count, len(trees.base)), np.bool_)
    level, owner, reached = trees.roots, np.arange(count), 0
    while len(level):
        depth[owner], inner = reached, trees.column[level] >= 0
        leaf, output = np.nonzero(trees.value[level[~inner]])
        touched[owner[~inner][leaf], output] = True
        level, owner = level[inner], owner[inner]
        level, owner, reached = np.append(trees.left[level], trees.right[level]), np.tile(owner, 2), reached + 1
    stop = touched.shape[1] - touched[:, ::-1].argmax(axis=1)
    return np.column_stack([trees.roots, depth, touched.argmax(axis=1), stop]).astype(np.uint32)


@inlined
def _step(node: int, words: Array, row: int, tests: Array, links: Array) -> int:
    at = np.uint64(node)
    word = words[np.uint64(row) + links[np.uint64(4) * at + np.uint64(2)]]
    right = (word & tests[np.uint64(2) * at]) > tests[np.uint64(2) * at + np.uint64(1)]
    return links[np.uint64(4) * at + np.uint64(right)]  # type: ignore[no-any-return]


@kernel
def _sum_trees(
    codes: Floats,
    raw: Floats,
    plan: Array,
    tables: Array,
    spans: Array,
    tests: Array,
    links: Array,
    values: Floats,
    single: bool,
) -> None:
    rows, outputs = raw.shape
    width, trees = len(plan), len(spans)
    block = min(rows, _BLOCK)
    words = np.empty(block * width, np.uint64)
    at = np.empty(max(block, trees), np.uint32)
    sums = np.empty((outputs, block))
    base = values[len(values) - outputs :]
    for start in range(0, rows, _BLOCK):
        size = min(_BLOCK, rows - start)
        for row in range(size):
            for slot in range(width):
                code, table, last = codes[start + row, plan[slot, 0]], plan[slot, 1], plan[slot, 2]
                if table >= 0:
                    word = tables[table + (int(code) if 0 <= code < last else last)]
                elif code != code:
                    word = _ALL if table == _MISSING_HIGH else np.uint64(0)
                else:
                    bits = np.float64(code + 0.0).view(np.uint64)
                    word = ~bits if bits & _SIGN else bits | _SIGN
                words[row * width + slot] = word
            for output in range(outputs):
                sums[output, row] = base[output]
        if size < 8:
            # Too few rows to overlap, so the trees walk side by side instead.
            for row in range(size):
                for tree in range(trees):
                    at[tree] = spans[tree, 0]
                moved = np.uint32(1)
                while moved:
                    moved = np.uint32(0)
                    for tree in range(trees):
                        node = _step(at[tree], words, row * width, tests, links)
                        moved |= node ^ at[tree]
                        at[tree] = node
                for output in range(outputs):
                    total, short = base[output], np.float32(base[output])
                    for tree in range(trees):
                        value = values[np.uint64(at[tree] * outputs + output)]
                        total += value
                        short += np.float32(value)
                    sums[output, row] = short if single else total
        else:
            for tree in range(trees):
                at[:size] = spans[tree, 0]
                for _ in range(spans[tree, 1]):
                    for row in range(size):
                        at[row] = _step(at[row], words, row * width, tests, links)
                for output in range(spans[tree, 2], spans[tree, 3]):
                    for row in range(size):
                        total = sums[output, row] + values[np.uint64(at[row] * outputs + output)]
                        sums[output, row] = np.float32(total) if single else total
        for row in range(size):
            for output in range(outputs):
                raw[start + row, output] = sums[output, row]
