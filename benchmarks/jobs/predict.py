"""Running a tree ensemble on many rows and on one, against its own library's `predict`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import cfcheck
from benchmarks.harness import Ratio, timed
from benchmarks.models import MODELS, SEED, case
from cfcheck.formula.domains import Categories
from cfcheck.formula.terms import Predict, Var

SINGLE_ROWS = 200


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    for name in ("xgb4", "rf6") if quick else MODELS:
        yield from _compare(data, "german" if quick else "adult", name, 10_000 if quick else 1_000_000)


def _compare(data: Path, dataset: str, name: str, count: int) -> Iterator[Ratio]:
    trained = case(data, dataset, name)
    term = cfcheck.load(trained.spec, trust=True).context.classifier("model")
    assert isinstance(term, Predict)
    columns = []
    for feature in term.inputs:
        assert isinstance(feature, Var)
        cells = trained.features[feature.name]
        columns.append(cells.map(feature.sort.positions) if isinstance(feature.sort, Categories) else cells)
    chosen = np.random.default_rng(SEED).integers(len(trained.features), size=count)
    # The library gets its rows already encoded and in its own precision, which is its quickest way.
    codes, encoded = (
        np.column_stack(columns).astype(np.float64)[chosen],
        trained.encoded.astype(np.float32).iloc[chosen],
    )
    ours, library, peer = term.model, trained.estimator, type(trained.estimator).__name__
    # Enough rows to load the compiled loop.
    ours.predict(codes[:20_000])

    our_seconds, our_answers = timed(lambda: ours.predict(codes))
    seconds, answers = timed(lambda: library.predict(encoded))
    assert np.array_equal(our_answers, answers)
    yield Ratio("predict", f"{trained.name}, {count:,} rows", our_seconds, peer, seconds, 1)

    rows = [(codes[i : i + 1], encoded.iloc[i : i + 1]) for i in range(min(SINGLE_ROWS, count // 1000))]
    our_seconds, _ = timed(lambda: [ours.predict(row) for row, _ in rows])
    seconds, _ = timed(lambda: [library.predict(row) for _, row in rows])
    yield Ratio("predict", f"{trained.name}, one row", our_seconds / len(rows), peer, seconds / len(rows), 10)
