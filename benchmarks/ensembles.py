"""The peers for sums of trees: Veritas, and Kantchelian's mixed-integer program in HiGHS and SCIP.

All read the model through Veritas's converter. Every feature is a whole number from 0 to its `top`.
"""

from __future__ import annotations

import math
import tempfile
import time
from collections import defaultdict
from itertools import pairwise
from typing import Any

import highspy
import numpy as np
import pyscipopt
import veritas

from benchmarks.harness import timed


def opposing(trees: Any, row: np.ndarray) -> Any:
    """The sum that is positive where the decision is not the row's."""
    return trees.negate_leaf_values() if trees.eval(row[None, :])[0, 0] > 0 else trees


def _search(trees: Any, box: list[Any], mark: float, seconds: float, greedy: bool) -> Any:
    """The first solution in which the sum passes the mark, or None if there is none."""
    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    config.ignore_state_when_worse_than, config.stop_when_num_solutions_exceeds = mark, 1
    # The settings of Veritas's own robustness search, or else plain A*, whose first solution is the greatest.
    config.focal_eps, config.max_focal_size = (0.2, 1000) if greedy else (1.0, 1)
    deadline, search = time.perf_counter() + seconds, config.get_search(trees, box)
    while (stopped := search.steps(50)) == veritas.StopReason.NONE and time.perf_counter() < deadline:
        pass
    if search.num_solutions():
        return search.get_solution(0)
    if stopped != veritas.StopReason.NO_MORE_OPEN:
        raise TimeoutError
    return None


def greatest(trees: Any, seconds: float, above: float = -1e30) -> float | None:
    """The greatest sum by Veritas, or None if that is not above the mark."""
    return None if (found := _search(trees, [], above, seconds, greedy=False)) is None else found.output


def linf_distance(trees: Any, row: np.ndarray, tops: np.ndarray, seconds: float) -> int:
    """Double the radius until it holds a world, and then bisect."""
    barren, found = 0, math.inf
    while found - barren > 1:
        radius = max(4, 2 * barren) if found == math.inf else (barren + found) // 2
        sides = zip(np.maximum(row - radius, 0), np.minimum(row + radius, tops) + 0.25, strict=True)
        box = [veritas.Interval(*side) for side in sides]
        if (hit := _search(trees.prune(box), box, 0.0, seconds, greedy=True)) is None:
            barren = radius
        else:
            found = max(max(np.ceil(side.lo) - row[f], row[f] - np.ceil(side.hi) + 1) for f, side in hit.box().items())
    return int(found)


def gain_from_bit(trees: Any, bit: int) -> Any:
    """What the sum gains when the bit goes from 0 to 1. Branches that never test it cancel, and are left out."""
    gain = veritas.AddTree(1, veritas.AddTreeType.REGR)

    def tests(tree: Any, node: int) -> bool:
        if tree.is_leaf(node):
            return False
        return tree.get_split(node).feat_id == bit or tests(tree, tree.left(node)) or tests(tree, tree.right(node))

    def copy(tree: Any, node: int, into: Any, at: int, sign: int, parted: bool) -> None:
        if not (parted or tests(tree, node)):
            into.set_leaf_value(at, 0, 0.0)
        elif tree.is_leaf(node):
            into.set_leaf_value(at, 0, sign * tree.get_leaf_value(node, 0))
        elif (split := tree.get_split(node)).feat_id == bit:
            copy(tree, tree.right(node) if sign > 0 else tree.left(node), into, at, sign, True)
        else:
            into.split(at, split.feat_id, split.split_value)
            copy(tree, tree.left(node), into, into.left(at), sign, parted)
            copy(tree, tree.right(node), into, into.right(at), sign, parted)

    for sign in (1, -1):
        for tree in trees:
            if tests(tree, tree.root()):
                into = gain.add_tree()
                copy(tree, tree.root(), into, into.root(), sign, False)
    return gain


class Program:
    """A binary for each test, which says that its feature goes left, and a flow down each tree."""

    def __init__(self, trees: Any) -> None:
        self.highs = highspy.Highs()
        self.highs.silent()
        self.highs.setOptionValue("mip_rel_gap", 0.0)
        self.base = trees.get_base_score(0)
        self.leaves: dict[int, float] = {}
        self.tests: dict[int, dict[int, int]] = defaultdict(dict)
        for tree in trees:
            self._flow(tree, tree.root(), self._variable(low=1))
        for tests in self.tests.values():
            for (_, lower), (_, higher) in pairwise(sorted(tests.items())):
                self._row({lower: 1, higher: -1}, high=0)

    def greatest(self, seconds: float) -> dict[str, tuple[float, float]]:
        """For each solver, its seconds and the greatest sum."""
        for leaf, value in self.leaves.items():
            self.highs.changeColCost(leaf, -value)
        scip = pyscipopt.Model()
        scip.hideOutput()
        with tempfile.TemporaryDirectory() as folder:
            self.highs.writeModel(f"{folder}/gap.mps")
            scip.readProblem(f"{folder}/gap.mps")
        scip.setParam("limits/time", seconds)
        by_scip = timed(scip.optimize)[0], scip.getObjVal() if scip.getStatus() == "optimal" else math.nan
        found = {"SCIP": by_scip, "HiGHS": self._solve(seconds, 0.0)}
        return {solver: (taken, self.base - least) for solver, (taken, least) in found.items()}

    def l2_distance(self, row: np.ndarray, seconds: float) -> tuple[float, float]:
        """The seconds in the solver, and the distance to a positive sum."""
        self._row(self.leaves, low=1e-6 - self.base)
        offset = 0.0
        for feature, tests in self.tests.items():
            cuts, own = sorted(tests), row[feature]
            costs = [max(low - own, own - high + 1, 0) ** 2 for low, high in pairwise([-math.inf, *cuts, math.inf])]
            offset += costs[-1]
            for cut, (left, right) in zip(cuts, pairwise(costs), strict=True):
                self.highs.changeColCost(tests[cut], left - right)
        taken, cost = self._solve(seconds, offset)
        return taken, math.sqrt(cost)

    def _solve(self, seconds: float, offset: float) -> tuple[float, float]:
        """The optimum is NaN if time ran out."""
        self.highs.setOptionValue("time_limit", float(seconds))
        taken, _ = timed(self.highs.run)
        is_proved = self.highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
        return taken, self.highs.getObjectiveValue() + offset if is_proved else math.nan

    def _flow(self, tree: Any, node: int, flow: int) -> None:
        if tree.is_leaf(node):
            self.leaves[flow] = tree.get_leaf_value(node, 0)
            return
        split = tree.get_split(node)
        tests, cut = self.tests[split.feat_id], math.ceil(split.split_value)
        if cut not in tests:
            tests[cut] = self._variable()
            self.highs.changeColIntegrality(tests[cut], highspy.HighsVarType.kInteger)
        left, right = self._variable(), self._variable()
        self._row({left: 1, right: 1, flow: -1}, low=0, high=0)
        self._row({left: 1, tests[cut]: -1}, high=0)
        self._row({right: 1, tests[cut]: 1}, high=1)
        self._flow(tree, tree.left(node), left)
        self._flow(tree, tree.right(node), right)

    def _variable(self, low: float = 0) -> int:
        self.highs.addVar(low, 1)
        return self.highs.getNumCol() - 1

    def _row(self, weights: dict[int, float], low: float = -math.inf, high: float = math.inf) -> None:
        self.highs.addRow(low, high, len(weights), np.array([*weights], np.int32), np.array([*weights.values()], float))
