"""The greatest gap that one bit makes to a regressor, over every input, beside Veritas, SCIP and HiGHS.

Our time is the whole query on a loaded spec. A peer's is its search alone, and it is given only what does not cancel:
the trees that test the bit, without their branches that never do. The quickest peer that finishes is reported.
"""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.datasets import make_classification
from xgboost import XGBRegressor

import cfcheck
from benchmarks.harness import Ratio, timed
from benchmarks.models import SEED
from cfcheck.classifiers.forms import TreeEnsemble, Trees
from cfcheck.formula.terms import Predict

PEER_SECONDS = 60
TOP = 1000
# The peers' own tolerances are of this order, and so is the rounding of a sum of float32 leaves.
PRECISION = 1e-4


class Split(NamedTuple):
    """Whole numbers up to `last` go left."""

    feature: str
    last: int
    left: Tree
    right: Tree


Tree = Split | float
# The greatest gap, or None if time ran out, after these seconds.
Answer = tuple[float, float | None]


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    table, labels = _table(*((1000, 8) if quick else (10_000, 30)))
    trees = 10 if quick else 100
    estimators = {
        "LightGBM's defaults": LGBMRegressor(n_estimators=trees, verbose=-1, n_jobs=1, random_state=SEED),
        f"XGBoost, {trees} trees of depth 6": XGBRegressor(
            n_estimators=trees, max_depth=6, n_jobs=1, random_state=SEED
        ),
    }
    # Loads the compiled code, as importing a peer loads its own.
    _greatest(_spec(LGBMRegressor(n_estimators=20, verbose=-1, n_jobs=1).fit(table, labels), table))
    for name, estimator in estimators.items():
        spec = _spec(estimator.fit(table, labels), table)
        ours, verdict = timed(partial(_greatest, spec))
        assert verdict, verdict
        assert verdict.witness
        world = {feature: float(value) for feature, value in verdict.witness.world.items()}
        with_bit, without = estimator.predict(pd.DataFrame([world | {"bit": 1.0}, world | {"bit": 0.0}]))
        assert math.isclose(with_bit - without, verdict.value, abs_tol=1e-6), name

        solvers = {"Veritas": _veritas, "SCIP": _scip, "HiGHS": _highs}
        answers = {peer: solve(_gaps(spec)) for peer, solve in solvers.items()}
        assert all(gap is None or abs(gap - verdict.value) < 2 * PRECISION for _, gap in answers.values()), answers
        best = min(answers, key=lambda peer: (answers[peer][1] is None, answers[peer][0]))
        note = ", ".join(f"{peer} {'gave up after ' * (gap is None)}{s:.2g} s" for peer, (s, gap) in answers.items())
        yield Ratio("greatest gap", name, ours, "best of Veritas, SCIP and HiGHS", answers[best][0], 3, note)


def _table(rows: int, width: int) -> tuple[pd.DataFrame, Any]:
    """Whole numbers, and a bit that says a little about the label."""
    values, labels = make_classification(
        rows, width, n_informative=width // 2, n_redundant=width // 6, flip_y=0.05, random_state=SEED
    )
    values = np.round(TOP * (values - values.min(axis=0)) / np.ptp(values, axis=0))
    table = pd.DataFrame(values[:, :-1]).add_prefix("x")
    return table.assign(bit=1.0 * (np.random.default_rng(SEED).random(rows) < 0.45 + 0.1 * labels)), labels


def _spec(estimator: Any, table: pd.DataFrame) -> cfcheck.Spec:
    text = f'feature {", ".join(table.columns[:-1])} : 0..{TOP}  feature bit : 0..1  classifier m = load("m")'
    return cfcheck.loads(text, objects={"m": estimator})


def _greatest(spec: cfcheck.Spec) -> cfcheck.Verdict:
    return spec.ask("greatest(had(bit = 1, m) - had(bit = 0, m))", timeout=PEER_SECONDS, precision=PRECISION)


def _gaps(spec: cfcheck.Spec) -> list[Tree]:
    prediction = spec.context.classifier("m")
    assert isinstance(prediction, Predict)
    model = prediction.model
    assert isinstance(model, TreeEnsemble)
    pruned = (_pruned(_nested(model.trees, model.inputs, root)) for root in model.trees.roots.tolist())
    return [tree for tree in pruned if isinstance(tree, Split)]


def _nested(trees: Trees, names: tuple[str, ...], node: int) -> Tree:
    if trees.column[node] < 0:
        return float(trees.value[node, 0])
    left, right = (_nested(trees, names, side[node]) for side in (trees.left, trees.right))
    return Split(names[trees.column[node]], math.floor(trees.threshold[node]), left, right)


def _pruned(tree: Tree) -> Tree:
    """With 0 for each branch that does not test the bit."""
    if not isinstance(tree, Split) or tree.feature == "bit":
        return tree if isinstance(tree, Split) else 0.0
    left, right = _pruned(tree.left), _pruned(tree.right)
    return tree._replace(left=left, right=right) if Split in (type(left), type(right)) else 0.0


def _veritas(trees: list[Tree]) -> Answer:
    import veritas

    ensemble, columns = veritas.AddTree(1, veritas.AddTreeType.REGR), dict[str, int]()

    def copy(tree: Tree, into: Any, node: int, sign: int) -> None:
        if not isinstance(tree, Split):
            into.set_leaf_value(node, 0, sign * tree)
        elif tree.feature == "bit":
            copy(tree.right if sign > 0 else tree.left, into, node, sign)
        else:
            into.split(node, columns.setdefault(tree.feature, len(columns)), tree.last + 0.5)
            copy(tree.left, into, into.left(node), sign)
            copy(tree.right, into, into.right(node), sign)

    for tree in trees:
        for sign in (1, -1):
            copy(tree, added := ensemble.add_tree(), added.root(), sign)
    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    config.focal_eps, config.max_focal_size, config.max_memory, config.stop_when_optimal = 1.0, 1, 2**31, True
    started, search = time.perf_counter(), config.get_search(ensemble)
    while search.steps(50) == veritas.StopReason.NONE and time.perf_counter() - started < PEER_SECONDS:
        pass
    return time.perf_counter() - started, search.get_solution(0).output if search.is_optimal() else None


def _program(
    trees: list[Tree], share: Callable[[], Any], flag: Callable[[], Any], require: Callable[[Any], Any]
) -> Any:
    """The gap as an objective: a flag per threshold, and a unit of flow down each tree, which both inputs share."""
    flags: dict[str, dict[int, Any]] = defaultdict(lambda: defaultdict(flag))

    def gap(tree: Tree, flow: Any, sign: int) -> Any:
        if not isinstance(tree, Split):
            return sign * tree * flow
        if tree.feature == "bit":
            return gap(tree.right, flow, 1) + gap(tree.left, flow, -1)
        left, right, goes_left = share(), share(), flags[tree.feature][tree.last]
        for row in (left + right == flow, left <= goes_left, right + goes_left <= 1):
            require(row)
        return gap(tree.left, left, sign) + gap(tree.right, right, sign)

    require((whole := share()) == 1)
    objective = sum((gap(tree, whole, 0) for tree in trees), 0 * whole)
    for thresholds in flags.values():
        for lower, higher in pairwise(sorted(thresholds)):
            require(thresholds[lower] <= thresholds[higher])
    return objective


def _scip(trees: list[Tree]) -> Answer:
    from pyscipopt import Model

    model = Model()
    model.hideOutput()
    model.setParam("limits/time", PEER_SECONDS)
    model.setParam("limits/absgap", PRECISION)
    objective = _program(trees, partial(model.addVar, ub=1), partial(model.addVar, vtype="B"), model.addCons)
    model.setObjective(objective, "maximize")
    seconds, _ = timed(model.optimize)
    return seconds, model.getObjVal() if model.getStatus() in ("optimal", "gaplimit") else None


def _highs(trees: list[Tree]) -> Answer:
    from highspy import Highs, HighsModelStatus, ObjSense

    model: Any = Highs()
    model.silent()
    for option in {
        "threads": 1,
        "time_limit": float(PEER_SECONDS),
        "mip_rel_gap": 0.0,
        "mip_abs_gap": PRECISION,
    }.items():
        model.setOptionValue(*option)
    model.setObjective(
        _program(trees, partial(model.addVariable, 0, 1), model.addBinary, model.addConstr), ObjSense.kMaximize
    )
    seconds, _ = timed(model.run)
    return seconds, model.getObjectiveValue() if model.getModelStatus() == HighsModelStatus.kOptimal else None
