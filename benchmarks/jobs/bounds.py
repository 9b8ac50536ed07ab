"""Bounds on an effect in an instrument graph, against the plain program over all response types on HiGHS."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linprog
from scipy.sparse import csr_array

import cfcheck
from benchmarks.harness import Ratio, timed
from benchmarks.models import SEED

TEXT = 'data rows = "rows" weight n  closeness d = diagram(rows, {z -> x, x -> y, x <-> y})'
EFFECT = "bounds(P(x = 1 □→ y = 1) - P(x = 0 □→ y = 1))"


def counts(values: int, seed: int) -> np.ndarray:
    """By z, x and y, for 1,000 seeded individuals under each value of the instrument. Half of them comply."""
    dice, table = np.random.default_rng([SEED, seed]), np.zeros((values,) * 3, dtype=int)
    takes, responds = dice.integers(values, size=(2, 1000, values))
    takes[:500] = np.arange(values)
    for z in range(values):
        np.add.at(table[z], (takes[:, z], responds[np.arange(1000), takes[:, z]]), 1)
    return table


def plain(table: np.ndarray) -> list[float]:
    values = len(table)
    functions = np.array(list(itertools.product(range(values), repeat=values)))
    takes, responds = functions.repeat(len(functions), axis=0), np.tile(functions, (len(functions), 1))
    rows = (np.arange(values) * values + takes) * values + np.take_along_axis(responds, takes, axis=1)
    matrix = csr_array((np.ones(rows.size), (rows.ravel(), np.arange(len(rows)).repeat(values))))
    chances = (table / table.sum(axis=(1, 2), keepdims=True)).ravel()
    effect = (responds[:, 1] == 1).astype(float) - (responds[:, 0] == 1)
    return [sign * linprog(sign * effect, A_eq=matrix, b_eq=chances, method="highs").fun for sign in (1, -1)]


def compared(values: int, seed: int) -> tuple[float, float]:
    table = counts(values, seed)
    rows = pd.DataFrame([(*at, n) for at, n in np.ndenumerate(table)], columns=["z", "x", "y", "n"])
    spec = cfcheck.loads(f"feature z, x, y : 0..{values - 1} {TEXT}", objects={"rows": rows})
    ours, verdict = timed(lambda: spec.ask(EFFECT))
    theirs, ends = timed(lambda: plain(table))
    assert verdict.value.sharp
    assert np.allclose(np.array(list(verdict.value), dtype=float), ends, rtol=0, atol=1e-7), "the bounds differ"
    return ours, theirs


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    compared(3, 0)  # Both sides import their solver.
    for values, tables in [(3, 1)] if quick else [(3, 20), (4, 3)]:
        ours, theirs = np.mean([compared(values, seed) for seed in range(1, tables + 1)], axis=0).tolist()
        note = "ours are exact, and resume from the program that loading proved feasible"
        yield Ratio("bounds", f"instrument, {values} values", ours, "all response types on HiGHS", theirs, 2, note)
