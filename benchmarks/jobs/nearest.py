"""The nearest approved world, beside treecf's exact mode: warm through the API, and as a whole process."""

from __future__ import annotations

import json
import statistics
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.datasets import load_breast_cancer

import cfcheck
from benchmarks import models, treecf_nearest
from benchmarks.harness import Ratio, process_seconds, timed

PEER = "treecf, exact"
PLAIN = "nearest(approved)"
CFCHECK = Path(sys.executable).with_name("cfcheck")
ROWS = 20
PEER_SECONDS = 1

# What a person can change, and what can only rise.
LEVERS = {
    "german": "duration_months, credit_amount, savings, checking, installment_rate, other_debtors",
    "adult": "education_num, occupation, workclass, capital_gain, capital_loss, hours_per_week",
}
RISING = {"german": ("age", "residence_since"), "adult": ("age", "education_num")}


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    warnings.simplefilter("ignore")
    for dataset in ("adult",) if quick else ("german", "adult"):
        for model in ("xgb4",) if quick else models.MODELS:
            yield from _warm(models.case(data, dataset, model), dataset, 3 if quick else ROWS)
    for dataset, model in () if quick else (("compas", "xgb4"), ("law", "rf6")):
        yield from _warm(models.case(data, dataset, model), dataset, ROWS)
    yield _process("a first query, whole process", data, "adult", "xgb4", 1, 0.5)
    yield _process("a table of refusals, whole process", data, "adult", "rf10", 4 if quick else 600, 10)
    yield _continuous(2 if quick else 40, 1 if quick else 10)


def _warm(case: models.Case, dataset: str, count: int) -> Iterator[Ratio]:
    rows, spec = case.refused(count), cfcheck.load(case.spec, trust=True)
    ours, found = our_times(spec, PLAIN, rows)
    theirs, answers = their_times(case, rows)
    _require_approved(case, found)
    for nearest, answer in zip(found, answers, strict=True):
        # treecf may stop between the points of a grid, so what it proves is a lower bound.
        assert answer.proof != "optimal" or answer.distance <= nearest.distance + 1e-6
    plain = statistics.median(ours)
    notes = []
    if unproved := sum(answer.proof != "optimal" for answer in answers):
        notes.append(f"treecf proved no optimum for {unproved} of {len(rows)} rows, given {PEER_SECONDS} s each")
    # Without its warm start, treecf is often quicker on boosted models, and far slower on forests.
    if "xgb" in case.name and (
        cold := statistics.median(their_times(case, rows, warm_start=False)[0])
    ) < statistics.median(theirs):
        notes.append(f"{cold / plain:.0f} times with treecf's warm start turned off")
    yield Ratio("nearest, median", case.name, plain, PEER, statistics.median(theirs), 30, "; ".join(notes))
    own, other = min(zip(ours, theirs, strict=True), key=lambda pair: pair[1] / pair[0])
    yield Ratio("nearest, our worst row", case.name, own, PEER, other, 1)

    if dataset in LEVERS:
        rising = " and ".join(f"{name} >= old({name})" for name in RISING[dataset])
        variants = {
            "only": (f"nearest(approved and only({LEVERS[dataset]}))", None),
            "changes() <= 2": ("nearest(approved and changes() <= 2)", None),
            "one-way features": (f"nearest(approved and {rising})", None),
            "l2": (PLAIN, "euclidean"),
        }
        text = case.spec.read_text() + "closeness plain = l1()\ncloseness euclidean = l2()\n"
        spec = cfcheck.loads(text, folder=case.spec.parent, trust=True)
        medians = {}
        for name, (term, using) in variants.items():
            seconds, found = our_times(spec, term, rows, using)
            _require_approved(case, found)
            medians[name] = statistics.median(seconds)
        slowest = max(medians, key=medians.__getitem__)
        job = "nearest with only, changes(), one-way features or l2"
        yield Ratio(job, case.name, medians[slowest], "our plain query", plain, 1 / 3, f"the slowest: {slowest}")


def our_times(
    spec: cfcheck.Spec, term: str, rows: list[int], using: str | None = None
) -> tuple[list[float], list[Any]]:
    """After one call that prepares the model, as the peer's first does."""
    spec.ask(term, rows[0], using=using)
    runs = [timed(partial(spec.ask, term, row, using=using)) for row in rows]
    assert all(verdict for _, verdict in runs)
    return [seconds for seconds, _ in runs], [verdict.value for _, verdict in runs]


def their_times(case: models.Case, rows: list[int], **options: Any) -> tuple[list[float], list[Any]]:
    explain = treecf_nearest.explainer(case.estimator, case.features, time_budget_s=PEER_SECONDS, **options)
    explain(rows[0])
    runs = [timed(partial(explain, row)) for row in rows]
    return [seconds for seconds, _ in runs], [answer for _, answer in runs]


def _require_approved(case: models.Case, found: list[Any]) -> None:
    """The library itself must approve every world."""
    worlds = pd.DataFrame([world for nearest in found for world in nearest.worlds], columns=case.features.columns)
    worlds = worlds.astype(dict.fromkeys(case.features.select_dtypes("number"), float))
    encoded = pd.get_dummies(worlds, dtype=float).reindex(columns=case.encoded.columns, fill_value=0.0)
    assert encoded.empty or case.estimator.predict(encoded).all()


def _process(job: str, data: Path, dataset: str, model: str, count: int, target: float) -> Ratio:
    case = models.case(data, dataset, model)
    rows, table = case.refused(count), (data / f"{dataset}.csv").resolve()
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder, "refusals.cf")
        chosen = f"people[{rows[0]}]" if count == 1 else f"each people where row in {{{', '.join(map(str, rows))}}}"
        spec.write_text(f"include {json.dumps(case.spec.as_posix())}\nshow at {chosen}: {PLAIN}\n")
        ours = process_seconds(CFCHECK, "check", "--trust", spec, repeats=3)
    script = [sys.executable, treecf_nearest.__file__, case.model_file, table, ",".join(map(str, rows))]
    theirs = process_seconds(*script, *case.features.columns, repeats=3 if count == 1 else 1)
    return Ratio(job, case.name if count == 1 else f"{case.name}, {count} rows", ours, PEER, theirs, target)


def _continuous(count: int, peer_seconds: float) -> Ratio:
    """Thirty continuous features. The aim is to prove half of the rows within 10 s each."""
    features, benign = load_breast_cancer(return_X_y=True, as_frame=True)
    forest = models.MODELS["rf6"]().fit(features, benign)
    encoded = features.astype(float)
    case = models.Case("breast cancer rf6", features, encoded, forest, Path(), Path())
    rows, spec = case.refused(count), cfcheck.from_model(forest, features, labels=["denied", "approved"])
    spec.ask(PLAIN, rows[0], timeout=10)
    runs = [timed(partial(spec.ask, PLAIN, row, timeout=10)) for row in rows]
    proved = [verdict.value for _, verdict in runs if verdict]
    _require_approved(case, proved)
    proof = treecf_nearest.explainer(forest, features, time_budget_s=peer_seconds)(rows[0]).proof
    outcome = "proved" if proof == "optimal" else "did not prove"
    note = f"{len(proved)} of {count} rows proved optimal; treecf {outcome} the first within {peer_seconds} s"
    median = statistics.median(seconds for seconds, _ in runs)
    return Ratio("nearest, 30 continuous features", case.name, median, "a limit of 10 s", 10.0, 1, note)
