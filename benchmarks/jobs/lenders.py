"""The nearest approved world for a scorecard and a boosting machine, beside a plain mixed-integer program in HiGHS."""

from __future__ import annotations

import statistics
import warnings
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import highspy
import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression

import cfcheck
from benchmarks.harness import Ratio, timed
from benchmarks.jobs.nearest import PLAIN, ROWS, our_times
from benchmarks.models import SEED, kept

PEER = "a plain program in HiGHS"
PEER_SECONDS = 30.0
MODELS = {
    "scorecard": lambda names: Scorecard(BinningProcess(names), LogisticRegression(max_iter=500)),
    "boosting machine": lambda _: ExplainableBoostingClassifier(interactions=10, outer_bags=2, random_state=SEED),
}

# A sum of tables. Each has the features that it reads, a score per cell, and per feature the cuts between its bins.
Term = tuple[tuple[int, ...], np.ndarray, list[np.ndarray]]


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    warnings.simplefilter("ignore")
    table = pd.read_csv(data / "taiwan.csv", nrows=500 if quick else None)
    features = table.drop(columns="default").assign(sex=(table.sex == "male").astype(int))
    ranges = "\n".join(f"feature {name} : {column.min()}..{column.max()}" for name, column in features.items())
    for name, make in MODELS.items():
        model = kept(f"taiwan-{name}-{len(table)}", make(list(features)).fit, features, (table.default == "no") * 1)
        refused = features[model.predict(features) == 0]
        rows = refused.sample(min(2 if quick else ROWS, len(refused)), random_state=SEED).index.tolist()
        spec = cfcheck.from_model(model, features, labels=["denied", "approved"], declarations=ranges)
        ours, found = our_times(spec, PLAIN, rows)
        worlds = pd.DataFrame([nearest.worlds[0] for nearest in found])[features.columns].astype(int)
        assert model.predict(worlds).all()

        program = Program(*(_points(model) if name == "scorecard" else _terms(model)), features)
        theirs, distances = zip(*(program.solve(features.loc[row].to_numpy()) for row in rows), strict=True)
        for nearest, distance in zip(found, distances, strict=True):
            # HiGHS lets a constraint fail by its tolerance, and stops within another of the optimum.
            assert distance is None or abs(distance - nearest.distance) < 1e-5, (distance, float(nearest.distance))
        note = f"{len(rows) - distances.count(None)} of {len(rows)} distances proved by both, and equal"
        yield Ratio(
            "nearest, sums of tables",
            f"taiwan {name}",
            statistics.median(ours),
            PEER,
            statistics.median(theirs),
            3,
            note,
        )


def _points(card: Any) -> tuple[float, list[Term]]:
    terms = []
    for feature, (name, weight) in enumerate(
        zip(card.binning_process_.variable_names, card.estimator_.coef_[0], strict=True)
    ):
        binning = card.binning_process_.get_binned_variable(name)
        terms.append(((feature,), weight * binning.transform(np.append(-1e18, binning.splits)), [binning.splits]))
    return card.estimator_.intercept_[0], terms


def _terms(machine: Any) -> tuple[float, list[Term]]:
    terms = []
    for features, scores in zip(machine.term_features_, machine.term_scores_, strict=True):
        bins = [machine.bins_[f][min(len(features), len(machine.bins_[f])) - 1] for f in features]
        # The only categories are the 0 and 1 of `sex`. The outer bins are for missing and unseen values.
        cuts = [np.array([0.5]) if isinstance(own, dict) else own for own in bins]
        terms.append((features, scores[(slice(1, -1),) * len(features)], cuts))
    return machine.intercept_[0], terms


class Program:
    """A binary per stretch between the cuts of a feature, and a variable per cell of an interaction."""

    def __init__(self, intercept: float, terms: list[Term], table: pd.DataFrame) -> None:
        self.intercept, self.terms, self.stretches = intercept, terms, []
        for feature, (_, column) in enumerate(table.items()):
            cuts = [cuts[read.index(feature)] for read, _, cuts in terms if feature in read]
            starts = np.ceil(np.concatenate(cuts)).clip(column.min(), column.max() + 1)
            edges = np.unique([column.min(), *starts, column.max() + 1])
            self.stretches.append(np.array([(start, stop - 1) for start, stop in pairwise(edges)]))

    def solve(self, row: np.ndarray) -> tuple[float, float | None]:
        """The seconds in the solver alone, and the distance unless time ran out."""
        highs = highspy.Highs()
        highs.silent()
        for name, value in {"mip_rel_gap": 0.0, "mip_feasibility_tolerance": 1e-9, "time_limit": PEER_SECONDS}.items():
            highs.setOptionValue(name, value)

        def variables(shape: tuple[int, ...]) -> np.ndarray:
            first, count = highs.getNumCol(), int(np.prod(shape))
            highs.addVars(count, np.zeros(count), np.ones(count))
            return np.arange(first, first + count, dtype=np.int32).reshape(shape)

        def equal(these: np.ndarray, those: np.ndarray, more: float = 0.0) -> None:
            signs = np.repeat([1.0, -1.0], [len(these), len(those)])
            highs.addRow(more, more, len(signs), np.append(these, those), signs)

        flags = [variables((len(own),)) for own in self.stretches]
        for own, stretches, value in zip(flags, self.stretches, row, strict=True):
            gaps = np.abs(np.clip(value, *stretches.T) - value) / (stretches[-1, 1] - stretches[0, 0])
            highs.changeColsCost(len(own), own, gaps)
            highs.changeColsIntegrality(len(own), own, np.ones(len(own), np.uint8))
            equal(own, own[:0], 1.0)
        columns, gains = [], []
        for read, scores, cuts in self.terms:
            bins = [own.searchsorted(self.stretches[f][:, 0], side="right") for f, own in zip(read, cuts, strict=True)]
            cells = flags[read[0]] if len(read) == 1 else variables(scores.shape)
            for axis, feature in enumerate(read) if len(read) > 1 else ():
                for position in range(scores.shape[axis]):
                    equal(cells.take(position, axis).ravel(), flags[feature][bins[axis] == position])
            columns.append(cells.ravel())
            gains.append(scores[bins[0]] if len(read) == 1 else scores.ravel())
        highs.addRow(-self.intercept, np.inf, sum(map(len, gains)), np.concatenate(columns), np.concatenate(gains))
        seconds, _ = timed(highs.run)
        status = highs.getModelStatus()
        assert status in (highspy.HighsModelStatus.kOptimal, highspy.HighsModelStatus.kTimeLimit), status
        return seconds, highs.getObjectiveValue() if status == highspy.HighsModelStatus.kOptimal else None
