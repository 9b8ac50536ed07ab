"""An exact plan between the sexes, with its maximum-entropy step, against `ot.emd` run to optimality."""

from __future__ import annotations

import math
import multiprocessing
import resource
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import cfcheck
from benchmarks.harness import Ratio, timed

# The features of each case, where None is all but the label, and the speed-up that it aims at.
CASES = {"law": (["race", "sex", "lsat", "ugpa"], 20), "adult": (None, 3)}
MEMORY = 2**30
SPEC = 'data people = "people.csv"  closeness typical = transport(people)'


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    _require_order_to_be_irrelevant(pd.read_csv(data / "compas.csv").iloc[:, :-2])
    for name, (features, target) in CASES.items():
        table = pd.read_csv(data / f"{name}.csv", nrows=2000 if quick else None)
        table = table[features or table.columns[:-1]]
        # A process of its own, so that its peak memory is ours alone.
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            ours, cost, peak = pool.submit(_ours, table).result()
        theirs, their_cost = _theirs(table)
        if not math.isclose(cost, their_cost, rel_tol=1e-9) or peak >= MEMORY:
            raise AssertionError(f"{name}: cost {cost} against {their_cost}, in {peak:,} bytes")
        women = int((table["sex"] == "female").sum())
        note = f"{women:,} × {len(table) - women:,} rows, peak {peak / 2**20:.0f} MB"
        yield Ratio("transport", f"{name} by sex", ours, "POT emd", theirs, target, note)


def _spec(table: pd.DataFrame) -> cfcheck.Spec:
    return cfcheck.loads(SPEC, objects={"people.csv": table})


def _ours(table: pd.DataFrame) -> tuple[float, float, int]:
    """The time for a whole query, from rows to every woman's weighted counterparts, with the code already loaded."""

    def ask(spec: cfcheck.Spec) -> object:
        return spec.ask("P(sex = male □→ race = white)", "people where sex = female", timeout=None)

    ask(_spec(table[:5000]))
    spec = _spec(table)
    seconds, _ = timed(lambda: ask(spec))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return seconds, float(spec.ask("couplings(sex = male, typical)", "people", timeout=None).value.optimal_cost), peak


def _theirs(table: pd.DataFrame) -> tuple[float, float]:
    """The solver's time alone: making its cost matrix is not counted."""
    import ot

    numbers = table.select_dtypes("number")
    categories = pd.get_dummies(table.drop(columns=numbers.columns), dtype=float)
    points = np.hstack([(numbers - numbers.mean()) / numbers.std(ddof=0), categories / math.sqrt(2)])
    women = (table["sex"] == "female").to_numpy()
    costs = ot.dist(points[women], points[~women])
    seconds, (_, log) = timed(lambda: ot.emd([], [], costs, numItermax=10**10, log=True))
    if log["result_code"] != 1:
        raise AssertionError(log["warning"])
    return seconds, float(log["cost"])


def _require_order_to_be_irrelevant(table: pd.DataFrame) -> None:
    question = f"{', '.join(table.columns)}, P(race = caucasian □→ priors < old(priors))"
    variants = (table, table.sample(frac=1, random_state=0), pd.concat([table[::-1], table]))
    answers = [frozenset(_spec(rows).ask(question, "people", each=True).value.values) for rows in variants]
    if len(set(answers)) > 1:
        raise AssertionError("shuffling or duplicating the rows of COMPAS changed an answer")
