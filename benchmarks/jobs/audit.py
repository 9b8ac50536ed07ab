"""A whole `cfcheck audit`, from the start of the process to its four files, against its budget."""

from __future__ import annotations

import json
import runpy
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from xgboost import XGBClassifier

from benchmarks import models, taiwan
from benchmarks.harness import CFCHECK, Ratio, timed
from benchmarks.jobs.production import synthetic

_MORTGAGE = Path(__file__).parents[2] / "examples" / "mortgage" / "train.py"
_SEX_AND_RACE = ("--protected", "sex", "--protected", "race", "--favourable", "1")
_FIVE_CHANGEABLE = (
    "only(paid1, paid2, paid3, bill1, bill2) and paid1 >= old(paid1) and paid2 >= old(paid2) and paid3 >= old(paid3)"
    " and bill1 <= old(bill1) and bill2 <= old(bill2)"
)


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        runpy.run_path(str(_MORTGAGE))["main"](folder)
        yield _audit("mortgage", 120, folder, folder / "model.json", folder / "applications.csv", *_SEX_AND_RACE)
        trees, rows = (10, 40) if quick else (500, 1000)
        options = ("--protected", "x29", "--favourable", "1")
        yield _audit(f"{trees} trees of depth 6, {rows:,} rows", 60, folder, *_boosted(trees, rows, folder), *options)
        if not quick:
            adult = (models.case(data, "adult", "xgb4").model_file, data / "adult.csv")
            yield _audit("adult xgb4", 120, folder, *adult, *_SEX_AND_RACE)
            spec = (taiwan.folder(data) / "model.cf", "--protected", "sex", "--favourable", "approved")
            yield _audit("taiwan, 2,000 rows", 120, folder, *spec)
            yield _audit("taiwan, with advice", 120, folder, *spec, "--allowed", _FIVE_CHANGEABLE)


def _boosted(trees: int, rows: int, folder: Path) -> tuple[Path, Path]:
    """A model of 30 features, of which the last is a bit, and some of its rows."""
    estimator = XGBClassifier(n_estimators=trees, max_depth=6, learning_rate=0.05, random_state=models.SEED, n_jobs=1)
    case = synthetic(f"{trees:,} trees of depth 6, 30 features", estimator, 30)
    case.estimator.save_model(model := folder / "boosted.json")
    pd.DataFrame(case.rows[:rows].astype(int)).add_prefix("x").to_csv(table := folder / "boosted.csv", index=False)
    return model, table


def _audit(name: str, budget: float, folder: Path, *arguments: str | Path) -> Ratio:
    out = folder / name
    # An unknown finding is told in the note, so the time is taken whatever the exit code.
    seconds, done = timed(lambda: _cfcheck("audit", *arguments, "--out", out))
    if done.returncode == 2:
        raise RuntimeError(done.stderr)
    record = json.loads((out / "record.json").read_text(encoding="utf-8"))
    unknown = [result["label"] for result in record["results"] if result["status"] == "unknown"]
    skipped = [extra["label"] for extra in record["left_out"]]
    notes = ["2 processes", "verified" if _cfcheck("verify", out).returncode == 0 else "NOT VERIFIED"]
    notes += [f"{kind}: {', '.join(labels)}" for kind, labels in (("UNKNOWN", unknown), ("skipped", skipped)) if labels]
    return Ratio("audit", name, seconds, "the budget", budget, 1, "; ".join(notes))


def _cfcheck(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*CFCHECK, *arguments, "--jobs", "2"], capture_output=True, text=True)
