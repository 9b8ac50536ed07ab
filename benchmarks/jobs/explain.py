"""One exact minimal reason, and every way, beside one reason from PyXAI.

PYXAI_PYTHON names an interpreter that has pyxai and our versions of scikit-learn and XGBoost. The default is this one.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import cfcheck
from benchmarks import models
from benchmarks.harness import Ratio, timed

PEER = Path(__file__).parents[1] / "pyxai_reasons.py"
ROWS = 15
ALL_WAYS = ("adult xgb4", "adult rf6")


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    for dataset in ("adult",) if quick else ("german", "adult"):
        for model in ("xgb4",) if quick else models.MODELS:
            case = models.case(data, dataset, model)
            rows, spec = case.refused(3 if quick else ROWS), cfcheck.load(case.spec, trust=True)
            theirs, forest = _peer_seconds(case, rows), model.startswith("rf")
            peer = "PyXAI, sufficient reason" if forest else "PyXAI, tree-specific reason (not minimal)"

            ours, reasons = _our_seconds(spec, "reason(denied)", rows)
            for row, reason in zip(rows, reasons, strict=True):
                _require_refused(case, row, list(reason.features))
            yield Ratio("one reason", case.name, ours, peer, theirs, 10 if forest else 2)

            if case.name in ALL_WAYS:
                ours, listed = _our_seconds(spec, "ways(approved)", rows)
                for reason, ways in zip(reasons, listed, strict=True):
                    assert all(way.changes.keys() & reason.features.keys() for way in ways.items)
                note = f"a median of {statistics.median(ways.count() for ways in listed):g} ways against one reason"
                yield Ratio("every way", case.name, ours, peer, theirs, 0.5, note)


def _our_seconds(spec: cfcheck.Spec, term: str, rows: list[int]) -> tuple[float, list[Any]]:
    """The median, through the public interface, after one call that prepares the model as the peer's first does."""
    spec.ask(term, rows[0])
    runs = [timed(partial(spec.ask, term, row)) for row in rows]
    assert all(verdict for _, verdict in runs)
    return statistics.median(seconds for seconds, _ in runs), [verdict.value for _, verdict in runs]


def _peer_seconds(case: models.Case, rows: list[int]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        table, seconds = Path(folder, "rows.json"), Path(folder, "seconds.json")
        table.write_text(case.encoded.loc[rows].to_json(orient="split"))
        command = [os.environ.get("PYXAI_PYTHON", sys.executable), PEER, case.model_file.with_suffix(".joblib")]
        done = subprocess.run([*command, table, seconds], cwd=folder, capture_output=True, text=True)
        if not seconds.exists():
            raise RuntimeError(f"PyXAI did not run; set PYXAI_PYTHON to an interpreter that has it\n{done.stderr}")
        return statistics.median(json.loads(seconds.read_text()))


def _require_refused(case: models.Case, row: int, kept: list[str]) -> None:
    """The library itself must refuse other people who are given the reason's values."""
    others = case.features.sample(500, random_state=row).assign(**case.features.loc[row, kept].to_dict())
    encoded = pd.get_dummies(others, dtype=float).reindex(columns=case.encoded.columns, fill_value=0.0)
    assert not np.any(case.estimator.predict(encoded))
