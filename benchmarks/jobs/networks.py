"""`nearest` on a linear model and on a ReLU network, beside the textbook big-M program solved by HiGHS."""

from __future__ import annotations

import statistics
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import highspy
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import cfcheck
from benchmarks.harness import Ratio, timed
from benchmarks.models import FAVOURABLE, SEED

TRAINING_ROWS = 8000
PEER_SECONDS = 8.0
MODELS = {
    "logistic": (lambda: LogisticRegression(max_iter=500), 15, 2.0),
    "mlp 32x16": (lambda: MLPClassifier((32, 16), max_iter=100, random_state=SEED), 7, 3.0),
}


class Textbook:
    """Whole and one-hot inputs, a binary per ReLU with bounds by intervals, and the solver's word for the optimum."""

    def __init__(self, pipeline: Any, table: pd.DataFrame) -> None:
        encoder, model = pipeline
        (_, self.scaler, self.numbers), (_, self.one_hot, self.categories) = encoder.transformers_[:2]
        self.low, self.high = table[self.numbers].min().to_numpy(), table[self.numbers].max().to_numpy()
        deep = hasattr(model, "coefs_")
        self.weights, self.biases = (model.coefs_, model.intercepts_) if deep else ([model.coef_.T], [model.intercept_])

    def solve(self, row: pd.Series) -> tuple[float, float | None]:
        """The seconds in the solver alone, and the distance unless time ran out."""
        highs = highspy.Highs()
        highs.silent()
        for name, value in {"mip_rel_gap": 0.0, "time_limit": PEER_SECONDS}.items():
            highs.setOptionValue(name, value)
        values, gaps = [], []
        for name, low, high, mean, scale in zip(
            self.numbers, self.low.tolist(), self.high.tolist(), self.scaler.mean_, self.scaler.scale_, strict=True
        ):
            number, gap = highs.addIntegral(low, high), highs.addVariable(0, high - low)
            highs.addConstrs(gap >= number - float(row[name]), gap >= float(row[name]) - number)
            values.append((number - float(mean)) * float(1 / scale))
            gaps.append(gap * (1 / (high - low)))
        for name, known in zip(self.categories, self.one_hot.categories_, strict=True):
            flags = [highs.addBinary() for _ in known]
            highs.addConstr(highs.qsum(flags) == 1)
            values += flags
            gaps.append(1 - flags[list(known).index(row[name])])
        highs.addConstr(self._output(highs, values) >= 0)
        highs.setObjective(highs.qsum(gaps))
        seconds, _ = timed(highs.run)
        status = highs.getModelStatus()
        assert status in (highspy.HighsModelStatus.kOptimal, highspy.HighsModelStatus.kTimeLimit), status
        return seconds, highs.getObjectiveValue() if status == highspy.HighsModelStatus.kOptimal else None

    def _output(self, highs: Any, values: list[Any]) -> Any:
        flags = len(values) - len(self.numbers)
        low = np.append((self.low - self.scaler.mean_) / self.scaler.scale_, np.zeros(flags))
        high = np.append((self.high - self.scaler.mean_) / self.scaler.scale_, np.ones(flags))
        for weights, bias in zip(self.weights, self.biases, strict=True):
            # HiGHS refuses coefficients that are nearly 0.
            weights = np.where(np.abs(weights) < 1e-8, 0.0, weights)
            sums = [
                highs.qsum(value * weight for value, weight in zip(values, column, strict=True)) + offset
                for column, offset in zip(weights.T.tolist(), bias.tolist(), strict=True)
            ]
            middle, radius = (low + high) / 2 @ weights + bias, (high - low) / 2 @ np.abs(weights)
            low, high = middle - radius, middle + radius
            if len(sums) > 1:
                values = [_relu(highs, *unit) for unit in zip(sums, low.tolist(), high.tolist(), strict=True)]
                low, high = low.clip(0), high.clip(0)
        return sums[0]


def _relu(highs: Any, before: Any, low: float, high: float) -> Any:
    if low >= 0 or high <= 0:
        return before * float(low >= 0)
    after, active = highs.addVariable(0, high), highs.addBinary()
    highs.addConstrs(after >= before, after <= active * high, after <= before - (1 - active) * low)
    return after


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    for dataset in ["german"] if quick else ["german", "adult"]:
        table = pd.read_csv(data / f"{dataset}.csv").dropna().head(TRAINING_ROWS).reset_index(drop=True)
        features, favoured = table.iloc[:, :-1], (table.iloc[:, -1] == FAVOURABLE[dataset]).astype(int)
        numbers = list(features.select_dtypes("number"))
        others = [name for name in features if name not in numbers]
        for name, (make, count, target) in MODELS.items():
            encoder = make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(sparse_output=False), others))
            with warnings.catch_warnings(action="ignore"):
                pipeline = make_pipeline(encoder, make()).fit(features, favoured)
            spec = cfcheck.from_model(pipeline, features, labels=["denied", "approved"])
            peer = Textbook(pipeline, features)
            warm_up, *rows = features[pipeline.predict(features) == 0].sample(count + 1, random_state=SEED).index
            spec.ask("nearest(approved)", warm_up)
            ours, theirs, unfinished, differing = [], [], 0, 0
            for row in rows[: 2 if quick else None]:
                seconds, verdict = timed(partial(spec.ask, "nearest(approved)", row))
                assert verdict.status == "pass", verdict
                peer_seconds, distance = peer.solve(features.loc[row])
                ours.append(seconds)
                theirs.append(peer_seconds)
                unfinished += distance is None
                differing += distance is not None and abs(distance - verdict.value.distance) > 1e-4
            note = f"median of {len(ours)}; the peer timed out on {unfinished} and gave another distance on {differing}"
            medians = statistics.median(ours), statistics.median(theirs)
            yield Ratio("nearest", f"{dataset} {name}", medians[0], "big-M on HiGHS", medians[1], target, note)
