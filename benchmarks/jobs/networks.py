"""Linear models and ReLU networks, beside HiGHS, SCIP and Marabou. A peer that is not installed has no rows."""

from __future__ import annotations

import math
import statistics
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import highspy
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import cfcheck
from benchmarks import network_peers as peers
from benchmarks.harness import Ratio, timed
from benchmarks.models import FAVOURABLE, SEED
from cfcheck.formula.arrays import Floats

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


class Synthetic:
    """A network over numbers in 0..1000 and, last, a bit with a small effect. `refused` has rows that it says no to."""

    def __init__(self, width: int, hidden: tuple[int, ...]) -> None:
        rows, labels = make_classification(4000, width, n_informative=width // 2, flip_y=0.05, random_state=SEED)
        rows = np.round(1000 * (rows - rows.min(axis=0)) / np.ptp(rows, axis=0))
        rows[:, -1] = np.random.default_rng(SEED).random(len(rows)) < 0.45 + 0.1 * labels
        self.name, self.tops = "x".join(map(str, hidden)), rows.max(axis=0)
        self.columns = [f"x{i}" for i in range(width)]
        table = pd.DataFrame(rows, columns=self.columns)
        with warnings.catch_warnings(action="ignore"):
            self.model = MLPClassifier(hidden, max_iter=40, random_state=SEED)
            self.model.fit((table - table.mean()) / table.std(), labels)
        self.model.coefs_[0] /= table.std().to_numpy()[:, None]
        self.model.intercepts_[0] -= table.mean().to_numpy() @ self.model.coefs_[0]
        self.layers = list(zip(self.model.coefs_, self.model.intercepts_, strict=True))
        chances = self.model.predict_proba(table)[:, 1]
        self.refused, self.close = rows[chances < 0.5], rows[(chances < 0.5) & (chances > 0.1)]
        self.spec = self._spec('load("m")', objects={"m": self.model})

    def in_float32(self) -> cfcheck.Spec:
        import onnx
        from onnx import helper, numpy_helper

        nodes, weights, last = [], [], "x"
        for i, (matrix, bias) in enumerate(self.layers):
            weights += [
                numpy_helper.from_array(a.astype("f"), name) for a, name in ((matrix, f"w{i}"), (bias, f"b{i}"))
            ]
            nodes.append(helper.make_node("Gemm", [last, f"w{i}", f"b{i}"], [f"z{i}"]))
            nodes.append(helper.make_node("Relu" if len(bias) > 1 else "Sigmoid", [f"z{i}"], [last := f"a{i}"]))
        first, final = (helper.make_tensor_value_info(n, 1, [None, k]) for n, k in (("x", len(self.tops)), (last, 1)))
        graph = helper.make_graph(nodes, "network", [first], [final], weights)
        with tempfile.TemporaryDirectory() as folder:
            saved = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
            onnx.save(saved, Path(folder, "m.onnx"))
            return self._spec(f'load("m.onnx", inputs: {{{", ".join(self.columns)}}})', folder=folder)

    def ask(self, spec: cfcheck.Spec, query: str, row: Floats | None = None, norm: str = "l1") -> tuple[float, Any]:
        at = None if row is None else dict(zip(self.columns, row.astype(int).tolist(), strict=True))
        return timed(lambda: spec.ask(query, at=at, using=f"by_{norm}", timeout=PEER_SECONDS))

    def _spec(self, source: str, **options: Any) -> cfcheck.Spec:
        lines = [f"feature {name} : 0..{top:.0f}" for name, top in zip(self.columns, self.tops, strict=True)]
        lines += [f"classifier m : {{no, yes}} = {source}"]
        lines += [f"closeness by_{norm} = {norm}(scale: none)" for norm in ("l1", "linf")]
        spec = cfcheck.loads("\n".join(lines), **options)
        self.ask(spec, "nearest(m = yes and only(x0, x1))", self.close[-1])  # Loads the libraries and the kernels.
        return spec


def _in_float32(quick: bool) -> Iterator[Ratio]:
    for hidden in [(8, 4)] if quick else [(64, 32), (128, 64, 32), (64, 32, 16, 8, 4)]:
        network, query = Synthetic(30, hidden), "distance(m = yes and only(x0, x1, x2, x3, x4, x5))"
        specs = network.in_float32(), network.spec
        single, double = ([network.ask(spec, query, row) for row in network.close[:3]] for spec in specs)
        ours, theirs = (sum(seconds for seconds, _ in runs) for runs in (single, double))
        answered = [sum(verdict.status == "pass" for _, verdict in runs) for runs in (single, double)]
        note = "{} rows in all; float32 answered {} and float64 {}".format(len(single), *answered)
        yield Ratio("nearest", f"{network.name} in float32, 6 features", ours, "cfcheck in float64", theirs, 0.5, note)


def _all_free(quick: bool) -> Iterator[Ratio]:
    rivals = [("l1", "SCIP", "pyscipopt", peers.scip_nearest), ("linf", "Marabou", "maraboupy", peers.marabou_nearest)]
    for hidden, count in [((8, 4), 1)] if quick else [((16, 8), 21), ((32, 16), 7), ((128, 64, 32), 2)]:
        network = Synthetic(30, hidden)
        rows = network.refused[:count]
        for norm, peer, package, solve in rivals:
            if not find_spec(package):
                continue
            # Like the peers, `distance` lists no ties. Where it is unknown, `nearest` shows the best world.
            ours, verdicts = zip(*(network.ask(network.spec, "distance(m = yes)", r, norm) for r in rows), strict=True)
            runs = [timed(partial(solve, network.layers, network.tops, row, PEER_SECONDS)) for row in rows]
            theirs, answers = zip(*runs, strict=True)
            distances = [
                float(
                    verdict.value
                    if verdict
                    else network.ask(network.spec, "nearest(m = yes)", row, norm)[1].value.distance
                )
                for row, verdict in zip(rows, verdicts, strict=True)
            ]
            note = (
                f"median of {len(rows)}; proved {sum(v.status == 'pass' for v in verdicts)} at a mean distance of "
                f"{np.mean(distances):.0f}, and the peer {sum(proved for _, proved in answers)} "
                f"at {np.mean([distance for distance, _ in answers]):.0f}"
            )
            medians = statistics.median(ours), statistics.median(theirs)
            yield Ratio("nearest", f"{network.name} {norm}, 30 features", medians[0], peer, medians[1], 3.0, note)


def _no_flip(quick: bool) -> Iterator[Ratio]:
    rivals = [("SCIP", "pyscipopt", peers.scip_no_flip), ("Marabou", "maraboupy", peers.marabou_no_flip)]
    for hidden in [(4,)] if quick else [(16,), (16, 8), (100,)]:
        network = Synthetic(12, hidden)
        low = high = network.layers[0][0][-1]
        for weights, _ in network.layers[1:]:
            low, high, plus, minus = low.clip(None, 0), high.clip(0), weights.clip(0), weights.clip(None, 0)
            low, high = low @ plus + high @ minus, high @ plus + low @ minus
        # Just above what the bit's effect, pushed through the layers as an interval, allows.
        lead = 1.01 * max(-low[0], high[0]) / 2
        sure = 1 / (1 + math.exp(-lead))
        claim = f"score(m, yes) <= {1 - sure:.7f} -> whenever(x11 != old(x11), score(m, yes) < {sure:.7f})"
        ours, verdict = network.ask(network.spec, claim)
        assert verdict.status == "pass", verdict
        for peer, package, prove in rivals:
            if find_spec(package):
                theirs, proved = timed(partial(prove, network.layers, network.tops, lead, PEER_SECONDS))
                note = {True: "", False: "the peer claims a flip", None: "the peer timed out"}[proved]
                yield Ratio("no confident flip", f"{network.name}, 12 features", ours, peer, theirs, 3.0, note)


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    yield from _on_tables(data, quick)
    yield from _in_float32(quick)
    yield from _all_free(quick)
    yield from _no_flip(quick)


def _on_tables(data: Path, quick: bool) -> Iterator[Ratio]:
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
