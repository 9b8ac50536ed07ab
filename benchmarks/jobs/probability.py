"""Probabilities over every input, against budgets: no other tool that bounds them can be installed.

The FairSquare problems, translated into specs, are read from the folder that BENCHMARK_FAIRSQUARE names.
"""

from __future__ import annotations

import os
import runpy
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cfcheck
from benchmarks import models
from benchmarks.harness import CFCHECK, Ratio, process_seconds, timed

JOB = "probability"
MORTGAGE = Path(__file__).parents[2] / "examples" / "mortgage"
QUESTIONS = {
    "P(approved)": "P(approved)",
    "race alone changes the decision": "share(not whenever(race != old(race), approved = old(approved)))",
}


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    # The kernel is compiled once for a machine, and not on the clock.
    cfcheck.loads("feature x, y : 0..1000000").ask("[0.9] x > y")
    if folder := os.environ.get("BENCHMARK_FAIRSQUARE"):
        yield _suite(sorted(Path(folder).glob("*.cf"))[: 2 if quick else None])
    width, budget = (0.3, 1.0) if quick else (0.01, 15.0)
    with tempfile.TemporaryDirectory() as scratch:
        runpy.run_path(str(MORTGAGE / "train.py"))["main"](Path(scratch, "out"))
        spec = cfcheck.loads((MORTGAGE / "model.cf").read_text(encoding="utf-8") + "measure uniform", folder=scratch)
        for name, question in QUESTIONS.items():
            yield _bracketed(f"mortgage, {name}, to {width:g}", spec, question, width, 8 * budget, budget)
    adult = models.case(data, "adult", "xgb4").spec
    spec = cfcheck.loads(adult.read_text(encoding="utf-8") + "measure uniform", folder=adult.parent)
    for name, question in QUESTIONS.items():
        yield _bracketed(f"adult xgb4, {name}, to {width:g} or the budget", spec, question, width, budget, budget)


def _suite(paths: list[Path]) -> Ratio:
    for path in paths:
        if not all(cfcheck.load(path).check()):
            raise AssertionError(f"{path.name} does not pass")
    command = *CFCHECK, "check"
    seconds, name = max((process_seconds(*command, path), path.stem) for path in paths)
    return Ratio(
        JOB, f"FairSquare, the slowest of {len(paths)}, whole process", seconds, "a budget of 2 s", 2.0, 1, name
    )


def _bracketed(case: str, spec: cfcheck.Spec, question: str, width: float, limit: float, budget: float) -> Ratio:
    seconds, verdict = timed(partial(spec.ask, question, timeout=limit, precision=width))
    low, high = verdict.interval
    note = f"in [{low:.4f}, {high:.4f}], of width {high - low:.4f}"
    return Ratio(JOB, case, seconds, f"a budget of {budget:g} s", budget, 1, note)
