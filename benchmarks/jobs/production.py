"""Large ensembles on many numbers, beside Veritas, SCIP and HiGHS."""

from __future__ import annotations

import math
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import veritas
from lightgbm import Booster, LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier, XGBRegressor

import cfcheck
from benchmarks import ensembles
from benchmarks.harness import CFCHECK, RELEASE, Ratio, process_seconds, timed
from benchmarks.models import SEED, kept

PEER_SECONDS = 10
# The peers' own tolerances are of this order, and so is the rounding of a sum of float32 leaves.
PRECISION = 1e-4
OTHER_DECISION = "model != old(model)"
_SEEDED = {"random_state": SEED, "n_jobs": 1}


@dataclass
class Case:
    name: str
    estimator: Any
    rows: np.ndarray

    def __post_init__(self) -> None:
        table = pd.DataFrame(self.rows).add_prefix("x")
        norms = [f"closeness by_{norm} = {norm}(scale: none)" for norm in ("l1", "l2", "linf")]
        ranges = [f"feature {name} : 0..{int(top)}" for name, top in table.max().items()]
        labels = ["no", "yes"] if hasattr(self.estimator, "classes_") else None
        self.spec = cfcheck.from_model(
            self.estimator, table, labels=labels, declarations="\n".join([*ranges, *norms, "closeness by_l0 = l0()"])
        )

    def ask(self, term: str, row: Any, norm: str = "l1", timeout: float = 60) -> tuple[float, cfcheck.Verdict]:
        return timed(partial(self.spec.ask, term, row, using=f"by_{norm}", timeout=timeout))


def whole_numbers(features: np.ndarray) -> np.ndarray:
    return np.round(1000 * (features - features.min(axis=0)) / np.ptp(features, axis=0))


def trained(name: str, estimator: Any, rows: np.ndarray, label: np.ndarray) -> Case:
    fitted = kept(name, estimator.fit, pd.DataFrame(rows).add_prefix("x"), label)
    return Case(name, fitted, rows)


def synthetic(name: str, estimator: Any, width: int, seed: int = SEED) -> Case:
    """10,000 rows of numbers in 0..1000. The last feature is a bit with a small effect."""
    features, label = make_classification(
        10_000, width, n_informative=width // 2, n_redundant=width // 6, flip_y=0.05, random_state=seed
    )
    rows = whole_numbers(features)
    rows[:, -1] = np.random.default_rng(seed).random(len(rows)) < 0.45 + 0.1 * label
    return trained(name, estimator, rows, label)


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    def boosted(trees: int, depth: int, width: int) -> Case:
        estimator = XGBClassifier(n_estimators=trees, max_depth=depth, learning_rate=0.05, **_SEEDED)
        return synthetic(f"{trees:,} trees of depth {depth}, {width} features", estimator, width)

    size = {"n_estimators": 40} if quick else {}
    lightgbm = synthetic(f"LightGBM{' (small)' * quick}", LGBMClassifier(verbose=-1, **_SEEDED, **size), 30)
    if RELEASE:
        yield first_search(lightgbm)
    yield from linf(lightgbm, range(1, 4 if quick else 41))
    deep = {"n_estimators": 20 if quick else 100, "max_depth": 6}
    for name, estimator in {
        "LightGBM regressors": LGBMRegressor(verbose=-1, **_SEEDED, **size),
        "XGBoost regressors": XGBRegressor(**_SEEDED, **deep),
        "LightGBM classifiers": LGBMClassifier(verbose=-1, **_SEEDED, **size),
        "XGBoost classifiers": XGBClassifier(**_SEEDED, **deep),
    }.items():
        # How hard a gap is varies a hundredfold between the models of one kind.
        seeds = range(8 * SEED, 8 * SEED + (1 if quick else 8))
        cases = [synthetic(f"{name} {seed}{' (small)' * quick}", clone(estimator), 30, seed) for seed in seeds]
        yield from gaps(name, cases)
    yield l2(boosted(20 if quick else 500, 6, 30), range(1, 3 if quick else 6))
    yield from largest(boosted(20 if quick else 1000, 8, 100), range(1, 3 if quick else 11))
    features, label = load_breast_cancer(return_X_y=True)
    forest = trained("a fully grown forest", RandomForestClassifier(**_SEEDED), whole_numbers(features), label)
    yield from ways(forest, range(1, 2 if quick else 10))


def first_search(case: Case) -> Ratio:
    """What the first run after an install takes beyond the second."""
    with tempfile.TemporaryDirectory() as folder:
        case.estimator.booster_.save_model(Path(folder, "model.txt"))
        pd.DataFrame(case.rows[:100]).add_prefix("x").to_csv(Path(folder, "rows.csv"), index=False)
        lines = ['data rows = "rows.csv"', 'classifier model : {no, yes} = load("model.txt")']
        (spec := Path(folder, "first.cf")).write_text(
            "\n".join([*lines, f"show at rows[0]: nearest({OTHER_DECISION})"])
        )
        runs = [["env", f"NUMBA_CACHE_DIR={folder}", *command, "check", spec] for command in (CFCHECK, RELEASE)]
        ours, theirs = (process_seconds(*run) - process_seconds(*run) for run in runs)
    return Ratio("compiling the tree search", case.name, ours, "the previous release", theirs, 2.5)


def linf(case: Case, rows: range) -> Iterator[Ratio]:
    trees, tops, term = (
        veritas.get_addtree(case.estimator, silent=True),
        case.rows.max(0),
        f"distance({OTHER_DECISION})",
    )
    case.ask(term, 0, "linf")
    ours, theirs = [], []
    for row in rows:
        opposing = ensembles.opposing(trees, case.rows[row])
        seconds, distance = timed(partial(ensembles.linf_distance, opposing, case.rows[row], tops, PEER_SECONDS))
        our_seconds, verdict = case.ask(term, row, "linf")
        assert verdict.value == distance, (row, verdict, distance)
        ours.append(our_seconds)
        theirs.append(seconds)
    for name, summary in {"median": statistics.median, "total": sum}.items():
        yield Ratio(
            f"nearest under linf, {name}", case.name, summary(ours), "Veritas", summary(theirs), 2, f"{len(rows)} rows"
        )


def gaps(name: str, cases: list[Case]) -> Iterator[Ratio]:
    gap_times(cases[0])
    runs = [gap_times(replace(case)) for case in cases]
    for job in runs[0]:
        ours, cutting, search = np.sum([run[job] for run in runs], axis=0)
        note = f"{len(cases)} models; the peers' searches alone take {search:.2g} s"
        yield Ratio(job, name, ours, "the best of three", cutting + search, 3, note)


def gap_times(case: Case) -> dict[str, tuple[float, float, float]]:
    """For the most that the bit adds to the sum, and a proof that it adds at most 1.01 times that: our seconds, those
    to cut the trees down for the peers, and the best peer's. Each side starts from the model as it has read it."""
    bit, is_classifier = case.rows.shape[1] - 1, hasattr(case.estimator, "classes_")
    cutting, gain = timed(partial(ensembles.gain_from_bit, veritas.get_addtree(case.estimator, silent=True), bit))
    answers = ensembles.Program(gain).greatest(PEER_SECONDS) | {"Veritas": timed(lambda: ensembles.greatest(gain, 60))}
    times, most = {peer: seconds for peer, (seconds, _) in answers.items()}, answers["Veritas"][1]
    assert not any(abs(other - most) > PRECISION for _, other in answers.values()), answers
    best = min(times.values())

    of_sums = Case(case.name, as_regressor(case.estimator), case.rows) if is_classifier else replace(case)
    term = f"greatest(had(x{bit} = 1, model) - had(x{bit} = 0, model))"
    greatest, verdict = timed(partial(of_sums.spec.ask, term, "all", precision=PRECISION))
    assert abs(verdict.value - most) < 2 * PRECISION, (verdict, most)

    times["Veritas"], higher = timed(partial(ensembles.greatest, gain, 60, above=1.01 * most))
    output, limit = ("score(model, yes)", math.tanh(1.01 * most / 4)) if is_classifier else ("model", 1.01 * most)
    bound, verdict = case.ask(f"x{bit} = 0 -> whenever(x{bit} = 1, {output} - old({output}) <= {limit:.9f})", "all")
    assert verdict and higher is None, (verdict, higher)
    return {"the greatest gap": (greatest, cutting, best), "a bound on a gap": (bound, cutting, min(times.values()))}


def as_regressor(classifier: Any) -> Any:
    """The same trees without the logistic function, which the peers cannot take."""
    if isinstance(classifier, LGBMClassifier):
        text = classifier.booster_.model_to_string()
        return Booster(model_str=text.replace("objective=binary sigmoid:1", "objective=regression"))
    booster = classifier.get_booster().copy()
    booster.set_param("objective", "reg:squarederror")
    return booster


def l2(case: Case, rows: range) -> Ratio:
    trees, term = veritas.get_addtree(case.estimator, silent=True), f"nearest({OTHER_DECISION}, limit: 1)"
    case.ask(term, 0, "l2")
    ours, theirs, proved = [], [], 0
    for row in rows:
        seconds, verdict = case.ask(term, row, "l2")
        # HiGHS is helped: it gets only the part of the trees that is within our distance.
        reach, own = verdict.value.distance + 1, case.rows[row]
        near = ensembles.opposing(trees, own).prune([veritas.Interval(value - reach, value + reach) for value in own])
        their_seconds, distance = ensembles.Program(near).l2_distance(own, PEER_SECONDS)
        assert not abs(distance - verdict.value.distance) > 1e-4, (row, verdict, distance)
        ours.append(seconds)
        theirs.append(their_seconds)
        proved += not math.isnan(distance)
    note = f"median of {len(rows)}; HiGHS proved {proved} within {PEER_SECONDS} s"
    return Ratio("nearest under l2", case.name, statistics.median(ours), "HiGHS", statistics.median(theirs), 5, note)


def largest(case: Case, rows: range) -> Iterator[Ratio]:
    """The ninth quickest of ten rows. One that is unknown after 12 s counts as that."""
    for norm in ("l1", "l2"):
        runs = [case.ask(f"nearest({OTHER_DECISION}, limit: 1)", row, norm, timeout=12) for row in rows]
        note = f"{sum(bool(verdict) and seconds < 10 for seconds, verdict in runs)} of {len(rows)} rows within 10 s"
        yield Ratio(f"nearest under {norm}", case.name, sorted(s for s, _ in runs)[-2], "a limit of 10 s", 10, 1, note)


def ways(case: Case, rows: range) -> Iterator[Ratio]:
    def median(term: str, norm: str = "l1") -> tuple[float, str]:
        case.ask(term, 0, norm, PEER_SECONDS)
        runs = [case.ask(term, row, norm, PEER_SECONDS) for row in rows]
        answered = sum(bool(verdict) for _, verdict in runs)
        return statistics.median(s for s, _ in runs), f"median of {len(rows)}; {answered} within {PEER_SECONDS} s"

    fewest, _ = median(f"distance({OTHER_DECISION})", "l0")
    jobs = [("the first way", f"ways({OTHER_DECISION}, limit: 1)", 3), ("explain", "explanation(model)", 20)]
    for job, term, budget in jobs:
        seconds, note = median(term)
        yield Ratio(job, case.name, seconds, "our l0 search", fewest, 1 / budget, note)
