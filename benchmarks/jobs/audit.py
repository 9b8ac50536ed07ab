"""A whole `cfcheck audit`, from the start of the process to its four files, against its budget of two minutes."""

from __future__ import annotations

import runpy
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import models
from benchmarks.harness import Ratio, process_seconds

BUDGET = 120.0
_MORTGAGE = Path(__file__).parents[2] / "examples" / "mortgage" / "train.py"


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        runpy.run_path(str(_MORTGAGE))["main"](folder)
        cases = {"mortgage": (folder / "model.json", folder / "applications.csv")}
        if not quick:
            cases["adult xgb4"] = (models.case(data, "adult", "xgb4").model_file, data / "adult.csv")
        for name, files in cases.items():
            options = ("--protected", "sex", "--protected", "race", "--favourable", "1", "--jobs", "2")
            out = folder / name
            seconds = process_seconds(sys.executable, "-m", "cfcheck", "audit", *files, *options, "--out", out)
            if "This audit is incomplete" in (out / "report.html").read_text(encoding="utf-8"):
                raise RuntimeError(f"the audit of {name} left a finding unknown")
            yield Ratio("audit", name, seconds, "the budget", BUDGET, 1, "sex and race, 2 processes")
